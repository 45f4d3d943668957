//! Blocks and instructions, in the notation that `llc` prints.

use std::fmt::Write;

use ralab_mir::{Block, BlockFlags, InstData, MemoryFlags, Operand, Reg, RegFlags, RegOperand};

use ralab_target::Opcode;

use super::Writer;

impl Writer<'_> {
    pub(super) fn body(&mut self, indent: &str) {
        for (at, &block) in self.function.layout.iter().enumerate() {
            if at > 0 {
                self.put("\n");
            }
            self.block_header(block, indent);
            self.block_lists(block, indent);
            self.code(block, indent);
        }
    }

    pub(super) fn block(&mut self, block: Block) -> &mut Self {
        let number = self.function[block].number;
        self.put("%bb.").put_number(number)
    }

    fn block_header(&mut self, block: Block, indent: &str) {
        const ATTRIBUTES: [(BlockFlags, &str); 3] = [
            (BlockFlags::ADDRESS_TAKEN, "machine-block-address-taken"),
            (BlockFlags::LANDING_PAD, "landing-pad"),
            (BlockFlags::ASM_GOTO_TARGET, "inlineasm-br-indirect-target"),
        ];
        let function = self.function;
        let data = &function[block];
        self.put(indent).put("bb.").put_number(data.number).put(&function[data.header]);
        if data.header.is_empty() && !data.flags.is_ordinary() {
            let attributes = ATTRIBUTES.iter().filter(|(flag, _)| data.flags.contains(*flag));
            self.put(" (").put_list(attributes, |this, (_, word)| _ = this.put(word));
            self.put(")");
        }
        self.put(":\n");
    }

    /// The successors are listed even if there are none, or LLVM would guess them.
    fn block_lists(&mut self, block: Block, indent: &str) {
        let data = &self.function[block];
        self.put(indent).put(if data.successors.is_empty() {
            "  successors:"
        } else {
            "  successors: "
        });
        self.put_list(&data.successors, |this, edge| {
            _ = write!(this.block(edge.to).text, "({:#010x})", edge.probability.0);
        });
        self.put("\n");
        if !data.live_ins.is_empty() {
            self.put(indent).put("  liveins: ").put_list(&data.live_ins, |this, &(reg, mask)| {
                this.reg(reg);
                if let Some(mask) = mask {
                    _ = write!(this.text, ":0x{mask:016X}");
                }
            });
            self.put("\n");
        }
    }

    fn code(&mut self, block: Block, indent: &str) {
        let function = self.function;
        let mut insts = function.with_debug_insts(block).map(|inst| &function[inst]).peekable();
        while let Some(data) = insts.next() {
            self.put(indent).put(if data.bundled { "    " } else { "  " }).instruction(data);
            match (data.bundled, insts.peek().is_some_and(|next| next.bundled)) {
                (false, true) => self.put(" {\n"),
                (true, false) => self.put("\n").put(indent).put("  }\n"),
                _ => self.put("\n"),
            };
        }
    }

    fn instruction(&mut self, data: &InstData) {
        let (function, target) = (self.function, self.target);
        let signature = target.opcode(data.opcode);
        let is_result = |(at, operand): &(usize, &Operand)| match operand {
            Operand::Reg(operand) => operand.is_def() && !operand.is_implicit(),
            operand => **operand == Operand::NoReg && *at < signature.defs,
        };
        let (results, inputs) =
            data.operands.split_at(data.operands.iter().enumerate().take_while(is_result).count());
        let omits_immediate = function.has_short_subreg_to_reg && data.as_subreg_to_reg().is_some();
        let inputs = if omits_immediate { &inputs[1..] } else { inputs };
        // As in LLVM, ties are written only if the opcode does not imply them all.
        let implied = |at: usize| signature.operands.get(at).and_then(|info| info.tied_to);
        let shows_ties = data.opcode != Opcode::INSERT_SUBREG
            && data
                .indexed_regs()
                .any(|(at, it)| it.tied_to.is_some() && it.tied_to != implied(at));

        self.put_list(results, |this, operand| this.operand(operand, true, false));
        if !results.is_empty() {
            self.put(" = ");
        }
        if !data.modifiers.is_empty() {
            self.put(&function[data.modifiers]).put(" ");
        }
        self.put(target.opcode_name(data.opcode));
        if !inputs.is_empty() {
            self.put(" ")
                .put_list(inputs, |this, operand| this.operand(operand, false, shows_ties));
        }
        if !data.attachments.is_empty() {
            self.put(if inputs.is_empty() { " " } else { ", " }).put(&function[data.attachments]);
        }
        self.memory(data);
    }

    fn operand(&mut self, operand: &Operand, is_leading: bool, shows_ties: bool) {
        let (function, target) = (self.function, self.target);
        match *operand {
            Operand::Reg(operand) if self.names.has(operand.reg) => {
                self.register_flags(operand, is_leading);
                self.register(operand);
                match operand.tied_to.filter(|_| shows_ties) {
                    Some(result) => self.put("(tied-def ").put_number(result).put(")"),
                    None => self,
                }
            }
            Operand::Reg(_) | Operand::NoReg => self.put("$noreg"),
            Operand::Imm(value) => self.put_number(value),
            Operand::Block(block) => self.block(block),
            Operand::Stack(object) => self.put("%stack.").put_number(function[object].number),
            Operand::Mask(mask) => self.put(target.mask_name(mask)),
            Operand::SubReg(index) => self.put("%subreg.").put(target.subreg_name(index)),
            Operand::Symbol(symbol) => self.put(&function[symbol]),
        };
    }

    fn register_flags(&mut self, operand: RegOperand, is_leading: bool) {
        let (is_def, has) = (operand.is_def(), |flag| operand.flags.contains(flag));
        match (operand.is_implicit(), is_def) {
            (true, true) => self.put("implicit-def "),
            (true, false) => self.put("implicit "),
            (false, true) if !is_leading => self.put("def "),
            _ => self,
        };
        for (applies, word) in [
            (has(RegFlags::INTERNAL), "internal "),
            (has(RegFlags::DEAD) && is_def, "dead "),
            (has(RegFlags::KILLED) && !is_def, "killed "),
            (has(RegFlags::UNDEF), "undef "),
            (has(RegFlags::EARLY_CLOBBER), "early-clobber "),
            (has(RegFlags::RENAMABLE) && operand.preg().is_some(), "renamable "),
            (has(RegFlags::DEBUG), "debug-use "),
        ] {
            if applies {
                self.put(word);
            }
        }
    }

    /// A class is written on each result, and on the inputs of a register that is never one.
    fn register(&mut self, operand: RegOperand) {
        let (function, target) = (self.function, self.target);
        self.reg(operand.reg);
        if !operand.subreg.is_whole() {
            self.put(".").put(target.subreg_name(operand.subreg));
        }
        if let Reg::Virtual(vreg) = operand.reg
            && (operand.is_def() || !self.names.usage[vreg].is_written)
        {
            self.put(":").put(target.class_name(function[vreg].class));
        }
    }

    fn memory(&mut self, data: &InstData) {
        let function = self.function;
        if !data.memory_text.is_empty() {
            self.put(" :: ").put_without_addresses(&function[data.memory_text]);
        } else if let Some(access) = data.slot_access {
            let kinds =
                [(access.loads, "(load (s", ") from "), (access.stores, "(store (s", ") into ")];
            self.put(" :: ").put_list(
                kinds.iter().filter(|it| it.0),
                |this, (_, verb, preposition)| {
                    this.put(verb).put_number(u64::from(access.bytes) * 8).put(preposition);
                    this.put("%stack.").put_number(function[access.slot].number);
                    if access.offset > 0 {
                        this.put(" + ").put_number(access.offset);
                    }
                    this.put(")");
                },
            );
        } else if data.memory.intersects(MemoryFlags::LOAD | MemoryFlags::STORE) {
            self.put(" :: (");
            for (flag, word) in [
                (MemoryFlags::ORDERED, "volatile "),
                (MemoryFlags::INVARIANT, "dereferenceable invariant "),
                (MemoryFlags::LOAD, "load "),
                (MemoryFlags::STORE, "store "),
            ] {
                if data.memory.contains(flag) {
                    self.put(word);
                }
            }
            self.put("unknown-size)");
        }
    }

    /// Drops metadata that `llc` printed as an address, as in `, !range <0x5581>`, since it cannot
    /// read that back.
    fn put_without_addresses(&mut self, mut text: &str) {
        while text.contains('<')
            && let Some((before, rest)) = text.split_once(" <0x")
            && let (Some((kept, _)), Some((_, after))) =
                (before.rsplit_once(", !"), rest.split_once('>'))
        {
            self.put(kept);
            text = after;
        }
        self.put(text);
    }
}
