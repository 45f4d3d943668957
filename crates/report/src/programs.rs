//! The programs that were run: time, size and executed instructions against stock clang.

use indexmap::IndexMap;
use ralab_experiment::{Execution, InputRecord, ProgramRow, Results, TimeRatio};

use crate::number::{counted, ratio};
use crate::table::{Cell, Row, Table, slug};

pub(crate) type Quantity = fn(&Execution) -> Option<u64>;

pub(crate) const QUANTITIES: [(&str, Quantity); 5] = [
    ("Code bytes", |it| Some(it.code_bytes)),
    ("Instructions", |it| it.instructions),
    ("Data references", |it| it.data_references),
    ("Loads", |it| it.loads),
    ("Stores", |it| it.stores),
];

/// The programs of an experiment, by build.
pub(crate) struct Programs<'a> {
    pub results: &'a Results,
    pub lines: Vec<BuildLine<'a>>,
}

/// One build, over the programs that are reported together.
pub(crate) struct BuildLine<'a> {
    pub set: Set<'a>,
    pub label: String,
    pub is_reference: bool,
    /// Each program's row, with the one that it is compared with.
    pub rows: Vec<(&'a ProgramRow, Option<&'a ProgramRow>)>,
}

/// Held-out programs are never averaged with those that were tuned on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Set<'a> {
    target: &'a str,
    profile: bool,
    pub is_held_out: bool,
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
                    "no difference" => ", which is within the noise",
                    _ => "",
                };
                let interval = Cell::interval(Some(time.interval)).text;
                figures.push(format!("running time {} ({interval}{verdict})", ratio(time.mean)));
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
        self.sets().filter_map(sentence).collect()
    }

    /// What the figures of [`finding`](Self::finding) mean.
    pub fn how_to_read(&self) -> Option<String> {
        let reference = &self.lines.iter().find(|it| it.is_reference)?.label;
        let mut text = format!(
            "Each figure of the programs is a ratio to the build by {reference}, averaged over them \
             geometrically: 0.980 means 2% less, and lower is better."
        );
        if self.lines.iter().any(|line| line.time().is_some()) {
            text += " A time's 95% interval is over code layouts, so it says how well the mean of \
                     these programs is known, and nothing of others.";
        }
        if self.lines.iter().any(|line| line.set.is_held_out) {
            text += " Held-out programs are those that nothing was tuned on.";
        }
        Some(text)
    }

    /// The builds of each set of programs.
    pub fn sets(&self) -> impl Iterator<Item = &[BuildLine<'a>]> {
        self.lines.chunk_by(|a, b| a.set == b.set)
    }

    /// The geometric means.
    pub fn summary(&self) -> Option<Table> {
        let columns =
            ["Target", "Programs", "Build", "Ran right", "Time", "95% interval", "Verdict"];
        let mut table = Table::new(
            "programs".to_owned(),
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
        table.is_prominent = true;
        table.drop_empty_columns();
        (!table.rows.is_empty()).then_some(table)
    }

    /// A table for each set of programs, with a row for each program and build.
    pub fn details(&self) -> Vec<Table> {
        self.sets().map(|lines| self.each_program(lines)).collect()
    }

    fn each_program(&self, lines: &[BuildLine<'_>]) -> Table {
        let set = lines[0].set;
        let kind = if set.is_held_out { "held-out program" } else { "program" };
        let title = format!("Each {kind} for {}, over the reference build", set.setting());
        let columns = ["Program", "Build", "Time", "95% interval", "Verdict", "Control's interval"];
        let amounts = ["Reference's code bytes", "Reference's instructions", "Status"];
        let columns = columns.into_iter().chain(QUANTITIES.map(|it| it.0)).chain(amounts);
        let mut table = Table::new(slug(&format!("each {kind} {}", set.setting())), title, columns);
        let rows = lines.iter().flat_map(|line| line.rows.iter().map(move |it| (line, it)));
        // The reference is in the columns of the others, unless it has failed or is alone.
        let is_shown = |line: &BuildLine<'_>, row: &ProgramRow| {
            !line.is_reference || row.execution.is_none() || lines.len() == 1
        };
        let mut rows: Vec<_> = rows.filter(|(line, (row, _))| is_shown(line, row)).collect();
        rows.sort_by_key(|(_, (row, _))| row.input);
        for (line, &(row, reference)) in rows {
            let (ours, theirs) =
                (row.execution.as_ref(), reference.and_then(|it| it.execution.as_ref()));
            let control = TimeRatio::of(theirs);
            let mut cells = vec![Cell::text(&self.results.inputs[row.input].program)];
            cells.push(Cell::text(&line.label));
            cells.extend(time_cells(TimeRatio::of(ours), control, line.is_reference));
            cells.push(Cell::interval(control.map(|it| it.interval)));
            cells.extend(QUANTITIES.map(|(_, it)| Cell::ratio(quotient(it, ours.zip(theirs)))));
            let amount =
                |quantity: Quantity| Cell::amount(theirs.and_then(quantity).map(|it| it as f64));
            cells.extend([amount(QUANTITIES[0].1), amount(QUANTITIES[1].1)]);
            cells.push(Cell::text(row.status.name()));
            table.rows.push(Row { has_failed: row.status.is_failure(), ..Row::plain(cells) });
        }
        table.is_prominent = true;
        table.drop_empty_columns();
        if let Some(build) = table.remove_if_uniform("Build") {
            table.note = format!("The build is {build}.");
        }
        table
    }
}

impl BuildLine<'_> {
    /// The programs that ran right on both sides.
    fn pairs(&self) -> impl Iterator<Item = (&Execution, &Execution)> {
        self.rows.iter().filter_map(|&(row, reference)| {
            row.execution.as_ref().zip(reference?.execution.as_ref())
        })
    }

    /// Whether it ran every program that the reference did. Only then do the means of builds compare.
    pub fn is_whole(&self) -> bool {
        let references = self.rows.iter().filter_map(|it| it.1);
        self.pairs().count() == references.filter(|it| it.execution.is_some()).count()
    }

    /// Only if every pair has the quantity, so that all columns are over the same programs.
    pub fn mean(&self, quantity: Quantity) -> Option<f64> {
        let logarithms = self.pairs().map(|pair| Some(quotient(quantity, Some(pair))?.ln()));
        let logarithms: Vec<_> = logarithms.collect::<Option<_>>()?;
        Some((logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
            .filter(|it| it.is_finite())
    }

    pub fn time(&self) -> Option<TimeRatio> {
        TimeRatio::of(self.pairs().map(|it| it.0))
    }
}

impl Set<'_> {
    pub fn setting(&self) -> String {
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
    [
        Cell::ratio(time.map(|it| it.mean)),
        Cell::interval(time.map(|it| it.interval)),
        Cell::text(time.map_or("-", verdict)),
    ]
}

/// A quantity of one build over that of another, if both have it.
pub(crate) fn quotient(quantity: Quantity, pair: Option<(&Execution, &Execution)>) -> Option<f64> {
    let (ours, theirs) = pair?;
    Some(quantity(ours)? as f64 / quantity(theirs)? as f64)
}

fn verdict(time: TimeRatio, control: Option<TimeRatio>) -> &'static str {
    match control.is_some_and(|control| time.stands_out_from(&control)) {
        false => "no difference",
        true if time.mean < 1.0 => "faster",
        true => "slower",
    }
}
