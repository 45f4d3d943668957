//! A module of MIR, finished by llc and run as a program.

use std::fs;
use std::path::{Path, PathBuf};

use ralab_mir::Module;
use ralab_target::Target;

use crate::benchmark::Compiler;
use crate::emit::{Format, emit};
use crate::error::{About, Result};
use crate::import::Import;
use crate::manifest::Manifest;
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
        self.link(module.target, &emit(module, Format::Object, &self.llc_flags)?)?.run()
    }

    /// What the program prints when clang alone compiles a C file, with no MIR in between.
    pub fn expected_output(&self, source: &Path, options: &Import) -> Result<Vec<u8>> {
        let object = options.compile("c", &Path::new(".").join(source), "", &["-c"], "o")?;
        let target = options.target.ok_or("needs a target to be run on").about(source)?;
        self.link(target, &fs::read(&object).about(&object)?)?.run()
    }

    fn link(&self, target: &'static Target, object: &[u8]) -> Result<Program> {
        let mut program = Program::new(target)?;
        program.input = self.input.clone();
        let object_path = program.path().with_extension("o");
        fs::write(&object_path, object).about(&object_path)?;
        let options =
            Import { target: Some(target), flags: self.flags.clone(), ..Import::default() };
        let compile = |driver| options.compile("c", &Path::new(".").join(driver), "", &["-c"], "o");
        let driver = self.driver.as_ref().map(compile).transpose()?;
        let mut clang = Platform::of(target)?.clang(&Tool::find("clang")?);
        clang.arg(format!("--ld-path={}", Tool::find("ld.lld")?.path.display()));
        clang.args(["-static", "-o"]).arg(program.path()).arg(object_path);
        tools::run(clang.args(driver).arg("-lm"), b"")?;
        Ok(program)
    }
}

impl Manifest {
    /// What one round of a benchmark prints when clang alone compiles it, with no MIR in between.
    pub fn expected_output(&self, target: &'static Target) -> Result<Vec<u8>> {
        let mut program = Program::new(target)?;
        program.input = self.input().map(Path::to_owned);
        let clang = Compiler { target: Some(target), ..Compiler::new([Tool::find("clang")?.path]) };
        self.compile(&clang, &program.path().with_file_name("objects"))?
            .link(&[], &program.path())?;
        program.run()
    }
}
