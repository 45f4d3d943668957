//! Proves that values of the later function refine values of the earlier one.
//!
//! "`found` refines `expected`" says: wherever both are in scope, `expected` is undefined or they
//! are equal. It is the largest relation that obeys these rules:
//!
//! * Anything refines an undefined value. A constant or an argument refines itself. Source
//!   modifiers must come to the same on both sides.
//! * A result of an instruction with effects refines that result of its partner.
//! * A result of any other operation refines that result of an operation that has the same form
//!   and whose inputs its own refine. Where the two stand does not matter, unless they are pinned;
//!   loads must also come after the same stores, as [`order`](super::order) defines it.
//! * If either value is a join, take the one that is deeper in the dominator tree. Refinement must
//!   hold for what it gets from each predecessor.
//! * A join that gets one result on every path is that result.
//!
//! Taking the largest relation is induction on the length of the execution: a [`Claim`] is assumed
//! while its obligations are looked at, which is what gets round a loop. Commuting gives a claim
//! several *cases*, any of which will do. The search is the local algorithm of Liu and Smolka
//! ("Simple Linear-Time Algorithms for Minimal Fixed Points", 1998): when a claim fails, those that
//! leaned on it move on to their next case, or fail in turn.
//!
//! The lanes of a register mostly go the same way. So a first search takes each run of neighbouring
//! lanes through a join as one claim. Only if that fails does a second take them one by one, which
//! proves more and tells which lane is wrong.

use std::collections::VecDeque;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;

use super::dominance::Dominance;
use super::graph::{Graph, Node};
use super::order::{Crossing, Order};
use super::ssa::SsaForm;
use super::value::{Origin, Symbolic};
use super::{AFTER, BEFORE};
use crate::aliasing::Conflict;
use crate::program::{Input, Op};

/// Something to prove, about a thing of the earlier function and a thing of the later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Claim {
    /// Two operations compute the same.
    Operations([Op; 2]),
    /// One value refines another, and at least one is a join. So do those in the
    /// [next lanes](Symbolic::lanes_on), up to this many in all.
    Joins([Symbolic; 2], u16),
}

/// What can be said of two values without a search.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    Holds,
    Fails,
    Needs(Claim),
}

/// The search took more work than functions of this size should.
pub struct Exhausted;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Goal(u32);
entity_impl!(Goal);

struct GoalData {
    claim: Claim,
    /// The case that is being tried.
    case: u8,
    /// How many goals had failed before this one did.
    failed: Option<u32>,
    /// The head of a list, in `dependents`, of the goals that lean on this one.
    dependents: Option<u32>,
}

struct Dependent {
    goal: Goal,
    case: u8,
    next: Option<u32>,
}

/// How many operations deep a value may be recomputed from things that are in scope at a join.
const RECOMPUTATION_DEPTH: usize = 3;

pub struct Prover<'a> {
    pub graph: &'a Graph,
    pub dominance: &'a Dominance,
    pub values: [SsaForm<'a>; 2],
    pub order: &'a Order<'a>,
    goals: PrimaryMap<Goal, GoalData>,
    /// The first goal about each operation of the later function. Most have no other.
    by_operation: SecondaryMap<Op, PackedOption<Goal>>,
    /// All other goals.
    by_claim: FxHashMap<Claim, Goal>,
    /// Whether neighbouring lanes may share a claim.
    takes_runs: bool,
    /// The gravest conflict that a load may have with a store that it has moved past.
    tolerated: Conflict,
    /// What the case that is being tried needs.
    needs: Vec<Claim>,
    dependents: Vec<Dependent>,
    queue: VecDeque<Goal>,
    failures: u32,
    goal_limit: usize,
}

impl<'a> Prover<'a> {
    pub fn new(
        graph: &'a Graph,
        dominance: &'a Dominance,
        values: [SsaForm<'a>; 2],
        order: &'a Order<'a>,
    ) -> Prover<'a> {
        let steps: usize = values.iter().map(|side| side.program.steps.len()).sum();
        Prover {
            graph,
            dominance,
            by_operation: SecondaryMap::with_capacity(values[AFTER].program.operations.len()),
            values,
            order,
            goals: PrimaryMap::with_capacity(steps),
            by_claim: FxHashMap::with_capacity_and_hasher(steps / 8, Default::default()),
            takes_runs: false,
            tolerated: Conflict::None,
            needs: Vec::new(),
            dependents: Vec::with_capacity(steps),
            queue: VecDeque::new(),
            failures: 0,
            goal_limit: 4_000_000 + 200 * steps,
        }
    }

