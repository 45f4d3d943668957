//! The live range of a web: its members' segments, laid over each other.

use ralab_live::{SegmentStart, SlotIndex, ValueNumbers, ValueSegment, ValueSegments};
use ralab_mir::VReg;
use ralab_target::Lanes;
use smallvec::{SmallVec, smallvec};

/// Sorted segments that do not overlap.
#[derive(Clone)]
pub(crate) enum WebRange {
    /// Those of one register, still as the analysis left them.
    Own(VReg),
    Merged(Box<Chunks>),
}

/// A sorted list in pieces of bounded length, so that a small web joins a huge one cheaply. Nearly
/// every web has one piece. Only a list that is empty has an empty piece.
#[derive(Clone)]
pub(crate) struct Chunks {
    chunks: SmallVec<[Chunk; 1]>,
    len: usize,
}

type Chunk = SmallVec<[ValueSegment; 4]>;
const CHUNK_LIMIT: usize = 128;

/// The segments that additions replaced, by their ends, oldest first.
pub(crate) type RangeJournal = Vec<(SlotIndex, Option<ValueSegment>)>;

impl WebRange {
    /// The range with these sorted segments.
    pub fn new(segments: impl IntoIterator<Item = ValueSegment>) -> WebRange {
        let mut list = Box::new(Chunks { chunks: smallvec![Chunk::new()], len: 0 });
        for segment in segments {
            if list.len > 0 && list.len.is_multiple_of(CHUNK_LIMIT / 2) {
                list.chunks.push(Chunk::new());
            }
            list.chunks.last_mut().expect("there is always a chunk").push(segment);
            list.len += 1;
        }
        WebRange::Merged(list)
    }

    #[inline]
    pub fn len(&self, own: &ValueSegments) -> usize {
        match self {
            WebRange::Own(vreg) => own.of(*vreg).len(),
            WebRange::Merged(list) => list.len,
        }
    }

    /// The segments that end after a position, in order.
    #[inline]
    pub fn after<'a>(&'a self, own: &'a ValueSegments, at: SlotIndex) -> RangeCursor<'a> {
        let mut cursor = self.iter(own);
        cursor.skip_to(at);
        cursor
    }

    #[inline]
    pub fn iter<'a>(&'a self, own: &'a ValueSegments) -> RangeCursor<'a> {
        match self {
            WebRange::Own(vreg) => RangeCursor { current: own.of(*vreg), later: &[] },
            WebRange::Merged(list) => {
                RangeCursor { current: &list.chunks[0], later: &list.chunks[1..] }
            }
        }
    }

    #[inline]
    pub fn at<'a>(&'a self, own: &'a ValueSegments, at: SlotIndex) -> Option<&'a ValueSegment> {
        self.after(own, at).next().filter(|segment| segment.start <= at)
    }

    /// The lanes that are held at a position.
    pub fn held_at(&self, own: &ValueSegments, at: SlotIndex) -> Lanes {
        self.at(own, at).map_or(Lanes::NONE, |segment| segment.held)
    }

    /// Opens the range for additions.
    pub fn edit<'a>(
        &'a mut self,
        own: &ValueSegments,
        numbers: &'a mut ValueNumbers,
        journal: Option<&'a mut RangeJournal>,
    ) -> Editor<'a> {
        if let WebRange::Own(vreg) = *self {
            *self = match own.of(vreg) {
                few if few.len() < CHUNK_LIMIT => WebRange::Merged(Box::new(Chunks {
                    chunks: smallvec![Chunk::from_slice(few)],
                    len: few.len(),
                })),
                many => WebRange::new(many.iter().copied()),
            };
        }
        let WebRange::Merged(list) = self else { unreachable!("it was just made so") };
        Editor { list, numbers, journal }
    }

    pub fn undo(&mut self, journal: RangeJournal) {
        if let WebRange::Merged(list) = self {
            for (end, segment) in journal.into_iter().rev() {
                list.set(end, segment);
            }
        }
    }
}

/// The segments of a range from some one on.
#[derive(Clone)]
pub(crate) struct RangeCursor<'a> {
    current: &'a [ValueSegment],
    later: &'a [Chunk],
}

impl RangeCursor<'_> {
    /// Passes the segments that end at or before a position, in logarithmic time.
    #[inline]
    pub fn skip_to(&mut self, at: SlotIndex) {
        let has_ended = |chunk: &[ValueSegment]| chunk.last().is_none_or(|last| last.end <= at);
        if !self.later.is_empty() && has_ended(self.current) {
            let next = self.later.partition_point(|it| has_ended(it)).min(self.later.len() - 1);
            (self.current, self.later) = (&self.later[next], &self.later[next + 1..]);
        }
        self.current = &self.current[self.current.partition_point(|it| it.end <= at)..];
    }
}

impl<'a> Iterator for RangeCursor<'a> {
    type Item = &'a ValueSegment;

    #[inline]
    fn next(&mut self) -> Option<&'a ValueSegment> {
        if self.current.is_empty() {
            self.current = self.later.split_off_first()?;
        }
        self.current.split_off_first()
    }
}

