//! Where code can be put on the way from one block to another.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use ralab_target::{Opcode, OpcodeFlags};
use smallvec::SmallVec;

use crate::{Block, BlockFlags, Edge, Function, InstData, Operand, Probability};

impl Function {
    /// The blocks that a block may go to.
    #[inline]
    pub fn successors(&self, block: Block) -> impl ExactSizeIterator<Item = Block> + Clone + '_ {
        self[block].successors.iter().map(|edge| edge.to)
    }

    /// The blocks that may go to each block, in layout order.
    pub fn predecessors(&self) -> SecondaryMap<Block, SmallVec<[Block; 2]>> {
        let mut predecessors = SecondaryMap::<_, SmallVec<_>>::with_capacity(self.blocks.len());
        for &block in &self.layout {
            self.successors(block).for_each(|successor| predecessors[successor].push(block));
        }
        predecessors
    }

    /// The first position in a block where code may be added: after its PHIs and the label of a
    /// landing pad.
    pub fn first_insertion_point(&self, block: Block) -> usize {
        let is_pad = self[block].flags.contains(BlockFlags::LANDING_PAD);
        let insts = &self[block].insts;
        let phis = insts.iter().take_while(|&&inst| self[inst].opcode == Opcode::PHI).count();
        let has_label = insts.get(phis).is_some_and(|&it| self[it].opcode == Opcode::EH_LABEL);
        phis + usize::from(is_pad && has_label)
    }

    /// The position of a block's first terminator, or its length if it has none.
    pub fn first_terminator(&self, block: Block) -> usize {
        let insts = &self[block].insts;
        let ends_block = |&&inst: &&_| self.flags(inst).contains(OpcodeFlags::TERMINATOR);
        insts.len() - insts.iter().rev().take_while(ends_block).count()
    }

    /// The position of the call or `INLINEASM_BR` through which control leaves `from` for `to`
    /// in the middle of the block. Nothing after it runs on that edge.
    #[inline]
    pub fn early_exit(&self, from: Block, to: Block) -> Option<usize> {
        let mut insts = self[from].insts.iter();
        if self[to].flags.contains(BlockFlags::LANDING_PAD) {
            insts.rposition(|&inst| self.flags(inst).contains(OpcodeFlags::CALL))
        } else if self[to].flags.contains(BlockFlags::ASM_GOTO_TARGET) {
            insts.rposition(|&inst| {
                self[inst].opcode == Opcode::INLINEASM_BR
                    && self[inst].operands.contains(&Operand::Block(to))
            })
        } else {
            None
        }
    }

    /// The last position in `from` where added code still runs on the way to `to`.
    pub fn last_insertion_point(&self, from: Block, to: Block) -> usize {
        self.early_exit(from, to).unwrap_or_else(|| self.first_terminator(from))
    }

    /// Whether a block can be put on an edge. Not on one that leaves early, nor on one from a
    /// computed goto, nor on one from a jump table that other branches use too. `predecessors`
    /// are those of `to`.
    pub fn can_split_edge(&self, from: Block, to: Block, predecessors: &[Block]) -> bool {
        if self.target().jump().is_none()
            || self[to].flags.contains(BlockFlags::LANDING_PAD)
            || self.early_exit(from, to).is_some()
        {
            return false;
        }
        !self.ends_indirectly(from)
            || !self[to].flags.contains(BlockFlags::ADDRESS_TAKEN)
                && self.jump_tables.iter().any(|table| table.blocks.contains(&to))
                && predecessors.iter().all(|&other| other == from || !self.ends_indirectly(other))
    }

    /// Puts a new block on each of these edges, for which [`can_split_edge`](Self::can_split_edge)
    /// must hold, and returns the blocks in the same order. A block on a fall-through edge stays
    /// in line; the others go at the end with a jump. The new blocks have no live-in list.
    pub fn split_edges(&mut self, edges: &[(Block, Block)]) -> Vec<Block> {
        let mut next_in_layout = SecondaryMap::<_, Option<Block>>::new();
        self.layout.windows(2).for_each(|pair| next_in_layout[pair[0]] = Some(pair[1]));
        let mut in_line = SecondaryMap::<_, Option<Block>>::new();
        let mut at_end = Vec::new();
        let mut middles = Vec::new();
        for &(from, to) in edges {
            let middle = self.add_block();
            self.redirect(from, to, middle);
            if next_in_layout[from] == Some(to) {
                in_line[from] = Some(middle);
            } else {
                let jump = self.target().jump().expect("an edge that can be split");
                let jump = InstData::from_template(self.target(), jump, |_| Operand::Block(to));
                self.append(middle, jump);
                at_end.push(middle);
            }
            middles.push(middle);
        }
        let old = self.layout.iter().flat_map(|&block| [Some(block), in_line[block]]).flatten();
        self.layout = old.chain(at_end).collect();
        middles
    }

    /// Takes out those of the blocks made by [`split_edges`](Self::split_edges) that hold nothing
    /// but their jump. The function must have no PHIs.
    pub fn unsplit_edges(&mut self, middles: &[Block]) {
        if middles.is_empty() {
            return;
        }
        let predecessors = self.predecessors();
        let mut is_gone = SecondaryMap::<Block, bool>::new();
        for &middle in middles {
            if let (&[from], &[Edge { to, .. }]) =
                (&predecessors[middle][..], &self[middle].successors[..])
                && self.first_terminator(middle) == 0
                && self.successors(from).all(|other| other != to)
            {
                self.retarget(from, middle, to);
                self[middle].successors.clear();
                is_gone[middle] = true;
            }
        }
        self.layout.retain(|&block| !is_gone[block]);
    }

    /// Whether control can run off the end of a block, into the next in the layout.
    pub fn may_fall_through(&self, block: Block) -> bool {
        let last = self[block].insts.last();
        last.is_none_or(|&inst| !self.flags(inst).contains(OpcodeFlags::BARRIER))
    }

    /// Whether control can go from the end of `from` to `to`, by a branch or by falling through.
    pub fn branches_to(&self, from: Block, to: Block) -> bool {
        let terminators = &self[from].insts[self.first_terminator(from)..];
        terminators.iter().any(|&inst| self[inst].operands.contains(&Operand::Block(to)))
            || self.may_fall_through(from) && self.layout.windows(2).any(|pair| pair == [from, to])
    }

    fn ends_indirectly(&self, block: Block) -> bool {
        let last = self[block].insts.last();
        last.is_some_and(|&inst| self.flags(inst).contains(OpcodeFlags::INDIRECT))
    }

    /// Makes `from` go to `middle` instead of `to`, and `middle` to `to`.
    fn redirect(&mut self, from: Block, to: Block, middle: Block) {
        self.retarget(from, to, middle);
        self.rename_block_in(to, 0..self.first_insertion_point(to), from, middle);
        self[middle].successors.push(Edge { to, probability: Probability::ONE });
        // A block inside a call sequence must say how much of the stack the sequence has taken.
        let mut attributes = self[self[to].header].split(['(', ',', ')']).map(str::trim);
        if let Some(size) = attributes.find(|it| it.starts_with("call-frame-size ")) {
            self[middle].header = self.keep(&format!(" ({size})"));
        }
    }

    /// Makes the branches and the edge that go from `from` to `old` go to `new`.
    fn retarget(&mut self, from: Block, old: Block, new: Block) {
        if self.ends_indirectly(from) {
            let entries = self.jump_tables.iter_mut().flat_map(|table| &mut table.blocks);
            entries.filter(|entry| **entry == old).for_each(|entry| *entry = new);
        }
        self.rename_block_in(from, self.first_terminator(from)..self[from].insts.len(), old, new);
        let edges = self[from].successors.iter_mut();
        edges.filter(|edge| edge.to == old).for_each(|edge| edge.to = new);
    }

    fn rename_block_in(&mut self, block: Block, positions: Range<usize>, old: Block, new: Block) {
        for &inst in &self.blocks[block].insts[positions] {
            let operands = self.insts[inst].operands.iter_mut();
            for operand in operands.filter(|operand| **operand == Operand::Block(old)) {
                *operand = Operand::Block(new);
            }
        }
    }
}
