//! Spills, reloads and folded operands.

use super::*;

const SLOT: &str = "%stack.0, 1, $noreg, 0, $noreg";
const CALL: &str = "CALL64pcrel32 @g, csr_64, implicit $rsp, implicit $ssp";

fn spill(bits: u32, reg: &str) -> String {
    format!("MOV{bits}mr {SLOT}, {reg} :: (store (s64) into %stack.0)")
}

#[test]
fn a_value_survives_a_call_in_a_slot_of_its_width() {
    let before = format!("%a:gr64 = COPY $rdi ;; {CALL} ;; $rax = COPY %a ;; RET 0, $rax");
    let after = |spill| format!("{spill} ;; {CALL} ;; $rax = MOV64rm {SLOT} ;; RET 0, $rax");
    assert_right(X86, &before, &after(spill(64, "$rdi")));
    assert_wrong(X86, &before, &after(spill(32, "$edi")), "bytes 4 to 7 of %stack.0");
    assert_wrong(
        X86,
        &before,
        &format!("$rax = COPY $rdi ;; {CALL} ;; RET 0, $rax"),
        "leaves there",
    );
}

#[test]
fn a_part_may_be_reloaded_alone() {
    let before = "$d0 = COPY $d3 ;; RET_ReallyLR implicit $d0";
    let after = |at: u32| {
        format!(
            "ST1Twov1d $d2_d3, %stack.0 :: (store (s128) into %stack.0)
             $d0 = LDRDui %stack.0, {at} :: (load (s64) from %stack.0 + {})
             RET_ReallyLR implicit $d0",
            8 * at
        )
    };
    assert_right(AARCH64, before, &after(1));
    assert_wrong(AARCH64, before, &after(0), "found: $d2 as it was on entry");
}

#[test]
fn a_store_of_another_shape_spoils_a_slot() {
    let before = "$d0 = COPY $d3 ;; RET_ReallyLR implicit $d0";
    let after = "
        ST1Twov1d $d2_d3, %stack.0 :: (store (s128) into %stack.0)
        STRQui $q5, %stack.0, 0
        $d0 = LDRDui %stack.0, 1 :: (load (s64) from %stack.0 + 8)
        RET_ReallyLR implicit $d0";
    assert_wrong(AARCH64, before, after, "found: no value");
}

#[test]
fn operands_may_be_folded() {
    let before = "$rsi = SUB64rr $rsi, $rdi, implicit-def $eflags ;; RET 0, $rsi";
    let read = format!("$rsi = SUB64rm $rsi, {SLOT}, implicit-def $eflags ;; RET 0, $rsi");
    assert_right(X86, before, &format!("{} ;; {read}", spill(64, "$rdi")));
    assert_wrong(X86, before, &format!("{} ;; {read}", spill(64, "$rdx")), "%stack.0");
    let update = format!("SUB64mr {SLOT}, $rdi, implicit-def $eflags ;; $rsi = MOV64rm {SLOT}");
    assert_right(X86, before, &format!("{} ;; {update} ;; RET 0, $rsi", spill(64, "$rsi")));
}

#[test]
fn a_test_may_become_a_comparison_with_zero() {
    let finish = "implicit-def $eflags ;; $al = SETCCr 4, implicit $eflags ;; RET 0, $al";
    let after = format!("{} ;; CMP32mi {SLOT}, 0, {finish}", spill(32, "$edi"));
    assert_right(X86, &format!("TEST32rr $edi, $edi, {finish}"), &after);
    assert_wrong(X86, &format!("TEST32rr $edi, $esi, {finish}"), &after, "expected: $esi");
}

#[test]
fn a_move_between_banks_may_become_a_spill() {
    let before = "$rax = MMX_MOVD64from64rr $mm0 ;; RET 0, $rax";
    let spill = format!("MMX_MOVQ64mr {SLOT}, $mm0 :: (store (s64) into %stack.0)");
    assert_right(X86, before, &format!("{spill} ;; $rax = MOV64rm {SLOT} ;; RET 0, $rax"));
}

#[test]
fn constant_memory_is_read_at_its_own_address() {
    let address = "$rip, 1, $noreg, %const.0, $noreg";
    let load = format!("$rax = MOV64rm {address} :: (load (s64) from constant-pool)");
    let rest = "csr_64, implicit $rsp, implicit $ssp";
    let before = format!("{load} ;; CALL64r $rax, {rest} ;; RET 0");
    let folded = format!("CALL64m {address}, {rest} :: (load (s64) from constant-pool) ;; RET 0");
    assert_right(X86, &before, &folded);
    assert_wrong(X86, &before, &edit(&before, "$rip", "$rdi"), "expected: a constant from memory");
    assert_wrong(X86, &folded, &edit(&folded, "$rip", "$rdi"), "CALL64m $rdi");
}

#[test]
fn an_extension_may_become_a_narrow_reload() {
    let before = "$x10 = ADDIW $x11, 0 ;; PseudoRET implicit $x10";
    let after = "SD $x11, %stack.0, 0 :: (store (s64) into %stack.0) ;; $x10 = LW %stack.0, 0 ;; PseudoRET implicit $x10";
    assert_right("riscv64", before, after);
    assert!(!verdict("riscv64", &edit(before, "$x11, 0", "$x11, 1"), after).is_right());
}

#[test]
fn an_unknown_use_of_a_slot_is_undecided() {
    let after = format!("{} ;; $rax = LEA64r {SLOT} ;; RET 0", spill(64, "$rdi"));
    assert_undecided(X86, "RET 0", &after, "uses a spill slot");
}

#[test]
fn a_spill_must_fit_its_slot() {
    let after = format!("MOV64mr {SLOT}, $rdi :: (store (s32) into %stack.0) ;; RET 0");
    assert_rejected(X86, "RET 0", &after, "8 bytes are stored in %stack.0, which has 4");
}
