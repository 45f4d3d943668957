//! A [`CutProgram`] as an integer linear program, for `microlp`.
//!
//! A penalty is a variable `y ≥ high - low`. Only the variables in limits need be integers: once they
//! are given, the rest is a minimum cut.

use microlp::{ComparisonOp, OptimizationDirection, SolveOptions, Variable};
use ralab_alloc::internal::CutProgram;

use super::program::{Answer, cost, cut_within};

/// What the known solution costs in the solver's units, whose tolerances are absolute.
const SCALE: f64 = 1000.0;

/// Improves the solution and the bound. They stay as they are if the solver fails numerically.
pub(super) fn improve(program: &CutProgram, nodes: u64, answer: &mut Answer) {
    // A cost above that of the known solution is never paid, so capping it changes no optimum.
    let unit = answer.cost / SCALE;
    let scaled = |cost: f64| (cost / unit).min(2.0 * SCALE);
    let (linear, variables) = linearise(program, scaled);
    let mut options = SolveOptions::default();
    options.node_limit = Some(nodes);
    let start =
        variables.iter().zip(&answer.solution).map(|(&it, &is)| (it, f64::from(u8::from(is))));
    options.warm_start = Some(start.collect());
    let Ok(outcome) = linear.solve_with(options) else { return };
    let mut bound = outcome.stats().best_bound;
    if let Some(found) = outcome.solution() {
        let solution = cut_within(program, |it| found.var_value(variables[it]) > 0.5);
        let cost = cost(program, &solution);
        if cost < answer.cost {
            (answer.solution, answer.cost) = (solution, cost);
        }
        bound = outcome.is_optimal().then(|| found.objective()).or(bound);
    }
    let constant: f64 = program.costs.iter().map(|costs| scaled(costs[0])).sum();
    let bound = bound.map_or(0.0, |bound| (bound + constant) * unit);
    answer.bound = answer.bound.max(bound).min(answer.cost);
}

/// The objective leaves out what all variables being false would cost.
fn linearise(
    program: &CutProgram,
    scaled: impl Fn(f64) -> f64,
) -> (microlp::Problem, Vec<Variable>) {
    let mut linear = microlp::Problem::new(OptimizationDirection::Minimize);
    let mut is_limited = vec![false; program.costs.len()];
    program.limits.iter().flat_map(|it| &it.terms).for_each(|term| is_limited[term.0] = true);
    let mut variables = Vec::new();
    for (&[if_false, if_true], is_limited) in program.costs.iter().zip(is_limited) {
        let cost = scaled(if_true) - scaled(if_false);
        variables.push(match is_limited {
            true => linear.add_binary_var(cost),
            false => linear.add_var(cost, (0.0, 1.0)),
        });
    }
    for penalty in &program.penalties {
        let mut terms = vec![(variables[penalty.high], 1.0), (variables[penalty.low], -1.0)];
        if penalty.cost.is_finite() {
            terms.push((linear.add_var(scaled(penalty.cost), (0.0, 1.0)), -1.0));
        }
        linear.add_constraint(terms, ComparisonOp::Le, 0.0);
    }
    for limit in &program.limits {
        let terms = limit.terms.iter().map(|&(it, weight)| (variables[it], weight as f64));
        linear.add_constraint(terms, ComparisonOp::Le, limit.room as f64);
    }
    (linear, variables)
}
