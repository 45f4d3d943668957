//! Trying sets of joins, and turning their failures into clauses.

use indexmap::IndexSet;
use ralab_coalesce::CoalesceError;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::referee::{AffinityIndex, Attempt, JoinFailure, Referee};
use super::{Solution, is_conservative};

type EdgeSet = IndexSet<AffinityIndex, FxBuildHasher>;

/// Every solution leaves one of `cut_one` or joins one of `or_join`.
pub(super) struct Clause {
    pub cut_one: Vec<AffinityIndex>,
    pub or_join: Vec<AffinityIndex>,
}

pub(super) struct CutSearch<'r, R> {
    referee: &'r mut R,
    affinities: Vec<([usize; 2], f64)>,
    incident: FxHashMap<usize, Vec<AffinityIndex>>,
    /// What is left of the budget.
    pub work: u64,
}

impl<'r, R: Referee> CutSearch<'r, R> {
    pub fn new(referee: &'r mut R, work: u64) -> Self {
        let affinities = referee.affinities();
        let mut incident = FxHashMap::<_, Vec<_>>::default();
        for (edge, (ends, _)) in affinities.iter().enumerate() {
            ends.iter().for_each(|&end| incident.entry(end).or_default().push(edge));
        }
        CutSearch { referee, affinities, incident, work }
    }

    pub fn edges(&self) -> usize {
        self.affinities.len()
    }

    pub fn weight(&self, edge: AffinityIndex) -> f64 {
        self.affinities[edge].1
    }

    /// The connected sets of affinities, each by falling weight.
    pub fn components(&self) -> Vec<Vec<AffinityIndex>> {
        let mut is_seen = vec![false; self.edges()];
        let mut components = Vec::new();
        for edge in 0..self.edges() {
            if !is_seen[edge] {
                let mut component = self.around(edge, |_| true);
                component.sort_unstable();
                component.iter().for_each(|&it| is_seen[it] = true);
                components.push(component);
            }
        }
        components
    }

    /// Joins what it can of `wanted`, in order. Returns what that leaves of `part`, and the wanted
    /// affinities that failed.
    pub fn greedy(
        &mut self,
        part: &[AffinityIndex],
        wanted: &[AffinityIndex],
    ) -> (Solution, Vec<AffinityIndex>) {
        self.spend(part.len());
        let affinities = &self.affinities;
        self.referee.attempt(|attempt| {
            let (mut joins, mut rest) = (Vec::new(), wanted.to_vec());
            loop {
                let before = joins.len();
                rest.retain(|&edge| attempt.join(edge).map(|()| joins.push(edge)).is_err());
                if joins.len() == before {
                    break;
                }
            }
            let left = part.iter().filter(|&&edge| !attempt.is_joined(edge));
            (Solution { joins, cost: left.fold(0.0, |sum, &edge| sum + affinities[edge].1) }, rest)
        })
    }

    /// A solution with whatever else of `part` can still be joined.
    pub fn completed(&mut self, part: &[AffinityIndex], solution: &Solution) -> Solution {
        self.greedy(part, &[&solution.joins, part].concat()).0
    }

    /// The solution of the brute-force conservative coalescer.
    pub fn conservative(&mut self) -> Result<Solution, CoalesceError> {
        self.referee.with_graph(|problem| {
            let (affinities, mut joins) = (problem.graph().affinities(), Vec::new());
            let mut rest: Vec<_> = (0..affinities.len()).collect();
            loop {
                let before = joins.len();
                rest.retain(|&edge| {
                    problem
                        .join_if(affinities[edge], is_conservative)
                        .map(|()| joins.push(edge))
                        .is_err()
                });
                if joins.len() == before {
                    return Solution { joins, cost: problem.weight_left() };
                }
            }
        })
    }

    /// A clause that `wanted` breaks for each of its `failures`, as far as the work allows.
    pub fn path_cuts(
        &mut self,
        wanted: &[AffinityIndex],
        failures: &[AffinityIndex],
    ) -> Vec<Clause> {
        let mut allowed: FxHashSet<_> = wanted.iter().copied().collect();
        let mut clauses = Vec::new();
        for &failure in failures {
            clauses.extend(self.path_cut(failure, &allowed));
            allowed.remove(&failure);
        }
        // A clause may ask for an affinity that was set aside above, and so not be broken.
        clauses
            .retain(|clause| clause.or_join.iter().all(|edge| wanted.binary_search(edge).is_err()));
        clauses
    }

    /// Grows a set from one affinity until it fails by itself. Each step joins the set and then
    /// the other candidates, nearest first; the one that fails is needed, and no later one is.
    fn path_cut(
        &mut self,
        seed: AffinityIndex,
        allowed: &FxHashSet<AffinityIndex>,
    ) -> Option<Clause> {
        let mut candidates = self.around(seed, |edge| allowed.contains(&edge));
        self.spend(candidates.len() / 8);
        let mut needed = Vec::new();
        while self.work > 0 {
            let order = [&needed[..], &candidates].concat();
            let (at, failure, used) = self.first_failure(&order, allowed)?;
            if let Some(at) = at.checked_sub(needed.len()) {
                needed.push(candidates[at]);
                candidates.truncate(at);
                continue;
            }
            return self.clause(used, failure, allowed);
        }
        None
    }

