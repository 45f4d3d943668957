//! One value's live range as a graph. A *site* is a span within one block over which the value
//! stays in one place; a *link* is a way from one site to the next, where it may change places.

use std::ops::Range;
use std::sync::Arc;

use ralab_mir::{Block, SecondaryMap, VReg};
use ralab_target::{Lanes, PReg};

use crate::problem::EdgePlace;
use crate::{Occurrence, Piece, Point, Problem, Span, Value};

#[derive(Default)]
pub(crate) struct Web<'a> {
    /// In order. Together they cover the points at which the value is live.
    pub sites: Vec<Site<'a>>,
    /// The sites that have an occurrence.
    pub operands: Vec<usize>,
    /// In order of the sites that they leave.
    pub links: Vec<Link>,
    /// For each site and one more, where its links start in `links` and in `entering`.
    starts: Vec<[u32; 2]>,
    /// The links in order of the sites that they enter.
    entering: Vec<u32>,
}

/// Builds webs, and keeps those that are asked for again. A web does not depend on the assignment.
#[derive(Clone, Default)]
pub(crate) struct Webs<'a> {
    kept: SecondaryMap<VReg, Option<Arc<Web<'a>>>>,
    /// The site at the start of each block. It is not cleared, so it may be another web's.
    entry_sites: SecondaryMap<Block, u32>,
}

impl<'a> Webs<'a> {
    /// The web with a site for each occurrence and each gap between them, cut further at `cuts`,
    /// which are sorted. A cut inside an occurrence is ignored.
    pub fn build(&mut self, problem: &Problem<'_>, value: Value<'a>, cuts: &[Point]) -> Web<'a> {
        let mut web = Web::default();
        web.add_sites(problem, value, cuts, &mut self.entry_sites);
        web.add_links(problem, value, &self.entry_sites);
        web.index_links();
        web
    }

    /// The web that a value is split on.
    pub fn get(&mut self, problem: &Problem<'_>, value: Value<'a>) -> Arc<Web<'a>> {
        if let Some(web) = &self.kept[value.vreg()] {
            return web.clone();
        }
        // After a copy to a fixed register, the value may move on before the call.
        let cuts: Vec<_> = value.aliases().iter().map(|alias| alias.0.start.next()).collect();
        let web = Arc::new(self.build(problem, value, &cuts));
        self.kept[value.vreg()] = Some(web.clone());
        web
    }

    /// A web in which each site lies within one of these pieces or outside them all.
    pub fn cut_at(
        &mut self,
        problem: &Problem<'_>,
        value: Value<'a>,
        pieces: &[Piece],
    ) -> Arc<Web<'a>> {
        let cuts = pieces.iter().flat_map(|piece| [piece.span.start, piece.span.end]);
        match &self.kept[value.vreg()] {
            Some(web) if cuts.clone().all(|cut| web.is_between_sites(cut)) => web.clone(),
            _ => Arc::new(self.build(problem, value, &cuts.collect::<Vec<_>>())),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub span: Span,
    pub occurrence: Option<&'a Occurrence>,
    pub frequency: f64,
    /// Whether the value takes all of its register at every point, and shares it with no copy.
    pub is_solid: bool,
}

impl<'a> Site<'a> {
    /// Its operand, if that must be in a register.
    pub fn need(&self) -> Option<&'a Occurrence> {
        self.occurrence.filter(|it| it.needs_register())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub from: u32,
    pub to: u32,
    /// The lanes that flow along it.
    pub lanes: Lanes,
    pub frequency: f64,
    /// What any code on it costs beyond itself: the jump of a new block. It is infinite if there is
    /// no place for code.
    pub jump_cost: f64,
    /// Where its code goes. With none, the value can only stay or fall back to a slot that
    /// already holds it.
    pub place: Option<Place>,
}

/// A place for added code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    /// Before the instruction with this early point.
    Before(Point),
    /// On an edge. `last` is the last point before it.
    Edge { last: Point, to: Block, place: EdgePlace },
}

impl Link {
    #[inline]
    pub fn ends(&self) -> [usize; 2] {
        [self.from as usize, self.to as usize]
    }
}

impl<'a> Web<'a> {
    /// The site at a point where the value is live.
    pub fn site_at(&self, point: Point) -> usize {
        self.sites.partition_point(|site| site.span.end <= point)
    }

