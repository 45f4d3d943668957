//! The live-in lists of blocks, which LLVM's later passes rely on.

use ralab_mir::{Block, EntityRef, Function, Inst, RegOperand};
use ralab_target::PReg;

use crate::spiller::Plan;
use crate::{Assignment, Problem, Value};

/// The registers that are live into each block, after any edge code, and that it may not list yet.
pub(super) fn find(assignment: &Assignment<'_>, plan: &Plan) -> Vec<(Block, PReg)> {
    let mut found = plan.live_ins.clone();
    find_fixed(assignment.problem(), &mut found);
    for value in assignment.problem().values() {
        if let Some(reg) = assignment.whole(value.vreg()) {
            find_whole(assignment.problem(), value, reg, &mut found);
        }
    }
    found
}

pub(super) fn add(function: &mut Function, live_ins: &[(Block, PReg)]) {
    for &(block, reg) in live_ins {
        function[block].live_ins.push((reg, None));
    }
    for block in function.blocks.values_mut() {
        block.live_ins.sort_unstable();
        block.live_ins.dedup();
    }
}

fn find_whole(problem: &Problem<'_>, value: Value<'_>, reg: PReg, found: &mut Vec<(Block, PReg)>) {
    let (timeline, target) = (problem.timeline(), problem.target());
    for stretch in value.stretches() {
        let mut point = stretch.span.start;
        while point < stretch.span.end {
            let block = timeline.block_at(point);
            if timeline.block(block).start == point {
                if !value.is_tuple() || stretch.lanes == target.lanes(value.class()) {
                    found.push((block, reg));
                } else {
                    // The dead parts of a tuple may hold other values.
                    let parts = target.elements(value.class()).iter();
                    let live = parts.filter(|it| it.overlaps(stretch.lanes));
                    found.extend(live.map(|&it| (block, target.part(reg, it).unwrap_or(reg))));
                }
            }
            point = timeline.block(block).end;
        }
    }
}

/// A hand-written file may leave out physical registers that are live across blocks. Each is
/// listed as the widest that the code reads.
fn find_fixed(problem: &Problem<'_>, found: &mut Vec<(Block, PReg)>) {
    let (function, target, fixed) = (problem.function(), problem.target(), &problem.fixed);
    let mut widest: Option<Vec<Option<PReg>>> = None;
    for &block in &function.layout {
        let (start, first) = (problem.timeline().block(block).start, found.len());
        for &cell in fixed.cells.iter().filter(|&&it| fixed.live(it).contains(start)) {
            let listed = function[block].live_ins.iter().map(|it| it.0);
            let mut listed = listed.chain(found[first..].iter().map(|it| it.1));
            if !listed.any(|reg| target.cells(reg).contains(&cell)) {
                let widest = widest.get_or_insert_with(|| widest_read(function));
                found.extend(widest[cell.index()].map(|reg| (block, reg)));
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
