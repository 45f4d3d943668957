//! The changes that allocate a function, and how they are made.
//!
//! A [`Problem`](crate::Problem) borrows its function. So the rewriter only lists its changes, and
//! they are applied once the problem is gone, to the function itself and not to a copy.

use ralab_mir::{Block, Function, Inst, InstData, RegOperand, SlotAccess};
use ralab_target::{PReg, SpillForm};

use super::{flags, live_ins, stack_maps, tidy};
use crate::Options;
use crate::problem::EdgePlace;

#[derive(Default)]
pub(crate) struct Edits {
    pub(super) renames: Vec<Rename>,
    /// Instructions that take another form and keep their index.
    pub(super) replaced: Vec<(Inst, InstData)>,
    /// The slots that stack maps record.
    pub(super) recorded: Vec<(Inst, SlotAccess)>,
    /// New instructions, numbered on from the function's last.
    pub(super) added: Vec<InstData>,
    /// New spill slots, numbered on from the function's last stack object.
    pub(super) slots: Vec<&'static SpillForm>,
    /// The instructions of all blocks, in layout order.
    pub(super) code: Vec<Inst>,
    /// Where each block of the layout ends in `code`.
    pub(super) block_ends: Vec<usize>,
    /// Registers that are live into blocks, after any edge code.
    pub(super) live_ins: Vec<(Block, PReg)>,
    pub(super) edges: Vec<EdgeCode>,
}

/// A new register operand for an instruction.
#[derive(Clone, Copy)]
pub(super) struct Rename {
    pub inst: Inst,
    /// The operand that it replaces. With none, it is added at the end.
    pub position: Option<u32>,
    pub operand: RegOperand,
}

impl Rename {
    pub fn apply(self, data: &mut InstData) {
        match self.position {
            Some(at) => data.operands[at as usize] = self.operand.into(),
            None => data.operands.push(self.operand.into()),
        }
    }
}

/// The code that runs on the way from one block to another.
pub(super) struct EdgeCode {
    pub from: Block,
    pub to: Block,
    pub place: EdgePlace,
    pub code: Vec<Inst>,
}

impl Edits {
    /// Makes the changes to the function that they were worked out for.
    pub fn apply(self, function: &mut Function, options: &Options) {
        let (first_added, first_slot) = (function.insts.len(), function.stack.len());
        for form in self.slots {
            function.add_spill_slot(form);
        }
        for rename in self.renames {
            rename.apply(&mut function[rename.inst]);
        }
        for (inst, data) in self.replaced {
            function[inst] = data;
        }
        for (inst, access) in self.recorded {
            stack_maps::add_memory_operand(function, inst, access);
        }
        for data in self.added {
            function.insts.push(data);
        }
        let mut start = 0;
        for (&block, end) in function.layout.iter().zip(self.block_ends) {
            let insts = &mut function.blocks[block].insts;
            insts.clear();
            insts.extend_from_slice(&self.code[start..end]);
            start = end;
        }
        live_ins::add(function, &self.live_ins);
        insert_edge_code(function, self.edges);
        if options.remove_redundant {
            tidy::remove_redundant(function, first_slot);
        }
        flags::set(function, first_added, first_slot, options.remove_redundant);
        for (_, vreg) in &mut function.live_ins {
            vreg.take_if(|&mut vreg| options.allocates(function.vregs[vreg].class));
        }
    }
}

fn insert_edge_code(function: &mut Function, edges: Vec<EdgeCode>) {
    let mut to_split = Vec::new();
    for edge in edges {
        match edge.place {
            EdgePlace::Source => {
                let at = function.first_terminator(edge.from);
                function[edge.from].insts.splice(at..at, edge.code);
            }
            EdgePlace::Target => prepend(function, edge.to, edge.code),
            EdgePlace::Split => to_split.push(edge),
            EdgePlace::Nowhere => unreachable!("no transfer is planned without a place"),
        }
    }
    if to_split.is_empty() {
        return;
    }
    let ends: Vec<_> = to_split.iter().map(|edge| (edge.from, edge.to)).collect();
    for (middle, edge) in function.split_edges(&ends).into_iter().zip(to_split) {
        function[middle].live_ins = function[edge.to].live_ins.clone();
        prepend(function, middle, edge.code);
    }
}

fn prepend(function: &mut Function, block: Block, code: Vec<Inst>) {
    live_ins::step_back(function, block, &code);
    let at = function.first_insertion_point(block);
    function[block].insts.splice(at..at, code);
}
