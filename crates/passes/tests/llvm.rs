//! Stock llc takes up the code after our lowering and our passes, and the programs run right.

use std::path::{Path, PathBuf};

use ralab_llvm::{Format, Import, Manifest, Stop, emit, import};
use ralab_mir::{Function, Module};
use ralab_passes::{PhiStrategy, lower, passes};
use ralab_syntax::{ReadOptions, read_file};
use ralab_target::Target;

fn dataset(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../datasets").join(path)
}

fn read(path: &Path) -> Module {
    read_file(path, &ReadOptions::default()).unwrap()
}

fn in_ssa(target: &str) -> Import {
    let mut options = Import::default();
    (options.target, options.stop) = (Some(Target::builtin(target).unwrap()), Stop::Ssa);
    options
}

fn transformed(module: &Module, strategy: PhiStrategy, names: &[&str]) -> Module {
    let transform = |before: &Function| {
        let mut after = before.clone();
        lower(&mut after, strategy).unwrap();
        ralab_passes::settle_edges(&mut after);
        passes().iter().filter(|it| names.contains(&it.name)).for_each(|it| (it.run)(&mut after));
        let verdict = ralab_check::check(before, &after);
        assert!(verdict.is_right(), "{} {strategy:?} {names:?}: {verdict}", before.name);
        after
    };
    Module { functions: module.functions.iter().map(transform).collect(), ..module.clone() }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llc_resumes_from_every_lowered_case() {
    for entry in std::fs::read_dir(dataset("cases/mir")).unwrap() {
        let path = entry.unwrap().path();
        let text = std::fs::read_to_string(&path).unwrap();
        let flags = text.lines().next().unwrap().strip_prefix("# llc: ").unwrap();
        let flags: Vec<_> = flags.split(' ').map(String::from).collect();
        for &strategy in PhiStrategy::ALL {
            let result = emit(&transformed(&read(&path), strategy, &[]), Format::Assembly, &flags);
            result.unwrap_or_else(|error| panic!("{} {strategy:?}: {error}", path.display()));
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llc_resumes_from_gpu_code_after_each_pass() {
    for target in ["r600", "amdgcn"] {
        for entry in std::fs::read_dir(dataset("builtin/mir").join(target)).unwrap() {
            let module = read(&entry.unwrap().path());
            for pass in passes() {
                let after = transformed(&module, PhiStrategy::default(), &[pass.name]);
                emit(&after, Format::Assembly, &[]).unwrap();
            }
        }
    }
    let sincos = import(&[dataset("multi-result/nvptx-sincos.ll")], &in_ssa("nvptx")).unwrap();
    let after = transformed(&read(&sincos), PhiStrategy::default(), &["copy-prop", "schedule"]);
    emit(&after, Format::Assembly, &[]).unwrap();
}

#[test]
#[ignore = "needs LLVM 22"]
fn lowered_gpu_kernels_are_emitted_unless_they_have_divergent_branches() {
    for target in ["r600", "amdgcn"] {
        let module = read(&import(&[dataset("builtin/src/image.cl")], &in_ssa(target)).unwrap());
        for &strategy in PhiStrategy::ALL {
            let result = emit(&transformed(&module, strategy, &[]), Format::Assembly, &[]);
            match result {
                Ok(_) => assert_eq!(target, "r600"),
                Err(error) => assert!(error.to_string().contains("divergent"), "{target}: {error}"),
            }
        }
    }
}

/// `RALAB_PROGRAM` names another manifest of `datasets/real`, such as `lua`.
#[test]
#[ignore = "needs LLVM 22"]
fn a_real_program_runs_right_under_each_strategy_and_pass() {
    let program = std::env::var("RALAB_PROGRAM").unwrap_or("bzip2".into());
    let manifest = Manifest::read(&dataset(&format!("real/{program}.toml"))).unwrap();
    let workload = manifest.workload().unwrap();
    let runs: [&[&str]; 4] = [&["copy-prop"], &["schedule"], &["copy-prop", "schedule"], &[]];
    for target in ["x86-64", "aarch64", "riscv64"] {
        let module = read(&manifest.import(&in_ssa(target)).unwrap());
        let expected = manifest.expected_output(module.target).unwrap();
        for (&strategy, names) in PhiStrategy::ALL.iter().zip(runs) {
            let output = workload.output(&transformed(&module, strategy, names));
            let output = output.unwrap_or_else(|error| panic!("{target} {names:?}: {error}"));
            assert!(output == expected, "{target} {strategy:?} {names:?}");
        }
    }
}
