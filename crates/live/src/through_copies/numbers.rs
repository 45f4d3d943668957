//! Value numbers for lanes. Two lanes that are needed at one position and have one number hold
//! the same bits.
//!
//! A result gets a new number and a copy passes numbers on. The lanes of a join are then solved
//! optimistically over the lattice
//!
//! ```text
//! unseen  >  any one number (undefined counts as one)  >  the join's own number
//! ```
//!
//! So a lane that a loop only copies around keeps the number that it came in with, and one that no
//! path defines is undefined. A join of an undefined lane and a value is *not* that value: its
//! definition need not dominate the join, which may then hold an older instance of it.
//!
//! The lanes that a narrow copy or a `SUBREG_TO_REG` zeroes have no value here. As in LLVM, they
//! are zero if the instruction that made the low lanes zeroed them. That survives coalescing,
//! because the top of such a register cannot be written, or moved, apart from its low lanes.

use ralab_target::Lanes;

use super::{DefKind, Inputs, ValueDef, ValueDefs};
use crate::{SlotIndex, Value};

/// Names the bits in one lane, by the value and the lane in which they first appeared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueNumber(u32);

impl ValueNumber {
    /// No value.
    pub const UNDEFINED: ValueNumber = ValueNumber(u32::MAX);
    /// The zeros that a machine writes above a narrow result.
    pub const ZERO: ValueNumber = ValueNumber(u32::MAX - 1);
    const UNSEEN: ValueNumber = ValueNumber(u32::MAX - 2);
    const LANE_BITS: u32 = Lanes::LIMIT.ilog2();

    #[inline]
    fn new(value: Value, lane: usize) -> ValueNumber {
        ValueNumber(value.as_u32() << Self::LANE_BITS | lane as u32)
    }

    /// The number of another lane of the same write.
    #[inline]
    pub fn in_lane(self, lane: usize) -> ValueNumber {
        self.value().map_or(self, |value| ValueNumber::new(value, lane))
    }

    /// The value in which the bits first appeared.
    #[inline]
    pub fn value(self) -> Option<Value> {
        (self < Self::UNSEEN).then(|| Value::from_u32(self.0 >> Self::LANE_BITS))
    }

    fn lane(self) -> usize {
        self.0 as usize % Lanes::LIMIT
    }
}

/// A list of [`ValueNumber`]s, one for each lane of a register. Only needed lanes mean anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LaneNumbers(u32);

impl LaneNumbers {
    /// Every lane is undefined.
    pub const UNDEFINED: LaneNumbers = LaneNumbers(0);
}

/// The lists that [`LaneNumbers`] stand for.
pub struct ValueNumbers(Vec<ValueNumber>);

impl ValueNumbers {
    /// The number in one lane.
    #[inline]
    pub fn get(&self, contents: LaneNumbers, lane: usize) -> ValueNumber {
        self.0[contents.0 as usize + lane]
    }

    /// Stores a new list.
    pub fn add(&mut self, numbers: impl IntoIterator<Item = ValueNumber>) -> LaneNumbers {
        let contents = LaneNumbers(self.0.len() as u32);
        self.0.extend(numbers);
        contents
    }

    fn set(&mut self, contents: LaneNumbers, lane: usize, number: ValueNumber) {
        self.0[contents.0 as usize + lane] = number;
    }

    /// A list in which each lane has the value's own number.
    fn fresh(&mut self, value: Value, width: usize) -> LaneNumbers {
        self.add((0..width).map(|lane| ValueNumber::new(value, lane)))
    }

    /// A number may name a join, whose own list says what it has turned out to be.
    fn resolve(&self, definitions: &ValueDefs, number: ValueNumber) -> ValueNumber {
        number.value().map_or(number, |it| self.get(definitions[it].contents, number.lane()))
    }
}

