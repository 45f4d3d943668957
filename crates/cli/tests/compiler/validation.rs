//! `RALAB_FLAGS=--validate`.

use ralab_llvm::Native;

use super::*;

const PASSES: [&str; 10] = [
    "phi-node-elimination",
    "twoaddressinstruction",
    "register-coalescer",
    "rename-independent-subregs",
    "machine-scheduler",
    "greedy",
    "stack-slot-coloring",
    "machine-cp",
    "machinelicm",
    "postra-machine-sink",
];

#[test]
#[ignore = "needs LLVM 22"]
fn every_pass_is_decided_and_the_object_is_clangs() {
    for target in CPUS {
        let build = Build::new(target, &["-O3", "-g", "-c"]).with("--validate");
        for source in
            ["compress", "fft", "interp"].map(|it| dataset(&format!("builtin/src/{it}.c")))
        {
            succeed(build.clang(&source).args(["-o", "theirs.o"]));
            succeed(build.ours(&source).args(["-o", "ours.o"]));
            let [ours, theirs] = ["ours.o", "theirs.o"].map(|it| fs::read(build.path(it)).unwrap());
            assert!(ours == theirs, "{source} for {target}");
            let log = build.log();
            assert_eq!(log.iter().find(|line| line["status"] != "ok"), None, "{target}");
            for pass in PASSES {
                assert!(log.iter().any(|line| line["pass"] == pass), "{pass} for {target}");
            }
        }
    }
}

