//! A place for each site of one value, and the minimum cut between it and a proposal.
//!
//! Each site either keeps its label or switches to the one label that is proposed. Every term of
//! the [`prices`] is then submodular, so the best choice for all sites at once is a minimum cut:
//! the expansion move of Boykov, Veksler and Zabih, "Fast Approximate Energy Minimization via Graph
//! Cuts" (2001). The source's side means "switch". A second node for each site chooses whether its
//! slot is out of date, so stores are placed by the same cut.

use std::rc::Rc;

use ralab_target::PReg;
use smallvec::SmallVec;

use super::priced::PricedAssignment;
use super::prices::{self, Label};
use crate::assignment::Pieces;
use crate::mincut::{MinCut, Node};
use crate::problem::Folding;
use crate::web::{Link, Site, Web};
use crate::{Piece, Point, Value};

#[derive(Clone)]
pub(crate) struct Placement<'a> {
    pub value: Value<'a>,
    pub web: Rc<Web<'a>>,
    pub labels: Vec<Label>,
    /// The cost apart from copies.
    pub own_cost: f64,
    /// For each link, whether the value could be rematerialised from its base there. Empty if it has
    /// no base.
    derivable: Rc<[bool]>,
}

/// An expansion move that has been written into a graph.
pub(super) struct Expansion {
    label: Label,
    /// For each site, the node that chooses whether it switches. The sink if it cannot.
    pub switches: Vec<Node>,
    /// For each site, the node that chooses whether the slot is out of date. It is on the source's
    /// side if so when a register is proposed, and if not when memory is, which keeps it in step
    /// with the switch. Empty if the value is never stored.
    dirty: Vec<Node>,
}

