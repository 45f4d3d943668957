//! Whether two webs can share a register.
//!
//! They cannot if one writes a lane that the other holds, unless it writes the very value that is
//! there. That includes lanes of a result that are dead or undefined, and those that the machine
//! changes along with it. A copy that the join removes writes nothing.
//!
//! Only writes are looked at. Where paths meet, two lanes may get different numbers and yet agree
//! on each way in, or be undefined on it; if they do not, a write on that way shows it.

use ralab_live::{SlotIndex, ValueSegment};
use ralab_mir::{RegOperand, VReg};
use ralab_target::{Class, Lanes};

use super::align::Alignment;
use super::{Fallback, Joiner};
use crate::Refusal;
use crate::copies::{CopyId, CopyRole};

/// A way to join the two ends of a copy. It holds until the next change to either web.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub(super) copy: CopyId,
    pub(super) webs: [VReg; 2],
    pub(super) alignment: Alignment,
}

impl Plan {
    /// The webs of the destination and of the source.
    pub fn webs(&self) -> [VReg; 2] {
        self.webs
    }

    /// The class that the joined web would have.
    pub fn class(&self) -> Class {
        self.alignment.class
    }

    /// The lanes that each of [`webs`](Self::webs) would take in the joined web.
    pub fn lanes(&self) -> [Lanes; 2] {
        self.alignment.sides.map(|side| side.lanes)
    }
}

impl Joiner<'_> {
    /// Looks at every overlap of a plan's webs, in time that depends on the smaller one.
    pub(super) fn check_interference(&self, plan: &Plan) -> Result<(), Refusal> {
        let segments = &self.analysis.live.segments;
        let ranges = plan.webs.map(|web| &self.webs.webs[web].range);
        let large = usize::from(ranges[1].len(segments) > ranges[0].len(segments));
        let (sides, mut rest) = (&plan.alignment.sides, ranges[large].iter(segments));
        for few in ranges[1 - large].iter(segments) {
            rest.skip_to(few.start);
            for many in rest.clone().take_while(|it| it.start < few.end) {
                self.check_overlap(plan, sides[1 - large].place(few), sides[large].place(many))?;
            }
        }
        Ok(())
    }

    /// The segments are in the lanes of the joined web.
    fn check_overlap(&self, plan: &Plan, a: ValueSegment, b: ValueSegment) -> Result<(), Refusal> {
        // A write is judged once, where its segment starts. Two dead writes to one lane conflict too.
        let (at, class, numbers) =
            (a.start.max(b.start), plan.class(), &self.analysis.live.numbers);
        let [a, b] = [a, b].map(|it| it.cut(at, it.end));
        let mut clobbered = a.clobbered & (b.held | b.clobbered) | b.clobbered & a.held;
        let mut different = ValueSegment { held: a.written, ..a }.differences(&b, numbers)
            | ValueSegment { held: b.written, ..b }.differences(&a, numbers);
        // The write may be that of a copy which this very join removes.
        if !(clobbered | different).is_empty() {
            let spared = self.spared(plan, at);
            (clobbered, different) = (clobbered - spared, different - spared);
        }
        let is_one_value = || {
            plan.alignment.sides.iter().all(|side| side.is_whole())
                && (a.held.contains(b.held) || b.held.contains(a.held))
        };
        if !self.options.lanes && !is_one_value() {
            different = self.function.target().lanes(class);
        }
        match (different, clobbered) {
            (Lanes::NONE, Lanes::NONE) => Ok(()),
            (Lanes::NONE, lanes) => Err(Refusal::Clobber { at, class, lanes }),
            (lanes, _) => Err(Refusal::Interference { at, class, lanes }),
        }
    }

    /// The lanes that the instruction at a position would leave alone after the join, though it
    /// names them now.
    fn spared(&self, plan: &Plan, at: SlotIndex) -> Lanes {
        let CopyRole::Copy(id) = self.analysis.role_at(at) else { return Lanes::NONE };
        let copy = &self.analysis.copies[id];
        let after_join = |operand: &RegOperand, lanes: Lanes| {
            let place = self.webs.places[operand.vreg()?];
            let side = plan.webs.iter().position(|&web| web == place.web)?;
            Some(plan.alignment.sides[side].lanes.deposit(place.lanes.deposit(lanes)))
        };
        let Some(to) = after_join(&copy.destination, copy.to) else { return Lanes::NONE };
        let is_in_place = Some(to) == after_join(&copy.source, copy.from);
        match self.fallbacks[id] {
            _ if is_in_place => ALL,
            Fallback::CopiedBack => ALL,
            Fallback::Narrowed(kept) => {
                after_join(&copy.destination, copy.to - kept).unwrap_or_default()
            }
            _ => Lanes::NONE,
        }
    }
}

const ALL: Lanes = Lanes(u64::MAX);

/// A segment as it is once the copy at `void` writes nothing.
pub(super) fn without_write(segment: ValueSegment, void: SlotIndex) -> ValueSegment {
    match segment.start == void.register() {
        true => segment.inherited(),
        false => segment,
    }
}
