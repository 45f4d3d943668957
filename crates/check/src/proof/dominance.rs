//! Dominators and dominance frontiers of the matched graph. The checker shares no analysis with
//! what it checks.
//!
//! Dominators follow Cooper, Harvey and Kennedy, "A Simple, Fast Dominance Algorithm" (2001).
//! Frontiers are built up the tree as by Cytron et al., but as sorted lists that share their
//! tails, since in a deep nest of loops they would otherwise take quadratic space.

use std::cmp::Reverse;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

use super::graph::{Graph, Node};

pub struct Dominance {
    /// The nodes in a preorder of the dominator tree.
    pub preorder: Vec<Node>,
    /// The nodes in reverse postorder.
    pub forward: Vec<Node>,
    tree: SecondaryMap<Node, Position>,
    frontiers: SecondaryMap<Node, Option<Link>>,
    links: PrimaryMap<Link, (Node, Option<Link>)>,
}

/// Where a node is in the dominator tree.
#[derive(Clone, Copy)]
struct Position {
    parent: Node,
    depth: u32,
    /// Its place in preorder, and the place past its last descendant.
    span: (u32, u32),
}

/// One cell of a frontier's list, which runs from the deepest node to the highest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Link(u32);
entity_impl!(Link);

impl Dominance {
    pub fn compute(graph: &Graph) -> Dominance {
        let forward = reverse_postorder(graph);
        let mut ranks = SecondaryMap::<Node, usize>::new();
        forward.iter().enumerate().for_each(|(rank, &node)| ranks[node] = rank);
        let mut parents = vec![None; forward.len()];
        parents[0] = Some(0);
        let mut this = Dominance {
            preorder: vec![Node::START; forward.len()],
            forward,
            tree: SecondaryMap::with_default(Position {
                parent: Node::START,
                depth: 0,
                span: (0, 0),
            }),
            frontiers: SecondaryMap::new(),
            links: PrimaryMap::new(),
        };
        // One round is enough unless a loop has several entries. Testing that is cheaper than a
        // second round, which would climb the whole of each loop from its back edge.
        loop {
            improve_parents(graph, &this.forward, &ranks, &mut parents);
            this.lay_out(&parents);
            let is_settled = |node: Node| {
                let parent = this.parent(node);
                let mut predecessors = graph[node].predecessors.iter();
                predecessors.all(|&it| it == parent || this.strictly_dominates(parent, it))
            };
            if graph.keys().all(is_settled) {
                this.find_frontiers(graph);
                return this;
            }
        }
    }

    /// A node's immediate dominator. The start is its own.
    pub fn parent(&self, node: Node) -> Node {
        self.tree[node].parent
    }

    pub fn depth(&self, node: Node) -> u32 {
        self.tree[node].depth
    }

    /// A node's place in [`preorder`](Self::preorder), and the place past its last descendant.
    pub fn span(&self, node: Node) -> (u32, u32) {
        self.tree[node].span
    }

    pub fn strictly_dominates(&self, above: Node, below: Node) -> bool {
        let ((start, end), at) = (self.span(above), self.span(below).0);
        start < at && at < end
    }

    /// A node's dominance frontier, the deepest first. Lists that meet at a link go on together.
    pub fn frontier(&self, node: Node) -> impl Iterator<Item = (Link, Node)> + '_ {
        let links = std::iter::successors(self.frontiers[node], |&link| self.links[link].1);
        links.map(|link| (link, self.links[link].0))
    }

    fn lay_out(&mut self, parents: &[Option<usize>]) {
        let parent = |rank: usize| parents[rank].expect("every node is reachable");
        let mut sizes = vec![1; parents.len()];
        (1..parents.len()).rev().for_each(|rank| sizes[parent(rank)] += sizes[rank]);
        self.tree[Node::START].span = (0, sizes[0]);
        let mut next_free = vec![1; parents.len()];
        for (rank, &node) in self.forward.iter().enumerate().skip(1) {
            let start: u32 = next_free[parent(rank)];
            next_free[parent(rank)] += sizes[rank];
            next_free[rank] = start + 1;
            let parent = self.forward[parent(rank)];
            let (depth, span) = (self.depth(parent) + 1, (start, start + sizes[rank]));
            self.tree[node] = Position { parent, depth, span };
            self.preorder[start as usize] = node;
        }
    }

    fn find_frontiers(&mut self, graph: &Graph) {
        let mut joins = Vec::new();
        for at in (1..self.preorder.len()).rev() {
            let node = self.preorder[at];
            joins.extend(graph[node].successors.iter().filter(|&&it| self.parent(it) != node));
            joins.sort_by_key(|&join| (self.depth(join), join));
            let own = joins.drain(..).fold(None, |rest, join| Some(self.links.push((join, rest))));
            self.frontiers[node] = self.merge(own, self.frontiers[node]);
            let parent = self.parent(node);
            let beyond_parent = self.frontier(node).find(|&(_, join)| self.parent(join) != parent);
            self.frontiers[parent] =
                self.merge(self.frontiers[parent], beyond_parent.map(|it| it.0));
        }
    }

    fn merge(&mut self, mut a: Option<Link>, mut b: Option<Link>) -> Option<Link> {
        let mut front = Vec::new();
        while let (Some(x), Some(y), true) = (a, b, a != b) {
            let [(x, after_x), (y, after_y)] = [self.links[x], self.links[y]];
            let deeper = std::cmp::max_by_key(x, y, |&join| (self.depth(join), join));
            front.push(deeper);
            a = if x == deeper { after_x } else { a };
            b = if y == deeper { after_y } else { b };
        }
        front.into_iter().rfold(a.or(b), |rest, join| Some(self.links.push((join, rest))))
    }
}

