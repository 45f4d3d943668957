//! The interference graph of a function.

use cranelift_entity::SecondaryMap;
use ralab_live::{FixedIntervals, SegmentStart, ValueSegment, overlaps};
use ralab_mir::VReg;

use super::palette::{FixedConflict, Palette};
use super::{Graph, Node};
use crate::{CoalesceError, CopyId, Joiner};

/// The most pairs of segments that are compared, and the most edges.
const PAIR_LIMIT: usize = 100_000_000;
const EDGE_LIMIT: usize = 4_000_000;

/// The graph with a node for each web that is alive somewhere, and the copy of each affinity.
pub(super) fn build(joiner: &Joiner<'_>) -> Result<(Graph, Vec<CopyId>), CoalesceError> {
    let function = joiner.function();
    let fixed = FixedIntervals::compute(function, joiner.slots());
    let mut graph = Graph::new(Palette::new(Some(function.machine), 0));
    let mut nodes = SecondaryMap::<VReg, Option<Node>>::new();
    let mut node_of = |graph: &mut Graph, vreg: VReg| {
        let web = joiner.place(vreg).web;
        *nodes[web].get_or_insert_with(|| {
            let kind = graph.palette.kind(joiner.class(web), obstacles(joiner, &fixed, web));
            let node = graph.add_node(kind, Some(web));
            graph.nodes[node].cost = 0.0;
            node
        })
    };
    for (block, inst) in function.code() {
        for vreg in function[inst].regs().filter_map(|it| it.vreg()) {
            let node = node_of(&mut graph, vreg);
            graph.nodes[node].cost += joiner.frequencies().block(block);
        }
    }
    let copies = joiner.affinities();
    for copy in copies.iter().map(|&it| joiner.copy(it)) {
        let ends = [copy.destination, copy.source].map(|it| it.vreg().expect("it is an affinity"));
        let [a, b] = ends.map(|vreg| node_of(&mut graph, vreg));
        graph.add_affinity(a, b, copy.weight);
    }
    add_edges(joiner, &mut graph)?;
    Ok((graph, copies))
}

fn obstacles(joiner: &Joiner<'_>, fixed: &FixedIntervals, web: VReg) -> Vec<FixedConflict> {
    let mut segments: Vec<_> = joiner.segments(web).map(ValueSegment::segment).collect();
    segments = ralab_live::union(segments);
    let masks = segments.iter().flat_map(|&it| fixed.masks_within(it));
    let meets = |&&cell: &&_| overlaps(&segments, fixed.segments(cell)).next().is_some();
    let cells = fixed.cells().iter().filter(meets).map(|&cell| FixedConflict::Cell(cell));
    masks.map(|mask| FixedConflict::Call(mask.1)).chain(cells).collect()
}

/// Sweeps over the segments of each bank. A new edge can only start at a write.
fn add_edges(joiner: &Joiner<'_>, graph: &mut Graph) -> Result<(), CoalesceError> {
    let (analysis, target) = (&joiner.analysis, joiner.function().target());
    let mut segments = Vec::new();
    for (node, data) in &graph.nodes {
        let bank = target.class(data.kind.class).bank;
        segments.extend(
            data.register.iter().flat_map(|&it| joiner.segments(it)).map(|it| (bank, it, node)),
        );
    }
    let starts_at_write = |segment: &ValueSegment| segment.cause != SegmentStart::Inherited;
    // At one position, what was there already comes first, so that the writes meet it.
    segments.sort_by_key(|&(bank, segment, _)| (bank, segment.start, starts_at_write(segment)));
    let (mut pairs, mut edges) = (0, 0);
    for bank in segments.chunk_by(|a, b| a.0 == b.0) {
        let mut active: Vec<(&ValueSegment, Node)> = Vec::new();
        for &(_, segment, node) in bank {
            if starts_at_write(segment) {
                active.retain(|it| it.0.end > segment.start);
                let before = graph.neighbours(node).len();
                let has_same_value = |other: &ValueSegment| {
                    (other.frame, other.held) == (segment.frame, segment.held)
                        && !segment.held.is_empty()
                        && segment.differences(other, &analysis.live.numbers).is_empty()
                };
                active
                    .iter()
                    .filter(|it| !has_same_value(it.0))
                    .for_each(|it| graph.add_edge(node, it.1));
                pairs += active.len();
                edges += graph.neighbours(node).len() - before;
                within("the number of live pairs", pairs, PAIR_LIMIT)?;
                within("the number of interferences", edges, EDGE_LIMIT)?;
            }
            active.push((segment, node));
        }
    }
    Ok(())
}

fn within(what: &'static str, count: usize, limit: usize) -> Result<(), CoalesceError> {
    if count > limit { Err(CoalesceError::TooLarge { what, limit }) } else { Ok(()) }
}
