//! Dense numbers for everything in one function that can hold a lane.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use ralab_mir::{Function, Reg, RegOperand, StackObject, VReg};
use ralab_target::{Class, Lanes, SubReg, Unit};
use smallvec::SmallVec;

/// The location of one lane.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Loc(u32);
entity_impl!(Loc, "loc");

impl Loc {
    /// A lane of BEFORE that always holds zero, so that AFTER's zeroed lanes are remembered from
    /// the write that made them to the `SUBREG_TO_REG` that relies on them.
    pub const ZERO: Loc = Loc(0);

    pub fn of_unit(unit: Unit) -> Loc {
        Loc::new(1 + unit.index())
    }
}

pub type LocList = SmallVec<[Loc; 8]>;

/// What a location is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Zero,
    Unit(Unit),
    Lane(VReg, usize),
    /// The bits of a spill slot from this one on. Pieces of different widths may overlap.
    Slot(StackObject, u32),
    /// A lane of the variable with this number.
    Variable(usize),
}

/// The locations that a register operand names, and those that a write to it zeroes.
pub struct View {
    pub lanes: LocList,
    pub zeroed: LocList,
}

pub struct Locs<'f> {
    function: &'f Function,
    /// Each with its width in bits.
    homes: PrimaryMap<Loc, (Home, u32)>,
    first_lanes: PrimaryMap<VReg, Loc>,
    pieces: SecondaryMap<StackObject, LocList>,
}

impl<'f> Locs<'f> {
    pub fn new(function: &'f Function) -> Locs<'f> {
        let target = function.target();
        let mut homes = PrimaryMap::new();
        homes.push((Home::Zero, 0));
        for unit in (0..target.unit_count()).map(Unit::new) {
            homes.push((Home::Unit(unit), target.unit_bits(unit)));
        }
        let mut first_lanes = PrimaryMap::with_capacity(function.vregs.len());
        for (vreg, data) in function.vregs.iter() {
            first_lanes.push(homes.next_key());
            for (lane, &bits) in target.class(data.class).lane_bits.iter().enumerate() {
                homes.push((Home::Lane(vreg, lane), bits));
            }
        }
        Locs { function, homes, first_lanes, pieces: SecondaryMap::new() }
    }

    pub fn len(&self) -> usize {
        self.homes.len()
    }

    pub fn home(&self, loc: Loc) -> Home {
        self.homes[loc].0
    }

    pub fn bits(&self, loc: Loc) -> u32 {
        self.homes[loc].1
    }

    pub fn add_variable(&mut self, variable: usize, lanes: usize) -> LocList {
        (0..lanes).map(|_| self.homes.push((Home::Variable(variable), 0))).collect()
    }

    pub fn piece(&self, slot: StackObject, start: u32, bits: u32) -> Option<Loc> {
        let home = (Home::Slot(slot, start), bits);
        self.pieces[slot].iter().copied().find(|&loc| self.homes[loc] == home)
    }

    pub fn add_piece(&mut self, slot: StackObject, start: u32, bits: u32) -> Loc {
        self.piece(slot, start, bits).unwrap_or_else(|| {
            let loc = self.homes.push((Home::Slot(slot, start), bits));
            self.pieces[slot].push(loc);
            loc
        })
    }

    /// The pieces of a slot that have any of these bits.
    pub fn pieces_in(&self, slot: StackObject, bits: Range<u32>) -> impl Iterator<Item = Loc> {
        self.pieces[slot].iter().copied().filter(move |&loc| {
            matches!(self.homes[loc], (Home::Slot(_, start), width)
                if start < bits.end && bits.start < start + width)
        })
    }

    /// Some lanes of a register.
    pub fn lanes(&self, reg: Reg, lanes: Lanes) -> LocList {
        let loc = |lane| match reg {
            Reg::Virtual(vreg) => Loc::new(self.first_lanes[vreg].index() + lane),
            Reg::Physical(preg) => Loc::of_unit(self.function.target().units(preg)[lane]),
        };
        lanes.iter().map(loc).collect()
    }

    pub fn whole(&self, reg: Reg) -> LocList {
        self.lanes(reg, self.function.all_lanes(reg))
    }

    pub fn view(&self, operand: &RegOperand) -> View {
        let named = self.function.lanes(operand);
        let zeroed = match operand.reg {
            Reg::Virtual(_) => {
                self.lanes(operand.reg, self.function.written_lanes(operand) - named)
            }
            Reg::Physical(preg) => {
                let units = self.function.target().zeroed_units(preg);
                units.iter().copied().map(Loc::of_unit).collect()
            }
        };
        View { lanes: self.lanes(operand.reg, named), zeroed }
    }

    /// The part of an operand that an index picks, if it has one.
    pub fn part(&self, operand: &RegOperand, index: SubReg) -> Option<View> {
        let target = self.function.target();
        // Lowering has yet to narrow the class to the registers that have the index.
        let class = target.subclass_with(self.function.operand_class(operand)?, index)?;
        let named = target.subreg_lanes(class, index)?;
        let zeroed = target.written_lanes(class, index)? - named;
        let within = |lanes| self.lanes(operand.reg, self.function.lanes(operand).deposit(lanes));
        Some(View { lanes: within(named), zeroed: within(zeroed) })
    }
}

/// The class of the part of a register that an operand names. No class has the low halves of all
/// of x86's `gr64`, because of `$rip`, so there the first register speaks for the others.
pub fn operand_class(function: &Function, operand: &RegOperand) -> Option<Class> {
    function.operand_class(operand).or_else(|| {
        let (target, class) = (function.target(), function[operand.vreg()?].class);
        let first = *target.class(class).registers.first()?;
        let part = target.class_of(target.subregister(class, first, operand.subreg)?)?;
        Some(target.class(part).inflates_to)
    })
}
