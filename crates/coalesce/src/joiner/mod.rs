//! The joiner: the only code that edits a function for a coalescer.
//!
//! It works in rounds. A round starts with one analysis of the function. Requests then only change
//! the joiner's own tables, which is why they are cheap and can be undone. [`Joiner::commit`]
//! rewrites the function once for all of them.
//!
//! Invariant: at every position, each lane of a web holds the value that the analysis gives to the
//! members there. Every request is checked against it, so no sequence of them gives wrong code.

mod align;
mod constants;
mod copy_back;
mod hoist;
mod inflate;
mod interference;
mod narrow;
mod operands;
mod queries;
mod range;
mod record;
mod rewrite;
mod rounds;
mod sink;
mod sweep;
mod webs;

use std::time::Instant;

use cranelift_entity::SecondaryMap;
use ralab_live::{FlowCache, SlotIndex, ValueSegment};
use ralab_mir::{Function, InstData, RegOperand, VReg};
use ralab_target::Lanes;

use self::align::Aligner;
pub use self::interference::Plan;
pub use self::webs::Place;
use self::webs::{COMPOSES, WebUndo, Webs};
use crate::analysis::Analysis;
use crate::copies::{CopyData, CopyId};
use crate::optimisation::Switches;
use crate::{Bound, Optimisation, Options, Refusal, Report};

/// A function that is being coalesced. See the [crate documentation](crate) for an example.
pub struct Joiner<'a> {
    function: &'a mut Function,
    options: &'a Options,
    cache: &'a mut FlowCache,
    /// The user's switches, and what the coalescer has asked for where they are not set.
    switches: Switches,
    pub(crate) analysis: Analysis,
    aligner: Aligner,
    webs: Webs,
    fallbacks: SecondaryMap<CopyId, Fallback>,
    /// The last reason why each copy was not joined.
    refusals: SecondaryMap<CopyId, Option<Refusal>>,
    /// The merges of the open trials, if there are any.
    trial: Option<Vec<WebUndo>>,
    /// Whether a copy has a fallback that depends on the webs.
    has_edits: bool,
    is_discarded: bool,
    report: Report,
}

/// What becomes of a copy if no join removes it.
#[derive(Clone, Default)]
enum Fallback {
    #[default]
    None,
    /// It writes no more than these lanes of its destination.
    Narrowed(Lanes),
    Rematerialised(Box<InstData>),
    CopiedBack,
}

