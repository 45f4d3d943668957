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
mod occupancy;
mod record;
mod rewrite;
mod sink;
mod sweep;
mod webs;

use std::time::Instant;

use cranelift_entity::SecondaryMap;
use ralab_live::FlowCache;
use ralab_mir::{Function, InstData, RegOperand, VReg};
use ralab_target::{Class, Lanes};

use self::align::Aligner;
pub(crate) use self::copy_back::Coverage;
pub(crate) use self::interference::Overlap;
pub use self::interference::Plan;
pub use self::webs::Place;
use self::webs::{COMPOSES, Undo, Webs};
use crate::flow::{CopyData, CopyId, Flow, Span};
use crate::{Bound, Options, Refusal, Report};

/// A function that is being coalesced. See the [crate documentation](crate) for an example.
pub struct Joiner<'a> {
    function: &'a mut Function,
    options: &'a Options,
    cache: &'a mut FlowCache,
    commutes: bool,
    pub(crate) flow: Flow,
    aligner: Aligner,
    webs: Webs,
    fates: SecondaryMap<CopyId, Fate>,
    /// The last reason why each copy was not joined.
    refusals: SecondaryMap<CopyId, Option<Refusal>>,
    /// The merges of the open trials, if there are any.
    trial: Option<Vec<Undo>>,
    forwards_reserved: bool,
    inflates: bool,
    sinks: bool,
    hoists: bool,
    /// Whether a copy has a fate that depends on the webs.
    has_edits: bool,
    is_discarded: bool,
    report: Report,
}

