//! A value's web with the place of each site, as the assignment has it.

use std::sync::Arc;

use ralab_target::{Lanes, PReg};

use crate::web::{Link, Site, Web};
use crate::{AllocError, Assignment, Span, Value};

pub(super) struct Placed<'a> {
    pub value: Value<'a>,
    pub web: Arc<Web<'a>>,
    pub registers: Vec<Option<PReg>>,
    /// For each link out of memory, the registers of the bases that the value is rematerialised from.
    /// Empty if it has no base.
    bases: Vec<Option<[PReg; 2]>>,
}

impl<'a> Placed<'a> {
    /// Reads a value's places from the assignment. Where it would have to enter a register at a
    /// link that can take no code, it stays in memory up to the next boundary.
    pub fn settle(
        assignment: &mut Assignment<'a>,
        value: Value<'a>,
    ) -> Result<Placed<'a>, AllocError> {
        let (problem, vreg) = (assignment.problem(), value.vreg());
        loop {
            let placed = Placed::read(assignment, value);
            let is_impossible = |link: &&Link| {
                let (from, to) = placed.ends(link);
                link.place.is_none() && to.is_some() && from != to
            };
            let mut impossible = placed.web.links.iter().filter(is_impossible).peekable();
            if impossible.peek().is_none() {
                return Ok(placed);
            }
            for link in impossible {
                let start = placed.web.sites[link.to as usize].span.start;
                let boundary = problem.timeline().boundary_after(start.next());
                let next = value.occurrences_in(Span::new(start, boundary)).first();
                let end = next.map_or(boundary, |it| it.span.start);
                if let Some(operand) = next.filter(|_| end <= start) {
                    let function = problem.function();
                    let (name, inst) =
                        (function.display_reg(vreg), function.display_inst(operand.inst));
                    return Err(AllocError::Unsupported(format!(
                        "{name} must be moved or reloaded for `{inst}`, and no code can go there"
                    )));
                }
                assignment.release(vreg, Span::new(start, end));
            }
        }
    }

    fn read(assignment: &mut Assignment<'a>, value: Value<'a>) -> Placed<'a> {
        let mut webs = std::mem::take(&mut assignment.webs);
        let web = webs.cut_at(assignment.problem(), value, assignment.pieces(value.vreg()));
        assignment.webs = webs;
        let registers = web.registers(assignment.pieces(value.vreg()));
        let base = |link: &Link| {
            let is_reload = registers[link.from as usize].is_none();
            assignment
                .base_registers(value, web.sites[link.to as usize].span.start)
                .filter(|_| is_reload)
        };
        let links = if value.derivation().is_some() { &web.links[..] } else { &[] };
        Placed { value, bases: links.iter().map(base).collect(), registers, web }
    }

    pub fn base(&self, link: usize) -> Option<[PReg; 2]> {
        self.bases.get(link).copied().flatten()
    }

    #[inline]
    pub fn ends(&self, link: &Link) -> (Option<PReg>, Option<PReg>) {
        (self.registers[link.from as usize], self.registers[link.to as usize])
    }

    /// Whether what arrives over a link comes from a register: it stays, or a move is cheaper
    /// than rematerialising it.
    pub fn is_carried(&self, link: &Link) -> bool {
        let (from, to) = self.ends(link);
        let is_moved = || {
            let reload = self.value.reload_price(link.lanes).at(link.frequency);
            self.value.move_cost_at(link.lanes, link.frequency) < reload
        };
        from.is_some() && (from == to || !self.value.is_rematerialisable() || is_moved())
    }

    /// The sites at which the slot of these lanes is accessed, or just before a reload from it.
    pub fn slot_users(&self, lanes: Lanes) -> Vec<bool> {
        let accesses = |site: &Site<'_>| site.occurrence.is_some_and(|it| it.uses_slot(lanes));
        let sites = self.web.sites.iter().zip(&self.registers);
        let mut users: Vec<_> = sites.map(|(site, reg)| reg.is_none() && accesses(site)).collect();
        for (at, link) in self.web.links.iter().enumerate() {
            let is_reload = matches!(self.ends(link), (None, Some(_))) && self.base(at).is_none();
            users[link.from as usize] |= is_reload && link.lanes.overlaps(lanes);
        }
        users
    }

    /// The sites at which these lanes must really be in their register.
    pub fn needed(&self, lanes: Lanes, stores: &[bool]) -> Vec<bool> {
        let is_read = |site: &Site<'_>| site.occurrence.is_some_and(|it| it.reads.overlaps(lanes));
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
    pub fn spread_backward(&self, marked: &mut [bool], passes: impl Fn(usize, &Link) -> bool) {
        let mut pending: Vec<_> = (0..marked.len()).filter(|&site| marked[site]).collect();
        while let Some(site) = pending.pop() {
            for at in self.web.entering(site) {
                let from = self.web.links[at].from as usize;
                if !marked[from] && passes(at, &self.web.links[at]) {
                    marked[from] = true;
                    pending.push(from);
                }
            }
        }
    }
}
