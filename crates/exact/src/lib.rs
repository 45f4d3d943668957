//! Solver-backed strategies. Each finds the optimum of a stated model, or else, when its budget of
//! work runs out, its best solution and a lower bound.
//!
//! It is internal to ralab: the stable interface is that of the crate `ralab`.

mod coalescing;
mod spilling;

pub use coalescing::ExactCoalescer;
pub use spilling::ExactAllocator;
