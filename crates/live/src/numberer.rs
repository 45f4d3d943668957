//! Gives the segments of one track their values, and places the joins.
//!
//! Joins are found without dominance frontiers. Take the graph of the regions that the track
//! is live into, with a root that leads to each write. A region needs a PHI exactly when only the
//! root dominates it; any other takes the value of its dominator. This is minimal on irreducible
//! graphs too. Most tracks have one write that leaves its region, and need no graph.

use crate::graph::{DepthFirst, Lists, NONE};
use crate::regions::Regions;
use crate::{Segment, Slot, SlotIndex, SlotIndexes};

/// Numbers the values of one track at a time.
pub(crate) struct Numberer<'a> {
    slots: &'a SlotIndexes,
    regions: &'a Regions,
    /// The regions that values come from.
    sources: &'a Lists<u32>,
    /// The start of each value: the writes, then the joins.
    pub defs: Vec<SlotIndex>,
    /// The segments, cut where the value changes, each with its position in `defs`.
    pub pieces: Vec<(Segment, u32)>,
    /// For each way into each join, in order, its position in `defs` and that of the value that
    /// comes in, or [`NONE`].
    pub joined: Vec<(u32, u32)>,
    /// The value that enters each region of `entered`.
    entering: Vec<u32>,
    /// For each region, the graph node whose value is live out of it, or [`NONE`].
    leaving: Vec<u32>,
    /// The regions that the track is live into, and out of.
    entered: Vec<u32>,
    left: Vec<u32>,
    /// The graph's edges into the regions of `entered`, in the order of those.
    edges: Vec<(u32, u32)>,
    /// For each node, its dominator that only the root dominates.
    heads: Vec<u32>,
}

impl<'a> Numberer<'a> {
    pub fn new(slots: &'a SlotIndexes, regions: &'a Regions, sources: &'a Lists<u32>) -> Self {
        Numberer {
            slots,
            regions,
            sources,
            defs: Vec::new(),
            pieces: Vec::new(),
            joined: Vec::new(),
            entering: Vec::new(),
            leaving: Vec::new(),
            entered: Vec::new(),
            left: Vec::new(),
            edges: Vec::new(),
            heads: Vec::new(),
        }
    }

    pub fn number(&mut self, segments: &[Segment], may_be_undefined: bool) {
        self.defs.clear();
        self.pieces.clear();
        self.joined.clear();
        self.defs.extend(segments.iter().filter(|it| starts_at_write(it)).map(|it| it.start));
        // One write that every path passes is the only value.
        if self.defs.len() <= 1 && !may_be_undefined {
            return self.pieces.extend(segments.iter().map(|&segment| (segment, 0)));
        }
        let writes = segments.iter().filter(|it| starts_at_write(it)).zip(0..);
        let mut leaving = writes.filter(|(segment, _)| self.leaves_region(**segment));
        match (leaving.next(), leaving.next()) {
            // Every value dies in the region of its write.
            (None, _) if self.defs.len() == segments.len() => {
                self.pieces.extend(segments.iter().copied().zip(0..));
            }
            // Only one value ever crosses an edge, so it meets no other.
            (Some((_, only)), None) if !may_be_undefined => {
                let writes = &mut (0..);
                let value = |it| if starts_at_write(it) { writes.next() } else { None };
                let values = segments.iter().map(value).map(|it| it.unwrap_or(only));
                self.pieces.extend(segments.iter().copied().zip(values));
            }
            _ => {
                self.find_joins(segments);
                self.cut(segments);
            }
        }
    }

    fn leaves_region(&self, segment: Segment) -> bool {
        segment.end >= self.regions.end(self.regions.at(self.slots, segment.start))
    }

