//! The order of a round's steps around the coalescer's own requests.

use std::time::Instant;

use super::sweep::Sweep;
use super::{Fallback, Joiner, Webs, hoist, inflate, record};
use crate::Optimisation::{self, Commute, CopyBack, Hoist, Inflate, Narrow, Rematerialise, Sink};
use crate::analysis::Analysis;
use crate::{Outcome, Report};

impl Joiner<'_> {
    /// Asks that an input which holds a copy of a reserved register, such as a zero register or
    /// the stack pointer, reads that register instead wherever it can.
    pub fn forward_reserved_registers(&mut self) {
        self.switches.ask_for(Optimisation::Forward);
    }

    /// Asks that a copy at the top of a block is moved up into one predecessor, where the other has
    /// just made the opposite copy.
    pub fn hoist_copies(&mut self) {
        self.switches.ask_for(Hoist);
    }

    /// Asks that a copy which stays is moved down onto the edge that needs its result, where only
    /// one does and nothing after it in its block stands in the way.
    pub fn sink_copies(&mut self) {
        self.switches.ask_for(Sink);
    }

    /// Asks that at the end each register gets the largest class that its instructions allow. A
    /// join narrows a class for the sake of the copy that it removes.
    pub fn inflate_classes(&mut self) {
        self.switches.ask_for(Inflate);
    }

    /// Rewrites the function and starts a new round, with new [`CopyId`](crate::CopyId)s. There is
    /// no need to call this at the end.
    pub fn commit(&mut self) {
        self.end_round();
        let start = Instant::now();
        self.analysis = Analysis::compute(self.function, self.switches.is_on(Commute), self.cache);
        self.report.liveness += start.elapsed();
        self.refusals.clear();
        self.start_round();
    }

    /// Ends the run with the function as it was at the start of this round, dead copies included.
    pub fn discard(&mut self) {
        self.is_discarded = true;
    }

    pub(super) fn start_round(&mut self) {
        self.webs = Webs::new(self.function, &self.analysis);
        self.fallbacks.clear();
        self.has_edits = false;
        if self.switches.is_on(Narrow) {
            for copy in self.copies() {
                self.narrow(copy);
            }
        }
    }

    pub(crate) fn finish(mut self) -> Report {
        if self.is_discarded {
            self.start_round();
        }
        // The user's switches hold even for a coalescer that wants nothing changed. Only where a
        // function returns twice is none of them safe.
        let is_forced = Optimisation::ALL.iter().any(|&it| self.options.switches.is_on(it));
        if !self.is_discarded || is_forced && !self.function.returns_twice() {
            self.end_round();
        } else {
            self.analysis.copies.keys().for_each(|copy| self.record(copy, None));
        }
        if self.switches.is_on(Inflate) {
            inflate::inflate(self.function);
        }
        self.aligner.put_away();
        self.report
    }

    fn end_round(&mut self) {
        assert!(self.trial.is_none(), "a trial ends before the function is rewritten");
        self.replace_leftovers();
        // Sinking is decided on the webs, and done last because it may add blocks.
        let sinkings = if self.switches.is_on(Sink) { self.find_sinkings() } else { Vec::new() };
        let mut sweep = self.rewrite();
        if self.switches.is_on(Hoist) {
            self.hoist(&mut sweep);
        }
        for inst in sweep.run(self.function, self.analysis.info.cfg()) {
            self.amend(inst, Outcome::Dead, record::DEAD);
        }
        self.sink(sinkings);
    }

    fn replace_leftovers(&mut self) {
        let [remat, copy_back] = [Rematerialise, CopyBack].map(|it| self.switches.is_on(it));
        if !remat && !copy_back {
            return;
        }
        for copy in self.copies() {
            if self.cost(copy) == 0.0 || matches!(self.fallbacks[copy], Fallback::Rematerialised(_))
            {
                continue;
            }
            let is_remade = remat && self.cheap_source(copy).is_some() && self.rematerialise(copy);
            if !is_remade && copy_back {
                self.copy_back(copy);
            }
        }
    }

    fn hoist(&mut self, sweep: &mut Sweep) {
        for (inst, block) in hoist::hoist(self.function, self.analysis.info.cfg()) {
            self.function[inst].regs().filter_map(|it| it.vreg()).for_each(|it| sweep.suspect(it));
            let reason = format!("only the way from bb.{} needs it", self.function[block].number);
            self.amend(inst, Outcome::Moved, &reason);
        }
    }
}
