//! The proof that a later function does what an earlier one does.
//!
//! 1. [`graph`] matches their control flow.
//! 2. [`ssa`] puts each in SSA form, per lane, so that copies, spills and reloads vanish.
//! 3. [`order`] pairs the instructions that have effects, node by node.
//! 4. [`prover`] shows that each pair reads the same values.
//! 5. If one does not, [`doubts`] asks whether that might be our ignorance, and if not,
//!    [`witness`] finds a path that shows it and [`explain`] puts it into words.
//! 6. If all do, [`second_return`] looks at the path that `longjmp` takes, which the graph lacks.

mod cases;
mod dominance;
mod doubts;
mod explain;
mod graph;
pub mod matching;
mod misdirected;
mod order;
mod origins;
mod prover;
mod reaching;
mod second_return;
mod shapes;
mod ssa;
mod value;
mod witness;

use ralab_mir::Block;

use self::dominance::Dominance;
use self::doubts::{Doubts, about_crossing};
use self::graph::{Graph, Node, Unmatched, match_flow};
pub use self::misdirected::misdirected_branch;
use self::order::Order;
use self::prover::{Claim, Exhausted, Prover};
use self::shapes::Shapes;
use self::ssa::SsaForm;
use crate::aliasing::Conflict;
use crate::program::{Op, Program};
use crate::rules::{lost_attachment, moved_fixed_register};
use crate::{Aliasing, Verdict};

/// Indices into the pairs that hold a thing of each function.
const BEFORE: usize = 0;
const AFTER: usize = 1;

/// How many failed instructions are examined for signs that the failure is ours.
const FAILURES_EXAMINED: usize = 16;

/// Compares the values of two programs. Also gives the blocks of the later that were reached.
pub fn prove(programs: [&Program<'_>; 2], aliasing: &Aliasing) -> (Verdict, Vec<Block>) {
    let graph = match match_flow(programs) {
        Ok(graph) => graph,
        Err(Unmatched(blocks)) => {
            let [before, after] =
                [BEFORE, AFTER].map(|it| programs[it].function[blocks[it]].number);
            let reason = format!(
                "the control flow differs at bb.{before} of the earlier function and bb.{after} \
                 of the later, by more than split edges"
            );
            return (Verdict::Undecided(reason), Vec::new());
        }
    };
    let dominance = Dominance::compute(&graph);
    let order = Order::new(programs, aliasing, &graph, &dominance);
    let values =
        [BEFORE, AFTER].map(|side| SsaForm::compute(programs[side], side, &graph, &dominance));
    let mut prover = Prover::new(&graph, &dominance, values, &order).taking_runs();
    let mut holds = |&pair: &[Op; 2]| prover.holds(Claim::Operations(pair)).unwrap_or(false);
    let agree = order.unpaired.is_none() && order.pairs.iter().all(&mut holds);
    let verdict = if agree && other_fault(&mut prover).is_none() {
        Verdict::Right
    } else {
        judge_under_any_aliasing(Prover::new(&graph, &dominance, prover.values, &order))
            .unwrap_or_else(|Exhausted| {
                Verdict::Undecided("there are too many ways to match the two functions".into())
            })
    };
    (verdict, graph.values().flat_map(|node| node.blocks[AFTER].iter().copied()).collect())
}

/// Says "wrong" only if no alias analysis could excuse it. When a load that has moved past a store
/// feeds its own address, as in walking a list, the address fails with it and looks like the cause.
/// So the proof is made again, with such moves allowed.
fn judge_under_any_aliasing(mut prover: Prover<'_>) -> Result<Verdict, Exhausted> {
    let verdict = judge(&mut prover)?;
    let may_be_legal =
        |ops| prover.crossing(ops).is_some_and(|it| it.conflict == Conflict::Possible);
    if !verdict.is_wrong() || !prover.compared(false).any(may_be_legal) {
        return Ok(verdict);
    }
    let Prover { graph, dominance, values, order, .. } = prover;
    let mut prover = Prover::new(graph, dominance, values, order).assuming_no_aliasing();
    let inexcusable = judge(&mut prover)?;
    if inexcusable.is_wrong() {
        return Ok(inexcusable);
    }
    let moved = Doubts::new(&mut prover).moved_load()?;
    Ok(moved.map_or(verdict, |crossing| about_crossing(prover.values[AFTER].program, crossing)))
}

fn judge(prover: &mut Prover<'_>) -> Result<Verdict, Exhausted> {
    let programs = [BEFORE, AFTER].map(|side| prover.values[side].program);
    if let Some(node) = prover.order.unpaired {
        return Ok(Shapes::new(programs, prover.graph).about_unpaired_effects(node));
    }
    let pairs = &prover.order.pairs;
    let mut failed = Vec::new();
    for &pair in pairs {
        if failed.len() < FAILURES_EXAMINED && !prover.holds(Claim::Operations(pair))? {
            failed.push(pair);
        }
    }
    let Some(&first) = failed.first() else {
        return Ok(other_fault(prover).unwrap_or(Verdict::Right));
    };
    let mut doubts = Doubts::new(prover);
    if let Some(diagnosis) = doubts.misplaced_modifier()? {
        return Ok(diagnosis.into());
    }
    if let Some(verdict) = doubts.about_schedule() {
        return Ok(verdict);
    }
    for pair in failed {
        if let Some(verdict) = doubts.about(pair)? {
            return Ok(verdict);
        }
    }
    Ok(explain::diagnose(doubts, first).into())
}

/// What may be amiss though all effects read the same values.
fn other_fault(prover: &mut Prover<'_>) -> Option<Verdict> {
    let programs = [BEFORE, AFTER].map(|side| prover.values[side].program);
    let crossings = prover.order.pairs.iter().filter_map(|&pair| prover.crossing(pair));
    if let Some(crossing) = crossings.max_by_key(|it| it.conflict) {
        return Some(about_crossing(programs[AFTER], crossing));
    }
    let breach =
        |ops| moved_fixed_register(programs, ops).or_else(|| lost_attachment(programs, ops));
    let breach = prover.matched().find_map(breach);
    breach.or_else(|| second_return::overwritten_slot(prover)).map(Verdict::from)
}

/// The operations of one function in a node.
fn operations<'a>(
    graph: &'a Graph,
    node: Node,
    program: &'a Program<'a>,
    side: usize,
) -> impl Iterator<Item = Op> + 'a {
    graph[node].steps(side).filter_map(|step| program.steps[step].op)
}
