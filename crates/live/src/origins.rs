//! Which lanes hold the same bits, and so which registers interfere.
//!
//! The *origin* of a lane of a value is found by following copies back to the write or join that
//! made it. ValueDefs dominate their segments, so two lanes with one origin are equal wherever
//! both are live: Boissinot et al., "Revisiting Out-of-SSA Translation for Correctness, Code
//! Quality, and Efficiency" (2009), here lane by lane.

use cranelift_entity::EntityRef;
use ralab_mir::{Function, VReg};
use ralab_target::Lanes;

use crate::{
    LiveIntervals, Precision, SlotIndex, SlotIndexes, Value, ValueRange, Values, overlaps,
};

/// One lane of one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin {
    /// The value.
    pub value: Value,
    /// The lane of its register.
    pub lane: u8,
}

/// A position where two registers need one lane for different bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interference {
    /// The position.
    pub at: SlotIndex,
    /// What each register holds there.
    pub held: [Origin; 2],
}

/// The origin of every lane of every value.
#[derive(Clone, Debug)]
pub struct Origins {
    /// The position in `origins` of each value's first lane, with its lanes.
    places: Vec<(u32, Lanes)>,
    origins: Vec<Origin>,
}

impl Origins {
    /// Follows the copies between virtual registers. Under [`Precision::Whole`] only copies of
    /// whole registers count.
    pub fn compute(
        function: &Function,
        slots: &SlotIndexes,
        intervals: &LiveIntervals,
        values: &Values,
    ) -> Origins {
        let mut this = Origins { places: Vec::new(), origins: Vec::new() };
        for (value, data) in values.iter() {
            this.places.push((this.origins.len() as u32, data.lanes));
            let first = this.origins.len();
            this.origins.extend(data.lanes.iter().map(|lane| Origin { value, lane: lane as u8 }));
            let inst = slots.inst_at(data.def).filter(|_| !data.is_phi());
            let Some((to, from)) = inst.and_then(|it| function[it].as_copy()) else { continue };
            let is_whole = to.subreg.is_whole() && from.subreg.is_whole();
            let counts = is_whole || intervals.precision() == Precision::Lanes;
            let Some(source) = from.vreg() else { continue };
            if !counts || !from.is_read() || to.vreg() != Some(data.vreg) {
                continue;
            }
            let pairs = function.lanes(&to).iter().zip(function.lanes(&from).iter());
            for (lane, source_lane) in pairs.filter(|pair| data.lanes.has(pair.0)) {
                if let Some(value) = values.value_at(source, source_lane, data.def.base()) {
                    let origin = Origin { value, lane: source_lane as u8 };
                    this.origins[first + rank(data.lanes, lane)] = origin;
                }
            }
        }
        this.shorten_chains();
        this
    }

    /// The origin of a lane of a value.
    pub fn of(&self, value: Value, lane: usize) -> Origin {
        self.origins[self.position(Origin { value, lane: lane as u8 })]
    }

    /// Where two registers would conflict if they were put in one, each at the given lanes of it.
    pub fn interference(
        &self,
        values: &Values,
        (a, place_of_a): (VReg, Lanes),
        (b, place_of_b): (VReg, Lanes),
    ) -> Option<Interference> {
        let pairs = values.subranges(a).flat_map(|x| values.subranges(b).map(move |y| (x, y)));
        let conflicts = pairs.filter_map(|(x, y)| {
            let shared = place_of_a.deposit(x.lanes) & place_of_b.deposit(y.lanes);
            let lanes = [place_of_a.extract(shared), place_of_b.extract(shared)];
            if shared.is_empty() { None } else { self.first_conflict(x, y, lanes) }
        });
        conflicts.min_by_key(|conflict| conflict.at)
    }

    fn first_conflict(
        &self,
        a: ValueRange<'_>,
        b: ValueRange<'_>,
        lanes: [Lanes; 2],
    ) -> Option<Interference> {
        overlaps(a.segments, b.segments).find_map(|(in_a, in_b)| {
            let (x, y) = (a.values[in_a], b.values[in_b]);
            let mut pairs = lanes[0].iter().zip(lanes[1].iter());
            let (of_x, of_y) = pairs.find(|&(of_x, of_y)| self.of(x, of_x) != self.of(y, of_y))?;
            Some(Interference {
                at: a.segments[in_a].start.max(b.segments[in_b].start),
                held: [
                    Origin { value: x, lane: of_x as u8 },
                    Origin { value: y, lane: of_y as u8 },
                ],
            })
        })
    }

    fn position(&self, origin: Origin) -> usize {
        let (first, lanes) = self.places[origin.value.index()];
        first as usize + rank(lanes, origin.lane.into())
    }

    /// Points each lane at the end of its chain of copies. There is no cycle: the value that a
    /// copy reads strictly dominates it.
    fn shorten_chains(&mut self) {
        let mut chain = Vec::new();
        for mut at in 0..self.origins.len() {
            while self.position(self.origins[at]) != at {
                chain.push(at);
                at = self.position(self.origins[at]);
            }
            chain.drain(..).for_each(|link| self.origins[link] = self.origins[at]);
        }
    }
}

/// How many of `lanes` are below `lane`.
fn rank(lanes: Lanes, lane: usize) -> usize {
    (lanes & Lanes::first(lane)).len()
}
