//! Tuples, undefined lanes and zeroed lanes.

use super::*;

const PAIR: &str = "
    %a:fpr64 = LDRDui $x0, 0 ;; %b:fpr64 = LDRDui $x0, 1
    %t:dd = REG_SEQUENCE %a, %subreg.dsub0, %b, %subreg.dsub1
    ST1Twov1d %t, $x1 ;; RET_ReallyLR";

const PAIR_JOINED: &str = "
    undef %t.dsub0:dd = LDRDui $x0, 0 ;; %t.dsub1:dd = LDRDui $x0, 1
    ST1Twov1d %t, $x1 ;; RET_ReallyLR";

#[test]
fn values_may_be_joined_at_lane_offsets() {
    assert_right(AARCH64, PAIR, PAIR_JOINED);
    let allocated =
        "$d4 = LDRDui $x0, 0 ;; $d5 = LDRDui $x0, 1 ;; ST1Twov1d $d4_d5, $x1 ;; RET_ReallyLR";
    assert_right(AARCH64, PAIR_JOINED, allocated);
    assert_wrong(AARCH64, PAIR, &edit(allocated, "$d5 =", "$d6 ="), "wrong value in $d5");
}

#[test]
fn an_undef_flag_takes_the_other_lanes_away() {
    let after = edit(PAIR_JOINED, "%t.dsub1", "undef %t.dsub1");
    assert_wrong(AARCH64, PAIR, &after, "wrong value in %t.dsub0");
}

#[test]
fn an_undefined_lane_may_hold_anything_but_not_the_reverse() {
    let partial = edit(PAIR, "%b, %subreg", "undef %b, %subreg");
    assert_right(AARCH64, &partial, PAIR);
    assert_wrong(AARCH64, PAIR, &partial, "found: no value");
}

#[test]
fn results_from_undefined_lanes_are_still_compared() {
    let before = "
        undef %w.sub_16bit:gr64 = COPY $di
        %r:gr64 = LEA64r %w, 1, $noreg, 5, $noreg
        $rax = COPY %r ;; RET 0, $rax";
    assert_right(X86, before, "$rax = LEA64r $rdi, 1, $noreg, 5, $noreg ;; RET 0, $rax");
    assert_wrong(X86, before, "$rax = LEA64r $rsi, 1, $noreg, 5, $noreg ;; RET 0, $rax", "$si");
}

const WIDEN: &str = "
    %a:gr32 = COPY $edi ;; %p:gr32 = MOV32rr %a
    %w:gr64 = SUBREG_TO_REG 0, %p, %subreg.sub_32bit
    $rax = COPY %w ;; RET 0, $rax";

#[test]
fn a_real_narrow_write_zeroes_the_high_half() {
    assert_right(X86, WIDEN, "$eax = MOV32rr $edi, implicit-def $rax ;; RET 0, $rax");
    assert_right(X86, WIDEN, "$eax = COPY $edi ;; RET 0, $rax");
    assert_right(
        X86,
        WIDEN,
        "undef %w.sub_32bit:gr64_with_sub_8bit = MOV32rr $edi ;; $rax = COPY %w ;; RET 0, $rax",
    );
}

#[test]
fn a_copy_that_may_vanish_zeroes_nothing() {
    for copy in ["$edi = COPY $edi", "$edi = KILL $edi, implicit-def $rdi"] {
        let after = format!("{copy} ;; $rax = COPY $rdi ;; RET 0, $rax");
        assert_wrong(X86, WIDEN, &after, "expected: zero");
    }
    assert_wrong(X86, WIDEN, &edit(WIDEN, "MOV32rr", "COPY"), "bits 32 to 63 of $rax");
}

#[test]
fn a_call_preserves_only_the_low_half_of_a_vector() {
    let call = "BL @g, csr_aarch64_aapcs, implicit-def $lr, implicit $sp";
    let program = |class: &str, bank: char, home: &str| {
        format!(
            "{home}{class} = COPY ${bank}0 ;; {call} ;; ${bank}0 = COPY {home} ;; RET_ReallyLR implicit ${bank}0"
        )
    };
    assert_right(AARCH64, &program(":fpr64", 'd', "%v"), &program("", 'd', "$d8"));
    let (before, after) = (program(":fpr128", 'q', "%v"), program("", 'q', "$q8"));
    assert_wrong(AARCH64, &before, &after, "bits 64 to 127 of $q0");
}

#[test]
fn a_widening_that_is_in_place_keeps_its_value() {
    let before = "
        %low:gr32 = MOV32rm $rdi, 1, $noreg, 0, $noreg
        %wide:gr64 = SUBREG_TO_REG 0, %low, %subreg.sub_32bit
        $rax = COPY %wide ;; RET 0, $rax";
    let after = "
        $eax = MOV32rm $rdi, 1, $noreg, 0, $noreg
        $rax = SUBREG_TO_REG 0, $eax, %subreg.sub_32bit, implicit $rax ;; RET 0, $rax";
    assert_right(X86, before, after);
}
