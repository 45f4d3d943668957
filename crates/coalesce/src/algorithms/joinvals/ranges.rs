//! LLVM's picture of the registers: a main range for each web, whose segments have value numbers.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::SecondaryMap;
use ralab_live::{LiveIntervals, Precision, Segment, SlotIndex, Value, Values};
use ralab_mir::{Inst, VReg};
use ralab_target::{Lanes, Opcode};

use crate::algorithms::plain::with_plain_copies;
use crate::{CopyId, Joiner, Plan};

/// LLVM's `VNInfo`, with what `JoinVals` reads from its instruction.
#[derive(Clone, Copy, Default)]
pub(super) struct VnInfo {
    pub def: SlotIndex,
    /// The lanes of its web that its instruction writes.
    pub written: Lanes,
    pub made_by: MadeBy,
    /// The value that it has become, if it was erased or merged.
    merged_into: Option<Value>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum MadeBy {
    #[default]
    Instruction,
    Phi,
    /// Also a copy that carries nothing, which LLVM turns into one or deletes.
    ImplicitDef,
    Copy(CopyId),
}

/// LLVM's `LiveRange`, in trees so that a small range joins a huge one cheaply.
#[derive(Clone, Default)]
pub(super) struct LiveRange {
    /// The start and value of each segment, by its end.
    segments: BTreeMap<SlotIndex, (SlotIndex, Value)>,
    /// The values, by where they begin.
    pub defs: BTreeMap<SlotIndex, Value>,
}

impl LiveRange {
    pub fn len(&self) -> usize {
        self.segments.len()
    }

    /// The segments that end after a position.
    pub fn after(&self, at: SlotIndex) -> impl Iterator<Item = (Segment, Value)> {
        let later = self.segments.range(SlotIndex::from_bits(at.bits() + 1)..);
        later.map(|(&end, &(start, value))| (Segment { start, end }, value))
    }

    /// From its first position to its last.
    pub fn extent(&self) -> Option<Segment> {
        let (first, last) = (self.segments.first_key_value()?, self.segments.last_key_value()?);
        Some(Segment { start: first.1.0, end: *last.0 })
    }

    /// Adds a segment. Where there is one already, `wins` says whether the new value replaces it.
    fn add(&mut self, new: Segment, value: Value, wins: impl Fn(Value) -> bool) {
        let overlapping: Vec<_> =
            self.after(new.start).take_while(|it| it.0.start < new.end).collect();
        let mut put = |start, end, value| {
            if start < end {
                self.segments.insert(end, (start, value));
            }
        };
        let mut at = new.start;
        for (old, old_value) in overlapping {
            let (start, end) = (old.start.max(new.start), old.end.min(new.end));
            put(at, start, value);
            if wins(old_value) {
                put(old.start, start, old_value);
                put(start, end, value);
                put(end, old.end, old_value);
            }
            at = end;
        }
        put(at, new.end, value);
    }
}

pub(super) struct LiveRanges {
    pub values: SecondaryMap<Value, VnInfo>,
    /// By web.
    pub ranges: SecondaryMap<VReg, LiveRange>,
    /// The subranges of the registers that the webs are made of.
    subranges: LiveIntervals,
}

impl LiveRanges {
    pub fn new(joiner: &Joiner<'_>) -> LiveRanges {
        let (function, cfg, slots) = (&with_plain_copies(joiner), joiner.cfg(), joiner.slots());
        let main =
            Values::compute(slots, &LiveIntervals::compute(function, cfg, slots, Precision::Whole));
        let mut copies = SecondaryMap::<Inst, Option<CopyId>>::new();
        for copy in joiner.copies() {
            copies[joiner.copy(copy).inst] = Some(copy);
        }
        let subranges = LiveIntervals::compute(function, cfg, slots, Precision::Lanes);
        let mut this =
            LiveRanges { values: SecondaryMap::new(), ranges: SecondaryMap::new(), subranges };
        for (value, data) in main.iter() {
            let mut info = VnInfo { def: data.def, written: data.lanes, ..VnInfo::default() };
            match slots.inst_at(data.def).filter(|_| !data.is_phi()) {
                None => info.made_by = MadeBy::Phi,
                Some(inst) => {
                    let results = function[inst].defs().filter(|it| it.vreg() == Some(data.vreg));
                    let written = results.map(|it| function.written_lanes(it)).reduce(|a, b| a | b);
                    info.written = written.unwrap_or(data.lanes);
                    info.made_by = match (copies[inst], function[inst].opcode) {
                        (Some(copy), _) => MadeBy::Copy(copy),
                        (None, Opcode::IMPLICIT_DEF | Opcode::COPY | Opcode::SUBREG_TO_REG) => {
                            MadeBy::ImplicitDef
                        }
                        (None, _) => MadeBy::Instruction,
                    };
                }
            }
            this.values[value] = info;
            this.ranges[data.vreg].defs.insert(data.def, value);
        }
        for vreg in function.vregs.keys() {
            for range in main.subranges(vreg) {
                this.ranges[vreg].segments =
                    range.iter().map(|(it, value)| (it.end, (it.start, value))).collect();
            }
        }
        this
    }

