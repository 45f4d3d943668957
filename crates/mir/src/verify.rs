//! The verifier: what every analysis and pass may take for granted.
//!
//! 1. There is an entry block. Each block is in the layout at most once, under its own number.
//! 2. Each instruction is in one block, once. Debug instructions, and only they, are in
//!    `debug_insts`.
//! 3. Every index names something: registers, classes, opcodes, masks, stack objects, and blocks
//!    that are in the layout.
//! 4. No block is a successor twice. The blocks that a branch names are successors.
//! 5. A block is its PHIs, then other instructions, then its terminators. It does not start
//!    inside a bundle, and has at most one `asm goto`.
//! 6. A virtual register's class is allocatable and has each index used on the register. A
//!    physical register has no index.
//! 7. An instruction has the explicit operands that its opcode lists, results first.
//! 8. Only a result is early-clobber. Only an input is tied, to a result that no other is tied to.
//! 9. `COPY`, `PHI`, `IMPLICIT_DEF` and the subregister instructions have LLVM's operands, and the
//!    register that they assemble or take apart has the indices that they name.
//!    Inline assembly starts with its text.
//! 10. A PHI has an input for each predecessor and for no other block. The entry has no PHI.
//! 11. Stack objects are in rising order. A slot access names a spill slot, and neither is larger
//!     than 64 KiB.
//!
//! Whether values are right is the checker's question. So a read with no definition, a tie between
//! different registers and a register outside its operand's class all pass.

use std::fmt;

use cranelift_entity::{EntityRef, EntitySet};
use ralab_target::{Opcode, OpcodeFlags, SubReg};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::{Block, Function, Inst, InstData, Operand, Reg, RegOperand, StackKind};

/// The most bytes in a spill slot.
const SLOT_LIMIT: u64 = 1 << 16;

/// A broken rule.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VerifyError {
    /// The block at fault, if the fault lies in one.
    pub block: Option<Block>,
    /// The instruction at fault, if the fault lies in one.
    pub inst: Option<Inst>,
    /// What is wrong, and where in the function.
    pub cause: String,
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for VerifyError {}

type Verdict = Result<(), String>;

macro_rules! require {
    ($holds:expr, $($cause:tt)*) => {
        if !$holds {
            return Err(format!($($cause)*));
        }
    };
}

/// Checks that a function is well formed, at any stage.
pub fn verify(function: &Function) -> Result<(), VerifyError> {
    let mut verifier = Verifier { function, placed: EntitySet::new(), seen: EntitySet::new() };
    let outside_blocks = |cause| VerifyError { block: None, inst: None, cause };
    verifier.layout().and_then(|()| verifier.tables()).map_err(outside_blocks)?;
    for &block in &function.layout {
        verifier.lists(block).map_err(|cause| verifier.error(block, None, cause))?;
    }
    let predecessors = function.predecessors();
    function.layout.iter().try_for_each(|&block| verifier.block(block, &predecessors[block]))
}

struct Verifier<'a> {
    function: &'a Function,
    placed: EntitySet<Block>,
    seen: EntitySet<Inst>,
}

