//! Edits that leave allocation fewer cases to know about.

use ralab_mir::{Block, Function, Inst, InstData, Operand, Reg, RegFlags, RegOperand, VReg};
use ralab_target::{Class, Opcode, OpcodeFlags, PReg};

use crate::{AllocError, Options};

pub(crate) fn prepare(function: &mut Function, options: &Options) -> Result<(), AllocError> {
    for at in 0..function.layout.len() {
        let block = function.layout[at];
        unbundle(function, block, options)?;
        for position in (0..function[block].insts.len()).rev() {
            let inst = function[block].insts[position];
            match function[inst].opcode {
                Opcode::SUBREG_TO_REG if !is_for_later(function, inst, options) => {
                    lower_subreg_to_reg(function, inst);
                }
                Opcode::INLINEASM_BR => pin_asm_goto_results(function, block, inst, options)?,
                _ => {}
            }
        }
    }
    Ok(())
}

fn vregs(function: &Function, inst: Inst) -> impl Iterator<Item = VReg> {
    function[inst].regs().filter_map(RegOperand::vreg)
}

/// Whether an instruction names a virtual register that a later round will allocate.
fn is_for_later(function: &Function, inst: Inst, options: &Options) -> bool {
    vregs(function, inst).any(|vreg| !options.allocates(function[vreg].class))
}

/// Takes bundles of copies apart. Other bundles may stay only if there is nothing to allocate.
fn unbundle(function: &mut Function, block: Block, options: &Options) -> Result<(), AllocError> {
    if !function[block].insts.iter().any(|&inst| function[inst].bundled) {
        return Ok(());
    }
    let insts = function[block].insts.clone();
    let bundles: Vec<_> = insts.chunk_by(|_, &next| function[next].bundled).collect();
    for bundle in bundles.into_iter().filter(|bundle| bundle.len() > 1) {
        let has_work = (bundle.iter().flat_map(|&inst| vregs(function, inst)))
            .any(|vreg| options.allocates(function[vreg].class));
        if !has_work && options.classes.is_some() {
            continue;
        }
        if bundle.iter().all(|&inst| function[inst].opcode == Opcode::COPY) {
            for &inst in bundle {
                function[inst].bundled = false;
                function[inst].regs_mut().for_each(|it| it.flags.remove(RegFlags::INTERNAL));
            }
        } else if has_work {
            let first = function.display_inst(bundle[0]);
            let cause = format!("the bundle at `{first}` has virtual registers");
            return Err(AllocError::Unsupported(cause));
        }
    }
    Ok(())
}

/// `%wide = SUBREG_TO_REG 0, %narrow, index` is a copy into a part. The rest stays zero because
/// values are only ever moved, spilled and reloaded by whole registers of their bank.
fn lower_subreg_to_reg(function: &mut Function, inst: Inst) {
    let Some((wide, narrow, index)) = function[inst].as_subreg_to_reg() else { return };
    let target = function.target();
    let destination = match wide.reg {
        Reg::Virtual(vreg) => {
            (target.compose(function[vreg].class, wide.subreg, index)).map(|part| {
                match wide.subreg.is_whole() {
                    true => wide.at(part).with(RegFlags::UNDEF),
                    false => wide.at(part),
                }
            })
        }
        Reg::Physical(reg) => (target.class_of(reg))
            .and_then(|class| target.subregister(class, reg, index))
            .map(RegOperand::write),
    };
    if let Some(destination) = destination {
        function[inst].opcode = Opcode::COPY;
        function[inst].operands = InstData::copy(destination, narrow).operands;
    }
}

/// Nothing can be placed between an `asm goto` and a target that has other ways in, so a result
/// cannot be spilled or moved on that edge. Such a result travels in a fixed register instead: it
/// is copied out on both sides, and copied in on the target's other edges.
fn pin_asm_goto_results(
    function: &mut Function,
    from: Block,
    asm: Inst,
    options: &Options,
) -> Result<(), AllocError> {
    let predecessors = function.predecessors();
    let is_target = |&to: &Block| function[asm].operands.contains(&Operand::Block(to));
    let targets: Vec<_> = function.successors(from).filter(is_target).collect();
    let is_shared = |&to: &Block| predecessors[to].len() > 1 || function.branches_to(from, to);
    if !targets.iter().any(is_shared) {
        return Ok(());
    }
    let edges: Vec<_> = (targets.iter())
        .flat_map(|&to| predecessors[to].iter().map(move |&other| (other, to)))
        .collect();
    let next_result = |function: &Function| {
        let mut results = function[asm].defs().filter_map(RegOperand::vreg);
        results.find(|&vreg| options.allocates(function[vreg].class))
    };
    while let Some(vreg) = next_result(function) {
        let reg = free_on_edges(function, vreg, &edges).ok_or_else(|| too_few(function, asm))?;
        for &(other, to) in &edges {
            pin_on_edge(function, other, to, vreg, reg);
        }
        for &to in &targets {
            insert_copy(function, to, function.first_insertion_point(to), vreg.into(), reg.into());
            function[to].live_ins.push((reg, None));
        }
    }
    Ok(())
}

