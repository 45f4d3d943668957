//! Questions about physical registers that a short look along one block answers. Where it would
//! take a longer one, the answer is the cautious one.

use ralab_mir::{Block, Function, Inst, RegOperand};
use ralab_target::{Opcode, PReg};

/// The most instructions that are looked at.
pub(crate) const HORIZON: usize = 128;

/// Whether an instruction only computes one virtual register, so that it may go if that is dead.
pub(crate) fn is_removable(function: &Function, block: Block, position: usize) -> bool {
    let insts = &function[block].insts;
    let (inst, data) = (insts[position], &function[insts[position]]);
    let is_pure =
        matches!(data.opcode, Opcode::COPY | Opcode::SUBREG_TO_REG | Opcode::IMPLICIT_DEF)
            || function.is_rematerialisable(inst);
    is_pure
        && !data.bundled
        && insts.get(position + 1).is_none_or(|&next| !function[next].bundled)
        && data.defs().filter(|it| it.vreg().is_some()).count() == 1
        && (data.defs().filter_map(RegOperand::preg))
            .all(|reg| is_dead_after(function, block, position, reg, None))
}

/// Whether nothing reads what `reg`, apart from its part `except`, holds after an instruction.
pub(crate) fn is_dead_after(
    function: &Function,
    block: Block,
    position: usize,
    reg: PReg,
    except: Option<PReg>,
) -> bool {
    let target = function.target();
    if function.machine.is_reserved(reg) {
        return false;
    }
    let lanes = |other| target.lanes_within(reg, other);
    let mut open = lanes(reg) - except.map(lanes).unwrap_or_default();
    let rest = &function[block].insts[position + 1..];
    for data in rest.iter().take(HORIZON).map(|&inst| &function[inst]) {
        if data.reads().filter_map(RegOperand::preg).any(|read| lanes(read).overlaps(open)) {
            return false;
        }
        data.defs().filter_map(RegOperand::preg).for_each(|written| open -= lanes(written));
        let is_lost =
            |mask| open.iter().all(|it| !target.preserves_unit(mask, target.units(reg)[it]));
        if open.is_empty() || data.mask().is_some_and(is_lost) {
            return true;
        }
    }
    let mut live_out = function.successors(block).flat_map(|next| &function[next].live_ins);
    rest.len() <= HORIZON && live_out.all(|&(live, _)| !lanes(live).overlaps(open))
}

/// Whether an instruction may change a physical register.
pub(crate) fn changes(function: &Function, inst: Inst, reg: PReg) -> bool {
    let mut written = function[inst].defs().filter_map(RegOperand::preg);
    function[inst].mask().is_some() || written.any(|it| function.target().overlap(it, reg))
}

/// Whether copies must stay in their blocks. On a GPU a copy acts on the threads that are active,
/// which differ from block to block. This looks at the whole function.
pub(crate) fn changes_ambient_registers(function: &Function) -> bool {
    let written = function.code().flat_map(|(_, inst)| function[inst].defs());
    written.filter_map(RegOperand::preg).any(|reg| function.target().is_ambient(reg))
}
