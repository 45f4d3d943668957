//! The cost model's answers for the registers of one function.

use ralab_cost::CostModel;
use ralab_mir::{EntityRef, Function};
use ralab_target::PReg;

/// The prices that belong to no one value. The others are in each [`Value`](crate::Value), and
/// the weights of blocks and edges are in the [`Timeline`](crate::Timeline).
pub(crate) struct RegisterPrices {
    /// For each of the machine's callee-saved registers, in its order.
    pub callee_saved: Vec<f64>,
    /// For each register, what an operand costs in it. Empty if all registers are alike.
    operands: Vec<f64>,
}

impl RegisterPrices {
    pub fn new(function: &Function, model: &dyn CostModel) -> RegisterPrices {
        let saved = function.machine.callee_saved().iter();
        let operands = function.target().registers().map(|reg| model.operand(function, reg));
        RegisterPrices {
            callee_saved: saved.map(|&reg| model.callee_saved(function, reg)).collect(),
            operands: operands.collect::<Option<_>>().unwrap_or_default(),
        }
    }

    #[inline]
    pub fn operand(&self, reg: PReg) -> f64 {
        self.operands.get(reg.index()).copied().unwrap_or(0.0)
    }
}
