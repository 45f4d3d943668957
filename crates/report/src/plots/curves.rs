//! Figures with a curve for each featured configuration.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ralab_experiment::statistics::{Ratio, Sample};

use super::Scene;
use super::axis::Axis;
use super::figure::{Figure, Mark, Panel, Point};
use super::style::Style;
use crate::comparison::{Comparison, Line};
use crate::number::capitalised;

/// How many points a performance profile is drawn through, and how many of them get a marker.
const PROFILE_POINTS: usize = 120;
const PROFILE_MARKERS: usize = 4;

pub(super) fn against_budget(scene: &Scene<'_, '_>) -> Option<Figure> {
    let (results, mut budgets) = (scene.report.results, scene.budgets.clone());
    budgets.sort_by_key(|it| {
        let budget = &it.baseline().configuration.budget;
        (budget.regs.unwrap_or(usize::MAX), Reverse(budget.reserve.len()))
    });
    let [_, .., largest] = budgets[..] else { return None };
    let members = budgets.iter().flat_map(|it| scene.featured(it)).map(|it| it.0.index);
    let members: Vec<_> = members.collect();
    let is_shared = |input: &_| members.iter().all(|&member| results.applies(member, input));
    let sample = Sample::new(results, &members, is_shared);
    let ratio = |line: &Line<'_>| {
        let pairs = sample.pairs(line.index, largest.baseline().index);
        Ratio::of(pairs.iter().map(|pair| pair.values(results.measure)))
    };
    let is_swept = |label: &str| {
        let has_label = |it: &&&Comparison<'_>| it.lines.iter().any(|line| line.label == label);
        scene.featured.contains(label) && budgets.iter().filter(has_label).count() > 1
    };
    let panel = |title: &str, value: fn(Ratio) -> Option<f64>| {
        let curve = |label: &&str| {
            let point = |(at, comparison): (usize, &&Comparison<'_>)| {
                let line = comparison
                    .lines
                    .iter()
                    .find(|it| it.label == *label && comparison.is_whole(it))?;
                Some((at as f64, value(ratio(line)?)?))
            };
            (budgets.iter().enumerate().filter_map(point).collect(), scene.styles[label])
        };
        let curves: Vec<_> =
            scene.featured.iter().filter(|label| is_swept(label)).map(curve).collect();
        let names = budgets.iter().map(|it| budget_name(it)).collect();
        curve_panel(title, Axis::names("registers", names), "ratio", curves)
    };
    let title = format!("{} against the register budget", capitalised(results.measure.title()));
    let note = format!(
        "Ratios to {} with {}, on the {} functions that all these budgets share.",
        largest.baseline().label,
        largest.baseline().configuration.budget,
        sample.population()
    );
    let mut figure = scene.figure(title, &(note + scene.budget_note() + scene.featured_note()));
    figure.panels = vec![
        panel("per function", |it| Some(it.mean)),
        panel("of the totals", |it| it.of_totals()),
    ];
    figure.legend = scene.legend(true, is_swept);
    Some(figure)
}

fn budget_name(comparison: &Comparison<'_>) -> String {
    let budget = &comparison.baseline().configuration.budget;
    let regs = budget.regs.map_or("all".to_owned(), |regs| regs.to_string());
    if budget.reserve.is_empty() { regs } else { format!("{regs} − {}", budget.reserve.len()) }
}

