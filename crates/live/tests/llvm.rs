//! Live intervals and block frequencies against those that llc prints.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ralab_live::{Cfg, Frequencies, Loops, SlotIndexes, print_intervals};
use ralab_llvm::{Import, Manifest, print_analysis};
use ralab_mir::Module;
use ralab_syntax::{ReadOptions, read_file, write};
use ralab_target::Target;

/// Lua for the three CPUs, and the built-in GPU kernels, which have subranges. Each is as we write
/// it, so that llc and ralab read the same text.
fn corpus() -> impl Iterator<Item = (String, Module)> {
    let datasets = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../datasets");
    let lua = Manifest::read(&datasets.join("real/lua.toml")).unwrap();
    let mut paths: Vec<PathBuf> = Vec::new();
    for target in ["x86-64", "aarch64", "riscv64"] {
        let mut options = Import::default();
        options.target = Some(Target::builtin(target).unwrap());
        paths.push(lua.import(&options).unwrap());
    }
    for target in ["r600", "amdgcn"] {
        let folder = std::fs::read_dir(datasets.join("builtin/mir").join(target)).unwrap();
        paths.extend(folder.map(|entry| entry.unwrap().path()));
    }
    paths.into_iter().map(|path| {
        let text = write(&read_file(&path, &ReadOptions::default()).unwrap());
        let module = ralab_syntax::read(&text, &ReadOptions::default()).unwrap();
        (text, module)
    })
}

/// The line of a register unit with each value's number replaced by its start.
fn without_value_numbers(line: &str) -> String {
    let starts: BTreeMap<_, _> = line.split(' ').filter_map(|word| word.split_once('@')).collect();
    let segments = line.split(')').filter_map(|segment| segment.rsplit_once(':'));
    segments.map(|(span, value)| format!("{span}:{})", starts[value])).collect()
}

#[test]
#[ignore = "needs LLVM 22"]
fn intervals_are_those_of_llvm() {
    for (text, module) in corpus() {
        let printed = print_analysis(&text, "live-intervals").unwrap();
        let sections: Vec<_> =
            printed.split("Live intervals for machine function").skip(1).collect();
        assert_eq!(sections.len(), module.functions.len());
        for (function, section) in module.functions.iter().zip(sections) {
            let ours = print_intervals(function, &SlotIndexes::compute(function)).to_string();
            for (ours, theirs) in ours.lines().zip(section.lines()).skip(1) {
                if ours.starts_with(['%', '*']) || ours.starts_with("RegMasks") {
                    assert_eq!(ours, theirs, "in {}", function.name);
                } else {
                    assert_eq!(without_value_numbers(ours), without_value_numbers(theirs));
                }
            }
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn frequencies_are_within_a_hundredth_of_llvms_on_reducible_graphs() {
    let (mut compared, mut worst) = (0, 0f64);
    for (text, module) in corpus() {
        let printed = print_analysis(&text, "machine-block-freq").unwrap();
        let sections: Vec<_> = printed.split("block-frequency-info: ").skip(1).collect();
        assert_eq!(sections.len(), module.functions.len());
        for (function, section) in module.functions.iter().zip(sections) {
            let loops = Loops::compute(&Cfg::compute(function));
            if loops.iter().any(|it| loops.is_irreducible(it)) {
                continue;
            }
            let frequencies = Frequencies::of(function);
            let numbers = section.split("float = ").skip(1).map(|it| it.split(',').next().unwrap());
            for (&block, theirs) in function.layout.iter().zip(numbers) {
                let (ours, theirs) = (frequencies.block(block), theirs.parse::<f64>().unwrap());
                assert!(
                    (ours - theirs).abs() <= theirs / 100.0,
                    "{}: {ours}, {theirs}",
                    function.name
                );
                (compared, worst) = (compared + 1, worst.max((ours / theirs - 1.0).abs()));
            }
        }
    }
    println!("{compared} blocks; the largest error is {:.4}%", 100.0 * worst);
    assert!(compared > 10_000);
}
