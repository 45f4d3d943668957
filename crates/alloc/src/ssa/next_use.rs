//! Global next-use distances: how many instructions lie between a point and the nearest use of a
//! value, on any path. An edge that leaves a loop is very long, so a use after a loop is further
//! away than any within it.
//!
//! The paper iterates to a fixed point. Each value's distances are shortest paths, so here they
//! come from Dijkstra's algorithm, run backward from its uses.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ralab_mir::{Block, SecondaryMap, VReg};

use crate::{AllocError, Point, Problem, Span, Value};

/// A distance in points.
pub(super) type Distance = u64;

/// The length of an edge, for each loop that it leaves.
pub(super) const LOOP_EXIT: Distance = 1 << 24;
const NEVER: Distance = Distance::MAX >> 8;
/// The most pairs of a block and a value that is live into it.
const MOST_LIVE_INS: usize = 50_000_000;

pub(super) struct NextUse<'a> {
    problem: &'a Problem<'a>,
    /// The values that are live into each block.
    entering: SecondaryMap<Block, Vec<VReg>>,
    /// The distances from the end of each block, sorted by value.
    leaving: SecondaryMap<Block, Vec<(VReg, Distance)>>,
}

impl<'a> NextUse<'a> {
    pub fn compute(problem: &'a Problem<'a>) -> Result<NextUse<'a>, AllocError> {
        let (layout, timeline) = (&problem.function().layout, problem.timeline());
        let entered = |span: Span| {
            let before = |point| layout.partition_point(|&it| timeline.block(it).start < point);
            &layout[before(span.start)..before(span.end)]
        };
        let stretches = problem.values().flat_map(Value::stretches);
        if stretches.map(|it| entered(it.span).len()).sum::<usize>() > MOST_LIVE_INS {
            let cause = format!("the live-in sets have over {MOST_LIVE_INS} members");
            return Err(AllocError::TooLarge(cause));
        }
        let mut this =
            NextUse { problem, entering: SecondaryMap::new(), leaving: SecondaryMap::new() };
        for value in problem.values() {
            let blocks = value.stretches().iter().flat_map(|stretch| entered(stretch.span));
            blocks.for_each(|&block| this.entering[block].push(value.vreg()));
            this.search(value);
        }
        Ok(this)
    }

    /// The values that are live into a block.
    pub fn entering(&self, block: Block) -> &[VReg] {
        &self.entering[block]
    }

    /// The distance from a point to the next use of a value that is live there.
    pub fn from(&self, value: Value<'_>, point: Point) -> Distance {
        let block = self.problem.timeline().block_at(point);
        let rest = Span::new(point, self.problem.timeline().block(block).end);
        if let Some(next) = value.occurrences_in(rest).first() {
            return Span::new(point, next.span.start).len().into();
        }
        let leaving = &self.leaving[block];
        let found = leaving.binary_search_by_key(&value.vreg(), |entry| entry.0);
        found.map_or(NEVER, |at| leaving[at].1 + Distance::from(rest.len()))
    }

    /// Values are searched in rising order, so the entry of this one is the last in each list.
    fn search(&mut self, value: Value<'_>) {
        let (timeline, vreg) = (self.problem.timeline(), value.vreg());
        let mut queue = BinaryHeap::new();
        let mut last = None;
        for occurrence in value.occurrences() {
            let block = timeline.block_at(occurrence.span.start);
            if last.replace(block) != Some(block) && self.entering[block].last() == Some(&vreg) {
                queue.push(Reverse((self.from(value, timeline.block(block).start), block)));
            }
        }
        while let Some(Reverse((distance, block))) = queue.pop() {
            for &before in self.problem.cfg().predecessors(block) {
                let distance = distance + LOOP_EXIT * self.loops_left(before, block);
                match self.leaving[before].last_mut().filter(|known| known.0 == vreg) {
                    Some(known) if known.1 <= distance => continue,
                    Some(known) => known.1 = distance,
                    None => self.leaving[before].push((vreg, distance)),
                }
                let span = timeline.block(before);
                if self.entering[before].last() == Some(&vreg)
                    && value.occurrences_in(span).is_empty()
                {
                    queue.push(Reverse((distance + Distance::from(span.len()), before)));
                }
            }
        }
    }

    fn loops_left(&self, from: Block, to: Block) -> Distance {
        let loops = self.problem.loops();
        let around = std::iter::successors(loops.innermost(from), |&it| loops.parent(it));
        around.take_while(|&it| !loops.contains(it, to)).count() as Distance
    }
}
