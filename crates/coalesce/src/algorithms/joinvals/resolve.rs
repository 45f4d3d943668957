//! LLVM's `JoinVals`: what becomes of each value of two ranges if they are joined.
//!
//! Two SSA values overlap only if one is live at the definition of the other. So each value is
//! looked at once, at its definition, against what the other range has there.

use ralab_live::{Segment, SlotIndex, Value};
use ralab_mir::{RegOperand, VReg};
use ralab_target::Lanes;

use super::ranges::{LiveRanges, MadeBy, VnInfo};
use crate::{CopyId, Joiner, Plan, Refusal};

/// LLVM's `ConflictResolution`. It carries the value of the other range that is in the way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Resolution {
    /// `CR_Keep`: there is no overlap, and the value goes into the joined range.
    Keep,
    /// `CR_Erase`: its instruction goes, and it becomes the other value. It is a copy that the join
    /// makes idle, a copy of the same value, or an `IMPLICIT_DEF`.
    Erase(Value),
    /// `CR_Merge`: both are PHIs of one block, or other lanes of one instruction's result.
    Merge(Value),
    /// `CR_Replace`: it takes over from the other value, whose live lanes it leaves alone.
    Replace(Value),
    /// `CR_Unresolved`: it overwrites these lanes of the other value, which may never be read.
    Unresolved(Value, Lanes),
    /// `CR_Impossible`: the two interfere in these lanes.
    Impossible(Lanes),
}

/// The resolutions of a join that is possible, as pairs of a value and the other range's.
#[derive(Default)]
pub(super) struct Assignments {
    pub erased: Vec<(Value, Value)>,
    pub replaced: Vec<(Value, Value)>,
}

/// How far a chain of partial writes or of copies is followed.
const CHAIN_LIMIT: usize = 256;

pub(super) struct Resolver<'a> {
    pub joiner: &'a Joiner<'a>,
    pub live: &'a LiveRanges,
    pub plan: &'a Plan,
}

