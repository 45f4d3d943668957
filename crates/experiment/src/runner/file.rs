//! One file under every configuration.
//!
//! The configurations form a tree: those with the same budget and the same first steps share a
//! branch. The tree is walked depth first, so each step runs once and only the functions along one
//! path are in memory. A function goes down a branch only if a row below is still missing.

use std::collections::HashSet;
use std::sync::Mutex;

use indexmap::IndexMap;
use ralab_mir::{Function, Module};

use super::journal::Stored;
use super::{Plan, Progress, Run, Shard};
use crate::corpus::{Executor, Input};
use crate::guard::without_panic;
use crate::{Coalesced, Error, Failure, InputRecord, Kind, ProgramRow, Row, Status, Trial, count};

const NO_PANIC: &str = "nothing panics while the rows are locked";

/// All that a file adds to the results. The rows' `input` is not set yet.
pub(super) struct FileRows {
    pub record: InputRecord,
    pub rows: Vec<Row>,
    pub programs: Vec<ProgramRow>,
}

/// A configuration that has rows missing.
struct Task<'a> {
    plan: &'a Plan,
    key: String,
    /// The positions of the functions to take through it.
    wanted: HashSet<usize>,
}

struct Walk<'a> {
    run: &'a Run<'a>,
    /// The module without its functions.
    shell: Module,
    executor: Option<&'a Executor>,
    found: Mutex<FileRows>,
}

impl Run<'_> {
    /// The rows of the file that has this number in the corpus, unless it is for another target.
    pub(super) fn one_file(&self, number: usize, input: &Input) -> Result<Option<FileRows>, Error> {
        (self.options.progress)(Progress::Opened(&input.file));
        let (module, hash) = input.load(self.experiment.target)?;
        if !self.experiment.takes_target(module.target.name()) {
            (self.options.progress)(Progress::Finished(self.plans.len()));
            return Ok(None);
        }
        let (shell, mut trials) = Trial::split(module);
        trials.retain(|trial| self.experiment.takes_function(&trial.input.name));
        let record = InputRecord {
            file: input.file.clone(),
            program: input.program.clone(),
            target: shell.target.name().to_owned(),
            hash,
            functions: trials.len(),
        };
        let found = Mutex::new(FileRows { record, rows: Vec::new(), programs: Vec::new() });
        let executor = input.executor.as_deref().filter(|_| self.experiment.execute);
        let walk = Walk { run: self, shell, executor, found };
        let mut tasks = Vec::new();
        for plan in &self.plans {
            let targets = &self.experiment.limited_to[plan.index];
            if targets.is_empty() || targets.iter().any(|it| it == walk.shell.target.name()) {
                tasks.extend(walk.task(plan, &walk.share(number, plan, &trials))?);
            }
        }
        (self.options.progress)(Progress::Finished(self.plans.len() - tasks.len()));
        walk.start(&tasks, &trials)?;
        Ok(Some(walk.found.into_inner().expect(NO_PANIC)))
    }
}

