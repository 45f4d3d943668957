//! Evaluating, shrinking and dividing a [`CutProgram`].

use ralab_alloc::internal::{CutProgram, Limit, MinCut, Penalty};

/// A solution, and how much better one could be.
pub(super) struct Answer {
    pub solution: Vec<bool>,
    pub cost: f64,
    /// No solution costs less.
    pub bound: f64,
}

impl Answer {
    /// Up to the solver's precision.
    pub fn is_optimal(&self) -> bool {
        self.cost - self.bound <= 1e-6 * self.cost
    }
}

/// Costs become multiples of a power of two, so that their sums are exact and ties are ties.
pub(super) fn rounded_down(program: &CutProgram) -> CutProgram {
    const UNIT: f64 = 1.0 / (1 << 24) as f64;
    let mut program = program.clone();
    let penalties = program.penalties.iter_mut().map(|penalty| &mut penalty.cost);
    for cost in program.costs.iter_mut().flatten().chain(penalties) {
        *cost = (*cost / UNIT).floor() * UNIT;
    }
    program
}

/// What a solution costs, whether or not it keeps to the limits.
pub(super) fn cost(program: &CutProgram, solution: &[bool]) -> f64 {
    let own = program.costs.iter().zip(solution).map(|(costs, &is)| costs[usize::from(is)]);
    let taken =
        program.penalties.iter().filter(|penalty| solution[penalty.high] && !solution[penalty.low]);
    own.chain(taken.map(|penalty| penalty.cost)).fold(0.0, |sum, cost| sum + cost)
}

/// Ignoring the limits, and with an extra price on each variable that is true: of the cheapest
/// solutions, the one with the fewest true variables.
pub(super) fn cut(
    program: &CutProgram,
    graph: &mut MinCut,
    price: impl Fn(usize) -> f64,
) -> Vec<bool> {
    graph.clear();
    graph.add_nodes(program.costs.len());
    for (variable, [if_false, if_true]) in program.costs.iter().enumerate() {
        graph.pull(variable as u32, if_false - if_true - price(variable));
    }
    for penalty in &program.penalties {
        graph.connect(penalty.high as u32, penalty.low as u32, penalty.cost, 0.0);
    }
    graph.solve();
    (0..program.costs.len() as u32).map(|variable| graph.is_source_side(variable)).collect()
}

/// The cheapest solution in which no variable of a limit is true unless it is `allowed`.
pub(super) fn cut_within(program: &CutProgram, allowed: impl Fn(usize) -> bool) -> Vec<bool> {
    let mut prices = vec![0.0; program.costs.len()];
    let limited = program.limits.iter().flat_map(|limit| &limit.terms).map(|term| term.0);
    limited.filter(|&it| !allowed(it)).for_each(|variable| prices[variable] = f64::INFINITY);
    cut(program, &mut MinCut::default(), |variable| prices[variable])
}

/// A program over some of the variables of another.
#[derive(Default)]
pub(super) struct Subprogram {
    pub program: CutProgram,
    /// What each variable is in the other.
    pub variables: Vec<usize>,
}

/// How often variables are settled. Each time can lift limits, which lets more be settled.
const SETTLINGS: usize = 8;

impl Subprogram {
    /// Copies a solution into one of the other program.
    pub fn write(&self, own: &[bool], other: &mut [bool]) {
        self.variables.iter().zip(own).for_each(|(&variable, &is)| other[variable] = is);
    }

    /// Writes the variables that need no search into `solution`, and returns what is left.
    ///
    /// A price on a variable can only turn variables of the [`cut`] false. So some optimum lies
    /// between the cut with no limits and the cut in which every limited variable is false.
    pub fn unsettled(program: &CutProgram, solution: &mut [bool]) -> Subprogram {
        let must_be_true = |variable: usize| program.costs[variable][0].is_infinite();
        solution.iter_mut().enumerate().for_each(|(variable, is)| *is = must_be_true(variable));
        let mut open = Subprogram::without(program, |it| must_be_true(it).then_some(true));
        for _ in 0..SETTLINGS {
            let most = cut_within(&open.program, |_| true);
            let least = cut_within(&open.program, |_| false);
            open.write(&most, solution);
            let settled = |it: usize| (least[it] || !most[it]).then_some(most[it]);
            let Subprogram { program, variables } = Subprogram::without(&open.program, settled);
            if variables.len() == open.variables.len() {
                break;
            }
            let variables = variables.into_iter().map(|it| open.variables[it]).collect();
            open = Subprogram { program, variables };
        }
        open
    }