/// Makes `reg` hold `vreg` when control leaves `from` for `to`.
fn pin_on_edge(function: &mut Function, from: Block, to: Block, vreg: VReg, reg: PReg) {
    let position = function.last_insertion_point(from, to);
    let exit = function.early_exit(from, to).map(|at| function[from].insts[at]);
    if exit.is_some_and(|exit| function[exit].defs().any(|it| it.reg == reg.into())) {
        return;
    }
    let Some(exit) = exit.filter(|&it| function[it].defs().any(|def| def.vreg() == Some(vreg)))
    else {
        return insert_copy(function, from, position, reg.into(), vreg.into());
    };
    let (target, class) = (function.target(), function[vreg].class);
    let mut is_input = false;
    for operand in function[exit].regs_mut().filter(|it| it.vreg() == Some(vreg)) {
        if operand.is_def() || operand.tied_to.is_some() {
            is_input |= operand.is_read() || !operand.subreg.is_whole();
            let part =
                target.subregister(class, reg, operand.subreg).expect("a class has its indices");
            *operand = RegOperand { reg: part.into(), subreg: Default::default(), ..*operand };
        }
    }
    insert_copy(function, from, position + 1, vreg.into(), reg.into());
    if is_input {
        insert_copy(function, from, position, reg.into(), vreg.into());
    }
}

/// A register for `vreg` that nothing names or clobbers where these edges leave and enter.
fn free_on_edges(function: &Function, vreg: VReg, edges: &[(Block, Block)]) -> Option<PReg> {
    let target = function.target();
    let is_free = |reg, &(from, to): &(Block, Block)| {
        let tail = &function[from].insts[function.last_insertion_point(from, to)..];
        let named =
            tail.iter().flat_map(|&inst| function[inst].regs()).filter_map(RegOperand::preg);
        let entering = function.successors(from).flat_map(|it| &function[it].live_ins);
        let mask = function.early_exit(from, to).and_then(|_| function[tail[0]].mask());
        !named.chain(entering.map(|it| it.0)).any(|other| target.overlap(reg, other))
            && mask.is_none_or(|mask| target.preserves(mask, reg))
    };
    let order = function.machine.order(function[vreg].class);
    order.iter().copied().find(|&reg| edges.iter().all(|edge| is_free(reg, edge)))
}

/// Gives each part of a tuple that an instruction reads a register of its own, and tells whether
/// there was any.
///
/// A tuple that is an operand takes room for all its live parts, so an instruction that reads parts
/// of several may not fit where its operands alone would. The copies cost moves, so this is a last
/// resort, as splitting round single instructions is in LLVM's greedy allocator.
pub(crate) fn copy_parts_out(function: &mut Function, options: &Options) -> bool {
    let vregs_before = function.vregs.len();
    for block in function.layout.clone() {
        let mut code = Vec::new();
        for inst in std::mem::take(&mut function[block].insts) {
            for at in 0..function[inst].operands.len() {
                let Some((part, class)) = part_to_copy_out(function, inst, at, options) else {
                    continue;
                };
                let own = function.add_vreg(class);
                let source = RegOperand::read(part.reg).at(part.subreg);
                code.push(function.insts.push(InstData::copy(RegOperand::write(own), source)));
                let flags = part.flags & RegFlags::IMPLICIT;
                function[inst].operands[at] = RegOperand::read(own).with(flags).into();
            }
            code.push(inst);
        }
        function[block].insts = code;
    }
    function.vregs.len() > vregs_before
}

/// An operand that reads part of a tuple, and a class that can stand in for it.
fn part_to_copy_out(
    function: &Function,
    inst: Inst,
    at: usize,
    options: &Options,
) -> Option<(RegOperand, Class)> {
    let (data, target) = (&function[inst], function.target());
    let part = *data.operands[at].as_reg().filter(|it| it.is_read() && it.tied_to.is_none())?;
    let tuple = function[part.vreg()?].class;
    // No copy can go between terminators.
    let has_room = !function.flags(inst).contains(OpcodeFlags::TERMINATOR) && !data.bundled;
    if part.subreg.is_whole()
        || target.elements(tuple).len() == 1
        || data.as_copy().is_some()
        || !has_room
    {
        return None;
    }
    let mut class = function.operand_class(&part)?;
    if let Some(wanted) = target.opcode(data.opcode).operands.get(at).and_then(|it| it.class) {
        class = target.common_subclass(class, wanted)?;
    }
    let can_allocate = target.class(class).allocatable && !function.machine.order(class).is_empty();
    (can_allocate && options.allocates(tuple) && options.allocates(class)).then_some((part, class))
}

fn insert_copy(function: &mut Function, block: Block, position: usize, to: Reg, from: Reg) {
    let copy = function.insts.push(InstData::copy(RegOperand::write(to), RegOperand::read(from)));
    function[block].insts.insert(position, copy);
}

pub(crate) fn too_few(function: &Function, inst: Inst) -> AllocError {
    let text = function.display_inst(inst).to_string();
    AllocError::TooFewRegisters { text, line: function[inst].line }
}
