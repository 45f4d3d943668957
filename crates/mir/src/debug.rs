//! Debug instructions, which ride along beside the code.

use ralab_target::{Opcode, OpcodeFlags};

use crate::{Block, Function, Inst, InstData, Operand};

/// What a debug instruction stands before.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Anchor {
    /// The first instruction that stood on a later line of the file.
    #[default]
    NextLine,
    Inst(Inst),
    End,
}

impl Function {
    /// A block's instructions with its debug instructions back among them. Each goes where it was
    /// read or where a pass has put it, but never into a bundle or after a terminator.
    pub fn with_debug_insts(&self, block: Block) -> impl Iterator<Item = Inst> + '_ {
        let mut code = self[block].insts.iter().copied().peekable();
        let mut debug = self[block].debug_insts.iter().copied().peekable();
        std::iter::from_fn(move || {
            let next = code.peek().copied();
            let is_due = |&note: &Inst| {
                next.is_none_or(|next| {
                    let ends_block = self.flags(next).contains(OpcodeFlags::TERMINATOR);
                    let is_anchor = match self.debug_anchors[note] {
                        Anchor::NextLine => self[next].line > self[note].line,
                        Anchor::Inst(anchor) => next == anchor,
                        Anchor::End => false,
                    };
                    !self[next].bundled && (ends_block || is_anchor)
                })
            };
            debug.next_if(is_due).or_else(|| code.next())
        })
    }

    /// Replaces a block's debug instructions. Each comes with the position of the instruction that
    /// it stands before, in rising order.
    #[doc(hidden)]
    pub fn set_debug_insts(
        &mut self,
        block: Block,
        notes: impl IntoIterator<Item = (usize, Inst)>,
    ) {
        self[block].debug_insts.clear();
        for (position, note) in notes {
            let next = self[block].insts.iter().skip(position).find(|&&it| !self[it].bundled);
            self.debug_anchors[note] = next.map_or(Anchor::End, |&it| Anchor::Inst(it));
            self[block].debug_insts.push(note);
        }
    }

    /// Marks as undefined every variable location that names a register. Locations that refer to
    /// an instruction by number are unaffected.
    #[deprecated(note = "coalescing and allocation now keep variable locations")]
    pub fn forget_debug_registers(&mut self) {
        for block in self.blocks.values_mut() {
            block.debug_insts.retain(|&inst| self.insts[inst].opcode != Opcode::DBG_PHI);
            for &inst in &block.debug_insts {
                let operands = self.insts[inst].operands.iter_mut();
                operands.filter(|it| it.as_reg().is_some()).for_each(|it| *it = Operand::NoReg);
            }
        }
    }

    /// Whether an instruction has an attachment other than debug information, such as a label or
    /// a `cfi-type`. Those belong to this one instance, so it is not to be repeated elsewhere.
    #[doc(hidden)]
    pub fn is_annotated(&self, inst: Inst) -> bool {
        let mut attachments = self[self[inst].attachments].split(", ");
        !self[inst].attachments.is_empty() && attachments.any(|it| !it.starts_with("debug-"))
    }

    /// A second instance of an instruction, without what identifies the first: its line, its
    /// number for debug information and its symbols.
    pub fn duplicate(&self, inst: Inst) -> InstData {
        InstData { line: 0, bundled: false, attachments: Default::default(), ..self[inst].clone() }
    }
}