impl Chunks {
    /// The chunk and the place in it of the first segment that does not end before `end`, or else
    /// the place after the last.
    #[inline]
    fn find(&self, end: SlotIndex) -> (usize, usize) {
        let earlier = &self.chunks[..self.chunks.len() - 1];
        let chunk = earlier.partition_point(|it| it[it.len() - 1].end < end);
        (chunk, self.chunks[chunk].partition_point(|it| it.end < end))
    }

    /// The first segment that does not end before `end`.
    #[inline]
    fn first_from(&self, end: SlotIndex) -> Option<&ValueSegment> {
        let (chunk, at) = self.find(end);
        self.chunks[chunk].get(at)
    }

    /// Puts in or takes out the segment with this end, and returns the one that had it.
    fn set(&mut self, end: SlotIndex, new: Option<ValueSegment>) -> Option<ValueSegment> {
        let (number, at) = self.find(end);
        let chunk = &mut self.chunks[number];
        let old = chunk.get(at).filter(|it| it.end == end).copied();
        match (old, new) {
            (Some(_), Some(new)) => chunk[at] = new,
            (None, Some(new)) => {
                chunk.insert(at, new);
                self.len += 1;
                if chunk.len() > CHUNK_LIMIT {
                    let half = chunk.drain(CHUNK_LIMIT / 2..).collect();
                    self.chunks.insert(number + 1, half);
                }
            }
            (Some(_), None) => {
                chunk.remove(at);
                self.len -= 1;
                if chunk.is_empty() && self.len > 0 {
                    self.chunks.remove(number);
                }
            }
            (None, None) => {}
        }
        old
    }
}

pub(crate) struct Editor<'a> {
    list: &'a mut Chunks,
    numbers: &'a mut ValueNumbers,
    journal: Option<&'a mut RangeJournal>,
}

impl Editor<'_> {
    /// Lays a segment over the others, with which it does not interfere. Where both number a lane's
    /// value, either number is true of it.
    pub fn add(&mut self, new: ValueSegment) {
        let mut at = new.start;
        if self.add_in_gap(new) {
            return;
        }
        while at < new.end {
            let next = self.list.first_from(SlotIndex::from_bits(at.bits() + 1)).copied();
            at = match next {
                Some(old) if old.start <= at => {
                    self.overlay(old, new.cut(at, new.end.min(old.end)))
                }
                _ => self.put(new.cut(at, next.map_or(new.end, |it| it.start.min(new.end)))),
            };
        }
    }

    /// The common case, with one search: a segment that overlaps none, within a chunk.
    #[inline]
    fn add_in_gap(&mut self, new: ValueSegment) -> bool {
        let [chunk] = self.list.chunks.as_mut_slice() else { return false };
        let at = chunk.partition_point(|it| it.end <= new.start);
        if chunk.len() == CHUNK_LIMIT || chunk.get(at).is_some_and(|next| next.start < new.end) {
            return false;
        }
        match chunk[..at].last_mut().filter(|before| before.runs_into(&new, self.numbers)) {
            Some(before) => {
                if let Some(journal) = &mut self.journal {
                    journal.push((before.end, Some(*before)));
                }
                before.end = new.end;
            }
            None => {
                chunk.insert(at, new);
                self.list.len += 1;
            }
        }
        if let Some(journal) = &mut self.journal {
            journal.push((new.end, None));
        }
        true
    }

    /// Adds a segment that lies within `old`, and returns its end.
    fn overlay(&mut self, old: ValueSegment, new: ValueSegment) -> SlotIndex {
        if old.held.contains(new.held) && new.cause == SegmentStart::Inherited {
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

    fn union(&mut self, a: ValueSegment, b: ValueSegment) -> ValueSegment {
        let (clobbered, cause) = (a.clobbered | b.clobbered, a.cause.max(b.cause));
        let (written, held) = (a.written | b.written, a.held | b.held);
        if let Some(wider) = [a, b].into_iter().find(|it| it.held == held) {
            return ValueSegment { written, clobbered, cause, ..wider };
        }
        let number = |lane| if a.held.has(lane) { &a } else { &b }.number(self.numbers, lane);
        let lanes: SmallVec<[_; 16]> = held.iter().map(number).collect();
        let contents = self.numbers.add(lanes);
        ValueSegment { held, frame: held, contents, written, clobbered, cause, ..a }
    }

    /// Stores a segment, as part of the one before if it continues that. Returns its end.
    fn put(&mut self, mut segment: ValueSegment) -> SlotIndex {
        if segment.cause == SegmentStart::Inherited
            && let Some(&before) = self.list.first_from(segment.start)
            && before.runs_into(&segment, self.numbers)
        {
            self.set(before.end, None);
            segment = ValueSegment { end: segment.end, ..before };
        }
        self.set(segment.end, Some(segment));
        segment.end
    }

    fn set(&mut self, end: SlotIndex, segment: Option<ValueSegment>) {
        let old = self.list.set(end, segment);
        if let Some(journal) = &mut self.journal {
            journal.push((end, old));
        }
    }
}
