//! The graph that liveness flows over.
//!
//! A *region* is a stretch of code that is entered at the top and left at the bottom: a block, or
//! a piece of one that is cut after a call that may unwind or an `asm goto`. Regions are numbered
//! in layout order.
//!
//! LLVM takes such an early exit to leave from the end of its block. A register must stay right
//! in both views, or `llc` would miscompile our output, so what is live at the target of an early
//! exit is also kept live to the end of the block. Values flow only along the true edges.

use cranelift_entity::SecondaryMap;
use ralab_mir::{Block, BlockFlags, Function};
use smallvec::SmallVec;

use crate::graph::Lists;
use crate::{Segment, SlotIndex, SlotIndexes};

#[derive(Clone, Debug)]
pub(crate) struct Regions {
    /// The start of each region, then the end of the last.
    starts: Vec<SlotIndex>,
    /// The first and last region of each block.
    of_block: SecondaryMap<Block, (u32, u32)>,
    /// The regions that control comes from.
    pub predecessors: Lists<u32>,
    /// Those, and the last region of each block that leaves early for this one.
    pub demands: Lists<u32>,
}

impl Regions {
    pub fn new(function: &Function, slots: &SlotIndexes) -> Regions {
        let mut starts = Vec::with_capacity(function.layout.len() + 1);
        let mut of_block = SecondaryMap::with_capacity(function.blocks.len());
        for &block in &function.layout {
            let first = starts.len() as u32;
            starts.push(slots.block(block).start);
            let cuts = function.successors(block).filter_map(|to| cut(function, slots, block, to));
            let mut cuts: SmallVec<[_; 2]> = cuts.collect();
            cuts.sort_unstable();
            cuts.dedup();
            starts.extend(cuts);
            of_block[block] = (first, starts.len() as u32 - 1);
        }
        starts.push(slots.end());
        let (predecessors, demands) = Default::default();
        let mut this = Regions { starts, of_block, predecessors, demands };
        this.connect(function, slots);
        this
    }

    fn connect(&mut self, function: &Function, slots: &SlotIndexes) {
        let (mut edges, mut extra) = (Vec::with_capacity(2 * self.len()), Vec::new());
        for &block in &function.layout {
            let (first, last) = self.of_block[block];
            edges.extend((first..last).map(|region| (region + 1, region)));
            for to in function.successors(block) {
                let (target, source) = (self.first(to), self.source(function, slots, block, to));
                edges.push((target, source));
                if source != last {
                    extra.push((target, last));
                }
            }
        }
        self.predecessors = Lists::group(self.len(), edges.iter().copied());
        self.demands = Lists::group(self.len(), edges.iter().chain(&extra).copied());
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Where a region starts. The one after the last starts at the end of the function.
    pub fn start(&self, region: u32) -> SlotIndex {
        self.starts[region as usize]
    }

    pub fn end(&self, region: u32) -> SlotIndex {
        self.start(region + 1)
    }

    pub fn first(&self, block: Block) -> u32 {
        self.of_block[block].0
    }

    pub fn last(&self, block: Block) -> u32 {
        self.of_block[block].1
    }

    /// The region of `from` that control leaves for `to`.
    pub fn source(&self, function: &Function, slots: &SlotIndexes, from: Block, to: Block) -> u32 {
        let (first, last) = self.of_block[from];
        let cut = if first == last { None } else { cut(function, slots, from, to) };
        cut.and_then(|cut| (first..last).find(|&region| self.end(region) == cut)).unwrap_or(last)
    }

    /// The region of a position.
    pub fn at(&self, slots: &SlotIndexes, index: SlotIndex) -> u32 {
        let (first, last) = self.of_block[slots.block_at(index)];
        (first..last).find(|&region| index < self.end(region)).unwrap_or(last)
    }

    /// The regions that start within a segment.
    pub fn entered(&self, slots: &SlotIndexes, segment: Segment) -> std::ops::Range<u32> {
        let first = self.at(slots, segment.start);
        let last = self.at(slots, segment.end.previous());
        first + u32::from(self.start(first) != segment.start)..last + 1
    }
}

/// The first instruction of `from` that does not run on the way to `to`, if there is one.
fn cut(function: &Function, slots: &SlotIndexes, from: Block, to: Block) -> Option<SlotIndex> {
    if !function[to].flags.intersects(BlockFlags::LANDING_PAD | BlockFlags::ASM_GOTO_TARGET) {
        return None;
    }
    let after = &function[from].insts[function.early_exit(from, to)? + 1..];
    after.iter().find(|&&inst| !function[inst].bundled).map(|&inst| slots.inst(inst))
}
