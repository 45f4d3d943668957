//! The neighbourhoods of the search. Every move is a trial, kept only if the total does not rise.
//!
//! A sweep first tries the systematic moves on every value that costs more than it must. Then
//! values are drawn at random, the dear ones more often, and each has a random move tried on it.

use fastrand::Rng;
use ralab_mir::VReg;
use ralab_target::PReg;

use crate::split::{
    self, BREAK_EVEN, Displaced, Eviction, FirstUse, LEAST_GAIN, PricedAssignment, Splitter,
};
use crate::{Point, Span};

/// The search ends early after this many random moves in a row bring nothing, for each value that
/// costs more than it must.
const PATIENCE: usize = 25;
/// How many neighbours are unassigned with a value, at most.
const MOST_UNASSIGNED: usize = 5;
/// How many values may share a callee-saved register that is opened for them.
const MOST_SHARERS: usize = 12;
/// For the users of a callee-saved register that is being given back.
const EVICTION_TO_FREE: Eviction =
    Eviction { candidates: 2, discount: 0.7, first_use: FirstUse::Forbidden };

fn eviction(candidates: usize, discount: f64) -> Eviction {
    Eviction { candidates, discount, first_use: FirstUse::FULL }
}

/// A complete assignment, and the splitter that made it.
pub(super) struct LocalSearch<'a> {
    pub state: PricedAssignment<'a>,
    pub splitter: Splitter<'a>,
}

impl LocalSearch<'_> {
    pub fn descend(&mut self, random: &mut Rng) {
        // Half of the budget is kept for the random moves.
        let reserve = self.splitter.budget.left() / 2;
        while self.sweep(reserve) {}
        let mut idle = 0;
        loop {
            let dear = self.state.dearest_first();
            self.splitter.budget.spend(self.state.problem().function().vregs.len());
            if idle > PATIENCE * dear.len() || dear.is_empty() || self.splitter.budget.left() == 0 {
                break;
            }
            // The square root keeps a few hot values from taking every draw.
            let chances = dear.iter().scan(0.0, |sum, &vreg| {
                *sum += self.state.excess(vreg).sqrt();
                Some(*sum)
            });
            let chances: Vec<f64> = chances.collect();
            for _ in 0..dear.len().max(8) {
                let draw = random.f64() * chances[chances.len() - 1];
                let vreg = dear[chances.partition_point(|&sum| sum < draw)];
                let before = self.state.total_gain();
                if self.splitter.budget.left() > 0 {
                    self.random_move(vreg, random);
                }
                idle = if self.state.total_gain() > before + LEAST_GAIN { 0 } else { idle + 1 };
            }
        }
        // The random moves may have left a callee-saved register with little use.
        self.splitter.budget.allow(reserve / 4);
        split::free_callee_saved(&mut self.state, &mut self.splitter, Some(EVICTION_TO_FREE));
    }

    /// Whether it gained anything before the work left fell to `reserve`.
    fn sweep(&mut self, reserve: u64) -> bool {
        let before = self.state.total_gain();
        split::free_callee_saved(&mut self.state, &mut self.splitter, Some(EVICTION_TO_FREE));
        self.open_callee_saved();
        for vreg in self.state.dearest_first() {
            if self.splitter.budget.left() <= reserve {
                return false;
            }
            split::recolour(&mut self.state, &mut self.splitter, vreg, Displaced::Split);
            eviction(4, 0.7).run(&mut self.state, &mut self.splitter, vreg);
        }
        self.state.total_gain() > before + LEAST_GAIN
    }

    /// Pays for one more callee-saved register, and lets the dearest values share it.
    fn open_callee_saved(&mut self) {
        self.state.trial(0.0, |state, _| {
            let saved = state.assignment().saved_cost();
            for vreg in state.dearest_first().into_iter().take(MOST_SHARERS) {
                // No value alone may be worth the register, so the first gets it almost free.
                let is_open = state.assignment().saved_cost() > saved;
                self.splitter.split(state, vreg, FirstUse::Share(if is_open { 1.0 } else { 0.01 }));
            }
            true
        });
    }

    fn random_move(&mut self, vreg: VReg, random: &mut Rng) {
        let LocalSearch { state, splitter } = self;
        match random.u8(..10) {
            0..2 => {
                eviction(6, 0.1 + 0.5 * random.f64()).run(state, splitter, vreg);
            }
            2..4 => {
                let order = state.problem().value(vreg).order();
                let Some(&reg) = random.choice(&order[..order.len().min(32)]) else { return };
                state.trial(BREAK_EVEN, |state, _| {
                    split::move_chunk(state, splitter, vreg, reg, Displaced::Split)
                });
            }
            _ => {
                let point = splitter.placement(state, vreg).costly_point(state, random.f64());
                self.rebuild_around(vreg, point, random);
            }
        }
    }

    /// Unassigns a value and some of those that are in registers at a point, and places them again.
    fn rebuild_around(&mut self, vreg: VReg, point: Point, random: &mut Rng) {
        let LocalSearch { state, splitter } = self;
        let problem = state.problem();
        let around = Span::new(Point(point.0.saturating_sub(2)), Point(point.0 + 2));
        let occupants = |&reg: &PReg| {
            state.assignment().occupants(problem.target().cells(reg)[0], around).map(|it| it.0)
        };
        let mut group: Vec<_> = problem
            .value(vreg)
            .order()
            .iter()
            .flat_map(occupants)
            .filter(|&it| it != vreg)
            .collect();
        group.sort_unstable();
        group.dedup();
        random.shuffle(&mut group);
        group.truncate(random.usize(1..=MOST_UNASSIGNED));
        group.insert(if random.bool() { 0 } else { random.usize(..=group.len()) }, vreg);
        let first_use = FirstUse::Share(if random.u8(..4) == 0 { 0.2 } else { 1.0 });
        state.trial(BREAK_EVEN, |state, _| {
            group.iter().for_each(|&member| state.unassign(member));
            group.iter().for_each(|&member| splitter.split(state, member, first_use));
            for &member in &group {
                // Those placed last may have found no register even for an operand.
                let mut needs =
                    problem.value(member).occurrences().iter().filter(|it| it.needs_register());
                if needs
                    .any(|need| state.assignment().register_at(member, need.span.start).is_none())
                {
                    eviction(2, 1.0).run(state, splitter, member);
                }
            }
            true
        });
    }
}