/// Fills in `contents` and `held`.
pub(super) fn assign(
    inputs: &Inputs<'_, impl Fn(SlotIndex) -> DefKind>,
    definitions: &mut ValueDefs,
) -> ValueNumbers {
    let Inputs { cfg, slots, accesses, ssa, .. } = *inputs;
    assert!(definitions.len() < 1 << (31 - ValueNumber::LANE_BITS), "too many values to number");
    let mut numbers = ValueNumbers(Vec::with_capacity(Lanes::LIMIT + 4 * definitions.len()));
    numbers.add([ValueNumber::UNDEFINED; Lanes::LIMIT]);
    let mut joins = Vec::new();
    for (value, definition) in definitions.iter_mut().filter(|(_, it)| it.is_join()) {
        definition.contents = numbers.fresh(value, ssa.values[value].lanes.len());
        joins.push(value);
    }
    // In reverse post-order a write comes after those whose values it copies or keeps.
    for &block in cfg.reverse_post_order().iter().chain(cfg.unreachable()) {
        for place in accesses.places_in(slots, block) {
            let value = ssa.accessed[place];
            if accesses.all[place].is_write()
                && definitions[value].contents == LaneNumbers::UNDEFINED
            {
                let (all, transfer) =
                    (ssa.values[value].lanes, (inputs.transfer)(definitions[value].at));
                definitions[value].contents =
                    written(&mut numbers, definitions, value, all, transfer);
            }
        }
    }
    let rank = |&join: &Value| cfg.rank(slots.block_at(definitions[join].at)).unwrap_or(usize::MAX);
    joins.sort_by_cached_key(rank);
    Joins { values: &ssa.values, definitions, joins: &joins }.solve(&mut numbers);
    for definition in definitions.values_mut() {
        let has_value =
            |&lane: &usize| numbers.get(definition.contents, lane) != ValueNumber::UNDEFINED;
        definition.held = definition.needed.iter().filter(has_value).collect();
    }
    numbers
}

/// What a register with the lanes `all` holds after a write.
fn written(
    numbers: &mut ValueNumbers,
    definitions: &ValueDefs,
    value: Value,
    all: Lanes,
    transfer: DefKind,
) -> LaneNumbers {
    let ValueDef { named, written, kept, source, .. } = definitions[value];
    let [kept, source] = [kept, source]
        .map(|it| it.expand().map_or(LaneNumbers::UNDEFINED, |it| definitions[it].contents));
    match transfer {
        DefKind::Compute | DefKind::Constant if named == all => {
            return numbers.fresh(value, all.len());
        }
        // Sharing the list lets most comparisons stop at its name.
        DefKind::Copy { to, from, keeps_values: true } if to == all && from == all => {
            return source;
        }
        _ => {}
    }
    let contents = numbers.add([]);
    for lane in all.iter() {
        let number = match transfer {
            DefKind::Copy { to, from, keeps_values: true } if to.has(lane) => {
                let origin = from.deposit(to.extract(Lanes::single(lane)));
                numbers.get(source, origin.0.trailing_zeros() as usize)
            }
            DefKind::Copy { to, .. } if to.has(lane) => ValueNumber::new(value, lane),
            _ if !written.has(lane) => numbers.get(kept, lane),
            DefKind::Copy { .. } | DefKind::Undefine => ValueNumber::UNDEFINED,
            _ if named.has(lane) => ValueNumber::new(value, lane),
            _ => ValueNumber::ZERO,
        };
        numbers.0.push(number);
    }
    contents
}

/// Each round can carry news out of one more level of loops. After this many, every join is given
/// its own number, so that the time does not grow with the square of the depth.
const OPTIMISTIC_ROUNDS: usize = 8;

struct Joins<'a> {
    values: &'a crate::Values,
    definitions: &'a ValueDefs,
    /// In reverse post-order.
    joins: &'a [Value],
}

