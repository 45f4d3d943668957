//! Turns the reads and writes of a *track* into its live segments. A track is anything that is
//! live as a whole: some lanes of a virtual register, or a cell of the register file.
//!
//! A track is live at a position when a path leads from there to a read without passing a write,
//! and a path leads there from a write without passing a loss of the value.
//!
//! Most tracks never cross the boundary of a region, and their segments follow from their events
//! alone. The others are solved 64 at a time, as the bits of a word, with a worklist that visits
//! only the regions where one of them is live. So the work is at most that of exploring each
//! track's paths, and a 64th of it where many long ranges run side by side. Segments start and
//! end where the words of neighbouring regions differ.

use std::ops::Range;

use crate::graph::{Lists, NONE};
use crate::regions::Regions;
use crate::walk::Moment;
use crate::worklist::Worklist;
use crate::{Segment, SlotIndex};

const BATCH: usize = u64::BITS as usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Read,
    Write,
    /// The value is lost, as when other lanes are written with `undef`.
    Lose,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct TrackEvent {
    pub effect: Effect,
    pub at: Moment,
}

/// What becomes of a track that is read before it is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unwritten {
    /// It is live from the entry.
    Live,
    /// It is not live until it is written.
    Dead,
}

/// The segments of every track. A write always starts a new segment.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tracks {
    segments: Vec<Segment>,
    tracks: Vec<Track>,
}

#[derive(Clone, Debug, Default)]
struct Track {
    segments: Range<u32>,
    may_be_undefined: bool,
}

impl Tracks {
    #[inline]
    pub fn segments(&self, track: usize) -> &[Segment] {
        let Range { start, end } = self.tracks[track].segments;
        &self.segments[start as usize..end as usize]
    }

    pub fn segment_count(&self) -> usize {
        self.segments.len()
    }

    /// False only if every path into the live range passes a write.
    pub fn may_be_undefined(&self, track: usize) -> bool {
        self.tracks[track].may_be_undefined
    }
}

/// What is known of one region, with a bit for each track of the batch.
#[derive(Clone, Copy, Default)]
struct Facts {
    live_in: u64,
    live_out: u64,
    /// Written or lost here.
    changed: u64,
    /// Written here and not lost afterwards.
    written: u64,
    /// A write reaches the start.
    defined: u64,
}

pub(crate) struct Solver<'a> {
    regions: &'a Regions,
    unwritten: Unwritten,
    has_unreachable: bool,
    result: Tracks,
    /// The tracks that wait to be solved, each with its stretch of `events`.
    batch: Vec<(usize, Range<usize>)>,
    events: Vec<TrackEvent>,
    facts: Vec<Facts>,
    /// The regions that have facts, as a set and then in order.
    marked: Worklist,
    touched: Vec<u32>,
    queue: Worklist,
    crossings: Vec<(u32, Crossing)>,
    /// Made on first use: most functions define every register before they read it.
    successors: Option<Lists<u32>>,
}

/// A track becomes live or dead between two regions.
#[derive(Clone, Copy)]
struct Crossing {
    region: u32,
    enters: bool,
}

