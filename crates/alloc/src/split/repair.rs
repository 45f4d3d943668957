//! Changes to a complete assignment that need several values to move together.

use ralab_mir::{Reg, VReg};
use ralab_target::PReg;

use super::evict::Eviction;
use super::priced::PricedAssignment;
use super::prices::FirstUse;
use super::splitter::Splitter;
use super::tuning::LEAST_GAIN;
use crate::{Assignment, Point, Span, Value};

/// An allowance that lets a trial be kept if the total stays the same.
pub(crate) const BREAK_EVEN: f64 = 2.0 * LEAST_GAIN;

/// What may become of the values in the way of a recolouring.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Displaced {
    /// Each must get another register whole.
    Reassigned,
    /// Those that find none are split.
    Split,
}

/// Takes the values that cost more than they must, dearest first, and tries other registers and
/// splits for each.
pub(super) fn copies<'a>(state: &mut PricedAssignment<'a>, splitter: &mut Splitter<'a>) {
    // Recolouring seldom makes another value dear, so one list serves both passes.
    let dear = state.dearest_first();
    for &vreg in &dear {
        if splitter.is_worth(state, vreg, 1.0) {
            recolour(state, splitter, vreg, Displaced::Reassigned);
        }
    }
    let problem = state.problem();
    for vreg in dear {
        let (value, timeline) = (problem.value(vreg), problem.timeline());
        let is_local =
            value.extent().end <= timeline.block(timeline.block_at(value.extent().start)).end;
        // Splitting a whole value within one block only trades one move for another.
        let can_gain =
            !is_local || value.is_rematerialisable() || state.assignment().whole(vreg).is_none();
        if can_gain && splitter.is_worth(state, vreg, splitter.tuning.split_passes) {
            splitter.split(state, vreg, FirstUse::FULL);
        }
    }
}

/// Tries to put a value wholly in each register that its copies suggest. Those in the way take
/// other registers, and its copy-related neighbours follow it: the recolouring of Hack and Goos,
/// "Copy Coalescing by Graph Recoloring" (2008), one level deep.
pub(crate) fn recolour<'a>(
    state: &mut PricedAssignment<'a>,
    splitter: &mut Splitter<'a>,
    vreg: VReg,
    displaced: Displaced,
) {
    let value = state.problem().value(vreg);
    let mut hints = state.assignment().hints(value, value.extent());
    hints.sort_by(|a, b| b.1.total_cmp(&a.1));
    for (reg, _) in hints {
        if state.assignment().whole(vreg) == Some(reg) || splitter.budget.left() == 0 {
            continue;
        }
        if state.trial(0.0, |state, _| move_chunk(state, splitter, vreg, reg, displaced)) {
            return;
        }
    }
}

/// Puts a value wholly in `reg`, and lets its copy-related neighbours follow. Only for use in a
/// trial, since it may give up halfway.
pub(crate) fn move_chunk<'a>(
    state: &mut PricedAssignment<'a>,
    splitter: &mut Splitter<'a>,
    vreg: VReg,
    reg: PReg,
    displaced: Displaced,
) -> bool {
    let problem = state.problem();
    if !move_whole(state, splitter, problem.value(vreg), reg, displaced) {
        return false;
    }
    let (mut moved, mut next) = (vec![vreg], 0);
    while let Some(&leader) = moved.get(next) {
        next += 1;
        for copy in problem.value(leader).occurrences() {
            let Some(Reg::Virtual(follower)) = copy.copied_with() else { continue };
            let Some(now) = state.assignment().whole(follower) else { continue };
            if moved.len() > splitter.tuning.most_followers || moved.contains(&follower) {
                continue;
            }
            let value = problem.value(follower);
            let back = value.occurrences_in(Span::at(copy.partner_point())).first();
            let hint = back.and_then(|back| state.assignment().hint(value, back));
            let Some(hint) = hint.filter(|&hint| hint != now) else { continue };
            // A follower that merely passes the move on may lead to one that ends it.
            let follow =
                |state: &mut _, _| move_whole(state, splitter, value, hint, Displaced::Reassigned);
            if state.trial(BREAK_EVEN, follow) {
                moved.push(follower);
            }
        }
    }
    true
}

