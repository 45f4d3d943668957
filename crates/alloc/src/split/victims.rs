//! What the values in a register would lose by leaving it: the estimates by which an
//! [eviction](super::evict) chooses the registers that are worth a cut.

use ralab_live::Loop;
use ralab_mir::VReg;
use ralab_target::PReg;
use rustc_hash::FxHashMap;

use super::availability::Availability;
use super::placement::Placement;
use super::priced::PricedAssignment;
use super::splitter::Splitter;
use crate::points::overlapping;
use crate::{Assignment, Occurrence, Span, Value};

/// For the victims seen so far, what it costs to give each another register whole, if one is free.
/// It holds until the assignment changes.
pub(super) struct Reassignments {
    costs: FxHashMap<VReg, Option<f64>>,
    /// A victim with more sites than this has no way out. Otherwise each temporary of a large
    /// interpreter loop would make a cut through a value that lives in all of it.
    most_sites: f64,
}

impl Reassignments {
    /// For the victims of a value that still has its place.
    pub fn new(state: &PricedAssignment<'_>, splitter: &Splitter<'_>, vreg: VReg) -> Reassignments {
        let sites = splitter.budget.sites_worth(state.excess(vreg));
        Reassignments {
            costs: FxHashMap::default(),
            most_sites: sites / splitter.tuning.victim_passes,
        }
    }

    pub fn cost(&mut self, assignment: &Assignment<'_>, victim: VReg) -> Option<f64> {
        *self.costs.entry(victim).or_insert_with(|| {
            let now = assignment.whole(victim)?;
            let extent = assignment.problem().value(victim).extent();
            let other = assignment.best_free(victim, extent)?;
            let cost = |reg| assignment.register_cost(victim, extent, reg);
            Some(cost(other) - cost(now) + assignment.saving_cost(other))
        })
    }

    /// How many victims have been looked at.
    pub fn seen(&self) -> usize {
        self.costs.len()
    }

    /// Whether everything that keeps `vreg` out of `reg` over a span has a way out.
    pub fn can_clear(
        &mut self,
        assignment: &Assignment<'_>,
        vreg: VReg,
        span: Span,
        reg: PReg,
    ) -> bool {
        let problem = assignment.problem();
        assignment.all_interfering(problem.value(vreg), span, reg, |victim| {
            if problem.value(victim).site_estimate() > self.most_sites {
                return false;
            }
            let needs = problem.value(victim).occurrences_in(span).iter();
            let needs = needs.filter(|it| it.needs_register());
            let is_in_the_way = |it: &&Occurrence| {
                // An occurrence among terminators may start before the value is live.
                let pieces = overlapping(assignment.pieces(victim), it.span, |piece| piece.span);
                pieces.iter().any(|piece| problem.target().overlap(piece.reg, reg))
            };
            let can_spill = needs
                .filter(is_in_the_way)
                .all(|it| remat_cost_aside(assignment, problem.value(victim), it).is_some());
            can_spill || self.cost(assignment, victim).is_some()
        })
    }
}

/// The cost of rematerialising a value for one read alone, into a register that is free there. By
/// that, a value can give up its register even at an operand that needs one.
pub(super) fn remat_cost_aside(
    assignment: &Assignment<'_>,
    value: Value<'_>,
    read: &Occurrence,
) -> Option<f64> {
    let has_bases = |_: &_| assignment.base_registers(value, read.span.start).is_some();
    let derived = || Some(value.derivation().filter(has_bases)?.price);
    let price = value.remat().map(|it| it.price).or_else(derived)?;
    let has_room =
        read.writes.is_empty() && assignment.best_free(value.vreg(), read.span).is_some();
    has_room.then(|| price.at(read.frequency))
}

/// What each victim would lose by being spilled where the evictor needs a register most.
///
/// A victim's whole spill cost would mislead. One that is busy in one loop may only pass through the
/// next, and can leave that one for a store and a reload outside it.
pub(super) struct Losses {
    /// The loop in which most of the evictor's cost arises.
    around: Option<Loop>,
    losses: FxHashMap<VReg, f64>,
}

/// The share that counts of a victim's spill cost outside that loop.
const ELSEWHERE: f64 = 0.1;

impl Losses {
    pub fn new<'a>(state: &PricedAssignment<'a>, evictor: &Placement<'a>) -> Losses {
        let block = state.problem().timeline().block_at(evictor.costly_point(state, 0.5));
        Losses { around: state.problem().flow.loops().innermost(block), losses: Default::default() }
    }

    fn of(&mut self, assignment: &Assignment<'_>, victim: VReg) -> f64 {
        let (problem, value) = (assignment.problem(), assignment.problem().value(victim));
        let Some(around) = self.around else { return value.spill_cost() };
        *self.losses.entry(victim).or_insert_with(|| {
            let loss = |it: &Occurrence| {
                let block = problem.timeline().block_at(it.span.start);
                let share =
                    if problem.flow.loops().contains(around, block) { 1.0 } else { ELSEWHERE };
                let derived =
                    value.derivation().map(|derivation| derivation.price.at(it.frequency));
                share * derived.unwrap_or(it.memory_cost)
            };
            value.occurrences().iter().map(loss).sum()
        })
    }

    /// The greatest loss among the values that would have to be spilled for the evictor's operands
    /// to have the available register `at`.
    pub fn greatest(
        &mut self,
        assignment: &Assignment<'_>,
        evictor: &Placement<'_>,
        available: &Availability,
        at: usize,
        known: &mut Reassignments,
    ) -> f64 {
        let (web, reg, mut greatest) = (&evictor.web, available.registers[at], 0.0_f64);
        for &site in web.operands.iter().filter(|&&site| available.has(site, at)) {
            assignment.all_interfering(evictor.value, web.sites[site].span, reg, |victim| {
                let loss = self.of(assignment, victim);
                if loss > greatest && known.cost(assignment, victim).is_none() {
                    greatest = loss;
                }
                true
            });
        }
        greatest
    }
}
