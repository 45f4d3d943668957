//! Value numbers for lanes. Two lanes that are needed at one position and have one number hold
//! the same bits.
//!
//! A result gets a new number and a copy passes numbers on. Where paths meet, a lane gets a
//! tentative *join* value, and these are then solved optimistically over the lattice
//!
//! ```text
//! unseen  >  any one value (undefined counts as one)  >  the join's own value
//! ```
//!
//! So a lane that a loop only copies around keeps the value that it came in with, and one that no
//! path defines is undefined. A join of an undefined lane and a value is *not* that value: its
//! definition need not dominate the join, which may then hold an older instance of it.
//!
//! The lanes that a narrow copy or a `SUBREG_TO_REG` zeroes have no value here. As in LLVM, they
//! are zero if the instruction that made the low lanes zeroed them. That survives every join,
//! because the top of such a register cannot be written, or moved, apart from its low lanes.

use cranelift_entity::{EntityRef, SecondaryMap};
use ralab_live::{Cfg, SlotIndex, SlotIndexes};
use ralab_mir::{Block, Function, VReg};
use ralab_target::Lanes;

use super::needs::{LiveIns, early_exits};
use super::{Access, Code, CopyData, Role, step_slot, steps_of};

/// The number of the bits in one lane: the index of the cell where they first appeared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Value(u32);

impl Value {
    pub const UNDEFINED: Value = Value(0);
    pub const ZERO: Value = Value(Lanes::LIMIT as u32);
    const UNSEEN: Value = Value(Self::ZERO.0 + 1);
}

/// The values of a register's lanes: the first of a run of cells. Only needed lanes mean anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Content(u32);

impl Content {
    pub const UNDEFINED: Content = Content(0);
    const UNSET: Content = Content(u32::MAX);
}

/// The content of each register in a block's [`LiveIns`].
pub(super) type Entries = SecondaryMap<Block, Vec<Content>>;

pub(crate) struct Values {
    cells: Vec<Value>,
    /// By rising content.
    births: Vec<Birth>,
}

/// A write that makes new values.
#[derive(Clone, Copy)]
pub(crate) struct Birth {
    pub at: SlotIndex,
    pub lanes: Lanes,
    content: Content,
}

impl Birth {
    /// The value of the `rank`th lane that it names.
    pub fn value(&self, rank: usize) -> Option<Value> {
        self.lanes.iter().nth(rank).map(|lane| Value(self.content.0 + lane as u32))
    }
}

impl Values {
    pub fn get(&self, content: Content, lane: usize) -> Value {
        self.cells[content.0 as usize + lane]
    }

    /// Those of `lanes` that have a value.
    pub fn defined(&self, content: Content, lanes: Lanes) -> Lanes {
        lanes.iter().filter(|&lane| self.get(content, lane) != Value::UNDEFINED).collect()
    }

    pub fn add(&mut self, values: impl IntoIterator<Item = Value>) -> Content {
        let content = Content(self.cells.len() as u32);
        self.cells.extend(values);
        content
    }

    /// The write that made a value. A join has none.
    pub fn birth(&self, value: Value) -> Option<Birth> {
        let birth =
            *self.births[..self.births.partition_point(|it| it.content.0 <= value.0)].last()?;
        birth.lanes.has((value.0 - birth.content.0) as usize).then_some(birth)
    }

    fn fresh(&mut self, width: usize) -> Content {
        let first = self.cells.len() as u32;
        self.add((first..first + width as u32).map(Value))
    }

    fn set(&mut self, content: Content, lane: usize, value: Value) {
        self.cells[content.0 as usize + lane] = value;
    }

    /// A cell may name a join, whose own cell says what it has turned out to be.
    fn solved(&self, content: Content, lane: usize) -> Value {
        self.cells[self.get(content, lane).0 as usize]
    }
}

/// One of the contents that meet in a register at the start of a block.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Inflow {
    /// The block's place in the order of the walk.
    rank: u32,
    join: Content,
    lanes: Lanes,
    input: Content,
}

