//! `schedule`: reorders the instructions of each block to need fewer registers.
//!
//! A block is cut at the barriers of its [`Dag`] into scheduling *regions*, and glued nodes move as one.
//! Each region is list-scheduled from the bottom up, once by each of a few rules, and every order
//! is judged by replaying it. The best replaces the old order only if it is better and raises the
//! peak of no bank. Latency plays no part.
//!
//! An order is better if it has, in this order of importance: fewer values live across calls; a
//! lower peak; fewer copies that cannot be joined because an old value lives on. Lower pressure
//! away from the peak only breaks ties between new orders: alone it saves about as many spills as
//! it causes.

mod list;
mod region;
mod replay;

use cranelift_entity::EntityRef;
use ralab_live::FlowCache;
use ralab_mir::{Block, Function, Inst};

use crate::edit::forget_hints;
use crate::liveness::Liveness;
use crate::{Dag, DagBuilder, Node};
use list::Rule;
use region::{FunctionPressure, Region};

/// Schedules every block of a function that has no PHIs.
pub fn schedule(function: &mut Function) {
    let orders: Vec<_> = {
        let liveness = Liveness::compute(function, &mut FlowCache::default());
        let (builder, context) =
            (DagBuilder::new(function), FunctionPressure::new(function, &liveness));
        let long = function.layout.iter().filter(|&&block| function[block].insts.len() > 2);
        long.map(|&block| (block, reorder(&context, &builder.build(block), block))).collect()
    };
    for (block, order) in orders {
        function[block].insts = order;
    }
    forget_hints(function);
}

fn reorder(context: &FunctionPressure<'_>, dag: &Dag, block: Block) -> Vec<Inst> {
    let nodes: Vec<Node> = dag.nodes().collect();
    let groups: Vec<_> = nodes.chunk_by(|_, &next| dag.is_glued(next)).collect();
    let mut order = context.function[block].insts.clone();
    for groups in groups.split(|group| group.iter().any(|&node| dag.is_barrier(node))) {
        if groups.len() < 2 {
            continue;
        }
        let Some(better) = improve(&Region::new(context, dag, groups)) else { continue };
        let insts = better.iter().flat_map(|&group| groups[group]).filter_map(|&it| dag.inst(it));
        let first = groups[0][0].index() - 1;
        order[first..].iter_mut().zip(insts).for_each(|(place, inst)| *place = inst);
    }
    order
}

/// An order of a region's groups that beats the one that they have.
fn improve(region: &Region) -> Option<Vec<usize>> {
    let old = replay::judge(region, &Vec::from_iter(0..region.groups.len()));
    let orders = Rule::ALL.iter().map(|&rule| list::schedule(region, rule));
    let judged = orders.map(|order| (replay::judge(region, &order), order));
    let better = judged.filter(|(score, _)| score.beats(&old));
    better.min_by_key(|(score, _)| score.rank()).map(|(_, order)| order)
}
