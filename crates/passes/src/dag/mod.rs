//! The dependences among the instructions of a block, in the manner of LLVM's SelectionDAG.
//!
//! A node is an instruction with any number of results. It lists the nodes that it needs as its
//! operands, and those that need it as its users. One more node, the entry, stands for all that
//! comes before the block. Any order that respects the links, with glued nodes side by side,
//! computes the same.
//!
//! Registers that are not virtual need few links. An allocatable one is glued from its write to
//! its last read, so nothing can come between them. A write to a reserved one, such as a GPU's
//! execution mask, is a *barrier* that nothing crosses, unless it is part of a call; so are labels
//! and every way out of the block.

mod build;
mod dot;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use ralab_mir::{Inst, Reg};
use ralab_target::Lanes;
use rustc_hash::FxHashSet;

pub use build::DagBuilder;

/// A node. Its index is a topological id: greater than those of its operands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node(u32);
entity_impl!(Node, "t");

impl Node {
    /// What comes before the block.
    pub const ENTRY: Node = Node(0);
}

/// Why one node must come after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dependence {
    /// It reads lanes that the other wrote.
    Data {
        /// The position of the result among the writer's operands; 0 for the entry.
        result: usize,
        /// The register, as the reader names it.
        reg: Reg,
        /// The lanes of it that come this way.
        lanes: Lanes,
    },
    /// It overwrites lanes that the other reads or writes.
    Reuse {
        /// The register.
        reg: Reg,
    },
    /// Their effects or memory accesses are ordered, or one is a barrier.
    Chain,
    /// It must follow the other at once.
    Glue,
}

/// One end of a dependence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    /// The node at the other end.
    pub node: Node,
    /// Why they are linked.
    pub dependence: Dependence,
}

#[derive(Clone, Debug, Default)]
struct DagNodeData {
    inst: Option<Inst>,
    operands: Vec<Link>,
    users: Vec<Link>,
    is_barrier: bool,
}

/// The dependence graph of one block.
#[derive(Clone, Debug)]
pub struct Dag {
    nodes: PrimaryMap<Node, DagNodeData>,
}

impl Dag {
    /// The entry, then a node for each instruction in the order of the block.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = Node> + ExactSizeIterator + use<> {
        self.nodes.keys()
    }

    /// A node's instruction. Only the entry has none.
    pub fn inst(&self, node: Node) -> Option<Inst> {
        self.nodes[node].inst
    }

    /// The nodes that must come before a node.
    pub fn operands(&self, node: Node) -> &[Link] {
        &self.nodes[node].operands
    }

    /// The nodes that must come after a node.
    pub fn users(&self, node: Node) -> &[Link] {
        &self.nodes[node].users
    }

    /// Whether a node must directly follow the one before it.
    pub fn is_glued(&self, node: Node) -> bool {
        self.operands(node).iter().any(|link| link.dependence == Dependence::Glue)
    }

    /// Whether every earlier node must precede a node, and every later one follow it.
    pub fn is_barrier(&self, node: Node) -> bool {
        self.nodes[node].is_barrier
    }

    /// Whether a path of operands leads from `node` to `other`, or `None` if that is still open
    /// after `steps` nodes. Topological ids keep the search to the nodes between the two.
    pub fn has_predecessor(&self, node: Node, other: Node, steps: usize) -> Option<bool> {
        let (mut seen, mut pending) = (FxHashSet::default(), Vec::new());
        pending.extend(Some(node).filter(|node| node.index() > other.index()));
        for _ in 0..steps {
            let Some(current) = pending.pop() else { break };
            for link in self.operands(current) {
                if link.node == other {
                    return Some(true);
                }
                if link.node > other && seen.insert(link.node) {
                    pending.push(link.node);
                }
            }
        }
        pending.is_empty().then_some(false)
    }

    fn link(&mut self, from: Node, to: Node, dependence: Dependence) {
        let link = Link { node: from, dependence };
        if from != to && !self.nodes[to].operands.iter().rev().take(8).any(|known| *known == link) {
            self.nodes[to].operands.push(link);
            self.nodes[from].users.push(Link { node: to, dependence });
        }
    }
}
