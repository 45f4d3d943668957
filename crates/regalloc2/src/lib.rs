//! [`regalloc2`], Cranelift's backtracking allocator, as a peer.
//!
//! It gets what Cranelift would give it: SSA values with block parameters, no copies, fixed
//! constraints where the code names a physical register, clobbers, split critical edges, loops in
//! one stretch, and cold blocks marked. Every move, spill and reload of the result is one of its
//! edits. The shared spiller plays no part, so nothing is folded or rematerialised.
//!
//! A function that its model cannot express is refused with the cause.
//!
//! It is internal to ralab: the stable interface is that of the crate `ralab`.

mod emit;
mod live_ins;
mod lower;
mod operands;
mod program;
mod registers;

use ralab_alloc::{AllocError, Options};
use ralab_live::Cfg;
use ralab_mir::{Function, InstData, RegFlags, RegOperand, Stage};
use ralab_target::Opcode;
use regalloc2::RegallocOptions;

use crate::registers::RegisterFile;

/// Replaces every virtual register of a function by physical ones. The function must be past PHI
/// elimination and two-address lowering. After an error it is unchanged.
pub fn allocate(function: &mut Function) -> Result<(), AllocError> {
    let cfg = Cfg::compute(function);
    refuse_inexpressible(function, &cfg)?;
    let mut input = function.clone();
    lower_subreg_to_reg(&mut input)?;
    let file = RegisterFile::new(&input)?;
    let program = lower::lower(&input, &cfg, &file)?;
    let options = RegallocOptions { validate_ssa: cfg!(debug_assertions), ..Default::default() };
    let output = regalloc2::run(&program, &file.environment(), &options)
        .map_err(|error| unsupported(format_args!("it gave up with {error}")))?;
    *function = emit::emit(&input, &cfg, &file, &program, &output)?;
    Ok(())
}

/// Like [`allocate`], for a round that takes [`Options::classes`]. regalloc2 has no rounds, so this
/// one must have nothing to do or everything.
pub fn allocate_round(function: &mut Function, options: &Options) -> Result<(), AllocError> {
    let named = function.code().flat_map(|(_, inst)| function[inst].regs());
    let (mut has_work, mut leaves_work) = (false, false);
    for vreg in named.filter_map(RegOperand::vreg) {
        let is_in_round = options.allocates(function[vreg].class);
        has_work |= is_in_round;
        leaves_work |= !is_in_round;
    }
    match (has_work, leaves_work) {
        (true, true) => Err(unsupported("only some of its classes are to be allocated")),
        (false, _) if options.classes.is_some() => Ok(()),
        _ => allocate(function),
    }
}

fn unsupported(cause: impl std::fmt::Display) -> AllocError {
    AllocError::Unsupported(format!("regalloc2 cannot express this function: {cause}"))
}

fn refuse_inexpressible(function: &Function, cfg: &Cfg) -> Result<(), AllocError> {
    let leaves_early =
        |&from: &_| function.successors(from).any(|to| function.early_exit(from, to).is_some());
    let faults = [
        (!function.target().can_allocate(), "the target has no register limit"),
        (function.stage() < Stage::Virtual, "it has PHIs or two-address instructions"),
        (!cfg.unreachable().is_empty(), "it has unreachable blocks"),
        (!cfg.predecessors(function.entry()).is_empty(), "its entry is in a loop"),
        (function.layout.iter().any(leaves_early), "it has landing pads or `asm goto`"),
        (function.code().any(|(_, inst)| function[inst].bundled), "it has bundles"),
        (function.returns_twice(), "it calls `setjmp`, so its slots cannot be shared"),
    ];
    faults.into_iter().find(|fault| fault.0).map_or(Ok(()), |fault| Err(unsupported(fault.1)))
}

/// `SUBREG_TO_REG` is a copy into a part, since edits always move whole registers.
fn lower_subreg_to_reg(function: &mut Function) -> Result<(), AllocError> {
    let insts = function.code().map(|(_, inst)| inst);
    for inst in insts.filter(|&it| function[it].opcode == Opcode::SUBREG_TO_REG).collect::<Vec<_>>()
    {
        match function[inst].as_subreg_to_reg() {
            Some((wide, narrow, index)) if wide.vreg().is_some() && wide.subreg.is_whole() => {
                let copy = InstData::copy(wide.at(index).with(RegFlags::UNDEF), narrow);
                function[inst] = InstData { line: function[inst].line, ..copy };
            }
            _ => return Err(unsupported("it has a SUBREG_TO_REG into part of a register")),
        }
    }
    Ok(())
}
