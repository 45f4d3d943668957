//! Simplifies the instructions that read a copy of a constant register, such as RISC-V's `$x0`.
//!
//! LLVM's copy propagation does that to some of them, and on AArch64 it so turns an `ORR` into a move.
//! Done to all, in both functions, it makes the two alike again.

use std::borrow::Cow;

use ralab_mir::{Function, InstData, Operand, RegOperand};
use ralab_target::{Opcode, PReg, Piece, Target, Template};

use crate::program::{bind, copied_operand};

/// The function after the target's simplifications. Like LLVM, this looks at one block at a time.
pub fn simplified(function: &Function) -> Cow<'_, Function> {
    let (target, mut result) = (function.target(), Cow::Borrowed(function));
    // Registers, each with the constant one that it is a copy of.
    let mut copies: Vec<(PReg, PReg)> = Vec::new();
    for &block in &function.layout {
        copies.clear();
        for &inst in &function[block].insts {
            let constant = |copies: &[(PReg, PReg)], operand: &RegOperand| {
                let reg = operand.preg().filter(|_| operand.is_read())?;
                let copied = || Some(copies.iter().find(|it| it.0 == reg)?.1);
                Some(reg).filter(|&it| target.is_constant(it)).or_else(copied)
            };
            if may_simplify(target, function[inst].opcode) {
                let mut data = function[inst].clone();
                for input in data.regs_mut().filter(|it| !it.is_implicit()) {
                    input.reg = constant(&copies, input).map_or(input.reg, Into::into);
                }
                let mut known = target.simplifications(data.opcode).iter();
                if let Some(simpler) = known.find_map(|it| rewritten(target, &data, it)) {
                    result.to_mut()[inst] = simpler;
                } else if copied_operand(target, &function[inst]).is_none()
                    && copied_operand(target, &data).is_some()
                {
                    result.to_mut()[inst] = data;
                }
            }
            let data = &result[inst];
            let source = data.as_copy().map(|_| 1).or_else(|| copied_operand(target, data));
            let source = source.and_then(|at| constant(&copies, data.operands[at].as_reg()?));
            for written in data.defs().filter_map(RegOperand::preg) {
                copies.retain(|it| !target.overlap(it.0, written));
            }
            if let Some(mask) = data.mask() {
                copies.retain(|it| target.preserves(mask, it.0));
            }
            copies.extend(data.defs().next().and_then(RegOperand::preg).zip(source));
        }
    }
    result
}

/// Whether a constant register among its inputs may make another instruction of it, or a move.
pub fn may_simplify(target: &Target, opcode: Opcode) -> bool {
    !target.simplifications(opcode).is_empty()
        || target.replacements(opcode).iter().any(|it| it.old.opcode == Opcode::COPY)
}

fn rewritten(target: &Target, data: &InstData, [old, new]: &[Template; 2]) -> Option<InstData> {
    let positions = bind(old, data)?;
    let operand = |piece| match piece {
        Piece::Operand(number) => positions[number].map_or(Operand::NoReg, |at| data.operands[at]),
        _ => unreachable!("a simplification has no other holes"),
    };
    let InstData { opcode, mut operands, .. } = InstData::from_template(target, new, operand);
    operands.extend_from_slice(&data.operands[old.pieces.len()..]);
    Some(InstData { opcode, operands, ..data.clone() })
}