/// Puts a value wholly in `reg`, and finds new places for those in its way.
fn move_whole<'a>(
    state: &mut PricedAssignment<'a>,
    splitter: &mut Splitter<'a>,
    value: Value<'a>,
    reg: PReg,
    displaced: Displaced,
) -> bool {
    splitter.budget.spend(reassignment_work(value) + 4);
    let Some(victims) = state.victims(value, reg, splitter.tuning.most_recoloured) else {
        return false;
    };
    // A value that had to be split will hardly find a whole register now.
    let is_split = |victim: &Value<'_>| state.assignment().whole(victim.vreg()).is_none();
    if displaced == Displaced::Reassigned && victims.iter().any(is_split) {
        return false;
    }
    let sites: f64 = victims.iter().map(|victim| victim.site_estimate()).sum();
    if sites * splitter.tuning.recolour_passes
        > splitter.budget.sites_worth(state.cost(value.vreg()))
    {
        return false;
    }
    victims.iter().for_each(|victim| state.unassign(victim.vreg()));
    state.assign_whole(value.vreg(), reg);
    for victim in victims {
        splitter.budget.spend(reassignment_work(victim) + victim.order().len());
        match (state.assignment().best_free(victim.vreg(), victim.extent()), displaced) {
            (Some(other), _) => state.assign_whole(victim.vreg(), other),
            (None, Displaced::Split) => splitter.split(state, victim.vreg(), FirstUse::FULL),
            (None, Displaced::Reassigned) => return false,
        }
    }
    true
}

fn reassignment_work(value: Value<'_>) -> usize {
    let passes = if value.is_tuple() { 8 } else { 1 };
    passes * (value.stretches().len() + value.occurrences().len())
}

/// Gives back each callee-saved register whose users can do without it for less than it costs.
/// With an `eviction`, they may take other registers from the values in them.
pub(crate) fn free_callee_saved<'a>(
    state: &mut PricedAssignment<'a>,
    splitter: &mut Splitter<'a>,
    eviction: Option<Eviction>,
) {
    let (problem, assignment) = (state.problem(), state.assignment());
    let mut used = Vec::new();
    let saved = problem.function().machine.callee_saved().iter();
    for (&reg, &price) in saved.zip(&problem.prices.callee_saved) {
        // A register that the code itself names is saved in any case.
        let is_fixed =
            problem.target().cells(reg).iter().any(|it| problem.fixed.cells.contains(it));
        if !is_fixed && assignment.saving_cost(reg) == 0.0 {
            let weight: f64 = users(assignment, reg).iter().map(|it| it.spill_cost()).sum();
            used.push((weight, reg, price));
        }
    }
    // The lightest goes first, since it is the likeliest to pay and its users may fill the others.
    used.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (_, reg, price) in used {
        let users = users(state.assignment(), reg);
        let sites: f64 = users.iter().map(|&user| user.site_estimate()).sum();
        if !splitter.budget.affords(splitter.tuning.split_passes * sites, price) {
            continue;
        }
        let guess: f64 =
            users.iter().map(|&user| cost_in_memory(state.assignment(), user, reg)).sum();
        if guess > splitter.tuning.hopeless * price {
            continue;
        }
        let name = problem.function().display_reg(reg);
        state.trial(0.0, |state, limit| {
            users.iter().for_each(|user| state.unassign(user.vreg()));
            state.without(reg, |state| {
                for user in users.iter().map(|user| user.vreg()) {
                    splitter.split(state, user, FirstUse::Forbidden);
                    if let Some(eviction) = eviction {
                        eviction.run(state, splitter, user);
                    }
                    state.note(user, || {
                        format!("left {name}, which cost more to save than it spared")
                    });
                    // Placing the remaining users can only add to the cost.
                    if state.running_cost() >= limit {
                        return false;
                    }
                }
                true
            })
        });
    }
}

/// A guess at what a value would cost without the callee-saved `reg`: it is spilled either
/// everywhere, or round the calls of each block where it has the register.
fn cost_in_memory(assignment: &Assignment<'_>, value: Value<'_>, reg: PReg) -> f64 {
    let (problem, timeline) = (assignment.problem(), assignment.problem().timeline());
    let pieces = assignment.pieces(value.vreg()).iter();
    let pieces = pieces.filter(|piece| problem.target().overlap(piece.reg, reg));
    let mut cost = 0.0;
    for stretch in pieces.flat_map(|piece| value.stretches_in(piece.span)) {
        let round_trip = value.reload_cost(stretch.lanes) + value.store_cost(stretch.lanes);
        let mut rest = stretch.span;
        while let Some(call) = problem.fixed.first_call(rest) {
            let block = timeline.block_at(call);
            cost += timeline.frequency(block) * round_trip;
            rest.start = timeline.block(block).end;
        }
    }
    cost.min(value.spill_cost())
}

/// The values that are in a register somewhere, heaviest first.
fn users<'a>(assignment: &Assignment<'a>, reg: PReg) -> Vec<Value<'a>> {
    let problem = assignment.problem();
    let everywhere = Span::new(Point(0), problem.timeline().end());
    let cells = problem.target().cells(reg).iter();
    let occupants = cells.flat_map(|&cell| assignment.occupants(cell, everywhere));
    let mut vregs: Vec<_> = occupants.map(|occupant| occupant.0).collect();
    vregs.sort_unstable();
    vregs.dedup();
    let mut users: Vec<_> = vregs.into_iter().map(|vreg| problem.value(vreg)).collect();
    users.sort_by(|a, b| b.spill_cost().total_cmp(&a.spill_cost()));
    users
}
