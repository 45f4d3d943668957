//! What a compilation makes of a strategy that misbehaves.

use std::fs;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// Compiles a program with functions of these names, each of which subtracts. Gives each line of
/// the log as `function status by`.
fn compile(half: &str, functions: &[&str]) -> (TempDir, Output, Vec<String>) {
    let folder = TempDir::new().unwrap();
    let define =
        |name| format!("__attribute__((weak)) int {name}(int a, int b) {{ return a - b; }}\n");
    let sum: Vec<_> = functions.iter().map(|name| format!("{name}(7, 3)")).collect();
    let source = functions.iter().map(define).collect::<String>()
        + &format!("int main() {{ return {}; }}", sum.join(" + "));
    fs::write(folder.path().join("main.c"), source).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_ralab-unruly"));
    command
        .current_dir(&folder)
        .env("RALAB_FLAGS", format!("--{half} unruly"))
        .env("RALAB_LOG", "log");
    let output =
        command.args(["cc", "-O2", "-Werror", "main.c", "-o", "program"]).output().unwrap();
    let mut logs = fs::read_dir(folder.path().join("log")).unwrap().map(|it| it.unwrap().path());
    let log = logs.find(|path| path.extension().is_some_and(|it| it == "jsonl")).unwrap();
    let summary = |line| {
        let line: Value = serde_json::from_str(line).unwrap();
        ["function", "status", "by"].map(|key| line[key].as_str().unwrap().to_owned()).join(" ")
    };
    let lines = fs::read_to_string(log).unwrap().lines().map(summary).collect();
    (folder, output, lines)
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_function_that_fails_goes_to_llvm_and_the_rest_do_not() {
    for half in ["coalescer", "allocator"] {
        let (folder, output, log) = compile(half, &["panics", "dies", "refuses", "prints"]);
        let messages = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success() && output.stdout.is_empty(), "{messages}");
        let expected = [
            "panics panic llvm",
            "dies panic llvm",
            "refuses unsupported llvm",
            "prints ok ralab",
            "main ok ralab",
        ];
        assert_eq!(log, expected, "{half}");
        assert_eq!(messages.matches("is left to LLVM").count(), 3, "{messages}");
        assert_eq!(Command::new(folder.path().join("program")).status().unwrap().code(), Some(16));
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_wrong_result_fails_the_compilation_once_all_are_checked() {
    for half in ["coalescer", "allocator"] {
        let (folder, output, log) = compile(half, &["miscompiles", "behaves"]);
        let messages = String::from_utf8(output.stderr).unwrap();
        assert!(
            !output.status.success() && messages.contains("`miscompiles` is wrong"),
            "{messages}"
        );
        assert_eq!(log, ["miscompiles wrong llvm", "behaves ok ralab", "main ok ralab"], "{half}");
        assert!(!folder.path().join("program").exists());
    }
}
