//! Dense numbers for the places that one function mentions.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use ralab_mir::{Function, Reg, RegOperand, StackObject, VReg};
use ralab_target::{Class, Lanes, PReg, SubReg, Target, Unit};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::PoolRange;

/// Somewhere that holds one lane.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place(u32);
entity_impl!(Place, "place");

/// What a place is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Unit(Unit),
    /// A lane of a virtual register. Those past the lanes of its class are its hidden ones.
    Lane(VReg, u16),
    /// The bits of a spill slot from `offset` on. Pieces of different shapes may overlap.
    Slot {
        slot: StackObject,
        offset: u32,
        bits: u32,
    },
    /// A lane of the [vector length](super::lengths) that was asked for, or that was granted.
    Length,
}

/// The places of a register operand, as lists for [`Places::list`].
#[derive(Clone, Copy)]
pub struct View {
    /// Those that it names, in lane order.
    pub lanes: PoolRange,
    /// Those that a real write to it zeroes.
    pub zeroed: PoolRange,
}

pub struct Places {
    homes: PrimaryMap<Place, Home>,
    units: SecondaryMap<Unit, PackedOption<Place>>,
    allocatable_units: Vec<(Unit, Place)>,
    lists: Vec<Place>,
    vregs: SecondaryMap<VReg, Option<View>>,
    pregs: FxHashMap<PReg, View>,
    parts: FxHashMap<(VReg, SubReg), View>,
    slots: SecondaryMap<StackObject, SmallVec<[Place; 8]>>,
    has_overlaps: bool,
    lengths: Vec<Place>,
}

impl Places {
    pub(super) fn new() -> Places {
        Places {
            homes: PrimaryMap::new(),
            units: SecondaryMap::new(),
            allocatable_units: Vec::new(),
            lists: Vec::new(),
            vregs: SecondaryMap::new(),
            pregs: FxHashMap::default(),
            parts: FxHashMap::default(),
            slots: SecondaryMap::new(),
            has_overlaps: false,
            lengths: Vec::new(),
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

    /// All the pieces of spill slots.
    pub(super) fn of_slots(&self) -> impl Iterator<Item = Place> + '_ {
        self.slots.values().flatten().copied()
    }

    /// Whether a write to any place spoils another.
    pub fn has_overlaps(&self) -> bool {
        self.has_overlaps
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
            self.has_overlaps = self.has_overlaps || self.torn_by(place).next().is_some();
            place
        })
    }

    pub(super) fn length(&mut self, lane: usize) -> Place {
        while self.lengths.len() <= lane {
            self.lengths.push(self.homes.push(Home::Length));
        }
        self.lengths[lane]
    }

    pub(super) fn has_vregs(&self) -> bool {
        !self.vregs.is_empty()
    }

    #[inline]
    pub(super) fn list(&self, list: PoolRange) -> &[Place] {
        &self.lists[list.range()]
    }

    #[inline]
    pub(super) fn view(&mut self, function: &Function, operand: &RegOperand) -> View {
        match operand.reg {
            Reg::Physical(reg) => self.physical_view(function, reg),
            Reg::Virtual(vreg) if operand.subreg.is_whole() => self.whole_view(function, vreg),
            Reg::Virtual(vreg) => {
                self.parts.get(&(vreg, operand.subreg)).copied().unwrap_or_else(|| {
                    let view = self.part_view(function, vreg, function.lanes(operand));
                    self.parts.insert((vreg, operand.subreg), view);
                    view
                })
            }
        }
    }

    /// The view of the lists from `start` on, of which `lanes` places are named.
    fn view_from(&self, start: usize, lanes: usize) -> View {
        let middle = start + lanes;
        View {
            lanes: PoolRange::new(start..middle),
            zeroed: PoolRange::new(middle..self.lists.len()),
        }
    }

    fn physical_view(&mut self, function: &Function, reg: PReg) -> View {
        self.pregs.get(&reg).copied().unwrap_or_else(|| {
            let (target, start) = (function.target(), self.lists.len());
            for &unit in target.units(reg).iter().chain(target.zeroed_units(reg)) {
                let place = self.unit(function, unit);
                self.lists.push(place);
            }
            let view = self.view_from(start, target.units(reg).len());
            self.pregs.insert(reg, view);
            view
        })
    }

    fn whole_view(&mut self, function: &Function, vreg: VReg) -> View {
        self.vregs[vreg].unwrap_or_else(|| {
            let (target, class, start) =
                (function.target(), function[vreg].class, self.lists.len());
            let lanes = target.class(class).lane_bits.len();
            let hidden =
                model_register(target, class).map_or(0, |it| target.zeroed_units(it).len());
            let homes = (0..lanes + hidden).map(|lane| Home::Lane(vreg, lane as u16));
            self.lists.extend(homes.map(|home| self.homes.push(home)));
            let view = self.view_from(start, lanes);
            self.vregs[vreg] = Some(view);
            view
        })
    }

    fn part_view(&mut self, function: &Function, vreg: VReg, lanes: Lanes) -> View {
        let (target, class) = (function.target(), function[vreg].class);
        let (whole, start) = (self.whole_view(function, vreg).lanes.range(), self.lists.len());
        lanes.iter().for_each(|lane| self.lists.push(self.lists[whole.start + lane]));
        if let Some(model) = model_register(target, class)
            && let Some(part) = target.part(model, lanes)
        {
            let units =
                target.units(model).iter().take(whole.len()).chain(target.zeroed_units(model));
            let lane_of = |unit| units.clone().position(|it| it == unit);
            for lane in target.zeroed_units(part).iter().filter_map(lane_of) {
                self.lists.push(self.lists[whole.start + lane]);
            }
        }
        self.view_from(start, lanes.len())
    }
}

/// The width of each lane of an operand.
pub fn lane_widths(function: &Function, operand: &RegOperand) -> SmallVec<[u32; 8]> {
    let target = function.target();
    match operand.reg {
        Reg::Physical(reg) => target.units(reg).iter().map(|&it| target.unit_bits(it)).collect(),
        Reg::Virtual(vreg) => {
            let bits = &target.class(function[vreg].class).lane_bits;
            if operand.subreg.is_whole() {
                return SmallVec::from_slice(bits);
            }
            function.lanes(operand).iter().map(|lane| bits[lane]).collect()
        }
    }
}

/// A register that stands for its class, whose registers all have one shape.
fn model_register(target: &Target, class: Class) -> Option<PReg> {
    target.class(class).registers.first().copied()
}
