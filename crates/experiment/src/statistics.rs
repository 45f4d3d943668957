//! Comparing configurations.
//!
//! Comparisons are paired: both sides are measured on the same functions. A [`Sample`] is the set
//! of functions that all the configurations of one table finished, so that its lines can be read
//! against each other. There are two exceptions, since either would empty the table for everyone:
//! a function that a peer cannot express, or that the matrix does not give it, is left out of that
//! line only, and a configuration that finished nothing restricts nobody. Each line knows how many
//! functions it leaves out.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::{Bound, Configuration, InputRecord, Measure, Measures, Results, Row, Status};

/// How many resamples an interval is drawn from.
pub const RESAMPLES: usize = 1000;

/// The fewest functions that get an interval. Resamples of fewer spread too little: of one function,
/// not at all.
pub const FEWEST_FUNCTIONS: usize = 10;

/// Values this close, relative to their size, are a tie.
const TIE: f64 = 1e-6;

/// Configurations that can be compared: they have one budget, and all allocate or none does.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Group {
    /// Indices into [`Results::configurations`].
    pub members: Vec<usize>,
    /// The member that is most like the experiment's baseline.
    pub baseline: usize,
}

/// The groups of an experiment. The one with the experiment's baseline is first.
pub fn groups(results: &Results) -> Vec<Group> {
    let named = &results.configurations[results.baseline];
    let mut groups = IndexMap::from([((&named.budget, named.allocator.is_some()), Vec::new())]);
    for (index, it) in results.configurations.iter().enumerate() {
        groups.entry((&it.budget, it.allocator.is_some())).or_default().push(index);
    }
    let distance = |&index: &usize| {
        let it = &results.configurations[index];
        let before = it.lanes != named.lanes || it.passes != named.passes;
        (
            it.allocator != named.allocator,
            it.coalescer != named.coalescer,
            before,
            it.label() != named.label(),
        )
    };
    let group = |members: Vec<usize>| {
        let baseline = members.iter().copied().min_by_key(distance)?;
        Some(Group { members, baseline })
    };
    groups.into_values().filter_map(group).collect()
}

/// The functions that some configurations are compared on.
pub struct Sample<'a> {
    /// The rows of each function that is in, sorted by configuration.
    kept: Vec<&'a [Row]>,
    /// The same for every function that might have been.
    all: Vec<&'a [Row]>,
}

impl<'a> Sample<'a> {
    /// The functions of the accepted inputs that all of `members` finished.
    pub fn new(
        results: &'a Results,
        members: &[usize],
        accept: impl Fn(&InputRecord) -> bool,
    ) -> Sample<'a> {
        let functions =
            results.rows.chunk_by(|a, b| (a.input, a.position) == (b.input, b.position));
        let functions: Vec<_> = functions.collect();
        let status = |rows, member| row_of(rows, member).map(|row| row.status);
        let finished_any = |member: &&usize| {
            functions.iter().any(|rows| status(rows, **member).is_some_and(Status::is_counted))
        };
        let applies =
            |rows: &[Row], member: usize| results.applies(member, &results.inputs[rows[0].input]);
        let restricting: Vec<_> = members.iter().filter(finished_any).copied().collect();
        let is_finished = |rows: &&'a [Row]| {
            let mut given = restricting.iter().filter(|&&member| applies(rows, member));
            given.all(|&member| status(rows, member).is_some_and(|status| !status.is_failure()))
        };
        let is_accepted = |rows: &&[Row]| {
            accept(&results.inputs[rows[0].input]) && members.iter().any(|&it| applies(rows, it))
        };
        let all: Vec<_> = functions.iter().copied().filter(is_accepted).collect();
        Sample { kept: all.iter().copied().filter(is_finished).collect(), all }
    }

    /// How many functions there are, in the sample or left out of it.
    pub fn population(&self) -> usize {
        self.all.len()
    }

    /// The counted rows of two configurations, function by function.
    pub fn pairs(&self, subject: usize, baseline: usize) -> Vec<Pair<'a>> {
        let pair = |rows: &&'a [Row]| {
            let (subject, baseline) = (row_of(rows, subject)?, row_of(rows, baseline)?);
            let measures = (subject.measures.as_ref()?, baseline.measures.as_ref()?);
            Some(Pair { subject, baseline, measures })
        };
        self.kept.iter().filter_map(pair).collect()
    }

    /// How many rows of a configuration have each status, left out or not.
    pub fn statuses(&self, member: usize) -> BTreeMap<Status, usize> {
        let mut counts = BTreeMap::new();
        for row in self.all.iter().filter_map(|rows| row_of(rows, member)) {
            *counts.entry(row.status).or_default() += 1;
        }
        counts
    }

    /// For each of `members`, its value over the least among them on each function, with one added
    /// to both: the points of a performance profile, sorted. A failed row is infinitely bad.
    pub fn factors_of_best(&self, members: &[usize], measure: Measure) -> Vec<Vec<f64>> {
        let mut factors = vec![Vec::new(); members.len()];
        let is_shared = |rows: &&&[Row]| members.iter().all(|&it| row_of(rows, it).is_some());
        for rows in self.all.iter().filter(is_shared) {
            let value = |&member| {
                let measures = row_of(rows, member).and_then(|row| row.measures.as_ref());
                measures.map_or(f64::INFINITY, |measures| 1.0 + measures[measure])
            };
            let best = members.iter().map(value).fold(f64::MAX, f64::min);
            factors.iter_mut().zip(members).for_each(|(list, it)| list.push(value(it) / best));
        }
        factors.iter_mut().for_each(|list| list.sort_by(f64::total_cmp));
        factors
    }
}

