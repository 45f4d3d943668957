//! The transfers at one place, which all happen at once, as a sequence of instructions.
//!
//! Spills go first and reloads last. A move waits while another still reads its destination. If
//! all wait, one source is set aside in an idle register or, failing that, in a new slot.

use ralab_mir::{Inst, InstData, RegFlags, RegOperand};
use ralab_target::PReg;

use super::Rewriter;
use crate::Point;
use crate::spiller::{Transfer, TransferSource};

struct Move<'t> {
    transfer: &'t Transfer,
    from: PReg,
    to: PReg,
}

fn input(reg: PReg) -> RegOperand {
    RegOperand::read(reg).with(RegFlags::RENAMABLE)
}

fn result(reg: PReg) -> RegOperand {
    RegOperand::write(reg).with(RegFlags::RENAMABLE)
}

impl Rewriter<'_> {
    /// Emits the transfers between two points that follow each other in time.
    pub(super) fn emit_parallel(
        &mut self,
        group: &[Transfer],
        before: Point,
        after: Point,
        code: &mut Vec<Inst>,
    ) {
        let (mut moves, mut arrivals, mut derived) = (Vec::new(), Vec::new(), Vec::new());
        for transfer in group {
            let Transfer { vreg, part, .. } = *transfer;
            let class = self.problem.value(vreg).class();
            let part_of = |reg| {
                self.problem
                    .target()
                    .subregister(class, reg, part.index)
                    .expect("a part of its class")
            };
            let memory = |operand| {
                let form = part.form.expect("a part with a slot has a form");
                self.slot_access(form, operand, self.slot(vreg, part.lanes))
            };
            let (list, data, action) = match (transfer.from, transfer.to.map(part_of)) {
                (TransferSource::Register(from), Some(to)) => {
                    moves.push(Move { transfer, from: part_of(from), to });
                    continue;
                }
                (TransferSource::Register(from), None) => {
                    (&mut *code, memory(input(part_of(from))), "spill of")
                }
                (TransferSource::Slot, Some(to)) => {
                    (&mut arrivals, memory(result(to)), "reload of")
                }
                (TransferSource::Constant, Some(to)) => (
                    &mut arrivals,
                    self.rematerialised(vreg, to, true, after),
                    "rematerialisation of",
                ),
                (TransferSource::Base(base), Some(to)) => {
                    (&mut derived, self.derived(vreg, to, base), "rematerialisation of")
                }
                (_, None) => unreachable!("only a register is stored"),
            };
            let inst = self.add(data, vreg, action);
            list.push(inst);
            if matches!(transfer.from, TransferSource::Constant | TransferSource::Base(_)) {
                self.note_remat(inst, vreg);
            }
        }
        self.emit_moves(moves, [before, after], code, &mut arrivals);
        code.extend(arrivals.into_iter().chain(derived));
    }

    fn emit_moves(
        &mut self,
        mut moves: Vec<Move<'_>>,
        around: [Point; 2],
        code: &mut Vec<Inst>,
        arrivals: &mut Vec<Inst>,
    ) {
        let target = self.problem.target();
        let mut busy: Vec<_> = moves.iter().map(|it| it.to).collect();
        while !moves.is_empty() {
            let blocks = |a: usize, b: usize| a != b && target.overlap(moves[a].from, moves[b].to);
            let all = 0..moves.len();
            if let Some(ready) = all.clone().find(|&b| !all.clone().any(|a| blocks(a, b))) {
                let Move { transfer, from, to } = moves.remove(ready);
                code.push(self.add(
                    InstData::copy(result(to), input(from)),
                    transfer.vreg,
                    "move of",
                ));
                continue;
            }
            let in_the_way = all.clone().find(|&a| all.clone().any(|b| blocks(a, b)));
            let Move { transfer, from, to } =
                moves.remove(in_the_way.expect("each waits for another"));
            if let Some(aside) = self.idle_register(transfer, around, &busy) {
                busy.push(aside);
                code.push(self.add(
                    InstData::copy(result(aside), input(from)),
                    transfer.vreg,
                    "swap of",
                ));
                moves.push(Move { transfer, from: aside, to });
            } else {
                let form =
                    transfer.part.form.expect("a class that can be allocated can be spilled");
                let slot = self.add_slot(form);
                code.push(self.add(
                    self.slot_access(form, input(from), slot),
                    transfer.vreg,
                    "swap of",
                ));
                arrivals.push(self.add(
                    self.slot_access(form, result(to), slot),
                    transfer.vreg,
                    "swap of",
                ));
            }
        }
    }

    fn idle_register(
        &self,
        transfer: &Transfer,
        around: [Point; 2],
        busy: &[PReg],
    ) -> Option<PReg> {
        let (function, target) = (self.problem.function(), self.problem.target());
        let class = target.part_class(function[transfer.vreg].class, transfer.part.index)?;
        function.machine.order(class).iter().copied().find(|&reg| {
            self.assignment.is_idle(reg, around[0])
                && !self.problem.fixed.is_live(reg, around[1])
                && self.assignment.saving_cost(reg) == 0.0
                && !busy.iter().any(|&other| target.overlap(reg, other))
        })
    }
}
