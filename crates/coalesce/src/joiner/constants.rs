//! Values that need not be carried in a register: those that one instruction can make again, and
//! those that a reserved register holds anyway.

use ralab_live::{SlotIndex, ValueDef, ValueNumber};
use ralab_mir::{Inst, InstData, Reg, RegFlags, RegOperand};
use ralab_target::{Class, Lanes, OpcodeFlags, PReg};

use super::{Fallback, Joiner};
use crate::copies::{CopyData, CopyId, CopyRole};
use crate::{Optimisation, scan};

/// An instruction whose result an operand holds, lane for lane. Further lanes are zero.
#[derive(Clone, Copy)]
struct Producer {
    inst: Inst,
    width: usize,
}

impl Joiner<'_> {
    /// The instruction that made a copy's value, if it would give that value anywhere. It may be a
    /// copy of a constant register.
    pub fn constant_source(&self, copy: CopyId) -> Option<Inst> {
        self.constant_origin(self.copy(copy), |_| true).map(|origin| origin.inst)
    }

    /// The [`constant_source`](Self::constant_source), if repeating it costs no more than a move.
    pub fn cheap_source(&self, copy: CopyId) -> Option<Inst> {
        let is_cheap = |inst| self.function.flags(inst).contains(OpcodeFlags::CHEAP);
        self.constant_origin(self.copy(copy), is_cheap).map(|origin| origin.inst)
    }

    /// Replaces a copy with a new instance of its [`constant_source`](Self::constant_source), and
    /// says whether that was possible. A later join that removes the copy takes precedence.
    pub fn rematerialise(&mut self, id: CopyId) -> bool {
        let copy = self.copy(id).clone();
        // Other values may have moved into the lanes that the copy was not going to write.
        let writes_all = match self.fallbacks[id] {
            Fallback::Narrowed(kept) => kept == copy.to,
            Fallback::CopiedBack => false,
            Fallback::None | Fallback::Rematerialised(_) => true,
        };
        let is_allowed = writes_all && !self.switches.is_off(Optimisation::Rematerialise);
        let Some(origin) = self.constant_origin(&copy, |_| is_allowed) else { return false };
        let mut data = self.function.duplicate(origin.inst);
        let target = self.function.target();
        let wanted = target.opcode(data.opcode).operands.first().and_then(|it| it.class);
        let first = data.operands[0].as_reg().filter(|it| it.is_def() && it.vreg().is_some());
        let Some(class) = first.and_then(|it| wanted.or(self.function.operand_class(it))) else {
            return false;
        };
        // The instruction may write the flags, which the copy did not.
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
            self.set_fallback(id, Fallback::Rematerialised(Box::new(data)));
        }
        is_done.is_some()
    }

    /// The reserved register that can stand for an operand, given the class that it must be in.
    pub(super) fn reserved_source(
        &self,
        at: SlotIndex,
        operand: &RegOperand,
        read: &ValueDef,
        wanted: Option<Class>,
    ) -> Option<PReg> {
        let (function, target) = (&*self.function, self.function.target());
        let lanes = function.lanes(operand);
        let origin =
            self.origin(read, lanes, lanes, |_| true).filter(|it| it.width >= lanes.len())?;
        let CopyRole::Copy(copy) = self.analysis.roles[origin.inst] else { return None };
        let whole = self.copy(copy).source.preg().filter(|&it| function.machine.is_reserved(it))?;
        let reg = target.part(whole, Lanes::first(lanes.len()))?;
        let is_unchanged = || {
            let earlier = self.analysis.before(function, at).take(scan::HORIZON);
            let mut unchanged = earlier.take_while(|&it| !scan::changes(function, it, reg));
            unchanged.any(|it| it == origin.inst)
        };
        let fits = target.class_has(wanted.or_else(|| function.operand_class(operand))?, reg);
        (fits && (target.is_constant(reg) || is_unchanged())).then_some(reg)
    }

    fn constant_origin(
        &self,
        copy: &CopyData,
        is_wanted: impl Fn(Inst) -> bool,
    ) -> Option<Producer> {
        let live = &self.analysis.live;
        let landed = copy.written.expand().map_or(copy.to, |it| live[it].needed);
        let needed = copy.from.deposit(copy.to.extract(landed));
        let origin = self.origin(&live[copy.read.expand()?], copy.from, needed, is_wanted)?;
        let data = &self.function[origin.inst];
        let is_alone = data.regs().filter(|it| it.vreg().is_some()).count() == 1;
        let is_constant = match data.as_copy() {
            Some((_, source)) => {
                source.preg().is_some_and(|it| self.function.target().is_constant(it))
            }
            None => self.function.is_rematerialisable(origin.inst),
        };
        (is_alone && is_constant && !self.function.is_annotated(origin.inst)).then_some(origin)
    }

    /// The instruction whose result is in `lanes` of a register that is read, judged by those of
    /// them that are `needed`.
    fn origin(
        &self,
        read: &ValueDef,
        lanes: Lanes,
        needed: Lanes,
        is_wanted: impl Fn(Inst) -> bool,
    ) -> Option<Producer> {
        let values = &self.analysis.live.numbers;
        let first = values.get(read.contents, needed.iter().next()?);
        let write = self.analysis.live.origin(first)?;
        let inst = self.analysis.slots.inst_at(write.at).filter(|&it| is_wanted(it))?;
        let made = match self.analysis.roles[inst] {
            CopyRole::Copy(copy) => self.copy(copy).to,
            _ => write.named,
        };
        let agrees = |(rank, lane): (usize, usize)| {
            let value = values.get(read.contents, lane);
            !needed.has(lane)
                || value == ValueNumber::UNDEFINED
                || value == made.iter().nth(rank).map_or(ValueNumber::ZERO, |it| first.in_lane(it))
        };
        let origin = Producer { inst, width: made.len() };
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
            // A narrower result will do if the machine zeroes the rest, as `MOV32r0` does for `$rax`.
            let part = target.part(destination, Lanes::first(width))?;
            let is_zeroed = units[width..].iter().all(|it| target.zeroed_units(part).contains(it));
            Some(part).filter(|&part| is_zeroed && target.class_has(class, part))?
        } else {
            // A wider one will do if nothing is live in the rest of its register.
            let mut wider = target.class(class).registers.iter().copied();
            let whole = wider.find(|&it| target.units(it).starts_with(units))?;
            Some(whole).filter(|&it| self.is_dead_after(copy, it, Some(destination)))?
        };
        data.operands[0] = RegOperand::write(written).into();
        // LLVM's liveness must still see the whole destination defined.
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
        let write = self.analysis.written(copy.accesses_at, vreg)?;
        if width > named.len() || function.written_lanes(&result) != write.written {
            return None;
        }
        let web = self.webs.of(vreg);
        // The web takes on the instruction's constraint, which the copy had kept from it.
        let narrowed = target.matching_subclass(web.class, self.renamed(result).subreg, class)?;
        let keeps_shape = target.lanes(narrowed) == target.lanes(web.class);
        if !keeps_shape || !self.aligner.leaves_room(web.class, narrowed, web.max_operands) {
            return None;
        }
        self.webs.webs[self.webs.places[vreg].web].class = narrowed;
        data.operands[0] = result.into();
        Some(())
    }

    fn is_dead_after(&self, copy: &CopyData, reg: PReg, except: Option<PReg>) -> bool {
        let insts = &self.function[copy.block].insts;
        let position = insts.partition_point(|&inst| self.analysis.slots.inst(inst) < copy.slot);
        scan::is_dead_after(self.function, copy.block, position, reg, except)
    }
}
