//! Where physical registers are live, and where calls clobber them.
//!
//! Liveness is by [`Cell`], and leaves out reserved registers. The live-in lists of the entry and
//! of landing pads count as writes at the start of the block; other live-in lists are not trusted.
//! A register that is read before anything writes it is live from the entry.

use cranelift_entity::EntityRef;
use ralab_mir::{Block, BlockFlags, Function, Inst, RegOperand};
use ralab_target::{Cell, PReg, RegMask};

use crate::graph::{Lists, NONE};
use crate::regions::Regions;
use crate::solver::{Effect, Solver, TrackEvent, Tracks, Unwritten};
use crate::walk::{self, Moment, Visitor};
use crate::{Segment, SlotIndex, SlotIndexes};

/// The live ranges of the physical registers that a function names, and its register masks.
#[derive(Clone, Debug)]
pub struct FixedIntervals {
    tracks: Tracks,
    /// The track of each cell, or [`NONE`].
    track_of_cell: Vec<u32>,
    cells: Vec<Cell>,
    masks: Vec<(SlotIndex, RegMask)>,
}

impl FixedIntervals {
    /// Finds where every unreserved physical register is live.
    pub fn compute(function: &Function, slots: &SlotIndexes) -> FixedIntervals {
        let regions = Regions::new(function, slots);
        let mut collector = CellCollector::new(function);
        walk::visit(function, slots, &regions, &mut collector);
        collector.finish(&regions)
    }

    /// The cells that are live somewhere, in order of first mention.
    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    /// Where a cell is live: sorted and disjoint. Every write starts a segment.
    pub fn segments(&self, cell: Cell) -> &[Segment] {
        match self.track_of_cell[cell.index()] {
            NONE => &[],
            track => self.tracks.segments(track as usize),
        }
    }

    /// Every register mask with the `r` slot of its call, in order.
    pub fn masks(&self) -> &[(SlotIndex, RegMask)] {
        &self.masks
    }

    /// The masks of the calls that a value with this segment must survive: not the call that
    /// defines it, nor one that reads it last.
    pub fn masks_within(&self, segment: Segment) -> &[(SlotIndex, RegMask)] {
        let later = &self.masks[self.masks.partition_point(|mask| mask.0 <= segment.start)..];
        &later[..later.partition_point(|mask| mask.0 < segment.end)]
    }
}

pub(crate) struct CellCollector<'a> {
    function: &'a Function,
    events: Vec<(u32, TrackEvent)>,
    track_of_cell: Vec<u32>,
    cells: Vec<Cell>,
    masks: Vec<(SlotIndex, RegMask)>,
}

impl<'a> CellCollector<'a> {
    pub fn new(function: &'a Function) -> CellCollector<'a> {
        CellCollector {
            function,
            events: Vec::with_capacity(2 * function.insts.len()),
            track_of_cell: vec![NONE; function.target().cell_count()],
            cells: Vec::new(),
            masks: Vec::new(),
        }
    }

    pub fn finish(self, regions: &Regions) -> FixedIntervals {
        let CellCollector { events, track_of_cell, cells, masks, .. } = self;
        let events = Lists::group(cells.len(), events.iter().copied());
        let mut solver = Solver::new(regions, Unwritten::Live);
        (0..cells.len() as u32).for_each(|track| solver.add(events.get(track)));
        FixedIntervals { tracks: solver.finish(), track_of_cell, cells, masks }
    }

    fn record(&mut self, reg: PReg, event: TrackEvent) {
        if self.function.machine.is_reserved(reg) {
            return;
        }
        for &cell in self.function.target().cells(reg) {
            let track = &mut self.track_of_cell[cell.index()];
            if *track == NONE {
                *track = self.cells.len() as u32;
                self.cells.push(cell);
            }
            self.events.push((*track, event));
        }
    }
}

impl Visitor for CellCollector<'_> {
    fn enter(&mut self, block: Block, at: Moment) {
        for reg in incoming_registers(self.function, block) {
            self.record(reg, TrackEvent { effect: Effect::Write, at });
        }
    }

    fn mask(&mut self, mask: RegMask, index: SlotIndex) {
        self.masks.push((index.register(), mask));
    }

    #[inline]
    fn operand(&mut self, _: Inst, operand: &RegOperand, at: Moment) {
        if let Some(reg) = operand.preg() {
            let effect = if operand.is_def() { Effect::Write } else { Effect::Read };
            self.record(reg, TrackEvent { effect, at });
        }
    }
}

/// The registers that the caller or the unwinder sets on the way into a block.
pub(crate) fn incoming_registers(function: &Function, block: Block) -> impl Iterator<Item = PReg> {
    let data = &function[block];
    let is_way_in = block == function.entry() || data.flags.contains(BlockFlags::LANDING_PAD);
    data.live_ins.iter().filter(move |_| is_way_in).map(|live_in| live_in.0)
}
