//! The choices of `split` that are matters of taste.

use crate::{Problem, Value};

/// Spill weights, priorities and eviction. Each method has the default's behaviour unless it is
/// replaced.
pub trait Policy: Send + Sync {
    /// How much a value deserves a register. By default, its spill cost for each point that it
    /// would keep the register from others.
    fn weight(&self, value: Value<'_>) -> f64 {
        // Without this, the shortest ranges would outweigh everything.
        const BIAS: f64 = 50.0;
        value.spill_cost() / (f64::from(value.length()) + BIAS)
    }

    /// Values with higher priority choose their registers first. By default tuples go first, then
    /// values that cross blocks, longest first, then those within a block in order of their start,
    /// which colours a block with the fewest registers.
    fn priority(&self, problem: &Problem<'_>, value: Value<'_>) -> u64 {
        let (extent, timeline) = (value.extent(), problem.timeline());
        let is_local = extent.end <= timeline.block(timeline.block_at(extent.start)).end;
        let width = problem.target().elements(value.class()).len() as u64;
        let rank = if is_local && !value.crosses_call() {
            u32::MAX / 2 - extent.start.0
        } else {
            u32::MAX / 2 + value.length()
        };
        width << 32 | u64::from(rank)
    }

    /// What it costs for `value` to evict all of `victims` from a register, or `None` if it may
    /// not. By default they must all be lighter, and the heaviest counts.
    fn eviction_cost(&self, value: Value<'_>, victims: &[Value<'_>]) -> Option<f64> {
        let heaviest = victims.iter().map(|&victim| self.weight(victim)).fold(0.0, f64::max);
        (heaviest < self.weight(value)).then_some(heaviest)
    }
}

/// The policy that `split` has unless it is given another.
pub struct DefaultPolicy;

impl Policy for DefaultPolicy {}
