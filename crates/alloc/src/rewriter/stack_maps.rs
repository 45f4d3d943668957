//! Stack maps, patchpoints and statepoints, which record where values are without reading them.
//!
//! Any number of their operands can be in memory. As in LLVM's `foldPatchpoint`, such an operand
//! becomes `1, SIZE, %stack.N, OFFSET`. A statepoint's result that is tied to it goes, since the
//! collector then relocates the pointer in its slot.

use ralab_mir::{Function, Inst, InstData, MemoryFlags, Operand, Operands, RegOperand, SlotAccess};

use super::Rewriter;

/// LLVM's `StackMaps::IndirectMemRefOp`.
const INDIRECT: i64 = 1;

impl Rewriter<'_> {
    /// Replaces the operands at these positions of a renamed instruction by their slots.
    pub(super) fn fold_stack_map(&mut self, inst: Inst, renamed: InstData, in_memory: &[usize]) {
        let (mut operands, mut new_positions) = (Operands::new(), Vec::new());
        for (at, &operand) in renamed.operands.iter().enumerate() {
            new_positions.push(operands.len() as u16);
            match operand.as_reg().filter(|_| in_memory.contains(&at)) {
                None => operands.push(operand),
                Some(result) if result.is_def() => {}
                Some(input) => {
                    let access = self.location(input);
                    let [bytes, offset] =
                        [access.bytes, access.offset].map(|it| Operand::Imm(it.into()));
                    operands.extend([
                        Operand::Imm(INDIRECT),
                        bytes,
                        Operand::Stack(access.slot),
                        offset,
                    ]);
                    self.edits.recorded.push((inst, access));
                    self.explain(
                        inst,
                        input.vreg().expect("it was not renamed"),
                        "recorded slot of",
                    );
                }
            }
        }
        let mut data = InstData { operands, ..renamed };
        for input in data.regs_mut() {
            input.tied_to = input.tied_to.map(|result| new_positions[usize::from(result)]);
        }
        self.edits.replaced.push((inst, data));
    }

    /// Where in memory the lanes of an input are.
    fn location(&self, input: &RegOperand) -> SlotAccess {
        let (function, vreg) = (self.problem.function(), input.vreg().expect("it was not renamed"));
        let (lanes, class) = (function.lanes(input), function[vreg].class);
        let (part, slot) = self.home(vreg, lanes);
        let bits = &self.problem.target().class(class).lane_bits;
        let below = part.lanes.iter().take_while(|&lane| !lanes.has(lane));
        let bytes = match part.form {
            Some(form) if lanes == part.lanes => form.bytes,
            _ => lanes.iter().map(|lane| bits[lane]).sum::<u32>() / 8,
        };
        let offset = below.map(|lane| bits[lane]).sum::<u32>() / 8;
        SlotAccess { slot, offset, bytes, loads: true, stores: input.tied_to.is_some() }
    }
}

/// Adds the memory operand by which LLVM's later passes know that a recorded slot is in use.
pub(super) fn add_memory_operand(function: &mut Function, inst: Inst, access: SlotAccess) {
    let SlotAccess { slot, offset, bytes, stores, .. } = access;
    let (kind, preposition) = if stores { ("load store", "on") } else { ("load", "from") };
    let offset = if offset > 0 { format!(" + {offset}") } else { String::new() };
    let earlier = &function[function[inst].memory_text];
    let comma = if earlier.is_empty() { "" } else { ", " };
    let (bits, number) = (8 * bytes, function[slot].number);
    let text = format!("{earlier}{comma}({kind} (s{bits}) {preposition} %stack.{number}{offset})");
    function[inst].memory_text = function.keep(&text);
    let data = &mut function[inst];
    data.memory |= if stores { MemoryFlags::LOAD | MemoryFlags::STORE } else { MemoryFlags::LOAD };
    data.note_slot_access(access);
}
