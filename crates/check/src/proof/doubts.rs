//! Tells a fault from a change that the prover cannot follow.
//!
//! A proof fails when a register holds the wrong value. It also fails when a tool has used
//! knowledge that we lack: that a shift multiplies, or that a load and a store touch different memory.
//! So a failure counts as a fault only if all the values in it come from instructions that the
//! earlier function has too, in the same block and the same order of memory accesses.

use ralab_mir::{Function, InstData, MemoryFlags, Operand, RegFlags, Stage};
use ralab_target::{Opcode, Target, VectorNeeds, VectorRole};
use rustc_hash::FxHashSet;

use super::order::Crossing;
use super::prover::{Claim, Exhausted, Prover, Relation};
use super::shapes::Shapes;
use super::value::{Origin, Symbolic};
use super::{AFTER, BEFORE, operations};
use crate::aliasing::Conflict;
use crate::program::{Fingerprint, Op, Operation, Program, Source, copied_operand};
use crate::simplify::may_simplify;
use crate::verdict::NEEDS_ALIASING;
use crate::{Diagnosis, Site, Verdict};

pub struct Doubts<'p, 'a> {
    pub prover: &'p mut Prover<'a>,
    programs: [&'a Program<'a>; 2],
    shapes: Shapes<'a>,
    /// The invariant memory that the earlier function reads.
    invariants: FxHashSet<Fingerprint>,
    /// The operations of each function that are known to do what one of the other does.
    matched: [FxHashSet<Op>; 2],
}

impl<'p, 'a> Doubts<'p, 'a> {
    pub fn new(prover: &'p mut Prover<'a>) -> Doubts<'p, 'a> {
        let programs = [BEFORE, AFTER].map(|side| prover.values[side].program);
        let shapes = Shapes::new(programs, prover.graph);
        let before = programs[BEFORE];
        let moved = before.steps.iter().flat_map(|step| before.writes(step)).map(|it| it.from);
        let invariant = |source| if let Source::Invariant(it) = source { Some(it) } else { None };
        let invariants =
            moved.chain(before.sources.iter().copied()).filter_map(invariant).collect();
        let matched = [BEFORE, AFTER].map(|side| prover.matched().map(|ops| ops[side]).collect());
        Doubts { prover, programs, shapes, invariants, matched }
    }

    /// Whether two operations look like one instruction in its two versions.
    pub fn are_twins(&self, ops: [Op; 2]) -> bool {
        let (node, shape) =
            (self.prover.values[BEFORE].node(ops[BEFORE]), self.shapes.of(BEFORE, ops[BEFORE]));
        let ranks = [BEFORE, AFTER].map(|side| {
            let alike = self.shapes.alike(side, node, shape);
            alike.iter().position(|&op| op == ops[side]).map(|at| (at, alike.len() - at))
        });
        matches!(ranks, [Some(a), Some(b)] if a.0 == b.0 || a.1 == b.1)
    }

    /// An instruction that looks new only because a source modifier was written into it, on an
    /// input that takes none.
    pub fn misplaced_modifier(&mut self) -> Result<Option<Diagnosis>, Exhausted> {
        let [before, after] = self.programs;
        let refuted: Vec<_> =
            self.prover.compared(false).filter(|&it| self.is_replacement(it)).collect();
        for ops in refuted {
            let Operation { opcode, inst, .. } = after.operations[ops[AFTER]];
            if before.operations[ops[BEFORE]].opcode != opcode {
                continue;
            }
            let operands = &after.function.target().opcode(opcode).operands;
            for inputs in before.inputs(ops[BEFORE]).zip(after.inputs(ops[AFTER])) {
                let at = inputs.1.operand().map_or(usize::MAX, usize::from);
                if operands.get(at).is_some_and(|it| it.modifiers.is_none())
                    && let Some(values) = self.prover.lanes(inputs.into()).pop()
                    && values[BEFORE].modifiers != values[AFTER].modifiers
                    && self.prover.refines(values.map(|it| it.origin.into()))?
                {
                    let name = after.function.target().opcode_name(opcode);
                    let summary =
                        format!("operand {at} of {name} takes no source modifier, but needs one");
                    let notes = vec![format!(
                        "the earlier function has {}",
                        self.shapes.site(BEFORE, ops[BEFORE])
                    )];
                    return Ok(Some(Diagnosis {
                        notes,
                        ..Diagnosis::at(after.function, inst, summary)
                    }));
                }
            }
        }
        Ok(None)
    }

