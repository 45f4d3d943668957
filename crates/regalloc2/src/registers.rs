//! The target's registers in regalloc2's terms.
//!
//! It knows up to three classes of up to 64 registers that never overlap. So a bank becomes a
//! class, and each of the bank's registers, with all its parts, becomes one *element*. An edit does
//! not say what it moves, so it moves the bank's *carrier*: a class as wide as any in the function.
//! A class smaller than its bank can only be said as "the first 2ⁿ registers", so the elements that
//! most classes have come first.

use std::cmp::Reverse;

use ralab_alloc::AllocError;
use ralab_mir::{Function, RegOperand};
use ralab_target::{Bank, Cell, Class, Machine, PReg, RegMask, Target};
use regalloc2::{MachineEnv, OperandConstraint, PRegSet, RegClass};
use rustc_hash::FxHashMap;

use crate::unsupported;

/// A register as regalloc2 knows it.
pub(crate) type Element = regalloc2::PReg;

const CLASSES: [RegClass; 3] = [RegClass::Int, RegClass::Float, RegClass::Vector];

pub(crate) struct RegisterFile {
    machine: &'static Machine,
    /// The banks that virtual registers are in, in the order of [`CLASSES`].
    banks: Vec<BankFile>,
    elements: FxHashMap<Cell, Element>,
}

struct BankFile {
    bank: Bank,
    carrier: Class,
    /// The carrier's register for each element: the allocatable ones, then others that are named.
    registers: Vec<PReg>,
    allocatable: usize,
}

impl RegisterFile {
    pub fn new(function: &Function) -> Result<RegisterFile, AllocError> {
        let (machine, target) = (function.machine, function.target());
        let operands = || function.code().flat_map(|(_, inst)| function[inst].regs());
        let classes = distinct(operands().filter_map(|it| Some(function[it.vreg()?].class)));
        let unreserved = |it: &RegOperand| it.preg().filter(|&reg| !machine.is_reserved(reg));
        let entering = function[function.entry()].live_ins.iter().map(|live_in| live_in.0);
        let named = distinct(operands().filter_map(unreserved).chain(entering));
        let read = distinct(operands().filter(|it| it.is_read()).filter_map(unreserved));
        let bank_of = |class| {
            let bank = target.class(class).bank.filter(|_| target.elements(class).len() == 1);
            let name = target.class_name(class);
            bank.ok_or_else(|| unsupported(format_args!("{name} is a tuple, or in no bank")))
        };
        let banks = classes.iter().map(|&class| bank_of(class)).collect::<Result<Vec<_>, _>>()?;
        let mut this = RegisterFile { machine, banks: Vec::new(), elements: FxHashMap::default() };
        for bank in distinct(banks.into_iter()) {
            let own = classes.iter().copied().filter(|&it| target.class(it).bank == Some(bank));
            this.add_bank(bank, &own.collect::<Vec<_>>(), &named, &read)?;
        }
        Ok(this)
    }

    fn add_bank(
        &mut self,
        bank: Bank,
        classes: &[Class],
        named: &[PReg],
        read: &[PReg],
    ) -> Result<(), AllocError> {
        let (machine, target) = (self.machine, self.machine.target());
        let mut wholes = pool(machine, bank, classes);
        let allocatable = wholes.len();
        let is_named = |&whole: &PReg| named.iter().any(|&reg| target.overlap(reg, whole));
        let others = wholes_of(machine, bank).filter(|it| is_named(it) && !wholes.contains(it));
        wholes.extend(others.collect::<Vec<_>>());
        let name = &target.bank(bank).name;
        let class =
            CLASSES.get(self.banks.len()).ok_or_else(|| unsupported("it uses over 3 banks"))?;
        if wholes.len() > Element::MAX {
            return Err(unsupported(format_args!(
                "bank {name} has over {} registers",
                Element::MAX
            )));
        }
        for (number, &whole) in wholes.iter().enumerate() {
            let element = Element::new(number, *class);
            self.elements.extend(target.cells(whole).iter().map(|&cell| (cell, element)));
        }
        let is_own = |&reg: &PReg| self.elements(reg).iter().map(|it| it.class()).eq([*class]);
        let read = read.iter().copied().filter(is_own).filter_map(|reg| target.class_of(reg));
        let widths: Vec<_> = classes.iter().copied().chain(read).collect();
        let (carrier, registers) = carrier(machine, bank, &widths, &wholes).ok_or_else(|| {
            unsupported(format_args!("no one class can spill all of bank {name}"))
        })?;
        self.banks.push(BankFile { bank, carrier, registers, allocatable });
        Ok(())
    }

    /// Callee-saved registers are the ones that are not preferred, as in Cranelift.
    pub fn environment(&self) -> MachineEnv {
        let set = |at: usize, is_saved: bool| {
            let elements = self.allocatable(CLASSES[at]);
            elements
                .filter(|&it| self.machine.is_callee_saved(self.carrier(it).1) == is_saved)
                .collect()
        };
        MachineEnv {
            preferred_regs_by_class: std::array::from_fn(|at| set(at, false)),
            non_preferred_regs_by_class: std::array::from_fn(|at| set(at, true)),
            scratch_by_class: [None; 3],
            fixed_stack_slots: Vec::new(),
        }
    }

