//! What is live where: control-flow facts, slot indexes, live intervals, values and pressure.
//!
//! There is one engine. `accesses` lists the reads and writes of registers, `solver` turns those of
//! any group of lanes into segments, and `numberer` gives the segments their values. Intervals of
//! virtual and of physical registers, the SSA view, the coalescer's view through copies and the
//! connected components of a range are all made by these three, in [`SlotIndex`]es.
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

mod accesses;
mod cache;
mod cfg;
mod dominators;
mod fixed;
mod frequencies;
mod graph;
mod intervals;
mod loops;
mod notation;
mod numberer;
mod origins;
mod pressure;
mod regions;
mod segment;
mod slots;
mod solver;
mod ssa;
mod through_copies;
mod units;
mod values;
mod walk;
mod worklist;

#[doc(hidden)]
pub use accesses::{Accesses, RegAccess};
#[doc(hidden)]
pub use cache::{CfgInfo, FlowCache};
pub use cfg::Cfg;
pub use dominators::Dominators;
pub use fixed::FixedIntervals;
pub use frequencies::Frequencies;
#[doc(hidden)]
pub use intervals::overlay;
pub use intervals::{LiveIntervals, Precision, Subrange};
pub use loops::{Loop, Loops};
#[doc(hidden)]
pub use notation::print_intervals;
pub use origins::{Interference, Origin, Origins};
pub use pressure::Pressure;
pub use segment::{Segment, covers, overlaps, union};
pub use slots::{NumberingError, Slot, SlotIndex, SlotIndexes};
#[doc(hidden)]
pub use ssa::connected_components;
#[doc(hidden)]
pub use through_copies::{
    DefKind, LaneNumbers, LiveValues, SegmentStart, ValueDef, ValueNumber, ValueNumbers,
    ValueSegment, ValueSegments,
};
#[doc(hidden)]
pub use units::LiveUnits;
pub use values::{Value, ValueData, ValueRange, Values};
