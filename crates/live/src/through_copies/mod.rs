//! Liveness that sees through copies: what each lane of each virtual register must hold.
//!
//! A live interval says that a copy reads all of its source and makes a new value. A coalescer
//! needs to see through that: the copy is about to go, and most copies of tuples carry some lanes
//! that are overwritten next or were never set. So, on the [SSA view](crate::ssa) of the registers:
//!
//! 1. [`needs`] finds the lanes of each value that reach a real use.
//! 2. [`numbers`] says which lanes hold the same bits, through copies and around loops.
//! 3. [`segments`] shrinks each live range to its needed lanes that have a value.

mod needs;
mod numbers;
mod segments;

use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use ralab_mir::{Function, Inst, RegFlags, VReg};
use ralab_target::Lanes;

pub use numbers::{LaneNumbers, ValueNumber, ValueNumbers};
pub use segments::{SegmentStart, ValueSegment, ValueSegments};

use crate::ssa::RegisterValues;
use crate::{Accesses, Cfg, RegAccess, Slot, SlotIndex, SlotIndexes, Value};

/// What an instruction or bundle does to the virtual registers that it writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DefKind {
    /// It makes new values, and stays whatever becomes of them.
    Compute,
    /// It makes one new value from no register, and goes if that is not needed.
    Constant,
    /// It leaves its result undefined.
    Undefine,
    /// It moves lanes, and goes if none of them is needed.
    Copy {
        /// The lanes of the destination's register that get a lane of the source.
        to: Lanes,
        /// The lanes of the source's register that they get.
        from: Lanes,
        /// Whether the destination can stand for the source. If not, its values are new.
        keeps_values: bool,
    },
}

/// One value of a whole register: what one instruction leaves in it, or a join.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ValueDef {
    /// The register.
    pub vreg: VReg,
    /// Where it begins.
    pub at: SlotIndex,
    /// The lanes that the instruction's results name.
    pub named: Lanes,
    /// Those, and the lanes that the machine zeroes with them.
    pub written: Lanes,
    /// The lanes that reach a real use.
    pub needed: Lanes,
    /// Those of them that are not undefined.
    pub held: Lanes,
    /// What the lanes hold.
    pub contents: LaneNumbers,
    /// The value whose other lanes a partial write keeps.
    kept: PackedOption<Value>,
    /// The value that a copy reads.
    source: PackedOption<Value>,
}

impl ValueDef {
    /// Whether it is a join of other values.
    pub fn is_join(&self) -> bool {
        self.at.slot() == Slot::Block
    }
}

type ValueDefs = PrimaryMap<Value, ValueDef>;

/// The values that the virtual registers must hold, lane by lane.
pub struct LiveValues {
    /// The operands that were analysed.
    pub accesses: Accesses,
    /// The numbers of the values in lanes.
    pub numbers: ValueNumbers,
    /// Where each register holds which.
    pub segments: ValueSegments,
    definitions: ValueDefs,
    /// For each access, the value that it reads or writes.
    accessed: Vec<Value>,
    disconnected: Vec<VReg>,
}

/// What the three phases read.
struct Inputs<'a, T> {
    function: &'a Function,
    cfg: &'a Cfg,
    slots: &'a SlotIndexes,
    accesses: &'a Accesses,
    ssa: &'a RegisterValues,
    transfer: T,
}

impl LiveValues {
    /// Analyses a function that has no PHIs. `transfer` is asked about single instructions and the
    /// first of each bundle.
    pub fn compute(
        function: &Function,
        cfg: &Cfg,
        slots: &SlotIndexes,
        accesses: Accesses,
        transfer: impl Fn(Inst) -> DefKind,
    ) -> LiveValues {
        let ssa = RegisterValues::compute(function, cfg, slots, &accesses);
        let transfer = |at| transfer(slots.inst_at(at).expect("an access is in an instruction"));
        let inputs = Inputs { function, cfg, slots, accesses: &accesses, ssa: &ssa, transfer };
        let mut definitions = inputs.definitions();
        let read_lanes = needs::mark(&inputs, &mut definitions);
        let numbers = numbers::assign(&inputs, &mut definitions);
        let segments = segments::shrink(&inputs, &definitions, &read_lanes, &numbers);
        let disconnected = inputs.disconnected(&definitions);
        LiveValues {
            accesses,
            numbers,
            segments,
            definitions,
            accessed: ssa.accessed,
            disconnected,
        }
    }

