//! Graphs that tell the algorithms apart, and the promise of the conservative ones.

use ralab_coalesce::coalescer_named;
use ralab_coalesce::graph::{Graph, Node, Problem};
use ralab_mir::EntityRef;

/// `edges` has words like `ab` for an interference and `a~b` for an affinity.
fn graph(colours: usize, edges: &str) -> Graph {
    let mut graph = Graph::plain(26, colours, 0);
    let node = |letter: u8| Node::new(usize::from(letter - b'a'));
    for word in edges.split(' ') {
        match *word.as_bytes() {
            [a, b] => graph.add_edge(node(a), node(b)),
            [a, b'~', b] => _ = graph.add_affinity(node(a), node(b), 1.0),
            _ => panic!("`{word}` is no edge"),
        }
    }
    graph
}

fn run(name: &str, graph: &Graph) -> Problem<'static, 'static> {
    let mut problem = Problem::of_graph(graph.clone());
    coalescer_named(name).unwrap().coalesce_graph(&mut problem).unwrap();
    problem
}

const ALL: [&str; 6] = ["chaitin", "briggs", "george", "iterated", "brute-force", "optimistic"];

/// The coalescers that join every affinity.
fn joiners(colours: usize, edges: &str) -> Vec<&'static str> {
    let graph = graph(colours, edges);
    ALL.into_iter().filter(|name| run(name, &graph).weight_left() == 0.0).collect()
}

#[test]
fn nobody_joins_neighbours() {
    assert_eq!(joiners(8, "a~b ab"), [""; 0]);
}

#[test]
fn george_joins_into_a_crowded_node_where_briggs_refuses() {
    assert_eq!(joiners(2, "a~b bp bq pq"), ["chaitin", "george", "brute-force", "optimistic"]);
}

#[test]
fn briggs_allows_a_few_significant_neighbours_where_george_refuses() {
    let expected = ["chaitin", "briggs", "iterated", "brute-force", "optimistic"];
    assert_eq!(joiners(3, "a~b ap bq px py qx qy"), expected);
}

#[test]
fn simplification_lets_a_join_through_that_both_tests_refuse() {
    assert_eq!(joiners(2, "a~b ap px bq qy"), ["chaitin", "iterated", "brute-force", "optimistic"]);
}

#[test]
fn optimistic_keeps_a_join_that_colours_without_simplifying() {
    assert_eq!(joiners(2, "a~b ax xy yz zb"), ["chaitin", "optimistic"]);
}

#[test]
fn optimistic_splits_a_node_that_gets_no_colour() {
    assert_eq!(joiners(2, "a~b ac cd db ae ef fb ag gh hb"), ["chaitin"]);
}

#[test]
fn conservative_coalescers_keep_a_graph_simplifiable() {
    let (mut tried, mut broken_by_chaitin) = (0, 0);
    for seed in 0..100 * crate::rounds() {
        let mut random = fastrand::Rng::with_seed(seed);
        let (nodes, colours) = (random.usize(6..16), random.usize(2..5));
        let mut graph = Graph::plain(nodes, colours, colours * random.usize(..2));
        let mut pair = || [(); 2].map(|()| Node::new(random.usize(..nodes)));
        for _ in 0..nodes * colours / 2 {
            let [a, b] = pair();
            graph.add_edge(a, b);
        }
        for weight in 1..=nodes {
            let [a, b] = pair();
            graph.add_affinity(a, b, weight as f64);
        }
        if graph.core().is_empty() {
            for name in ["briggs", "george", "iterated", "brute-force"] {
                assert_eq!(run(name, &graph).graph().core(), [], "{name}, seed {seed}");
            }
            tried += 1;
            broken_by_chaitin += usize::from(!run("chaitin", &graph).graph().core().is_empty());
        }
    }
    assert!(
        broken_by_chaitin > tried / 20,
        "the graphs are too easy: {broken_by_chaitin} of {tried}"
    );
}

#[test]
fn the_challenge_format_takes_comments_repeats_and_self_pairs() {
    let text = "4 2 % four nodes\n2 3 5  3 2 2  2 2 -1\r\n3 3 9 0 2 -1 2 0 -1\n";
    let written = Graph::from_challenge(text).unwrap().challenge().to_string();
    assert_eq!(written, "4 2\n0 2 -1\n2 3 7\n");
}

#[test]
fn line_ends_change_neither_a_graph_nor_the_line_of_an_error() {
    let text = "5 2 % five nodes\n2 3 -1 % an interference\n3 4 10\n";
    for end in ["\n", "\r\n", "\r", "\u{85}", "\u{2028}"] {
        let text = text.replace('\n', end);
        let written = Graph::from_challenge(&text).unwrap().challenge().to_string();
        assert_eq!(written, "5 2\n2 3 -1\n3 4 10\n", "{end:?}");
        assert_eq!(Graph::from_challenge(&(text + "x")).err().unwrap().line, 4, "{end:?}");
    }
}

#[test]
fn precoloured_nodes_stay_apart() {
    let graph = Graph::from_challenge("3 2  0 2 5  1 2 3").unwrap();
    for name in ALL {
        assert_eq!(run(name, &graph).weight_left(), 3.0, "{name}");
    }
}

#[test]
fn a_bad_graph_file_is_refused_with_its_line() {
    let error = |text| Graph::from_challenge(text).err().unwrap().to_string();
    assert_eq!(error("3 2\n0 3 -1"), "2: a node must be below 3, and is 3");
    assert_eq!(error("3 2\n\n0 1"), "3: expected -1 or a weight, found the end of the file");
    assert_eq!(error("3 2 0 1 -2"), "1: expected -1 or a weight, found `-2`");
}
