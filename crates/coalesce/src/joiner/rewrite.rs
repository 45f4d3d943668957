//! Writing the webs into the code.
//!
//! Besides renaming, this keeps the rules of LLVM's verifier:
//!
//! * A partial write has `undef` exactly when the web holds nothing else across it and no tied
//!   input reads the web. Without it, llc takes `%w.sub_32bit = MOV32rr %w.sub_32bit` for an idle
//!   copy and drops the zero extension.
//! * An input none of whose lanes has a value has `undef`.
//! * Every path to a read passes some write. So a write that vanishes, because its value is dead
//!   or undefined, leaves an `IMPLICIT_DEF` if the web is empty there and is read later.

use cranelift_entity::EntityRef;
use ralab_live::SlotIndex;
use ralab_mir::{Inst, InstData, Operand, Reg, RegFlags, RegOperand, VReg};
use ralab_target::{Lanes, Opcode};
use smallvec::{SmallVec, smallvec};

use super::occupancy::held;
use super::sink::Sinking;
use super::{Fate, Joiner, hoist, sweep};
use crate::Outcome;
use crate::flow::{CopyId, Role};

/// New content for instructions, which is kept aside so that every question is asked of the code
/// that was analysed.
#[derive(Default)]
struct Edits {
    operands: Vec<(Inst, u16, RegOperand)>,
    /// An instruction and its new form. With no instruction, the next new one.
    instructions: Vec<(Option<Inst>, InstData)>,
    added: usize,
    /// The block's new list.
    list: Vec<Inst>,
}

