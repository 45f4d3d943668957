//! Blocks and instructions.

use ralab_mir::{EntityRef, Function, Inst, MemoryFlags, VReg};
use ralab_syntax::{read_body, write_body};

use crate::assert_refused;

fn one_block(target: &str, code: &str) -> Function {
    read_body(target, &format!("bb.0:\n{code}")).unwrap_or_else(|error| panic!("{error}"))
}

/// The instructions of one block, read and written again.
fn rewritten(target: &str, code: &str) -> String {
    let text = write_body(&one_block(target, code));
    text.lines().skip(2).map(|line| &line[2..]).collect::<Vec<_>>().join("\n")
}

fn successors(target: &str, body: &str) -> Vec<String> {
    let text = write_body(&read_body(target, body).unwrap());
    text.lines()
        .filter_map(|it| it.strip_prefix("  successors:"))
        .map(|it| it.trim().into())
        .collect()
}

#[test]
fn what_llc_prints_comes_back_unchanged() {
    for (target, code) in [
        (
            "x86-64",
            "dead renamable $eax = nuw nsw AND32rr killed renamable $eax, $ecx, implicit-def $eflags",
        ),
        (
            "x86-64",
            "$rax = MOV64rm $rip, 1, $noreg, target-flags(x86-gotpcrel) @\"a, b\" + 8, $noreg, debug-instr-number 1, debug-location !4 :: (load (s64) from got)",
        ),
        ("x86-64", "$rax = MOV64ri -9223372036854775808"),
        (
            "x86-64",
            "CALL64pcrel32 &memcpy, CustomRegMask($bph,$rbx), implicit $rsp, implicit $noreg",
        ),
        (
            "x86-64",
            "DBG_VALUE $edi, $noreg, !7, !DIExpression(DW_OP_plus_uconst, 4), debug-location !9",
        ),
        ("x86-64", "frame-setup CFI_INSTRUCTION register $rbp, $rax"),
        ("x86-64", "EH_LABEL <mcsymbol >"),
        (
            "x86-64",
            "INLINEASM &\"a;b {\", 0, 10, def %0:gr32, 2147483657, undef %1:gr32(tied-def 3), !3",
        ),
        (
            "aarch64",
            "BUNDLE implicit-def $x0 {\n  $x0 = MOVZXi 1, 0\n  $x0 = MOVKXi internal $x0, 2, 16\n}",
        ),
        ("armv7", "$r0, $noreg = tMOVi8 1, 14, $noreg"),
    ] {
        assert_eq!(rewritten(target, code), code);
    }
}

#[test]
fn what_people_leave_out_is_supplied() {
    for (target, short, full) in [
        ("x86-64", "%a:gr32 = MOV32r0 ; zero", "%a:gr32 = MOV32r0 implicit-def $eflags"),
        ("x86-64", "$al = MOV8ri /* ten */ 0xA", "$al = MOV8ri 10"),
        ("x86-64", "RET 0, _", "RET 0, $noreg"),
        ("aarch64", "$w0 = STXRX $x1, $x2", "early-clobber $w0 = STXRX $x1, $x2"),
        (
            "x86-64",
            "INLINEASM &\"\", 0, 10, def $eax, 2147483657, $eax",
            "INLINEASM &\"\", 0, 10, def $eax, 2147483657, $eax(tied-def 3)",
        ),
        (
            "x86-64",
            "INLINEASM &\"\", 0, 11, def $eax",
            "INLINEASM &\"\", 0, 11, def early-clobber $eax",
        ),
        ("amdgcn", "%1:vgpr_32(s32) = COPY $vgpr0", "%1:vgpr_32 = COPY $vgpr0"),
    ] {
        assert_eq!(rewritten(target, short), full);
    }
}

#[test]
fn the_opcode_supplies_ties() {
    let function = one_block("x86-64", "$eax = ADD32rr $eax, $ecx");
    let ties: Vec<_> = function[Inst::new(0)].regs().map(|it| it.tied_to).collect();
    assert_eq!(ties, [None, Some(0), None, None]);
}

#[test]
fn metadata_that_llc_cannot_read_back_is_dropped() {
    let load = "$eax = MOV32rm $rdi, 1, $noreg, 0, $noreg :: (load (s32) from %ir.p";
    let text = rewritten("x86-64", &format!("{load}, !range <0x5581a0>, align 8)"));
    assert_eq!(text, format!("{load}, align 8)"));
}

#[test]
fn successors_are_inferred_as_llc_infers_them() {
    let body = "bb.0:\nJCC_1 %bb.2, 4\nbb.1:\nJMP_1 %bb.0\nbb.2:\nbb.3:\nRET 0\nbb.4:";
    let expected =
        ["%bb.2(0x40000000), %bb.1(0x40000000)", "%bb.0(0x80000000)", "%bb.3(0x80000000)", "", ""];
    assert_eq!(successors("x86-64", body), expected);
    assert_eq!(successors("r600", "bb.0:\nRETURN\nbb.1:"), ["%bb.1(0x80000000)", ""]);
    assert_eq!(successors("r600", "bb.0:\nsuccessors:\nRETURN\nbb.1:"), ["", ""]);
}

#[test]
fn weights_become_probabilities() {
    for (listed, expected) in [
        ("%bb.1(1), %bb.2(3)", "%bb.1(0x20000000), %bb.2(0x60000000)"),
        ("%bb.1(5), %bb.2", "%bb.1(0x80000000), %bb.2(0x00000000)"),
        ("%bb.1(1), %bb.2(2), %bb.1(1)", "%bb.1(0x40000000), %bb.2(0x40000000)"),
        ("%bb.1(0x2aaaaaab), %bb.2(0x55555556)", "%bb.1(0x2aaaaaab), %bb.2(0x55555556)"),
    ] {
        let body = format!("bb.0:\nsuccessors: {listed}\nbb.1:\nbb.2:");
        assert_eq!(successors("x86-64", &body)[0], expected);
    }
}

