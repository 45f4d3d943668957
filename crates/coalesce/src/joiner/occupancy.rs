//! What a web holds at every position: its members' spans, laid over each other.

use std::collections::BTreeMap;
use std::ops::Bound;

use ralab_live::{Segment, SlotIndex};
use ralab_mir::VReg;
use ralab_target::Lanes;
use smallvec::SmallVec;

use crate::flow::{Span, Spans, Start, Values};

/// Spans that do not overlap. A lookup and an addition take logarithmic time, so that a small web
/// joins a huge one cheaply.
#[derive(Clone)]
pub(crate) enum Occupancy {
    /// Those of one register, still as the analysis left them.
    Own(VReg),
    /// By their ends.
    Merged(BTreeMap<SlotIndex, Span>),
}

/// The entries that additions replaced, oldest first.
pub(crate) type Journal = Vec<(SlotIndex, Option<Span>)>;

impl Occupancy {
    pub fn len(&self, spans: &Spans) -> usize {
        match self {
            Occupancy::Own(vreg) => spans.of(*vreg).len(),
            Occupancy::Merged(map) => map.len(),
        }
    }

    /// The spans that end after a position, in order.
    pub fn from<'a>(&'a self, spans: &'a Spans, at: SlotIndex) -> impl Iterator<Item = &'a Span> {
        let (own, merged) = match self {
            Occupancy::Own(vreg) => (spans.of(*vreg), None),
            Occupancy::Merged(map) => {
                (&[][..], Some(map.range((Bound::Excluded(at), Bound::Unbounded))))
            }
        };
        let own = &own[own.partition_point(|span| span.end <= at)..];
        own.iter().chain(merged.into_iter().flatten().map(|entry| entry.1))
    }

    pub fn iter<'a>(&'a self, spans: &'a Spans) -> impl Iterator<Item = &'a Span> {
        self.from(spans, SlotIndex::default())
    }

    pub fn within<'a>(&'a self, spans: &'a Spans, of: Segment) -> impl Iterator<Item = &'a Span> {
        self.from(spans, of.start).take_while(move |span| span.start < of.end)
    }

    pub fn at<'a>(&'a self, spans: &'a Spans, at: SlotIndex) -> Option<&'a Span> {
        self.from(spans, at).next().filter(|span| span.start <= at)
    }

    /// Opens the spans for additions.
    pub fn edit<'a>(
        &'a mut self,
        spans: &Spans,
        values: &'a mut Values,
        journal: Option<&'a mut Journal>,
    ) -> Editor<'a> {
        if let Occupancy::Own(vreg) = *self {
            *self = Occupancy::Merged(spans.of(vreg).iter().map(|it| (it.end, *it)).collect());
        }
        let Occupancy::Merged(map) = self else { unreachable!("it was just made so") };
        Editor { map, values, journal }
    }

    pub fn undo(&mut self, journal: Journal) {
        let Occupancy::Merged(map) = self else { return };
        for (end, span) in journal.into_iter().rev() {
            match span {
                Some(span) => map.insert(end, span),
                None => map.remove(&end),
            };
        }
    }
}

pub(crate) struct Editor<'a> {
    map: &'a mut BTreeMap<SlotIndex, Span>,
    values: &'a mut Values,
    journal: Option<&'a mut Journal>,
}

impl Editor<'_> {
    /// Lays a span over the others, with which it does not interfere. Where both number a lane's
    /// value, either number is true of it.
    pub fn add(&mut self, span: Span) {
        let mut at = span.start;
        while at < span.end {
            let mut later = self.map.range((Bound::Excluded(at), Bound::Unbounded));
            let next = later.next().map(|entry| *entry.1);
            at = match next.filter(|old| old.start <= at) {
                Some(old) => self.overlay(old, span.cut(at, span.end.min(old.end))),
                None => self.put(span.cut(at, next.map_or(span.end, |it| it.start.min(span.end)))),
            };
        }
    }

    /// Adds a span that lies within `old`, and returns its end.
    fn overlay(&mut self, old: Span, new: Span) -> SlotIndex {
        if old.held.contains(new.held) && new.cause == Start::Inherited {
            return new.end;
        }
        if new.end < old.end {
            self.set(old.end, Some(old.cut(new.end, old.end)));
        }
        if old.start < new.start {
            self.set(new.start, Some(old.cut(old.start, new.start)));
        }
        let both = self.union(old.cut(new.start, new.end), new);
        self.put(both)
    }

    fn union(&mut self, a: Span, b: Span) -> Span {
        let (clobbered, cause) = (a.clobbered | b.clobbered, a.cause.max(b.cause));
        let written = a.written | b.written;
        if let Some(wider) = [a, b].into_iter().find(|it| it.held == a.held | b.held) {
            return Span { written, clobbered, cause, ..wider };
        }
        let held = a.held | b.held;
        let value = |lane| if a.held.has(lane) { &a } else { &b }.value(self.values, lane);
        let lanes: SmallVec<[_; 16]> = held.iter().map(value).collect();
        Span { held, frame: held, content: self.values.add(lanes), written, clobbered, cause, ..a }
    }

    /// Stores a span, as part of the one before if it continues that. Returns its end.
    fn put(&mut self, mut span: Span) -> SlotIndex {
        if span.cause == Start::Inherited
            && let Some(&before) = self.map.get(&span.start)
            && before.runs_into(&span, self.values)
        {
            self.set(before.end, None);
            span = Span { end: span.end, ..before };
        }
        self.set(span.end, Some(span));
        span.end
    }

    fn set(&mut self, end: SlotIndex, span: Option<Span>) {
        let old = match span {
            Some(span) => self.map.insert(end, span),
            None => self.map.remove(&end),
        };
        if let Some(journal) = &mut self.journal {
            journal.push((end, old));
        }
    }
}

/// The lanes that are held at a position.
pub(crate) fn held(span: Option<&Span>) -> Lanes {
    span.map_or(Lanes::NONE, |span| span.held)
}
