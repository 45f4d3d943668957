//! The coalescer bug of 2012, as `docs/bug-2012.md` tells it, and two of LLVM 22.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use ralab_check::{Run, Verdict, check, interpret};
use ralab_experiment::{Choice, Configuration, Driver, Kind, Registry, Status, Trial};
use ralab_mir::{Function, Module};
use ralab_syntax::ReadOptions;

/// The outputs for `n` from 0 to 3, from `datasets/cases/2012/README.md`.
const RIGHT: [[u8; 4]; 4] = [[10, 20, 30, 0], [30, 10, 20, 1], [30, 30, 10, 2], [20, 30, 30, 3]];
const BUGGY: [[u8; 4]; 4] = [[10, 20, 30, 0], [10, 20, 30, 1], [10, 20, 30, 2], [10, 20, 30, 3]];

const LANES: [&str; 4] = ["x", "y", "z", "w"];

fn case(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../datasets/cases/2012").join(name)
}

fn text_of(name: &str) -> String {
    std::fs::read_to_string(case(name)).unwrap()
}

fn read(text: &str) -> Module {
    ralab_syntax::read(text, &ReadOptions::default()).unwrap()
}

fn function(name: &str) -> Function {
    read(&text_of(name)).functions.remove(0)
}

fn ralab(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_ralab"))
        .current_dir(case(""))
        .args(arguments)
        .output()
        .unwrap()
}

fn coalesced(module: Module, coalescer: &str) -> Vec<Trial> {
    let mut configuration = Configuration::default();
    (configuration.coalescer, configuration.allocator) = (Choice::named(coalescer), None);
    Driver::new(&Registry::builtin(), &configuration).unwrap().run(module).unwrap()
}

/// Every coalescer of ours that is meant to be right.
fn sound_coalescers() -> Vec<String> {
    let registry = Registry::builtin();
    let names = registry
        .list(Kind::Coalescer)
        .map(|it| it.0)
        .filter(|it| *it != "buggy-2012" && !it.starts_with("llvm-"));
    names.map(str::to_owned).collect()
}

/// `T2` for `T1 = (10, 20, 30, n)`, with `n` from 0 to 3.
fn column(function: &Function) -> [[u8; 4]; 4] {
    [0, 1, 2, 3].map(|n| {
        let register = |lane| function.target().register_named(&format!("t1_{lane}")).unwrap();
        let values = [10, 20, 30, n].map(|value: u8| f32::from(value).to_bits().into());
        let mut run = Run::default();
        run.inputs = LANES.map(register).into_iter().zip(values).collect();
        let trace = interpret(function, &run).unwrap();
        LANES.map(|lane| f32::from_bits(trace.output(&format!("$t2_{lane}")).unwrap() as u32) as u8)
    })
}

/// Each main live range in a listing, as segments `(start, end, where its value is defined)`.
fn ranges(listing: &str) -> BTreeMap<String, Vec<[String; 3]>> {
    let range = |line: &str| {
        let (name, rest) = line.split(" L0").next()?.split_once('[')?;
        let name = name.trim_end_matches([' ', '=']).replace("vreg", "");
        let definitions: BTreeMap<_, _> =
            rest.split(' ').filter_map(|it| it.split_once('@')).collect();
        let segment = |text: &str| {
            let parts: Vec<_> = text.split([',', ':', ')']).collect();
            [parts[0], parts[1], definitions[parts[2]]].map(str::to_owned)
        };
        Some((name, rest.split(' ').next()?.split('[').map(segment).collect()))
    };
    listing.lines().take_while(|line| !line.contains("MACHINEINSTRS")).filter_map(range).collect()
}

fn our_ranges() -> BTreeMap<String, Vec<[String; 3]>> {
    let before = function("before.txt");
    let slots = ralab_live::SlotIndexes::compute(&before);
    ranges(&ralab_live::print_intervals(&before, &slots).to_string())
}

#[test]
fn our_intervals_are_those_of_the_dump() {
    let theirs = ranges(&text_of("before.txt"));
    assert_eq!(theirs.len(), 38);
    assert_eq!(our_ranges(), theirs);
}

#[test]
fn moved_by_272_slots_they_are_those_of_the_thread() {
    let ours = our_ranges();
    let moved = |register: &str| {
        let slot = |text: &str| {
            format!("{}r", text.strip_suffix('r').unwrap().parse::<u32>().unwrap() + 272)
        };
        ours[register]
            .iter()
            .map(|it| format!("[{},{})", slot(&it[0]), slot(&it[1])))
            .collect::<String>()
    };
    assert_eq!(moved("%6"), "[1024r,1040r)[1040r,1120r)");
    assert_eq!(moved("%7"), "[1056r,1104r)");
    assert_eq!(moved("%28"), "[1072r,1088r)");
}

#[test]
fn the_checker_rejects_the_bug_and_accepts_the_fix() {
    let before = function("before.txt");
    assert_eq!(check(&before, &function("after-fixed.txt")), Verdict::Right);
    let Verdict::Wrong(diagnosis) = check(&before, &function("after-buggy.txt")) else {
        panic!("accepted")
    };
    let path: Vec<_> = diagnosis.path.iter().map(|step| (step.block, step.by_back_edge)).collect();
    assert_eq!(path, [(0, false), (1, false), (3, false), (1, true), (2, false)]);
    let mut sources: Vec<_> =
        diagnosis.lanes.iter().filter_map(|it| it.copied_from.as_deref()).collect();
    sources.sort_unstable();
    assert_eq!(sources, ["%17.sel_x", "%17.sel_y", "%17.sel_z"]);
}

