//! Available values: which lanes of AFTER hold each live lane of BEFORE, at the start of a block.
//!
//! This is a forward analysis of both functions in step. Its fact for a lane of BEFORE is a pair:
//!
//! * The *holders*, a set of lanes of AFTER. Paths meet by intersection, so a lane that comes to a
//!   join with different values needs no φ: its holders are those that have it on every path.
//! * The *name* of its value, if that is the same on every path. A rematerialisation is known by
//!   it. A name can reach only what its write dominates, so it never outlives the next execution of
//!   that write.
//!
//! On a path where a lane has no value, everything holds it. Facts start from the first path that
//! reaches a block and only ever shrink. They are kept for live lanes alone, so a sweep takes time
//! in the size of the code and its live sets.

use std::ops::Range;
use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use ralab_mir::{Block, Function};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::blocks::{Correspondence, Liveness};
use crate::decode::{Code, EffectKind};
use crate::locs::{Home, Loc};
use crate::operations::Pair;
use crate::state::{LaneValue, State};

#[derive(Clone)]
struct Fact {
    lane: Loc,
    /// Global, [`LaneValue::Undefined`], or [`LaneValue::Unknown`] if it has no name.
    name: LaneValue,
    /// In rising order. Lanes with one value share the list.
    holders: Rc<[Loc]>,
}

type Holders = FxHashMap<LaneValue, Rc<[Loc]>>;

pub struct Flow<'f> {
    pub pair: Pair<'f>,
    pub blocks: Correspondence<'f>,
    earlier: Liveness<'f>,
    pub later: Liveness<'f>,
    /// By block of AFTER, in the order of the lanes. `None` until a path reaches it.
    facts: SecondaryMap<Block, Option<Vec<Fact>>>,
    nobody: Rc<[Loc]>,
}

impl<'f> Flow<'f> {
    pub fn solve(before: &'f Function, after: &'f Function, with_variables: bool) -> (Self, State) {
        let mut flow = Flow {
            pair: Pair::decode(before, after, with_variables),
            blocks: Correspondence::new(before, after),
            earlier: Liveness::compute(before),
            later: Liveness::compute(after),
            facts: SecondaryMap::new(),
            nobody: Rc::new([]),
        };
        let mut state = State::new(&flow.pair);
        flow.facts[after.entry()] = Some(flow.nothing_known(after.entry()));
        let order = flow.later.cfg.reverse_post_order().to_vec();
        let mut is_pending = SecondaryMap::new();
        is_pending[after.entry()] = true;
        while is_pending.values().any(|&it| it) {
            for &block in &order {
                if std::mem::take(&mut is_pending[block]) {
                    flow.visit(&mut state, block, &mut is_pending);
                }
            }
        }
        (flow, state)
    }

    /// Takes a block's facts along each of its edges.
    fn visit(&mut self, state: &mut State, block: Block, pending: &mut SecondaryMap<Block, bool>) {
        // Most edges leave at the end and do nothing, so they can share one run of the block.
        let mut at_end = None;
        for to in self.pair.after.function.successors(block) {
            let arriving = match self.blocks.way(block, to) {
                None => self.nothing_known(to),
                Some(way) if self.is_plain(block, &way, to) => {
                    let holders = at_end.get_or_insert_with(|| {
                        self.enter(state, block);
                        self.run(state, block);
                        holders(state)
                    });
                    self.gather(state, holders, to)
                }
                Some(way) => {
                    at_end = None;
                    self.enter(state, block);
                    self.take_edge(state, block, &way, to);
                    self.gather(state, &holders(state), to)
                }
            };
            pending[to] |= match &mut self.facts[to] {
                Some(facts) => meet(facts, &arriving),
                unreached => unreached.replace(arriving).is_none(),
            };
        }
    }

    fn is_plain(&self, from: Block, way: &[Block], to: Block) -> bool {
        let Pair { before, after, .. } = &self.pair;
        way.len() <= 1
            && way.iter().all(|&to| is_plain_edge(before, from, to))
            && is_plain_edge(after, from, to)
    }

    /// Sets up the state at the start of a block.
    pub fn enter(&self, state: &mut State, block: Block) {
        state.clear();
        let mut seen = FxHashSet::default();
        for Fact { lane, name, holders } in self.facts[block].iter().flatten() {
            let value = if *name == LaneValue::Unknown { LaneValue::Entry(*lane) } else { *name };
            state.set(*lane, value);
            if name.is_global() && !seen.insert(value) {
                continue;
            }
            for &loc in holders.iter() {
                match self.pair.after.locs.home(loc) {
                    // A virtual register that is not live will be given no place.
                    Home::Lane(vreg, _) if !self.later.is_live_in(block, vreg) => {}
                    _ => state.hold(loc, value),
                }
            }
        }
    }

