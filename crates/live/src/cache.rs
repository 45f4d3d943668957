//! The analyses of the control-flow graph, kept from one step of a pipeline to the next.
//!
//! Most steps edit instructions and leave the graph alone. None has to say so: the cache keeps a
//! copy of the graph that it analysed, and compares it with the function each time it is asked.

use std::sync::{Arc, OnceLock};

use cranelift_entity::SecondaryMap;
use ralab_mir::{Block, Function};

use crate::{Cfg, Dominators, Frequencies, Loops};

/// Hands out the [`CfgInfo`] of a function, and makes a new one only when the layout, an edge or
/// a probability has changed. A clone shares what has been computed.
#[derive(Clone, Debug, Default)]
pub struct FlowCache {
    latest: Option<Arc<CfgInfo>>,
    given: Option<Arc<GivenFrequencies>>,
}

type GivenFrequencies = SecondaryMap<Block, Option<f64>>;

impl FlowCache {
    /// A cache for one function whose block frequencies are known, relative to an entry of 1. A
    /// block that is not listed, such as one that is later put on an edge, runs as often as the
    /// edges into it are taken.
    pub fn with_frequencies(blocks: impl IntoIterator<Item = (Block, f64)>) -> FlowCache {
        let mut given = GivenFrequencies::new();
        for (block, frequency) in blocks {
            given[block] = Some(frequency);
        }
        FlowCache { latest: None, given: Some(Arc::new(given)) }
    }

    /// The analyses of the function as it is now.
    pub fn get(&mut self, function: &Function) -> Arc<CfgInfo> {
        let graph = graph_of(function);
        self.latest.take_if(|latest| latest.graph != graph);
        let analyse = || CfgInfo {
            graph,
            given: self.given.clone(),
            cfg: Cfg::compute(function),
            dominators: OnceLock::new(),
            loops: OnceLock::new(),
            frequencies: OnceLock::new(),
        };
        self.latest.get_or_insert_with(|| Arc::new(analyse())).clone()
    }
}

/// The analyses of one control-flow graph. Each is computed when it is first asked for.
#[derive(Debug)]
pub struct CfgInfo {
    graph: Vec<u32>,
    given: Option<Arc<GivenFrequencies>>,
    cfg: Cfg,
    dominators: OnceLock<Dominators>,
    loops: OnceLock<Loops>,
    frequencies: OnceLock<Frequencies>,
}

impl CfgInfo {
    /// Predecessors, reverse post-order and reachability.
    pub fn cfg(&self) -> &Cfg {
        &self.cfg
    }

    /// The dominator tree.
    pub fn dominators(&self) -> &Dominators {
        self.dominators.get_or_init(|| Dominators::compute(&self.cfg))
    }

    /// The loops.
    pub fn loops(&self) -> &Loops {
        self.loops.get_or_init(|| Loops::compute(&self.cfg))
    }

    /// The block frequencies. `function` must still have the graph that was analysed.
    pub fn frequencies(&self, function: &Function) -> &Frequencies {
        self.frequencies.get_or_init(|| {
            debug_assert!(self.graph == graph_of(function), "the graph changed after `get`");
            match &self.given {
                Some(given) => Frequencies::completed(function, &self.cfg, given),
                None => Frequencies::compute(function, &self.cfg, self.loops()),
            }
        })
    }
}

/// Everything that the analyses read from a function.
fn graph_of(function: &Function) -> Vec<u32> {
    let mut graph = Vec::with_capacity(1 + 6 * function.layout.len());
    graph.push(function.blocks.len() as u32);
    for &block in &function.layout {
        let edges = &function[block].successors;
        graph.extend([block.as_u32(), edges.len() as u32]);
        for edge in edges {
            graph.extend([edge.to.as_u32(), edge.probability.0]);
        }
    }
    graph
}
