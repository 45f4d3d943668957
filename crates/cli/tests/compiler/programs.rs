//! Programs that are built with `ralab cc` and run.

use std::process::Command;

use ralab::{Kind, Registry};

use crate::{Build, CPUS, dataset, files, log_in, platform, succeed, tool};

const ALL_CPUS: [&str; 4] = ["x86-64", "aarch64", "riscv64", "armv7"];

#[test]
#[ignore = "needs LLVM 22"]
fn the_cases_that_mir_text_loses_run_right() {
    let cases = std::fs::read_to_string(dataset("cases/programs/cases.toml")).unwrap();
    for (name, case) in cases.parse::<toml::Table>().unwrap() {
        let texts = |key| {
            let list = case.get(key).and_then(|it| it.as_array()).into_iter().flatten();
            list.map(|it| it.as_str().unwrap()).collect::<Vec<_>>()
        };
        let folder = format!("cases/programs/{name}");
        let source = files(&folder, "").into_iter().find(|it| it.contains("/input.")).unwrap();
        let mut flags = texts("flags");
        flags.extend(texts("llc_flags").into_iter().flat_map(|it| ["-mllvm", it]));
        for target in ALL_CPUS.into_iter().filter(|it| texts("targets").contains(it)) {
            let build = Build::new(target, &flags);
            succeed(build.ours(&source).args(["-c", "-o", "ours.o"]));
            build.assert_all_ours();
            if case.get("runs").is_some() {
                let level = case.get("reference").and_then(|it| it.as_str());
                succeed(build.clang(&source).args(level).args(["-c", "-o", "clang.o"]));
                let driver = case
                    .get("driver")
                    .map(|it| dataset(&format!("{folder}/{}", it.as_str().unwrap())));
                let [ours, theirs] = ["ours.o", "clang.o"]
                    .map(|it| build.output(build.clang(it).args(&driver).arg("-static")));
                assert_eq!(ours, theirs, "{name} on {target}");
            }
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn language_features_run_right() {
    let others = ["compiler/exceptions.cpp", "compiler/conventions.c"].map(dataset);
    for source in files("features", ".c").iter().chain(&others) {
        // The feature programs have inline assembly for the three 64-bit CPUs only.
        let targets = if others.contains(source) { &ALL_CPUS[..] } else { &CPUS };
        for target in targets {
            Build::new(target, &["-g"]).assert_runs_as_clangs(source);
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn scalable_vectors_run_right() {
    let source = dataset("compiler/loops.c");
    for (target, march, spill) in
        [("aarch64", "-march=armv9-a", "str\tz"), ("riscv64", "-march=rv64gcv", "r.v\tv")]
    {
        let build =
            Build::new(target, &[march, "-g", "-mllvm", "-scalable-vectorization=preferred"]);
        build.assert_runs_as_clangs(&source);
        let assembly = succeed(build.ours(&source).args(["-S", "-o", "-"]));
        assert!(assembly.lines().any(|it| it.contains(spill) && it.contains("Spill")), "{target}");
    }
    Build::new("riscv64", &["-march=rv64gcv"])
        .assert_runs_as_clangs(&dataset("cases/programs/rvv-masked-compare/input.c"));
}

/// Random IR, with every type of vector. Seed 7 spills floats on ARM, where a class of half floats
/// has the same registers.
#[test]
#[ignore = "needs LLVM 22"]
fn random_ir_is_allocated_and_checked() {
    let machines = [
        ("x86-64", "-mcpu=skylake-avx512"),
        ("aarch64", "-mattr=+sve"),
        ("riscv64", "-mattr=+m,+f,+d,+v"),
        ("armv7", "-mattr=+neon"),
    ];
    for (target, machine) in machines {
        let (build, triple) = (Build::new(target, &[]), format!("-mtriple={}", platform(target).0));
        for seed in ["-seed=7", "-seed=14"] {
            succeed(
                tool("llvm-stress").args([seed, "-size=200", "-o"]).arg(build.path("random.ll")),
            );
            succeed(&mut build.ralab(&[
                "llc",
                &triple,
                machine,
                "-verify-machineinstrs",
                "random.ll",
            ]));
            build.assert_all_ours();
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn instrumented_and_unusual_builds_run_right() {
    let all: [&[&str]; 10] = [
        &["-fsanitize=address,undefined", "-g"],
        &["-fsanitize=thread"],
        &["-fsanitize=kcfi", "-fcf-protection", "-fstack-protector-all"],
        &["-ffunction-sections", "-fbasic-block-sections=all"],
        &["-fpseudo-probe-for-profiling", "-g"],
        &["-mllvm", "-enable-ipra"],
        &["-mspeculative-load-hardening"],
        &["-fno-omit-frame-pointer", "-mcmodel=large", "-O1"],
        &["-Oz", "-g"],
        &["-O3", "-mstack-alignment=32", "-mstackrealign"],
    ];
    for flags in all {
        Build::new("x86-64", flags).assert_runs_as_clangs(&dataset("features/calls.c"));
    }
    Build::new("x86-64", all[0]).assert_runs_as_clangs(&dataset("compiler/exceptions.cpp"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_profile_is_made_and_used() {
    let source = dataset("features/branches.c");
    let training = Build::new("x86-64", &["-fprofile-instr-generate"]);
    training.assert_runs_as_clangs(&source);
    let mut merge = tool("llvm-profdata");
    succeed(merge.current_dir(&training.folder).args([
        "merge",
        "default.profraw",
        "-o",
        "profile",
    ]));
    let flag = format!("-fprofile-instr-use={}", training.path("profile").display());
    let [guided, plain] = [&[&*flag][..], &[]].map(|flags| Build::new("x86-64", flags));
    guided.assert_runs_as_clangs(&source);
    plain.assert_runs_as_clangs(&source);
    let costs =
        |build: &Build| build.log().iter().map(|it| it["cost"].to_string()).collect::<Vec<_>>();
    assert_ne!(costs(&guided), costs(&plain));
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_linker_runs_ralab_under_link_time_optimisation() {
    let [source, driver] = ["src", "drivers"].map(|it| dataset(&format!("builtin/{it}/json.c")));
    for lto in ["-flto", "-flto=thin"] {
        let build = Build::new("x86-64", &[lto]);
        for (source, object) in [(&source, "json.o"), (&driver, "main.o")] {
            succeed(build.ours(source).args(["-c", "-o", object]));
            assert!(build.log().is_empty());
        }
        // No linker is named, so the driver must choose lld.
        succeed(build.ours("json.o").args(["main.o", "-o", "program"]));
        build.assert_all_ours();
        let expected = std::fs::read_to_string(dataset("builtin/drivers/json.expected")).unwrap();
        assert_eq!(succeed(&mut Command::new(build.path("program"))), expected);
    }
}

/// The route of docs/compiler.md.
#[test]
#[ignore = "needs LLVM 22"]
fn a_cargo_project_is_built_on_stable_rust() {
    let build = Build::new("x86-64", &[]);
    std::fs::create_dir(build.path("src")).unwrap();
    for file in ["Cargo.toml", "src/main.rs"] {
        std::fs::copy(dataset(&format!("compiler/cargo/{file}")), build.path(file)).unwrap();
    }
    let plugin = succeed(&mut build.ralab(&["plugin"]));
    let flags = format!(
        "-Clinker-plugin-lto -Clinker={} -Clink-arg=-fuse-ld=lld -Clink-arg=-Wl,--load-pass-plugin={}",
        ralab_llvm::path_of("clang").unwrap().display(),
        plugin.trim_end()
    );
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(&build.folder).args([
        "run",
        "--quiet",
        "--release",
        "--target-dir",
        "target",
    ]);
    let expected = succeed(cargo.env("RUSTFLAGS", ""));
    assert!(expected.starts_with("Some(") && expected.ends_with("None\n"), "{expected}");
    cargo.env("RUSTFLAGS", flags).env("RALAB_LOG", build.path("log"));
    assert_eq!(succeed(&mut cargo), expected);
    build.assert_all_ours();
    assert!(
        log_in(&build.path("log")).iter().any(|it| it["function"].to_string().contains("tally"))
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn every_strategy_runs_in_the_compiler() {
    let (registry, source) = (Registry::builtin(), dataset("features/branches.c"));
    let expected = {
        let build = Build::new("x86-64", &[]);
        build.output(&mut build.clang(&source))
    };
    for (kind, flag) in
        [(Kind::Pass, "pass"), (Kind::Coalescer, "coalescer"), (Kind::Allocator, "allocator")]
    {
        for (name, _) in registry.list(kind).filter(|it| it.0 != "buggy-2012") {
            let build = Build::new("x86-64", &["-g"]).with(&format!("--{flag} {name}"));
            assert_eq!(build.output(&mut build.ours(&source)), expected, "{name}");
            let by =
                if kind == Kind::Allocator && name.starts_with("llvm-") { "llvm" } else { "ralab" };
            let is_done = |line: &&serde_json::Value| line["by"] == by && line["status"] == "ok";
            let log = build.log();
            // A solver may run out of work, and regalloc2 cannot take a computed goto.
            let least = if ["exact", "regalloc2"].contains(&name) { 1 } else { log.len() };
            assert!(log.iter().filter(is_done).count() >= least.max(1), "{name}: {log:?}");
        }
    }
}
