//! Interference graphs with affinities, from a function or from a file.
//!
//! A [`Graph`] says who competes for registers. It cannot say whether two tuples may be joined at
//! some offset, so a [`Problem`] pairs it with the joiner, which has the last word. On a graph
//! from a file, the edges have it.

mod build;
mod conservative;
mod formats;
mod palette;
mod problem;

use std::rc::Rc;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use indexmap::IndexSet;
use ralab_mir::{Function, Stage, VReg};
use ralab_target::{Class, PReg};
use rustc_hash::{FxBuildHasher, FxHashSet};

pub use self::formats::GraphError;
use self::palette::{Degrees, NodeKind, Palette};
pub use self::problem::{Merge, Problem};
use crate::{CoalesceError, Joiner, Options};

/// A node. After a merge, one of the two stands for both.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node(u32);
entity_impl!(Node, "n");

/// A wish for two nodes to have the same colour.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Affinity(u32);
entity_impl!(Affinity, "affinity");

/// An interference graph.
#[derive(Clone)]
pub struct Graph {
    palette: Rc<Palette>,
    nodes: PrimaryMap<Node, NodeData>,
    affinities: PrimaryMap<Affinity, ([Node; 2], f64)>,
    /// The nodes below this have their own number as their colour.
    precoloured: usize,
}

#[derive(Clone)]
struct NodeData {
    kind: NodeKind,
    register: Option<VReg>,
    /// What spilling it would cost.
    cost: f64,
    /// The node that it was merged into, or itself.
    parent: Node,
    size: u32,
    neighbours: IndexSet<Node, FxBuildHasher>,
    degrees: Degrees,
}

impl Graph {
    /// A graph with one class of `colours` registers, and no edges but those among the first
    /// `precoloured` nodes, which each have a colour of their own.
    pub fn plain(nodes: usize, colours: usize, precoloured: usize) -> Graph {
        assert!(precoloured <= nodes.min(colours), "each precoloured node needs a colour");
        let mut graph = Graph::new(Palette::new(None, colours));
        let kind = graph.palette.kind(Class::new(0), Vec::new());
        (0..nodes).for_each(|_| _ = graph.add_node(kind, None));
        graph.precoloured = precoloured;
        for a in 0..precoloured {
            (0..a).for_each(|b| graph.add_edge(Node::new(a), Node::new(b)));
        }
        graph
    }

    /// The graph of a function that has been lowered.
    pub fn of_function(function: &Function, options: &Options) -> Result<Graph, CoalesceError> {
        if function.stage() < Stage::Virtual {
            return Err(CoalesceError::NotLowered);
        }
        let (function, cache) = (&mut function.clone(), &mut ralab_live::FlowCache::default());
        Ok(build::build(&Joiner::new(function, false, options, cache))?.0)
    }

    /// Makes two nodes interfere. An edge from a node to itself is ignored.
    pub fn add_edge(&mut self, a: Node, b: Node) {
        if a != b && self.nodes[a].neighbours.insert(b) {
            self.nodes[b].neighbours.insert(a);
            for (node, other) in [(a, b), (b, a)] {
                let class = self.kind(other).class;
                self.nodes[node].degrees.add(class);
            }
        }
    }

    /// Adds an affinity.
    pub fn add_affinity(&mut self, a: Node, b: Node, weight: f64) -> Affinity {
        self.affinities.push(([a, b], weight))
    }

