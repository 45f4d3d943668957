//! Coalescers, from `ralab-coalesce` or from a plug-in.

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use ralab_coalesce::{CoalesceError, Coalescer, Options};
use ralab_exact::ExactCoalescer;

use crate::{Bound, Choice, Failure, Findings, Kind, Parameters, Status, Strategy, Table};

/// A coalescing algorithm, whoever owns it.
pub type SharedCoalescer = Arc<dyn Deref<Target = dyn Coalescer> + Send + Sync>;

pub(super) fn register(table: &mut Table) {
    let buggy = ralab_coalesce::coalescer_named("buggy-2012");
    for coalescer in ralab_coalesce::coalescers().iter().copied().chain(buggy) {
        let build = move |_: &mut Parameters<'_>| Ok(Strategy::coalescer(coalescer));
        table.add(Kind::Coalescer, coalescer.name(), coalescer.summary(), build);
    }
    table.add(Kind::Coalescer, "exact", ExactCoalescer::default().summary(), exact);
}

fn exact(parameters: &mut Parameters<'_>) -> Result<Strategy, String> {
    let mut exact = ExactCoalescer::default();
    exact.colourable = parameters.switch("colourable", exact.colourable)?;
    exact.work = parameters.get("work")?.unwrap_or(exact.work);
    Ok(Strategy::coalescer(Arc::new(exact) as Arc<dyn Coalescer>))
}

impl Table {
    /// The algorithm behind a coalescer, which is needed to run it on a graph.
    pub fn coalescer(&self, choice: &Choice) -> Result<SharedCoalescer, String> {
        let strategy = self.build(Kind::Coalescer, choice, Path::new(""))?;
        strategy.coalescer.ok_or_else(|| CoalesceError::NeedsCode(choice.name.clone()).to_string())
    }

    /// Adds a coalescer that has no parameters.
    pub fn add_coalescer(&mut self, coalescer: Box<dyn Coalescer>) {
        let (name, summary) = (coalescer.name().to_owned(), coalescer.summary().to_owned());
        let strategy = Strategy::coalescer(Arc::<dyn Coalescer>::from(coalescer));
        self.add(Kind::Coalescer, &name, &summary, move |_| Ok(strategy.clone()));
    }
}

impl Strategy {
    /// A coalescer with the shared joiner.
    pub fn coalescer(
        coalescer: impl Deref<Target = dyn Coalescer> + Send + Sync + 'static,
    ) -> Strategy {
        let coalescer: SharedCoalescer = Arc::new(coalescer);
        let algorithm = Some(coalescer.clone());
        let mut strategy = Strategy::in_context(move |function, context| {
            let settings = context.settings;
            let mut options = Options::default();
            options.lanes = settings.lanes;
            options.explain = settings.explain;
            options.seed = settings.seed;
            let report =
                ralab_coalesce::coalesce_with(function, &**coalescer, &options, context.flow)
                    .map_err(failure)?;
            Ok(Findings {
                liveness: report.liveness,
                bound: report.bound.map(|it| Bound::new(it.lower, it.is_optimal, it.model)),
                reasons: report
                    .decisions
                    .iter()
                    .map(|(&inst, it)| (inst, it.to_string()))
                    .collect(),
                ..Findings::default()
            })
        });
        strategy.coalescer = algorithm;
        strategy
    }
}

fn failure(error: CoalesceError) -> Failure {
    match error {
        CoalesceError::TooLarge { .. } => Failure::new(Status::OverBudget, error),
        _ => Failure::new(Status::Panic, error),
    }
}
