//! `ralab list`.

use std::fmt::Write;

use ralab_experiment::{Kind, Registry};
use ralab_target::Target;

use super::{Fallible, Outcome};
use crate::output;

/// List the strategies and the targets
#[derive(clap::Args)]
#[command(after_help = "Example:
  ralab list --json")]
pub struct Arguments {
    /// Print only the names, as JSON
    #[arg(long)]
    json: bool,
}

const KINDS: [(&str, Kind); 4] = [
    ("coalescers", Kind::Coalescer),
    ("allocators", Kind::Allocator),
    ("passes", Kind::Pass),
    ("lowerings", Kind::Lowering),
];

pub fn run(arguments: Arguments, registry: &Registry) -> Fallible {
    let targets: Vec<_> = Target::builtin_names().collect();
    if arguments.json {
        let mut json = serde_json::json!({ "targets": targets });
        for (key, kind) in KINDS {
            json[key] = registry.list(kind).map(|(name, _)| name).collect();
        }
        output::print_json(&json)?;
        return Ok(Outcome::Right);
    }
    let mut text = String::new();
    for (heading, kind) in KINDS {
        writeln!(text, "{heading}:")?;
        for (name, summary) in registry.list(kind) {
            writeln!(text, "  {name:<18} {summary}")?;
        }
    }
    output::print(format_args!("{text}targets:\n  {}\n", targets.join(" ")))?;
    Ok(Outcome::Right)
}