/// Fills in `content`.
pub(super) fn number(
    function: &Function,
    cfg: &Cfg,
    slots: &SlotIndexes,
    live_ins: &LiveIns,
    code: &mut Code,
) -> (Values, Entries) {
    let mut values = Values { cells: vec![Value::UNDEFINED; Lanes::LIMIT], births: Vec::new() };
    values.add([Value::ZERO, Value::UNSEEN]);
    let mut walk = Walk {
        function,
        live_ins,
        values,
        current: vec![Content::UNDEFINED; function.vregs.len()],
        entries: Entries::new(),
        joins: SecondaryMap::new(),
        ranks: SecondaryMap::new(),
        inflows: Vec::new(),
    };
    let order = || cfg.reverse_post_order().iter().chain(cfg.unreachable()).copied();
    for (rank, block) in order().enumerate() {
        walk.ranks[block] = rank as u32;
        walk.entries[block] = vec![Content::UNSET; live_ins[block].len()];
        walk.joins[block] = vec![false; live_ins[block].len()];
    }
    for block in order() {
        let is_late = |&before: &Block| walk.ranks[before] >= walk.ranks[block];
        walk.enter(block, cfg.predecessors(block).iter().any(is_late));
        let exits = early_exits(function, slots, block);
        for step in steps_of(slots, block) {
            walk.step(code, step);
            exits.iter().filter(|exit| exit.0 == step).for_each(|exit| walk.flow_into(exit.1));
        }
        function.successors(block).for_each(|successor| walk.flow_into(successor));
    }
    let Walk { mut values, entries, mut inflows, .. } = walk;
    inflows.sort_unstable();
    solve_joins(&mut values, &inflows);
    (values, entries)
}

struct Walk<'a> {
    function: &'a Function,
    live_ins: &'a LiveIns,
    values: Values,
    current: Vec<Content>,
    entries: Entries,
    /// Which entries are joins of their own block.
    joins: SecondaryMap<Block, Vec<bool>>,
    ranks: SecondaryMap<Block, u32>,
    inflows: Vec<Inflow>,
}

impl Walk<'_> {
    fn width(&self, vreg: VReg) -> usize {
        self.function.all_lanes(vreg.into()).len()
    }

    fn enter(&mut self, block: Block, has_edges_to_come: bool) {
        for (at, &(vreg, _)) in self.live_ins[block].iter().enumerate() {
            if self.entries[block][at] == Content::UNSET {
                self.entries[block][at] = Content::UNDEFINED;
            }
            if has_edges_to_come {
                self.make_join(block, at);
            }
            self.current[vreg.index()] = self.entries[block][at];
        }
    }

    fn flow_into(&mut self, block: Block) {
        for (at, &(vreg, lanes)) in self.live_ins[block].iter().enumerate() {
            let (entry, input) = (self.entries[block][at], self.current[vreg.index()]);
            if entry == Content::UNSET {
                self.entries[block][at] = input;
            } else if entry != input {
                let join = self.make_join(block, at);
                self.inflows.push(Inflow { rank: self.ranks[block], join, lanes, input });
            }
        }
    }

    fn make_join(&mut self, block: Block, at: usize) -> Content {
        if !std::mem::replace(&mut self.joins[block][at], true) {
            let (vreg, lanes) = self.live_ins[block][at];
            let join = self.values.fresh(self.width(vreg));
            let input = std::mem::replace(&mut self.entries[block][at], join);
            self.inflows.push(Inflow { rank: self.ranks[block], join, lanes, input });
        }
        self.entries[block][at]
    }

    fn step(&mut self, code: &mut Code, number: usize) {
        let step = code.steps[number];
        let mut read = Content::UNDEFINED;
        for access in &mut code.accesses[step.accesses()] {
            if access.is_def {
                self.current[access.vreg.index()] = match step.role {
                    Role::Undefine => self.overwritten(access),
                    Role::Copy(id) if self.passes_values(&code.copies[id]) => {
                        self.copied(access, &code.copies[id], read)
                    }
                    Role::Copy(id) => self.born(access, number, code.copies[id].to, false),
                    _ => self.born(access, number, access.named, true),
                };
            }
            access.content = self.current[access.vreg.index()];
            read = access.content;
        }
    }

    /// Not from a physical register. Nor across banks into a register that is zero-extended: that
    /// is a real instruction, and later code may count on its zeros.
    fn passes_values(&self, copy: &CopyData) -> bool {
        let (Some(to), Some(from)) = (copy.destination.vreg(), copy.source.vreg()) else {
            return false;
        };
        let target = self.function.target();
        let class = |vreg: VReg| target.class(self.function[vreg].class);
        let extends = || {
            let part = self.function.operand_class(&copy.destination).map(|it| target.class(it));
            part.and_then(|it| it.registers.first())
                .is_some_and(|&it| !target.zeroed_units(it).is_empty())
        };
        class(to).bank == class(from).bank || !extends()
    }

    /// New cells for a register after a write, with the written lanes undefined.
    fn overwritten(&mut self, write: &Access) -> Content {
        let (old, ended) = (self.current[write.vreg.index()], write.ended());
        let content = Content(self.values.cells.len() as u32);
        for lane in 0..self.width(write.vreg) {
            let value = if ended.has(lane) { Value::UNDEFINED } else { self.values.get(old, lane) };
            self.values.cells.push(value);
        }
        content
    }

    fn born(&mut self, write: &Access, step: usize, lanes: Lanes, zeroes: bool) -> Content {
        let content = self.overwritten(write);
        lanes.iter().for_each(|it| self.values.set(content, it, Value(content.0 + it as u32)));
        if zeroes {
            (write.written - lanes).iter().for_each(|it| self.values.set(content, it, Value::ZERO));
        }
        self.values.births.push(Birth { at: step_slot(step), lanes, content });
        content
    }

    fn copied(&mut self, write: &Access, copy: &CopyData, source: Content) -> Content {
        if copy.to == copy.from && copy.to.len() == self.width(write.vreg) {
            return source;
        }
        let content = self.overwritten(write);
        for (to, from) in copy.to.iter().zip(copy.from.iter()) {
            self.values.set(content, to, self.values.get(source, from));
        }
        content
    }
}

