//! A function as regalloc2 reads it, with the way back to the MIR.

use ralab_mir::{Block, Inst};
use ralab_target::Class;
use regalloc2::{InstRange, Operand, PRegSet, RegClass, VReg};

#[derive(Default)]
pub(crate) struct Program {
    pub blocks: Vec<ProgramBlock>,
    pub rows: Vec<ProgramInst>,
    pub vregs: usize,
}

pub(crate) struct ProgramBlock {
    pub origin: BlockOrigin,
    pub rows: InstRange,
    pub successors: Vec<regalloc2::Block>,
    pub predecessors: Vec<regalloc2::Block>,
    pub parameters: Vec<VReg>,
    /// Only a block with one successor passes any.
    pub arguments: Vec<VReg>,
    pub is_cold: bool,
}

/// What a block stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum BlockOrigin {
    Block(Block),
    /// An edge, which is split only if code lands on it.
    Edge(Block, Block),
}

/// One instruction for regalloc2, called a *row* to tell it from MIR's. The terminators of a block
/// are one row.
#[derive(Default)]
pub(crate) struct ProgramInst {
    pub kind: InstKind,
    pub insts: Vec<Inst>,
    pub operands: Vec<Operand>,
    pub clobbers: PRegSet,
    pub bindings: Vec<Binding>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum InstKind {
    #[default]
    Plain,
    /// Defines a block argument on a path where the program leaves it undefined.
    Undefined,
    Branch,
    Return,
}

/// Which of a row's operands gives a MIR operand its register.
#[derive(Clone, Copy)]
pub(crate) struct Binding {
    pub inst: Inst,
    pub position: usize,
    pub class: Class,
    /// None for an input without a value, which can be in any register.
    pub operand: Option<usize>,
    pub has_value: bool,
    /// Whether it is a result that leaves other lanes as they were.
    pub keeps_rest: bool,
}

impl regalloc2::Function for Program {
    fn num_insts(&self) -> usize {
        self.rows.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> regalloc2::Block {
        regalloc2::Block::new(0)
    }

    fn block_insns(&self, block: regalloc2::Block) -> InstRange {
        self.blocks[block.index()].rows
    }

    fn block_succs(&self, block: regalloc2::Block) -> &[regalloc2::Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: regalloc2::Block) -> &[regalloc2::Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: regalloc2::Block) -> &[VReg] {
        &self.blocks[block.index()].parameters
    }

    fn is_block_cold(&self, block: regalloc2::Block) -> bool {
        self.blocks[block.index()].is_cold
    }

    fn is_ret(&self, inst: regalloc2::Inst) -> bool {
        self.rows[inst.index()].kind == InstKind::Return
    }

    fn is_branch(&self, inst: regalloc2::Inst) -> bool {
        self.rows[inst.index()].kind == InstKind::Branch
    }

    fn branch_blockparams(&self, block: regalloc2::Block, _: regalloc2::Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].arguments
    }

    fn inst_operands(&self, inst: regalloc2::Inst) -> &[Operand] {
        &self.rows[inst.index()].operands
    }

    fn inst_clobbers(&self, inst: regalloc2::Inst) -> PRegSet {
        self.rows[inst.index()].clobbers
    }

    fn num_vregs(&self) -> usize {
        self.vregs
    }

    /// Each slot becomes a stack object of its own, so sizes do not matter here.
    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }
}
