//! `search`: starts from `split`'s result and spends a budget of work on lowering an objective.
//!
//! For a cost, small functions are restarted with other priorities, and the best starts are
//! improved by large-neighbourhood search ([`moves`]). For the registers used, registers are taken
//! away one by one for as long as nothing has to be spilled. For occupancy, see [`waves`].
//!
//! Every finished candidate is rewritten and then priced whole by the cost model.
//! `split`'s own result is the first candidate, so `search` is never worse at its objective.

mod moves;
mod waves;

use ralab_cost::{CostModel, Emphasis};
use ralab_mir::{EntityRef, Function, RegOperand, VReg};
use ralab_target::{Bank, PReg};

use self::moves::LocalSearch;
use self::waves::Climb;
use crate::frame::Frame;
use crate::occupancy::Steps;
use crate::split::{self, LEAST_GAIN, PricedAssignment, Splitter, Tuning};
use crate::{
    AllocError, Allocator, Assignment, DefaultPolicy, Objective, Policy, Problem, Report, Value,
    objective, rewriter, spiller,
};

/// Our slower and better allocator.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Search {
    /// What to lower. By default, the registers used on a GPU and `cost` elsewhere.
    pub objective: Option<Objective>,
    /// The budget, as a multiple of the default. Time grows about in proportion.
    pub effort: f64,
}

impl Default for Search {
    fn default() -> Search {
        Search { objective: None, effort: 1.0 }
    }
}

/// The default budget is this many sites visited for each point of the function, times the square
/// root of the cost that `split` leaves above the ideal, within `WORK_FACTOR`.
const WORK_PER_POINT: f64 = 30.0;
const WORK_FACTOR: (f64, f64) = (3.0, 60.0);
/// The share of the budget that goes into restarts.
const RESTART_SHARE: f64 = 0.25;
const MOST_RESTARTS: usize = 12;

/// A finished assignment with its measures, in the order of their importance.
struct Candidate<'a> {
    score: [f64; 3],
    assignment: Assignment<'a>,
}

impl Allocator for Search {
    fn name(&self) -> &str {
        "search"
    }

    fn summary(&self) -> &str {
        "Local search from split's result, under a work budget (ours)"
    }

    fn allocate<'a>(
        &self,
        problem: &'a Problem<'a>,
        assignment: &mut Assignment<'a>,
    ) -> Result<(), AllocError> {
        let is_gpu = problem.target().banks().any(|(_, bank)| bank.sets_occupancy);
        let objective =
            self.objective.unwrap_or(if is_gpu { Objective::Registers } else { Objective::Cost });

        let is_occupancy = objective.is_occupancy(problem.function());
        let steps = is_occupancy.then(|| Steps::of(problem)).flatten();
        let objective =
            if is_occupancy && steps.is_none() { Objective::Registers } else { objective };
        let mut run = Searcher {
            problem,
            objective,
            best: None,
            climb: steps.map(Climb::new),
            random: fastrand::Rng::with_seed(problem.options().seed),
        };
        let mut empty = assignment.clone();
        let mut first = PricedAssignment::new(empty.clone());
        split::run(&mut first, &mut Splitter::new(Tuning::DEFAULT), &DefaultPolicy);
        run.offer(first.assignment())?;
        if objective == Objective::Registers {
            run.start(&empty, &DefaultPolicy)?;
            for (bank, _) in problem.target().banks() {
                run.shrink(&mut empty, bank)?;
            }
        }
        if run.climb.is_some() {
            empty = run.raise_occupancy(&empty)?;
        }
        run.lower_cost(&empty, self.effort)?;
        *assignment = run.best.expect("there has been a start").assignment;
        Ok(())
    }

    fn cost_model(&self, function: &Function) -> Box<dyn CostModel> {
        self.objective.unwrap_or(Objective::Cost).model(function, Emphasis::default())
    }
}

struct Searcher<'a> {
    problem: &'a Problem<'a>,
    objective: Objective,
    best: Option<Candidate<'a>>,
    /// If the objective is occupancy.
    climb: Option<Climb<'a>>,
    random: fastrand::Rng,
}

impl<'a> Searcher<'a> {
    /// Runs `split` with all its steps and offers the result. Gives that, with its score.
    fn start(
        &mut self,
        empty: &Assignment<'a>,
        policy: &dyn Policy,
    ) -> Result<(LocalSearch<'a>, [f64; 3]), AllocError> {
        let mut state = PricedAssignment::new(empty.clone());
        let mut splitter = Splitter::new(Tuning::THOROUGH);
        split::run(&mut state, &mut splitter, policy);
        let score = self.offer(state.assignment())?;
        Ok((LocalSearch { state, splitter }, score))
    }

    fn offer(&mut self, assignment: &Assignment<'a>) -> Result<[f64; 3], AllocError> {
        let mut assignment = assignment.clone();
        // The spiller must be free to take any register.
        assignment.frame = Frame::default();
        let mut finished = assignment.clone();
        let plan = spiller::plan(&mut finished)?;
        let mut function = self.problem.function().clone();
        let edits = rewriter::rewrite(&finished, &plan, &mut Report::default());
        edits.apply(&mut function, self.problem.options());
        // The rewriter may have split edges.
        let flow = self.problem.cache.clone().get(&function);
        let frequencies = flow.frequencies(&function);
        let total = objective::total(self.problem.model.as_ref(), &function, &flow);
        let score = match (self.objective, &mut self.climb) {
            (_, Some(climb)) => {
                let to_beat = self.best.as_ref().map(|best| best.score);
                climb.score(&function, frequencies, total.memory, to_beat)
            }
            (Objective::Registers, _) => [total.memory, register_span(&function), total.all],
            _ => [0.0, 0.0, total.all],
        };
        if self.best.as_ref().is_none_or(|best| score < best.score) {
            self.best = Some(Candidate { score, assignment });
        }
        Ok(score)
    }

