//! Writing the webs into the code.
//!
//! An instruction that survives in any form keeps its index, its line and its attachments.
//!
//! LLVM's verifier wants every path to a read to pass some write. So a write that vanishes, because
//! its value is dead or undefined, leaves an `IMPLICIT_DEF` if the web is empty there and is read
//! later.

use cranelift_entity::EntityRef;
use ralab_live::{SlotIndex, ValueDef};
use ralab_mir::{Inst, InstData, Operand, Reg, RegFlags, RegOperand};
use ralab_target::{Lanes, Opcode};
use smallvec::{SmallVec, smallvec};

use super::operands::Translator;
use super::sweep::Sweep;
use super::{Fallback, Joiner};
use crate::Outcome;
use crate::copies::{CopyId, CopyRole};

/// The new code, which is kept aside so that every question is asked of the code that was analysed.
struct Rewrite {
    operands: Vec<(Inst, u32, RegOperand)>,
    /// An instruction and its new form. An index past the last is a new instruction.
    instructions: Vec<(Inst, InstData)>,
    /// The instructions of all blocks, and where each block's end.
    code: Vec<Inst>,
    ends: Vec<usize>,
    /// What became of each copy, if that is to be explained.
    outcomes: Vec<(CopyId, Option<Outcome>)>,
    sweep: Sweep,
}

struct WebRewriter<'a> {
    joiner: &'a Joiner<'a>,
    translator: Translator<'a>,
    next_inst: usize,
    new: Rewrite,
}

impl Joiner<'_> {
    /// Returns the tidying that remains to be done.
    pub(super) fn rewrite(&mut self) -> Sweep {
        let new = WebRewriter::new(self).run();
        for (copy, outcome) in new.outcomes {
            self.record(copy, outcome);
        }
        let function = &mut *self.function;
        let mut start = 0;
        for (&block, &end) in function.layout.iter().zip(&new.ends) {
            let insts = &mut function.blocks[block].insts;
            insts.clear();
            insts.extend_from_slice(&new.code[std::mem::replace(&mut start, end)..end]);
        }
        for (inst, at, operand) in new.operands {
            function[inst].operands[at as usize] = operand.into();
        }
        for (inst, data) in new.instructions {
            match function.insts.get_mut(inst) {
                Some(old) => *old = data,
                None => _ = function.insts.push(data),
            }
        }
        for (vreg, data) in function.vregs.iter_mut() {
            if self.webs.places[vreg].web == vreg {
                data.class = self.webs.webs[vreg].class;
            }
            if let Some(Reg::Virtual(hint)) = &mut data.preferred {
                *hint = self.webs.places[*hint].web;
            }
        }
        new.sweep
    }
}

