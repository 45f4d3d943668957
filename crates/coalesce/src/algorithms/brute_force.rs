//! Brute-force conservative coalescing: join, and see whether the graph still simplifies.
//!
//! Bouchez, Darte and Rastello, *Advanced Conservative and Optimistic Register Coalescing* (CASES
//! 2008). As there, the tests of Briggs and George are tried first, since they are cheap.
//!
//! Departures: the paper starts from a graph that spilling has made simplifiable. Ours may not be,
//! so the question is whether the joined node simplifies, which on a simplifiable graph is the
//! same. The paper's further rule for chordal graphs, which merges nodes that no copy relates, is
//! left out: the joiner only joins along copies. Copies are taken by weight, and again until nothing
//! changes.

use crate::graph::Problem;
use crate::{CoalesceError, Coalescer, Joiner, Refusal};

pub(super) struct BruteForce;

impl Coalescer for BruteForce {
    fn name(&self) -> &str {
        "brute-force"
    }

    fn summary(&self) -> &str {
        "Conservative: the joined graph still simplifies (Bouchez et al., 2008)"
    }

    fn coalesce(&self, joiner: &mut Joiner<'_>) -> Result<(), CoalesceError> {
        self.coalesce_graph(&mut Problem::of_function(joiner)?)
    }

    fn coalesce_graph(&self, problem: &mut Problem<'_, '_>) -> Result<(), CoalesceError> {
        problem.join_all(problem.graph().affinities(), |graph, merge| {
            (graph.passes_briggs(merge)
                || graph.passes_george(merge)
                || graph.passes_simplification(merge))
            .then_some(())
            .ok_or(REFUSAL)
        });
        Ok(())
    }
}

const REFUSAL: Refusal = Refusal::Declined("the joined node would not simplify");
