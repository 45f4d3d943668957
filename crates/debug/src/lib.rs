//! Variable locations: where the values of a function are once a step has changed it.
//!
//! [`Locations`] says where each virtual register of BEFORE is in AFTER, and [`carry`] rewrites
//! the `DBG_VALUE`s to match. Both look only at the two functions, so they serve every strategy.
//!
//! # What a step may do
//!
//! AFTER must be an edited clone of BEFORE, and right. An instruction that keeps its index and its
//! block is taken to give the same results, whatever has become of its operands. Beyond that, a
//! step may add, move and delete copies, spills, reloads and rematerialisations, delete dead code,
//! reorder a block, and put blocks on edges or take them away. What the analysis cannot follow
//! costs a location, and never gives a wrong one.
//!
//! # Positions
//!
//! Position `p` of a block is just before its instruction `p`, and the number of its instructions
//! is its end. A position of BEFORE corresponds to the one of AFTER that follows all the surviving
//! instructions that came before it.
//!
//! This crate must never depend on a coalescer or an allocator, except in its tests.
//!
//! It is internal to ralab: the stable interface is that of the crate `ralab`.

mod blocks;
mod carry;
mod decode;
mod expression;
mod flow;
mod locations;
mod locs;
mod operations;
mod state;
mod stays;
mod variables;

use ralab_mir::{Block, StackObject, VReg};
use ralab_target::{PReg, SubReg};

pub use carry::{carry, carrying};
pub use locations::Locations;

/// Somewhere in AFTER that holds a whole value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    /// A virtual register, or a part of one.
    Virtual(VReg, SubReg),
    /// A physical register.
    Physical(PReg),
    /// A spill slot.
    Slot {
        /// The slot.
        slot: StackObject,
        /// The byte of it where the value starts.
        offset: u32,
    },
}

/// A stretch of one block over which a place holds the value of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Run {
    /// The register of BEFORE.
    pub vreg: VReg,
    /// The block of AFTER.
    pub block: Block,
    /// The first position at which it is there.
    pub from: usize,
    /// One more than the last. A run that reaches the end of its block ends one past that end.
    pub to: usize,
    /// Where it is.
    pub place: Place,
}
