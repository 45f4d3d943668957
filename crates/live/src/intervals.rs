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

use cranelift_entity::EntityRef;
use ralab_mir::{Function, RegFlags, RegOperand, VReg};
use ralab_target::{Lanes, SubReg};

use crate::access::{self, Moment, Visitor};
use crate::graph::Lists;
use crate::regions::Regions;
use crate::solver::{Effect, Event, Solver, Tracks, Unwritten};
use crate::{Cfg, Segment, SlotIndex, SlotIndexes, covers, union};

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
    pub(crate) regions: Regions,
    pub(crate) tracks: Tracks,
    /// The lanes of each track.
    pub(crate) lanes: Vec<Lanes>,
    /// The first track of each register, then the number of tracks.
    pub(crate) first_tracks: Vec<u32>,
}

/// An operand that names a virtual register.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub at: Moment,
    pub subreg: SubReg,
    pub flags: RegFlags,
}

/// The lanes that an access reads or writes, and those that lose their values.
#[derive(Clone, Copy)]
pub(crate) struct Footprint {
    pub touched: Lanes,
    pub lost: Lanes,
}

impl Access {
    pub fn is_write(&self) -> bool {
        self.flags.contains(RegFlags::DEF)
    }

    /// Whether this is a write that leaves the rest of the register as it was.
    pub fn is_partial_write(&self) -> bool {
        self.is_write() && !self.subreg.is_whole() && !self.flags.contains(RegFlags::UNDEF)
    }

    pub fn footprint(&self, touched: Lanes, all: Lanes) -> Footprint {
        let loses = self.flags.contains(RegFlags::DEF | RegFlags::UNDEF);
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
        let target = function.target();
        Self::divided(function, cfg, slots, precision, |vreg, accesses, footprints, groups| {
            let class = function[vreg].class;
            let all = target.lanes(class);
            groups.push(all);
            if precision == Precision::Whole || accesses.iter().all(|it| it.subreg.is_whole()) {
                return;
            }
            for access in accesses {
                let touched = match access.is_write() {
                    true => target.written_lanes(class, access.subreg),
                    false => target.subreg_lanes(class, access.subreg),
                };
                let touched = touched.expect("the verifier has seen that the class has the index");
                footprints.push(access.footprint(touched, all));
                refine(groups, touched);
            }
            groups.sort_unstable_by_key(|group| group.0.trailing_zeros());
        })
    }

    /// Computes intervals for the groups of lanes that `divide` lists for each register. If it
    /// gives the accesses no footprints, the register is followed as a whole.
    pub(crate) fn divided(
        function: &Function,
        cfg: &Cfg,
        slots: &SlotIndexes,
        precision: Precision,
        mut divide: impl FnMut(VReg, &[Access], &mut Vec<Footprint>, &mut Vec<Lanes>),
    ) -> LiveIntervals {
        let regions = Regions::new(function, slots);
        let mut collector = Collector(Vec::with_capacity(2 * function.insts.len()));
        access::visit(function, slots, &regions, &mut collector);
        let accesses = Lists::group(function.vregs.len(), collector.0.iter().copied());
        let has_unreachable = !cfg.unreachable().is_empty();
        let mut solver = Solver::new(&regions, Unwritten::Dead { has_unreachable });
        let mut lanes = Vec::with_capacity(function.vregs.len());
        let mut first_tracks = Vec::with_capacity(function.vregs.len() + 1);
        let (mut footprints, mut groups, mut events) = (Vec::new(), Vec::new(), Vec::new());
        for vreg in function.vregs.keys() {
            first_tracks.push(lanes.len() as u32);
            let accesses = accesses.get(vreg.as_u32());
            footprints.clear();
            divide(vreg, accesses, &mut footprints, &mut groups);
            for group in groups.drain(..) {
                events.clear();
                if footprints.is_empty() {
                    events_of_whole(accesses, &mut events);
                } else {
                    events_of_lanes(accesses, &footprints, group, &mut events);
                }
                solver.add(&events);
                lanes.push(group);
            }
        }
        first_tracks.push(lanes.len() as u32);
        let tracks = solver.finish();
        LiveIntervals { precision, regions, tracks, lanes, first_tracks }
    }

    /// How finely registers were followed.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// A register's subranges, by their first lane. Every lane is in exactly one, which has no
    /// segments if the lane is never written.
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

    pub(crate) fn tracks_of(&self, vreg: VReg) -> Range<usize> {
        self.first_tracks[vreg.index()] as usize..self.first_tracks[vreg.index() + 1] as usize
    }
}

struct Collector(Vec<(u32, Access)>);

impl Visitor for Collector {
    fn operand(&mut self, operand: &RegOperand, at: Moment) {
        if let Some(vreg) = operand.vreg() {
            let access = Access { at, subreg: operand.subreg, flags: operand.flags };
            self.0.push((vreg.as_u32(), access));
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
fn just_written(events: &[Event], at: Moment) -> bool {
    events
        .last()
        .is_some_and(|it| it.effect == Effect::Write && it.at.index.base() == at.index.base())
}

fn events_of_whole(accesses: &[Access], events: &mut Vec<Event>) {
    for access in accesses {
        let at = access.at;
        if !access.is_write() || access.is_partial_write() && !just_written(events, at) {
            events.push(Event { effect: Effect::Read, at });
        }
        if access.is_write() {
            events.push(Event { effect: Effect::Write, at });
        }
    }
}

fn events_of_lanes(
    accesses: &[Access],
    footprints: &[Footprint],
    group: Lanes,
    events: &mut Vec<Event>,
) {
    for (access, footprint) in accesses.iter().zip(footprints) {
        let at = access.at;
        if footprint.touched.overlaps(group) {
            let effect = if access.is_write() { Effect::Write } else { Effect::Read };
            events.push(Event { effect, at });
        } else if footprint.lost.overlaps(group) && !just_written(events, at) {
            events.push(Event { effect: Effect::Lose, at });
        }
    }
}
