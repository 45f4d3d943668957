//! The life of each register as a sorted list of segments, each with what its lanes hold.
//!
//! Most registers are written whole and always read in the same lanes, and their main range is
//! the answer already. The others go through the solver again, by groups of lanes and with only
//! the reads that are real: LLVM's `shrinkToUses`.

use cranelift_entity::EntityRef;
use ralab_mir::VReg;
use ralab_target::Lanes;

use super::{DefKind, Inputs, LaneNumbers, ValueDef, ValueDefs, ValueNumber, ValueNumbers};
use crate::intervals::{self, Footprint};
use crate::solver::{Solver, Tracks, Unwritten};
use crate::{Segment, Slot, SlotIndex, Subrange};

/// A segment in which a register holds the same values in the same lanes.
#[derive(Clone, Copy, Debug)]
pub struct ValueSegment {
    /// The first position.
    pub start: SlotIndex,
    /// The first position after it.
    pub end: SlotIndex,
    /// The lanes that are needed and have a value.
    pub held: Lanes,
    /// Those of them that are written at `start`.
    pub written: Lanes,
    /// Other lanes that are overwritten at `start`.
    pub clobbered: Lanes,
    /// The lanes that the numbers of `contents` stand for, in order.
    pub frame: Lanes,
    /// What they hold.
    pub contents: LaneNumbers,
    /// Why it starts.
    pub cause: SegmentStart,
}

/// Why a [`ValueSegment`] starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SegmentStart {
    /// The values were there already.
    Inherited,
    /// An ordinary write.
    Write,
    /// An early-clobber write. LLVM cannot describe a register that is partly written early and
    /// partly read late, so this clobbers every lane, also of a register that it is joined into.
    EarlyWrite,
}

impl ValueSegment {
    /// Its positions.
    #[inline]
    pub fn segment(&self) -> Segment {
        Segment { start: self.start, end: self.end }
    }

    /// The number in a held lane.
    #[inline]
    pub fn number(&self, numbers: &ValueNumbers, lane: usize) -> ValueNumber {
        numbers.get(self.contents, (self.frame & Lanes::first(lane)).len())
    }

    /// The lanes in which both hold a value, and not the same one.
    #[inline]
    pub fn differences(&self, other: &ValueSegment, numbers: &ValueNumbers) -> Lanes {
        if (self.contents, self.frame) == (other.contents, other.frame) {
            return Lanes::NONE;
        }
        let differs = |&lane: &usize| self.number(numbers, lane) != other.number(numbers, lane);
        (self.held & other.held).iter().filter(differs).collect()
    }

    /// Whether `next` follows at once and changes nothing.
    #[inline]
    pub fn runs_into(&self, next: &ValueSegment, numbers: &ValueNumbers) -> bool {
        (self.end, self.held, SegmentStart::Inherited) == (next.start, next.held, next.cause)
            && self.differences(next, numbers).is_empty()
    }

    /// The same values, without the write that starts the segment.
    #[inline]
    pub fn inherited(&self) -> ValueSegment {
        ValueSegment {
            written: Lanes::NONE,
            clobbered: Lanes::NONE,
            cause: SegmentStart::Inherited,
            ..*self
        }
    }

    /// A part of the segment.
    #[inline]
    pub fn cut(&self, start: SlotIndex, end: SlotIndex) -> ValueSegment {
        match start == self.start {
            true => ValueSegment { end, ..*self },
            false => ValueSegment { start, end, ..self.inherited() },
        }
    }
}

/// The [`ValueSegment`]s of every register.
pub struct ValueSegments {
    segments: Vec<ValueSegment>,
    /// Where each register's segments start, and then the end.
    starts: Vec<u32>,
}

impl ValueSegments {
    /// Those of one register: sorted and disjoint.
    #[inline]
    pub fn of(&self, vreg: VReg) -> &[ValueSegment] {
        &self.segments[self.starts[vreg.index()] as usize..self.starts[vreg.index() + 1] as usize]
    }
}

