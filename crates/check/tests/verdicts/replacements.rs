//! Instructions that stand for others.

use super::*;

const RISCV: &str = "riscv64";

#[test]
fn a_lea_stands_for_a_sum() {
    let cases = [
        ("ADD64rr $rdi, $rsi", "LEA64r $rsi, 1, $rdi, 0, $noreg"),
        ("SUB64ri32 $rdi, 8", "LEA64r $rdi, 1, $noreg, -8, $noreg"),
        ("SHL64ri $rdi, 2", "LEA64r $noreg, 4, $rdi, 0, $noreg"),
        ("DEC64r $rdi", "LEA64r $rdi, 1, $noreg, -1, $noreg"),
    ];
    for (sum, lea) in cases {
        let before =
            format!("$rdi = {sum}, implicit-def $eflags ;; $rax = COPY $rdi ;; RET 0, $rax");
        let after = format!("$rax = {lea} ;; RET 0, $rax");
        assert_right(X86, &before, &after);
        assert_wrong(X86, &before, &edit(&after, "$rdi", "$rdx"), "wrong value in $rdx");
    }
}

#[test]
fn a_lea_with_another_offset_does_not() {
    let before = "$rdi = SUB64ri32 $rdi, 8, implicit-def $eflags ;; RET 0, $rdi";
    let after = "$rdi = LEA64r $rdi, 1, $noreg, 8, $noreg ;; RET 0, $rdi";
    assert_undecided(X86, before, after, "has no counterpart");
}

#[test]
fn a_load_may_be_taken_out_of_its_reader() {
    let (address, memory) = ("$rdi, 1, $noreg, 8, $noreg", ":: (load (s64) from %ir.p)");
    let before = format!(
        "%0:gr64 = COPY $rsi ;; %1:gr64 = ADD64rm %0, {address}, implicit-def $eflags {memory}
        $rax = COPY %1 ;; RET 0, $rax"
    );
    let after = format!(
        "%0:gr64 = COPY $rsi ;; %1:gr64 = MOV64rm {address} {memory}
        %1 = ADD64rr %1, %0, implicit-def $eflags ;; $rax = COPY %1 ;; RET 0, $rax"
    );
    assert_right(X86, &before, &after);
    assert_wrong(X86, &before, &edit(&after, "$rdi", "$rdx"), "wrong value in $rdx");
}

const FORK: &str = "successors: %bb.1, %bb.2 ;; CBZX $x1, %bb.2 ;; B %bb.1
    bb.1: ;; STRXui $x0, $x2, 0 ;; RET_ReallyLR
    bb.2: ;; RET_ReallyLR implicit $x0";

#[test]
fn an_inverted_branch_must_exchange_its_targets() {
    let with = |branch| edit(FORK, "CBZX $x1, %bb.2 ;; B %bb.1", branch);
    assert_right(AARCH64, FORK, &with("CBNZX $x1, %bb.1 ;; B %bb.2"));
    for wrong in ["CBNZX $x1, %bb.2 ;; B %bb.1", "CBZX $x1, %bb.1 ;; B %bb.2"] {
        assert_wrong(AARCH64, FORK, &with(wrong), "goes one way where");
    }
}

#[test]
fn the_machines_own_moves_are_copies() {
    let before = "$x1 = ORRXrs $xzr, $x2, 0 ;; STRXui $x1, $x0, 0 ;; RET_ReallyLR";
    let after = "STRXui $x2, $x0, 0 ;; RET_ReallyLR";
    assert_right(AARCH64, before, after);
    assert_wrong(AARCH64, &edit(before, "$x2, 0", "$x2, 1"), after, "wrong value in $x2");
}

#[test]
fn an_or_stays_the_same_instruction_when_the_zero_register_is_joined_into_it() {
    for inputs in ["$wzr, %0", "%0, $w1", "%0, %0"] {
        let before = format!(
            "%0:gpr32 = COPY $wzr ;; $w0 = ORRWrs {inputs}, 0 ;; RET_ReallyLR implicit $w0"
        );
        let joined = inputs.replace("%0", "$wzr");
        let after = format!("$w0 = ORRWrs {joined}, 0 ;; RET_ReallyLR implicit $w0");
        assert_right(AARCH64, &before, &after);
    }
}

#[test]
fn an_or_becomes_a_move_when_the_zero_register_is_propagated_into_it() {
    let before = "$w9 = ORRWrs $wzr, $wzr, 0 ;; $w2 = ORRWrs $wzr, $w1, 0
        $w0 = ORRWrs $w9, $w2, 0 ;; RET_ReallyLR implicit $w0";
    let after = "$w0 = ORRWrs $wzr, $w1, 0 ;; RET_ReallyLR implicit $w0";
    assert_right(AARCH64, before, after);
    assert_wrong(AARCH64, &edit(before, "$wzr, $wzr", "$wzr, $w3"), after, "wrong value in $w0");
    // The zero of a wider register is not followed, but is no reason for an alarm.
    let wide = edit(before, "$w9 = ORRWrs $wzr, $wzr", "$x9 = ORRXrs $xzr, $xzr");
    assert_undecided(AARCH64, &wide, after, "no counterpart");
}

