//! The moves that an instruction stands for.
//!
//! A `COPY` is the plain case. PHIs, the instructions that assemble and take apart tuples, and a
//! tie between two different registers are moves too, so that no stage of a function hides any.

use ralab_mir::{Block, Function, InstData, Operand, Reg, RegOperand};
use ralab_target::{Opcode, SubReg};

/// A value going from one register to another.
pub(crate) struct Transfer {
    /// The machine moves that it expands to. None for an identity or an undefined source.
    pub moves: u32,
    /// Whether both registers are virtual.
    pub is_virtual: bool,
    /// For an input of a PHI, the block that it comes from.
    pub edge_from: Option<Block>,
}

pub(crate) fn for_each(function: &Function, data: &InstData, mut visit: impl FnMut(Transfer)) {
    let mut transfer = |to: RegOperand, from: RegOperand, edge_from| {
        let moves = if from.is_undef() { 0 } else { function.moves(&to, &from) };
        visit(Transfer { moves, is_virtual: to.vreg().and(from.vreg()).is_some(), edge_from });
    };
    let part = |operand, index| part_of(function, operand, index).unwrap_or(operand);
    match (data.opcode, data.operands.as_slice()) {
        (Opcode::COPY, &[Operand::Reg(to), Operand::Reg(from), ..]) => transfer(to, from, None),
        _ if let Some((to, from, at)) = data.as_subreg_to_reg() => {
            transfer(part(to, at), from, None)
        }
        (
            Opcode::EXTRACT_SUBREG,
            &[Operand::Reg(to), Operand::Reg(from), Operand::SubReg(at), ..],
        ) => {
            transfer(to, part(from, at), None);
        }
        (
            Opcode::PHI | Opcode::REG_SEQUENCE | Opcode::INSERT_SUBREG,
            &[Operand::Reg(to), ref inputs @ ..],
        ) => {
            for pair in inputs.windows(2) {
                match *pair {
                    [Operand::Reg(from), Operand::Block(block)] => transfer(to, from, Some(block)),
                    [Operand::Reg(from), Operand::SubReg(at)] => transfer(part(to, at), from, None),
                    [Operand::Reg(base), Operand::Reg(_)] if !base.is_implicit() => {
                        transfer(to, base, None);
                    }
                    _ => {}
                }
            }
        }
        (_, operands) => {
            for &from in data.regs() {
                if let Some(&Operand::Reg(to)) =
                    from.tied_to.and_then(|at| operands.get(at as usize))
                {
                    transfer(to, from, None);
                }
            }
        }
    }
}

/// The part of an operand that an index names.
fn part_of(function: &Function, operand: RegOperand, index: SubReg) -> Option<RegOperand> {
    let target = function.target();
    match operand.reg {
        Reg::Virtual(vreg) => {
            Some(operand.at(target.compose(function[vreg].class, operand.subreg, index)?))
        }
        Reg::Physical(preg) => {
            let part = target.subregister(target.class_of(preg)?, preg, index)?;
            Some(RegOperand { reg: part.into(), ..operand })
        }
    }
}
