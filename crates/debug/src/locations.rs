//! Where the virtual registers of BEFORE are in AFTER.

use cranelift_entity::SecondaryMap;
use ralab_mir::{Block, Function, RegOperand, VReg};
use ralab_target::SubReg;
use smallvec::smallvec;

use crate::locs::Home;
use crate::stays::{Stay, Trace, best_at, itinerary};
use crate::{Place, Run};

/// Where the values of a function are after a step. See the [crate] for what the step may do.
pub struct Locations<'f> {
    trace: Trace<'f>,
}

impl<'f> Locations<'f> {
    /// Analyses a function before and after a step.
    pub fn compute(before: &'f Function, after: &'f Function) -> Locations<'f> {
        Locations { trace: Trace::new(before, after, false) }
    }

    /// The position of a block in AFTER that corresponds to one in BEFORE. It never falls as that
    /// rises.
    pub fn position(&mut self, block: Block, position: usize) -> usize {
        self.trace.go_to(block);
        self.trace.positions.get(position).copied().unwrap_or(0)
    }

    /// Where a register of BEFORE, or a part of it, is as it stood at a position of one of its
    /// blocks; and at which position of that block in AFTER. That is the corresponding position,
    /// unless only the new code that follows it brings the value back.
    ///
    /// Queries about one block are cheapest when they come together.
    pub fn find(
        &mut self,
        block: Block,
        position: usize,
        vreg: VReg,
        subreg: SubReg,
    ) -> Option<(usize, Place)> {
        let trace = &mut self.trace;
        if !trace.flow.blocks.is_shared(block) {
            return None;
        }
        trace.go_to(block);
        let first = trace.positions[position];
        let next = trace.positions.get(trace.positions.partition_point(|&it| it <= first));
        let end = next.copied().unwrap_or(trace.flow.pair.after.function[block].insts.len() + 1);
        let content = trace.read(&RegOperand::read(vreg).at(subreg), position)?;
        let mut stays = trace.stays(&content, first..usize::MAX);
        let found = stays.iter().map(|it| it.positions.start).min().filter(|&it| it < end)?;
        // LLVM follows a virtual register through allocation, but not the argument register that
        // it was copied from.
        let is_virtual =
            |it: &Stay| matches!(it.place, Place::Virtual(..)) && it.positions.start == found;
        if stays.iter().any(is_virtual) {
            stays.retain(is_virtual);
        }
        Some((found, best_at(&stays, found, None)?.place))
    }

    /// Where each virtual register is as a whole, in each block that it is live into or written in.
    /// A register's runs do not overlap, and it keeps a place for as long as the place holds it.
    /// They are sorted by register, and then in the order of the code.
    pub fn runs(&mut self) -> Vec<Run> {
        let after = self.trace.flow.pair.after.function;
        let mut runs = Vec::new();
        let mut last_places = SecondaryMap::<VReg, Option<Place>>::new();
        for &block in &after.layout {
            self.trace.go_to(block);
            let assignments = self.assignments();
            for (at, &(vreg, position)) in assignments.iter().enumerate() {
                let next = assignments.get(at + 1).filter(|next| next.0 == vreg);
                let trace = &mut self.trace;
                let end = next.map_or(after[block].insts.len() + 1, |it| trace.positions[it.1]);
                let span = trace.positions[position]..end;
                let Some(content) = trace.read(&RegOperand::read(vreg), position) else { continue };
                let stays = [trace.stays(&content, span.clone())];
                let legs = itinerary(&stays, span, last_places[vreg].map(|it| smallvec![it]));
                for (leg, (from, places)) in legs.iter().enumerate() {
                    let Some(&[place]) = places.as_deref() else { continue };
                    let to = legs.get(leg + 1).map_or(end, |next| next.0);
                    extend(&mut runs, Run { vreg, block, from: *from, to, place });
                    last_places[vreg] = Some(place);
                }
            }
        }
        runs.sort_by_key(|run| run.vreg);
        runs
    }

    /// The positions of BEFORE's current block at which each register gets a new content.
    fn assignments(&self) -> Vec<(VReg, usize)> {
        let locs = &self.trace.flow.pair.before.locs;
        let assignments = self.trace.changes.iter().filter_map(|it| match locs.home(it.lane) {
            Home::Lane(vreg, _) => Some((vreg, it.position)),
            _ => None,
        });
        let mut assignments: Vec<_> = assignments.collect();
        assignments.sort_unstable();
        assignments.dedup();
        assignments
    }
}

/// Adds a run, or lengthens the last if the new one carries on from it.
fn extend(runs: &mut Vec<Run>, run: Run) {
    match runs.last_mut() {
        Some(last) if (Run { from: last.to, to: run.to, ..*last }) == run => last.to = run.to,
        _ => runs.push(run),
    }
}
