//! Register classes, subregister indices and banks, and the algebra of class constraints.
//!
//! One class is a *subclass* of another when its registers are among the other's and it is at
//! least as wide. Relations between classes are worked out from their members on first use.

mod load;

use std::cmp::Reverse;
use std::sync::{OnceLock, RwLock};

use bitvec::prelude::*;
use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;

use crate::registers::lanes_among;
use crate::{Bank, Class, Lanes, Named, PReg, SubReg, Target};

/// What is known of a register class.
pub struct ClassData {
    /// Its registers, reserved ones included. [`Machine::order`](crate::Machine::order) has those
    /// that can be allocated.
    pub registers: Vec<PReg>,
    /// The width of each lane.
    pub lane_bits: Vec<u32>,
    /// The machine moves that one copy expands to.
    pub moves: u32,
    /// How many registers a value counts as when it is spilled: more than one for a tuple.
    pub parts: u32,
    /// Whether virtual registers can have this class.
    pub allocatable: bool,
    /// The largest superclass that a value may move to when no operand needs this class.
    pub inflates_to: Class,
    /// The bank that its registers take room in.
    pub bank: Option<Bank>,
    /// LLVM's lane mask for the class, if LLVM would keep subranges for it.
    pub llvm_mask: Option<u64>,
    pub(crate) order: Vec<PReg>,
    layout: usize,
    members: OnceLock<BitVec>,
    subclasses: OnceLock<BitVec>,
    elements: OnceLock<Vec<Lanes>>,
    /// For each entry of its layout.
    part_facts: Vec<PartFacts>,
}

/// What has been worked out about one subregister index of a class.
#[derive(Clone, Default)]
struct PartFacts {
    written: OnceLock<Lanes>,
    class: OnceLock<Option<Class>>,
}

/// A set of registers that compete with each other.
pub struct BankData {
    /// Its name in reports.
    pub name: String,
    /// The class whose registers pressure is counted in.
    pub class: Class,
    /// The class whose registers the hardware hands out, and "registers used" is counted in.
    pub granted_as: Class,
    /// Whether using fewer of its registers lets more threads run, as on a GPU.
    pub sets_occupancy: bool,
}

pub(crate) struct Classes {
    table: Named<ClassData>,
    /// Each subregister index with LLVM's lane mask for it. The first is [`SubReg::WHOLE`].
    subregs: Named<u64>,
    /// The lanes of each index, sorted by index. Classes of one shape share a layout.
    layouts: Vec<Vec<(SubReg, Lanes)>>,
    banks: PrimaryMap<Bank, BankData>,
    home_classes: OnceLock<Vec<Option<Class>>>,
    matching_supers: RwLock<FxHashMap<(Class, SubReg, Class), Option<Class>>>,
}

impl Target {
    /// Every class.
    pub fn classes(&self) -> impl ExactSizeIterator<Item = Class> + use<> {
        (0..self.classes.table.len()).map(Class::new)
    }

    /// What is known of a class.
    #[inline]
    pub fn class(&self, class: Class) -> &ClassData {
        &self.classes.table[class.index()]
    }

    /// The class of this name.
    pub fn class_named(&self, name: &str) -> Option<Class> {
        self.classes.named(name).ok()
    }

    /// A class's name.
    #[inline]
    pub fn class_name(&self, class: Class) -> &str {
        self.classes.table.get_index(class.index()).expect("a class of this target").0
    }

    /// The subregister index of this name.
    pub fn subreg_named(&self, name: &str) -> Option<SubReg> {
        self.classes.subregs.get_index_of(name).map(SubReg::new).filter(|index| !index.is_whole())
    }

    /// A subregister index's name; empty for [`SubReg::WHOLE`].
    pub fn subreg_name(&self, index: SubReg) -> &str {
        self.classes.subregs.get_index(index.index()).expect("an index of this target").0
    }

    /// LLVM's lane mask for a subregister index. Only its notation depends on this.
    pub fn llvm_subreg_mask(&self, index: SubReg) -> u64 {
        self.classes.subregs[index.index()]
    }

    /// All the lanes of a class.
    #[inline]
    pub fn lanes(&self, class: Class) -> Lanes {
        Lanes::first(self.class(class).lane_bits.len())
    }

    /// The subregister indices that every register of the class has, with their lanes.
    #[inline]
    pub fn subregs(&self, class: Class) -> &[(SubReg, Lanes)] {
        &self.classes.layouts[self.class(class).layout]
    }