/// Each round can carry news out of one more level of loops. After this many, every join is given
/// its own value, so that the time does not grow with the square of the depth.
const OPTIMISTIC_ROUNDS: usize = 8;

fn solve_joins(values: &mut Values, inflows: &[Inflow]) {
    let joins = || inflows.chunk_by(|a, b| a.join == b.join);
    for inflows in joins() {
        inflows[0].lanes.iter().for_each(|lane| values.set(inflows[0].join, lane, Value::UNSEEN));
    }
    let mut round = || joins().fold(false, |changed, inflows| meet(values, inflows) | changed);
    if (0..OPTIMISTIC_ROUNDS).all(|_| round()) {
        give_up_on_joins(values, inflows);
    }
    for at in 0..values.cells.len() {
        values.cells[at] = values.cells[values.cells[at].0 as usize];
    }
}

/// Recomputes one join, and says whether it changed.
fn meet(values: &mut Values, inflows: &[Inflow]) -> bool {
    let Inflow { join, lanes, .. } = inflows[0];
    let mut has_changed = false;
    for lane in lanes.iter() {
        let (own, old) = (Value(join.0 + lane as u32), values.get(join, lane));
        if old == own {
            continue;
        }
        let others = inflows.iter().filter(|it| values.get(it.input, lane) != own);
        let mut seen =
            others.map(|it| values.solved(it.input, lane)).filter(|&it| it != Value::UNSEEN);
        let first = seen.next().unwrap_or(Value::UNSEEN);
        let new = if seen.all(|it| it == first) { first } else { own };
        has_changed |= new != old;
        values.set(join, lane, new);
    }
    has_changed
}

/// Gives its own value to every join that a definition reaches.
fn give_up_on_joins(values: &mut Values, inflows: &[Inflow]) {
    let cell = |content: Content, lane: usize| content.0 + lane as u32;
    let lanes = || inflows.iter().flat_map(|it| it.lanes.iter().map(move |lane| (it, lane)));
    // First tell the inputs that are joins, whose cells hold answers, from those that name one.
    lanes().for_each(|(it, lane)| values.set(it.join, lane, Value(cell(it.join, lane))));
    let mut edges: Vec<_> =
        lanes().map(|(it, lane)| (values.get(it.input, lane).0, cell(it.join, lane))).collect();
    edges.sort_unstable();
    edges.iter().for_each(|edge| values.cells[edge.1 as usize] = Value::UNDEFINED);
    let is_defined = |values: &Values, cell: u32| values.cells[cell as usize] != Value::UNDEFINED;
    let mut reached: Vec<_> =
        edges.iter().filter(|edge| is_defined(values, edge.0)).map(|edge| edge.1).collect();
    while let Some(join) = reached.pop() {
        if !is_defined(values, join) {
            values.cells[join as usize] = Value(join);
            let later = &edges[edges.partition_point(|edge| edge.0 < join)..];
            reached.extend(later.iter().take_while(|edge| edge.0 == join).map(|edge| edge.1));
        }
    }
}
