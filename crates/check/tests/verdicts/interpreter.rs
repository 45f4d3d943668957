//! Runs of one function.

use ralab_check::{End, Run, interpret};

use super::*;

fn run(function: &Function, inputs: &[(&str, u64)]) -> ralab_check::Trace {
    let mut run = Run::default();
    let register = |name| function.target().register_named(name).unwrap();
    run.inputs = inputs.iter().map(|&(name, value)| (register(name), value)).collect();
    run.event_limit = 50;
    interpret(function, &run).unwrap()
}

#[test]
fn the_2012_shader_computes_the_numbers_of_its_table() {
    let outputs = |name, turns: f32| {
        let inputs = [("t1_x", 10.0), ("t1_y", 20.0), ("t1_z", 30.0), ("t1_w", turns)];
        let trace = run(&listing(name), &inputs.map(|(reg, it)| (reg, it.to_bits().into())));
        ["$t2_x", "$t2_y", "$t2_z"].map(|it| f32::from_bits(trace.output(it).unwrap() as u32))
    };
    for name in ["before", "after-fixed"] {
        assert_eq!(outputs(name, 1.0), [30.0, 10.0, 20.0]);
        assert_eq!(outputs(name, 3.0), [20.0, 30.0, 30.0]);
    }
    assert_eq!(outputs("after-buggy", 3.0), [10.0, 20.0, 30.0]);
}

#[test]
fn meanings_see_their_inputs_after_modifiers() {
    let function = function(
        "gen",
        "$r0, $r1 = INT_DIV_BOTH 0, $r2, 0, $r3 ;; $r0 = MUL 1, $r0, 0, $r3 ;; EOT implicit $r0, implicit $r1",
    );
    let trace = run(&function, &[("r2", 47), ("r3", 5)]);
    assert_eq!([trace.output("$r0"), trace.output("$r1")], [Some(-45i32 as u32 as u64), Some(2)]);
    assert_eq!(trace.end, End::Finished);
}

#[test]
fn endless_loops_are_cut_off() {
    for body in ["bb.1: ;; JMP %bb.1", "bb.1: ;; WRITE $d0, $q1 ;; JMP %bb.1"] {
        assert_eq!(run(&function("gen", body), &[]).end, End::Limit);
    }
}

#[test]
fn a_branch_on_no_value_ends_the_run() {
    let function = function("gen", "BRC %bb.1, 0, undef $r0 ;; bb.1: ;; EOT");
    assert_eq!(run(&function, &[]).end, End::UndefinedBranch);
}
