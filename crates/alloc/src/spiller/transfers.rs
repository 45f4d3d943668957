//! The moves, spills and reloads of one value.
//!
//! Each part of the value is taken alone, on the value's web:
//!
//! 1. A site is *dirty* if the slot may be out of date there. Definitions in registers are dirty,
//!    sites that use the slot must not be, and a store on a link makes what follows clean. The
//!    cheapest set of stores is a minimum cut, and has no redundant store.
//! 2. A site in a register is *needed* if the part is read or stored from there, or flows to a
//!    needed site. Only needed sites are reloaded or moved into.

use ralab_target::Lanes;

use super::placed::Placed;
use super::{Plan, SlotRequest, Transfer, TransferSource};
use crate::mincut::{MinCut, Node};
use crate::problem::{Folding, Part};
use crate::web::Place;
use crate::{AllocError, Assignment, Problem, Span, Value};

/// The price of a link that can take no store. It is finite, since a value that is first defined
/// after a call still has a link to the call's landing pad, where it has no value to lose.
const NO_STORE: f64 = 1e30;

/// Where stores go.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stores {
    AfterDefinitions,
    /// At the first of the places where they cost least.
    Early,
    /// At the last of them. Slots are then held for less time and more are shared, which matters
    /// on a GPU, where every thread has the frame.
    Late,
}

impl Stores {
    fn of(problem: &Problem<'_>) -> Stores {
        match (problem.options().place_spills, problem.target().gpu()) {
            (false, _) => Stores::AfterDefinitions,
            (true, None) => Stores::Early,
            (true, Some(_)) => Stores::Late,
        }
    }
}

#[derive(Default)]
pub(super) struct Planner {
    pub plan: Plan,
    pub requests: Vec<SlotRequest>,
    graph: MinCut,
}