    /// Every node, merged or not.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = Node> + use<> {
        self.nodes.keys()
    }

    /// Every affinity, heaviest first.
    pub fn affinities(&self) -> Vec<Affinity> {
        let mut all: Vec<_> = self.affinities.keys().collect();
        all.sort_by(|&a, &b| self.weight(b).total_cmp(&self.weight(a)));
        all
    }

    /// What joining an affinity gains.
    pub fn weight(&self, affinity: Affinity) -> f64 {
        self.affinities[affinity].1
    }

    /// The nodes that stand for the ends of an affinity.
    pub fn ends(&self, affinity: Affinity) -> [Node; 2] {
        self.affinities[affinity].0.map(|end| self.find(end))
    }

    /// The node that stands for a node.
    pub fn find(&self, mut node: Node) -> Node {
        while self.nodes[node].parent != node {
            node = self.nodes[node].parent;
        }
        node
    }

    /// The nodes that interfere with one that stands for itself.
    pub fn neighbours(&self, node: Node) -> impl ExactSizeIterator<Item = Node> + '_ {
        self.nodes[node].neighbours.iter().copied()
    }

    /// Whether two nodes that stand for themselves interfere.
    pub fn interfere(&self, a: Node, b: Node) -> bool {
        self.nodes[a].neighbours.contains(&b)
    }

    /// Whether a node has a fixed colour.
    pub fn is_precoloured(&self, node: Node) -> bool {
        node.index() < self.precoloured
    }

    /// The register that a node was made from, if the graph is of a function.
    pub fn register(&self, node: Node) -> Option<VReg> {
        self.nodes[node].register
    }

    /// How many registers a node can choose from.
    pub fn colours(&self, node: Node) -> usize {
        self.palette.registers(self.kind(node)).len()
    }

    /// Whether a node gets a register whatever its neighbours take.
    pub fn is_trivially_colourable(&self, node: Node) -> bool {
        self.is_trivial_among(node, &self.nodes[node].degrees)
    }

    /// The nodes that are left when trivially colourable ones are removed until there is none,
    /// without the precoloured ones. The graph is *simplifiable* if this is empty.
    pub fn core(&self) -> Vec<Node> {
        let mut rest = self.clone();
        let mut pending: Vec<_> = self.nodes().filter(|&it| self.find(it) == it).collect();
        while let Some(node) = pending.pop() {
            if rest.is_trivially_colourable(node) {
                pending.extend(rest.isolate(node));
            }
        }
        let is_stuck = |&it: &Node| !self.is_precoloured(it) && !rest.is_trivially_colourable(it);
        self.nodes().filter(|&it| self.find(it) == it).filter(is_stuck).collect()
    }

    fn new(palette: Palette) -> Graph {
        let (nodes, affinities) = Default::default();
        Graph { palette: Rc::new(palette), nodes, affinities, precoloured: 0 }
    }

    fn add_node(&mut self, kind: NodeKind, register: Option<VReg>) -> Node {
        let (parent, (neighbours, degrees)) = (self.nodes.next_key(), Default::default());
        self.nodes.push(NodeData {
            kind,
            register,
            cost: 1.0,
            parent,
            size: 1,
            neighbours,
            degrees,
        })
    }

    /// The colour of a precoloured node.
    pub fn fixed_colour(&self, node: Node) -> Option<PReg> {
        self.is_precoloured(node).then(|| PReg::new(node.index()))
    }

    /// A node's register class. In a graph from a file all have the same.
    pub fn class(&self, node: Node) -> Class {
        self.kind(node).class
    }

    /// The colours of a class, best first.
    pub fn order(&self, class: Class) -> Vec<PReg> {
        self.palette.registers(self.palette.kind(class, Vec::new())).to_vec()
    }

    /// The colours of a class that a node can take, if its neighbours have taken these.
    pub fn free_colours(
        &self,
        node: Node,
        class: Class,
        taken: impl IntoIterator<Item = PReg>,
    ) -> Vec<PReg> {
        let (palette, kind) = (&self.palette, self.kind(node));
        let taken: FxHashSet<_> = taken.into_iter().flat_map(|it| palette.cells(it)).collect();
        let is_free = |&reg: &PReg| palette.cells(reg).iter().all(|cell| !taken.contains(cell));
        palette
            .registers(palette.merged(class, kind, kind))
            .iter()
            .copied()
            .filter(is_free)
            .collect()
    }

    fn kind(&self, node: Node) -> NodeKind {
        self.nodes[node].kind
    }

    /// Chaitin's measure: the node with the least is the one to spill.
    pub fn spill_priority(&self, node: Node) -> f64 {
        self.nodes[node].cost / self.neighbours(node).len().max(1) as f64
    }

    /// How often its register is named when the function runs; 1 in a graph from a file.
    pub fn spill_cost(&self, node: Node) -> f64 {
        self.nodes[node].cost
    }

    fn is_trivial_among(&self, node: Node, neighbours: &Degrees) -> bool {
        !self.is_precoloured(node) && self.palette.is_trivial(self.kind(node), neighbours)
    }

    /// Takes away a node's edges, and returns the neighbours that it had.
    fn isolate(&mut self, node: Node) -> IndexSet<Node, FxBuildHasher> {
        let class = self.kind(node).class;
        self.nodes[node].degrees = Degrees::default();
        let neighbours = std::mem::take(&mut self.nodes[node].neighbours);
        for &other in &neighbours {
            self.nodes[other].neighbours.swap_remove(&node);
            self.nodes[other].degrees.remove(class);
        }
        neighbours
    }

    /// Makes two nodes one of `kind`, and returns the one that stands for both.
    fn merge(&mut self, [a, b]: [Node; 2], kind: NodeKind) -> Node {
        let rank = |node| (self.is_precoloured(node), self.nodes[node].size);
        let (kept, gone) = if rank(a) >= rank(b) { (a, b) } else { (b, a) };
        let mut neighbours = self.isolate(gone);
        // Neighbours count a node by its class, so a change of class must pass through them all.
        if self.kind(kept).class != kind.class {
            neighbours.extend(self.isolate(kept));
        }
        let NodeData { size, cost, .. } = self.nodes[gone];
        self.nodes[gone].parent = kept;
        let data = &mut self.nodes[kept];
        (data.kind, data.size, data.cost) = (kind, data.size + size, data.cost + cost);
        neighbours.into_iter().for_each(|other| self.add_edge(kept, other));
        kept
    }
}