/// What becomes of a copy if no join removes it.
#[derive(Clone, Default)]
enum Fate {
    #[default]
    Stays,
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
        let start = Instant::now();
        let flow = Flow::compute(function, commutes, cache);
        Joiner {
            report: Report { liveness: start.elapsed(), ..Report::default() },
            aligner: Aligner::new(function.machine),
            webs: Webs::new(function, &flow),
            commutes,
            function,
            options,
            cache,
            flow,
            fates: SecondaryMap::new(),
            refusals: SecondaryMap::new(),
            trial: None,
            forwards_reserved: false,
            inflates: false,
            sinks: false,
            hoists: false,
            has_edits: false,
            is_discarded: false,
        }
    }

    /// The function as it was at the start of the round. Its `machine` has the register budget.
    pub fn function(&self) -> &Function {
        self.function
    }

    /// The options of the run.
    pub fn options(&self) -> &Options {
        self.options
    }

    /// Every copy that carries a needed value, in layout order. The others go without asking.
    pub fn copies(&self) -> Vec<CopyId> {
        self.flow.code.copies.keys().filter(|&copy| !self.is_idle(copy)).collect()
    }

    /// The [`copies`](Self::copies) between virtual registers, heaviest first.
    pub fn affinities(&self) -> Vec<CopyId> {
        let mut copies = self.copies();
        copies.retain(|&copy| self.copy(copy).is_virtual());
        copies.sort_by(|&a, &b| self.copy(b).weight.total_cmp(&self.copy(a).weight));
        copies
    }

    /// What is known of a copy.
    pub fn copy(&self, copy: CopyId) -> &CopyData {
        &self.flow.code.copies[copy]
    }

    /// Where the joins so far have put a register.
    pub fn place(&self, vreg: VReg) -> Place {
        self.webs.places[vreg]
    }

    /// The class of a register's web.
    pub fn class(&self, vreg: VReg) -> Class {
        self.webs.of(vreg).class
    }

    /// The registers of a register's web.
    pub fn members(&self, vreg: VReg) -> &[VReg] {
        &self.webs.of(vreg).members
    }

    /// Whether both ends of a copy are in the same place.
    pub fn is_joined(&self, copy: CopyId) -> bool {
        let data = self.copy(copy);
        self.coincide(data, &data.source)
            || data.alternative.is_some_and(|it| self.coincide(data, &it))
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

    /// Takes a register's web apart again. This cannot follow a rematerialisation or a copy back
    /// in the same round, since those depend on the webs as they were.
    pub fn separate(&mut self, vreg: VReg) {
        assert!(!self.has_edits, "webs are settled before copies are replaced");
        let undo = self.webs.separate(self.function, &self.flow, vreg);
        if let Some(log) = &mut self.trial {
            log.push(undo);
        }
    }

    /// What is left of a copy's weight if nothing more is asked for.
    pub fn cost(&self, id: CopyId) -> f64 {
        let copy = self.copy(id);
        if self.is_joined(id) || matches!(self.fates[id], Fate::CopiedBack) {
            return 0.0;
        }
        match (self.delivered(id).map(|lanes| self.missing(id, lanes)), &self.fates[id]) {
            (Some(Lanes::NONE), _) => 0.0,
            (Some(missing), Fate::Narrowed(_)) => copy.weight * self.share(copy, missing),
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

    /// Asks that at the end each register gets the largest class that its instructions allow. A
    /// join narrows a class for the sake of the copy that it removes.
    pub fn inflate_classes(&mut self) {
        self.inflates = true;
    }

    /// Rewrites the function and starts a new round, with new [`CopyId`]s. There is no need to
    /// call this at the end.
    pub fn commit(&mut self) {
        self.rewrite();
        let start = Instant::now();
        self.flow = Flow::compute(self.function, self.commutes, self.cache);
        self.report.liveness += start.elapsed();
        self.webs = Webs::new(self.function, &self.flow);
        self.fates.clear();
        self.has_edits = false;
        self.refusals.clear();
    }

    /// Ends the run with the function as it was at the start of this round, dead copies included.
    pub fn discard(&mut self) {
        self.is_discarded = true;
    }

    pub(crate) fn finish(mut self) -> Report {
        if self.is_discarded {
            self.webs = Webs::new(self.function, &self.flow);
            self.flow.code.copies.keys().for_each(|copy| self.record(copy, None));
        } else {
            self.rewrite();
        }
        if self.inflates {
            inflate::inflate(self.function);
        }
        self.report
    }

    /// The spans of a register's web.
    pub(crate) fn spans(&self, vreg: VReg) -> impl Iterator<Item = &Span> {
        self.webs.of(vreg).occupancy.iter(&self.flow.spans)
    }

    /// A join of a copy's destination and `source` that classes and budget allow. It may interfere.
    pub(crate) fn plan(&self, copy: CopyId, source: &RegOperand) -> Result<Plan, Refusal> {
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
        let alignment = self.aligner.align(a, b).filter(|_| flags(to) == flags(from));
        let alignment = alignment.ok_or(Refusal::Classes { to: a.0, from: b.0 })?;
        let has_room = |&web: &VReg| {
            let web = &self.webs.webs[web];
            self.aligner.leaves_room(web.class, alignment.class, web.crowd)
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
        let (slot, is_void) = (copy.slot, copy.alternative.is_none());
        let settle = |span| if is_void { interference::without_write(span, slot) } else { span };
        let (target, undoable) = (self.function.target(), self.trial.is_some());
        let undo =
            self.webs.merge(target, &mut self.flow, plan.webs, &plan.alignment, settle, undoable);
        self.trial.iter_mut().zip(undo).for_each(|(log, undo)| log.push(undo));
    }

    /// An operand as it will be written.
    fn renamed(&self, operand: RegOperand) -> RegOperand {
        let Some(vreg) = operand.vreg() else { return operand };
        let Place { web, index, .. } = self.place(vreg);
        let subreg = self.function.target().compose(self.class(vreg), index, operand.subreg);
        RegOperand { reg: web.into(), subreg: subreg.expect(COMPOSES), ..operand }
    }

    /// Whether `source` is where the copy's destination is.
    fn coincide(&self, copy: &CopyData, source: &RegOperand) -> bool {
        let (Some(to), Some(from)) = (copy.destination.vreg(), source.vreg()) else { return false };
        let (to, from) = (self.place(to), self.place(from));
        let moved = || self.function.lanes(source).deposit(Lanes::first(copy.to.len()));
        to.web == from.web && to.lanes.deposit(copy.to) == from.lanes.deposit(moved())
    }

    /// The lanes of a copy's virtual destination that get a value which is needed.
    fn delivered(&self, copy: CopyId) -> Option<Lanes> {
        let copy = self.copy(copy);
        let write = self.flow.code.access(copy.slot, copy.destination.vreg()?, true)?;
        Some(self.flow.values.defined(write.content, write.needed_after & write.written))
    }

    fn is_idle(&self, copy: CopyId) -> bool {
        self.delivered(copy).is_some_and(Lanes::is_empty)
    }

    fn set_fate(&mut self, copy: CopyId, fate: Fate) {
        assert!(self.trial.is_none(), "only joins can be undone, so nothing else goes in a trial");
        self.has_edits |= !matches!(fate, Fate::Narrowed(_));
        self.fates[copy] = fate;
    }
}
