//! Moving a copy from the end of a block to the one way out that needs its result.

use ralab_mir::{Block, Inst, RegOperand};

use super::occupancy::held;
use super::{Fate, Joiner};
use crate::Outcome;
use crate::flow::{CopyId, Role};
use crate::scan::{self, HORIZON};

/// The most that an edge may run, relative to its block, to be worth a new block and a jump.
const SPLIT_RATIO: f64 = 0.4;

pub(super) struct Sinking {
    inst: Inst,
    edge: (Block, Block),
}

impl Joiner<'_> {
    /// Asks that a copy which stays is moved down onto the edge that needs its result, where only
    /// one does and nothing after it in its block stands in the way.
    pub fn sink_copies(&mut self) {
        self.sinks = true;
    }

    /// Asks that a copy at the top of a block is moved up into one predecessor, where the other has
    /// just made the opposite copy.
    pub fn hoist_copies(&mut self) {
        self.hoists = true;
    }

    /// From last to first, so that a copy can follow those that were after it.
    pub(super) fn find_sinkings(&self) -> Vec<Sinking> {
        let mut found = Vec::new();
        for id in self.flow.code.copies.keys().rev().filter(|_| self.sinks) {
            let copy = self.copy(id);
            if self.function.successors(copy.block).len() > 1
                && let Some(to) = self.sole_consumer(id)
                && self.can_pass_the_rest(id, to, &found)
            {
                found.push(Sinking { inst: copy.inst, edge: (copy.block, to) });
            }
        }
        if !found.is_empty() && scan::changes_ambient_registers(self.function) {
            found.clear();
        }
        found
    }

    /// Carries the moves out, on the rewritten function.
    pub(super) fn sink(&mut self, mut sinkings: Vec<Sinking>) {
        sinkings.retain(|it| {
            let insts = &mut self.function[it.edge.0].insts;
            insts.iter().rposition(|&inst| inst == it.inst).map(|at| insts.remove(at)).is_some()
        });
        let mut critical: Vec<_> = sinkings.iter().map(|it| it.edge).collect();
        critical.retain(|edge| self.flow.info.cfg().predecessors(edge.1).len() > 1);
        critical.sort();
        critical.dedup();
        let middles =
            if critical.is_empty() { Vec::new() } else { self.function.split_edges(&critical) };
        for (&(_, to), &middle) in critical.iter().zip(&middles) {
            self.function[middle].live_ins = self.function[to].live_ins.clone();
        }
        for Sinking { inst, edge } in sinkings {
            let block = critical.binary_search(&edge).map_or(edge.1, |at| middles[at]);
            self.function[block].insts.insert(0, inst);
            let reason = format!("only the way to bb.{} needs it", self.function[edge.1].number);
            self.amend(inst, Outcome::Moved, &reason);
        }
    }

    /// The one successor that needs a copy's web, if a copy on the way there is a gain.
    fn sole_consumer(&self, id: CopyId) -> Option<Block> {
        let (copy, flow, function) = (self.copy(id), &self.flow, &*self.function);
        let is_plain = copy.is_virtual()
            && copy.alternative.is_none()
            && matches!(self.fates[id], Fate::Stays);
        if !is_plain || self.cost(id) == 0.0 {
            return None;
        }
        let web = self.place(copy.destination.vreg()?).web;
        let is_alone = held(self.webs.webs[web].occupancy.at(&flow.spans, copy.slot)).is_empty();
        let needs = |&to: &Block| flow.live_ins[to].iter().any(|it| self.place(it.0).web == web);
        let mut consumers = function.successors(copy.block).filter(needs);
        let to = consumers.next().filter(|_| consumers.next().is_none() && is_alone)?;
        let ratio = flow.info.frequencies(function).edge(function, copy.block, to)
            / flow.info.frequencies(function).block(copy.block);
        let is_gain = match flow.info.cfg().predecessors(to) {
            [_] => function[to].flags.is_ordinary() && to != function.entry(),
            all => ratio <= SPLIT_RATIO && function.can_split_edge(copy.block, to, all),
        };
        is_gain.then_some(to)
    }

    /// Whether the rest of the block leaves the source alone and does not mention the destination.
    fn can_pass_the_rest(&self, id: CopyId, to: Block, found: &[Sinking]) -> bool {
        let (copy, code) = (self.copy(id), &self.flow.code);
        let web = |operand: &RegOperand| operand.vreg().map(|it| self.place(it).web);
        let (destination, source) = (web(&copy.destination), web(&copy.source));
        let rest = self.function[copy.block].insts.iter().rev().take_while(|&&it| it != copy.inst);
        let is_no_obstacle = |&inst: &Inst| {
            let ahead = found.iter().rev().take_while(|it| it.edge.0 == copy.block);
            let conflicts =
                |it: &RegOperand| web(it) == destination || it.is_def() && web(it) == source;
            matches!(code.step(self.flow.slots.inst(inst)).role, Role::Copy(it) if self.is_joined(it) && !self.is_idle(it))
                || ahead.clone().any(|it| it.inst == inst && it.edge.1 == to)
                || !self.function[inst].regs().any(conflicts)
                    && self.function[inst].mask().is_none()
        };
        rest.clone().nth(HORIZON).is_none() && rest.clone().all(is_no_obstacle)
    }
}
