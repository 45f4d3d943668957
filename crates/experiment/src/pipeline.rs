//! The pipeline: lowering, passes, coalescer, allocator, check.
//!
//! Each step takes all the functions of a file, so that a strategy may be another program. A
//! function that fails a step passes through the rest as a failure, and so still gets its row.

use std::path::Path;
use std::time::{Duration, Instant};

use ralab_check::Verdict;
use ralab_mir::{Function, Inst, Module, Stage};
use ralab_passes::PendingEdges;
use rayon::prelude::*;

use crate::guard::{within, without_panic};
use crate::strategy::{FileWork, Work};
use crate::trial::milliseconds;
use crate::{
    Choice, Configuration, Error, Failure, Findings, Kind, RegisterBudget, Registry, Settings,
    Snapshot, Status, Strategy, Trial,
};

/// A configuration that is ready to run.
#[non_exhaustive]
pub struct Pipeline {
    /// What its strategies are told.
    pub settings: Settings,
    /// Whether [`Pipeline::run`] checks its results.
    pub check: bool,
    pub(crate) budget: RegisterBudget,
    pub(crate) steps: Vec<Step>,
    pub(crate) time_limit: Option<Duration>,
}

pub(crate) struct Step {
    pub kind: Kind,
    pub choice: Choice,
    pub strategy: Strategy,
}

impl Pipeline {
    /// Looks up the strategies of a configuration.
    pub fn new(registry: &Registry, configuration: &Configuration) -> Result<Pipeline, Error> {
        Pipeline::in_folder(registry, configuration, Path::new(""))
    }

    pub(crate) fn in_folder(
        registry: &Registry,
        configuration: &Configuration,
        folder: &Path,
    ) -> Result<Pipeline, Error> {
        let step = |(kind, choice): (Kind, &Choice)| {
            let strategy = registry.build(kind, choice, folder).map_err(Error::new)?;
            Ok(Step { kind, choice: choice.clone(), strategy })
        };
        Ok(Pipeline {
            settings: Settings { lanes: configuration.lanes, explain: false, seed: 0 },
            check: true,
            budget: configuration.budget.clone(),
            steps: configuration.choices().map(step).collect::<Result<_, Error>>()?,
            time_limit: None,
        })
    }

    /// Takes every function of a module through the steps that it still needs, on rayon's threads.
    pub fn run(&self, module: Module) -> Result<Vec<Trial>, Error> {
        self.run_with(module, |trial| trial)
    }

    /// Takes one function of a module through the steps.
    pub fn run_one(&self, module: &Module, function: &Function) -> Result<Trial, Error> {
        let (target, ir) = (module.target, module.ir.clone());
        Ok(self.run(Module { target, ir, functions: vec![function.clone()] })?.remove(0))
    }

    /// Like [`run`](Self::run), but keeps only what `finish` makes of each function. Each goes
    /// through as many steps at a stretch as it can, so few results are in memory at once.
    pub fn run_with<T: Send>(
        &self,
        module: Module,
        finish: impl Fn(Trial) -> T + Sync,
    ) -> Result<Vec<T>, Error> {
        self.requirements()?;
        let budget = self.budget.on(module.target)?;
        let (shell, mut trials) = Trial::split(module);
        trials.iter_mut().for_each(|trial| trial.limit_to(&budget));
        let per_file =
            self.steps.iter().rposition(|step| matches!(step.strategy.work, Work::PerFile(_)));
        let (together, alone) = self.steps.split_at(per_file.map_or(0, |last| last + 1));
        for step in together {
            trials = self.apply(step, &shell, trials, &Some);
        }
        let complete = |mut trial: Trial| {
            for step in alone {
                trial.refuse_if_pointless(step.kind);
                self.apply_to_function(step, &mut trial);
            }
            if self.check {
                self.judge(&mut trial);
            }
            finish(trial)
        };
        Ok(trials.into_par_iter().with_max_len(1).map(complete).collect())
    }

    /// The versions of the outside tools that the strategies need.
    pub(crate) fn requirements(&self) -> Result<Vec<String>, Error> {
        let find = |step: &Step| {
            let missing = |cause| Error::new(format_args!("`{}`: {cause}", step.choice.name));
            step.strategy.find_requirement().map_err(missing)
        };
        self.steps.iter().map(find).collect()
    }

