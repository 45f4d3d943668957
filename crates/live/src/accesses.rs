//! The reads and writes of virtual registers, listed once and indexed both ways.
//!
//! Every analysis of virtual registers starts from this table and does not look at the
//! instructions again.

use std::ops::Range;
use std::sync::Arc;

use ralab_mir::{Function, Inst, RegFlags, RegOperand, VReg};
use ralab_target::{Lanes, SubReg};

use crate::graph::Lists;
use crate::regions::Regions;
use crate::walk::{self, Moment, Visitor};
use crate::{FixedIntervals, Slot, SlotIndex, SlotIndexes, fixed};

/// An operand that writes a virtual register, or reads a value that it had before the instruction.
#[derive(Clone, Copy, Debug)]
pub struct RegAccess {
    pub(crate) at: Moment,
    /// The register.
    pub vreg: VReg,
    /// The part of it that is named.
    pub subreg: SubReg,
    /// The operand's flags.
    pub flags: RegFlags,
}

impl RegAccess {
    /// Where the read ends or the write begins.
    pub fn index(&self) -> SlotIndex {
        self.at.index
    }

    /// Whether it is a result.
    pub fn is_write(&self) -> bool {
        self.flags.contains(RegFlags::DEF)
    }

    /// Whether it is a write that leaves the rest of the register as it was.
    pub fn is_partial_write(&self) -> bool {
        self.is_write() && !self.subreg.is_whole() && !self.flags.contains(RegFlags::UNDEF)
    }

    /// The lanes that the operand names.
    #[inline]
    pub fn named_lanes(&self, function: &Function) -> Lanes {
        function.lanes(&RegOperand::read(self.vreg).at(self.subreg))
    }

    /// Those, and for a write the lanes that the machine zeroes with them.
    #[inline]
    pub fn touched_lanes(&self, function: &Function) -> Lanes {
        match self.is_write() {
            true => function.written_lanes(&RegOperand::write(self.vreg).at(self.subreg)),
            false => self.named_lanes(function),
        }
    }

    /// A position at which the register holds the value that is read or written.
    pub(crate) fn value_position(&self) -> SlotIndex {
        match self.at.index.slot() {
            _ if self.is_write() => self.at.index,
            // The input of a PHI is read at the end of a block, which is outside it.
            Slot::Block => self.at.index.previous(),
            _ => self.at.index.base(),
        }
    }
}

/// The accesses of a function, by instruction and by register.
#[derive(Clone, Debug)]
pub struct Accesses {
    pub(crate) regions: Arc<Regions>,
    /// In layout order, with an instruction's reads before its writes.
    pub(crate) all: Vec<RegAccess>,
    /// For each rank of the slot indexes, the place in `all` of its first access; then the end.
    starts: Vec<u32>,
    by_register: Lists<u32>,
}

impl Accesses {
    /// Lists the operands as they are.
    pub fn compute(function: &Function, slots: &SlotIndexes) -> Accesses {
        Accesses::viewed(function, slots, |_, operand| Some(*operand))
    }

    /// Lists the operands as `view` replaces them, without those for which it gives `None`.
    pub fn viewed(
        function: &Function,
        slots: &SlotIndexes,
        view: impl Fn(Inst, &RegOperand) -> Option<RegOperand>,
    ) -> Accesses {
        let regions = Regions::new(function, slots);
        let mut collector = AccessCollector::new(function, slots, view);
        walk::visit(function, slots, &regions, &mut collector);
        collector.finish(function, regions)
    }

    /// Also finds where physical registers are live, in the same pass over the code.
    pub fn with_fixed(function: &Function, slots: &SlotIndexes) -> (Accesses, FixedIntervals) {
        let regions = Regions::new(function, slots);
        let own = AccessCollector::new(function, slots, |_, operand: &RegOperand| Some(*operand));
        let mut both = (own, fixed::CellCollector::new(function));
        walk::visit(function, slots, &regions, &mut both);
        let fixed = both.1.finish(&regions);
        (both.0.finish(function, regions), fixed)
    }

    /// Every access, in layout order, with an instruction's reads before its writes.
    pub fn all(&self) -> &[RegAccess] {
        &self.all
    }

    /// The accesses to a register, in the same order.
    #[inline]
    pub fn of(&self, vreg: VReg) -> impl ExactSizeIterator<Item = &RegAccess> + Clone {
        self.places_of(vreg).iter().map(|&place| &self.all[place as usize])
    }

    /// The accesses of the instruction or bundle at a position.
    #[inline]
    pub fn at(&self, slots: &SlotIndexes, index: SlotIndex) -> &[RegAccess] {
        &self.all[self.places_at(slots, index)]
    }

    /// Where a register's accesses are in `all`.
    #[inline]
    pub(crate) fn places_of(&self, vreg: VReg) -> &[u32] {
        self.by_register.get(vreg.as_u32())
    }

    #[inline]
    pub(crate) fn places_at(&self, slots: &SlotIndexes, index: SlotIndex) -> Range<usize> {
        let rank = slots.rank(index);
        self.starts[rank] as usize..self.starts[rank + 1] as usize
    }

    pub(crate) fn places_in(&self, slots: &SlotIndexes, block: ralab_mir::Block) -> Range<usize> {
        let first_from = |index| self.starts[slots.rank(index)] as usize;
        first_from(slots.block(block).start)..first_from(slots.block(block).end)
    }
}

struct AccessCollector<'a, View> {
    slots: &'a SlotIndexes,
    view: View,
    all: Vec<RegAccess>,
    starts: Vec<u32>,
}

impl<'a, View> AccessCollector<'a, View> {
    fn new(function: &Function, slots: &'a SlotIndexes, view: View) -> Self {
        let starts = Vec::with_capacity(slots.rank(slots.end()) + 1);
        AccessCollector { slots, view, all: Vec::with_capacity(2 * function.insts.len()), starts }
    }

    /// Notes that what comes next belongs to this position or a later one.
    #[inline]
    fn reach(&mut self, index: SlotIndex) {
        while self.starts.len() <= self.slots.rank(index) {
            self.starts.push(self.all.len() as u32);
        }
    }

    fn finish(mut self, function: &Function, regions: Regions) -> Accesses {
        self.reach(self.slots.end());
        let AccessCollector { all, starts, .. } = self;
        let places = all.iter().enumerate().map(|(place, it)| (it.vreg.as_u32(), place as u32));
        let by_register = Lists::group(function.vregs.len(), places);
        Accesses { regions: Arc::new(regions), all, starts, by_register }
    }
}

impl<View: Fn(Inst, &RegOperand) -> Option<RegOperand>> Visitor for AccessCollector<'_, View> {
    #[inline]
    fn inst(&mut self, index: SlotIndex) {
        self.reach(index);
    }

    #[inline]
    fn operand(&mut self, inst: Inst, operand: &RegOperand, at: Moment) {
        if operand.vreg().is_some()
            && let Some(operand) = (self.view)(inst, operand)
            && let Some(vreg) = operand.vreg()
        {
            self.all.push(RegAccess { at, vreg, subreg: operand.subreg, flags: operand.flags });
        }
    }
}
