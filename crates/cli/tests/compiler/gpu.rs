//! Kernels for AMD's GPUs, which are checked and verified but cannot be run.

use super::*;

const PROCESSORS: [&[&str]; 5] = [
    &["-mcpu=gfx900"],
    &["-mcpu=gfx90a"],
    &["-mcpu=gfx942"],
    &["-mcpu=gfx1100"],
    &["-mcpu=gfx1100", "-mwavefrontsize64"],
];

fn build(processor: &[&str]) -> Build {
    let flags = ["--target=amdgcn-amd-amdhsa", "-O2", "-w", "-nogpulib", "-S", "-o", "-"];
    let flags = flags.iter().chain(processor).chain(&["-mllvm", "-amdgpu-internalize-symbols"]);
    let flags = flags.map(|&it| it.to_owned()).collect();
    Build { folder: TempDir::new().unwrap(), target: "amdgcn", flags, ralab_flags: String::new() }
}

/// The log must have the resources that LLVM prints after each kernel.
#[track_caller]
fn assert_log_agrees(build: &Build, assembly: &str) {
    let keys =
        [("NumVgprs", "vgprs"), ("ScratchSize", "scratch_bytes"), ("Occupancy", "occupancy")];
    for (comment, key) in keys {
        let opening = format!("; {comment}: ");
        let printed: Vec<_> = assembly.lines().filter_map(|it| it.strip_prefix(&opening)).collect();
        let logged: Vec<_> = build.log().iter().map(|it| it["kernel"][key].to_string()).collect();
        assert_eq!(logged, printed, "{key} for {:?}", build.flags);
    }
}

#[test]
#[ignore = "needs LLVM 22 and its headers"]
fn kernels_at_their_limits_are_allocated_and_measured() {
    for processor in PROCESSORS {
        let build = build(processor);
        let assembly = succeed(&mut build.ours(&dataset("kernels/limits.cl")));
        build.assert_all_ours();
        assert_log_agrees(&build, &assembly);
        let spills = |key| build.log().iter().any(|it| it["kernel"][key].as_f64() > Some(0.0));
        assert!(spills("w_vector_spills") && spills("w_scalar_spills"), "{processor:?}");
    }
}

#[test]
#[ignore = "needs LLVM 22 and its headers"]
fn matrix_kernels_are_allocated() {
    for processor in ["-mcpu=gfx90a", "-mcpu=gfx1100"] {
        let build = build(&[processor]);
        let assembly = succeed(&mut build.ours(&dataset("kernels/matrix.cl")));
        build.assert_all_ours();
        assert_log_agrees(&build, &assembly);
    }
}

#[test]
#[ignore = "needs LLVM 22 and its headers"]
fn search_assembles_kernels_with_debug_information() {
    let mut build = build(&["-mcpu=gfx90a", "-g"]).with("--allocator search:effort=0.1");
    build.flags.retain(|flag| flag != "-S");
    succeed(build.ours(&dataset("kernels/limits.cl")).args(["-c", "-o", "limits.o"]));
    build.assert_all_ours();
    assert!(fs::read(build.path("limits.o")).unwrap().starts_with(b"\x7fELF"));
}

#[test]
#[ignore = "needs LLVM 22 and its headers"]
fn llvms_own_allocation_is_decided_and_unchanged() {
    let build = build(&["-mcpu=gfx90a"]).with("--coalescer llvm-coalescer --allocator llvm-greedy");
    let source = dataset("kernels/limits.cl");
    let assembly = succeed(&mut build.ours(&source));
    assert_eq!(assembly, succeed(&mut build.clang(&source)));
    assert!(build.log().iter().all(|line| line["status"] == "ok"), "{:?}", build.log());
    assert_log_agrees(&build, &assembly);
}

/// The round that places scalar spills reserves nearly every vector register for a while.
#[test]
#[ignore = "needs LLVM 22 and its headers"]
fn validation_follows_every_round_of_a_kernel_that_spills_scalars() {
    let build = build(&["-mcpu=gfx900"]).with("--validate");
    let source = dataset("kernels/limits.cl");
    assert_eq!(succeed(&mut build.ours(&source)), succeed(&mut build.clang(&source)));
    let log = build.log();
    let rounds: Vec<_> = log.iter().filter(|line| line["pass"] == "greedy").collect();
    assert!(!rounds.is_empty() && rounds.iter().all(|line| line["status"] == "ok"), "{rounds:?}");
}

#[test]
#[ignore = "needs LLVM 22 and its headers"]
fn an_unknown_processor_is_named_and_left_to_llvm() {
    let build = build(&["-mcpu=gfx1030"]);
    succeed(&mut build.ours(&dataset("kernels/limits.cl")));
    assert!(!build.log().is_empty());
    for line in build.log() {
        assert!(line["by"] == "llvm" && line["detail"].to_string().contains("`gfx1030`"), "{line}");
    }
}
