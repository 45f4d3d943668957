//! Stretches of code, and operations on sorted lists of disjoint ones.

use std::fmt;

use crate::SlotIndex;

/// The positions from `start` up to, and not including, `end`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Segment {
    /// The first position.
    pub start: SlotIndex,
    /// The first position after it.
    pub end: SlotIndex,
}

impl Segment {
    /// Whether the position is in the segment.
    pub fn contains(self, index: SlotIndex) -> bool {
        self.start <= index && index < self.end
    }

    /// Whether the segments share a position.
    pub fn overlaps(self, other: Segment) -> bool {
        self.start < other.end && other.start < self.end
    }
}

impl fmt::Debug for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{},{})", self.start, self.end)
    }
}

/// Whether a sorted list of disjoint segments contains a position.
pub fn covers(segments: &[Segment], index: SlotIndex) -> bool {
    find(segments, index).is_some()
}

/// Which of a sorted list of disjoint segments contains a position.
pub(crate) fn find(segments: &[Segment], index: SlotIndex) -> Option<usize> {
    let at = segments.partition_point(|segment| segment.end <= index);
    segments.get(at).is_some_and(|segment| segment.start <= index).then_some(at)
}

/// The positions in `a` and in `b` of every pair of segments that overlap, in order. Both lists
/// are sorted and disjoint. A short list against a long one takes logarithmic time.
pub fn overlaps<'a>(a: &'a [Segment], b: &'a [Segment]) -> impl Iterator<Item = (usize, usize)> {
    let (mut in_a, mut in_b) = (0, 0);
    std::iter::from_fn(move || {
        loop {
            let (left, right) = (*a.get(in_a)?, *b.get(in_b)?);
            if left.end <= right.start {
                in_a += ended_by(&a[in_a..], right.start);
            } else if right.end <= left.start {
                in_b += ended_by(&b[in_b..], left.start);
            } else {
                let pair = (in_a, in_b);
                *(if left.end <= right.end { &mut in_a } else { &mut in_b }) += 1;
                return Some(pair);
            }
        }
    })
}

/// How many segments end at or before a position, in time logarithmic in the answer.
fn ended_by(segments: &[Segment], index: SlotIndex) -> usize {
    let mut bound = 1;
    while bound < segments.len() && segments[bound].end <= index {
        bound *= 2;
    }
    let window = &segments[bound / 2..bound.min(segments.len())];
    bound / 2 + window.partition_point(|segment| segment.end <= index)
}

/// The positions of any of the segments, as a sorted list of segments that do not touch.
pub fn union(segments: impl IntoIterator<Item = Segment>) -> Vec<Segment> {
    let mut all: Vec<_> = segments.into_iter().collect();
    all.sort();
    all.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    all
}
