//! The shape of the control-flow graph.

use cranelift_entity::EntityRef;
use ralab_mir::{Block, Function};

use crate::graph::{DepthFirst, Lists, NONE};

/// Predecessors, reverse post-order and reachability.
#[derive(Clone, Debug)]
pub struct Cfg {
    predecessors: Lists<Block>,
    /// The search from the entry. A node is a block's index.
    pub(crate) tree: DepthFirst,
    order: Vec<Block>,
    ranks: Vec<u32>,
    unreachable: Vec<Block>,
}

impl Cfg {
    /// Analyses a function that has at least one block.
    pub fn compute(function: &Function) -> Cfg {
        let len = function.blocks.len();
        let edges = (function.layout.iter())
            .flat_map(|&from| function.successors(from).map(move |to| (from, to)));
        let predecessors = Lists::group(len, edges.clone().map(|(from, to)| (to.as_u32(), from)));
        let successors = Lists::group(len, edges.map(|(from, to)| (from.as_u32(), to.as_u32())));
        let tree = DepthFirst::search(&successors, function.entry().as_u32());
        let order: Vec<_> = tree.post_order.iter().rev().map(|&it| Block::from_u32(it)).collect();
        let mut ranks = vec![NONE; len];
        for (rank, block) in order.iter().enumerate() {
            ranks[block.index()] = rank as u32;
        }
        let unreachable = function.layout.iter().copied().filter(|it| ranks[it.index()] == NONE);
        Cfg { predecessors, tree, order, unreachable: unreachable.collect(), ranks }
    }

    /// The blocks that may go to a block, in layout order, unreachable ones included.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        self.predecessors.get(block.as_u32())
    }

    /// The reachable blocks, each before its successors except along the edges that close cycles.
    pub fn reverse_post_order(&self) -> &[Block] {
        &self.order
    }

    /// A block's position in [`reverse_post_order`](Self::reverse_post_order).
    pub fn rank(&self, block: Block) -> Option<usize> {
        Some(self.ranks[block.index()]).filter(|&rank| rank != NONE).map(|rank| rank as usize)
    }

    /// Whether some path leads from the entry to the block.
    pub fn is_reachable(&self, block: Block) -> bool {
        self.rank(block).is_some()
    }

    /// The blocks that no path from the entry leads to, in layout order.
    pub fn unreachable(&self) -> &[Block] {
        &self.unreachable
    }
}
