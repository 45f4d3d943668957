//! What an instruction's text may leave unsaid: ties, early-clobbers and implicit operands.

use ralab_mir::{InstData, Operand, RegFlags, RegOperand};
use ralab_target::{Opcode, OpcodeData, OpcodeFlags, Target};

pub fn apply(target: &Target, data: &mut InstData) {
    if matches!(data.opcode, Opcode::INLINEASM | Opcode::INLINEASM_BR) {
        return apply_flag_words(&mut data.operands);
    }
    if data.opcode == Opcode::INSERT_SUBREG {
        // Dumps show a tie that MIR leaves out. It is part of what the opcode means.
        return data.regs_mut().for_each(|operand| operand.tied_to = None);
    }
    let signature = target.opcode(data.opcode);
    for (at, info) in signature.operands.iter().enumerate() {
        if info.tied_to.is_none() && !info.early_clobber {
            continue;
        }
        let is_result =
            |&to: &u16| data.operands.get(usize::from(to)).is_some_and(|it| it.as_reg().is_some());
        let tied_to = info.tied_to.filter(is_result);
        let Some(Operand::Reg(operand)) = data.operands.get_mut(at) else { continue };
        if !operand.is_def() {
            operand.tied_to = operand.tied_to.or(tied_to);
        } else if info.early_clobber {
            operand.flags |= RegFlags::EARLY_CLOBBER;
        }
    }
    add_implicit_operands(signature, data);
}

/// Supplies the opcode's implicit operands to an instruction that has none. One that has some is
/// taken at its word, and so is a call: LLVM itself drops and replaces such operands.
fn add_implicit_operands(signature: &OpcodeData, data: &mut InstData) {
    let has_none = signature.implicit_defs.is_empty() && signature.implicit_uses.is_empty();
    if has_none
        || signature.flags.contains(OpcodeFlags::CALL)
        || data.regs().any(RegOperand::is_implicit)
    {
        return;
    }
    let defs = signature.implicit_defs.iter().map(|&reg| RegOperand::write(reg));
    let uses = signature.implicit_uses.iter().map(|&reg| RegOperand::read(reg));
    data.operands.extend(defs.chain(uses).map(|it| it.with(RegFlags::IMPLICIT).into()));
}

/// After its text and a word of options, inline assembly has groups of operands, each opened by
/// an `InlineAsm::Flag`: a kind in bits 0 to 2, a count in bits 3 to 15, and if bit 31 is set, the
/// group that it is tied to in bits 16 to 30.
fn apply_flag_words(operands: &mut [Operand]) {
    const INPUT: i64 = 1;
    const EARLY_CLOBBER_RESULT: i64 = 3;
    let mut groups = Vec::new();
    let mut at = 2;
    while let Some(&Operand::Imm(word)) = operands.get(at) {
        let (kind, count) = (word & 7, (word >> 3 & 0x1fff) as usize);
        let is_tied = kind == INPUT && word >> 31 & 1 == 1;
        let tied_group = groups.get((word >> 16 & 0x7fff) as usize).copied().filter(|_| is_tied);
        for (offset, operand) in operands[at + 1..].iter_mut().take(count).enumerate() {
            let Operand::Reg(operand) = operand else { continue };
            let tied_to = tied_group.and_then(|first: usize| u16::try_from(first + offset).ok());
            operand.tied_to = operand.tied_to.or(tied_to);
            if kind == EARLY_CLOBBER_RESULT && operand.is_def() {
                operand.flags |= RegFlags::EARLY_CLOBBER;
            }
        }
        groups.push(at + 1);
        at += 1 + count;
    }
}
