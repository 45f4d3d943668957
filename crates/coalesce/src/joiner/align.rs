//! The class of a joined register, and where each side sits in it.

use std::cell::RefCell;

use ralab_live::{SegmentStart, ValueSegment};
use ralab_target::{Cell, Class, Lanes, Machine, SubReg, Target};
use rustc_hash::{FxHashMap, FxHashSet};

/// A part of a register of a class.
pub(crate) type ClassPart = (Class, SubReg);

/// Where a register goes in one that is at least as wide.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Embedding {
    pub index: SubReg,
    /// Its lanes.
    pub lanes: Lanes,
    /// Other lanes that a write to it changes: those that the machine zeroes, and the rest of a
    /// physical register of which it uses only the start.
    overrun: Lanes,
    /// All the other lanes.
    outside: Lanes,
}

impl Embedding {
    fn new(target: &Target, narrow: Class, wide: Class, index: SubReg) -> Option<Embedding> {
        let lanes = target.subreg_lanes(wide, index)?.deposit(target.lanes(narrow));
        let overrun = target.written_lanes(wide, index)? - lanes;
        Some(Embedding { index, lanes, overrun, outside: target.lanes(wide) - lanes })
    }

    /// Whether the register keeps its shape.
    pub fn is_whole(&self) -> bool {
        self.outside.is_empty()
    }

    /// A segment of the narrow register as one of the wide register.
    #[inline]
    pub fn place(&self, segment: &ValueSegment) -> ValueSegment {
        if self.is_whole() {
            return *segment;
        }
        let beyond = match segment.cause {
            SegmentStart::Inherited => Lanes::NONE,
            SegmentStart::Write => self.overrun,
            SegmentStart::EarlyWrite => self.outside,
        };
        ValueSegment {
            held: self.lanes.deposit(segment.held),
            written: self.lanes.deposit(segment.written),
            clobbered: self.lanes.deposit(segment.clobbered) | beyond,
            frame: self.lanes.deposit(segment.frame),
            ..*segment
        }
    }
}

/// How two registers become one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Alignment {
    pub class: Class,
    pub sides: [Embedding; 2],
}

/// Class questions, with their answers remembered.
pub(crate) struct Aligner {
    machine: &'static Machine,
    alignments: RefCell<FxHashMap<(ClassPart, ClassPart), Option<Alignment>>>,
    capacities: RefCell<FxHashMap<Class, usize>>,
}

thread_local! {
    static KEPT: RefCell<Option<Aligner>> = const { RefCell::new(None) };
}

impl Aligner {
    pub fn new(machine: &'static Machine) -> Aligner {
        let kept = KEPT.take().filter(|kept| std::ptr::eq(kept.machine, machine));
        kept.unwrap_or_else(|| Aligner {
            machine,
            alignments: RefCell::default(),
            capacities: RefCell::default(),
        })
    }

    /// Leaves the answers for the thread's next function, which mostly has the same machine.
    pub fn put_away(self) {
        KEPT.set(Some(self));
    }

    /// The narrowest register in which two parts coincide.
    #[inline]
    pub fn align(&self, a: ClassPart, b: ClassPart) -> Option<Alignment> {
        let target = self.machine.target();
        // Most copies are of whole registers of one class.
        if a == b && a.1.is_whole() && target.class(a.0).allocatable {
            let (lanes, none) = (target.lanes(a.0), Lanes::NONE);
            let side = Embedding { index: SubReg::WHOLE, lanes, overrun: none, outside: none };
            return Some(Alignment { class: a.0, sides: [side; 2] });
        }
        *self.alignments.borrow_mut().entry((a, b)).or_insert_with(|| {
            let flipped = |(class, [second, first]): (Class, [SubReg; 2])| (class, [first, second]);
            let (class, [first, second]) = inside(target, a, b)
                .or_else(|| inside(target, b, a).map(flipped))
                .or_else(|| staggered(target, a, b))?;
            let side = |narrow, index| Embedding::new(target, narrow, class, index);
            Some(Alignment { class, sides: [side(a.0, first)?, side(b.0, second)?] })
        })
    }

