//! From an assignment and its plan to allocated code.

mod flags;
mod insts;
mod live_ins;
mod parallel;
mod tidy;

use ralab_mir::{Block, Function, Inst, InstData, StackObject, VReg};
use ralab_target::Lanes;

use crate::problem::EdgePlace;
use crate::spiller::{Plan, Transfer};
use crate::web::Place;
use crate::{Assignment, Problem, Report};

struct Rewriter<'a> {
    problem: &'a Problem<'a>,
    assignment: &'a Assignment<'a>,
    plan: &'a Plan,
    /// The function so far. Instructions keep their indices.
    out: Function,
    slots: Vec<StackObject>,
    reasons: &'a mut Vec<(Inst, String)>,
}

pub(crate) fn rewrite(assignment: &Assignment<'_>, plan: &Plan, report: &mut Report) -> Function {
    let problem = assignment.problem();
    let mut out = problem.function().clone();
    let slots = plan.slots.iter().map(|form| out.add_spill_slot(form)).collect();
    let mut rewriter =
        Rewriter { problem, assignment, plan, out, slots, reasons: &mut report.reasons };
    let within = plan.transfers.partition_point(|it| matches!(it.place, Place::Before(_)));
    let (within, on_edges) = plan.transfers.split_at(within);
    rewriter.rewrite_blocks(within);
    live_ins::set(&mut rewriter.out, assignment, plan);
    rewriter.add_edge_code(on_edges);
    let mut out = rewriter.out;
    if problem.options().remove_redundant {
        tidy::remove_redundant(&mut out);
    }
    flags::set(&mut out, problem.function().insts.len(), problem.options().remove_redundant);
    out.forget_debug_registers();
    out.live_ins.iter_mut().for_each(|live_in| live_in.1 = None);
    out
}

impl Rewriter<'_> {
    fn rewrite_blocks(&mut self, transfers: &[Transfer]) {
        let (function, timeline) = (self.problem.function(), self.problem.timeline());
        let mut groups = transfers.chunk_by(|a, b| a.place == b.place).peekable();
        for &block in &function.layout {
            let mut code = Vec::with_capacity(function[block].insts.len());
            let mut point = timeline.block(block).start;
            for &inst in &function[block].insts {
                if !function[inst].bundled {
                    point = point.late().next();
                    if let Some(group) = groups.next_if(|it| it[0].place == Place::Before(point)) {
                        self.emit_parallel(group, point.previous(), point, &mut code);
                    }
                }
                code.extend(self.rewrite_inst(inst, point));
            }
            self.out[block].insts = code;
        }
    }

    fn add_edge_code(&mut self, transfers: &[Transfer]) {
        let timeline = self.problem.timeline();
        let (mut to_split, mut in_middle, mut at_start) = (Vec::new(), Vec::new(), Vec::new());
        for group in transfers.chunk_by(|a, b| a.place == b.place) {
            let Place::Edge { last, to, place } = group[0].place else {
                unreachable!("sorted by place")
            };
            let (from, mut code) = (timeline.block_at(last), Vec::new());
            self.emit_parallel(group, last, timeline.block(to).start, &mut code);
            match place {
                EdgePlace::Source => {
                    let at = self.out.first_terminator(from);
                    self.out[from].insts.splice(at..at, code);
                }
                EdgePlace::Target => at_start.push((to, code)),
                EdgePlace::Split => {
                    to_split.push((from, to));
                    in_middle.push(code);
                }
                EdgePlace::Nowhere => unreachable!("no transfer is planned without a place"),
            }
        }
        for (block, code) in at_start {
            self.prepend(block, code);
        }
        let middles = self.out.split_edges(&to_split);
        for ((middle, (_, to)), code) in middles.into_iter().zip(to_split).zip(in_middle) {
            self.out[middle].live_ins = self.out[to].live_ins.clone();
            self.prepend(middle, code);
        }
    }

    fn prepend(&mut self, block: Block, code: Vec<Inst>) {
        live_ins::step_back(&mut self.out, block, &code);
        let at = self.out.first_insertion_point(block);
        self.out[block].insts.splice(at..at, code);
    }

    /// The slot of the part of a value that has these lanes.
    fn slot(&self, vreg: VReg, lanes: Lanes) -> StackObject {
        let home = self.plan.homes[&vreg].iter().find(|home| home.0.lanes.overlaps(lanes));
        self.slots[home.expect("a part that is in memory has a slot").1]
    }

    fn add(&mut self, data: InstData, vreg: VReg, action: &str) -> Inst {
        let inst = self.out.insts.push(data);
        self.explain(inst, vreg, action);
        inst
    }

    fn explain(&mut self, inst: Inst, vreg: VReg, action: &str) {
        if self.problem.options().explain {
            let name = self.problem.function().display_reg(vreg);
            let cause = self.assignment.notes(vreg).last().map(|note| format!(": {note}"));
            self.reasons.push((inst, format!("{action} {name}{}", cause.unwrap_or_default())));
        }
    }
}
