//! Follows the live lanes up through a region, to judge an order or a next step.

use cranelift_entity::{EntityRef, PrimaryMap};
use ralab_target::Lanes;

use super::region::{Counts, Local, Region, SchedUnit, UnitOperands};

/// How good an order is. Less is better.
pub(super) struct Score {
    /// The registers that are live after a call, summed over the calls.
    across_calls: i64,
    peaks: Counts,
    /// The copies that cannot be joined.
    blocked: u32,
    /// The registers that are lacking, summed over the instructions.
    excess: i64,
}

impl Score {
    /// A gain in one bank is never paid for with a higher peak in another.
    pub fn beats(&self, old: &Score) -> bool {
        self.merits() < old.merits()
            && self.peaks.iter().zip(&old.peaks).all(|(new, old)| new <= old)
    }

    pub fn rank(&self) -> impl Ord + use<> {
        (self.merits(), self.excess)
    }

    fn merits(&self) -> (i64, i32, u32) {
        (self.across_calls, self.peaks.iter().sum(), self.blocked)
    }
}

pub(super) fn judge(region: &Region, order: &[usize]) -> Score {
    let mut state = PressureTracker::new(region);
    let mut score =
        Score { excess: 0, across_calls: 0, blocked: 0, peaks: region.pressure_out.clone() };
    for step in order.iter().rev().flat_map(|&group| region.groups[group].steps.iter().rev()) {
        score.blocked += step.frees.iter().filter(|&&old| state.is_live(old)).count() as u32;
        if step.is_call {
            score.across_calls += state.pressure.iter().map(|&it| i64::from(it)).sum::<i64>();
        }
        state.rise(step, |pressure, fixed| {
            for bank in 0..pressure.len() {
                let needed = pressure[bank] + fixed[bank];
                score.peaks[bank] = score.peaks[bank].max(needed);
                score.excess += i64::from((needed - region.limits[bank]).max(0));
            }
        });
        state.commit();
    }
    score
}

/// What is live above the instructions that have been placed.
pub(super) struct PressureTracker<'a> {
    region: &'a Region,
    live: PrimaryMap<Local, Lanes>,
    pub pressure: Counts,
    /// What was live in the registers that have changed since the last commit.
    trail: Vec<(Local, Lanes)>,
}

impl<'a> PressureTracker<'a> {
    pub fn new(region: &'a Region) -> PressureTracker<'a> {
        let live = region.locals.values().map(|local| local.live_out).collect();
        PressureTracker { region, live, pressure: region.pressure_out.clone(), trail: Vec::new() }
    }

    pub fn is_live(&self, local: Local) -> bool {
        !self.live[local].is_empty()
    }

    /// Places a group above the others.
    pub fn place(&mut self, group: &SchedUnit) {
        group.steps.iter().rev().for_each(|step| self.rise(step, |_, _| {}));
        self.commit();
    }

    /// The pressure that there would be above a group.
    pub fn pressure_above(&mut self, group: &SchedUnit) -> Counts {
        group.steps.iter().rev().for_each(|step| self.rise(step, |_, _| {}));
        let pressure = self.pressure.clone();
        self.undo(0);
        pressure
    }

    /// Goes from below an instruction to above it, showing the virtual and the physical pressure
    /// as it writes and as it reads.
    fn rise(&mut self, step: &UnitOperands, mut show: impl FnMut(&Counts, &Counts)) {
        // Even a dead result takes a register for a moment.
        step.writes.iter().for_each(|&(it, lanes)| self.change(it, self.live[it] | lanes));
        show(&self.pressure, &step.fixed[1]);
        step.writes.iter().for_each(|&(it, lanes)| self.change(it, self.live[it] - lanes));
        step.reads.iter().for_each(|&(it, lanes)| self.change(it, self.live[it] | lanes));
        let above = self.trail.len();
        step.early_clobbers.iter().for_each(|&(it, lanes)| self.change(it, self.live[it] | lanes));
        show(&self.pressure, &step.fixed[0]);
        self.undo(above);
    }

    fn change(&mut self, local: Local, lanes: Lanes) {
        self.trail.push((local, self.live[local]));
        self.set(local, lanes);
    }

    fn undo(&mut self, len: usize) {
        while self.trail.len() > len {
            let (local, lanes) = self.trail.pop().expect("the trail is longer");
            self.set(local, lanes);
        }
    }

    fn commit(&mut self) {
        self.trail.clear();
    }

    fn set(&mut self, local: Local, lanes: Lanes) {
        let (data, old) =
            (&self.region.locals[local], std::mem::replace(&mut self.live[local], lanes));
        let registers =
            |lanes| data.elements.iter().filter(|element| element.overlaps(lanes)).count() as i32;
        if let Some(bank) = data.bank.filter(|_| old != lanes) {
            self.pressure[bank.index()] += registers(lanes) - registers(old);
        }
    }
}