    /// The clause for a set that fails by itself, unless another order of joins lets it through.
    fn clause(
        &mut self,
        set: EdgeSet,
        failure: JoinFailure,
        allowed: &FxHashSet<AffinityIndex>,
    ) -> Option<Clause> {
        let mut order: Vec<_> = set.iter().rev().copied().collect();
        let mut or_join = Vec::new();
        match failure {
            JoinFailure::Conflict => {}
            JoinFailure::Copy(copy) if !allowed.contains(&copy) => or_join.push(copy),
            // Copies in each other's way can only go at once, if other joins unite their sources.
            JoinFailure::Copy(copy) => {
                let others = self.around(copy, |_| true).into_iter().filter(|it| !set.contains(it));
                order = others.chain(order).collect();
            }
        }
        let failures = self.greedy(&order, &order).1;
        let is_confirmed = failures.iter().any(|edge| set.contains(edge));
        is_confirmed.then(|| Clause { cut_one: set.into_iter().collect(), or_join })
    }

    /// Where in `order` joining first fails, why, and all that was tried up to there.
    fn first_failure(
        &mut self,
        order: &[AffinityIndex],
        allowed: &FxHashSet<AffinityIndex>,
    ) -> Option<(usize, JoinFailure, EdgeSet)> {
        let mut used = EdgeSet::default();
        let failure = self.referee.attempt(|attempt| {
            let mut results = order.iter().map(|&edge| force(attempt, edge, allowed, &mut used));
            results.by_ref().enumerate().find_map(|(at, result)| Some((at, result.err()?)))
        });
        self.spend(used.len());
        failure.map(|(at, failure)| (at, failure, used))
    }

    /// If after `joins` a node no longer simplifies, a clause against the nodes that are stuck:
    /// they stay so while none of them loses or gains a member.
    pub fn colour_cut(&mut self, joins: &[AffinityIndex]) -> Result<Option<Clause>, CoalesceError> {
        let (clause, size) = self.referee.with_graph(|problem| {
            let (affinities, old_core) = (problem.graph().affinities(), problem.graph().core());
            let size: usize =
                problem.graph().nodes().map(|it| problem.graph().neighbours(it).len()).sum();
            joins.iter().for_each(|&edge| _ = problem.join(affinities[edge]));
            let graph = problem.graph();
            let core: FxHashSet<_> = graph.core().into_iter().collect();
            let excused: FxHashSet<_> = old_core.into_iter().map(|it| graph.find(it)).collect();
            let is_stuck = |&node: &_| core.contains(&node) || graph.is_precoloured(node);
            let touches = |&edge: &AffinityIndex| graph.ends(affinities[edge]).iter().any(is_stuck);
            let cut_one = joins.iter().copied().filter(touches).collect();
            let left = (0..affinities.len()).filter(|&edge| !problem.is_joined(affinities[edge]));
            let or_join = left.filter(touches).collect();
            ((!core.is_subset(&excused)).then_some(Clause { cut_one, or_join }), size)
        })?;
        self.spend(size / 2);
        Ok(clause)
    }

    /// The affinities that a chain of accepted ones leads to from `seed`, nearest first.
    fn around(
        &self,
        seed: AffinityIndex,
        accept: impl Fn(AffinityIndex) -> bool,
    ) -> Vec<AffinityIndex> {
        let (mut found, mut nodes) = (EdgeSet::from_iter([seed]), FxHashSet::default());
        let mut at = 0;
        while let Some(&edge) = found.get_index(at) {
            for end in self.affinities[edge].0.into_iter().filter(|&end| nodes.insert(end)) {
                found.extend(self.incident[&end].iter().copied().filter(|&it| accept(it)));
            }
            at += 1;
        }
        found.into_iter().collect()
    }

    fn spend(&mut self, work: usize) {
        self.work = self.work.saturating_sub(work as u64);
    }
}

/// Joins an affinity, and first any allowed one whose copy is in its way.
fn force(
    attempt: &mut dyn Attempt,
    edge: AffinityIndex,
    allowed: &FxHashSet<AffinityIndex>,
    used: &mut EdgeSet,
) -> Result<(), JoinFailure> {
    used.insert(edge);
    let mut pending = vec![edge];
    while let Some(&next) = pending.last() {
        match attempt.join(next) {
            Ok(()) => _ = pending.pop(),
            Err(JoinFailure::Copy(copy)) if allowed.contains(&copy) && used.insert(copy) => {
                pending.push(copy)
            }
            Err(failure) => return Err(failure),
        }
    }
    Ok(())
}