impl<'a> Solver<'a> {
    pub fn new(regions: &'a Regions, unwritten: Unwritten) -> Solver<'a> {
        Solver {
            regions,
            unwritten,
            has_unreachable: false,
            result: Tracks::default(),
            batch: Vec::new(),
            events: Vec::new(),
            facts: vec![Facts::default(); regions.len()],
            marked: Worklist::new(regions.len()),
            touched: Vec::new(),
            queue: Worklist::new(regions.len()),
            crossings: Vec::new(),
            successors: None,
        }
    }

    /// Makes room for about this many tracks and events.
    pub fn reserve(&mut self, tracks: usize, events: usize) {
        self.result.tracks.reserve(tracks + tracks / 2);
        self.result.segments.reserve(events);
    }

    /// A path from unreachable code may pass no write, without ever touching the entry.
    pub fn expect_unreachable_code(&mut self) {
        self.has_unreachable = true;
    }

    /// Adds the next track. Its events are in the order of time.
    pub fn add(&mut self, events: &[TrackEvent]) {
        let track = self.result.tracks.len();
        if let Some(segments) = build_local(&mut self.result.segments, events) {
            return self.result.tracks.push(Track { segments, may_be_undefined: false });
        }
        self.result.tracks.push(Track::default());
        self.batch.push((track, self.events.len()..self.events.len() + events.len()));
        self.events.extend_from_slice(events);
        if self.batch.len() == BATCH {
            self.solve_batch();
        }
    }

    pub fn finish(mut self) -> Tracks {
        if !self.batch.is_empty() {
            self.solve_batch();
        }
        self.result
    }

    fn solve_batch(&mut self) {
        self.seed();
        self.flow_backward();
        self.touched.extend(std::iter::from_fn(|| self.marked.pop_first()));
        let doubtful = self.doubtful();
        // The forward pass is needed only if some read may find no value, which is rare.
        if doubtful != 0 && self.unwritten != Unwritten::Live {
            self.drop_undefined();
        }
        let crossings = self.crossings();
        for (bit, (track, events)) in self.batch.drain(..).enumerate() {
            let is_live_in = |region: u32| self.facts[region as usize].live_in >> bit & 1 != 0;
            let (events, crossings) = (&self.events[events], crossings.get(bit as u32));
            let segments =
                build(&mut self.result.segments, self.regions, events, crossings, is_live_in);
            self.result.tracks[track] =
                Track { segments, may_be_undefined: doubtful >> bit & 1 != 0 };
        }
        self.events.clear();
        self.touched.drain(..).for_each(|region| self.facts[region as usize] = Facts::default());
    }

    fn seed(&mut self) {
        for (bit, (_, events)) in self.batch.iter().enumerate() {
            for events in by_region(&self.events[events.clone()]) {
                let region = events[0].at.region;
                self.marked.insert(region);
                let facts = &mut self.facts[region as usize];
                if let Some(last) = events.iter().rfind(|event| event.effect != Effect::Read) {
                    facts.changed |= 1 << bit;
                    facts.written |= u64::from(last.effect == Effect::Write) << bit;
                }
                if events[0].effect == Effect::Read {
                    facts.live_in |= 1 << bit;
                    self.queue.insert(region);
                }
            }
        }
    }

    fn flow_backward(&mut self) {
        // Later regions go first: most edges run forward, so few regions are seen twice.
        while let Some(region) = self.queue.pop_last() {
            let live = self.facts[region as usize].live_in;
            for &source in self.regions.demands.get(region) {
                self.marked.insert(source);
                let facts = &mut self.facts[source as usize];
                facts.live_out |= live;
                if live & !facts.changed & !facts.live_in != 0 {
                    facts.live_in |= live & !facts.changed;
                    self.queue.insert(source);
                }
            }
        }
    }

    /// The tracks that some path may read without a value.
    fn doubtful(&self) -> u64 {
        if self.has_unreachable {
            return u64::MAX;
        }
        let facts = self.touched.iter().map(|&region| &self.facts[region as usize]);
        facts.fold(self.facts[0].live_in, |lost, it| lost | it.live_out & it.changed & !it.written)
    }

    /// Ends liveness where no write reaches.
    fn drop_undefined(&mut self) {
        let successors = self.successors.get_or_insert_with(|| {
            let sources = |to| self.regions.predecessors.get(to).iter().map(move |&it| (it, to));
            Lists::group(self.regions.len(), (0..self.regions.len() as u32).flat_map(sources))
        });
        let defined_out = |facts: &Facts| facts.written | facts.defined & !facts.changed;
        self.touched.iter().for_each(|&region| self.queue.insert(region));
        while let Some(region) = self.queue.pop_first() {
            let defined = defined_out(&self.facts[region as usize]);
            for &next in successors.get(region) {
                let facts = &mut self.facts[next as usize];
                if defined & facts.live_in & !facts.defined != 0 {
                    facts.defined |= defined & facts.live_in;
                    self.queue.insert(next);
                }
            }
        }
        for &region in &self.touched {
            let facts = &mut self.facts[region as usize];
            facts.live_in = facts.defined;
            facts.live_out &= defined_out(facts);
        }
    }

    /// For each track of the batch, where it differs between the end of one region and the start
    /// of the next in the layout.
    fn crossings(&mut self) -> Lists<Crossing> {
        let crossings = &mut self.crossings;
        crossings.clear();
        let mut cross = |region, before: u64, after: u64| {
            let mut differing = before ^ after;
            while differing != 0 {
                let bit = differing.trailing_zeros();
                crossings.push((bit, Crossing { region, enters: after >> bit & 1 != 0 }));
                differing &= differing - 1;
            }
        };
        for run in self.touched.chunk_by(|region, next| region + 1 == *next) {
            let mut live = 0;
            for &region in run {
                cross(region, live, self.facts[region as usize].live_in);
                live = self.facts[region as usize].live_out;
            }
            cross(run[run.len() - 1] + 1, live, 0);
        }
        Lists::group(self.batch.len(), crossings.iter().copied())
    }
}

fn by_region(events: &[TrackEvent]) -> impl Iterator<Item = &[TrackEvent]> {
    events.chunk_by(|a, b| a.at.region == b.at.region)
}

/// Like [`build`], if no region reads the track before it writes it.
#[inline]
fn build_local(segments: &mut Vec<Segment>, events: &[TrackEvent]) -> Option<Range<u32>> {
    let mut builder = SegmentBuilder { first: segments.len(), segments, is_open: false };
    let mut region = NONE;
    for event in events {
        if std::mem::replace(&mut region, event.at.region) != region && event.effect == Effect::Read
        {
            builder.segments.truncate(builder.first);
            return None;
        }
        builder.apply(event);
    }
    Some(builder.first as u32..builder.segments.len() as u32)
}

/// Appends the segments of one track and says where they are.
fn build(
    segments: &mut Vec<Segment>,
    regions: &Regions,
    events: &[TrackEvent],
    crossings: &[Crossing],
    is_live_in: impl Fn(u32) -> bool,
) -> Range<u32> {
    let mut builder = SegmentBuilder { first: segments.len(), segments, is_open: false };
    let mut crossings = crossings.iter().peekable();
    for events in by_region(events) {
        let region = events[0].at.region;
        while let Some(crossing) = crossings.next_if(|it| it.region <= region) {
            builder.cross(regions.start(crossing.region), crossing.enters);
        }
        builder.is_open = is_live_in(region);
        events.iter().for_each(|event| builder.apply(event));
    }
    crossings.for_each(|it| builder.cross(regions.start(it.region), it.enters));
    builder.first as u32..builder.segments.len() as u32
}

struct SegmentBuilder<'a> {
    segments: &'a mut Vec<Segment>,
    /// Where the segments of this track begin.
    first: usize,
    /// Whether the last segment holds a value that may still be read.
    is_open: bool,
}

