//! `ralab alloc`, and what it shares with `ralab coalesce`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use ralab_experiment::{Configuration, Driver, Failure, Registry, Status, Times, Trial};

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
        let mut driver = Driver::new(registry, configuration)?;
        driver.pipeline.check = !self.no_check;
        self.threads.install(|| self.transform(&driver))
    }

    fn transform(&self, driver: &Driver) -> Fallible {
        let start = Instant::now();
        let module = self.reading.read(&self.input)?;
        let read_ms = milliseconds_since(start);
        let start = Instant::now();
        let prologue = ralab_syntax::write_prologue(&module);
        let mut write_ms = milliseconds_since(start);
        let results = driver.run_with(module, Finished::of)?;
        if let Outcome::Failed = self.report_failures(&results)? {
            return Ok(Outcome::Failed);
        }

        let start = Instant::now();
        let texts = std::iter::once(&prologue).chain(results.iter().map(|it| &it.text));
        output::write_pieces(&self.output, &texts.map(String::as_bytes).collect::<Vec<_>>())?;
        write_ms += milliseconds_since(start);
        if self.timings {
            self.print_timings(read_ms, &results, write_ms)?;
        }
        Ok(Outcome::Right)
    }

    /// A wrong result is a failed check. A function that cannot be taken at all is bad input.
    fn report_failures(&self, results: &[Finished]) -> Fallible {
        let mut failed: Vec<_> =
            results.iter().filter_map(|it| Some((&it.name, it.failure.as_ref()?))).collect();
        failed.sort_by_key(|(_, failure)| failure.status);
        for (name, failure) in failed.iter().take(EXPLAINED) {
            output::note(format_args!("{}: `{name}`: {failure}", self.input.display()));
        }
        failed.retain(|(_, failure)| !failure.status.is_counted());
        let summary =
            format!("{} of {} functions failed; nothing is written", failed.len(), results.len());
        match failed.first().map(|(_, failure)| failure.status) {
            None => Ok(Outcome::Right),
            Some(Status::Wrong | Status::Panic) => {
                output::note(summary);
                Ok(Outcome::Failed)
            }
            Some(_) => Err(summary.into()),
        }
    }

    fn print_timings(&self, read_ms: f64, results: &[Finished], write_ms: f64) -> Fallible<()> {
        let round = |milliseconds: f64| (milliseconds * 1e3).round() / 1e3;
        let sum = |part: fn(&Finished) -> f64| round(results.iter().map(part).sum());
        let timings = serde_json::json!({
            "read_ms": read_ms,
            "passes_ms": sum(|it| it.times.passes_ms),
            "liveness_ms": sum(|it| it.times.liveness_ms),
            "coalesce_ms": sum(|it| it.times.coalesce_ms),
            "allocate_ms": sum(|it| it.times.allocate_ms),
            "check_ms": sum(|it| it.times.check_ms),
            "write_ms": round(write_ms + sum(|it| it.print_ms)),
        });
        if self.output == Path::new("-") {
            output::note(timings);
            return Ok(());
        }
        output::print_json(&timings)
    }
}

/// What is kept of a function until all are done.
struct Finished {
    name: String,
    text: String,
    failure: Option<Failure>,
    times: Times,
    print_ms: f64,
}

impl Finished {
    fn of(trial: Trial) -> Finished {
        let start = Instant::now();
        let mut text = ralab_syntax::write_document(&trial.output);
        text.shrink_to_fit();
        let Trial { input, failure, times, .. } = trial;
        Finished {
            name: input.name.clone(),
            text,
            failure,
            times,
            print_ms: milliseconds_since(start),
        }
    }
}

fn milliseconds_since(start: Instant) -> f64 {
    start.elapsed().as_micros() as f64 / 1e3
}
