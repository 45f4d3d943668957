//! Removes the copies and moves whose results nothing reads.

use cranelift_entity::EntitySet;
use ralab_live::{FlowCache, LiveIntervals, Precision};
use ralab_mir::{Function, Inst, InstData};
use ralab_target::{Modifier, Opcode};
use smallvec::smallvec;

use super::as_move;
use crate::liveness::Liveness;

/// Says whether anything changed, which may leave more to remove.
pub(super) fn remove_dead_moves(function: &mut Function, cache: &mut FlowCache) -> bool {
    let liveness = Liveness::compute(function, cache);
    let wholes =
        LiveIntervals::compute(function, liveness.info.cfg(), &liveness.slots, Precision::Whole);
    let (mut removed, mut emptied) = (EntitySet::<Inst>::new(), Vec::new());
    for &block in &function.layout {
        for bundle in function[block].insts.chunk_by(|_, &next| function[next].bundled) {
            let &[inst] = bundle else { continue };
            let data = &function[inst];
            let result = match as_move(function, inst) {
                Some((to, from, Modifier::NONE)) if to.same_place(&from) && from.is_read() => {
                    removed.insert(inst);
                    continue;
                }
                Some((to, ..)) => to,
                None if data.opcode == Opcode::IMPLICIT_DEF && data.operands.len() == 1 => {
                    *data.defs().next().expect("it has a result")
                }
                None => continue,
            };
            let after = liveness.slots.inst(inst).dead();
            let Some(vreg) = result.vreg() else { continue };
            if liveness.intervals.live_lanes(vreg, after).overlaps(function.written_lanes(&result))
            {
                continue;
            }
            // A later write to other lanes needs the register to have been started.
            let starts_register = result.subreg.is_whole() || result.is_undef();
            if !starts_register || wholes.live_lanes(vreg, after).is_empty() {
                removed.insert(inst);
            } else if data.opcode != Opcode::IMPLICIT_DEF {
                emptied.push((inst, result));
            }
        }
    }
    for block in function.blocks.values_mut() {
        block.insts.retain(|&inst| !removed.contains(inst));
    }
    for &(inst, result) in &emptied {
        let InstData { line, attachments, .. } = function[inst];
        let undefined = InstData::new(Opcode::IMPLICIT_DEF, smallvec![result.into()]);
        function[inst] = InstData { line, attachments, ..undefined };
    }
    !removed.is_empty() || !emptied.is_empty()
}
