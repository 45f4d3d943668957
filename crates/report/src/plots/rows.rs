//! Figures with a row for each configuration.

use ralab_experiment::Measure;

use super::Scene;
use super::axis::Axis;
use super::figure::{Figure, Key, Mark, Panel};
use super::style::{FILLS, INK, PALETTE, Style};
use crate::comparison::{Comparison, Line};
use crate::number::{capitalised, counted};

const BAR_HALF_HEIGHT: f64 = 0.36;

const RATIO_NOTE: &str = "Lower is better. The ratio per function is the geometric mean of \
    (1 + a) / (1 + b), with its 95% bootstrap interval.";

pub(super) fn ratios(scene: &Scene<'_, '_>) -> Option<Figure> {
    let mut figure =
        scene.figure(ratio_title(scene), &(RATIO_NOTE.to_owned() + scene.budget_note()));
    figure.panels = scene.budgets.iter().map(|it| ratio_panel(scene, it, it.setting())).collect();
    figure.legend = ratio_legend(scene);
    (scene.styles.len() > 1).then_some(figure)
}

pub(super) fn ratios_by_target(scene: &Scene<'_, '_>) -> Option<Figure> {
    let targets =
        Some(&scene.report.by_target[0]).filter(|it| it.len() > 1 && scene.styles.len() > 1)?;
    let title = format!("{}, with {}, by target", ratio_title(scene), targets[0].setting());
    let panels = targets.iter().map(|it| ratio_panel(scene, it, it.part.to_owned())).collect();
    Some(Figure { panels, legend: ratio_legend(scene), ..scene.figure(title, RATIO_NOTE) })
}

pub(super) fn copies(scene: &Scene<'_, '_>) -> Option<Figure> {
    if scene.main.allocates() {
        let parts = [("copies", Measure::Copies)];
        return Some(bars(scene, "Copies left after allocation", "instructions", &parts));
    }
    let parts = [("all", Measure::Moves), ("between virtual registers", Measure::VirtualMoves)];
    let mut figure = bars(scene, "Moves left after coalescing", "moves", &parts[..1]);
    for (panel, comparison) in figure.panels.iter_mut().zip(&scene.budgets) {
        for (place, line, _) in scene.named(comparison).filter(|it| comparison.is_whole(it.1)) {
            panel.marks.push(bar(place, 0.0, line.total(parts[1].1)?, 1));
        }
    }
    figure.legend = swatches(&["to or from a physical register", parts[1].0]);
    Some(figure)
}

pub(super) fn spill_code(scene: &Scene<'_, '_>) -> Option<Figure> {
    let parts = [("spills", Measure::Spills), ("reloads", Measure::Reloads)];
    scene.main.allocates().then(|| bars(scene, "Spills and reloads", "instructions", &parts))
}

pub(super) fn cost_terms(scene: &Scene<'_, '_>) -> Option<Figure> {
    let names = ["moves", "spills", "reloads", "rematerialisable", "callee-saved"];
    let parts: Vec<_> = names.into_iter().zip(Measure::COST_TERMS).collect();
    scene.main.allocates().then(|| bars(scene, "The terms of cost", "cost", &parts))
}

fn ratio_title(scene: &Scene<'_, '_>) -> String {
    let measure = capitalised(scene.report.results.measure.title());
    format!("{measure} against {}", scene.main.baseline().label)
}

/// The styles of the ratio per function, of the totals, and where either side spills.
fn ratio_styles() -> [Style; 3] {
    let open = |number, color| Style { color, is_filled: false, ..Style::numbered(number) };
    [Style::plain(PALETTE[0]), open(3, INK), open(2, PALETTE[4])]
}

fn ratio_legend(scene: &Scene<'_, '_>) -> Vec<Key> {
    let labels = ["per function", "of the totals", "where either spills"];
    let key = |(at, style)| Key { label: <&str>::into(labels[at]), style, has_line: at == 0 };
    ratio_styles()
        .into_iter()
        .enumerate()
        .map(key)
        .take(2 + usize::from(scene.main.allocates()))
        .collect()
}