    /// The first effect that is paired with one of another kind, or load that is new to its node.
    /// Once there is one, any failure may be its consequence.
    pub fn about_schedule(&self) -> Option<Verdict> {
        let is_unlike = |pair: &[Op; 2]| {
            self.shapes.of(BEFORE, pair[BEFORE]) != self.shapes.of(AFTER, pair[AFTER])
                && !self.is_misaddressed_constant(pair[AFTER])
        };
        let unlike = || self.prover.order.pairs.iter().copied().filter(is_unlike);
        if let Some([_, op]) = unlike().find(|pair| self.is_foreign(pair[AFTER])) {
            return Some(Verdict::Undecided(self.shapes.foreign(op)));
        }
        if let Some([old, new]) = self.prover.order.barriers().find(is_unlike) {
            let (program, other) = (self.programs[AFTER], self.shapes.site(BEFORE, old));
            let summary = format!("this has changed places with {other} of the earlier function");
            return Some(
                Diagnosis::at(program.function, program.operations[new].inst, summary).into(),
            );
        }
        if let Some([_, op]) = unlike().next() {
            return Some(Verdict::Undecided(self.moved(op)));
        }
        let (graph, program) = (self.prover.graph, self.programs[AFTER]);
        let mut all = graph.keys().flat_map(|node| operations(graph, node, program, AFTER));
        let new = all.find(|&op| {
            program.operations[op].is_pinned
                && self.is_foreign(op)
                && !self.is_misaddressed_constant(op)
        });
        new.map(|op| Verdict::Undecided(self.shapes.foreign(op)))
    }

    /// Whether each of a pair of effects agrees with one from another pair that fails, and the two
    /// might be allowed to change places.
    fn have_changed_places(&mut self, pair: [Op; 2]) -> Result<bool, Exhausted> {
        if !self.programs[BEFORE].operations[pair[BEFORE]].is_movable {
            return Ok(false);
        }
        let node = self.prover.values[BEFORE].node(pair[BEFORE]);
        let mut agrees = [false; 2];
        for before in self.shapes.alike(BEFORE, node, self.shapes.of(BEFORE, pair[BEFORE])) {
            let after = self.prover.order.partner(before).expect("all effects are paired");
            if !self.prover.holds(Claim::Operations([before, after]))? {
                let may_swap = self.prover.order.conflict(after, pair[AFTER]) != Conflict::Certain;
                agrees[BEFORE] |=
                    may_swap && self.prover.holds(Claim::Operations([pair[BEFORE], after]))?;
                agrees[AFTER] |= self.prover.holds(Claim::Operations([before, pair[AFTER]]))?;
            }
        }
        Ok(agrees == [true; 2])
    }

    /// The verdict on a failed pair of effects, unless the cause is a wrong value.
    pub fn about(&mut self, pair: [Op; 2]) -> Result<Option<Verdict>, Exhausted> {
        if self.have_changed_places(pair)? {
            return Ok(Some(Verdict::Undecided(self.moved(pair[AFTER]))));
        }
        let mut pending = vec![Claim::Operations(pair)];
        let mut seen: FxHashSet<Claim> = pending.iter().copied().collect();
        while let Some(claim) = pending.pop() {
            if let Claim::Operations(ops) = claim
                && ops != pair
                && let Some(crossing) = self.crossing_alone(ops)?
                && !self.has_equal(ops[AFTER])?
            {
                return Ok(Some(about_crossing(self.programs[AFTER], crossing)));
            }
            for values in self.obligations(claim) {
                if !self.prover.is_refuted(values) {
                    continue;
                }
                if let Some(reason) = self.about_values(values) {
                    return Ok(Some(Verdict::Undecided(reason)));
                }
                if let Relation::Needs(claim) = self.prover.relate(values) {
                    pending.extend(seen.insert(claim).then_some(claim));
                }
            }
        }
        Ok(None)
    }