impl Planner {
    /// Plans a value. Afterwards the assignment has it in a register only where it really is.
    pub fn add<'a>(
        &mut self,
        assignment: &mut Assignment<'a>,
        value: Value<'a>,
    ) -> Result<(), AllocError> {
        let problem = assignment.problem();
        let placed = Placed::settle(assignment, value)?;
        let mut is_needed = vec![false; placed.web.sites.len()];
        // A constant is rematerialised whole, however it is read.
        let dividers = if value.is_rematerialisable() { &[] } else { value.occurrences() };
        for part in Part::all_of(problem.function(), value.vreg(), dividers) {
            let users = placed.slot_users(part.lanes);
            let mut stores = vec![false; placed.web.links.len()];
            if !value.is_rematerialisable() && users.contains(&true) {
                stores = self.place_stores(&placed, part.lanes, &users, Stores::of(problem));
                self.request_slot(problem, &placed, part, users, &stores)?;
            }
            let needed = placed.needed(part.lanes, &stores);
            self.add_transfers(&placed, part, &stores, &needed);
            self.add_live_ins(problem, &placed, part, &needed);
            is_needed.iter_mut().zip(needed).for_each(|(any, this)| *any |= this);
        }
        for ((site, reg), is_needed) in
            placed.web.sites.iter().zip(&placed.registers).zip(is_needed)
        {
            // Nothing is moved or reloaded into such a site, so its register holds no value.
            if reg.is_some()
                && !is_needed
                && site.occurrence.is_none_or(|it| it.folding == Folding::DeadDef)
            {
                assignment.release(value.vreg(), site.span);
            }
        }
        Ok(())
    }

    /// For each link, whether the part is stored on it.
    fn place_stores(
        &mut self,
        placed: &Placed<'_>,
        lanes: Lanes,
        users: &[bool],
        timing: Stores,
    ) -> Vec<bool> {
        let web = &placed.web;
        // Nothing can be stored from memory, so the slot is up to date all the way to its users.
        let mut is_clean = users.to_vec();
        placed.spread_backward(&mut is_clean, |_, link| {
            link.lanes.overlaps(lanes) && placed.ends(link).0.is_none()
        });
        // Only the sites that a definition reaches can be dirty, so only they get a node.
        self.graph.clear();
        // Of equal cuts the solver finds the one nearest to its source.
        let is_late = timing == Stores::Late;
        let [dirty, clean] =
            if is_late { [MinCut::SINK, MinCut::SOURCE] } else { [MinCut::SOURCE, MinCut::SINK] };
        let mut nodes: Vec<Node> = vec![clean; web.sites.len()];
        let mut reached = Vec::new();
        for &at in &web.operands {
            let occurrence = web.sites[at].occurrence;
            let is_written = occurrence
                .is_some_and(|it| it.writes.overlaps(lanes) && it.folding != Folding::DeadDef);
            if is_written && placed.registers[at].is_some() && !users[at] {
                nodes[at] = dirty;
                reached.push(at);
            }
        }
        let mut next = 0;
        while let Some(&site) = reached.get(next) {
            next += 1;
            for link in web.links[web.leaving(site)].iter().filter(|it| it.lanes.overlaps(lanes)) {
                let to = link.to as usize;
                if nodes[to] == clean && !is_clean[to] {
                    nodes[to] = self.graph.add_nodes(1);
                    reached.push(to);
                }
                let cost = match link.place.and(placed.registers[site]) {
                    None => NO_STORE,
                    Some(_) if timing == Stores::AfterDefinitions => 0.0,
                    // Of equally dear cuts, take the one with the fewest stores.
                    Some(_) => {
                        let store = placed.value.prices().spill.at(link.frequency);
                        store + link.jump_cost + 1e-4 * link.frequency.sqrt()
                    }
                };
                let [forward, backward] = if is_late { [0.0, cost] } else { [cost, 0.0] };
                self.graph.connect(nodes[site], nodes[to], forward, backward);
            }
        }
        self.graph.solve();
        let mut stores = vec![false; web.links.len()];
        let is_dirty = |site: usize| self.graph.is_source_side(nodes[site]) != is_late;
        for at in reached.into_iter().filter(|&it| is_dirty(it)).flat_map(|it| web.leaving(it)) {
            stores[at] =
                web.links[at].lanes.overlaps(lanes) && !is_dirty(web.links[at].to as usize);
        }
        stores
    }

    fn add_transfers(&mut self, placed: &Placed<'_>, part: Part, stores: &[bool], needed: &[bool]) {
        let vreg = placed.value.vreg();
        for (at, link) in placed.web.links.iter().enumerate() {
            let (from, to) = placed.ends(link);
            if from == to && !stores[at] {
                continue;
            }
            let Some(place) = link.place.filter(|_| link.lanes.overlaps(part.lanes)) else {
                continue;
            };
            let mut add =
                |from, to| self.plan.transfers.push(Transfer { place, vreg, part, from, to });
            if let Some(from) = from.filter(|_| stores[at]) {
                add(TransferSource::Register(from), None);
            }
            if needed[link.to as usize] && from != to {
                let source = match (from.filter(|_| placed.is_carried(link)), placed.base(at)) {
                    (Some(from), _) => TransferSource::Register(from),
                    (None, Some(base)) => TransferSource::Base(base),
                    (None, None) if placed.value.is_rematerialisable() => TransferSource::Constant,
                    (None, None) => TransferSource::Slot,
                };
                add(source, to);
            }
        }
    }

    fn add_live_ins(
        &mut self,
        problem: &Problem<'_>,
        placed: &Placed<'_>,
        part: Part,
        needed: &[bool],
    ) {
        let (timeline, target, class) =
            (problem.timeline(), problem.target(), placed.value.class());
        for (at, site) in placed.web.sites.iter().enumerate().filter(|&(at, _)| needed[at]) {
            let (start, block) = (site.span.start, timeline.block_at(site.span.start));
            if timeline.block(block).start == start
                && placed.value.lanes_at(start).overlaps(part.lanes)
            {
                let reg =
                    placed.registers[at].and_then(|it| target.subregister(class, it, part.index));
                self.plan.live_ins.extend(reg.map(|reg| (block, reg)));
            }
        }
    }

    /// The slot holds the part from its stores to the sites that use it, which `holds` starts as.
    fn request_slot(
        &mut self,
        problem: &Problem<'_>,
        placed: &Placed<'_>,
        part: Part,
        mut holds: Vec<bool>,
        stores: &[bool],
    ) -> Result<(), AllocError> {
        let (function, web, vreg) = (problem.function(), &placed.web, placed.value.vreg());
        let Some(form) = part.form else {
            let (name, class) =
                (function.display_reg(vreg), problem.target().class_name(placed.value.class()));
            return Err(AllocError::Unsupported(format!(
                "{name} must be spilled, and {class} has no spill form"
            )));
        };
        placed
            .spread_backward(&mut holds, |at, link| link.lanes.overlaps(part.lanes) && !stores[at]);
        let mut spans = Vec::<Span>::new();
        for (site, _) in web.sites.iter().zip(holds).filter(|it| it.1) {
            match spans.last_mut() {
                Some(last) if last.end == site.span.start => last.end = site.span.end,
                _ => spans.push(site.span),
            }
        }
        // A store comes before the reloads at its place, so it must not use a slot that they do.
        let stored = web.links.iter().zip(stores).filter(|it| *it.1).flat_map(|(link, _)| {
            let last = match link.place {
                Some(Place::Edge { last, .. }) => last,
                _ => web.sites[link.from as usize].span.end.previous(),
            };
            [Span::at(last), Span::at(web.sites[link.to as usize].span.start)]
        });
        spans.extend(stored);
        self.requests.push(SlotRequest { vreg, part, form, spans });
        Ok(())
    }
}