    /// Runs a block to its end.
    pub fn run(&self, state: &mut State, block: Block) {
        state.run_earlier(&self.pair, self.pair.before.blocks[block].clone());
        state.run_later(&self.pair, self.pair.after.blocks[block].clone());
    }

    /// Runs a block as far as an edge leaves it, and then what happens on the edge.
    fn take_edge(&self, state: &mut State, block: Block, way: &[Block], to: Block) {
        let (pair, mut from) = (&self.pair, block);
        for &next in way {
            steps_to(&pair.before, from, next).for_each(|steps| state.run_earlier(pair, steps));
            from = next;
        }
        steps_to(&pair.after, block, to).for_each(|steps| state.run_later(pair, steps));
    }

    /// The lanes of BEFORE that are live where a block of AFTER starts.
    fn live_lanes(&self, block: Block) -> impl Iterator<Item = Loc> {
        let vregs = self.blocks.destination(block).map(|it| &self.earlier.live_ins[it]);
        vregs.into_iter().flatten().flat_map(|&vreg| self.pair.before.locs.whole(vreg.into()))
    }

    fn nothing_known(&self, block: Block) -> Vec<Fact> {
        let fact = |lane| Fact { lane, name: LaneValue::Unknown, holders: self.nobody.clone() };
        self.live_lanes(block).map(fact).collect()
    }

    /// The facts that a state gives to the block that comes next.
    fn gather(&self, state: &State, holders: &Holders, to: Block) -> Vec<Fact> {
        let fact = |lane, value: LaneValue| Fact {
            lane,
            name: if matches!(value, LaneValue::Entry(_)) { LaneValue::Unknown } else { value },
            holders: holders.get(&value).unwrap_or(&self.nobody).clone(),
        };
        let mut facts = vec![fact(Loc::ZERO, LaneValue::Zero)];
        let live = self.live_lanes(to);
        facts
            .extend(live.map(|lane| fact(lane, state.value(lane).unwrap_or(LaneValue::Undefined))));

        // A variable has no last use. It is followed for as long as it can have a location.
        let home = |lane| self.pair.before.locs.home(lane);
        let of_variables = state.values().filter(|it| matches!(home(it.0), Home::Variable(_)));
        let mut lanes: Vec<_> = of_variables.collect();
        lanes.sort_unstable();
        let is_kept = |&(_, value): &(Loc, LaneValue)| {
            value == LaneValue::Undefined || value.can_reappear() || holders.contains_key(&value)
        };
        for variable in lanes.chunk_by(|a, b| home(a.0) == home(b.0)) {
            if variable.iter().all(is_kept) {
                facts.extend(variable.iter().map(|&(lane, value)| fact(lane, value)));
            }
        }
        facts
    }
}

fn is_plain_edge(code: &Code<'_>, from: Block, to: Block) -> bool {
    code.function.early_exit(from, to).is_none() && !code.phis.contains_key(&(from, to))
}

/// The steps from the start of one block to the start of the next.
fn steps_to(code: &Code<'_>, from: Block, to: Block) -> impl Iterator<Item = Range<usize>> {
    let mut steps = code.blocks[from].clone();
    if let Some(exit) = code.function.early_exit(from, to) {
        steps.end = steps.start
            + code.steps[steps.clone()].partition_point(|step| {
                step.position <= exit || step.position == exit + 1 && step.kind != EffectKind::Note
            });
    }
    [steps].into_iter().chain(code.phis.get(&(from, to)).map(|&step| step..step + 1))
}

fn holders(state: &State) -> Holders {
    let mut pairs: Vec<_> = state.holdings(0).map(|it| (it.value, it.loc)).collect();
    pairs.sort_unstable();
    pairs.dedup();
    let groups = pairs.chunk_by(|a, b| a.0 == b.0);
    groups.map(|group| (group[0].0, group.iter().map(|it| it.1).collect())).collect()
}

/// Keeps of `facts` what `other` has too, and says whether they changed.
fn meet(facts: &mut Vec<Fact>, other: &[Fact]) -> bool {
    let (count, mut changed) = (facts.len(), false);
    let mut other = other.iter().peekable();
    facts.retain_mut(|fact| {
        while other.next_if(|it| it.lane < fact.lane).is_some() {}
        let Some(other) = other.next_if(|it| it.lane == fact.lane) else { return false };
        let is_shared = |loc: &Loc| other.holders.binary_search(loc).is_ok();
        if fact.name == LaneValue::Undefined {
            fact.holders = other.holders.clone();
        } else if other.name != LaneValue::Undefined && !fact.holders.iter().all(is_shared) {
            fact.holders = fact.holders.iter().copied().filter(is_shared).collect();
            changed = true;
        }
        if fact.name != other.name && fact.name != LaneValue::Unknown {
            fact.name = LaneValue::Unknown;
            changed = true;
        }
        true
    });
    changed || facts.len() < count
}
