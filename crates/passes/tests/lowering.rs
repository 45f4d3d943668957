//! PHI elimination and two-address lowering on small functions.

mod common;

use common::{assert_becomes, checked};
use ralab_mir::{Function, Stage};
use ralab_passes::{PhiStrategy, lower};
use ralab_syntax::{ReadOptions, read_body, read_file};

fn by(strategy: PhiStrategy) -> impl FnOnce(&mut Function) {
    move |function| {
        lower(function, strategy).unwrap();
        ralab_passes::settle_edges(function);
    }
}

fn lowered(function: &mut Function) {
    by(PhiStrategy::default())(function);
}

#[test]
fn every_case_is_lowered_rightly_by_every_strategy() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../datasets/cases/mir");
    for entry in std::fs::read_dir(folder).unwrap() {
        let module = read_file(entry.unwrap().path(), &ReadOptions::default()).unwrap();
        for &strategy in PhiStrategy::ALL {
            assert_eq!(checked(&module.functions[0], by(strategy)).stage(), Stage::Virtual);
        }
    }
}

/// A loop whose PHIs take their next values from these of `%0` to `%3`.
fn permuting_loop(sources: [usize; 4]) -> String {
    let phi = |(to, from)| format!("%{to}:grf = PHI %1{to}, %bb.0, %{from}, %bb.2\n");
    let phis: String = sources.iter().enumerate().map(phi).collect();
    format!(
        "bb.0:
           %10:grf = MOVI 10
           %11:grf = MOVI 11
           %12:grf = MOVI 12
           %13:grf = MOVI -1
         bb.1:
           {phis}
           BRC %bb.3, 0, %3
         bb.2:
           JMP %bb.1
         bb.3:
           EOT implicit %0, implicit %1, implicit %2, implicit %3"
    )
}

#[test]
fn every_parallel_copy_of_four_takes_a_move_each_and_one_for_each_cycle() {
    for code in 0..256 {
        let sources = [0, 2, 4, 6].map(|shift| code >> shift & 3);
        let after =
            checked(&read_body("gen", &permuting_loop(sources)).unwrap(), by(PhiStrategy::Direct));
        let moved = (0..4).filter(|&to| sources[to] != to);
        let orbit = |first: usize| {
            std::iter::successors(Some(sources[first]), move |&it| Some(sources[it])).take(4)
        };
        let cycles = moved.clone().filter(|&it| orbit(it).min() == Some(it)).count();
        assert_eq!(after[after.layout[2]].insts.len() - 1, moved.count() + cycles, "{sources:?}");
    }
}

const LOST_COPY: &str = "bb.0:
    %0:grf = MOVI 3
  bb.1:
    %1:grf = PHI %0, %bb.0, %2, %bb.1
    %2:grf = ADD 0, %1, 1, %0
    BRC %bb.1, 0, %2
  bb.2:
    EOT implicit %1";

#[test]
fn a_result_that_outlives_its_loop_is_not_lost() {
    let isolated = "%0 = MOVI 3
        %3 = COPY %0
        bb.1:
        %1 = COPY %3
        %2 = ADD 0, %1, 1, %0
        %3 = COPY %2
        BRC %bb.1, 0, %2
        bb.2:
        EOT";
    assert_becomes("gen", LOST_COPY, by(PhiStrategy::NoSplit), isolated);
    assert_becomes("gen", LOST_COPY, by(PhiStrategy::SplitCritical), isolated);
    let split = "%0 = MOVI 3
        %1 = COPY %0
        bb.1:
        %2 = ADD 0, %1, 1, %0
        BRC %bb.3, 0, %2
        bb.2:
        EOT
        bb.3:
        %1 = COPY %2
        JMP %bb.1";
    assert_becomes("gen", LOST_COPY, by(PhiStrategy::Direct), split);
}

fn triangle(other_input: &str) -> Function {
    let body = format!(
        "bb.0:
           %0:grf = MOVI 3
           BRC %bb.2, 0, %0
         bb.1:
           %1:grf = {other_input}
         bb.2:
           %2:grf = PHI %0, %bb.0, %1, %bb.1
           EOT implicit %2"
    );
    read_body("gen", &body).unwrap()
}

#[test]
fn a_critical_edge_is_split_only_if_the_input_lives_on_elsewhere() {
    assert_eq!(checked(&triangle("CBIT 0, %0"), lowered).layout.len(), 4);
    assert_eq!(checked(&triangle("MOVI 4"), lowered).layout.len(), 3);
}