    /// Runs one step, and hands each function to `then` as soon as it is done. `shell` is their
    /// module without its functions.
    pub(crate) fn apply(
        &self,
        step: &Step,
        shell: &Module,
        mut trials: Vec<Trial>,
        then: &(dyn Fn(Trial) -> Option<Trial> + Sync),
    ) -> Vec<Trial> {
        trials.iter_mut().for_each(|trial| trial.refuse_if_pointless(step.kind));
        let has_run = |name| self.steps.iter().any(|step| step.choice.name == name);
        if let Some((_, work)) = step.strategy.redoing.as_ref().filter(|it| has_run(it.0)) {
            for trial in trials.iter_mut().filter(|trial| trial.needs(step.kind)) {
                trial.output = trial.uncoalesced.take().expect("that coalescer works per file");
            }
            self.apply_to_file(step.kind, work.as_ref(), shell, &mut trials);
        } else if let Work::PerFile(work) = &step.strategy.work {
            self.apply_to_file(step.kind, work.as_ref(), shell, &mut trials);
        }
        let advance = |mut trial: Trial| {
            self.apply_to_function(step, &mut trial);
            then(trial)
        };
        trials.into_par_iter().with_max_len(1).filter_map(advance).collect()
    }

    /// Runs a step if it works per function and this one needs it.
    fn apply_to_function(&self, step: &Step, trial: &mut Trial) {
        let (kind, Work::PerFunction(work)) = (step.kind, &step.strategy.work) else { return };
        if !trial.needs(kind) {
            return;
        }
        let (work, settings, before) = (work.clone(), self.settings, trial.output.clone());
        let pending = (kind == Kind::Coalescer).then(|| std::mem::take(&mut trial.pending_edges));
        let outcome = within(self.time_limit, move || {
            let mut function = Function::clone(&before);
            let start = Instant::now();
            let findings = work(&mut function, &settings)?;
            pending.unwrap_or_default().settle(&mut function);
            Ok((function, findings, start.elapsed()))
        });
        match outcome {
            Ok((function, mut findings, elapsed)) => {
                let reasons = std::mem::take(&mut findings.reasons);
                trial.advance(kind, function, findings, elapsed);
                self.remember(kind, trial, Some(reasons));
            }
            Err(failure) => trial.failure = Some(failure),
        }
    }

    /// The time for the file is shared among its functions by their size.
    fn apply_to_file(&self, kind: Kind, work: &FileWork, shell: &Module, trials: &mut [Trial]) {
        let waiting: Vec<_> = trials.iter_mut().filter(|trial| trial.needs(kind)).collect();
        if waiting.is_empty() {
            return;
        }
        let functions = waiting.iter().map(|trial| Function::clone(&trial.output)).collect();
        let module = Module { functions, ..shell.clone() };
        let size: usize = module.functions.iter().map(|function| function.code().count()).sum();
        let output = without_panic(|| {
            let output = work(&module, &self.settings)?;
            assert_eq!(output.functions.len(), module.functions.len(), "one answer per function");
            Ok(output)
        });
        let (results, elapsed) = match output {
            Ok(output) => (output.functions, output.elapsed),
            Err(failure) => (vec![Err(failure); waiting.len()], Duration::ZERO),
        };
        for (trial, result) in waiting.into_iter().zip(results) {
            let share = elapsed.mul_f64(trial.output.code().count() as f64 / size as f64);
            match result {
                Ok(function) => {
                    trial.pending_edges = PendingEdges::default();
                    trial.uncoalesced = (kind == Kind::Coalescer).then(|| trial.output.clone());
                    trial.advance(kind, function, Findings::default(), share);
                    self.remember(kind, trial, None);
                }
                Err(failure) => trial.failure = Some(failure),
            }
        }
    }

    fn remember(&self, kind: Kind, trial: &mut Trial, reasons: Option<Vec<(Inst, String)>>) {
        if self.settings.explain {
            trial.history.push(Snapshot { kind, function: trial.output.clone(), reasons });
        }
    }

    /// Checks the final result against the input.
    pub(crate) fn judge(&self, trial: &mut Trial) {
        if trial.failure.is_none() {
            let start = Instant::now();
            trial.failure = without_panic(|| self.compare(&trial.input, &trial.output)).err();
            trial.times.check_ms = milliseconds(start.elapsed());
        }
    }

    fn compare(&self, before: &Function, after: &Function) -> Result<(), Failure> {
        let allocates = self.steps.iter().any(|step| step.kind == Kind::Allocator);
        if allocates && after.stage() != Stage::Allocated {
            return Err(Failure::new(Status::Wrong, "the allocator left a virtual register"));
        }
        let has_peer = self.steps.iter().any(|step| step.strategy.is_peer);
        let detail = match ralab_check::check(before, after) {
            Verdict::Right => return Ok(()),
            Verdict::Wrong(diagnosis) => diagnosis.to_string(),
            Verdict::Undecided(reason) if has_peer => {
                return Err(Failure::new(Status::Undecided, reason));
            }
            Verdict::Undecided(reason) => {
                format!("the checker cannot match the result with the input: {reason}")
            }
        };
        let cause = ralab_check::input_fault(before)
            .map(|fault| format!("\nThe input is faulty, which may be the cause: {fault}"));
        Err(Failure::new(Status::Wrong, detail + &cause.unwrap_or_default()))
    }
}