fn row_of(rows: &[Row], configuration: usize) -> Option<&Row> {
    rows.binary_search_by_key(&configuration, |row| row.configuration).ok().map(|at| &rows[at])
}

/// One function under two configurations.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    /// Its row under the configuration in question.
    pub subject: &'a Row,
    /// Its row under the baseline.
    pub baseline: &'a Row,
    measures: (&'a Measures, &'a Measures),
}

impl Pair<'_> {
    /// The subject's value and the baseline's.
    pub fn values(&self, measure: Measure) -> (f64, f64) {
        (self.measures.0[measure], self.measures.1[measure])
    }

    /// Whether either side has spill code.
    pub fn spills(&self) -> bool {
        [Measure::Spills, Measure::Reloads].iter().any(|&it| self.values(it) != (0.0, 0.0))
    }
}

/// How a subject `a` compares with a baseline `b` over some functions. Lower is better.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Ratio {
    /// The geometric mean of (1 + a) / (1 + b).
    pub mean: f64,
    /// The sum of `a`.
    pub total: f64,
    /// The sum of `b`.
    pub baseline_total: f64,
    /// The functions where `a` is less.
    pub wins: usize,
    /// The functions where they are equal.
    pub ties: usize,
    /// The functions where `a` is more.
    pub losses: usize,
    logarithms: Vec<f64>,
}

impl Ratio {
    /// The ratio over pairs `(a, b)`, if there are any.
    pub fn of(pairs: impl IntoIterator<Item = (f64, f64)>) -> Option<Ratio> {
        let (mut total, mut baseline_total, mut logarithms) = (0.0, 0.0, Vec::new());
        let (mut wins, mut ties, mut losses) = (0, 0, 0);
        for (a, b) in pairs {
            total += a;
            baseline_total += b;
            logarithms.push(a.ln_1p() - b.ln_1p());
            match a - b {
                difference if difference.abs() <= TIE * (1.0 + b) => ties += 1,
                ..0.0 => wins += 1,
                _ => losses += 1,
            }
        }
        let mean = (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp();
        let ratio = Ratio { mean, total, baseline_total, wins, ties, losses, logarithms };
        (ratio.functions() > 0).then_some(ratio)
    }

    /// How many functions it is over.
    pub fn functions(&self) -> usize {
        self.logarithms.len()
    }

    /// The ratio of the totals, unless only the baseline's is zero.
    pub fn of_totals(&self) -> Option<f64> {
        match (self.total, self.baseline_total) {
            (0.0, 0.0) => Some(1.0),
            (_, 0.0) => None,
            (total, baseline) => Some(total / baseline),
        }
    }

    /// The 95% percentile-bootstrap interval of [`Ratio::mean`], resampling functions. There is
    /// none for fewer than [`FEWEST_FUNCTIONS`].
    pub fn interval(&self, seed: u64) -> Option<(f64, f64)> {
        if self.functions() < FEWEST_FUNCTIONS {
            return None;
        }
        let count = self.functions() as u64;
        let mut random = fastrand::Rng::with_seed(seed);
        let mut resample = |_| {
            let draws = (0..count).map(|_| self.logarithms[random.u64(..count) as usize]);
            (draws.sum::<f64>() / count as f64).exp()
        };
        let mut means: Vec<_> = (0..RESAMPLES).map(&mut resample).collect();
        means.sort_by(f64::total_cmp);
        let tail = RESAMPLES / 40;
        Some((means[tail], means[RESAMPLES - 1 - tail]))
    }
}

/// A problem that a solver can bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Problem {
    /// The weighted moves between virtual registers that the coalescer leaves.
    Coalescing,
    /// The cost of spills and reloads.
    Spilling,
}

