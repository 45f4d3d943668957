//! The interference graph that `coloring` and `pbqp` work on. A spilled value is a tiny node for
//! each operand that needs a register.

use ralab_mir::{EntityRef, SecondaryMap, VReg};
use ralab_target::{Class, PReg};
use rustc_hash::FxHashMap;

use crate::{AllocError, Problem, Span};

/// The most pairs of overlapping live ranges that a function may have.
const MOST_EDGES: usize = 40_000_000;

#[derive(Clone, Copy)]
pub(crate) struct RangeNode {
    pub vreg: VReg,
    pub class: Class,
    pub span: Span,
    pub spill_cost: f64,
}

pub(crate) fn nodes(
    problem: &Problem<'_>,
    is_spilled: &SecondaryMap<VReg, bool>,
) -> Vec<RangeNode> {
    let mut nodes = Vec::new();
    for value in problem.values() {
        let node = |span, spill_cost| RangeNode {
            vreg: value.vreg(),
            class: value.class(),
            span,
            spill_cost,
        };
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
    nodes: &[RangeNode],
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

/// How many of one class's registers a single register of another can overlap.
pub(crate) struct Squeeze<'a> {
    problem: &'a Problem<'a>,
    known: FxHashMap<(Class, Class), usize>,
}

impl<'a> Squeeze<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Squeeze<'a> {
        Squeeze { problem, known: FxHashMap::default() }
    }

    pub fn of(&mut self, class: Class, by: Class) -> usize {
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
