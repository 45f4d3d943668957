//! Which cheap constants are better made again than joined.
//!
//! Joining a constant into a variable removes the copy but keeps the constant's instruction, and
//! the variable is alive from there on. Making it at each copy costs the same as the copies do.
//! So that is the better choice if nothing else needs the instruction and the copies together run
//! no more often than it does.

use cranelift_entity::SecondaryMap;
use ralab_mir::{Inst, VReg};
use ralab_target::Opcode;
use rustc_hash::FxHashMap;

use crate::algorithms::cheap_source;
use crate::flow::Role;
use crate::{CopyId, Joiner};

#[derive(Clone, Copy, Default)]
struct Usage {
    writes: u32,
    /// Whether a write keeps some of its lanes. Other joins may depend on this one then.
    is_patched: bool,
    /// Whether anything but a copy reads it.
    is_operand: bool,
}

#[derive(Default)]
struct Constant {
    is_operand: bool,
    /// The copies that take it into registers which also hold other values.
    exits: Vec<CopyId>,
}

pub(super) fn better_remade(joiner: &Joiner<'_>, copies: &[CopyId]) -> SecondaryMap<CopyId, bool> {
    let usage = usage(joiner);
    let mut constants = FxHashMap::<Inst, Constant>::default();
    for &id in copies {
        let Some(inst) = cheap_source(joiner, id) else { continue };
        let (copy, constant) = (joiner.copy(id), constants.entry(inst).or_default());
        let [to, from] = [copy.destination, copy.source].map(|it| it.vreg().map(|it| usage[it]));
        constant.is_operand |=
            [to, from].iter().flatten().any(|it| it.writes == 1 && it.is_operand);
        constant.is_operand |= to.is_some_and(|it| it.is_patched) || copy.alternative.is_some();
        if to.is_some_and(|it| it.writes > 1) && from.is_some_and(|it| it.writes == 1) {
            constant.exits.push(id);
        }
    }
    let flow = &joiner.flow;
    let frequency = |inst| {
        flow.info.frequencies(joiner.function()).block(flow.slots.block_at(flow.slots.inst(inst)))
    };
    let mut remade = SecondaryMap::new();
    for (inst, Constant { is_operand, exits }) in constants {
        // An operand can read a constant register directly.
        let can_go = !is_operand || joiner.function()[inst].opcode == Opcode::COPY;
        let again: f64 = exits.iter().map(|&it| frequency(joiner.copy(it).inst)).sum();
        exits.into_iter().for_each(|copy| remade[copy] = can_go && again <= frequency(inst));
    }
    remade
}

fn usage(joiner: &Joiner<'_>) -> SecondaryMap<VReg, Usage> {
    let code = &joiner.flow.code;
    let mut usage = SecondaryMap::<_, Usage>::with_capacity(joiner.function().vregs.len());
    for step in &code.steps {
        for access in code.accesses(step) {
            usage[access.vreg].writes += u32::from(access.is_def);
            usage[access.vreg].is_patched |=
                access.is_def && !access.ended().contains(access.needed_after);
            usage[access.vreg].is_operand |= !access.is_def && step.role == Role::Plain;
        }
    }
    usage
}