    /// What a value has become.
    pub fn find(&self, mut value: Value) -> Value {
        while let Some(next) = self.values[value].merged_into {
            value = next;
        }
        value
    }

    pub fn value_at(&self, web: VReg, at: SlotIndex) -> Option<Value> {
        let (segment, value) = self.ranges[web].after(at).next()?;
        segment.contains(at).then(|| self.find(value))
    }

    /// The value of a web that the instruction or block start at a position defines.
    pub fn defined_at(&self, web: VReg, at: SlotIndex) -> Option<Value> {
        self.ranges[web].defs.range(at.base()..=at.dead()).next().map(|it| *it.1)
    }

    /// Whether two webs are live at once anywhere.
    pub fn overlap(&self, a: VReg, b: VReg) -> bool {
        let mut ranges = [&self.ranges[a], &self.ranges[b]];
        ranges.sort_by_key(|it| it.len());
        let meets = |segment: Segment| {
            ranges[1].after(segment.start).next().is_some_and(|it| it.0.overlaps(segment))
        };
        ranges[0].after(SlotIndex::default()).any(|it| meets(it.0))
    }

    /// Whether a subrange with any of these lanes of a web is live at a position.
    pub fn has_live_lanes(
        &self,
        joiner: &Joiner<'_>,
        web: VReg,
        lanes: Lanes,
        at: SlotIndex,
    ) -> bool {
        joiner.members(web).iter().any(|&member| {
            let own = joiner.place(member).lanes.extract(lanes);
            !own.is_empty() && self.subranges.live_lanes(member, at).overlaps(own)
        })
    }

    /// Makes the ranges of a plan's webs one, named `web`. Each pair in `erased` is a value and the
    /// one that it becomes; each in `replaced` is a value and one that it supersedes.
    pub fn join(
        &mut self,
        plan: &Plan,
        web: VReg,
        widen: [impl Fn(Lanes) -> Lanes; 2],
        erased: &[(Value, Value)],
        replaced: &[(Value, Value)],
    ) {
        let mut ranges = plan.webs().map(|it| std::mem::take(&mut self.ranges[it]));
        let all = plan.lanes()[0] | plan.lanes()[1];
        for side in (0..2).filter(|&side| plan.lanes()[side] != all) {
            for &value in ranges[side].defs.values() {
                self.values[value].written = widen[side](self.values[value].written);
            }
        }
        for &(value, into) in erased {
            let (into, VnInfo { def, written, .. }) = (self.find(into), self.values[value]);
            self.values[value].merged_into = Some(into);
            if self.values[into].def.base() == def.base() {
                self.values[into].written |= written;
            }
            for range in ranges.iter_mut().filter(|it| it.defs.get(&def) == Some(&value)) {
                range.defs.remove(&def);
            }
        }
        ranges.sort_by_key(LiveRange::len);
        let [small, mut large] = ranges;
        let replaced: BTreeSet<_> =
            replaced.iter().map(|&(a, b)| (self.find(a), self.find(b))).collect();
        for (end, (start, value)) in small.segments {
            let value = self.find(value);
            large.add(Segment { start, end }, value, |old| {
                replaced.contains(&(value, self.find(old)))
            });
        }
        large.defs.extend(small.defs);
        self.ranges[web] = large;
    }
}
