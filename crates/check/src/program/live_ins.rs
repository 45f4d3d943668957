//! What live-in lists mean. Passes after allocation may put anything in a register that a block
//! does not list, so such a register loses its value at the head of the block.

use bitvec::prelude::*;
use cranelift_entity::{EntityRef, SecondaryMap};
use ralab_mir::{Block, Function, Stage};
use ralab_target::Cell;
use smallvec::SmallVec;

use super::{Program, Source, Span, Step, Write};

impl Program<'_> {
    /// Gives blocks [head steps](Self::head_step), if the function is allocated and keeps lists.
    pub fn honour_live_ins(&mut self) {
        let function = self.function;
        if !keeps_lists(function) || function.stage() != Stage::Allocated {
            return;
        }
        let (target, units) = (function.target(), self.places.allocatable_units());
        let mut in_cell = SecondaryMap::<Cell, SmallVec<[usize; 4]>>::new();
        let mut rank_of_place = vec![None; self.places.len()];
        for (rank, &(unit, place)) in units.iter().enumerate() {
            in_cell[target.cell(unit)].push(rank);
            rank_of_place[place.index()] = Some(rank);
        }
        let listed = |block: Block| {
            let mut listed = BitVec::<usize>::repeat(block == function.entry(), units.len());
            let cells = function[block].live_ins.iter().flat_map(|&(reg, _)| target.cells(reg));
            cells.flat_map(|&cell| &in_cell[cell]).for_each(|&rank| listed.set(rank, true));
            listed
        };

        // Only what a predecessor may have left needs to be forgotten.
        let mut arriving = SecondaryMap::with_default(bitvec![0; units.len()]);
        for &block in &function.layout {
            let mut leaving = listed(block);
            let steps = &self.steps[self.steps_of(block, 0..function[block].insts.len())];
            let writes = steps.iter().flat_map(|step| self.writes(step));
            let written = writes.filter_map(|write| rank_of_place[write.to.index()]);
            written.for_each(|rank| leaving.set(rank, true));
            function.successors(block).for_each(|next| arriving[next] |= &leaving);
        }
        for &block in &function.layout {
            let lost = !listed(block) & &arriving[block];
            let first = self.writes.len();
            let forget = |rank: usize| Write { to: units[rank].1, from: Source::Undefined };
            self.writes.extend(lost.iter_ones().map(forget));
            let writes = Span::new(first..self.writes.len());
            self.head_steps[block] = Some(self.steps.len());
            self.steps.push(Step { inst: None, op: None, mask: None, writes });
        }
    }
}

/// Files that people write often leave the lists out.
fn keeps_lists(function: &Function) -> bool {
    let mut sections = function.sections.iter();
    function.layout[1..].iter().any(|&block| !function[block].live_ins.is_empty())
        || sections.any(|it| &*it.key == "tracksRegLiveness" && it.text.contains("true"))
}
