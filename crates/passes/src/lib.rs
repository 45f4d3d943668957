//! What happens to a function before it is coalesced.
//!
//! [`lower`] takes it from SSA form to [`Stage::Virtual`]: it eliminates PHIs by a
//! [`PhiStrategy`], gives tied operands one register, and expands the instructions that assemble
//! tuples. The optional [`passes`] then work at that stage.
//!
//! This crate must never depend on a coalescer, an allocator or the checker, except in its tests.
//!
//! It is internal to ralab: the stable interface is that of the crate `ralab`.

mod copy_prop;
mod dag;
mod edit;
mod liveness;
mod phis;
mod schedule;
mod two_address;

use ralab_live::FlowCache;
use ralab_mir::{Function, Inst, Stage};

pub use copy_prop::propagate_copies;
pub use dag::{Dag, DagBuilder, Dependence, Link, Node};
pub use phis::{PhiStrategy, settle_edges};
pub use schedule::schedule;

/// Does whatever remains to bring a function to [`Stage::Virtual`]. After coalescing, the caller
/// calls [`settle_edges`]. On an error the function is right, but only
/// partly lowered.
pub fn lower(function: &mut Function, strategy: PhiStrategy) -> Result<(), LowerError> {
    lower_with(function, strategy, &mut FlowCache::default())
}

/// [`lower`], with the analyses of the control-flow graph that other steps share.
pub fn lower_with(
    function: &mut Function,
    strategy: PhiStrategy,
    cache: &mut FlowCache,
) -> Result<(), LowerError> {
    let stage = function.stage();
    if stage == Stage::Phis {
        phis::eliminate_phis(function, strategy, cache)?;
    }
    if stage < Stage::Virtual {
        two_address::lower_two_address(function, cache)?;
    }
    Ok(())
}

/// An optional pass over a function at [`Stage::Virtual`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Pass {
    /// Its name on the command line and in experiments.
    pub name: &'static str,
    /// What it does, in a line.
    pub summary: &'static str,
    /// Runs it.
    pub run: fn(&mut Function),
}

/// The optional passes.
pub fn passes() -> &'static [Pass] {
    &[
        Pass {
            name: "copy-prop",
            summary: "Propagates copies by lane, and folds negation and absolute value into readers",
            run: propagate_copies,
        },
        Pass {
            name: "schedule",
            summary: "Reorders each block to lower register pressure and free copies",
            run: schedule,
        },
    ]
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
