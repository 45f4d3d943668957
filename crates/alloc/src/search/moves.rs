//! The neighbourhoods of the search. Every move is a trial, kept only if the total does not rise.
//!
//! A sweep first tries the systematic moves on every value that costs more than it must. Then
//! values are drawn at random, the dear ones more often, and each has a random move tried on it.

use fastrand::Rng;
use ralab_mir::VReg;
use ralab_target::PReg;

use crate::split::{self, Board, LEAST_GAIN};
use crate::{Point, Span};

/// The search ends early after this many random moves in a row bring nothing, for each value that
/// costs more than it must.
const PATIENCE: usize = 25;
/// How many neighbours are lifted with a value, at most.
const MOST_LIFTED: usize = 5;

pub(super) fn descend(board: &mut Board<'_>, random: &mut Rng) {
    let reserve = board.work_left() / 2;
    while sweep(board, reserve) {}
    let mut idle = 0;
    loop {
        let dear = board.dearest_first();
        board.spend(board.problem.function().vregs.len());
        if idle > PATIENCE * dear.len() || dear.is_empty() || board.work_left() == 0 {
            break;
        }
        // The square root keeps a few hot values from taking every draw.
        let chances = dear.iter().scan(0.0, |sum, &vreg| {
            *sum += board.excess(vreg).sqrt();
            Some(*sum)
        });
        let chances: Vec<f64> = chances.collect();
        for _ in 0..dear.len().max(8) {
            let draw = random.f64() * chances[chances.len() - 1];
            let vreg = dear[chances.partition_point(|&sum| sum < draw)];
            let before = board.total_gain();
            if board.work_left() > 0 {
                random_move(board, vreg, random);
            }
            idle = if board.total_gain() > before + LEAST_GAIN { 0 } else { idle + 1 };
        }
    }
    board.allow_work(reserve / 4);
    split::close_saved_registers(board, true);
}

/// Whether it gained anything before the work left fell to `reserve`.
fn sweep(board: &mut Board<'_>, reserve: u64) -> bool {
    let before = board.total_gain();
    split::close_saved_registers(board, true);
    open_saved_register(board);
    for vreg in board.dearest_first() {
        if board.work_left() <= reserve {
            return false;
        }
        split::recolour(board, vreg, true);
        board.contest(vreg, 4, 0.7);
    }
    board.total_gain() > before + LEAST_GAIN
}

/// Pays for one more callee-saved register, and lets the dearest values share it.
fn open_saved_register(board: &mut Board<'_>) {
    const MOST_SHARERS: usize = 12;
    board.trial(0.0, |board, _| {
        let (saved, dear) = (board.assignment.saved_cost(), board.dearest_first());
        for vreg in dear.into_iter().take(MOST_SHARERS) {
            let is_open = board.assignment.saved_cost() > saved;
            board.improve(vreg, if is_open { 1.0 } else { 0.01 });
        }
        true
    });
}

fn random_move(board: &mut Board<'_>, vreg: VReg, random: &mut Rng) {
    let value = board.problem.value(vreg);
    match random.u8(..10) {
        0..2 => {
            board.contest(vreg, 6, 0.1 + 0.5 * random.f64());
        }
        2..4 => {
            let Some(&reg) = random.choice(value.order().iter().take(32).collect::<Vec<_>>())
            else {
                return;
            };
            board.trial(2.0 * LEAST_GAIN, |board, _| split::move_chunk(board, vreg, reg, true));
        }
        _ => {
            let point = board.dear_point(vreg, random.f64());
            rebuild_around(board, vreg, point, random);
        }
    }
}

/// Lifts a value with some of those that are in registers at a point, and places them all again.
fn rebuild_around(board: &mut Board<'_>, vreg: VReg, point: Point, random: &mut Rng) {
    let (problem, target) = (board.problem, board.problem.target());
    let around = Span::new(Point(point.0.saturating_sub(2)), Point(point.0 + 2));
    let holders =
        |&reg: &PReg| board.assignment.occupants(target.cells(reg)[0], around).map(|it| it.0);
    let mut lifted: Vec<_> =
        problem.value(vreg).order().iter().flat_map(holders).filter(|&it| it != vreg).collect();
    lifted.sort_unstable();
    lifted.dedup();
    random.shuffle(&mut lifted);
    lifted.truncate(random.usize(1..=MOST_LIFTED));
    lifted.insert(if random.bool() { 0 } else { random.usize(..=lifted.len()) }, vreg);
    let share = if random.u8(..4) == 0 { 0.2 } else { 1.0 };
    board.trial(2.0 * LEAST_GAIN, |board, _| {
        lifted.iter().for_each(|&it| board.lift(it));
        lifted.iter().for_each(|&it| board.improve(it, share));
        for &it in &lifted {
            if board.has_unmet_need(it) {
                board.contest(it, 2, 1.0);
            }
        }
        true
    });
}
