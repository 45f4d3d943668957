//! A place for each site of one value, and the minimum cut between it and a proposal.
//!
//! Each site either keeps its label or switches to the one label that is proposed. Every term of
//! the [`prices`] is then submodular, so the best choice for all sites at once is a minimum cut:
//! the expansion move of Boykov, Veksler and Zabih, "Fast Approximate Energy Minimization via Graph
//! Cuts" (2001). The source's side means "switch". A second node for each site chooses whether its
//! slot is out of date, so stores are placed by the same cut.

use std::rc::Rc;
use std::sync::Arc;

use ralab_target::PReg;
use smallvec::SmallVec;

use super::priced::PricedAssignment;
use super::prices::{self, Label};
use crate::assignment::Pieces;
use crate::mincut::{MinCut, Node};
use crate::problem::Folding;
use crate::web::{Link, Site, Web};
use crate::{Occurrence, Piece, Point, Value};

#[derive(Clone)]
pub(crate) struct Placement<'a> {
    pub value: Value<'a>,
    pub web: Arc<Web<'a>>,
    pub labels: Vec<Label>,
    /// The links whose ends have different labels.
    pub changes: Vec<usize>,
    /// The cost apart from copies.
    pub own_cost: f64,
    /// For each link, whether the value could be rematerialised from its base there. Empty if it has
    /// no base.
    derivable: Rc<[bool]>,
    /// For a value that can be rematerialised at every read, the cost of storing it after its
    /// definition. It is then not stored, and whatever does use the slot pays this.
    store_on_demand: Option<f64>,
    /// For each site, what its occurrence would cost in memory while the other values stay put.
    memory_costs: Rc<[f64]>,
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
    /// The sites that a definition reaches in registers. No other can be out of date.
    maybe_dirty: Vec<usize>,
}

fn changes(web: &Web<'_>, labels: &[Label]) -> Vec<usize> {
    let differs = |link: &Link| labels[link.from as usize] != labels[link.to as usize];
    (0..web.links.len()).filter(|&at| differs(&web.links[at])).collect()
}

