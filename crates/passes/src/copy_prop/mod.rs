//! `copy-prop`: copy propagation by lane, within and across blocks, with source modifiers.
//!
//! A read of lanes that were copied from another register reads that register instead, if it
//! still holds them. The copies may be partial, chained, or one on each way into a join. A move
//! that negates or takes an absolute value is followed too, if the reader is declared to take the
//! modifier that results. Copies and moves that end up dead are removed.
//!
//! Whether a source still holds a value is asked of the SSA view, not of a separate analysis of
//! available copies. Every proposed read is added to a scratch copy of the function. The source
//! is good if it has the same value there as at the copy.
//!
//! A source must be virtual, in the reader's bank, and within the class of the register that it
//! replaces, or nearly so. Nothing goes into a tied input or one declared `keeps-copy`.

mod dead;
mod trace;

use ralab_live::{FlowCache, SlotIndex, Values};
use ralab_mir::{Function, Inst, RegFlags, RegOperand};
use ralab_target::{Class, Modifier, Opcode};

use crate::edit::forget_hints;
use crate::liveness::Liveness;
use trace::{CopySource, Tracer};

/// Each round shortens chains of copies several times over, so this is ample.
const ROUNDS: usize = 12;

/// Propagates the copies of a function that has no PHIs.
pub fn propagate_copies(function: &mut Function) {
    forget_hints(function);
    let cache = &mut FlowCache::default();
    for _ in 0..ROUNDS {
        let has_propagated = propagate_once(function, cache);
        if !dead::remove_dead_moves(function, cache) && !has_propagated {
            break;
        }
    }
}

/// An input, and the places that it could be read from, the closest first.
struct Proposal {
    inst: Inst,
    position: usize,
    sources: Vec<CopySource>,
}

fn propagate_once(function: &mut Function, cache: &mut FlowCache) -> bool {
    let proposals = propose(function, cache);
    if proposals.is_empty() {
        return false;
    }
    let mut scratch = function.clone();
    for Proposal { inst, sources, .. } in &proposals {
        let reads = sources.iter().map(|source| source.operand().with(RegFlags::IMPLICIT).into());
        scratch[*inst].operands.extend(reads);
    }
    let Liveness { slots, intervals, .. } = Liveness::compute(&scratch, cache);
    let values = Values::compute(&slots, &intervals);
    let mut has_changed = false;
    for Proposal { inst, position, sources } in proposals {
        let mut intact = sources.iter().rev().filter(|it| is_intact(&values, it, slots.inst(inst)));
        has_changed |= intact.any(|source| substitute(function, inst, position, source));
    }
    has_changed
}

fn propose(function: &Function, cache: &mut FlowCache) -> Vec<Proposal> {
    let liveness = Liveness::compute(function, cache);
    let tracer = Tracer::new(function, &liveness);
    let mut proposals = Vec::new();
    for &block in liveness.info.cfg().reverse_post_order() {
        for bundle in function[block].insts.chunk_by(|_, &next| function[next].bundled) {
            let &[inst] = bundle else { continue };
            for (position, input) in function[inst].indexed_regs() {
                if !is_open(function, inst, position, input) {
                    continue;
                }
                let mut sources = tracer.sources(input, liveness.slots.inst(inst));
                sources.retain(|source| class_for(function, inst, position, source).is_some());
                if !sources.is_empty() {
                    proposals.push(Proposal { inst, position, sources });
                }
            }
        }
    }
    proposals
}

/// Whether an operand is an input that may name another register.
fn is_open(function: &Function, inst: Inst, position: usize, input: &RegOperand) -> bool {
    let info = function.target().opcode(function[inst].opcode).operands.get(position);
    input.is_read() && input.tied_to.is_none() && info.is_none_or(|info| !info.keeps_copy)
}

fn is_intact(values: &Values, source: &CopySource, reader: SlotIndex) -> bool {
    source.copied_at.iter().all(|&(lane, copy)| {
        let copied = values.value_at(source.vreg, lane, copy);
        copied.is_some() && copied == values.value_at(source.vreg, lane, reader)
    })
}

/// The class that a source must have to stand in for an input, if it can.
fn class_for(
    function: &Function,
    inst: Inst,
    position: usize,
    source: &CopySource,
) -> Option<Class> {
    let (target, data) = (function.target(), &function[inst]);
    let input = data.operands[position].as_reg()?;
    // Inline assembly, implicit operands and the like are known to take only whole registers.
    let is_described = data.opcode == Opcode::COPY && position == 1
        || target.opcode(data.opcode).operands.get(position).is_some_and(|it| it.class.is_some());
    let is_clobbered =
        data.defs().any(|it| it.is_early_clobber() && it.vreg() == Some(source.vreg));
    if is_clobbered || !is_described && !source.subreg.is_whole() {
        return None;
    }
    let (own, replaced) = (function[source.vreg].class, function[input.vreg()?].class);
    let class = target.matching_subclass(own, source.subreg, function.operand_class(input)?)?;
    let (own, narrowed) = (target.class(own), target.class(class));
    let is_alike = own.bank == target.class(replaced).bank && own.lane_bits == narrowed.lane_bits;
    (is_alike && 4 * narrowed.registers.len() >= 3 * own.registers.len()).then_some(class)
}

/// Makes an input read a source, unless its class or its modifier is in the way.
fn substitute(function: &mut Function, inst: Inst, position: usize, source: &CopySource) -> bool {
    let target = function.target();
    let Some(class) = class_for(function, inst, position, source) else { return false };
    let data = &mut function[inst];
    let modifier = source.modifier.then(data.modifier(target, position));
    if !modifier.is_some_and(|modifier| data.set_modifier(target, position, modifier)) {
        return false;
    }
    let input = data.operands[position].as_reg_mut().expect("it is an input");
    (input.reg, input.subreg) = (source.vreg.into(), source.subreg);
    function[source.vreg].class = class;
    true
}

/// The result, source and modifier of a copy or move between virtual registers.
fn as_move(function: &Function, inst: Inst) -> Option<(RegOperand, RegOperand, Modifier)> {
    let data = &function[inst];
    let (position, modifier) = match data.opcode {
        Opcode::COPY if data.operands.len() == 2 => (1, Modifier::NONE),
        _ => function.as_modified_move(inst)?,
    };
    let (to, from) = (*data.operands[0].as_reg()?, *data.operands[position].as_reg()?);
    (to.vreg().is_some() && from.vreg().is_some()).then_some((to, from, modifier))
}
