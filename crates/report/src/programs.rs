//! The programs that were run: time, size and executed instructions against stock clang.

use indexmap::IndexMap;
use ralab_experiment::{Execution, InputRecord, ProgramRow, Results, TimeRatio, correlation};

use crate::number::{capitalised, counted, ratio};
use crate::table::{Cell, Row, Table};

type Quantity = fn(&Execution) -> Option<u64>;

const QUANTITIES: [(&str, Quantity); 5] = [
    ("Code bytes", |it| Some(it.code_bytes)),
    ("Instructions", |it| it.instructions),
    ("Data references", |it| it.data_references),
    ("Loads", |it| it.loads),
    ("Stores", |it| it.stores),
];

/// The programs of an experiment, by build.
pub(crate) struct Programs<'a> {
    results: &'a Results,
    lines: Vec<BuildLine<'a>>,
}

/// One build, over the programs that are reported together.
struct BuildLine<'a> {
    set: Set<'a>,
    label: String,
    is_reference: bool,
    /// Each program's row, with the one that it is compared with.
    rows: Vec<(&'a ProgramRow, Option<&'a ProgramRow>)>,
}

/// Held-out programs are never averaged with those that were tuned on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Set<'a> {
    target: &'a str,
    profile: bool,
    is_held_out: bool,
}

impl<'a> Programs<'a> {
    pub fn new(results: &'a Results) -> Programs<'a> {
        let mut sets = IndexMap::<_, IndexMap<_, Vec<_>>>::new();
        for rows in results.programs.chunk_by(|a, b| (a.input, a.profile) == (b.input, b.profile)) {
            // Format 1 has no row of clang's.
            let baseline = rows.iter().find(|it| it.configuration == Some(results.baseline));
            let reference = rows.iter().find(|it| it.is_reference()).or(baseline);
            let InputRecord { target, held_out, .. } = &results.inputs[rows[0].input];
            let set = Set { target, profile: rows[0].profile, is_held_out: *held_out };
            for row in rows {
                let is_reference = reference.is_some_and(|it| std::ptr::eq(it, row));
                let line = (label(results, row), is_reference);
                sets.entry(set).or_default().entry(line).or_default().push((row, reference));
            }
        }
        sets.sort_by_key(|set, _| {
            (set.target != "x86-64", set.target, set.profile, set.is_held_out)
        });
        let lines = sets.into_iter().flat_map(|(set, lines)| {
            lines.into_iter().map(move |((label, is_reference), rows)| BuildLine {
                set,
                label,
                is_reference,
                rows,
            })
        });
        Programs { results, lines: lines.collect() }
    }

    /// A sentence for each set of programs, on the experiment's subject or else its first build.
    pub fn finding(&self) -> Vec<String> {
        let sentence = |lines: &[BuildLine<'_>]| {
            let mut others = lines.iter().filter(|it| !it.is_reference);
            let is_subject = |it: &&BuildLine<'_>| {
                self.results.subject.is_some() && it.rows[0].0.configuration == self.results.subject
            };
            let line = others.clone().find(is_subject).or_else(|| others.next())?;
            let reference = lines.iter().find(|it| it.is_reference)?;
            let mut figures = Vec::new();
            if let Some(time) = line.time() {
                let verdict = match verdict(time, reference.time()) {
                    "no difference" => ", which is no difference",
                    _ => "",
                };
                figures.push(format!(
                    "running time {} ({}{verdict})",
                    ratio(time.mean),
                    interval(time)
                ));
            }
            figures.extend(line.mean(QUANTITIES[0].1).map(|it| format!("code size {}", ratio(it))));
            figures.extend(
                line.mean(QUANTITIES[1].1).map(|it| format!("executed instructions {}", ratio(it))),
            );
            let (ran, all) = (line.pairs().count(), line.rows.len());
            let programs =
                counted(all, if line.set.is_held_out { "held-out program" } else { "program" });
            let programs = if ran == all { programs } else { format!("ONLY {ran} of {programs}") };
            let figures =
                if figures.is_empty() { "no figures".to_owned() } else { figures.join(", ") };
            Some(format!(
                "On {programs} for {}, {} over {} has {figures}.",
                line.set.setting(),
                line.label,
                reference.label
            ))
        };
        self.lines.chunk_by(|a, b| a.set == b.set).filter_map(sentence).collect()
    }

