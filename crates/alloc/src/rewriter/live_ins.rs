//! The live-in lists of blocks, which LLVM's later passes rely on.

use ralab_mir::{Block, EntityRef, Function, Inst, RegOperand};
use ralab_target::PReg;

use crate::spiller::Plan;
use crate::{Assignment, Value};

/// Adds the registers that values are in when each block is entered, after any edge code.
pub(super) fn set(out: &mut Function, assignment: &Assignment<'_>, plan: &Plan) {
    add_fixed(out, assignment);
    for value in assignment.problem().values() {
        if let Some(reg) = assignment.whole(value.vreg()) {
            add_whole(out, assignment, value, reg);
        }
    }
    for &(block, reg) in &plan.live_ins {
        out[block].live_ins.push((reg, None));
    }
    for block in out.blocks.values_mut() {
        block.live_ins.sort_unstable();
        block.live_ins.dedup();
    }
}

fn add_whole(out: &mut Function, assignment: &Assignment<'_>, value: Value<'_>, reg: PReg) {
    let (timeline, target) = (assignment.problem().timeline(), assignment.problem().target());
    for stretch in value.stretches() {
        let mut point = stretch.span.start;
        while point < stretch.span.end {
            let block = timeline.block_at(point);
            if timeline.block(block).start == point {
                let grains =
                    target.grains(value.class()).iter().filter(|it| it.overlaps(stretch.lanes));
                match stretch.lanes == target.lanes(value.class()) {
                    true => out[block].live_ins.push((reg, None)),
                    false => out[block]
                        .live_ins
                        .extend(grains.map(|&it| (target.part(reg, it).unwrap_or(reg), None))),
                }
            }
            point = timeline.block(block).end;
        }
    }
}

/// A hand-written file may leave out physical registers that are live across blocks. Each is
/// listed as the widest that the code reads.
fn add_fixed(out: &mut Function, assignment: &Assignment<'_>) {
    let problem = assignment.problem();
    let (function, target) = (problem.function(), problem.target());
    let mut widest: Option<Vec<Option<PReg>>> = None;
    for &block in &function.layout {
        let start = problem.timeline().block(block).start;
        for &cell in
            problem.fixed.cells.iter().filter(|&&it| problem.fixed.live(it).contains(start))
        {
            if !out[block].live_ins.iter().any(|listed| target.cells(listed.0).contains(&cell)) {
                let widest = widest.get_or_insert_with(|| widest_read(function));
                out[block].live_ins.extend(widest[cell.index()].map(|reg| (reg, None)));
            }
        }
    }
}

fn widest_read(function: &Function) -> Vec<Option<PReg>> {
    let target = function.target();
    let mut widest: Vec<Option<PReg>> = vec![None; target.cell_count()];
    for reg in
        function.code().flat_map(|(_, inst)| function[inst].reads()).filter_map(RegOperand::preg)
    {
        for cell in target.cells(reg) {
            let known = widest[cell.index()].get_or_insert(reg);
            if target.units(reg).len() > target.units(*known).len() {
                *known = reg;
            }
        }
    }
    widest
}

/// Turns a block's list into the one that holds before `code`, which is put at its start.
pub(super) fn step_back(out: &mut Function, block: Block, code: &[Inst]) {
    let target = out.target();
    let mut list = std::mem::take(&mut out[block].live_ins);
    for &inst in code.iter().rev() {
        for written in out[inst].defs().filter_map(RegOperand::preg) {
            list.retain(|listed| {
                !target.cells(listed.0).iter().all(|it| target.cells(written).contains(it))
            });
        }
        let read = out[inst].reads().filter_map(RegOperand::preg);
        list.extend(read.filter(|&reg| !out.machine.is_reserved(reg)).map(|reg| (reg, None)));
    }
    list.sort_unstable();
    list.dedup();
    out[block].live_ins = list;
}
