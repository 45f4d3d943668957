//! Graph colouring, after Chaitin, "Register Allocation and Spilling via Graph Coloring" (1982),
//! and Briggs, Cooper and Torczon, "Improvements to Graph Coloring Register Allocation" (1994).
//!
//! Nodes that are sure to get a colour are removed from the interference graph. When none is
//! left, the node with the least spill cost for its degree is removed too, optimistically. Nodes
//! are then coloured in reverse, biased towards the colours of their copies. A value that gets no
//! colour is spilled everywhere: it becomes one tiny node for each operand, and all starts again.
//!
//! Departures from the papers:
//!
//! * Coalescing is a pass of its own, so there is none here.
//! * Classes may overlap. A neighbour counts as the most registers that it can take from a node,
//!   after Smith, Ramsey and Holloway, "A Generalized Algorithm for Graph-Coloring Register
//!   Allocation" (2004), without their class tree.
//! * Spill costs are weighted by block frequency, not by a power of the loop depth. Biased colouring
//!   has no lookahead.
//! * Physical registers are not nodes. They take colours away from the nodes that they meet.
//! * Spill code is the shared spiller's, so it is folded, rematerialised and placed like any other.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ralab_mir::{SecondaryMap, VReg};

use crate::interference::{RangeNode, Squeeze, interference, nodes};
use crate::{AllocError, Allocator, Assignment, Problem};

/// Chaitin-Briggs colouring, biased by copies.
pub struct Coloring;

impl Allocator for Coloring {
    fn name(&self) -> &str {
        "coloring"
    }

    fn summary(&self) -> &str {
        "Optimistic graph colouring, biased by copies (Chaitin, Briggs)"
    }

    fn allocate<'a>(
        &self,
        problem: &'a Problem<'a>,
        assignment: &mut Assignment<'a>,
    ) -> Result<(), AllocError> {
        let mut is_spilled = SecondaryMap::<VReg, bool>::new();
        let mut squeeze = Squeeze::new(problem);
        loop {
            let nodes = nodes(problem, &is_spilled);
            let neighbours = interference(problem, &nodes, &mut squeeze)?;
            let mut is_done = true;
            for node in simplify(assignment, &nodes, &neighbours, &mut squeeze).into_iter().rev() {
                let RangeNode { vreg, span, .. } = nodes[node];
                if let Some(reg) = assignment.best_free(vreg, span) {
                    assignment.assign(vreg, span, reg);
                } else if !std::mem::replace(&mut is_spilled[vreg], true) {
                    assignment.note(vreg, || {
                        "spilled everywhere: its neighbours took every colour".into()
                    });
                    is_done = false;
                }
            }
            if is_done {
                return Ok(());
            }
            problem.values().for_each(|value| assignment.release(value.vreg(), value.extent()));
        }
    }
}

/// The nodes in the order of their removal.
fn simplify(
    assignment: &Assignment<'_>,
    nodes: &[RangeNode],
    neighbours: &[Vec<u32>],
    squeeze: &mut Squeeze<'_>,
) -> Vec<usize> {
    let colours = |node: &RangeNode| {
        let order = assignment.problem().value(node.vreg).order().iter();
        order.filter(|&&reg| assignment.blocked_at(node.vreg, node.span, reg).is_none()).count()
    };
    let colours: Vec<_> = nodes.iter().map(colours).collect();
    let mut degrees: Vec<usize> = (nodes.iter().zip(neighbours))
        .map(|(node, list)| {
            list.iter().map(|&it| squeeze.of(node.class, nodes[it as usize].class)).sum()
        })
        .collect();
    // Positive floats are ordered as their bits are.
    let priority = |node: usize, degree: usize| {
        Reverse((nodes[node].spill_cost / degree.max(1) as f64).to_bits())
    };
    let (mut easy, hard): (Vec<_>, Vec<_>) =
        (0..nodes.len()).partition(|&it| degrees[it] < colours[it]);
    let mut hard: BinaryHeap<_> =
        hard.into_iter().map(|it| (priority(it, degrees[it]), it)).collect();
    let mut removed = Vec::with_capacity(nodes.len());
    let mut is_removed = vec![false; nodes.len()];
    loop {
        let node = match (easy.pop(), &mut hard) {
            (Some(node), _) => node,
            (None, hard) => match hard.pop() {
                None => return removed,
                Some((_, node)) if is_removed[node] => continue,
                // Degrees only fall, so a stale entry is too early and can be put back.
                Some((known, node)) if known != priority(node, degrees[node]) => {
                    hard.push((priority(node, degrees[node]), node));
                    continue;
                }
                Some((_, node)) => node,
            },
        };
        is_removed[node] = true;
        removed.push(node);
        for other in neighbours[node].iter().map(|&it| it as usize).filter(|&it| !is_removed[it]) {
            let was_hard = degrees[other] >= colours[other];
            degrees[other] -= squeeze.of(nodes[other].class, nodes[node].class);
            if was_hard && degrees[other] < colours[other] {
                easy.push(other);
            }
        }
    }
}
