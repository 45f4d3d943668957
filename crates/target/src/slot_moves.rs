//! Every instruction that only moves a register to or from a stack slot, whoever writes it.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::description::Description;
use crate::load::{Fault, Loaded};
use crate::machine::Rules;
use crate::opcodes::Opcodes;
use crate::registers::Registers;
use crate::{Opcode, Target, Template};

/// A spill or a reload.
#[doc(hidden)]
#[derive(Debug)]
pub struct SlotMove {
    /// The instruction. If it has several registers, they follow each other in the slot.
    pub template: Template,
    /// Whether it is a reload.
    pub loads: bool,
    /// How many bytes it moves.
    pub bytes: u32,
    /// If over 1, the register is a tuple of this many elements, and the low bits of each take an
    /// equal share of the bytes.
    pub elements: u32,
}

pub(crate) type SlotMoves = FxHashMap<Opcode, Vec<SlotMove>>;

impl Target {
    /// The spills and reloads that have an opcode, in any variant, the widest first.
    #[doc(hidden)]
    pub fn slot_moves(&self, opcode: Opcode) -> &[SlotMove] {
        self.slot_moves.get(&opcode).map_or(&[], Vec::as_slice)
    }
}

pub(crate) fn load_slot_moves(
    file: &Description,
    registers: &Registers,
    opcodes: &Opcodes,
    rules: &Rules,
) -> Loaded<SlotMoves> {
    let mut all = SlotMoves::default();
    let mut add = |store: Template, load: Template, bytes, elements| {
        for (template, loads) in [(store, false), (load, true)] {
            let alike = all.entry(template.opcode).or_default();
            alike.push(SlotMove { template, loads, bytes, elements });
            alike.sort_by_key(|it| Reverse(it.bytes));
        }
    };
    for form in rules.spill_forms() {
        add(form.store.clone(), form.load.clone(), form.bytes, 1);
    }
    for form in &file.foreign_spills {
        let template = |text| Template::parse(text, &["reg", "slot"], 0, registers, opcodes);
        let elements = form.elements.unwrap_or(1);
        if form.bytes == 0 || !form.bytes.is_multiple_of(elements) {
            return Err(Fault::new(&form.store, "needs a size that its elements share equally"));
        }
        add(template(&form.store)?, template(&form.load)?, form.bytes, elements);
    }
    Ok(all)
}