#[test]
fn an_edge_whose_copies_are_joined_becomes_whole_again() {
    let before = triangle("MOVI 4");
    let after = checked(&before, |function| {
        lower(function, PhiStrategy::AfterCoalescing).unwrap();
        assert_eq!(function.layout.len(), 4);
        let coalescer = ralab_coalesce::coalescer_named("chaitin").unwrap();
        ralab_coalesce::coalesce(function, coalescer, &Default::default()).unwrap();
        ralab_passes::settle_edges(function);
    });
    assert_eq!(after.layout, before.layout);
    assert!(after.code().all(|(_, inst)| after[inst].as_copy().is_none()));
}

fn asm_goto(result: &str) -> String {
    format!(
        r#"bb.0:
           successors: %bb.1, %bb.2
           INLINEASM_BR &"", 1, 10, def %0:gr64, 13, %bb.2
         bb.1:
           %1:gr64 = MOV64ri 1
         bb.2 (inlineasm-br-indirect-target):
           %2:gr64 = PHI %0, %bb.0, %1, %bb.1
           RET 0, {result}"#
    )
}

#[test]
fn an_output_of_asm_goto_carries_its_own_phi_or_is_refused() {
    let expected = r#"INLINEASM_BR &"", 1, 10, def %0, 13, %bb.2
        bb.1:
        %1 = MOV64ri 1
        %0 = COPY %1
        bb.2:
        %2 = COPY %0
        RET 0, %2"#;
    assert_becomes("x86-64", &asm_goto("%2"), lowered, expected);
    let mut function = read_body("x86-64", &asm_goto("%2, %0")).unwrap();
    let error = lower(&mut function, PhiStrategy::default()).unwrap_err();
    assert!(error.to_string().contains("a block of its own"), "{error}");
}

#[test]
fn the_input_that_dies_is_the_one_that_is_tied() {
    let body = "bb.0:
        %0:gr64 = MOV64ri 1
        %1:gr64 = MOV64ri 2
        %2:gr64 = ADD64rr %0, %1, implicit-def $eflags
        RET 0, %2, %0";
    let expected = "%0 = MOV64ri 1
        %1 = MOV64ri 2
        %2 = COPY %1
        %2 = ADD64rr %2, %0
        RET 0, %2, %0";
    assert_becomes("x86-64", body, lowered, expected);
}

#[test]
fn an_input_in_the_result_register_is_saved_before_the_tie_is_copied() {
    let body = "bb.0:
        %0:gr64 = MOV64ri 1
        %1:gr64 = MOV64ri 2
        %1:gr64 = SUB64rr %0, %1, implicit-def $eflags
        RET 0, %1";
    let expected = "%0 = MOV64ri 1
        %1 = MOV64ri 2
        %2 = COPY %1
        %1 = COPY %0
        %1 = SUB64rr %1, %2
        RET 0, %1";
    assert_becomes("x86-64", body, lowered, expected);
}

#[test]
fn tuples_are_assembled_by_copies_and_holes_are_read_as_undef() {
    let body = "bb.0:
        %0:grf = MOVI 1
        %1:vec4 = REG_SEQUENCE undef %9:grf, %subreg.x, %0, %subreg.y, %0, %subreg.w
        %2:grf = COPY %1.x
        %3:vec4 = INSERT_SUBREG %1, %0, %subreg.z
        %4:grf = EXTRACT_SUBREG %3.zw, %subreg.y
        EOT implicit %4";
    let expected = "%0 = MOVI 1
        undef %1.y = COPY %0
        %1.w = COPY %0
        %2 = COPY undef %1.x
        %3 = COPY %1
        %3.z = COPY %0
        %4 = COPY %3.w
        EOT";
    assert_becomes("gen", body, lowered, expected);
}

#[test]
fn copies_for_a_landing_pad_precede_the_arguments_of_the_call() {
    let function = read_body(
        "riscv64",
        "bb.0:
           successors: %bb.1, %bb.2
           %0:gpr = ADDI $x0, 1
           %1:gpr = ADDI $x0, 2
           $x10 = COPY %0
           PseudoCALL &f, csr_ilp32d_lp64d, implicit-def $x1, implicit $x10
         bb.1:
           successors: %bb.3, %bb.2
           PseudoCALL &f, csr_ilp32d_lp64d, implicit-def $x1
           PseudoBR %bb.3
         bb.2 (landing-pad):
           %2:gpr = PHI %1, %bb.0, %0, %bb.1
           $x10 = COPY %2
           PseudoRET implicit $x10
         bb.3:
           PseudoRET",
    );
    let after = checked(&function.unwrap(), lowered);
    let entry = &after[after.layout[0]].insts;
    let copies = entry[2..4].iter().map(|&inst| after.display_inst(inst).to_string());
    assert_eq!(copies.collect::<Vec<_>>(), ["%3 = COPY %1", "$x10 = COPY %0"]);
}
