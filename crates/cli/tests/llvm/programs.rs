//! Whole programs, allocated by us and run.

use ralab_experiment::{Configuration, Kind, read_mir};
use ralab_llvm::{Format, Manifest, Stop, Workload};
use ralab_mir::Module;
use rayon::prelude::*;

use crate::{
    CPUS, configuration, dataset, dependable, describe, files, import, options, transform,
};

/// Each allocator under a budget.
fn allocators(regs: Option<usize>) -> Vec<Configuration> {
    dependable(Kind::Allocator).iter().map(|name| configuration(None, Some(name), regs)).collect()
}

fn assert_prints(
    module: &Module,
    configurations: &[Configuration],
    workload: &Workload,
    expected: &[u8],
    name: &str,
) {
    configurations.par_iter().for_each(|configuration| {
        let output = workload.output(&transform(module, configuration).unwrap());
        let place = format!("{name} under {}", describe(module, configuration));
        let output = output.unwrap_or_else(|cause| panic!("{place}: {cause}"));
        assert_eq!(String::from_utf8_lossy(&output), String::from_utf8_lossy(expected), "{place}");
    });
}

/// Runs each feature program, compiled with some flags, under some configurations.
fn assert_features_run(target: &str, flags: &[&str], stop: Stop, configurations: &[Configuration]) {
    let mut options = options(target, flags);
    options.stop = stop;
    for source in files("features", ".c") {
        let (module, workload) = (import(&source, &options), Workload::default());
        let expected = workload.expected_output(&source, &options).unwrap();
        let name = format!("{} {flags:?} from {stop:?}", source.display());
        assert_prints(&module, configurations, &workload, &expected, &name);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_built_in_programs_satisfy_their_drivers() {
    for target in CPUS {
        for path in files(&format!("builtin/mir/{target}"), ".mir.zst") {
            let name = path.file_prefix().unwrap().to_str().unwrap();
            let workload = Workload::new(Some(dataset(&format!("builtin/drivers/{name}.c"))));
            let expected =
                std::fs::read(dataset(&format!("builtin/drivers/{name}.expected"))).unwrap();
            assert_prints(
                &read_mir(&path, None).unwrap(),
                &allocators(None),
                &workload,
                &expected,
                name,
            );
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn language_features_run_right() {
    for target in CPUS {
        assert_features_run(target, &[], Stop::Coalescer, &allocators(Some(8)));
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn language_features_run_right_with_other_registers() {
    let default = [Configuration::default()];
    for target in CPUS {
        assert_features_run(target, &["-fno-omit-frame-pointer"], Stop::Coalescer, &default);
    }
    assert_features_run("x86-64", &["-mavx2"], Stop::Coalescer, &default);
}

#[test]
#[ignore = "needs LLVM 22"]
fn language_features_run_right_from_every_stage() {
    for target in CPUS {
        assert_features_run(target, &[], Stop::Ssa, &[Configuration::default()]);
        assert_features_run(target, &[], Stop::Allocator, &[Configuration::default()]);
        assert_features_run(target, &["-g"], Stop::Ssa, &[Configuration::default()]);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn debug_information_changes_no_allocation() {
    // Clang numbers virtual registers and metadata differently under -g, so compare the result.
    let code = |module: Module| -> Vec<String> {
        let lines = |it: &ralab_mir::Function| {
            it.code().map(|(_, inst)| it.display_inst(inst).to_string()).collect::<Vec<_>>()
        };
        module
            .functions
            .iter()
            .flat_map(lines)
            .filter(|line| !line.starts_with("INLINEASM"))
            .collect()
    };
    for target in CPUS {
        for source in files("features", ".c") {
            let [plain, debug] =
                [&[][..], &["-g"]].map(|flags| import(&source, &options(target, flags)));
            assert!(
                debug
                    .functions
                    .iter()
                    .any(|it| it.blocks.values().any(|it| !it.debug_insts.is_empty()))
            );
            for name in dependable(Kind::Allocator) {
                let configuration = configuration(None, Some(&name), None);
                let [plain, debug] =
                    [&plain, &debug].map(|it| code(transform(it, &configuration).unwrap()));
                let difference = plain.iter().zip(&debug).find(|(a, b)| a != b);
                assert_eq!(difference, None, "{} on {target} under {name}", source.display());
                assert_eq!(plain.len(), debug.len());
            }
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn lua_runs_its_script() {
    let manifest = Manifest::read(&dataset("real/lua.toml")).unwrap();
    let module = read_mir(&manifest.import(&options("x86-64", &[])).unwrap(), None).unwrap();
    let workload = manifest.workload().unwrap();
    let expected = manifest.expected_output(module.target).unwrap();
    assert!(expected.starts_with(b"integers\t2262\t"));
    let each = ["coloring", "linear-scan"].map(|name| configuration(None, Some(name), None));
    assert_prints(
        &module,
        &[&each[..], &[Configuration::default()]].concat(),
        &workload,
        &expected,
        "Lua",
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn coalesced_gpu_code_passes_the_verifier() {
    let manifest = Manifest::read(&dataset("real/libclc.toml")).unwrap();
    for target in manifest.targets() {
        let mut paths = vec![manifest.import(&options(target, &[])).unwrap()];
        if target != "nvptx" {
            paths.extend(files(&format!("builtin/mir/{target}"), ".mir.zst"));
        }
        for path in paths {
            let module = read_mir(&path, None).unwrap();
            dependable(Kind::Coalescer).par_iter().for_each(|name| {
                let coalesced = transform(&module, &configuration(Some(name), None, None)).unwrap();
                let assembly =
                    ralab_llvm::emit(&coalesced, Format::Assembly, &[]).unwrap_or_else(|cause| {
                        panic!("{} under {name} on {target}: {cause}", path.display())
                    });
                assert!(String::from_utf8_lossy(&assembly).contains(&module.functions[0].name));
            });
        }
    }
}
