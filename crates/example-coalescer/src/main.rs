//! The whole `ralab` command line, with one more coalescer: `roomy`.
//!
//! ```text
//! cargo run -p ralab-example-coalescer -- explain builtin/x86-64/hash \
//!     --function sha256_block --coalescer roomy
//! ```

use std::process::ExitCode;

use ralab::coalesce::{CoalesceError, Coalescer, Joiner, Plan, Refusal};

/// Joins by weight, but not where that leaves a register far fewer places to go.
struct Roomy;

impl Coalescer for Roomy {
    fn name(&self) -> &str {
        "roomy"
    }

    fn summary(&self) -> &str {
        "Joins unless that takes away half of a register's choices"
    }

    fn coalesce(&self, joiner: &mut Joiner<'_>) -> Result<(), CoalesceError> {
        for copy in joiner.affinities() {
            // A refusal is recorded for `explain`, and the copy stays.
            let _ = joiner.join_if(copy, keeps_choices);
        }
        Ok(())
    }
}

fn keeps_choices(joiner: &Joiner<'_>, plan: &Plan) -> Result<(), Refusal> {
    let choices = |class| joiner.function().machine.order(class).len();
    let is_squeezed = |web| 2 * choices(plan.class()) <= choices(joiner.class(web));
    if plan.webs().into_iter().any(is_squeezed) {
        return Err(Refusal::Declined("the joined class is too small"));
    }
    Ok(())
}

fn main() -> ExitCode {
    let mut registry = ralab::Registry::builtin();
    registry.add_coalescer(Box::new(Roomy));
    ralab::main(&registry)
}
