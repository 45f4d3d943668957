//! Running an experiment.
//!
//! As many files are open as there are threads, and no more, so memory follows the largest files
//! and not the corpus. The functions of each file share one rayon pool. Rows are sorted at the
//! end, so the order in which they finish leaves no trace.

mod file;
mod journal;
mod recording;
mod shard;

use std::fs::File;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;

use ralab_pipeline::Step;

use self::file::FileRows;
pub(crate) use self::journal::Journal;
use self::recording::Recording;
pub use self::shard::Shard;
use crate::corpus::Input;
use crate::programs::Bench;
use crate::{Driver, Error, Experiment, FolderLock, ProgramRow, Provenance, Registry, Results};

/// How to run an experiment. Nothing here changes a count.
#[derive(Clone)]
#[non_exhaustive]
pub struct RunOptions {
    /// The folder for the journal of finished rows.
    pub out: PathBuf,
    /// The number of threads; 0 for one on each core.
    pub jobs: usize,
    /// The share of the rows to make, if not all.
    pub shard: Option<Shard>,
    /// Whether to ignore the rows of earlier runs, and all that LLVM's tools made for them.
    pub fresh: bool,
    /// Told how the run goes.
    pub progress: Arc<dyn Fn(Progress<'_>) + Send + Sync>,
}

impl RunOptions {
    /// The options for a whole, silent run on every core.
    pub fn new(out: impl Into<PathBuf>) -> RunOptions {
        let progress = Arc::new(|_: Progress<'_>| ());
        RunOptions { out: out.into(), jobs: 0, shard: None, fresh: false, progress }
    }
}

/// News from a run. Its work is counted in pairs of a file and a configuration.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// The run has this many pairs.
    Planned(usize),
    /// This file is being read.
    Opened(&'a str),
    /// This many more pairs are done.
    Finished(usize),
    /// This many more rows were found in the journal.
    Resumed(usize),
}

/// What the files of a run share.
struct Run<'a> {
    experiment: &'a Experiment,
    options: &'a RunOptions,
    plans: Vec<Plan>,
    build: String,
    journal: Journal,
    recording: Option<Recording>,
}

/// One configuration of a run.
struct Plan {
    index: usize,
    driver: Driver,
    tools: OnceLock<Result<Vec<String>, String>>,
}

impl Plan {
    /// The outside tools are looked for only if the configuration has to run.
    fn tools(&self) -> Result<&[String], Error> {
        self.tools
            .get_or_init(|| self.driver.pipeline.requirements())
            .as_deref()
            .map_err(Error::new)
    }

    fn is_timed_per_file(&self) -> bool {
        self.driver.pipeline.steps.iter().any(Step::is_per_file)
    }
}

/// Makes the rows of an experiment, or takes them from the journal where an earlier run of the
/// same build on the same inputs left them. A strategy that fails gives a failed row, not an error.
pub fn run(
    experiment: &Experiment,
    registry: &Registry,
    options: &RunOptions,
) -> Result<Results, Error> {
    run_and(experiment, registry, options, |results| results)
}

/// Like [`run`], and hands the results to `publish` while the folder is still locked.
pub fn run_and<T>(
    experiment: &Experiment,
    registry: &Registry,
    options: &RunOptions,
    publish: impl FnOnce(Results) -> T,
) -> Result<T, Error> {
    if options.fresh {
        ralab_llvm::distrust_cache();
    }
    let inputs = experiment.inputs()?;
    if experiment.execute.is_some() && inputs.iter().all(|input| input.source.is_none()) {
        let cause = "`execute` needs a manifest with a driver, or a source file with `main`";
        return Err(Error::in_file(&experiment.path, cause));
    }
    let plans = plan(experiment, registry)?;
    let recording = experiment.recorded.then(Recording::builtin).transpose()?;
    let mut tools = blake3::Hasher::new();
    for (plan, configuration) in plans.iter().zip(&experiment.configurations) {
        if !recording.as_ref().is_some_and(|recording| recording.covers(configuration)) {
            tools.update(plan.tools()?.concat().as_bytes());
        }
    }
    let _lock = FolderLock::take(&options.out)?;
    let journal = Journal::open(&options.out, options.fresh)?;
    let run = Run { experiment, options, plans, build: build_hash()?, journal, recording };
    let programs = inputs.iter().filter(|it| it.source.is_some() && experiment.execute.is_some());
    (options.progress)(Progress::Planned((inputs.len() + programs.count()) * run.plans.len()));
    let pool = crate::thread_pool(options.jobs)?;
    let files = run.all_files(&inputs, &pool)?;
    let programs = pool.install(|| run.all_programs(&inputs, &files))?;
    let results = run.gather(files, programs, tools.finalize().to_string())?;
    run.journal.close()?;
    Ok(publish(results))
}

fn plan(experiment: &Experiment, registry: &Registry) -> Result<Vec<Plan>, Error> {
    let plan = |(index, configuration)| {
        let driver = experiment.driver(registry, configuration)?;
        Ok(Plan { index, driver, tools: OnceLock::new() })
    };
    experiment.configurations.iter().enumerate().map(plan).collect()
}

fn build_hash() -> Result<String, Error> {
    let mut hasher = blake3::Hasher::new();
    std::env::current_exe()
        .and_then(File::open)
        .and_then(|file| hasher.update_reader(file).map(drop))
        .map_err(|cause| Error::new(format_args!("cannot read this executable: {cause}")))?;
    Ok(hasher.finalize().to_string())
}

impl Run<'_> {
    /// The rows of each file that is for one of the experiment's targets, in the corpus's order.
    fn all_files(
        &self,
        inputs: &[Input],
        pool: &rayon::ThreadPool,
    ) -> Result<Vec<FileRows>, Error> {
        let next = AtomicUsize::new(0);
        let outcomes: Vec<_> = inputs.iter().map(|_| OnceLock::new()).collect();
        let take_files = || {
            while let number = next.fetch_add(1, Ordering::Relaxed)
                && number < inputs.len()
            {
                let outcome = pool.install(|| self.one_file(number, &inputs[number]));
                if outcomes[number].get_or_init(|| outcome).is_err() {
                    next.store(inputs.len(), Ordering::Relaxed);
                }
            }
        };
        thread::scope(|scope| {
            for _ in 0..pool.current_num_threads().min(inputs.len()) {
                scope.spawn(take_files);
            }
        });
        outcomes.into_iter().filter_map(|outcome| outcome.into_inner()?.transpose()).collect()
    }

