//! The PBQP solver. It chooses one option for each node, to minimise the sum of the nodes' vector
//! entries and the edges' matrix entries.
//!
//! Nodes are removed one by one. A node with one neighbour is folded into that neighbour's vector
//! (RI), and one with two into a matrix between them (RII); both keep the optimum. When none is
//! left, a node is removed with its choice put off, as in Hames and Scholz's RN: one that is sure
//! to get a register, or else the one with the least spill cost for its degree. Then each node, in
//! reverse, takes its cheapest option given those of the neighbours that it had.
//!
//! The last option of every node is memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::matrix::Matrix;

pub(super) struct Graph {
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    /// The edge between two nodes that are both in the graph, lower node first.
    between: FxHashMap<[u32; 2], u32>,
}

#[derive(Default)]
struct Node {
    costs: Vec<f64>,
    /// Its edges. Once it is removed, just those that it had then.
    edges: Vec<u32>,
    degree: usize,
    /// How many of its options its neighbours can forbid.
    denied: usize,
    /// The cost of its copies. Of nodes that are sure of a register, the dearest chooses first.
    affinity: f64,
    is_removed: bool,
}

struct Edge {
    ends: [u32; 2],
    matrix: Rc<Matrix>,
    is_detached: bool,
}

/// An edge as one of its nodes sees it.
struct Arm {
    other: usize,
    side: usize,
    matrix: Rc<Matrix>,
}

/// When a node is removed: lowest first. Costs are held as bits, which are ordered as they are.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Optimal { degree: usize },
    SureOfRegister { affinity: u64 },
    MaySpill { cost_for_degree: u64 },
}

impl Graph {
    pub fn new(vectors: impl Iterator<Item = Vec<f64>>) -> Graph {
        let nodes = vectors.map(|costs| Node { costs, ..Node::default() }).collect();
        Graph { nodes, edges: Vec::new(), between: FxHashMap::default() }
    }

    /// Adds a matrix, with a row for each option of `a`, to the costs between two nodes.
    pub fn add_edge(&mut self, a: usize, b: usize, mut matrix: Rc<Matrix>) {
        let ends = [a as u32, b as u32];
        if let Some(&old) = self.between.get(&key(ends)) {
            let Arm { side, matrix: known, .. } = self.arm(a, old);
            matrix = Rc::new(matrix.plus(&known, side));
            self.detach(old);
        }
        let edge = self.edges.len() as u32;
        for (side, node) in [a, b].into_iter().enumerate() {
            self.nodes[node].edges.push(edge);
            self.nodes[node].degree += 1;
            self.nodes[node].denied += matrix.denied(side);
        }
        self.between.insert(key(ends), edge);
        self.edges.push(Edge { ends, matrix, is_detached: false });
    }

    /// Whether any option but memory is open to a node.
    pub fn may_have_register(&self, node: usize) -> bool {
        self.nodes[node].costs.iter().rev().skip(1).any(|cost| cost.is_finite())
    }

    /// Adds the matrix of a copy that costs `weight` if it stays.
    pub fn add_affinity(&mut self, a: usize, b: usize, matrix: Rc<Matrix>, weight: f64) {
        self.add_edge(a, b, matrix);
        [a, b].into_iter().for_each(|node| self.nodes[node].affinity += weight);
    }

    /// The option of each node.
    pub fn solve(mut self) -> Vec<usize> {
        let mut turns: Vec<_> = self.nodes.iter().map(Node::turn).collect();
        let mut queue: BinaryHeap<_> = turns.iter().copied().zip(0..).map(Reverse).collect();
        let mut removed = Vec::with_capacity(self.nodes.len());
        while let Some(Reverse((turn, node))) = queue.pop() {
            if self.nodes[node].is_removed || turn != turns[node] {
                continue;
            }
            // A turn that has become later is only looked at when the old one comes up.
            turns[node] = self.nodes[node].turn();
            if turns[node] > turn {
                queue.push(Reverse((turns[node], node)));
                continue;
            }
            removed.push(node);
            for other in self.remove(node) {
                let turn = self.nodes[other].turn();
                if turn < turns[other] {
                    turns[other] = turn;
                    queue.push(Reverse((turn, other)));
                }
            }
        }
        let mut options = vec![0; self.nodes.len()];
        removed.into_iter().rev().for_each(|node| options[node] = self.cheapest(node, &options));
        options
    }

