//! Minimum cuts, after Boykov and Kolmogorov, "An Experimental Comparison of Min-Cut/Max-Flow
//! Algorithms for Energy Minimization in Vision" (2004).
//!
//! Trees grow from the nodes that the source feeds. When one reaches a node that feeds the sink,
//! flow is pushed along the path, and the nodes that lose their parents look for new ones. The
//! trees are kept from one path to the next, which suits the long thin graphs of live ranges.
//!
//! The paper grows trees from the sink too. Here a few operands draw on many small sinks, and those
//! trees cost more than they find.

use std::collections::VecDeque;

/// A node's index.
pub(crate) type Node = u32;

/// The end of a list of arcs, and the parent of an orphan or a free node.
const NONE: u32 = u32::MAX;
/// The parent of a node that hangs directly on the source.
const TERMINAL: u32 = u32::MAX - 1;

#[derive(Clone, Copy)]
struct NodeData {
    first: u32,
    /// The arc that leads to its parent.
    parent: u32,
    /// The arc at which the search for a new parent starts: that to the last one.
    cursor: u32,
    /// What the source can still send it, or, if negative, what it can still send the sink.
    excess: f64,
    is_in_tree: bool,
    is_active: bool,
    /// When its way to the source was last seen to be whole, and how long it was.
    seen: u32,
    distance: u32,
}

/// Arcs come in pairs: `a ^ 1` is the reverse of `a`.
#[derive(Clone, Copy)]
struct Arc {
    head: Node,
    next: u32,
    room: f64,
}

/// A graph that can be filled, cut and filled again. Capacities may be infinite as long as some
/// cut is finite.
#[derive(Default)]
pub struct MinCut {
    nodes: Vec<NodeData>,
    arcs: Vec<Arc>,
    active: VecDeque<Node>,
    orphans: VecDeque<Node>,
    time: u32,
}

impl MinCut {
    /// Stands for a node that must be on the source's side.
    pub const SOURCE: Node = Node::MAX;
    /// Stands for a node that must be on the sink's side.
    pub const SINK: Node = Node::MAX - 1;

