//! Faults in a function that is yet to be allocated, of kinds that LLVM's verifier refuses. No
//! result need be right for such a function, so one of these may explain a verdict.

use ralab_mir::{Block, Function, Inst, RegOperand};
use ralab_target::OpcodeFlags;

use crate::flow::{ExitKind, exits};
use crate::{Diagnosis, rules};

/// The first fault of a function that no strategy could be blamed for.
pub fn input_fault(function: &Function) -> Option<Diagnosis> {
    let at = |inst, summary| Some(Diagnosis::at(function, inst, summary));
    let exits = exits(function);
    let in_block = |&block: &Block| {
        let insts = &function[block].insts;
        let of_inst = |(position, &inst): (usize, &Inst)| {
            uneven_copy(function, inst)
                .or_else(|| unset_input(function, block, position))
                .and_then(|it| at(inst, it))
        };
        insts.iter().enumerate().find_map(of_inst).or_else(|| {
            let has = |flags| insts.iter().any(|&inst| function.flags(inst).contains(flags));
            let stray = exits[block].iter().find(|exit| match exit.kind {
                ExitKind::Indirect => !has(OpcodeFlags::INDIRECT),
                ExitKind::Unwind => !has(OpcodeFlags::CALL),
                ExitKind::Branch | ExitKind::Goto => false,
            })?;
            let [from, to] = [block, stray.to].map(|it| function[it].number);
            let nearest = insts.last().copied().or(function.code().next().map(|it| it.1))?;
            at(nearest, format!("bb.{to} is a successor of bb.{from}, but nothing leads there"))
        })
    };
    rules::own_breach(function).or_else(|| function.layout.iter().find_map(in_block))
}

/// A copy into a physical register that is wider than its virtual source can be.
fn uneven_copy(function: &Function, inst: Inst) -> Option<String> {
    let ((to, from), target) = (function[inst].as_copy()?, function.target());
    let (reg, class) = (to.preg()?, function.operand_class(&from)?);
    let widest = target.class(class).registers.iter().map(|&it| target.units(it).len()).max()?;
    let summary = || format!("{} is wider than its source", function.display_reg(reg));
    (from.vreg().is_some() && target.units(reg).len() > widest).then(summary)
}

/// A read of a physical register that its block neither lists nor has written.
fn unset_input(function: &Function, block: Block, position: usize) -> Option<String> {
    let (target, insts) = (function.target(), &function[block].insts);
    let earlier = insts[..position].iter().rev().flat_map(|&inst| function[inst].defs());
    let set =
        earlier.filter_map(RegOperand::preg).chain(function[block].live_ins.iter().map(|it| it.0));
    let reads = function[insts[position]].reads().filter_map(RegOperand::preg);
    let mut unset = reads.filter(|&reg| {
        !function.machine.is_reserved(reg) && !set.clone().any(|it| target.overlap(it, reg))
    });
    unset.next().map(|reg| {
        format!("{} is read, but is neither written nor live-in", function.display_reg(reg))
    })
}
