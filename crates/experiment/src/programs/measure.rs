//! One program under every build: checked against clang's, counted and timed.

use std::cell::OnceCell;
use std::path::PathBuf;

use ralab_llvm::{Compiler, LlvmError, code_bytes, compare_output, path_of, time_pair};
use ralab_target::Target;
use tempfile::TempDir;

use super::build::{Build, through_plugin, trouble};
use super::{Execute, ProgramSource, Timing};
use crate::runner::Journal;
use crate::strategies::llvm_failure;
use crate::{Execution, Experiment, Failure, ProgramRow, Status};

/// One program for one target.
pub(crate) struct Bench<'a> {
    pub experiment: &'a Experiment,
    pub execute: &'a Execute,
    pub journal: &'a Journal,
    pub source: &'a ProgramSource,
    pub target: &'static Target,
}

/// Clang's build, with or without a profile.
struct Reference<'a> {
    build: Build<'a>,
    identity: blake3::Hash,
    /// What every build is compiled with.
    flags: Vec<String>,
    /// What it prints for the short and the long form of the workload.
    outputs: [OnceCell<Result<Vec<u8>, LlvmError>>; 2],
    /// Holds the profile.
    _folder: TempDir,
}

impl Bench<'_> {
    /// The rows of clang, of these configurations, and of the other compilers. Their `input` is
    /// not set yet.
    pub fn rows(&self, configurations: &[usize], profile: bool) -> Vec<ProgramRow> {
        let row = |configuration, compiler: Option<&str>, outcome: Result<Execution, Failure>| {
            ProgramRow {
                input: 0,
                configuration,
                compiler: compiler.map(str::to_owned),
                profile,
                status: outcome.as_ref().map_or_else(|failure| failure.status, |_| Status::Ok),
                detail: outcome.as_ref().err().map(|it| it.detail.clone()).unwrap_or_default(),
                execution: outcome.ok(),
            }
        };
        let reference = self.reference(profile);
        let compare = |compiler: Result<Compiler, Failure>| {
            let reference = reference.as_ref().map_err(Failure::clone)?;
            self.measure(
                &Build::new(self.source, self.target, compiler?, &reference.flags)?,
                reference,
            )
        };
        let own =
            reference.as_ref().map_err(Failure::clone).and_then(|it| self.measure(&it.build, it));
        let mut rows = vec![row(None, Some(ProgramRow::REFERENCE), own)];
        for &index in configurations {
            let (experiment, configuration) =
                (self.experiment, &self.experiment.configurations[index]);
            let compiler = through_plugin(configuration, experiment.seed, experiment.folder());
            rows.push(row(Some(index), None, compare(compiler)));
        }
        for other in &self.execute.compilers {
            let compiler = other.clang.as_ref().map_or_else(clang, |it| Ok(Compiler::new([it])));
            let compiler = compiler.map(|mut it| {
                it.flags.clone_from(&other.flags);
                it
            });
            rows.push(row(None, Some(&other.name), compare(compiler)));
        }
        rows
    }

    fn reference(&self, profile: bool) -> Result<Reference<'_>, Failure> {
        let (folder, mut flags) = (TempDir::new().map_err(trouble)?, self.execute.flags.clone());
        if self.execute.timing.is_some() {
            // The linker shuffles sections, so each function needs its own.
            flags.push("-ffunction-sections".to_owned());
        }
        if profile {
            let path = self.train(&flags, folder.path().join("profile"))?;
            flags.push(format!("-fprofile-use={}", path.display()));
        }
        let build = Build::new(self.source, self.target, clang()?, &flags)?;
        Ok(Reference {
            identity: build.identity()?,
            build,
            flags,
            outputs: Default::default(),
            _folder: folder,
        })
    }

    /// Profiles clang's build on the workload that is timed, and gives the profile's path.
    fn train(&self, flags: &[String], profile: PathBuf) -> Result<PathBuf, Failure> {
        if !ralab_llvm::Program::new(self.target).map_err(llvm_failure)?.is_native() {
            return Err(Failure::new(Status::Unsupported, "only this machine's CPU is profiled"));
        }
        let raw = profile.with_file_name("raw");
        let flags = [flags, &[format!("-fprofile-generate={}", raw.display())]].concat();
        let build = Build::new(self.source, self.target, clang()?, &flags)?;
        let merged = build
            .link_long(None)
            .and_then(|it| it.run())
            .and_then(|_| ralab_llvm::merge_profile(&raw, &profile));
        merged.map_err(|cause| llvm_failure(in_reference(cause))).map(|()| profile)
    }

    /// A result is stored under a hash of both sides' objects, so no change of source, flags or
    /// compiler can leave it stale. A build with the reference's own code gets the control's figures.
    fn measure(&self, build: &Build<'_>, reference: &Reference<'_>) -> Result<Execution, Failure> {
        let linker =
            path_of("ld.lld").and_then(|it| ralab_llvm::identity_of(&it)).map_err(llvm_failure)?;
        let sides = [build.identity()?, reference.identity].map(|it| it.to_string());
        let identity =
            serde_json::to_vec(&(sides, linker, self.execute.timing)).map_err(trouble)?;
        let key = blake3::hash(&identity).to_hex()[..32].to_owned();
        let execution = match self.journal.execution(&key) {
            Some(stored) => stored,
            None => {
                let execution = self.run(build, reference).map_err(llvm_failure)?;
                self.journal.add_execution(&key, &execution);
                execution
            }
        };
        Ok(Execution { statics: build.statics.clone(), ..execution })
    }

    fn run(&self, build: &Build<'_>, reference: &Reference<'_>) -> Result<Execution, LlvmError> {
        let (expected, program) = (reference.output(false)?, build.link(None)?);
        let counted = program.count();
        let counts = if program.is_native() {
            // Qemu may lack an instruction that the CPU has, and then there are no counts.
            compare_output(&program.run()?, expected)?;
            counted.ok().map(|(_, counts)| counts)
        } else {
            let (output, counts) = counted?;
            compare_output(&output, expected)?;
            Some(counts)
        };
        let timing = self.execute.timing.filter(|_| program.is_native());
        Ok(Execution {
            code_bytes: code_bytes(&build.objects.sources)?,
            instructions: counts.map(|it| it.instructions),
            data_references: counts.map(|it| it.loads + it.stores),
            loads: counts.map(|it| it.loads),
            stores: counts.map(|it| it.stores),
            seconds: timing.map(|it| time(build, reference, it)).transpose()?.unwrap_or_default(),
            statics: Default::default(),
        })
    }
}

