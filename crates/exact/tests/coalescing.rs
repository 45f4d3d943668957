//! The exact coalescer against enumeration, and the heuristics against its bound.

use ralab_coalesce::graph::{Graph, Node, Problem};
use ralab_coalesce::{CoalesceError, Coalescer, Joiner, Options, coalesce, coalescer_named};
use ralab_exact::ExactCoalescer;
use ralab_generate::{Shape, generate};
use ralab_mir::EntityRef;
use ralab_target::Target;

fn rounds() -> u64 {
    std::env::var("RALAB_ROUNDS").map_or(20, |it| it.parse().expect("a number of rounds"))
}

fn run(coalescer: &dyn Coalescer, graph: &Graph) -> Problem<'static, 'static> {
    let mut problem = Problem::of_graph(graph.clone());
    coalescer.coalesce_graph(&mut problem).unwrap();
    problem
}

fn random_graph(seed: u64) -> Graph {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut graph = Graph::plain(9, 3, 3 * random.usize(..2));
    for at in 0..18 {
        let [a, b] = [(); 2].map(|()| Node::new(random.usize(..9)));
        match at < 8 {
            true => _ = graph.add_affinity(a, b, random.u8(1..9).into()),
            false => graph.add_edge(a, b),
        }
    }
    graph
}

/// The least weight that any subset of the affinities leaves.
fn enumerate(graph: &Graph, colourable: bool) -> f64 {
    let affinities = graph.affinities();
    let cost = |subset: u32| {
        let mut problem = Problem::of_graph(graph.clone());
        let mut chosen = affinities.iter().enumerate().filter(|it| subset >> it.0 & 1 == 1);
        chosen.try_for_each(|it| problem.join(*it.1)).ok()?;
        (!colourable || problem.graph().core().is_empty()).then(|| problem.weight_left())
    };
    (0..1 << affinities.len()).filter_map(cost).fold(f64::INFINITY, f64::min)
}

#[test]
fn it_gives_up_one_heavy_join_for_two_lighter_ones() {
    let graph = Graph::from_challenge("4 0  0 1 3  0 2 2  0 3 2  1 2 -1  1 3 -1").unwrap();
    assert_eq!(run(coalescer_named("chaitin").unwrap(), &graph).weight_left(), 4.0);
    assert_eq!(run(&ExactCoalescer::default(), &graph).weight_left(), 3.0);
}

#[test]
fn it_equals_enumeration_on_small_graphs() {
    for graph in (0..10 * rounds()).map(random_graph).filter(|it| it.core().is_empty()) {
        for colourable in [false, true] {
            let mut exact = ExactCoalescer::default();
            exact.colourable = colourable;
            let (problem, best) = (run(&exact, &graph), enumerate(&graph, colourable));
            let bound = problem.bound().unwrap();
            assert_eq!((problem.weight_left(), bound.lower, bound.is_optimal), (best, best, true));
            assert!(!colourable || problem.graph().core().is_empty());
        }
    }
}

#[test]
fn with_little_work_it_still_bounds_the_optimum() {
    let mut unproven = 0;
    for (graph, work) in (0..10 * rounds()).map(|seed| (random_graph(seed), seed % 60)) {
        let mut exact = ExactCoalescer::default();
        exact.work = work;
        let (bound, best) = (run(&exact, &graph).bound().unwrap(), enumerate(&graph, false));
        assert!(bound.lower <= best && best <= bound.found, "{bound:?} and {best}");
        unproven += usize::from(!bound.is_optimal);
    }
    assert!(unproven > 0);
}

/// Runs `exact`, and fails if a heuristic leaves less.
struct Contest;

impl Coalescer for Contest {
    fn name(&self) -> &str {
        "contest"
    }

    fn coalesce(&self, joiner: &mut Joiner<'_>) -> Result<(), CoalesceError> {
        let names =
            ["chaitin", "briggs", "george", "iterated", "optimistic", "brute-force", "boissinot"];
        let mut least = f64::INFINITY;
        for name in names {
            let heuristic = coalescer_named(name).unwrap();
            let left = joiner.explore(|it| heuristic.coalesce(it).map(|()| it.weight_left()))?;
            least = least.min(left);
        }
        ExactCoalescer::default().coalesce(joiner)?;
        let excess = joiner.weight_left() - least;
        if excess > 1e-9 * least {
            Err(CoalesceError::Failed(format!("beaten by {excess}")))
        } else {
            Ok(())
        }
    }
}

#[test]
fn no_heuristic_beats_it_on_code() {
    for target in ["x86-64", "aarch64", "armv7", "r600", "amdgcn"] {
        for seed in 0..rounds() {
            let before = generate(Target::builtin(target).unwrap(), seed, &Shape::default());
            let mut after = before.clone();
            let report = coalesce(&mut after, &Contest, &Options::default());
            report.unwrap_or_else(|error| panic!("{target}, seed {seed}: {error}"));
            let verdict = ralab_check::check(&before, &after);
            assert!(verdict.is_right(), "{target}, seed {seed}: {verdict}");
        }
    }
}
