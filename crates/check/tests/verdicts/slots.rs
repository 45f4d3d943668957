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

#[test]
fn a_slot_whose_address_the_input_takes_is_ordinary_memory() {
    let text = |home, stored| {
        format!(
            "{home} = LEA64r {SLOT} ;; {} ;; $rax = COPY {home} ;; RET 0, $rax",
            spill(64, stored)
        )
    };
    assert_right(X86, &text("%a:gr64", "$rdi"), &text("$rcx", "$rdi"));
    assert_wrong(X86, &text("%a:gr64", "$rdi"), &text("$rcx", "$rsi"), "$rsi");
}

#[test]
fn a_round_may_start_and_end_partly_allocated() {
    let round = |gpr: &str, slot: &str| {
        format!(
            "{} ;; {gpr} = COPY $rsi ;; %v:vr128 = COPY $xmm0 ;; $rdi = MOV64rm {slot}, 1, $noreg, 0, $noreg
             $rax = COPY {gpr} ;; $xmm1 = COPY %v ;; RET 0, $rax, $rdi, $xmm1",
            spill(64, "$rdx")
        )
    };
    let before = round("%a:gr64", "%stack.0");
    assert_right(X86, &before, &round("$rcx", "%stack.0"));
    assert_wrong(X86, &before, &round("$rdi", "%stack.0"), "$rax");
    assert_wrong(X86, &before, &round("$rcx", "%stack.1"), "$rdi");
}

#[test]
fn an_aligned_slot_has_folds_and_spills_of_its_own() {
    let before = "$xmm0 = UNPCKLPDrr $xmm0, $xmm1 ;; RET 0, $xmm0";
    let after = |spilled, opcode| {
        format!(
            "MOVAPSmr {SLOT}, {spilled} :: (store (s128) into %stack.0)
             $xmm0 = {opcode} $xmm0, {SLOT} ;; RET 0, $xmm0"
        )
    };
    for opcode in ["UNPCKLPDrm", "MOVHPDrm"] {
        assert_right(X86, before, &after("$xmm1", opcode));
        assert_wrong(X86, before, &after("$xmm2", opcode), "%stack.0");
    }
    let wide = format!(
        "VMOVAPSYmr {SLOT}, $ymm1 :: (store (s256) into %stack.0) ;; $ymm0 = VMOVAPSYrm {SLOT} ;; RET 0, $ymm0"
    );
    assert_right(X86, "$ymm0 = COPY $ymm1 ;; RET 0, $ymm0", &wide);
}

#[test]
fn a_fold_may_read_from_within_the_slot() {
    let spill = format!("MOVAPSmr {SLOT}, $xmm1 :: (store (s128) into %stack.0)");
    let after = |opcode, offset: u32, rest| {
        format!(
            "{spill} ;; $xmm0 = {opcode} $xmm0, %stack.0, 1, $noreg, {offset}, $noreg{rest} ;; RET 0, $xmm0"
        )
    };
    let high = "$xmm0 = MOVHLPSrr $xmm0, $xmm1 ;; RET 0, $xmm0";
    assert_right(X86, high, &after("MOVLPSrm", 8, ""));
    assert!(!verdict(X86, high, &after("MOVLPSrm", 0, "")).is_right());
    let third = "$xmm0 = INSERTPSrri $xmm0, $xmm1, 144 ;; RET 0, $xmm0";
    assert_right(X86, third, &after("INSERTPSrmi", 8, ", 16"));
    assert!(!verdict(X86, third, &after("INSERTPSrmi", 4, ", 16")).is_right());
}

#[test]
fn a_pair_of_masks_is_spilled_by_its_low_halves() {
    let finish = |reload: &str, read| format!("{reload} ;; $eax = KMOVWrk {read} ;; RET 0, $eax");
    let before = finish("$k4_k5 = COPY $k2_k3", "$k5");
    let moved = format!(
        "MASKPAIR16STORE {SLOT}, $k2_k3 :: (store (s32) into %stack.0) ;; $k4_k5 = MASKPAIR16LOAD {SLOT}"
    );
    assert_right(X86, &before, &finish(&moved, "$k5"));
    assert_wrong(X86, &before, &finish(&moved, "$k4"), "expected: bits 0 to 15 of $k3");
}

#[test]
fn a_spill_may_name_the_elements_of_a_tuple() {
    let before = "$x0_x1 = COPY $x2_x3 ;; RET_ReallyLR implicit $x0, implicit $x1";
    let after = |results| {
        format!(
            "STPXi $x2, $x3, %stack.0, 0 :: (store (s128) into %stack.0)
             {results} = LDPXi %stack.0, 0 ;; RET_ReallyLR implicit $x0, implicit $x1"
        )
    };
    assert_right(AARCH64, before, &after("$x0, $x1"));
    assert_wrong(AARCH64, before, &after("$x1, $x0"), "found: $x3");
}

#[test]
fn a_slot_keeps_its_value_for_the_second_return_of_setjmp() {
    let text = |keep_a: &str, keep_b: &str, get_b: &str, get_a: &str| {
        format!(
            "successors: %bb.1, %bb.2 ;; {keep_a} ;; EH_SjLj_Setup %bb.2, csr_noregs
             bb.1: ;; $rdi = MOV64ri 5 ;; $rdi = BSWAP64r $rdi ;; {keep_b} ;; {CALL} ;; {get_b} ;; RET 0, $rax
             bb.2: ;; {get_a} ;; RET 0, $rax"
        )
    };
    let before =
        text("%a:gr64 = COPY $rdi", "%b:gr64 = COPY $rdi", "$rax = COPY %b", "$rax = COPY %a");
    let after = |slot| {
        let (keep, get) = (spill(64, "$rdi"), format!("$rax = MOV64rm {SLOT}"));
        text(&keep, &keep.replace("%stack.0", slot), &get.replace("%stack.0", slot), &get)
    };
    assert_right(X86, &before, &after("%stack.1"));
    assert_rejected(X86, &before, &after("%stack.0"), "returns a second time");
}

#[test]
fn a_slot_may_be_dead_up_to_the_omitted_spill_of_an_undefined_value() {
    let (first, second) = (spill(64, "$rdi"), spill(64, "$rsi"));
    let code = |other: &str, kill: &str| {
        format!(
            "{first} ;; {} ;; $rdx = MOV64rm {} ;; $rcx = IMPLICIT_DEF ;; {kill}
            $rax = MOV64rm {SLOT} ;; RET 0, $rax, $rdx",
            second.replace("%stack.0", other),
            SLOT.replace("%stack.0", other),
        )
    };
    let [before, shared] = ["%stack.1", "%stack.0"].map(|slot| code(slot, "KILL $rcx"));
    assert_undecided(X86, &before, &shared, "spill of an undefined value");
    assert_wrong(X86, &before, &edit(&shared, "$rsi", "$r8"), "wrong value");
    assert_wrong(X86, &code("%stack.1", ""), &code("%stack.0", ""), "wrong value in $rax");
}
