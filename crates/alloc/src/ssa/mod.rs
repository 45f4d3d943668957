//! Spilling and assignment in two separate passes, as on SSA form.
//!
//! The first pass lowers the register pressure to the number of registers, after Braun and Hack,
//! "Register Spilling and Live-Range Splitting for SSA-Form Programs" (2009). The second gives out
//! registers in dominance order, after Braun, Mallon and Hack, "Preference-Guided Register
//! Assignment" (2010). There is no interference graph and no iteration.
//!
//! The function is not rewritten into SSA form. A value may have another register after any
//! definition and on entry to any block, and the shared code resolves the edges. That is the
//! freedom which new names and PHIs would give. Each pass lists its own departures.

mod assign;
mod belady;
mod next_use;
mod preferences;

use ralab_mir::VReg;

use crate::{AllocError, Allocator, Assignment, Problem, Span};

/// Spilling by next-use distance, then preference-guided assignment.
pub struct Ssa;

/// A span within one block throughout which a value is live, and is to be in some register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Stay {
    vreg: VReg,
    span: Span,
}

impl Allocator for Ssa {
    fn name(&self) -> &str {
        "ssa"
    }

    fn summary(&self) -> &str {
        "Spilling by next use, then preference-guided assignment (Braun, Mallon, Hack)"
    }

    fn allocate<'a>(
        &self,
        problem: &'a Problem<'a>,
        assignment: &mut Assignment<'a>,
    ) -> Result<(), AllocError> {
        let distances = next_use::NextUse::compute(problem)?;
        let stays = belady::spill(assignment, &distances);
        assign::assign(assignment, stays);
        Ok(())
    }
}

/// The second pass alone. Each span is within a block, and those of a value come in order.
pub(crate) fn assign_spans(assignment: &mut Assignment<'_>, spans: Vec<(VReg, Span)>) {
    let timeline = assignment.problem().timeline();
    let mut stays: Vec<_> = spans.into_iter().map(|(vreg, span)| Stay { vreg, span }).collect();
    stays.dedup_by(|next, kept| {
        let continues = (next.vreg, next.span.start) == (kept.vreg, kept.span.end)
            && timeline.block_at(next.span.start) == timeline.block_at(kept.span.start);
        if continues {
            kept.span.end = next.span.end;
        }
        continues
    });
    assign::assign(assignment, stays);
}
