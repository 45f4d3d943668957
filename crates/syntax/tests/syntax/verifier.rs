//! The rules of `ralab_mir::verify`, tested here because they are easiest to break in text.

use ralab_mir::{Block, EntityRef, Function, Inst, RegOperand, VReg, verify};
use ralab_syntax::read_body;

use crate::assert_refused;

#[test]
fn broken_instructions_are_refused() {
    for (code, cause) in [
        ("$eax = COPY %0.sub_xmm:gr64", "%0 of class gr64 has no subregister sub_xmm"),
        ("$eax = COPY $rax.sub_32bit", "$rax cannot take an index"),
        ("%0:ccr = COPY $eflags", "not allocatable"),
        ("$eax = ADD32rr $eax", "takes 3 explicit operands, but has 2"),
        ("$eax = MOV32ri 1, 2", "takes 2 explicit operands, but has 3"),
        ("MOV32ri $eax, 1", "operand 0 must be a result"),
        ("$eax = MOV32rr $ecx(tied-def 7)", "not from 1 to 7"),
        ("$eax = ADD32rr $eax, $eax(tied-def 0)", "two inputs are tied"),
        ("$eax = MOV32rr early-clobber $ecx", "is not a result"),
        ("INLINEASM $eax, 1", "the text of the assembly"),
        ("$eax = COPY 1", "to = COPY from"),
        ("%0:gr64 = SUBREG_TO_REG 0, $eax, 6", "%subreg.NAME"),
        ("%0:gr32 = REG_SEQUENCE $eax, %subreg.sub_32bit", "no subregister sub_32bit"),
        ("%0:gr32 = PHI", "entry block cannot have a PHI"),
    ] {
        assert_refused(read_body("x86-64", &format!("bb.0:\n{code}")), 2, cause);
    }
}

#[test]
fn broken_blocks_are_refused() {
    for (body, line, cause) in [
        ("", 1, "no blocks"),
        ("bb.0:\nRET 0\nNOOP", 3, "follows a terminator"),
        ("bb.0:\nsuccessors:\nJMP_1 %bb.0", 3, "bb.0 is not a successor"),
        ("bb.0:\nbb.1:\nNOOP\n%0:gr32 = PHI %0, %bb.0", 4, "PHIs must come first"),
        ("bb.0:\nbb.1:\n%0:gr32 = PHI", 3, "no input for the predecessor bb.0"),
        ("bb.0:\nbb.1:\n%0:gr32 = PHI %0, %bb.0, %0, %bb.1", 3, "bb.1 is not a predecessor"),
        ("bb.0:\nbb.1:\n%0.sub_8bit:gr32 = PHI %1:gr8, %bb.0", 3, "%to = PHI"),
        ("bb.0:\nINLINEASM_BR &\"\", 1\nINLINEASM_BR &\"\", 1", 3, "has one already"),
        ("bb.0:\nNOOP :: (load (s32) from %stack.0 + 70000)", 1, "over 65536 bytes"),
    ] {
        assert_refused(read_body("x86-64", body), line, cause);
    }
}

#[test]
fn dangling_indices_are_refused() {
    let cause_after = |edit: fn(&mut Function)| {
        let mut function = read_body("x86-64", "bb.0:\n$eax = COPY $ecx\nbb.1:").unwrap();
        edit(&mut function);
        verify(&function).unwrap_err().cause
    };
    assert!(cause_after(|it| it.layout.truncate(1)).contains("not in the layout"));
    assert!(cause_after(|it| it.layout.push(Block::new(0))).contains("two blocks"));
    assert!(cause_after(|it| it[Block::new(1)].insts.push(Inst::new(0))).contains("twice"));
    let dangle =
        |it: &mut Function| it[Inst::new(0)].operands[1] = RegOperand::read(VReg::new(3)).into();
    assert!(cause_after(dangle).contains("no register"));
}
