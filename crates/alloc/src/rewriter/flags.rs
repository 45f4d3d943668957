//! `killed` and `dead` flags, from one backward pass over each block of allocated code.
//!
//! The pass also drops the copies and added instructions whose results turn out to be dead, and
//! stores straight from the source of a copy that only feeds a spill.

use bitvec::prelude::*;
use ralab_mir::{Block, EntityRef, Function, Inst, InstData, RegFlags, RegOperand};
use ralab_target::{Machine, OpcodeFlags, PReg, Target};

/// Instructions from index `first_added` on, and slots from `first_slot` on, were made by the
/// rewriter.
pub(super) fn set(
    function: &mut Function,
    first_added: usize,
    first_slot: usize,
    removes_dead: bool,
) {
    let target = function.target();
    let mut live =
        Live { target, machine: function.machine, units: bitvec![0; target.unit_count()] };
    for at in 0..function.layout.len() {
        let block = function.layout[at];
        live.units.fill(false);
        let exits = early_exits(function, block);
        function.successors(block).for_each(|successor| live.enter(function, successor));
        let mut kept: Vec<Inst> = Vec::with_capacity(function[block].insts.len());
        for inst in std::mem::take(&mut function[block].insts).into_iter().rev() {
            exits
                .iter()
                .filter(|exit| exit.0 == inst)
                .for_each(|exit| live.enter(function, exit.1));
            let data = &function[inst];
            let is_ours = inst.index() >= first_added
                || data.slot_access.is_some_and(|it| it.slot.index() >= first_slot)
                || function.flags(inst).contains(OpcodeFlags::REMAT)
                || data.as_copy().is_some();
            // The uses of a later round's registers stay as they are.
            let is_settled = || !data.bundled && data.regs().all(|it| it.vreg().is_none());
            if removes_dead && is_ours && is_settled() && !function.has_effects(inst) {
                if data.defs().all(|result| !live.needs(result)) {
                    continue;
                }
                if let Some(&next) = kept.last()
                    && let Some(copied) = forward_into_spill(function, inst, next, first_slot)
                {
                    live.set(copied, false);
                    live.step(&mut function[next]);
                    continue;
                }
            }
            live.step(&mut function[inst]);
            kept.push(inst);
        }
        kept.reverse();
        function[block].insts = kept;
    }
}

fn early_exits(function: &Function, block: Block) -> Vec<(Inst, Block)> {
    let exit = |to| Some((function[block].insts[function.early_exit(block, to)?], to));
    function.successors(block).filter_map(exit).collect()
}

/// If `next` spills the result of `copy` and kills it, makes it spill the source instead, and
/// gives the register that is no longer needed.
fn forward_into_spill(
    function: &mut Function,
    copy: Inst,
    next: Inst,
    first_slot: usize,
) -> Option<PReg> {
    let target = function.target();
    let (to, from) = function[copy].as_copy().filter(|_| function[copy].operands.len() == 2)?;
    let (copied, source) = (to.preg()?, from.preg().filter(|_| from.is_read())?);
    function[next]
        .slot_access
        .filter(|it| it.stores && !it.loads && it.slot.index() >= first_slot)?;
    let own: Vec<_> = function[next].indexed_regs().filter(|(_, it)| it.reg == to.reg).collect();
    let &[(at, operand)] = own.as_slice() else { return None };
    let class = target
        .opcode(function[next].opcode)
        .operands
        .get(at)?
        .class
        .or_else(|| target.class_of(copied))?;
    let is_alike =
        target.class_has(class, source) && target.units(source).len() == target.units(copied).len();
    if !operand.flags.contains(RegFlags::KILLED)
        || !is_alike
        || function.machine.is_reserved(source)
    {
        return None;
    }
    function[next].operands[at] = from.into();
    Some(copied)
}

struct Live {
    target: &'static Target,
    machine: &'static Machine,
    units: BitVec,
}

impl Live {
    fn enter(&mut self, function: &Function, block: Block) {
        function[block].live_ins.iter().for_each(|live_in| self.set(live_in.0, true));
    }

    fn set(&mut self, reg: PReg, is_live: bool) {
        self.target.units(reg).iter().for_each(|unit| self.units.set(unit.index(), is_live));
    }

    fn needs(&self, operand: &RegOperand) -> bool {
        operand.preg().is_none_or(|reg| {
            let zeroed = if operand.is_def() { self.target.zeroed_units(reg) } else { &[] };
            let mut units = self.target.units(reg).iter().chain(zeroed);
            self.machine.is_reserved(reg) || units.any(|unit| self.units[unit.index()])
        })
    }

    /// Goes from after an instruction to before it.
    fn step(&mut self, data: &mut InstData) {
        let machine = self.machine;
        let tracked =
            |operand: &RegOperand| operand.preg().filter(|&reg| !machine.is_reserved(reg));
        for result in data.regs_mut().filter(|it| it.is_def() && tracked(it).is_some()) {
            result.flags.set(RegFlags::DEAD, !self.needs(result));
        }
        for reg in data.defs().filter_map(tracked) {
            self.set(reg, false);
            self.target
                .zeroed_units(reg)
                .iter()
                .for_each(|unit| self.units.set(unit.index(), false));
        }
        for input in data.regs_mut().filter(|operand| !operand.is_def()) {
            let Some(reg) = tracked(input) else { continue };
            input.flags.set(RegFlags::KILLED, input.is_read() && !self.needs(input));
            if input.is_read() {
                self.set(reg, true);
            }
        }
    }
}
