//! Faults in a function that is yet to be allocated: code that a compiler would not make, and that
//! the strategies are not built for. One of these may explain a verdict, but never changes it.

use ralab_mir::{Block, BlockFlags, Function, Inst, Reg, RegOperand};
use ralab_target::{Opcode, OpcodeFlags};

use crate::flow::{Exit, ExitKind, Exits, exits, is_direct_branch};
use crate::program::is_jump;
use crate::{Diagnosis, rules};

/// The first fault of a function that no strategy could be blamed for.
pub fn input_fault(function: &Function) -> Option<Diagnosis> {
    let at = |inst, summary| Some(Diagnosis::at(function, inst, summary));
    let exits = exits(function);
    let in_block = |&block: &Block| {
        let insts = &function[block].insts;
        let of_inst = |(position, &inst): (usize, &Inst)| {
            uneven_copy(function, inst)
                .or_else(|| unencodable_copy(function, inst))
                .or_else(|| virtual_argument(function, inst))
                .or_else(|| unset_input(function, block, position))
                .or_else(|| missing_operand(function, inst))
                .or_else(|| stray_exit(function, block, position, &exits[block]))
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

/// A copy into a physical register of another width than its virtual source.
fn uneven_copy(function: &Function, inst: Inst) -> Option<String> {
    let ((to, from), target) = (function[inst].as_copy()?, function.target());
    let (reg, class) = (to.preg()?, function.operand_class(&from)?);
    let sources = &target.class(class).registers;
    let is_wider = sources.iter().all(|&it| target.units(it).len() < target.units(reg).len());
    let is_alias = !sources.contains(&reg) && sources.iter().any(|&it| target.overlap(it, reg));
    let summary = || format!("{} differs in width from its source", function.display_reg(reg));
    (from.vreg().is_some() && (is_wider || is_alias)).then(summary)
}

/// A copy between a physical register and a class with some register that cannot take part in it.
fn unencodable_copy(function: &Function, inst: Inst) -> Option<String> {
    let ((to, from), target) = (function[inst].as_copy()?, function.target());
    let choices = |operand: &RegOperand| match operand.reg {
        Reg::Physical(reg) => vec![reg],
        Reg::Virtual(vreg) => {
            let class = function[vreg].class;
            let registers = function.machine.order(class).iter();
            registers.filter_map(|&it| target.subregister(class, it, operand.subreg)).collect()
        }
    };
    to.preg().or(from.preg())?;
    let sources = choices(&from);
    let mut pairs = choices(&to).into_iter().flat_map(|to| sources.iter().map(move |&it| [to, it]));
    let [to, from] = pairs.find(|&[to, from]| !target.can_copy(to, from))?;
    let [to, from] = [to, from].map(|it| function.display_reg(it));
    Some(format!("its class allows {to} = COPY {from}, which has no encoding"))
}

/// An implicit virtual register on a call or a return, where a convention would fix the register.
fn virtual_argument(function: &Function, inst: Inst) -> Option<String> {
    let passes_values = function.flags(inst).intersects(OpcodeFlags::CALL | OpcodeFlags::RETURN);
    let mut implicit = function[inst].regs().filter(|it| passes_values && it.is_implicit());
    let vreg = implicit.find_map(RegOperand::vreg)?;
    Some(format!("{} is passed in no fixed register", function.display_reg(vreg)))
}

/// A read of a physical register that its block neither lists nor has written.
fn unset_input(function: &Function, block: Block, position: usize) -> Option<String> {
    let (target, insts) = (function.target(), &function[block].insts);
    let earlier = insts[..position].iter().rev().flat_map(|&inst| function[inst].defs());
    let set =
        earlier.filter_map(RegOperand::preg).chain(function[block].live_ins.iter().map(|it| it.0));
    let reads = function[insts[position]].reads().filter_map(RegOperand::preg);
    let mut unset = reads.filter(|&reg| {
        let is_set = |unit| set.clone().any(|it| target.units(it).contains(unit));
        !function.machine.is_reserved(reg) && !target.units(reg).iter().all(is_set)
    });
    unset.next().map(|reg| {
        format!("{} is read, but not all of it is written or live-in", function.display_reg(reg))
    })
}

/// An implicit operand that the opcode has and the instruction lacks.
fn missing_operand(function: &Function, inst: Inst) -> Option<String> {
    let (data, target) = (&function[inst], function.target());
    let opcode = target.opcode(data.opcode);
    let mut listed = opcode.implicit_defs.iter().chain(&opcode.implicit_uses);
    // A wave of 32 threads has `$vcc_lo` for the `$vcc` that its opcodes list.
    let stands_for = |own, reg| own == reg || target.gpu().is_some() && target.overlap(own, reg);
    let own = || data.regs().filter_map(RegOperand::preg);
    let missing = listed.find(|&&reg| !own().any(|it| stands_for(it, reg)))?;
    let summary = format!("it lacks its implicit operand {}", function.display_reg(*missing));
    (!opcode.flags.contains(OpcodeFlags::CALL)).then_some(summary)
}

/// A way out of a block that control cannot take, or that LLVM would not make.
fn stray_exit(function: &Function, block: Block, position: usize, exits: &Exits) -> Option<String> {
    let insts = &function[block].insts;
    let (inst, ends) = (insts[position], OpcodeFlags::BARRIER | OpcodeFlags::TERMINATOR);
    let is_asm_goto = function[inst].opcode == Opcode::INLINEASM_BR;
    let mut targets = exits.iter().filter(|it| is_asm_goto && it.after == position + 1);
    let is_unmarked = |exit: &Exit| {
        let to = &function[exit.to];
        exit.kind == ExitKind::Branch && !to.flags.contains(BlockFlags::ASM_GOTO_TARGET)
    };
    let is_reached_again = |exit: &Exit| {
        let has_code_between = function.first_terminator(block) > exit.after;
        has_code_between && exits.iter().any(|it| it.to == exit.to && it.after > exit.after)
    };
    let always_leaves = |&it: &Inst| {
        function.flags(it).contains(ends)
            && (is_jump(function, it) || !is_direct_branch(function, it))
    };
    let fault = if insts[..position].last().is_some_and(always_leaves) {
        "it follows an instruction that always leaves the block"
    } else if function.flags(inst).contains(OpcodeFlags::RETURN) && !exits.is_empty() {
        "it returns from a block that has successors"
    } else if targets.clone().any(is_unmarked) {
        "its target is not marked `inlineasm-br-indirect-target`"
    } else if targets.any(is_reached_again) {
        "its target is also reached after the code that follows it"
    } else {
        return None;
    };
    Some(fault.to_owned())
}
