//! The dominator tree. Its blocks are numbered in preorder, so that a subtree is a range.

use cranelift_entity::EntityRef;
use ralab_mir::Block;

use crate::Cfg;
use crate::graph::{DepthFirst, Lists, NONE};

/// Which blocks lie on every path from the entry to which others. An unreachable block is outside
/// the tree: it dominates only itself, and nothing else dominates it.
#[derive(Clone, Debug)]
pub struct Dominators {
    tree: DepthFirst,
    preorder: Vec<Block>,
}

impl Dominators {
    /// Builds the tree.
    pub fn compute(cfg: &Cfg) -> Dominators {
        let search = &cfg.tree;
        let parents = search.immediate_dominators(|node| {
            cfg.predecessors(Block::from_u32(node)).iter().map(|block| block.as_u32())
        });
        let edges = cfg.reverse_post_order()[1..].iter().map(|block| {
            let parent = parents[search.numbers[block.index()] as usize];
            (search.nodes[parent as usize], block.as_u32())
        });
        let tree = DepthFirst::search(&Lists::group(search.numbers.len(), edges), search.nodes[0]);
        let preorder = tree.nodes.iter().map(|&node| Block::from_u32(node)).collect();
        Dominators { tree, preorder }
    }

    /// The closest block that strictly dominates a block.
    pub fn immediate(&self, block: Block) -> Option<Block> {
        self.preorder.get(self.tree.parents[self.rank(block)?] as usize).copied()
    }

    /// Whether every path from the entry to `block` passes `dominator`. A block dominates itself.
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        let [above, below] = [dominator, block].map(|it| self.tree.numbers[it.index()]);
        dominator == block || above != NONE && self.tree.descends(below, above)
    }

    /// The reachable blocks in a preorder of the tree that visits siblings in reverse post-order.
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// A block's position in [`preorder`](Self::preorder).
    pub fn rank(&self, block: Block) -> Option<usize> {
        Some(self.tree.numbers[block.index()]).filter(|&it| it != NONE).map(|it| it as usize)
    }

    /// The blocks that a block immediately dominates.
    pub fn children(&self, block: Block) -> impl Iterator<Item = Block> + '_ {
        let mut rest = self.rank(block).map_or(0..0, |at| at + 1..self.tree.ends[at] as usize);
        std::iter::from_fn(move || {
            let child = rest.next()?;
            rest.start = self.tree.ends[child] as usize;
            Some(self.preorder[child])
        })
    }
}
