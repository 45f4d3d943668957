//! Values that need not be carried in a register: those that one instruction can make again, and
//! those that a reserved register holds anyway.

use ralab_live::SlotIndex;
use ralab_mir::{Inst, InstData, Reg, RegFlags, RegOperand};
use ralab_target::{Class, Lanes, PReg};

use super::{Fate, Joiner};
use crate::flow::{Access, CopyData, CopyId, Role, Value};
use crate::scan;

/// An instruction whose result an operand holds, lane for lane. Further lanes are zero.
#[derive(Clone, Copy)]
struct Origin {
    at: SlotIndex,
    inst: Inst,
    width: usize,
}

impl Joiner<'_> {
    /// The instruction that made a copy's value, if it would give that value anywhere. It may be a
    /// copy of a constant register.
    pub fn constant_source(&self, copy: CopyId) -> Option<Inst> {
        self.constant_origin(self.copy(copy)).map(|origin| origin.inst)
    }

    /// Replaces a copy with a new instance of its [`constant_source`](Self::constant_source), and
    /// says whether that was possible. A later join that removes the copy takes precedence.
    pub fn rematerialise(&mut self, id: CopyId) -> bool {
        let copy = self.copy(id).clone();
        // Other values may have moved into the lanes that the copy was not going to write.
        let writes_all = match self.fates[id] {
            Fate::Narrowed(kept) => kept == copy.to,
            Fate::CopiedBack => false,
            Fate::Stays | Fate::Rematerialised(_) => true,
        };
        let Some(origin) = self.constant_origin(&copy).filter(|_| writes_all) else { return false };
        let mut data = self.function.duplicate(origin.inst);
        let target = self.function.target();
        let wanted = target.opcode(data.opcode).operands.first().and_then(|it| it.class);
        let first = data.operands[0].as_reg().filter(|it| it.is_def() && it.vreg().is_some());
        let Some(class) = first.and_then(|it| wanted.or(self.function.operand_class(it))) else {
            return false;
        };
        let mut clobbers = data.defs().filter_map(RegOperand::preg);
        if !clobbers.all(|reg| self.is_dead_after(&copy, reg, None))
            || data.defs().any(RegOperand::is_early_clobber)
        {
            return false;
        }
        drop(clobbers);
        let is_done = match copy.destination.reg {
            Reg::Physical(reg) => self.aim_at_physical(&mut data, &copy, reg, class, origin.width),
            Reg::Virtual(_) => self.aim_at_virtual(&mut data, &copy, class, origin.width),
        };
        if is_done.is_some() {
            self.set_fate(id, Fate::Rematerialised(Box::new(data)));
        }
        is_done.is_some()
    }

    /// Asks that an input which holds a copy of a reserved register, such as a zero register or
    /// the stack pointer, reads that register instead wherever it can.
    pub fn forward_reserved_registers(&mut self) {
        self.forwards_reserved = true;
    }

    /// The reserved register that can stand for an operand, given the class that it must be in.
    pub(super) fn reserved_source(
        &self,
        at: SlotIndex,
        operand: &RegOperand,
        read: &Access,
        wanted: Option<Class>,
    ) -> Option<PReg> {
        let (function, target) = (&*self.function, self.function.target());
        let lanes = function.lanes(operand);
        let origin = self.origin(read, lanes, lanes).filter(|it| it.width >= lanes.len())?;
        let Role::Copy(copy) = self.flow.code.step(origin.at).role else { return None };
        let whole = self.copy(copy).source.preg().filter(|&it| function.machine.is_reserved(it))?;
        let reg = target.part(whole, Lanes::first(lanes.len()))?;
        let is_unchanged = || {
            let slots = (origin.at.number()..at.number()).step_by(SlotIndex::SPACING as usize);
            let mut steps = slots.map(|it| self.flow.code.step(SlotIndex::from_bits(it)).inst);
            (1..=scan::HORIZON).contains(&steps.len())
                && steps.all(|inst| inst.is_some_and(|it| !scan::changes(function, it, reg)))
        };
        let fits = target.class_has(wanted.or_else(|| function.operand_class(operand))?, reg);
        (fits && (target.is_constant(reg) || is_unchanged())).then_some(reg)
    }

    fn constant_origin(&self, copy: &CopyData) -> Option<Origin> {
        let read = self.flow.code.access(copy.accesses_at(), copy.source.vreg()?, false)?;
        let write =
            copy.destination.vreg().and_then(|it| self.flow.code.access(copy.slot, it, true));
        let needed =
            write.map_or(copy.from, |it| copy.from.deposit(copy.to.extract(it.needed_after)));
        let origin = self.origin(read, copy.from, needed)?;
        let data = &self.function[origin.inst];
        let is_alone = data.regs().filter(|it| it.vreg().is_some()).count() == 1;
        let is_constant = match data.as_copy() {
            Some((_, source)) => {
                source.preg().is_some_and(|it| self.function.target().is_constant(it))
            }
            None => self.function.is_rematerialisable(origin.inst),
        };
        (is_alone && is_constant).then_some(origin)
    }

    /// The instruction whose result is in `lanes` of a register that is read, judged by those of
    /// them that are `needed`.
    fn origin(&self, read: &Access, lanes: Lanes, needed: Lanes) -> Option<Origin> {
        let values = &self.flow.values;
        let birth = values.birth(values.get(read.content, needed.iter().next()?))?;
        let agrees = |(rank, lane): (usize, usize)| {
            let value = values.get(read.content, lane);
            !needed.has(lane)
                || value == Value::UNDEFINED
                || value == birth.value(rank).unwrap_or(Value::ZERO)
        };
        let inst = self.flow.code.step(birth.at).inst?;
        let origin = Origin { at: birth.at, inst, width: birth.lanes.len() };
        lanes.iter().enumerate().all(agrees).then_some(origin)
    }

    /// Makes `data`, whose result is of `class`, write the physical destination of a copy.
    fn aim_at_physical(
        &self,
        data: &mut InstData,
        copy: &CopyData,
        destination: PReg,
        class: Class,
        width: usize,
    ) -> Option<()> {
        let target = self.function.target();
        let units = target.units(destination);
        let written = if target.class_has(class, destination) {
            Some(destination).filter(|_| width >= copy.to.len())?
        } else if width < units.len() {
            let part = target.part(destination, Lanes::first(width))?;
            let is_zeroed = units[width..].iter().all(|it| target.zeroed_units(part).contains(it));
            Some(part).filter(|&part| is_zeroed && target.class_has(class, part))?
        } else {
            let mut wider = target.class(class).registers.iter().copied();
            let whole = wider.find(|&it| target.units(it).starts_with(units))?;
            Some(whole).filter(|&it| self.is_dead_after(copy, it, Some(destination)))?
        };
        data.operands[0] = RegOperand::write(written).into();
        if written != destination {
            data.operands.push(RegOperand::write(destination).with(RegFlags::IMPLICIT).into());
        }
        (!self.function.machine.is_reserved(destination)).then_some(())
    }

    /// Makes `data`, whose result is of `class`, write the virtual destination of a copy.
    fn aim_at_virtual(
        &mut self,
        data: &mut InstData,
        copy: &CopyData,
        class: Class,
        width: usize,
    ) -> Option<()> {
        let (function, target) = (&*self.function, self.function.target());
        let vreg = copy.destination.vreg()?;
        let mut result = RegOperand::write(vreg).at(copy.destination.subreg);
        let named = function.lanes(&result);
        if width < named.len() {
            result.subreg =
                target.subreg_of(function[vreg].class, named.deposit(Lanes::first(width)))?;
        }
        let write = self.flow.code.access(copy.accesses_at(), vreg, true)?;
        if width > named.len() || function.written_lanes(&result) != write.written {
            return None;
        }
        let web = self.webs.of(vreg);
        let narrowed = target.matching_subclass(web.class, self.renamed(result).subreg, class)?;
        let keeps_shape = target.lanes(narrowed) == target.lanes(web.class);
        if !keeps_shape || !self.aligner.leaves_room(web.class, narrowed, web.crowd) {
            return None;
        }
        self.webs.webs[self.webs.places[vreg].web].class = narrowed;
        data.operands[0] = result.into();
        Some(())
    }

    fn is_dead_after(&self, copy: &CopyData, reg: PReg, except: Option<PReg>) -> bool {
        let insts = &self.function[copy.block].insts;
        let position = insts.partition_point(|&inst| self.flow.slots.inst(inst) < copy.slot);
        scan::is_dead_after(self.function, copy.block, position, reg, except)
    }
}
