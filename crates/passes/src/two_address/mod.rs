//! Two-address lowering.
//!
//! A tied input must be in the register of its result, so `%d = OP %a, %b` becomes
//! `%d = COPY %a` and `%d = OP %d, %b`. The inputs are exchanged first if that makes the copy more
//! likely to be joined. `REG_SEQUENCE`, `INSERT_SUBREG` and `EXTRACT_SUBREG` become subregister
//! copies. `SUBREG_TO_REG` stays, since it says more than a copy does.
//!
//! The function need not be in SSA form. Unlike LLVM, this pass moves no instruction and turns
//! none into a three-address one such as x86's `LEA`.

mod commute;
mod tuples;

use ralab_live::FlowCache;
use ralab_mir::{Function, Inst, InstData, Reg, RegFlags, RegOperand};
use ralab_target::{Class, Opcode};
use smallvec::SmallVec;

use crate::LowerError;
use crate::edit::{Insertions, forget_hints, mark_undefined_reads, read_of};

/// Gives each tied input the register of its result, and expands the instructions that assemble
/// tuples. The function must have no PHIs.
pub(crate) fn lower_two_address(
    function: &mut Function,
    cache: &mut FlowCache,
) -> Result<(), LowerError> {
    forget_hints(function);
    if tuples::expand(function)? {
        mark_undefined_reads(function, cache);
    }
    commute::commute_ties(function, cache);
    let mut insertions = Insertions::default();
    for block in function.layout.clone() {
        let first_terminator = function.first_terminator(block);
        let mut bundle = 0;
        for position in 0..function[block].insts.len() {
            let inst = function[block].insts[position];
            if !function[inst].bundled {
                bundle = position;
            }
            // No copy may stand inside a bundle or between terminators.
            for copy in lower_ties(function, inst) {
                insertions.add(block, bundle.min(first_terminator), copy);
            }
        }
    }
    insertions.apply(function);
    Ok(())
}

/// A tied input that is not yet in the place of its result.
#[derive(Clone, Copy)]
struct Tie {
    position: usize,
    input: RegOperand,
    result: RegOperand,
}

fn open_ties(data: &InstData) -> impl Iterator<Item = Tie> {
    data.indexed_regs().filter_map(|(position, &input)| {
        let result = *data.operands.get(usize::from(input.tied_to?))?.as_reg()?;
        (!result.same_place(&input)).then_some(Tie { position, input, result })
    })
}

/// Closes an instruction's ties, and returns the copies that must come before it.
fn lower_ties(function: &mut Function, inst: Inst) -> Vec<InstData> {
    let mut copies = Vec::new();
    // Every input is made safe before the first tie's copy overwrites anything.
    for tie in open_ties(&function[inst]).collect::<SmallVec<[_; 2]>>() {
        if tie.input.is_read() {
            save_inputs_in(function, inst, &tie.result, &mut copies);
        }
    }
    for tie in open_ties(&function[inst]).collect::<SmallVec<[_; 2]>>() {
        let Tie { position, input, result } = tie;
        if let (Some(vreg), Some(class)) = (result.vreg(), asked_class(function, inst, position)) {
            let narrowed =
                function.target().matching_subclass(function[vreg].class, result.subreg, class);
            function[vreg].class = narrowed.unwrap_or(function[vreg].class);
        }
        let tied = RegOperand { reg: result.reg, subreg: result.subreg, ..input };
        function[inst].operands[position] = tied.into();
        if input.is_read() {
            // The copy is now the first write to the register, so it is the one with `undef`.
            let undef = take_undef(&mut function[inst], result.reg);
            copies.push(InstData::copy(read_of(&result).with(undef), read_of(&input)));
            share_copy(function, inst, tie);
        }
    }
    copies
}

/// Moves to fresh registers the inputs that a copy into `result` would destroy.
fn save_inputs_in(
    function: &mut Function,
    inst: Inst,
    result: &RegOperand,
    copies: &mut Vec<InstData>,
) {
    for position in 0..function[inst].operands.len() {
        let Some(&input) = function[inst].operands[position].as_reg() else { continue };
        let is_destroyed = input.is_read()
            && input.reg == result.reg
            && (result.is_undef()
                || function.lanes(&input).overlaps(function.written_lanes(result)));
        let Some(class) = function.operand_class(&RegOperand::read(input.reg)) else { continue };
        if is_destroyed {
            let saved = function.add_vreg(class);
            copies.push(InstData::copy(RegOperand::write(saved), RegOperand::read(input.reg)));
            function[inst].operands[position] = RegOperand { reg: saved.into(), ..input }.into();
        }
    }
}

/// Clears the `undef` flag of the results in a register, and returns it.
fn take_undef(data: &mut InstData, reg: Reg) -> RegFlags {
    let mut taken = RegFlags::empty();
    for result in data.regs_mut().filter(|operand| operand.is_def() && operand.reg == reg) {
        taken |= result.flags & RegFlags::UNDEF;
        result.flags -= RegFlags::UNDEF;
    }
    taken
}

/// Lets other reads of a tied input read its copy, so that the original can die at the copy.
fn share_copy(function: &mut Function, inst: Inst, Tie { input, result, .. }: Tie) {
    if result.is_early_clobber() || result.vreg().is_none() {
        return;
    }
    for position in 0..function[inst].operands.len() {
        let Some(&other) = function[inst].operands[position].as_reg() else { continue };
        let is_same = other.is_read() && other.tied_to.is_none() && other.same_place(&input);
        let asked = asked_class(function, inst, position);
        if is_same && asked.is_some_and(|class| fits(function, &result, class)) {
            let shared = RegOperand { reg: result.reg, subreg: result.subreg, ..other };
            function[inst].operands[position] = shared.into();
        }
    }
}

fn asked_class(function: &Function, inst: Inst, position: usize) -> Option<Class> {
    class_at(function, function[inst].opcode, position)
}

fn class_at(function: &Function, opcode: Opcode, position: usize) -> Option<Class> {
    function.target().opcode(opcode).operands.get(position)?.class
}

/// Whether an operand is already within a class.
fn fits(function: &Function, operand: &RegOperand, class: Class) -> bool {
    let target = function.target();
    match operand.reg {
        Reg::Physical(preg) => target.class_has(class, preg),
        Reg::Virtual(vreg) => {
            let own = function[vreg].class;
            target.matching_subclass(own, operand.subreg, class) == Some(own)
        }
    }
}
