//! What a released ralab stored still opens whole. The samples are in `datasets/formats`.

use std::path::Path;

use ralab::target::{Arithmetic, Conditions, FrameFacts, Lanes, OpcodeFlags, Target};
use ralab_llvm::Manifest;
use serde_json::Value;

use super::*;

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../datasets/formats/1").join(name)
}

fn stored(name: &str) -> Value {
    serde_json::from_slice(&fs::read(sample(name)).unwrap()).unwrap()
}

/// A folder with a copy of the samples.
fn samples() -> Folder {
    let folder = Folder::new();
    for entry in sample("").read_dir().unwrap().map(Result::unwrap) {
        let copy = folder.0.path().join(entry.file_name());
        if entry.path().is_dir() {
            fs::create_dir(&copy).unwrap();
            fs::copy(entry.path().join("results.json"), copy.join("results.json")).unwrap();
        } else {
            fs::copy(entry.path(), copy).unwrap();
        }
    }
    folder
}

/// Every field of `old` is in `new`, which may have more. Under the keys in `free`, whose values
/// depend on the build or on a strategy's choices, only the types must agree.
#[track_caller]
fn assert_kept(old: &Value, new: &Value, free: &[&str]) {
    fn compare(old: &Value, new: &Value, free: &[&str], is_free: bool, path: &str) {
        match (old, new) {
            (Value::Object(old), Value::Object(new)) => {
                for (key, value) in old {
                    let own = new.get(key).unwrap_or_else(|| panic!("{path}.{key} is lost"));
                    compare(
                        value,
                        own,
                        free,
                        is_free || free.contains(&key.as_str()),
                        &format!("{path}.{key}"),
                    );
                }
            }
            (Value::Array(old), Value::Array(new)) => {
                assert!(is_free || old.len() == new.len(), "{path} has another length");
                for (at, (old, new)) in old.iter().zip(new).enumerate() {
                    compare(old, new, free, is_free, &format!("{path}[{at}]"));
                }
            }
            _ if is_free => {
                assert_eq!(std::mem::discriminant(old), std::mem::discriminant(new), "{path}")
            }
            _ => assert_eq!(old, new, "{path}"),
        }
    }
    compare(old, new, free, false, "");
}

/// Runs a stored experiment, and finds the same configurations, inputs and rows as were stored.
fn assert_runs_as_stored(experiment: &str, results: &str, status: i32) {
    let folder = samples();
    folder.ralab(&format!("run {experiment} --out new"), status);
    let new = serde_json::from_str(&folder.read("new/results.json")).unwrap();
    let free = [
        "version",
        "build",
        "tools",
        "hash",
        "detail",
        "measures",
        "coalesced",
        "coalescing_bound",
        "spilling_bound",
        "times",
        "execution",
    ];
    assert_kept(&stored(&format!("{results}/results.json")), &new, &free);
}

#[test]
fn results_are_merged_and_reported_with_nothing_lost() {
    let folder = samples();
    folder.ralab("merge part-1 part-2 --out new", 1);
    let merged = serde_json::from_str(&folder.read("new/results.json")).unwrap();
    assert_kept(&stored("whole/results.json"), &merged, &[]);
    for name in ["part-1", "whole", "executed", "on-target"] {
        let loaded = ralab_experiment::Results::load(&sample(name)).unwrap();
        assert_kept(
            &stored(&format!("{name}/results.json")),
            &serde_json::to_value(loaded).unwrap(),
            &[],
        );
    }
    folder.ralab("report executed", 0);
    assert!(folder.read("executed/report.html").contains("manifest"));
}

#[test]
fn experiment_files_keep_their_meaning() {
    assert_runs_as_stored("experiment.toml", "whole", 1);
    assert_runs_as_stored("on-target.toml", "on-target", 0);
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_manifest_is_built_and_run() {
    assert_runs_as_stored("executed.toml", "executed", 0);
}

#[test]
fn manifests_are_read() {
    let local = Manifest::read(&sample("manifest.toml")).unwrap();
    let workload = local.workload().unwrap();
    assert!(
        workload.driver.unwrap().ends_with("driver.c")
            && workload.input.unwrap().ends_with("program.c")
    );
    let packaged = Manifest::read(&sample("package.toml")).unwrap();
    assert_eq!(packaged.targets(), ["x86-64", "aarch64", "riscv64"]);
    for value in ["lz4hc.c", "lz4-sys", "1.11.1", "6bd8c0d6", "liblz4/lib"] {
        assert!(format!("{packaged:?}").contains(value), "{value}");
    }
}

#[test]
fn graphs_and_explanations_keep_their_fields() {
    let folder = samples();
    let json = |arguments: &str| {
        let answer = folder.ralab(&format!("{arguments} toy.mir --target target.toml"), 0);
        serde_json::from_str(&answer.out).unwrap()
    };
    assert_kept(&stored("graph.json"), &json("graph --format json"), &[]);
    let choices = ["outcome", "registers", "history"];
    assert_kept(&stored("explain.json"), &json("explain --allocator split --json"), &choices);
}

fn toy() -> &'static Target {
    Target::from_toml(&fs::read_to_string(sample("target.toml")).unwrap()).unwrap()
}

