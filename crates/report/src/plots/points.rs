//! Scatter plots.

use indexmap::IndexSet;
use ralab_experiment::Measure;
use ralab_experiment::statistics::Pair;

use super::Scene;
use super::axis::Axis;
use super::figure::{Figure, Mark, Panel, Point};
use super::style::PALETTE;
use crate::comparison::Line;
use crate::number::capitalised;

/// The least ratio for which a function is named. Any nearer to 1, the name would hide the points.
const NOTABLE: f64 = 1.25;

pub(super) fn copies_against_spills(scene: &Scene<'_, '_>) -> Option<Figure> {
    let mean = |line: &Line<'_>, measures: &[Measure]| {
        let sum = |pair: &Pair<'_>| {
            let values = measures.iter().map(|&measure| pair.values(measure));
            values.fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1))
        };
        Some(ralab_experiment::statistics::Ratio::of(line.pairs.iter().map(sum))?.mean)
    };
    let spill_code = [Measure::WeightedSpills, Measure::WeightedReloads];
    let place =
        |line: &Line<'_>| mean(line, &[Measure::WeightedMoves]).zip(mean(line, &spill_code));
    let note = format!(
        "Ratios per function to {}. Lower and further left is better.",
        scene.main.baseline().label
    );
    let figure = scene.figure("Copies against spills".to_owned(), &(note + scene.budget_note()));
    let axes = ("weighted moves", "weighted spills and reloads");
    scene.main.allocates().then(|| one_point_each(scene, figure, axes, place))
}

pub(super) fn quality_against_time(scene: &Scene<'_, '_>) -> Option<Figure> {
    let place = |line: &Line<'_>| {
        let times = line.pairs.iter().map(|pair| pair.subject.times.map(|it| it.compile_ms()));
        times.sum::<Option<f64>>().zip(line.estimate.as_ref().map(|it| it.ratio.mean))
    };
    let measure = scene.report.results.measure.title();
    let note = format!(
        "The ratio per function to {}, and the time for the corpus without reading and checking. \
         Times are by the clock, so other work on the machine adds to them. Recorded rows have none.",
        scene.main.baseline().label
    );
    let figure = scene.figure(format!("{} against compile time", capitalised(measure)), &note);
    Some(one_point_each(scene, figure, ("milliseconds", "ratio"), place))
}

/// A panel for each budget, with a point for each configuration that finished all of its sample.
fn one_point_each(
    scene: &Scene<'_, '_>,
    mut figure: Figure,
    (across, up): (&str, &str),
    place: impl Fn(&Line<'_>) -> Option<Point>,
) -> Figure {
    let mut shown = IndexSet::new();
    for &comparison in &scene.budgets {
        let whole = scene.named(comparison).filter(|it| comparison.is_whole(it.1));
        let points: Vec<_> =
            whole.filter_map(|(_, line, style)| Some((place(line)?, line, style))).collect();
        shown.extend(points.iter().map(|it| it.1.label.as_str()));
        let x = Axis::logarithmic(across, points.iter().map(|it| it.0.0));
        let y = Axis::logarithmic(up, points.iter().map(|it| it.0.1).chain([1.0]));
        let mut marks = vec![Mark::Guide((x.ends().0, 1.0), (x.ends().1, 1.0))];
        marks.extend(points.iter().map(|&(point, _, style)| Mark::Markers(vec![point], style)));
        figure.panels.push(Panel { title: comparison.setting(), x, y, marks });
    }
    figure.legend = scene.legend(false, |label| shown.contains(label));
    figure
}

pub(super) fn per_function(scene: &Scene<'_, '_>) -> Option<Figure> {
    let (main, measure) = (scene.main, scene.report.results.measure);
    let title = format!(
        "{} of each function against {}, with {}",
        capitalised(measure.title()),
        main.baseline().label,
        main.setting()
    );
    let note = "Each point is a function, and below the line it is better than the baseline. \
                The largest win and loss are named, if they are large.";
    let mut figure = scene.figure(title, &(note.to_owned() + scene.featured_note()));
    let point = |pair: &Pair<'_>| {
        let (subject, baseline) = pair.values(measure);
        (1.0 + baseline, (1.0 + subject) / (1.0 + baseline))
    };
    let lines: Vec<_> = scene.featured(main).map(|it| it.0).filter(|it| !it.is_baseline).collect();
    let all = || lines.iter().flat_map(|line| &line.pairs).map(point);
    let x = Axis::logarithmic("1 + the baseline's value", all().map(|it| it.0));
    let y = Axis::logarithmic("ratio", all().map(|it| it.1).chain([1.0]));
    for line in &lines {
        let mut marks = vec![Mark::Guide((x.ends().0, 1.0), (x.ends().1, 1.0))];
        marks.push(Mark::Cloud(line.pairs.iter().map(point).collect(), PALETTE[0]));
        let by_ratio = |a: &&Pair<'_>, b: &&Pair<'_>| point(a).1.total_cmp(&point(b).1);
        let win = line.pairs.iter().min_by(by_ratio).filter(|it| point(it).1 < 1.0 / NOTABLE);
        let loss = line.pairs.iter().max_by(by_ratio).filter(|it| point(it).1 > NOTABLE);
        let named = |pair: &Pair<'_>| Mark::Remark(point(pair), pair.subject.function.clone());
        marks.extend(win.into_iter().chain(loss).map(named));
        figure.panels.push(Panel {
            title: scene.name(&line.label),
            x: x.clone(),
            y: y.clone(),
            marks,
        });
    }
    Some(figure)
}