#[test]
fn a_float_that_takes_its_own_sign_is_a_copy() {
    let before = "$f10_f = FSGNJ_S $f11_f, $f11_f ;; FSW $f10_f, $x10, 0 ;; PseudoRET";
    let after = "FSW $f11_f, $x10, 0 ;; PseudoRET";
    assert_right(RISCV, before, after);
    assert_wrong(RISCV, &edit(before, ", $f11_f", ", $f12_f"), after, "wrong value in $f11_f");
    // It is still the same instruction if only allocation has made its inputs one.
    let copies = "%0:fpr32 = COPY $f11_f ;; %1:fpr32 = COPY %0 ;; $f10_f = FSGNJ_S %0, %1";
    assert_right(RISCV, &edit(before, "$f10_f = FSGNJ_S $f11_f, $f11_f", copies), before);
    // So between virtual registers it is no move to us, though it is one to LLVM's spiller.
    let twice = edit(copies, "%0, %1", "%0, %0");
    let twice = edit(before, "$f10_f = FSGNJ_S $f11_f, $f11_f", &twice);
    assert_undecided(RISCV, &twice, after, "no counterpart");
}

#[test]
fn a_redundant_copy_may_go_though_it_would_have_zeroed_the_rest() {
    let before = "$ecx = COPY $eax ;; $eax = COPY $ecx ;; RET 0, $rax";
    assert_right(X86, before, "RET 0, $rax");
    assert_wrong(X86, &edit(before, "COPY $ecx", "MOV32rr $ecx"), "RET 0, $rax", "wrong value");
}

#[test]
fn an_instruction_may_be_simplified_if_it_reads_zero() {
    let before = "$x11 = ADDI $x0, 0 ;; $x10 = ADD $x12, $x11 ;; PseudoRET implicit $x10";
    let after = "$x10 = ADDI $x12, 0 ;; PseudoRET implicit $x10";
    assert_right(RISCV, before, after);
    let overwritten = edit(before, "$x10 = ADD", "$x11 = ADDI $x11, 1 ;; $x10 = ADD");
    assert_wrong(RISCV, &overwritten, after, "wrong value in $x10");
}

#[test]
fn the_address_of_a_stack_object_is_no_copy() {
    let body = |first, second| {
        format!("{first} PseudoBR %bb.1 ;; bb.1: ;; {second} ;; PseudoRET implicit $x10")
    };
    let before = body("%a:gpr = ADDI %stack.0, 0 ;;", "$x10 = COPY %a");
    assert_right(RISCV, &before, &body("", "$x10 = ADDI %stack.0, 0"));
    assert_wrong(RISCV, &before, &body("", "$x11 = ADDI %stack.0, 0"), "wrong value in $x10");
}

#[test]
fn an_instruction_that_reads_one_register_twice_may_be_simplified() {
    let with = |inst| format!("$x10 = {inst} ;; PseudoRET implicit $x10");
    for (before, after) in
        [("XOR $x10, $x10", "ADDI $x0, 0"), ("XOR undef $x10, $x10", "ADDI undef $x0, 0")]
    {
        assert_undecided(RISCV, &with(before), &with(after), "has no counterpart");
    }
}

#[test]
fn a_register_that_the_earlier_function_does_not_list_may_hold_anything() {
    let listed = |list: &str| {
        format!(
            "successors: %bb.1 ;; $x1 = ADDXri $x1, 1, 0
            bb.1: ;; liveins: {list} ;; STRXui $x1, $x0, 0 ;; RET_ReallyLR"
        )
    };
    assert_right(AARCH64, &listed("$x0"), &listed("$x0"));
    assert_rejected(AARCH64, &listed("$x0, $x1"), &listed("$x0"), "live-in list");
}

#[test]
fn the_lists_count_between_two_rounds_too() {
    let listed = |list: &str, address: &str| {
        format!(
            "successors: %bb.1 ;; renamable $v8m2 = VL2RE8_V $x10
            bb.1: ;; liveins: {list}, $x11 ;; {address} ;; PseudoRET"
        )
    };
    let virtual_address = "%0:gpr = COPY $x11 ;; VS2R_V renamable $v8m2, %0";
    let after = listed("$v8", "VS2R_V renamable $v8m2, $x11");
    assert_right(RISCV, &listed("$v8", virtual_address), &after);
    assert_rejected(RISCV, &listed("$v8m2", virtual_address), &after, "live-in list");
}

#[test]
fn a_note_ends_the_register_around_a_result_unless_that_is_read() {
    for write in ["IMPLICIT_DEF", "FNEGDr $d3,", "COPY $d3,", "KILL $d0,"] {
        let after =
            format!("$d0 = {write} implicit-def $d0_d1 ;; ST1Twov1d $d0_d1, $x0 ;; RET_ReallyLR");
        let before = format!("$d1 = COPY $d2 ;; {after}");
        assert_right(AARCH64, &before, &after);
        let kept = edit(&before, "implicit-def", "implicit $d0_d1, implicit-def");
        assert_wrong(AARCH64, &kept, &edit(&kept, "$d1 = COPY $d2 ;; ", ""), "wrong value in $d1");
        assert_wrong(AARCH64, &kept, &before, "wrong value in $d1");
    }
}

#[test]
fn a_copy_may_say_that_another_register_has_no_value() {
    let end = "ST1Twov1d $d0_d1, $x0 ;; RET_ReallyLR";
    let after = format!("$d0 = COPY $d3, implicit-def $d1 ;; {end}");
    let before = format!("$d1 = COPY $d2 ;; {after}");
    assert_right(AARCH64, &before, &after);
    assert_wrong(AARCH64, &edit(&before, ", implicit-def $d1", ""), &before, "wrong value in $d1");
}

#[test]
fn a_zero_in_a_callee_saved_register_is_propagated_past_a_call() {
    let before = "$x19 = ADDI $x0, 0 ;; PseudoCALL @f, csr_ilp32d_lp64d, implicit-def $x10
        $x10 = ADD $x10, $x19 ;; PseudoRET implicit $x10";
    let after = edit(before, "ADD $x10, $x19", "ADDI $x10, 0");
    assert_right(RISCV, before, &after);
    assert!(!verdict(RISCV, &before.replace("$x19", "$x11"), &after).is_right());
}
