//! Solver-backed strategies. Each finds the optimum of a stated model, or else, when its budget of
//! work runs out, its best solution and a lower bound.

mod coalescing;
mod spilling;

pub use coalescing::ExactCoalescer;
pub use spilling::ExactAllocator;
