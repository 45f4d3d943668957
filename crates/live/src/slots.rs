//! Positions in the code, numbered as LLVM numbers them.
//!
//! The start of each block and each instruction take a number, 16 apart in layout order. A block
//! ends where the next starts. The instructions of a bundle share a number, and debug
//! instructions have none. Each number has four [`Slot`]s, which leaves room for three more
//! numbers between two neighbours.

use std::fmt;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use ralab_mir::{Block, Function, Inst, RegOperand};

use crate::Segment;

/// The moments of one instruction, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Slot {
    /// `B`: before it, or the boundary of a block.
    Block,
    /// `e`: early-clobber results are written.
    EarlyClobber,
    /// `r`: inputs end and other results begin.
    Register,
    /// `d`: results that nothing reads end.
    Dead,
}

/// A position in the code: a number and a [`Slot`]. It prints as LLVM's does, such as `48r`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SlotIndex(u32);

impl SlotIndex {
    /// The distance between neighbouring instructions in a fresh numbering.
    pub const SPACING: u32 = 16;
    /// Later than any position in the code.
    pub const MAX: SlotIndex = SlotIndex(u32::MAX);

    /// A slot of a number, which is a multiple of 4.
    pub const fn new(number: u32, slot: Slot) -> SlotIndex {
        SlotIndex(number & !3 | slot as u32)
    }

    /// The inverse of [`bits`](Self::bits).
    pub const fn from_bits(bits: u32) -> SlotIndex {
        SlotIndex(bits)
    }

    /// The number plus the slot. Positions are ordered as these are.
    pub const fn bits(self) -> u32 {
        self.0
    }

    /// The number.
    pub const fn number(self) -> u32 {
        self.0 & !3
    }

    /// The slot.
    pub const fn slot(self) -> Slot {
        [Slot::Block, Slot::EarlyClobber, Slot::Register, Slot::Dead][self.0 as usize & 3]
    }

    /// The `B` slot of the same number.
    pub const fn base(self) -> SlotIndex {
        SlotIndex::new(self.0, Slot::Block)
    }

    /// The `e` slot of the same number.
    pub const fn early(self) -> SlotIndex {
        SlotIndex::new(self.0, Slot::EarlyClobber)
    }

    /// The `r` slot of the same number.
    pub const fn register(self) -> SlotIndex {
        SlotIndex::new(self.0, Slot::Register)
    }

    /// The `d` slot of the same number.
    pub const fn dead(self) -> SlotIndex {
        SlotIndex::new(self.0, Slot::Dead)
    }

    /// Where a result of the instruction with this number begins.
    pub fn of_result(self, result: &RegOperand) -> SlotIndex {
        if result.is_early_clobber() { self.early() } else { self.register() }
    }

    /// The position at the resolution of an allocator, which sees an instruction as two halves:
    /// inputs and early-clobbers, then results. It counts the halves before this position in a
    /// fresh numbering. The `d` slot is only ever an end, so it counts both.
    #[doc(hidden)]
    #[inline]
    pub const fn halves(self) -> u32 {
        2 * (self.0 / Self::SPACING) + (self.0 & 3).saturating_sub(1)
    }

    /// The `B` slot of the instruction or block start that a half belongs to.
    #[doc(hidden)]
    #[inline]
    pub const fn of_half(half: u32) -> SlotIndex {
        SlotIndex(half / 2 * Self::SPACING)
    }

    /// The last position of a segment that ends here.
    pub const fn previous(self) -> SlotIndex {
        SlotIndex(self.0.saturating_sub(1))
    }
}

impl fmt::Display for SlotIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.number(), ['B', 'e', 'r', 'd'][self.slot() as usize])
    }
}

impl fmt::Debug for SlotIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A supplied number that cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NumberingError {
    /// The number.
    pub number: u32,
}

impl fmt::Display for NumberingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (number, limit) = (self.number, SlotIndexes::SUPPLIED_LIMIT);
        write!(f, "slot number {number} must be a multiple of 4, above the last, below {limit}")
    }
}

impl std::error::Error for NumberingError {}

/// The position of every block and instruction, and what is at every position.
#[derive(Clone, Debug)]
pub struct SlotIndexes {
    insts: SecondaryMap<Inst, SlotIndex>,
    blocks: SecondaryMap<Block, Segment>,
    /// What is at each multiple of `1 << shift`.
    entries: Vec<(Block, PackedOption<Inst>)>,
    shift: u32,
}

impl SlotIndexes {
    const SUPPLIED_LIMIT: u32 = 1 << 25;
    const FRESH_SHIFT: u32 = SlotIndex::SPACING.ilog2();
    const FINE_SHIFT: u32 = 2;

    /// Numbers a function afresh.
    pub fn compute(function: &Function) -> SlotIndexes {
        let mut this = SlotIndexes::empty(function, Self::FRESH_SHIFT);
        for &block in &function.layout {
            let start = this.push(block, None);
            let mut last = start;
            for &inst in &function[block].insts {
                if !function[inst].bundled || last == start {
                    last = this.push(block, Some(inst));
                }
                this.insts[inst] = last;
            }
            this.blocks[block] = Segment { start, end: this.end() };
        }
        this
    }

    /// The numbers of the debug dump that an unchanged function was read from, or else fresh ones.
    pub fn as_read(function: &Function) -> Result<SlotIndexes, NumberingError> {
        let Some(dump) = &function.dump_slots else { return Ok(SlotIndexes::compute(function)) };
        SlotIndexes::with_numbers(function, |block| dump.blocks[block], |inst| dump.insts[inst])
    }

