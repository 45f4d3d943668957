//! Allocators, from `ralab-alloc` or from a plug-in.

use std::sync::Arc;

use ralab_alloc::{AllocError, Allocator, Options, Search, Split};
use ralab_exact::ExactAllocator;

use crate::{Bound, Choice, Failure, Findings, Kind, Parameters, Status, Strategy, Table};

type Switch = (&'static str, fn(&mut Options) -> &mut bool);

/// The parameters that every allocator takes for the shared spiller. All are on by default.
const SWITCHES: [Switch; 6] = [
    ("remat", |options| &mut options.rematerialise),
    ("fold", |options| &mut options.fold),
    ("partial-spills", |options| &mut options.partial_spills),
    ("place-spills", |options| &mut options.place_spills),
    ("remove-redundant", |options| &mut options.remove_redundant),
    ("share-slots", |options| &mut options.share_slots),
];

pub(super) fn register(table: &mut Table) {
    let (split, search) = (Split::default(), Search::default());
    for allocator in ralab_alloc::allocators() {
        if ![split.name(), search.name()].contains(&allocator.name()) {
            table.add_allocator(allocator);
        }
    }
    table.add(Kind::Allocator, split.name(), split.summary(), |parameters| {
        let split = Split::default().with_effort(effort(parameters)?);
        Strategy::allocator(Arc::new(split), parameters)
    });
    table.add(Kind::Allocator, search.name(), search.summary(), |parameters| {
        let mut search = Search::default();
        search.objective = parameters.get("objective")?;
        search.effort = effort(parameters)?;
        Strategy::allocator(Arc::new(search), parameters)
    });
    let exact = ExactAllocator::default();
    table.add(Kind::Allocator, exact.name(), exact.summary(), |parameters| {
        let mut exact = ExactAllocator::default();
        exact.rounds = parameters.get("rounds")?.unwrap_or(exact.rounds);
        exact.size = parameters.get("size")?.unwrap_or(exact.size);
        exact.nodes = parameters.get("nodes")?.unwrap_or(exact.nodes);
        Strategy::allocator(Arc::new(exact), parameters)
    });
    table.add(Kind::Allocator, "regalloc2", "Cranelift's backtracking allocator", |_| {
        let peer = Strategy::in_context(|function, context| {
            let mut options = Options::default();
            options.classes = context.round.map(Vec::from);
            ralab_regalloc2::allocate_round(function, &options).map_err(failure)?;
            Ok(Findings::default())
        });
        Ok(peer.peer())
    });
}

fn effort(parameters: &mut Parameters<'_>) -> Result<f64, String> {
    match parameters.get("effort")?.unwrap_or(1.0) {
        effort @ 0.0..=1000.0 => Ok(effort),
        effort => Err(format!("`effort` is from 0 to 1000, not {effort}")),
    }
}

impl Table {
    /// Adds an allocator that has no parameters of its own. It gets those of the shared spiller.
    pub fn add_allocator(&mut self, allocator: Box<dyn Allocator>) {
        let allocator: Arc<dyn Allocator> = allocator.into();
        let (name, summary) = (allocator.name().to_owned(), allocator.summary().to_owned());
        self.add(Kind::Allocator, &name, &summary, move |parameters| {
            Strategy::allocator(allocator.clone(), parameters)
        });
    }
}

impl Strategy {
    /// An allocator followed by the shared spiller and rewriter, whose switches it reads from
    /// `parameters`.
    pub fn allocator(
        allocator: Arc<dyn Allocator>,
        parameters: &mut Parameters<'_>,
    ) -> Result<Strategy, String> {
        let mut options = Options::default();
        for (name, field) in SWITCHES {
            *field(&mut options) = parameters.switch(name, true)?;
        }
        let seed = parameters.get("seed")?;
        Ok(Strategy::in_context(move |function, context| {
            let (settings, mut options) = (context.settings, options.clone());
            options.classes = context.round.map(Vec::from);
            options.seed = seed.unwrap_or(settings.seed);
            options.lanes = settings.lanes;
            options.explain = settings.explain;
            let report =
                ralab_alloc::allocate_with(function, allocator.as_ref(), &options, context.flow)
                    .map_err(failure)?;
            Ok(Findings {
                liveness: report.liveness,
                bound: report.bound.map(|it| Bound::new(it.lower, it.is_optimal, it.model)),
                reasons: report.reasons,
                values: report.decisions,
                ..Findings::default()
            })
        }))
    }
}

fn failure(error: AllocError) -> Failure {
    match error {
        AllocError::Unsupported(_) => Failure::new(Status::Unsupported, error),
        AllocError::TooFewRegisters { line: line @ 1.., .. } => {
            Failure::new(Status::OverBudget, format_args!("{error}, on line {line}"))
        }
        _ => Failure::new(Status::OverBudget, error),
    }
}

/// Whether a solver's bound on spills and reloads holds for another allocator. The model has the
/// solver's means of making spill code cheaper, and never the removal of redundant code.
pub fn is_held_to_model(solver: &Choice, other: &Choice) -> bool {
    let is_off = |choice: &Choice, name| choice.parameters.get(name).is_some_and(|it| it == "off");
    let is_alike = |name| is_off(solver, name) == is_off(other, name);
    is_off(other, "remove-redundant")
        && ["remat", "fold", "partial-spills"].into_iter().all(is_alike)
}