impl Joins<'_> {
    fn solve(&self, numbers: &mut ValueNumbers) {
        if self.joins.is_empty() {
            return;
        }
        self.set_all(numbers, |_| ValueNumber::UNSEEN);
        let mut round =
            || self.joins.iter().fold(false, |changed, &it| self.meet(numbers, it) | changed);
        if (0..OPTIMISTIC_ROUNDS).all(|_| round()) {
            self.give_up(numbers);
        }
        let mut has_alias = false;
        for (join, lane) in self.lanes() {
            let contents = self.definitions[join].contents;
            // Only a cycle of unreachable code is never seen.
            if numbers.get(contents, lane) == ValueNumber::UNSEEN {
                numbers.set(contents, lane, ValueNumber::UNDEFINED);
            }
            has_alias |= numbers.get(contents, lane) != ValueNumber::new(join, lane);
        }
        if has_alias {
            for at in 0..numbers.0.len() {
                numbers.0[at] = numbers.resolve(self.definitions, numbers.0[at]);
            }
        }
    }

    /// Each needed lane of each join.
    fn lanes(&self) -> impl Iterator<Item = (Value, usize)> {
        let of = |&join: &Value| self.definitions[join].needed.iter().map(move |lane| (join, lane));
        self.joins.iter().flat_map(of)
    }

    fn set_all(&self, numbers: &mut ValueNumbers, number: impl Fn(ValueNumber) -> ValueNumber) {
        for (join, lane) in self.lanes() {
            numbers.set(
                self.definitions[join].contents,
                lane,
                number(ValueNumber::new(join, lane)),
            );
        }
    }

    /// What each way into a join brings.
    fn inputs(&self, join: Value) -> impl Iterator<Item = LaneNumbers> + Clone {
        let contents = |input: Value| self.definitions[input].contents;
        self.values.joined_at(join).map(move |it| it.map_or(LaneNumbers::UNDEFINED, contents))
    }

    /// Recomputes one join, and says whether it changed.
    fn meet(&self, numbers: &mut ValueNumbers, join: Value) -> bool {
        let ValueDef { contents, needed, .. } = self.definitions[join];
        let (inputs, mut has_changed) = (self.inputs(join), false);
        for lane in needed.iter() {
            let (own, old) = (ValueNumber::new(join, lane), numbers.get(contents, lane));
            if old == own {
                continue;
            }
            // What comes back to the join from itself agrees with anything.
            let others =
                inputs.clone().filter(|&it| it != contents).map(|it| numbers.get(it, lane));
            let others =
                others.filter(|&it| it != own).map(|it| numbers.resolve(self.definitions, it));
            let mut seen = others.filter(|&it| it != ValueNumber::UNSEEN);
            let first = seen.next().unwrap_or(ValueNumber::UNSEEN);
            let new = if seen.all(|it| it == first) { first } else { own };
            has_changed |= new != old;
            numbers.set(contents, lane, new);
        }
        has_changed
    }

    /// Gives its own number to every lane of a join that a definition reaches.
    fn give_up(&self, numbers: &mut ValueNumbers) {
        // First tell the inputs that are joins, whose lists hold answers, from those that name one.
        self.set_all(numbers, |own| own);
        let mut edges = Vec::new();
        for (join, lane) in self.lanes() {
            edges.extend(self.inputs(join).map(|it| (numbers.get(it, lane), join, lane)));
        }
        edges.sort_unstable();
        self.set_all(numbers, |_| ValueNumber::UNDEFINED);
        let is_defined = |&&(input, ..): &&(ValueNumber, Value, usize)| {
            numbers.resolve(self.definitions, input) != ValueNumber::UNDEFINED
        };
        let mut reached: Vec<_> = edges.iter().filter(is_defined).collect();
        while let Some(&(_, join, lane)) = reached.pop() {
            let (own, contents) = (ValueNumber::new(join, lane), self.definitions[join].contents);
            if numbers.get(contents, lane) != own {
                numbers.set(contents, lane, own);
                let later = &edges[edges.partition_point(|edge| edge.0 < own)..];
                reached.extend(later.iter().take_while(|edge| edge.0 == own));
            }
        }
    }
}