    /// The elements that a physical register overlaps. None if regalloc2 need not know of it.
    pub fn elements(&self, reg: PReg) -> Vec<Element> {
        let cells = self.machine.target().cells(reg).iter();
        distinct(cells.filter_map(|cell| self.elements.get(cell).copied()))
    }

    /// The elements that do not survive a call whole.
    pub fn clobbers(&self, mask: RegMask) -> PRegSet {
        let banks = self.banks.iter().zip(CLASSES);
        let all = banks.flat_map(|(bank, class)| {
            (0..bank.registers.len()).map(move |it| Element::new(it, class))
        });
        all.filter(|&it| !self.machine.target().preserves(mask, self.carrier(it).1)).collect()
    }

    /// The regalloc2 class of one of the function's classes.
    pub fn class(&self, class: Class) -> RegClass {
        let bank = self.machine.target().class(class).bank;
        CLASSES[self.banks.iter().position(|it| Some(it.bank) == bank).expect("its bank was added")]
    }

    /// The carrier of an element's bank, and the element's register in it.
    pub fn carrier(&self, element: Element) -> (Class, PReg) {
        let bank = &self.banks[element.class() as usize];
        (bank.carrier, bank.registers[element.hw_enc()])
    }

    /// An element's register in a class, if the class has it.
    pub fn register(&self, element: Element, class: Class) -> Option<PReg> {
        low_part(self.machine.target(), self.carrier(element).1, class)
    }

    pub fn allocatable(&self, class: RegClass) -> impl Iterator<Item = Element> + use<> {
        let count = self.banks.get(class as usize).map_or(0, |bank| bank.allocatable);
        (0..count).map(move |number| Element::new(number, class))
    }

    /// The loosest constraint that keeps an operand in a class. None if only a fixed one would.
    pub fn constraint(&self, bank: RegClass, class: Class) -> Option<OperandConstraint> {
        match self.allocatable(bank).position(|it| self.register(it, class).is_none()) {
            None => Some(OperandConstraint::Reg),
            Some(0 | 1) => None,
            Some(count) => Some(OperandConstraint::Limit(1 << count.ilog2())),
        }
    }
}

fn distinct<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.collect();
    items.sort_unstable();
    items.dedup();
    items
}

fn wholes_of(machine: &'static Machine, bank: Bank) -> impl Iterator<Item = PReg> {
    let all = machine.target().class(machine.target().bank(bank).class).registers.iter();
    all.copied().filter(|&reg| !machine.is_reserved(reg))
}

/// The register of a class that starts where `whole` does.
fn low_part(target: &Target, whole: PReg, class: Class) -> Option<PReg> {
    let mut registers = target.class(class).registers.iter().copied();
    registers.find(|&reg| target.units(reg)[0] == target.units(whole)[0])
}

/// The allocatable registers of a bank: those of the orders of its largest classes.
fn pool(machine: &'static Machine, bank: Bank, classes: &[Class]) -> Vec<PReg> {
    let target = machine.target();
    let has = |class, whole| low_part(target, whole, class).is_some();
    let size = |class| wholes_of(machine, bank).filter(|&whole| has(class, whole)).count();
    let is_within = |small, large| {
        size(small) < size(large)
            && wholes_of(machine, bank).all(|whole| !has(small, whole) || has(large, whole))
    };
    let largest = classes.iter().filter(|&&it| !classes.iter().any(|&other| is_within(it, other)));
    let mut pool = Vec::new();
    for &reg in largest.flat_map(|&class| machine.order(class)) {
        let whole = wholes_of(machine, bank).find(|&whole| target.overlap(whole, reg));
        pool.extend(whole.filter(|whole| !pool.contains(whole)));
    }
    pool.sort_by_cached_key(|&whole| Reverse(classes.iter().filter(|&&it| has(it, whole)).count()));
    pool
}

/// The narrowest class that can be spilled, is as wide as all of `widths`, and has every element.
fn carrier(
    machine: &Machine,
    bank: Bank,
    widths: &[Class],
    wholes: &[PReg],
) -> Option<(Class, Vec<PReg>)> {
    let target = machine.target();
    let width = |class| target.lanes(class).len();
    let widest = widths.iter().map(|&class| width(class)).max()?;
    let candidates = widths.iter().flat_map(|&class| [class, target.class(class).inflates_to]);
    let candidates = candidates.chain([target.bank(bank).class]);
    let usable = candidates.filter(|&it| width(it) >= widest && machine.spill_form(it).is_some());
    let with_registers = |class| {
        let registers = wholes.iter().map(|&whole| low_part(target, whole, class));
        Some((class, registers.collect::<Option<_>>()?))
    };
    usable.filter_map(with_registers).min_by_key(|found| width(found.0))
}