impl<'a> Placement<'a> {
    /// Where a value is now. One with no place yet is all in memory.
    pub(super) fn new(
        state: &PricedAssignment<'a>,
        value: Value<'a>,
        web: Arc<Web<'a>>,
    ) -> Placement<'a> {
        let labels = web.registers(state.assignment().pieces(value.vreg()));
        let is_derivable = |link: &Link| {
            state
                .assignment()
                .base_registers(value, web.sites[link.to as usize].span.start)
                .is_some()
        };
        let links = if value.derivation().is_some() { &web.links[..] } else { &[] };
        let derivable: Rc<[bool]> = links.iter().map(is_derivable).collect();
        let is_reached = |&site: &usize| web.entering(site).all(|link| derivable[link]);
        let needs_no_slot = value.derivation().is_some() && web.operands.iter().all(is_reached);
        let store_on_demand = needs_no_slot.then(|| prices::of_store_at_definition(value));
        let changes = changes(&web, &labels);
        let in_memory = |site: &Site<'_>| {
            let cost = |it| prices::in_memory(state, value, it) + store_on_demand.unwrap_or(0.0);
            site.occurrence.map_or(0.0, cost)
        };
        let memory_costs = web.sites.iter().map(in_memory).collect();
        let mut placement = Placement {
            value,
            web,
            labels,
            changes,
            memory_costs,
            own_cost: state.own_cost(value.vreg()),
            derivable,
            store_on_demand,
        };
        if !state.is_placed(value.vreg()) {
            placement.own_cost = placement.cost_without_stores();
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
        let (mut registers, mut last) = (SmallVec::new(), None);
        // Each stay in a register begins at a definition or at a change of place.
        let entered = self.changes.iter().map(|&link| self.web.links[link].to as usize);
        for label in self.web.operands.iter().copied().chain(entered).map(|it| self.labels[it]) {
            if label != last
                && let Some(reg) = label
            {
                last = label;
                if !registers.contains(&reg) {
                    registers.push(reg);
                }
            }
        }
        registers
    }

    /// The cost of one site with its copy.
    #[inline]
    pub fn site_cost(&self, state: &PricedAssignment<'a>, site: usize, label: Label) -> f64 {
        match (self.web.sites[site].occurrence, label) {
            (Some(it), Some(reg)) => {
                state.assignment().register_cost_at(it, reg) + prices::in_register(self.value, it)
            }
            _ => self.memory_costs[site],
        }
    }

    /// The cost of the move or reload on one link.
    #[inline]
    pub fn link_cost(&self, link: usize, from: Label, to: Label) -> f64 {
        let is_derivable = self.derivable.get(link).is_some_and(|&it| it);
        let cost = prices::of_link(self.value, &self.web.links[link], from, to, is_derivable);
        match self.store_on_demand {
            Some(store) if from.is_none() && to.is_some() && !is_derivable => cost + store,
            _ => cost,
        }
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
        // A site in memory gains from a register only on the way to a read, or on the way from a
        // definition, where it lets the store sink. So the search keeps its direction in memory.
        const BACKWARD: u8 = 1;
        const FORWARD: u8 = 2;
        const CLOSED: u8 = u8::MAX;
        let after_def = if self.value.is_rematerialisable() { 0 } else { FORWARD };
        let mut searched = vec![0; labels.len()];
        let (mut found, mut pending) = (Vec::with_capacity(labels.len()), Vec::with_capacity(32));
        let mut visit = |site: usize, direction: u8, pending: &mut Vec<(usize, u8)>| {
            let directions = if labels[site].is_some() { BACKWARD | FORWARD } else { direction };
            let new = directions & !searched[site];
            if new == 0 {
                return;
            }
            if searched[site] == 0 {
                if labels[site] == Some(reg) || !is_open(site) {
                    searched[site] = CLOSED;
                    return;
                }
                found.push(site);
            }
            searched[site] |= new;
            pending.push((site, new));
        };
        for &site in &web.operands {
            if self.site_cost(state, site, Some(reg)) < self.site_cost(state, site, labels[site]) {
                let is_def = web.sites[site].occurrence.is_some_and(|it| !it.writes.is_empty());
                visit(site, BACKWARD | if is_def { after_def } else { 0 }, &mut pending);
            }
        }
        for [from, to] in self.changes.iter().map(|&link| web.links[link].ends()) {
            visit(from, BACKWARD, &mut pending);
            visit(to, after_def, &mut pending);
        }
        while let Some((site, directions)) = pending.pop() {
            if directions & BACKWARD != 0 {
                for link in web.entering(site) {
                    visit(web.links[link].from as usize, BACKWARD, &mut pending);
                }
            }
            if directions & FORWARD != 0 {
                for link in &web.links[web.leaving(site)] {
                    visit(link.to as usize, after_def, &mut pending);
                }
            }
        }
        found
    }

    /// The sites that could go from a register to memory.
    pub fn spillable_sites(&self) -> Vec<usize> {
        (0..self.labels.len())
            .filter(|&at| self.labels[at].is_some() && self.web.sites[at].need().is_none())
            .collect()
    }

    /// Lets operands that need a register go to memory after all, at the cost that `cost` gives
    /// them. Returns their sites.
    pub(super) fn waive_needs(&mut self, cost: impl Fn(&Occurrence) -> Option<f64>) -> Vec<usize> {
        let mut waived = Vec::new();
        for &site in self.web.operands.iter().filter(|&&site| self.labels[site].is_some()) {
            if let Some(cost) = self.web.sites[site].need().and_then(&cost) {
                Rc::make_mut(&mut self.memory_costs)[site] = cost;
                waived.push(site);
            }
        }
        waived
    }

    /// Whether every operand that needs a register has one.
    pub(super) fn meets_needs(&self) -> bool {
        let mut operands = self.web.operands.iter();
        operands.all(|&site| self.labels[site].is_some() || self.web.sites[site].need().is_none())
    }

    fn cost_without_stores(&self) -> f64 {
        let (web, labels) = (&self.web, &self.labels);
        let of_site = |&site: &usize| match (web.sites[site].occurrence, labels[site]) {
            (Some(occurrence), Some(_)) => prices::in_register(self.value, occurrence),
            _ => self.memory_costs[site],
        };
        let links = self.changes.iter().map(|&at| {
            let [from, to] = web.links[at].ends();
            self.link_cost(at, labels[from], labels[to])
        });
        web.operands.iter().map(of_site).chain(links).sum()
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
        let switches = vec![MinCut::SINK; self.labels.len()];
        let mut expansion =
            Expansion { label, switches, dirty: Vec::new(), maybe_dirty: Vec::new() };
        for (&site, node) in open.iter().zip(graph.add_nodes(open.len())..) {
            expansion.switches[site] = node;
            if self.web.sites[site].occurrence.is_some() {
                let now = self.site_cost(state, site, self.labels[site]);
                graph.pull(node, scale * (now - self.site_cost(state, site, label)));
            }
        }
        for &site in open {
            for link in self.web.leaving(site) {
                self.pose_link(graph, &expansion, link, scale);
            }
            // A link between two open sites is added from the first.
            for link in self.web.entering(site) {
                if expansion.switches[self.web.links[link].from as usize] == MinCut::SINK {
                    self.pose_link(graph, &expansion, link, scale);
                }
            }
        }
        // A value that is nowhere in memory needs no store, whichever sites switch.
        let is_stored = !self.value.is_rematerialisable() && self.store_on_demand.is_none();
        if is_stored && (label.is_none() || self.labels.contains(&None)) {
            self.pose_stores(graph, &mut expansion, scale);
        }
        expansion
    }

    /// Adds a link that has an open end.
    #[inline]
    fn pose_link(&self, graph: &mut MinCut, expansion: &Expansion, link: usize, scale: f64) {
        let [a, b] = self.web.links[link].ends();
        let (from, to) = (expansion.switches[a], expansion.switches[b]);
        if a == b {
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

    fn pose_stores(&self, graph: &mut MinCut, expansion: &mut Expansion, scale: f64) {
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
        let Expansion { switches, dirty, maybe_dirty, .. } = expansion;
        let in_register = |site: usize| match self.labels[site] {
            label if switches[site] != MinCut::SINK && label.is_some() != is_register => {
                switches[site]
            }
            Some(_) => yes,
            None => no,
        };
        *dirty = vec![no; self.labels.len()];
        maybe_dirty.reserve(self.labels.len());
        for &site in &self.web.operands {
            let occurrence = self.web.sites[site].occurrence;
            let is_def = occurrence
                .is_some_and(|it| !it.writes.is_empty() && it.folding != Folding::DeadDef);
            // A definition is dirty exactly if it is in a register, so it needs no node of its own.
            if is_def && in_register(site) != no {
                dirty[site] = in_register(site);
                maybe_dirty.push(site);
            }
        }
        let mut next = 0;
        while let Some(&site) = maybe_dirty.get(next) {
            next += 1;
            for link in &self.web.links[self.web.leaving(site)] {
                let to = link.to as usize;
                if dirty[to] == no && in_register(to) != no {
                    dirty[to] = graph.add_nodes(1);
                    charge(graph, dirty[to], in_register(to), f64::INFINITY);
                    maybe_dirty.push(to);
                }
                if dirty[site] != dirty[to] {
                    charge(
                        graph,
                        dirty[site],
                        dirty[to],
                        scale * prices::of_store(self.value, link),
                    );
                }
            }
        }
    }

    /// The placement that a solved graph chooses, unless nothing switches.
    pub(super) fn read(
        &self,
        graph: &MinCut,
        expansion: &Expansion,
        open: &[usize],
    ) -> Option<Placement<'a>> {
        let mut switched =
            open.iter().filter(|&&site| graph.is_source_side(expansion.switches[site])).peekable();
        switched.peek()?;
        let mut new = self.clone();
        switched.for_each(|&site| new.labels[site] = expansion.label);
        new.changes = changes(&new.web, &new.labels);
        new.own_cost = new.cost_without_stores();
        let is_dirty =
            |site: usize| graph.is_source_side(expansion.dirty[site]) == expansion.label.is_some();
        for &site in expansion.maybe_dirty.iter().filter(|&&site| is_dirty(site)) {
            for link in &self.web.links[self.web.leaving(site)] {
                if !is_dirty(link.to as usize) {
                    new.own_cost += prices::of_store(self.value, link);
                }
            }
        }
        Some(new)
    }
}
