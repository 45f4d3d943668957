//! Changes to a complete assignment that need several values to move together.

use ralab_mir::{Reg, VReg};
use ralab_target::PReg;

use super::Board;
use super::board::{LEAST_GAIN, size};
use crate::{Point, Span, Value, weights};

/// The share of a callee-saved register's cost that its first user is charged while the
/// assignment is built. Others will use it too, and [`close_saved_registers`] corrects mistakes.
pub(crate) const SHARED_SAVING: f64 = 0.2;
/// Placing a value anew takes about as long as this many passes over it.
const PASSES: f64 = 2.0;
/// How many values may be moved out of the way of a copy.
const MOST_HOLDERS: usize = 6;
/// How many copy-related values may follow one to its new register.
const MOST_FOLLOWERS: usize = 8;

/// Takes the values that cost more than they must, dearest first, and tries other registers and
/// splits for each.
pub(crate) fn copies(board: &mut Board<'_>) {
    for vreg in board.dearest_first() {
        if board.is_worth(vreg, 1.0) {
            recolour(board, vreg, false);
        }
    }
    for vreg in board.dearest_first() {
        let value = board.problem.value(vreg);
        let timeline = board.problem.timeline();
        let is_local = timeline.block_at(value.extent().start)
            == timeline.block_at(value.extent().end.previous());
        let can_gain =
            !is_local || value.is_rematerialisable() || board.assignment.whole(vreg).is_none();
        if can_gain && board.is_worth(vreg, PASSES) {
            board.improve(vreg, 1.0);
        }
    }
}

/// Tries to put a value wholly in each register that its copies suggest. Those in the way take
/// other registers, or are split if `may_split`, and its copy-related neighbours follow it: the
/// recolouring of Hack and Goos, "Copy Coalescing by Graph Recoloring" (2008), one level deep.
pub(crate) fn recolour(board: &mut Board<'_>, vreg: VReg, may_split: bool) -> bool {
    let value = board.problem.value(vreg);
    let mut hints = board.assignment.hints(value, value.extent());
    hints.sort_by(|a, b| b.1.total_cmp(&a.1));
    hints.into_iter().any(|(reg, _)| {
        board.assignment.whole(vreg) != Some(reg)
            && board.work_left() > 0
            && board.trial(0.0, |board, _| move_chunk(board, vreg, reg, may_split))
    })
}

/// Puts a value wholly in `reg`, and lets its copy-related neighbours follow. Only for use in a
/// trial.
pub(crate) fn move_chunk(board: &mut Board<'_>, vreg: VReg, reg: PReg, may_split: bool) -> bool {
    let has_moved = board.move_whole(board.problem.value(vreg), reg, may_split);
    if has_moved {
        pull_neighbours(board, &mut vec![vreg]);
    }
    has_moved
}

fn pull_neighbours(board: &mut Board<'_>, moved: &mut Vec<VReg>) {
    let mut next = 0;
    while let Some(&leader) = moved.get(next) {
        next += 1;
        for copy in board.problem.value(leader).occurrences() {
            let Some(Reg::Virtual(vreg)) = copy.copied_with() else { continue };
            let (value, Some(reg)) = (board.problem.value(vreg), board.assignment.whole(vreg))
            else {
                continue;
            };
            let back = value.occurrences_in(Span::at(copy.partner_point())).first();
            let hint = back
                .and_then(|back| board.assignment.hint(value, back))
                .filter(|&hint| hint != reg);
            if let Some(hint) =
                hint.filter(|_| moved.len() <= MOST_FOLLOWERS && !moved.contains(&vreg))
            {
                // A follower that merely passes the move on may lead to one that ends it.
                if board.trial(2.0 * LEAST_GAIN, |board, _| board.move_whole(value, hint, false)) {
                    moved.push(vreg);
                }
            }
        }
    }
}