impl<'a> Placement<'a> {
    /// Where a value is now. One with no place yet is all in memory.
    pub(super) fn new(
        state: &PricedAssignment<'a>,
        value: Value<'a>,
        web: Rc<Web<'a>>,
    ) -> Placement<'a> {
        let labels = web.registers(state.assignment().pieces(value.vreg()));
        let is_derivable = |link: &Link| {
            state
                .assignment()
                .base_register(value, web.sites[link.to as usize].span.start)
                .is_some()
        };
        let links = if value.derivation().is_some() { &web.links[..] } else { &[] };
        let derivable = links.iter().map(is_derivable).collect();
        let mut placement =
            Placement { value, web, labels, own_cost: state.own_cost(value.vreg()), derivable };
        if !state.is_placed(value.vreg()) {
            placement.own_cost = placement.cost_without_stores(state);
        }
        placement
    }

    pub fn commit(&self, state: &mut PricedAssignment<'a>) {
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
        state.replace(self.value.vreg(), pieces, Some(self.own_cost));
    }

    /// The cost with copies, and with `share` of the cost of the callee-saved registers that
    /// nothing else uses. The value itself must be unassigned.
    pub fn cost(&self, state: &PricedAssignment<'a>, share: f64) -> f64 {
        let copy = |&site: &usize| {
            Some(
                state
                    .assignment()
                    .register_cost_at(self.web.sites[site].occurrence?, self.labels[site]?),
            )
        };
        let mut cost = self.own_cost + self.web.operands.iter().filter_map(copy).sum::<f64>();
        if share > 0.0 {
            cost += share
                * self
                    .registers()
                    .iter()
                    .map(|&it| state.assignment().saving_cost(it))
                    .sum::<f64>();
        }
        cost
    }

    /// The registers that it is in somewhere.
    pub fn registers(&self) -> SmallVec<[PReg; 8]> {
        let mut registers = SmallVec::new();
        for reg in self.labels.chunk_by(|a, b| a == b).filter_map(|run| run[0]) {
            if !registers.contains(&reg) {
                registers.push(reg);
            }
        }
        registers
    }

    /// The cost of one site with its copy.
    #[inline]
    pub fn site_cost(&self, state: &PricedAssignment<'a>, site: usize, label: Label) -> f64 {
        self.web.sites[site].occurrence.map_or(0.0, |occurrence| {
            let copy =
                label.map_or(0.0, |reg| state.assignment().register_cost_at(occurrence, reg));
            copy + prices::of_occurrence(state, self.value, occurrence, label)
        })
    }

    /// The cost of the move or reload on one link.
    #[inline]
    pub fn link_cost(&self, link: usize, from: Label, to: Label) -> f64 {
        let is_derivable = self.derivable.get(link).is_some_and(|&it| it);
        prices::of_link(self.value, &self.web.links[link], from, to, is_derivable)
    }

    /// A point at which the value costs something. `draw`, from 0 to 1, chooses among them in
    /// proportion to their costs.
    pub fn costly_point(&self, state: &PricedAssignment<'a>, draw: f64) -> Point {
        let (web, labels) = (&self.web, &self.labels);
        let at_sites = (0..labels.len())
            .map(|site| (self.site_cost(state, site, labels[site]), web.sites[site].span.start));
        let at_links = web.links.iter().enumerate().map(|(at, link)| {
            let [from, to] = link.ends();
            (self.link_cost(at, labels[from], labels[to]), web.sites[from].span.end.previous())
        });
        let all: Vec<_> = at_sites.chain(at_links).collect();
        let mut left = draw * all.iter().map(|it| it.0).sum::<f64>();
        for (cost, point) in all {
            left -= cost;
            if left < 0.0 {
                return point;
            }
        }
        self.value.extent().start
    }

    /// The sites that it could pay to give `reg`: the open ones that lead, through others, to an
    /// operand that would be cheaper there or to a change of place.
    pub fn sites_for(
        &self,
        state: &PricedAssignment<'a>,
        reg: PReg,
        mut is_open: impl FnMut(usize) -> bool,
    ) -> Vec<usize> {
        let (web, labels) = (&self.web, &self.labels);
        let mut is_seen = vec![false; labels.len()];
        let mut found = Vec::new();
        let mut visit = |site: usize, found: &mut Vec<usize>| {
            if !std::mem::replace(&mut is_seen[site], true)
                && labels[site] != Some(reg)
                && is_open(site)
            {
                found.push(site);
            }
        };
        for &site in &web.operands {
            if self.site_cost(state, site, Some(reg)) < self.site_cost(state, site, labels[site]) {
                visit(site, &mut found);
            }
        }
        for ends in web.links.iter().map(Link::ends).filter(|&[a, b]| labels[a] != labels[b]) {
            ends.into_iter().for_each(|site| visit(site, &mut found));
        }
        let mut next = 0;
        while let Some(&site) = found.get(next) {
            for [a, b] in web.incident(site).map(|link| web.links[link].ends()) {
                visit(if a == site { b } else { a }, &mut found);
            }
            next += 1;
        }
        found
    }

    /// The sites that could go from a register to memory.
    pub fn spillable_sites(&self) -> Vec<usize> {
        let can_go = |site: &Site<'_>| !site.occurrence.is_some_and(|it| it.needs_register());
        (0..self.labels.len())
            .filter(|&at| self.labels[at].is_some() && can_go(&self.web.sites[at]))
            .collect()
    }

    fn cost_without_stores(&self, state: &PricedAssignment<'a>) -> f64 {
        let (web, labels) = (&self.web, &self.labels);
        let of_site = |&site: &usize| {
            Some(prices::of_occurrence(
                state,
                self.value,
                web.sites[site].occurrence?,
                labels[site],
            ))
        };
        let ends = web.links.iter().map(|link| link.ends().map(|site| labels[site]));
        let changes = ends.enumerate().filter(|(_, [from, to])| from != to);
        let links = changes.map(|(at, [from, to])| self.link_cost(at, from, to));
        web.operands.iter().filter_map(of_site).chain(links).sum()
    }

    /// Adds the choice between the present labels and `label`, for the `open` sites. All costs
    /// count `scale` times.
    pub(super) fn pose(
        &self,
        state: &PricedAssignment<'a>,
        graph: &mut MinCut,
        label: Label,
        open: &[usize],
        scale: f64,
    ) -> Expansion {
        let mut expansion =
            Expansion { label, switches: vec![MinCut::SINK; self.labels.len()], dirty: Vec::new() };
        for (&site, node) in open.iter().zip(graph.add_nodes(open.len())..) {
            expansion.switches[site] = node;
            let gain =
                self.site_cost(state, site, self.labels[site]) - self.site_cost(state, site, label);
            graph.pull(node, scale * gain);
        }
        for &site in open {
            for link in self.web.incident(site) {
                self.pose_link(graph, &expansion, link, site, scale);
            }
        }
        // A value that is nowhere in memory needs no store, whichever sites switch.
        if !self.value.is_rematerialisable() && (label.is_none() || self.labels.contains(&None)) {
            expansion.dirty = self.pose_stores(graph, &expansion, scale);
        }
        expansion
    }

    /// Adds a link of an open site. If both its ends are open, that is done from the first.
    fn pose_link(
        &self,
        graph: &mut MinCut,
        expansion: &Expansion,
        link: usize,
        site: usize,
        scale: f64,
    ) {
        let [a, b] = self.web.links[link].ends();
        let (from, to) = (expansion.switches[a], expansion.switches[b]);
        if a == b || site == b && from != MinCut::SINK {
            return;
        }
        let cost = |from, to| scale * self.link_cost(link, from, to);
        let now = cost(self.labels[a], self.labels[b]);
        let (only_a, only_b) =
            (cost(expansion.label, self.labels[b]), cost(self.labels[a], expansion.label));
        if to == MinCut::SINK {
            graph.pull(from, now - only_a);
        } else if from == MinCut::SINK {
            graph.pull(to, now - only_b);
        } else {
            // What is paid now is saved if both switch. It is booked on a side whose switching
            // alone costs at least as much, so that no capacity is negative.
            let on_b = now.min(only_a);
            graph.pull(from, now - on_b);
            graph.pull(to, on_b);
            graph.connect(from, to, only_a - on_b, (only_b - (now - on_b)).max(0.0));
        }
    }

    fn pose_stores(&self, graph: &mut MinCut, expansion: &Expansion, scale: f64) -> Vec<Node> {
        let is_register = expansion.label.is_some();
        let (yes, no) = if is_register {
            (MinCut::SOURCE, MinCut::SINK)
        } else {
            (MinCut::SINK, MinCut::SOURCE)
        };
        // Charges for "`a` and not `b`", where both mean "in a register" or "out of date".
        let charge = |graph: &mut MinCut, a, b, cost| match is_register {
            true => graph.connect(a, b, cost, 0.0),
            false => graph.connect(a, b, 0.0, cost),
        };
        let node_of = |((site, label), &switch): ((&Site<'_>, &Label), &Node)| {
            let in_register = match label {
                _ if switch != MinCut::SINK && label.is_some() != is_register => switch,
                Some(_) => yes,
                None => return no,
            };
            // A definition is dirty exactly if it is in a register, so it needs no node of its own.
            if site
                .occurrence
                .is_some_and(|it| !it.writes.is_empty() && it.folding != Folding::DeadDef)
            {
                return in_register;
            }
            let node = graph.add_nodes(1);
            charge(graph, node, in_register, f64::INFINITY);
            node
        };
        let dirty: Vec<_> =
            self.web.sites.iter().zip(&self.labels).zip(&expansion.switches).map(node_of).collect();
        for link in &self.web.links {
            let [from, to] = link.ends().map(|site| dirty[site]);
            if from != no && from != to {
                charge(graph, from, to, scale * prices::of_store(self.value, link));
            }
        }
        dirty
    }

    /// The placement that a solved graph chooses, unless nothing switches.
    pub(super) fn read(
        &self,
        state: &PricedAssignment<'a>,
        graph: &MinCut,
        expansion: &Expansion,
        open: &[usize],
    ) -> Option<Placement<'a>> {
        let mut switched =
            open.iter().filter(|&&site| graph.is_source_side(expansion.switches[site])).peekable();
        switched.peek()?;
        let mut new = self.clone();
        switched.for_each(|&site| new.labels[site] = expansion.label);
        new.own_cost = new.cost_without_stores(state);
        if !expansion.dirty.is_empty() {
            let is_dirty = |site: u32| {
                graph.is_source_side(expansion.dirty[site as usize]) == expansion.label.is_some()
            };
            let stores =
                self.web.links.iter().filter(|link| is_dirty(link.from) && !is_dirty(link.to));
            new.own_cost += stores.map(|link| prices::of_store(self.value, link)).sum::<f64>();
        }
        Some(new)
    }
}