    /// The lanes that an index picks from a class, or `None` if the class lacks the index.
    #[inline]
    pub fn subreg_lanes(&self, class: Class, index: SubReg) -> Option<Lanes> {
        if index.is_whole() {
            return Some(self.lanes(class));
        }
        self.part_facts(class, index).map(|part| part.0)
    }

    /// The index that picks exactly these lanes from a class.
    pub fn subreg_of(&self, class: Class, lanes: Lanes) -> Option<SubReg> {
        if lanes == self.lanes(class) {
            return Some(SubReg::WHOLE);
        }
        self.subregs(class).iter().find(|entry| entry.1 == lanes).map(|entry| entry.0)
    }

    /// The lanes that a write through an index changes: its own and those that it zeroes.
    #[inline]
    pub fn written_lanes(&self, class: Class, index: SubReg) -> Option<Lanes> {
        if index.is_whole() {
            return Some(self.lanes(class));
        }
        let (lanes, facts) = self.part_facts(class, index)?;
        Some(*facts.written.get_or_init(|| {
            let Some(&reg) = self.class(class).registers.first() else { return lanes };
            let zeroed = self.part(reg, lanes).map_or(&[][..], |part| self.zeroed_units(part));
            lanes | lanes_among(self.units(reg), zeroed) & self.lanes(class)
        }))
    }

    /// The index that names part `inner` of part `outer` of a class.
    #[inline]
    pub fn compose(&self, class: Class, outer: SubReg, inner: SubReg) -> Option<SubReg> {
        if outer.is_whole() || inner.is_whole() {
            return Some(outer.max(inner));
        }
        let within = self.subreg_lanes(self.part_class(class, outer)?, inner)?;
        self.subreg_of(class, self.subreg_lanes(class, outer)?.deposit(within))
    }

    /// The subregister of `reg`, a member of `class`, that an index names.
    #[inline]
    pub fn subregister(&self, class: Class, reg: PReg, index: SubReg) -> Option<PReg> {
        if index.is_whole() { Some(reg) } else { self.part(reg, self.subreg_lanes(class, index)?) }
    }

    /// Whether a register is in a class.
    #[inline]
    pub fn class_has(&self, class: Class, reg: PReg) -> bool {
        self.members(class)[reg.index()]
    }

    /// Whether `sub` can stand wherever `class` is asked for.
    pub fn is_subclass(&self, sub: Class, class: Class) -> bool {
        sub == class || self.subclasses(class)[sub.index()]
    }

    /// The largest allocatable class that satisfies both.
    pub fn common_subclass(&self, a: Class, b: Class) -> Option<Class> {
        match (self.is_subclass(a, b), self.is_subclass(b, a)) {
            (true, _) if self.class(a).allocatable => Some(a),
            (_, true) if self.class(b).allocatable => Some(b),
            _ => self.largest_subclass(a, |class| self.is_subclass(class, b)),
        }
    }

    /// The largest allocatable subclass of `class` that has the index.
    pub fn subclass_with(&self, class: Class, index: SubReg) -> Option<Class> {
        let has_index = |class| self.subreg_lanes(class, index).is_some();
        Some(class).filter(|&it| has_index(it)).or_else(|| self.largest_subclass(class, has_index))
    }

    /// The largest allocatable subclass of `class` whose subregisters at `index` are all in
    /// `part`: the class of a register after one of class `part` is joined into it there.
    pub fn matching_subclass(&self, class: Class, index: SubReg, part: Class) -> Option<Class> {
        if index.is_whole() {
            return self.common_subclass(class, part);
        }
        const NO_PANIC: &str = "nothing panics under this lock";
        let (memo, key) = (&self.classes.matching_supers, (class, index, part));
        if let Some(&known) = memo.read().expect(NO_PANIC).get(&key) {
            return known;
        }
        let fits = |whole| self.parts_are_in(whole, index, part);
        let own = Some(class).filter(|&it| self.class(it).allocatable && fits(it));
        let found = own.or_else(|| self.largest_subclass(class, fits));
        memo.write().expect(NO_PANIC).insert(key, found);
        found
    }

    /// The smallest class that holds the subregisters at `index` of a class, at their full width.
    #[inline]
    pub fn part_class(&self, class: Class, index: SubReg) -> Option<Class> {
        if index.is_whole() {
            return Some(class);
        }
        let (lanes, facts) = self.part_facts(class, index)?;
        *facts.class.get_or_init(|| {
            self.classes()
                .filter(|&part| self.class(part).lane_bits.len() == lanes.len())
                .filter(|&part| self.parts_are_in(class, index, part))
                .min_by_key(|&it| (!self.class(it).allocatable, self.class(it).registers.len()))
        })
    }

