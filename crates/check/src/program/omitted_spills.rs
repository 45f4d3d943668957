//! In place of the spill of an undefined value, LLVM's spiller leaves a `KILL` that only reads it.
//!
//! The slot has no value from there on, and stack-slot colouring may give it to another. But only
//! LLVM's `LiveStacks` know which slot that is, so to us it still holds what it held.

use ralab_mir::{Inst, InstData};
use ralab_target::Opcode;

use super::{PoolRange, Program, Source, Write};

impl Program<'_> {
    /// Takes the value from every slot at each omitted spill, and gives the first of those. That may
    /// hide a fault, so it can dismiss an alarm but prove nothing.
    pub fn empty_slots_at_omitted_spills(&mut self) -> Option<Inst> {
        let start = self.writes.len();
        self.writes.extend(self.places.of_slots().map(|to| Write { to, from: Source::Undefined }));
        let (writes, mut first) = (PoolRange::new(start..self.writes.len()), None);
        for step in &mut self.steps {
            if let Some(inst) = step.inst.filter(|&it| is_omitted_spill(&self.function[it])) {
                step.writes = writes;
                first.get_or_insert(inst);
            }
        }
        first
    }
}

fn is_omitted_spill(data: &InstData) -> bool {
    data.opcode == Opcode::KILL && data.operands.len() == 1 && data.defs().next().is_none()
}
