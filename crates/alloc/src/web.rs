//! One value's live range as a graph. A *site* is a span within one block over which the value
//! stays in one place; a *link* is a way from one site to the next, where it may change places.

use ralab_mir::Block;
use ralab_target::{Lanes, PReg};

use crate::problem::EdgePlace;
use crate::{Occurrence, Piece, Point, Problem, Span, Value};

#[derive(Default)]
pub(crate) struct Web<'a> {
    /// In order. Together they cover the points at which the value is live.
    pub sites: Vec<Site<'a>>,
    /// The sites that have an occurrence.
    pub operands: Vec<usize>,
    pub links: Vec<Link>,
    /// The links at each site, from its entry in `first_incident` on.
    incident: Vec<u32>,
    first_incident: Vec<u32>,
}

#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub span: Span,
    pub occurrence: Option<&'a Occurrence>,
    /// Whether the value takes all of its register at every point, and shares it with no copy.
    pub is_solid: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub from: u32,
    pub to: u32,
    /// The lanes that flow along it.
    pub lanes: Lanes,
    pub frequency: f64,
    /// What any code on it costs beyond itself: the jump of a new block.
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
    pub fn ends(&self) -> [usize; 2] {
        [self.from as usize, self.to as usize]
    }
}

impl<'a> Web<'a> {
    /// The web with a site for each occurrence and each gap between them, cut further at `cuts`,
    /// which are sorted. A cut inside an occurrence is ignored.
    pub fn new(problem: &Problem<'_>, value: Value<'a>, cuts: &[Point]) -> Web<'a> {
        let mut web = Web::default();
        web.add_sites(problem, value, cuts);
        web.add_links(problem, value);
        web.index_links();
        web
    }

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

    /// The links into and out of a site, by their index.
    pub fn incident(&self, site: usize) -> impl Iterator<Item = usize> {
        let range = self.first_incident[site] as usize..self.first_incident[site + 1] as usize;
        self.incident[range].iter().map(|&link| link as usize)
    }

    fn index_links(&mut self) {
        let mut first = vec![0; self.sites.len() + 1];
        self.links.iter().flat_map(Link::ends).for_each(|site| first[site] += 1);
        (1..first.len()).for_each(|site| first[site] += first[site - 1]);
        self.incident = vec![0; 2 * self.links.len()];
        for (at, link) in self.links.iter().enumerate() {
            for site in link.ends() {
                first[site] -= 1;
                self.incident[first[site] as usize] = at as u32;
            }
        }
        self.first_incident = first;
    }

    fn add_sites(&mut self, problem: &Problem<'_>, value: Value<'a>, mut cuts: &[Point]) {
        let timeline = problem.timeline();
        let mut occurrences = value.occurrences().iter().peekable();
        let mut stretches = value.stretches().iter().peekable();
        let mut aliases = value.aliases().iter().peekable();
        let mut at = Point(0);
        while let Some(first) = stretches.next() {
            let mut run = first.span;
            while let Some(next) = stretches.next_if(|next| next.span.start == run.end) {
                run.end = next.span.end;
            }
            at = at.max(run.start);
            while at < run.end {
                let occurrence = occurrences.next_if(|next| next.span.start <= at);
                let end = occurrence.map(|it| it.span.end).unwrap_or_else(|| {
                    let block = timeline.block_at(at);
                    cuts = &cuts[cuts.iter().take_while(|&&cut| cut <= at).count()..];
                    let stops = [
                        cuts.first().copied(),
                        occurrences.peek().map(|next| next.span.start),
                        timeline.cuts(block).iter().copied().find(|&cut| cut > at),
                    ];
                    stops
                        .into_iter()
                        .flatten()
                        .fold(run.end.min(timeline.block(block).end), Point::min)
                });
                while aliases.next_if(|alias| alias.0.end <= at).is_some() {}
                let is_shared = aliases.peek().is_some_and(|alias| alias.0.start < end);
                let is_solid = end <= run.end && !is_shared && !value.is_tuple();
                self.operands.extend(occurrence.map(|_| self.sites.len()));
                self.sites.push(Site { span: Span::new(at, end), occurrence, is_solid });
                at = end;
            }
        }
    }

    fn add_links(&mut self, problem: &Problem<'_>, value: Value<'a>) {
        let timeline = problem.timeline();
        let all = problem.target().lanes(value.class());
        let lanes_at = |point| if value.is_tuple() { value.lanes_at(point) } else { all };
        for (at, site) in self.sites.iter().enumerate() {
            let block = timeline.block_at(site.span.start);
            let point = site.span.end;
            if let Some(next) = self.sites.get(at + 1)
                && next.span.start == point
                && point < timeline.block(block).end
            {
                // Lanes that the next site overwrites unread do not flow into it.
                let replaced = next.occurrence.map_or(Lanes::NONE, |it| it.writes - it.reads);
                let lanes = (lanes_at(point.previous()) & lanes_at(point)) - replaced;
                let place = timeline.is_boundary(point).then_some(Place::Before(point));
                let (from, frequency) = (at as u32, timeline.frequency(block));
                if !lanes.is_empty() {
                    self.links.push(Link {
                        from,
                        to: from + 1,
                        lanes,
                        frequency,
                        jump_cost: 0.0,
                        place,
                    });
                }
            }
            for exit in timeline.exits(block).iter().filter(|exit| site.span.contains(exit.last)) {
                let entry = timeline.block(exit.to).start;
                let to = if entry == point { at + 1 } else { self.site_at(entry) };
                if self.sites.get(to).is_none_or(|site| site.span.start != entry) {
                    continue;
                }
                let leaving = if site.is_solid { all } else { value.lanes_at(exit.last) };
                let lanes = leaving & lanes_at(entry);
                let place = Place::Edge { last: exit.last, to: exit.to, place: exit.place };
                let place = Some(place).filter(|_| exit.place != EdgePlace::Nowhere);
                let (from, to, frequency) = (at as u32, to as u32, exit.frequency);
                if !lanes.is_empty() {
                    self.links.push(Link {
                        from,
                        to,
                        lanes,
                        frequency,
                        jump_cost: exit.jump_cost,
                        place,
                    });
                }
            }
        }
    }
}
