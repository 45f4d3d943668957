//! Aggressive coalescing: join the ends of every copy that do not interfere.
//!
//! Chaitin, Auslander, Chandra, Cocke, Hopkins and Markstein, *Register Allocation via Coloring*
//! (Computer Languages, 1981).
//!
//! Departures: copies are taken by weight. The paper spares only the source of a copy from
//! interfering with its destination, and rebuilds the graph to find more; the joiner knows all
//! equal values from the start. On code it is asked directly, and no graph is built.

use super::until_settled;
use crate::graph::Problem;
use crate::{CoalesceError, Coalescer, Joiner};

pub(super) struct Chaitin;

impl Coalescer for Chaitin {
    fn name(&self) -> &str {
        "chaitin"
    }

    fn summary(&self) -> &str {
        "Aggressive: joins whatever does not interfere (Chaitin et al., 1981)"
    }

    fn coalesce(&self, joiner: &mut Joiner<'_>) -> Result<(), CoalesceError> {
        until_settled(joiner, joiner.affinities(), |joiner, copy| joiner.join(copy));
        Ok(())
    }

    fn coalesce_graph(&self, problem: &mut Problem<'_, '_>) -> Result<(), CoalesceError> {
        problem.join_all(problem.graph().affinities(), |_, _| Ok(()));
        Ok(())
    }
}
