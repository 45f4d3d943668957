//! Edits to the control-flow graph.
//!
//! Each first turns every fall-through into a jump, so that the layout does not matter, and ends
//! with [`tidy`], which takes the needless jumps out again.

use ralab_mir::{
    Block, BlockFlags, Edge, Function, Inst, InstData, Operand, Probability, SecondaryMap,
};
use ralab_target::{Opcode, OpcodeFlags};

/// Makes a block go to one of its successors alone.
pub fn keep_only_edge(function: &mut Function, from: Block, to: Block) -> Option<()> {
    if !function.layout.contains(&from) || function[to].flags.contains(BlockFlags::LANDING_PAD) {
        return None;
    }
    spell_out_jumps(function)?;
    drop_branches(function, from);
    function[from].successors = [Edge { to, probability: Probability::ONE }].into_iter().collect();
    append_jump(function, from, to)?;
    tidy(function)
}

/// Appends a block's only successor to it, if nothing else goes there.
pub fn absorb_successor(function: &mut Function, block: Block) -> Option<()> {
    let [Edge { to: next, .. }] = function[block].successors[..] else { return None };
    if function.predecessors()[next][..] != [block] || next == function.entry() || next == block {
        return None;
    }
    spell_out_jumps(function)?;
    drop_branches(function, block);
    let absorbed = std::mem::take(&mut function[next].insts);
    for &inst in &absorbed {
        if function[inst].opcode == Opcode::PHI {
            function[inst].opcode = Opcode::COPY;
            function[inst].operands.truncate(2);
        }
    }
    function[block].insts.extend(absorbed);
    function[block].successors = std::mem::take(&mut function[next].successors);
    for phi in function.insts.values_mut().filter(|data| data.opcode == Opcode::PHI) {
        let inputs = phi.operands.iter_mut().filter(|it| **it == Operand::Block(next));
        inputs.for_each(|input| *input = Operand::Block(block));
    }
    tidy(function)
}

/// Removes unreachable blocks, the PHI inputs and table entries of edges that are gone, and jumps
/// to the next block.
pub fn tidy(function: &mut Function) -> Option<()> {
    let mut is_reached = SecondaryMap::<Block, bool>::new();
    let mut pending = vec![function.entry()];
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut is_reached[block], true) {
            pending.extend(function.successors(block));
        }
    }
    function.layout.retain(|&block| is_reached[block]);
    prune_phis(function);
    prune_jump_tables(function, &is_reached);
    for at in 1..function.layout.len() {
        let (block, next) = (function.layout[at - 1], function.layout[at]);
        if function[block].insts.last().is_some_and(|&last| is_jump(function, last, next)) {
            function[block].insts.pop();
        }
    }
    Some(())
}

fn prune_phis(function: &mut Function) {
    let predecessors = function.predecessors();
    let phis: Vec<_> =
        function.code().filter(|&(_, it)| function[it].opcode == Opcode::PHI).collect();
    for (block, phi) in phis {
        let (result, inputs) = function[phi].operands.split_at(1);
        let is_edge =
            |pair: &&[Operand]| predecessors[block].iter().any(|&it| pair[1] == Operand::Block(it));
        function[phi].operands =
            result.iter().chain(inputs.chunks(2).filter(is_edge).flatten()).copied().collect();
    }
}

fn prune_jump_tables(function: &mut Function, is_reached: &SecondaryMap<Block, bool>) {
    let mut tables = std::mem::take(&mut function.jump_tables);
    tables.retain(|table| {
        let name = format!("%jump-table.{}", table.number);
        let mut operands = function.code().flat_map(|(_, inst)| &function[inst].operands);
        operands
            .any(|it| matches!(*it, Operand::Symbol(symbol) if function[symbol].ends_with(&name)))
    });
    tables.iter_mut().for_each(|table| table.blocks.retain(|&block| is_reached[block]));
    function.jump_tables = tables;
}

fn spell_out_jumps(function: &mut Function) -> Option<()> {
    for at in 1..function.layout.len() {
        let (block, next) = (function.layout[at - 1], function.layout[at]);
        let leads_there = |&inst: &Inst| {
            function[inst].operands.contains(&Operand::Block(next))
                && function.flags(inst).contains(OpcodeFlags::BRANCH)
                || function.flags(inst).contains(OpcodeFlags::INDIRECT)
        };
        let falls_through = function.successors(block).any(|to| to == next)
            && !function[next].flags.contains(BlockFlags::LANDING_PAD)
            && (function.may_fall_through(block) || !function[block].insts.iter().any(leads_there));
        if falls_through {
            append_jump(function, block, next)?;
        }
    }
    Some(())
}

fn drop_branches(function: &mut Function, block: Block) {
    let mut insts = function[block].insts[..function.first_terminator(block)].to_vec();
    insts.retain(|&inst| function[inst].opcode != Opcode::INLINEASM_BR);
    function[block].insts = insts;
}

fn jump(function: &Function, to: Block) -> Option<InstData> {
    let target = function.target();
    Some(InstData::from_template(target, target.jump()?, |_| Operand::Block(to)))
}

fn append_jump(function: &mut Function, block: Block, to: Block) -> Option<()> {
    function.append(block, jump(function, to)?);
    Some(())
}

fn is_jump(function: &Function, inst: Inst, to: Block) -> bool {
    let data = &function[inst];
    jump(function, to).is_some_and(|it| it.opcode == data.opcode && it.operands == data.operands)
}
