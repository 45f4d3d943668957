//! Debug instructions, which ride along beside the code.

use ralab_target::{Opcode, OpcodeFlags};

use crate::{Block, Function, Inst, InstData, Operand};

impl Function {
    /// A block's instructions with its debug instructions back among them. Each goes before the
    /// first instruction that stood on a later line of the file, and before the terminators.
    pub fn with_debug_insts(&self, block: Block) -> impl Iterator<Item = Inst> + '_ {
        let mut code = self[block].insts.iter().copied().peekable();
        let mut debug = self[block].debug_insts.iter().copied().peekable();
        std::iter::from_fn(move || {
            let next = code.peek().copied();
            let is_due = |&note: &Inst| {
                next.is_none_or(|next| {
                    let ends_block = self.flags(next).contains(OpcodeFlags::TERMINATOR);
                    !self[next].bundled && (ends_block || self[next].line > self[note].line)
                })
            };
            debug.next_if(is_due).or_else(|| code.next())
        })
    }

    /// Marks as undefined every variable location that names a register. A pass that renames or
    /// moves values calls this. Locations that refer to an instruction by number are unaffected.
    pub fn forget_debug_registers(&mut self) {
        for block in self.blocks.values_mut() {
            block.debug_insts.retain(|&inst| self.insts[inst].opcode != Opcode::DBG_PHI);
            for &inst in &block.debug_insts {
                let operands = self.insts[inst].operands.iter_mut();
                operands.filter(|it| it.as_reg().is_some()).for_each(|it| *it = Operand::NoReg);
            }
        }
    }

    /// A second instance of an instruction, without what identifies the first: its line, its
    /// number for debug information and its symbols.
    pub fn duplicate(&self, inst: Inst) -> InstData {
        InstData { line: 0, bundled: false, attachments: Default::default(), ..self[inst].clone() }
    }
}
