//! LLVM's method: walk the blocks from the deepest loop outward, and join two registers if every
//! value of each can be resolved against the other.
//!
//! After `RegisterCoalescer` and its class `JoinVals`. A copy that cannot be joined gets the same
//! fallbacks: a cheap constant is rematerialised, and a copy back is removed.
//!
//! Departures: values are the joiner's, so equal ones are also found through partial copies and
//! around loops, and lanes are told apart on every target. Commuting is not a fallback after the
//! tie has been joined; instead a block's ties wait for its other copies, and then take whichever
//! input fits.
//!
//! `buggy-2012` is the same with the copy-back shortcut as it was until LLVM r166944, and without
//! commuting, which in 2012 was tried after it.

use std::cmp::Reverse;
use std::ops::ControlFlow;

use super::until_settled;
use crate::joiner::{Coverage, Overlap};
use crate::{CoalesceError, Coalescer, CopyId, Joiner, Plan, Refusal};

pub(super) struct JoinVals {
    coverage: Coverage,
}

impl JoinVals {
    pub const FIXED: JoinVals = JoinVals { coverage: Coverage::Full };
    pub const BUGGY: JoinVals = JoinVals { coverage: Coverage::AnyLane };
}

impl Coalescer for JoinVals {
    fn name(&self) -> &str {
        match self.coverage {
            Coverage::Full => "joinvals",
            Coverage::AnyLane => "buggy-2012",
        }
    }

    fn summary(&self) -> &str {
        match self.coverage {
            Coverage::Full => "LLVM's method: resolves the two registers value by value",
            Coverage::AnyLane => "joinvals with LLVM's copy-back fault of 2012: WRONG on purpose",
        }
    }

    fn commutes(&self) -> bool {
        self.coverage == Coverage::Full
    }

    fn coalesce(&self, joiner: &mut Joiner<'_>) -> Result<(), CoalesceError> {
        joiner.forward_reserved_registers();
        joiner.inflate_classes();
        joiner.hoist_copies();
        until_settled(joiner, worklist(joiner), |joiner, copy| {
            join(joiner, copy).or_else(|refusal| {
                joiner.decline(copy, refusal);
                self.fall_back(joiner, copy).ok_or(refusal)
            })
        });
        Ok(())
    }
}

impl JoinVals {
    fn fall_back(&self, joiner: &mut Joiner<'_>, copy: CopyId) -> Option<()> {
        if joiner.cheap_source(copy).is_some() && joiner.rematerialise(copy) {
            return Some(());
        }
        joiner.copy_back_with(copy, self.coverage)
    }
}

/// Deeper loops first, then blocks with more edges, which are the harder to get right later.
fn worklist(joiner: &Joiner<'_>) -> Vec<CopyId> {
    let mut copies = joiner.copies();
    copies.sort_by_cached_key(|&copy| {
        let (copy, analysis) = (joiner.copy(copy), &joiner.analysis);
        let edges = analysis.info.cfg().predecessors(copy.block).len()
            + joiner.function().successors(copy.block).len();
        let block = (
            Reverse((analysis.info.loops().depth(copy.block), edges)),
            analysis.slots.block(copy.block),
        );
        (block, copy.alternative.is_some())
    });
    copies
}

/// A value that starts while the other register is not alive is LLVM's `CR_Keep`. An overlap with no
/// refusal is its `CR_Erase` if the value is a copy of the other's, `CR_Merge` if both start at one
/// place, and `CR_Replace` if it takes only lanes that the other does not need. These differ in how
/// LLVM mends its live ranges, which here is the joiner's work. The rest is `CR_Impossible`.
fn resolve(plan: &Plan, overlap: &Overlap) -> ControlFlow<Refusal> {
    overlap.refusal(plan.class()).map_or(ControlFlow::Continue(()), ControlFlow::Break)
}

fn join(joiner: &mut Joiner<'_>, copy: CopyId) -> Result<(), Refusal> {
    if joiner.is_joined(copy) {
        return Ok(());
    }
    let through = |source| {
        let plan = joiner.plan(copy, &source)?;
        let conflict = joiner.overlaps(&plan, |overlap| resolve(&plan, &overlap));
        conflict.break_value().map_or(Ok(plan), Err)
    };
    let data = joiner.copy(copy);
    let commuted = |refusal| data.alternative.and_then(|it| through(it).ok()).ok_or(refusal);
    let plan = through(data.source).or_else(commuted)?;
    joiner.apply(&plan);
    Ok(())
}
