//! Minimum cuts, after Boykov and Kolmogorov, "An Experimental Comparison of Min-Cut/Max-Flow
//! Algorithms for Energy Minimization in Vision" (2004).
//!
//! A tree grows from the source and one from the sink. When they touch, flow is pushed along the
//! path, and the nodes that lose their parents look for new ones. The trees are kept from one
//! path to the next, which suits the long thin graphs of live ranges.

use std::collections::VecDeque;

/// A node's index.
pub(crate) type Node = u32;

/// The end of a list of arcs, and the parent of an orphan or a free node.
const NONE: u32 = u32::MAX;
/// The parent of a node that hangs directly on its terminal.
const TERMINAL: u32 = u32::MAX - 1;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tree {
    Free,
    Source,
    Sink,
}

#[derive(Clone, Copy)]
struct NodeData {
    first: u32,
    /// The arc that leads to its parent.
    parent: u32,
    /// What the source can still send it, or, if negative, what it can still send the sink.
    excess: f64,
    tree: Tree,
    is_active: bool,
    /// When its way to the terminal was last seen to be whole, and how long it was.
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
        let (parent, tree) = (NONE, Tree::Free);
        let node = NodeData {
            first: NONE,
            parent,
            excess: 0.0,
            tree,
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
        self.nodes.get(node as usize).map_or(node == Self::SOURCE, |it| it.tree == Tree::Source)
    }

    /// Finds the minimum cut.
    pub fn solve(&mut self) {
        for node in 0..self.nodes.len() as Node {
            let data = &mut self.nodes[node as usize];
            debug_assert!(!data.excess.is_nan(), "node {node} is forced both ways");
            if data.excess != 0.0 {
                data.tree = if data.excess > 0.0 { Tree::Source } else { Tree::Sink };
                data.parent = TERMINAL;
                self.activate(node);
            }
        }
        while let Some(node) = self.active.pop_front() {
            self.nodes[node as usize].is_active = false;
            while let Some(bridge) = self.grow(node) {
                self.time += 1;
                self.augment(bridge);
                while let Some(orphan) = self.orphans.pop_front() {
                    self.adopt(orphan);
                }
            }
        }
    }

    fn activate(&mut self, node: Node) {
        if !std::mem::replace(&mut self.nodes[node as usize].is_active, true) {
            self.active.push_back(node);
        }
    }

    /// Of `arc`, which leads away from the root of `tree`, and its reverse, the one that flow takes.
    fn with_flow(tree: Tree, arc: u32) -> usize {
        (arc ^ u32::from(tree == Tree::Sink)) as usize
    }

    /// Takes a node's free neighbours into its tree, until it meets the other tree. Returns the
    /// arc from the source's tree to the sink's.
    fn grow(&mut self, node: Node) -> Option<usize> {
        let NodeData { tree, first: mut arc, seen, distance, .. } = self.nodes[node as usize];
        while tree != Tree::Free && arc != NONE {
            let Arc { head, next, .. } = self.arcs[arc as usize];
            if self.arcs[Self::with_flow(tree, arc)].room > 0.0 {
                let other = &mut self.nodes[head as usize];
                if other.tree == Tree::Free {
                    *other =
                        NodeData { tree, parent: arc ^ 1, seen, distance: distance + 1, ..*other };
                    self.activate(head);
                } else if other.tree != tree {
                    return Some(Self::with_flow(tree, arc));
                }
            }
            arc = next;
        }
        None
    }

    fn augment(&mut self, bridge: usize) {
        let ends =
            [(Tree::Source, self.arcs[bridge ^ 1].head), (Tree::Sink, self.arcs[bridge].head)];
        let mut amount = self.arcs[bridge].room;
        for (tree, mut node) in ends {
            while let parent @ ..TERMINAL = self.nodes[node as usize].parent {
                amount = amount.min(self.arcs[Self::with_flow(tree, parent ^ 1)].room);
                node = self.arcs[parent as usize].head;
            }
            amount = amount.min(self.nodes[node as usize].excess.abs());
        }
        assert!(amount.is_finite(), "every cut is infinite");
        self.push(bridge, amount);
        for (tree, mut node) in ends {
            while let parent @ ..TERMINAL = self.nodes[node as usize].parent {
                if self.push(Self::with_flow(tree, parent ^ 1), amount) {
                    self.orphan(node);
                }
                node = self.arcs[parent as usize].head;
            }
            let excess = &mut self.nodes[node as usize].excess;
            *excess -= amount.copysign(*excess);
            if *excess == 0.0 {
                self.orphan(node);
            }
        }
    }

    /// Sends flow along an arc, and tells whether that filled it.
    fn push(&mut self, arc: usize, amount: f64) -> bool {
        self.arcs[arc].room -= amount;
        self.arcs[arc ^ 1].room += amount;
        self.arcs[arc].room <= 0.0
    }

    fn orphan(&mut self, node: Node) {
        self.nodes[node as usize].parent = NONE;
        self.orphans.push_back(node);
    }

    /// Gives an orphan the neighbour closest to the terminal as its parent, or frees it.
    fn adopt(&mut self, orphan: Node) {
        let NodeData { tree, first, .. } = self.nodes[orphan as usize];
        let (mut best, mut arc) = (None, first);
        while arc != NONE {
            let Arc { head, next, .. } = self.arcs[arc as usize];
            if self.nodes[head as usize].tree == tree
                && self.arcs[Self::with_flow(tree, arc ^ 1)].room > 0.0
                && let Some(distance) = self.distance_to_terminal(head)
                && best.is_none_or(|(least, _)| distance < least)
            {
                best = Some((distance, arc));
            }
            arc = next;
        }
        let data = &mut self.nodes[orphan as usize];
        if let Some((distance, parent)) = best {
            *data = NodeData { parent, seen: self.time, distance: distance + 1, ..*data };
            return;
        }
        data.tree = Tree::Free;
        arc = first;
        while arc != NONE {
            let Arc { head, next, .. } = self.arcs[arc as usize];
            if self.nodes[head as usize].tree == tree {
                if self.arcs[Self::with_flow(tree, arc ^ 1)].room > 0.0 {
                    self.activate(head);
                }
                if self.nodes[head as usize].parent == arc ^ 1 {
                    self.orphan(head);
                }
            }
            arc = next;
        }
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
