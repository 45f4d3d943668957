//! Aggressive coalescing by values, with no interference graph.
//!
//! Boissinot, Darte, Rastello, Dupont de Dinechin and Guillon, *Revisiting Out-of-SSA Translation
//! for Correctness, Code Quality, and Efficiency* (CGO 2009). In SSA form two values intersect
//! only if one is alive at the definition of the other, which it dominates, and they interfere
//! only if they also differ. So two congruence classes are tested by one walk over their
//! definitions in a preorder of the dominator tree, with a stack of the dominating ones. Each
//! definition is compared with the nearest ancestor from the other class, and with the chain of
//! that ancestor's own intersecting ancestors.
//!
//! Departures: values are by lane, and a meeting of paths counts as a definition, so the input
//! need not be in SSA form. The walk is linear in both classes, and so quadratic on a class that
//! grows one register at a time; it is skipped for large classes, where the joiner's
//! lookup decides alone. The paper's last pass, which shares equal copies, is the joiner's removal
//! of redundant ones.

use ralab_live::{Dominators, SegmentStart, Slot, SlotIndex, ValueSegment};
use ralab_mir::{Block, VReg};
use ralab_target::Lanes;

use super::until_settled;
use crate::{CoalesceError, Coalescer, Joiner, Plan, Refusal};

/// The walk is made if the two classes have at most this many registers and segments of life together.
const WALK_LIMIT: usize = 192;

pub(super) struct Boissinot;

impl Coalescer for Boissinot {
    fn name(&self) -> &str {
        "boissinot"
    }

    fn summary(&self) -> &str {
        "Aggressive, by values, with tests in dominance order (Boissinot et al., 2009)"
    }

    fn coalesce(&self, joiner: &mut Joiner<'_>) -> Result<(), CoalesceError> {
        let dominators = Dominators::compute(joiner.analysis.info.cfg());
        until_settled(joiner, joiner.affinities(), |joiner, copy| {
            if !joiner.is_joined(copy)
                && let Ok(plan) = joiner.plan(copy, &joiner.copy(copy).source)
            {
                walk(joiner, &dominators, &plan).inspect_err(|&it| joiner.decline(copy, it))?;
            }
            joiner.join(copy)
        });
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct ValueDef {
    vreg: VReg,
    /// Which class it is in.
    side: usize,
    /// Its register's lanes in the joined web.
    lanes: Lanes,
    block: Block,
    at: SlotIndex,
}

struct Ancestor {
    definition: ValueDef,
    /// For each class, the nearest entry of the stack from it, this one included.
    nearest: [Option<usize>; 2],
    /// The nearest entry from its own class that is alive where it is defined.
    intersecting: Option<usize>,
}

fn walk(joiner: &Joiner<'_>, dominators: &Dominators, plan: &Plan) -> Result<(), Refusal> {
    let members = plan.webs().into_iter().flat_map(|web| joiner.members(web));
    let sizes =
        members.take(WALK_LIMIT + 1).map(|&vreg| 1 + joiner.analysis.live.segments.of(vreg).len());
    if sizes.sum::<usize>() > WALK_LIMIT {
        return Ok(());
    }
    let mut stack: Vec<Ancestor> = Vec::new();
    for definition in definitions(joiner, dominators, plan) {
        while stack
            .pop_if(|top| !dominators.dominates(top.definition.block, definition.block))
            .is_some()
        {}
        let mut nearest = stack.last().map_or([None; 2], |top| top.nearest);
        let alive = |side: usize| {
            let chain = std::iter::successors(nearest[side], |&at| stack[at].intersecting);
            chain.filter_map(|at| {
                Some((at, segment_at(joiner, &stack[at].definition, definition.at)?))
            })
        };
        let own =
            segment_at(joiner, &definition, definition.at).expect("a definition starts a segment");
        for (_, other) in alive(1 - definition.side).take(Lanes::LIMIT) {
            let lanes = own.differences(&other, &joiner.analysis.live.numbers);
            if !lanes.is_empty() {
                return Err(Refusal::Interference {
                    at: definition.at,
                    class: plan.class(),
                    lanes,
                });
            }
        }
        let is_another =
            |it: &(usize, ValueSegment)| stack[it.0].definition.vreg != definition.vreg;
        let intersecting = alive(definition.side).find(is_another).map(|it| it.0);
        nearest[definition.side] = Some(stack.len());
        stack.push(Ancestor { definition, nearest, intersecting });
    }
    Ok(())
}

/// The reachable definitions of both classes, in a preorder of the dominator tree.
fn definitions(joiner: &Joiner<'_>, dominators: &Dominators, plan: &Plan) -> Vec<ValueDef> {
    let analysis = &joiner.analysis;
    let mut all = Vec::new();
    for (side, (web, within)) in plan.webs().into_iter().zip(plan.lanes()).enumerate() {
        for &vreg in joiner.members(web) {
            let lanes = within.deposit(joiner.place(vreg).lanes);
            for segment in analysis.live.segments.of(vreg) {
                let (at, block) = (segment.start, analysis.slots.block_at(segment.start));
                let is_meeting =
                    at.slot() == Slot::Block && analysis.info.cfg().predecessors(block).len() > 1;
                if analysis.info.cfg().is_reachable(block)
                    && (is_meeting || segment.cause != SegmentStart::Inherited)
                {
                    all.push(ValueDef { vreg, side, lanes, block, at });
                }
            }
        }
    }
    all.sort_by_key(|it| (dominators.rank(it.block), it.at));
    all
}

/// What a definition's register holds at a position, in the lanes of the joined web.
fn segment_at(joiner: &Joiner<'_>, definition: &ValueDef, at: SlotIndex) -> Option<ValueSegment> {
    let segments = joiner.analysis.live.segments.of(definition.vreg);
    let segment =
        segments.get(segments.partition_point(|it| it.end <= at)).filter(|it| it.start <= at)?;
    let [held, frame] = [segment.held, segment.frame].map(|it| definition.lanes.deposit(it));
    Some(ValueSegment { held, frame, ..*segment })
}
