//! `ralab report`.

use std::path::{Path, PathBuf};

use ralab_experiment::{FolderLock, Registry, Results};
use ralab_report::{DrawView, Report};

use super::{Fallible, Outcome};
use crate::output;

/// Redraw the tables, plots and report from stored rows
#[derive(clap::Args)]
#[command(after_help = "Example:
  ralab report out/quick")]
pub struct Arguments {
    /// A folder that holds results.json
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(arguments: Arguments, _: &Registry) -> Fallible {
    let results = Results::load(&arguments.folder)?;
    let _lock = FolderLock::take(&arguments.folder)?;
    publish(&results, &arguments.folder, None)
}

/// Writes the report, prints its summary, and fails if a row did.
pub(super) fn publish(results: &Results, folder: &Path, draw: Option<&DrawView<'_>>) -> Fallible {
    let report = Report::new(results);
    report.write(folder, draw)?;
    let page = folder.join("report.html");
    output::print(format_args!("{}\nThe report is {}\n", report.as_text(), page.display()))?;
    Ok(Outcome::failed_if(results.has_failures()))
}
