//! Dense numbers for the places that one function mentions.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use ralab_mir::{Function, Reg, RegOperand, StackObject, VReg};
use ralab_target::{Class, PReg, Target, Unit};
use smallvec::SmallVec;

/// Somewhere that holds one lane.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place(u32);
entity_impl!(Place, "place");

impl Place {
    /// All memory outside spill slots, as one value.
    pub const MEMORY: Place = Place(0);
}

/// What a place is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Memory,
    Unit(Unit),
    /// A lane of a virtual register. Those past the lanes of its class are its hidden ones.
    Lane(VReg, u16),
    /// The bits of a spill slot from `offset` on. Pieces of different shapes may overlap.
    Slot {
        slot: StackObject,
        offset: u32,
        bits: u32,
    },
}

pub type PlaceList = SmallVec<[Place; 8]>;

/// The places of a register operand.
#[derive(Default)]
pub struct View {
    /// Those that it names, in lane order.
    pub lanes: PlaceList,
    /// Those that a real write to it zeroes.
    pub zeroed: PlaceList,
}

pub struct Places {
    homes: PrimaryMap<Place, Home>,
    units: SecondaryMap<Unit, PackedOption<Place>>,
    allocatable_units: Vec<(Unit, Place)>,
    /// A virtual register's places are consecutive: its first, and how many.
    vregs: SecondaryMap<VReg, (u32, u32)>,
    slots: SecondaryMap<StackObject, PlaceList>,
}

impl Places {
    pub(super) fn new() -> Places {
        Places {
            homes: [Home::Memory].into_iter().collect(),
            units: SecondaryMap::new(),
            allocatable_units: Vec::new(),
            vregs: SecondaryMap::new(),
            slots: SecondaryMap::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.homes.len()
    }

    pub fn home(&self, place: Place) -> Home {
        self.homes[place]
    }

    /// The place of a unit, if the function mentions it.
    pub fn of_unit(&self, unit: Unit) -> Option<Place> {
        self.units[unit].expand()
    }

    pub(super) fn allocatable_units(&self) -> &[(Unit, Place)] {
        &self.allocatable_units
    }

    /// The other pieces of a spill slot that a write to this place spoils.
    pub fn torn_by(&self, place: Place) -> impl Iterator<Item = Place> + '_ {
        let (pieces, start, end) = match self.homes[place] {
            Home::Slot { slot, offset, bits } => (&self.slots[slot][..], offset, offset + bits),
            _ => (&[][..], 0, 0),
        };
        pieces.iter().copied().filter(move |&other| {
            matches!(self.homes[other], Home::Slot { offset, bits, .. }
                if other != place && offset < end && start < offset + bits)
        })
    }

    pub(super) fn unit(&mut self, function: &Function, unit: Unit) -> Place {
        self.units[unit].expand().unwrap_or_else(|| {
            let place = self.homes.push(Home::Unit(unit));
            self.units[unit] = place.into();
            if !function.machine.is_reserved(function.target().unit_owner(unit)) {
                self.allocatable_units.push((unit, place));
            }
            place
        })
    }

    pub(super) fn slot_piece(&mut self, slot: StackObject, offset: u32, bits: u32) -> Place {
        let home = Home::Slot { slot, offset, bits };
        self.slots[slot].iter().copied().find(|&it| self.homes[it] == home).unwrap_or_else(|| {
            let place = self.homes.push(home);
            self.slots[slot].push(place);
            place
        })
    }

    /// All the places of a virtual register, the hidden ones last.
    pub(super) fn of_vreg(
        &mut self,
        function: &Function,
        vreg: VReg,
    ) -> impl Iterator<Item = Place> + use<> {
        if self.vregs[vreg].1 == 0 {
            let (target, class) = (function.target(), function[vreg].class);
            let count = target.class(class).lane_bits.len() + hidden_units(target, class).len();
            self.vregs[vreg] = (self.homes.len() as u32, count as u32);
            self.homes.extend((0..count as u16).map(|lane| Home::Lane(vreg, lane)));
        }
        let (first, count) = self.vregs[vreg];
        (first..first + count).map(Place)
    }

    pub(super) fn view(&mut self, function: &Function, operand: &RegOperand) -> View {
        match operand.reg {
            Reg::Physical(reg) => {
                let target = function.target();
                let mut places = |units: &[Unit]| -> PlaceList {
                    units.iter().map(|&unit| self.unit(function, unit)).collect()
                };
                View { lanes: places(target.units(reg)), zeroed: places(target.zeroed_units(reg)) }
            }
            Reg::Virtual(vreg) => self.virtual_view(function, vreg, operand),
        }
    }

    fn virtual_view(&mut self, function: &Function, vreg: VReg, operand: &RegOperand) -> View {
        let (target, class) = (function.target(), function[vreg].class);
        let count = target.class(class).lane_bits.len();
        let mut all = self.of_vreg(function, vreg);
        if operand.subreg.is_whole() {
            return View { lanes: all.by_ref().take(count).collect(), zeroed: all.collect() };
        }
        let first = self.vregs[vreg].0 as usize;
        let place = |lane: usize| Place::new(first + lane);
        let lanes = function.lanes(operand);
        let mut view = View { lanes: lanes.iter().map(place).collect(), ..View::default() };
        if let Some(model) = model_register(target, class)
            && let Some(part) = target.part(model, lanes)
        {
            let units = target.units(model).iter().take(count).chain(target.zeroed_units(model));
            let lane_of = |unit| units.clone().position(|it| it == unit);
            view.zeroed.extend(target.zeroed_units(part).iter().filter_map(lane_of).map(place));
        }
        view
    }
}

/// The width of each lane of an operand.
pub fn lane_widths(function: &Function, operand: &RegOperand) -> SmallVec<[u32; 8]> {
    let target = function.target();
    match operand.reg {
        Reg::Physical(reg) => target.units(reg).iter().map(|&it| target.unit_bits(it)).collect(),
        Reg::Virtual(vreg) => {
            let bits = &target.class(function[vreg].class).lane_bits;
            function.lanes(operand).iter().map(|lane| bits[lane]).collect()
        }
    }
}

/// A register that stands for its class, whose registers all have one shape.
fn model_register(target: &Target, class: Class) -> Option<PReg> {
    target.class(class).registers.first().copied()
}

fn hidden_units(target: &Target, class: Class) -> &[Unit] {
    model_register(target, class).map_or(&[], |reg| target.zeroed_units(reg))
}
