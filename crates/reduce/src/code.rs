//! Edits to instructions.

use ralab_mir::{Function, Inst, InstData, Operand, RegFlags, RegOperand, SecondaryMap};
use ralab_target::{Opcode, OpcodeFlags};

pub fn drop_debug_instructions(function: &mut Function) -> Option<()> {
    function.blocks.values_mut().for_each(|block| block.debug_insts.clear());
    Some(())
}

/// The instructions that can go without a change to the edges or to the stack's depth.
pub fn deletable(function: &Function) -> Vec<Inst> {
    let stays = OpcodeFlags::TERMINATOR | OpcodeFlags::FRAME_SETUP | OpcodeFlags::FRAME_DESTROY;
    let can_go = |&inst: &Inst| {
        !function.flags(inst).intersects(stays) && function[inst].opcode != Opcode::INLINEASM_BR
    };
    function.code().map(|(_, inst)| inst).filter(can_go).collect()
}

/// The opening and closing instruction of each call sequence.
pub fn call_sequences(function: &Function) -> Vec<[Inst; 2]> {
    let with =
        |flag| function.code().map(|it| it.1).filter(move |&it| function.flags(it).contains(flag));
    with(OpcodeFlags::FRAME_SETUP).zip(with(OpcodeFlags::FRAME_DESTROY)).map(Into::into).collect()
}

pub fn delete(function: &mut Function, insts: &[Inst]) -> Option<()> {
    let mut is_doomed = SecondaryMap::<Inst, bool>::new();
    insts.iter().for_each(|&inst| is_doomed[inst] = true);
    function.blocks.values_mut().for_each(|block| block.insts.retain(|&inst| !is_doomed[inst]));
    Some(())
}

/// The one virtual register that an instruction writes, unless the instruction must stay.
fn only_result(function: &Function, inst: Inst) -> Option<RegOperand> {
    let mut results = function[inst].defs().filter(|result| result.vreg().is_some());
    let must_stay = function.flags(inst).contains(OpcodeFlags::TERMINATOR)
        || function[inst].opcode == Opcode::INLINEASM_BR;
    results.next().copied().filter(|_| results.next().is_none() && !must_stay)
}

/// Deletes an instruction and renames its result to the input at a position.
pub fn bypass(function: &mut Function, inst: Inst, at: usize) -> Option<()> {
    let result = only_result(function, inst)?;
    let input = *function[inst].operands.get(at)?.as_reg().filter(|input| input.is_read())?;
    let (old, new) = (result.vreg()?, input.vreg()?);
    let class = function.target().common_subclass(function[old].class, function[new].class)?;
    if function.all_lanes(old.into()) != function.all_lanes(new.into()) {
        return None;
    }
    function[new].class = class;
    let operands = function.insts.values_mut().flat_map(InstData::regs_mut);
    operands
        .filter(|operand| operand.reg == result.reg)
        .for_each(|operand| operand.reg = input.reg);
    delete(function, &[inst])
}

pub fn make_implicit_def(function: &mut Function, inst: Inst) -> Option<()> {
    let result = only_result(function, inst)?;
    let flags = result.flags & (RegFlags::DEF | RegFlags::UNDEF);
    let operands = [RegOperand { flags, ..result }.into()].into_iter().collect();
    function[inst] =
        InstData { line: function[inst].line, ..InstData::new(Opcode::IMPLICIT_DEF, operands) };
    Some(())
}

/// Drops an implicit operand that the opcode does not ask for and no tie depends on.
pub fn drop_operand(function: &mut Function, inst: Inst, at: usize) -> Option<()> {
    let signature = function.target().opcode(function[inst].opcode);
    let operand = *function[inst].operands.get(at)?.as_reg().filter(|it| it.is_implicit())?;
    let required =
        if operand.is_def() { &signature.implicit_defs } else { &signature.implicit_uses };
    let is_needed = operand.preg().is_some_and(|reg| required.contains(&reg))
        || function[inst].regs().any(|other| other.tied_to.is_some_and(|to| usize::from(to) >= at));
    (!is_needed).then(|| _ = function[inst].operands.remove(at))
}

/// Marks a virtual input `undef`, so that what computes it can go.
pub fn ignore_input(function: &mut Function, inst: Inst, at: usize) -> Option<()> {
    let input = function[inst].operands.get_mut(at).and_then(Operand::as_reg_mut)?;
    (input.is_read() && input.vreg().is_some()).then(|| input.flags |= RegFlags::UNDEF)
}

pub fn drop_unread_live_ins(function: &mut Function) -> Option<()> {
    let target = function.target();
    let read =
        function.code().flat_map(|(_, inst)| function[inst].reads().filter_map(RegOperand::preg));
    let read: Vec<_> = read.collect();
    let is_read = |reg| read.iter().any(|&other| target.overlap(reg, other));
    function.blocks.values_mut().for_each(|block| block.live_ins.retain(|it| is_read(it.0)));
    function.live_ins.retain(|it| is_read(it.0));
    Some(())
}
