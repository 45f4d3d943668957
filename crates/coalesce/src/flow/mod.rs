//! What each lane of each virtual register must hold, at every position.
//!
//! A live interval says that a copy reads all of its source. A coalescer needs to see through
//! that: the copy is about to go, and most copies of tuples carry some lanes that are overwritten
//! next or were never set. So this analysis treats copies as transparent, in four passes:
//!
//! 1. [`steps`] lists each instruction's accesses and finds the copies.
//! 2. [`needs`] finds the lanes that reach a real use.
//! 3. [`values`] numbers their contents, through copies and around loops.
//! 4. [`spans`] cuts each register's life into stretches in which neither changes.

mod needs;
mod spans;
mod steps;
mod values;

use std::sync::Arc;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use ralab_live::{CfgInfo, FlowCache, SlotIndex, SlotIndexes};
use ralab_mir::{Function, VReg};

pub(crate) use spans::{Span, Spans, Start};
pub(crate) use steps::{Access, Role, Step};
pub use steps::{CopyData, CopyId};
pub(crate) use values::{Content, Value, Values};

/// The result of the analysis.
pub(crate) struct Flow {
    pub info: Arc<CfgInfo>,
    pub slots: SlotIndexes,
    pub code: Code,
    pub live_ins: needs::LiveIns,
    pub values: Values,
    pub spans: Spans,
}

/// A function reduced to what it does to virtual registers.
#[derive(Default)]
pub(crate) struct Code {
    /// One for each slot number.
    pub steps: Vec<Step>,
    pub accesses: Vec<Access>,
    pub copies: PrimaryMap<CopyId, CopyData>,
    /// The most registers of its bank that an instruction which names a register needs at once.
    pub crowds: SecondaryMap<VReg, u8>,
}

impl Flow {
    /// Analyses a function. With `commute`, a copy that feeds the tie of a commutable instruction
    /// is treated as part of that instruction, so that either input can take the tie.
    pub fn compute(function: &Function, commute: bool, cache: &mut FlowCache) -> Flow {
        let info = cache.get(function);
        let (cfg, frequencies) = (info.cfg(), info.frequencies(function));
        let slots = SlotIndexes::compute(function);
        let mut code = steps::list(function, frequencies, commute);
        let live_ins = needs::solve(function, cfg, &slots, &mut code);
        let (values, entries) = values::number(function, cfg, &slots, &live_ins, &mut code);
        let spans = spans::cut(function, &slots, &code, &values, &live_ins, &entries);
        Flow { info, slots, code, live_ins, values, spans }
    }
}

impl Code {
    pub fn step(&self, at: SlotIndex) -> &Step {
        &self.steps[step_number(at)]
    }

    pub fn accesses(&self, step: &Step) -> &[Access] {
        &self.accesses[step.accesses()]
    }

    /// The step's read of a register, or with `is_def` its write.
    pub fn access(&self, at: SlotIndex, vreg: VReg, is_def: bool) -> Option<&Access> {
        self.accesses(self.step(at)).iter().find(|it| it.vreg == vreg && it.is_def == is_def)
    }
}

fn step_number(at: SlotIndex) -> usize {
    (at.number() / SlotIndex::SPACING) as usize
}

fn step_slot(number: usize) -> SlotIndex {
    SlotIndex::from_bits(number as u32 * SlotIndex::SPACING)
}

/// The numbers of a block's steps, without the one for its start.
fn steps_of(slots: &SlotIndexes, block: ralab_mir::Block) -> std::ops::Range<usize> {
    let segment = slots.block(block);
    step_number(segment.start) + 1..step_number(segment.end)
}