    /// Takes a node out of the graph, and returns its neighbours.
    fn remove(&mut self, node: usize) -> Vec<usize> {
        let mut edges = std::mem::take(&mut self.nodes[node].edges);
        edges.retain(|&edge| !self.edges[edge as usize].is_detached);
        edges.iter().for_each(|&edge| self.detach(edge));
        let arms: Vec<_> = edges.iter().map(|&edge| self.arm(node, edge)).collect();
        match arms.as_slice() {
            [only] => self.fold_into_vector(node, only),
            [first, second] => self.fold_into_matrix(node, first, second),
            _ => {}
        }
        self.nodes[node].edges = edges;
        self.nodes[node].is_removed = true;
        arms.iter().map(|arm| arm.other).collect()
    }

    /// RI.
    fn fold_into_vector(&mut self, node: usize, arm: &Arm) {
        let own = rising(&self.nodes[node].costs);
        for (theirs, cost) in self.nodes[arm.other].costs.iter_mut().enumerate() {
            *cost += least_sum(&own, |option| arm.cost(option, theirs));
        }
    }

    /// RII.
    fn fold_into_matrix(&mut self, node: usize, first: &Arm, second: &Arm) {
        let [rows, columns] = [first, second].map(|arm| self.nodes[arm.other].costs.len());
        let own = rising(&self.nodes[node].costs);
        let mut in_row = Vec::new();
        let matrix = Matrix::new(rows, columns, |row, column| {
            if column == 0 {
                in_row.clear();
                in_row.extend(own.iter().map(|&(cost, it)| (cost + first.cost(it, row), it)));
                in_row.sort_by(|a, b| a.0.total_cmp(&b.0));
            }
            least_sum(&in_row, |option| second.cost(option, column))
        });
        let Some(vectors) = matrix.separate() else {
            return self.add_edge(first.other, second.other, Rc::new(matrix));
        };
        for (arm, vector) in [first, second].into_iter().zip(vectors) {
            self.nodes[arm.other]
                .costs
                .iter_mut()
                .zip(vector)
                .for_each(|(cost, more)| *cost += more);
        }
    }

    /// The first of a removed node's cheapest options, or memory if all are forbidden.
    fn cheapest(&self, node: usize, options: &[usize]) -> usize {
        let mut costs = self.nodes[node].costs.clone();
        for arm in self.nodes[node].edges.iter().map(|&edge| self.arm(node, edge)) {
            for (own, cost) in costs.iter_mut().enumerate() {
                *cost += arm.cost(own, options[arm.other]);
            }
        }
        let least = costs.iter().copied().fold(f64::INFINITY, f64::min);
        // Sums of the same terms in another order must still tie.
        let is_least = |&cost: &f64| cost.is_finite() && cost <= least * (1.0 + 1e-12);
        costs.iter().position(is_least).unwrap_or(costs.len() - 1)
    }

    fn detach(&mut self, edge: u32) {
        let edge = &mut self.edges[edge as usize];
        edge.is_detached = true;
        self.between.remove(&key(edge.ends));
        for (side, &node) in edge.ends.iter().enumerate() {
            self.nodes[node as usize].degree -= 1;
            self.nodes[node as usize].denied -= edge.matrix.denied(side);
        }
    }

