//! List scheduling from the bottom up. A group is *ready* once all that need it are placed.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use super::region::{Local, Region};
use super::replay::PressureTracker;

/// How many ready groups are weighed, of the lowest in the old order and of the latest to become
/// ready. This keeps huge blocks near-linear.
const WINDOW: usize = 12;

/// How to choose among the ready groups. Each rule first takes what lowers pressure, and holds
/// back what would keep a copy from being joined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rule {
    /// Otherwise keep the old order. Values are made just before their first use.
    Sink,
    /// Otherwise take what raises pressure least. Last uses also move up.
    Greedy,
    /// As `Greedy`, but between equals finish the expression that was begun last, as Sethi and
    /// Ullman's order does on a tree.
    DepthFirst,
}

impl Rule {
    pub const ALL: [Rule; 3] = [Rule::Sink, Rule::Greedy, Rule::DepthFirst];
}

/// An order of the groups, from the top.
pub(super) fn schedule(region: &Region, rule: Rule) -> Vec<usize> {
    let mut scheduler = Scheduler::new(region, rule);
    let mut order = Vec::with_capacity(region.groups.len());
    while let Some(group) = scheduler.choose() {
        order.push(group);
        scheduler.place(group, order.len());
    }
    order.reverse();
    order
}

struct Scheduler<'a> {
    region: &'a Region,
    rule: Rule,
    state: PressureTracker<'a>,
    /// For each group, how many links to it come from groups that are not placed.
    waiting_for: Vec<u32>,
    ready: BTreeSet<usize>,
    /// The same groups, after the time that each became ready.
    by_time: BTreeSet<(usize, usize)>,
    ready_since: Vec<usize>,
    /// For each register, how many unplaced steps want it dead below them.
    wanted_dead: SecondaryMap<Local, u32>,
}

impl<'a> Scheduler<'a> {
    fn new(region: &'a Region, rule: Rule) -> Scheduler<'a> {
        let mut waiting_for = vec![0; region.groups.len()];
        let mut wanted_dead = SecondaryMap::new();
        for group in &region.groups {
            group.needs.iter().for_each(|&needed| waiting_for[needed] += 1);
            group.steps.iter().flat_map(|step| &step.frees).for_each(|&old| wanted_dead[old] += 1);
        }
        let ready: BTreeSet<_> =
            (0..waiting_for.len()).filter(|&it| waiting_for[it] == 0).collect();
        Scheduler {
            region,
            rule,
            state: PressureTracker::new(region),
            by_time: ready.iter().map(|&group| (0, group)).collect(),
            ready_since: vec![0; waiting_for.len()],
            waiting_for,
            ready,
            wanted_dead,
        }
    }

    fn choose(&mut self) -> Option<usize> {
        if self.ready.len() < 2 {
            return self.ready.first().copied();
        }
        let mut candidates: Vec<_> = self.ready.iter().rev().take(WINDOW).copied().collect();
        if self.ready.len() > WINDOW {
            candidates.extend(self.by_time.iter().rev().take(WINDOW).map(|entry| entry.1));
        }
        candidates.into_iter().min_by_key(|&group| {
            let growth = self.growth(group);
            let growth = if self.rule == Rule::Sink { growth.min(0) } else { growth };
            let time = if self.rule == Rule::DepthFirst { self.ready_since[group] } else { 0 };
            (self.blocks_a_copy(group), growth, Reverse(time), Reverse(group))
        })
    }

    /// How much placing a group raises pressure. A bank that is full counts for more.
    fn growth(&mut self, group: usize) -> i32 {
        let above = self.state.pressure_above(&self.region.groups[group]);
        let banks = above.iter().zip(&self.state.pressure).zip(&self.region.limits);
        banks
            .map(|((new, old), limit)| (new - old) * if new.max(old) >= limit { 4 } else { 1 })
            .sum()
    }

    /// Whether placing a group makes a register live that a step above it wants dead.
    fn blocks_a_copy(&self, group: usize) -> bool {
        self.region.groups[group].steps.iter().any(|step| {
            let others_want = |old| self.wanted_dead[old] > u32::from(step.frees.contains(&old));
            step.reads.iter().any(|&(old, _)| others_want(old) && !self.state.is_live(old))
        })
    }

    fn place(&mut self, group: usize, time: usize) {
        self.ready.remove(&group);
        self.by_time.remove(&(self.ready_since[group], group));
        let group = &self.region.groups[group];
        self.state.place(group);
        group.steps.iter().flat_map(|step| &step.frees).for_each(|&old| self.wanted_dead[old] -= 1);
        for &needed in &group.needs {
            self.waiting_for[needed] -= 1;
            if self.waiting_for[needed] == 0 {
                self.ready.insert(needed);
                self.by_time.insert((time, needed));
                self.ready_since[needed] = time;
            }
        }
    }
}