    /// Removes every node.
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.arcs.clear();
        self.time = 0;
    }

    /// Adds nodes and returns the first.
    #[inline]
    pub fn add_nodes(&mut self, count: usize) -> Node {
        let first = self.nodes.len();
        let node = NodeData {
            first: NONE,
            parent: NONE,
            cursor: NONE,
            excess: 0.0,
            is_in_tree: false,
            is_active: false,
            seen: 0,
            distance: 1,
        };
        self.nodes.resize(first + count, node);
        first as Node
    }

    /// Makes the sink's side dearer for a node than the source's by `amount`, which may be
    /// negative.
    #[inline]
    pub fn pull(&mut self, node: Node, amount: f64) {
        self.nodes[node as usize].excess += amount;
    }

    /// Charges `forward` if `a` is on the source's side and `b` is not, and `backward` if it is
    /// the other way round.
    #[inline]
    pub fn connect(&mut self, a: Node, b: Node, forward: f64, backward: f64) {
        match (a, b) {
            (Self::SINK.., Self::SINK..) => {}
            (Self::SOURCE, _) => self.pull(b, forward),
            (Self::SINK, _) => self.pull(b, -backward),
            (_, Self::SOURCE) => self.pull(a, backward),
            (_, Self::SINK) => self.pull(a, -forward),
            _ => {
                self.add_arc(a, b, forward);
                self.add_arc(b, a, backward);
            }
        }
    }

    #[inline]
    fn add_arc(&mut self, tail: Node, head: Node, room: f64) {
        let next = std::mem::replace(&mut self.nodes[tail as usize].first, self.arcs.len() as u32);
        self.arcs.push(Arc { head, next, room });
    }

    /// After [`solve`](Self::solve): whether a node is on the source's side of the minimum cut
    /// that has the fewest nodes there.
    #[inline]
    pub fn is_source_side(&self, node: Node) -> bool {
        self.nodes.get(node as usize).map_or(node == Self::SOURCE, |it| it.is_in_tree)
    }

    /// Finds the minimum cut.
    pub fn solve(&mut self) {
        for (node, data) in (0..).zip(&mut self.nodes) {
            debug_assert!(!data.excess.is_nan(), "node {node} is forced both ways");
            if data.excess > 0.0 {
                (data.is_in_tree, data.is_active, data.parent) = (true, true, TERMINAL);
                self.active.push_back(node);
            }
        }
        while let Some(node) = self.active.pop_front() {
            let at = node as usize;
            self.nodes[at].is_active = false;
            while self.nodes[at].is_in_tree && self.nodes[at].excess < 0.0 {
                self.time += 1;
                self.augment(node);
                while let Some(orphan) = self.orphans.pop_front() {
                    self.adopt(orphan);
                }
            }
            if self.nodes[at].is_in_tree {
                self.grow(node);
            }
        }
    }

    #[inline]
    fn activate(&mut self, node: Node) {
        if !std::mem::replace(&mut self.nodes[node as usize].is_active, true) {
            self.active.push_back(node);
        }
    }

    /// Takes the free nodes that a node can send flow to into its tree.
    fn grow(&mut self, node: Node) {
        let NodeData { first: mut arc, seen, distance, .. } = self.nodes[node as usize];
        while arc != NONE {
            let Arc { head, next, room } = self.arcs[arc as usize];
            let other = &mut self.nodes[head as usize];
            if room > 0.0 && !other.is_in_tree {
                (other.is_in_tree, other.parent, other.cursor) = (true, arc ^ 1, arc ^ 1);
                (other.seen, other.distance) = (seen, distance + 1);
                self.activate(head);
            }
            arc = next;
        }
    }

    /// Sends as much as fits from the root of a node's tree to the sink.
    fn augment(&mut self, end: Node) {
        let (mut amount, mut node) = (-self.nodes[end as usize].excess, end);
        while let parent @ ..TERMINAL = self.nodes[node as usize].parent {
            amount = amount.min(self.arcs[parent as usize ^ 1].room);
            node = self.arcs[parent as usize].head;
        }
        amount = amount.min(self.nodes[node as usize].excess);
        assert!(amount.is_finite(), "every cut is infinite");
        self.nodes[end as usize].excess += amount;
        node = end;
        while let parent @ ..TERMINAL = self.nodes[node as usize].parent {
            let (up, down) = (parent as usize, parent as usize ^ 1);
            self.arcs[up].room += amount;
            self.arcs[down].room -= amount;
            if self.arcs[down].room <= 0.0 {
                self.orphan(node);
            }
            node = self.arcs[up].head;
        }
        self.nodes[node as usize].excess -= amount;
        if self.nodes[node as usize].excess <= 0.0 {
            self.orphan(node);
        }
    }

    fn orphan(&mut self, node: Node) {
        self.nodes[node as usize].parent = NONE;
        self.orphans.push_back(node);
    }

    /// Gives an orphan a new parent, or frees it.
    fn adopt(&mut self, orphan: Node) {
        if let Some((distance, parent)) = self.find_parent(orphan) {
            let data = &mut self.nodes[orphan as usize];
            (data.parent, data.cursor) = (parent, parent);
            (data.seen, data.distance) = (self.time, distance + 1);
            return;
        }
        self.nodes[orphan as usize].is_in_tree = false;
        let mut arc = self.nodes[orphan as usize].first;
        while arc != NONE {
            let Arc { head, next, .. } = self.arcs[arc as usize];
            if self.nodes[head as usize].is_in_tree {
                // A neighbour that is an orphan now may find a parent, and then reach this node.
                if self.arcs[arc as usize ^ 1].room > 0.0 {
                    self.activate(head);
                }
                if self.nodes[head as usize].parent == arc ^ 1 {
                    self.orphan(head);
                }
            }
            arc = next;
        }
    }

    /// The arc to a neighbour that can feed an orphan, with that one's distance from the source.
    ///
    /// The paper takes the closest. This takes the first after the last parent, so that the
    /// dispatch block of a large `switch` is not scanned whole for every path through it.
    fn find_parent(&mut self, orphan: Node) -> Option<(u32, u32)> {
        let NodeData { first, cursor, .. } = self.nodes[orphan as usize];
        for (mut arc, end) in [(cursor, NONE), (first, cursor)] {
            while arc != end {
                let Arc { head, next, .. } = self.arcs[arc as usize];
                if self.arcs[arc as usize ^ 1].room > 0.0
                    && self.nodes[head as usize].is_in_tree
                    && let Some(distance) = self.distance_to_terminal(head)
                {
                    return Some((distance, arc));
                }
                arc = next;
            }
        }
        None
    }

    /// How far a node is from its terminal, unless an orphan is on the way.
    fn distance_to_terminal(&mut self, start: Node) -> Option<u32> {
        let (mut node, mut steps) = (start, 0);
        let total = loop {
            let data = &self.nodes[node as usize];
            match data.parent {
                NONE => return None,
                TERMINAL => break steps + 1,
                _ if data.seen == self.time => break steps + data.distance,
                parent => (node, steps) = (self.arcs[parent as usize].head, steps + 1),
            }
        };
        node = start;
        for distance in (total - steps + 1..=total).rev() {
            let data = &mut self.nodes[node as usize];
            (data.seen, data.distance) = (self.time, distance);
            node = self.arcs[data.parent as usize].head;
        }
        Some(total)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_are_as_cheap_as_the_best_of_all() {
        const NODES: u32 = 8;
        let (mut random, mut graph) = (fastrand::Rng::with_seed(1), MinCut::default());
        for _ in 0..2000 {
            let pulls: Vec<_> = (0..NODES).map(|_| f64::from(random.i8(-6..=6) / 3 * 4)).collect();
            let arc = |_| (random.u32(..NODES), random.u32(..NODES), f64::from(random.u8(..6)));
            let arcs: Vec<_> = (0..16).map(arc).collect();
            graph.clear();
            graph.add_nodes(NODES as usize);
            (0..).zip(&pulls).for_each(|(node, &amount)| graph.pull(node, amount));
            arcs.iter().for_each(|&(a, b, room)| graph.connect(a, b, room, 0.0));
            graph.solve();
            let cost = |is_source: &dyn Fn(Node) -> bool| {
                let cut = arcs.iter().filter(|arc| is_source(arc.0) && !is_source(arc.1));
                let left = (0..NODES).filter(|&node| !is_source(node));
                cut.map(|arc| arc.2).chain(left.map(|node| pulls[node as usize])).sum::<f64>()
            };
            let least = (0..1 << NODES).map(|set| cost(&|node| set >> node & 1 != 0));
            assert_eq!(cost(&|node| graph.is_source_side(node)), least.fold(f64::MAX, f64::min));
        }
    }
}
