//! `split`: priority-driven allocation with eviction, and live-range splitting by minimum cuts.
//!
//! 1. *Whole ranges*, as in LLVM's greedy allocator. Values are taken by priority and given the
//!    cheapest free register. A value that finds none evicts lighter ones, or waits.
//! 2. *Splitting.* Each value that waited starts in memory and takes what registers it can, one
//!    register at a time. The best set of places for one register is a minimum cut, which weighs
//!    moves, reloads, stores, folds and recomputation together ([`expand`]). Splits around loops,
//!    calls, regions and single uses are all just cuts. The same cut can take a register away from
//!    its holders where they need it less ([`contest`]).
//! 3. *Repair.* Copies that are still moves pull their sides together, and each callee-saved
//!    register is given back if its users can do without it for less than it costs ([`repair`]).
//!
//! Where LLVM estimates, this computes: every step is priced in the terms of the `cost` measure
//! ([`prices`]) and is undone unless the total falls. A step that could save too little for the
//! time that it takes is not tried.

mod board;
mod contest;
mod expand;
mod layout;
mod openings;
mod policy;
mod prices;
mod repair;
mod whole;

pub(crate) use board::{Board, LEAST_GAIN};
pub use policy::{DefaultPolicy, Policy};
use ralab_mir::{SecondaryMap, VReg};
pub(crate) use repair::{close_saved_registers, move_chunk, recolour};

use crate::{AllocError, Allocator, Assignment, Problem};

/// Our allocator, and the default.
pub struct Split {
    policy: Box<dyn Policy>,
}

impl Split {
    /// The allocator with other priorities, spill weights or rules of eviction.
    pub fn with_policy(policy: impl Policy + 'static) -> Split {
        Split { policy: Box::new(policy) }
    }
}

impl Default for Split {
    fn default() -> Split {
        Split::with_policy(DefaultPolicy)
    }
}

/// The work that the optional steps may take, in sites visited for each point of the function.
const WORK_PER_POINT: u64 = 200;
/// How many registers a value may try to take from their holders.
const CONTESTS: usize = 3;
/// How often those that lose a register may contest another.
const ROUNDS: usize = 3;

impl Allocator for Split {
    fn name(&self) -> &str {
        "split"
    }

    fn summary(&self) -> &str {
        "Priority-driven with eviction, splitting by minimum cuts (ours)"
    }

    fn allocate<'a>(
        &self,
        problem: &'a Problem<'a>,
        assignment: &mut Assignment<'a>,
    ) -> Result<(), AllocError> {
        let mut board = Board::new(std::mem::replace(assignment, Assignment::new(problem)));
        run(&mut board, self.policy.as_ref(), Pace::Quick);
        *assignment = board.assignment;
        Ok(())
    }
}

/// Whether steps that promise little are left out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pace {
    Quick,
    Thorough,
}

pub(crate) fn run(board: &mut Board<'_>, policy: &dyn Policy, pace: Pace) {
    board.allow_work(WORK_PER_POINT * u64::from(board.problem.timeline().end().0) + 20_000);
    let waiting = whole::assign(board, policy);
    if pace == Pace::Quick {
        board.price_of_work = price_of_work(board, &waiting);
    }
    split_all(board, waiting, policy);
    repair::copies(board);
    repair::close_saved_registers(board, false);
}

/// A pass over the whole function must promise a fixed share of its cost. So the cold values of a
/// large function are not polished, while a small function gets every step.
fn price_of_work(board: &Board<'_>, waiting: &[VReg]) -> f64 {
    const SHARE: f64 = 0.2;
    const SMALL_FUNCTION: f64 = 2000.0;
    // About this much of a value's spill cost is left once it is split.
    const LEFT_AFTER_SPLITTING: f64 = 0.2;
    let problem = board.problem;
    let placed: f64 = problem.values().map(|value| board.cost(value.vreg())).sum();
    let unplaced: f64 = waiting.iter().map(|&vreg| problem.value(vreg).spill_cost()).sum();
    let cost = 1.0 + board.assignment.saved_cost() + placed + LEFT_AFTER_SPLITTING * unplaced;
    SHARE * cost / (f64::from(problem.timeline().end().0) + SMALL_FUNCTION)
}

fn split_all(board: &mut Board<'_>, mut waiting: Vec<VReg>, policy: &dyn Policy) {
    if waiting.is_empty() {
        return;
    }
    let weight = |&vreg: &VReg| policy.weight(board.problem.value(vreg));
    waiting.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    for &vreg in &waiting {
        board.improve(vreg, repair::SHARED_SAVING);
    }
    let mut known_costs = SecondaryMap::<VReg, f64>::new();
    for _ in 0..ROUNDS {
        let is_new = |&vreg: &VReg| {
            board.assignment.whole(vreg).is_none()
                && board.cost(vreg) > known_costs[vreg] + LEAST_GAIN
        };
        let contenders: Vec<_> = board.dearest_first().into_iter().filter(is_new).collect();
        if contenders.is_empty() {
            break;
        }
        for vreg in contenders {
            board.contest(vreg, CONTESTS, 1.0);
            known_costs[vreg] = board.cost(vreg);
        }
    }
}