pub(super) fn shrink(
    inputs: &Inputs<'_, impl Fn(SlotIndex) -> DefKind>,
    definitions: &ValueDefs,
    read_lanes: &[Lanes],
    numbers: &ValueNumbers,
) -> ValueSegments {
    let vregs = &inputs.function.vregs;
    let (tracks, groups) = solve_lanes(inputs, definitions, read_lanes);
    let segments = Vec::with_capacity(2 * definitions.len());
    let mut builder = Shrinker { numbers, segments, first: 0 };
    let (mut starts, mut next_track) = (Vec::with_capacity(vregs.len() + 1), 0);
    let (mut changes, mut needed) = (Vec::new(), Vec::new());
    for vreg in vregs.keys() {
        builder.first = builder.segments.len();
        starts.push(builder.first as u32);
        let range = inputs.ssa.values.main_range(vreg);
        let own = next_track
            ..next_track + groups[next_track..].iter().take_while(|it| it.0 == vreg).count();
        let is_uniform = own.is_empty();
        next_track = own.end;
        needed.clear();
        if !is_uniform {
            let subranges =
                own.map(|it| Subrange { lanes: groups[it].1, segments: tracks.segments(it) });
            intervals::overlay(subranges, &mut changes, |segment, lanes| {
                needed.push((segment, lanes))
            });
        }
        let mut rest = needed.as_slice();
        for (mut segment, value) in range.iter() {
            let definition = &definitions[value];
            let whole = ValueSegment {
                start: segment.start,
                end: segment.end,
                held: definition.held,
                written: Lanes::NONE,
                clobbered: Lanes::NONE,
                frame: range.lanes,
                contents: definition.contents,
                cause: SegmentStart::Inherited,
            };
            if segment.start.slot() != Slot::Block {
                builder.add_write(whole, definition, (inputs.transfer)(segment.start));
                segment.start = segment.start.dead();
            }
            if is_uniform {
                builder.add(ValueSegment { start: segment.start, ..whole });
                continue;
            }
            rest = &rest[rest.iter().take_while(|it| it.0.end <= segment.start).count()..];
            for &(part, lanes) in rest.iter().take_while(|it| it.0.start < segment.end) {
                let (start, end) = (part.start.max(segment.start), part.end.min(segment.end));
                builder.add(ValueSegment { start, end, held: whole.held & lanes, ..whole });
            }
        }
    }
    starts.push(builder.segments.len() as u32);
    ValueSegments { segments: builder.segments, starts }
}

/// Finds where each group of lanes is needed, for the registers in which that differs from the
/// main range. Returns the register and lanes of each track.
fn solve_lanes<T>(
    inputs: &Inputs<'_, T>,
    definitions: &ValueDefs,
    read_lanes: &[Lanes],
) -> (Tracks, Vec<(VReg, Lanes)>) {
    let Inputs { function, accesses, ssa, .. } = *inputs;
    let mut solver = Solver::new(&accesses.regions, Unwritten::Live);
    let (mut tracks, mut groups, mut footprints) = (Vec::new(), Vec::new(), Vec::new());
    let mut events = Vec::new();
    for vreg in function.vregs.keys() {
        let places = accesses.places_of(vreg).iter().map(|&place| place as usize);
        let mut common = Lanes::NONE;
        let is_uniform = places.clone().all(|place| {
            if accesses.all[place].is_write() {
                return !accesses.all[place].is_partial_write();
            }
            if common.is_empty() {
                common = read_lanes[place];
            }
            read_lanes[place] == common && !common.is_empty()
        });
        if is_uniform {
            continue;
        }
        let all = function.all_lanes(vreg.into());
        footprints.clear();
        groups.push(all);
        for place in places {
            let touched = match accesses.all[place].is_write() {
                // Whether the other lanes are kept or lost, none of them is needed before this.
                true if definitions[ssa.accessed[place]].kept.is_none() => all,
                true => definitions[ssa.accessed[place]].written,
                false => read_lanes[place],
            };
            footprints.push(Footprint { touched, lost: Lanes::NONE });
            intervals::refine(&mut groups, touched);
        }
        for group in groups.drain(..) {
            events.clear();
            intervals::events_of_lanes(accesses.of(vreg), &footprints, group, &mut events);
            solver.add(&events);
            tracks.push((vreg, group));
        }
    }
    (solver.finish(), tracks)
}

struct Shrinker<'a> {
    numbers: &'a ValueNumbers,
    segments: Vec<ValueSegment>,
    /// Where the segments of the current register begin.
    first: usize,
}

impl Shrinker<'_> {
    /// Adds what a register holds within the instruction that writes it.
    #[inline]
    fn add_write(&mut self, after: ValueSegment, write: &ValueDef, transfer: DefKind) {
        let mut segment =
            ValueSegment { start: write.at.register(), end: write.at.dead(), ..after };
        // Any other instruction vanishes unless it delivers something, and then destroys nothing.
        if transfer == DefKind::Compute || segment.held.overlaps(write.written) {
            (segment.cause, segment.clobbered) =
                (SegmentStart::Write, write.written - segment.held);
            segment.written = write.written & segment.held;
        }
        if write.at.slot() == Slot::EarlyClobber {
            let (start, end, clobbered) = (write.at, segment.start, segment.frame - segment.held);
            self.add(ValueSegment {
                start,
                end,
                clobbered,
                cause: SegmentStart::EarlyWrite,
                ..segment
            });
        }
        self.add(segment);
    }

    #[inline]
    fn add(&mut self, segment: ValueSegment) {
        if segment.cause == SegmentStart::Inherited
            && (segment.held.is_empty() || segment.start >= segment.end)
        {
            return;
        }
        match self.segments[self.first..].last_mut() {
            Some(last) if last.runs_into(&segment, self.numbers) => last.end = segment.end,
            _ => self.segments.push(segment),
        }
    }
}