    /// Takes the numbers from elsewhere, such as a debug dump. A block or instruction that is
    /// given none comes 16 after what precedes it, or 4 if the next given number leaves no room.
    pub fn with_numbers(
        function: &Function,
        of_block: impl Fn(Block) -> Option<u32>,
        of_inst: impl Fn(Inst) -> Option<u32>,
    ) -> Result<SlotIndexes, NumberingError> {
        let mut this = SlotIndexes::compute(function);
        let entries = std::mem::take(&mut this.entries);
        let given = entries.iter().map(|it| it.1.expand().map_or_else(|| of_block(it.0), &of_inst));
        let numbers = fill_gaps(given.collect())?;
        let renumbered = |old: SlotIndex| SlotIndex(numbers[(old.0 / SlotIndex::SPACING) as usize]);
        this.shift = Self::FINE_SHIFT;
        for (&(block, inst), &next) in entries.iter().zip(&numbers[1..]) {
            this.push(block, inst.expand());
            this.entries.resize((next >> Self::FINE_SHIFT) as usize, (block, None.into()));
        }
        // The first entry was put at 0 and is a block's, so it also fills what precedes that block.
        for &block in &function.layout {
            let Segment { start, end } = this.blocks[block];
            this.blocks[block] = Segment { start: renumbered(start), end: renumbered(end) };
        }
        function.code().for_each(|(_, inst)| this.insts[inst] = renumbered(this.insts[inst]));
        Ok(this)
    }

    /// The `B` slot of an instruction.
    #[inline]
    pub fn inst(&self, inst: Inst) -> SlotIndex {
        self.insts[inst]
    }

    /// The positions of a block. Its start comes before its first instruction.
    #[inline]
    pub fn block(&self, block: Block) -> Segment {
        self.blocks[block]
    }

    /// The instruction with this number, or the first of the bundle.
    #[inline]
    pub fn inst_at(&self, index: SlotIndex) -> Option<Inst> {
        let is_entry = index.number().trailing_zeros() >= self.shift;
        self.entries.get(self.rank(index)).filter(|_| is_entry)?.1.expand()
    }

    /// The block that a position before [`end`](Self::end) is in.
    #[inline]
    pub fn block_at(&self, index: SlotIndex) -> Block {
        self.entries[self.rank(index)].0
    }

    /// The end of the last block.
    #[inline]
    pub fn end(&self) -> SlotIndex {
        SlotIndex((self.entries.len() as u32) << self.shift)
    }

    /// Numbers a new instruction that follows the instruction or block start at `after`. No other
    /// position changes. With no room left it returns `None`, and the caller numbers afresh.
    pub fn insert_after(&mut self, after: SlotIndex, inst: Inst) -> Option<SlotIndex> {
        self.refine();
        let (first, block) = (self.rank(after) + 1, self.block_at(after));
        let free = self.entries[first..].iter().take_while(|it| it.0 == block && it.1.is_none());
        let rank = first + free.count().checked_sub(1)? / 2;
        self.entries[rank].1 = inst.into();
        self.insts[inst] = SlotIndex((rank as u32) << self.shift);
        Some(self.insts[inst])
    }

    /// Frees the number of an instruction that has left the code.
    pub fn remove(&mut self, inst: Inst) {
        let rank = self.rank(self.insts[inst]);
        if self.entries[rank].1.expand() == Some(inst) {
            self.entries[rank].1 = None.into();
        }
    }

    /// A dense number for a position: equal for the slots of an instruction, and rising.
    #[inline]
    pub(crate) fn rank(&self, index: SlotIndex) -> usize {
        (index.0 >> self.shift) as usize
    }

    fn empty(function: &Function, shift: u32) -> SlotIndexes {
        let mut insts = SecondaryMap::new();
        insts.resize(function.insts.next_key().index());
        SlotIndexes {
            insts,
            blocks: SecondaryMap::with_capacity(function.blocks.len()),
            entries: Vec::with_capacity(function.insts.len() + function.layout.len()),
            shift,
        }
    }

    fn push(&mut self, block: Block, inst: Option<Inst>) -> SlotIndex {
        let index = self.end();
        self.entries.push((block, inst.into()));
        index
    }

    /// Makes an entry for every multiple of 4.
    fn refine(&mut self) {
        if self.shift == Self::FRESH_SHIFT {
            let spread = |&(block, inst): &(Block, _)| {
                [inst, None.into(), None.into(), None.into()].map(|inst| (block, inst))
            };
            self.entries = self.entries.iter().flat_map(spread).collect();
            self.shift = Self::FINE_SHIFT;
        }
    }
}

/// Completes a rising sequence of numbers, and adds one for the end.
fn fill_gaps(mut given: Vec<Option<u32>>) -> Result<Vec<u32>, NumberingError> {
    given.push(None);
    let mut numbers = Vec::<u32>::with_capacity(given.len());
    for run in given.split_inclusive(Option::is_some) {
        let roomy = numbers.last().map_or(0, |last| last + SlotIndex::SPACING * run.len() as u32);
        let is_tight = run[run.len() - 1].is_some_and(|next| next < roomy);
        let step = if is_tight { 4 } else { SlotIndex::SPACING };
        for number in run {
            let last = numbers.last().copied();
            let number = number.unwrap_or(last.map_or(0, |last| last + step));
            if number % 4 != 0 || Some(number) <= last || number >= SlotIndexes::SUPPLIED_LIMIT {
                return Err(NumberingError { number });
            }
            numbers.push(number);
        }
    }
    Ok(numbers)
}
