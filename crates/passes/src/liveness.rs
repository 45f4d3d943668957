//! The analyses that most passes start from.

use std::sync::Arc;

use ralab_live::{CfgInfo, FlowCache, LiveIntervals, Precision, SlotIndex, SlotIndexes};
use ralab_mir::{Block, Function, RegOperand};

pub(crate) struct Liveness {
    pub info: Arc<CfgInfo>,
    pub slots: SlotIndexes,
    pub intervals: LiveIntervals,
}

impl Liveness {
    pub fn compute(function: &Function, cache: &mut FlowCache) -> Liveness {
        let (info, slots) = (cache.get(function), SlotIndexes::compute(function));
        let intervals = LiveIntervals::compute(function, info.cfg(), &slots, Precision::Lanes);
        Liveness { info, slots, intervals }
    }

    /// Whether a lane that the operand names is live. A physical register is taken to be.
    pub fn is_live(&self, function: &Function, operand: &RegOperand, at: SlotIndex) -> bool {
        let is_live = |vreg| self.intervals.live_lanes(vreg, at).overlaps(function.lanes(operand));
        operand.vreg().is_none_or(is_live)
    }

    /// The moment before the instruction at a position of a block, or the block's last.
    pub fn before(&self, function: &Function, block: Block, position: usize) -> SlotIndex {
        match function[block].insts.get(position) {
            Some(&inst) => self.slots.inst(inst),
            None => self.slots.block(block).end.previous(),
        }
    }
}
