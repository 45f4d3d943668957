//! The life of each register as a sorted list of stretches that do not overlap.

use cranelift_entity::EntityRef;
use ralab_live::{Segment, SlotIndex, SlotIndexes};
use ralab_mir::{Function, VReg};
use ralab_target::Lanes;

use super::needs::LiveIns;
use super::values::Entries;
use super::{Access, Code, Content, Role, Step, Value, Values, step_slot, steps_of};

/// A stretch of code in which a register holds the same values in the same lanes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub start: SlotIndex,
    pub end: SlotIndex,
    /// The lanes that are needed and have a value.
    pub held: Lanes,
    /// Those of them that are written at `start`.
    pub written: Lanes,
    /// Other lanes that are overwritten at `start`.
    pub clobbered: Lanes,
    /// The lanes that the cells of `content` stand for, in order.
    pub frame: Lanes,
    pub content: Content,
    pub cause: Start,
}

/// Why a span starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Start {
    /// The values were there already.
    Inherited,
    Write,
    /// An early-clobber write. LLVM cannot describe a register that is partly written early and
    /// partly read late, so this clobbers every lane, also of a register that it is joined into.
    EarlyWrite,
}

impl Span {
    pub fn segment(&self) -> Segment {
        Segment { start: self.start, end: self.end }
    }

    /// The value of a held lane.
    pub fn value(&self, values: &Values, lane: usize) -> Value {
        values.get(self.content, (self.frame & Lanes::first(lane)).len())
    }

    /// The lanes in which both hold a value, and not the same one.
    pub fn differences(&self, other: &Span, values: &Values) -> Lanes {
        if (self.content, self.frame) == (other.content, other.frame) {
            return Lanes::NONE;
        }
        let differs = |&lane: &usize| self.value(values, lane) != other.value(values, lane);
        (self.held & other.held).iter().filter(differs).collect()
    }

    /// Whether `next` follows at once and changes nothing.
    pub fn runs_into(&self, next: &Span, values: &Values) -> bool {
        (self.end, self.held, Start::Inherited) == (next.start, next.held, next.cause)
            && self.differences(next, values).is_empty()
    }

    /// The same values, without the write that starts the span.
    pub fn inherited(&self) -> Span {
        Span { written: Lanes::NONE, clobbered: Lanes::NONE, cause: Start::Inherited, ..*self }
    }

    /// A part of the span.
    pub fn cut(&self, start: SlotIndex, end: SlotIndex) -> Span {
        match start == self.start {
            true => Span { end, ..*self },
            false => Span { start, end, ..self.inherited() },
        }
    }
}

/// The spans of every register.
pub(crate) struct Spans {
    spans: Vec<Span>,
    /// Where each register's spans start, and then the end.
    bounds: Vec<u32>,
}

impl Spans {
    pub fn of(&self, vreg: VReg) -> &[Span] {
        &self.spans[self.bounds[vreg.index()] as usize..self.bounds[vreg.index() + 1] as usize]
    }
}

pub(super) fn cut(
    function: &Function,
    slots: &SlotIndexes,
    code: &Code,
    values: &Values,
    live_ins: &LiveIns,
    entries: &Entries,
) -> Spans {
    let latest = vec![NONE; function.vregs.len()];
    let mut cutter = Cutter { function, values, spans: Vec::new(), latest, open: Vec::new() };
    for &block in &function.layout {
        let Segment { start, end } = slots.block(block);
        for (&(vreg, lanes), &content) in live_ins[block].iter().zip(&entries[block]) {
            cutter.open(vreg, cutter.span(vreg, start, lanes, content));
        }
        for number in steps_of(slots, block) {
            let step = &code.steps[number];
            cutter.step(step, code.accesses(step), step_slot(number));
        }
        for vreg in std::mem::take(&mut cutter.open) {
            cutter.close(vreg, end);
        }
    }
    group(cutter.spans, function.vregs.len())
}

const NONE: u32 = u32::MAX;

struct Cutter<'a> {
    function: &'a Function,
    values: &'a Values,
    /// A span that has not ended yet ends at `SlotIndex::MAX`.
    spans: Vec<(VReg, Span)>,
    /// Each register's last span.
    latest: Vec<u32>,
    /// The registers that have had a span in this block.
    open: Vec<VReg>,
}

impl Cutter<'_> {
    fn step(&mut self, step: &Step, accesses: &[Access], at: SlotIndex) {
        for access in accesses {
            let Access { vreg, needed_after, content, .. } = *access;
            if access.is_def {
                self.write(step, access, at);
            } else if !accesses.iter().any(|it| it.is_def && it.vreg == vreg) {
                self.close(vreg, at.register());
                self.open(vreg, self.span(vreg, at.register(), needed_after, content));
            }
        }
    }

    fn write(&mut self, step: &Step, write: &Access, at: SlotIndex) {
        let mut span = self.span(write.vreg, at.register(), write.needed_after, write.content);
        if step.role == Role::Plain || span.held.overlaps(write.written) {
            (span.cause, span.clobbered) = (Start::Write, write.written - span.held);
            span.written = write.written & span.held;
        }
        if write.is_early {
            let (start, end, clobbered) = (at.early(), at.register(), span.frame - span.held);
            self.close(write.vreg, start);
            self.open(write.vreg, Span { start, end, clobbered, cause: Start::EarlyWrite, ..span });
        }
        self.close(write.vreg, span.start);
        let end = if span.held.is_empty() { at.dead() } else { span.end };
        self.open(write.vreg, Span { end, ..span });
    }

    fn span(&self, vreg: VReg, start: SlotIndex, needed: Lanes, content: Content) -> Span {
        Span {
            start,
            end: SlotIndex::MAX,
            held: self.values.defined(content, needed),
            written: Lanes::NONE,
            clobbered: Lanes::NONE,
            frame: self.function.all_lanes(vreg.into()),
            content,
            cause: Start::Inherited,
        }
    }

    fn open(&mut self, vreg: VReg, span: Span) {
        if span.held.is_empty() && span.cause == Start::Inherited {
            return;
        }
        self.open.push(vreg);
        match self.spans.get_mut(self.latest[vreg.index()] as usize) {
            Some((_, last)) if last.runs_into(&span, self.values) => last.end = span.end,
            _ => {
                self.latest[vreg.index()] = self.spans.len() as u32;
                self.spans.push((vreg, span));
            }
        }
    }

    fn close(&mut self, vreg: VReg, end: SlotIndex) {
        if let Some((_, last)) = self.spans.get_mut(self.latest[vreg.index()] as usize) {
            last.end = last.end.min(end);
        }
    }
}

/// A counting sort by register.
fn group(unsorted: Vec<(VReg, Span)>, registers: usize) -> Spans {
    let mut bounds = vec![0u32; registers + 1];
    unsorted.iter().for_each(|(vreg, _)| bounds[vreg.index()] += 1);
    (0..registers).for_each(|at| bounds[at + 1] += bounds[at]);
    let mut spans: Vec<_> = unsorted.iter().map(|it| it.1).collect();
    for &(vreg, span) in unsorted.iter().rev() {
        bounds[vreg.index()] -= 1;
        spans[bounds[vreg.index()] as usize] = span;
    }
    Spans { spans, bounds }
}
