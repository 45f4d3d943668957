//! Running a linked program, natively or under qemu, and counting what it executes.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use ralab_target::Target;
use tempfile::TempDir;
use wait_timeout::ChildExt;

use crate::cache::Key;
use crate::error::{About, LlvmError, Result};
use crate::platform::Platform;
use crate::tools::{self, Tool};

/// How long a program may run before it counts as hung. Workloads take seconds, even emulated.
const PATIENCE: Duration = Duration::from_secs(300);

/// A program in a folder of its own. It must print the same on every run.
pub struct Program {
    folder: TempDir,
    platform: &'static Platform,
    /// Its standard input.
    pub input: Option<PathBuf>,
    /// Its arguments.
    pub arguments: Vec<String>,
}

/// What the whole process executed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// Instructions.
    pub instructions: u64,
    /// Reads of data. Qemu takes a pair or a wide vector in several.
    pub loads: u64,
    /// Writes of data, likewise.
    pub stores: u64,
}

impl Program {
    /// An empty folder, for a program to be linked to [`path`](Self::path).
    pub fn new(target: &Target) -> Result<Program> {
        let platform = Platform::of(target)?;
        if platform.cpu.is_none() || !cfg!(target_os = "linux") {
            return Err(LlvmError::Unsupported(format!(
                "{} code cannot be run here",
                platform.name
            )));
        }
        let folder = tempfile::tempdir().about(&std::env::temp_dir())?;
        Ok(Program { folder, platform, input: None, arguments: Vec::new() })
    }

    /// The executable. The program runs in its folder.
    pub fn path(&self) -> PathBuf {
        self.folder.path().join("program")
    }

    /// Whether it is for this machine's CPU.
    pub fn is_native(&self) -> bool {
        self.platform.is_host()
    }

    /// What it prints.
    pub fn run(&self) -> Result<Vec<u8>> {
        if self.is_native() {
            return self.wait(self.start(Command::new(self.path()))?);
        }
        let mut qemu = self.qemu()?.command();
        qemu.arg("./program");
        self.wait(self.start(qemu)?)
    }

    /// What it prints and executes under qemu. That counts every CPU alike, this machine's too.
    pub fn count(&self) -> Result<(Vec<u8>, Counts)> {
        let qemu = self.qemu()?;
        let mut command = qemu.command();
        command.arg("-plugin").arg(counting_plugin(&qemu)?).arg("./program");
        let output = self.wait(self.start(command)?)?;
        let path = self.folder.path().join("counts");
        Ok((output, serde_json::from_slice(&fs::read(&path).about(&path)?).about(&path)?))
    }

    fn qemu(&self) -> Result<Tool> {
        let cpu = self.platform.cpu.expect("`new` takes only CPUs");
        tools::other(&format!("qemu-{cpu}"), "qemu-user")
    }

    /// Starts a command that ends with the program's name. The environment is all but empty, because
    /// start-up code reads through it and would make the counts differ between shells.
    pub(crate) fn start(&self, mut command: Command) -> Result<Child> {
        let [out, err] = ["stdout", "stderr"].map(|name| self.folder.path().join(name));
        let input = self.input.as_ref().map(|path| File::open(path).about(path)).transpose()?;
        command.args(&self.arguments).current_dir(&self.folder).env_clear();
        command.envs(std::env::var_os("PATH").map(|it| ("PATH", it)));
        command.stdin(input.map_or(Stdio::null(), Stdio::from));
        command.stdout(File::create(&out).about(&out)?).stderr(File::create(&err).about(&err)?);
        command.spawn().about(command.get_program().as_ref())
    }

    fn wait(&self, mut child: Child) -> Result<Vec<u8>> {
        let Some(status) = child.wait_timeout(PATIENCE).about(&self.path())? else {
            child.kill().and_then(|()| child.wait()).about(&self.path())?;
            return Err(LlvmError::Misbehaved(format!("the program still ran after {PATIENCE:?}")));
        };
        self.output(status)
    }

    /// What the run that ended so has printed.
    pub(crate) fn output(&self, status: ExitStatus) -> Result<Vec<u8>> {
        let [out, err] = ["stdout", "stderr"].map(|name| self.folder.path().join(name));
        if status.success() {
            return fs::read(&out).about(&out);
        }
        let said = fs::read(&err).about(&err)?;
        let last = String::from_utf8_lossy(&said).lines().last().unwrap_or("").to_owned();
        Err(LlvmError::Misbehaved(format!("the program failed ({status}) {last}")))
    }
}

/// Builds `count.c` for a qemu, which takes only the versions of its interface that it knows.
fn counting_plugin(qemu: &Tool) -> Result<PathBuf> {
    const SOURCE: &str = include_str!("count.c");
    let major = tools::release(&qemu.version).and_then(|(major, _)| major.parse::<u32>().ok());
    let interface = if major.is_some_and(|it| it < 9) { 1 } else { 2 };
    let clang = Tool::find("clang")?;
    let mut command = clang.command();
    command.args(["-O2", "-shared", "-fPIC", &format!("-DINTERFACE={interface}"), "-x", "c", "-"]);
    Key::of(&clang, &command).and(SOURCE).entry("so", || {
        let scratch = tempfile::tempdir().about(&std::env::temp_dir())?;
        let path = scratch.path().join("count.so");
        tools::run(command.arg("-o").arg(&path), SOURCE.as_bytes())?;
        fs::read(&path).about(&path)
    })
}

/// The bytes in the `.text` sections of some objects.
pub fn code_bytes(objects: &[impl AsRef<Path>]) -> Result<u64> {
    let mut size = Tool::find("llvm-size")?.command();
    let table = tools::run(size.arg("-A").args(objects.iter().map(AsRef::as_ref)), b"")?;
    let bytes = |line: &str| {
        line.strip_prefix(".text").and(line.split_whitespace().nth(1))?.parse::<u64>().ok()
    };
    Ok(String::from_utf8_lossy(&table).lines().filter_map(bytes).sum())
}

/// Fails unless a program has printed what clang's build of it does.
pub fn compare_output(output: &[u8], expected: &[u8]) -> Result<()> {
    if output == expected {
        return Ok(());
    }
    let same = output.iter().zip(expected).take_while(|(a, b)| a == b).count();
    let number = output[..same].iter().filter(|&&byte| byte == b'\n').count();
    let [got, wanted] = [output, expected].map(|text| {
        String::from_utf8_lossy(text.split(|&byte| byte == b'\n').nth(number).unwrap_or_default())
    });
    Err(LlvmError::Misbehaved(format!(
        "line {} of the program's output is `{got:.100}`, and in clang's build `{wanted:.100}`",
        number + 1
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_that_differs_is_shown() {
        let message = compare_output(b"a\nb\n", b"a\nc\n").unwrap_err().to_string();
        assert_eq!(message, "line 2 of the program's output is `b`, and in clang's build `c`");
        assert!(compare_output(b"a\n", b"a\nc\n").is_err());
    }
}