    /// What is left when some variables are given. Costs that no longer vary are dropped.
    pub fn without(program: &CutProgram, given: impl Fn(usize) -> Option<bool>) -> Subprogram {
        let mut rest = Subprogram::default();
        let mut place = |variable| {
            given(variable).ok_or_else(|| rest.add_variable(variable, program.costs[variable]))
        };
        let places: Vec<Result<bool, usize>> = (0..program.costs.len()).map(&mut place).collect();
        let CutProgram { costs, penalties, limits } = &mut rest.program;
        for penalty in &program.penalties {
            match (places[penalty.high], places[penalty.low]) {
                (Err(high), Err(low)) => penalties.push(Penalty { high, low, ..*penalty }),
                (Err(high), Ok(false)) => costs[high][1] += penalty.cost,
                (Ok(true), Err(low)) => costs[low][0] += penalty.cost,
                _ => {}
            }
        }
        for limit in &program.limits {
            let taken = limit.terms.iter().filter(|term| places[term.0] == Ok(true));
            // Operands that alone exceed a limit are for the spiller to report.
            let room = (limit.room - taken.map(|term| term.1).sum::<i64>()).max(0);
            let open =
                limit.terms.iter().filter_map(|&(it, weight)| Some((places[it].err()?, weight)));
            let (terms, too_heavy): (Vec<_>, Vec<_>) = open.partition(|term| term.1 <= room);
            too_heavy.into_iter().for_each(|(variable, _)| costs[variable][1] = f64::INFINITY);
            add_limit(limits, Limit { terms, room, ..*limit });
        }
        rest
    }

    /// The parts that no penalty joins and, if `with_limits`, no limit either. Without it the parts
    /// have no limits.
    pub fn components(program: &CutProgram, with_limits: bool) -> Vec<Subprogram> {
        let limits = if with_limits { program.limits.as_slice() } else { &[] };
        let mut leaders: Vec<_> = (0..program.costs.len()).collect();
        let neighbours = limits.iter().flat_map(|limit| limit.terms.windows(2));
        let penalties = program.penalties.iter().map(|penalty| [penalty.high, penalty.low]);
        for ends in penalties.chain(neighbours.map(|terms| [terms[0].0, terms[1].0])) {
            let [a, b] = ends.map(|variable| leader(&mut leaders, variable));
            leaders[a.max(b)] = a.min(b);
        }
        let (mut parts, mut places) = (Vec::<Subprogram>::new(), Vec::<(usize, usize)>::new());
        for (variable, &costs) in program.costs.iter().enumerate() {
            let part = places.get(leader(&mut leaders, variable)).map_or(parts.len(), |it| it.0);
            parts.resize_with(parts.len().max(part + 1), Subprogram::default);
            places.push((part, parts[part].add_variable(variable, costs)));
        }
        for penalty in &program.penalties {
            let ((part, high), (_, low)) = (places[penalty.high], places[penalty.low]);
            parts[part].program.penalties.push(Penalty { high, low, ..*penalty });
        }
        for limit in limits {
            let terms = limit.terms.iter().map(|&(it, weight)| (places[it].1, weight)).collect();
            parts[places[limit.terms[0].0].0].program.limits.push(Limit { terms, ..*limit });
        }
        parts
    }

    fn add_variable(&mut self, variable: usize, costs: [f64; 2]) -> usize {
        self.variables.push(variable);
        self.program.costs.push(costs);
        self.variables.len() - 1
    }
}

/// Adds a limit unless it cannot be broken. Of neighbours, one that the other implies is dropped.
fn add_limit(limits: &mut Vec<Limit>, limit: Limit) {
    let implies = |a: &Limit, b: &Limit| {
        let extra = b.terms.iter().filter(|term| a.terms.binary_search(term).is_err());
        a.room + extra.map(|term| term.1).sum::<i64>() <= b.room
    };
    let weight: i64 = limit.terms.iter().map(|term| term.1).sum();
    if weight > limit.room && !limits.last().is_some_and(|last| implies(last, &limit)) {
        while limits.pop_if(|last| implies(&limit, last)).is_some() {}
        limits.push(limit);
    }
}

/// The lowest variable of a set.
fn leader(leaders: &mut [usize], mut variable: usize) -> usize {
    while leaders[variable] != variable {
        leaders[variable] = leaders[leaders[variable]];
        variable = leaders[variable];
    }
    variable
}
