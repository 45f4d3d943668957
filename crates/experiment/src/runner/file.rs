//! The rows of one file under every configuration: found in the journal, or made and stored.

use std::collections::HashSet;
use std::sync::Mutex;

use indexmap::IndexMap;
use ralab_mir::{Function, Module};
use ralab_pipeline::without_panic;

use super::journal::Stored;
use super::{Plan, Progress, Run, Shard};
use crate::corpus::{Executor, Input};
use crate::driver::{Leaf, walk};
use crate::{Driver, Error, Failure, InputRecord, ProgramRow, Row, Status, Trial, count};

const NO_PANIC: &str = "nothing panics while the rows are locked";

/// All that a file adds to the results. The rows' `input` is not set yet.
pub(super) struct FileRows {
    pub record: InputRecord,
    pub rows: Vec<Row>,
    pub programs: Vec<ProgramRow>,
}

/// A configuration that has rows missing.
struct Task<'a> {
    file: &'a OpenFile<'a>,
    plan: &'a Plan,
    key: String,
    /// The positions of the functions to take through it.
    wanted: HashSet<usize>,
}

struct OpenFile<'a> {
    run: &'a Run<'a>,
    /// The module without its functions.
    shell: Module,
    executor: Option<&'a dyn Executor>,
    /// The executor's identity. Where it has none, the run will fail and not be stored.
    workload: Option<String>,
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
        let shell = Module { target: module.target, ir: module.ir.clone(), functions: Vec::new() };
        let mut trials = Trial::all(module);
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
        let workload = executor.and_then(|it| it.identity().ok());
        let file = OpenFile { run: self, shell, executor, workload, found };
        let mut tasks = Vec::new();
        for plan in &self.plans {
            let targets = &self.experiment.limited_to[plan.index];
            if targets.is_empty() || targets.iter().any(|it| it == file.shell.target.name()) {
                tasks.extend(file.task(plan, &file.share(number, plan, &trials))?);
            }
        }
        (self.options.progress)(Progress::Finished(self.plans.len() - tasks.len()));
        file.start(&tasks, &trials)?;
        Ok(Some(file.found.into_inner().expect(NO_PANIC)))
    }
}

impl OpenFile<'_> {
    /// The functions that fall to this shard. A program that is run needs all of its own at once.
    fn share(&self, number: usize, plan: &Plan, trials: &[Trial]) -> Vec<usize> {
        let shard = self.run.options.shard.unwrap_or(Shard::WHOLE);
        let piece = |at| number + if self.executor.is_some() { plan.index } else { at };
        let taken = trials.iter().enumerate().filter(|&(at, _)| shard.takes(piece(at)));
        taken.map(|(_, trial)| trial.position).collect()
    }

    /// Takes what the recording and the journal have, and returns what is left to do.
    fn task<'p>(&'p self, plan: &'p Plan, share: &[usize]) -> Result<Option<Task<'p>>, Error> {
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
        let identity = (&run.build, plan.tools()?, seed, file, configuration, &self.workload);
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
        Ok((!wanted.is_empty()).then_some(Task { file: self, plan, key, wanted }))
    }

    fn start(&self, tasks: &[Task<'_>], trials: &[Trial]) -> Result<(), Error> {
        let mut roots = IndexMap::<_, Vec<_>>::new();
        for task in tasks {
            let pipeline = &task.plan.driver.pipeline;
            roots.entry((&pipeline.budget, pipeline.settings.lanes)).or_default().push(task);
        }
        for tasks in roots.into_values() {
            let in_experiment = |cause| Error::in_file(&self.run.experiment.path, cause);
            let budget = tasks[0].driver().budget(self.shell.target).map_err(in_experiment)?;
            walk(&tasks, &budget, trials.to_vec(), &mut |task, kept| {
                self.finish_program(task, &kept.into_iter().flatten().collect::<Vec<_>>());
                self.run.journal.health()
            })?;
        }
        Ok(())
    }

    /// Counts and stores one function. It is kept only if its program is to be run.
    fn finish(&self, task: &Task<'_>, mut trial: Trial) -> Option<Trial> {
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
            let outcome = self.assemble(trials).and_then(|it| without_panic(|| executor.run(&it)));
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

impl Leaf for Task<'_> {
    type Kept = Option<Trial>;

    fn driver(&self) -> &Driver {
        &self.plan.driver
    }

    fn wants(&self, trial: &Trial) -> bool {
        self.wanted.contains(&trial.position)
    }

    fn keep(&self, trial: Trial) -> Option<Trial> {
        self.file.finish(self, trial)
    }
}
