//! How often each block runs for one call of the function.
//!
//! The frequencies solve the flow equations: a block runs as often as its incoming edges are
//! taken. Three conventions are LLVM's: an edge of probability zero counts as the smallest one that
//! can be written, a loop with no way out runs 4096 times, and shares are rounded to 31 bits.
//!
//! On a reducible graph the method is that of Wu and Larus, "Static Branch Frequency and Program
//! Profile Analysis" (1994): each loop, innermost first, is reduced to a trip count and a share
//! for each exit. On an irreducible graph, where LLVM approximates, the equations are solved
//! exactly by elimination in post-order. Neither method subtracts one frequency from another.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use ralab_mir::{Block, Edge, Function, Probability};
use smallvec::SmallVec;

use crate::{Cfg, Loop, Loops};

const ENDLESS_TRIPS: f64 = 4096.0;
/// Hundreds of nested loops would overflow, and so would the sums that clients take.
const LIMIT: f64 = 1e100;

/// The frequency of each block. The function is entered once; unreachable blocks never run.
#[derive(Clone, Debug)]
pub struct Frequencies {
    blocks: SecondaryMap<Block, f64>,
}

impl Frequencies {
    /// Works the frequencies out from the branch probabilities.
    pub fn compute(function: &Function, cfg: &Cfg, loops: &Loops) -> Frequencies {
        let is_reducible = !loops.iter().any(|it| loops.is_irreducible(it));
        let blocks = if is_reducible {
            by_loops(function, cfg, loops)
        } else {
            by_elimination(function, cfg)
        };
        Frequencies { blocks }
    }

    /// The frequencies, for a caller that has no other use for the analyses before them.
    pub fn of(function: &Function) -> Frequencies {
        let cfg = Cfg::compute(function);
        Frequencies::compute(function, &cfg, &Loops::compute(&cfg))
    }

    /// Takes the frequencies that are given, and gives each other block those of its edges.
    pub(crate) fn completed(
        function: &Function,
        cfg: &Cfg,
        given: &SecondaryMap<Block, Option<f64>>,
    ) -> Frequencies {
        let mut this = Frequencies { blocks: SecondaryMap::with_capacity(function.blocks.len()) };
        let mut arrivals = SecondaryMap::<Block, f64>::new();
        arrivals[function.entry()] = 1.0;
        for &block in cfg.reverse_post_order() {
            let runs = given[block].unwrap_or(arrivals[block]).min(LIMIT);
            this.blocks[block] = runs;
            for (to, share) in shares(function, block).filter(|edge| given[edge.0].is_none()) {
                arrivals[to] += runs * share;
            }
        }
        this
    }

    /// How often a block runs.
    pub fn block(&self, block: Block) -> f64 {
        self.blocks[block]
    }

    /// How often each edge out of a block is taken, by the block that it enters.
    pub fn edges(&self, function: &Function, from: Block) -> impl Iterator<Item = (Block, f64)> {
        let runs = self.block(from);
        shares(function, from).map(move |(to, share)| (to, runs * share))
    }

    /// How often control goes from one block to another.
    pub fn edge(&self, function: &Function, from: Block, to: Block) -> f64 {
        self.edges(function, from).find(|edge| edge.0 == to).map_or(0.0, |edge| edge.1)
    }
}

/// A block's successors with probabilities that are positive and sum to one.
fn shares(function: &Function, block: Block) -> impl Iterator<Item = (Block, f64)> {
    let weight = |edge: &Edge| f64::from(edge.probability.0.max(1));
    let edges = &function[block].successors;
    let total: f64 = edges.iter().map(weight).sum();
    edges.iter().map(move |edge| (edge.to, weight(edge) / total))
}

/// How often a cycle runs if this share of each trip leaves it.
fn trips(leaving: f64) -> f64 {
    if leaving > 0.0 { leaving.recip().min(LIMIT) } else { ENDLESS_TRIPS }
}

type Shares = SmallVec<[(Block, f64); 2]>;

/// Turns weights into shares as LLVM does: in reverse post-order, each takes a 31-bit fraction of
/// what is left. The rounding shows only in the rarest edges, but there it is a large part, and
/// the trips of a loop that has no other exits follow from it.
fn rounded_shares(cfg: &Cfg, mut weights: Shares) -> Shares {
    let one = f64::from(Probability::ONE.0);
    weights.sort_by_key(|weight| cfg.rank(weight.0));
    let total: f64 = weights.iter().map(|weight| weight.1).sum();
    let unit = if total < 2.0 * one { 1.0 } else { (total.log2().floor() - 30.0).exp2() };
    weights.iter_mut().for_each(|weight| weight.1 = (weight.1 / unit).round().max(1.0));
    let (mut weight_left, mut share_left) = (weights.iter().map(|it| it.1).sum::<f64>(), 1.0);
    for (_, weight) in &mut weights {
        let fraction = (*weight / weight_left * one).round() / one;
        weight_left -= std::mem::replace(weight, share_left * fraction);
        share_left *= 1.0 - fraction;
    }
    weights
}

