//! Runs a block of each function on symbolic values.
//!
//! A lane of BEFORE holds one value. A lane of AFTER holds a set, since it may be known to equal
//! several lanes of BEFORE that came into the block with names of their own.

use std::ops::Range;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::decode::{Clobber, Code, Effect, EffectKind, Source};
use crate::locs::{Home, Loc};
use crate::operations::Pair;

/// A name for the content of a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LaneValue {
    /// BEFORE gives the lane no value, so any content will do.
    Undefined,
    /// Equal to nothing.
    Unknown,
    /// What this lane of BEFORE held at the start of the current block.
    Entry(Loc),
    /// What the write of BEFORE with this number wrote when it last ran.
    Result(u32),
    /// A lane of a formula of other values, by the number that [`State`] has given to those.
    Derived(u32, u8),
    /// A lane of a formula with no inputs, by its shape.
    Constant(u32, u8),
    /// A unit of a constant register.
    Fixed(Loc),
    /// What a write to a narrow register leaves in the rest of the wide one.
    Zero,
    /// In a variable's first lane: the number of its [`Form`](crate::variables::Form).
    Form(u32),
}

impl LaneValue {
    /// Whether the name means the same in other blocks.
    pub fn is_global(self) -> bool {
        self > LaneValue::Unknown && !matches!(self, LaneValue::Entry(_))
    }

    /// Whether AFTER may come by the value without having it anywhere.
    pub fn can_reappear(self) -> bool {
        self.is_global() && !matches!(self, LaneValue::Result(_))
    }
}

/// A lane of BEFORE gets a value.
#[derive(Clone, Copy)]
pub struct Change {
    pub lane: Loc,
    pub position: usize,
    pub value: LaneValue,
}

/// A lane of AFTER holds a value over some positions.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holding {
    pub value: LaneValue,
    pub loc: Loc,
    pub from: usize,
    pub to: usize,
}

type LaneValues = SmallVec<[LaneValue; 2]>;

pub struct State {
    earlier: Lanes<LaneValue>,
    /// Each value with the position since which it has been there.
    later: Lanes<SmallVec<[(LaneValue, u32); 1]>>,
    /// What each formula of BEFORE last wrote, by the number of the write.
    results: FxHashMap<u32, LaneValue>,
    derivations: FxHashMap<(u32, SmallVec<[LaneValue; 4]>), u32>,
    /// What the instructions have done since the last [`clear`](Self::clear).
    pub changes: Vec<Change>,
    pub ended: Vec<Holding>,
}

/// A table by location that is cleared in the time that it took to fill.
struct Lanes<T> {
    contents: Vec<Option<T>>,
    /// The units are listed apart, for calls to clobber.
    units: Vec<Loc>,
    others: Vec<Loc>,
    last_unit: usize,
}

impl<T: Clone> Lanes<T> {
    fn new(count: usize, units: usize) -> Lanes<T> {
        Lanes { contents: vec![None; count], units: vec![], others: vec![], last_unit: units }
    }

    fn get(&self, loc: Loc) -> Option<&T> {
        self.contents[loc.index()].as_ref()
    }

    fn entry(&mut self, loc: Loc, initial: T) -> &mut T {
        let is_unit = loc != Loc::ZERO && loc.index() <= self.last_unit;
        self.contents[loc.index()].get_or_insert_with(|| {
            if is_unit { &mut self.units } else { &mut self.others }.push(loc);
            initial
        })
    }

    fn iter(&self) -> impl Iterator<Item = (Loc, &T)> {
        self.units.iter().chain(&self.others).filter_map(|&loc| Some((loc, self.get(loc)?)))
    }

    fn clear(&mut self) {
        for loc in self.units.drain(..).chain(self.others.drain(..)) {
            self.contents[loc.index()] = None;
        }
    }

    /// The lanes with a content that a step destroys.
    fn clobbered(&self, clobber: &Clobber, code: &Code<'_>) -> Vec<Loc> {
        let target = code.function.target();
        match clobber {
            Clobber::Nothing => Vec::new(),
            Clobber::Slot(slot, bits) => code.locs.pieces_in(*slot, bits.clone()).collect(),
            Clobber::Mask(mask) => {
                let is_lost = |&loc: &Loc| matches!(code.locs.home(loc), Home::Unit(it) if !target.preserves_unit(*mask, it));
                self.units.iter().copied().filter(is_lost).collect()
            }
        }
    }
}

