//! No coalescing: the baseline that leaves everything to the allocator.

use crate::graph::Problem;
use crate::{CoalesceError, Coalescer, Joiner};

pub(super) struct KeepAll;

impl Coalescer for KeepAll {
    fn name(&self) -> &str {
        "none"
    }

    fn summary(&self) -> &str {
        "Keeps every copy"
    }

    fn coalesce(&self, joiner: &mut Joiner<'_>) -> Result<(), CoalesceError> {
        joiner.discard();
        Ok(())
    }

    fn coalesce_graph(&self, _: &mut Problem<'_, '_>) -> Result<(), CoalesceError> {
        Ok(())
    }
}
