//! The commands, each in a file with an `Arguments` and a `run`.

use ralab_experiment::{Failure, Registry, Status};

/// How a command ended, if its input was good.
pub enum Outcome {
    /// Done and right: exit 0.
    Right,
    /// A check or a row failed: exit 1.
    Failed,
}

impl Outcome {
    fn failed_if(failed: bool) -> Outcome {
        if failed { Outcome::Failed } else { Outcome::Right }
    }
}

/// A wrong result is a failed check. A function that cannot be taken at all is bad input.
fn outcome_of(failure: Option<Failure>) -> Fallible {
    let Some(Failure { status, detail, .. }) = failure else { return Ok(Outcome::Right) };
    if matches!(status, Status::OverBudget | Status::Unsupported) {
        return Err(detail.into());
    }
    crate::output::note(detail);
    Ok(Outcome::failed_if(status.is_failure()))
}

/// An error here is bad input or usage: it is printed, and the exit status is 2.
pub type Fallible<T = Outcome> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

mod alloc;
mod check;
mod coalesce;
pub mod compiler;
mod completions;
mod emit;
mod explain;
mod explain_values;
mod generate;
mod graph;
mod import;
mod interpret;
mod intervals;
mod list;
mod merge;
mod plugin;
mod reduce;
mod report;
mod run;
mod stats;
mod view;

macro_rules! commands {
    ($($variant:ident $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($variant($module::Arguments),)*
        }

        impl Command {
            pub fn run(self, registry: &Registry) -> Fallible {
                match self {
                    $(Command::$variant(arguments) => $module::run(arguments, registry),)*
                }
            }
        }
    };
}

commands! {
    Run run,
    Merge merge,
    Report report,
    View view,

    List list,
    Coalesce coalesce,
    Alloc alloc,
    Check check,
    Reduce reduce,
    Stats stats,
    Interpret interpret,
    Intervals intervals,
    Explain explain,
    Graph graph,

    Import import,
    Emit emit,
    Generate generate,
    Plugin plugin,

    Completions completions,
}