    /// Builds and runs the programs that fall to this shard. Each is compared with its own
    /// reference, so all its builds go together.
    fn all_programs(&self, inputs: &[Input], files: &[FileRows]) -> Result<Vec<ProgramRow>, Error> {
        let (experiment, mut rows) = (self.experiment, Vec::new());
        let Some(execute) = &experiment.execute else { return Ok(rows) };
        for (input, &FileRows { number, target, .. }) in files.iter().enumerate() {
            let Some(source) = &inputs[number].source else { continue };
            let configurations: Vec<_> =
                (0..self.plans.len()).filter(|&it| experiment.applies(it, target)).collect();
            if self.options.shard.unwrap_or(Shard::WHOLE).takes(number)
                && !configurations.is_empty()
            {
                (self.options.progress)(Progress::Opened(&inputs[number].file));
                let bench = Bench { experiment, execute, journal: &self.journal, source, target };
                let built = execute.profiles.iter().flat_map(|&it| bench.rows(&configurations, it));
                rows.extend(built.map(|row| ProgramRow { input, ..row }));
                self.journal.health()?;
            }
            (self.options.progress)(Progress::Finished(self.plans.len()));
        }
        Ok(rows)
    }

    fn gather(
        &self,
        files: Vec<FileRows>,
        programs: Vec<ProgramRow>,
        tools: String,
    ) -> Result<Results, Error> {
        let only_runs = self.experiment.execute.is_some() && self.experiment.takes_no_function();
        if !only_runs && files.iter().all(|file| file.record.functions == 0) {
            let cause = "no function of the corpus is among its `targets` and `functions`";
            return Err(Error::in_file(&self.experiment.path, cause));
        }
        let is_sharded = self.options.shard.is_some();
        if !is_sharded && programs.is_empty() && files.iter().all(|file| file.rows.is_empty()) {
            let cause = "no file of the corpus is for the `targets` of any matrix";
            return Err(Error::in_file(&self.experiment.path, cause));
        }
        let provenance = Provenance {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            build: self.build.clone(),
            tools,
            path: self.experiment.given_path(),
            experiment: self.experiment.text.clone(),
        };
        let mut results = Results::new(self.experiment, provenance);
        results.shard = self.options.shard;
        let timed_per_file = self.plans.iter().filter(|plan| plan.is_timed_per_file());
        results.timed_per_file = timed_per_file.map(|plan| plan.index).collect();
        for (input, file) in files.into_iter().enumerate() {
            results.inputs.push(file.record);
            results.rows.extend(file.rows.into_iter().map(|row| crate::Row { input, ..row }));
        }
        results.programs = programs;
        results.sort();
        Ok(results)
    }
}