impl Walk<'_> {
    /// The functions that fall to this shard. A program that is run needs all of its own at once.
    fn share(&self, number: usize, plan: &Plan, trials: &[Trial]) -> Vec<usize> {
        let shard = self.run.options.shard.unwrap_or(Shard::WHOLE);
        let piece = |at| number + if self.executor.is_some() { plan.index } else { at };
        let taken = trials.iter().enumerate().filter(|&(at, _)| shard.takes(piece(at)));
        taken.map(|(_, trial)| trial.position).collect()
    }

    /// Takes what the recording and the journal have, and returns what is left to do.
    fn task<'p>(&self, plan: &'p Plan, share: &[usize]) -> Result<Option<Task<'p>>, Error> {
        let (run, mut found) = (self.run, self.found.lock().expect(NO_PANIC));
        let configuration = &run.experiment.configurations[plan.index];
        let ours = |row| Row { configuration: plan.index, ..row };
        let recording = run.recording.as_ref().filter(|_| self.executor.is_none());
        if let Some(rows) = recording.and_then(|it| it.rows(&found.record, configuration, share)) {
            found.rows.extend(rows.into_iter().map(ours));
            return Ok(None);
        }
        let (seed, target) = (run.experiment.seed, &run.experiment.target_hash);
        let file = (&found.record.hash, &found.record.file, &found.record.target, target);
        let identity = (&run.build, plan.tools()?, seed, file, configuration);
        let identity = serde_json::to_vec(&identity).map_err(Error::new)?;
        let key = blake3::hash(&identity).to_hex()[..32].to_owned();
        let mut stored = run.journal.take(&key);
        if self.executor.is_some() && !share.is_empty() {
            let is_whole = share.iter().all(|position| stored.rows.contains_key(position));
            match stored.program.take().filter(|_| is_whole) {
                Some(row) => found.programs.push(ProgramRow { configuration: plan.index, ..row }),
                None => stored = Stored::default(),
            }
        }
        let mut wanted = HashSet::new();
        for position in share {
            match stored.rows.remove(position) {
                Some(row) => found.rows.push(ours(row)),
                None => drop(wanted.insert(*position)),
            }
        }
        (run.options.progress)(Progress::Resumed(share.len() - wanted.len()));
        Ok((!wanted.is_empty()).then_some(Task { plan, key, wanted }))
    }

    fn start(&self, tasks: &[Task<'_>], trials: &[Trial]) -> Result<(), Error> {
        let mut roots = IndexMap::<_, Vec<_>>::new();
        for task in tasks {
            let pipeline = &task.plan.pipeline;
            roots.entry((&pipeline.budget, pipeline.settings.lanes)).or_default().push(task);
        }
        for ((budget, _), tasks) in roots {
            let in_experiment = |cause| Error::in_file(&self.run.experiment.path, cause);
            let budget = budget.on(self.shell.target).map_err(in_experiment)?;
            let mut trials = wanted_by(&tasks, trials);
            trials.iter_mut().for_each(|trial| trial.limit_to(&budget));
            self.descend(&tasks, 0, &trials)?;
        }
        Ok(())
    }

    /// Goes on with tasks whose first `depth` steps have given `trials`.
    fn descend(&self, tasks: &[&Task<'_>], depth: usize, trials: &[Trial]) -> Result<(), Error> {
        let mut branches = IndexMap::<_, Vec<_>>::new();
        for &task in tasks {
            let step = task.plan.pipeline.steps.get(depth);
            branches.entry(step.map(|step| (step.kind, &step.choice))).or_default().push(task);
        }
        for tasks in branches.into_values() {
            self.run.journal.health()?;
            let pipeline = &tasks[0].plan.pipeline;
            let trials = wanted_by(&tasks, trials);
            let Some(step) = pipeline.steps.get(depth) else {
                self.finish_program(
                    tasks[0],
                    &trials_after(trials, |it| self.finish(tasks[0], it)),
                );
                continue;
            };
            if step.kind == Kind::Allocator {
                let done =
                    pipeline.apply(step, &self.shell, trials, &|it| self.finish(tasks[0], it));
                self.finish_program(tasks[0], &done);
            } else {
                let note = |trial| Some(with_copies_noted(trial, step.kind));
                self.descend(&tasks, depth + 1, &pipeline.apply(step, &self.shell, trials, &note))?;
            }
        }
        Ok(())
    }

    /// Checks, counts and stores one function. It is kept only if its program is to be run.
    fn finish(&self, task: &Task<'_>, mut trial: Trial) -> Option<Trial> {
        task.plan.pipeline.judge(&mut trial);
        let counted =
            trial.status().is_counted().then(|| without_panic(|| Ok(count(&trial.output))));
        let measures = counted.and_then(|it| it.map_err(|cause| trial.failure = Some(cause)).ok());
        let row = Row {
            input: 0,
            position: trial.position,
            configuration: task.plan.index,
            function: trial.input.name.clone(),
            size: trial.input.code().count(),
            status: trial.status(),
            detail: trial.failure.as_ref().map(|it| it.detail.clone()).unwrap_or_default(),
            recorded: false,
            measures,
            coalesced: trial.coalesced,
            coalescing_bound: trial.coalescing_bound.take(),
            spilling_bound: trial.spilling_bound.take(),
            times: Some(trial.times),
        };
        self.run.journal.add_row(&task.key, &row);
        self.found.lock().expect(NO_PANIC).rows.push(row);
        self.executor.map(|_| trial)
    }

    fn finish_program(&self, task: &Task<'_>, trials: &[Trial]) {
        if let Some(executor) = self.executor {
            let outcome = self.assemble(trials).and_then(|it| without_panic(|| executor(&it)));
            let row = ProgramRow {
                input: 0,
                configuration: task.plan.index,
                status: outcome.as_ref().map_or_else(|failure| failure.status, |_| Status::Ok),
                detail: outcome.as_ref().err().map(|it| it.detail.clone()).unwrap_or_default(),
                execution: outcome.ok(),
            };
            self.run.journal.add_program(&task.key, &row);
            self.found.lock().expect(NO_PANIC).programs.push(row);
        }
        (self.run.options.progress)(Progress::Finished(1));
    }

    fn assemble(&self, trials: &[Trial]) -> Result<Module, Failure> {
        if let Some(trial) = trials.iter().find(|trial| !trial.status().is_counted()) {
            let detail = format!("not run, since `{}` has no result", trial.input.name);
            return Err(Failure::new(trial.status(), detail));
        }
        let functions = trials.iter().map(|trial| Function::clone(&trial.output)).collect();
        Ok(Module { functions, ..self.shell.clone() })
    }
}

fn wanted_by(tasks: &[&Task<'_>], trials: &[Trial]) -> Vec<Trial> {
    let is_wanted = |trial: &&Trial| tasks.iter().any(|task| task.wanted.contains(&trial.position));
    trials.iter().filter(is_wanted).cloned().collect()
}

fn trials_after(trials: Vec<Trial>, then: impl Fn(Trial) -> Option<Trial> + Sync) -> Vec<Trial> {
    use rayon::prelude::*;
    trials.into_par_iter().with_max_len(1).filter_map(&then).collect()
}

fn with_copies_noted(mut trial: Trial, after: Kind) -> Trial {
    if after == Kind::Coalescer && trial.failure.is_none() {
        trial.coalesced = without_panic(|| Ok(Coalesced::of(&trial.output))).ok();
    }
    trial
}
