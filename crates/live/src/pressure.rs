//! How many registers of each bank are live at each position.
//!
//! A virtual register counts the registers of its bank that its live lanes sit in, and a live
//! physical register counts as itself. Two registers that hold the same value both count.

use cranelift_entity::SecondaryMap;
use ralab_mir::{Block, Function};
use ralab_target::Bank;

use crate::{FixedIntervals, LiveIntervals, Segment, Slot, SlotIndex, SlotIndexes, union};

/// The register pressure throughout a function.
#[derive(Clone, Debug)]
pub struct Pressure<'a> {
    slots: &'a SlotIndexes,
    /// For each bank that is used, the count at each slot of each instruction.
    counts: SecondaryMap<Bank, Vec<u32>>,
}

impl<'a> Pressure<'a> {
    /// Counts the virtual registers, and the physical ones if `fixed` is given.
    pub fn compute(
        function: &Function,
        slots: &'a SlotIndexes,
        intervals: &LiveIntervals,
        fixed: Option<&FixedIntervals>,
    ) -> Pressure<'a> {
        let target = function.target();
        let mut this = Pressure { slots, counts: SecondaryMap::new() };
        for (vreg, data) in function.vregs.iter() {
            let Some(bank) = target.class(data.class).bank else { continue };
            let mut subranges = intervals.subranges(vreg);
            if let (Some(only), None) = (subranges.next(), subranges.next()) {
                this.add(bank, only.segments, target.pressure(data.class, only.lanes));
                continue;
            }
            for &element in target.elements(data.class) {
                this.add(bank, &intervals.segments(vreg, element), 1);
            }
        }
        if let Some(fixed) = fixed {
            for (bank, data) in target.banks() {
                for &reg in &target.class(data.class).registers {
                    let segments = target.cells(reg).iter().flat_map(|&it| fixed.segments(it));
                    this.add(bank, &union(segments.copied()), 1);
                }
            }
        }
        for counts in this.counts.values_mut() {
            for at in 1..counts.len() {
                counts[at] = counts[at].wrapping_add(counts[at - 1]);
            }
        }
        this
    }

    /// The pressure at a position. An instruction's `e` slot counts its inputs and early-clobber
    /// results, and its `r` slot its results, both with all that lives across it.
    pub fn at(&self, bank: Bank, index: SlotIndex) -> u32 {
        self.counts[bank].get(self.position(index)).copied().unwrap_or(0)
    }

    /// The highest pressure in a block.
    pub fn block_peak(&self, bank: Bank, block: Block) -> u32 {
        let Segment { start, end } = self.slots.block(block);
        let counts = self.counts[bank].get(self.position(start)..self.position(end));
        counts.into_iter().flatten().copied().max().unwrap_or(0)
    }

    /// The highest pressure in the function.
    pub fn peak(&self, bank: Bank) -> u32 {
        self.counts[bank].iter().copied().max().unwrap_or(0)
    }

    /// Records where the count steps up and down.
    fn add(&mut self, bank: Bank, segments: &[Segment], registers: u32) {
        for segment in segments {
            let (start, end) = (self.position(segment.start), self.position(segment.end));
            if self.counts[bank].is_empty() {
                self.counts[bank] = vec![0; self.position(self.slots.end()) + 1];
            }
            let steps = &mut self.counts[bank];
            steps[start] = steps[start].wrapping_add(registers);
            steps[end] = steps[end].wrapping_sub(registers);
        }
    }

    fn position(&self, index: SlotIndex) -> usize {
        self.slots.rank(index) * (Slot::Dead as usize + 1) + index.slot() as usize
    }
}
