//! Tables, plots and pages, from stored rows.
//!
//! A [`Report`] compares the configurations of some [`Results`] once, and shows the outcome as
//! text, Markdown, LaTeX, SVG, PNG and HTML. [`view`] draws one function.
//!
//! This crate runs no strategy. Every name that it shows is untrusted text, and is escaped where
//! the format is written.
//!
//! It is internal to ralab: the stable interface is that of the crate `ralab`.

mod comparison;
mod details;
mod finding;
mod number;
mod page;
mod plots;
mod programs;
mod summary;
mod table;
mod view;

use std::fs;
use std::path::Path;

use ralab_experiment::{Error, Results, write_atomically};
use rayon::prelude::*;

use crate::comparison::Comparison;
pub use crate::finding::Highlight;
use crate::programs::Programs;
pub use crate::summary::measures_as_text;
use crate::table::Table;
pub use crate::view::view;

/// Makes the page that a win or a loss links to.
pub type DrawView<'a> = dyn Fn(&Highlight<'_>) -> Result<String, Error> + Sync + 'a;

/// The comparisons of one experiment.
pub struct Report<'a> {
    results: &'a Results,
    /// One for each budget, over the whole corpus. The first has the experiment's baseline. There
    /// are none if programs were only built and run.
    overall: Vec<Comparison<'a>>,
    /// For each budget, one for each target.
    by_target: Vec<Vec<Comparison<'a>>>,
    /// For each budget, one for each program.
    by_program: Vec<Vec<Comparison<'a>>>,
    programs: Programs<'a>,
}

impl<'a> Report<'a> {
    /// Works out the statistics.
    pub fn new(results: &'a Results) -> Report<'a> {
        let mut groups = ralab_experiment::statistics::groups(results);
        groups.retain(|_| !results.rows.is_empty() || results.programs.is_empty());
        let split = |key| groups.iter().map(|it| Comparison::split(results, it, key)).collect();
        Report {
            results,
            overall: groups.iter().map(|group| Comparison::overall(results, group)).collect(),
            by_target: split(|input| &input.target),
            by_program: split(|input| &input.program),
            programs: Programs::new(results),
        }
    }

    /// The finding and a table for each budget, for a terminal.
    pub fn as_text(&self) -> String {
        let mut tables: Vec<_> = self.overall.iter().map(summary::in_brief).collect();
        tables
            .extend(self.programs.summary().into_iter().chain(details::failures(self.results, 10)));
        let tables: Vec<_> = tables.iter().map(Table::as_text).collect();
        format!("{}\n{}\n", tables.join("\n"), self.finding().join("\n"))
    }

    /// Writes `report.html`, `summary.md`, `tables.md`, `tables.tex` and `plots/`. With `draw` it
    /// also makes `views/`; without, it links to the pages that are there.
    pub fn write(&self, folder: &Path, draw: Option<&DrawView<'_>>) -> Result<(), Error> {
        let write =
            |name: &str, text: String| write_atomically(&folder.join(name), text.as_bytes());
        let highlights = self.highlights();
        let mut views = Vec::new();
        if let Some(draw) = draw {
            remove_ours(&folder.join("views"), Highlight::is_page_name)?;
            views.par_extend(highlights.par_iter().map(|it| write(&it.page(), draw(it)?)));
        }
        remove_ours(&folder.join("plots"), plots::is_plot_name)?;
        let figures = plots::figures(self);
        let drawn = figures.par_iter().map(|figure| figure.write(&folder.join("plots")));
        let drawn = drawn.collect::<Result<Vec<_>, _>>()?;
        let (main, rest) = (self.main_tables(), self.further_tables());
        let all = || main.iter().chain(&rest);
        write("tables.md", all().map(Table::as_markdown).collect::<Vec<_>>().join("\n"))?;
        write("tables.tex", all().map(Table::as_latex).collect::<Vec<_>>().join("\n"))?;
        write("summary.md", page::markdown(self, &main, &figures))?;
        let content = page::Content { figures: &figures, drawn: &drawn, main: &main, rest: &rest };
        write("report.html", page::html(self, content, &highlights, folder)?)?;
        // A view that cannot be drawn is reported, but does not cost the rest.
        views.into_iter().collect()
    }

    fn main_tables(&self) -> Vec<Table> {
        let mut tables = Vec::from_iter(self.programs.summary());
        tables.extend(self.overall.iter().map(summary::ratios));
        tables.extend(details::failures(self.results, 100));
        tables.extend(self.by_target.iter().filter_map(|it| summary::by_part(it, "Target")));
        tables.extend(self.overall.iter().map(summary::totals));
        tables.extend(self.overall.iter().flat_map(details::gaps));
        tables.extend(self.programs.details().into_iter().chain(self.programs.predictions()));
        tables
    }

    fn further_tables(&self) -> Vec<Table> {
        let mut tables: Vec<_> = self.overall.iter().map(summary::other_ratios).collect();
        tables.extend(self.overall.iter().filter_map(summary::cost_terms));
        tables.extend(self.by_program.iter().filter_map(|it| summary::by_part(it, "Program")));
        tables
    }
}

/// Removes what an earlier report left in a folder, and nothing else.
fn remove_ours(folder: &Path, is_ours: fn(&str) -> bool) -> Result<(), Error> {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(is_ours) {
            fs::remove_file(entry.path()).map_err(|cause| Error::in_file(entry.path(), cause))?;
        }
    }
    Ok(())
}