    /// The pairs of values that a claim is about, in any of its cases.
    fn obligations(&mut self, claim: Claim) -> Vec<[Symbolic; 2]> {
        let prover = &mut *self.prover;
        match claim {
            Claim::Joins(values, _) => {
                let join = prover.deeper_join(values);
                let edges = prover.graph[join].predecessors.iter();
                edges.map(|&from| prover.across(values, join, from)).collect()
            }
            Claim::Operations(ops) => {
                let inputs = prover.cases(ops).into_iter().flatten();
                inputs.flat_map(|inputs| prover.lanes(inputs)).collect()
            }
        }
    }

    fn about_values(&mut self, values: [Symbolic; 2]) -> Option<String> {
        match values.map(|value| value.origin) {
            [_, Origin::Result(op, _) | Origin::Stale(op, _)]
                if self.is_misaddressed_constant(op) =>
            {
                None
            }
            [_, Origin::Result(op, _) | Origin::Stale(op, _)] if self.is_foreign(op) => {
                Some(self.shapes.foreign(op))
            }
            [Origin::Result(op, _) | Origin::Stale(op, _), _] if self.may_be_optimised_away(op) => {
                Some(self.shapes.lost(op))
            }
            [
                Origin::Result(old, _) | Origin::Stale(old, _),
                Origin::Result(new, _) | Origin::Stale(new, _),
            ] if self.is_replacement([old, new]) => Some(self.shapes.foreign(new)),
            [_, Origin::Invariant(piece)] if !self.invariants.contains(&piece) => {
                Some("the later function loads a constant that the earlier does not".into())
            }
            [Origin::Untracked, _] | [_, Origin::Untracked] => {
                Some("a value passes through too many source modifiers".into())
            }
            _ => None,
        }
    }

    /// Whether an operation is unmatched, and its node has fewer like it in the other function.
    fn is_surplus(&self, side: usize, op: Op) -> bool {
        self.shapes.is_surplus(side, op) && !self.matched[side].contains(&op)
    }

    /// Whether an operation stands where one of another kind stood.
    fn is_replacement(&self, ops: [Op; 2]) -> bool {
        let sides = [BEFORE, AFTER];
        let nodes = sides.map(|side| self.prover.values[side].node(ops[side]));
        nodes[BEFORE] == nodes[AFTER] && sides.iter().all(|&side| self.is_surplus(side, ops[side]))
    }

    fn is_foreign(&self, op: Op) -> bool {
        self.shapes.is_new(op) && !self.matched[AFTER].contains(&op)
    }

    /// Whether an operation of the later function reads a constant as an instruction of the earlier
    /// does, but for the registers in its address. That one may have been decoded as a mere move.
    fn is_misaddressed_constant(&self, op: Op) -> bool {
        let [before, after] = self.programs.map(|program| program.function);
        let data = &after[self.programs[AFTER].operations[op].inst];
        let is_alike = |other: &InstData| {
            other.opcode == data.opcode
                && other.memory.contains(MemoryFlags::INVARIANT)
                && symbols(before, other).eq(symbols(after, data))
        };
        self.is_surplus(AFTER, op)
            && symbols(after, data).next().is_some()
            && before.code().any(|it| is_alike(&before[it.1]))
    }

    /// Whether an operation of the earlier function is gone, and is of a kind that LLVM replaces
    /// on the way to allocation: it loads a constant, works on a GPU's execution mask, reads a
    /// vector's first element, looks like a copy, or is trivial.
    fn may_be_optimised_away(&mut self, op: Op) -> bool {
        let program = self.programs[BEFORE];
        let (data, target) =
            (&program.function[program.operations[op].inst], program.function.target());
        let mut explicit = data.reads().filter(|it| !it.is_implicit()).filter_map(|it| it.preg());
        self.is_surplus(BEFORE, op)
            && (data.memory.contains(MemoryFlags::INVARIANT)
                || explicit.any(|it| target.is_ambient(it))
                || reads_first_element(target, data.opcode)
                || looks_like_a_copy(target, data)
                || self.is_trivial(op))
    }

