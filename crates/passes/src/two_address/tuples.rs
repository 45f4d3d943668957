//! Expands `REG_SEQUENCE`, `INSERT_SUBREG` and `EXTRACT_SUBREG` into subregister copies.

use ralab_mir::{Function, Inst, InstData, Operand, RegFlags, RegOperand};
use ralab_target::{Lanes, Opcode, SubReg};

use crate::LowerError;
use crate::edit::{read_of, transfer};

const MALFORMED: &str = "its operands or subregister indices do not fit its registers";

/// Expands them all, and says whether some lane is left without a value.
pub(super) fn expand(function: &mut Function) -> Result<bool, LowerError> {
    let mut has_holes = false;
    for block in function.layout.clone() {
        let mut insts = Vec::with_capacity(function[block].insts.len());
        for position in 0..function[block].insts.len() {
            let inst = function[block].insts[position];
            let copies = match function[inst].opcode {
                Opcode::EXTRACT_SUBREG => extraction(function, inst).map(|copy| vec![copy]),
                Opcode::INSERT_SUBREG | Opcode::REG_SEQUENCE => {
                    assembly(function, inst, &mut has_holes)
                }
                _ => {
                    insts.push(inst);
                    continue;
                }
            };
            for copy in copies.ok_or_else(|| LowerError::new(function, inst, MALFORMED))? {
                insts.push(function.insts.push(InstData { line: function[inst].line, ..copy }));
            }
        }
        function[block].insts = insts;
    }
    Ok(has_holes)
}

fn extraction(function: &mut Function, inst: Inst) -> Option<InstData> {
    let [Operand::Reg(result), Operand::Reg(whole), Operand::SubReg(index), ..] =
        function[inst].operands[..]
    else {
        return None;
    };
    let part = part_of(function, whole, index)?;
    Some(transfer(result, &part))
}

/// The parts that an instruction puts together, each with its index. Later ones overwrite earlier.
fn parts(data: &InstData) -> Option<Vec<(RegOperand, SubReg)>> {
    let is_explicit = |operand: &&Operand| operand.as_reg().is_none_or(|it| !it.is_implicit());
    let mut inputs: Vec<_> = data.operands.iter().skip(1).filter(is_explicit).copied().collect();
    if data.opcode == Opcode::INSERT_SUBREG && !inputs.is_empty() {
        inputs.insert(1, Operand::SubReg(SubReg::WHOLE));
    }
    let part = |pair: &[Operand]| match *pair {
        [Operand::Reg(input), Operand::SubReg(index)] => Some((input, index)),
        _ => None,
    };
    inputs.chunks(2).map(part).collect()
}

fn assembly(function: &mut Function, inst: Inst, has_holes: &mut bool) -> Option<Vec<InstData>> {
    let result = *function[inst].operands.first()?.as_reg()?;
    let mut parts = parts(&function[inst])?;
    parts.retain(|part| part.0.is_read());
    if parts.is_empty() {
        return Some(vec![transfer(result, &read_of(&result).with(RegFlags::UNDEF))]);
    }
    // Outside SSA form the result may be an input too, and must not be overwritten early.
    let is_in_the_way = parts[1..].iter().any(|part| part.0.reg == result.reg);
    let mut whole = read_of(&result);
    if is_in_the_way || !result.subreg.is_whole() {
        whole = RegOperand::read(function.add_vreg(function.operand_class(&result)?));
    }
    let (mut copies, mut filled) = (Vec::new(), Lanes::NONE);
    for (input, index) in parts {
        let mut place = part_of(function, whole, index)?;
        // The first part starts the register, and the others keep what is there.
        place.flags.set(RegFlags::UNDEF, copies.is_empty() && !place.subreg.is_whole());
        filled |= function.lanes(&place);
        copies.push(InstData::copy(place, read_of(&input)));
    }
    *has_holes |= filled != function.lanes(&whole);
    if whole.reg != result.reg {
        copies.push(InstData::copy(result, whole));
    }
    Some(copies)
}

/// Part of what an operand names. A virtual register is narrowed to a class that has the part.
fn part_of(function: &mut Function, whole: RegOperand, index: SubReg) -> Option<RegOperand> {
    let target = function.target();
    let Some(vreg) = whole.vreg() else {
        let preg = whole.preg()?;
        let part = target.subregister(target.class_of(preg)?, preg, index)?;
        return Some(RegOperand { reg: part.into(), ..whole });
    };
    if whole.subreg.is_whole() {
        function[vreg].class = target.subclass_with(function[vreg].class, index)?;
    }
    Some(whole.at(target.compose(function[vreg].class, whole.subreg, index)?))
}
