//! `ralab completions`.

use clap::CommandFactory;
use ralab_experiment::Registry;

use super::{Fallible, Outcome};
use crate::output;

/// Print a script that completes ralab's commands in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(ralab completions bash)")]
pub struct Arguments {
    /// The shell
    shell: clap_complete::Shell,
}

pub fn run(arguments: Arguments, _: &Registry) -> Fallible {
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut crate::Cli::command(), "ralab", &mut script);
    output::print(String::from_utf8(script)?)?;
    Ok(Outcome::Right)
}
