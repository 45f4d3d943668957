//! Value numbers: the SSA view of a function at any stage.
//!
//! Each write of a subrange is a [`Value`], and so is each join where different values meet while
//! the subrange is live. A path on which it has no value counts as bringing a different one, so
//! every value's definition dominates its segments.
//!
//! Joins are found without dominance frontiers. Take the graph of the regions that the subrange
//! is live into, with a root that leads to each write. A region needs a PHI exactly when only the
//! root dominates it; any other takes the value of its dominator. This is minimal on irreducible
//! graphs too. Most subranges have one write that leaves its region, and need no graph.

use std::ops::{Index, Range};

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use ralab_mir::{Block, VReg};
use ralab_target::Lanes;

use crate::graph::{DepthFirst, Lists, NONE};
use crate::regions::Regions;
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
}

impl Values {
    /// Numbers the values of every register.
    pub fn compute(slots: &SlotIndexes, intervals: &LiveIntervals) -> Values {
        let mut this = Values::default();
        let mut numberer = Numberer::new(slots, &intervals.regions);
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
        self.subranges.push((lanes, first_segment..self.segments.len() as u32));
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

/// Numbers the values of one track at a time.
pub(crate) struct Numberer<'a> {
    slots: &'a SlotIndexes,
    regions: &'a Regions,
    /// The start of each value: the writes, then the joins.
    pub defs: Vec<SlotIndex>,
    /// The segments, cut where the value changes, each with its position in `defs`.
    pub pieces: Vec<(Segment, u32)>,
    /// For each region, the graph node whose value is live out of it, or [`NONE`].
    leaving: Vec<u32>,
}

impl<'a> Numberer<'a> {
    pub fn new(slots: &'a SlotIndexes, regions: &'a Regions) -> Numberer<'a> {
        Numberer { slots, regions, defs: Vec::new(), pieces: Vec::new(), leaving: Vec::new() }
    }

    pub fn number(&mut self, segments: &[Segment], may_be_undefined: bool) {
        self.defs.clear();
        self.pieces.clear();
        self.defs.extend(segments.iter().filter(|it| starts_at_write(it)).map(|it| it.start));
        if self.defs.len() == 1 && !may_be_undefined {
            return self.pieces.extend(segments.iter().map(|&segment| (segment, 0)));
        }
        let writes = segments.iter().filter(|it| starts_at_write(it)).zip(0..);
        let mut leaving = writes.filter(|(segment, _)| self.leaves_region(**segment));
        match (leaving.next(), leaving.next()) {
            (Some((_, only)), None) if !may_be_undefined => self.cut(segments, |_| only),
            _ => {
                let entering = self.find_joins(segments);
                self.cut(segments, |at| entering[at]);
            }
        }
    }

    fn leaves_region(&self, segment: Segment) -> bool {
        segment.end >= self.regions.end(self.regions.at(self.slots, segment.start))
    }

    /// Makes the pieces, given the value that enters the `n`th region that the track is live into.
    fn cut(&mut self, segments: &[Segment], entering: impl Fn(usize) -> u32) {
        let (mut writes, mut entered) = (0, 0);
        for &segment in segments {
            let first = self.pieces.len();
            if starts_at_write(&segment) {
                self.pieces.push((segment, writes));
                writes += 1;
            }
            for region in self.regions.entered(self.slots, segment) {
                let (start, number) = (self.regions.start(region), entering(entered));
                entered += 1;
                match self.pieces[first..].last_mut() {
                    Some(last) if last.1 == number => continue,
                    Some(last) => last.0.end = start,
                    None => {}
                }
                self.pieces.push((Segment { start, end: segment.end }, number));
            }
        }
    }

    /// Adds the joins to `defs`, and gives the value that enters each region that the track is
    /// live into. The graph's nodes are the writes, then those regions, then the root.
    fn find_joins(&mut self, segments: &[Segment]) -> Vec<u32> {
        let writes = self.defs.len() as u32;
        let (entered, left) = self.mark_leaving(segments);
        if entered.is_empty() {
            left.iter().for_each(|&region| self.leaving[region as usize] = NONE);
            return Vec::new();
        }
        let root = writes + entered.len() as u32;
        let mut edges: Vec<_> = (0..writes).map(|write| (root, write)).collect();
        for (&region, node) in entered.iter().zip(writes..) {
            let sources = self.regions.predecessors.get(region);
            edges.extend(sources.iter().map(|&it| (self.leaving[it as usize].min(root), node)));
            if region == 0 || sources.is_empty() {
                edges.push((root, node));
            }
        }
        left.iter().for_each(|&region| self.leaving[region as usize] = NONE);

        let mut numbers: Vec<u32> = (0..root).collect();
        let heads = heads(root, &edges);
        for (&region, node) in entered.iter().zip(writes as usize..) {
            if heads[node] as usize == node {
                numbers[node] = self.defs.len() as u32;
                self.defs.push(self.regions.start(region));
            }
        }
        heads[writes as usize..].iter().map(|&head| numbers[head as usize]).collect()
    }

    /// Fills in `leaving`, and lists the regions that the track is live into and out of.
    fn mark_leaving(&mut self, segments: &[Segment]) -> (Vec<u32>, Vec<u32>) {
        self.leaving.resize(self.regions.len(), NONE);
        let (mut entered, mut left, mut write) = (Vec::new(), Vec::new(), 0);
        for &segment in segments {
            let mut leave = |region: u32, node: u32| {
                if segment.end >= self.regions.end(region) {
                    self.leaving[region as usize] = node;
                    left.push(region);
                }
            };
            if starts_at_write(&segment) {
                leave(self.regions.at(self.slots, segment.start), write);
                write += 1;
            }
            for region in self.regions.entered(self.slots, segment) {
                leave(region, (self.defs.len() + entered.len()) as u32);
                entered.push(region);
            }
        }
        (entered, left)
    }
}

fn starts_at_write(segment: &Segment) -> bool {
    segment.start.slot() != Slot::Block
}

/// For each node below `root`, its dominator that only the root dominates.
fn heads(root: u32, edges: &[(u32, u32)]) -> Vec<u32> {
    let len = root as usize + 1;
    let predecessors = Lists::group(len, edges.iter().map(|&(from, to)| (to, from)));
    let tree = DepthFirst::search(&Lists::group(len, edges.iter().copied()), root);
    let dominators = tree.immediate_dominators(|node| predecessors.get(node).iter().copied());
    let mut heads: Vec<u32> = (0..root).collect();
    for (&node, &dominator) in tree.nodes.iter().zip(&dominators).skip(1) {
        if dominator != 0 {
            heads[node as usize] = heads[tree.nodes[dominator as usize] as usize];
        }
    }
    heads
}