    /// The class that describes a physical register best: the smallest of those that use all its
    /// lanes.
    #[inline]
    pub fn class_of(&self, reg: PReg) -> Option<Class> {
        let homes = self.classes.home_classes.get_or_init(|| {
            let mut classes: Vec<_> = self.classes().zip(self.classes.table.values()).collect();
            classes.sort_by_key(|(_, data)| {
                (data.lane_bits.len(), data.allocatable, Reverse(data.registers.len()))
            });
            let mut homes = vec![None; self.registers.len()];
            for (class, data) in classes {
                data.registers.iter().for_each(|member| homes[member.index()] = Some(class));
            }
            homes
        });
        homes[reg.index()]
    }

    /// Every bank.
    pub fn banks(&self) -> impl ExactSizeIterator<Item = (Bank, &BankData)> {
        self.classes.banks.iter()
    }

    /// What is known of a bank.
    pub fn bank(&self, bank: Bank) -> &BankData {
        &self.classes.banks[bank]
    }

    /// A class's lanes, grouped by the register of its bank that they sit in. A scalar has one
    /// group and a tuple one for each element.
    #[inline]
    pub fn elements(&self, class: Class) -> &[Lanes] {
        let data = self.class(class);
        data.elements.get_or_init(|| {
            let all = self.lanes(class);
            let (Some(bank), Some(&reg)) = (data.bank, data.registers.first()) else {
                return vec![all];
            };
            let lanes_in = |&element: &PReg| {
                let is_in =
                    |&lane: &usize| self.cells(element).contains(&self.cell(self.units(reg)[lane]));
                all.iter().filter(is_in).collect::<Lanes>()
            };
            let in_bank = &self.class(self.bank(bank).class).registers;
            let mut elements: Vec<_> = in_bank.iter().map(lanes_in).collect();
            elements.push(elements.iter().fold(all, |rest, &element| rest - element));
            elements.retain(|element| !element.is_empty());
            elements.sort();
            elements
        })
    }

    /// The same as [`elements`](Self::elements).
    #[deprecated(note = "use `elements`")]
    pub fn grains(&self, class: Class) -> &[Lanes] {
        self.elements(class)
    }

    /// How many registers of its bank these lanes of a class take.
    pub fn pressure(&self, class: Class, lanes: Lanes) -> u32 {
        self.elements(class).iter().filter(|element| element.overlaps(lanes)).count() as u32
    }

    #[inline]
    fn part_facts(&self, class: Class, index: SubReg) -> Option<(Lanes, &PartFacts)> {
        let layout = self.subregs(class);
        let at = layout.binary_search_by_key(&index, |entry| entry.0).ok()?;
        Some((layout[at].1, &self.class(class).part_facts[at]))
    }

    #[inline]
    fn members(&self, class: Class) -> &BitVec {
        self.class(class).members.get_or_init(|| {
            let mut members = bitvec![0; self.registers.len()];
            self.class(class).registers.iter().for_each(|reg| members.set(reg.index(), true));
            members
        })
    }

    fn subclasses(&self, class: Class) -> &BitVec {
        let data = self.class(class);
        data.subclasses.get_or_init(|| {
            let is_subclass = |sub: &ClassData| {
                sub.lane_bits.len() >= data.lane_bits.len()
                    && !sub.registers.is_empty()
                    && sub.registers.iter().all(|&reg| self.class_has(class, reg))
            };
            self.classes.table.values().map(is_subclass).collect()
        })
    }

    fn largest_subclass(&self, class: Class, accept: impl Fn(Class) -> bool) -> Option<Class> {
        let subclasses = self.subclasses(class).iter_ones().map(Class::new);
        subclasses.filter(|&sub| self.class(sub).allocatable && accept(sub)).min_by_key(|&sub| {
            (self.class(sub).lane_bits.len(), Reverse(self.class(sub).registers.len()))
        })
    }

    fn parts_are_in(&self, whole: Class, index: SubReg, part: Class) -> bool {
        self.subreg_lanes(whole, index).is_some_and(|lanes| {
            let is_in = |&reg| self.part(reg, lanes).is_some_and(|it| self.class_has(part, it));
            self.class(whole).registers.iter().all(is_in)
        })
    }
}
