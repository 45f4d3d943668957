//! Variable locations, from `import` to the object.

use std::path::Path;
use std::process::Command;

use ralab_experiment::Configuration;
use ralab_llvm::{Format, emit, path_of};

use crate::{CPUS, dataset, files, import, options, transform};

/// What `llvm-dwarfdump --statistics` says of an object.
fn statistics(object: &Path) -> serde_json::Value {
    let mut dump = Command::new(path_of("llvm-dwarfdump").unwrap());
    serde_json::from_slice(&dump.arg("--statistics").arg(object).output().unwrap().stdout).unwrap()
}

fn compile_by_ralab(source: &Path, target: &str, object: &Path) {
    let module = import(source, &options(target, &["-g"]));
    let allocated = transform(&module, &Configuration::default()).unwrap();
    std::fs::write(object, emit(&allocated, Format::Object, &[]).unwrap()).unwrap();
}

#[test]
#[ignore = "needs LLVM 22"]
fn locations_cover_nearly_as_much_as_clangs() {
    let folder = tempfile::tempdir().unwrap();
    let [ours, theirs] = ["ours.o", "theirs.o"].map(|name| folder.path().join(name));
    for target in CPUS {
        let (mut covered, mut in_scope) = ([0.0; 2], [0.0; 2]);
        let sources = files("builtin/src", ".c");
        for source in sources.iter().filter(|it| !it.ends_with("neon.c")) {
            compile_by_ralab(source, target, &ours);
            let mut clang = Command::new(path_of("clang").unwrap());
            clang.arg(format!("--target={}-linux-gnu", target.replace('-', "_")));
            clang.args(["-O2", "-g", "-c", "-o"]).args([&theirs, source]);
            assert!(clang.status().unwrap().success());
            for (side, figures) in [&ours, &theirs].map(|it| statistics(it)).iter().enumerate() {
                let sum = |what| figures[format!("sum_all_variables({what})")].as_f64().unwrap();
                covered[side] += sum("#bytes in parent scope covered by DW_AT_location");
                in_scope[side] += sum("#bytes in parent scope");
            }
        }
        let [ours, theirs] = [0, 1].map(|side| covered[side] / in_scope[side]);
        println!("{target}: {ours:.3} of the bytes in scope, against {theirs:.3}");
        assert!(ours >= 0.9 * theirs, "{target}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn variables_that_share_a_stack_object_both_have_locations() {
    let folder = tempfile::tempdir().unwrap();
    let object = folder.path().join("merged.o");
    for target in CPUS {
        compile_by_ralab(&dataset("cases/programs/debug-merged-slots/input.c"), target, &object);
        assert_eq!(statistics(&object)["#source variables with location"], 2, "{target}");
    }
}
