//! One instruction: `results = modifiers OPCODE operands, attachments :: memory operands`.

use ralab_mir::{InstData, Operand, Operands, RegFlags};
use ralab_target::Opcode;

use super::builder::{Builder, GLOBAL_ISEL, unknown};
use super::constraints;
use super::operand::starts_register;
use crate::cursor::Cursor;
use crate::error::Parsed;

/// What ends the operands and attachments of an instruction.
const TAIL: &[u8] = b":;{}";

impl Builder {
    /// Reads up to the end of the line, a comment or the brace of a bundle.
    pub fn instruction(&mut self, cursor: &mut Cursor<'_>) -> Parsed<InstData> {
        let mut data = InstData::new(Opcode::COPY, Operands::new());
        data.line = self.line;
        if starts_register(*cursor) {
            loop {
                data.operands.push(self.register_operand(cursor, RegFlags::DEF)?);
                if !cursor.eat_token(",") {
                    break;
                }
            }
            cursor.expect("=")?;
        }
        self.read_opcode(cursor, &mut data)?;
        self.read_operands(cursor, &mut data)?;
        if let (Opcode::SUBREG_TO_REG, [_, Operand::Reg(_), ..]) = (data.opcode, &data.operands[..])
        {
            // LLVM dropped the immediate after release 22. The model has one form for all.
            data.operands.insert(1, Operand::Imm(0));
            self.function.has_short_subreg_to_reg = true;
        }
        if cursor.eat_token("::") {
            self.read_memory(cursor, &mut data)?;
        } else {
            self.infer_slot_access(&mut data);
        }
        constraints::apply(self.target, &mut data);
        Ok(data)
    }

    fn read_opcode(&mut self, cursor: &mut Cursor<'_>, data: &mut InstData) -> Parsed<()> {
        let start = *cursor;
        loop {
            let modifiers = cursor.since(start).trim_ascii_end();
            let word = cursor.word();
            cursor.skip_space();
            match self.target.opcode_named(word) {
                _ if word.starts_with("G_") => return Err(GLOBAL_ISEL.into()),
                Some(opcode) => {
                    (data.opcode, data.modifiers) = (opcode, self.function.keep(modifiers));
                    return Ok(());
                }
                None if is_modifier(word) => {}
                None if word.is_empty() => return Err(cursor.expected("an opcode")),
                None => return Err(unknown(self.target, "opcode", word)),
            }
        }
    }

    fn read_operands(&mut self, cursor: &mut Cursor<'_>, data: &mut InstData) -> Parsed<()> {
        if cursor.at_end() || TAIL.contains(&cursor.peek()) {
            return Ok(());
        }
        if data.opcode == Opcode::CFI_INSTRUCTION {
            // Its one operand has commas, and registers that it neither reads nor writes.
            data.operands.push(Operand::Symbol(self.function.intern(cursor.balanced(TAIL)?)));
            return Ok(());
        }
        loop {
            if starts_attachment(*cursor) {
                data.attachments = self.function.keep(cursor.balanced(TAIL)?);
                return Ok(());
            }
            data.operands.push(self.operand(cursor)?);
            if !cursor.eat_token(",") {
                return Ok(());
            }
        }
    }
}

fn is_modifier(word: &str) -> bool {
    const MODIFIERS: [&str; 21] = [
        "nsw",
        "nuw",
        "nofpexcept",
        "disjoint",
        "exact",
        "nneg",
        "nusw",
        "inbounds",
        "samesign",
        "nnan",
        "ninf",
        "nsz",
        "arcp",
        "contract",
        "afn",
        "reassoc",
        "frame-setup",
        "frame-destroy",
        "nomerge",
        "unpredictable",
        "noconvergent",
    ];
    MODIFIERS.contains(&word)
}

#[inline]
fn starts_attachment(mut cursor: Cursor<'_>) -> bool {
    matches!(cursor.peek(), b'c' | b'd' | b'h' | b'm' | b'p')
        && matches!(
            cursor.word(),
            "debug-location"
                | "debug-instr-number"
                | "pre-instr-symbol"
                | "post-instr-symbol"
                | "heap-alloc-marker"
                | "pcsections"
                | "mmra"
                | "cfi-type"
                | "deactivation-symbol"
        )
}
