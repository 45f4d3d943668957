//! The figures of the programs that were run.

use indexmap::IndexSet;
use ralab_experiment::TimeRatio;

use super::axis::Axis;
use super::figure::{Figure, Key, Mark, Panel};
use super::style::{MUTED, PALETTE, Style};
use crate::predictions::{Predictions, Reading};
use crate::programs::{BuildLine, Programs, QUANTITIES, Quantity, quotient};

/// What each panel of a set shows. With no quantity it is the time.
const PANELS: [(&str, Option<Quantity>); 3] = [
    ("running time", None),
    ("code size", Some(QUANTITIES[0].1)),
    ("executed instructions", Some(QUANTITIES[1].1)),
];

/// A ratio, and its interval if it has one.
type Estimate = (f64, Option<(f64, f64)>);

/// A row for each program, and one for the mean of each set.
pub(super) fn ratios(programs: &Programs<'_>) -> Option<Figure> {
    let reference = &programs.lines.iter().find(|line| line.is_reference)?.label;
    let builds = programs.lines.iter().filter(|line| !line.is_reference);
    let builds: IndexSet<_> = builds.map(|line| line.label.as_str()).collect();
    let control = Style { is_filled: false, ..Style::plain(MUTED) };
    let style = |line: &BuildLine<'_>| match builds.get_index_of(line.label.as_str()) {
        Some(number) if !line.is_reference => Style { dash: None, ..Style::numbered(number) },
        _ => control,
    };
    let is_timed = programs.lines.iter().any(|line| line.time().is_some());
    let mut note = "Lower is better. Means are geometric.".to_owned();
    if is_timed {
        note += " Times have their 95% intervals over code layouts. The control is the reference \
                 timed against itself.";
    }
    if programs.lines.iter().any(|line| !line.is_whole()) {
        note += " A build that lacks a program has no mean.";
    }
    let mut figure = Figure::new(format!("Whole programs against {reference}"), note);
    for lines in programs.sets() {
        figure.panels.extend(PANELS.map(|(title, it)| panel(programs, lines, title, it, &style)));
    }
    // One kind of panel has one scale, so that the sets can be compared by eye.
    for kind in 0..PANELS.len() {
        let alike = figure.panels.iter().skip(kind).step_by(PANELS.len());
        let points = alike.flat_map(|panel| &panel.marks).flat_map(Mark::points);
        let x = Axis::logarithmic("ratio", points.map(|point| point.0));
        figure.panels.iter_mut().skip(kind).step_by(PANELS.len()).for_each(|it| it.x = x.clone());
    }
    let key = |label: String, style| Key { label, style, has_line: is_timed };
    let solid = |number| Style { dash: None, ..Style::numbered(number) };
    figure.legend = builds.iter().enumerate().map(|(at, &it)| key(it.into(), solid(at))).collect();
    figure.legend.extend(is_timed.then(|| key("control".to_owned(), control)));
    figure.marks_per_row = figure.legend.len();
    Some(figure)
}

fn panel(
    programs: &Programs<'_>,
    lines: &[BuildLine<'_>],
    title: &str,
    quantity: Option<Quantity>,
    style: &dyn Fn(&BuildLine<'_>) -> Style,
) -> Panel {
    let inputs: IndexSet<_> = lines.iter().flat_map(|it| &it.rows).map(|it| it.0.input).collect();
    let timed = |time: TimeRatio| -> Estimate { (time.mean, Some(time.interval)) };
    let shown: Vec<_> = lines.iter().filter(|it| !it.is_reference || quantity.is_none()).collect();
    let mut marks = vec![Mark::upright_one()];
    let height = |row: usize, build: usize| {
        row as f64 + 0.8 * ((build as f64 + 0.5) / shown.len() as f64 - 0.5)
    };
    // Failures are counted once, beside the size, which every build that ran has.
    for (row, &input) in inputs.iter().enumerate().filter(|_| title == PANELS[1].0) {
        let has_failed = |&build: &usize| {
            shown[build].rows.iter().any(|it| it.0.input == input && it.0.status.is_failure())
        };
        let failed: Vec<_> = (0..shown.len()).filter(has_failed).collect();
        if let Some(&middle) = failed.get(failed.len() / 2) {
            marks
                .push(Mark::Remark((1.0, height(row, middle)), format!("{} failed", failed.len())));
        }
    }
    for (build, line) in shown.iter().enumerate() {
        let mut draw = |row: usize, estimate: Option<Estimate>| {
            let y = height(row, build);
            if let Some((ratio, interval)) = estimate {
                marks
                    .extend(interval.map(|it| Mark::Line(vec![(it.0, y), (it.1, y)], style(line))));
                marks.push(Mark::Markers(vec![(ratio, y)], style(line)));
            }
        };
        for (row, reference) in &line.rows {
            let (ours, theirs) =
                (row.execution.as_ref(), reference.and_then(|it| it.execution.as_ref()));
            let estimate = match quantity {
                Some(quantity) => quotient(quantity, ours.zip(theirs)).map(|it| (it, None)),
                None => TimeRatio::of(ours).map(timed),
            };
            draw(inputs.get_index_of(&row.input).unwrap_or(0), estimate);
        }
        let mean = match quantity {
            Some(quantity) => line.mean(quantity).map(|it| (it, None)),
            None => line.time().map(timed),
        };
        draw(inputs.len(), mean.filter(|_| line.is_whole()));
    }
    let last = inputs.len() as f64 - 0.5001;
    marks.push(Mark::Guide(vec![(f64::NEG_INFINITY, last), (f64::INFINITY, last)]));

    let set = lines[0].set;
    let mut names: Vec<_> =
        inputs.iter().map(|&it| programs.results.inputs[it].program.clone()).collect();
    names.push(if set.is_held_out { "held-out mean" } else { "mean" }.to_owned());
    let mut title = title.to_owned();
    if programs.lines.iter().any(|line| line.set.setting() != set.setting()) {
        title += &format!(", {}", set.setting());
    }
    if set.is_held_out {
        title += ", held out";
    }
    Panel { title, x: Axis::logarithmic("ratio", []), y: Axis::rows(names), marks }
}

/// A panel for each static measure and what it is meant to predict, with a point for each build.
pub(super) fn predictions(programs: &Programs<'_>) -> Option<Figure> {
    use Reading::*;
    let predictions = Predictions::new(programs.results);
    let panel = |(x, y): (Reading, Reading)| {
        let title = format!("correlation {:.2}", predictions.correlation(x, y)?);
        let points = predictions.ratios(x, y);
        Some(Panel {
            title,
            x: Axis::logarithmic(x.title(), points.iter().map(|it| it.0).chain([1.0])),
            y: Axis::logarithmic(y.title(), points.iter().map(|it| it.1).chain([1.0])),
            marks: vec![Mark::level_one(), Mark::upright_one(), Mark::Cloud(points, PALETTE[0])],
        })
    };
    let pairs = [
        (Static("cost"), Time),
        (Static("w_instructions"), Time),
        (Static("cost"), Instructions),
        (Static("w_instructions"), Instructions),
        (Static("w_loads"), Loads),
        (Static("w_stores"), Stores),
    ];
    let note = format!(
        "Each point is one build of one program, and both axes are ratios to its build by {}. A \
         static measure is summed over the program's functions.",
        predictions.baseline
    );
    let mut figure = Figure::new("How well static measures predict".to_owned(), note);
    figure.panels = pairs.into_iter().filter_map(panel).collect();
    Some(figure)
}
