//! What happens to a function before it is coalesced.
//!
//! [`lower`] takes it from SSA form to [`Stage::Virtual`]: it eliminates PHIs by a
//! [`PhiStrategy`], gives tied operands one register, and expands the instructions that assemble
//! tuples.
//!
//! This crate must never depend on a coalescer, an allocator or the checker, except in its tests.

mod edit;
mod liveness;
mod phis;
mod two_address;

use ralab_mir::{Function, Inst, Stage};

pub use phis::{PendingEdges, PhiStrategy, eliminate_phis};
pub use two_address::lower_two_address;

/// Does whatever remains to bring a function to [`Stage::Virtual`]. After coalescing, the caller
/// [`settle`](PendingEdges::settle)s the result. On an error the function is right, but only
/// partly lowered.
pub fn lower(function: &mut Function, strategy: PhiStrategy) -> Result<PendingEdges, LowerError> {
    let stage = function.stage();
    let mut pending = PendingEdges::default();
    if stage == Stage::Phis {
        pending = eliminate_phis(function, strategy)?;
    }
    if stage < Stage::Virtual {
        lower_two_address(function)?;
    }
    Ok(pending)
}

/// An instruction that cannot be lowered.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot lower `{instruction}`: {cause}")]
#[non_exhaustive]
pub struct LowerError {
    /// The line that the instruction was read from, or 0.
    pub line: u32,
    /// The instruction.
    pub instruction: String,
    /// What is in the way.
    pub cause: &'static str,
}

impl LowerError {
    fn new(function: &Function, inst: Inst, cause: &'static str) -> LowerError {
        let instruction = function.display_inst(inst).to_string();
        LowerError { line: function[inst].line, instruction, cause }
    }
}
