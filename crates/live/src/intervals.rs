//! Where each lane of each virtual register is live.
//!
//! A register's lanes are partitioned by how its operands touch them, and each group is a
//! [`Subrange`] with segments of its own. As in LLVM:
//!
//! * A value starts at the `r` slot of its instruction, or `e` for an early-clobber. It ends at
//!   the `r` slot of its last reader, or `e` if it is tied to an early-clobber there.
//! * A value that nothing reads ends at the `d` slot of its own instruction.
//! * The input of a PHI is live to the end of its predecessor.
//! * A lane is not live where no write of it can have happened.

use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::EntityRef;
use ralab_mir::{Function, RegFlags, VReg};
use ralab_target::Lanes;

use crate::regions::Regions;
use crate::solver::{Effect, Solver, TrackEvent, Tracks, Unwritten};
use crate::walk::Moment;
use crate::{Accesses, Cfg, RegAccess, Segment, SlotIndex, SlotIndexes, covers, union};

/// How finely registers are followed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// Lane by lane.
    #[default]
    Lanes,
    /// As wholes: each register has one subrange, which is LLVM's main range. A write through a
    /// subregister index also reads the register, unless it is `undef`.
    Whole,
}

impl Precision {
    /// [`Precision::Lanes`] if `on`, else [`Precision::Whole`].
    pub fn lanes(on: bool) -> Precision {
        if on { Precision::Lanes } else { Precision::Whole }
    }
}

/// Lanes of a register that are always live together.
#[derive(Clone, Copy, Debug)]
pub struct Subrange<'a> {
    /// The lanes.
    pub lanes: Lanes,
    /// Where they are live: sorted and disjoint. Every write starts a segment, so neighbours may
    /// touch. A segment that starts at a `B` slot holds a value that flows into the block.
    pub segments: &'a [Segment],
}

/// The live intervals of all virtual registers.
#[derive(Clone, Debug)]
pub struct LiveIntervals {
    pub(crate) precision: Precision,
    pub(crate) regions: Arc<Regions>,
    pub(crate) tracks: Tracks,
    /// The lanes of each track.
    pub(crate) lanes: Vec<Lanes>,
    /// The first track of each register, then the number of tracks.
    pub(crate) first_tracks: Vec<u32>,
}

/// The lanes that an access reads or writes, and those that lose their values.
#[derive(Clone, Copy)]
pub(crate) struct Footprint {
    pub touched: Lanes,
    pub lost: Lanes,
}

impl Footprint {
    pub fn new(access: &RegAccess, touched: Lanes, all: Lanes) -> Footprint {
        let loses = access.flags.contains(RegFlags::DEF | RegFlags::UNDEF);
        Footprint { touched, lost: if loses { all - touched } else { Lanes::NONE } }
    }
}

impl LiveIntervals {
    /// Finds where every virtual register is live.
    pub fn compute(
        function: &Function,
        cfg: &Cfg,
        slots: &SlotIndexes,
        precision: Precision,
    ) -> LiveIntervals {
        Self::from_accesses(function, cfg, &Accesses::compute(function, slots), precision)
    }

    /// The same, for a caller that has listed the accesses.
    #[doc(hidden)]
    pub fn from_accesses(
        function: &Function,
        cfg: &Cfg,
        accesses: &Accesses,
        precision: Precision,
    ) -> LiveIntervals {
        match precision {
            Precision::Whole => Self::of_wholes(function, cfg, accesses, Unwritten::Dead),
            Precision::Lanes => Self::of_lanes(function, cfg, accesses, |_| false),
        }
    }

    /// Like [`Precision::Lanes`], for a caller that rounds lanes up to whole registers of their
    /// bank. One such register that is never partly written then needs only one subrange.
    #[doc(hidden)]
    pub fn of_elements(function: &Function, cfg: &Cfg, accesses: &Accesses) -> LiveIntervals {
        let is_single = |vreg: VReg| function.target().elements(function[vreg].class).len() == 1;
        Self::of_lanes(function, cfg, accesses, is_single)
    }

    fn of_lanes(
        function: &Function,
        cfg: &Cfg,
        accesses: &Accesses,
        may_round: impl Fn(VReg) -> bool,
    ) -> LiveIntervals {
        Self::divided(function, cfg, accesses, Unwritten::Dead, |vreg, footprints, groups| {
            let all = function.all_lanes(vreg.into());
            groups.push(all);
            if accesses.of(vreg).all(|it| it.subreg.is_whole()) {
                return;
            }
            let mut writes = accesses.of(vreg).filter(|it| it.is_write());
            let rounds = may_round(vreg) && writes.all(|it| it.touched_lanes(function) == all);
            for access in accesses.of(vreg) {
                let touched = if rounds { all } else { access.touched_lanes(function) };
                footprints.push(Footprint::new(access, touched, all));
                refine(groups, touched);
            }
            groups.sort_unstable_by_key(|group| group.0.trailing_zeros());
        })
    }

    pub(crate) fn of_wholes(
        function: &Function,
        cfg: &Cfg,
        accesses: &Accesses,
        unwritten: Unwritten,
    ) -> LiveIntervals {
        let this = Self::divided(function, cfg, accesses, unwritten, |vreg, _, groups| {
            groups.push(function.all_lanes(vreg.into()));
        });
        LiveIntervals { precision: Precision::Whole, ..this }
    }

