//! One pass over the code that lists the reads and writes of registers in the order of time.

use ralab_mir::{Block, Function, Inst, InstData, Operand, RegFlags, RegOperand};
use ralab_target::Opcode;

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
    /// Sees each instruction before its operands.
    fn inst(&mut self, _data: &InstData, _index: SlotIndex) {}
    fn operand(&mut self, operand: &RegOperand, moment: Moment);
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
        phi_inputs.get(region).iter().for_each(|input| Visitor::operand(visitor, input, moment));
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

fn visit_bundle(function: &Function, bundle: &[Inst], at: Moment, visitor: &mut impl Visitor) {
    for data in bundle.iter().map(|&inst| &function[inst]) {
        visitor.inst(data, at.index);
        if data.opcode == Opcode::PHI {
            continue;
        }
        for input in data.reads().filter(|input| !input.flags.contains(RegFlags::INTERNAL)) {
            let result = input.tied_to.and_then(|it| data.operands.get(it as usize)?.as_reg());
            let index = result.map_or(at.index.register(), |result| at.index.of_result(result));
            visitor.operand(input, Moment { index, ..at });
        }
    }
    for &inst in bundle {
        for result in function[inst].defs() {
            visitor.operand(result, Moment { index: at.index.of_result(result), ..at });
        }
    }
}

/// The inputs of PHIs that are read at the end of each region.
fn phi_inputs(function: &Function, slots: &SlotIndexes, regions: &Regions) -> Lists<RegOperand> {
    let mut inputs = Vec::new();
    for &block in &function.layout {
        let insts = function[block].insts.iter().map(|&inst| &function[inst]);
        for phi in insts.take_while(|data| data.opcode == Opcode::PHI) {
            for pair in phi.operands[1..].chunks(2) {
                let &[Operand::Reg(input), Operand::Block(from)] = pair else { continue };
                if input.is_read() {
                    let source = regions.source(function, slots, from, block);
                    inputs.push((source, input));
                    if source != regions.last(from) {
                        inputs.push((regions.last(from), input));
                    }
                }
            }
        }
    }
    Lists::group(regions.len(), inputs.iter().copied())
}
