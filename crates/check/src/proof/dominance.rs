//! Dominators and dominance frontiers of the matched graph, after Cooper, Harvey and Kennedy,
//! "A Simple, Fast Dominance Algorithm" (2001). The checker shares no analysis with what it checks.

use std::cmp::Reverse;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::graph::{Graph, Node};

pub struct Dominance {
    /// The nodes in a preorder of the dominator tree.
    pub preorder: Vec<Node>,
    /// The nodes in reverse postorder.
    pub forward: Vec<Node>,
    parents: SecondaryMap<Node, Node>,
    /// Each node's place in `preorder`, and the place past its last descendant.
    spans: SecondaryMap<Node, (u32, u32)>,
    frontiers: SecondaryMap<Node, SmallVec<[Node; 2]>>,
}

impl Dominance {
    pub fn compute(graph: &Graph) -> Dominance {
        let forward = reverse_postorder(graph);
        let parents = immediate_dominators(graph, &forward);

        let mut sizes = SecondaryMap::with_default(1);
        forward[1..].iter().rev().for_each(|&node| sizes[parents[node]] += sizes[node]);
        let mut spans = SecondaryMap::with_default((0, sizes[Node::START]));
        let mut next_free = SecondaryMap::with_default(1);
        let mut preorder = vec![Node::START; forward.len()];
        for &node in &forward[1..] {
            let start: u32 = next_free[parents[node]];
            next_free[parents[node]] += sizes[node];
            next_free[node] = start + 1;
            spans[node] = (start, start + sizes[node]);
            preorder[start as usize] = node;
        }

        let mut frontiers = SecondaryMap::<_, SmallVec<_>>::new();
        for (join, data) in graph.iter().filter(|(_, data)| data.predecessors.len() > 1) {
            for mut runner in data.predecessors.iter().copied() {
                while runner != parents[join] && frontiers[runner].last() != Some(&join) {
                    frontiers[runner].push(join);
                    runner = parents[runner];
                }
            }
        }
        Dominance { preorder, forward, parents, spans, frontiers }
    }

    /// A node's immediate dominator. The start is its own.
    pub fn parent(&self, node: Node) -> Node {
        self.parents[node]
    }

    /// A node's place in [`preorder`](Self::preorder), and the place past its last descendant.
    pub fn span(&self, node: Node) -> (u32, u32) {
        self.spans[node]
    }

    pub fn strictly_dominates(&self, above: Node, below: Node) -> bool {
        let ((start, end), at) = (self.spans[above], self.spans[below].0);
        start < at && at < end
    }

    pub fn frontier(&self, node: Node) -> &[Node] {
        &self.frontiers[node]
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

fn immediate_dominators(graph: &Graph, forward: &[Node]) -> SecondaryMap<Node, Node> {
    let mut ranks = SecondaryMap::<Node, usize>::new();
    forward.iter().enumerate().for_each(|(rank, &node)| ranks[node] = rank);
    let mut parents = vec![None; forward.len()];
    parents[0] = Some(0);
    let mut predecessors = Vec::new();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (rank, &node) in forward.iter().enumerate().skip(1) {
            predecessors.clear();
            let all = graph[node].predecessors.iter().map(|&it| ranks[it]);
            predecessors.extend(all.filter(|&it| parents[it].is_some()));
            // Deepest first, so that a long chain of early exits is climbed only once.
            predecessors.sort_by_key(|&it| Reverse(it));
            let parent = predecessors.iter().copied().reduce(|mut a, mut b| {
                while a != b {
                    let deeper = if a > b { &mut a } else { &mut b };
                    *deeper = parents[*deeper].expect("its ancestors have been reached");
                }
                a
            });
            changed |= std::mem::replace(&mut parents[rank], parent) != parent;
        }
    }
    let mut by_node = SecondaryMap::with_default(Node::START);
    for (&node, parent) in forward.iter().zip(parents) {
        by_node[node] = forward[parent.expect("every node is reachable")];
    }
    by_node
}
