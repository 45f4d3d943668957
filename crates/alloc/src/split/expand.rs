//! Lowering one value's cost by giving it free registers wherever that pays.

use bitvec::prelude::*;
use ralab_mir::VReg;
use ralab_target::PReg;

use super::Board;
use super::board::LEAST_GAIN;
use super::layout::Layout;
use super::prices::{self, Label};
use crate::Span;
use crate::web::{Link, Site};

/// After this many registers in a row bring nothing, the rest are not tried.
const PATIENCE: usize = 3;
/// How many registers of a long order are looked at, beyond those that copies suggest.
const MOST_CANDIDATES: usize = 32;

/// A register, and the sites at which it can be had.
pub(super) struct Candidate {
    pub reg: PReg,
    pub open: BitVec,
}

impl<'a> Board<'a> {
    /// Gives a value the best places that are free. It pays `share` of the cost of a callee-saved
    /// register that it is the first to use.
    pub fn improve(&mut self, vreg: VReg, share: f64) {
        let mut layout = Layout::of(self, self.problem.value(vreg));
        self.lift(vreg);
        let candidates =
            self.candidates(&layout, &mut |span, reg| self.assignment.is_free(vreg, span, reg));
        self.spend(candidates.len() * layout.labels.len() / 2);
        let mut cost = layout.cost(self, share);
        let mut adopt = |board: &mut Self, layout: &mut Layout<'a>, label, open: &BitSlice| {
            let new = board.expanded(layout, label, open).map(|new| (new.cost(board, share), new));
            let new = new.filter(|new| new.0 < cost - LEAST_GAIN);
            new.map(|new| (cost, *layout) = new).is_some()
        };
        // Memory is dearer than any move, except for a constant.
        if layout.value.is_rematerialisable() {
            let open = layout.retreats();
            adopt(self, &mut layout, None, &open);
        }
        let mut ranking = self.rank(&layout, &candidates, share);
        let (mut latest, mut failures) = (None, 0);
        while let Some((_, at)) = ranking.pop().filter(|_| failures < PATIENCE) {
            let Candidate { reg, open } = &candidates[at];
            if latest == Some(at) {
                continue;
            } else if adopt(self, &mut layout, Some(*reg), open) {
                (ranking, latest, failures) = (self.rank(&layout, &candidates, share), Some(at), 0);
            } else {
                failures += 1;
            }
        }
        layout.commit(self);
    }

    /// The registers worth a look, each with the sites that pass `can_have`.
    pub(super) fn candidates(
        &self,
        layout: &Layout<'a>,
        can_have: &mut dyn FnMut(Span, PReg) -> bool,
    ) -> Vec<Candidate> {
        let (value, sites) = (layout.value, &layout.web.sites);
        let hints = self.assignment.hints(value, value.extent());
        let order = || value.order().iter().chain(value.wider_order()).copied();
        let mut candidates: Vec<Candidate> = Vec::new();
        let mut has_unused = false;
        for reg in hints.iter().map(|hint| hint.0).chain(order()) {
            // Callee-saved registers that nothing uses are all alike.
            let is_unused = self.assignment.saving_cost(reg) > 0.0;
            let is_useful = candidates.len() < MOST_CANDIDATES
                && !(is_unused && (has_unused || self.is_closing));
            if candidates.iter().any(|it| it.reg == reg)
                || !is_useful && !layout.labels.contains(&Some(reg))
            {
                continue;
            }
            let is_own = self.problem.target().class_has(value.class(), reg);
            let accepts = |site: &Site<'_>| {
                is_own || site.occurrence.is_none_or(|it| self.problem.accepts(value, it, reg))
            };
            let open: BitVec =
                sites.iter().map(|site| accepts(site) && can_have(site.span, reg)).collect();
            if open.any() {
                has_unused |= is_unused;
                candidates.push(Candidate { reg, open });
            }
        }
        candidates
    }

    /// The candidates that could save anything, each with its promise, the most promising last.
    pub(super) fn rank(
        &self,
        layout: &Layout<'a>,
        candidates: &[Candidate],
        share: f64,
    ) -> Vec<(f64, usize)> {
        let labels = &layout.labels;
        let sites =
            (0..labels.len()).map(|site| (site, layout.site_cost(self, site, labels[site])));
        let paid_sites: Vec<_> = sites.filter(|site| site.1 > 0.0).collect();
        let ends = |link: &Link| (labels[link.from as usize], labels[link.to as usize]);
        let unsettled = layout
            .web
            .links
            .iter()
            .enumerate()
            .filter(|(_, it)| ends(it).0.is_none() || ends(it).0 != ends(it).1);
        let links: Vec<_> = unsettled
            .map(|(at, link)| (link, layout.link_cost(at, ends(link).0, ends(link).1)))
            .collect();
        let promise = |Candidate { reg, open }: &Candidate| {
            let label = Some(*reg);
            let saving =
                |&(site, now): &(usize, f64)| (now - layout.site_cost(self, site, label)).max(0.0);
            let mut bound: f64 = paid_sites.iter().filter(|site| open[site.0]).map(saving).sum();
            let mut reach = 0.0;
            for &(link, now) in &links {
                let (from, to) = (open[link.from as usize], open[link.to as usize]);
                bound += match ends(link) {
                    (None, _) if from => now,
                    (held, None) if held == label && to => {
                        prices::of_store(layout.value, link).min(layout.own_cost)
                    }
                    _ if from && to => now,
                    _ => 0.0,
                };
                reach += if from && to { link.frequency } else { 0.0 };
            }
            let fee = if labels.contains(&label) {
                0.0
            } else {
                share * self.assignment.saving_cost(*reg)
            };
            (bound - fee > LEAST_GAIN).then_some(bound - fee + reach)
        };
        let promises =
            candidates.iter().enumerate().rev().filter_map(|(at, it)| Some((promise(it)?, at)));
        let mut promises: Vec<_> = promises.collect();
        promises.sort_by(|a, b| a.0.total_cmp(&b.0));
        promises
    }

    fn expanded(
        &mut self,
        layout: &Layout<'a>,
        label: Label,
        open: &BitSlice,
    ) -> Option<Layout<'a>> {
        self.spend(2 * layout.labels.len());
        let open = layout.changing(label, open);
        let mut graph = std::mem::take(&mut self.graph);
        graph.clear();
        let posed = layout.pose(self, &mut graph, label, &open, 1.0);
        graph.solve();
        let new = layout.read(self, &graph, posed, &open);
        self.graph = graph;
        new
    }
}