    /// Whether a register of class `old`, which an instruction needs together with `max_operands - 1`
    /// others, can still be allocated with class `new`.
    pub fn leaves_room(&self, old: Class, new: Class, max_operands: u8) -> bool {
        // Arguments and results that are already in place could block all of fewer registers.
        const LEAST_CHOICES: usize = 4;
        let choices = |class| self.machine.order(class).len();
        old == new
            || !self.machine.target().can_allocate()
            || self.capacity(new) >= usize::from(max_operands).min(self.capacity(old)).max(1)
                && choices(new) >= choices(old).min(LEAST_CHOICES)
    }

    /// How many values of a class fit in the budget at once.
    fn capacity(&self, class: Class) -> usize {
        *self.capacities.borrow_mut().entry(class).or_insert_with(|| {
            let mut taken = FxHashSet::<Cell>::default();
            let mut take = |cells: &[Cell]| {
                let is_free = cells.iter().all(|cell| !taken.contains(cell));
                taken.extend(cells.iter().filter(|_| is_free));
                is_free
            };
            let target = self.machine.target();
            self.machine.order(class).iter().filter(|&&reg| take(target.cells(reg))).count()
        })
    }
}

/// A class, and the index of each side in it.
type Arrangement = (Class, [SubReg; 2]);

/// The second register as a part of the first, or as all of it.
fn inside(
    target: &Target,
    (wide, at): ClassPart,
    (narrow, from): ClassPart,
) -> Option<Arrangement> {
    let shape =
        |index| Some((target.matching_subclass(wide, index, narrow)?, [SubReg::WHOLE, index]));
    if from.is_whole() {
        return shape(at);
    }
    let (wanted, within) = (target.subreg_lanes(wide, at)?, target.subreg_lanes(narrow, from)?);
    places(target, wide, narrow)
        .filter(|(_, lanes)| lanes.deposit(within) == wanted)
        .find_map(|(index, _)| shape(index))
}

/// Both registers as overlapping parts of a third, such as two pairs in a triple.
fn staggered(target: &Target, (a, at_a): ClassPart, (b, at_b): ClassPart) -> Option<Arrangement> {
    let (in_a, in_b) = (target.subreg_lanes(a, at_a)?, target.subreg_lanes(b, at_b)?);
    let bank = target.class(a).bank;
    if at_a.is_whole() || at_b.is_whole() || bank != target.class(b).bank {
        return None;
    }
    let widths = [a, b].map(|class| target.lanes(class).len());
    let useful = widths[0].max(widths[1]) + 1..=widths[0] + widths[1] - in_a.len().min(in_b.len());
    let mut wholes: Vec<_> = target.classes().filter(|&it| target.class(it).bank == bank).collect();
    wholes.retain(|&it| target.class(it).allocatable && useful.contains(&target.lanes(it).len()));
    wholes.sort_by_key(|&it| (target.lanes(it).len(), !target.class(it).registers.len()));
    wholes.into_iter().find_map(|whole| {
        let pairs = places(target, whole, a)
            .flat_map(|first| places(target, whole, b).map(move |second| (first, second)));
        pairs
            .filter(|((_, first), (_, second))| *first | *second == target.lanes(whole))
            .filter(|((_, first), (_, second))| first.deposit(in_a) == second.deposit(in_b))
            .find_map(|((first, _), (second, _))| {
                let class = target.matching_subclass(whole, first, a)?;
                Some((target.matching_subclass(class, second, b)?, [first, second]))
            })
    })
}

/// The parts of `wide` that have as many lanes as `narrow`.
fn places(target: &Target, wide: Class, narrow: Class) -> impl Iterator<Item = (SubReg, Lanes)> {
    let width = target.lanes(narrow).len();
    let whole = (SubReg::WHOLE, target.lanes(wide));
    let parts = std::iter::once(whole).chain(target.subregs(wide).iter().copied());
    parts.filter(move |part| part.1.len() == width)
}
