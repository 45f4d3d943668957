//! `import`, `emit` and source files in experiments, from the command line.

use std::path::Path;
use std::process::Command;

const PROGRAM: &str = r#"
#include <stdio.h>
#include "step.h"
int main(int count, char **arguments) { printf("%d\n", count * FACTOR + STEP); }
"#;

fn folder_with_program() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("main.c"), PROGRAM).unwrap();
    std::fs::write(folder.path().join("step.h"), "#define STEP 1").unwrap();
    folder
}

pub fn ralab(folder: &Path, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ralab"));
    command.current_dir(folder).env("RALAB_CACHE", "cache").args(line.split(' '));
    command
}

/// What a command printed on both streams, once its exit status is seen to be right.
pub fn said(command: &mut Command, status: i32) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{command:?}: {text}");
    text
}

#[test]
fn without_llvm_the_way_to_install_it_is_shown() {
    let folder = folder_with_program();
    for line in [
        "import main.c -o main.mir",
        "emit builtin/x86-64/sort -o sort.s",
        "alloc builtin/x86-64/sort -o sort.mir --allocator llvm-greedy",
    ] {
        let text = said(ralab(folder.path(), line).env("RALAB_LLVM", "nowhere"), 2);
        assert!(text.contains("apt install llvm-22"), "{text}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_program_goes_all_the_way_and_a_changed_header_is_noticed() {
    let folder = folder_with_program();
    let folder = folder.path();
    for (step, printed) in [(1, "41\n"), (2, "42\n")] {
        std::fs::write(folder.join("step.h"), format!("#define STEP {step}")).unwrap();
        said(&mut ralab(folder, "import main.c -o main.mir --stage ssa -- -DFACTOR=40"), 0);
        said(&mut ralab(folder, "alloc main.mir -o allocated.mir"), 0);
        said(&mut ralab(folder, "emit allocated.mir -o main.o"), 0);
        said(Command::new("cc").current_dir(folder).args(["main.o", "-o", "main"]), 0);
        assert_eq!(said(&mut Command::new(folder.join("main")), 0), printed);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_compile_error_names_its_line_and_writes_nothing() {
    let folder = folder_with_program();
    let text = said(&mut ralab(folder.path(), "import main.c -o main.mir"), 2);
    assert!(text.contains("main.c:4") && text.contains("FACTOR"), "{text}");
    assert!(!folder.path().join("main.mir").exists());
}

#[test]
#[ignore = "needs LLVM 22"]
fn an_experiment_compiles_and_runs_a_source_file_on_each_target() {
    let folder = folder_with_program();
    let experiment = r#"
        corpus = [{ path = "main.c", flags = ["-DFACTOR=2"] }]
        targets = ["aarch64", "riscv64", "r600"]
        execute = true
        matrix = { coalescers = "llvm-coalescer", allocators = ["llvm-greedy", "split"] }
    "#;
    std::fs::write(folder.path().join("mine.toml"), experiment).unwrap();
    said(&mut ralab(folder.path(), "run mine.toml --out out"), 0);
    let programs = std::fs::read_to_string(folder.path().join("out/programs.csv")).unwrap();
    assert_eq!(programs.lines().filter(|row| row.contains(",ok,")).count(), 4, "{programs}");
}
