//! Weighted MaxSAT on a SAT solver, with clauses that can be added between solutions.
//!
//! The method is Narodytska and Bacchus's *Maximum Satisfiability Using Core-Guided MaxSAT
//! Resolution* (AAAI 2014). Soft literals are assumed, heavy ones first. If a set `s1..sk` of them
//! cannot all hold, the least of their weights is added to the bound and taken from each. In its
//! place come soft literals `s(i+1) or (s1 and ... and si)`, which charge it again for each one
//! that fails after the first.

use std::cell::Cell;

use batsat::{Callbacks, Lit, Solver, SolverInterface, lbool};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::cuts::Clause;
use super::referee::AffinityIndex;

/// Each stratum takes in the weights down to this share of its heaviest.
const STRATUM: f64 = 0.25;
/// A join or a decision of the solver is one unit of work, and so are this many propagations.
const STEPS_PER_WORK: u64 = 16;

#[derive(Default)]
struct Fuel(Cell<u64>);

impl Callbacks for Fuel {
    fn stop(&self) -> bool {
        self.0.replace(self.0.get().saturating_sub(1)) == 0
    }
}

#[derive(Default)]
pub(super) struct MaxSat {
    solver: Solver<Fuel>,
    /// The literal that says that an affinity is joined.
    joined: IndexMap<AffinityIndex, Lit, FxBuildHasher>,
    soft: IndexMap<Lit, f64, FxBuildHasher>,
    lower: f64,
}

impl MaxSat {
    pub fn lower_bound(&self) -> f64 {
        self.lower
    }

    pub fn add(&mut self, clause: &Clause, weight: impl Fn(AffinityIndex) -> f64) {
        let mut literal = |edge: AffinityIndex| {
            *self.joined.entry(edge).or_insert_with(|| {
                let literal = Lit::new(self.solver.new_var_default(), true);
                self.soft.insert(literal, weight(edge));
                literal
            })
        };
        let mut literals: Vec<_> = clause.cut_one.iter().map(|&edge| !literal(edge)).collect();
        literals.extend(clause.or_join.iter().map(|&edge| literal(edge)));
        self.solver.add_clause_reuse(&mut literals);
    }

    /// The affinities that a best solution of the clauses so far leaves, unless `work` runs out.
    pub fn minimise(&mut self, work: &mut u64) -> Option<FxHashSet<AffinityIndex>> {
        let mut floor = f64::INFINITY;
        loop {
            let assumed: Vec<_> =
                self.soft.iter().filter(|it| *it.1 >= floor).map(|it| *it.0).collect();
            // Each call goes over the whole formula, which every core has made larger.
            *work = work.checked_sub(1 + u64::from(self.solver.num_vars()) / STEPS_PER_WORK)?;
            let propagations = self.solver.num_propagations();
            self.solver.cb().0.set(*work);
            let result = self.solver.solve_limited(&assumed);
            let propagations = self.solver.num_propagations() - propagations;
            *work = self.solver.cb().0.get().saturating_sub(propagations / STEPS_PER_WORK);
            if result == lbool::FALSE {
                let core: Vec<_> = self.solver.unsat_core().iter().map(|&it| !it).collect();
                self.relax(&core)?;
            } else if result != lbool::TRUE {
                return None;
            } else if let Some(next) =
                self.soft.values().copied().filter(|&it| it < floor).reduce(f64::max)
            {
                floor = next * STRATUM;
            } else {
                let is_left =
                    |it: &(&AffinityIndex, &Lit)| self.solver.value_lit(*it.1) == lbool::FALSE;
                return Some(self.joined.iter().filter(is_left).map(|it| *it.0).collect());
            }
        }
    }

    fn relax(&mut self, core: &[Lit]) -> Option<()> {
        let least = core.iter().map(|it| self.soft[it]).reduce(f64::min)?;
        self.lower += least;
        for literal in core {
            self.soft[literal] -= least;
            if self.soft[literal] <= 0.0 {
                self.soft.swap_remove(literal);
            }
        }
        self.solver.add_clause_reuse(&mut core.iter().map(|&it| !it).collect());
        let mut all_before = core[0];
        for &literal in &core[1..] {
            let [soft, all] = [(); 2].map(|()| Lit::new(self.solver.new_var_default(), true));
            for mut clause in
                [vec![!soft, literal, all_before], vec![!all, literal], vec![!all, all_before]]
            {
                self.solver.add_clause_reuse(&mut clause);
            }
            self.soft.insert(soft, least);
            all_before = all;
        }
        Some(())
    }
}
