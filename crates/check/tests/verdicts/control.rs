//! PHIs, loops, split edges and early exits.

use super::*;

const SWAP: &str = "
    %a:gpr64 = COPY $x0 ;; %b:gpr64 = COPY $x1
  bb.1:
    %p:gpr64 = PHI %a, %bb.0, %q, %bb.1
    %q:gpr64 = PHI %b, %bb.0, %p, %bb.1
    CBNZX %p, %bb.1
  bb.2:
    $x0 = COPY %q ;; RET_ReallyLR implicit $x0";

const SWAP_ALLOCATED: &str = "
  bb.1:
    CBNZX $x0, %bb.3
  bb.2:
    $x0 = COPY $x1 ;; RET_ReallyLR implicit $x0
  bb.3:
    $x2 = COPY $x0 ;; $x0 = COPY $x1 ;; $x1 = COPY $x2
    B %bb.1";

#[test]
fn phis_are_parallel_copies_on_a_split_edge() {
    assert_right(AARCH64, SWAP, SWAP_ALLOCATED);
    let in_sequence = edit(SWAP_ALLOCATED, "$x1 = COPY $x2", "$x1 = COPY $x0");
    assert_wrong(AARCH64, SWAP, &in_sequence, "bb.3 -(back edge)-> bb.1");
}

#[test]
fn a_lost_copy_is_a_value_from_the_wrong_turn() {
    let before = "
        %a:gpr64sp = COPY $x0
      bb.1:
        %i:gpr64sp = PHI %a, %bb.0, %j, %bb.1
        %j:gpr64sp = ADDXri %i, 1, 0
        CBNZX $x1, %bb.1
      bb.2:
        $x0 = COPY %i ;; RET_ReallyLR implicit $x0";
    let after = "
      bb.1:
        $x0 = ADDXri $x0, 1, 0
        CBNZX $x1, %bb.1
      bb.2:
        RET_ReallyLR implicit $x0";
    assert_wrong(AARCH64, before, after, "expected: $x0 as it was on entry");
    // Even a value that the first turn leaves undefined is not that of the present turn.
    let before = edit(before, "COPY $x0", "IMPLICIT_DEF");
    let before = edit(&before, "ADDXri %i, 1, 0", "LDRXui $x2, 0 :: (volatile load (s64))");
    let after = edit(after, "ADDXri $x0, 1, 0", "LDRXui $x2, 0 :: (volatile load (s64))");
    assert_wrong(AARCH64, &before, &after, "back edge");
}

#[test]
fn the_path_is_a_shortest_one() {
    let before = "
        %a:gpr64 = COPY $x0
        CBZX $x1, %bb.3
      bb.1:
        CBZX $x2, %bb.4
      bb.2:
        B %bb.4
      bb.3:
        B %bb.4
      bb.4:
        $x0 = COPY %a ;; RET_ReallyLR implicit $x0";
    let after = edit(&edit(before, "%a:gpr64 = COPY $x0", ""), "$x0 = COPY %a", "");
    assert_right(AARCH64, before, &after);
    let after = edit(&after, "CBZX $x2", "$x0 = COPY $x5 ;; CBZX $x2");
    assert_wrong(AARCH64, before, &after, "path: bb.0 -> bb.1 -> bb.4\n");
}

#[test]
fn a_branch_to_another_block_is_not_accepted() {
    let after = edit(SWAP_ALLOCATED, "B %bb.1", "B %bb.2");
    assert_undecided(AARCH64, SWAP, &after, "control flow differs");
}

const INVOKE: &str = "
    successors: %bb.1, %bb.2
    %a:gr64 = COPY $rdi
    CALL64pcrel32 @g, csr_64, implicit $rsp, implicit $ssp
    JMP_1 %bb.1
  bb.1:
    RET 0
  bb.2 (landing-pad):
    liveins: $rax, $rbx
    MOV64mr %a, 1, $noreg, 0, $noreg, $rax
    RET 0";

