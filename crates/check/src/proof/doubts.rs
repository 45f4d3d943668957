//! Tells a fault from a change that the prover cannot follow.
//!
//! A proof fails when a register holds the wrong value. It also fails when a tool has used
//! knowledge that we lack: that a `LEA` adds, or that a load and a store touch different memory.
//! So a failure counts as a fault only if all the values in it come from instructions that the
//! earlier function has too, in the same block and the same order of memory accesses.

use cranelift_entity::SecondaryMap;
use ralab_mir::{Function, InstData, MemoryFlags, Operand, RegFlags};
use ralab_target::OpcodeFlags;
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::Node;
use super::prover::{Claim, Exhausted, Prover, Relation};
use super::value::{Origin, Symbolic};
use super::{AFTER, BEFORE, effects, operations};
use crate::forms::Form;
use crate::program::{Fingerprint, Op, Operation, Program, Role, Source, fingerprint};
use crate::{Diagnosis, Site, Verdict};

pub struct Doubts<'p, 'a> {
    pub prover: &'p mut Prover<'a>,
    programs: [&'a Program<'a>; 2],
    /// What each reachable operation is, whatever its inputs and however it is commuted.
    shapes: [SecondaryMap<Op, Option<Fingerprint>>; 2],
    /// How many operations of each shape each function has in a node.
    counts: FxHashMap<(Node, Fingerprint), [usize; 2]>,
    /// The same in all.
    totals: FxHashMap<Fingerprint, [usize; 2]>,
    /// The invariant memory that the earlier function reads.
    invariants: FxHashSet<Fingerprint>,
    /// The operations of each function that are known to do what one of the other does.
    matched: [FxHashSet<Op>; 2],
}

impl<'p, 'a> Doubts<'p, 'a> {
    pub fn new(prover: &'p mut Prover<'a>) -> Doubts<'p, 'a> {
        let programs = [BEFORE, AFTER].map(|side| prover.values[side].program);
        let mut shapes = [SecondaryMap::new(), SecondaryMap::new()];
        let mut counts = FxHashMap::<_, [usize; 2]>::default();
        let mut totals = FxHashMap::<_, [usize; 2]>::default();
        for (side, program) in programs.into_iter().enumerate() {
            for node in prover.graph.keys() {
                for op in operations(prover.graph, node, program, side) {
                    let forms = Form::of(program, op).equivalents(program.function.target(), true);
                    let has_effects = program.operations[op].has_effects;
                    let shape = fingerprint((Form::canonical_shape(&forms), has_effects));
                    shapes[side][op] = Some(shape);
                    counts.entry((node, shape)).or_default()[side] += 1;
                    totals.entry(shape).or_default()[side] += 1;
                }
            }
        }
        let before = programs[BEFORE];
        let moved = before.steps.iter().flat_map(|step| before.writes(step)).map(|it| it.from);
        let invariant = |source| if let Source::Invariant(it) = source { Some(it) } else { None };
        let invariants =
            moved.chain(before.sources.iter().copied()).filter_map(invariant).collect();
        let matched = [BEFORE, AFTER].map(|side| prover.matched().map(|ops| ops[side]).collect());
        Doubts { prover, programs, shapes, counts, totals, invariants, matched }
    }

    fn shape(&self, side: usize, op: Op) -> Fingerprint {
        self.shapes[side][op].expect("it is reachable")
    }

    fn site(&self, side: usize, op: Op) -> Site {
        Site::of(self.programs[side].function, self.programs[side].operations[op].inst)
    }

    /// The operations in a node that have a shape.
    fn alike(&self, side: usize, node: Node, shape: Fingerprint) -> Vec<Op> {
        let all = operations(self.prover.graph, node, self.programs[side], side);
        all.filter(|&op| self.shape(side, op) == shape).collect()
    }

    /// Whether two operations look like one instruction in its two versions.
    pub fn are_twins(&self, ops: [Op; 2]) -> bool {
        let (node, shape) =
            (self.prover.values[BEFORE].node(ops[BEFORE]), self.shape(BEFORE, ops[BEFORE]));
        let ranks = [BEFORE, AFTER].map(|side| {
            let alike = self.alike(side, node, shape);
            alike.iter().position(|&op| op == ops[side]).map(|at| (at, alike.len() - at))
        });
        matches!(ranks, [Some(a), Some(b)] if a.0 == b.0 || a.1 == b.1)
    }

