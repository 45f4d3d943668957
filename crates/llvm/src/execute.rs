//! Linking a module into a program, running it, and counting what it executes.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use ralab_mir::Module;
use ralab_target::Target;
use tempfile::TempDir;
use wait_timeout::ChildExt;

use crate::cache::Key;
use crate::emit::{Finish, Format, emit};
use crate::error::{About, LlvmError, Result};
use crate::import::Import;
use crate::platform::Platform;
use crate::tools::{self, Tool};

/// How long a program may run before it counts as hung. Workloads take seconds, even emulated.
const PATIENCE: Duration = Duration::from_secs(300);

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

/// What a program that ran right cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Execution {
    /// The size of the module's machine code.
    pub code_bytes: u64,
    /// The instructions that the whole process executed, if cachegrind can run it here.
    pub instructions: Option<u64>,
    /// Its reads and writes of data.
    pub data_references: Option<u64>,
}

/// A linked program in a folder of its own.
struct Program {
    folder: TempDir,
    platform: &'static Platform,
    input: Option<PathBuf>,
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

    /// What the program prints when llc alone compiles a module, as it was imported.
    pub fn expected_output(&self, original: &Module) -> Result<Vec<u8>> {
        let finish = Finish::new(original, false, &self.llc_flags)?;
        let path = self.key(&finish, original)?.entry("out", || {
            let object = finish.run(Format::Object)?;
            self.link(original, &object)?.run().map_err(|cause| match cause {
                LlvmError::Misbehaved(what) => {
                    LlvmError::Failed(format!("in LLVM's own build, {what}"))
                }
                other => other,
            })
        })?;
        fs::read(&path).about(&path)
    }

    /// Runs a module, sees that it prints what is expected, and measures it.
    pub fn measure(&self, module: &Module, expected: &[u8]) -> Result<Execution> {
        let finish = Finish::new(module, true, &self.llc_flags)?;
        let path = self.key(&finish, module)?.and(expected).entry("json", || {
            let program = self.link(module, &finish.run(Format::Object)?)?;
            compare(&program.run()?, expected)?;
            let counts = (program.platform.is_host()).then(|| program.count()).transpose()?;
            let execution = Execution {
                code_bytes: program.code_bytes()?,
                instructions: counts.map(|it| it.0),
                data_references: counts.map(|it| it.1),
            };
            Ok(serde_json::to_vec(&execution).expect("it has only numbers"))
        })?;
        serde_json::from_slice(&fs::read(&path).about(&path)?).about(&path)
    }

    /// A hash of all that a run depends on beside the module: the tools, the driver and the input.
    pub fn identity(&self, target: Option<&'static Target>) -> Result<String> {
        let mut llc = Command::new("llc");
        let mut key = Key::of(&Tool::find("llc")?, llc.args(&self.llc_flags));
        key = key.and(Tool::find("clang")?.identity).and(Tool::find("ld.lld")?.identity);
        for path in self.driver_object(target)?.iter().chain(&self.input) {
            key = key.and(fs::read(path).about(path)?);
        }
        Ok(key.to_string())
    }

    /// All that a run of a module depends on.
    fn key(&self, finish: &Finish, module: &Module) -> Result<Key> {
        Ok(finish.key().and(self.identity(Some(module.target))?))
    }

    fn driver_object(&self, target: Option<&'static Target>) -> Result<Option<PathBuf>> {
        let options = Import { target, flags: self.flags.clone(), ..Import::default() };
        let compile = |driver| options.compile("c", &Path::new(".").join(driver), "", &["-c"], "o");
        self.driver.as_ref().map(compile).transpose()
    }

    fn link(&self, module: &Module, object: &[u8]) -> Result<Program> {
        let platform = Platform::of(module.target)?;
        if platform.cpu.is_none() || !cfg!(target_os = "linux") {
            return Err(LlvmError::Unsupported(format!(
                "{} code cannot be run here",
                platform.name
            )));
        }
        let folder = tempfile::tempdir().about(&std::env::temp_dir())?;
        fs::write(folder.path().join("module.o"), object).about(folder.path())?;
        let mut clang = platform.clang(&Tool::find("clang")?);
        clang.arg(format!("--ld-path={}", Tool::find("ld.lld")?.path.display()));
        // Debug information is dropped because valgrind may be too old to read it.
        clang.current_dir(&folder).args([
            "-static",
            "-Wl,--strip-debug",
            "-o",
            "program",
            "module.o",
        ]);
        tools::run(clang.args(self.driver_object(Some(module.target))?).arg("-lm"), b"")?;
        Ok(Program { folder, platform, input: self.input.clone() })
    }
}

