//! One pass over the code that lists the reads and writes of registers in the order of time.

use ralab_mir::{Block, Function, Inst, Operand, RegFlags, RegOperand};
use ralab_target::{Opcode, RegMask};

use crate::graph::Lists;
use crate::regions::Regions;
use crate::{SlotIndex, SlotIndexes};

/// When something happens.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub index: SlotIndex,
    /// The end of a region counts as part of it.
    pub region: u32,
}

/// Receives the accesses to registers.
pub(crate) trait Visitor {
    fn enter(&mut self, _block: Block, _start: Moment) {}
    /// Comes before the operands of an instruction or bundle.
    fn inst(&mut self, _index: SlotIndex) {}
    fn mask(&mut self, _mask: RegMask, _index: SlotIndex) {}
    fn operand(&mut self, inst: Inst, operand: &RegOperand, moment: Moment);
}

impl<A: Visitor, B: Visitor> Visitor for (A, B) {
    fn enter(&mut self, block: Block, start: Moment) {
        self.0.enter(block, start);
        self.1.enter(block, start);
    }

    fn inst(&mut self, index: SlotIndex) {
        self.0.inst(index);
        self.1.inst(index);
    }

    fn mask(&mut self, mask: RegMask, index: SlotIndex) {
        self.0.mask(mask, index);
        self.1.mask(mask, index);
    }

    #[inline]
    fn operand(&mut self, inst: Inst, operand: &RegOperand, moment: Moment) {
        self.0.operand(inst, operand, moment);
        self.1.operand(inst, operand, moment);
    }
}

/// Visits each instruction's reads, then its results. A bundle counts as one instruction. The
/// input of a PHI is read where control leaves the predecessor.
pub(crate) fn visit(
    function: &Function,
    slots: &SlotIndexes,
    regions: &Regions,
    visitor: &mut impl Visitor,
) {
    let phi_inputs = phi_inputs(function, slots, regions);
    let leave = |visitor: &mut _, region| {
        let moment = Moment { index: regions.end(region), region };
        for (phi, input) in phi_inputs.get(region) {
            Visitor::operand(visitor, *phi, input, moment);
        }
    };
    for &block in &function.layout {
        let mut region = regions.first(block);
        visitor.enter(block, Moment { index: regions.start(region), region });
        for bundle in function[block].insts.chunk_by(|_, &next| function[next].bundled) {
            let index = slots.inst(bundle[0]);
            if index >= regions.end(region) {
                leave(visitor, region);
                region += 1;
            }
            visit_bundle(function, bundle, Moment { index, region }, visitor);
        }
        leave(visitor, region);
    }
}

#[inline]
fn visit_bundle(function: &Function, bundle: &[Inst], at: Moment, visitor: &mut impl Visitor) {
    visitor.inst(at.index);
    for &inst in bundle.iter().filter(|&&inst| function[inst].opcode != Opcode::PHI) {
        let operands = function[inst].operands.as_slice();
        for operand in operands {
            match operand {
                Operand::Reg(input)
                    if input.is_read() && !input.flags.contains(RegFlags::INTERNAL) =>
                {
                    // A tied input ends where its result begins, which may be early.
                    let result = input.tied_to.and_then(|it| operands.get(it as usize)?.as_reg());
                    let index = result.map_or(at.index.register(), |it| at.index.of_result(it));
                    visitor.operand(inst, input, Moment { index, ..at });
                }
                Operand::Mask(mask) => visitor.mask(*mask, at.index),
                _ => {}
            }
        }
    }
    for &inst in bundle {
        for result in function[inst].defs() {
            visitor.operand(inst, result, Moment { index: at.index.of_result(result), ..at });
        }
    }
}

/// The inputs of PHIs that are read at the end of each region.
fn phi_inputs(
    function: &Function,
    slots: &SlotIndexes,
    regions: &Regions,
) -> Lists<(Inst, RegOperand)> {
    let mut inputs = Vec::new();
    for &block in &function.layout {
        let insts = function[block].insts.iter().copied();
        for phi in insts.take_while(|&inst| function[inst].opcode == Opcode::PHI) {
            for pair in function[phi].operands[1..].chunks(2) {
                let &[Operand::Reg(input), Operand::Block(from)] = pair else { continue };
                if input.is_read() {
                    let source = regions.source(function, slots, from, block);
                    inputs.push((source, (phi, input)));
                    if source != regions.last(from) {
                        inputs.push((regions.last(from), (phi, input)));
                    }
                }
            }
        }
    }
    Lists::group(regions.len(), inputs.iter().copied())
}
