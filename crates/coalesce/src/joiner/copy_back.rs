//! The copy-back shortcut, LLVM's `adjustCopiesBackFrom`:
//!
//! ```text
//! A = COPY B
//! ...            nothing writes A or B
//! B = COPY A     can go, if B is kept alive in between
//! ```
//!
//! It applies where A and B cannot be joined. It is right only if the first copy fills every lane
//! that the second one brings back. Until October 2012 LLVM did not ask that, and took a copy of
//! one lane for a copy of all.

use ralab_live::{Segment, SlotIndex};
use ralab_mir::{RegOperand, VReg};
use ralab_target::Lanes;

use super::{Fate, Joiner};
use crate::flow::{CopyData, CopyId, Role, Span};
use crate::scan::HORIZON;

/// How much of what the second copy reads the first must have written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Coverage {
    Full,
    /// The fault of 2012.
    AnyLane,
}

impl Joiner<'_> {
    /// Removes a copy that only brings back what its destination held earlier in the block, and
    /// says whether that was possible.
    pub fn copy_back(&mut self, copy: CopyId) -> bool {
        self.copy_back_with(copy, Coverage::Full).is_some()
    }

    pub(crate) fn copy_back_with(&mut self, id: CopyId, coverage: Coverage) -> Option<()> {
        let back = self.copy(id);
        let (b, b_lanes) = self.in_web(&back.destination, back.to)?;
        let (a, a_lanes) = self.in_web(&back.source, back.from)?;
        let is_plain = a != b && !back.widens && back.alternative.is_none();
        let forth = self.last_copy_into(a, b, back).filter(|_| is_plain)?;
        let (source, from) = self.in_web(&forth.source, forth.from)?;
        let to = self.in_web(&forth.destination, forth.to)?.1;
        // Either copy may be the wider, so the lanes they share are placed within each.
        let is_reverse = source == b
            && a_lanes.extract(to) == b_lanes.extract(from)
            && to.extract(a_lanes) == from.extract(b_lanes);
        let is_covered = match coverage {
            // A narrowed copy names lanes that it does not write, so the values have the last word.
            Coverage::Full => {
                to.contains(a_lanes)
                    && self.missing_at(id, self.delivered(id)?, forth.slot).is_empty()
            }
            Coverage::AnyLane => to.overlaps(a_lanes),
        };
        if !is_reverse || !is_covered {
            return None;
        }
        let bridge = self.bridge(b, b_lanes, Segment { start: forth.slot, end: back.slot })?;
        self.set_fate(id, Fate::CopiedBack);
        let occupancy = &mut self.webs.webs[b].occupancy;
        occupancy.edit(&self.flow.spans, &mut self.flow.values, None).add(bridge);
        Some(())
    }

    /// The copy that is the last write to web `a` before `back`, if none to `b` comes after it.
    fn last_copy_into(&self, a: VReg, b: VReg, back: &CopyData) -> Option<&CopyData> {
        let code = &self.flow.code;
        let earlier = (0..back.slot.number()).step_by(SlotIndex::SPACING as usize).rev();
        let steps = earlier.take(HORIZON).map(|at| code.step(SlotIndex::from_bits(at)));
        for step in steps.take_while(|step| step.inst.is_some()) {
            let writes = |web| {
                code.accesses(step).iter().any(|it| it.is_def && self.place(it.vreg).web == web)
            };
            match step.role {
                Role::Copy(id) if self.is_joined(id) => {}
                Role::Copy(id) if writes(a) => {
                    return Some(self.copy(id)).filter(|_| !self.is_idle(id));
                }
                _ if writes(a) || writes(b) => return None,
                _ => {}
            }
        }
        None
    }

    /// The span that keeps `lanes` of a web from one copy to the other.
    fn bridge(&self, web: VReg, lanes: Lanes, copies: Segment) -> Option<Span> {
        let before = self.webs.webs[web].occupancy.at(&self.flow.spans, copies.start)?;
        Some(Span {
            start: copies.start.register(),
            end: copies.end.register(),
            held: before.held & lanes,
            ..before.inherited()
        })
    }

    /// The web of an operand, and where some lanes of its register are in it.
    fn in_web(&self, operand: &RegOperand, lanes: Lanes) -> Option<(VReg, Lanes)> {
        let place = self.place(operand.vreg()?);
        Some((place.web, place.lanes.deposit(lanes)))
    }
}
