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
//! * Physical registers are not nodes. They take colours away from the nodes that they meet.
//! * Spill code is the shared spiller's, so it is folded, rematerialised and placed like any other.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ralab_mir::{EntityRef, SecondaryMap, VReg};
use ralab_target::{Class, PReg};
use rustc_hash::FxHashMap;

use crate::{AllocError, Allocator, Assignment, Problem, Span};

/// Chaitin-Briggs colouring, biased by copies.
pub struct Coloring;

/// The most pairs of overlapping live ranges that a function may have.
const MOST_EDGES: usize = 40_000_000;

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
                let Node { vreg, span, .. } = nodes[node];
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

#[derive(Clone, Copy)]
pub(crate) struct Node {
    pub vreg: VReg,
    pub class: Class,
    pub span: Span,
    pub spill_cost: f64,
}

pub(crate) fn nodes(problem: &Problem<'_>, is_spilled: &SecondaryMap<VReg, bool>) -> Vec<Node> {
    let mut nodes = Vec::new();
    for value in problem.values() {
        let node =
            |span, spill_cost| Node { vreg: value.vreg(), class: value.class(), span, spill_cost };
        let needs = value.occurrences().iter().filter(|it| it.needs_register());
        if is_spilled[value.vreg()] {
            nodes.extend(needs.map(|it| node(it.span, f64::INFINITY)));
        } else {
            // Spilling a value that lives only between neighbouring operands frees nothing.
            let is_tiny = value.length() <= needs.map(|it| it.span.len()).sum();
            nodes.push(node(
                value.extent(),
                if is_tiny { f64::INFINITY } else { value.spill_cost() },
            ));
        }
    }
    nodes
}

pub(crate) fn interference(
    problem: &Problem<'_>,
    nodes: &[Node],
    squeeze: &mut Squeeze<'_>,
) -> Result<Vec<Vec<u32>>, AllocError> {
    let mut spans = Vec::new();
    for (at, node) in (0u32..).zip(nodes) {
        spans.extend(problem.value(node.vreg).stretches_in(node.span).map(|it| (it.span, at)));
    }
    spans.sort_unstable();
    let mut neighbours = vec![Vec::new(); nodes.len()];
    let (mut live, mut edges) = (Vec::<(Span, u32)>::new(), 0);
    for (span, node) in spans {
        live.retain(|other| other.0.end > span.start);
        edges += live.len();
        if edges > MOST_EDGES {
            return Err(AllocError::TooLarge(format!(
                "the interference graph has over {MOST_EDGES} edges"
            )));
        }
        for &(_, other) in &live {
            neighbours[node as usize].push(other);
            neighbours[other as usize].push(node);
        }
        live.push((span, node));
    }
    for (node, list) in nodes.iter().zip(&mut neighbours) {
        list.sort_unstable();
        list.dedup();
        list.retain(|&other| squeeze.of(node.class, nodes[other as usize].class) > 0);
    }
    Ok(neighbours)
}

/// The nodes in the order of their removal.
fn simplify(
    assignment: &Assignment<'_>,
    nodes: &[Node],
    neighbours: &[Vec<u32>],
    squeeze: &mut Squeeze<'_>,
) -> Vec<usize> {
    let colours = |node: &Node| {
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

/// How many of one class's registers a single register of another can overlap.
pub(crate) struct Squeeze<'a> {
    problem: &'a Problem<'a>,
    known: FxHashMap<(Class, Class), usize>,
}

impl<'a> Squeeze<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Squeeze<'a> {
        Squeeze { problem, known: FxHashMap::default() }
    }

    fn of(&mut self, class: Class, by: Class) -> usize {
        let (machine, target) = (self.problem.function().machine, self.problem.target());
        *self.known.entry((class, by)).or_insert_with(|| {
            let mut users = vec![Vec::new(); target.cell_count()];
            for &reg in machine.order(class) {
                target.cells(reg).iter().for_each(|cell| users[cell.index()].push(reg));
            }
            let overlapped = |&reg: &PReg| {
                let mut all: Vec<_> =
                    target.cells(reg).iter().flat_map(|it| &users[it.index()]).collect();
                all.sort_unstable();
                all.dedup();
                all.len()
            };
            machine.order(by).iter().map(overlapped).max().unwrap_or(0)
        })
    }
}
