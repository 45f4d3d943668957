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

use crate::{CopyId, Joiner};

#[derive(Clone, Copy, Default)]
struct RegisterUse {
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
    let mut known = FxHashMap::default();
    let mut usage = |vreg| *known.entry(vreg).or_insert_with(|| usage(joiner, vreg));
    let mut constants = FxHashMap::<Inst, Constant>::default();
    for &id in copies {
        let Some(inst) = joiner.cheap_source(id) else { continue };
        let (copy, constant) = (joiner.copy(id), constants.entry(inst).or_default());
        let [to, from] = [copy.destination, copy.source].map(|it| it.vreg().map(&mut usage));
        constant.is_operand |=
            [to, from].iter().flatten().any(|it| it.writes == 1 && it.is_operand);
        constant.is_operand |= to.is_some_and(|it| it.is_patched) || copy.alternative.is_some();
        if to.is_some_and(|it| it.writes > 1) && from.is_some_and(|it| it.writes == 1) {
            constant.exits.push(id);
        }
    }
    let frequency =
        |inst| joiner.frequencies().block(joiner.slots().block_at(joiner.slots().inst(inst)));
    let mut remade = SecondaryMap::new();
    for (inst, Constant { is_operand, exits }) in constants {
        // An operand can read a constant register directly.
        let can_go = !is_operand || joiner.function()[inst].opcode == Opcode::COPY;
        let again: f64 = exits.iter().map(|&it| frequency(joiner.copy(it).inst)).sum();
        exits.into_iter().for_each(|copy| remade[copy] = can_go && again <= frequency(inst));
    }
    remade
}

fn usage(joiner: &Joiner<'_>, vreg: VReg) -> RegisterUse {
    let function = joiner.function();
    let (mut usage, mut last_writer) = (RegisterUse::default(), None);
    for (inst, operand) in joiner.operands(vreg) {
        if !operand.is_def() {
            usage.is_operand |=
                !matches!(function[inst].opcode, Opcode::COPY | Opcode::SUBREG_TO_REG);
        } else if last_writer.replace(inst) != Some(inst) {
            usage.writes += 1;
            usage.is_patched |= !operand.is_undef()
                && function.written_lanes(&operand) != function.all_lanes(operand.reg);
        }
    }
    usage
}
