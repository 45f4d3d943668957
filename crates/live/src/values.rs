//! Value numbers: the SSA view of a function at any stage.
//!
//! Each write of a subrange is a [`Value`], and so is each join where different values meet while
//! the subrange is live. A path on which it has no value counts as bringing a different one, so
//! every value's definition dominates its segments.

use std::ops::{Index, Range};

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use ralab_mir::{Block, VReg};
use ralab_target::Lanes;

use crate::graph::{Lists, NONE};
use crate::numberer::Numberer;
use crate::segment::find;
use crate::{LiveIntervals, Segment, Slot, SlotIndex, SlotIndexes};

/// One definition of one subrange.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "value");

/// What is known of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueData {
    /// The register that holds it.
    pub vreg: VReg,
    /// The lanes that hold it.
    pub lanes: Lanes,
    /// Where it begins: at its instruction, or at the start of the block where it is a join. A
    /// join may be in the middle of a segment, if it flows to the block before it in the layout.
    pub def: SlotIndex,
}

impl ValueData {
    /// Whether it is a join of other values. The result of a `PHI` instruction is not: that is an
    /// ordinary write.
    pub fn is_phi(&self) -> bool {
        self.def.slot() == Slot::Block
    }
}

/// A subrange with a value for each segment.
#[derive(Clone, Copy, Debug)]
pub struct ValueRange<'a> {
    /// The lanes.
    pub lanes: Lanes,
    /// Where they are live: sorted, disjoint, and cut wherever the value changes.
    pub segments: &'a [Segment],
    /// The value in each segment.
    pub values: &'a [Value],
}

impl ValueRange<'_> {
    /// Each segment with its value.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Segment, Value)> + Clone {
        self.segments.iter().copied().zip(self.values.iter().copied())
    }

    /// The value at a position. An instruction reads the one at its `B` slot, and leaves the one
    /// at its `r` slot.
    pub fn value_at(&self, index: SlotIndex) -> Option<Value> {
        find(self.segments, index).map(|at| self.values[at])
    }
}

/// The values of virtual registers.
#[derive(Clone, Debug, Default)]
pub struct Values {
    values: PrimaryMap<Value, ValueData>,
    segments: Vec<Segment>,
    segment_values: Vec<Value>,
    /// The lanes of each subrange and its stretch of `segments`.
    subranges: Vec<(Lanes, Range<u32>)>,
    /// For each register, its first subrange and its first value; then the ends.
    firsts: Vec<(u32, u32)>,
    /// Each join with what one way into it brings, sorted by join.
    pub(crate) joined: Vec<(Value, PackedOption<Value>)>,
}

impl Values {
    /// Numbers the values of every register.
    pub fn compute(slots: &SlotIndexes, intervals: &LiveIntervals) -> Values {
        Values::along(slots, intervals, &intervals.regions.predecessors)
    }

    /// The same, with `sources` as the regions that values flow into each region from.
    pub(crate) fn along(
        slots: &SlotIndexes,
        intervals: &LiveIntervals,
        sources: &Lists<u32>,
    ) -> Values {
        let (tracks, segments) = (intervals.lanes.len(), intervals.tracks.segment_count());
        let mut this = Values {
            values: PrimaryMap::with_capacity(segments),
            segments: Vec::with_capacity(segments + segments / 4),
            segment_values: Vec::with_capacity(segments + segments / 4),
            subranges: Vec::with_capacity(tracks),
            firsts: Vec::with_capacity(intervals.first_tracks.len()),
            joined: Vec::new(),
        };
        let mut numberer = Numberer::new(slots, &intervals.regions, sources);
        for vreg in (0..intervals.first_tracks.len() - 1).map(VReg::new) {
            this.firsts.push((this.subranges.len() as u32, this.values.len() as u32));
            for track in intervals.tracks_of(vreg) {
                let tracks = &intervals.tracks;
                numberer.number(tracks.segments(track), tracks.may_be_undefined(track));
                this.add_subrange(vreg, intervals.lanes[track], &numberer);
            }
        }
        this.firsts.push((this.subranges.len() as u32, this.values.len() as u32));
        this
    }

