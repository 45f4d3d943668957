//! The solver against enumeration.

use ralab_alloc::internal::{Limit, Penalty};

use super::*;

const CHAINS: usize = 4;
const LENGTH: usize = 3;

fn random_program(seed: u64) -> CutProgram {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut program = CutProgram::default();
    for chain in 0..CHAINS {
        for _ in 0..LENGTH {
            let if_true = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, f64::INFINITY][random.usize(..8)];
            program.costs.push([random.u8(..9).into(), if_true]);
            let high = random.usize(..LENGTH);
            let [high, low] =
                [high, (high + random.usize(1..LENGTH)) % LENGTH].map(|it| chain * LENGTH + it);
            let cost = if random.u8(..6) == 0 { f64::INFINITY } else { random.u8(..6).into() };
            program.penalties.push(Penalty { high, low, cost });
        }
    }
    for _ in 0..random.usize(1..8) {
        let term = |chain| (chain * LENGTH + random.usize(..LENGTH), random.i64(1..3));
        let terms = (0..CHAINS).map(term).collect();
        program.limits.push(Limit { terms, room: random.i64(1..5), frequency: 1.0 });
    }
    program
}

fn is_feasible(program: &CutProgram, solution: &[bool]) -> bool {
    let weight =
        |limit: &Limit| limit.terms.iter().map(|it| it.1 * i64::from(solution[it.0])).sum();
    program.limits.iter().all(|limit| limit.room >= weight(limit))
}

fn optimum(program: &CutProgram) -> f64 {
    let count = program.costs.len();
    let all =
        (0..1u32 << count).map(|bits| (0..count).map(|it| bits >> it & 1 != 0).collect::<Vec<_>>());
    let feasible = all.filter(|solution| is_feasible(program, solution));
    feasible.map(|solution| program::cost(program, &solution)).fold(f64::INFINITY, f64::min)
}

#[test]
fn every_budget_brackets_the_optimum_and_the_default_finds_it() {
    let branching = ExactAllocator { rounds: 0, ..ExactAllocator::default() };
    let relaxing = ExactAllocator { size: 0, ..ExactAllocator::default() };
    let starved = ExactAllocator { rounds: 1, nodes: 0, ..ExactAllocator::default() };
    let solvers =
        [(ExactAllocator::default(), true), (branching, true), (relaxing, false), (starved, false)];
    for seed in 0..300 {
        let program = random_program(seed);
        let optimum = optimum(&program);
        for (solver, must_prove) in &solvers {
            let answer = solver.solve(&program);
            let context = format!("seed {seed}, {solver:?}");
            assert!(is_feasible(&program, &answer.solution), "{context}");
            assert!(answer.bound <= optimum + 1e-6 && optimum <= answer.cost, "{context}");
            assert!(answer.is_optimal() || !must_prove, "{context}");
            assert!(answer.cost == optimum || !answer.is_optimal(), "{context}");
        }
    }
}