#[test]
fn a_target_file_keeps_its_registers_and_classes() {
    let toy = toy();
    let (reg, class) = (|it| toy.register_named(it).unwrap(), |it| toy.class_named(it).unwrap());
    assert_eq!((toy.name(), toy.triple()), ("toy", "toy-none"));
    assert_eq!(toy.zeroed_units(reg("h1")), &toy.units(reg("r1"))[1..]);
    assert!(toy.is_constant(reg("zero")) && toy.is_ambient(reg("mode")));
    let high = toy.subreg_named("high").unwrap();
    assert_eq!(toy.subreg_lanes(class("pair"), high), Some(Lanes(0b1100)));
    let pair = toy.class(class("pair"));
    assert_eq!((pair.moves, pair.parts, pair.llvm_mask), (2, 3, Some(3)));
    assert_eq!(toy.class(class("even")).inflates_to, class("word"));
    assert_eq!(toy.class(class("short")).lane_bits, [16]);
    assert!(!toy.class(class("status")).allocatable);
    let (_, bank) = toy.banks().next().unwrap();
    assert_eq!((&*bank.name, bank.granted_as, bank.sets_occupancy), ("gpr", class("pair"), true));
    let usual = toy.mask_named("usual").unwrap();
    assert!(toy.preserves(usual, reg("r3")) && !toy.preserves(usual, reg("r2")));
    assert_eq!((toy.llvm_mask_size(usual), toy.llvm_subreg_mask(high)), (Some(2), 2));
    assert!(toy.llvm_tracks_lanes() && toy.llvm_units().eq([("H0", toy.units(reg("h0"))[0])]));
}

#[test]
fn a_target_file_keeps_its_opcodes_and_forms() {
    let toy = toy();
    let opcode = |name| toy.opcode_named(name).unwrap();
    let [add, less, clear] = ["ADD", "LESS", "CLEAR"].map(|name| toy.opcode(opcode(name)));
    assert!(add.meaning.is_some() && add.operands[1].tied_to == Some(0));
    assert!(less.operands[0].early_clobber && less.operands[2].keeps_copy);
    assert_eq!((clear.implicit_defs.len(), clear.implicit_uses.len()), (1, 1));
    assert_eq!(clear.flags, OpcodeFlags::REMAT | OpcodeFlags::CHEAP);
    assert_eq!(toy.opcode(opcode("ODD")).flags.iter().count(), 11);
    let switches = toy.opcode(opcode("MOV")).operands[1].modifiers.unwrap();
    assert_eq!((switches.arithmetic, switches.absolute.unwrap().bit), (Arithmetic::Float, 1));
    assert!(toy.move_forms(opcode("MOV")).next().unwrap().modifier.negates());
    let commute = &toy.commutes(opcode("LESS"))[0];
    assert_eq!((commute.opcode, &commute.immediate), (opcode("MORE"), &Some((3, vec![(0, 1)]))));
    assert_eq!(toy.jump().unwrap().opcode, opcode("JMP"));
    assert_eq!(toy.quiet_form(opcode("CLEAR")).unwrap().opcode, opcode("SET"));
    let fold = &toy.folds(opcode("ADD"))[0];
    assert_eq!((fold.template.opcode, fold.bytes, fold.align), (opcode("ADDM"), 4, 2));
    assert_eq!(toy.unfolds(opcode("LDB")).next().unwrap().given, [(2, 255)]);
    assert!(toy.folds(opcode("AND")).is_empty());
}

#[test]
fn a_target_file_keeps_its_rules() {
    let toy = toy();
    let word = toy.class_named("word").unwrap();
    let order = |change: fn(&mut Conditions<'_>)| {
        let frame = FrameFacts { max_call_frame: Some(0), ..FrameFacts::default() };
        let mut conditions = Conditions { frame, ..Conditions::default() };
        change(&mut conditions);
        let names = toy.machine(&conditions).order(word).iter().map(|&it| toy.register_name(it));
        names.collect::<Vec<_>>().join(" ")
    };
    assert_eq!(order(|_| {}), "r1 r0 r2 r4 r3");
    assert_eq!(order(|it| it.convention = "coldcc"), "r1 r0 r4 r2 r3");
    assert_eq!(order(|it| it.cpu = "bigger"), "r1 r0 r2 r4 r5 r3");
    assert_eq!(order(|it| it.features = "+small,-many"), "r0 r4 r3");
    assert_eq!(order(|it| it.frame.max_call_frame = Some(100)), "r1 r0 r2 r3");
    assert_eq!(order(|it| it.frame.max_align = 16), "r1 r0 r2 r3");
    assert_eq!(order(|it| (it.frame.max_align, it.features) = (16, "+vector")), "r1 r0 r2");
    assert_eq!(
        order(|it| (it.frame.stack_pointer_moves, it.features) = (true, "+scalable")),
        "r1 r0 r2"
    );
    assert_eq!(
        order(|it| (it.frame.stack_pointer_moves, it.frame.local_bytes) = (true, 200)),
        "r1 r0 r2"
    );
    assert_eq!(toy.reserving_keys(), ["scratch"]);
    assert_eq!(toy.reserving_attributes().next().unwrap().0, "hardened");
    let wide = Conditions { features: "+wide,+other-mode", ..Conditions::default() };
    assert_eq!(toy.foreign_feature(&wide), Some("other-mode"));
    let form = toy.machine(&wide).spill_form(word).unwrap();
    assert_eq!((form.bytes, form.align, form.stack_id.as_deref()), (4, 4, Some("side")));
    assert_eq!(form.needs_class, toy.class_named("even"));
}
