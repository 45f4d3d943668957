//! Which classes generated values may have, and how many of them fit in one instruction.

use std::cmp::Reverse;
use std::sync::OnceLock;

use ralab_mir::EntityRef;
use ralab_target::{Budget, Class, Conditions, Lanes, Machine, PReg, SubReg, Target};

/// A subregister that values can be copied into and out of.
#[derive(Clone, Copy)]
pub struct Part {
    pub index: SubReg,
    pub lanes: Lanes,
    /// The smallest class that holds it.
    pub exact: Class,
    /// The class for a value of its own.
    pub class: Class,
}

/// Facts about a target's classes, each worked out on first use.
pub struct Classes {
    pub target: &'static Target,
    pub machine: &'static Machine,
    /// The machine under the smallest budget that must do.
    tight: &'static Machine,
    /// The classes that values may have, roomiest first.
    usable: Vec<Class>,
    homes: Vec<OnceLock<Option<Class>>>,
    parts: Vec<OnceLock<Vec<Part>>>,
    /// For each class, how many of its registers one value of each other class can block.
    blocked: Vec<OnceLock<Vec<usize>>>,
}

impl Classes {
    pub fn new(target: &'static Target, min_regs: usize) -> Classes {
        let machine = target.machine(&Conditions::default());
        let is_usable = |&class: &Class| {
            let has_room = || machine.spill_form(class).is_some() && machine.order(class).len() > 2;
            target.class(class).allocatable && (!target.can_allocate() || has_room())
        };
        let mut usable: Vec<_> = target.classes().filter(is_usable).collect();
        usable.sort_by_key(|&class| Reverse(machine.order(class).len()));
        Classes {
            target,
            machine,
            tight: machine.with_budget(Budget { regs: Some(min_regs), ..Budget::default() }),
            usable,
            homes: target.classes().map(|_| OnceLock::new()).collect(),
            parts: target.classes().map(|_| OnceLock::new()).collect(),
            blocked: target.classes().map(|_| OnceLock::new()).collect(),
        }
    }

    /// The classes that values may have, roomiest first.
    pub fn usable(&self) -> &[Class] {
        &self.usable
    }

    /// Whether values of both classes are cut into the same lanes.
    pub fn alike(&self, a: Class, b: Class) -> bool {
        self.target.class(a).lane_bits == self.target.class(b).lane_bits
    }

    /// Whether a value of `class` can be an operand that asks for `wanted`.
    pub fn satisfies(&self, class: Class, wanted: Class) -> bool {
        self.alike(class, wanted) && self.target.is_subclass(class, wanted)
    }

    /// Whether a `COPY` can go between the classes: they are alike, or live in the same registers.
    pub fn can_copy(&self, a: Class, b: Class) -> bool {
        let first = self.machine.order(a).first();
        self.alike(a, b) || first.is_some_and(|&reg| self.target.class_has(b, reg))
    }

    /// The class for a new value that an operand of this class reads or writes.
    pub fn home(&self, wanted: Class) -> Option<Class> {
        *self.homes[wanted.index()].get_or_init(|| {
            let own = self.usable.iter().find(|&&class| class == wanted);
            own.or_else(|| self.usable.iter().find(|&&it| self.satisfies(it, wanted))).copied()
        })
    }

    /// The class for a value that is copied to or from a physical register.
    pub fn holder(&self, reg: PReg) -> Option<Class> {
        let width = self.target.units(reg).len();
        self.usable.iter().copied().find(|&class| {
            self.target.lanes(class).len() == width && self.target.class_has(class, reg)
        })
    }

    /// The parts of a class that some usable class holds.
    pub fn parts(&self, class: Class) -> &[Part] {
        self.parts[class.index()].get_or_init(|| {
            let part = |&(index, lanes): &(SubReg, Lanes)| {
                let exact = self.target.part_class(class, index)?;
                let class = *self.usable.iter().find(|&&it| self.satisfies(exact, it))?;
                Some(Part { index, lanes, exact, class })
            };
            let all = self.target.lanes(class);
            self.target.subregs(class).iter().filter(|it| it.1 != all).filter_map(part).collect()
        })
    }

    /// How many registers of its bank a value of the class takes.
    pub fn width(&self, class: Class) -> usize {
        self.target.elements(class).len()
    }

    /// Whether values of these classes all get registers beside `fixed` under the smallest budget,
    /// in whatever order they are served.
    pub fn fit_together(&self, values: &[Class], fixed: &[PReg]) -> bool {
        let has_room = |(at, &class): (usize, &Class)| {
            let others = values.iter().enumerate().filter(|other| other.0 != at);
            let by_values: usize =
                others.map(|(_, other)| self.blocked(class)[other.index()]).sum();
            let by_fixed: usize = fixed.iter().map(|&reg| self.overlapping(class, reg)).sum();
            by_values + by_fixed < self.tight.order(class).len()
        };
        !self.target.can_allocate() || values.iter().enumerate().all(has_room)
    }

    fn blocked(&self, class: Class) -> &[usize] {
        self.blocked[class.index()].get_or_init(|| {
            let mut blocked = vec![0; self.target.classes().len()];
            for &other in &self.usable {
                let each = self.tight.order(other).iter().map(|&reg| self.overlapping(class, reg));
                blocked[other.index()] = each.max().unwrap_or(0);
            }
            blocked
        })
    }

    fn overlapping(&self, class: Class, reg: PReg) -> usize {
        self.tight.order(class).iter().filter(|&&own| self.target.overlap(own, reg)).count()
    }
}
