//! The tables that only some experiments have: gaps to the optimum, programs run, and failures.

use indexmap::IndexSet;
use ralab_experiment::statistics::Problem;
use ralab_experiment::{Execution, ProgramRow, Results};

use crate::comparison::{Comparison, Line};
use crate::number::counted;
use crate::table::{Cell, Row, Table};
use crate::{Report, summary};

/// A table for each solver in a comparison.
pub(crate) fn gaps(comparison: &Comparison<'_>) -> Vec<Table> {
    let mut tables = Vec::new();
    for problem in [Problem::Coalescing, Problem::Spilling] {
        for solver in distinct(problem, comparison.lines.iter()) {
            tables.extend(gap_table(comparison, problem, solver));
        }
    }
    tables
}

/// Lines that differ only in their allocator have the same answer to the coalescing problem.
fn distinct<'a, 'r: 'a>(
    problem: Problem,
    lines: impl Iterator<Item = &'a Line<'r>>,
) -> impl Iterator<Item = &'a Line<'r>> {
    let mut seen = IndexSet::new();
    lines.filter(move |line| seen.insert(label_for(problem, line)))
}

fn label_for(problem: Problem, line: &Line<'_>) -> String {
    let mut configuration = line.configuration.clone();
    configuration.allocator.take_if(|_| problem == Problem::Coalescing);
    configuration.label()
}

fn gap_table(comparison: &Comparison<'_>, problem: Problem, solver: &Line<'_>) -> Option<Table> {
    let bounds: Vec<_> = solver.pairs.iter().filter_map(|it| problem.bound(it.subject)).collect();
    let models: IndexSet<_> = bounds.iter().map(|it| it.model.trim_end_matches('.')).collect();
    let quantity = match problem {
        Problem::Coalescing => "Weighted moves between virtual registers after coalescing",
        _ => "Cost of spills and reloads",
    };
    let (name, setting) = (label_for(problem, solver), comparison.setting());
    let title = format!("{quantity}, against the bound of {name}, with {setting}");
    let columns = [
        "Configuration",
        "Total",
        "Bound",
        "Ratio",
        "Of totals",
        "At the bound",
        "Below it",
        "Functions",
        "Status",
    ];
    let mut table = Table::new(title, columns);
    table.note = format!(
        "The bound is proved to be the optimum for {} of {}. Its model: {}. A strategy with means \
         outside the model can be below it.",
        bounds.iter().filter(|bound| bound.optimal).count(),
        counted(bounds.len(), "function"),
        models.into_iter().collect::<Vec<_>>().join("; "),
    );
    let rivals = comparison
        .lines
        .iter()
        .filter(|it| problem.is_shared(solver.configuration, it.configuration));
    for line in distinct(problem, rivals) {
        let gap = problem.gap(&comparison.sample.pairs(line.index, solver.index));
        let gap = gap.as_ref();
        let cells = [
            Cell::text(label_for(problem, line)),
            Cell::amount(gap.map(|it| it.total)),
            Cell::amount(gap.map(|it| it.baseline_total)),
            Cell::ratio(gap.map(|it| it.mean)),
            Cell::ratio(gap.and_then(|it| it.of_totals())),
            Cell::amount(gap.map(|it| it.ties as f64)),
            Cell::amount(gap.map(|it| it.wins as f64)),
            Cell::count(gap.map_or(0, |it| it.functions())),
            Cell::text(line.status()),
        ];
        table.rows.push(summary::row(line, cells));
    }
    (!bounds.is_empty()).then_some(table)
}

/// For each budget, the programs that were run.
pub(crate) fn programs(report: &Report<'_>) -> Vec<Table> {
    let tables = report.overall.iter().map(program_table);
    tables.filter(|table| !table.rows.is_empty()).collect()
}

fn program_table(comparison: &Comparison<'_>) -> Table {
    const QUANTITIES: [fn(Execution) -> Option<u64>; 3] =
        [|it| Some(it.code_bytes), |it| it.instructions, |it| it.data_references];
    let (results, baseline) = (comparison.results, comparison.baseline());
    let title = format!("Programs run, against {}, with {}", baseline.label, comparison.setting());
    let columns = [
        "Target",
        "Program",
        "Configuration",
        "Code bytes",
        "Ratio",
        "Instructions",
        "Ratio",
        "Data references",
        "Ratio",
        "Status",
    ];
    let mut table = Table::new(title, columns);
    for rows in results.programs.chunk_by(|a, b| a.input == b.input) {
        let row_of = |line: &Line<'_>| rows.iter().find(|row| row.configuration == line.index);
        for (line, row) in comparison.lines.iter().filter_map(|line| Some((line, row_of(line)?))) {
            let input = &results.inputs[row.input];
            let mut cells = [&input.target, &input.program, &line.label].map(Cell::text).to_vec();
            for quantity in QUANTITIES {
                let value = |row: &ProgramRow| row.execution.and_then(quantity).map(|it| it as f64);
                let ratio = value(row).zip(row_of(baseline).and_then(value)).map(|(a, b)| a / b);
                cells.extend([Cell::amount(value(row)), Cell::ratio(ratio)]);
            }
            cells.push(Cell::text(row.status.name()));
            let has_failed = row.status.is_failure();
            table.rows.push(Row { cells, is_baseline: line.is_baseline, has_failed });
        }
    }
    table
}

/// The first `limit` rows that failed, if any did.
pub(crate) fn failures(results: &Results, limit: usize) -> Option<Table> {
    let functions = results
        .rows
        .iter()
        .map(|it| (it.status, it.input, it.configuration, it.function.as_str(), &it.detail));
    let programs = results
        .programs
        .iter()
        .map(|it| (it.status, it.input, it.configuration, "(the program)", &it.detail));
    let mut failed: Vec<_> = functions.chain(programs).filter(|it| it.0.is_failure()).collect();
    failed.sort_by_key(|it| it.0);
    let shown =
        if failed.len() > limit { format!("; these are the first {limit}") } else { String::new() };
    let title = format!("{} failed{shown}", counted(failed.len(), "row"));
    let mut table = Table::new(title, ["Status", "File", "Function", "Configuration", "Cause"]);
    for &(status, input, configuration, function, detail) in failed.iter().take(limit) {
        let configuration = &results.configurations[configuration];
        let label = format!("{}, with {}", configuration.label(), configuration.budget);
        let cause = detail.lines().next().unwrap_or_default();
        let cells = [status.name(), &results.inputs[input].file, function, &label, cause];
        table.rows.push(Row { has_failed: true, ..Row::plain(cells.map(Cell::text).into()) });
    }
    (!failed.is_empty()).then_some(table)
}