impl State {
    pub fn new(pair: &Pair<'_>) -> State {
        let units = pair.before.function.target().unit_count();
        State {
            earlier: Lanes::new(pair.before.locs.len(), units),
            later: Lanes::new(pair.after.locs.len(), units),
            results: FxHashMap::default(),
            derivations: FxHashMap::default(),
            changes: Vec::new(),
            ended: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        self.earlier.clear();
        self.later.clear();
        self.changes.clear();
        self.ended.clear();
    }

    /// What a lane of BEFORE holds, if it was live into the block or has been written.
    pub fn value(&self, lane: Loc) -> Option<LaneValue> {
        self.earlier.get(lane).copied()
    }

    pub fn values(&self) -> impl Iterator<Item = (Loc, LaneValue)> {
        self.earlier.iter().map(|(lane, &value)| (lane, value))
    }

    pub fn set(&mut self, lane: Loc, value: LaneValue) {
        *self.earlier.entry(lane, value) = value;
    }

    /// Notes that a lane of AFTER holds a value at the start of the block.
    pub fn hold(&mut self, loc: Loc, value: LaneValue) {
        self.later.entry(loc, SmallVec::new()).push((value, 0));
    }

    /// What the lanes of AFTER hold now, as holdings that end at `to`.
    pub fn holdings(&self, to: usize) -> impl Iterator<Item = Holding> {
        self.later.iter().flat_map(move |(loc, values)| {
            values.iter().map(move |&(value, from)| Holding { value, loc, from: from as usize, to })
        })
    }

    pub fn run_earlier(&mut self, pair: &Pair<'_>, steps: Range<usize>) {
        let code = &pair.before;
        let mut values = SmallVec::<[LaneValue; 16]>::new();
        for step in &code.steps[steps] {
            for write in step.writes.clone() {
                values.push(self.earlier_value(pair, step, write));
            }
            let lost = self.earlier.clobbered(&step.clobber, code).into_iter();
            let written = code.writes[step.writes.clone()].iter().map(|it| it.to);
            for (lane, value) in
                lost.map(|it| (it, LaneValue::Unknown)).chain(written.zip(values.drain(..)))
            {
                self.set(lane, value);
                if step.kind != EffectKind::Note {
                    self.changes.push(Change { lane, position: step.position, value });
                }
            }
        }
    }

    fn earlier_value(&mut self, pair: &Pair<'_>, step: &Effect, write: usize) -> LaneValue {
        let read = |source: &Source| match *source {
            // An instruction reads a virtual register that is not live only if nothing has written
            // it. A debug instruction may name one that has died.
            Source::Loc(loc) => self.value(loc).unwrap_or(match pair.before.locs.home(loc) {
                Home::Lane(..) if step.kind != EffectKind::Note => LaneValue::Undefined,
                _ => LaneValue::Unknown,
            }),
            Source::LaneValue(value) => value,
            Source::Formula(..) | Source::Like(_) => LaneValue::Unknown,
        };
        let source = &pair.before.writes[write].from;
        let Source::Formula(formula, lane) = *source else { return read(source) };
        let formula = &pair.formulas[formula as usize];
        let inputs = formula.inputs.iter().map(read).collect();
        let value =
            self.derive(formula.shape, inputs, lane).unwrap_or(LaneValue::Result(write as u32));
        self.results.insert(write as u32, value);
        value
    }

    fn derive(
        &mut self,
        shape: u32,
        inputs: SmallVec<[LaneValue; 4]>,
        lane: u8,
    ) -> Option<LaneValue> {
        let unused = self.derivations.len() as u32;
        let is_named = inputs.iter().all(|it| it.is_global());
        is_named.then(|| {
            LaneValue::Derived(*self.derivations.entry((shape, inputs)).or_insert(unused), lane)
        })
    }

    /// BEFORE's block must have been run first.
    pub fn run_later(&mut self, pair: &Pair<'_>, steps: Range<usize>) {
        let code = &pair.after;
        let mut contents = Vec::new();
        for step in &code.steps[steps] {
            contents.extend(
                self.later
                    .clobbered(&step.clobber, code)
                    .into_iter()
                    .map(|it| (it, LaneValues::new())),
            );
            for write in &code.writes[step.writes.clone()] {
                contents.push((write.to, self.later_values(pair, write.from)));
            }
            for (loc, values) in contents.drain(..) {
                match step.kind {
                    EffectKind::LiveIns => values.into_iter().for_each(|it| self.hold(loc, it)),
                    _ => self.replace(loc, values, step.position),
                }
            }
        }
    }

    fn later_values(&mut self, pair: &Pair<'_>, source: Source) -> LaneValues {
        match source {
            Source::Loc(loc) => self.later.get(loc).into_iter().flatten().map(|it| it.0).collect(),
            Source::LaneValue(LaneValue::Undefined | LaneValue::Unknown) => LaneValues::new(),
            Source::LaneValue(value) => smallvec![value],
            Source::Like(write) => self.results.get(&write).copied().into_iter().collect(),
            Source::Formula(formula, lane) => {
                let formula = &pair.formulas[formula as usize];
                let name = |&input: &Source| {
                    let values = self.later_values(pair, input);
                    values.into_iter().find(|it| it.is_global()).unwrap_or(LaneValue::Unknown)
                };
                let inputs = formula.inputs.iter().map(name).collect();
                self.derive(formula.shape, inputs, lane).into_iter().collect()
            }
        }
    }

    fn replace(&mut self, loc: Loc, values: LaneValues, position: usize) {
        let content = self.later.entry(loc, SmallVec::new());
        for (value, from) in content.drain(..).filter(|it| (it.1 as usize) < position) {
            self.ended.push(Holding { value, loc, from: from as usize, to: position });
        }
        content.extend(values.into_iter().map(|value| (value, position as u32)));
    }
}
