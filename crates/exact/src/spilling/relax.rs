//! Lagrangian relaxation: the limits become prices.
//!
//! With a price on each unit of room, the program falls into one minimum cut for each *chain* of
//! variables that penalties join, which is a stretch of one value's life. Whatever the prices,
//!
//! ```text
//! Σ cheapest priced cuts  -  Σ price · room
//! ```
//!
//! is a lower bound, and at the best prices it is that of the linear relaxation. The prices follow
//! the subgradient. Now and then the cuts are repaired into a solution that keeps to the limits.

use ralab_alloc::internal::{CutProgram, MinCut};

use super::program::{Answer, Subprogram, cost, cut};

/// How many rounds lie between two attempts at a solution.
const REPAIR_PERIOD: u32 = 10;
/// How many rounds may fail to raise the bound before the step size is halved.
const PATIENCE: u32 = 8;
/// How much of the last direction is kept, to damp zigzags.
const MOMENTUM: f64 = 0.6;

pub(super) fn solve(program: &CutProgram, rounds: u32) -> Answer {
    let mut state = Relaxation::new(program);
    let mut answer = Answer { solution: Vec::new(), cost: f64::INFINITY, bound: 0.0 };
    let mut direction = vec![0.0; program.limits.len()];
    let (mut step_size, mut failures) = (1.0, 0);
    for round in 0..=rounds {
        (0..state.chains.len()).for_each(|chain| state.recut(chain, 1.0, false));
        let excess: Vec<_> = state.left.iter().map(|&left| -left as f64).collect();
        let lagrangian: f64 =
            excess.iter().zip(&state.prices).map(|(excess, price)| excess * price).sum();
        let bound = cost(program, &state.solution) + lagrangian;
        // The bound does not rise in every round. If it stalls, the steps are overshooting.
        failures = if bound > answer.bound { 0 } else { failures + 1 };
        answer.bound = answer.bound.max(bound);
        if failures == PATIENCE {
            (step_size, failures) = (step_size / 2.0, 0);
        }
        if round % REPAIR_PERIOD == 0 || round == rounds || state.is_within_limits() {
            state.repair();
            let cost = cost(program, &state.solution);
            if cost < answer.cost {
                (answer.solution, answer.cost) = (state.solution.clone(), cost);
            }
        }
        if answer.is_optimal() {
            break;
        }
        direction.iter_mut().zip(excess).for_each(|(old, new)| *old = MOMENTUM * *old + new);
        state.move_prices(&mut direction, step_size * (answer.cost - bound));
    }
    Answer { bound: answer.bound.min(answer.cost), ..answer }
}

struct Relaxation<'a> {
    program: &'a CutProgram,
    chains: Vec<Subprogram>,
    /// The limits that each variable is in, with its weights.
    memberships: Vec<Vec<(usize, i64)>>,
    prices: Vec<f64>,
    solution: Vec<bool>,
    /// The room that the solution leaves in each limit.
    left: Vec<i64>,
    graph: MinCut,
}