#[test]
fn nothing_after_a_call_runs_on_the_way_to_its_landing_pad() {
    let after = edit(&edit(INVOKE, "%a:gr64 =", "$rbx ="), "%a", "$rbx");
    assert_right(X86, INVOKE, &after);
    let late = edit(&edit(&after, "$rbx = COPY $rdi", ""), "JMP_1", "$rbx = COPY $rdi ;; JMP_1");
    assert_wrong(X86, INVOKE, &late, "path: bb.0 -> bb.2");
    assert_wrong(X86, INVOKE, &after.replace("$rbx", "$rcx"), "what the unwinder leaves");
}

#[test]
fn a_result_of_asm_goto_is_not_spilled_on_its_indirect_edge() {
    let before = r#"
        successors: %bb.1, %bb.2
        INLINEASM_BR &"", 1, 10, def %o:gr64, 13, %bb.2
        JMP_1 %bb.1
      bb.1:
        RET 0
      bb.2 (inlineasm-br-indirect-target):
        $rax = COPY %o ;; RET 0, $rax"#;
    let after = edit(before, "%o:gr64", "$rcx");
    assert_right(X86, before, &edit(&after, "%o", "$rcx"));
    let after = edit(
        &after,
        "JMP_1",
        "MOV64mr %stack.0, 1, $noreg, 0, $noreg, $rcx :: (store (s64) into %stack.0) ;; JMP_1",
    );
    assert_wrong(
        X86,
        before,
        &edit(&after, "COPY %o", "MOV64rm %stack.0, 1, $noreg, 0, $noreg"),
        "found: no value",
    );
}

#[test]
fn a_live_in_list_must_have_what_is_needed() {
    let after = edit(SWAP_ALLOCATED, "bb.1:", "bb.1:\n liveins: $x0, $x1");
    let after = edit(&after, "bb.2:", "bb.2:\n liveins: $x1");
    assert_right(AARCH64, SWAP, &edit(&after, "bb.3:", "bb.3:\n liveins: $x0, $x1"));
    let after = edit(&after, "bb.3:", "bb.3:\n liveins: $x1");
    assert_rejected(AARCH64, SWAP, &after, "$x0 is missing from the live-in list of bb.3");
}

#[test]
fn a_value_may_be_recomputed_below_a_join_of_its_own_copies() {
    let before = "
        %base:gpr64sp = COPY $x0 ;; %field:gpr64sp = ADDXri %base, 8, 0
        %copy:gpr64sp = COPY %field ;; CBNZX $x1, %bb.2
      bb.1:
        %copy:gpr64sp = COPY %field
      bb.2:
        CBNZX $x2, %bb.4
      bb.3:
        STRXui $x1, $x2, 0
      bb.4:
        $x0 = COPY %copy ;; RET_ReallyLR implicit $x0";
    let after = "
        $x3 = COPY $x0 ;; CBNZX $x1, %bb.2
      bb.1:
      bb.2:
        CBNZX $x2, %bb.4
      bb.3:
        STRXui $x1, $x2, 0 ;; $x3 = COPY $x0
      bb.4:
        $x0 = ADDXri $x3, 8, 0 ;; RET_ReallyLR implicit $x0";
    assert_right(AARCH64, before, after);
    let other_base = edit(after, "0 ;; $x3 = COPY $x0", "0 ;; $x3 = COPY $x1");
    assert_wrong(AARCH64, before, &other_base, "wrong value in $x0");
    let other_input = edit(before, "%copy:gpr64sp = COPY %field\n", "%copy:gpr64sp = COPY %base\n");
    assert_wrong(AARCH64, &other_input, after, "wrong value in $x0");
}

#[test]
fn the_interpreter_compares_the_last_event_before_an_endless_loop() {
    let before = "INLINEASM &\"\", 1, implicit $x0 ;; bb.1: ;; B %bb.1";
    assert!(runs_differ(AARCH64, before, &format!("$x0 = COPY $x1 ;; {before}")));
}
