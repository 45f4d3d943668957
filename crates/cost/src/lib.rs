//! What an allocator's choices cost.
//!
//! A [`CostModel`] gives each piece of code a [`Price`], which has a term for each time that it
//! runs and a term for being there at all. The cost of a function is the sum of its prices at
//! their blocks' frequencies. [`RegAllocScore`] is LLVM's score, the same on every target.
//! [`MachineModel`] weighs running time and bytes from a target's own figures.
//!
//! Allocators aim at a model, and `ralab-measure` judges what they make. The two are kept apart so
//! that a better model cannot move the measure. This crate must never depend on that one, nor on
//! an allocator.
//!
//! It is internal to ralab: the stable interface is that of the crate `ralab`.

mod gpu;
mod machine;
mod score;
mod table;
mod total;

use std::ops::{Add, Mul};
use std::panic::{RefUnwindSafe, UnwindSafe};

pub use gpu::GpuModel;
pub use machine::{Aim, Emphasis, MachineModel};
use ralab_mir::{Function, Inst};
use ralab_target::{Class, PReg};
pub use score::RegAllocScore;
pub use total::Total;

/// The prices in one function. All are finite and none is negative, which the minimum cuts rely on.
///
/// An allocator asks once for each class, register or instruction, and keeps the answers. The
/// bounds are the auto traits of the public `Problem`, which owns a model.
pub trait CostModel: Send + Sync + UnwindSafe + RefUnwindSafe {
    /// The prices of moving, spilling and reloading one register of a class.
    fn class(&self, class: Class) -> ClassPrices;

    /// The price of an instruction that can be rematerialised, wherever it runs.
    fn remat(&self, function: &Function, inst: Inst) -> Price;

    /// The price of rematerialising an instruction that has a register input, such as the address
    /// of a field.
    fn derived_remat(&self) -> Price;

    /// What an instruction costs more with a spill slot for an operand than with a register. The
    /// spill and the reload that the fold replaces would cost `unfolded`.
    fn fold(&self, _loads: bool, _stores: bool, unfolded: Price) -> Price {
        unfolded
    }

    /// The price of saving and restoring a callee-saved register.
    fn callee_saved(&self, reg: PReg) -> Price;

    /// The price of the jump that a new block on an edge needs.
    fn jump(&self) -> Price;

    /// What the first spill slot adds to the prologue and the epilogues.
    fn first_slot(&self) -> Price {
        Price::FREE
    }

    /// Whether the prologue is priced where LLVM's shrink-wrapping will put it. If not, it runs on
    /// every call.
    fn follows_shrink_wrapping(&self) -> bool {
        false
    }

    /// What a reload costs more, each time, if a loop carries its value from one trip to the next.
    /// The store and the reload then lie on the loop's critical path.
    fn loop_carried_reload(&self) -> f64 {
        0.0
    }

    /// For each register, whether short encodings can name it: whether it needs no REX prefix on
    /// x86-64, or fits RISC-V's compressed forms. Empty if all registers are alike.
    fn short_registers(&self) -> &'static [bool] {
        &[]
    }

    /// What a GPU's instruction costs more if an operand is not in the one register that its short
    /// encoding implies.
    fn fixed_operand(&self) -> Price {
        Price::FREE
    }

    /// What the right registers would save in an instruction's encoding.
    fn short_form(&self, _function: &Function, _inst: Inst) -> ShortForm {
        ShortForm::default()
    }
}

/// What a piece of code costs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Price {
    /// For each time that it runs.
    pub per_run: f64,
    /// For being there.
    pub once: f64,
}

impl Price {
    /// Nothing.
    pub const FREE: Price = Price::per_run(0.0);

    /// A price that has no term for size.
    pub const fn per_run(per_run: f64) -> Price {
        Price { per_run, once: 0.0 }
    }

    /// The cost in a block that runs this many times for each call of the function.
    #[inline]
    pub fn at(self, frequency: f64) -> f64 {
        self.per_run * frequency + self.once
    }
}

impl Add for Price {
    type Output = Price;

    #[inline]
    fn add(self, other: Price) -> Price {
        Price { per_run: self.per_run + other.per_run, once: self.once + other.once }
    }
}

impl Mul<f64> for Price {
    type Output = Price;

    #[inline]
    fn mul(self, count: f64) -> Price {
        Price { per_run: self.per_run * count, once: self.once * count }
    }
}

/// Prices for one register. A tuple pays for each of its registers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClassPrices {
    /// One machine move.
    pub copy: Price,
    /// A store to a spill slot.
    pub spill: Price,
    /// A load from a spill slot.
    pub reload: Price,
}

/// What an instruction's shorter encodings save.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ShortForm {
    /// If all its operands are in [short registers](CostModel::short_registers).
    pub in_short_registers: f64,
    /// If its result takes the register of its first input.
    pub in_place: f64,
    /// Whether the register of the second input will do for that too.
    pub commutes: bool,
}