    /// The geometric means.
    pub fn summary(&self) -> Option<Table> {
        let columns =
            ["Target", "Programs", "Build", "Ran right", "Time", "95% interval", "Verdict"];
        let mut table = Table::new(
            "Programs, over the reference build".to_owned(),
            columns.into_iter().chain(QUANTITIES.map(|it| it.0)),
        );
        table.note = "Geometric means of ratios; below 1 is better. Instructions, loads and stores are \
            those executed. The reference's own time is the control: the same build in other layouts. \
            A time whose interval meets 1 or the control's is no difference."
            .to_owned();
        for line in &self.lines {
            let control = self
                .lines
                .iter()
                .find(|it| it.set == line.set && it.is_reference)
                .and_then(BuildLine::time);
            let (ran, kind) =
                (line.pairs().count(), if line.set.is_held_out { "held out" } else { "tuning" });
            let mut cells =
                [&line.set.setting(), kind, &line.label, &format!("{ran} of {}", line.rows.len())]
                    .map(Cell::text)
                    .to_vec();
            cells.extend(time_cells(line.time(), control, line.is_reference));
            cells.extend(QUANTITIES.map(|(_, quantity)| Cell::ratio(line.mean(quantity))));
            let has_failed = line.rows.iter().any(|(row, _)| row.status.is_failure());
            table.rows.push(Row { cells, is_baseline: line.is_reference, has_failed });
        }
        (!table.rows.is_empty()).then_some(table)
    }

    /// A row for each build of each program.
    pub fn details(&self) -> Option<Table> {
        let columns = ["Target", "Program", "Build", "Status", "Time", "95% interval", "Verdict"];
        let amounts = QUANTITIES[..3].iter().flat_map(|it| [it.0, "Ratio"]);
        let mut table = Table::new("Each program".to_owned(), columns.into_iter().chain(amounts));
        let mut rows: Vec<_> =
            self.lines.iter().flat_map(|line| line.rows.iter().map(move |it| (line, it))).collect();
        rows.sort_by_key(|(_, (row, _))| (row.input, row.profile));
        for (line, &(row, reference)) in rows {
            let input = &self.results.inputs[row.input];
            let name =
                format!("{}{}", input.program, if input.held_out { " (held out)" } else { "" });
            let mut cells = [&line.set.setting(), &name, &line.label, row.status.name()]
                .map(Cell::text)
                .to_vec();
            let (ours, theirs) =
                (row.execution.as_ref(), reference.and_then(|it| it.execution.as_ref()));
            cells.extend(time_cells(TimeRatio::of(ours), TimeRatio::of(theirs), line.is_reference));
            for (_, quantity) in &QUANTITIES[..3] {
                let [ours, theirs] =
                    [ours, theirs].map(|it| it.and_then(quantity).map(|it| it as f64));
                cells.extend([
                    Cell::amount(ours),
                    Cell::ratio(ours.zip(theirs).map(|(a, b)| a / b)),
                ]);
            }
            table.rows.push(Row {
                cells,
                is_baseline: line.is_reference,
                has_failed: row.status.is_failure(),
            });
        }
        (!table.rows.is_empty()).then_some(table)
    }

