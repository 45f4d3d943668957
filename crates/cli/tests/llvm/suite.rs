//! The benchmark suite, built by stock clang. `RALAB_SUITE=all` takes every program on every target.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use ralab_llvm::{Compiler, Manifest};
use ralab_target::Target;

use crate::files;

fn suite() -> Vec<(PathBuf, Manifest)> {
    let paths = ["real", "real/more", "real/held-out"].iter().flat_map(|it| files(it, ".toml"));
    let manifests = paths.map(|path| (path.clone(), Manifest::read(&path).unwrap()));
    manifests.filter(|it| it.1.benchmark().is_some()).collect()
}

#[test]
fn a_third_of_the_suite_is_held_out() {
    let suite = suite();
    let is_held_out = |it: &&(PathBuf, Manifest)| it.1.benchmark().unwrap().held_out;
    let names: Vec<_> =
        suite.iter().filter(is_held_out).map(|it| it.0.file_stem().unwrap()).collect();
    assert_eq!(names, ["libm", "libwebp", "pcre2", "simdjson", "wren", "xz"]);
    assert_eq!(suite.len(), 3 * names.len());
}

#[test]
#[ignore = "needs LLVM 22"]
fn benchmarks_build_from_source_and_print_the_same_in_any_layout() {
    // One in each language, and one for another CPU.
    let few = [("wren", "riscv64"), ("meshoptimizer", "x86-64"), ("libm", "x86-64")];
    let wanted = std::env::var("RALAB_SUITE").ok();
    for (path, manifest) in suite() {
        let name = path.file_stem().unwrap().to_str().unwrap();
        for target in &manifest.benchmark().unwrap().targets {
            if !wanted
                .as_ref()
                .map_or(few.contains(&(name, target)), |it| it == "all" || it == name)
            {
                continue;
            }
            let folder = tempfile::tempdir().unwrap();
            let mut compiler = Compiler::new([ralab_llvm::path_of("clang").unwrap()]);
            compiler.target = Some(Target::builtin(target).unwrap());
            compiler.flags.push("-ffunction-sections".into());
            let objects = manifest.compile(&compiler, folder.path()).unwrap();
            let [first, second] = [1, 2].map(|seed| {
                let program = folder.path().join(seed.to_string());
                objects.link(&[format!("-Wl,--shuffle-sections=.text*={seed}")], &program).unwrap();
                let input =
                    manifest.input().map_or(Stdio::null(), |it| File::open(it).unwrap().into());
                let mut qemu = Command::new(format!("qemu-{}", target.replace('-', "_")));
                qemu.arg(program).arg("2").stdin(input).output().unwrap()
            });
            assert!(
                first.status.success() && !first.stdout.is_empty(),
                "{name}, {target}: {first:?}"
            );
            assert_eq!(first, second, "{name}, {target}");
        }
    }
}
