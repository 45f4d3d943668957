//! Whole live ranges, by priority and with eviction.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ralab_mir::{SecondaryMap, VReg};
use ralab_target::PReg;

use super::repair::SHARED_SAVING;
use super::{Board, Policy};
use crate::Value;

/// How often a value may be evicted before it waits for splitting. This ends any policy.
const MOST_EVICTIONS: u8 = 4;
/// A register with more holders than this is not worth clearing.
const MOST_HOLDERS: usize = 12;

/// Gives whole registers to the values that can have them, and returns the others.
pub(super) fn assign(board: &mut Board<'_>, policy: &dyn Policy) -> Vec<VReg> {
    let problem = board.problem;
    let entry = |value: Value<'_>| (policy.priority(problem, value), Reverse(value.vreg()));
    let mut queue: BinaryHeap<_> = problem.values().map(entry).collect();
    let mut evictions = SecondaryMap::<VReg, u8>::new();
    let mut waiting = Vec::new();
    while let Some((_, Reverse(vreg))) = queue.pop() {
        let (value, function) = (problem.value(vreg), problem.function());
        if let Some(reg) = board.assignment.best_free(vreg, value.extent()) {
            if SHARED_SAVING * board.assignment.saving_cost(reg) > value.spill_cost() {
                board.assignment.note(vreg, || "not worth a new callee-saved register".into());
                waiting.push(vreg);
            } else {
                board.place_whole(vreg, reg);
            }
        } else if let Some((reg, holders)) = cheapest_eviction(board, policy, value) {
            for holder in holders {
                let (victim, by, reg) =
                    (holder.vreg(), function.display_reg(vreg), function.display_reg(reg));
                board.lift(victim);
                board.assignment.note(victim, || {
                    let (own, theirs) = (policy.weight(holder), policy.weight(value));
                    format!("evicted from {reg} by {by} (weight {theirs:.3} against {own:.3})")
                });
                evictions[victim] += 1;
                match evictions[victim] < MOST_EVICTIONS {
                    true => queue.push(entry(holder)),
                    false => waiting.push(victim),
                }
            }
            board.place_whole(vreg, reg);
        } else {
            board.assignment.note(vreg, || {
                "no register is free throughout, or held only by lighter values".into()
            });
            waiting.push(vreg);
        }
    }
    waiting
}

fn cheapest_eviction<'a>(
    board: &Board<'a>,
    policy: &dyn Policy,
    value: Value<'a>,
) -> Option<(PReg, Vec<Value<'a>>)> {
    let candidates = value.order().iter().filter_map(|&reg| {
        let holders = board.holders(value, reg, MOST_HOLDERS)?;
        Some((policy.eviction_cost(value, &holders)?, reg, holders))
    });
    candidates.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, reg, holders)| (reg, holders))
}
