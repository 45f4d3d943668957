//! Lowering one value's cost by giving it a register wherever that pays.
//!
//! [`Board::improve`] uses only what is free. [`Board::contest`] also takes a register from its
//! holders: their retreat to memory is posed in the same graph, tied to the value's advance, so
//! one cut finds the best division of the register among them all.

use bitvec::prelude::*;
use ralab_mir::VReg;
use ralab_target::PReg;
use rustc_hash::FxHashMap;

use super::Board;
use super::board::LEAST_GAIN;
use super::layout::Layout;
use super::prices::{self, Label};
use crate::Span;
use crate::points::overlapping;

/// After this many registers in a row bring nothing, the rest are not tried.
const PATIENCE: usize = 3;
/// How many registers of a long order are looked at, beyond those that copies suggest.
const MOST_CANDIDATES: usize = 32;

/// A register, and the sites at which it can be had.
struct Candidate {
    reg: PReg,
    open: BitVec,
}

impl<'a> Board<'_, 'a> {
    /// Gives a value the best places that are free. It pays `share` of the cost of a callee-saved
    /// register that it is the first to use.
    pub fn improve(&mut self, vreg: VReg, share: f64) {
        let mut layout = Layout::of(self, self.problem.value(vreg));
        self.lift(vreg);
        let candidates =
            self.candidates(&layout, |span, reg| self.assignment.is_free(vreg, span, reg));
        self.spend(candidates.len() * layout.labels.len() / 4);
        let mut cost = layout.cost(self, share);
        let mut adopt = |board: &mut Self, layout: &mut Layout<'a>, label, open: &BitSlice| {
            let new = board.expanded(layout, label, open).map(|new| (new.cost(board, share), new));
            let new = new.filter(|new| new.0 < cost - LEAST_GAIN);
            new.map(|new| (cost, *layout) = new).is_some()
        };
        if layout.value.is_rematerialisable() {
            let open = retreats(&layout);
            adopt(self, &mut layout, None, &open);
        }
        let (mut tried, mut failures) = (bitvec![0; candidates.len()], 0);
        let mut ranking = self.rank(&layout, &candidates, share);
        while let Some(at) = ranking.pop().filter(|_| failures < PATIENCE) {
            if tried.replace(at, true) {
                continue;
            }
            let Candidate { reg, open } = &candidates[at];
            if adopt(self, &mut layout, Some(*reg), open) {
                (ranking, failures) = (self.rank(&layout, &candidates, share), 0);
                tried.fill(false);
                tried.set(at, true);
            } else {
                failures += 1;
            }
        }
        layout.commit(self);
    }

    /// Tries to take each of the `count` most promising registers from its holders. The holders'
    /// losses count `discount` times in the cut, since they may find other registers afterwards.
    pub fn contest(&mut self, vreg: VReg, count: usize, discount: f64) -> bool {
        if self.excess(vreg) <= LEAST_GAIN || self.work_left() == 0 {
            return false;
        }
        let layout = Layout::of(self, self.problem.value(vreg));
        let mut candidates = self.candidates(&layout, |span, reg| self.can_clear(vreg, span, reg));
        candidates.retain(|it| self.assignment.saving_cost(it.reg) == 0.0);
        self.spend(candidates.len() * layout.labels.len());
        let ranking = self.rank(&layout, &candidates, 1.0);
        let mut has_won = false;
        for &at in ranking.iter().rev().take(count) {
            if self.excess(vreg) <= LEAST_GAIN || self.work_left() == 0 {
                break;
            }
            let reg = candidates[at].reg;
            has_won |= self.trial(0.0, |board, _| board.take(vreg, reg, discount));
        }
        has_won
    }

    /// The registers worth a look, each with the sites that pass `can_have`.
    fn candidates(
        &self,
        layout: &Layout<'a>,
        can_have: impl Fn(Span, PReg) -> bool,
    ) -> Vec<Candidate> {
        let value = layout.value;
        let mut regs: Vec<_> =
            self.assignment.hints(value, value.extent()).iter().map(|it| it.0).collect();
        // Callee-saved registers that nothing uses are all alike.
        let (mut unused, mut count) = (0, 0);
        for &reg in value.order() {
            let is_held = layout.labels.contains(&Some(reg));
            let is_unused = self.assignment.saving_cost(reg) > 0.0;
            unused += usize::from(is_unused && !self.is_closed(reg));
            let is_useful = count < MOST_CANDIDATES && (!is_unused || unused == 1);
            let is_possible = || {
                value.order().len() <= MOST_CANDIDATES
                    || layout.web.sites.iter().any(|site| can_have(site.span, reg))
            };
            if (is_held || is_useful && is_possible()) && !regs.contains(&reg) {
                regs.push(reg);
                count += 1;
            }
        }
        regs.retain(|&reg| {
            !self.is_closed(reg)
                && (self.closed.is_none() || self.assignment.saving_cost(reg) == 0.0)
        });
        let open = |reg| layout.web.sites.iter().map(|site| can_have(site.span, reg)).collect();
        regs.into_iter().map(|reg| Candidate { reg, open: open(reg) }).collect()
    }

    /// The candidates that could save anything, the most promising last.
    fn rank(&self, layout: &Layout<'a>, candidates: &[Candidate], share: f64) -> Vec<usize> {
        let (web, labels) = (&layout.web, &layout.labels);
        let sites =
            (0..labels.len()).map(|site| (site, layout.site_cost(self, site, labels[site])));
        let paid_sites: Vec<_> = sites.filter(|site| site.1 > 0.0).collect();
        let unsettled = |link: &&crate::web::Link| {
            labels[link.from as usize].is_none()
                || labels[link.from as usize] != labels[link.to as usize]
        };
        let links: Vec<_> = web.links.iter().filter(unsettled).collect();
        let promise = |Candidate { reg, open }: &Candidate| {
            let reg = Some(*reg);
            let open_sites = paid_sites.iter().filter(|site| open[site.0]);
            let mut bound: f64 = open_sites
                .map(|&(site, now)| (now - layout.site_cost(self, site, reg)).max(0.0))
                .sum();
            let mut reach = 0.0;
            for link in &links {
                let (a, b) = (link.from as usize, link.to as usize);
                let now = prices::of_link(layout.value, link, labels[a], labels[b]);
                bound += match (labels[a], labels[b]) {
                    (None, _) if open[a] => now,
                    (from, None) if from == reg && open[b] => {
                        prices::of_store(layout.value, link).min(layout.own_cost)
                    }
                    _ if open[a] && open[b] => now,
                    _ => 0.0,
                };
                reach += if open[a] && open[b] { link.frequency } else { 0.0 };
            }
            let fee =
                if labels.contains(&reg) { 0.0 } else { share * self.assignment.saving_cost(reg?) };
            (bound - fee > LEAST_GAIN).then_some(bound - fee + reach)
        };
        let promises =
            candidates.iter().enumerate().rev().filter_map(|(at, it)| Some((promise(it)?, at)));
        let mut promises: Vec<_> = promises.collect();
        promises.sort_by(|a, b| a.0.total_cmp(&b.0));
        promises.into_iter().map(|promise| promise.1).collect()
    }

    fn expanded(
        &mut self,
        layout: &Layout<'a>,
        label: Label,
        open: &BitSlice,
    ) -> Option<Layout<'a>> {
        self.spend(layout.labels.len());
        let open = changing(layout, label, open);
        let mut graph = std::mem::take(&mut self.graph);
        graph.clear();
        let posed = layout.pose(self, &mut graph, label, &open, 1.0);
        graph.solve();
        let new = layout.read(self, &graph, posed, &open);
        self.graph = graph;
        new
    }

    /// Whether everything that is in `reg` over a span could be in memory there.
    fn can_clear(&self, vreg: VReg, span: Span, reg: PReg) -> bool {
        let can_leave = |(rival, _): (VReg, _)| {
            let needs = self
                .problem
                .value(rival)
                .occurrences_in(span)
                .iter()
                .filter(|it| it.needs_register());
            let mut held = needs.filter_map(|it| self.assignment.register_at(rival, it.span.start));
            rival == vreg || !held.any(|held| self.problem.target().overlap(held, reg))
        };
        self.assignment.blocked_at(vreg, span, reg).is_none()
            && self.assignment.rivals(vreg, span, reg).all(can_leave)
    }

    /// Divides `reg` anew between a value and those that hold it.
    fn take(&mut self, vreg: VReg, reg: PReg, discount: f64) -> bool {
        let layout = Layout::of(self, self.problem.value(vreg));
        let clear: BitVec =
            layout.web.sites.iter().map(|site| self.can_clear(vreg, site.span, reg)).collect();
        let open = changing(&layout, Some(reg), &clear);
        let mut graph = std::mem::take(&mut self.graph);
        graph.clear();
        let posed = layout.pose(self, &mut graph, Some(reg), &open, 1.0);
        let (mut holders, mut index) = (Vec::new(), FxHashMap::default());
        for site in open.iter_ones() {
            let span = layout.web.sites[site].span;
            let mut rivals: Vec<_> =
                self.assignment.rivals(vreg, span, reg).map(|it| it.0).collect();
            rivals.dedup();
            for rival in rivals.into_iter().filter(|&rival| rival != vreg) {
                let at = *index.entry(rival).or_insert_with(|| {
                    let holder = Layout::of(self, self.problem.value(rival));
                    let open = retreats(&holder);
                    holders.push((
                        holder.pose(self, &mut graph, None, &open, discount),
                        open,
                        holder,
                    ));
                    holders.len() - 1
                });
                let (theirs, _, holder) = &holders[at];
                let first = holder.web.site_at(span.start);
                for other in first..first + overlapping(&holder.web.sites, span, |it| it.span).len()
                {
                    if holder.labels[other]
                        .is_some_and(|held| self.problem.target().overlap(held, reg))
                    {
                        graph.connect(posed.switch(site), theirs.switch(other), f64::INFINITY, 0.0);
                    }
                }
            }
        }
        graph.solve();
        self.spend(layout.labels.len() + holders.iter().map(|it| it.2.labels.len()).sum::<usize>());
        let advanced = layout.read(self, &graph, posed, &open);
        let losers: Vec<_> = holders
            .iter()
            .filter_map(|(posed, open, holder)| holder.read(self, &graph, *posed, open))
            .collect();
        self.graph = graph;
        let Some(advanced) = advanced else { return false };
        losers.iter().for_each(|loser| loser.commit(self));
        advanced.commit(self);
        for loser in losers.iter().map(|loser| loser.value.vreg()) {
            self.improve(loser, 1.0);
            let function = self.problem.function();
            let (by, reg) = (function.display_reg(vreg), function.display_reg(reg));
            self.note(loser, || format!("gave up {reg} to {by} where that needs it more"));
        }
        self.improve(vreg, 1.0);
        true
    }
}

/// Those of the `open` sites that do not have the label already.
fn changing(layout: &Layout<'_>, label: Label, open: &BitSlice) -> BitVec {
    layout.labels.iter().zip(open).map(|(&own, open)| *open && own != label).collect()
}

/// The sites that could go from a register to memory.
fn retreats(layout: &Layout<'_>) -> BitVec {
    let sites = layout.web.sites.iter().zip(&layout.labels);
    sites
        .map(|(site, label)| {
            label.is_some() && !site.occurrence.is_some_and(|it| it.needs_register())
        })
        .collect()
}