#[test]
fn headers_and_live_in_masks_come_back() {
    let body = "bb.7.for.end (landing-pad, align 16):\n  successors:\n  liveins: $x0, $d0_d1:0x0000000000000010\n";
    assert_eq!(write_body(&read_body("aarch64", body).unwrap()), body);
}

#[test]
fn numbers_are_kept_and_names_follow_them() {
    let function =
        one_block("x86-64", "%a:gr32 = COPY $edi\n%5:gr32 = COPY %a\n%4000000000:gr32 = COPY %5");
    let results: Vec<_> =
        function.insts.values().map(|it| it.as_copy().unwrap().0.vreg()).collect();
    assert_eq!(results, [6, 5, 7].map(|it| Some(VReg::new(it))));
}

#[test]
fn memory_operands_are_summarised() {
    use MemoryFlags as M;
    for (operands, expected) in [
        ("(load (s32) from %ir.\"a)b\", !tbaa !1)", M::LOAD),
        ("(invariant load (s32))", M::LOAD),
        ("(dereferenceable invariant load (s32))", M::LOAD | M::INVARIANT),
        ("(\"amdgpu-noclobber\" load (s32) from constant-pool)", M::LOAD | M::INVARIANT),
        ("(load (s32) from got), (load (s32))", M::LOAD),
        ("(volatile store 4)", M::STORE | M::ORDERED),
        (
            "(load store syncscope(\"agent\") seq_cst acquire (s32) on %ir.p)",
            M::LOAD | M::STORE | M::ORDERED,
        ),
    ] {
        let function = one_block("x86-64", &format!("NOOP :: {operands}"));
        assert_eq!(function[Inst::new(0)].memory, expected, "{operands}");
    }
}

#[test]
fn slot_accesses_have_offsets_and_sizes() {
    for (operands, expected) in [
        ("(store (<2 x s32>) into %stack.1 + 8, align 8)", (8, 8, false, true)),
        ("(load (s16) from %stack.1), (store (s16) into %stack.1)", (0, 2, true, true)),
        ("(load (s64) from %stack.1 + 8), (load (s64) from %stack.1)", (0, 16, true, false)),
    ] {
        let it =
            one_block("x86-64", &format!("NOOP :: {operands}"))[Inst::new(0)].slot_access.unwrap();
        assert_eq!((it.offset, it.bytes, it.loads, it.stores), expected, "{operands}");
    }
}

#[test]
fn faults_are_named_with_their_line() {
    for (code, cause) in [
        ("FROBNICATE 1", "x86-64 has no opcode `FROBNICATE`; make the MIR with LLVM 22"),
        ("%0:_(s32) = G_CONSTANT i32 1", "GlobalISel"),
        ("%0:gpr(s32) = COPY $edi", "GlobalISel"),
        ("$r99 = COPY $rax", "no register `r99`"),
        ("%0:gr33 = COPY $eax", "no register class `gr33`"),
        ("%0:gr32 = COPY %0:gr64", "two classes, gr32 and gr64"),
        ("$eax = COPY %x", "%x has no class"),
        ("CALL64pcrel32 @f, csr_65", "no register mask `csr_65`"),
        ("JMP_1 %bb.9", "no block bb.9"),
        ("$rax = MOV64ri 99999999999999999999", "too large"),
        ("$eax = COPY $ecx $edx", "expected the end of the line, found `$edx`"),
        ("INLINEASM &\"nop, 1", "quote is not closed"),
        ("BUNDLE {", "inside a bundle"),
        ("bb.0:", "two blocks bb.0"),
    ] {
        assert_refused(read_body("x86-64", &format!("bb.0:\n\n{code}")), 3, cause);
    }
}

#[test]
fn subreg_to_reg_has_one_form_in_the_model_and_is_written_as_it_was_read() {
    let [old, new] =
        ["0, ", ""].map(|imm| format!("$rax = SUBREG_TO_REG {imm}$ecx, %subreg.sub_32bit"));
    let operands = |code| one_block("x86-64", code).insts[Inst::new(0)].operands.clone();
    assert_eq!(operands(&old), operands(&new));
    for code in [old, new] {
        assert_eq!(rewritten("x86-64", &code), code);
    }
}

#[test]
fn a_stack_map_records_what_follows_its_arguments() {
    for (code, expected) in [
        ("STACKMAP 1, 0, $rdi, implicit-def $r11", Some(2..3)),
        ("$rax = PATCHPOINT 1, 16, @f, 1, 13, $rdi, $rsi, $rdx", Some(7..9)),
        ("STATEPOINT 1, 0, 1, @f, $rdi, 2, 0, 2, 0, 2, 1, $rsi", Some(5..12)),
        ("RET 0, $rax", None),
    ] {
        assert_eq!(one_block("x86-64", code).recorded_operands(Inst::new(0)), expected, "{code}");
    }
}

#[test]
fn a_split_edge_inside_a_call_sequence_keeps_the_size_of_its_frame() {
    let body =
        "bb.0:\nbb.1 (call-frame-size 400):\n Bcc %bb.1, 1, $cpsr\nbb.2:\n BX_RET 14, $noreg";
    let mut function = read_body("armv7", body).unwrap();
    function.split_edges(&[(function.layout[1], function.layout[1])]);
    assert!(write_body(&function).contains("bb.3 (call-frame-size 400):"));
}