fn reverse_postorder(graph: &Graph) -> Vec<Node> {
    let mut order = Vec::with_capacity(graph.len());
    let mut seen = SecondaryMap::<Node, bool>::new();
    let mut stack = vec![(Node::START, graph[Node::START].successors.iter())];
    while let Some((node, successors)) = stack.last_mut() {
        match successors.find(|&&next| !seen[next]) {
            Some(&next) => {
                seen[next] = true;
                stack.push((next, graph[next].successors.iter()));
            }
            None => {
                order.push(*node);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

/// One round over the nodes. `parents` is by rank in reverse postorder.
fn improve_parents(
    graph: &Graph,
    forward: &[Node],
    ranks: &SecondaryMap<Node, usize>,
    parents: &mut [Option<usize>],
) {
    let mut predecessors = Vec::new();
    for (rank, &node) in forward.iter().enumerate().skip(1) {
        let all = graph[node].predecessors.iter().map(|&it| ranks[it]);
        predecessors.extend(all.filter(|&it| parents[it].is_some()));
        // Deepest first, so that a long chain of early exits is climbed only once.
        predecessors.sort_by_key(|&it| Reverse(it));
        parents[rank] = predecessors.drain(..).reduce(|mut a, mut b| {
            while a != b {
                let deeper = if a > b { &mut a } else { &mut b };
                *deeper = parents[*deeper].expect("its ancestors have been reached");
            }
            a
        });
    }
}

#[cfg(test)]
mod tests {
    use cranelift_entity::EntityRef;

    use super::super::graph::NodeData;
    use super::*;

    /// Whether every way from the start to `to` passes `through`.
    fn dominates(graph: &Graph, through: Node, to: Node) -> bool {
        let mut reached = vec![Node::START];
        for at in 0.. {
            let Some(&node) = reached.get(at) else { break };
            for &next in graph[node].successors.iter().filter(|_| node != through) {
                reached.extend((!reached.contains(&next)).then_some(next));
            }
        }
        through == to || !reached.contains(&to)
    }

    #[test]
    fn every_graph_of_four_nodes_agrees_with_the_definitions() {
        for edges in 0..1 << 16 {
            let mut graph: Graph = (0..5).map(|_| NodeData::default()).collect();
            let chosen = (0..16).filter(|bit| edges >> bit & 1 != 0);
            for (from, to) in chosen.map(|bit| (1 + bit / 4, 1 + bit % 4)).chain([(0, 1)]) {
                graph[Node::new(from)].successors.push(Node::new(to));
                graph[Node::new(to)].predecessors.push(Node::new(from));
            }
            if reverse_postorder(&graph).len() < graph.len() {
                continue;
            }
            let dominance = Dominance::compute(&graph);
            for (a, b) in graph.keys().flat_map(|a| graph.keys().map(move |b| (a, b))) {
                let strictly = a != b && dominates(&graph, a, b);
                assert_eq!(dominance.strictly_dominates(a, b), strictly, "{edges}");
                let borders = graph[b].predecessors.iter().any(|&it| dominates(&graph, a, it));
                let is_listed = dominance.frontier(a).any(|(_, join)| join == b);
                assert_eq!(is_listed, borders && !strictly, "{edges}");
            }
        }
    }
}
