//! Coalescers, from `ralab-coalesce` or from a plug-in.

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use ralab_coalesce::{ByLanes, CoalesceError, Coalescer, Optimisation, Options};
use ralab_exact::ExactCoalescer;

use crate::{Bound, Choice, Failure, Findings, Kind, Parameters, Status, Strategy, Table};

/// A coalescing algorithm, whoever owns it.
pub type SharedCoalescer = Arc<dyn Deref<Target = dyn Coalescer> + Send + Sync>;

pub(super) fn register(table: &mut Table) {
    let buggy = ralab_coalesce::coalescer_named("buggy-2012");
    for coalescer in ralab_coalesce::coalescers().iter().copied().chain(buggy) {
        let build = move |it: &mut Parameters<'_>| Strategy::switchable(coalescer, it);
        match coalescer.name() {
            "lanes" => table.add(Kind::Coalescer, "lanes", coalescer.summary(), lanes),
            name => table.add(Kind::Coalescer, name, coalescer.summary(), build),
        }
    }
    table.add(Kind::Coalescer, "exact", ExactCoalescer::default().summary(), exact);
}

fn lanes(parameters: &mut Parameters<'_>) -> Result<Strategy, String> {
    let effort = parameters.get("effort")?.unwrap_or(ByLanes::DEFAULT.effort);
    Strategy::switchable(Arc::new(ByLanes { effort }) as Arc<dyn Coalescer>, parameters)
}

fn exact(parameters: &mut Parameters<'_>) -> Result<Strategy, String> {
    let mut exact = ExactCoalescer::default();
    exact.colourable = parameters.switch("colourable", exact.colourable)?;
    exact.work = parameters.get("work")?.unwrap_or(exact.work);
    Strategy::switchable(Arc::new(exact) as Arc<dyn Coalescer>, parameters)
}

impl Table {
    /// The algorithm behind a coalescer, which is needed to run it on a graph.
    pub fn coalescer(&self, choice: &Choice) -> Result<SharedCoalescer, String> {
        let strategy = self.build(Kind::Coalescer, choice, Path::new(""))?;
        strategy.coalescer.ok_or_else(|| CoalesceError::NeedsCode(choice.name.clone()).to_string())
    }

    /// Adds a coalescer whose only parameters are the switches that every coalescer has.
    pub fn add_coalescer(&mut self, coalescer: Box<dyn Coalescer>) {
        let (name, summary) = (coalescer.name().to_owned(), coalescer.summary().to_owned());
        let coalescer = Arc::<dyn Coalescer>::from(coalescer);
        self.add(Kind::Coalescer, &name, &summary, move |it| {
            Strategy::switchable(coalescer.clone(), it)
        });
    }
}

impl Strategy {
    /// A coalescer with the shared joiner.
    pub fn coalescer(
        coalescer: impl Deref<Target = dyn Coalescer> + Send + Sync + 'static,
    ) -> Strategy {
        Strategy::coalescing(Arc::new(coalescer), Options::default())
    }

    /// The same, with each [`Optimisation`] as a parameter that is `on` or `off`.
    pub fn switchable(
        coalescer: impl Deref<Target = dyn Coalescer> + Send + Sync + 'static,
        parameters: &mut Parameters<'_>,
    ) -> Result<Strategy, String> {
        let mut options = Options::default();
        for &optimisation in Optimisation::ALL {
            if parameters.get::<String>(optimisation.name())?.is_some() {
                options.switch(optimisation, parameters.switch(optimisation.name(), false)?);
            }
        }
        Ok(Strategy::coalescing(Arc::new(coalescer), options))
    }

    fn coalescing(coalescer: SharedCoalescer, switched: Options) -> Strategy {
        let algorithm = Some(coalescer.clone());
        let mut strategy = Strategy::in_context(move |function, context| {
            let settings = context.settings;
            let mut options = switched.clone();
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
