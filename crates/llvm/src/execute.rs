//! A module of MIR, finished by llc and run as a program.

use std::fs;
use std::path::{Path, PathBuf};

use ralab_mir::Module;

use crate::emit::{Finish, Format, emit};
use crate::error::{About, Result};
use crate::import::Import;
use crate::platform::Platform;
use crate::program::Program;
use crate::tools::{self, Tool};

/// The way to run a module as a program. The program must print the same on every run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Workload {
    /// A C file with `main`, if the module has none. Clang compiles it on its own.
    pub driver: Option<PathBuf>,
    /// Flags for compiling the driver.
    pub flags: Vec<String>,
    /// The program's standard input.
    pub input: Option<PathBuf>,
    /// Flags for the llc run that finishes the module.
    pub llc_flags: Vec<String>,
}

impl Workload {
    /// A workload with no flags and no input.
    pub fn new(driver: Option<PathBuf>) -> Workload {
        Workload { driver, ..Workload::default() }
    }

    /// Finishes a module with llc, runs it natively or under qemu, and returns what it printed.
    pub fn output(&self, module: &Module) -> Result<Vec<u8>> {
        self.link(module, &emit(module, Format::Object, &self.llc_flags)?)?.run()
    }

    /// What the program prints when llc alone compiles a module, as it was imported. That has lost
    /// whatever MIR text loses, so it is a reference for strategies and not for `emit`.
    pub fn expected_output(&self, original: &Module) -> Result<Vec<u8>> {
        let object = Finish::new(original, false, &self.llc_flags)?.run(Format::Object)?;
        self.link(original, &object)?.run()
    }

    fn link(&self, module: &Module, object: &[u8]) -> Result<Program> {
        let mut program = Program::new(module.target)?;
        program.input = self.input.clone();
        let object_path = program.path().with_extension("o");
        fs::write(&object_path, object).about(&object_path)?;
        let options =
            Import { target: Some(module.target), flags: self.flags.clone(), ..Import::default() };
        let compile = |driver| options.compile("c", &Path::new(".").join(driver), "", &["-c"], "o");
        let driver = self.driver.as_ref().map(compile).transpose()?;
        let mut clang = Platform::of(module.target)?.clang(&Tool::find("clang")?);
        clang.arg(format!("--ld-path={}", Tool::find("ld.lld")?.path.display()));
        clang.args(["-static", "-o"]).arg(program.path()).arg(object_path);
        tools::run(clang.args(driver).arg("-lm"), b"")?;
        Ok(program)
    }
}