/// A loop as the code around it sees it.
#[derive(Clone, Default)]
struct Summary {
    trips: f64,
    /// Where one entry leaves to.
    exits: Shares,
}

fn by_loops(function: &Function, cfg: &Cfg, loops: &Loops) -> SecondaryMap<Block, f64> {
    // How often each block is reached on one trip of the closest loop that it does not head.
    let mut runs = SecondaryMap::<Block, f64>::with_capacity(function.blocks.len());
    let mut summaries = SecondaryMap::<Loop, Summary>::new();
    runs[function.entry()] = 1.0;
    for current in loops.iter().rev().map(Some).chain([None]) {
        let header = current.map(|it| loops.header(it));
        let mut rest = current.map_or(loops.order(), |it| loops.blocks(it));
        let mut exits = Vec::new();
        while let Some(&block) = rest.first() {
            let mass = if Some(block) == header { 1.0 } else { runs[block] };
            let pass_on = |(to, share): (Block, f64)| match current {
                Some(it) if !loops.contains(it, to) => exits.push((to, mass * share)),
                _ if Some(to) == header => {}
                _ => runs[to] += mass * share,
            };
            if let Some(inner) = loops.headed_by(block).filter(|&it| Some(it) != current) {
                std::mem::take(&mut summaries[inner].exits).into_iter().for_each(pass_on);
                rest = &rest[loops.blocks(inner).len()..];
            } else {
                let edges = function[block].successors.iter();
                let weights = edges.map(|edge| (edge.to, f64::from(edge.probability.0)));
                rounded_shares(cfg, weights.collect()).into_iter().for_each(pass_on);
                rest = &rest[1..];
            }
        }
        current.inspect(|&it| summaries[it] = summarise(cfg, exits));
    }
    for &block in loops.order() {
        let (around, trips) = match loops.headed_by(block) {
            Some(own) => (loops.parent(own), summaries[own].trips),
            None => (loops.innermost(block), 1.0),
        };
        let outer = around.map_or(1.0, |it| runs[loops.header(it)]);
        runs[block] = (runs[block] * trips * outer).min(LIMIT);
    }
    runs
}

fn summarise(cfg: &Cfg, mut exits: Vec<(Block, f64)>) -> Summary {
    /// LLVM's weight for a whole trip.
    const TRIP: f64 = u64::MAX as f64;
    exits.sort_by_key(|exit| exit.0);
    let merge = |same: &[(Block, f64)]| (same[0].0, same.iter().map(|it| it.1 * TRIP).sum());
    Summary {
        trips: trips(exits.iter().map(|exit| exit.1).sum()),
        exits: rounded_shares(cfg, exits.chunk_by(|a, b| a.0 == b.0).map(merge).collect()),
    }
}

/// What is left of a block's equation once all later blocks are eliminated. Blocks are known by
/// their rank in reverse post-order.
#[derive(Clone, Default)]
struct Equation {
    /// How often it runs for each arrival from an earlier block.
    trips: f64,
    /// The arrivals at later blocks that one run causes, through blocks later still.
    arrivals: Vec<(usize, f64)>,
    /// The chance of each earlier block to be the first that control comes back to. These are
    /// loop headers, so there are few.
    returns: Vec<(usize, f64)>,
    /// The chance that it comes back to none.
    escapes: f64,
}

fn by_elimination(function: &Function, cfg: &Cfg) -> SecondaryMap<Block, f64> {
    let order = cfg.reverse_post_order();
    let mut rows = vec![Equation::default(); order.len()];
    for (rank, &block) in order.iter().enumerate().rev() {
        let ranked = |(to, share)| (cfg.rank(to).expect("a successor is reachable"), share);
        let mut reached: BTreeMap<_, _> = shares(function, block).map(ranked).collect();
        let mut escapes = if reached.is_empty() { 1.0 } else { 0.0 };
        let mut arrivals = Vec::new();
        while let Some(entry) = reached.last_entry().filter(|entry| *entry.key() > rank) {
            let (later, mass) = entry.remove_entry();
            arrivals.push((later, mass));
            escapes += mass * rows[later].escapes;
            for &(header, chance) in &rows[later].returns {
                *reached.entry(header).or_default() += mass * chance;
            }
        }
        reached.remove(&rank);
        let leaving = escapes + reached.values().sum::<f64>();
        let trips = trips(leaving);
        let returns = reached.into_iter().map(|(header, mass)| (header, mass * trips)).collect();
        let escapes = if leaving > 0.0 { escapes * trips } else { 1.0 };
        rows[rank] = Equation { trips, arrivals, returns, escapes };
    }
    let mut runs = SecondaryMap::<Block, f64>::with_capacity(function.blocks.len());
    runs[function.entry()] = 1.0;
    for (row, &block) in rows.iter().zip(order) {
        runs[block] = (runs[block] * row.trips).min(LIMIT);
        for &(later, mass) in &row.arrivals {
            runs[order[later]] += runs[block] * mass;
        }
    }
    runs
}
