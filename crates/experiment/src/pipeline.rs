//! The pipeline: lowering, passes, coalescer, allocator, check.
//!
//! Each step takes all the functions of a file, so that a strategy may be another program. A
//! function that fails a step passes through the rest as a failure, and so still gets its row.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ralab_check::Verdict;
use ralab_mir::{Function, Inst, Module, Stage};
use ralab_passes::PendingEdges;
use ralab_target::Budget;
use rayon::prelude::*;

use crate::guard::{within, without_panic};
use crate::strategy::{FileWork, FunctionWork, Work};
use crate::{
    Bound, Choice, Configuration, Error, Failure, Findings, Kind, RegisterBudget, Registry,
    Settings, Status, Strategy, Times,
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

/// One function on its way through a pipeline.
#[derive(Clone)]
#[non_exhaustive]
pub struct Trial {
    /// Its place in its file.
    pub position: usize,
    /// The function as it came in.
    pub input: Arc<Function>,
    /// The function after the last step that succeeded.
    pub output: Arc<Function>,
    /// Why it went no further, or what the checker has against it.
    pub failure: Option<Failure>,
    /// The time that each step took.
    pub times: Times,
    /// The function after each step, if [`Settings::explain`] asks for it.
    pub history: Vec<Snapshot>,
    /// What the allocator did with each value, likewise only on request.
    pub values: Vec<ralab_alloc::Decision>,
    pending_edges: PendingEdges,
    /// What a coalescer that works per file was given.
    uncoalesced: Option<Arc<Function>>,
    pub(crate) coalescing_bound: Option<Bound>,
    pub(crate) spilling_bound: Option<Bound>,
    pub(crate) coalesced: Option<crate::Coalesced>,
}

/// A function as one step left it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Snapshot {
    /// The step.
    pub kind: Kind,
    /// The function.
    pub function: Arc<Function>,
    /// The step's reasons. `None` if it read the function anew, so that no instruction kept its
    /// index.
    pub reasons: Option<Vec<(Inst, String)>>,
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
        self.requirements()?;
        let budget = self.budget.on(module.target)?;
        let (shell, mut trials) = Trial::split(module);
        trials.par_iter_mut().for_each(|trial| trial.limit_to(&budget));
        for step in &self.steps {
            trials = self.apply(step, &shell, trials, &Some);
        }
        if self.check {
            trials.par_iter_mut().for_each(|trial| self.judge(trial));
        }
        Ok(trials)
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
        if step.kind == Kind::Allocator && !shell.target.can_allocate() {
            let detail = format!("{} has no registers to allocate", shell.target.name());
            for trial in &mut trials {
                trial.failure.get_or_insert(Failure::new(Status::Unsupported, &detail));
            }
        }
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
            if let Work::PerFunction(work) = &step.strategy.work
                && trial.needs(step.kind)
            {
                self.apply_to_function(step.kind, work, &mut trial);
            }
            then(trial)
        };
        trials.into_par_iter().with_max_len(1).filter_map(advance).collect()
    }

    fn apply_to_function(&self, kind: Kind, work: &Arc<FunctionWork>, trial: &mut Trial) {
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
        match ralab_check::check(before, after) {
            Verdict::Right => Ok(()),
            Verdict::Wrong(diagnosis) => Err(Failure::new(Status::Wrong, diagnosis)),
            Verdict::Undecided(reason) if has_peer => Err(Failure::new(Status::Undecided, reason)),
            Verdict::Undecided(reason) => Err(Failure::new(
                Status::Wrong,
                format_args!("the checker cannot match the result with the input: {reason}"),
            )),
        }
    }
}

impl Trial {
    /// How it ended.
    pub fn status(&self) -> Status {
        self.failure.as_ref().map_or(Status::Ok, |failure| failure.status)
    }

    /// A trial for each function, and the module that is left without them.
    pub(crate) fn split(mut module: Module) -> (Module, Vec<Trial>) {
        let trial = |(position, mut function): (usize, Function)| {
            if function.stage() != Stage::Allocated {
                function.forget_debug_registers();
            }
            let input = Arc::new(function);
            Trial {
                position,
                output: input.clone(),
                input,
                failure: None,
                times: Times::default(),
                history: Vec::new(),
                values: Vec::new(),
                pending_edges: PendingEdges::default(),
                uncoalesced: None,
                coalescing_bound: None,
                spilling_bound: None,
                coalesced: None,
            }
        };
        let functions = std::mem::take(&mut module.functions);
        (module, functions.into_iter().enumerate().map(trial).collect())
    }

    pub(crate) fn limit_to(&mut self, budget: &Budget) {
        if self.output.machine.budget() != budget {
            Arc::make_mut(&mut self.output).machine =
                self.input.machine.with_budget(budget.clone());
        }
    }

    fn needs(&self, kind: Kind) -> bool {
        let done_at = if kind == Kind::Lowering { Stage::Virtual } else { Stage::Allocated };
        self.failure.is_none() && self.output.stage() < done_at
    }

    fn advance(&mut self, kind: Kind, function: Function, findings: Findings, elapsed: Duration) {
        self.output = Arc::new(function);
        self.times.liveness_ms += milliseconds(findings.liveness);
        let own = milliseconds(elapsed.saturating_sub(findings.liveness));
        match kind {
            Kind::Lowering => {
                (self.times.passes_ms, self.pending_edges) = (own, findings.pending_edges)
            }
            Kind::Pass => self.times.passes_ms += own,
            Kind::Coalescer => {
                (self.times.coalesce_ms, self.coalescing_bound) = (own, findings.bound)
            }
            Kind::Allocator => {
                self.values = findings.values;
                (self.times.allocate_ms, self.spilling_bound) = (own, findings.bound)
            }
        }
    }
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}
