//! What becomes of debug instructions: a few lines of MIR, a step, and the lines expected.

use ralab_debug::carry;
use ralab_mir::Function;
use ralab_target::OpcodeFlags;

fn allocate(function: &mut Function) {
    let allocator = ralab_alloc::allocators().into_iter().find(|it| it.name() == "split").unwrap();
    ralab_alloc::allocate(function, allocator.as_ref(), &Default::default()).unwrap();
}

/// Asserts the debug instructions of an x86 function after a step, among the opcodes of the rest.
#[track_caller]
fn assert_notes(body: &str, step: impl FnOnce(&mut Function), expected: &str) {
    let before = ralab_syntax::read_body("x86-64", body).unwrap();
    let mut after = before.clone();
    step(&mut after);
    carry(&before, &mut after);
    ralab_mir::verify(&after).unwrap();
    let line = |inst| match after.flags(inst).contains(OpcodeFlags::DEBUG) {
        true => after.display_inst(inst).to_string(),
        false => after.target().opcode_name(after[inst].opcode).to_owned(),
    };
    let insts = after.layout.iter().flat_map(|&block| after.with_debug_insts(block));
    let lines: Vec<_> = insts.map(line).collect();
    let expected: Vec<_> = expected.trim().lines().map(str::trim).collect();
    assert!(lines == expected, "the result is\n{}", lines.join("\n"));
}

#[test]
fn a_variable_follows_its_value_into_a_slot() {
    let body = "
        bb.0:
          %0:gr64 = MOV64rm $rsp, 1, $noreg, 8, $noreg
          DBG_VALUE %0, $noreg, !1, !DIExpression()
          DBG_VALUE %0.sub_32bit, $noreg, !2, !DIExpression(DW_OP_plus_uconst, 4, DW_OP_stack_value)
          DBG_VALUE %0, 0, !3, !DIExpression()
          DBG_VALUE_LIST !4, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_stack_value), 7, %0
          CALL64pcrel32 @f, csr_noregs, implicit $rsp, implicit $ssp
          $rax = COPY %0
          RET 0, $rax";
    let expected = "
        MOV64rm
        DBG_VALUE $rax, $noreg, !1, !DIExpression()
        DBG_VALUE $eax, $noreg, !2, !DIExpression(DW_OP_plus_uconst, 4, DW_OP_stack_value)
        DBG_VALUE $rax, 0, !3, !DIExpression()
        DBG_VALUE_LIST !4, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_stack_value), 7, $rax
        MOV64mr
        CALL64pcrel32
        DBG_VALUE %stack.0, 0, !1, !DIExpression()
        DBG_VALUE %stack.0, $noreg, !2, !DIExpression(DW_OP_deref_size, 4, DW_OP_plus_uconst, 4, DW_OP_stack_value)
        DBG_VALUE %stack.0, 0, !3, !DIExpression(DW_OP_deref)
        DBG_VALUE_LIST !4, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_deref_size, 8, DW_OP_plus, DW_OP_stack_value), 7, %stack.0
        MOV64rm
        RET";
    assert_notes(body, allocate, expected);
}

#[test]
fn a_constant_is_found_where_it_is_made_again() {
    let body = "
        bb.0:
          %0:gr32 = MOV32ri 7
          DBG_VALUE %0, $noreg, !1, !DIExpression()
          CALL64pcrel32 @f, csr_noregs, implicit $rsp, implicit $ssp
          $eax = COPY %0
          RET 0, $eax";
    let expected = "
        DBG_VALUE $noreg, $noreg, !1, !DIExpression()
        CALL64pcrel32
        MOV32ri
        DBG_VALUE $eax, $noreg, !1, !DIExpression()
        RET";
    assert_notes(body, allocate, expected);
}

#[test]
fn a_variable_keeps_its_value_when_the_register_gets_another() {
    let body = "
        bb.0:
          liveins: $edi
          %0:gr32 = COPY $edi
          DBG_VALUE %0, $noreg, !1, !DIExpression()
          DBG_VALUE 5, $noreg, !2, !DIExpression()
          $eax = COPY %0
          %0:gr32 = NEG32r %0, implicit-def $eflags
          $edi = COPY %0
          RET 0, $eax, $edi";
    let expected = "
        DBG_VALUE $edi, $noreg, !1, !DIExpression()
        DBG_VALUE 5, $noreg, !2, !DIExpression()
        COPY
        NEG32r
        DBG_VALUE $eax, $noreg, !1, !DIExpression()
        RET";
    assert_notes(body, allocate, expected);
}

#[test]
fn a_note_is_not_moved_before_its_value_by_a_reordering() {
    let body = "
        bb.0:
          %0:gr32 = MOV32ri 1
          DBG_VALUE %0, $noreg, !1, !DIExpression()
          %1:gr64 = MOV64ri 2
          RET 0, %0, %1";
    let swap = |function: &mut Function| {
        let entry = function.entry();
        function[entry].insts.swap(0, 1);
    };
    let expected = "
        MOV64ri
        MOV32ri
        DBG_VALUE %0, $noreg, !1, !DIExpression()
        RET";
    assert_notes(body, swap, expected);
}
