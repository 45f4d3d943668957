//! The live-in lists of allocated code, which regalloc2 does not report.

use ralab_mir::{Block, Function, Inst, RegOperand, SecondaryMap};
use regalloc2::PRegSet;
use rustc_hash::FxHashSet;

use crate::registers::RegisterFile;

/// Adds the live elements to the list of every block but the entry.
pub(crate) fn set(
    function: &mut Function,
    file: &RegisterFile,
    partial_writes: &FxHashSet<(Inst, usize)>,
) {
    let mut live = SecondaryMap::<Block, PRegSet>::new();
    let mut written = live.clone();
    for &block in &function.layout {
        (live[block], written[block]) = summarise(function, file, block, partial_writes);
    }
    let predecessors = function.predecessors();
    let mut pending = function.layout.clone();
    while let Some(block) = pending.pop() {
        for &before in &predecessors[block] {
            let mut entering = written[before].invert();
            entering.intersect_from(live[block]);
            entering.union_from(live[before]);
            if std::mem::replace(&mut live[before], entering) != entering {
                pending.push(before);
            }
        }
    }
    for block in function.layout.clone().into_iter().skip(1) {
        function[block]
            .live_ins
            .extend(live[block].into_iter().map(|it| (file.carrier(it).1, None)));
    }
}

/// The elements that a block reads before it writes them, and those that it writes.
fn summarise(
    function: &Function,
    file: &RegisterFile,
    block: Block,
    partial_writes: &FxHashSet<(Inst, usize)>,
) -> (PRegSet, PRegSet) {
    let elements = |operand: &RegOperand| operand.preg().map_or(Vec::new(), |it| file.elements(it));
    let (mut read, mut written) = (PRegSet::empty(), PRegSet::empty());
    for inst in &function[block].insts {
        let data = &function[*inst];
        let kept = data.indexed_regs().filter(|it| partial_writes.contains(&(*inst, it.0)));
        let inputs = data.reads().chain(kept.map(|it| it.1)).flat_map(elements);
        inputs.filter(|&it| !written.contains(it)).for_each(|element| read.add(element));
        data.defs().flat_map(elements).for_each(|element| written.add(element));
        if let Some(mask) = data.mask() {
            written.union_from(file.clobbers(mask));
        }
    }
    (read, written)
}
