//! What a coalescer can ask about the function, its copies and its webs.

use ralab_live::{Cfg, Frequencies, Loops, SlotIndexes};
use ralab_mir::{Function, Inst, RegOperand, VReg};
use ralab_target::{Class, Lanes};

use super::{Joiner, Place};
use crate::{CopyData, CopyId, Options};

impl Joiner<'_> {
    /// The function as it was at the start of the round. Its `machine` has the register budget.
    pub fn function(&self) -> &Function {
        self.function
    }

    /// Its control-flow graph.
    pub fn cfg(&self) -> &Cfg {
        self.analysis.info.cfg()
    }

    /// Its loops.
    pub fn loops(&self) -> &Loops {
        self.analysis.info.loops()
    }

    /// How often its blocks run. Inside a compiler these are the compiler's own figures.
    pub fn frequencies(&self) -> &Frequencies {
        self.analysis.info.frequencies(self.function)
    }

    /// The positions of its instructions.
    pub fn slots(&self) -> &SlotIndexes {
        &self.analysis.slots
    }

    /// The operands that read or write a register, in layout order, each with its instruction or
    /// the first of its bundle. A copy with an [`alternative`](CopyData::alternative) has none of
    /// its own: the instruction that it feeds reads its source. `tied_to` is not filled in.
    pub fn operands(&self, vreg: VReg) -> impl Iterator<Item = (Inst, RegOperand)> {
        self.analysis.live.accesses.of(vreg).filter_map(move |access| {
            let operand = RegOperand::read(vreg).at(access.subreg).with(access.flags);
            Some((self.slots().inst_at(access.index())?, operand))
        })
    }

    /// The options of the run.
    pub fn options(&self) -> &Options {
        self.options
    }

    /// Every copy that carries a needed value, in layout order. The others go without asking.
    pub fn copies(&self) -> Vec<CopyId> {
        self.analysis.copies.keys().filter(|&copy| !self.is_idle(copy)).collect()
    }

    /// The [`copies`](Self::copies) between virtual registers, heaviest first.
    pub fn affinities(&self) -> Vec<CopyId> {
        let mut copies = self.copies();
        copies.retain(|&copy| self.copy(copy).is_virtual());
        copies.sort_by(|&a, &b| self.copy(b).weight.total_cmp(&self.copy(a).weight));
        copies
    }

    /// What is known of a copy.
    #[inline]
    pub fn copy(&self, copy: CopyId) -> &CopyData {
        &self.analysis.copies[copy]
    }

    /// Where the joins so far have put a register.
    #[inline]
    pub fn place(&self, vreg: VReg) -> Place {
        self.webs.places[vreg]
    }

    /// The class of a register's web.
    pub fn class(&self, vreg: VReg) -> Class {
        self.webs.of(vreg).class
    }

    /// The registers of a register's web.
    pub fn members(&self, vreg: VReg) -> &[VReg] {
        &self.webs.of(vreg).members
    }

    /// Whether both ends of a copy are in the same place.
    #[inline]
    pub fn is_joined(&self, copy: CopyId) -> bool {
        let data = self.copy(copy);
        let lanes = |it: &RegOperand| self.function.lanes(it).deposit(Lanes::first(data.to.len()));
        self.is_in_place(data)
            || data.alternative.is_some_and(|it| self.coincide(data, &it, || lanes(&it)))
    }
}
