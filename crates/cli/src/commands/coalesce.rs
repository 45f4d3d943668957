//! `ralab coalesce`.

use ralab_experiment::Registry;

use super::Fallible;
use super::alloc::Job;
use crate::arguments::Coalescing;

/// Coalesce a file, for llc -start-after=register-coalescer
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ralab coalesce in.mir -o out.mir --coalescer iterated")]
pub struct Arguments {
    #[command(flatten)]
    job: Job,
    #[command(flatten)]
    strategies: Coalescing,
}

pub fn run(arguments: Arguments, registry: &Registry) -> Fallible {
    arguments.job.run(registry, &arguments.strategies.configuration())
}
