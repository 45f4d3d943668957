//! Matches instructions against the target's [`Replacement`](ralab_target::Replacement)s.

use ralab_mir::{InstData, Operand};
use ralab_target::{Opcode, Piece, Target, Template};
use smallvec::SmallVec;

/// If an instruction fits a template, the position of the operand that each `@N` stands for.
pub fn bind(template: &Template, data: &InstData) -> Option<SmallVec<[Option<usize>; 6]>> {
    let mut positions: SmallVec<[Option<usize>; 6]> = SmallVec::new();
    let operands = data.operands.get(..template.pieces.len())?;
    for (at, (&piece, &operand)) in template.pieces.iter().zip(operands).enumerate() {
        let fits = match (piece, operand) {
            (Piece::Operand(number), _) => {
                positions.resize(positions.len().max(number + 1), None);
                let first = *positions[number].get_or_insert(at);
                let registers = operands[first].as_reg().zip(operand.as_reg());
                first == at || registers.is_some_and(|(a, b)| a.same_place(b) && b.is_read())
            }
            (Piece::Immediate(wanted), Operand::Imm(value)) => wanted == value,
            (Piece::Register(wanted), Operand::Reg(it)) => it.preg() == Some(wanted),
            (piece, operand) => piece == Piece::NoRegister && operand == Operand::NoReg,
        };
        if !fits {
            return None;
        }
    }
    Some(positions)
}

/// The position of the input, if an instruction stands for a `COPY`.
pub fn copied_operand(target: &Target, data: &InstData) -> Option<usize> {
    let mut copies =
        target.replacements(data.opcode).iter().filter(|it| it.old.opcode == Opcode::COPY);
    let at = copies.find_map(|it| *bind(&it.new, data)?.get(1)?)?;
    // RISC-V's `ADDI %stack.0, 0` has the form of a move, but computes an address.
    data.operands[at].as_reg().map(|_| at)
}
