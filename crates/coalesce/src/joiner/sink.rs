//! Moving a copy from the end of a block to the one way out that needs its result.

use ralab_mir::{Block, Inst, RegOperand};

use super::{Fallback, Joiner};
use crate::Outcome;
use crate::copies::{CopyId, CopyRole};
use crate::scan::{self, HORIZON};

/// The most that an edge may run, relative to its block, to be worth a new block and a jump.
const SPLIT_RATIO: f64 = 0.4;

pub(super) struct Sinking {
    inst: Inst,
    edge: (Block, Block),
}

impl Joiner<'_> {
    /// From last to first, so that a copy can follow those that were after it.
    pub(super) fn find_sinkings(&self) -> Vec<Sinking> {
        let mut found = Vec::new();
        for id in self.analysis.copies.keys().rev() {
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
        critical.retain(|edge| self.analysis.info.cfg().predecessors(edge.1).len() > 1);
        critical.sort();
        critical.dedup();
        let middles =
            if critical.is_empty() { Vec::new() } else { self.function.split_edges(&critical) };
        for (&(_, to), &middle) in critical.iter().zip(&middles) {
            self.function[middle].live_ins = self.function[to].live_ins.clone();
        }
        for Sinking { inst, edge } in sinkings {
            // The list runs from last to first, so putting each on top keeps their order.
            let block = critical.binary_search(&edge).map_or(edge.1, |at| middles[at]);
            self.function[block].insts.insert(0, inst);
            let reason = format!("only the way to bb.{} needs it", self.function[edge.1].number);
            self.amend(inst, Outcome::Moved, &reason);
        }
    }

    /// The one successor that needs a copy's web, if a copy on the way there is a gain.
    fn sole_consumer(&self, id: CopyId) -> Option<Block> {
        let (copy, analysis, function) = (self.copy(id), &self.analysis, &*self.function);
        let is_plain = copy.is_virtual()
            && copy.alternative.is_none()
            && matches!(self.fallbacks[id], Fallback::None);
        if !is_plain || self.cost(id) == 0.0 {
            return None;
        }
        let web = self.place(copy.destination.vreg()?).web;
        // If the web held other lanes, they would go on along the other edges without this write.
        let is_alone = self.held_at(web, copy.slot).is_empty();
        let needs = |&to: &Block| !self.held_at(web, analysis.slots.block(to).start).is_empty();
        let mut consumers = function.successors(copy.block).filter(needs);
        let to = consumers.next().filter(|_| consumers.next().is_none() && is_alone)?;
        let frequencies = analysis.info.frequencies(function);
        let ratio = frequencies.edge(function, copy.block, to) / frequencies.block(copy.block);
        let is_gain = match analysis.info.cfg().predecessors(to) {
            // A block with one predecessor never runs more often than that, and needs no jump.
            [_] => function[to].flags.is_ordinary() && to != function.entry(),
            all => ratio <= SPLIT_RATIO && function.can_split_edge(copy.block, to, all),
        };
        is_gain.then_some(to)
    }

    /// Whether the rest of the block leaves the source alone and does not mention the destination.
    fn can_pass_the_rest(&self, id: CopyId, to: Block, found: &[Sinking]) -> bool {
        let copy = self.copy(id);
        let web = |operand: &RegOperand| operand.vreg().map(|it| self.place(it).web);
        let (destination, source) = (web(&copy.destination), web(&copy.source));
        let rest = self.function[copy.block].insts.iter().rev().take_while(|&&it| it != copy.inst);
        let is_no_obstacle = |&inst: &Inst| {
            let ahead = found.iter().rev().take_while(|it| it.edge.0 == copy.block);
            let conflicts =
                |it: &RegOperand| web(it) == destination || it.is_def() && web(it) == source;
            let is_joined_away = match self.analysis.roles[inst] {
                CopyRole::Copy(it) => self.is_joined(it) && !self.is_idle(it),
                _ => false,
            };
            let sinks_too = || ahead.clone().any(|it| it.inst == inst && it.edge.1 == to);
            // Sinking past a call would keep the source alive across it.
            let is_call = self.function[inst].mask().is_some();
            is_joined_away || sinks_too() || !is_call && !self.function[inst].regs().any(conflicts)
        };
        rest.clone().nth(HORIZON).is_none() && rest.clone().all(is_no_obstacle)
    }
}
