//! Positions in the code as allocation sees them, and sets of them.

use ralab_live::{Segment, Slot, SlotIndex};

/// A moment in the code. The start of a block and each instruction are a *step* with two points:
/// inputs are read at the early one, and results written at the late one. An early-clobber result
/// is written at the early one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point(pub u32);

impl Point {
    /// The early point of the same step.
    pub fn early(self) -> Point {
        Point(self.0 & !1)
    }

    /// The late point of the same step.
    pub fn late(self) -> Point {
        Point(self.0 | 1)
    }

    /// The point after this one.
    pub fn next(self) -> Point {
        Point(self.0 + 1)
    }

    /// The point before this one.
    pub fn previous(self) -> Point {
        Point(self.0 - 1)
    }

    pub(crate) fn step(self) -> usize {
        self.0 as usize / 2
    }

    pub(crate) fn of_step(step: usize) -> Point {
        Point(2 * step as u32)
    }

    /// The point of an index in a fresh numbering.
    pub(crate) fn of_slot(index: SlotIndex) -> Point {
        let within = match index.slot() {
            Slot::Register => 1,
            Slot::Dead => 2,
            _ => 0,
        };
        Point(index.number() / SlotIndex::SPACING * 2 + within)
    }
}

/// The points from `start` up to, and not including, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// The first point.
    pub start: Point,
    /// The first point after it.
    pub end: Point,
}

impl Span {
    /// The span between two points.
    pub fn new(start: Point, end: Point) -> Span {
        Span { start, end }
    }

    /// The span of one point.
    pub fn at(point: Point) -> Span {
        Span::new(point, point.next())
    }

    /// Whether it has no point.
    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }

    /// How many points it has.
    pub fn len(self) -> u32 {
        self.end.0.saturating_sub(self.start.0)
    }

    /// Whether it has this point.
    #[inline]
    pub fn contains(self, point: Point) -> bool {
        self.start <= point && point < self.end
    }

    /// Whether the spans share a point.
    pub fn overlaps(self, other: Span) -> bool {
        !self.meet(other).is_empty()
    }

    /// The points in both.
    pub fn meet(self, other: Span) -> Span {
        Span::new(self.start.max(other.start), self.end.min(other.end))
    }

    /// The smallest span that contains both.
    pub fn hull(self, other: Span) -> Span {
        Span::new(self.start.min(other.start), self.end.max(other.end))
    }

    pub(crate) fn of_segment(segment: Segment) -> Span {
        Span::new(Point::of_slot(segment.start), Point::of_slot(segment.end))
    }
}

/// The items of a sorted, disjoint list that overlap a span.
pub(crate) fn overlapping<T>(items: &[T], span: Span, span_of: impl Fn(&T) -> Span) -> &[T] {
    let later = &items[items.partition_point(|item| span_of(item).end <= span.start)..];
    &later[..later.partition_point(|item| span_of(item).start < span.end)]
}

/// A set of points, as a bitmap that is searched a word at a time. It takes no room while empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct PointSet(Vec<u64>);

impl PointSet {
    #[inline]
    pub fn contains(&self, point: Point) -> bool {
        self.0.get(point.0 as usize / 64).is_some_and(|word| word >> (point.0 % 64) & 1 != 0)
    }

    /// The 64 points from `64 * at` on.
    #[inline]
    pub fn word(&self, at: usize) -> u64 {
        self.0.get(at).copied().unwrap_or(0)
    }

    /// Whether no point has ever been in it.
    pub fn is_unused(&self) -> bool {
        self.0.is_empty()
    }

    pub fn insert(&mut self, span: Span) {
        let needed = span.end.0.div_ceil(64) as usize;
        if self.0.len() < needed {
            self.0.resize(needed, 0);
        }
        words(span).for_each(|(at, bits)| self.0[at] |= bits);
    }

    /// Removes points that are all in the set.
    pub fn remove(&mut self, span: Span) {
        words(span).for_each(|(at, bits)| self.0[at] &= !bits);
    }

    /// The first point of the span that is in the set.
    #[inline]
    pub fn first_in(&self, span: Span) -> Option<Point> {
        let mut at = span.start.0 as usize / 64;
        let mut word = self.0.get(at)? & u64::MAX << (span.start.0 % 64);
        while word == 0 {
            at += 1;
            if at * 64 >= span.end.0 as usize {
                return None;
            }
            word = *self.0.get(at)?;
        }
        Some(Point(at as u32 * 64 + word.trailing_zeros())).filter(|&point| point < span.end)
    }

    /// The last point of the set that is not after `point`.
    pub fn last_up_to(&self, point: Point) -> Option<Point> {
        words(Span::new(Point(0), point.next())).rev().find_map(|(at, bits)| {
            let word = self.0.get(at)? & bits;
            Some(Point(at as u32 * 64 + word.checked_ilog2()?))
        })
    }
}

/// The words that a span touches, each with its bits in that word.
#[inline]
pub(crate) fn words(span: Span) -> impl DoubleEndedIterator<Item = (usize, u64)> {
    (span.start.0 / 64..span.end.0.div_ceil(64)).map(move |at| {
        let below = |point: Point| !u64::MAX.unbounded_shl(point.0.saturating_sub(at * 64));
        (at as usize, below(span.end) & !below(span.start))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn searches_agree_with_a_scan() {
        let span = |start, end| Span::new(Point(start), Point(end));
        let mut set = PointSet::default();
        set.insert(span(60, 200));
        set.remove(span(64, 129));
        let has = |&point: &Point| (60..64).contains(&point.0) || (129..200).contains(&point.0);
        for start in 0..260 {
            assert_eq!(set.last_up_to(Point(start)), (0..=start).map(Point).rfind(has));
            for end in start..260 {
                assert_eq!(set.first_in(span(start, end)), (start..end).map(Point).find(has));
            }
        }
    }
}
