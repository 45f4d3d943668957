//! What an allocator's choices cost.
//!
//! A [`CostModel`] gives each piece of code a *price*, and each block and edge a *weight*. The cost
//! of a function is the sum over its code of price times weight, plus a price for each
//! callee-saved register that it writes. In a model of time the weights are frequencies; in a model
//! of size they are all 1, and the prices are bytes.
//!
//! Allocators aim at a model, and `ralab-measure` judges what they make. The two are kept apart so
//! that a better model cannot move the measure. This crate must never depend on that one, nor on
//! an allocator.
//!
//! It is internal to ralab: the stable interface is that of the crate `ralab`.

mod score;
mod total;

use std::fmt::Debug;
use std::panic::RefUnwindSafe;

use ralab_mir::{Block, Function, Inst};
use ralab_target::{Class, Opcode, PReg};
pub use score::RegAllocScore;
pub use total::Total;

/// Prices and weights. All are finite and none is negative, which the minimum cuts rely on.
///
/// An allocator asks once for each block, class, register or operand of a function and keeps the
/// answers, so a method may be slow.
pub trait CostModel: Debug + Send + Sync + RefUnwindSafe {
    /// The weight of code in a block that runs `frequency` times for each call of the function.
    fn block_weight(&self, _function: &Function, _block: Block, frequency: f64) -> f64 {
        frequency
    }

    /// The weight of code on an edge that is taken `frequency` times.
    fn edge_weight(&self, _function: &Function, _from: Block, _to: Block, frequency: f64) -> f64 {
        frequency
    }

    /// The prices of moving, spilling and reloading one register of a class.
    fn class(&self, function: &Function, class: Class) -> ClassPrices;

    /// The price of an instruction that can be rematerialised, wherever it runs.
    fn remat(&self, function: &Function, inst: Inst) -> f64;

    /// The price of rematerialising an instruction that has a register input, such as the address
    /// of a field.
    fn derived_remat(&self, function: &Function, inst: Inst) -> f64;

    /// What an instruction costs more in its memory form `folded` than in its register form. The
    /// spill and reload that the fold replaces would cost `unfolded`.
    fn fold(&self, _function: &Function, _folded: Opcode, unfolded: f64) -> f64 {
        unfolded
    }

    /// What an operand costs more in this register than in the cheapest, as when it needs a prefix
    /// or rules out a short encoding. `None` if the model treats all registers alike.
    fn operand(&self, _function: &Function, _reg: PReg) -> Option<f64> {
        None
    }

    /// The price of saving and restoring a callee-saved register. No weight applies to it.
    fn callee_saved(&self, function: &Function, reg: PReg) -> f64;

    /// The price of the jump that a new block on an edge needs.
    fn jump(&self, function: &Function) -> f64;
}

/// Prices for one register. A tuple pays for each of its registers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClassPrices {
    /// One machine move.
    pub copy: f64,
    /// A store to a spill slot.
    pub spill: f64,
    /// A load from a spill slot.
    pub reload: f64,
}