impl Verifier<'_> {
    fn error(&self, block: Block, inst: Option<Inst>, cause: String) -> VerifyError {
        let function = self.function;
        let number = function[block].number;
        let cause = match inst.map(|inst| function.target().opcode_name(function[inst].opcode)) {
            Some(opcode) => format!("{opcode} in bb.{number}: {cause}"),
            None => format!("bb.{number}: {cause}"),
        };
        VerifyError { block: Some(block), inst, cause }
    }

    fn layout(&mut self) -> Verdict {
        let function = self.function;
        require!(!function.layout.is_empty(), "the function has no blocks");
        let mut numbers = FxHashSet::default();
        for &block in &function.layout {
            require!(function.blocks.is_valid(block), "the layout has {block}, which is not there");
            let number = function[block].number;
            require!(numbers.insert(number), "there are two blocks bb.{number}");
            self.placed.insert(block);
        }
        Ok(())
    }

    fn tables(&self) -> Verdict {
        let function = self.function;
        for (vreg, data) in &function.vregs {
            let classes = function.target().classes().len();
            require!(data.class.index() < classes, "{vreg} has a class of another target");
            data.preferred.map_or(Ok(()), |reg| self.exists(reg))?;
        }
        for &(preg, vreg) in &function.live_ins {
            self.exists(preg.into())?;
            vreg.map_or(Ok(()), |vreg| self.exists(vreg.into()))?;
        }
        for table in &function.jump_tables {
            table.blocks.iter().try_for_each(|&block| self.is_placed(block))?;
        }
        let is_rising = function.stack.values().is_sorted_by(|a, b| a.number < b.number);
        require!(is_rising, "the stack objects do not have distinct, rising numbers");
        for object in function.stack.values().filter(|it| it.kind == StackKind::Spill) {
            let number = object.number;
            require!(object.bytes <= SLOT_LIMIT, "%stack.{number} is over {SLOT_LIMIT} bytes");
        }
        Ok(())
    }

    fn exists(&self, reg: Reg) -> Verdict {
        let exists = match reg {
            Reg::Virtual(vreg) => self.function.vregs.is_valid(vreg),
            Reg::Physical(preg) => preg.index() < self.function.target().registers().len(),
        };
        require!(exists, "there is no register {reg:?}");
        Ok(())
    }

    fn is_placed(&self, block: Block) -> Verdict {
        require!(self.placed.contains(block), "{block} is named but is not in the layout");
        Ok(())
    }

    fn lists(&mut self, block: Block) -> Verdict {
        let function = self.function;
        let data = &function[block];
        data.live_ins.iter().try_for_each(|&(preg, _)| self.exists(preg.into()))?;
        function.successors(block).try_for_each(|to| self.is_placed(to))?;
        require!(
            sorted(function.successors(block)).is_sorted_by(|a, b| a < b),
            "a successor repeats"
        );
        for (insts, are_debug) in [(&data.insts, false), (&data.debug_insts, true)] {
            for &inst in insts {
                require!(function.insts.is_valid(inst), "there is no {inst}");
                require!(self.seen.insert(inst), "{inst} is in the code twice");
                let is_known = function[inst].opcode.index() < function.target().opcodes().len();
                require!(is_known, "{inst} has an opcode of another target");
                let is_debug = function.flags(inst).contains(OpcodeFlags::DEBUG);
                require!(is_debug == are_debug, "{inst} mixes debug instructions with the code");
            }
        }
        Ok(())
    }

    fn block(&self, block: Block, predecessors: &[Block]) -> Result<(), VerifyError> {
        let function = self.function;
        let at = |inst| move |cause| self.error(block, Some(inst), cause);
        for &inst in &function[block].debug_insts {
            self.indices(&function[inst]).map_err(at(inst))?;
        }
        let successors = sorted(function.successors(block));
        let mut previous = None;
        for &inst in &function[block].insts {
            let data = &function[inst];
            (self.indices(data))
                .and_then(|()| self.position(inst, previous))
                .and_then(|()| self.signature(data))
                .and_then(|()| self.registers(data))
                .and_then(|()| self.generic_shape(data))
                .and_then(|()| match data.opcode {
                    Opcode::PHI => self.phi_inputs(block, data, predecessors),
                    _ => self.branch_targets(inst, &successors),
                })
                .map_err(at(inst))?;
            previous = Some(inst);
        }
        let is_asm_goto = |&&inst: &&Inst| function[inst].opcode == Opcode::INLINEASM_BR;
        let second = function[block].insts.iter().filter(is_asm_goto).nth(1);
        second.map_or(Ok(()), |&inst| Err(at(inst)("its block has one already".to_owned())))
    }

    fn indices(&self, data: &InstData) -> Verdict {
        let (function, target) = (self.function, self.function.target());
        for operand in &data.operands {
            match *operand {
                Operand::Reg(operand) => self.exists(operand.reg)?,
                Operand::Block(block) => self.is_placed(block)?,
                Operand::Stack(it) => require!(function.stack.is_valid(it), "there is no {it}"),
                Operand::Mask(it) => require!(target.has_mask(it), "there is no {it}"),
                Operand::NoReg | Operand::Imm(_) | Operand::SubReg(_) | Operand::Symbol(_) => {}
            }
        }
        if let Some(access) = data.slot_access {
            let kind = function.stack.get(access.slot).map(|slot| slot.kind);
            require!(kind == Some(StackKind::Spill), "{} is not a spill slot", access.slot);
            let end = u64::from(access.offset) + u64::from(access.bytes);
            require!(end <= SLOT_LIMIT, "it reaches past byte {SLOT_LIMIT} of a spill slot");
        }
        Ok(())
    }

    fn position(&self, inst: Inst, previous: Option<Inst>) -> Verdict {
        let function = self.function;
        let Some(previous) = previous else {
            require!(!function[inst].bundled, "a block cannot start inside a bundle");
            return Ok(());
        };
        let is_phi = |inst| function.insts[inst].opcode == Opcode::PHI;
        require!(!is_phi(inst) || is_phi(previous), "PHIs must come first in their block");
        let ends_block = |inst| function.flags(inst).contains(OpcodeFlags::TERMINATOR);
        let in_bundle = function[inst].bundled || function[previous].bundled;
        let is_in_order = !ends_block(previous) || ends_block(inst) || in_bundle;
        require!(is_in_order, "it follows a terminator but is not one");
        Ok(())
    }

    fn signature(&self, data: &InstData) -> Verdict {
        let signature = self.function.target().opcode(data.opcode);
        let is_explicit = |it: &&Operand| it.as_reg().is_none_or(|reg| !reg.is_implicit());
        let (listed, found) =
            (signature.operands.len(), data.operands.iter().take_while(is_explicit));
        let found = found.count();
        require!(found >= listed, "it takes {listed} explicit operands, but has {found}");
        if signature.flags.contains(OpcodeFlags::VARIADIC) {
            return Ok(());
        }
        let may_trail = |it: &Operand| matches!(it, Operand::Mask(_) | Operand::Symbol(_));
        let is_exact = data.operands[listed..found].iter().all(may_trail);
        require!(is_exact, "it takes {listed} explicit operands, but has {found}");
        for (at, operand) in data.operands[..signature.defs].iter().enumerate() {
            let is_result = operand.as_reg().map_or(*operand == Operand::NoReg, RegOperand::is_def);
            require!(is_result, "operand {at} must be a result");
        }
        Ok(())
    }

    fn registers(&self, data: &InstData) -> Verdict {
        let (function, target) = (self.function, self.function.target());
        let mut tied_results = SmallVec::<[u16; 4]>::new();
        for (at, operand) in data.indexed_regs() {
            let name = || function.display_reg(operand.reg);
            match operand.reg {
                Reg::Physical(_) => {
                    require!(operand.subreg.is_whole(), "{} cannot take an index", name());
                }
                Reg::Virtual(vreg) => {
                    let class = function[vreg].class;
                    require!(
                        target.class(class).allocatable,
                        "{} has the class {}, which is not allocatable",
                        name(),
                        target.class_name(class)
                    );
                    if !operand.subreg.is_whole() {
                        self.has_index(&operand.at(SubReg::WHOLE), operand.subreg)?;
                    }
                }
            }
            let is_clobbering_input = operand.is_early_clobber() && !operand.is_def();
            require!(!is_clobbering_input, "operand {at} is early-clobber but is not a result");
            if let Some(to) = operand.tied_to {
                let result = data.operands.get(to as usize).and_then(Operand::as_reg);
                let is_sound = !operand.is_def() && result.is_some_and(RegOperand::is_def);
                require!(is_sound, "a tie runs from an input to a result, not from {at} to {to}");
                require!(!tied_results.contains(&to), "two inputs are tied to operand {to}");
                tied_results.push(to);
            }
        }
        Ok(())
    }

    fn has_index(&self, operand: &RegOperand, index: SubReg) -> Verdict {
        let (function, target) = (self.function, self.function.target());
        let class = function.operand_class(operand);
        require!(
            class.is_some_and(|class| target.subreg_lanes(class, index).is_some()),
            "{} of class {} has no subregister {}",
            function.display_reg(operand.reg),
            class.map_or("none", |class| target.class_name(class)),
            target.subreg_name(index)
        );
        Ok(())
    }

    fn generic_shape(&self, data: &InstData) -> Verdict {
        use Operand::{Imm, Reg as Register, SubReg as Index};
        let usage = match data.opcode {
            Opcode::COPY => "to = COPY from",
            Opcode::IMPLICIT_DEF | Opcode::INIT_UNDEF => "one result",
            Opcode::PHI => "%to = PHI %from, %bb.N, ...",
            Opcode::EXTRACT_SUBREG => "%part = EXTRACT_SUBREG %whole, %subreg.NAME",
            Opcode::INSERT_SUBREG => "%new = INSERT_SUBREG %old, part, %subreg.NAME",
            Opcode::SUBREG_TO_REG => "whole = SUBREG_TO_REG 0, part, %subreg.NAME",
            Opcode::REG_SEQUENCE => "%whole = REG_SEQUENCE part, %subreg.NAME, ...",
            Opcode::INLINEASM | Opcode::INLINEASM_BR => {
                let has_text = !matches!(data.operands[..], [] | [Register(_), ..]);
                require!(has_text, "its first operand must be the text of the assembly");
                return Ok(());
            }
            _ => return Ok(()),
        };
        let misshapen = || Err(format!("expected `{usage}`"));
        let is_implicit = |it: &&Operand| it.as_reg().is_some_and(RegOperand::is_implicit);
        let implicit = data.operands.iter().rev().take_while(is_implicit).count();
        let [Register(result), inputs @ ..] = &data.operands[..data.operands.len() - implicit]
        else {
            return misshapen();
        };
        let is_input = |it: &RegOperand| !it.is_def() && !it.is_implicit();
        if !result.is_def() || !inputs.iter().filter_map(Operand::as_reg).all(is_input) {
            return misshapen();
        }
        let is_virtual = result.vreg().is_some();
        match (data.opcode, inputs) {
            (Opcode::COPY, [Register(_)]) | (Opcode::IMPLICIT_DEF | Opcode::INIT_UNDEF, []) => {
                Ok(())
            }
            (Opcode::EXTRACT_SUBREG, [Register(whole), Index(index)]) if whole.vreg().is_some() => {
                self.has_index(whole, *index)
            }
            (Opcode::SUBREG_TO_REG, [Imm(_), Register(_), Index(index)]) => {
                self.has_index(result, *index)
            }
            (Opcode::INSERT_SUBREG, [Register(_), Register(_), Index(index)]) if is_virtual => {
                self.has_index(result, *index)
            }
            (Opcode::REG_SEQUENCE, [_, ..]) if is_virtual => {
                inputs.chunks(2).try_for_each(|pair| match pair {
                    [Register(_), Index(index)] => self.has_index(result, *index),
                    _ => misshapen(),
                })
            }
            (Opcode::PHI, _) if is_virtual && result.subreg.is_whole() && implicit == 0 => {
                inputs.chunks(2).try_for_each(|pair| match pair {
                    [Register(input), Operand::Block(_)] if input.vreg().is_some() => Ok(()),
                    _ => misshapen(),
                })
            }
            _ => misshapen(),
        }
    }

    fn phi_inputs(&self, block: Block, phi: &InstData, predecessors: &[Block]) -> Verdict {
        let function = self.function;
        require!(block != function.entry(), "the entry block cannot have a PHI");
        let (named, predecessors) =
            (sorted(blocks_named(phi)), sorted(predecessors.iter().copied()));
        let stray = |some: &[Block], all: &[Block]| {
            some.iter().find(|it| all.binary_search(it).is_err()).map(|&it| function[it].number)
        };
        match (stray(&predecessors, &named), stray(&named, &predecessors)) {
            (Some(number), _) => Err(format!("it has no input for the predecessor bb.{number}")),
            (_, Some(number)) => Err(format!("bb.{number} is not a predecessor")),
            (None, None) => Ok(()),
        }
    }

    fn branch_targets(&self, inst: Inst, successors: &[Block]) -> Verdict {
        let function = self.function;
        let data = &function[inst];
        if function.flags(inst).contains(OpcodeFlags::BRANCH) || data.opcode == Opcode::INLINEASM_BR
        {
            for to in blocks_named(data) {
                let number = function[to].number;
                require!(successors.binary_search(&to).is_ok(), "bb.{number} is not a successor");
            }
        }
        Ok(())
    }
}

fn blocks_named(data: &InstData) -> impl Iterator<Item = Block> {
    data.operands.iter().filter_map(|it| if let Operand::Block(to) = it { Some(*to) } else { None })
}

fn sorted(blocks: impl Iterator<Item = Block>) -> SmallVec<[Block; 4]> {
    let mut blocks: SmallVec<_> = blocks.collect();
    blocks.sort_unstable();
    blocks
}
