//! From MIR's control flow to regalloc2's: blocks with parameters, and a block on each edge that
//! may need code of its own.

use ralab_alloc::AllocError;
use ralab_live::{Cfg, Frequencies, LiveIntervals, Loops, Precision, SlotIndexes, Value, Values};
use ralab_mir::{Block, Function, SecondaryMap};
use regalloc2::{InstRange, Operand};
use rustc_hash::FxHashMap;

use crate::operands::Namer;
use crate::program::{BlockOrigin, InstKind, Program, ProgramBlock, ProgramInst};
use crate::registers::RegisterFile;
use crate::unsupported;

/// A block that runs less often than this, for each call of the function, is cold.
const COLD: f64 = 0.01;

pub(crate) fn lower(
    function: &Function,
    cfg: &Cfg,
    file: &RegisterFile,
) -> Result<Program, AllocError> {
    let loops = Loops::compute(cfg);
    let slots = SlotIndexes::compute(function);
    let values =
        Values::compute(&slots, &LiveIntervals::compute(function, cfg, &slots, Precision::Whole));
    let mut joins = SecondaryMap::<Block, Vec<Value>>::new();
    for (value, data) in values.iter().filter(|(_, data)| data.is_phi()) {
        joins[slots.block_at(data.def)].push(value);
    }
    let mut lowering = Lowering {
        function,
        cfg,
        slots: &slots,
        values: &values,
        frequencies: Frequencies::compute(function, cfg, &loops),
        joins,
        namer: Namer::new(function, file, &slots, &values),
        program: Program::default(),
        targets: Vec::new(),
    };
    for &block in loops.order() {
        let mut entering = function[block].live_ins.iter().flat_map(|it| file.elements(it.0));
        if block != function.entry() && entering.next().is_some() {
            return Err(unsupported("a physical register is live from one block into another"));
        }
        lowering.add_block(block)?;
    }
    Ok(lowering.finish())
}

struct Lowering<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    slots: &'a SlotIndexes,
    values: &'a Values,
    frequencies: Frequencies,
    /// The values that are joins at the start of each block.
    joins: SecondaryMap<Block, Vec<Value>>,
    namer: Namer<'a>,
    program: Program,
    /// The successors of each block of the program, until all are numbered.
    targets: Vec<Vec<BlockOrigin>>,
}

impl Lowering<'_> {
    fn add_block(&mut self, block: Block) -> Result<(), AllocError> {
        let function = self.function;
        let (body, terminators) = function[block].insts.split_at(function.first_terminator(block));
        self.program.rows.extend(self.namer.enter(block));
        for &inst in body {
            if !self.namer.follow_copy(inst)? {
                self.program.rows.push(self.namer.row(&[inst])?);
            }
        }
        let mut last = self.namer.row(terminators)?;
        let exits: Vec<_> =
            function.successors(block).map(|to| (to, self.arguments(block, to))).collect();
        if last.operands.iter().any(|it| it.kind() == regalloc2::OperandKind::Def) {
            return Err(unsupported("a terminator has a result"));
        }
        last.kind = if exits.is_empty() { InstKind::Return } else { InstKind::Branch };
        let has_private_end = exits.len() == 1 && last.operands.is_empty();
        let cfg = self.cfg;
        let needs_block = |to| !has_private_end && cfg.predecessors(to).len() > 1;
        let target = |&(to, _): &(Block, _)| {
            if needs_block(to) { BlockOrigin::Edge(block, to) } else { BlockOrigin::Block(to) }
        };
        let frequency = self.frequencies.block(block);
        self.close(BlockOrigin::Block(block), last, frequency, exits.iter().map(target).collect());
        let parameters = self.joins[block].iter().map(|&join| self.namer.name(join)).collect();
        self.last_block().parameters = parameters;
        for (to, arguments) in exits {
            if needs_block(to) {
                let jump = ProgramInst { kind: InstKind::Branch, ..ProgramInst::default() };
                let frequency = self.frequencies.edge(function, block, to);
                self.close(
                    BlockOrigin::Edge(block, to),
                    jump,
                    frequency,
                    vec![BlockOrigin::Block(to)],
                );
            }
            if needs_block(to) || has_private_end {
                self.last_block().arguments = arguments;
            }
        }
        Ok(())
    }

    /// What an edge brings to the joins of the block that it enters.
    fn arguments(&mut self, from: Block, to: Block) -> Vec<regalloc2::VReg> {
        let end = self.slots.block(from).end.previous();
        let argument = |&join: &Value| match self.values.value_at(self.values[join].vreg, 0, end) {
            Some(value) => self.namer.name(value),
            None => {
                let class = self.namer.name(join).class();
                let undefined = self.namer.fresh(class);
                let operands = vec![Operand::any_def(undefined)];
                self.program.rows.push(ProgramInst {
                    kind: InstKind::Undefined,
                    operands,
                    ..ProgramInst::default()
                });
                undefined
            }
        };
        self.joins[to].iter().map(argument).collect()
    }

    /// Makes a block of the rows since the last one.
    fn close(
        &mut self,
        origin: BlockOrigin,
        last: ProgramInst,
        frequency: f64,
        targets: Vec<BlockOrigin>,
    ) {
        self.program.rows.push(last);
        let first = self.program.blocks.last().map_or(0, |block| block.rows.last().index() + 1);
        let [first, end] = [first, self.program.rows.len()].map(regalloc2::Inst::new);
        self.targets.push(targets);
        self.program.blocks.push(ProgramBlock {
            origin,
            rows: InstRange::new(first, end),
            successors: Vec::new(),
            predecessors: Vec::new(),
            parameters: Vec::new(),
            arguments: Vec::new(),
            is_cold: frequency < COLD,
        });
    }

    fn last_block(&mut self) -> &mut ProgramBlock {
        self.program.blocks.last_mut().expect("a block was just closed")
    }

    /// Links the blocks, and replaces the result of each copy by its source.
    fn finish(self) -> Program {
        let Lowering { mut program, targets, namer, .. } = self;
        let numbers: FxHashMap<_, _> = program.blocks.iter().map(|it| it.origin).zip(0..).collect();
        for (from, targets) in targets.into_iter().enumerate() {
            for to in targets.iter().map(|target| numbers[target]) {
                program.blocks[from].successors.push(regalloc2::Block::new(to));
                program.blocks[to].predecessors.push(regalloc2::Block::new(from));
            }
        }
        let originals = namer.originals();
        for argument in program.blocks.iter_mut().flat_map(|block| &mut block.arguments) {
            *argument = originals[argument.vreg()];
        }
        for it in program.rows.iter_mut().flat_map(|row| &mut row.operands) {
            *it = Operand::new(originals[it.vreg().vreg()], it.constraint(), it.kind(), it.pos());
        }
        Program { vregs: originals.len(), ..program }
    }
}
