//! The report as one HTML page, and its summary as Markdown.

use std::path::Path;

use askama::Template;
use ralab_experiment::{Error, Results, Row, Status, llvm_pass, shell_word};

use crate::plots::Figure;
use crate::table::{Table, markdown as escaped};
use crate::{Highlight, Report, number};

pub(crate) struct Content<'a> {
    pub figures: &'a [Figure],
    /// The SVG of each figure.
    pub drawn: &'a [String],
    pub main: &'a [Table],
    pub rest: &'a [Table],
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    results: &'a Results,
    finding: Vec<String>,
    content: Content<'a>,
    /// How many of the main tables are shown open.
    open_tables: usize,
    subject: &'a str,
    baseline: &'a str,
    setting: String,
    extremes: [(&'static str, Vec<Extreme<'a>>); 2],
}

/// A line of the wins or of the losses.
struct Extreme<'a> {
    function: &'a str,
    file: &'a str,
    values: [String; 3],
    page: Option<String>,
    /// The least value that one of ralab's own allocators reached, and its configuration.
    best: Option<(String, String)>,
    commands: String,
}

pub(crate) fn html(
    report: &Report<'_>,
    content: Content<'_>,
    highlights: &[Highlight<'_>],
    folder: &Path,
) -> Result<String, Error> {
    let (results, main) = (report.results, report.overall.first());
    let extremes = |are_wins: bool| {
        let chosen = highlights.iter().filter(|it| (it.ratio() < 1.0) == are_wins);
        chosen.map(|it| extreme(results, it, folder)).collect()
    };
    let has_failure_table = results.has_failures();
    let page = Page {
        results,
        finding: report.finding(),
        content,
        open_tables: report.overall.len()
            + usize::from(has_failure_table)
            + usize::from(!results.programs.is_empty()),
        subject: main.and_then(|it| it.subject()).map_or("", |line| &line.label),
        baseline: main.map_or("", |it| &it.baseline().label),
        setting: main.map(|it| it.setting()).unwrap_or_default(),
        extremes: [("wins", extremes(true)), ("losses", extremes(false))],
    };
    page.render().map_err(Error::new)
}

fn extreme<'a>(results: &'a Results, highlight: &Highlight<'a>, folder: &Path) -> Extreme<'a> {
    let (file, function) =
        (&results.inputs[highlight.subject.input].file, &highlight.subject.function);
    let mut words = [file, "--function", function].map(str::to_owned).to_vec();
    words.extend(results.provenance.path.iter().flat_map(|it| ["--experiment".into(), it.clone()]));
    words.extend(results.configurations[highlight.subject.configuration].flags());
    words.extend([
        "--against".into(),
        results.configurations[highlight.baseline.configuration].label(),
    ]);
    let arguments = words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ");
    let mut commands = format!("ralab view {arguments}");
    if highlight.ratio() > 1.0 {
        let measure = results.measure.name();
        commands += &format!("\nralab reduce {arguments} --measure {measure} -o reduced.mir");
    }
    let (subject, baseline) = highlight.values;
    Extreme {
        function,
        file,
        values: [
            number::amount(subject),
            number::amount(baseline),
            number::ratio(highlight.ratio()),
        ],
        page: Some(highlight.page()).filter(|page| folder.join(page).is_file()),
        best: best_of_ours(results, highlight.subject),
        commands,
    }
}

/// The best checked allocation of a row's function by an allocator of ralab's, under the same budget.
/// Where it beats a loss, the loss was avoidable.
fn best_of_ours(results: &Results, row: &Row) -> Option<(String, String)> {
    let own = &results.configurations[row.configuration];
    own.allocator.as_ref()?;
    let candidates = results.rows.iter().filter_map(|other| {
        let configuration = &results.configurations[other.configuration];
        let allocator = configuration.allocator.as_ref()?;
        let counts = (other.input, other.position, other.status)
            == (row.input, row.position, Status::Ok)
            && configuration.budget == own.budget
            && llvm_pass(allocator).is_none()
            && allocator.name != "regalloc2";
        Some((other.measures.as_ref().filter(|_| counts)?[results.measure], configuration))
    });
    let (value, configuration) = candidates.min_by(|a, b| a.0.total_cmp(&b.0))?;
    Some((number::amount(value), configuration.label()))
}

pub(crate) fn markdown(report: &Report<'_>, tables: &[Table], figures: &[Figure]) -> String {
    let results = report.results;
    let mut parts = vec![format!("# {}\n", escaped(&results.name))];
    parts.extend((!results.description.is_empty()).then(|| escaped(&results.description) + "\n"));
    parts.push(report.finding().iter().map(|it| format!("- {}\n", escaped(it))).collect());
    let provenance = &results.provenance;
    parts.push(format!(
        "Made by ralab {} with:\n\n    {}\n",
        provenance.version,
        provenance.command()
    ));
    parts.extend(
        figures.iter().map(|it| format!("![{}](plots/{}.svg)\n", escaped(&it.title), it.name)),
    );
    parts.extend(tables.iter().map(Table::as_markdown));
    parts.join("\n")
}
