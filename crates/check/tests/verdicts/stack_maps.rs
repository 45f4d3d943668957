//! Stack maps and statepoints, whose operands may lie in spill slots.

use super::*;

const SPILLS: &str = "MOV64mr %stack.0, 1, $noreg, 0, $noreg, $rdi :: (store (s64) into %stack.0)
    MOV64mr %stack.1, 1, $noreg, 0, $noreg, $rsi :: (store (s64) into %stack.1)";

#[test]
fn a_stack_map_may_record_slots() {
    let before = "STACKMAP 1, 0, $rdi, 2, 1, $rsi ;; RET 0";
    let after = |values| format!("{SPILLS} ;; STACKMAP 1, 0, {values} ;; RET 0");
    assert_right(X86, before, &after("1, 8, %stack.0, 0, 2, 1, 1, 8, %stack.1, 0"));
    assert_wrong(X86, before, &after("1, 8, %stack.1, 0, 2, 1, $rsi"), "expected: $rdi");
    assert_wrong(X86, before, &after("1, 4, %stack.0, 0, 2, 1, $rsi"), "no value");
    assert_undecided(X86, before, &after("0, %stack.0, 0, 2, 1, $rsi"), "uses a spill slot");
}

#[test]
fn a_statepoint_relocates_a_pointer_in_its_slot() {
    let statepoint = |values, pointer| {
        format!(
            "STATEPOINT 1, 0, 0, @poll, 2, 0, 2, 0, 2, 1, {values}, 2, 1, {pointer}, 2, 0, 2, 1, 0, 0, csr_64"
        )
    };
    let before = format!(
        "%v:gr64 = COPY $rdi ;; %p:gr64 = COPY $rsi ;; %p = {} ;; $rax = COPY %p ;; RET 0, $rax",
        statepoint("%v", "%p(tied-def 0)")
    );
    let folded = statepoint("1, 8, %stack.0, 0", "1, 8, %stack.1, 0");
    let after =
        |get| format!("{SPILLS} ;; $rbx = COPY $rsi ;; {folded} ;; $rax = {get} ;; RET 0, $rax");
    assert_right(X86, &before, &after("MOV64rm %stack.1, 1, $noreg, 0, $noreg"));
    assert_wrong(X86, &before, &after("COPY $rbx"), "found: $rsi as it was on entry");
}
