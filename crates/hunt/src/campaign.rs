//! Batch after batch: run, sort out what is wrong, and reduce some of it.

use std::collections::HashSet;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Instant;

use ralab_experiment::{Driver, Shard, write_atomically};
use ralab_mir::Module;
use ralab_pipeline::Status;
use ralab_target::Target;
use tempfile::TempDir;

use crate::batch::{Batch, Source};
use crate::finding::{Finding, group, is_observed};
use crate::journal::{Entry, Summary, Wrong};
use crate::llc::{Llc, Validation};
use crate::miscompile::{Miscompile, comment};
use crate::shrink::{alone, shrink};
use crate::{Fallible, process};

/// What is under test.
pub enum Subject {
    /// LLVM's passes.
    Llvm(Llc),
    /// A pipeline of ours, with the options that name it. It takes only generated functions.
    Pipeline(Box<Driver>, String),
}

/// A hunt, or one shard of it.
pub struct Campaign {
    /// What is under test.
    pub subject: Subject,
    /// What batches are drawn from.
    pub sources: Vec<Source>,
    /// Likewise.
    pub targets: Vec<&'static Target>,
    /// Where the journals and the tests go. Shards may share it.
    pub folder: PathBuf,
    /// Which of the batches to take.
    pub shard: Shard,
}

impl Campaign {
    /// Does those of these batches that the folder has no record of. None is begun after `deadline`.
    pub fn run(
        &self,
        batches: Range<u64>,
        deadline: Option<Instant>,
        mut report: impl FnMut(&Entry),
    ) -> Fallible<Summary> {
        self.claim_folder()?;
        let name = format!("journal-{}.jsonl", self.shard.to_string().replace('/', "-of-"));
        let mut summary = Summary::read(&self.folder)?;
        for number in batches.filter(|&it| self.shard.takes(it as usize)) {
            if deadline.is_some_and(|it| Instant::now() >= it) {
                break;
            }
            if summary.0.contains_key(&number) {
                continue;
            }
            let mut batch = Batch::new(number, &self.sources, &self.targets);
            let mut work = Work { campaign: self, earlier: &summary, entry: Entry::new(number) };
            match &self.subject {
                Subject::Llvm(llc) => work.through_llc(llc, &mut batch)?,
                Subject::Pipeline(driver, options) => {
                    work.through_ours(driver, options, &mut batch)?
                }
            }
            let entry = work.entry;
            entry.append(&self.folder.join(&name))?;
            report(&entry);
            summary.0.insert(number, entry);
        }
        Summary::read(&self.folder)
    }

    /// A batch's number means the same only under the same settings.
    fn claim_folder(&self) -> Fallible<()> {
        let subject = match &self.subject {
            Subject::Llvm(llc) => {
                let build = ralab_llvm::identity_of(&ralab_llvm::path_of("llc")?)?;
                format!("llc {build} {}", llc.flags.join(" "))
            }
            Subject::Pipeline(_, options) => options.clone(),
        };
        let targets: Vec<_> = self.targets.iter().map(|it| it.name()).collect();
        let settings =
            serde_json::json!({ "subject": subject, "sources": self.sources, "targets": targets });
        let (text, path) = (format!("{settings:#}\n"), self.folder.join("settings.json"));
        fs::create_dir_all(&self.folder)
            .map_err(|it| format!("{}: {it}", self.folder.display()))?;
        match fs::read_to_string(&path) {
            Ok(old) if old == text => Ok(()),
            Ok(_) => {
                Err(format!("{} is of another hunt; name a new folder", path.display()).into())
            }
            Err(_) => Ok(write_atomically(&path, text.as_bytes())?),
        }
    }
}

/// One batch on its way.
struct Work<'a> {
    campaign: &'a Campaign,
    earlier: &'a Summary,
    entry: Entry,
}