    /// The verdict on a node where the functions have different numbers of effects.
    pub fn about_unpaired_effects(&self, node: Node) -> Verdict {
        let unpaired = |side: usize| {
            let mut all = effects(self.prover.graph, node, self.programs[side], side);
            all.find(|&op| {
                let counts = self.counts[&(node, self.shape(side, op))];
                counts[side] > counts[1 - side]
            })
        };
        let is_new = |op| self.is_foreign(op) && self.programs[AFTER].operations[op].has_effects;
        match [BEFORE, AFTER].map(unpaired) {
            [_, Some(extra)] => Verdict::Undecided(self.foreign(extra)),
            [Some(lost), None] => {
                let (program, totals) =
                    (self.programs[BEFORE], self.totals[&self.shape(BEFORE, lost)]);
                let inst = program.operations[lost].inst;
                let mut reachable = self.shapes[AFTER].iter().filter(|it| it.1.is_some());
                // Another instruction may have taken over a result that is used.
                if program.function[inst]
                    .defs()
                    .any(|def| !def.is_implicit() && !def.flags.contains(RegFlags::DEAD))
                    || totals[AFTER] >= totals[BEFORE]
                    || reachable.any(|(op, _)| is_new(op))
                {
                    return Verdict::Undecided(self.lost(lost));
                }
                let summary = "this instruction of the earlier function has effects, and is gone";
                let mut diagnosis = Diagnosis::at(program.function, inst, summary.into());
                diagnosis.site.line = 0;
                diagnosis.into()
            }
            [None, None] => unreachable!("the numbers of effects differ"),
        }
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
                    && match self.prover.relate(values.map(|it| it.origin.into())) {
                        Relation::Needs(claim) => self.prover.holds(claim)?,
                        relation => relation == Relation::Holds,
                    }
                {
                    let name = after.function.target().opcode_name(opcode);
                    let summary =
                        format!("operand {at} of {name} takes no source modifier, but needs one");
                    let notes = vec![format!(
                        "the earlier function has {}",
                        self.site(BEFORE, ops[BEFORE])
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

    /// The first load or effect that is not between the same effects as one like it was. Once
    /// there is one, any failure may be its consequence.
    pub fn about_schedule(&self) -> Option<String> {
        let mut vacancies = FxHashMap::<_, usize>::default();
        for &node in &self.prover.dominance.forward {
            for (side, program) in self.programs.into_iter().enumerate() {
                let mut epoch = 0;
                for op in operations(self.prover.graph, node, program, side) {
                    let Operation { has_effects, is_pinned, .. } = program.operations[op];
                    epoch += usize::from(has_effects);
                    if !has_effects && !is_pinned {
                        continue;
                    }
                    let count = vacancies.entry((node, epoch, self.shape(side, op))).or_default();
                    match side {
                        BEFORE => *count += 1,
                        _ if *count > 0 => *count -= 1,
                        _ if self.is_misaddressed_constant(op) => {}
                        _ if self.is_foreign(op) => return Some(self.foreign(op)),
                        _ => return Some(self.moved(op)),
                    }
                }
            }
        }
        None
    }

    /// Whether each of a pair of effects agrees with one from another pair that fails.
    fn have_changed_places(&mut self, pair: [Op; 2]) -> Result<bool, Exhausted> {
        // Only a plain store whose memory is described can be shown not to matter to another.
        let program = self.programs[BEFORE];
        let memory = program.function[program.operations[pair[BEFORE]].inst].memory;
        if !memory.contains(MemoryFlags::STORE) || memory.contains(MemoryFlags::ORDERED) {
            return Ok(false);
        }
        let node = self.prover.values[BEFORE].node(pair[BEFORE]);
        let mut agrees = [false; 2];
        for before in self.alike(BEFORE, node, self.shape(BEFORE, pair[BEFORE])) {
            let after = self.prover.partners[before].expect("all effects are paired");
            if !self.prover.holds(Claim::Operations([before, after]))? {
                agrees[BEFORE] |= self.prover.holds(Claim::Operations([pair[BEFORE], after]))?;
                agrees[AFTER] |= self.prover.holds(Claim::Operations([before, pair[AFTER]]))?;
            }
        }
        Ok(agrees == [true; 2])
    }

    /// A reason why the failure of a pair of effects might not be a fault.
    pub fn about(&mut self, pair: [Op; 2]) -> Result<Option<String>, Exhausted> {
        if self.have_changed_places(pair)? {
            return Ok(Some(self.moved(pair[AFTER])));
        }
        let mut pending = vec![Claim::Operations(pair)];
        let mut seen: FxHashSet<Claim> = pending.iter().copied().collect();
        while let Some(claim) = pending.pop() {
            if let Claim::Operations(ops) = claim
                && self.differ_only_in_memory(ops)
                && !self.has_equal(ops[AFTER])?
            {
                return Ok(Some(self.moved(ops[AFTER])));
            }
            for values in self.obligations(claim) {
                if !self.prover.is_refuted(values) {
                    continue;
                }
                if let Some(reason) = self.about_values(values) {
                    return Ok(Some(reason));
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
            Claim::Joins(values) => {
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

    fn about_values(&self, values: [Symbolic; 2]) -> Option<String> {
        match values.map(|value| value.origin) {
            [_, Origin::Result(op, _) | Origin::Stale(op, _)]
                if self.is_misaddressed_constant(op) =>
            {
                None
            }
            [_, Origin::Result(op, _) | Origin::Stale(op, _)] if self.is_foreign(op) => {
                Some(self.foreign(op))
            }
            [Origin::Result(op, _) | Origin::Stale(op, _), _] if self.may_be_optimised_away(op) => {
                Some(self.lost(op))
            }
            [
                Origin::Result(old, _) | Origin::Stale(old, _),
                Origin::Result(new, _) | Origin::Stale(new, _),
            ] if self.is_replacement([old, new]) => Some(self.foreign(new)),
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
        let counts = self.counts[&(self.prover.values[side].node(op), self.shape(side, op))];
        counts[side] > counts[1 - side] && !self.matched[side].contains(&op)
    }

    /// Whether an operation stands where one of another kind stood.
    fn is_replacement(&self, ops: [Op; 2]) -> bool {
        let sides = [BEFORE, AFTER];
        let nodes = sides.map(|side| self.prover.values[side].node(ops[side]));
        nodes[BEFORE] == nodes[AFTER] && sides.iter().all(|&side| self.is_surplus(side, ops[side]))
    }

    /// Whether an operation of the later function is neither one of the earlier nor a
    /// rematerialisation of one.
    fn is_foreign(&self, op: Op) -> bool {
        let (program, shape) = (self.programs[AFTER], self.shape(AFTER, op));
        let Operation { opcode, has_effects, is_pinned, .. } = program.operations[op];
        let flags = program.function.target().opcode(opcode).flags;
        let may_be_repeated = flags.contains(OpcodeFlags::REMAT) && !has_effects && !is_pinned;
        self.is_surplus(AFTER, op) && !(may_be_repeated && self.totals[&shape][BEFORE] > 0)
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
    /// on the way to allocation: it loads a constant, or works on a GPU's execution mask.
    fn may_be_optimised_away(&self, op: Op) -> bool {
        let program = self.programs[BEFORE];
        let (data, target) =
            (&program.function[program.operations[op].inst], program.function.target());
        let mut explicit = data.reads().filter(|it| !it.is_implicit()).filter_map(|it| it.preg());
        self.is_surplus(BEFORE, op)
            && (data.memory.contains(MemoryFlags::INVARIANT)
                || explicit.any(|it| target.is_ambient(it)))
    }

    fn moved(&self, op: Op) -> String {
        let site = self.site(AFTER, op);
        if self.programs[AFTER].operations[op].has_effects {
            format!("{site} has changed places with another instruction that has effects")
        } else {
            format!("{site} has moved past a write to memory")
        }
    }

    fn lost(&self, op: Op) -> String {
        format!("{} has no counterpart in the later function", self.site(BEFORE, op))
    }

    fn foreign(&self, op: Op) -> String {
        format!("{} has no counterpart in the earlier function", self.site(AFTER, op))
    }

    /// Whether two loads would agree if they saw the same memory.
    fn differ_only_in_memory(&mut self, ops: [Op; 2]) -> bool {
        let prover = &mut *self.prover;
        prover.cases(ops).iter().any(|case| {
            case.iter().any(|inputs| inputs[BEFORE].role == Role::Memory)
                && case.iter().all(|&inputs| {
                    let differs = prover.lanes(inputs).into_iter().any(|it| prover.is_refuted(it));
                    differs == (inputs[BEFORE].role == Role::Memory)
                })
        })
    }

    /// Whether the earlier function has, in the same node, an operation that this one agrees with.
    fn has_equal(&mut self, op: Op) -> Result<bool, Exhausted> {
        for other in self.alike(BEFORE, self.prover.values[AFTER].node(op), self.shape(AFTER, op)) {
            if self.prover.holds(Claim::Operations([other, op]))? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn symbols<'f>(function: &'f Function, data: &'f InstData) -> impl Iterator<Item = &'f str> {
    data.operands.iter().filter_map(|operand| match *operand {
        Operand::Symbol(symbol) => Some(&function[symbol]),
        _ => None,
    })
}
