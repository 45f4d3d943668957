//! The moves, spills and reloads of one value.
//!
//! Each part of the value is taken alone, on the value's [`Web`]:
//!
//! 1. A site is *dirty* if the slot may be out of date there. Definitions in registers are dirty,
//!    sites in memory must not be, and a store on a link makes what follows clean. The cheapest
//!    set of stores is a minimum cut, and has no redundant store.
//! 2. A site in a register is *needed* if the part is read or stored from there, or flows to a
//!    needed site. Only needed sites are reloaded or moved into.

use ralab_target::{Lanes, PReg};

use super::{Plan, SlotRequest, Transfer};
use crate::mincut::MinCut;
use crate::problem::{Escape, Part};
use crate::web::{Link, Web};
use crate::{AllocError, Assignment, Span, Value};

#[derive(Default)]
pub(super) struct Planner {
    pub plan: Plan,
    pub requests: Vec<SlotRequest>,
    graph: MinCut,
}

/// A web with the register of each site.
struct Placed<'a> {
    value: Value<'a>,
    web: Web<'a>,
    registers: Vec<Option<PReg>>,
}

impl Planner {
    pub fn add<'a>(
        &mut self,
        assignment: &mut Assignment<'a>,
        value: Value<'a>,
    ) -> Result<(), AllocError> {
        let problem = assignment.problem();
        let placed = Placed::settle(assignment, value);
        let mut is_needed_at_all = vec![false; placed.web.sites.len()];
        let dividers = if value.is_rematerialisable() { &[] } else { value.occurrences() };
        for part in Part::all_of(problem.function(), value.vreg(), dividers) {
            let has_slot = !value.is_rematerialisable() && placed.registers.contains(&None);
            let stores = match has_slot {
                true => self.place_stores(&placed, part.lanes, problem.options().place_spills),
                false => vec![false; placed.web.links.len()],
            };
            let needed = placed.needed(part.lanes, &stores);
            self.add_transfers(&placed, part, &stores, &needed);
            self.add_live_ins(assignment, &placed, part, &needed);
            if has_slot {
                self.request_slot(assignment, &placed, part, &stores)?;
            }
            is_needed_at_all.iter_mut().zip(needed).for_each(|(any, this)| *any |= this);
        }
        for (site, is_needed) in placed.web.sites.iter().zip(is_needed_at_all) {
            if !is_needed && site.occurrence.is_some_and(|it| it.escape == Escape::Drop) {
                assignment.release(value.vreg(), site.span);
            }
        }
        Ok(())
    }

    /// For each link, whether the part is stored on it.
    fn place_stores(&mut self, placed: &Placed<'_>, lanes: Lanes, by_frequency: bool) -> Vec<bool> {
        let web = &placed.web;
        let is_written = |site: u32| {
            let occurrence = web.sites[site as usize].occurrence;
            placed.registers[site as usize].is_some()
                && occurrence
                    .is_some_and(|it| it.writes.overlaps(lanes) && it.escape != Escape::Drop)
        };
        self.graph.clear();
        self.graph.add_nodes(web.sites.len());
        for (site, register) in (0..).zip(&placed.registers) {
            if is_written(site) {
                self.graph.pull(site, f64::INFINITY);
            } else if register.is_none() {
                self.graph.pull(site, f64::NEG_INFINITY);
            }
        }
        for link in web.links.iter().filter(|link| link.lanes.overlaps(lanes)) {
            // Of equally dear cuts, take the one with the fewest stores.
            let cost = match link.place {
                None => f64::INFINITY,
                Some(_) if by_frequency => {
                    link.frequency + link.toll() + 1e-4 * link.frequency.sqrt()
                }
                Some(_) => 0.0,
            };
            self.graph.connect(link.from, link.to, cost, 0.0);
        }
        self.graph.solve();
        let is_cut = |link: &Link| {
            self.graph.is_source_side(link.from) && !self.graph.is_source_side(link.to)
        };
        web.links.iter().map(|link| link.lanes.overlaps(lanes) && is_cut(link)).collect()
    }

    fn add_transfers(&mut self, placed: &Placed<'_>, part: Part, stores: &[bool], needed: &[bool]) {
        let vreg = placed.value.vreg();
        for (link, &is_stored) in placed.web.links.iter().zip(stores) {
            let Some(place) = link.place.filter(|_| link.lanes.overlaps(part.lanes)) else {
                continue;
            };
            let (from, to) = placed.ends(link);
            if is_stored {
                self.plan.transfers.push(Transfer { place, vreg, part, from, to: None });
            }
            if needed[link.to as usize] && from != to {
                let from = from.filter(|_| placed.is_carried(link));
                self.plan.transfers.push(Transfer { place, vreg, part, from, to });
            }
        }
    }

    fn add_live_ins(
        &mut self,
        assignment: &Assignment<'_>,
        placed: &Placed<'_>,
        part: Part,
        needed: &[bool],
    ) {
        let (timeline, target) = (assignment.problem().timeline(), assignment.problem().target());
        for (at, site) in placed.web.sites.iter().enumerate().filter(|&(at, _)| needed[at]) {
            let (start, block) = (site.span.start, timeline.block_at(site.span.start));
            if timeline.block(block).start == start
                && placed.value.lanes_at(start).overlaps(part.lanes)
            {
                let reg = placed.registers[at]
                    .and_then(|it| target.subregister(placed.value.class(), it, part.index));
                self.plan.live_ins.extend(reg.map(|reg| (block, reg)));
            }
        }
    }

    /// The slot holds the part from its stores to the last site in memory that they reach.
    fn request_slot(
        &mut self,
        assignment: &Assignment<'_>,
        placed: &Placed<'_>,
        part: Part,
        stores: &[bool],
    ) -> Result<(), AllocError> {
        let (function, vreg) = (assignment.problem().function(), placed.value.vreg());
        let is_live =
            |span: Span| placed.value.stretches_in(span).any(|it| it.lanes.overlaps(part.lanes));
        let sites = placed.web.sites.iter().zip(&placed.registers);
        let mut holds: Vec<_> =
            sites.map(|(site, reg)| reg.is_none() && is_live(site.span)).collect();
        if !holds.contains(&true) && !stores.contains(&true) {
            return Ok(());
        }
        placed
            .spread_backward(&mut holds, |at, link| link.lanes.overlaps(part.lanes) && !stores[at]);
        let held = placed.web.sites.iter().zip(holds).filter(|it| it.1).map(|it| it.0.span);
        // A store comes before the reloads at its place, so it must not use a slot that they do.
        let stored =
            placed.web.links.iter().zip(stores).filter(|it| *it.1).flat_map(|(link, _)| {
                let last = match link.place {
                    Some(crate::web::Place::Edge { last, .. }) => last,
                    _ => placed.web.sites[link.from as usize].span.end.previous(),
                };
                [Span::at(last), Span::at(placed.web.sites[link.to as usize].span.start)]
            });
        let form = part.form.ok_or_else(|| {
            let class = function.target().class_name(placed.value.class());
            AllocError::Unsupported(format!(
                "{} must be spilled, and {class} has no spill form",
                function.display_reg(vreg)
            ))
        })?;
        self.requests.push(SlotRequest { vreg, part, form, spans: held.chain(stored).collect() });
        Ok(())
    }
}