impl<'a> Relaxation<'a> {
    fn new(program: &'a CutProgram) -> Relaxation<'a> {
        let mut memberships = vec![Vec::new(); program.costs.len()];
        for (at, limit) in program.limits.iter().enumerate() {
            limit
                .terms
                .iter()
                .for_each(|&(variable, weight)| memberships[variable].push((at, weight)));
        }
        Relaxation {
            program,
            chains: Subprogram::components(program, false),
            memberships,
            prices: vec![0.0; program.limits.len()],
            solution: vec![false; program.costs.len()],
            left: program.limits.iter().map(|limit| limit.room).collect(),
            graph: MinCut::default(),
        }
    }

    fn is_within_limits(&self) -> bool {
        self.left.iter().all(|&left| left >= 0)
    }

    /// Polyak's step, for a bound that should rise by `gain`. Frequencies span many orders of
    /// magnitude, so each price moves in proportion to that of its limit.
    fn move_prices(&mut self, direction: &mut [f64], gain: f64) {
        let mut length = 0.0;
        for ((along, price), limit) in
            direction.iter_mut().zip(&self.prices).zip(&self.program.limits)
        {
            // A price cannot fall below zero, so a limit with room to spare must not damp the step.
            *along = if *price == 0.0 { along.max(0.0) } else { *along };
            length += (limit.frequency + price) * *along * *along;
        }
        for ((along, price), limit) in
            direction.iter().zip(&mut self.prices).zip(&self.program.limits)
        {
            if *along != 0.0 {
                *price = (*price + (limit.frequency + *price) * along * gain / length).max(0.0);
            }
        }
    }

    /// Makes chains give way where a limit is broken, those that lose least by it first. Then each
    /// takes what room is left, for free.
    fn repair(&mut self) {
        let mut losses: Vec<_> = (0..self.chains.len()).map(|it| (self.loss(it), it)).collect();
        losses.sort_by(|a, b| a.0.total_cmp(&b.0));
        for &(_, chain) in &losses {
            if self.violations(chain) > 0 {
                self.recut(chain, 1.0, true);
            }
        }
        // The prices are lowered in two stages, so that the best chains get the spare room first.
        for share in [0.5, 0.0] {
            losses.iter().rev().for_each(|&(_, chain)| self.recut(chain, share, true));
        }
    }

    /// What giving way costs a chain at the present prices, for each violation that it eases.
    fn loss(&mut self, chain: usize) -> f64 {
        let violations = self.violations(chain);
        if violations == 0 {
            return f64::INFINITY;
        }
        let old: Vec<_> =
            self.chains[chain].variables.iter().map(|&it| self.solution[it]).collect();
        let new = self.best_cut(chain, 1.0, true);
        let Subprogram { program, variables } = &self.chains[chain];
        let priced = |own: &[bool]| {
            let taken = variables.iter().zip(own).filter(|it| *it.1);
            cost(program, own) + taken.map(|(&variable, _)| self.price(variable)).sum::<f64>()
        };
        (priced(&new) - priced(&old)) / violations as f64
    }

    fn violations(&self, chain: usize) -> usize {
        let taken = self.chains[chain].variables.iter().filter(|&&it| self.solution[it]);
        taken.flat_map(|&it| &self.memberships[it]).filter(|it| self.left[it.0] < 0).count()
    }

    fn price(&self, variable: usize) -> f64 {
        let memberships = self.memberships[variable].iter();
        memberships.map(|&(limit, weight)| self.prices[limit] * weight as f64).sum()
    }

    /// A chain's cheapest cut at a share of the prices, if need be in the room that others leave.
    /// A chain has at most one variable in a limit, since a value is in one place at a time.
    fn best_cut(&mut self, chain: usize, share: f64, keeps_limits: bool) -> Vec<bool> {
        let mut graph = std::mem::take(&mut self.graph);
        let Subprogram { program, variables } = &self.chains[chain];
        let own = cut(program, &mut graph, |own| {
            let variable = variables[own];
            let is_full = |&(limit, weight): &(usize, i64)| {
                self.left[limit] < if self.solution[variable] { 0 } else { weight }
            };
            match keeps_limits && self.memberships[variable].iter().any(is_full) {
                true => f64::INFINITY,
                false => share * self.price(variable),
            }
        });
        self.graph = graph;
        own
    }

    fn recut(&mut self, chain: usize, share: f64, keeps_limits: bool) {
        let own = self.best_cut(chain, share, keeps_limits);
        for (&variable, is) in self.chains[chain].variables.iter().zip(own) {
            if std::mem::replace(&mut self.solution[variable], is) != is {
                for &(limit, weight) in &self.memberships[variable] {
                    self.left[limit] += if is { -weight } else { weight };
                }
            }
        }
    }
}
