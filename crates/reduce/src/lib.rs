//! Shrinks a function while it keeps a property, such as "this coalescer gets it wrong".
//!
//! The search is greedy. It makes one edit to a copy, mends the copy so that it is valid MIR, and
//! keeps it if it is smaller and still has the property. Instructions are deleted in halves,
//! quarters and so on, as in delta debugging (Zeller and Hildebrandt, "Simplifying and Isolating
//! Failure-Inducing Input", 2002); unlike `ddmin`, it never tries a chunk alone. Rounds of all
//! edits repeat until one changes nothing.
//!
//! An edit need not keep the function's meaning. It must only leave a function that LLVM could
//! have made, or the property might come to hold for a reason that no real program has.
//!
//! This crate depends on no strategy and not on the checker: the property is the caller's.
//!
//! It is internal to ralab: the stable interface is that of the crate `ralab`.

mod code;
mod control;
mod mend;

use ralab_mir::{Function, Inst};

/// The smallest function found that has the property, which `function` itself should have.
/// `has_property` sees only verified functions, and each that it accepts is smaller than the last.
pub fn reduce(function: &Function, has_property: impl FnMut(&Function) -> bool) -> Function {
    let faults = mend::mend(&mut function.clone());
    let mut search = Search { best: function.clone(), faults, has_property };
    loop {
        let before = size(&search.best);
        search.attempt(code::drop_debug_instructions);
        search.simplify_control_flow();
        search.delete_instructions();
        search.simplify_instructions();
        if size(&search.best) == before {
            return search.best;
        }
    }
}

/// What the search lowers: blocks, instructions, register operands that carry values, operands.
fn size(function: &Function) -> [usize; 5] {
    let total = |count: &dyn Fn(Inst) -> usize| function.code().map(|(_, it)| count(it)).sum();
    let blocks = || function.layout.iter().map(|&block| &function[block]);
    [
        blocks().map(|block| 1 + block.successors.len()).sum(),
        total(&|_| 1),
        total(&|inst| function[inst].reads().count()),
        total(&|inst| function[inst].operands.len()),
        blocks().map(|block| block.debug_insts.len() + block.live_ins.len()).sum(),
    ]
}

struct Search<P> {
    best: Function,
    /// How many faults the first function had that cannot be mended. No edit may add one.
    faults: usize,
    has_property: P,
}

impl<P: FnMut(&Function) -> bool> Search<P> {
    /// Tries an edit, which returns `None` if it does not apply.
    fn attempt(&mut self, edit: impl FnOnce(&mut Function) -> Option<()>) -> bool {
        let mut candidate = self.best.clone();
        let is_better = edit(&mut candidate).is_some()
            && ralab_mir::verify(&candidate).is_ok()
            && mend::mend(&mut candidate) <= self.faults
            && size(&candidate) < size(&self.best)
            && (self.has_property)(&candidate);
        if is_better {
            self.best = candidate;
        }
        is_better
    }

    fn simplify_control_flow(&mut self) {
        self.attempt(control::tidy);
        for block in self.best.layout.clone() {
            let successors: Vec<_> = self.best.successors(block).collect();
            if successors.len() > 1 {
                successors
                    .iter()
                    .any(|&to| self.attempt(|it| control::keep_only_edge(it, block, to)));
            }
            while self.attempt(|function| control::absorb_successor(function, block)) {}
        }
    }

    /// Works from the end, so that readers go before what they read.
    fn delete_instructions(&mut self) {
        let mut chunk = self.best.code().count();
        while chunk > 1 {
            chunk = chunk.div_ceil(2);
            for insts in code::deletable(&self.best).rchunks(chunk) {
                self.attempt(|function| code::delete(function, insts));
            }
        }
        for sequence in code::call_sequences(&self.best) {
            self.attempt(|function| code::delete(function, &sequence));
        }
    }

    fn simplify_instructions(&mut self) {
        let insts: Vec<_> = self.best.code().map(|(_, inst)| inst).collect();
        for &inst in insts.iter().rev() {
            let positions = 0..self.best[inst].operands.len();
            let is_gone = positions.clone().any(|at| self.attempt(|it| code::bypass(it, inst, at)))
                || self.attempt(|function| code::make_implicit_def(function, inst));
            for at in positions.rev().filter(|_| !is_gone) {
                _ = self.attempt(|function| code::drop_operand(function, inst, at))
                    || self.attempt(|function| code::ignore_input(function, inst, at));
            }
        }
        self.attempt(code::drop_unread_live_ins);
    }
}
