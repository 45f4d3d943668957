//! The ways to pair the inputs of two operations, so that they compute the same if each pair agrees.

use smallvec::SmallVec;

use super::prover::{Prover, Relation};
use super::value::Origin;
use super::{AFTER, BEFORE};
use crate::forms::{Form, are_written_alike};
use crate::program::{Input, Op, Role, Term};

/// Inputs of two operations that must agree, in one case of a claim.
pub type Case = SmallVec<[[Input; 2]; 4]>;

impl Prover<'_> {
    /// The ways to read two operations as one, the likeliest first.
    pub fn cases(&mut self, ops: [Op; 2]) -> SmallVec<[Case; 2]> {
        let mut cases = self.cases_of_forms(ops);
        // A vector length may be the one that was asked for, or the one that was granted.
        for at in 0..cases.len() {
            if let Some(length) = cases[at].iter().position(|it| it[AFTER].role == Role::Length) {
                let mut other = cases[at].clone();
                other[length][AFTER] = other[length][AFTER].granted();
                cases.push(other);
            }
        }
        cases
    }

    /// Whether the first of the [`cases`](Self::cases) is that of the inputs as they stand. That is
    /// usual, and then they need not be listed.
    pub fn is_plain(&self, ops: [Op; 2]) -> bool {
        let programs = [self.values[BEFORE].program, self.values[AFTER].program];
        let (function, operation) =
            (programs[AFTER].function, &programs[AFTER].operations[ops[AFTER]]);
        self.may_correspond(ops)
            && are_written_alike(programs, ops)
            && operation.opcode == function[operation.inst].opcode
            && function.target().commutes(operation.opcode).is_empty()
    }

    fn may_correspond(&self, ops: [Op; 2]) -> bool {
        let operation = |side: usize| &self.values[side].program.operations[ops[side]];
        let node = |side: usize| self.values[side].node(ops[side]);
        let (old, new) = (operation(BEFORE), operation(AFTER));
        (!new.is_pinned || node(BEFORE) == node(AFTER))
            && (new.has_effects || new.loads == old.loads)
    }

    fn cases_of_forms(&mut self, ops: [Op; 2]) -> SmallVec<[Case; 2]> {
        if !self.may_correspond(ops) {
            return SmallVec::new();
        }
        let [before, after] = [BEFORE, AFTER].map(|side| self.values[side].program);
        let (operation, terms) = (&after.operations[ops[AFTER]], after.terms(ops[AFTER]));
        let is_folded = operation.opcode != after.function[operation.inst].opcode;
        let target = after.function.target();
        let may_replace = !target.replacements(operation.opcode).is_empty()
            && !are_written_alike([before, after], ops);
        if !is_folded && !may_replace && target.commutes(operation.opcode).is_empty() {
            let inputs = before.inputs(ops[BEFORE]).zip(after.inputs(ops[AFTER]));
            let mut cases = SmallVec::new();
            if are_written_alike([before, after], ops) {
                cases.push(inputs.map(Into::into).collect());
            }
            return cases;
        }
        let mut forms = Form::of(after, ops[AFTER]).equivalents(target, is_folded);
        if may_replace {
            forms.extend(Form::replaced_by(after, ops[AFTER]).flatten());
        }
        let case = |form: &Form| -> Case {
            let found = form.inputs().map(|at| match terms[at] {
                Term::Input(input) => input,
                _ => unreachable!("a form's inputs are its operation's"),
            });
            before.inputs(ops[BEFORE]).zip(found).map(Into::into).collect()
        };
        let mut cases: SmallVec<[Case; 2]> =
            forms.iter().filter(|form| form.fits(before, ops[BEFORE])).map(case).collect();
        if cases.len() > 1 {
            cases.sort_by_key(|case| case.iter().map(|&it| self.distance(ops, it)).sum::<u64>());
        }
        cases
    }

    /// How unlikely two inputs are to agree. Trying the likely case first changes no verdict, but
    /// keeps the search from comparing every link of one long chain with every link of another.
    fn distance(&mut self, ops: [Op; 2], inputs: [Input; 2]) -> u64 {
        const FAR: u64 = 1 << 40;
        let values = self.lane(inputs, 0);
        match (self.relate(values), values.map(|value| value.origin)) {
            (Relation::Holds, _) => 0,
            (Relation::Fails, _) => FAR << 8,
            // After scheduling, positions mislead, but virtual registers still have their numbers.
            _ if self.name_one_vreg(ops, inputs) => 0,
            (_, [Origin::Join(a), Origin::Join(b)]) if a.node == b.node => 0,
            (_, [Origin::Result(a, _), Origin::Result(b, _)]) => {
                match (self.values[BEFORE].positions[a], self.values[AFTER].positions[b]) {
                    (Some(a), Some(b)) if a.0 == b.0 => {
                        u64::from(a.1.abs_diff(b.1)).pow(2).min(FAR)
                    }
                    _ => FAR,
                }
            }
            _ => FAR,
        }
    }

    fn name_one_vreg(&self, ops: [Op; 2], inputs: [Input; 2]) -> bool {
        let [old, new] = [BEFORE, AFTER].map(|side| {
            let program = self.values[side].program;
            let data = &program.function[program.operations[ops[side]].inst];
            data.operands.get(usize::from(inputs[side].operand()?))?.as_reg()?.vreg()
        });
        old.is_some() && old == new
    }
}