impl Joiner<'_> {
    pub(super) fn rewrite(&mut self) {
        assert!(self.trial.is_none(), "a trial ends before the function is rewritten");
        let sinkings = self.find_sinkings();
        let mut edits = Edits::default();
        let mut lists = Vec::with_capacity(self.function.layout.len());
        for at in 0..self.function.layout.len() {
            let block = self.function.layout[at];
            edits.list.reserve(self.function[block].insts.len());
            let mut position = 0;
            while let Some(&inst) = self.function[block].insts.get(position) {
                let user = self.function[block].insts.get(position + 1).copied();
                position += self.rewrite_instruction(&mut edits, inst, user);
            }
            lists.push((block, std::mem::take(&mut edits.list)));
        }
        let function = &mut *self.function;
        lists.into_iter().for_each(|(block, list)| function[block].insts = list);
        for (inst, at, operand) in edits.operands {
            function[inst].operands[usize::from(at)] = operand.into();
        }
        for (inst, data) in edits.instructions {
            match inst {
                Some(inst) => function[inst] = data,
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
        self.tidy(sinkings);
    }

    fn tidy(&mut self, sinkings: Vec<Sinking>) {
        let hoisted = if self.hoists {
            hoist::hoist(self.function, self.flow.info.cfg())
        } else {
            Vec::new()
        };
        for (inst, block) in hoisted {
            let reason = format!("only the way from bb.{} needs it", self.function[block].number);
            self.amend(inst, Outcome::Moved, &reason);
        }
        for inst in sweep::sweep(self.function, self.flow.info.cfg()) {
            self.amend(inst, Outcome::Dead, super::record::DEAD);
        }
        self.sink(sinkings);
    }

    /// Returns how many instructions it dealt with.
    fn rewrite_instruction(&mut self, edits: &mut Edits, inst: Inst, next: Option<Inst>) -> usize {
        let at = self.flow.slots.inst(inst);
        let step = *self.flow.code.step(at);
        match step.role {
            Role::Copy(copy) => {
                let outcome = self.rewrite_copy(edits, copy);
                self.record(copy, outcome);
            }
            Role::Tie(copy) => {
                let outcome = self.rewrite_tie(edits, copy, next.expect("a tie has a user"));
                self.record(copy, outcome);
                return 2;
            }
            Role::Undefine => self.vanish(edits, inst),
            Role::Constant if !step.is_needed => self.vanish(edits, inst),
            Role::Constant | Role::Plain => self.keep(edits, inst),
        }
        1
    }

    fn rewrite_copy(&self, edits: &mut Edits, id: CopyId) -> Option<Outcome> {
        let copy = self.copy(id);
        let Some(delivered) = self.delivered(id) else { return self.emit_copy(edits, id, copy.to) };
        if delivered.is_empty() {
            self.vanish(edits, copy.inst);
            return Some(Outcome::Dead);
        }
        if self.is_joined(id) {
            return Some(Outcome::Joined);
        }
        match self.missing(id, delivered) {
            _ if matches!(self.fates[id], Fate::CopiedBack) => Some(Outcome::CopiedBack),
            Lanes::NONE => Some(Outcome::Redundant),
            missing => self.emit_copy(edits, id, missing),
        }
    }

    /// Those of the lanes that a copy delivers whose values its destination lacks before it.
    pub(super) fn missing(&self, id: CopyId, delivered: Lanes) -> Lanes {
        self.missing_at(id, delivered, self.copy(id).slot)
    }

    /// The same at any position.
    pub(super) fn missing_at(&self, id: CopyId, delivered: Lanes, at: SlotIndex) -> Lanes {
        let (copy, values) = (self.copy(id), &self.flow.values);
        let vreg = copy.destination.vreg().expect("only a virtual destination is delivered to");
        let write = self.flow.code.access(copy.slot, vreg, true).expect("a copy writes");
        let Some(before) = self.webs.of(vreg).occupancy.at(&self.flow.spans, at) else {
            return delivered;
        };
        let lacks = |&(own, lane): &(usize, usize)| {
            !before.held.has(lane) || before.value(values, lane) != values.get(write.content, own)
        };
        let lanes = delivered.iter().zip(self.place(vreg).lanes.deposit(delivered).iter());
        lanes.filter(lacks).map(|(own, _)| own).collect()
    }

    fn emit_copy(&self, edits: &mut Edits, id: CopyId, missing: Lanes) -> Option<Outcome> {
        let copy = self.copy(id);
        let original = &self.function[copy.inst];
        match &self.fates[id] {
            Fate::Rematerialised(data) => {
                let data = InstData { line: original.line, ..InstData::clone(data) };
                self.emit(edits, Some(copy.inst), self.translated(data, copy.slot));
                Some(Outcome::Rematerialised)
            }
            Fate::Narrowed(_) => self.emit_pieces(edits, id, missing),
            _ => {
                self.keep(edits, copy.inst);
                None
            }
        }
    }

    fn emit_pieces(&self, edits: &mut Edits, id: CopyId, missing: Lanes) -> Option<Outcome> {
        let copy = self.copy(id);
        let pieces = self.pieces(copy, missing);
        let moved = pieces.iter().fold(Lanes::NONE, |all, piece| all | piece.lanes);
        let place = self.place(copy.destination.vreg()?);
        let others =
            self.held_across(place.web, copy.slot) - place.lanes.deposit(copy.to.deposit(moved));
        for (at, piece) in pieces.iter().enumerate() {
            let mut data = self.function[copy.inst].clone();
            data.operands[0] = piece.destination.into();
            data.operands[1] = piece.source.into();
            let mut data = self.translated(data, copy.slot);
            let (to, from) = data.as_copy().expect("a piece of a copy is one");
            let forgets =
                at == 0 && others.is_empty() && !to.subreg.is_whole() && to.reg != from.reg;
            data.operands[0].as_reg_mut()?.flags.set(RegFlags::UNDEF, forgets);
            self.emit(edits, (at == 0).then_some(copy.inst), data);
        }
        (moved.len() < copy.to.len()).then_some(Outcome::Narrowed { lanes: moved })
    }

    fn rewrite_tie(&self, edits: &mut Edits, id: CopyId, user: Inst) -> Option<Outcome> {
        let (copy, at) = (self.copy(id), self.flow.slots.inst(user));
        if !self.is_joined(id) && matches!(self.fates[id], Fate::Rematerialised(_)) {
            let outcome = self.emit_copy(edits, id, copy.to);
            self.keep(edits, user);
            return outcome;
        }
        if !self.is_joined(id) {
            let mut data = self.translated(self.function[copy.inst].clone(), copy.slot);
            data.operands[1] = self.translated_read(&copy.source, at, None).into();
            self.emit(edits, Some(copy.inst), data);
            self.keep(edits, user);
            return None;
        }
        let mut data = self.function[user].clone();
        let tied = data.regs_mut().find(|it| it.tied_to.is_some())?;
        (tied.reg, tied.subreg) = (copy.source.reg, copy.source.subreg);
        let is_straight = self.coincide(copy, &copy.source);
        if !is_straight {
            data = data.commuted(copy.commuted_form(self.function, user))?;
        }
        self.emit(edits, Some(user), self.translated(data, at));
        Some(if is_straight { Outcome::Joined } else { Outcome::Commuted })
    }

    /// Drops an instruction whose one result has no value that anything needs.
    fn vanish(&self, edits: &mut Edits, inst: Inst) {
        let (code, at) = (&self.flow.code, self.flow.slots.inst(inst));
        let write = code.accesses(code.step(at)).last().expect("it has a virtual result");
        let occupancy = &self.webs.of(write.vreg).occupancy;
        if !write.needed_after.is_empty()
            && held(occupancy.at(&self.flow.spans, at.register())).is_empty()
        {
            let result = RegOperand::write(self.place(write.vreg).web);
            let data = InstData::new(Opcode::IMPLICIT_DEF, smallvec![result.into()]);
            self.emit(edits, Some(inst), InstData { line: self.function[inst].line, ..data });
        }
    }

    fn keep(&self, edits: &mut Edits, inst: Inst) {
        let data = &self.function[inst];
        let changes = self.translations(data, self.flow.slots.inst(inst));
        edits.operands.extend(changes.map(|(at, operand)| (inst, at as u16, operand)));
        edits.list.push(inst);
    }

    fn emit(&self, edits: &mut Edits, inst: Option<Inst>, data: InstData) {
        edits.list.push(inst.unwrap_or_else(|| Inst::new(self.function.insts.len() + edits.added)));
        edits.added += usize::from(inst.is_none());
        edits.instructions.push((inst, data));
    }

    fn translated(&self, mut data: InstData, at: SlotIndex) -> InstData {
        let changes: SmallVec<[_; 4]> = self.translations(&data, at).collect();
        changes.into_iter().for_each(|(at, operand)| data.operands[at] = Operand::Reg(operand));
        data
    }

    /// The operands of an instruction at a position that change.
    fn translations<'s>(
        &'s self,
        data: &'s InstData,
        at: SlotIndex,
    ) -> impl Iterator<Item = (usize, RegOperand)> + 's {
        data.indexed_regs().filter_map(move |(position, old)| {
            let new = match old.reg {
                // A forwarded read may come after the one that was the last.
                Reg::Physical(reg) if self.function.machine.is_reserved(reg) => {
                    RegOperand { flags: old.flags - RegFlags::KILLED, ..*old }
                }
                Reg::Physical(_) => *old,
                Reg::Virtual(_) if old.is_def() => self.translated_write(old, at, data),
                Reg::Virtual(_) => self.translated_read(old, at, Some((data, position))),
            };
            (new != *old).then_some((position, new))
        })
    }

    fn translated_write(&self, old: &RegOperand, at: SlotIndex, data: &InstData) -> RegOperand {
        let mut new = self.renamed(*old);
        new.flags -= RegFlags::DEAD | RegFlags::UNDEF;
        if let (Some(web), false) = (new.vreg(), new.subreg.is_whole()) {
            let (target, class) = (self.function.target(), self.webs.webs[web].class);
            let mut others = self.held_across(web, at);
            for result in data.defs().map(|it| self.renamed(*it)).filter(|it| it.reg == new.reg) {
                others -= target.written_lanes(class, result.subreg).unwrap_or_default();
            }
            let mut tied = data.reads().filter(|it| it.tied_to.is_some());
            let is_tied = tied.any(|it| it.vreg().is_some_and(|it| self.place(it).web == web));
            new.flags.set(RegFlags::UNDEF, others.is_empty() && !is_tied);
        }
        new
    }

    /// `user` is the instruction and the operand's position in it, if it may become physical.
    fn translated_read(
        &self,
        old: &RegOperand,
        at: SlotIndex,
        user: Option<(&InstData, usize)>,
    ) -> RegOperand {
        let mut new = self.renamed(*old);
        new.flags -= RegFlags::KILLED;
        let read = old.vreg().and_then(|vreg| self.flow.code.access(at, vreg, false));
        let Some(read) = read.filter(|_| old.is_read() && !old.flags.contains(RegFlags::INTERNAL))
        else {
            return new;
        };
        if self.flow.values.defined(read.content, self.function.lanes(old)).is_empty() {
            return new.with(RegFlags::UNDEF);
        }
        let Some((data, position)) = user.filter(|_| self.forwards_reserved) else { return new };
        let signature = self.function.target().opcode(data.opcode);
        let class = signature.operands.get(position).and_then(|it| it.class);
        let is_free = old.tied_to.is_none() && (class.is_some() || data.opcode == Opcode::COPY);
        match self.reserved_source(at, old, read, class).filter(|_| is_free) {
            Some(reg) => RegOperand { flags: new.flags, ..RegOperand::read(reg) },
            None => new,
        }
    }

    /// The lanes that a web holds both before and after the instruction at a position.
    fn held_across(&self, web: VReg, at: SlotIndex) -> Lanes {
        let (occupancy, spans) = (&self.webs.webs[web].occupancy, &self.flow.spans);
        held(occupancy.at(spans, at)) & held(occupancy.at(spans, at.register()))
    }
}