impl Reference<'_> {
    fn output(&self, is_long: bool) -> Result<&[u8], LlvmError> {
        let run = || {
            let program = if is_long { self.build.link_long(None) } else { self.build.link(None) };
            program.and_then(|it| it.run()).map_err(in_reference)
        };
        self.outputs[usize::from(is_long)].get_or_init(run).as_deref().map_err(Clone::clone)
    }
}

/// For each layout, the seconds of a build and of the reference. The two never share a seed, so the
/// reference against itself shows the noise of layouts along with the machine's.
fn time(
    build: &Build<'_>,
    reference: &Reference<'_>,
    timing: Timing,
) -> Result<Vec<[f64; 2]>, LlvmError> {
    let expected = reference.output(true)?;
    let layout = |number| {
        let ours = build.link_long(Some(2 * number + 1))?;
        let theirs = reference.build.link_long(Some(2 * number + 2))?;
        time_pair([&ours, &theirs], timing.schedule, expected)
    };
    (0..timing.layouts).map(layout).collect()
}

fn clang() -> Result<Compiler, Failure> {
    Ok(Compiler::new([path_of("clang").map_err(llvm_failure)?]))
}

/// That clang's own build fails is no verdict on a strategy.
fn in_reference(error: LlvmError) -> LlvmError {
    match error {
        LlvmError::Misbehaved(what) => LlvmError::Failed(format!("in clang's own build, {what}")),
        LlvmError::Failed(what) if what.contains("undefined symbol: main") => {
            LlvmError::Unsupported("it has no `main`, and no manifest with a driver".to_owned())
        }
        other => other,
    }
}
