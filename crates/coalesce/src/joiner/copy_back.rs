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

use ralab_live::{Segment, ValueSegment};
use ralab_mir::{RegOperand, VReg};
use ralab_target::Lanes;

use super::{Fallback, Joiner};
use crate::Optimisation;
use crate::copies::{CopyData, CopyId, CopyRole};
use crate::scan::HORIZON;

/// How much of what the second copy reads the first must have written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Coverage {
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

    /// The same with LLVM's fault of 2012. It is the one request that can make wrong code.
    #[doc(hidden)]
    pub fn copy_back_as_in_2012(&mut self, copy: CopyId) -> bool {
        self.copy_back_with(copy, Coverage::AnyLane).is_some()
    }

    fn copy_back_with(&mut self, id: CopyId, coverage: Coverage) -> Option<()> {
        let back = Some(self.copy(id)).filter(|_| !self.switches.is_off(Optimisation::CopyBack))?;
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
                to.contains(a_lanes) && self.missing_at(id, back.delivered?, forth.slot).is_empty()
            }
            Coverage::AnyLane => to.overlaps(a_lanes),
        };
        if !is_reverse || !is_covered {
            return None;
        }
        let bridge = self.bridge(b, b_lanes, Segment { start: forth.slot, end: back.slot })?;
        self.set_fallback(id, Fallback::CopiedBack);
        let range = &mut self.webs.webs[b].range;
        range.edit(&self.analysis.live.segments, &mut self.analysis.live.numbers, None).add(bridge);
        Some(())
    }

    /// The copy that is the last write to web `a` before `back`, if none to `b` comes after it.
    fn last_copy_into(&self, a: VReg, b: VReg, back: &CopyData) -> Option<&CopyData> {
        let analysis = &self.analysis;
        for inst in analysis.before(self.function, back.slot).take(HORIZON) {
            let accesses = analysis.live.accesses.at(&analysis.slots, analysis.slots.inst(inst));
            let writes =
                |web| accesses.iter().any(|it| it.is_write() && self.place(it.vreg).web == web);
            match analysis.roles[inst] {
                CopyRole::Copy(id) if self.is_joined(id) => {}
                CopyRole::Copy(id) if writes(a) => {
                    return Some(self.copy(id)).filter(|_| !self.is_idle(id));
                }
                _ if writes(a) || writes(b) => return None,
                _ => {}
            }
        }
        None
    }

    /// The segment that keeps `lanes` of a web from one copy to the other.
    fn bridge(&self, web: VReg, lanes: Lanes, copies: Segment) -> Option<ValueSegment> {
        let before = self.webs.webs[web].range.at(&self.analysis.live.segments, copies.start)?;
        Some(ValueSegment {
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
