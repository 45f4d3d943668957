//! One function as a page: its code beside its live ranges, at each stage of each configuration.

mod bars;
mod graph;
mod listing;

use std::collections::HashMap;

use askama::Template;
use ralab_experiment::{Configuration, Kind, Measure, Snapshot, Trial, count};
use ralab_mir::{Function, Inst};

use self::bars::Bars;
use self::graph::Graph;
use self::listing::Listing;
use crate::number;

#[derive(Template)]
#[template(path = "view.html")]
struct Page<'a> {
    file: &'a str,
    function: &'a str,
    sides: Vec<Side>,
}

/// The function under one configuration.
struct Side {
    label: String,
    failure: Option<String>,
    panes: Vec<Pane>,
}

/// The function at one stage.
struct Pane {
    stage: &'static str,
    measures: Vec<(&'static str, String)>,
    graph: Graph,
    listing: Listing,
    bars: Bars,
}

type Reasons<'a> = HashMap<Inst, Vec<&'a str>>;

/// A page that shows the same function under each configuration, side by side. The trials should
/// have been run with [`Settings::explain`](ralab_experiment::Settings::explain).
pub fn view(file: &str, sides: &[(Configuration, Trial)]) -> String {
    let side = |(configuration, trial): &(Configuration, Trial)| Side {
        label: format!("{}, with {}", configuration.label(), configuration.budget),
        failure: trial.failure.as_ref().map(ToString::to_string),
        panes: panes(trial),
    };
    let function = sides.first().map_or("", |(_, trial)| &trial.input.name);
    Page { file, function, sides: sides.iter().map(side).collect() }.to_string()
}

/// What the coalescer was given, with what it decided; then what it and the allocator left.
fn panes(trial: &Trial) -> Vec<Pane> {
    let step = |kind| trial.history.iter().find(|snapshot| snapshot.kind == kind);
    let earlier = trial
        .history
        .iter()
        .take_while(|it| ![Kind::Coalescer, Kind::Allocator].contains(&it.kind));
    let given = earlier.last().map_or(&trial.input, |snapshot| &snapshot.function);
    let coalescer = reasons(step(Kind::Coalescer));
    let mut panes = vec![Pane::new("Before coalescing", given, &coalescer)];
    panes.extend(step(Kind::Coalescer).and_then(|it| Pane::of("Coalesced", it, &coalescer)));
    if let Some(snapshot) = step(Kind::Allocator) {
        let mut all = reasons(Some(snapshot));
        let copies =
            snapshot.function.code().filter(|it| snapshot.function[it.1].as_copy().is_some());
        for (_, copy) in copies.filter(|_| snapshot.reasons.is_some()) {
            all.entry(copy).or_default().extend(coalescer.get(&copy).into_iter().flatten());
        }
        panes.extend(Pane::of("Allocated", snapshot, &all));
    }
    panes
}

fn reasons(snapshot: Option<&Snapshot>) -> Reasons<'_> {
    let mut reasons = Reasons::new();
    for (inst, reason) in snapshot.into_iter().flat_map(|it| it.reasons.iter().flatten()) {
        reasons.entry(*inst).or_default().push(reason);
    }
    reasons
}

impl Pane {
    /// A strategy that has gone wrong may leave code that no analysis can take.
    fn of(stage: &'static str, snapshot: &Snapshot, reasons: &Reasons<'_>) -> Option<Pane> {
        ralab_mir::verify(&snapshot.function).ok()?;
        Some(Pane::new(stage, &snapshot.function, reasons))
    }

    fn new(stage: &'static str, function: &Function, reasons: &Reasons<'_>) -> Pane {
        use Measure::*;
        let measures = count(function);
        let shown =
            [Cost, Copies, Spills, Reloads, WeightedMoves, CalleeSaved, Pressure, Registers];
        let cfg = ralab_live::Cfg::compute(function);
        let frequencies = ralab_live::Frequencies::of(function);
        let slots = ralab_live::SlotIndexes::compute(function);
        let listing = Listing::new(function, &slots, &frequencies, reasons);
        Pane {
            stage,
            measures: shown.map(|it| (it.name(), number::amount(measures[it]))).into(),
            graph: Graph::new(function, &cfg, &frequencies),
            bars: Bars::new(function, &cfg, &slots, &listing),
            listing,
        }
    }
}