#[test]
fn one_log_is_enough() {
    let output = ralab(&["check", "full-log.txt"]);
    let text = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1), "{text}");
    assert!(text.contains("SIMPLE REGISTER COALESCING") && text.contains("back edge"), "{text}");
    assert_eq!(ralab(&["check", "before.txt"]).status.code(), Some(2));
    assert_eq!(ralab(&["check", "before.txt", "after-fixed.txt"]).status.code(), Some(0));
}

#[test]
fn the_dumps_compute_both_columns() {
    let columns =
        ["before.txt", "after-fixed.txt", "after-buggy.txt"].map(|it| column(&function(it)));
    assert_eq!(columns, [RIGHT, RIGHT, BUGGY]);
}

#[test]
fn the_faulty_coalescer_empties_the_loop_as_the_real_one_did() {
    let trial = coalesced(read(&text_of("before.txt")), "buggy-2012").remove(0);
    let loop_body = |function: &Function| -> Vec<_> {
        let insts = function[function.layout[3]].insts.iter();
        insts.map(|&it| function.target().opcode_name(function[it].opcode)).collect()
    };
    assert_eq!(loop_body(&trial.output), loop_body(&function("after-buggy.txt")));
    assert_eq!((trial.status(), column(&trial.output)), (Status::Wrong, BUGGY));
}

/// The loop with new lane `i` taken from old lane `sources[i]`, and its column. With `is_late`, as
/// in the shader, the value for `x` is read at the end of one trip and used in the next.
fn swizzled(sources: [usize; 4], is_late: bool) -> (Function, [[u8; 4]; 4]) {
    let [x, y, z, w] = sources.map(|lane| format!("COPY %vreg4:sel_{}", LANES[lane]));
    let mut text = text_of("before.txt");
    let mut replace = |place: &str, old: &str, new: &str| {
        let old = format!("{place} = {old}");
        assert!(text.contains(&old), "{old}");
        text = text.replace(&old, &format!("{place} = {new}"));
    };
    match is_late {
        true => replace("%vreg7<def>", "COPY %vreg4:sel_z", &x),
        false => replace("%vreg21:sel_x<def,read-undef>", "COPY %vreg3<kill>", &x),
    }
    replace("%vreg23<def>", "COPY %vreg4:sel_x", &y);
    replace("%vreg25<def>", "COPY %vreg4:sel_y", &z);
    replace("%vreg27<def>", "COPY %vreg4:sel_w", &w);
    let trip = |(old, saved): ([u8; 4], u8), _| {
        let mut new = sources.map(|lane| old[lane]);
        let next = new[0];
        new[0] = if is_late { saved } else { next };
        (new, next)
    };
    (
        read(&text).functions.remove(0),
        [0, 1, 2, 3].map(|n| (0..n).fold(([10, 20, 30, n], 30), trip).0),
    )
}

#[test]
fn every_other_coalescer_is_right_on_every_swizzle() {
    let swizzles =
        (0..512).map(|it: usize| swizzled([0, 2, 4, 6].map(|bit| it >> bit & 3), it >= 256));
    let (functions, columns): (Vec<_>, Vec<_>) = swizzles.unzip();
    assert_eq!(swizzled([2, 0, 1, 3], true).1, RIGHT);
    let module = Module { functions, ..read(&text_of("before.txt")) };
    for name in sound_coalescers() {
        for (trial, expected) in coalesced(module.clone(), &name).iter().zip(&columns) {
            let found = (trial.status(), column(&trial.output));
            assert_eq!(found, (Status::Ok, *expected), "{name}, swizzle {}", trial.position);
        }
    }
    // The fault is in the shape and not in one file, and the checker misses none that shows.
    let trials = coalesced(module, "buggy-2012");
    let miscompiled: Vec<_> =
        trials.iter().filter(|it| column(&it.output) != columns[it.position]).collect();
    assert!(miscompiled.len() > 50, "{}", miscompiled.len());
    assert!(miscompiled.iter().all(|trial| trial.status() == Status::Wrong));
}

#[test]
fn the_reducer_keeps_a_failure_or_a_loss() {
    let reduced = |flags: &[&str]| {
        let output =
            ralab(&[&["reduce", "before.txt", "-o", "-", "--allocator", "none"], flags].concat());
        output.status.success().then(|| read(str::from_utf8(&output.stdout).unwrap()))
    };
    let size = |module: &Module| module.functions[0].code().count();
    let failing = reduced(&["--coalescer", "buggy-2012"]).unwrap();
    assert!(size(&failing) <= 25);
    assert_eq!(coalesced(failing.clone(), "buggy-2012")[0].status(), Status::Wrong);
    assert_eq!(coalesced(failing, "joinvals")[0].status(), Status::Ok);

    let losing =
        reduced(&["--coalescer", "none", "--against-coalescer", "lanes", "--measure", "copies"]);
    assert!(size(&losing.unwrap()) <= 3);
    assert!(reduced(&["--coalescer", "joinvals"]).is_none());
}

#[test]
fn the_checker_catches_two_miscompiles_of_llvm_22() {
    for (name, fault) in [
        ("a64-implicit-def-of-one-lane", "STRDui $d1"),
        ("x86-asm-goto-output-on-both-edges", "bytes 0 to 7 of %stack.1"),
    ] {
        let verdict_on = |kind| {
            ralab(&[
                "check",
                &format!("../mir/{name}.mir"),
                &format!("../llc-22/{name}.{kind}.mir"),
            ])
        };
        let (wrong, right) = (verdict_on("wrong"), verdict_on("right"));
        assert_eq!([wrong.status.code(), right.status.code()], [Some(1), Some(0)], "{name}");
        assert!(str::from_utf8(&wrong.stdout).unwrap().contains(fault), "{name}");
    }
}