    /// The same, for a search that is faster but may fail where the other would not.
    pub fn taking_runs(self) -> Prover<'a> {
        Prover { takes_runs: true, ..self }
    }

    /// The same, but a load may move past a store unless they are known to conflict. That proves no
    /// function right. It shows which failures no alias analysis could excuse.
    pub fn assuming_no_aliasing(self) -> Prover<'a> {
        Prover { tolerated: Conflict::Possible, ..self }
    }

    /// Decides a claim, and all that it leans on.
    pub fn holds(&mut self, claim: Claim) -> Result<bool, Exhausted> {
        let root = self.goal(claim);
        while let Some(goal) = self.queue.pop_front() {
            if self.goals.len() > self.goal_limit {
                return Err(Exhausted);
            }
            if !self.try_cases(goal) {
                self.fail(goal);
            }
        }
        Ok(self.goals[root].failed.is_none())
    }

    /// Decides whether one value refines another.
    pub fn refines(&mut self, values: [Symbolic; 2]) -> Result<bool, Exhausted> {
        match self.relate(values) {
            Relation::Needs(claim) => self.holds(claim),
            relation => Ok(relation == Relation::Holds),
        }
    }

    /// If a claim has been refuted, how many others were before it.
    pub fn refuted(&self, claim: Claim) -> Option<u32> {
        let first = match claim {
            Claim::Operations(ops) => self.by_operation[ops[AFTER]].expand(),
            Claim::Joins(..) => None,
        };
        let first = first.filter(|&goal| self.goals[goal].claim == claim);
        self.goals[first.or_else(|| self.by_claim.get(&claim).copied())?].failed
    }

    /// Whether one value is known not to refine another.
    pub fn is_refuted(&self, values: [Symbolic; 2]) -> bool {
        match self.relate(values) {
            Relation::Needs(claim) => self.refuted(claim).is_some(),
            relation => relation == Relation::Fails,
        }
    }

    /// The pairs of operations that have been shown to compute the same.
    pub fn matched(&self) -> impl Iterator<Item = [Op; 2]> + '_ {
        self.compared(true)
    }

    /// The pairs of operations that have been compared, with this outcome.
    pub fn compared(&self, agree: bool) -> impl Iterator<Item = [Op; 2]> + '_ {
        self.goals.values().filter_map(move |goal| match goal.claim {
            Claim::Operations(ops) if goal.failed.is_none() == agree => Some(ops),
            _ => None,
        })
    }

    /// The pairs of values, a join among each, that have been shown to agree.
    pub fn matched_joins(&self) -> impl Iterator<Item = [Symbolic; 2]> + '_ {
        self.goals.values().filter_map(|goal| match goal.claim {
            Claim::Joins(values, _) if goal.failed.is_none() => Some(values),
            _ => None,
        })
    }

    fn goal(&mut self, claim: Claim) -> Goal {
        let mut add = |goals: &mut PrimaryMap<Goal, GoalData>| {
            let goal = goals.push(GoalData { claim, case: 0, failed: None, dependents: None });
            self.queue.push_back(goal);
            goal
        };
        if let Claim::Operations(ops) = claim {
            let first =
                self.by_operation[ops[AFTER]].expand().unwrap_or_else(|| add(&mut self.goals));
            self.by_operation[ops[AFTER]] = first.into();
            if self.goals[first].claim == claim {
                return first;
            }
        }
        *self.by_claim.entry(claim).or_insert_with(|| add(&mut self.goals))
    }

    /// Assumes the obligations of the goal's first remaining case that is not plainly false.
    fn try_cases(&mut self, goal: Goal) -> bool {
        match self.goals[goal].claim {
            Claim::Joins(values, lanes) => self.try_joins(goal, values, lanes),
            Claim::Operations(ops) => self.try_operations(goal, ops),
        }
    }

    fn try_joins(&mut self, goal: Goal, first: [Symbolic; 2], lanes: u16) -> bool {
        let lane = |lane| [first[BEFORE].lanes_on(lane), first[AFTER].lanes_on(lane)];
        if self.goals[goal].case == 0 {
            let (graph, join) = (self.graph, self.deeper_join(first));
            let agrees = graph[join].predecessors.iter().all(|&from| {
                (0..lanes).all(|at| {
                    let incoming = self.across(lane(at), join, from);
                    self.require(incoming)
                })
            });
            if self.assume(goal, agrees) {
                return true;
            }
            self.goals[goal].case = 1;
        }
        let agrees = self.goals[goal].case == 1
            && (0..lanes)
                .all(|at| self.without_idle_join(lane(at)).is_some_and(|it| self.require(it)));
        self.assume(goal, agrees)
    }

    fn try_operations(&mut self, goal: Goal, ops: [Op; 2]) -> bool {
        if !self.has_effects(AFTER, ops[AFTER])
            && self.crossing(ops).is_some_and(|it| it.conflict > self.tolerated)
        {
            return false;
        }
        if self.goals[goal].case == 0 && self.is_plain(ops) {
            let (before, after) = (self.values[BEFORE].program, self.values[AFTER].program);
            let mut inputs = before.inputs(ops[BEFORE]).zip(after.inputs(ops[AFTER]));
            let agrees = inputs.all(|inputs| self.require_inputs(inputs.into()));
            if self.assume(goal, agrees) {
                return true;
            }
            self.goals[goal].case = 1;
        }
        let cases = self.cases(ops);
        while let Some(case) = cases.get(usize::from(self.goals[goal].case)) {
            let agrees = case.iter().all(|&inputs| self.require_inputs(inputs));
            if self.assume(goal, agrees) {
                return true;
            }
            self.goals[goal].case += 1;
        }
        false
    }

    /// A join and a recomputed result as two results, if the join gets the same on every path. The
    /// recomputation may read joins further down, and then cannot be taken across this one.
    fn without_idle_join(&mut self, values: [Symbolic; 2]) -> Option<[Symbolic; 2]> {
        let Origin::Result(op, _) = values[AFTER].origin else { return None };
        if self.has_effects(AFTER, op) {
            return None;
        }
        let sole = self.values[BEFORE].sole_input(self.graph, values[BEFORE].join()?)?;
        Some([values[BEFORE].with(sole), values[AFTER]])
    }

    fn require_inputs(&mut self, inputs: [Input; 2]) -> bool {
        (0..inputs[BEFORE].lanes.range().len()).all(|lane| {
            let values = self.lane(inputs, lane);
            self.require(values)
        })
    }

    /// Notes what it takes for one value to refine another. False if it plainly does not.
    #[inline(always)]
    fn require(&mut self, values: [Symbolic; 2]) -> bool {
        match (self.relate(values), self.needs.last_mut()) {
            (Relation::Fails, _) => return false,
            (Relation::Holds, _) => {}
            (Relation::Needs(Claim::Joins(next, _)), Some(Claim::Joins(first, lanes)))
                if self.takes_runs
                    && *lanes < u16::MAX
                    && next[BEFORE] == first[BEFORE].lanes_on(*lanes)
                    && next[AFTER] == first[AFTER].lanes_on(*lanes) =>
            {
                *lanes += 1;
            }
            (Relation::Needs(claim), Some(last)) if claim == *last => {}
            (Relation::Needs(claim), _) => self.needs.push(claim),
        }
        true
    }

    /// Assumes and forgets the needs that have been noted. False if one has failed, or if the case
    /// has not `agreed` so far.
    fn assume(&mut self, goal: Goal, agreed: bool) -> bool {
        let mut needs = std::mem::take(&mut self.needs);
        let is_open = agreed
            && needs.iter().all(|&claim| {
                let needed = self.goal(claim);
                let next = self.goals[needed].dependents.replace(self.dependents.len() as u32);
                self.dependents.push(Dependent { goal, case: self.goals[goal].case, next });
                self.goals[needed].failed.is_none()
            });
        needs.clear();
        self.needs = needs;
        is_open
    }

    fn fail(&mut self, goal: Goal) {
        self.goals[goal].failed = Some(self.failures);
        self.failures += 1;
        let mut next = self.goals[goal].dependents.take();
        while let Some(dependent) = next.map(|at| &self.dependents[at as usize]) {
            let data = &mut self.goals[dependent.goal];
            if data.failed.is_none() && data.case == dependent.case {
                data.case += 1;
                self.queue.push_front(dependent.goal);
            }
            next = dependent.next;
        }
    }

    #[inline(always)]
    pub fn relate(&self, values: [Symbolic; 2]) -> Relation {
        let holds_if = |holds| if holds { Relation::Holds } else { Relation::Fails };
        let alike = values[BEFORE].modifiers == values[AFTER].modifiers;
        match [values[BEFORE].origin, values[AFTER].origin] {
            [Origin::Undefined | Origin::Clobbered(_), _] => Relation::Holds,
            [Origin::Stale(..) | Origin::Untracked, _] => Relation::Fails,
            origins @ ([Origin::Join(_), _] | [_, Origin::Join(_)]) => {
                // Modifiers that do not compose would pile up on each turn of a loop.
                let strip = alike && values[BEFORE].modifiers.len() > 1;
                let values = if strip { origins.map(Symbolic::from) } else { values };
                Relation::Needs(Claim::Joins(values, 1))
            }
            _ if !alike => Relation::Fails,
            [Origin::Result(before, expected), Origin::Result(after, found)] => {
                if expected != found {
                    Relation::Fails
                } else if self.has_effects(BEFORE, before) || self.has_effects(AFTER, after) {
                    holds_if(self.order.partner(before) == Some(after))
                } else {
                    Relation::Needs(Claim::Operations([before, after]))
                }
            }
            [expected, found] => holds_if(expected == found),
        }
    }

    fn has_effects(&self, side: usize, op: Op) -> bool {
        self.values[side].program.operations[op].has_effects
    }

    /// For two accesses of one node, an effect that keeps them from seeing the same memory.
    pub fn crossing(&self, ops: [Op; 2]) -> Option<Crossing> {
        let operation = &self.values[AFTER].program.operations[ops[AFTER]];
        let node = |side: usize| self.values[side].node(ops[side]);
        let is_access = (operation.loads || operation.stores) && node(BEFORE) == node(AFTER);
        is_access.then(|| self.order.crossing(node(AFTER), ops)).flatten()
    }

    /// What each lane of two inputs holds.
    pub fn lanes(&mut self, inputs: [Input; 2]) -> Vec<[Symbolic; 2]> {
        (0..inputs[BEFORE].lanes.range().len()).map(|lane| self.lane(inputs, lane)).collect()
    }

    #[inline(always)]
    pub fn lane(&mut self, inputs: [Input; 2], lane: usize) -> [Symbolic; 2] {
        let [before, after] = &mut self.values;
        let expected = inputs[BEFORE].lanes.range().nth(lane);
        let found = inputs[AFTER].lanes.range().nth(lane);
        [
            if let Some(source) = expected { before.input(source) } else { Symbolic::UNDEFINED },
            if let Some(source) = found { after.input(source) } else { Symbolic::UNDEFINED },
        ]
    }

    /// The node of the join that is deeper in the dominator tree.
    pub fn deeper_join(&self, values: [Symbolic; 2]) -> Node {
        let nodes = values.into_iter().filter_map(|value| Some(value.join()?.node));
        nodes.max_by_key(|&node| self.dominance.span(node).0).expect("one of them is a join")
    }

    /// What two values at the start of `join` were at the end of its predecessor `from`.
    #[inline(always)]
    pub fn across(&mut self, values: [Symbolic; 2], join: Node, from: Node) -> [Symbolic; 2] {
        [
            self.one_across(BEFORE, values[BEFORE], join, from),
            self.one_across(AFTER, values[AFTER], join, from),
        ]
    }

    #[inline(always)]
    fn one_across(&mut self, side: usize, value: Symbolic, join: Node, from: Node) -> Symbolic {
        match value.origin {
            Origin::Join(lookup) if lookup.node == join => {
                value.with(self.values[side].leaving(lookup.place, from))
            }
            Origin::Result(op, output)
                if !self.is_known_above(side, value, join, RECOMPUTATION_DEPTH) =>
            {
                Symbolic { origin: Origin::Stale(op, output), ..value }
            }
            _ => value,
        }
    }

    /// Whether a value is settled before control reaches `join`, even if it is computed later.
    fn is_known_above(&mut self, side: usize, value: Symbolic, join: Node, depth: usize) -> bool {
        let program = self.values[side].program;
        match value.origin {
            Origin::Join(lookup) => self.dominance.strictly_dominates(lookup.node, join),
            Origin::Result(op, _) => {
                let operation = &program.operations[op];
                let mut sources = program.inputs(op).flat_map(|input| input.lanes.range());
                self.dominance.strictly_dominates(self.values[side].node(op), join)
                    || depth > 0
                        && !operation.has_effects
                        && !operation.is_pinned
                        && sources.all(|source| {
                            let input = self.values[side].input(source);
                            self.is_known_above(side, input, join, depth - 1)
                        })
            }
            _ => true,
        }
    }
}
