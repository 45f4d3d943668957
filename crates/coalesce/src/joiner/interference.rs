//! Whether two webs can share a register.
//!
//! They cannot if one writes a lane that the other holds, unless it writes the very value that is
//! there. That includes lanes of a result that are dead or undefined, and those that the machine
//! changes along with it. A copy that the join removes writes nothing.
//!
//! Only writes are looked at. Where paths meet, two lanes may get different numbers and yet agree
//! on each way in, or be undefined on it; if they do not, a write on that way shows it.

use std::ops::ControlFlow;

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

/// A stretch in which two webs are both alive, in the lanes of the joined web.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Overlap {
    /// Where the later of the two begins.
    pub at: SlotIndex,
    /// The lanes that both hold, in which one writes a value that the other does not have.
    pub different: Lanes,
    /// The lanes of one that the other overwrites at `at`, without giving them a value.
    pub clobbered: Lanes,
}

impl Overlap {
    pub fn refusal(&self, class: Class) -> Option<Refusal> {
        if !self.different.is_empty() {
            Some(Refusal::Interference { at: self.at, class, lanes: self.different })
        } else {
            let refusal = Refusal::Clobber { at: self.at, class, lanes: self.clobbered };
            (!self.clobbered.is_empty()).then_some(refusal)
        }
    }
}

impl Joiner<'_> {
    /// Visits every overlap of a plan's webs, in time that depends on the smaller one.
    pub(crate) fn overlaps<B>(
        &self,
        plan: &Plan,
        mut visit: impl FnMut(Overlap) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let segments = &self.analysis.live.segments;
        let ranges = plan.webs.map(|web| &self.webs.webs[web].range);
        let large = usize::from(ranges[1].len(segments) > ranges[0].len(segments));
        let (sides, mut rest) = (&plan.alignment.sides, ranges[large].iter(segments));
        for few in ranges[1 - large].iter(segments) {
            rest.skip_to(few.start);
            for many in rest.clone().take_while(|it| it.start < few.end) {
                visit(self.overlap(plan, sides[1 - large].place(few), sides[large].place(many)))?;
            }
        }
        ControlFlow::Continue(())
    }

    pub(super) fn check_interference(&self, plan: &Plan) -> Result<(), Refusal> {
        let judge = |it: Overlap| {
            it.refusal(plan.class()).map_or(ControlFlow::Continue(()), ControlFlow::Break)
        };
        self.overlaps(plan, judge).break_value().map_or(Ok(()), Err)
    }

    fn overlap(&self, plan: &Plan, a: ValueSegment, b: ValueSegment) -> Overlap {
        let at = a.start.max(b.start);
        // A write is judged once, where its segment starts. Two dead writes to one lane conflict too.
        let [by_a, by_b] = [a, b].map(|it| if it.start == at { it.clobbered } else { Lanes::NONE });
        let mut clobbered = by_a & (b.held | by_b) | by_b & a.held;
        let [by_a, by_b] = [a, b].map(|it| if it.start == at { it.written } else { Lanes::NONE });
        let mut different = ValueSegment { held: by_a, ..a }
            .differences(&b, &self.analysis.live.numbers)
            | ValueSegment { held: by_b, ..b }.differences(&a, &self.analysis.live.numbers);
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
            different = self.function.target().lanes(plan.class());
        }
        Overlap { at, different, clobbered }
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
