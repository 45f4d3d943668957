//! The registers that nodes can take, and whether a node is sure to get one.
//!
//! With aliased classes, "fewer than K neighbours" becomes the test of Smith, Ramsey and Holloway,
//! *A Generalized Algorithm for Graph-Coloring Register Allocation* (PLDI 2004). One neighbour of
//! class C takes at most `worst(N, C)` registers from a node of class N. All neighbours of the
//! classes under one vertex of the class tree take at most the registers of N that alias those
//! classes. The node is trivially colourable if this *squeeze* is less than its registers.
//!
//! The paper has one class tree for the machine. Here it is built for each N, from the parts of N
//! that the neighbours' classes alias, which also works when alias sets overlap without nesting.
//! Physical registers are not nodes: each node has the list of those that it must avoid.

use std::cell::RefCell;
use std::rc::Rc;

use bitvec::prelude::*;
use cranelift_entity::EntityRef;
use indexmap::IndexSet;
use ralab_target::{Cell, Class, Machine, PReg, RegMask};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::{SmallVec, smallvec};

/// Something fixed that a node is alive together with.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum FixedConflict {
    Cell(Cell),
    Call(RegMask),
}

/// What decides the registers that a node can take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NodeKind {
    pub class: Class,
    obstacles: u32,
}

/// How many neighbours of each class a node has.
#[derive(Clone, Default)]
pub(crate) struct Degrees(SmallVec<[(Class, u32); 3]>);

impl Degrees {
    pub fn add(&mut self, class: Class) {
        match self.0.iter_mut().find(|it| it.0 == class) {
            Some(entry) => entry.1 += 1,
            None => self.0.push((class, 1)),
        }
    }

    pub fn remove(&mut self, class: Class) {
        let at = self.0.iter().position(|it| it.0 == class).expect("a neighbour was counted");
        self.0[at].1 -= 1;
        if self.0[at].1 == 0 {
            self.0.swap_remove(at);
        }
    }
}

/// What neighbours of one class can do to a node of another.
struct ClassConflict {
    worst: u32,
    /// The node's registers that they alias, by position in its order.
    reach: BitVec,
    bound: u32,
}

pub(crate) struct Palette {
    /// With none, there is one class of `colours` registers.
    machine: Option<&'static Machine>,
    pub colours: usize,
    obstacles: RefCell<IndexSet<Vec<FixedConflict>, FxBuildHasher>>,
    registers: RefCell<FxHashMap<NodeKind, Rc<[PReg]>>>,
    conflicts: RefCell<FxHashMap<(Class, Class), Rc<ClassConflict>>>,
}

impl Palette {
    pub fn new(machine: Option<&'static Machine>, colours: usize) -> Palette {
        let (obstacles, registers, conflicts) = Default::default();
        Palette { machine, colours, obstacles, registers, conflicts }
    }

    pub fn kind(&self, class: Class, mut obstacles: Vec<FixedConflict>) -> NodeKind {
        obstacles.sort_unstable();
        obstacles.dedup();
        NodeKind { class, obstacles: self.obstacles.borrow_mut().insert_full(obstacles).0 as u32 }
    }

    /// The kind of a node of `class` that is made of two others.
    pub fn merged(&self, class: Class, a: NodeKind, b: NodeKind) -> NodeKind {
        if a.obstacles == b.obstacles {
            return NodeKind { class, ..a };
        }
        let both = [a, b].map(|it| self.obstacles.borrow()[it.obstacles as usize].clone()).concat();
        self.kind(class, both)
    }

    /// Whether there are registers for every value.
    pub fn is_unlimited(&self) -> bool {
        self.machine.is_some_and(|machine| !machine.target().can_allocate())
    }

    /// The registers that a node can take, best first.
    pub fn registers(&self, kind: NodeKind) -> Rc<[PReg]> {
        let list = || {
            let Some(machine) = self.machine else {
                return (0..self.colours).map(PReg::new).collect();
            };
            let (target, obstacles) = (machine.target(), self.obstacles.borrow());
            let avoids = |&reg: &PReg| {
                obstacles[kind.obstacles as usize].iter().all(|obstacle| match *obstacle {
                    FixedConflict::Cell(cell) => !target.cells(reg).contains(&cell),
                    FixedConflict::Call(mask) => target.preserves(mask, reg),
                })
            };
            machine.order(kind.class).iter().copied().filter(avoids).collect()
        };
        self.registers.borrow_mut().entry(kind).or_insert_with(list).clone()
    }

    /// The pieces of the register file that a register takes.
    pub fn cells(&self, reg: PReg) -> SmallVec<[Cell; 4]> {
        match self.machine {
            Some(machine) => machine.target().cells(reg).into(),
            None => smallvec![Cell::new(reg.index())],
        }
    }

    /// Whether a node gets a register whatever its neighbours take.
    pub fn is_trivial(&self, kind: NodeKind, neighbours: &Degrees) -> bool {
        let Some(machine) = self.machine else {
            return neighbours.0.iter().map(|it| it.1 as usize).sum::<usize>() < self.colours;
        };
        self.is_unlimited()
            || self.squeeze(machine, kind.class, neighbours) < self.registers(kind).len()
    }

    fn squeeze(&self, machine: &Machine, class: Class, neighbours: &Degrees) -> usize {
        let vertex = |&(other, count): &(Class, u32)| {
            let conflict = self.conflict(machine, class, other);
            (conflict.worst * count, conflict, other)
        };
        let mut tree: SmallVec<[_; 4]> = neighbours.0.iter().map(vertex).collect();
        tree.sort_by_key(|it| (it.1.bound, it.2));
        let mut total = 0;
        for at in 0..tree.len() {
            let (below, above) = tree.split_at_mut(at + 1);
            let (raw, conflict, _) = &below[at];
            let covers = |wider: &ClassConflict| {
                wider.bound as usize == wider.reach.len()
                    || conflict.reach.iter_ones().all(|reg| wider.reach[reg])
            };
            let parent = above.iter_mut().find(|it| covers(&it.1)).map(|it| &mut it.0);
            *parent.unwrap_or(&mut total) += conflict.bound.min(*raw);
        }
        total as usize
    }

    fn conflict(&self, machine: &Machine, class: Class, other: Class) -> Rc<ClassConflict> {
        let measure = || {
            let (target, order) = (machine.target(), machine.order(class));
            let mut users = FxHashMap::<Cell, Vec<usize>>::default();
            for (at, &reg) in order.iter().enumerate() {
                target.cells(reg).iter().for_each(|&cell| users.entry(cell).or_default().push(at));
            }
            let (mut worst, mut reach) = (0, bitvec![0; order.len()]);
            for &reg in machine.order(other) {
                let cells = target.cells(reg).iter();
                let mut hit: Vec<_> = cells.filter_map(|it| users.get(it)).flatten().collect();
                hit.sort_unstable();
                hit.dedup();
                worst = worst.max(hit.len() as u32);
                hit.into_iter().for_each(|&at| reach.set(at, true));
            }
            Rc::new(ClassConflict { worst, bound: reach.count_ones() as u32, reach })
        };
        self.conflicts.borrow_mut().entry((class, other)).or_insert_with(measure).clone()
    }
}
