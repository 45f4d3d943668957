//! A place for each site of one value, and the minimum cut between it and a proposal.
//!
//! Each site either keeps its label or switches to the one label that is proposed. Every term of
//! the [`prices`] is then submodular, so the best choice for all sites at once is a minimum cut:
//! the expansion move of Boykov, Veksler and Zabih, "Fast Approximate Energy Minimization via Graph
//! Cuts" (2001). The source's side means "switch". A second node for each site chooses whether its
//! slot is out of date, so stores are placed by the same cut.

use std::rc::Rc;

use bitvec::prelude::*;

use super::Board;
use super::prices::{self, Label};
use crate::assignment::Pieces;
use crate::mincut::{MinCut, Node};
use crate::problem::Escape;
use crate::web::{Link, Site, Web};
use crate::{Piece, Value};

#[derive(Clone)]
pub(super) struct Layout<'a> {
    pub value: Value<'a>,
    pub web: Rc<Web<'a>>,
    pub labels: Vec<Label>,
    /// The cost apart from copies.
    pub own_cost: f64,
    /// For each link, whether the value could be recomputed from its base there.
    derivable: Rc<[bool]>,
}

/// A proposal that has been written into a graph.
#[derive(Clone, Copy)]
pub(super) struct Posed {
    first: Node,
    label: Label,
    has_stores: bool,
}

impl Posed {
    /// The node that chooses whether a site switches.
    pub fn switch(self, site: usize) -> Node {
        self.first + (site as Node) * (1 + Node::from(self.has_stores))
    }

    /// The node that chooses whether the slot is out of date. It is on the source's side if so
    /// when a register is proposed, and if not when memory is, which keeps it in step with
    /// [`switch`](Self::switch).
    fn dirty(self, site: usize) -> Node {
        self.switch(site) + 1
    }
}