impl Program {
    fn run(&self) -> Result<Vec<u8>> {
        let cpu = self.platform.cpu.expect("only programs for a CPU are linked");
        if self.platform.is_host() {
            return self.run_with(Command::new(self.folder.path().join("program")));
        }
        let mut qemu = tools::other(&format!("qemu-{cpu}"), "qemu-user")?.command();
        qemu.arg("./program");
        self.run_with(qemu)
    }

    /// Runs a command in the program's folder. The environment is all but empty, because start-up
    /// code reads through it and would make the counts differ between shells.
    fn run_with(&self, mut command: Command) -> Result<Vec<u8>> {
        let [out, err] = ["stdout", "stderr"].map(|name| self.folder.path().join(name));
        let input = self.input.as_ref().map(|path| File::open(path).about(path)).transpose()?;
        command
            .current_dir(&self.folder)
            .env_clear()
            .envs(std::env::var_os("PATH").map(|it| ("PATH", it)));
        command.stdin(input.map_or(Stdio::null(), Stdio::from));
        command.stdout(File::create(&out).about(&out)?).stderr(File::create(&err).about(&err)?);
        let program = PathBuf::from(command.get_program());
        let mut child = command.spawn().about(&program)?;
        match child.wait_timeout(PATIENCE).about(&program)? {
            Some(status) if status.success() => fs::read(&out).about(&out),
            Some(status) => {
                let said = fs::read(&err).about(&err)?;
                let last = String::from_utf8_lossy(&said).lines().last().unwrap_or("").to_owned();
                Err(LlvmError::Misbehaved(format!("the program failed ({status}) {last}")))
            }
            None => {
                child.kill().and_then(|()| child.wait()).about(&program)?;
                Err(LlvmError::Misbehaved(format!("the program still ran after {PATIENCE:?}")))
            }
        }
    }

    /// Executed instructions and data references.
    fn count(&self) -> Result<(u64, u64)> {
        let mut valgrind = tools::other("valgrind", "valgrind")?.command();
        valgrind.args([
            "--tool=cachegrind",
            "--cache-sim=yes",
            "--cachegrind-out-file=counts",
            "./program",
        ]);
        // The program has just run right, so a failure is valgrind's.
        self.run_with(valgrind)
            .map_err(|cause| LlvmError::Failed(format!("under cachegrind, {cause}")))?;
        let path = self.folder.path().join("counts");
        summary(&fs::read_to_string(&path).about(&path)?).ok_or("has no summary").about(&path)
    }

    fn code_bytes(&self) -> Result<u64> {
        let mut size = Tool::find("llvm-size")?.command();
        let table = tools::run(size.current_dir(&self.folder).args(["-A", "module.o"]), b"")?;
        let bytes = |line: &str| {
            line.strip_prefix(".text").and(line.split_whitespace().nth(1))?.parse::<u64>().ok()
        };
        Ok(String::from_utf8_lossy(&table).lines().filter_map(bytes).sum())
    }
}

/// The instructions and data references in cachegrind's output file.
fn summary(text: &str) -> Option<(u64, u64)> {
    let field =
        |key| Some(text.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace());
    let (events, totals) = (field("events:")?, field("summary:")?);
    let total =
        |event| events.clone().zip(totals.clone()).find(|it| it.0 == event)?.1.parse::<u64>().ok();
    Some((total("Ir")?, total("Dr")? + total("Dw")?))
}

fn compare(output: &[u8], expected: &[u8]) -> Result<()> {
    if output == expected {
        return Ok(());
    }
    let same = output.iter().zip(expected).take_while(|(a, b)| a == b).count();
    let number = output[..same].iter().filter(|&&byte| byte == b'\n').count();
    let [got, wanted] = [output, expected].map(|text| {
        String::from_utf8_lossy(text.split(|&byte| byte == b'\n').nth(number).unwrap_or_default())
    });
    Err(LlvmError::Misbehaved(format!(
        "line {} of the program's output is `{got:.100}`, and in LLVM's build `{wanted:.100}`",
        number + 1
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_references_are_reads_and_writes() {
        let text = "cmd: ./program\nevents: Ir I1mr ILmr Dr D1mr DLmr Dw D1mw DLmw\nsummary: 90 1 1 20 2 2 5 3 3\n";
        assert_eq!(summary(text), Some((90, 25)));
        assert_eq!(summary("events: Ir\nsummary: 90\n"), None);
    }

    #[test]
    fn the_first_line_that_differs_is_shown() {
        let message = compare(b"a\nb\n", b"a\nc\n").unwrap_err().to_string();
        assert_eq!(message, "line 2 of the program's output is `b`, and in LLVM's build `c`");
        assert!(compare(b"a\n", b"a\nc\n").is_err());
    }
}
