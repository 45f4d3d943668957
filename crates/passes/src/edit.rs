//! Edits that several passes share.

use ralab_live::FlowCache;
use ralab_mir::{Block, Function, InstData, Reg, RegFlags, RegOperand};
use ralab_target::Opcode;
use smallvec::smallvec;

use crate::liveness::Liveness;

/// Instructions to add, by the positions that blocks have before any is added.
#[derive(Default)]
pub(crate) struct Insertions(Vec<(Block, usize, InstData)>);

impl Insertions {
    /// Puts an instruction before a position, after those already put there.
    pub fn add(&mut self, block: Block, position: usize, data: InstData) {
        self.0.push((block, position, data));
    }

    pub fn apply(self, function: &mut Function) {
        let made =
            self.0.into_iter().map(|(block, at, data)| (block, at, function.insts.push(data)));
        let mut made: Vec<_> = made.collect();
        made.sort_unstable();
        for group in made.chunk_by(|a, b| a.0 == b.0) {
            let insts = &mut function[group[0].0].insts;
            let old = std::mem::replace(insts, Vec::with_capacity(insts.len() + group.len()));
            let mut copied = 0;
            for &(_, position, inst) in group {
                insts.extend(&old[copied..position]);
                insts.push(inst);
                copied = position;
            }
            insts.extend(&old[copied..]);
        }
    }
}

/// A plain read of the place that an operand names. It stays `undef` if it was.
pub(crate) fn read_of(operand: &RegOperand) -> RegOperand {
    let undef = if operand.is_def() { RegFlags::empty() } else { operand.flags & RegFlags::UNDEF };
    RegOperand::read(operand.reg).at(operand.subreg).with(undef)
}

/// `destination = COPY source`, or `IMPLICIT_DEF` if the source is `undef`.
pub(crate) fn transfer(destination: RegOperand, source: &RegOperand) -> InstData {
    if source.is_undef() {
        InstData::new(Opcode::IMPLICIT_DEF, smallvec![destination.into()])
    } else {
        InstData::copy(destination, read_of(source))
    }
}

/// Drops the kill and dead flags of virtual registers, which an edit may have made wrong.
pub(crate) fn forget_hints(function: &mut Function) {
    for operand in function.insts.values_mut().flat_map(InstData::regs_mut) {
        if let Reg::Virtual(_) = operand.reg {
            operand.flags -= RegFlags::KILLED | RegFlags::DEAD;
        }
    }
}

/// Marks as `undef` each read that finds no lane with a value.
pub(crate) fn mark_undefined_reads(function: &mut Function, cache: &mut FlowCache) {
    let liveness = Liveness::compute(function, cache);
    let mut undefined = Vec::new();
    for (_, inst) in function.code().filter(|&(_, inst)| function[inst].opcode != Opcode::PHI) {
        let at = liveness.slots.inst(inst);
        for (position, operand) in function[inst].indexed_regs() {
            let is_read = operand.is_read() && !operand.flags.contains(RegFlags::INTERNAL);
            if is_read && !liveness.is_live(function, operand, at) {
                undefined.push((inst, position, operand.with(RegFlags::UNDEF)));
            }
        }
    }
    for (inst, position, operand) in undefined {
        function[inst].operands[position] = operand.into();
    }
}