impl<'a> Layout<'a> {
    /// Where a value is now. One with no place yet is all in memory.
    pub fn of(board: &mut Board<'a>, value: Value<'a>) -> Layout<'a> {
        let web = board.web(value);
        let mut pieces = board.assignment.pieces(value.vreg()).iter().peekable();
        let label = |site: &Site<'_>| {
            while pieces.next_if(|piece| piece.span.end <= site.span.start).is_some() {}
            pieces.peek().filter(|piece| piece.span.start <= site.span.start).map(|piece| piece.reg)
        };
        let labels = web.sites.iter().map(label).collect();
        let is_derivable = |link: &Link| {
            board.assignment.base_register(value, web.sites[link.to as usize].span.start).is_some()
        };
        let derivable = web.links.iter().map(is_derivable).collect();
        let mut layout =
            Layout { value, web, labels, own_cost: board.own_cost(value.vreg()), derivable };
        if !board.is_placed(value.vreg()) {
            layout.own_cost = layout.cost_without_stores(board);
        }
        layout
    }

    pub fn commit(&self, board: &mut Board<'a>) {
        let mut pieces = Pieces::new();
        let mut previous = None;
        for (site, &label) in self.web.sites.iter().zip(&self.labels) {
            match (label, pieces.last_mut()) {
                (Some(_), Some(last)) if previous == label => last.span.end = site.span.end,
                (Some(reg), _) => pieces.push(Piece { span: site.span, reg }),
                (None, _) => {}
            }
            previous = label;
        }
        board.replace(self.value.vreg(), pieces, Some(self.own_cost));
    }

    /// The cost with copies, and with `share` of the cost of the callee-saved registers that
    /// nothing else uses. The value itself must be off the board.
    pub fn cost(&self, board: &Board<'a>, share: f64) -> f64 {
        let (mut cost, mut seen) = (self.own_cost, Vec::new());
        for (site, reg) in
            self.web.sites.iter().zip(&self.labels).filter_map(|(site, it)| Some((site, (*it)?)))
        {
            cost += site.occurrence.map_or(0.0, |it| board.assignment.copy_cost_at(it, reg));
            if !seen.contains(&reg) {
                seen.push(reg);
                cost += share * board.assignment.saving_cost(reg);
            }
        }
        cost
    }

    /// The cost of one site with its copy.
    #[inline]
    pub fn site_cost(&self, board: &Board<'a>, site: usize, label: Label) -> f64 {
        self.web.sites[site].occurrence.map_or(0.0, |occurrence| {
            let copy = label.map_or(0.0, |reg| board.assignment.copy_cost_at(occurrence, reg));
            copy + prices::of_occurrence(board, self.value, occurrence, label)
        })
    }

    /// The cost of the move or reload on one link.
    #[inline]
    pub fn link_cost(&self, link: usize, from: Label, to: Label) -> f64 {
        prices::of_link(self.value, &self.web.links[link], from, to, self.derivable[link])
    }

    /// Those of the `open` sites that do not have the label already.
    pub fn changing(&self, label: Label, open: &BitSlice) -> BitVec {
        self.labels.iter().zip(open).map(|(&own, open)| *open && own != label).collect()
    }

    /// The sites that could go from a register to memory.
    pub fn retreats(&self) -> BitVec {
        let can_go = |site: &Site<'_>| !site.occurrence.is_some_and(|it| it.needs_register());
        self.web
            .sites
            .iter()
            .zip(&self.labels)
            .map(|(site, label)| label.is_some() && can_go(site))
            .collect()
    }

    fn cost_without_stores(&self, board: &Board<'a>) -> f64 {
        let sites = self.web.sites.iter().zip(&self.labels);
        let sites = sites.filter_map(|(site, &label)| {
            Some(prices::of_occurrence(board, self.value, site.occurrence?, label))
        });
        let label = |site: u32| self.labels[site as usize];
        let links = self
            .web
            .links
            .iter()
            .enumerate()
            .map(|(at, it)| self.link_cost(at, label(it.from), label(it.to)));
        sites.chain(links).sum()
    }

    /// Adds the choice between the present labels and `label`, for the sites that are `open` to
    /// it. All costs count `scale` times.
    pub fn pose(
        &self,
        board: &Board<'a>,
        graph: &mut MinCut,
        label: Label,
        open: &BitSlice,
        scale: f64,
    ) -> Posed {
        let has_stores =
            !self.value.is_rematerialisable() && (label.is_none() || self.labels.contains(&None));
        let first = graph.add_nodes(self.labels.len() * (1 + usize::from(has_stores)));
        let posed = Posed { first, label, has_stores };
        for site in open.iter_ones().filter(|&site| self.web.sites[site].occurrence.is_some()) {
            let gain =
                self.site_cost(board, site, self.labels[site]) - self.site_cost(board, site, label);
            graph.pull(posed.switch(site), scale * gain);
        }
        self.pose_links(graph, posed, open, scale);
        if has_stores {
            self.pose_stores(graph, posed, open, scale);
        }
        posed
    }

    fn pose_links(&self, graph: &mut MinCut, posed: Posed, open: &BitSlice, scale: f64) {
        for (at, link) in self.web.links.iter().enumerate() {
            let (a, b) = (link.from as usize, link.to as usize);
            let cost = |a_switches: bool, b_switches: bool| {
                let label =
                    |site: usize, switches| if switches { posed.label } else { self.labels[site] };
                scale * self.link_cost(at, label(a, a_switches), label(b, b_switches))
            };
            let (from, to) = (posed.switch(a), posed.switch(b));
            match (open[a], open[b]) {
                _ if a == b => {}
                (false, false) => {}
                (true, false) => graph.pull(from, cost(false, false) - cost(true, false)),
                (false, true) => graph.pull(to, cost(false, false) - cost(false, true)),
                (true, true) => {
                    // What is paid now is saved if both switch. It is booked on a side whose
                    // switching alone costs at least as much, so that no capacity is negative.
                    let (now, only_a, only_b) =
                        (cost(false, false), cost(true, false), cost(false, true));
                    let on_b = now.min(only_a);
                    graph.pull(from, now - on_b);
                    graph.pull(to, on_b);
                    graph.connect(from, to, only_a - on_b, (only_b - (now - on_b)).max(0.0));
                }
            }
        }
    }

    fn pose_stores(&self, graph: &mut MinCut, posed: Posed, open: &BitSlice, scale: f64) {
        let towards_dirty = if posed.label.is_some() { f64::INFINITY } else { f64::NEG_INFINITY };
        // "If `a` then `b`", where both mean "in a register" or "out of date".
        let connect = |graph: &mut MinCut, a, b, forward, backward| match posed.label {
            Some(_) => graph.connect(a, b, forward, backward),
            None => graph.connect(a, b, backward, forward),
        };
        for (at, site) in self.web.sites.iter().enumerate() {
            let is_def = site
                .occurrence
                .is_some_and(|it| !it.writes.is_empty() && it.escape != Escape::Drop);
            if open[at] && self.labels[at].is_some() != posed.label.is_some() {
                connect(
                    graph,
                    posed.dirty(at),
                    posed.switch(at),
                    f64::INFINITY,
                    if is_def { f64::INFINITY } else { 0.0 },
                );
            } else if self.labels[at].is_none() {
                graph.pull(posed.dirty(at), -towards_dirty);
            } else if is_def {
                graph.pull(posed.dirty(at), towards_dirty);
            }
        }
        for link in &self.web.links {
            let cost = scale * prices::of_store(self.value, link);
            connect(
                graph,
                posed.dirty(link.from as usize),
                posed.dirty(link.to as usize),
                cost,
                0.0,
            );
        }
    }

    /// The layout that a solved graph chooses, unless nothing switches.
    pub fn read(
        &self,
        board: &Board<'a>,
        graph: &MinCut,
        posed: Posed,
        open: &BitSlice,
    ) -> Option<Layout<'a>> {
        let mut switched =
            open.iter_ones().filter(|&site| graph.is_source_side(posed.switch(site))).peekable();
        switched.peek()?;
        let mut new = self.clone();
        switched.for_each(|site| new.labels[site] = posed.label);
        new.own_cost = new.cost_without_stores(board);
        if posed.has_stores {
            let is_dirty = |site: u32| {
                graph.is_source_side(posed.dirty(site as usize)) == posed.label.is_some()
            };
            let stores =
                self.web.links.iter().filter(|link| is_dirty(link.from) && !is_dirty(link.to));
            new.own_cost += stores.map(|link| prices::of_store(self.value, link)).sum::<f64>();
        }
        Some(new)
    }
}