    /// Whether an operation of the earlier function reads a copy of a zero register, or two copies
    /// of one value. Copy propagation shows that to the target, which may then simplify it. An input
    /// that has no value may be taken for a copy of the other.
    fn is_trivial(&mut self, op: Op) -> bool {
        let (program, values) = (self.programs[BEFORE], &mut self.prover.values[BEFORE]);
        let target = program.function.target();
        let lanes = program.inputs(op).filter_map(|input| input.lanes.range().next());
        let inputs: Vec<_> = lanes.map(|source| values.input(source)).collect();
        let is_zero = |value: &Symbolic| matches!(value.origin, Origin::Argument(unit) if target.is_constant(target.unit_owner(unit)));
        let Operation { opcode, inst, .. } = program.operations[op];
        let named = program.function[inst].reads().filter_map(|it| it.preg());
        let has_copied_zero = inputs.iter().filter(|it| is_zero(it)).count()
            > named.filter(|&it| target.is_constant(it)).count();
        program.function.stage() == Stage::Allocated
            && (has_copied_zero && may_simplify(target, opcode)
                || matches!(inputs[..], [a, b] if a == b || a.is_undefined() || b.is_undefined()))
    }

    fn moved(&self, op: Op) -> String {
        let site = self.shapes.site(AFTER, op);
        format!("{site} has changed places with another instruction that has effects")
    }

    /// For two loads that would agree if they saw the same memory, why they do not.
    fn crossing_alone(&mut self, ops: [Op; 2]) -> Result<Option<Crossing>, Exhausted> {
        let Some(crossing) = self.prover.crossing(ops) else { return Ok(None) };
        // The proof stopped at the crossing, so the addresses are yet to be compared.
        for case in self.prover.cases(ops) {
            let mut agrees = true;
            for values in case.iter().flat_map(|&it| self.prover.lanes(it)).collect::<Vec<_>>() {
                agrees &= self.prover.refines(values)?;
            }
            if agrees {
                return Ok(Some(crossing));
            }
        }
        Ok(None)
    }

    /// A load that agrees with one of the earlier function only if it may move past a store.
    pub fn moved_load(&mut self) -> Result<Option<Crossing>, Exhausted> {
        let crossings = self.prover.matched().filter_map(|ops| self.prover.crossing(ops));
        let is_load = |it: &Crossing| !self.programs[AFTER].operations[it.moved].has_effects;
        for crossing in crossings.filter(is_load).collect::<Vec<_>>() {
            if !self.has_equal(crossing.moved)? {
                return Ok(Some(crossing));
            }
        }
        Ok(None)
    }

    /// Whether the earlier function has, in the same node and after the same stores, an operation
    /// that this one agrees with.
    fn has_equal(&mut self, op: Op) -> Result<bool, Exhausted> {
        for other in
            self.shapes.alike(BEFORE, self.prover.values[AFTER].node(op), self.shapes.of(AFTER, op))
        {
            let ops = [other, op];
            if self.prover.crossing(ops).is_none() && self.prover.holds(Claim::Operations(ops))? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The verdict on two accesses of the later function that have changed places.
pub fn about_crossing(program: &Program<'_>, crossing: Crossing) -> Verdict {
    let Crossing { moved, past, conflict } = crossing;
    let [moved, past] = [moved, past].map(|op| &program.operations[op]);
    let [site, other] = [moved, past].map(|it| Site::of(program.function, it.inst));
    if conflict == Conflict::Certain {
        let summary = format!("this has moved past {other}, which may touch the same memory");
        return Diagnosis::at(program.function, moved.inst, summary).into();
    }
    let change =
        if moved.has_effects { "changed places with" } else { "moved past a write to memory," };
    Verdict::Undecided(format!("{site} has {change} {other}, and {NEEDS_ALIASING}"))
}

/// LLVM's spiller folds such an instruction into a scalar load from the vector's slot.
fn reads_first_element(target: &Target, opcode: Opcode) -> bool {
    let role = target.vector_unit().and_then(|unit| unit.role(opcode));
    matches!(role, Some(VectorRole::User(wishes)) if wishes.needs == VectorNeeds::Width)
}

/// Whether LLVM's spiller would take an instruction for a copy. It ignores `undef`.
fn looks_like_a_copy(target: &Target, data: &InstData) -> bool {
    let mut data = data.clone();
    data.regs_mut().for_each(|operand| operand.flags -= RegFlags::UNDEF);
    copied_operand(target, &data).is_some()
}

fn symbols<'f>(function: &'f Function, data: &'f InstData) -> impl Iterator<Item = &'f str> {
    data.operands.iter().filter_map(|operand| match *operand {
        Operand::Symbol(symbol) => Some(&function[symbol]),
        _ => None,
    })
}
