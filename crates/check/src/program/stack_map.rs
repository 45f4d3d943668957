//! The operands of `STACKMAP`, `PATCHPOINT` and `STATEPOINT`, as LLVM's `StackMaps.h` lays them out.
//!
//! Each recorded value is a register, or a group of operands led by a number that gives its kind.
//! A spiller may replace a register by the group `1, SIZE, %stack.N, OFFSET`. A statepoint also
//! relocates its pointers: one in a register has a tied result, and one in a slot changes in place.

use std::ops::Range;

use ralab_mir::{InstData, Operand, StackObject};
use ralab_target::Target;

use super::memory::Address;

/// The numbers that lead a group.
const DIRECT: i64 = 0;
const INDIRECT: i64 = 1;
const CONSTANT: i64 = 2;

/// A value that is recorded as lying in a stack object.
#[derive(Clone, Copy)]
pub struct InSlot {
    pub slot: StackObject,
    pub offset: u32,
    pub bytes: u32,
}

impl InSlot {
    /// How many operands its group has.
    pub const OPERANDS: usize = 4;

    /// The value whose group starts at an operand, if one does.
    pub fn at(data: &InstData, at: usize) -> Option<InSlot> {
        use Operand::{Imm, Stack};
        let &[Imm(INDIRECT), Imm(bytes), Stack(slot), Imm(offset), ..] = data.operands.get(at..)?
        else {
            return None;
        };
        let small = |number| u16::try_from(number).ok().map(u32::from);
        Some(InSlot { slot, offset: small(offset)?, bytes: small(bytes)? })
    }

    pub fn address(self) -> Address {
        Address::Slot(self.slot, 8 * self.offset)
    }

    /// The widths of its lanes. No operand gives it a class, but a target cuts all its registers at
    /// the same bits, so any that is no tuple and is wide enough will do.
    pub fn widths(self, target: &Target) -> &[u32] {
        let scalars = target.classes().filter(|&it| target.class(it).allocatable);
        let scalars = scalars.filter(|&it| target.elements(it).len() == 1);
        let mut shapes = scalars.map(|class| &target.class(class).lane_bits[..]);
        shapes.find(|bits| bits.iter().sum::<u32>() >= 8 * self.bytes).unwrap_or_default()
    }
}

/// Whether an instruction names a slot only as the home of recorded values.
pub fn only_folds(data: &InstData, slot: StackObject) -> bool {
    let mut mentions =
        (0..data.operands.len()).filter(|&at| data.operands[at] == Operand::Stack(slot));
    mentions.all(|at| at.checked_sub(2).and_then(|start| InSlot::at(data, start)).is_some())
}

/// The operands that hold the pointers which a statepoint relocates. Empty for the other opcodes.
pub fn relocated(target: &Target, data: &InstData) -> Range<usize> {
    let is_statepoint = target.opcode_name(data.opcode) == "STATEPOINT";
    is_statepoint.then(|| pointers_of_statepoint(data)).flatten().unwrap_or_default()
}

/// After its results come an id, a size, the number of arguments, the callee and the arguments;
/// constants for the convention and the flags; the values for deoptimisation; and the pointers.
fn pointers_of_statepoint(data: &InstData) -> Option<Range<usize>> {
    let number = |at: usize| match *data.operands.get(at)? {
        Operand::Imm(value) => usize::try_from(value).ok(),
        _ => None,
    };
    let after_value = |at: usize| match *data.operands.get(at)? {
        Operand::Imm(CONSTANT) => Some(at + 2),
        Operand::Imm(DIRECT) => Some(at + 3),
        Operand::Imm(INDIRECT) => Some(at + InSlot::OPERANDS),
        _ => Some(at + 1),
    };
    // A list is a constant that gives its length, and then its values.
    let list =
        |at: usize| Some(at + 2..(0..number(at + 1)?).try_fold(at + 2, |at, _| after_value(at))?);
    let id = data.operands.iter().position(|operand| operand.as_reg().is_none())?;
    let convention = id + 4 + number(id + 2)?.min(data.operands.len());
    list(list(convention + 4)?.end)
}
