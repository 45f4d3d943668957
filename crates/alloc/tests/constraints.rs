//! Instructions with rules of their own. Every allocator's result is checked.

use ralab_alloc::{Options, allocate, allocators};
use ralab_target::Budget;

/// The bodies that the allocators make of an x86-64 function.
fn allocated(regs: usize, body: &str) -> Vec<String> {
    let mut before = ralab_syntax::read_body("x86-64", body).unwrap();
    before.machine = before.machine.with_budget(Budget { regs: Some(regs), reserve: Vec::new() });
    let mut bodies = Vec::new();
    for allocator in allocators() {
        let mut after = before.clone();
        allocate(&mut after, &*allocator, &Options::default()).unwrap();
        let (verdict, text) =
            (ralab_check::check(&before, &after), ralab_syntax::write_body(&after));
        assert!(verdict.is_right(), "{}: {verdict}\n{text}", allocator.name());
        bodies.push(text);
    }
    bodies
}

fn loads(count: usize) -> String {
    (0..count)
        .map(|n| format!("  %{n}:gr64 = MOV64rm $rsp, 1, $noreg, {}, $noreg\n", 8 * n))
        .collect()
}

const CALL: &str = "CALL64pcrel32 &f, csr_64, implicit $rsp, implicit $ssp";

#[test]
fn a_stack_map_records_more_values_than_there_are_registers() {
    let constants: String = (6..10).map(|n| format!("  %{n}:gr64 = MOV64ri32 {n}\n")).collect();
    let operands: String = (0..10).map(|n| format!(", %{n}, %{n}.sub_32bit")).collect();
    let body = format!("bb.0:\n{}{constants}  STACKMAP 1, 0{operands}\n  RET 0", loads(6));
    for text in allocated(3, &body) {
        assert!(text.matches(", 1, 8, %stack.").count() >= 7, "{text}");
        assert!(text.matches(", 1, 4, %stack.").count() >= 7, "{text}");
    }
}

#[test]
fn a_statepoint_relocates_spilled_pointers_in_their_slots() {
    let body = format!(
        "bb.0:\n{}  %0:gr64, %1:gr64, %2:gr64 = STATEPOINT 1, 0, 0, &f, 2, 0, 2, 0, 2, 0, 2, 3, \
         %0(tied-def 0), %1(tied-def 1), %2(tied-def 2), 2, 0, 2, 3, 0, 0, 1, 1, 2, 2, csr_64, \
         implicit-def $rsp, implicit-def $ssp
  MOV64mr %0, 1, %1, 0, $noreg, %2
  RET 0",
        loads(3)
    );
    // The eighth register is the last that a call clobbers, so none or one of them survives it.
    for (regs, most_ties) in [(8, 0), (10, 1)] {
        for text in allocated(regs, &body) {
            let ties = text.matches("(tied-def 0)").count();
            assert!(ties <= most_ties, "{text}");
            assert_eq!(text.matches(", 1, 8, %stack.").count(), 3 - ties, "{text}");
        }
    }
}

#[test]
fn a_fold_keeps_attachments_and_spares_a_call_with_a_cfi_type() {
    for (attachment, opcode) in [("pcsections !1", "CALL64m"), ("cfi-type 7", "CALL64r")] {
        let call = format!("CALL64r %0, csr_64, implicit $rsp, implicit $ssp, {attachment}");
        let body = format!("bb.0:\n{}  {CALL}\n  {call}\n  RET 0", loads(1));
        let text = &allocated(4, &body)[0];
        assert!(text.lines().any(|it| it.contains(opcode) && it.contains(attachment)), "{text}");
    }
}

#[test]
fn a_constant_with_a_label_stays_where_it_is() {
    let body = format!(
        "bb.0:\n  %0:gr32 = MOV32ri 5, pre-instr-symbol <mcsymbol here>\n  {CALL}\n  \
         $eax = COPY %0\n  RET 0, $eax"
    );
    for text in allocated(4, &body) {
        assert_eq!(text.matches("<mcsymbol here>").count(), 1, "{text}");
        assert!(text.find("<mcsymbol here>") < text.find("CALL64"), "{text}");
    }
}

#[test]
fn a_write_to_a_reserved_register_is_not_dead() {
    let body = "bb.0:\n  $rsp = LEA64r $rsp, 1, $noreg, 8, $noreg\n  \
        $rbp = frame-destroy LEA64r $rsp, 1, $noreg, 16, $noreg\n  RET 0";
    for text in allocated(4, body) {
        assert_eq!(text.matches("LEA64r").count(), 2, "{text}");
    }
}

#[test]
fn a_reload_does_not_become_a_copy_that_cannot_be_encoded() {
    let body = format!(
        "bb.0:\n  %0:gr8_norex = MOV8rm $rsp, 1, $noreg, 0, $noreg\n  {CALL}\n  \
         $dil = COPY %0\n  $ah = COPY %0\n  RET 0, $dil, $ah"
    );
    for text in allocated(4, &body) {
        assert!(!text.lines().any(|it| it.contains("$ah = COPY") && it.contains("$dil")), "{text}");
    }
}
