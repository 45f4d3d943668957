//! Which edges into blocks with PHIs get a block of their own.

use ralab_live::FlowCache;
use ralab_mir::{Block, BlockFlags, Function, RegOperand};

use super::{PhiStrategy, is_late, phis};
use crate::liveness::Liveness;

/// Past this many successors an edge is so much colder than its block that splitting it pays.
const WIDE_SWITCH: usize = 32;

/// Ends PHI elimination after coalescing: an edge that was split only so that the coalescer could
/// see its copies becomes whole again if none is left. The marks on such blocks do not survive MIR
/// text, so after another tool's coalescer all stay split.
pub fn settle_edges(function: &mut Function) {
    let is_provisional = |&block: &Block| function[block].flags.contains(BlockFlags::PROVISIONAL);
    let middles: Vec<_> = function.blocks.keys().filter(is_provisional).collect();
    middles.iter().for_each(|&block| function[block].flags.remove(BlockFlags::PROVISIONAL));
    function.unsplit_edges(&middles);
}

pub(super) fn split_edges(function: &mut Function, strategy: PhiStrategy, cache: &mut FlowCache) {
    if strategy == PhiStrategy::NoSplit {
        return;
    }
    let predecessors = function.predecessors();
    let heuristic =
        (strategy == PhiStrategy::SplitCritical).then(|| SplitHeuristic::new(function, cache));
    let mut edges = Vec::new();
    for &to in function.layout.iter().filter(|&&block| predecessors[block].len() > 1) {
        let mut sources: Vec<_> = (phis(function, to).flat_map(|phi| phi.inputs))
            .filter(|(from, input)| {
                let pays =
                    || heuristic.as_ref().is_none_or(|it| it.pays(function, *from, to, input));
                let is_critical = function[*from].successors.len() > 1;
                is_late(function, *from, to, input) || is_critical && input.is_read() && pays()
            })
            .map(|(from, _)| from)
            .collect();
        sources.sort_unstable();
        sources.dedup();
        sources.retain(|&from| function.can_split_edge(from, to, &predecessors[to]));
        edges.extend(sources.into_iter().map(|from| (from, to)));
    }
    let middles = function.split_edges(&edges);
    for (&middle, &(_, to)) in middles.iter().zip(&edges) {
        function[middle].live_ins = function[to].live_ins.clone();
        function[middle]
            .flags
            .set(BlockFlags::PROVISIONAL, strategy == PhiStrategy::AfterCoalescing);
    }
}

struct SplitHeuristic {
    liveness: Liveness,
}

impl SplitHeuristic {
    fn new(function: &Function, cache: &mut FlowCache) -> SplitHeuristic {
        SplitHeuristic { liveness: Liveness::compute(function, cache) }
    }

    /// A copy whose source dies at it will be joined wherever it is. If the source lives on only
    /// along other edges, splitting this one makes it die. If it lives on along this one, the copy
    /// will stay, and should not stay inside a loop that the edge leaves. A back edge is left
    /// whole, since a block on it costs a jump on every trip.
    fn pays(&self, function: &Function, from: Block, to: Block, input: &RegOperand) -> bool {
        let loops = self.liveness.info.loops();
        let around = loops.innermost(from);
        if around.is_some() && around == loops.headed_by(to) {
            return false;
        }
        let is_live_into =
            |block| self.liveness.is_live(function, input, self.liveness.slots.block(block).start);
        if is_live_into(to) {
            return around.is_some_and(|around| !loops.contains(around, to));
        }
        function.successors(from).len() > WIDE_SWITCH || function.successors(from).any(is_live_into)
    }
}
