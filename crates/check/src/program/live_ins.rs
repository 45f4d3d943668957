//! What live-in lists mean. Passes after allocation may put anything in a register that a block
//! does not list, so such a register loses its value at the head of the block.

use cranelift_entity::{EntityRef, SecondaryMap};
use ralab_mir::{Block, Function, RegFlags};
use ralab_target::{Cell, Lanes, PReg, Target};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Action, PoolRange, Program, Source, Write};

/// A set of the allocatable units that the function mentions, by their rank among them.
#[derive(Clone)]
struct Units(SmallVec<[u64; 4]>);

impl Units {
    fn insert(&mut self, rank: usize) {
        self.0[rank / 64] |= 1 << (rank % 64);
    }

    fn add(&mut self, other: &Units) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }

    fn without<'a>(&'a self, other: &'a Units) -> impl Iterator<Item = usize> + 'a {
        self.0.iter().zip(&other.0).enumerate().flat_map(|(at, (word, other))| {
            let rests =
                std::iter::successors(Some(word & !other), |&it| Some(it & it.wrapping_sub(1)));
            rests
                .take_while(|&rest| rest != 0)
                .map(move |rest| 64 * at + rest.trailing_zeros() as usize)
        })
    }
}

impl Program<'_> {
    /// Gives blocks [head steps](Self::head_step), if the function is allocated and keeps lists.
    pub fn honour_live_ins(&mut self) {
        let function = self.function;
        // Between two rounds, only the lists still say which parts of the first one's tuples have no
        // value. Only a round of allocation makes lane masks, or registers that are `renamable`.
        let mut live_ins = function.blocks.values().flat_map(|block| &block.live_ins);
        let mut operands = function.code().flat_map(|(_, inst)| function[inst].regs());
        let is_allocated = !self.places.has_vregs()
            || function.target().gpu().is_some()
            || live_ins.any(|(_, mask)| mask.is_some())
            || operands.any(|it| it.preg().is_some() && it.flags.contains(RegFlags::RENAMABLE));
        if !is_allocated || !keeps_lists(function) {
            return;
        }
        let units = self.places.allocatable_units();
        let empty = Units(SmallVec::from_elem(0, units.len().div_ceil(64)));
        let listed = self.listed_units(&empty);
        let mut rank_of_place = vec![None; self.places.len()];
        units
            .iter()
            .enumerate()
            .for_each(|(rank, unit)| rank_of_place[unit.1.index()] = Some(rank));

        // Only what a predecessor may have left needs to be forgotten.
        let mut arriving = SecondaryMap::with_default(empty);
        for &block in &function.layout {
            let mut leaving = listed[block].clone();
            for step in &self.steps[self.steps_of(block, 0..function[block].insts.len())] {
                let written =
                    self.writes(step).iter().filter_map(|it| rank_of_place[it.to.index()]);
                written.for_each(|rank| leaving.insert(rank));
            }
            function.successors(block).for_each(|next| arriving[next].add(&leaving));
        }
        for &block in &function.layout {
            let first = self.writes.len();
            let forget = |rank: usize| Write { to: units[rank].1, from: Source::Undefined };
            self.writes.extend(arriving[block].without(&listed[block]).map(forget));
            let writes = PoolRange::new(first..self.writes.len());
            self.head_steps[block] = Some(self.steps.len());
            self.steps.push(Action {
                inst: None,
                op: None,
                mask: None,
                reads: PoolRange::EMPTY,
                writes,
            });
        }
    }

    /// The units that each block lists, with those that cannot be allocated apart from them. The
    /// entry has them all.
    fn listed_units(&self, empty: &Units) -> SecondaryMap<Block, Units> {
        let (function, units) = (self.function, self.places.allocatable_units());
        let target = function.target();
        let cells: Vec<Cell> = units.iter().map(|&(unit, _)| target.cell(unit)).collect();
        let units_of = |(reg, mask)| {
            let mut set = empty.clone();
            for part in live_parts(target, reg, mask) {
                let is_in_part = |&rank: &usize| target.cells(part).contains(&cells[rank]);
                (0..cells.len()).filter(is_in_part).for_each(|rank| set.insert(rank));
            }
            set
        };
        let mut known = FxHashMap::default();
        let mut listed = SecondaryMap::with_default(empty.clone());
        for &block in &function.layout {
            for &live_in in &function[block].live_ins {
                listed[block].add(known.entry(live_in).or_insert_with(|| units_of(live_in)));
            }
        }
        (0..units.len()).for_each(|rank| listed[function.entry()].insert(rank));
        listed
    }
}

/// A listed register, or those elements of a tuple that LLVM's lane mask leaves.
fn live_parts(target: &Target, reg: PReg, mask: Option<u64>) -> Vec<PReg> {
    let (Some(mask), Some(class)) = (mask, target.class_of(reg)) else { return vec![reg] };
    let is_live = |&&element: &&Lanes| {
        let own = target.subreg_of(class, element).map_or(0, |it| target.llvm_subreg_mask(it));
        own == 0 || own & mask != 0
    };
    let live = target.elements(class).iter().filter(is_live);
    live.map(|&element| target.part(reg, element).unwrap_or(reg)).collect()
}

/// Files that people write often leave the lists out.
fn keeps_lists(function: &Function) -> bool {
    let mut sections = function.sections.iter();
    function.layout[1..].iter().any(|&block| !function[block].live_ins.is_empty())
        || sections.any(|it| &*it.key == "tracksRegLiveness" && it.text.contains("true"))
}
