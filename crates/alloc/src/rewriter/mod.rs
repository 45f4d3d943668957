//! From an assignment and its plan to allocated code.

mod edits;
mod flags;
mod insts;
mod live_ins;
mod parallel;
mod stack_maps;
mod tidy;

use ralab_mir::{EntityRef, Inst, InstData, StackObject, VReg};
use ralab_target::{Lanes, SpillForm};

use self::edits::EdgeCode;
pub(crate) use self::edits::Edits;
use crate::problem::Part;
use crate::spiller::{Plan, Transfer};
use crate::web::Place;
use crate::{Assignment, Problem, Report};

struct Rewriter<'a> {
    problem: &'a Problem<'a>,
    assignment: &'a Assignment<'a>,
    plan: &'a Plan,
    edits: Edits,
    report: &'a mut Report,
}

/// Lists the changes that carry out a plan.
pub(crate) fn rewrite(assignment: &Assignment<'_>, plan: &Plan, report: &mut Report) -> Edits {
    let problem = assignment.problem();
    let edits = Edits {
        slots: plan.slots.clone(),
        live_ins: live_ins::find(assignment, plan),
        ..Edits::default()
    };
    let mut rewriter = Rewriter { problem, assignment, plan, edits, report };
    let within = plan.transfers.partition_point(|it| matches!(it.place, Place::Before(_)));
    let (within, on_edges) = plan.transfers.split_at(within);
    rewriter.rewrite_blocks(within);
    rewriter.add_edge_code(on_edges);
    rewriter.edits
}

impl Rewriter<'_> {
    fn rewrite_blocks(&mut self, transfers: &[Transfer]) {
        let (function, timeline) = (self.problem.function(), self.problem.timeline());
        let mut groups = transfers.chunk_by(|a, b| a.place == b.place).peekable();
        let mut code = Vec::with_capacity(timeline.end().step() + transfers.len());
        self.edits.renames.reserve(2 * timeline.end().step());
        for &block in &function.layout {
            let mut point = timeline.block(block).start;
            for &inst in &function[block].insts {
                if !function[inst].bundled {
                    point = point.late().next();
                    if let Some(group) = groups.next_if(|it| it[0].place == Place::Before(point)) {
                        self.emit_parallel(group, point.previous(), point, &mut code);
                    }
                }
                if self.rewrite_inst(inst, point) {
                    code.push(inst);
                }
            }
            self.edits.block_ends.push(code.len());
        }
        self.edits.code = code;
    }

    fn add_edge_code(&mut self, transfers: &[Transfer]) {
        let timeline = self.problem.timeline();
        for group in transfers.chunk_by(|a, b| a.place == b.place) {
            let Place::Edge { last, to, place } = group[0].place else {
                unreachable!("sorted by place")
            };
            let (from, mut code) = (timeline.block_at(last), Vec::new());
            self.emit_parallel(group, last, timeline.block(to).start, &mut code);
            self.edits.edges.push(EdgeCode { from, to, place, code });
        }
    }

    /// The part of a value that has these lanes, and its slot.
    fn home(&self, vreg: VReg, lanes: Lanes) -> (Part, StackObject) {
        let home = self.plan.homes[&vreg].iter().find(|home| home.0.lanes.overlaps(lanes));
        let &(part, number) = home.expect("a part that is in memory has a slot");
        (part, StackObject::new(self.problem.function().stack.len() + number))
    }

    fn slot(&self, vreg: VReg, lanes: Lanes) -> StackObject {
        self.home(vreg, lanes).1
    }

    fn add_slot(&mut self, form: &'static SpillForm) -> StackObject {
        self.edits.slots.push(form);
        StackObject::new(self.problem.function().stack.len() + self.edits.slots.len() - 1)
    }

    fn add(&mut self, data: InstData, vreg: VReg, action: &str) -> Inst {
        let inst = Inst::new(self.problem.function().insts.len() + self.edits.added.len());
        self.edits.added.push(data);
        self.explain(inst, vreg, action);
        inst
    }

    /// Records that an instruction repeats the definition of a value.
    fn note_remat(&mut self, inst: Inst, vreg: VReg) {
        let value = self.problem.value(vreg);
        let original = value.remat().map(|it| it.def).or(value.derivation().map(|it| it.def));
        self.report.rematerialised.push((inst, original.expect("it has one definition")));
    }

    fn explain(&mut self, inst: Inst, vreg: VReg, action: &str) {
        if self.problem.options().explain {
            let name = self.problem.function().display_reg(vreg);
            let cause = self.assignment.notes(vreg).last().map(|note| format!(": {note}"));
            let reason = format!("{action} {name}{}", cause.unwrap_or_default());
            self.report.reasons.push((inst, reason));
        }
    }
}
