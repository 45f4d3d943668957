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
//! ([`prices`]) and is undone unless the total falls.

mod board;
mod contest;
mod expand;
mod layout;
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
        run(&mut board, self.policy.as_ref());
        *assignment = board.assignment;
        Ok(())
    }
}

pub(crate) fn run(board: &mut Board<'_>, policy: &dyn Policy) {
    board.allow_work(WORK_PER_POINT * u64::from(board.problem.timeline().end().0) + 20_000);
    let waiting = whole::assign(board, policy);
    split_all(board, waiting, policy);
    repair::copies(board);
    repair::close_saved_registers(board, false);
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
