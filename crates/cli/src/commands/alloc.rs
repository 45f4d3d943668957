//! `ralab alloc`, and what it shares with `ralab coalesce`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use ralab_experiment::{Configuration, Pipeline, Registry, Status, Times, Trial};
use ralab_mir::Module;

use super::{Fallible, Outcome};
use crate::arguments::{Allocating, Reading, Threads};
use crate::output;

/// How many failed functions are explained before the rest are only counted.
const EXPLAINED: usize = 5;

/// Coalesce and allocate a file, for llc -start-after=virtregrewriter
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ralab alloc in.mir -o out.mir
  ralab alloc in.mir -o out.mir --coalescer briggs --allocator coloring --regs 8")]
pub struct Arguments {
    #[command(flatten)]
    job: Job,
    #[command(flatten)]
    strategies: Allocating,
}

pub fn run(arguments: Arguments, registry: &Registry) -> Fallible {
    arguments.job.run(registry, &arguments.strategies.configuration())
}

// One file through one pipeline.
#[derive(clap::Args)]
pub(super) struct Job {
    /// The MIR file, at any stage from SSA on
    input: PathBuf,
    /// Where to write the result, or - for standard output. Nothing is written if a function fails
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Do not check the result
    #[arg(long)]
    no_check: bool,
    /// Print the milliseconds of each phase as JSON
    #[arg(long)]
    timings: bool,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    reading: Reading,
}

impl Job {
    pub(super) fn run(&self, registry: &Registry, configuration: &Configuration) -> Fallible {
        let mut pipeline = Pipeline::new(registry, configuration)?;
        pipeline.check = !self.no_check;
        self.threads.install(|| self.transform(&pipeline))
    }

    fn transform(&self, pipeline: &Pipeline) -> Fallible {
        let start = Instant::now();
        let module = self.reading.read(&self.input)?;
        let read_ms = milliseconds_since(start);
        let (target, ir) = (module.target, module.ir.clone());
        let trials = pipeline.run(module)?;
        if let Outcome::Failed = self.report_failures(&trials)? {
            return Ok(Outcome::Failed);
        }
        let times: Vec<_> = trials.iter().map(|trial| trial.times).collect();
        let start = Instant::now();
        let functions = trials.into_iter().map(|it| Arc::unwrap_or_clone(it.output)).collect();
        output::write(&self.output, &ralab_syntax::write(&Module { target, ir, functions }))?;
        if self.timings {
            self.print_timings(read_ms, &times, milliseconds_since(start))?;
        }
        Ok(Outcome::Right)
    }

    /// A wrong result is a failed check. A function that cannot be taken at all is bad input.
    fn report_failures(&self, trials: &[Trial]) -> Fallible {
        let mut failed: Vec<_> = trials.iter().filter(|it| it.failure.is_some()).collect();
        failed.sort_by_key(|trial| trial.status());
        for trial in failed.iter().take(EXPLAINED) {
            let failure = trial.failure.iter().map(ToString::to_string).collect::<String>();
            output::note(format_args!(
                "{}: `{}`: {failure}",
                self.input.display(),
                trial.input.name
            ));
        }
        failed.retain(|trial| !trial.status().is_counted());
        let summary =
            format!("{} of {} functions failed; nothing is written", failed.len(), trials.len());
        match failed.first().map(|trial| trial.status()) {
            None => Ok(Outcome::Right),
            Some(Status::Wrong | Status::Panic) => {
                output::note(summary);
                Ok(Outcome::Failed)
            }
            Some(_) => Err(summary.into()),
        }
    }

    fn print_timings(&self, read_ms: f64, times: &[Times], write_ms: f64) -> Fallible<()> {
        let sum =
            |part: fn(&Times) -> f64| (times.iter().map(part).sum::<f64>() * 1e3).round() / 1e3;
        let timings = serde_json::json!({
            "read_ms": read_ms,
            "passes_ms": sum(|it| it.passes_ms),
            "liveness_ms": sum(|it| it.liveness_ms),
            "coalesce_ms": sum(|it| it.coalesce_ms),
            "allocate_ms": sum(|it| it.allocate_ms),
            "check_ms": sum(|it| it.check_ms),
            "write_ms": write_ms,
        });
        if self.output == Path::new("-") {
            output::note(timings);
            return Ok(());
        }
        output::print_json(&timings)
    }
}

fn milliseconds_since(start: Instant) -> f64 {
    start.elapsed().as_micros() as f64 / 1e3
}