/// The option that loads `faulty.cpp` into clang.
fn faulty_plugin() -> String {
    let files = [("faulty.cpp", include_str!("faulty.cpp"))];
    format!("-fplugin={}", Native { files: &files, is_plugin: true }.build().unwrap().display())
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_faulty_pass_is_named_and_can_be_replayed() {
    let build = Build::new("x86-64", &["-c", &faulty_plugin()]).with("--validate");
    let source = |qualifier: &str| {
        let text = format!(
            "int victim(int *{qualifier} p, int *q, int x) {{ *p = x; return *q; }}
            int bystander(int x) {{ return x + 1; }}"
        );
        fs::write(build.path("f.c"), text).unwrap();
        build.ours("f.c")
    };
    // The same exchange is right where the two cannot alias.
    succeed(&mut source("restrict"));

    let output = source("").output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    let verdict = "`victim` is wrong after hoist-load: this has moved past `MOV32mr";
    assert!(!output.status.success() && said.contains(verdict), "{said}");
    assert!(!build.path("f.o").exists());
    let log = build.log();
    let failed = log.iter().filter(|line| line["status"] != "ok");
    let failed: Vec<_> =
        failed.map(|line| format!("{} {}", line["function"], line["pass"])).collect();
    assert_eq!(failed, [r#""victim" "hoist-load""#]);
    assert!(log.iter().any(|line| line["function"] == "bystander"));

    let script = said.split_once("run: sh ").unwrap().1.lines().next().unwrap();
    let replay = Command::new("sh").arg(script).env("TMPDIR", build.path("")).output().unwrap();
    let said = String::from_utf8_lossy(&replay.stderr);
    assert!(!replay.status.success() && said.contains(verdict), "{said}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn two_files_are_decided_by_asking_llvm_what_may_alias() {
    let build = Build::new("aarch64", &[]);
    let source =
        "void f(long *restrict p, long *q, long x) { p[0] = x * x / 3; p[9] = q[5] * q[2]; }";
    fs::write(build.path("f.c"), source).unwrap();
    // Instruction selection would move the loads up by itself.
    succeed(build.clang("f.c").args(["-S", "-emit-llvm", "-o", "f.ll"]));
    for (stop, file) in [("before", "before.mir"), ("after", "after.mir")] {
        let stop = format!("-stop-{stop}=machine-scheduler");
        let flags = ["-combiner-global-alias-analysis=false", &stop, "f.ll", "-o", file];
        succeed(tool("llc").current_dir(&build.folder).args(flags));
    }
    let [before, after] = ["before.mir", "after.mir"].map(|it| {
        ralab_syntax::read_file(build.path(it), &Default::default()).unwrap().functions.remove(0)
    });
    let alone = ralab_check::check(&before, &after).to_string();
    assert!(alone.contains("only alias analysis"), "{alone}");
    succeed(&mut build.ralab(&["check", "before.mir", "after.mir"]));
}

/// The coalescer joins the two, and only its live intervals say that three lanes have no value on
/// the jump to bb.3.
const UNDEFINED_ON_AN_EARLY_EDGE: &str = r#"---
name: f
tracksRegLiveness: true
isSSA: false
noPhis: true
body: |
  bb.0:
    INLINEASM &"", 1, 10, def %0:sgpr_128
    undef %1.sub2:sgpr_128 = COPY %0.sub2
  bb.1:
    INLINEASM_BR &"", 1, 13, %bb.3
  bb.2:
    %1:sgpr_128 = IMPLICIT_DEF
  bb.3 (inlineasm-br-indirect-target):
    INLINEASM &"", 1, 9, %1
    SI_RETURN
"#;

#[test]
#[ignore = "needs LLVM 22"]
fn lanes_that_have_no_value_on_the_edge_of_an_asm_goto_are_no_fault() {
    let build = Build::new("x86-64", &[]).with("--validate");
    fs::write(build.path("f.mir"), UNDEFINED_ON_AN_EARLY_EDGE).unwrap();
    let llc = "llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -start-before=register-coalescer \
        -stop-after=virtregrewriter f.mir -o out.mir";
    succeed(&mut build.ralab(&llc.split(' ').collect::<Vec<_>>()));
    assert!(build.log().iter().any(|line| line["pass"] == "greedy" && line["status"] == "ok"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn inserted_vsetvlis_are_followed() {
    let build = Build::new("riscv64", &["-march=rv64gcv", "-c"]).with("--validate");
    succeed(&mut build.ours(&dataset("cases/programs/rvv-masked-compare/input.c")));
    let log = build.log();
    assert_eq!(log.iter().find(|line| line["status"] != "ok"), None);
    assert!(log.iter().any(|line| line["pass"] == "riscv-insert-vsetvli"));
}

/// A `vsetvli` left out, and with another group, element width, tail policy or mask policy.
fn spoilt_vsetvlis(line: &str) -> Vec<String> {
    let (head, tail) = line.split_once(" /*").unwrap();
    let (start, vtype) = head.rsplit_once(' ').unwrap();
    let flipped = |bit| format!("{start} {} /*{tail}", vtype.parse::<u32>().unwrap() ^ bit);
    [0x1, 0x8, 0x40, 0x80].map(flipped).into_iter().chain([String::new()]).collect()
}

/// The interpreter has no vector state, so here it is qemu that observes the faults.
#[test]
#[ignore = "needs LLVM 22"]
fn a_spoilt_vsetvli_that_changes_a_run_is_rejected() {
    let build = Build::new("riscv64", &["-march=rv64gcv"]);
    let source = dataset("cases/programs/rvv-masked-compare/input.c");
    let [before, after] = ["before", "after"].map(|side| {
        let stop = format!("-stop-{side}=riscv-insert-vsetvli");
        succeed(build.clang(&source).args(["-S", "-mllvm", &stop, "-o", "-"]))
    });
    let run = |text: &str| {
        fs::write(build.path("f.mir"), text).unwrap();
        let flags = ["-start-after=riscv-insert-vsetvli", "-filetype=obj", "f.mir"];
        succeed(tool("llc").current_dir(&build.folder).args(flags));
        build.link(&mut build.clang("f.o")).output().unwrap().stdout
    };
    let work = |text: &str| {
        let module = ralab_syntax::read(text, &Default::default()).unwrap();
        module.functions.into_iter().find(|it| it.name == "work").unwrap()
    };
    let (right, lines) = (run(&after), after.lines().collect::<Vec<_>>());
    let (mut mutants, mut observed) = (0, 0);
    for at in (0..lines.len()).filter(|&at| lines[at].contains("= PseudoVSET")).take(6) {
        for line in spoilt_vsetvlis(lines[at]) {
            let mutant = [&lines[..at], &[&line], &lines[at + 1..], &[""]].concat().join("\n");
            mutants += 1;
            if run(&mutant) != right {
                observed += 1;
                let verdict = ralab_check::check(&work(&before), &work(&mutant));
                assert!(verdict.is_wrong(), "`{}` to `{line}`: {verdict}", lines[at]);
            }
        }
    }
    println!("{observed} of {mutants} mutants were observed");
    assert!(observed > 0 && observed < mutants);
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_miscompile_is_reduced_to_a_test_whose_run_line_shows_it() {
    let build = Build::new("aarch64", &[]).with("--validate");
    let case = dataset("cases/mir/a64-implicit-def-of-one-lane.mir");
    succeed(&mut build.ralab(&[
        "reduce",
        &case,
        "-o",
        "test.mir",
        "--llc=-enable-subreg-liveness",
    ]));
    let test = fs::read_to_string(build.path("test.mir")).unwrap();
    assert!(test.contains("IMPLICIT_DEF") && !test.contains("LDRDui"), "{test}");
    let run = test
        .strip_prefix("# RUN: ")
        .unwrap()
        .split(" | ")
        .next()
        .unwrap()
        .replace("%s", "test.mir");
    let replay = build.ralab(&run.split(' ').collect::<Vec<_>>()).output().unwrap();
    let said = String::from_utf8_lossy(&replay.stderr);
    assert!(said.contains("is wrong after register-coalescer"), "{said}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_hunt_finds_the_two_known_miscompiles() {
    let build = Build::new("aarch64", &[]);
    let hunt = "hunt -o out --source generated --target aarch64 --batches 13 \
        --llc=-enable-subreg-liveness=true";
    let output = build.ralab(&hunt.split(' ').collect::<Vec<_>>()).output().unwrap();
    let summary = String::from_utf8_lossy(&output.stdout);
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    for (pass, needs) in
        [("greedy", "asm-goto"), ("coalescer-other-value", "implicit-def-of-lanes")]
    {
        let group = summary.lines().find(|it| it.contains(pass) && it.contains(needs));
        assert!(group.is_some_and(|it| it.contains("1 confirmed")), "{summary}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_hunt_gives_a_file_the_flags_of_its_own_target() {
    let build = Build::new("x86-64", &[]);
    let ir = "target triple = \"amdgcn-amd-amdhsa\"
        define i32 @f(i32 %x) \"target-cpu\"=\"gfx900\" { ret i32 %x }";
    fs::write(build.path("f.ll"), ir).unwrap();
    succeed(&mut build.ralab(&["import", "f.ll", "--target", "amdgcn", "-o", "f.mir"]));
    // For AMDGCN, llc would refuse x86's `-regalloc=basic`.
    for file in ["f.ll", "f.mir"] {
        let hunt =
            ["hunt", file, "-o", &format!("{file}.hunt"), "--target", "x86-64", "--batches", "12"];
        let summary = succeed(&mut build.ralab(&hunt));
        assert!(summary.starts_with("12 batches: 12 functions checked, 0 wrong"), "{summary}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn what_validation_rejects_in_llvm_22_also_runs_wrongly() {
    let cases = [
        ("x86-asm-goto-output-spilled", "greedy", "3\n"),
        ("x86-asm-goto-twin-phis", "phi-node-elimination", "1 2\n"),
    ];
    for (name, pass, right) in cases {
        let build = Build::new("x86-64", &[]).with("--validate");
        let source = dataset(&format!("cases/llc-22/{name}.c"));
        assert_eq!(build.output(build.clang(&source).arg("-O0")), right);
        assert_ne!(build.output(&mut build.clang(&source)), right);
        let said = build.ralab(&["cc", "-O2", "-c", &source]).output().unwrap().stderr;
        let said = String::from_utf8_lossy(&said);
        assert!(said.contains(&format!("`f` is wrong after {pass}")), "{said}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn what_validation_rejects_in_llvms_coalescer_also_runs_wrongly() {
    // Each has the pass to start at, and the option that brings its fault out.
    let joining = ("register-coalescer", "join-liveintervals");
    let early = ("phi-node-elimination", "early-live-intervals");
    let cases = [
        ("armv7", "-mattr=+neon", "arm-undef-copy-of-a-live-lane", joining),
        ("x86-64", "-mattr=+sse2", "x86-implicit-def-of-a-lane-erased", joining),
        ("x86-64", "-mattr=+sse2", "x86-commuted-under-a-partial-def", joining),
        ("riscv64", "-mattr=+d,+v", "riscv-identity-copy-of-a-lane", joining),
        ("riscv64", "-mattr=+d,+v", "riscv-undef-inserted-in-a-subrange", early),
    ];
    for (target, features, name, (start, option)) in cases {
        let build = Build::new(target, &[]).with("--validate");
        let case = dataset(&format!("cases/llc-22/{name}.mir"));
        let flags = [features, &format!("-start-before={start}"), "-filetype=obj", &case, "-o=f.o"];
        let [off, on] = [false, true].map(|value| format!("-{option}={value}"));
        let printed = |option: &str| {
            succeed(tool("llc").current_dir(&build.folder).args(flags).arg(option));
            build.output(build.clang(&dataset("cases/llc-22/copies-eight-bytes.c")).arg("f.o"))
        };
        assert_eq!(printed(&off), "7\n");
        assert_ne!(printed(&on), "7\n");
        let said = build.ralab(&["llc"]).args(flags).arg(on).output().unwrap().stderr;
        let said = String::from_utf8_lossy(&said);
        assert!(said.contains("`f` is wrong after register-coalescer"), "{said}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn phis_that_differ_only_in_undef_are_rejected_and_run_wrongly() {
    let build = Build::new("x86-64", &[]).with("--validate");
    let case =
        fs::read_to_string(dataset("cases/llc-22/x86-phis-that-differ-in-undef.mir")).unwrap();
    let flags = ["-start-before=phi-node-elimination", "-filetype=obj", "f.mir", "-o=f.o"];
    for (text, is_right) in [(case.replace("undef %p", "%p"), true), (case, false)] {
        fs::write(build.path("f.mir"), text).unwrap();
        let said = build.ralab(&["llc"]).args(flags).output().unwrap().stderr;
        let said = String::from_utf8_lossy(&said);
        assert_eq!(said.contains("`f` is wrong after phi-node-elimination"), !is_right, "{said}");
        succeed(tool("llc").current_dir(&build.folder).args(flags));
        let driver = dataset("cases/llc-22/copies-eight-bytes.c");
        assert_eq!(build.output(build.clang(&driver).arg("f.o")) == "7\n", is_right);
    }
}