    fn arm(&self, node: usize, edge: u32) -> Arm {
        let Edge { ends, matrix, .. } = &self.edges[edge as usize];
        let side = usize::from(ends[0] as usize != node);
        Arm { other: ends[1 - side] as usize, side, matrix: Rc::clone(matrix) }
    }
}

impl Node {
    fn turn(&self) -> Turn {
        let (memory, registers) = self.costs.split_last().expect("memory is always an option");
        if self.degree <= 2 {
            Turn::Optimal { degree: self.degree }
        } else if self.denied < registers.len()
            && self.denied < registers.iter().filter(|cost| cost.is_finite()).count()
        {
            Turn::SureOfRegister { affinity: self.affinity.to_bits() }
        } else {
            // Reductions add to every option, so only the difference says what spilling costs.
            let least = registers.iter().fold(*memory, |least, &cost| least.min(cost));
            let cost = if least.is_finite() { memory - least } else { 0.0 };
            Turn::MaySpill { cost_for_degree: (cost / self.degree as f64).to_bits() }
        }
    }
}

impl Arm {
    fn cost(&self, own: usize, theirs: usize) -> f64 {
        self.matrix.cost(self.side, own, theirs)
    }
}

fn key([a, b]: [u32; 2]) -> [u32; 2] {
    [a.min(b), a.max(b)]
}

/// The options that are not forbidden, each after its cost, cheapest first.
fn rising(costs: &[f64]) -> Vec<(f64, usize)> {
    let mut options: Vec<_> =
        costs.iter().copied().zip(0..).filter(|it| it.0.is_finite()).collect();
    options.sort_by(|a, b| a.0.total_cmp(&b.0));
    options
}

/// The least sum of an option's own cost and an extra one. No cost is negative, so the search
/// mostly stops after a few options.
fn least_sum(rising: &[(f64, usize)], extra: impl Fn(usize) -> f64) -> f64 {
    let mut least = f64::INFINITY;
    for &(cost, option) in rising {
        if cost >= least {
            break;
        }
        least = least.min(cost + extra(option));
    }
    least
}

#[cfg(test)]
mod tests {
    use super::*;

    const OPTIONS: usize = 3;

    /// Each node is joined to the two before it at most, so RI and RII alone solve the graph.
    #[test]
    fn reductions_find_the_optimum() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let count = random.usize(1..8);
            let cost = |random: &mut fastrand::Rng| f64::from(random.u8(..4));
            let vector = |_| (0..OPTIONS).map(|_| cost(&mut random)).collect();
            let vectors: Vec<Vec<_>> = (0..count).map(vector).collect();
            let mut edges = Vec::new();
            for _ in 0..2 * count {
                let a = random.usize(..count);
                let mut ends = [a, a + random.usize(1..=2)];
                random.shuffle(&mut ends);
                let matrix = Matrix::new(OPTIONS, OPTIONS, |row, column| {
                    let may_forbid = row.max(column) < OPTIONS - 1 && random.bool();
                    if may_forbid { f64::INFINITY } else { cost(&mut random) }
                });
                edges.extend(ends.iter().all(|&it| it < count).then(|| (ends, Rc::new(matrix))));
            }
            let total = |options: &[usize]| {
                let own = vectors.iter().zip(options).map(|(costs, &option)| costs[option]);
                let shared = edges.iter().map(|([a, b], it)| it.cost(0, options[*a], options[*b]));
                own.chain(shared).sum::<f64>()
            };
            let digits = |number: usize| -> Vec<_> {
                (0..count as u32).map(|at| number / OPTIONS.pow(at) % OPTIONS).collect()
            };
            let all = (0..OPTIONS.pow(count as u32)).map(|number| total(&digits(number)));
            let mut graph = Graph::new(vectors.iter().cloned());
            edges.iter().for_each(|([a, b], matrix)| graph.add_edge(*a, *b, Rc::clone(matrix)));
            assert_eq!(total(&graph.solve()), all.fold(f64::INFINITY, f64::min), "seed {seed}");
        }
    }
}
