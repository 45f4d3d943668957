//! A graph together with whatever decides that a merge is possible.

use cranelift_entity::EntityRef;

use super::palette::NodeKind;
use super::{Affinity, Graph, Node, build};
use crate::{Bound, CoalesceError, CopyId, Joiner, Plan, Refusal};

/// A coalescing problem. Joins change the graph and, if there is one, the function behind it.
pub struct Problem<'j, 'f> {
    graph: Graph,
    /// The joiner, and the copy of each affinity.
    code: Option<(&'j mut Joiner<'f>, Vec<CopyId>)>,
    bound: Option<Bound>,
}

/// A join that is possible. It holds until the next one is made.
#[derive(Clone, Copy, Debug)]
pub struct Merge {
    pub(super) nodes: [Node; 2],
    pub(super) kind: NodeKind,
    plan: Option<Plan>,
}

impl Merge {
    /// The nodes that would become one.
    pub fn nodes(&self) -> [Node; 2] {
        self.nodes
    }
}

impl<'j, 'f> Problem<'j, 'f> {
    /// The problem of a function, as its joins so far have left it.
    pub fn of_function(joiner: &'j mut Joiner<'f>) -> Result<Self, CoalesceError> {
        let (graph, copies) = build::build(joiner)?;
        Ok(Problem { graph, code: Some((joiner, copies)), bound: None })
    }

    /// The problem of a graph with no code behind it.
    pub fn of_graph(graph: Graph) -> Self {
        Problem { graph, code: None, bound: None }
    }

    /// The graph, with the joins so far.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The joiner and the copy behind an affinity, if the problem is of a function.
    pub fn copy(&self, affinity: Affinity) -> Option<(&Joiner<'f>, CopyId)> {
        self.code.as_ref().map(|(joiner, copies)| (&**joiner, copies[affinity.index()]))
    }

    /// Whether an affinity is satisfied. Its ends may be one node without that, in different
    /// lanes.
    pub fn is_joined(&self, affinity: Affinity) -> bool {
        let [a, b] = self.graph.ends(affinity);
        a == b && self.copy(affinity).is_none_or(|(joiner, copy)| joiner.is_joined(copy))
    }

    /// The total weight of the affinities that are not joined.
    pub fn weight_left(&self) -> f64 {
        let left = self.graph.affinities.keys().filter(|&it| !self.is_joined(it));
        left.fold(0.0, |sum, affinity| sum + self.graph.weight(affinity))
    }

    /// How the ends of an affinity can be merged, or why they cannot. Changes nothing.
    pub fn probe(&self, affinity: Affinity) -> Result<Merge, Refusal> {
        let nodes @ [a, b] = self.graph.ends(affinity);
        let plan = match self.copy(affinity) {
            Some((joiner, copy)) => Some(joiner.probe_through(copy, &joiner.copy(copy).source)?),
            None if a == b => return Err(Refusal::OtherLanes),
            None if self.graph.interfere(a, b) => return Err(Refusal::Adjacent),
            None => None,
        };
        let [a, b] = nodes.map(|node| self.graph.kind(node));
        let kind = self.graph.palette.merged(plan.map_or(a.class, |it| it.class()), a, b);
        Ok(Merge { nodes, kind, plan })
    }

    /// Joins an affinity, if it is not joined already.
    pub fn join(&mut self, affinity: Affinity) -> Result<(), Refusal> {
        self.join_if(affinity, |_, _| Ok(()))
    }

    /// Joins an affinity if that is possible and `test` agrees. A refusal is recorded.
    pub fn join_if(
        &mut self,
        affinity: Affinity,
        test: impl FnOnce(&Graph, &Merge) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        if self.is_joined(affinity) {
            return Ok(());
        }
        let merge = self.probe(affinity).and_then(|it| test(&self.graph, &it).map(|()| it));
        let merge = merge.inspect_err(|&refusal| self.decline(affinity, refusal))?;
        if let (Some((joiner, _)), Some(plan)) = (&mut self.code, merge.plan) {
            joiner.apply(&plan);
        }
        self.graph.merge(merge.nodes, merge.kind);
        Ok(())
    }

    /// Tries the affinities in order, again and again, until `test` lets no more be joined.
    pub fn join_all(
        &mut self,
        mut affinities: Vec<Affinity>,
        mut test: impl FnMut(&Graph, &Merge) -> Result<(), Refusal>,
    ) {
        let mut has_joined = true;
        while std::mem::take(&mut has_joined) {
            affinities.retain(|&affinity| {
                let result = self.join_if(affinity, &mut test);
                has_joined |= result.is_ok();
                result.is_err_and(|refusal| !refusal.is_final())
            });
        }
    }

    /// Takes a node's edges out of the graph, as simplification does, and returns the neighbours
    /// that it had. On a graph with no code behind it, nothing then keeps them from being joined
    /// with the node, so do this within [`explore`](Self::explore).
    pub fn simplify(&mut self, node: Node) -> impl Iterator<Item = Node> + use<> {
        self.graph.isolate(node).into_iter()
    }

    /// Records why an affinity is kept, for `ralab explain`.
    pub fn decline(&mut self, affinity: Affinity, refusal: Refusal) {
        if let Some((joiner, copies)) = &mut self.code {
            joiner.decline(copies[affinity.index()], refusal);
        }
    }

    /// States what is known of the optimum.
    pub fn set_bound(&mut self, bound: Bound) {
        self.bound = Some(bound);
        self.code.iter_mut().for_each(|(joiner, _)| joiner.set_bound(bound));
    }

    /// What the coalescer has stated about the optimum.
    pub fn bound(&self) -> Option<Bound> {
        self.bound
    }

    /// Runs `attempt` and then undoes its joins. This copies the graph.
    pub fn explore<T>(&mut self, attempt: impl FnOnce(&mut Self) -> T) -> T {
        let graph = self.graph.clone();
        let mark = self.code.as_mut().map(|(joiner, _)| joiner.open_trial());
        let result = attempt(self);
        if let (Some((joiner, _)), Some(mark)) = (&mut self.code, mark) {
            joiner.close_trial(mark, false);
        }
        self.graph = graph;
        result
    }
}
