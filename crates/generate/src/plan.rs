//! Control-flow graphs, before they have any code.
//!
//! Blocks are numbered in layout order. Nothing enters block 0, and a block with one predecessor
//! comes after it.

use fastrand::Rng;

use crate::control::Control;
use crate::{Shape, chance, pick};

/// How a block ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Return,
    Jump,
    /// To the first successor on a condition, and else to the second.
    Branch,
    /// Through a jump table.
    Switch,
    ComputedGoto,
    /// A call that unwinds to the first successor or returns to the second.
    Invoke,
    /// An `asm goto` that leaves for the first successor or goes on to the second.
    AsmGoto,
}

pub struct Node {
    pub exit: Exit,
    /// Each successor with its weight.
    pub edges: Vec<(usize, u32)>,
}

#[derive(Default)]
pub struct Plan {
    pub nodes: Vec<Node>,
}

impl Plan {
    /// Adds a block at the end.
    pub fn push(&mut self, exit: Exit, edges: &[(usize, u32)]) {
        self.nodes.push(Node { exit, edges: edges.to_vec() });
    }

    /// The number of the next block to be added.
    pub fn next(&self) -> usize {
        self.nodes.len()
    }

    /// A run of blocks with nested loops and forward edges, then perhaps a landing pad and an
    /// unreachable block.
    pub fn random(rng: &mut Rng, shape: &Shape, control: &Control) -> Plan {
        let count = rng.usize(1..=shape.blocks.max(1));
        let (last, pad) = (count - 1, count);
        let loops = nested_loops(rng, count);
        let irreducible = shape.irreducible && chance(rng, 40);
        let unsplittable = shape.unsplittable && chance(rng, 35);
        let may_invoke = unsplittable && shape.calls && control.call.is_some();
        let may_enter = |from, to| {
            irreducible
                || loops.iter().all(|&(head, latch)| from >= head || to <= head || to > latch)
        };
        let mut plan = Plan::default();
        let mut is_entered = vec![false; count + 1];
        for at in 0..last {
            let next = (at + 1, rng.u32(1..=8));
            let mut far: Vec<_> =
                (at + 2..count.min(at + 9)).filter(|&to| may_enter(at, to)).collect();
            rng.shuffle(&mut far);
            let mut far: Vec<_> = far.into_iter().take(3).map(|to| (to, rng.u32(1..=8))).collect();
            let back = loops.iter().find(|it| it.1 == at).map(|it| (it.0, rng.u32(4..=60)));
            match (back, far.first().copied(), rng.u32(..20)) {
                (Some(back), ..) => plan.push(Exit::Branch, &[back, next]),
                (_, _, 0..=4) if may_invoke => plan.push(Exit::Invoke, &[(pad, 1), next]),
                (_, Some(far), 5..=7) if unsplittable => plan.push(Exit::AsmGoto, &[far, next]),
                (_, Some(_), 8..=10) if control.indirect.is_some() => {
                    far.push(next);
                    plan.push(if unsplittable { Exit::ComputedGoto } else { Exit::Switch }, &far);
                }
                (_, Some(far), 11..=15) if is_entered[at + 1] && control.can_jump => {
                    plan.push(Exit::Jump, &[far]);
                }
                (_, _, 16) if is_entered[at + 1] => plan.push(Exit::Return, &[]),
                (_, Some(far), 17) if control.can_jump => plan.push(Exit::Branch, &[next, far]),
                (_, Some(far), ..=18) => plan.push(Exit::Branch, &[far, next]),
                _ => plan.push(Exit::Jump, &[next]),
            }
            plan.nodes[at].edges.iter().for_each(|edge| is_entered[edge.0] = true);
        }
        plan.push(Exit::Return, &[]);

        let anywhere: Vec<_> = (1..count).filter(|_| control.can_jump).collect();
        if is_entered[pad] {
            let skipped = if irreducible { 0 } else { anywhere.len().saturating_sub(1) };
            plan.push_stray(rng, &anywhere[skipped..]);
        }
        if shape.unreachable && chance(rng, 12) {
            plan.push_stray(rng, &anywhere);
        }
        plan
    }

    /// Adds a block that jumps to one of `targets`, or returns.
    fn push_stray(&mut self, rng: &mut Rng, targets: &[usize]) {
        if targets.is_empty() || chance(rng, 25) {
            self.push(Exit::Return, &[]);
        } else {
            self.push(Exit::Jump, &[(pick(rng, targets), 1)]);
        }
    }
}

/// Ranges of blocks from a head to a latch. They nest, and leave out the first and last blocks.
fn nested_loops(rng: &mut Rng, count: usize) -> Vec<(usize, usize)> {
    let (mut loops, mut open) = (Vec::new(), Vec::new());
    for at in 1..count.saturating_sub(1) {
        if open.len() < 4 && chance(rng, 40) {
            open.push(at);
        }
        if at + open.len() + 1 >= count || chance(rng, 35) {
            loops.extend(open.pop().map(|head| (head, at)));
        }
    }
    loops
}