/// Performance profiles, after Dolan and Moré.
pub(super) fn profiles(scene: &Scene<'_, '_>) -> Option<Figure> {
    let measure = scene.report.results.measure;
    let note = "The share of functions on which a configuration is within a factor of the best one \
                shown, with 1 added to both. Higher is better. A function with no result is never within.";
    let title = format!("Performance profiles of {}", measure.title());
    let mut figure = scene.figure(title, &(note.to_owned() + scene.featured_note()));
    for &comparison in &scene.budgets {
        let (members, styles): (Vec<_>, Vec<_>) =
            scene.featured(comparison).map(|it| (it.0.index, it.1)).unzip();
        let factors = comparison.sample.factors_of_best(&members, measure);
        if factors.iter().any(Vec::is_empty) {
            continue;
        }
        // The last few functions would take most of the axis.
        let tails =
            factors.iter().map(|list| list[list.len() * 95 / 100]).filter(|it| it.is_finite());
        let widest = tails.fold(1.1, f64::max).min(8.0);
        let mut marks = Vec::new();
        for (at, (list, style)) in factors.iter().zip(styles).enumerate() {
            let point = |step: usize| {
                let factor = widest.powf(step as f64 / PROFILE_POINTS as f64);
                let within = list.partition_point(|&it| it <= factor * (1.0 + 1e-9));
                (factor, 100.0 * within as f64 / list.len() as f64)
            };
            let marked = (at * 4..PROFILE_POINTS).step_by(PROFILE_POINTS / PROFILE_MARKERS);
            marks.push(Mark::Line((0..=PROFILE_POINTS).map(point).collect(), style));
            marks.push(Mark::Markers(marked.map(point).collect(), style));
        }
        let x = Axis::logarithmic("factor of the best", [1.0, widest]);
        let y = Axis::from_zero("% of functions", [100.0]);
        figure.panels.push(Panel { title: comparison.setting(), x, y, marks });
    }
    figure.legend = scene.legend(true, |label| scene.featured.contains(label));
    (scene.featured.len() > 1).then_some(figure)
}

pub(super) fn time_against_size(scene: &Scene<'_, '_>) -> Option<Figure> {
    let timed_per_file = &scene.report.results.timed_per_file;
    let lines = scene.featured(scene.main).filter(|it| !timed_per_file.contains(&it.0.index));
    let (lines, curves): (Vec<_>, Vec<_>) =
        lines.map(|(line, style)| (line, (median_times(line), style))).unzip();
    let sizes: Vec<_> = curves.iter().flat_map(|it| &it.0).map(|point| point.0).collect();
    let note = "The median of the functions between each two powers of two, without reading and \
                checking. A flat curve is linear time. Tools that are timed by the file are not shown.";
    let title = format!("Compile time against function size, with {}", scene.main.setting());
    let mut figure = scene.figure(title, &(note.to_owned() + scene.featured_note()));
    let x = Axis::logarithmic("instructions", sizes.iter().copied());
    let per_instruction = |(points, style): &(Vec<Point>, Style)| {
        (points.iter().map(|&(size, time)| (size, 1e3 * time / size)).collect(), *style)
    };
    let rates = curves.iter().map(per_instruction).collect();
    figure.panels.push(curve_panel("for the function", x.clone(), "milliseconds", curves));
    figure.panels.push(curve_panel("for each instruction", x, "microseconds", rates));
    figure.legend = scene.legend(true, |label| lines.iter().any(|line| line.label == label));
    (!sizes.is_empty()).then_some(figure)
}

/// For each power of two of size, the median size, and the time that it takes at the median rate.
fn median_times(line: &Line<'_>) -> Vec<Point> {
    let mut bins = BTreeMap::<u32, Vec<Point>>::new();
    for row in line.pairs.iter().map(|pair| pair.subject) {
        let time = row.times.map(|it| it.compile_ms()).filter(|&time| time > 0.0);
        if let (Some(bin), Some(time)) = (row.size.checked_ilog2(), time) {
            bins.entry(bin).or_default().push((row.size as f64, time / row.size as f64));
        }
    }
    let median = |mut values: Vec<f64>| {
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    };
    let point = |bin: Vec<Point>| {
        let (sizes, rates): (Vec<_>, Vec<_>) = bin.into_iter().unzip();
        let size = median(sizes);
        (size, size * median(rates))
    };
    bins.into_values().map(point).collect()
}

fn curve_panel(title: &str, x: Axis, up: &str, curves: Vec<(Vec<Point>, Style)>) -> Panel {
    let y = Axis::logarithmic(up, curves.iter().flat_map(|it| &it.0).map(|point| point.1));
    let marks = |(points, style): (Vec<Point>, Style)| {
        [Mark::Line(points.clone(), style), Mark::Markers(points, style)]
    };
    Panel { title: title.to_owned(), x, y, marks: curves.into_iter().flat_map(marks).collect() }
}