    /// Every value of every register.
    pub fn definitions(&self) -> impl Iterator<Item = &ValueDef> {
        self.definitions.values()
    }

    /// The registers whose values do not all hang together by lanes that they hold.
    pub fn disconnected(&self) -> &[VReg] {
        &self.disconnected
    }

    /// The accesses of the instruction at a position, each with the value that it reads or writes.
    #[inline]
    pub fn values_at(
        &self,
        slots: &SlotIndexes,
        at: SlotIndex,
    ) -> impl DoubleEndedIterator<Item = (&RegAccess, Value)> {
        let places = self.accesses.places_at(slots, at);
        self.accesses.all[places.clone()].iter().zip(self.accessed[places].iter().copied())
    }

    /// The value of a register that the instruction at a position reads.
    #[inline]
    pub fn read(&self, slots: &SlotIndexes, at: SlotIndex, vreg: VReg) -> Option<&ValueDef> {
        self.find(slots, at, vreg, false)
    }

    /// The value that the instruction at a position writes to a register.
    #[inline]
    pub fn written(&self, slots: &SlotIndexes, at: SlotIndex, vreg: VReg) -> Option<&ValueDef> {
        self.find(slots, at, vreg, true)
    }

    /// The write that made the bits with this number. A join has none, nor has zero.
    #[inline]
    pub fn origin(&self, number: ValueNumber) -> Option<&ValueDef> {
        Some(&self.definitions[number.value()?]).filter(|it| !it.is_join())
    }

    #[inline]
    fn find(
        &self,
        slots: &SlotIndexes,
        at: SlotIndex,
        vreg: VReg,
        is_write: bool,
    ) -> Option<&ValueDef> {
        let is_sought = |it: &(&RegAccess, _)| it.0.vreg == vreg && it.0.is_write() == is_write;
        Some(&self.definitions[self.values_at(slots, at).find(is_sought)?.1])
    }
}

impl std::ops::Index<Value> for LiveValues {
    type Output = ValueDef;

    #[inline]
    fn index(&self, value: Value) -> &ValueDef {
        &self.definitions[value]
    }
}

impl<T> Inputs<'_, T> {
    fn disconnected(&self, definitions: &ValueDefs) -> Vec<VReg> {
        let mut components = self.ssa.components();
        let (mut found, mut first) = (Vec::new(), Value::from_u32(0));
        for (value, data) in definitions {
            if data.vreg != definitions[first].vreg {
                first = value;
            }
            // Such a write is about to get `undef`, which cuts it off from the value before.
            let keeps_nothing = data.kept.is_some() && data.written.contains(data.held);
            if keeps_nothing || components.first_of(value) != first {
                found.push(data.vreg);
            }
        }
        // On a way into a join that brings nothing, another register may come between.
        for &(join, input) in &self.ssa.values.joined {
            let held = input.expand().map_or(Lanes::NONE, |it| definitions[it].held);
            if !held.overlaps(definitions[join].needed) {
                found.push(definitions[join].vreg);
            }
        }
        found
    }

    /// What the operands say of each value.
    fn definitions(&self) -> ValueDefs {
        let blank = |(_, data): (_, &crate::ValueData)| ValueDef {
            vreg: data.vreg,
            at: data.def,
            named: Lanes::NONE,
            written: Lanes::NONE,
            needed: Lanes::NONE,
            held: Lanes::NONE,
            contents: LaneNumbers::UNDEFINED,
            kept: None.into(),
            source: None.into(),
        };
        let mut definitions: ValueDefs = self.ssa.values.iter().map(blank).collect();
        for (access, &value) in self.accesses.all.iter().zip(&self.ssa.accessed) {
            if !access.is_write() {
                continue;
            }
            let definition = &mut definitions[value];
            let is_first_result = definition.written.is_empty();
            if access.subreg.is_whole() {
                let all = self.ssa.values[value].lanes;
                (definition.named, definition.written, definition.kept) = (all, all, None.into());
                continue;
            }
            definition.named |= access.named_lanes(self.function);
            definition.written |= access.touched_lanes(self.function);
            // One `undef` among an instruction's results is enough to end the other lanes.
            if access.flags.contains(RegFlags::UNDEF) {
                definition.kept = None.into();
            } else if is_first_result {
                definition.kept = self.ssa.replaced[value.as_u32() as usize];
            }
        }
        definitions
    }
}
