//! Tests that a merge leaves a simplifiable graph simplifiable.
//!
//! A node is *significant* if it is not trivially colourable. Since a merge may widen a node, and
//! so hurt the neighbours of either end, this is always judged in the graph after the merge.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::palette::Degrees;
use super::{Graph, Merge, Node};

impl Graph {
    /// Briggs's test: the merged node is trivially colourable among its significant neighbours.
    pub fn passes_briggs(&self, merge: &Merge) -> bool {
        let mut significant = Degrees::default();
        for node in self.neighbours_after(merge).filter(|&it| self.is_significant_after(merge, it))
        {
            significant.add(self.kind(node).class);
        }
        self.palette.is_trivial(merge.kind, &significant)
    }

    /// George's test: one end is as good as the merged node already, because it has its class and
    /// registers, and each significant neighbour of the other.
    pub fn passes_george(&self, merge: &Merge) -> bool {
        let [a, b] = merge.nodes;
        let absorbs = |kept: Node, gone: Node| {
            let is_harmless = |other| {
                other == kept
                    || self.interfere(other, kept)
                    || !self.is_significant_after(merge, other)
            };
            !self.is_precoloured(gone)
                && self.kind(kept).class == merge.kind.class
                && self.colours(kept) == self.palette.registers(merge.kind).len()
                && self.neighbours(gone).all(is_harmless)
        };
        absorbs(a, b) || absorbs(b, a)
    }

    /// The brute-force test: simplifying the merged graph removes the merged node. What is left
    /// then is a part of the old graph. Only the significant nodes that are connected to the merged
    /// one through others need to be looked at.
    pub fn passes_simplification(&self, merge: &Merge) -> bool {
        let [merged, gone] = merge.nodes;
        let is_fixed = merge.nodes.iter().any(|&it| self.is_precoloured(it));
        let class = |node| if node == merged { merge.kind.class } else { self.kind(node).class };
        let neighbours = |node: Node| -> Vec<Node> {
            if node == merged {
                return self.neighbours_after(merge).collect();
            }
            let is_double = self.interfere(node, merged);
            let rename = |it| if it == gone { (!is_double).then_some(merged) } else { Some(it) };
            self.neighbours(node).filter_map(rename).collect()
        };
        // The region, with each node's neighbours in it. A removed node has no degrees.
        let mut region = IndexMap::<Node, Option<Degrees>, FxBuildHasher>::default();
        region.insert(merged, None);
        let mut at = 0;
        while let Some((&node, _)) = region.get_index(at) {
            let mut degrees = Degrees::default();
            for other in neighbours(node) {
                if region.contains_key(&other) || self.is_significant_after(merge, other) {
                    region.entry(other).or_default();
                    degrees.add(class(other));
                }
            }
            region[at] = Some(degrees);
            at += 1;
        }
        let mut pending: Vec<_> = region.keys().rev().copied().collect();
        while let Some(node) = pending.pop() {
            let Some(degrees) = &region[&node] else { continue };
            if node == merged && !is_fixed && self.palette.is_trivial(merge.kind, degrees) {
                return true;
            }
            if node != merged && self.is_trivial_among(node, degrees) {
                region[&node] = None;
                for other in neighbours(node) {
                    if let Some(Some(degrees)) = region.get_mut(&other) {
                        degrees.remove(class(node));
                        pending.push(other);
                    }
                }
            }
        }
        // A precoloured node is never removed, so all that is around it must be.
        let is_done = |(&node, degrees): (&Node, &Option<_>)| {
            degrees.is_none() || node == merged || self.is_precoloured(node)
        };
        is_fixed && region.iter().all(is_done)
    }

    fn neighbours_after(&self, merge: &Merge) -> impl Iterator<Item = Node> {
        let [a, b] = merge.nodes;
        let only_of_b = self.neighbours(b).filter(move |&it| !self.interfere(it, a));
        self.neighbours(a).chain(only_of_b).filter(move |&it| it != a && it != b)
    }

    fn is_significant_after(&self, merge: &Merge, node: Node) -> bool {
        let mut degrees = self.nodes[node].degrees.clone();
        let mut is_neighbour = false;
        for end in merge.nodes.into_iter().filter(|&end| self.interfere(node, end)) {
            degrees.remove(self.kind(end).class);
            is_neighbour = true;
        }
        if is_neighbour {
            degrees.add(merge.kind.class);
        }
        !self.is_trivial_among(node, &degrees)
    }
}