impl Work<'_> {
    fn through_llc(&mut self, llc: &Llc, batch: &mut Batch) -> Fallible<()> {
        let scratch = TempDir::new()?;
        let (mut path, mut module) = (scratch.path().join("input.ll"), None);
        // A file has its own target, which decides the flags that suit it.
        match batch.source.clone() {
            Source::File(file) if file.to_string_lossy().contains(".mir") => {
                batch.target = module.insert(ralab_experiment::read_mir(&file, None)?).target;
            }
            Source::File(file) => batch.write_file(&file, &path)?,
            _ => {}
        }
        let [machine, varied] = batch.flags()?;
        let mut llc = llc.with_flags([&machine, &varied, &llc.flags].map(Vec::as_slice).concat());
        match batch.source {
            Source::Generated => {
                // Their calls and jump tables are good for no later pass.
                llc = llc.with_limit("stop", "after", "postra-machine-sink");
                module = Some(batch.generated(true));
            }
            Source::File(_) => {}
            Source::Stress => batch.write_stressed(&path)?,
            Source::Csmith => batch.write_csmith(&path)?,
        }
        let validation = match &module {
            Some(module) => {
                llc = llc.starting_for(module);
                path.set_extension("mir");
                self.without_rejects(&llc, module)?
            }
            None => llc.validate(&path)?,
        };
        // A function that llc has died on, or given up on, never reaches the last step.
        self.entry
            .dropped
            .extend(validation.trouble.as_deref().map(|it| process::cause(it).into()));
        let last = validation.lines.iter().map(|it| it.step).max();
        let having = |is_chosen: &dyn Fn(usize, Status) -> bool| {
            let lines = validation.lines.iter().filter(|it| is_chosen(it.step, it.status));
            let mut seen = HashSet::new();
            lines.map(|it| it.function.as_str()).filter(|it| seen.insert(*it)).collect::<Vec<_>>()
        };
        self.entry.functions = having(&|step, _| Some(step) == last).len();
        self.entry.undecided = having(&|_, it| ![Status::Ok, Status::Wrong].contains(&it)).len();
        for name in having(&|_, status| status == Status::Wrong) {
            if let Some(module) = &module
                && let Some(function) = module.functions.iter().find(|it| it.name == name)
            {
                fs::write(&path, ralab_llvm::text_for_llc(&alone(module, function)))?;
            }
            self.pursue(&llc, &path, name, &varied)?;
        }
        Ok(())
    }

    /// Validates a module of MIR. Llc ends at the first function that it refuses or crashes on, so it
    /// is started again on those that it has not come to.
    fn without_rejects(&mut self, llc: &Llc, module: &Module) -> Fallible<Validation> {
        let (mut rest, mut lines) = (module.clone(), Vec::new());
        loop {
            let mut validation = llc.validate_module(&rest)?;
            let said = validation.trouble.as_deref().unwrap_or_default();
            let is_blamed = |name: &&String| {
                [format!("- function:    {name}\n"), format!("on function '@{name}'")]
                    .iter()
                    .any(|words| said.contains(words))
            };
            let Some(blamed) = rest.functions.iter().map(|it| &it.name).find(is_blamed).cloned()
            else {
                validation.lines.splice(0..0, lines);
                return Ok(validation);
            };
            self.entry.dropped.push(process::cause(said).to_owned());
            let done: HashSet<_> = validation.lines.iter().map(|it| &it.function).collect();
            rest.functions.retain(|it| it.name != blamed && !done.contains(&it.name));
            lines.append(&mut validation.lines);
            if rest.functions.is_empty() {
                return Ok(Validation { lines, trouble: None });
            }
        }
    }

    fn pursue(&mut self, llc: &Llc, input: &Path, name: &str, varied: &[String]) -> Fallible<()> {
        let found = match Miscompile::find(llc, input, Some(name)) {
            Ok(Some(found)) => found.without_idle(varied),
            other => {
                // An earlier pass may have left the function unfit, and then it proves nothing.
                let verified = llc.verifying().validate(input)?;
                if let (Some(said), []) = (&verified.trouble, verified.first_wrong(Some(name))) {
                    self.entry.dropped.push(process::cause(said).to_owned());
                    return Ok(());
                }
                // It cannot be reduced, but is not to be lost.
                let cause = other.err().map_or("it is right by itself".into(), |it| it.to_string());
                let text = format!("llc {}\n`{name}`: {cause}\n", llc.flags.join(" "));
                let folder = self.campaign.folder.join("unreduced");
                let stem = folder.join(format!("{}-{}", self.entry.batch, self.entry.wrong.len()));
                fs::create_dir_all(&folder)?;
                write_atomically(&stem.with_extension("txt"), text.as_bytes())?;
                let copy = stem.with_extension(input.extension().unwrap_or_default());
                write_atomically(&copy, &fs::read(input)?)?;
                let (function, circumstances) = (name.to_owned(), "unreduced/".to_owned());
                self.entry.wrong.push(Wrong { function, circumstances, reduced: None });
                return Ok(());
            }
        };
        // Fewer registers bring a fault out, but are not its cause.
        let needed =
            varied.iter().filter(|it| found.llc.flags.contains(it) && !it.contains("stress"));
        let pass = found.passes.split(' ').next().unwrap_or_default();
        let words = [found.function().target().name(), pass, found.symptom()].into_iter();
        let circumstances = words.chain(needed.map(String::as_str)).collect::<Vec<_>>().join(" ");
        self.record(name, circumstances.clone(), || {
            let small = found.reduced();
            let is_confirmed = small.result().is_some_and(|it| is_observed(small.function(), &it));
            let group = group(small.function(), &circumstances);
            Ok(Finding { group, test: small.lit_test(), is_confirmed })
        })
    }

    fn through_ours(&mut self, driver: &Driver, options: &str, batch: &mut Batch) -> Fallible<()> {
        let module = batch.generated(false);
        for (function, trial) in module.functions.iter().zip(driver.run(module.clone())?) {
            match trial.failure.as_ref().filter(|it| it.status != Status::Wrong) {
                Some(failure) if failure.status == Status::Undecided => self.entry.undecided += 1,
                Some(failure) => {
                    self.entry.dropped.push(failure.to_string());
                    continue;
                }
                None => {}
            }
            self.entry.functions += 1;
            if trial.status() != Status::Wrong {
                continue;
            }
            let circumstances = module.target.name();
            self.record(&function.name, circumstances.to_owned(), || {
                let small = shrink(&module, function, |module, function| {
                    driver.run_one(module, function).is_ok_and(|it| it.status() == Status::Wrong)
                });
                let (function, text) = (&small.functions[0], ralab_syntax::write(&small));
                let trial = driver.run_one(&small, function)?;
                let diagnosis = trial.failure.as_ref().map_or("", |it| &it.detail);
                Ok(Finding {
                    group: group(function, circumstances),
                    test: format!(
                        "# RUN: ralab alloc {options} -o - %s\n#\n{}{text}",
                        comment(diagnosis)
                    ),
                    is_confirmed: is_observed(function, &trial.output),
                })
            })?;
        }
        Ok(())
    }

    /// Notes a wrong function. Reducing is slow, so of those in the same circumstances only the
    /// first, fourth, sixteenth and so on are: often enough for a second cause to turn up.
    fn record(
        &mut self,
        function: &str,
        circumstances: String,
        reduce: impl FnOnce() -> Fallible<Finding>,
    ) -> Fallible<()> {
        let all = self.earlier.wrong().chain(&self.entry.wrong);
        let rank = 1 + all.filter(|it| it.circumstances == circumstances).count();
        let mut reduced = None;
        if rank.is_power_of_two() && rank.ilog2().is_multiple_of(2) {
            let Finding { group, test, is_confirmed } = reduce()?;
            let folder = self.campaign.folder.join(&group);
            fs::create_dir_all(&folder)?;
            let name = format!("{}-{}.mir", self.entry.batch, self.entry.wrong.len());
            write_atomically(&folder.join(name), test.as_bytes())?;
            reduced = Some((group, is_confirmed));
        }
        self.entry.wrong.push(Wrong { function: function.to_owned(), circumstances, reduced });
        Ok(())
    }
}
