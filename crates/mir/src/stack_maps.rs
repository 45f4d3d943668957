//! The operands of LLVM's `STACKMAP`, `PATCHPOINT` and `STATEPOINT`.

use std::ops::Range;

use ralab_target::OpcodeFlags;

use crate::{Function, Inst, Operand};

impl Function {
    /// The positions of the values that a stack map only records. A register there may be replaced
    /// by `1, SIZE, %stack.N, OFFSET`, and a result that is tied to it then goes. `None` for other
    /// instructions. This is the complement of LLVM's `getPatchpointUnfoldableRange`.
    #[doc(hidden)]
    pub fn recorded_operands(&self, inst: Inst) -> Option<Range<usize>> {
        if !self.flags(inst).contains(OpcodeFlags::STACK_MAP) {
            return None;
        }
        let operands = &self[inst].operands;
        let id = operands.iter().position(|operand| operand.as_reg().is_none())?;
        let count = |at: usize| match *operands.get(at)? {
            Operand::Imm(count) => u16::try_from(count).ok().map(usize::from),
            _ => None,
        };
        // The arguments of a call must stay in registers.
        let start = match self.target().opcode_name(self[inst].opcode) {
            "PATCHPOINT" => id + 5 + count(id + 3)?,
            "STATEPOINT" => id + 4 + count(id + 2)?,
            _ => id + 2,
        };
        let is_implicit = |it: &&Operand| it.as_reg().is_some_and(|reg| reg.is_implicit());
        Some(start..operands.len() - operands.iter().rev().take_while(is_implicit).count())
    }
}