/// Gives back each callee-saved register whose users can do without it for less than it costs.
/// If `may_contest`, they may take other registers from their holders.
pub(crate) fn close_saved_registers(board: &mut Board<'_>, may_contest: bool) -> bool {
    let problem = board.problem;
    let everywhere = Span::new(Point(0), problem.timeline().end());
    let users_of = |board: &Board<'_>, reg: PReg| {
        let cells = problem.target().cells(reg).iter();
        let users = cells.flat_map(|&cell| board.assignment.occupants(cell, everywhere));
        let mut users: Vec<_> = users.map(|user| user.0).collect();
        users.sort_unstable();
        users.dedup();
        users.sort_by(|&a, &b| {
            problem.value(b).spill_cost().total_cmp(&problem.value(a).spill_cost())
        });
        users
    };
    let is_ours = |&&reg: &&PReg| {
        !problem.target().cells(reg).iter().any(|cell| problem.fixed.cells.contains(cell))
    };
    let worth =
        |reg| users_of(board, reg).iter().map(|&it| problem.value(it).spill_cost()).sum::<f64>();
    let open = problem
        .function()
        .machine
        .callee_saved()
        .iter()
        .filter(|&&reg| board.assignment.saving_cost(reg) == 0.0);
    let mut open: Vec<_> = open.filter(is_ours).map(|&reg| (worth(reg), reg)).collect();
    open.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut has_closed = false;
    for (_, reg) in open {
        let users = users_of(board, reg);
        let sites: f64 = users.iter().map(|&user| size(problem.value(user))).sum();
        has_closed |= board.work_left() > 0
            && weights::SAVED > board.fare(PASSES * sites)
            && board.trial(0.0, |board, limit| {
                users.iter().for_each(|&user| board.lift(user));
                board.assignment.withhold(reg, true);
                board.is_closing = true;
                let is_cheaper = users.iter().all(|&user| {
                    board.improve(user, 1.0);
                    if may_contest {
                        board.contest(user, 2, 0.7);
                    }
                    let name = problem.function().display_reg(reg);
                    board.note(user, || {
                        format!("left {name}, which cost more to save than it spared")
                    });
                    board.level() < limit
                });
                board.assignment.withhold(reg, false);
                board.is_closing = false;
                is_cheaper
            });
    }
    has_closed
}

impl<'a> Board<'a> {
    /// The values that cost more than they must.
    pub fn dearest_first(&self) -> Vec<VReg> {
        let all = self.problem.values().map(|value| (self.excess(value.vreg()), value.vreg()));
        let mut dear: Vec<_> = all.filter(|value| value.0 > LEAST_GAIN).collect();
        dear.sort_by(|a, b| b.0.total_cmp(&a.0));
        dear.into_iter().map(|value| value.1).collect()
    }

    /// Puts a value wholly in `reg`, and finds new places for those in its way. Only for use in a
    /// trial, since it may give up halfway.
    pub fn move_whole(&mut self, value: Value<'a>, reg: PReg, may_split: bool) -> bool {
        self.spend(effort(value) + 4);
        let Some(holders) = self.holders(value, reg, MOST_HOLDERS) else { return false };
        if !may_split && holders.iter().any(|holder| self.assignment.whole(holder.vreg()).is_none())
        {
            return false;
        }
        holders.iter().for_each(|holder| self.lift(holder.vreg()));
        self.place_whole(value.vreg(), reg);
        holders.iter().all(|holder| {
            self.spend(effort(*holder) + holder.order().len());
            match self.assignment.best_free(holder.vreg(), holder.extent()) {
                Some(other) => self.place_whole(holder.vreg(), other),
                None if may_split => self.improve(holder.vreg(), 1.0),
                None => return false,
            }
            true
        })
    }
}

/// The work of giving a value another register.
fn effort(value: Value<'_>) -> usize {
    let passes = if value.is_tuple() { 8 } else { 1 };
    passes * (value.stretches().len() + value.occurrences().len())
}
