//! Each rule of the counter, on a few lines of MIR.

use ralab_measure::Measure::{self, *};
use ralab_measure::{count, count_costs};

#[track_caller]
fn assert_counts(target: &str, body: &str, expected: &[(Measure, f64)]) {
    let measures = count(&ralab_syntax::read_body(target, body).unwrap());
    let found: Vec<_> = expected.iter().map(|&(measure, _)| (measure, measures[measure])).collect();
    assert_eq!(found, expected);
}

const LOOP: &str = "bb.0:
    successors: %bb.1
    liveins: $rdi
    $rbx = COPY $rdi
    $rbx = COPY $rbx
    MOV64mr %stack.0, 1, $noreg, 0, $noreg, $rbx :: (store (s64) into %stack.0)
  bb.1:
    successors: %bb.1(0x60000000), %bb.2(0x20000000)
    liveins: $rbx
    $eax = MOV32ri 7
    ADD64mr %stack.0, 1, $noreg, 0, $noreg, $rbx, implicit-def $eflags :: (store (s64) into %stack.0), (load (s64) from %stack.0)
    JCC_1 %bb.1, 5, implicit $eflags
  bb.2:
    RET 0";

#[test]
fn a_folded_update_in_a_loop_is_a_spill_and_a_reload() {
    let counts = [(Copies, 1.0), (Spills, 2.0), (Reloads, 1.0)];
    assert_counts("x86-64", LOOP, &counts);
    assert_counts("x86-64", LOOP, &[(WeightedSpills, 5.0), (WeightedReloads, 4.0)]);
}

#[test]
fn an_update_that_llvm_marks_as_a_store_alone_still_costs_its_load() {
    let body = LOOP.replace(", (load (s64) from %stack.0)", "");
    assert_counts("x86-64", &body, &[(WeightedSpills, 5.0), (Reloads, 0.0), (ReloadCost, 16.0)]);
}

#[test]
fn cost_is_the_sum_of_its_terms() {
    let terms = [(MoveCost, 0.2), (SpillCost, 5.0), (ReloadCost, 16.0), (RematCost, 0.8)];
    assert_counts("x86-64", LOOP, &terms);
    assert_counts("x86-64", LOOP, &[(CalleeSavedCost, 5.0), (Cost, 27.0), (Registers, 3.0)]);
    assert_eq!(count_costs(&ralab_syntax::read_body("x86-64", LOOP).unwrap())[Cost], 27.0);
}

#[test]
fn a_tuple_counts_by_its_registers() {
    let body = "bb.0:
        liveins: $q0_q1_q2_q3
        $q4_q5_q6_q7 = COPY $q0_q1_q2_q3
        ST1Fourv2d $q4_q5_q6_q7, %stack.0 :: (store (s512) into %stack.0)
        $q0_q1_q2_q3 = LD1Fourv2d %stack.0 :: (load (s512) from %stack.0)
        RET_ReallyLR implicit $q0_q1_q2_q3";
    let counts = [(Copies, 1.0), (Moves, 4.0), (Spills, 1.0), (SpillCost, 4.0), (ReloadCost, 16.0)];
    assert_counts("aarch64", body, &counts);
    assert_counts("aarch64", body, &[(Pressure, 4.0), (Registers, 8.0)]);
}

#[test]
fn moves_between_virtual_registers_are_told_apart() {
    let body = "bb.0:
        liveins: $rdi
        %0:gr64 = COPY $rdi
        %1:gr32 = COPY %0.sub_32bit
        %2:gr32 = COPY undef %3:gr32
        %4:gr32 = IMPLICIT_DEF
        RET 0, implicit %1";
    let counts =
        [(Copies, 3.0), (Moves, 2.0), (VirtualMoves, 1.0), (SubregCopies, 1.0), (Remats, 0.0)];
    assert_counts("x86-64", body, &counts);
}

#[test]
fn phis_ties_and_extensions_are_moves_but_no_copies() {
    let body = "bb.0:
        successors: %bb.1
        %0:gr32 = MOV32ri 1
      bb.1:
        successors: %bb.1(0x60000000), %bb.2(0x20000000)
        %1:gr32 = PHI %0, %bb.0, %2, %bb.1
        %2:gr32 = INC32r %1, implicit-def $eflags
        JCC_1 %bb.1, 5, implicit $eflags
      bb.2:
        %3:gr64 = SUBREG_TO_REG 0, %2, %subreg.sub_32bit
        RET 0, implicit %3";
    assert_counts(
        "x86-64",
        body,
        &[(Copies, 0.0), (Moves, 4.0), (WeightedMoves, 1.0 + 3.0 + 4.0 + 1.0)],
    );
}

#[test]
fn an_extension_in_place_is_no_move() {
    let body = |source| {
        format!("bb.0:\n liveins: $eax, $ecx\n $rax = SUBREG_TO_REG 0, {source}, %subreg.sub_32bit")
    };
    assert_counts("x86-64", &body("$eax"), &[(Moves, 0.0)]);
    assert_counts("x86-64", &body("$ecx"), &[(Moves, 1.0)]);
}

#[test]
fn a_gpu_pays_for_every_register_below_the_highest() {
    let body = "bb.0:\n liveins: $vgpr0\n $vgpr9 = COPY $vgpr0";
    assert_counts("amdgcn", body, &[(Registers, 2.0), (RegisterSpan, 10.0)]);
}