impl<'a> Placed<'a> {
    /// Reads a value's places from the assignment. Where it would have to enter a register at a
    /// link that can take no code, it stays in memory up to the next boundary.
    fn settle(assignment: &mut Assignment<'a>, value: Value<'a>) -> Placed<'a> {
        let (problem, vreg) = (assignment.problem(), value.vreg());
        loop {
            let pieces = assignment.pieces(vreg).iter();
            let cuts: Vec<_> =
                pieces.flat_map(|piece| [piece.span.start, piece.span.end]).collect();
            let web = Web::new(problem, value, &cuts);
            let registers = web.sites.iter().map(|it| assignment.register_at(vreg, it.span.start));
            let placed = Placed { value, registers: registers.collect(), web };
            let is_impossible = |link: &&Link| {
                let (from, to) = placed.ends(link);
                link.place.is_none() && to.is_some() && from != to
            };
            let mut impossible = placed.web.links.iter().filter(is_impossible).peekable();
            if impossible.peek().is_none() {
                return placed;
            }
            for link in impossible {
                let start = placed.web.sites[link.to as usize].span.start;
                let boundary = problem.timeline().boundary_after(start.next());
                let next = value.occurrences_in(Span::new(start, boundary)).first();
                assignment
                    .release(vreg, Span::new(start, next.map_or(boundary, |it| it.span.start)));
                assert!(
                    next.is_none_or(|it| it.span.start > start),
                    "{vreg} cannot reach its operand at {start:?}"
                );
            }
        }
    }

    fn ends(&self, link: &Link) -> (Option<PReg>, Option<PReg>) {
        (self.registers[link.from as usize], self.registers[link.to as usize])
    }

    /// Whether what arrives over a link comes from a register: it stays, or a move is cheaper
    /// than recomputing it.
    fn is_carried(&self, link: &Link) -> bool {
        let (from, to) = self.ends(link);
        let is_moved = || self.value.move_cost(link.lanes) < self.value.reload_cost(link.lanes);
        from.is_some() && (from == to || is_moved())
    }

    fn needed(&self, lanes: Lanes, stores: &[bool]) -> Vec<bool> {
        let is_read = |site: &crate::web::Site<'_>| {
            site.occurrence.is_some_and(|it| it.reads.overlaps(lanes))
        };
        let sites = self.web.sites.iter().zip(&self.registers);
        let mut needed: Vec<_> = sites.map(|(site, reg)| reg.is_some() && is_read(site)).collect();
        for (link, _) in self.web.links.iter().zip(stores).filter(|it| *it.1) {
            needed[link.from as usize] = true;
        }
        self.spread_backward(&mut needed, |_, link| {
            link.lanes.overlaps(lanes) && self.is_carried(link)
        });
        needed
    }

    /// Marks every site from which a marked one is reached over links that `passes` accepts.
    fn spread_backward(&self, marked: &mut [bool], passes: impl Fn(usize, &Link) -> bool) {
        let links = self.web.links.iter().enumerate().filter(|&(at, link)| passes(at, link));
        let mut into: Vec<_> = links.map(|(_, link)| (link.to, link.from)).collect();
        into.sort_unstable();
        let mut pending: Vec<_> =
            (0..marked.len() as u32).filter(|&it| marked[it as usize]).collect();
        while let Some(site) = pending.pop() {
            let later = &into[into.partition_point(|link| link.0 < site)..];
            for &(_, from) in later.iter().take_while(|link| link.0 == site) {
                if !std::mem::replace(&mut marked[from as usize], true) {
                    pending.push(from);
                }
            }
        }
    }
}
