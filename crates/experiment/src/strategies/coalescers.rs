//! Coalescers, from `ralab-coalesce` or from a plug-in.

use std::ops::Deref;
use std::sync::Arc;

use ralab_coalesce::{CoalesceError, Coalescer, Options};

use crate::{Bound, Failure, Findings, Kind, Registry, Status, Strategy};

pub(super) fn register(registry: &mut Registry) {
    let buggy = ralab_coalesce::coalescer_named("buggy-2012");
    for coalescer in ralab_coalesce::coalescers().iter().copied().chain(buggy) {
        let build = move |_: &mut crate::Parameters<'_>| Ok(Strategy::coalescer(coalescer));
        registry.add(Kind::Coalescer, coalescer.name(), coalescer.summary(), build);
    }
}

impl Registry {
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
        Strategy::per_function(move |function, settings| {
            let mut options = Options::default();
            options.lanes = settings.lanes;
            options.explain = settings.explain;
            let report =
                ralab_coalesce::coalesce(function, &*coalescer, &options).map_err(failure)?;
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
        })
    }
}

fn failure(error: CoalesceError) -> Failure {
    match error {
        CoalesceError::TooLarge { .. } => Failure::new(Status::OverBudget, error),
        _ => Failure::new(Status::Panic, error),
    }
}
