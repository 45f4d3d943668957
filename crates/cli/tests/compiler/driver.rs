//! The commands, as a build system or a person meets them.

use std::process::{Command, Stdio};

use crate::{Build, dataset, log_in, succeed, tool};

#[test]
#[ignore = "needs LLVM 22"]
fn messages_and_exit_statuses_are_the_tools_own() {
    let build = Build::new("x86-64", &[]);
    std::fs::write(build.path("bad.c"), "int main() { return x; }").unwrap();
    std::fs::write(build.path("good.s"), "nop\n").unwrap();
    let all: [(&str, &str, &[&str]); 8] = [
        ("cc", "clang", &["--version"]),
        ("cc", "clang", &[]),
        ("cc", "clang", &["-O2", "-c", "bad.c"]),
        ("cc", "clang", &["-Werror", "-E", "--", "bad.c"]),
        ("cc", "clang", &["-Werror", "-c", "good.s"]),
        ("c++", "clang++", &["--help"]),
        ("llc", "llc", &["--version"]),
        ("llc", "llc", &["missing.ll"]),
    ];
    for (command, program, arguments) in all {
        let ours = build.ralab(&[command]).args(arguments).output().unwrap();
        let theirs = tool(program).current_dir(&build.folder).args(arguments).output().unwrap();
        assert_eq!(ours, theirs, "{command} {arguments:?}");
    }
}

#[test]
fn bad_flags_are_named_before_anything_is_built() {
    for (flags, cause) in [
        ("--allocator splat", "did you mean `split`"),
        ("--rags 8", "--rags"),
        ("--allocator 'split", "open quote"),
        ("--allocator llvm-greedy --reserve rbx", "cannot take --reserve"),
    ] {
        let output =
            Build::new("x86-64", &[]).with(flags).ralab(&["cc", "--version"]).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2), "{flags}");
        assert!(message.contains("RALAB_FLAGS") && message.contains(cause), "{message}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_does_the_work_without_optimisation() {
    let (build, source) =
        (Build::new("x86-64", &["-O0", "-S", "-o", "-"]), dataset("features/calls.c"));
    assert!(succeed(&mut build.ours(&source)) == succeed(&mut build.clang(&source)));
    assert!(build.log().is_empty());
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_target_that_ralab_lacks_is_left_to_llvm_and_said_to_be() {
    for triple in ["--target=powerpc64le-linux-gnu", "--target=thumbv7m-none-eabi"] {
        let build = Build::new("x86-64", &[triple, "-S", "-o", "-"]);
        std::fs::write(build.path("f.c"), "int f(int x) { return x * x; }").unwrap();
        let output = build.ours("f.c").output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success() && message.contains("`f` is left to LLVM"), "{message}");
        let [line] = &build.log()[..] else { panic!("{:?}", build.log()) };
        assert!(line["by"] == "llvm" && line["status"] == "unsupported", "{line}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llc_stops_and_starts_at_our_coalescer_as_at_its_own() {
    let build = Build::new("x86-64", &["-S", "-emit-llvm", "-o", "sort.ll"]);
    succeed(&mut build.clang(&dataset("builtin/src/sort.c")));
    succeed(&mut build.ralab(&[
        "llc",
        "-stop-before=register-coalescer",
        "sort.ll",
        "-o",
        "sort.mir",
    ]));
    succeed(&mut build.ralab(&[
        "llc",
        "-start-before=register-coalescer",
        "-verify-machineinstrs",
        "sort.mir",
    ]));
    build.assert_all_ours();
}

/// As under `make -j` after `cargo install`: a copy of the executable, and nothing in the cache.
#[test]
#[ignore = "needs LLVM 22"]
fn compilations_that_start_together_share_one_build_of_the_plugin() {
    let build = Build::new("x86-64", &[]);
    succeed(Command::new("cp").arg(env!("CARGO_BIN_EXE_ralab")).arg(build.path("ralab")));
    let sources = ["sort", "hash", "json", "fft"];
    let children = sources.map(|name| {
        let mut command = Command::new(build.path("ralab"));
        command.current_dir(&build.folder).env("RALAB_CACHE", "cache").env("RALAB_LOG", "log");
        command.args(["cc", "-O2", "-c", &dataset(&format!("builtin/src/{name}.c"))]);
        command.stderr(Stdio::piped()).spawn().unwrap()
    });
    // Each server holds its compiler's standard error, so this would hang on one that lingers.
    for output in children.map(|child| child.wait_with_output().unwrap()) {
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
    build.assert_all_ours();
    let log = log_in(&build.path("log"));
    assert!(sources.iter().all(|name| log.iter().any(|it| it["file"].to_string().contains(name))));
}
