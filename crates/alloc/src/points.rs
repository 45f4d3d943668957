//! Positions in the code as allocation sees them, and sets of them.

use ralab_live::{Segment, SlotIndex};
use smallvec::SmallVec;

/// A [`SlotIndex`] with two slots where that has four, so that sets of points are dense. The start
/// of a block and each instruction are a *step* with two points: inputs are read at the early one,
/// and results written at the late one. An early-clobber result is written at the early one.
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

    #[inline]
    pub(crate) fn of_slot(index: SlotIndex) -> Point {
        Point(index.halves())
    }

    #[inline]
    pub(crate) fn slot(self) -> SlotIndex {
        SlotIndex::of_half(self.0)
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
#[inline]
pub(crate) fn overlapping<T>(items: &[T], span: Span, span_of: impl Fn(&T) -> Span) -> &[T] {
    // Most questions are about a whole live range.
    if let (Some(first), Some(last)) = (items.first(), items.last())
        && span_of(first).end > span.start
        && span_of(last).start < span.end
    {
        return items;
    }
    let later = &items[items.partition_point(|item| span_of(item).end <= span.start)..];
    &later[..later.partition_point(|item| span_of(item).start < span.end)]
}

/// A set of points, as a bitmap that is searched a word at a time. It takes no room while empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct PointSet {
    words: Vec<u64>,
    /// A bit for each word that is not zero, so that a search can skip long gaps.
    summary: SmallVec<[u64; 2]>,
}

impl PointSet {
    #[inline]
    pub fn contains(&self, point: Point) -> bool {
        self.word(point.0 as usize / 64) >> (point.0 % 64) & 1 != 0
    }

    /// The 64 points from `64 * at` on.
    #[inline]
    pub fn word(&self, at: usize) -> u64 {
        self.words.get(at).copied().unwrap_or(0)
    }

    /// Whether no point has ever been in it.
    pub fn is_unused(&self) -> bool {
        self.words.is_empty()
    }

    /// Makes room for the points before `end`.
    #[inline]
    pub fn reserve(&mut self, end: Point) {
        let needed = end.0.div_ceil(64) as usize;
        if self.words.len() < needed {
            self.words.resize(needed, 0);
            self.summary.resize(needed.div_ceil(64), 0);
        }
    }

    #[inline]
    pub fn insert(&mut self, span: Span) {
        self.reserve(span.end);
        for (at, bits) in words(span) {
            self.words[at] |= bits;
            self.summary[at / 64] |= u64::from(bits != 0) << (at % 64);
        }
    }

    /// Removes points that are all in the set.
    pub fn remove(&mut self, span: Span) {
        for (at, bits) in words(span) {
            self.words[at] &= !bits;
            self.summary[at / 64] &= !(u64::from(self.words[at] == 0) << (at % 64));
        }
    }

    /// The first point of the span that is in the set.
    #[inline]
    pub fn first_in(&self, span: Span) -> Option<Point> {
        let mut at = span.start.0 / 64;
        let mut word = self.words.get(at as usize)? & u64::MAX << (span.start.0 % 64);
        if word == 0 {
            let end = span.end.0.div_ceil(64);
            if at + 1 >= end {
                return None;
            }
            let (base, found) = self.summary_of(at + 1, end).next()?;
            at = base + found.trailing_zeros();
            word = self.words[at as usize];
        }
        Some(Point(at * 64 + word.trailing_zeros())).filter(|&point| point < span.end)
    }

    /// The last point of the set that is not after `point`.
    pub fn last_up_to(&self, point: Point) -> Option<Point> {
        let mut at = point.0 / 64;
        let mut word = self.word(at as usize) & u64::MAX >> (63 - point.0 % 64);
        if word == 0 {
            let (base, found) = self.summary_of(0, at).next_back()?;
            at = base + found.ilog2();
            word = self.words[at as usize];
        }
        Some(Point(at * 64 + word.ilog2()))
    }

    /// Which of some words are not zero, in groups: the index of a word, and a bit for it and each
    /// of the next 63.
    fn summary_of(&self, start: u32, end: u32) -> impl DoubleEndedIterator<Item = (u32, u64)> {
        words(Span::new(Point(start), Point(end)))
            .filter_map(|(group, bits)| Some((group as u32 * 64, self.summary.get(group)? & bits)))
            .filter(|&(_, found)| found != 0)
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

    #[test]
    fn searches_cross_long_gaps() {
        let span = |start, end| Span::new(Point(start), Point(end));
        let mut set = PointSet::default();
        set.insert(span(5, 20_000));
        set.remove(span(6, 19_999));
        assert_eq!(set.first_in(span(6, 30_000)), Some(Point(19_999)));
        assert_eq!(set.first_in(span(6, 19_999)), None);
        assert_eq!(set.last_up_to(Point(19_998)), Some(Point(5)));
        assert_eq!(set.last_up_to(Point(90_000)), Some(Point(19_999)));
    }
}
