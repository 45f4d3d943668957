//! ralab inside the compiler, set beside clang.
//!
//! These tests are ignored by default. Run them with `cargo test --workspace -- --ignored`.

mod driver;
mod experiments;
mod gpu;
mod objects;
mod programs;
mod validation;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

const CPUS: [&str; 3] = ["x86-64", "aarch64", "riscv64"];

/// It overwrites the elements of a vector that an instruction is allowed to spoil.
const RISCV_CPU: &str = "rv64,v=true,vlen=128,vext_spec=v1.0,rvv_ta_all_1s=true,rvv_ma_all_1s=true";

/// Debian's LLVM has no assertions, so these stand in for them.
const VERIFY: [&str; 4] = ["-mllvm", "-verify-machineinstrs", "-mllvm", "-verify-regalloc"];

fn dataset(path: &str) -> String {
    format!("{}/../../datasets/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// The files of a dataset's folder whose names end so.
fn files(folder: &str, ending: &str) -> Vec<String> {
    let paths = fs::read_dir(dataset(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = paths.map(|it| it.display().to_string()).collect();
    paths.retain(|it| it.ends_with(ending));
    paths.sort();
    assert!(!paths.is_empty(), "{folder} has no {ending} file");
    paths
}

/// A target's triple, and the emulator to run its programs in.
fn platform(target: &str) -> (&'static str, &'static [&'static str]) {
    match target {
        "x86-64" => ("x86_64-linux-gnu", &["env"]),
        "aarch64" => {
            ("aarch64-linux-gnu", &["qemu-aarch64", "-cpu", "max,sve-default-vector-length=32"])
        }
        "riscv64" => ("riscv64-linux-gnu", &["qemu-riscv64", "-cpu", RISCV_CPU]),
        "armv7" => ("armv7a-linux-gnueabihf", &["qemu-arm"]),
        other => panic!("{other} is no CPU"),
    }
}

fn tool(name: &'static str) -> Command {
    Command::new(ralab_llvm::path_of(name).unwrap())
}

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?}: {status}\n{}", String::from_utf8_lossy(&stderr));
    String::from_utf8_lossy(&stdout).into()
}

/// A folder in which one thing is built, for one target and with one set of flags.
struct Build {
    folder: TempDir,
    target: &'static str,
    flags: Vec<String>,
    ralab_flags: String,
}

impl Build {
    fn new(target: &'static str, flags: &[&str]) -> Build {
        let triple = format!("--target={}", platform(target).0);
        let flags = [&triple, "-O2", "-w"].into_iter().chain(flags.iter().copied());
        let flags = flags.map(str::to_owned).collect();
        Build { folder: TempDir::new().unwrap(), target, flags, ralab_flags: String::new() }
    }

    fn with(self, ralab_flags: &str) -> Build {
        Build { ralab_flags: ralab_flags.to_owned(), ..self }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `ralab` with these words first, and an empty log.
    fn ralab(&self, words: &[&str]) -> Command {
        let _ = fs::remove_dir_all(self.path("log"));
        let mut command = Command::new(env!("CARGO_BIN_EXE_ralab"));
        command.current_dir(&self.folder).args(words).env("RALAB_FLAGS", &self.ralab_flags);
        command.env("RALAB_LOG", self.path("log"));
        command
    }

    /// `ralab cc` or `ralab c++` on a source file, under LLVM's verifier.
    fn ours(&self, source: &str) -> Command {
        let mut command = self.ralab(&[if source.ends_with(".cpp") { "c++" } else { "cc" }]);
        command.args(&self.flags).args(VERIFY).arg(source);
        command
    }

    fn clang(&self, source: &str) -> Command {
        let mut command = tool(if source.ends_with(".cpp") { "clang++" } else { "clang" });
        command.current_dir(&self.folder).args(&self.flags).arg(source);
        command
    }

    fn log(&self) -> Vec<Value> {
        log_in(&self.path("log"))
    }

    #[track_caller]
    fn assert_all_ours(&self) {
        let log = self.log();
        assert!(!log.is_empty(), "nothing is logged for {:?}", self.flags);
        for line in log {
            let is_ours = line["by"] == "ralab" && line["status"] == "ok";
            assert!(is_ours, "{:?} {}: {line}", self.flags, self.ralab_flags);
        }
    }

    /// Links what a compiler's command compiles, and gives the command that runs the program.
    #[track_caller]
    fn link(&self, compile: &mut Command) -> Command {
        let is_foreign = self.target != "x86-64";
        succeed(compile.args(is_foreign.then_some("-static")).args([
            "-fuse-ld=lld",
            "-lm",
            "-o",
            "program",
        ]));
        let emulator = platform(self.target).1;
        let mut program = Command::new(emulator[0]);
        program.args(&emulator[1..]).arg("./program").current_dir(&self.folder);
        program
    }

    /// What the program of a compiler's command prints.
    #[track_caller]
    fn output(&self, compile: &mut Command) -> String {
        succeed(&mut self.link(compile))
    }

    #[track_caller]
    fn assert_runs_as_clangs(&self, source: &str) {
        let expected = self.output(&mut self.clang(source));
        assert!(!expected.is_empty(), "{source} prints nothing");
        assert_eq!(
            self.output(&mut self.ours(source)),
            expected,
            "{source} {:?} {}",
            self.flags,
            self.ralab_flags
        );
        self.assert_all_ours();
    }
}

fn log_in(folder: &Path) -> Vec<Value> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let logs = paths.filter(|path| path.extension().is_some_and(|it| it == "jsonl"));
    let text: String = logs.map(|path| fs::read_to_string(path).unwrap()).collect();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
