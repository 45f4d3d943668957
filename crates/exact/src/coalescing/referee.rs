//! What the search needs to know of a function or a plain graph: which joins go together.

use cranelift_entity::EntityRef;
use ralab_coalesce::graph::{Graph, Node, Problem};
use ralab_coalesce::{CoalesceError, CopyId, Joiner, Refusal};
use rustc_hash::FxHashMap;

/// An affinity, by its place in the order of falling weight.
pub(super) type AffinityIndex = usize;

/// Why a join failed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum JoinFailure {
    /// Further joins would not help.
    Conflict,
    /// The copy of this affinity overwrites a lane.
    Copy(AffinityIndex),
}

/// Joins that can be taken back.
pub(super) trait Attempt {
    fn join(&mut self, edge: AffinityIndex) -> Result<(), JoinFailure>;
    fn is_joined(&self, edge: AffinityIndex) -> bool;
}

pub(super) trait Referee {
    /// The ends and the weight of each affinity.
    fn affinities(&self) -> Vec<([usize; 2], f64)>;

    /// Runs `work` with nothing joined, and takes its joins back.
    fn attempt<T>(&mut self, work: impl FnOnce(&mut dyn Attempt) -> T) -> T;

    /// The same with the interference graph, which costs as much as building it.
    fn with_graph<T>(
        &mut self,
        work: impl FnOnce(&mut Problem<'_, '_>) -> T,
    ) -> Result<T, CoalesceError>;
}

pub(super) struct OnCode<'j, 'f> {
    joiner: &'j mut Joiner<'f>,
    copies: Vec<CopyId>,
    /// The affinity at each slot number.
    edges: FxHashMap<u32, AffinityIndex>,
}

impl<'j, 'f> OnCode<'j, 'f> {
    pub fn new(joiner: &'j mut Joiner<'f>) -> Self {
        let copies = joiner.affinities();
        let edges = copies.iter().map(|&it| joiner.copy(it).slot.number()).zip(0..).collect();
        OnCode { joiner, copies, edges }
    }

    /// Makes the joins for good.
    pub fn finish(self, joins: &[AffinityIndex]) {
        for &edge in joins {
            self.joiner.join(self.copies[edge]).expect("the same joins worked in a trial");
        }
        for copy in self.copies {
            let refusal = self.joiner.probe(copy).err().unwrap_or(super::PASSED_OVER);
            self.joiner.decline(copy, refusal);
        }
    }
}

struct CodeAttempt<'a, 'f> {
    joiner: &'a mut Joiner<'f>,
    copies: &'a [CopyId],
    edges: &'a FxHashMap<u32, AffinityIndex>,
}

impl Attempt for CodeAttempt<'_, '_> {
    fn join(&mut self, edge: AffinityIndex) -> Result<(), JoinFailure> {
        self.joiner.join(self.copies[edge]).map_err(|refusal| match refusal {
            Refusal::Clobber { at, .. } | Refusal::Interference { at, .. } => self
                .edges
                .get(&at.number())
                .map_or(JoinFailure::Conflict, |&it| JoinFailure::Copy(it)),
            _ => JoinFailure::Conflict,
        })
    }

    fn is_joined(&self, edge: AffinityIndex) -> bool {
        self.joiner.is_joined(self.copies[edge])
    }
}

impl Referee for OnCode<'_, '_> {
    fn affinities(&self) -> Vec<([usize; 2], f64)> {
        let affinity = |&copy: &CopyId| {
            let copy = self.joiner.copy(copy);
            let ends = [copy.destination, copy.source].map(|it| it.vreg().expect("it is virtual"));
            (ends.map(|it| self.joiner.place(it).web.index()), copy.weight)
        };
        self.copies.iter().map(affinity).collect()
    }

    fn attempt<T>(&mut self, work: impl FnOnce(&mut dyn Attempt) -> T) -> T {
        let (copies, edges) = (&self.copies, &self.edges);
        self.joiner.explore(|joiner| work(&mut CodeAttempt { joiner, copies, edges }))
    }

    fn with_graph<T>(
        &mut self,
        work: impl FnOnce(&mut Problem<'_, '_>) -> T,
    ) -> Result<T, CoalesceError> {
        self.joiner.explore(|joiner| Ok(work(&mut Problem::of_function(joiner)?)))
    }
}

pub(super) struct OnGraph<'a> {
    graph: &'a Graph,
    ends: Vec<[Node; 2]>,
    /// The node that names each joined node's set, and the members of each set.
    leaders: FxHashMap<Node, Node>,
    members: FxHashMap<Node, Vec<Node>>,
}

impl<'a> OnGraph<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let ends = graph.affinities().into_iter().map(|it| graph.ends(it)).collect();
        OnGraph { graph, ends, leaders: FxHashMap::default(), members: FxHashMap::default() }
    }

    fn leader(&self, node: Node) -> Node {
        self.leaders.get(&node).copied().unwrap_or(node)
    }
}

impl Attempt for OnGraph<'_> {
    fn join(&mut self, edge: AffinityIndex) -> Result<(), JoinFailure> {
        let mut sets = self.ends[edge].map(|end| self.leader(end));
        sets.sort_by_key(|set| self.members.get(set).map_or(1, Vec::len));
        let [small, large] = sets;
        if small == large {
            return Ok(());
        }
        let moved = self.members.get(&small).cloned().unwrap_or_else(|| vec![small]);
        if moved.iter().flat_map(|&it| self.graph.neighbours(it)).any(|it| self.leader(it) == large)
        {
            return Err(JoinFailure::Conflict);
        }
        self.leaders.extend(moved.iter().map(|&node| (node, large)));
        self.members.entry(large).or_insert_with(|| vec![large]).extend(moved);
        Ok(())
    }

    fn is_joined(&self, edge: AffinityIndex) -> bool {
        let [a, b] = self.ends[edge];
        self.leader(a) == self.leader(b)
    }
}

impl Referee for OnGraph<'_> {
    fn affinities(&self) -> Vec<([usize; 2], f64)> {
        let weights = self.graph.affinities().into_iter().map(|it| self.graph.weight(it));
        self.ends.iter().map(|ends| ends.map(Node::index)).zip(weights).collect()
    }

    fn attempt<T>(&mut self, work: impl FnOnce(&mut dyn Attempt) -> T) -> T {
        let result = work(self);
        (self.leaders, self.members) = Default::default();
        result
    }

    fn with_graph<T>(
        &mut self,
        work: impl FnOnce(&mut Problem<'_, '_>) -> T,
    ) -> Result<T, CoalesceError> {
        Ok(work(&mut Problem::of_graph(self.graph.clone())))
    }
}
