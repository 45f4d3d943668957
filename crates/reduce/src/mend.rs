//! Makes an edited function valid again, as LLVM's verifier understands that.
//!
//! A read that no write can reach is marked `undef`, and so is a partial write to a register that
//! nothing has written. What cannot be mended so is counted: a register that is written on some
//! paths to a read and not on others, and an edge to a landing pad from a block with no call.

use bitvec::prelude::*;
use ralab_mir::{
    Block, BlockFlags, EntityRef, Function, Inst, InstData, Operand, RegFlags, RegOperand,
    SecondaryMap, VReg,
};
use ralab_target::{Lanes, Opcode, PReg};

/// Mends a verified function, and returns the number of faults left.
pub fn mend(function: &mut Function) -> usize {
    let stale = RegFlags::KILLED | RegFlags::DEAD;
    function.insts.values_mut().flat_map(InstData::regs_mut).for_each(|it| it.flags -= stale);
    for block in function.layout.clone() {
        mend_physical_reads(function, block);
    }
    let edges = function
        .layout
        .iter()
        .flat_map(|&from| function.successors(from).map(move |to| (from, to)));
    let unwinds_from_nothing = |&(from, to): &(Block, Block)| {
        function[to].flags.contains(BlockFlags::LANDING_PAD)
            && function.early_exit(from, to).is_none()
    };
    edges.filter(unwinds_from_nothing).count() + mend_virtual_reads(function)
}

/// Physical registers cross blocks only by live-in lists, so each block is mended alone.
fn mend_physical_reads(function: &mut Function, block: Block) {
    let (machine, target) = (function.machine, function.target());
    let mut holds_value = bitvec![0; target.unit_count()];
    let write = |units: &mut BitVec, reg: PReg| {
        target.units(reg).iter().for_each(|it| units.set(it.index(), true))
    };
    function[block].live_ins.iter().for_each(|&(reg, _)| write(&mut holds_value, reg));
    for inst in function[block].insts.clone() {
        let is_empty = |reg| {
            !machine.is_reserved(reg) && !target.units(reg).iter().any(|it| holds_value[it.index()])
        };
        let inputs =
            function[inst].regs_mut().filter(|it| it.is_read() && it.preg().is_some_and(is_empty));
        inputs.for_each(|input| input.flags |= RegFlags::UNDEF);
        if let Some(mask) = function[inst].mask() {
            let clobbered = holds_value
                .iter_ones()
                .filter(|&it| !target.preserves_unit(mask, EntityRef::new(it)));
            clobbered.collect::<Vec<_>>().into_iter().for_each(|unit| holds_value.set(unit, false));
        }
        function[inst]
            .defs()
            .filter_map(RegOperand::preg)
            .for_each(|reg| write(&mut holds_value, reg));
    }
}

/// What has been written at a point: lanes on some path to it, and registers on all paths.
#[derive(Clone, PartialEq)]
struct Written {
    on_some_path: SecondaryMap<VReg, Lanes>,
    on_all_paths: BitVec,
}

impl Written {
    fn step(&mut self, function: &Function, inst: Inst) {
        let results = || function[inst].defs().filter_map(|result| Some((result.vreg()?, result)));
        for (vreg, _) in results().filter(|(_, result)| result.is_undef()) {
            self.on_some_path[vreg] = Lanes::NONE;
        }
        for (vreg, result) in results() {
            self.on_some_path[vreg] |= function.written_lanes(result);
            self.on_all_paths.set(vreg.index(), true);
        }
    }

    fn meet(mut self, other: &Written) -> Written {
        other.on_some_path.iter().for_each(|(vreg, &lanes)| self.on_some_path[vreg] |= lanes);
        self.on_all_paths &= &other.on_all_paths;
        self
    }
}

/// What has been written at the end of each reachable block.
struct Flow {
    exits: SecondaryMap<Block, Option<Written>>,
    predecessors: SecondaryMap<Block, Vec<Block>>,
}

impl Flow {
    fn solve(function: &Function) -> Flow {
        let mut flow = Flow { exits: SecondaryMap::new(), predecessors: SecondaryMap::new() };
        for &block in &function.layout {
            function.successors(block).for_each(|to| flow.predecessors[to].push(block));
        }
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &block in &function.layout {
                let Some(mut written) = flow.entry(function, block) else { continue };
                function[block].insts.iter().for_each(|&inst| written.step(function, inst));
                has_changed |= flow.exits[block].as_ref() != Some(&written);
                flow.exits[block] = Some(written);
            }
        }
        flow
    }

    fn entry(&self, function: &Function, block: Block) -> Option<Written> {
        let mut exits = self.predecessors[block].iter().filter_map(|&it| self.exits[it].as_ref());
        let first = match block == function.entry() {
            true => Written {
                on_some_path: SecondaryMap::new(),
                on_all_paths: bitvec![0; function.vregs.len()],
            },
            false => exits.next()?.clone(),
        };
        Some(exits.fold(first, Written::meet))
    }
}

fn mend_virtual_reads(function: &mut Function) -> usize {
    let flow = Flow::solve(function);
    let mut faults = 0;
    for block in function.layout.clone() {
        let Some(mut written) = flow.entry(function, block) else { continue };
        for inst in function[block].insts.clone() {
            for at in 0..function[inst].operands.len() {
                let before = match (function[inst].opcode, function[inst].operands.get(at + 1)) {
                    (Opcode::PHI, Some(&Operand::Block(from))) => flow.exits[from].as_ref(),
                    _ => Some(&written),
                };
                faults += usize::from(
                    before.is_some_and(|before| !mend_operand(function, inst, at, before)),
                );
            }
            written.step(function, inst);
        }
    }
    faults
}

/// Whether the operand is valid afterwards.
fn mend_operand(function: &mut Function, inst: Inst, at: usize, before: &Written) -> bool {
    let Operand::Reg(operand) = function[inst].operands[at] else { return true };
    let Some(vreg) = operand.vreg() else { return true };
    if operand.is_undef() || operand.is_def() && operand.subreg.is_whole() {
        return true;
    }
    let needed =
        if operand.is_def() { function.all_lanes(operand.reg) } else { function.lanes(&operand) };
    if before.on_some_path[vreg].overlaps(needed) {
        return before.on_all_paths[vreg.index()];
    }
    function[inst].operands[at] = operand.with(RegFlags::UNDEF).into();
    true
}
