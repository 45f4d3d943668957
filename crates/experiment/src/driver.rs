//! The functions of one file through one pipeline or many, on rayon's threads.
//!
//! The pipelines form a tree: those with the same budget and the same first steps share a branch.
//! The tree is walked depth first, so each step runs once and only the functions along one path
//! are in memory. Where a branch no longer forks, each function goes the rest of its way at a
//! stretch, and is given up as soon as it is done.

use std::path::Path;
use std::time::Duration;

use indexmap::IndexMap;
use ralab_mir::{Function, Module};
use ralab_pipeline::{Pipeline, Step};
use ralab_target::{Budget, Target};
use rayon::prelude::*;

use crate::threads::within;
use crate::{Configuration, Error, Registry, Trial};

/// A pipeline, with what running it on whole files takes.
#[non_exhaustive]
pub struct Driver {
    /// The steps and their settings.
    pub pipeline: Pipeline,
    /// How long one function may take over one step that runs in this process.
    pub(crate) time_limit: Option<Duration>,
}

/// A pipeline's leaf of the tree: which functions go there, and what becomes of them.
pub(crate) trait Leaf: Sync {
    /// What is kept of a function until all are done.
    type Kept: Send;

    fn driver(&self) -> &Driver;
    fn wants(&self, trial: &Trial) -> bool;
    fn keep(&self, trial: Trial) -> Self::Kept;
}

impl Driver {
    /// Looks up the strategies of a configuration.
    pub fn new(registry: &Registry, configuration: &Configuration) -> Result<Driver, Error> {
        Ok(Driver { pipeline: registry.pipeline(configuration, Path::new(""))?, time_limit: None })
    }

    /// Takes every function of a module through the steps that it still needs.
    pub fn run(&self, module: Module) -> Result<Vec<Trial>, Error> {
        self.run_with(module, |trial| trial)
    }

    /// Takes one function of a module through the steps.
    pub fn run_one(&self, module: &Module, function: &Function) -> Result<Trial, Error> {
        let (target, ir) = (module.target, module.ir.clone());
        Ok(self.run(Module { target, ir, functions: vec![function.clone()] })?.remove(0))
    }

    /// Like [`run`](Self::run), but keeps only what `keep` makes of each function.
    pub fn run_with<T: Send>(
        &self,
        module: Module,
        keep: impl Fn(Trial) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        self.pipeline.requirements().map_err(Error::new)?;
        let budget = self.budget(module.target)?;
        let mut all = Vec::new();
        walk(&[&Everything(self, keep)], &budget, Trial::all(module), &mut |_, kept| {
            all = kept;
            Ok(())
        })?;
        Ok(all)
    }

    pub(crate) fn budget(&self, target: &'static Target) -> Result<Budget, Error> {
        self.pipeline.budget.on(target).map_err(Error::new)
    }

    /// Takes every function through the step at `depth`.
    fn advance(&self, depth: usize, trials: &mut [Trial]) {
        let step = &self.pipeline.steps[depth];
        if step.is_per_file() {
            return self.pipeline.advance(step, trials);
        }
        trials.par_iter_mut().with_max_len(1).for_each(|trial| self.advance_one(step, trial));
    }

    fn advance_one(&self, step: &Step, trial: &mut Trial) {
        let Some(limit) = self.time_limit else {
            return self.pipeline.advance(step, std::slice::from_mut(trial));
        };
        // Late work keeps running, so it gets its own copy of all that it touches.
        let (pipeline, step, mut copy) = (self.pipeline.clone(), step.clone(), [trial.clone()]);
        let outcome = within(limit, move || {
            pipeline.advance(&step, &mut copy);
            copy
        });
        match outcome {
            Ok([advanced]) => *trial = advanced,
            Err(failure) => trial.fail(failure),
        }
    }

    /// Takes one function from the step at `depth` to the end.
    fn finish(&self, depth: usize, trial: &mut Trial) {
        if self.time_limit.is_none() {
            return self.pipeline.finish(depth, trial);
        }
        self.pipeline.steps[depth..].iter().for_each(|step| self.advance_one(step, trial));
        self.pipeline.finish(self.pipeline.steps.len(), trial);
    }
}

/// The one leaf of a lone pipeline.
struct Everything<'a, F>(&'a Driver, F);

impl<T: Send, F: Fn(Trial) -> T + Sync> Leaf for Everything<'_, F> {
    type Kept = T;

    fn driver(&self) -> &Driver {
        self.0
    }

    fn wants(&self, _: &Trial) -> bool {
        true
    }

    fn keep(&self, trial: Trial) -> T {
        self.1(trial)
    }
}

/// What is done with a leaf once all its functions are there. An error ends the walk.
type Reached<'a, L> = dyn FnMut(&L, Vec<<L as Leaf>::Kept>) -> Result<(), Error> + 'a;

/// Takes functions to leaves whose pipelines have this budget and equal settings.
pub(crate) fn walk<L: Leaf>(
    leaves: &[&L],
    budget: &Budget,
    mut trials: Vec<Trial>,
    reached: &mut Reached<'_, L>,
) -> Result<(), Error> {
    trials.iter_mut().for_each(|trial| trial.limit_to(budget));
    descend(leaves, 0, trials, reached)
}

/// Goes on to leaves whose first `depth` steps have given `trials`.
fn descend<L: Leaf>(
    leaves: &[&L],
    depth: usize,
    mut trials: Vec<Trial>,
    reached: &mut Reached<'_, L>,
) -> Result<(), Error> {
    let mut branches = IndexMap::<_, Vec<_>>::new();
    for &leaf in leaves {
        let step = leaf.driver().pipeline.steps.get(depth);
        branches.entry(step.map(|it| (it.kind, &it.choice, it.is_preview))).or_default().push(leaf);
    }
    let last = branches.len().saturating_sub(1);
    for (at, leaves) in branches.into_values().enumerate() {
        // The last branch takes the functions themselves, and so edits them without a clone.
        let mut trials = if at == last { std::mem::take(&mut trials) } else { trials.clone() };
        trials.retain(|trial| leaves.iter().any(|leaf| leaf.wants(trial)));
        let driver = leaves[0].driver();
        let rest = &driver.pipeline.steps[depth..];
        if rest.iter().any(Step::is_per_file) || leaves.len() > 1 && !rest.is_empty() {
            driver.advance(depth, &mut trials);
            descend(&leaves, depth + 1, trials, reached)?;
            continue;
        }
        let finish = |mut trial| {
            driver.finish(depth, &mut trial);
            leaves[0].keep(trial)
        };
        reached(leaves[0], trials.into_par_iter().with_max_len(1).map(finish).collect())?;
    }
    Ok(())
}