    /// Computes intervals for the groups of lanes that `divide` lists for each register. If it
    /// gives the accesses no footprints, the register is followed as a whole.
    pub(crate) fn divided(
        function: &Function,
        cfg: &Cfg,
        accesses: &Accesses,
        unwritten: Unwritten,
        mut divide: impl FnMut(VReg, &mut Vec<Footprint>, &mut Vec<Lanes>),
    ) -> LiveIntervals {
        let regions = accesses.regions.clone();
        let mut solver = Solver::new(&accesses.regions, unwritten);
        solver.reserve(function.vregs.len(), accesses.all.len());
        if !cfg.unreachable().is_empty() {
            solver.expect_unreachable_code();
        }
        let mut lanes = Vec::with_capacity(function.vregs.len() + function.vregs.len() / 2);
        let mut first_tracks = Vec::with_capacity(function.vregs.len() + 1);
        let (mut footprints, mut groups, mut events) = (Vec::new(), Vec::new(), Vec::new());
        for vreg in function.vregs.keys() {
            first_tracks.push(lanes.len() as u32);
            footprints.clear();
            groups.clear();
            divide(vreg, &mut footprints, &mut groups);
            for &group in &groups {
                events.clear();
                if footprints.is_empty() {
                    events_of_whole(accesses.of(vreg), &mut events);
                } else {
                    events_of_lanes(accesses.of(vreg), &footprints, group, &mut events);
                }
                solver.add(&events);
                lanes.push(group);
            }
        }
        first_tracks.push(lanes.len() as u32);
        let tracks = solver.finish();
        LiveIntervals { precision: Precision::Lanes, regions, tracks, lanes, first_tracks }
    }

    /// How finely registers were followed.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// A register's subranges, by their first lane. Every lane is in exactly one, which has no
    /// segments if the lane is never written.
    #[inline]
    pub fn subranges(&self, vreg: VReg) -> impl ExactSizeIterator<Item = Subrange<'_>> + Clone {
        self.tracks_of(vreg).map(|track| Subrange {
            lanes: self.lanes[track],
            segments: self.tracks.segments(track),
        })
    }

    /// Whether a register is live nowhere.
    pub fn is_empty(&self, vreg: VReg) -> bool {
        self.subranges(vreg).all(|subrange| subrange.segments.is_empty())
    }

    /// Where any of these lanes of a register is live, as segments that do not touch.
    pub fn segments(&self, vreg: VReg, lanes: Lanes) -> Vec<Segment> {
        let subranges = self.subranges(vreg).filter(|subrange| subrange.lanes.overlaps(lanes));
        union(subranges.flat_map(|subrange| subrange.segments).copied())
    }

    /// The lanes of a register that are live at a position. At the `B` slot of an instruction or
    /// block they are those live into it; at an instruction's `d` slot, those live after it.
    pub fn live_lanes(&self, vreg: VReg, index: SlotIndex) -> Lanes {
        let live = self.subranges(vreg).filter(|subrange| covers(subrange.segments, index));
        live.fold(Lanes::NONE, |lanes, subrange| lanes | subrange.lanes)
    }

    #[inline]
    pub(crate) fn tracks_of(&self, vreg: VReg) -> Range<usize> {
        self.first_tracks[vreg.index()] as usize..self.first_tracks[vreg.index() + 1] as usize
    }
}

/// Lays the subranges of one register over each other, and visits in order each segment in which
/// the same lanes are live. `changes` is scratch space.
#[doc(hidden)]
pub fn overlay<'a>(
    subranges: impl Iterator<Item = Subrange<'a>>,
    changes: &mut Vec<(SlotIndex, Lanes)>,
    mut visit: impl FnMut(Segment, Lanes),
) {
    changes.clear();
    for Subrange { lanes, segments } in subranges {
        changes.extend(segments.iter().flat_map(|it| [(it.start, lanes), (it.end, lanes)]));
    }
    changes.sort_by_key(|change| change.0);
    let mut live = Lanes::NONE;
    for pair in changes.windows(2) {
        live = Lanes(live.0 ^ pair[0].1.0);
        if pair[0].0 < pair[1].0 && !live.is_empty() {
            visit(Segment { start: pair[0].0, end: pair[1].0 }, live);
        }
    }
}

/// Splits groups so that each is wholly inside or outside `lanes`. New groups go at the end.
pub(crate) fn refine(groups: &mut Vec<Lanes>, lanes: Lanes) {
    for at in 0..groups.len() {
        if groups[at].overlaps(lanes) && !lanes.contains(groups[at]) {
            groups.push(groups[at] & lanes);
            groups[at] -= lanes;
        }
    }
}

/// Whether the last event is a write by the instruction at `at`.
fn just_written(events: &[TrackEvent], at: Moment) -> bool {
    events
        .last()
        .is_some_and(|it| it.effect == Effect::Write && it.at.index.base() == at.index.base())
}

#[inline]
fn events_of_whole<'a>(
    accesses: impl Iterator<Item = &'a RegAccess>,
    events: &mut Vec<TrackEvent>,
) {
    for access in accesses {
        let at = access.at;
        if !access.is_write() || access.is_partial_write() && !just_written(events, at) {
            events.push(TrackEvent { effect: Effect::Read, at });
        }
        if access.is_write() {
            events.push(TrackEvent { effect: Effect::Write, at });
        }
    }
}

pub(crate) fn events_of_lanes<'a>(
    accesses: impl Iterator<Item = &'a RegAccess>,
    footprints: &[Footprint],
    group: Lanes,
    events: &mut Vec<TrackEvent>,
) {
    for (access, footprint) in accesses.zip(footprints) {
        let at = access.at;
        if footprint.touched.overlaps(group) {
            let effect = if access.is_write() { Effect::Write } else { Effect::Read };
            events.push(TrackEvent { effect, at });
        } else if footprint.lost.overlaps(group) && !just_written(events, at) {
            events.push(TrackEvent { effect: Effect::Lose, at });
        }
    }
}
