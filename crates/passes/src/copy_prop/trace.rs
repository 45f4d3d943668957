//! Follows the lanes of an input back through copies and moves.

use ralab_live::{SlotIndex, Value, Values};
use ralab_mir::{Function, RegOperand, VReg};
use ralab_target::{Lanes, Modifier, SubReg};
use smallvec::{SmallVec, smallvec};

use super::as_move;
use crate::liveness::Liveness;

/// How many copies are followed in one round.
const DEPTH: usize = 6;
/// How many ways into a join are followed.
const WIDTH: usize = 8;

/// A place that once held what an input reads.
pub(super) struct CopySource {
    pub vreg: VReg,
    pub subreg: SubReg,
    /// What was done to the value since.
    pub modifier: Modifier,
    /// Each lane, with each position where it was copied from.
    pub copied_at: Vec<(usize, SlotIndex)>,
}

impl CopySource {
    pub fn operand(&self) -> RegOperand {
        RegOperand::read(self.vreg).at(self.subreg)
    }
}

/// Where one lane of the input has been followed to.
struct Trail {
    vreg: VReg,
    lane: usize,
    /// The positions where it is read: several if the trail has passed a join.
    read_at: SmallVec<[SlotIndex; 2]>,
}

pub(super) struct Tracer<'a> {
    function: &'a Function,
    liveness: &'a Liveness,
    values: Values,
}

impl<'a> Tracer<'a> {
    pub fn new(function: &'a Function, liveness: &'a Liveness) -> Tracer<'a> {
        Tracer { function, liveness, values: Values::compute(&liveness.slots, &liveness.intervals) }
    }

    /// The places that an input's lanes have all been in together, the closest first.
    pub fn sources(&self, input: &RegOperand, at: SlotIndex) -> Vec<CopySource> {
        let mut sources = Vec::new();
        let Some(vreg) = input.vreg() else { return sources };
        let lanes = self.function.lanes(input).iter();
        let mut trails: Vec<_> =
            lanes.map(|lane| Trail { vreg, lane, read_at: smallvec![at] }).collect();
        let mut modifier = Modifier::NONE;
        for _ in 0..DEPTH {
            let Some((earlier, step)) = self.step_back(&trails) else { break };
            let Some(both) = step.then(modifier) else { break };
            (trails, modifier) = (earlier, both);
            sources.extend(self.as_source(&trails, modifier));
        }
        sources
    }

    /// Follows every lane through one copy. They must all be modified alike.
    fn step_back(&self, trails: &[Trail]) -> Option<(Vec<Trail>, Modifier)> {
        let (mut earlier, mut common) = (Vec::with_capacity(trails.len()), None);
        for trail in trails {
            let mut next: Option<Trail> = None;
            for value in self.writes(trail)? {
                let at = self.values[value].def.base();
                let (vreg, lane, modifier) = self.copied_from(at, trail, trails)?;
                let next = next.get_or_insert(Trail { vreg, lane, read_at: SmallVec::new() });
                if (next.vreg, next.lane) != (vreg, lane)
                    || *common.get_or_insert(modifier) != modifier
                {
                    return None;
                }
                next.read_at.push(at);
            }
            earlier.push(next?);
        }
        Some((earlier, common?))
    }

    /// The writes that a trail's reads see, directly or through one join.
    fn writes(&self, trail: &Trail) -> Option<SmallVec<[Value; 2]>> {
        let mut writes = SmallVec::new();
        for &at in &trail.read_at {
            let value = self.values.value_at(trail.vreg, trail.lane, at)?;
            if !self.values[value].is_phi() {
                writes.push(value);
            }
            let inputs =
                self.values.phi_inputs(&self.liveness.slots, &self.liveness.intervals, value);
            for (_, input) in inputs.take(WIDTH + 1) {
                writes.push(input.filter(|&it| !self.values[it].is_phi())?);
            }
        }
        (writes.len() <= WIDTH).then_some(writes)
    }

    /// The register and lane that the instruction at `at` moves to a trail's lane.
    fn copied_from(
        &self,
        at: SlotIndex,
        trail: &Trail,
        trails: &[Trail],
    ) -> Option<(VReg, usize, Modifier)> {
        let (to, from, modifier) = as_move(self.function, self.liveness.slots.inst_at(at)?)?;
        let (to_lanes, from_lanes) = (self.function.lanes(&to), self.function.lanes(&from));
        // A modifier acts on a whole value, so the input must be that value and nothing else.
        let is_whole_value = || {
            let lanes = trails.iter().map(|it| (it.vreg, it.lane));
            lanes.eq(to_lanes.iter().map(|lane| (trail.vreg, lane)))
        };
        let is_move = to.vreg() == Some(trail.vreg) && from.is_read();
        if !is_move || modifier != Modifier::NONE && !is_whole_value() {
            return None;
        }
        let lane = from_lanes.deposit(to_lanes.extract(Lanes::single(trail.lane))).iter().next()?;
        Some((from.vreg()?, lane, modifier))
    }

    /// The operand that names the trails' lanes in their order, if there is one.
    fn as_source(&self, trails: &[Trail], modifier: Modifier) -> Option<CopySource> {
        let vreg = trails[0].vreg;
        if !trails.windows(2).all(|pair| pair[1].vreg == vreg && pair[0].lane < pair[1].lane) {
            return None;
        }
        let lanes = trails.iter().map(|trail| trail.lane).collect();
        let subreg = self.function.target().subreg_of(self.function[vreg].class, lanes)?;
        let copies = trails.iter().flat_map(|it| it.read_at.iter().map(|&at| (it.lane, at)));
        Some(CopySource { vreg, subreg, modifier, copied_at: copies.collect() })
    }
}