impl<'a> Joiner<'a> {
    pub(crate) fn new(
        function: &'a mut Function,
        commutes: bool,
        options: &'a Options,
        cache: &'a mut FlowCache,
    ) -> Joiner<'a> {
        let mut switches = options.switches;
        if commutes {
            switches.ask_for(Optimisation::Commute);
        }
        let start = Instant::now();
        let analysis = Analysis::compute(function, switches.is_on(Optimisation::Commute), cache);
        let mut this = Joiner {
            report: Report { liveness: start.elapsed(), ..Report::default() },
            aligner: Aligner::new(function.machine),
            webs: Webs::default(),
            switches,
            function,
            options,
            cache,
            analysis,
            fallbacks: SecondaryMap::new(),
            refusals: SecondaryMap::new(),
            trial: None,
            has_edits: false,
            is_discarded: false,
        };
        this.start_round();
        this
    }

    /// How the ends of a copy can be joined, or why they cannot. Changes nothing.
    pub fn probe(&self, copy: CopyId) -> Result<Plan, Refusal> {
        let through = |source: &RegOperand| self.probe_through(copy, source);
        let data = self.copy(copy);
        through(&data.source)
            .or_else(|refusal| data.alternative.and_then(|it| through(&it).ok()).ok_or(refusal))
    }

    /// Puts both ends of a copy in the same place, if they are not there already.
    pub fn join(&mut self, copy: CopyId) -> Result<(), Refusal> {
        self.join_if(copy, |_, _| Ok(()))
    }

    /// Joins the ends of a copy if that is possible and `test` agrees. A refusal is recorded.
    pub fn join_if(
        &mut self,
        copy: CopyId,
        test: impl FnOnce(&Joiner<'_>, &Plan) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        if self.is_joined(copy) {
            return Ok(());
        }
        let plan = self.probe(copy).and_then(|plan| test(self, &plan).map(|()| plan));
        plan.map(|plan| self.apply(&plan)).inspect_err(|&refusal| self.decline(copy, refusal))
    }

    /// How the ends of a copy would lie in one register, judged by classes and the budget alone.
    /// It is for a coalescer with an interference test of its own. With `commuted` the source is
    /// the copy's [`alternative`](CopyData::alternative).
    pub fn align(&self, copy: CopyId, commuted: bool) -> Result<Plan, Refusal> {
        let data = self.copy(copy);
        let source = if commuted { data.alternative } else { Some(data.source) };
        self.plan(copy, &source.ok_or(Refusal::Declined("it feeds no tie that can be commuted"))?)
    }

    /// Makes the join that [`align`](Self::align) describes, unless the ends interfere.
    pub fn join_as(&mut self, copy: CopyId, commuted: bool) -> Result<(), Refusal> {
        let plan = self.align(copy, commuted)?;
        self.check_interference(&plan)?;
        self.apply(&plan);
        Ok(())
    }

    /// Takes a register's web apart again. This cannot follow a rematerialisation or a copy back
    /// in the same round, since those depend on the webs as they were.
    pub fn separate(&mut self, vreg: VReg) {
        assert!(!self.has_edits, "webs are settled before copies are replaced");
        let undo = self.webs.separate(self.function, &self.analysis, vreg);
        if let Some(log) = &mut self.trial {
            log.push(undo);
        }
    }

    /// What is left of a copy's weight if nothing more is asked for.
    pub fn cost(&self, id: CopyId) -> f64 {
        let copy = self.copy(id);
        if self.is_joined(id) || matches!(self.fallbacks[id], Fallback::CopiedBack) {
            return 0.0;
        }
        match (
            copy.delivered.map(|lanes| self.missing_at(id, lanes, copy.slot)),
            &self.fallbacks[id],
        ) {
            (Some(Lanes::NONE), _) => 0.0,
            (Some(missing), Fallback::Narrowed(_)) => copy.weight * self.share(copy, missing),
            _ => copy.weight,
        }
    }

    /// Records why a copy is kept, for `ralab explain`.
    pub fn decline(&mut self, copy: CopyId, refusal: Refusal) {
        if self.options.explain {
            self.refusals[copy] = Some(refusal);
        }
    }

    /// Runs `attempt`, and undoes its joins unless it returns true. Trials may nest. Only joins
    /// and separations may be asked for in one.
    pub fn trial(&mut self, attempt: impl FnOnce(&mut Self) -> bool) -> bool {
        let mark = self.open_trial();
        let is_kept = attempt(self);
        self.close_trial(mark, is_kept);
        is_kept
    }

    /// Runs `attempt` as a [`trial`](Self::trial) that is always undone.
    pub fn explore<T>(&mut self, attempt: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.open_trial();
        let result = attempt(self);
        self.close_trial(mark, false);
        result
    }

    /// Returns the length of the log, if a trial was open already.
    pub(crate) fn open_trial(&mut self) -> Option<usize> {
        let mark = self.trial.as_ref().map(Vec::len);
        self.trial.get_or_insert_default();
        mark
    }

    pub(crate) fn close_trial(&mut self, mark: Option<usize>, is_kept: bool) {
        let mut log = self.trial.take().expect("a trial is open");
        if !is_kept {
            log.drain(mark.unwrap_or(0)..).rev().for_each(|undo| self.webs.undo(undo));
        }
        self.trial = mark.map(|_| log);
    }

    /// The total weight of the [`affinities`](Self::affinities) that are not joined.
    pub fn weight_left(&self) -> f64 {
        let left = self.affinities().into_iter().filter(|&copy| !self.is_joined(copy));
        left.map(|copy| self.copy(copy).weight).fold(0.0, |sum, weight| sum + weight)
    }

    /// States what is known of the optimum, for the report.
    pub fn set_bound(&mut self, bound: Bound) {
        self.report.bound = Some(bound);
    }

    /// The segments of a register's web.
    pub(crate) fn segments(&self, vreg: VReg) -> impl Iterator<Item = &ValueSegment> {
        self.webs.of(vreg).range.iter(&self.analysis.live.segments)
    }

    /// A join of a copy's destination and `source` that classes and budget allow. It may interfere.
    fn plan(&self, copy: CopyId, source: &RegOperand) -> Result<Plan, Refusal> {
        let ends = [self.copy(copy).destination, *source];
        let [Some(to), Some(from)] = ends.map(|end| end.vreg()) else {
            return Err(Refusal::Physical);
        };
        let webs = [self.place(to).web, self.place(from).web];
        if webs[0] == webs[1] {
            return Err(Refusal::OtherLanes);
        }
        let [a, b] = [(to, ends[0]), (from, ends[1])]
            .map(|(vreg, end)| (self.class(vreg), self.renamed(end).subreg));
        let flags = |vreg: VReg| &self.function[self.function[vreg].flags];
        // A target's flags, such as AMDGPU's for whole-wave registers, are part of the class.
        let alignment = self.aligner.align(a, b).filter(|_| flags(to) == flags(from));
        let alignment = alignment.ok_or(Refusal::Classes { to: a.0, from: b.0 })?;
        let has_room = |&web: &VReg| {
            let web = &self.webs.webs[web];
            self.aligner.leaves_room(web.class, alignment.class, web.max_operands)
        };
        match webs.iter().all(has_room) {
            true => Ok(Plan { copy, webs, alignment }),
            false => Err(Refusal::Budget { class: alignment.class }),
        }
    }

    pub(crate) fn probe_through(&self, copy: CopyId, source: &RegOperand) -> Result<Plan, Refusal> {
        let plan = self.plan(copy, source)?;
        self.check_interference(&plan).map(|()| plan)
    }

    /// Carries out a plan that does not interfere.
    pub(crate) fn apply(&mut self, plan: &Plan) {
        let copy = self.copy(plan.copy);
        // A joined copy writes nothing. One that feeds a tie had no write of its own to begin with.
        let (slot, is_void) = (copy.slot, copy.alternative.is_none());
        let settle =
            |segment| if is_void { interference::without_write(segment, slot) } else { segment };
        let (target, undoable) = (self.function.target(), self.trial.is_some());
        let undo = self.webs.merge(
            target,
            &mut self.analysis,
            plan.webs,
            &plan.alignment,
            settle,
            undoable,
        );
        self.trial.iter_mut().zip(undo).for_each(|(log, undo)| log.push(undo));
    }

    /// An operand as it will be written.
    #[inline]
    fn renamed(&self, operand: RegOperand) -> RegOperand {
        let Some(vreg) = operand.vreg() else { return operand };
        let Place { web, index, .. } = self.place(vreg);
        let subreg = match index.is_whole() {
            true => Some(operand.subreg),
            false => self.function.target().compose(self.class(vreg), index, operand.subreg),
        };
        RegOperand { reg: web.into(), subreg: subreg.expect(COMPOSES), ..operand }
    }

    /// Whether a copy's own source is where its destination is.
    #[inline]
    fn is_in_place(&self, copy: &CopyData) -> bool {
        self.coincide(copy, &copy.source, || copy.from)
    }

    /// Whether some lanes of a source's register are where the copy's destination is.
    #[inline]
    fn coincide(&self, copy: &CopyData, source: &RegOperand, lanes: impl Fn() -> Lanes) -> bool {
        let (Some(to), Some(from)) = (copy.destination.vreg(), source.vreg()) else { return false };
        let (to, from) = (self.place(to), self.place(from));
        to.web == from.web && to.lanes.deposit(copy.to) == from.lanes.deposit(lanes())
    }

    /// Those of the lanes that a copy delivers whose values its destination lacks at a position.
    fn missing_at(&self, id: CopyId, delivered: Lanes, at: SlotIndex) -> Lanes {
        let live = &self.analysis.live;
        let write = &live[self.copy(id).written.expect("only a virtual register is delivered to")];
        let Some(before) = self.webs.of(write.vreg).range.at(&live.segments, at) else {
            return delivered;
        };
        let lacks = |&(own, lane): &(usize, usize)| {
            !before.held.has(lane)
                || before.number(&live.numbers, lane) != live.numbers.get(write.contents, own)
        };
        let lanes = delivered.iter().zip(self.place(write.vreg).lanes.deposit(delivered).iter());
        lanes.filter(lacks).map(|(own, _)| own).collect()
    }

    /// The lanes that a register's web holds at a position.
    fn held_at(&self, vreg: VReg, at: SlotIndex) -> Lanes {
        self.webs.of(vreg).range.held_at(&self.analysis.live.segments, at)
    }

    fn is_idle(&self, copy: CopyId) -> bool {
        self.copy(copy).delivered == Some(Lanes::NONE)
    }

    fn set_fallback(&mut self, copy: CopyId, fallback: Fallback) {
        assert!(self.trial.is_none(), "only joins can be undone, so nothing else goes in a trial");
        self.has_edits |= !matches!(fallback, Fallback::Narrowed(_));
        self.fallbacks[copy] = fallback;
    }
}