impl Problem {
    /// The bound that a row has, if its strategy is a solver.
    pub fn bound(self, row: &Row) -> Option<&Bound> {
        match self {
            Problem::Coalescing => row.coalescing_bound.as_ref(),
            Problem::Spilling => row.spilling_bound.as_ref(),
        }
    }

    /// What a row achieved.
    pub fn value(self, row: &Row) -> Option<f64> {
        match self {
            Problem::Coalescing => row.coalesced.map(|it| it.w_virtual_moves),
            Problem::Spilling => {
                row.measures.as_ref().map(|it| it[Measure::SpillCost] + it[Measure::ReloadCost])
            }
        }
    }

    /// Whether `other` is given the same problem as `solver`: the same code comes in, and a
    /// spiller is held to the solver's model.
    pub fn is_shared(self, solver: &Configuration, other: &Configuration) -> bool {
        let same_start = (&solver.lowering, &solver.passes, &solver.budget, solver.lanes)
            == (&other.lowering, &other.passes, &other.budget, other.lanes);
        match (self, &solver.allocator, &other.allocator) {
            (Problem::Coalescing, ..) => same_start,
            (Problem::Spilling, Some(ours), Some(theirs)) => {
                same_start
                    && solver.coalescer == other.coalescer
                    && ralab_pipeline::is_held_to_model(ours, theirs)
            }
            (Problem::Spilling, ..) => false,
        }
    }

    /// How far the subjects of some pairs are from the bounds of their baselines.
    pub fn gap(self, pairs: &[Pair<'_>]) -> Option<Ratio> {
        let values =
            |it: &Pair<'_>| Some((self.value(it.subject)?, self.bound(it.baseline)?.lower));
        Ratio::of(pairs.iter().filter_map(values))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_is_geometric_with_one_added() {
        let ratio = Ratio::of([(0.0, 3.0), (7.0, 7.0), (15.0, 7.0), (0.0, 7.0)]).unwrap();
        assert!((ratio.mean - 0.5).abs() < 1e-12);
        assert_eq!((ratio.wins, ratio.ties, ratio.losses), (2, 1, 1));
        assert_eq!(ratio.of_totals(), Some(22.0 / 24.0));
        assert_eq!(Ratio::of([(1.0, 0.0)]).unwrap().of_totals(), None);
        assert_eq!(Ratio::of([]), None);
    }

    #[test]
    fn the_interval_is_seeded_and_as_wide_as_theory_says() {
        // Logarithms of ±ln 2 on 400 functions have a standard error of ln 2 / 20.
        let ratio = Ratio::of([(1.0, 0.0), (0.0, 1.0)].repeat(200)).unwrap();
        let (low, high) = ratio.interval(1).unwrap();
        let expected = 1.96 * 2f64.ln() / 20.0;
        assert!((high.ln() / expected - 1.0).abs() < 0.15, "{high}");
        assert!((low.ln() / expected + 1.0).abs() < 0.15, "{low}");
        assert_eq!(ratio.interval(1), Some((low, high)));
        assert_eq!(Ratio::of([(1.0, 0.0); FEWEST_FUNCTIONS - 1]).unwrap().interval(1), None);
    }
}
