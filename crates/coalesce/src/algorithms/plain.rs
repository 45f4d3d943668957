//! The function as an algorithm with its own liveness must see it to agree with the joiner.

use ralab_mir::{Function, InstData, RegFlags};
use ralab_target::Opcode;

use crate::Joiner;

/// A clone with the same slot indexes, in which every copy is a `COPY`. A copy with an
/// [`alternative`](crate::CopyData::alternative) is part of the instruction that it feeds: it does
/// nothing, and that instruction reads its source.
pub(super) fn with_plain_copies(joiner: &Joiner<'_>) -> Function {
    let mut function = joiner.function().clone();
    for copy in joiner.copies().into_iter().map(|copy| joiner.copy(copy)) {
        if copy.alternative.is_some() {
            let insts = &function[copy.block].insts;
            let user = insts[insts.partition_point(|&it| joiner.slots().inst(it) <= copy.slot)];
            function[copy.inst].operands.clear();
            for tied in function[user].regs_mut().filter(|it| it.tied_to.is_some()) {
                *tied = copy.source;
            }
        } else if function[copy.inst].opcode == Opcode::SUBREG_TO_REG {
            function[copy.inst] =
                InstData::copy(copy.destination.with(RegFlags::UNDEF), copy.source);
        }
    }
    function
}
