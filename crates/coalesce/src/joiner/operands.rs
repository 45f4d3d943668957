//! Operands as they are written once each register has its place in a web.
//!
//! Besides renaming, this keeps two rules of LLVM's verifier:
//!
//! * A partial write has `undef` exactly when the web holds nothing else across it and no tied
//!   input reads the web. Without it, llc takes `%w.sub_32bit = MOV32rr %w.sub_32bit` for an idle
//!   copy and drops the zero extension.
//! * An input none of whose lanes has a value has `undef`.

use cranelift_entity::EntitySet;
use ralab_live::{SlotIndex, ValueDef};
use ralab_mir::{InstData, Reg, RegFlags, RegOperand, VReg};
use ralab_target::{Lanes, Opcode};

use super::Joiner;
use crate::Optimisation;

pub(super) struct Translator<'a> {
    joiner: &'a Joiner<'a>,
    /// The registers whose reads may be undefined or forwarded. The others' are only renamed.
    special: EntitySet<VReg>,
}

impl<'a> Translator<'a> {
    pub fn new(joiner: &'a Joiner<'a>) -> Translator<'a> {
        let (analysis, machine) = (&joiner.analysis, joiner.function.machine);
        let live = &analysis.live;
        let mut reserved = EntitySet::new();
        if joiner.switches.is_on(Optimisation::Forward) {
            let copies = analysis.copies.values();
            let copies =
                copies.filter(|it| it.source.preg().is_some_and(|it| machine.is_reserved(it)));
            reserved.extend(copies.filter_map(|it| it.written.expand()));
        }
        let may_forward = |it: &ValueDef| {
            let mut origins =
                it.held.iter().filter_map(|lane| live.numbers.get(it.contents, lane).value());
            !reserved.is_empty() && origins.any(|origin| reserved.contains(origin))
        };
        let mut special = EntitySet::with_capacity(joiner.function.vregs.len());
        let doubtful = live.definitions().filter(|it| it.held != it.needed || may_forward(it));
        special.extend(doubtful.map(|it| it.vreg));
        Translator { joiner, special }
    }

    /// An operand of `data`, which stands at a position.
    #[inline]
    pub fn operand(
        &self,
        data: &InstData,
        position: usize,
        old: &RegOperand,
        at: SlotIndex,
    ) -> RegOperand {
        match old.reg {
            // A forwarded read may come after the one that was the last.
            Reg::Physical(reg)
                if old.flags.contains(RegFlags::KILLED)
                    && self.joiner.function.machine.is_reserved(reg) =>
            {
                RegOperand { flags: old.flags - RegFlags::KILLED, ..*old }
            }
            Reg::Physical(_) => *old,
            Reg::Virtual(_) if old.is_def() => self.write(old, at, data),
            Reg::Virtual(_) => self.read(old, at, Some((data, position))),
        }
    }

    /// `user` is the instruction and the operand's position in it, if it may become physical.
    #[inline]
    pub fn read(
        &self,
        old: &RegOperand,
        at: SlotIndex,
        user: Option<(&InstData, usize)>,
    ) -> RegOperand {
        let mut new = self.joiner.renamed(*old);
        new.flags -= RegFlags::KILLED;
        let is_outer = old.is_read() && !old.flags.contains(RegFlags::INTERNAL);
        match old.vreg() {
            Some(vreg) if is_outer && self.special.contains(vreg) => {
                self.special_read(old, vreg, new, at, user).unwrap_or(new)
            }
            _ => new,
        }
    }

    fn special_read(
        &self,
        old: &RegOperand,
        vreg: VReg,
        new: RegOperand,
        at: SlotIndex,
        user: Option<(&InstData, usize)>,
    ) -> Option<RegOperand> {
        let (joiner, function) = (self.joiner, &*self.joiner.function);
        let read = joiner.analysis.read(at, vreg)?;
        if !read.held.overlaps(function.lanes(old)) {
            return Some(new.with(RegFlags::UNDEF));
        }
        let (data, position) = user.filter(|_| joiner.switches.is_on(Optimisation::Forward))?;
        let signature = function.target().opcode(data.opcode);
        let class = signature.operands.get(position).and_then(|it| it.class);
        // Only an operand with a known class is known to take a physical register.
        let is_free = old.tied_to.is_none() && (class.is_some() || data.opcode == Opcode::COPY);
        let reg = joiner.reserved_source(at, old, read, class).filter(|_| is_free)?;
        Some(RegOperand { flags: new.flags, ..RegOperand::read(reg) })
    }

    #[inline]
    fn write(&self, old: &RegOperand, at: SlotIndex, data: &InstData) -> RegOperand {
        let mut new = self.joiner.renamed(*old);
        new.flags -= RegFlags::DEAD | RegFlags::UNDEF;
        if let (Some(web), false) = (new.vreg(), new.subreg.is_whole()) {
            new.flags.set(RegFlags::UNDEF, self.ends_other_lanes(web, at, data));
        }
        new
    }

    fn ends_other_lanes(&self, web: VReg, at: SlotIndex, data: &InstData) -> bool {
        let joiner = self.joiner;
        let (target, class) = (joiner.function.target(), joiner.class(web));
        let mut others = joiner.held_across(web, at);
        if !others.is_empty() {
            for result in
                data.defs().map(|it| joiner.renamed(*it)).filter(|it| it.vreg() == Some(web))
            {
                others -= target.written_lanes(class, result.subreg).unwrap_or_default();
            }
        }
        let mut tied = data.reads().filter(|it| it.tied_to.is_some());
        others.is_empty() && !tied.any(|it| it.vreg().is_some_and(|it| joiner.place(it).web == web))
    }
}

impl Joiner<'_> {
    /// The lanes that a web holds both before and after the instruction at a position.
    pub(super) fn held_across(&self, web: VReg, at: SlotIndex) -> Lanes {
        self.held_at(web, at) & self.held_at(web, at.register())
    }
}
