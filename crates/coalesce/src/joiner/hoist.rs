//! Hoisting a copy that is redundant on the hotter way into its block, as LLVM's
//! `removePartialRedundancy` does:
//!
//! ```text
//! cold:  ...              cold:  A = COPY B
//! loop:  A = COPY B       loop:  ...
//!        ...                     B = COPY A
//!        B = COPY A
//! ```
//!
//! It works on the rewritten code, where the webs have their final names.

use ralab_live::Cfg;
use ralab_mir::{Block, Function, Inst, Reg, RegOperand};

use crate::scan::{self, HORIZON};

/// Returns the copies that it moved, each with its new block.
pub(super) fn hoist(function: &mut Function, cfg: &Cfg) -> Vec<(Inst, Block)> {
    let mut moved = Vec::new();
    // The entry has one more way in, on which no code can be put.
    for at in 1..function.layout.len() {
        let block = function.layout[at];
        let &[first, second] = cfg.predecessors(block) else { continue };
        let mut position = 0;
        while position < function[block].insts.len().min(HORIZON) {
            let target = |[back, other]: [Block; 2]| {
                can_hoist(function, block, position, back, other).then_some(other)
            };
            let Some(other) = target([first, second]).or_else(|| target([second, first])) else {
                position += 1;
                continue;
            };
            // This looks at the whole function, so it waits until there is something to move.
            if moved.is_empty() && scan::changes_ambient_registers(function) {
                return moved;
            }
            let (inst, end) =
                (function[block].insts.remove(position), function.first_terminator(other));
            function[other].insts.insert(end, inst);
            moved.push((inst, other));
        }
    }
    moved
}

/// Whether the instruction at a position is a copy that `back` has undone just before, and that
/// can go to the end of `other`.
fn can_hoist(
    function: &Function,
    block: Block,
    position: usize,
    back: Block,
    other: Block,
) -> bool {
    let insts = &function[block].insts;
    let Some((a, b)) = whole_copy(function, insts[position]) else { return false };
    let is_obstacle = |&inst: &Inst| {
        let conflicts = |it: &RegOperand| it.reg == a || it.reg == b && it.is_def();
        function[inst].mask().is_some() || function[inst].regs().any(conflicts)
    };
    let settles = |&&inst: &&Inst| {
        function[inst].mask().is_some()
            || function[inst].defs().any(|it| it.reg == a || it.reg == b)
    };
    let mut last_writes = function[back].insts.iter().rev().take(HORIZON).filter(settles);
    function[block].flags.is_ordinary()
        && other != block
        && function.successors(other).len() == 1
        && last_writes.next().is_some_and(|&inst| whole_copy(function, inst) == Some((b, a)))
        && !insts[..position].iter().any(is_obstacle)
        && !function[other].insts[function.first_terminator(other)..].iter().any(is_obstacle)
}

/// The destination and source of a copy of one whole virtual register to another of its width.
fn whole_copy(function: &Function, inst: Inst) -> Option<(Reg, Reg)> {
    let (to, from) = function[inst].as_copy()?;
    let is_whole = |it: &RegOperand| it.vreg().is_some() && it.subreg.is_whole() && !it.is_undef();
    let bank =
        |it: &RegOperand| function.operand_class(it).map(|it| function.target().class(it).bank);
    let is_plain =
        function[inst].operands.len() == 2 && !function[inst].bundled && to.reg != from.reg;
    (is_plain
        && is_whole(&to)
        && is_whole(&from)
        && function.lanes(&to) == function.lanes(&from)
        && bank(&to) == bank(&from))
    .then_some((to.reg, from.reg))
}
