//! The whole `ralab` command line, with one more allocator: `densest`.
//!
//! ```text
//! cargo run -p ralab-example-allocator -- explain builtin/x86-64/hash \
//!     --function sha256_block --allocator densest --regs 8
//! ```

use std::process::ExitCode;

use ralab::alloc::{AllocError, Allocator, Assignment, Problem, Span, Value};

/// Serves first the values that would cost most to spill for their length.
struct Densest;

impl Allocator for Densest {
    fn name(&self) -> &str {
        "densest"
    }

    fn summary(&self) -> &str {
        "Densest value first, whole or else block by block"
    }

    fn allocate<'a>(
        &self,
        problem: &'a Problem<'a>,
        assignment: &mut Assignment<'a>,
    ) -> Result<(), AllocError> {
        let density = |value: &Value<'_>| value.spill_cost() / f64::from(value.length());
        let mut values: Vec<_> = problem.values().collect();
        values.sort_by(|a, b| density(b).total_cmp(&density(a)));
        values.retain(|&value| !try_assign(assignment, value, value.extent()));
        for value in values {
            assignment.note(value.vreg(), || "no register was free for all of it".into());
            // Wherever a value gets no register, the shared spiller keeps it in memory.
            let block = |span: Span| problem.timeline().block_at(span.start);
            for uses in value.occurrences().chunk_by(|a, b| block(a.span) == block(b.span)) {
                if let [first, .., last] = uses {
                    try_assign(assignment, value, first.span.hull(last.span));
                }
            }
        }
        Ok(())
    }
}

fn try_assign(assignment: &mut Assignment<'_>, value: Value<'_>, span: Span) -> bool {
    let Some(reg) = assignment.best_free(value.vreg(), span) else { return false };
    assignment.assign(value.vreg(), span, reg);
    true
}

fn main() -> ExitCode {
    let mut registry = ralab::Registry::builtin();
    registry.add_allocator(Box::new(Densest));
    ralab::main(&registry)
}