    /// The register that a value's pieces give to each site.
    pub fn registers(&self, pieces: &[Piece]) -> Vec<Option<PReg>> {
        let mut pieces = pieces.iter().peekable();
        let register = |site: &Site<'_>| {
            while pieces.next_if(|piece| piece.span.end <= site.span.start).is_some() {}
            pieces.peek().filter(|piece| piece.span.start <= site.span.start).map(|piece| piece.reg)
        };
        self.sites.iter().map(register).collect()
    }

    /// The links out of a site, by their index.
    #[inline]
    pub fn leaving(&self, site: usize) -> Range<usize> {
        self.starts[site][0] as usize..self.starts[site + 1][0] as usize
    }

    /// The links into a site, by their index.
    #[inline]
    pub fn entering(&self, site: usize) -> impl Iterator<Item = usize> {
        let range = self.starts[site][1] as usize..self.starts[site + 1][1] as usize;
        self.entering[range].iter().map(|&link| link as usize)
    }

    fn is_between_sites(&self, point: Point) -> bool {
        self.sites.get(self.site_at(point)).is_none_or(|site| site.span.start >= point)
    }

    /// A counting sort. Each site's entry in `starts` holds how many links enter it.
    fn index_links(&mut self) {
        let mut sum = 0;
        for [_, entering] in &mut self.starts {
            sum += *entering;
            *entering = sum;
        }
        self.entering = vec![0; self.links.len()];
        for (at, link) in self.links.iter().enumerate() {
            let start = &mut self.starts[link.to as usize][1];
            *start -= 1;
            self.entering[*start as usize] = at as u32;
        }
    }

    fn add_sites(
        &mut self,
        problem: &Problem<'_>,
        value: Value<'a>,
        mut cuts: &[Point],
        entry_sites: &mut SecondaryMap<Block, u32>,
    ) {
        let timeline = problem.timeline();
        // A long value in a long block has few sites, and thousands of webs may be kept at once.
        let blocks = problem.function().layout.len().min(value.length() as usize / 12).min(64);
        self.sites.reserve(2 * value.occurrences().len() + blocks);
        self.operands.reserve(value.occurrences().len());
        let (mut occurrences, mut aliases) = (value.occurrences(), value.aliases());
        let mut at = Point(0);
        for run in value.stretches().chunk_by(|a, b| a.span.end == b.span.start) {
            let run = run[0].span.hull(run[run.len() - 1].span);
            // An occurrence may reach past the end of the run before.
            at = at.max(run.start);
            while at < run.end {
                let block = timeline.block_at(at);
                let whole_block = timeline.block(block);
                if at == whole_block.start {
                    entry_sites[block] = self.sites.len() as u32;
                }
                let mut end = run.end.min(whole_block.end);
                let mut occurrence = None;
                match occurrences {
                    [next, rest @ ..] if next.span.start <= at => {
                        (occurrence, occurrences, end) = (Some(next), rest, next.span.end);
                        self.operands.push(self.sites.len());
                    }
                    _ => {
                        while cuts.first().is_some_and(|&cut| cut <= at) {
                            cuts = &cuts[1..];
                        }
                        let edge_cut = timeline.cuts(block).iter().find(|&&cut| cut > at);
                        end = cuts.first().map_or(end, |&cut| cut.min(end));
                        end = edge_cut.map_or(end, |&cut| cut.min(end));
                        end = occurrences.first().map_or(end, |next| next.span.start.min(end));
                    }
                }
                while aliases.first().is_some_and(|alias| alias.0.end <= at) {
                    aliases = &aliases[1..];
                }
                let is_shared = aliases.first().is_some_and(|alias| alias.0.start < end);
                let is_solid = end <= run.end && !is_shared && !value.is_tuple();
                let (span, frequency) = (Span::new(at, end), timeline.frequency(block));
                self.sites.push(Site { span, occurrence, frequency, is_solid });
                at = end;
            }
        }
    }

    fn add_links(
        &mut self,
        problem: &Problem<'_>,
        value: Value<'a>,
        entry_sites: &SecondaryMap<Block, u32>,
    ) {
        let timeline = problem.timeline();
        let all = problem.target().lanes(value.class());
        let lanes_at = |point| if value.is_tuple() { value.lanes_at(point) } else { all };
        let Web { sites, links, starts, .. } = self;
        links.reserve(sites.len() + sites.len() / 2);
        *starts = vec![[0, 0]; sites.len() + 1];
        for (from, site) in (0..).zip(&*sites) {
            let mut add = |link: Link| {
                if !link.lanes.is_empty() {
                    starts[link.to as usize][1] += 1;
                    links.push(link);
                }
            };
            let (block, point) = (timeline.block_at(site.span.start), site.span.end);
            if point < timeline.block(block).end
                && let Some(next) = sites.get(from as usize + 1)
                && next.span.start == point
            {
                // Lanes that the next site overwrites unread do not flow into it.
                let replaced = next.occurrence.map_or(Lanes::NONE, |it| it.writes - it.reads);
                let lanes = (lanes_at(point.previous()) & lanes_at(point)) - replaced;
                let place = timeline.is_boundary(point).then_some(Place::Before(point));
                let frequency = site.frequency;
                let jump_cost = if place.is_some() { 0.0 } else { f64::INFINITY };
                add(Link { from, to: from + 1, lanes, frequency, jump_cost, place });
            }
            for exit in timeline.exits(block).iter().filter(|exit| site.span.contains(exit.last)) {
                let (to, entry) = (entry_sites[exit.to], timeline.block(exit.to).start);
                if sites.get(to as usize).is_none_or(|site| site.span.start != entry) {
                    continue;
                }
                let leaving = if site.is_solid { all } else { value.lanes_at(exit.last) };
                let place = Place::Edge { last: exit.last, to: exit.to, place: exit.place };
                let place = Some(place).filter(|_| exit.place != EdgePlace::Nowhere);
                let frequency = exit.frequency;
                let jump_cost = if place.is_some() { exit.jump_cost } else { f64::INFINITY };
                add(Link {
                    from,
                    to,
                    lanes: leaving & lanes_at(entry),
                    frequency,
                    jump_cost,
                    place,
                });
            }
            starts[from as usize + 1][0] = links.len() as u32;
        }
    }
}
