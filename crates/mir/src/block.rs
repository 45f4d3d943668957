//! Basic blocks.

use bitflags::bitflags;
use cranelift_entity::entity_impl;
use ralab_target::PReg;
use smallvec::SmallVec;

use crate::{Inst, Text};

/// A basic block. Its index is not its place in the layout, nor its number in the text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(u32);
entity_impl!(Block, "block");

/// The content of a block.
#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// The `N` of `bb.N`.
    pub number: u32,
    /// What follows the number in its header, such as `.entry (align 16)`.
    pub header: Text,
    /// What the header says about how the block is entered.
    pub flags: BlockFlags,
    /// Its instructions in order, without debug instructions.
    pub insts: Vec<Inst>,
    /// Its debug instructions. They are kept apart so that they can change no decision; see
    /// [`Function::with_debug_insts`](crate::Function::with_debug_insts).
    pub debug_insts: Vec<Inst>,
    /// Where control may go next. No block appears twice.
    pub successors: SmallVec<[Edge; 2]>,
    /// The physical registers that hold values on entry, each with LLVM's lane mask if it has one.
    pub live_ins: Vec<(PReg, Option<u64>)>,
}

bitflags! {
    /// Ways into a block other than an ordinary branch.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct BlockFlags: u8 {
        /// Entered by unwinding out of the last call of a predecessor.
        const LANDING_PAD = 1;
        /// Entered from the middle of a predecessor, by its `INLINEASM_BR`.
        const ASM_GOTO_TARGET = 1 << 1;
        /// Its address is a value in the program.
        const ADDRESS_TAKEN = 1 << 2;
        /// No way in, and never written: PHI elimination put the block on an edge, and it goes
        /// again unless the coalescer leaves a copy in it.
        #[doc(hidden)]
        const PROVISIONAL = 1 << 7;
    }
}

impl BlockFlags {
    /// Whether only ordinary branches enter the block.
    #[doc(hidden)]
    pub fn is_ordinary(self) -> bool {
        (self - BlockFlags::PROVISIONAL).is_empty()
    }
}

/// An edge out of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// The block that it enters.
    pub to: Block,
    /// How often it is taken.
    pub probability: Probability,
}

/// A branch probability as LLVM writes it: a fraction of [`Probability::ONE`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Probability(pub u32);

impl Probability {
    /// Always.
    pub const ONE: Probability = Probability(1 << 31);

    /// One of `ways` equal shares.
    pub fn share(ways: usize) -> Probability {
        Probability((f64::from(Self::ONE.0) / ways.max(1) as f64).round() as u32)
    }

    /// As a number from 0 to 1.
    pub fn fraction(self) -> f64 {
        f64::from(self.0) / f64::from(Self::ONE.0)
    }
}