    fn lower_cost(&mut self, empty: &Assignment<'a>, effort: f64) -> Result<(), AllocError> {
        let (mut local, mut score) = self.start(empty, &DefaultPolicy)?;
        if is_ideal(&local.state) {
            return Ok(());
        }
        let excess: f64 =
            local.state.dearest_first().into_iter().map(|vreg| local.state.excess(vreg)).sum();
        let factor = excess.sqrt().clamp(WORK_FACTOR.0, WORK_FACTOR.1);
        let work =
            effort * factor * WORK_PER_POINT * f64::from(self.problem.timeline().end().0 + 100);
        // Counting a candidate is about as much work as this.
        let counting = 20 * u64::from(self.problem.timeline().end().0);
        let restarts = RESTART_SHARE * work / (local.splitter.budget.done() + counting) as f64;
        for _ in 0..MOST_RESTARTS.min(restarts as usize) {
            let policy = Shuffled(self.random.u64(..));
            let other = self.start(empty, &policy)?;
            if other.1 < score {
                (local, score) = other;
            }
        }
        local.splitter.budget.allow(((1.0 - RESTART_SHARE) * work) as u64);
        local.descend(&mut self.random);
        self.offer(local.state.assignment()).map(drop)
    }

    /// Withholds the highest registers of a bank from `empty`, as many as do no harm.
    fn shrink(&mut self, empty: &mut Assignment<'a>, bank: Bank) -> Result<(), AllocError> {
        const ATTEMPTS: usize = 4;
        let (problem, target) = (self.problem, self.problem.target());
        let registers = problem.function().machine.order(target.bank(bank).granted_as);
        let used = |run: &Self| {
            let best = &run.best.as_ref().expect("there has been a start").assignment;
            registers.iter().rposition(|&reg| best.is_used(reg)).map_or(0, |last| last + 1)
        };
        while let Some(fewer) = used(self).checked_sub(1) {
            let mut smaller = empty.clone();
            registers[fewer..].iter().for_each(|&reg| smaller.withhold(reg, true));
            for attempt in 0..ATTEMPTS {
                let shuffled = Shuffled(self.random.u64(..));
                let policy: &dyn Policy = if attempt == 0 { &DefaultPolicy } else { &shuffled };
                // Too few registers for one instruction is only the end of this search.
                let outcome = self.start(&smaller, policy);
                if outcome.is_err() || used(self) <= fewer {
                    break;
                }
            }
            if used(self) > fewer {
                break;
            }
        }
        registers[used(self)..].iter().for_each(|&reg| empty.withhold(reg, true));
        Ok(())
    }
}

/// Whether nothing could be saved: no value costs more than it must, and none is in a callee-saved
/// register.
fn is_ideal(state: &PricedAssignment<'_>) -> bool {
    let machine = state.problem().function().machine;
    state.problem().values().all(|value| {
        let mut pieces = state.assignment().pieces(value.vreg()).iter();
        state.excess(value.vreg()) <= LEAST_GAIN
            && !pieces.any(|it| machine.is_callee_saved(it.reg))
    })
}

/// The registers that a GPU sets aside for the code: in each bank, those up to the highest named.
fn register_span(function: &Function) -> f64 {
    let target = function.target();
    let mut is_named = vec![false; target.cell_count()];
    let operands = function.code().flat_map(|(_, inst)| function[inst].regs());
    for reg in operands.filter_map(RegOperand::preg).filter(|&it| !function.machine.is_reserved(it))
    {
        target.cells(reg).iter().for_each(|cell| is_named[cell.index()] = true);
    }
    let is_used = |&reg: &PReg| target.cells(reg).iter().any(|cell| is_named[cell.index()]);
    let banks = target.banks().map(|(_, bank)| &target.class(bank.granted_as).registers);
    banks
        .filter_map(|registers| registers.iter().rposition(is_used))
        .map(|last| last as f64 + 1.0)
        .sum()
}

/// The default policy with its weights and priorities disturbed.
struct Shuffled(u64);

impl Shuffled {
    /// A factor from a half to two, fixed for each value.
    fn factor(&self, vreg: VReg) -> f64 {
        let draw = fastrand::Rng::with_seed(self.0 ^ u64::from(vreg.as_u32())).f64();
        0.5 + 1.5 * draw * draw
    }
}

impl Policy for Shuffled {
    fn weight(&self, value: Value<'_>) -> f64 {
        self.factor(value.vreg()) * DefaultPolicy.weight(value)
    }

    fn priority(&self, problem: &Problem<'_>, value: Value<'_>) -> u64 {
        let width = DefaultPolicy.priority(problem, value) >> 32;
        let rank = match self.0 % 3 {
            0 => u32::MAX - value.extent().start.0,
            1 => (self.factor(value.vreg()) * f64::from(value.length())) as u32,
            _ => (self.weight(value) as f32).to_bits(),
        };
        width << 32 | u64::from(rank)
    }
}