    /// Makes the pieces.
    fn cut(&mut self, segments: &[Segment]) {
        let (mut writes, mut entered) = (0, 0);
        for &segment in segments {
            let first = self.pieces.len();
            if starts_at_write(&segment) {
                self.pieces.push((segment, writes));
                writes += 1;
            }
            while let Some(&region) = self.entered.get(entered)
                && self.regions.start(region) < segment.end
            {
                let (start, number) = (self.regions.start(region), self.entering[entered]);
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

    /// Adds the joins to `defs`, and fills in `entering` and `joined`. The graph's nodes are the
    /// writes, then the regions that the track is live into, then the root.
    fn find_joins(&mut self, segments: &[Segment]) {
        let writes = self.defs.len() as u32;
        self.mark_leaving(segments);
        let root = writes + self.entered.len() as u32;
        self.edges.clear();
        for (&region, node) in self.entered.iter().zip(writes..) {
            let sources = self.sources.get(region);
            self.edges
                .extend(sources.iter().map(|&it| (self.leaving[it as usize].min(root), node)));
            if region == 0 || sources.is_empty() {
                self.edges.push((root, node));
            }
        }
        self.left.drain(..).for_each(|region| self.leaving[region as usize] = NONE);
        if !self.guess_heads(writes, root) {
            self.heads = heads(writes, root, &self.edges);
        }

        // A region that is its own head has a join. The others take the value of their head.
        self.entering.clear();
        self.entering.resize(self.entered.len(), NONE);
        for (at, &region) in self.entered.iter().enumerate() {
            if self.heads[writes as usize + at] == writes + at as u32 {
                self.entering[at] = self.defs.len() as u32;
                self.defs.push(self.regions.start(region));
            }
        }
        let value_of = |entering: &[u32], node: u32| match self.heads.get(node as usize) {
            Some(&head) if head < writes => head,
            Some(&head) => entering[(head - writes) as usize],
            None => NONE,
        };
        for node in writes..root {
            self.entering[(node - writes) as usize] = value_of(&self.entering, node);
        }
        for &(from, node) in self.edges.iter().filter(|edge| self.heads[edge.1 as usize] == edge.1)
        {
            self.joined.push((value_of(&self.entering, node), value_of(&self.entering, from)));
        }
    }

    /// Tries to find `heads` in one pass, on the guess that each edge from a later region brings
    /// nothing new. That holds for nearly every track of code that has just left SSA form.
    fn guess_heads(&mut self, writes: u32, root: u32) -> bool {
        self.heads.clear();
        self.heads.extend(0..writes);
        for edges in self.edges.chunk_by(|a, b| a.1 == b.1) {
            let node = edges[0].1;
            let head = |&(from, _): &(u32, u32)| match from == root {
                true => Some(node),
                false => self.heads.get(from as usize).copied(),
            };
            let mut known = edges.iter().filter_map(head);
            let Some(first) = known.next() else { return false };
            let head = if known.all(|it| it == first) { first } else { node };
            self.heads.push(head);
        }
        self.edges.iter().all(|&(from, node)| {
            let head = self.heads[node as usize];
            head == node || head == self.heads[from as usize]
        })
    }

    /// Fills in `leaving`, `entered` and `left`.
    fn mark_leaving(&mut self, segments: &[Segment]) {
        self.leaving.resize(self.regions.len(), NONE);
        self.entered.clear();
        let mut write = 0;
        for &segment in segments {
            let mut leave = |region: u32, node: u32| {
                if segment.end >= self.regions.end(region) {
                    self.leaving[region as usize] = node;
                    self.left.push(region);
                }
            };
            if starts_at_write(&segment) {
                leave(self.regions.at(self.slots, segment.start), write);
                write += 1;
            }
            for region in self.regions.entered(self.slots, segment) {
                leave(region, (self.defs.len() + self.entered.len()) as u32);
                self.entered.push(region);
            }
        }
    }
}

fn starts_at_write(segment: &Segment) -> bool {
    segment.start.slot() != Slot::Block
}

/// For each node below `root`, its dominator that only the root dominates.
fn heads(writes: u32, root: u32, edges: &[(u32, u32)]) -> Vec<u32> {
    let edges = (0..writes).map(|write| (root, write)).chain(edges.iter().copied());
    let len = root as usize + 1;
    let predecessors = Lists::group(len, edges.clone().map(|(from, to)| (to, from)));
    let tree = DepthFirst::search(&Lists::group(len, edges), root);
    let dominators = tree.immediate_dominators(|node| predecessors.get(node).iter().copied());
    let mut heads: Vec<u32> = (0..root).collect();
    for (&node, &dominator) in tree.nodes.iter().zip(&dominators).skip(1) {
        if dominator != 0 {
            heads[node as usize] = heads[tree.nodes[dominator as usize] as usize];
        }
    }
    heads
}