impl<'a> WebRewriter<'a> {
    fn new(joiner: &'a Joiner<'a>) -> WebRewriter<'a> {
        let function = joiner.function();
        let new = Rewrite {
            operands: Vec::with_capacity(function.insts.len()),
            instructions: Vec::new(),
            code: Vec::with_capacity(function.insts.len()),
            ends: Vec::with_capacity(function.layout.len()),
            outcomes: Vec::new(),
            sweep: Sweep::new(function),
        };
        WebRewriter {
            joiner,
            translator: Translator::new(joiner),
            next_inst: function.insts.len(),
            new,
        }
    }

    fn run(mut self) -> Rewrite {
        let (function, analysis) = (self.joiner.function(), &self.joiner.analysis);
        analysis.live.disconnected().iter().for_each(|&vreg| self.suspect(vreg.into()));
        for &block in &function.layout {
            for &inst in &function[block].insts {
                match analysis.roles[inst] {
                    CopyRole::Plain => self.keep(inst),
                    CopyRole::Copy(copy) => {
                        let outcome = self.rewrite_copy(copy);
                        self.note(copy, outcome);
                    }
                    // It is written together with the instruction that follows.
                    CopyRole::Tie(_) => {}
                    CopyRole::Tied(copy) => {
                        let outcome = self.rewrite_tie(copy, inst);
                        self.note(copy, outcome);
                    }
                    CopyRole::Undefine => self.vanish(inst),
                    CopyRole::Constant => self.rewrite_constant(inst),
                }
            }
            self.new.ends.push(self.new.code.len());
        }
        self.new
    }

    fn note(&mut self, id: CopyId, outcome: Option<Outcome>) {
        if self.joiner.options.explain {
            self.new.outcomes.push((id, outcome));
        }
        let copy = self.joiner.copy(id);
        match outcome {
            None | Some(Outcome::Joined | Outcome::Commuted) => {}
            // The write is still there, and only the read has gone.
            Some(Outcome::Rematerialised) => self.suspect(copy.source.reg),
            Some(_) => {
                self.suspect(copy.source.reg);
                self.suspect(copy.destination.reg);
            }
        }
    }

    fn suspect(&mut self, reg: Reg) {
        if let Reg::Virtual(vreg) = reg {
            self.new.sweep.suspect(self.joiner.place(vreg).web);
        }
    }

    fn rewrite_constant(&mut self, inst: Inst) {
        let write = self.result(inst);
        if write.needed.overlaps(write.written) {
            self.keep(inst);
            self.allow_removal(inst, write.vreg.into());
        } else {
            self.vanish(inst);
        }
    }

    #[inline]
    fn rewrite_copy(&mut self, id: CopyId) -> Option<Outcome> {
        let (joiner, copy) = (self.joiner, self.joiner.copy(id));
        let Some(delivered) = copy.delivered else { return self.emit_copy(id, copy.to) };
        if delivered.is_empty() {
            self.vanish(copy.inst);
            return Some(Outcome::Dead);
        }
        if joiner.is_joined(id) {
            return Some(Outcome::Joined);
        }
        match joiner.missing_at(id, delivered, copy.slot) {
            _ if matches!(joiner.fallbacks[id], Fallback::CopiedBack) => Some(Outcome::CopiedBack),
            Lanes::NONE => Some(Outcome::Redundant),
            missing => {
                // It writes again some lanes that were there, whose first write may now be dead.
                if missing != delivered {
                    self.suspect(copy.destination.reg);
                }
                self.emit_copy(id, missing)
            }
        }
    }

    fn emit_copy(&mut self, id: CopyId, missing: Lanes) -> Option<Outcome> {
        let copy = self.joiner.copy(id);
        let outcome = match &self.joiner.fallbacks[id] {
            Fallback::Narrowed(_) => return self.emit_pieces(id, missing),
            Fallback::Rematerialised(data) => {
                let InstData { line, attachments, .. } = self.joiner.function[copy.inst];
                let data = InstData { line, attachments, ..InstData::clone(data) };
                let data = self.translated(data, copy.slot);
                self.emit(copy.inst, data);
                Some(Outcome::Rematerialised)
            }
            Fallback::None | Fallback::CopiedBack => {
                self.keep(copy.inst);
                None
            }
        };
        self.allow_removal(copy.inst, copy.destination.reg);
        outcome
    }

    fn emit_pieces(&mut self, id: CopyId, missing: Lanes) -> Option<Outcome> {
        let (joiner, copy) = (self.joiner, self.joiner.copy(id));
        let pieces = joiner.pieces(copy, missing);
        let moved = pieces.iter().fold(Lanes::NONE, |all, piece| all | piece.lanes);
        let place = joiner.place(copy.destination.vreg()?);
        let others =
            joiner.held_across(place.web, copy.slot) - place.lanes.deposit(copy.to.deposit(moved));
        for (at, piece) in pieces.iter().enumerate() {
            let mut data = joiner.function[copy.inst].clone();
            data.operands[0] = piece.destination.into();
            data.operands[1] = piece.source.into();
            let mut data = self.translated(data, copy.slot);
            let (to, from) = data.as_copy().expect("a piece of a copy is one");
            // Only the first piece may end the other lanes: the later ones must keep what it wrote.
            let is_undef =
                at == 0 && others.is_empty() && !to.subreg.is_whole() && to.reg != from.reg;
            data.operands[0].as_reg_mut()?.flags.set(RegFlags::UNDEF, is_undef);
            let inst = if at == 0 { copy.inst } else { Inst::new(self.next_inst) };
            self.next_inst += usize::from(at > 0);
            self.emit(inst, data);
            self.allow_removal(inst, copy.destination.reg);
        }
        self.suspect(copy.source.reg);
        self.suspect(copy.destination.reg);
        (moved.len() < copy.to.len()).then_some(Outcome::Narrowed { lanes: moved })
    }

    fn rewrite_tie(&mut self, id: CopyId, user: Inst) -> Option<Outcome> {
        let (joiner, copy) = (self.joiner, self.joiner.copy(id));
        if !joiner.is_joined(id) {
            let outcome = match joiner.fallbacks[id] {
                Fallback::Rematerialised(_) => self.emit_copy(id, copy.to),
                _ => {
                    let mut data = self.translated(joiner.function[copy.inst].clone(), copy.slot);
                    // Liveness has this read at the user.
                    data.operands[1] =
                        self.translator.read(&copy.source, copy.accesses_at, None).into();
                    if !data.operands[1].as_reg()?.is_read() {
                        self.suspect(copy.source.reg);
                    }
                    self.emit(copy.inst, data);
                    None
                }
            };
            self.keep(user);
            return outcome;
        }
        let mut data = joiner.function[user].clone();
        let tied = data.regs_mut().find(|it| it.tied_to.is_some())?;
        (tied.reg, tied.subreg) = (copy.source.reg, copy.source.subreg);
        let is_straight = joiner.is_in_place(copy);
        if !is_straight {
            data = data.commuted(copy.commuted_form(joiner.function, user))?;
        }
        let data = self.translated(data, copy.accesses_at);
        self.emit(user, data);
        Some(if is_straight { Outcome::Joined } else { Outcome::Commuted })
    }

    /// The one virtual result of a copy or a constant.
    fn result(&self, inst: Inst) -> &'a ValueDef {
        let analysis = &self.joiner.analysis;
        let last = analysis.live.values_at(&analysis.slots, analysis.slots.inst(inst)).last();
        &analysis.live[last.expect("it has a virtual result").1]
    }

    /// Drops an instruction whose one result has no value that anything needs.
    fn vanish(&mut self, inst: Inst) {
        let (joiner, write) = (self.joiner, self.result(inst));
        self.suspect(write.vreg.into());
        if !write.needed.is_empty() && joiner.held_at(write.vreg, write.at.register()).is_empty() {
            let result = RegOperand::write(joiner.place(write.vreg).web);
            let InstData { line, attachments, .. } = joiner.function[inst];
            let data = InstData::new(Opcode::IMPLICIT_DEF, smallvec![result.into()]);
            self.emit(inst, InstData { line, attachments, ..data });
            self.allow_removal(inst, result.reg);
        }
    }

    fn allow_removal(&mut self, inst: Inst, result: Reg) {
        if let Reg::Virtual(vreg) = result {
            self.new.sweep.allow_removal(inst, self.joiner.place(vreg).web);
        }
    }

    #[inline]
    fn keep(&mut self, inst: Inst) {
        let (data, at) = (&self.joiner.function[inst], self.joiner.analysis.slots.inst(inst));
        for (position, old) in data.indexed_regs() {
            let new = self.translate(data, position, old, at);
            self.new.sweep.count(&new);
            if new != *old {
                self.new.operands.push((inst, position as u32, new));
            }
        }
        self.new.code.push(inst);
    }

    fn emit(&mut self, inst: Inst, data: InstData) {
        data.regs().for_each(|operand| self.new.sweep.count(operand));
        self.new.code.push(inst);
        self.new.instructions.push((inst, data));
    }

    fn translated(&mut self, mut data: InstData, at: SlotIndex) -> InstData {
        let translate = |(position, old)| (position, self.translate(&data, position, old, at));
        let operands: SmallVec<[_; 4]> = data.indexed_regs().map(translate).collect();
        operands.into_iter().for_each(|(at, operand)| data.operands[at] = Operand::Reg(operand));
        data
    }

    #[inline]
    fn translate(
        &mut self,
        data: &InstData,
        position: usize,
        old: &RegOperand,
        at: SlotIndex,
    ) -> RegOperand {
        let new = self.translator.operand(data, position, old, at);
        if old.is_read() && (!new.is_read() || new.vreg().is_none()) {
            self.suspect(old.reg);
        }
        new
    }
}