impl SegmentBuilder<'_> {
    #[inline]
    fn apply(&mut self, event: &TrackEvent) {
        match event.effect {
            Effect::Read => self.extend(event.at.index),
            Effect::Write => self.write(event.at.index),
            Effect::Lose => self.is_open = false,
        }
    }

    fn last(&mut self) -> Option<&mut Segment> {
        self.segments[self.first..].last_mut()
    }

    fn extend(&mut self, to: SlotIndex) {
        if self.is_open
            && let Some(last) = self.last()
        {
            last.end = last.end.max(to);
        }
    }

    fn cross(&mut self, boundary: SlotIndex, enters: bool) {
        if !enters {
            self.extend(boundary);
        } else if self.last().is_none_or(|last| last.end != boundary) {
            self.segments.push(Segment { start: boundary, end: boundary });
        }
        self.is_open = enters;
    }

    /// Two writes by one instruction are one, at the earlier slot. An early-clobber write cuts
    /// short the value that the same instruction reads.
    fn write(&mut self, index: SlotIndex) {
        self.is_open = true;
        match self.last() {
            Some(last) if last.end == index.dead() => return last.start = last.start.min(index),
            Some(last) => last.end = last.end.min(index),
            None => {}
        }
        self.segments.push(Segment { start: index, end: index.dead() });
    }
}