    fn add_subrange(&mut self, vreg: VReg, lanes: Lanes, numberer: &Numberer<'_>) {
        let (first_value, first_segment) = (self.values.len(), self.segments.len() as u32);
        for &def in &numberer.defs {
            self.values.push(ValueData { vreg, lanes, def });
        }
        for &(segment, number) in &numberer.pieces {
            self.segments.push(segment);
            self.segment_values.push(Value::new(first_value + number as usize));
        }
        let value = |number: u32| (number != NONE).then(|| Value(first_value as u32 + number));
        for &(join, input) in &numberer.joined {
            self.joined.push((Value(first_value as u32 + join), value(input).into()));
        }
        self.subranges.push((lanes, first_segment..self.segments.len() as u32));
    }

    /// What each way into a join brings. The function's entry is one, and brings nothing.
    pub(crate) fn joined_at(&self, join: Value) -> impl Iterator<Item = Option<Value>> + Clone {
        let later = &self.joined[self.joined.partition_point(|it| it.0 < join)..];
        later.iter().take_while(move |it| it.0 == join).map(|it| it.1.expand())
    }

    /// Every value.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Value, &ValueData)> {
        self.values.iter()
    }

    /// A register's values, subrange by subrange: first the writes in layout order, then the
    /// joins in layout order.
    pub fn of(&self, vreg: VReg) -> impl ExactSizeIterator<Item = Value> + Clone + use<> {
        (self.firsts[vreg.index()].1..self.firsts[vreg.index() + 1].1).map(Value)
    }

    /// A register's subranges, in the order of [`LiveIntervals::subranges`].
    pub fn subranges(&self, vreg: VReg) -> impl ExactSizeIterator<Item = ValueRange<'_>> + Clone {
        let (first, end) = (self.firsts[vreg.index()].0, self.firsts[vreg.index() + 1].0);
        self.subranges[first as usize..end as usize].iter().map(|(lanes, stretch)| {
            let stretch = stretch.start as usize..stretch.end as usize;
            let (segments, values) =
                (&self.segments[stretch.clone()], &self.segment_values[stretch]);
            ValueRange { lanes: *lanes, segments, values }
        })
    }

    /// The subrange that has a lane.
    pub fn subrange(&self, vreg: VReg, lane: usize) -> Option<ValueRange<'_>> {
        self.subranges(vreg).find(|subrange| subrange.lanes.has(lane))
    }

    /// The value in a lane at a position; see [`ValueRange::value_at`].
    pub fn value_at(&self, vreg: VReg, lane: usize, index: SlotIndex) -> Option<Value> {
        self.subrange(vreg, lane)?.value_at(index)
    }

    /// What each predecessor brings to a join, in layout order: `None` where the lanes have no
    /// value. Nothing if the value is a write.
    pub fn phi_inputs<'a>(
        &'a self,
        slots: &'a SlotIndexes,
        intervals: &'a LiveIntervals,
        value: Value,
    ) -> impl Iterator<Item = (Block, Option<Value>)> + 'a {
        let (data, regions) = (self[value], &intervals.regions);
        let subrange = self.subranges(data.vreg).find(|subrange| subrange.lanes == data.lanes);
        let sources =
            if data.is_phi() { regions.predecessors.get(regions.at(slots, data.def)) } else { &[] };
        sources.iter().map(move |&source| {
            let last = regions.end(source).previous();
            (slots.block_at(last), subrange.and_then(|subrange| subrange.value_at(last)))
        })
    }
}

impl Index<Value> for Values {
    type Output = ValueData;
    fn index(&self, value: Value) -> &ValueData {
        &self.values[value]
    }
}