fn ratio_panel<'a, 'r>(
    scene: &Scene<'a, 'r>,
    comparison: &'a Comparison<'r>,
    title: String,
) -> Panel {
    let (y, styles) = (names(scene), ratio_styles());
    let (mut points, mut values) = (Vec::new(), vec![1.0]);
    for (place, line, _) in scene.named(comparison) {
        let Some(estimate) = &line.estimate else { continue };
        let (low, high) = estimate.interval.unwrap_or((estimate.ratio.mean, estimate.ratio.mean));
        let spilling = estimate.where_spilling.as_ref().map(|it| it.mean);
        let others = [(spilling, styles[2]), (estimate.ratio.of_totals(), styles[1])];
        for (value, style) in others.into_iter().filter(|_| !line.is_baseline) {
            points.extend(value.map(|value| Mark::Markers(vec![(value, place)], style)));
            values.extend(value);
        }
        points.push(Mark::Line(vec![(low, place), (high, place)], styles[0]));
        points.push(Mark::Markers(vec![(estimate.ratio.mean, place)], styles[0]));
        values.extend([low, high]);
    }
    let x = Axis::logarithmic("ratio", values);
    let mut marks = vec![Mark::upright_one()];
    for (place, line, _) in scene.named(comparison) {
        let mean = line.estimate.as_ref().map_or(1.0, |it| it.ratio.mean);
        let (left, right) = x.ends();
        let far_end = if mean * mean > left * right { left } else { right };
        marks.extend(caveat(comparison, line).map(|it| Mark::Remark((far_end, place), it)));
    }
    if comparison.baseline().label != scene.main.baseline().label {
        let place = scene.named(comparison).find(|it| it.1.is_baseline).map(|it| it.0);
        marks.extend(place.map(|place| Mark::Remark((1.0, place), "baseline here".to_owned())));
    }
    marks.extend(points);
    Panel { title, x, y, marks }
}

/// Totals as stacked bars. A line that lacks functions has no bar, since its total would mislead.
fn bars(scene: &Scene<'_, '_>, title: &str, unit: &str, parts: &[(&str, Measure)]) -> Figure {
    let note = format!(
        "Totals over the functions that every configuration finished.{}",
        scene.budget_note()
    );
    let mut figure = scene.figure(title.to_owned(), &note);
    for &comparison in &scene.budgets {
        let (mut marks, mut ends) = (Vec::new(), Vec::new());
        for (place, line, _) in scene.named(comparison) {
            if !comparison.is_whole(line) {
                marks.extend(caveat(comparison, line).map(|it| Mark::Remark((0.0, place), it)));
                continue;
            }
            let mut end = 0.0;
            for (at, part) in parts.iter().enumerate() {
                let start = end;
                end += line.total(part.1).unwrap_or(0.0);
                marks.push(bar(place, start, end, at));
            }
            ends.push(end);
        }
        // All the bars lack the same functions. A remark on each would hide where it ends.
        let title = match comparison.baseline().left_out {
            0 => comparison.setting(),
            count => format!("{}, {} left out", comparison.setting(), counted(count, "function")),
        };
        let x = Axis::from_zero(unit, ends);
        figure.panels.push(Panel { title, x, y: names(scene), marks });
    }
    if parts.len() > 1 {
        figure.legend = swatches(&parts.iter().map(|part| part.0).collect::<Vec<_>>());
    }
    figure
}

fn bar(place: f64, start: f64, end: f64, fill: usize) -> Mark {
    Mark::Bar([(start, place - BAR_HALF_HEIGHT), (end, place + BAR_HALF_HEIGHT)], FILLS[fill])
}

fn swatches(labels: &[&str]) -> Vec<Key> {
    let key = |(label, fill): (&&str, _)| Key {
        label: (*label).into(),
        style: Style::swatch(fill),
        has_line: false,
    };
    labels.iter().zip(FILLS).map(key).collect()
}

fn names(scene: &Scene<'_, '_>) -> Axis {
    Axis::rows(scene.styles.keys().map(|&label| label.to_owned()).collect())
}

/// Why a line cannot be read like the others.
fn caveat(comparison: &Comparison<'_>, line: &Line<'_>) -> Option<String> {
    match line.failures() {
        0 if comparison.is_whole(line) || line.statuses.is_empty() => None,
        0 => Some(format!("on {} of {}", line.pairs.len(), comparison.baseline().pairs.len())),
        failures => Some(format!("{failures} failed")),
    }
}
