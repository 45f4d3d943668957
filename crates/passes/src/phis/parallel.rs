//! Orders a parallel copy.
//!
//! A move can be made once no other move reads its destination. When none can, the rest are
//! cycles, and one destination is saved in a fresh register. So a cycle of `n` takes `n + 1`.

use ralab_mir::{Function, InstData, Reg, RegOperand};
use rustc_hash::FxHashMap;

use crate::edit::transfer;

/// One of the moves of a parallel copy. No two have the same destination.
#[derive(Clone, Copy)]
pub(super) struct PhiMove {
    pub to: Reg,
    pub from: RegOperand,
}

impl PhiMove {
    /// The other register that it needs intact.
    fn needs(&self) -> Option<Reg> {
        (self.from.is_read() && self.from.reg != self.to).then_some(self.from.reg)
    }
}

/// Copies that, one after the other, do what the moves do at once.
pub(super) fn in_sequence(function: &mut Function, mut moves: Vec<PhiMove>) -> Vec<InstData> {
    moves.retain(|it| it.from.is_undef() || !it.from.same_place(&RegOperand::read(it.to)));
    let writer: FxHashMap<_, _> = moves.iter().enumerate().map(|(at, it)| (it.to, at)).collect();
    // For each move, the one that would overwrite its source.
    let blocks: Vec<_> = moves.iter().map(|it| writer.get(&it.needs()?).copied()).collect();
    let mut readers = vec![0; moves.len()];
    blocks.iter().flatten().for_each(|&blocked| readers[blocked] += 1);

    let mut copies = Vec::with_capacity(moves.len());
    let mut is_made = vec![false; moves.len()];
    // Making a move may free the one that it blocked, so each chain is followed at once.
    for first in 0..moves.len() {
        let mut next = Some(first);
        while let Some(at) = next.filter(|&at| readers[at] == 0 && !is_made[at]) {
            copies.push(transfer(RegOperand::write(moves[at].to), &moves[at].from));
            is_made[at] = true;
            next = blocks[at].inspect(|&blocked| readers[blocked] -= 1);
        }
    }
    // What is left is cycles.
    for first in 0..moves.len() {
        if is_made[first] {
            continue;
        }
        let original = RegOperand::read(moves[first].to);
        let class = function.operand_class(&original).expect("a PHI's result is virtual");
        let saved = function.add_vreg(class);
        copies.push(InstData::copy(RegOperand::write(saved), original));
        let mut at = first;
        while !std::mem::replace(&mut is_made[at], true) {
            let PhiMove { to, mut from } = moves[at];
            at = blocks[at].expect("every move that is left is on a cycle");
            if at == first {
                from.reg = saved.into();
            }
            copies.push(transfer(RegOperand::write(to), &from));
        }
    }
    copies
}
