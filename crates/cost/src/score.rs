//! The default model.

use ralab_mir::{Function, Inst};
use ralab_target::{Class, OpcodeFlags, PReg};

use crate::{ClassPrices, CostModel};

/// The prices of LLVM's `RegAllocScore`, on every target alike, with frequencies as weights. It adds
/// three things that LLVM leaves out and the processor runs: the saving of callee-saved registers,
/// the jumps of new blocks, and rematerialised addresses.
#[derive(Clone, Copy, Debug, Default)]
pub struct RegAllocScore;

impl RegAllocScore {
    /// A move, or a rematerialised instruction that is as cheap as one.
    pub const MOVE: f64 = 0.2;
    /// Any other rematerialised instruction.
    pub const REMAT: f64 = 1.0;
    /// A store to a spill slot.
    pub const SPILL: f64 = 1.0;
    /// A load from a spill slot.
    pub const RELOAD: f64 = 4.0;
    /// A callee-saved register: one spill and one reload.
    pub const SAVED: f64 = Self::SPILL + Self::RELOAD;
    /// The jump of a new block, which block placement can often remove.
    pub const JUMP: f64 = 0.1;
}

impl CostModel for RegAllocScore {
    fn class(&self, _: &Function, _: Class) -> ClassPrices {
        ClassPrices { copy: Self::MOVE, spill: Self::SPILL, reload: Self::RELOAD }
    }

    fn remat(&self, function: &Function, inst: Inst) -> f64 {
        if function.flags(inst).contains(OpcodeFlags::CHEAP) { Self::MOVE } else { Self::REMAT }
    }

    fn derived_remat(&self, _: &Function, _: Inst) -> f64 {
        Self::MOVE
    }

    fn callee_saved(&self, _: &Function, _: PReg) -> f64 {
        Self::SAVED
    }

    fn jump(&self, _: &Function) -> f64 {
        Self::JUMP
    }
}