impl Resolver<'_> {
    /// LLVM's `mapValues` and `resolveConflicts`, for both sides.
    pub fn map_values(&self) -> Result<Assignments, Refusal> {
        let mut assignments = Assignments::default();
        for (side, value) in self.overlapping_values() {
            let at = self.live.values[value].def;
            match self.analyse_value(side, value) {
                Resolution::Keep => {}
                Resolution::Erase(other) | Resolution::Merge(other) => {
                    assignments.erased.push((value, other))
                }
                Resolution::Replace(other) => assignments.replaced.push((value, other)),
                Resolution::Unresolved(other, tainted)
                    if self.taint_is_unread(1 - side, at, tainted) =>
                {
                    assignments.replaced.push((value, other));
                }
                Resolution::Unresolved(_, lanes) | Resolution::Impossible(lanes) => {
                    return Err(Refusal::Interference { at, class: self.plan.class(), lanes });
                }
            }
        }
        Ok(assignments)
    }

    /// The values of the smaller range, and those of the larger that begin in it or where it ends.
    /// The rest are plainly `Keep`. They come lazily, since a conflict mostly shows early.
    fn overlapping_values(&self) -> impl Iterator<Item = (usize, Value)> {
        let ranges = self.plan.webs().map(|web| &self.live.ranges[web]);
        let large = usize::from(ranges[1].len() > ranges[0].len());
        let within = move |(Segment { start, end }, _)| {
            ranges[large].defs.range(start.base()..=end.previous().dead()).map(|it| *it.1)
        };
        let of_large = ranges[1 - large].after(SlotIndex::default()).flat_map(within);
        // A value may begin where one segment ends and the next starts.
        let mut last = None;
        let of_large = of_large.filter(move |&value| last.replace(value) != Some(value));
        let of_small = ranges[1 - large].defs.values().map(move |&value| (1 - large, value));
        of_small.chain(of_large.map(move |value| (large, value)))
    }

    /// LLVM's `analyzeValue`.
    fn analyse_value(&self, side: usize, value: Value) -> Resolution {
        let (live, other_web) = (self.live, self.plan.webs()[1 - side]);
        let VnInfo { def, made_by, written, .. } = live.values[value];
        let written = self.widen(side, written);
        let incoming = live.value_at(other_web, def.base());

        if let Some(other) = live.defined_at(other_web, def) {
            let other_def = live.values[other].def;
            let shared = self.valid_lanes(side, value) & self.valid_lanes(1 - side, other);
            return match () {
                // An early-clobber result, while the other register is still an input.
                _ if def < other_def && incoming.is_some() => Resolution::Impossible(written),
                // The first of the two stays, and the second is merged into it.
                _ if (def, side) < (other_def, 1 - side) => Resolution::Keep,
                // A conflict between PHIs would show in a predecessor.
                _ if made_by == MadeBy::Phi || shared.is_empty() => Resolution::Merge(other),
                _ => Resolution::Impossible(shared),
            };
        }
        let Some(other) = incoming else { return Resolution::Keep };
        let is_kill = live.value_at(other_web, def.dead()).is_none();
        match made_by {
            MadeBy::Phi => return Resolution::Replace(other),
            MadeBy::ImplicitDef => return Resolution::Erase(other),
            MadeBy::Copy(copy) if self.is_coalescable(copy) => return Resolution::Erase(other),
            _ if is_kill && live.value_at(other_web, def).is_none() => return Resolution::Keep,
            MadeBy::Copy(copy)
                if self.is_full_copy(copy)
                    && !self.is_partial()
                    && self.are_identical(value, other) =>
            {
                return Resolution::Erase(other);
            }
            _ => {}
        }

        // An IMPLICIT_DEF gives no lane a value, but LLVM counts on that only within its block.
        let (info, slots) = (&live.values[other], self.joiner.slots());
        let mut valid = self.valid_lanes(1 - side, other);
        if info.made_by == MadeBy::ImplicitDef && slots.block_at(info.def) == slots.block_at(def) {
            valid -= self.widen(1 - side, info.written);
        }
        let (tainted, theirs) = (written & valid, self.plan.lanes()[1 - side]);
        if tainted.is_empty() {
            Resolution::Replace(other)
        } else if is_kill || written.contains(theirs) {
            // An early-clobber over a last use; or all of the other, of which something is read.
            Resolution::Impossible(tainted)
        } else if !self.joiner.function().target().llvm_tracks_lanes() {
            Resolution::Unresolved(other, tainted)
        } else if live.has_live_lanes(self.joiner, other_web, theirs.extract(written), def.dead()) {
            Resolution::Impossible(tainted)
        } else {
            Resolution::Replace(other)
        }
    }

    /// LLVM's `taintExtent` and `usesLanes`. Without subranges it looks only within the block: the
    /// lanes must be written again, or their register must die, before any is read.
    fn taint_is_unread(&self, side: usize, at: SlotIndex, tainted: Lanes) -> bool {
        let (web, slots) = (self.plan.webs()[side], self.joiner.slots());
        let (range, block_end) = (&self.live.ranges[web], slots.block(slots.block_at(at)).end);
        let (mut left, mut end) = (self.plan.lanes()[side].extract(tainted), at.dead());
        let is_read = self.live.has_live_lanes(self.joiner, web, left, end);
        for (segment, _) in range.after(end) {
            if let Some(&redefinition) =
                range.defs.get(&segment.start).filter(|_| segment.start > at.dead())
            {
                left -= self.live.values[redefinition].written;
            }
            if segment.start > end || left.is_empty() || end >= block_end {
                break;
            }
            end = segment.end;
        }
        !is_read && end < block_end
    }

    /// The lanes of the joined web that hold something once a value is defined: those that it
    /// writes, and those that the values before it left, if it is a partial write.
    fn valid_lanes(&self, side: usize, mut value: Value) -> Lanes {
        let (web, all) = (self.plan.webs()[side], self.plan.lanes()[side]);
        let mut valid = self.live.values[value].written;
        for _ in 0..CHAIN_LIMIT {
            let VnInfo { def, made_by, .. } = self.live.values[value];
            let keeps_lanes = made_by != MadeBy::Phi && all.deposit(valid) != all;
            match self.live.value_at(web, def.base()).filter(|_| keeps_lanes) {
                Some(before) => value = before,
                None => return all.deposit(valid),
            }
            if self.live.values[value].made_by != MadeBy::ImplicitDef {
                valid |= self.live.values[value].written;
            }
        }
        all
    }

    /// What a write to some lanes of one web changes in the joined web.
    pub fn widen(&self, side: usize, written: Lanes) -> Lanes {
        widen(self.joiner.function().target(), self.plan, side, written)
    }

    /// Whether the join puts both ends of a copy in the same place: `CoalescerPair::isCoalescable`.
    fn is_coalescable(&self, copy: CopyId) -> bool {
        let place = |end: &RegOperand| {
            let place = self.joiner.place(end.vreg()?);
            let side = self.plan.webs().iter().position(|&web| web == place.web)?;
            let lanes = place.lanes.deposit(self.joiner.function().lanes(end));
            Some((side, self.plan.lanes()[side].deposit(lanes)))
        };
        let copy = self.joiner.copy(copy);
        let ends = place(&copy.destination).zip(place(&copy.source));
        ends.is_some_and(|(to, from)| {
            to.0 != from.0
                && (to.1.contains(from.1) || from.1.contains(to.1))
                && to.1.iter().next() == from.1.iter().next()
        })
    }

    fn is_partial(&self) -> bool {
        self.plan.lanes()[0] != self.plan.lanes()[1]
    }

    /// Whether a copy, as the joins so far have left it, is of one whole register to another.
    fn is_full_copy(&self, copy: CopyId) -> bool {
        let is_whole = |end: &RegOperand| {
            end.subreg.is_whole()
                && end.vreg().is_some_and(|it| self.joiner.place(it).index.is_whole())
        };
        is_whole(&self.joiner.copy(copy).destination) && is_whole(&self.joiner.copy(copy).source)
    }

    /// LLVM's `valuesIdentical`.
    fn are_identical(&self, a: Value, b: Value) -> bool {
        self.follow_copy_chain(a) == self.follow_copy_chain(b)
    }

    fn follow_copy_chain(&self, value: Value) -> Option<Value> {
        let source = |&value: &Value| {
            let MadeBy::Copy(copy) = self.live.values[value].made_by else { return None };
            let data = self.joiner.copy(copy);
            let web: VReg =
                self.joiner.place(data.source.vreg().filter(|_| self.is_full_copy(copy))?).web;
            self.live.value_at(web, data.slot)
        };
        std::iter::successors(Some(value), source).take(CHAIN_LIMIT).last()
    }
}

/// What a write to some lanes of one of a plan's webs changes in the joined web. A write to the
/// low half of a register may zero the rest.
pub(super) fn widen(
    target: &ralab_target::Target,
    plan: &Plan,
    side: usize,
    written: Lanes,
) -> Lanes {
    let lanes = plan.lanes()[side].deposit(written);
    let index = target.subreg_of(plan.class(), lanes);
    index.and_then(|it| target.written_lanes(plan.class(), it)).unwrap_or(lanes)
}