    /// How well each static measure foretells what was executed, and the time. Only the plug-in
    /// takes static measures, so both sides of each pair are configurations.
    pub fn predictions(&self) -> Option<Table> {
        let results = self.results;
        let mut pairs = Vec::new();
        for rows in results.programs.chunk_by(|a, b| (a.input, a.profile) == (b.input, b.profile)) {
            let (baseline, others): (Vec<_>, Vec<_>) =
                (rows.iter().filter(|it| it.configuration.is_some()))
                    .partition(|it| it.configuration == Some(results.baseline));
            let baseline = baseline.first().and_then(|it| it.execution.as_ref());
            pairs.extend(others.iter().filter_map(|it| it.execution.as_ref().zip(baseline)));
        }
        type Reading<'f> = &'f dyn Fn(&Execution) -> Option<f64>;
        let correlate = |x: Reading<'_>, y: Reading<'_>| {
            let change = |value: Reading<'_>, (a, b): (&Execution, &Execution)| {
                Some((value(a)? / value(b)?).ln()).filter(|it| it.is_finite())
            };
            let changes: Vec<_> =
                pairs.iter().filter_map(|&it| change(x, it).zip(change(y, it))).collect();
            Cell::ratio(correlation(&changes))
        };
        let row = |title: &str, x: Reading<'_>| {
            let counts =
                [1, 3, 4].map(|at| correlate(x, &|it| QUANTITIES[at].1(it).map(|it| it as f64)));
            let time = correlate(x, &|it| Some(TimeRatio::of([it])?.mean));
            Row::plain(
                [Cell::text(capitalised(title))].into_iter().chain(counts).chain([time]).collect(),
            )
        };
        let columns = [
            "Static measure",
            "Executed instructions",
            "Executed loads",
            "Executed stores",
            "Time",
        ];
        let mut table = Table::new("How well static measures predict".to_owned(), columns);
        table.note = format!(
            "Pearson's correlation between the logarithms of ratios to {}, over {} of programs. 1 is a \
             perfect prediction, and 0 none. A static measure is summed over a program's functions.",
            results.configurations[results.baseline].label(),
            counted(pairs.len(), "build")
        );
        for (key, title) in Execution::STATIC_MEASURES {
            table.rows.push(row(title, &|it| it.statics.get(key).copied()));
        }
        table.rows.retain(|row| row.cells.iter().any(|cell| cell.value.is_some()));
        let has_statics = !table.rows.is_empty();
        table.rows.push(row("code bytes", &|it| Some(it.code_bytes as f64)));
        has_statics.then_some(table)
    }
}

impl BuildLine<'_> {
    /// The programs that ran right on both sides.
    fn pairs(&self) -> impl Iterator<Item = (&Execution, &Execution)> {
        self.rows.iter().filter_map(|&(row, reference)| {
            row.execution.as_ref().zip(reference?.execution.as_ref())
        })
    }

    /// Only if every one of those has the quantity, so that all columns are over the same programs.
    fn mean(&self, quantity: Quantity) -> Option<f64> {
        let logarithms =
            self.pairs().map(|(a, b)| Some((quantity(a)? as f64 / quantity(b)? as f64).ln()));
        let logarithms: Vec<_> = logarithms.collect::<Option<_>>()?;
        Some((logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
            .filter(|it| it.is_finite())
    }

    fn time(&self) -> Option<TimeRatio> {
        TimeRatio::of(self.pairs().map(|it| it.0))
    }
}

impl Set<'_> {
    fn setting(&self) -> String {
        format!("{}{}", self.target, if self.profile { " with a profile" } else { "" })
    }
}

/// The name of the way that a program was built.
pub(crate) fn label(results: &Results, row: &ProgramRow) -> String {
    match row.configuration.map(|it| &results.configurations[it]) {
        Some(it) if it.budget == Default::default() => it.label(),
        Some(it) => format!("{}, with {}", it.label(), it.budget),
        None => row.compiler.clone().unwrap_or_default(),
    }
}

fn time_cells(time: Option<TimeRatio>, control: Option<TimeRatio>, is_control: bool) -> [Cell; 3] {
    let verdict = |time| if is_control { "control" } else { verdict(time, control) };
    let [interval, verdict] =
        time.map_or(["-".to_owned(), "-".to_owned()], |it| [interval(it), verdict(it).to_owned()]);
    [Cell::ratio(time.map(|it| it.mean)), Cell::text(interval), Cell::text(verdict)]
}

fn interval(time: TimeRatio) -> String {
    format!("{} to {}", ratio(time.interval.0), ratio(time.interval.1))
}

fn verdict(time: TimeRatio, control: Option<TimeRatio>) -> &'static str {
    match control.is_some_and(|control| time.stands_out_from(&control)) {
        false => "no difference",
        true if time.mean < 1.0 => "faster",
        true => "slower",
    }
}
