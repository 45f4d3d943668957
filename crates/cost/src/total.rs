//! The cost of finished code, by which a search compares its candidates.

use ralab_mir::{Block, EntityRef, Function, Inst, RegOperand};
use ralab_target::{OpcodeFlags, PReg};

use crate::CostModel;

/// What allocated code costs in a model. Jumps and rematerialised addresses are left out, since
/// they cannot be told from the program's own.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Total {
    /// Spills and reloads, folded or not.
    pub memory: f64,
    /// Everything, `memory` included.
    pub all: f64,
}

impl Total {
    /// Adds up a function whose blocks run `frequency` times.
    pub fn of(
        model: &dyn CostModel,
        function: &Function,
        frequency: impl Fn(Block) -> f64,
    ) -> Total {
        let (machine, target) = (function.machine, function.target());
        let (mut memory, mut rest) = (0.0, 0.0);
        let mut is_written = vec![false; target.cell_count()];
        for &block in &function.layout {
            let weight = model.block_weight(function, block, frequency(block));
            for &inst in &function[block].insts {
                memory += weight * slot_access_price(model, function, inst);
                rest += weight * move_or_remat_price(model, function, inst);
                for operand in function[inst].regs() {
                    let Some(reg) = operand.preg().filter(|&it| !machine.is_reserved(it)) else {
                        continue;
                    };
                    if !operand.is_implicit() {
                        rest += weight * model.operand(function, reg).unwrap_or(0.0);
                    }
                    if operand.is_def() {
                        target.cells(reg).iter().for_each(|cell| is_written[cell.index()] = true);
                    }
                }
            }
        }
        let is_saved = |&&reg: &&PReg| target.cells(reg).iter().any(|it| is_written[it.index()]);
        for &reg in machine.callee_saved().iter().filter(is_saved) {
            rest += model.callee_saved(function, reg);
        }
        Total { memory: rounded(memory), all: rounded(memory + rest) }
    }
}

/// Sums that differ only by the order of their terms must compare as equal.
fn rounded(cost: f64) -> f64 {
    (cost * 1e6).round() / 1e6
}

fn move_or_remat_price(model: &dyn CostModel, function: &Function, inst: Inst) -> f64 {
    match function[inst].as_copy() {
        Some((to, from)) if from.is_read() => function.operand_class(&to).map_or(0.0, |class| {
            model.class(function, class).copy * f64::from(function.moves(&to, &from))
        }),
        None if function[inst].slot_access.is_none() && function.is_rematerialisable(inst) => {
            model.remat(function, inst)
        }
        _ => 0.0,
    }
}

fn slot_access_price(model: &dyn CostModel, function: &Function, inst: Inst) -> f64 {
    let (data, target) = (&function[inst], function.target());
    let Some(access) = data.slot_access else { return 0.0 };
    // Reserved registers only address the slot. A fold may leave no other, and is then priced as
    // an access to the first bank.
    let is_value = |it: &&RegOperand| {
        !it.is_implicit() && it.preg().is_none_or(|reg| !function.machine.is_reserved(reg))
    };
    let classes = data.regs().filter(is_value).filter_map(|it| function.operand_class(it));
    let widest = classes.max_by_key(|&class| target.class(class).parts);
    let Some(class) = widest.or_else(|| Some(target.banks().next()?.1.class)) else { return 0.0 };
    let (prices, registers) = (model.class(function, class), target.class(class).parts);
    let is_folded = target.unfolds(data.opcode).next().is_some();
    // LLVM gives a folded read-modify-write a memory operand for its store alone.
    let loads = access.loads || is_folded && function.flags(inst).contains(OpcodeFlags::LOAD);
    let reload = if loads { prices.reload } else { 0.0 };
    let spill = if access.stores { prices.spill } else { 0.0 };
    let price = f64::from(registers) * (reload + spill);
    if is_folded { model.fold(function, data.opcode, price) } else { price }
}
