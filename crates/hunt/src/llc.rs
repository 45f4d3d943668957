//! Llc, with each of its passes validated.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ralab_mir::{Function, Module, Stage};
use ralab_pipeline::Status;
use ralab_plugin::PassLine;
use tempfile::TempDir;

use crate::{Fallible, process};

const VERIFY: &str = "-verify-machineinstrs";

/// The selected LLVM's llc, with flags.
#[derive(Clone)]
pub struct Llc {
    program: PathBuf,
    plugin: PathBuf,
    pub(crate) flags: Vec<String>,
}

/// What a run of llc has shown.
pub(crate) struct Validation {
    pub lines: Vec<PassLine>,
    /// What llc has said, if it has failed for another reason than a verdict of ours.
    pub trouble: Option<String>,
}

impl Llc {
    /// Builds the plug-in if need be.
    pub fn new(flags: Vec<String>) -> Fallible<Llc> {
        Ok(Llc { program: ralab_llvm::path_of("llc")?, plugin: ralab_plugin::install()?, flags })
    }

    pub(crate) fn with_flags(&self, flags: Vec<String>) -> Llc {
        Llc { flags, ..self.clone() }
    }

    /// The same under LLVM's verifier. An input that it rejects proves nothing.
    pub(crate) fn verifying(&self) -> Llc {
        let mut llc = self.not_verifying();
        llc.flags.push(VERIFY.into());
        llc
    }

    pub(crate) fn not_verifying(&self) -> Llc {
        self.with_flags(self.flags.iter().filter(|it| *it != VERIFY).cloned().collect())
    }

    /// The same with a start that suits the stage of some MIR, unless it has one.
    pub(crate) fn starting_for(&self, module: &Module) -> Llc {
        let pass = match module.functions.iter().map(Function::stage).min() {
            _ if self.flags.iter().any(|flag| is_limit(flag, "start")) => return self.clone(),
            Some(Stage::Phis | Stage::ThreeAddress) => "phi-node-elimination",
            Some(Stage::Virtual) => "register-coalescer",
            _ => "stack-slot-coloring",
        };
        self.with_limit("start", "before", pass)
    }

    /// The same with another `start` or `stop`, such as `-stop-after=greedy`.
    pub(crate) fn with_limit(&self, limit: &str, side: &str, pass: &str) -> Llc {
        let others = self.flags.iter().filter(|flag| !is_limit(flag, limit)).cloned();
        self.with_flags(others.chain([format!("-{limit}-{side}={pass}")]).collect())
    }

    pub(crate) fn validate(&self, input: &Path) -> Fallible<Validation> {
        let folder = TempDir::new()?;
        let mut command = Command::new(&self.program);
        command.arg("-load").arg(&self.plugin).args(&self.flags).arg(input);
        command.args(["-filetype=null", "-o", "-"]);
        // Finding the names in a stack trace takes longer than all the rest.
        command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
        command.env("RALAB_FLAGS", "--validate").env("RALAB_LOG", folder.path());
        let (succeeded, said) = process::attempt(&mut command, process::time_limit_for(input))?;
        let lines = PassLine::read_folder(folder.path())?;
        let is_verdict = said.contains("came out wrong");
        Ok(Validation { lines, trouble: (!succeeded && !is_verdict).then_some(said) })
    }

    pub(crate) fn validate_module(&self, module: &Module) -> Fallible<Validation> {
        self.validate(written(module)?.path())
    }

    /// The MIR where the pipeline stops.
    pub(crate) fn output(&self, input: &Path) -> Fallible<Module> {
        let output = tempfile::Builder::new().suffix(".mir").tempfile()?;
        let mut command = Command::new(&self.program);
        process::run(command.args(&self.flags).arg(input).arg("-o").arg(output.path()))?;
        self.read(output.path())
    }

    /// Reads MIR, which need not name its target if a flag does.
    pub(crate) fn read(&self, path: &Path) -> Fallible<Module> {
        let triple = self.flags.iter().rev().find_map(|it| it.strip_prefix("-mtriple="));
        Ok(ralab_experiment::read_mir(path, triple.map(ralab_llvm::target).transpose()?)?)
    }
}

impl Validation {
    /// The lines of the first step that is wrong, for one function or for any. It may have none.
    pub fn first_wrong(&self, function: Option<&str>) -> &[PassLine] {
        let mut steps = self.lines.chunk_by(|a, b| (&a.function, a.step) == (&b.function, b.step));
        let is_wanted = |line: &PassLine| {
            line.status == Status::Wrong && function.is_none_or(|it| it == line.function)
        };
        steps.find(|step| is_wanted(&step[0])).unwrap_or_default()
    }
}

fn is_limit(flag: &str, limit: &str) -> bool {
    flag.trim_start_matches('-')
        .strip_prefix(limit)
        .is_some_and(|rest| rest.starts_with("-before=") || rest.starts_with("-after="))
}

/// A module as a file for llc, which lasts as long as the value.
pub(crate) fn written(module: &Module) -> Fallible<tempfile::NamedTempFile> {
    let file = tempfile::Builder::new().suffix(".mir").tempfile()?;
    fs::write(&file, ralab_llvm::text_for_llc(module))?;
    Ok(file)
}
