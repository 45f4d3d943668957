//! What is live where: control-flow facts, slot indexes, live intervals, values and pressure.
//!
//! Each analysis is a side table made by `compute` from a function and the analyses before it,
//! so a client pays only for what it asks for. None is updated when the function changes.
//!
//! | Analysis | Answers | Needs |
//! |---|---|---|
//! | [`Cfg`] | Predecessors, reverse post-order, reachability | |
//! | [`Dominators`], [`Loops`] | Dominance and nesting, in constant time | `Cfg` |
//! | [`Frequencies`] | How often a block runs for each call | `Loops` |
//! | [`SlotIndexes`] | The position of each instruction and block | |
//! | [`LiveIntervals`] | Where each lane of each virtual register is live | `Cfg`, `SlotIndexes` |
//! | [`FixedIntervals`] | Where physical registers are live or clobbered | `SlotIndexes` |
//! | [`Values`] | Which definition a lane holds: the SSA view | `LiveIntervals` |
//! | [`Origins`] | Which values are copies of each other; interference | `Values` |
//! | [`Pressure`] | How many registers of each bank are live | Both kinds of interval |
//!
//! This crate depends only on `ralab-mir` and `ralab-target`. The checker must never use it.

mod access;
mod cache;
mod cfg;
mod dominators;
mod fixed;
mod frequencies;
mod graph;
mod intervals;
mod loops;
mod notation;
mod origins;
mod pressure;
mod regions;
mod segment;
mod slots;
mod solver;
mod values;

#[doc(hidden)]
pub use cache::{CfgInfo, FlowCache};
pub use cfg::Cfg;
pub use dominators::Dominators;
pub use fixed::FixedIntervals;
pub use frequencies::Frequencies;
pub use intervals::{LiveIntervals, Precision, Subrange};
pub use loops::{Loop, Loops};
#[doc(hidden)]
pub use notation::print_intervals;
pub use origins::{Interference, Origin, Origins};
pub use pressure::Pressure;
pub use segment::{Segment, covers, overlaps, union};
pub use slots::{NumberingError, Slot, SlotIndex, SlotIndexes};
pub use values::{Value, ValueData, ValueRange, Values};
