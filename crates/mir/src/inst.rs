//! Instructions.

use bitflags::bitflags;
use cranelift_entity::entity_impl;
use ralab_target::{Commute, Opcode, Piece, RegMask, SubReg, Target, Template};
use smallvec::{SmallVec, smallvec};

use crate::{Operand, RegFlags, RegOperand, StackObject, Text};

/// An instruction. It keeps its index when others are added or removed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Inst(u32);
entity_impl!(Inst, "inst");

/// The operands of one instruction.
pub type Operands = SmallVec<[Operand; 4]>;

/// The content of an instruction.
#[derive(Clone, Debug)]
pub struct InstData {
    /// What it does.
    pub opcode: Opcode,
    /// Its operands in LLVM's order: explicit results, explicit inputs, implicit ones.
    pub operands: Operands,
    /// What its memory operands say.
    pub memory: MemoryFlags,
    /// Its access to a spill slot.
    pub slot_access: Option<SlotAccess>,
    /// Whether it is in one bundle with the instruction before it.
    pub bundled: bool,
    /// The line that it was read from, or 0 if it was made here.
    pub line: u32,
    /// The words before the opcode, such as `nsw`.
    pub modifiers: Text,
    /// What follows the operands, such as `debug-location !7`.
    pub attachments: Text,
    /// The memory operands after `::`. If empty, `slot_access` is written in their place.
    pub memory_text: Text,
}

bitflags! {
    /// A summary of an instruction's memory operands. Empty if it has none.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct MemoryFlags: u8 {
        /// One of them loads.
        const LOAD = 1;
        /// One of them stores.
        const STORE = 1 << 1;
        /// One of them is volatile or atomic.
        const ORDERED = 1 << 2;
        /// All of them load from memory that can always be read and never changes: marked
        /// `dereferenceable invariant`, the constant pool, the GOT, a jump table, or an immutable
        /// fixed stack object.
        const INVARIANT = 1 << 3;
    }
}

/// An access to a stack object of type `spill-slot`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SlotAccess {
    /// The slot.
    pub slot: StackObject,
    /// The first byte accessed.
    pub offset: u32,
    /// How many bytes are accessed.
    pub bytes: u32,
    /// Whether the slot is read.
    pub loads: bool,
    /// Whether the slot is written.
    pub stores: bool,
}

impl InstData {
    /// An instruction with exactly these operands.
    pub fn new(opcode: Opcode, operands: Operands) -> InstData {
        InstData {
            opcode,
            operands,
            memory: MemoryFlags::empty(),
            slot_access: None,
            bundled: false,
            line: 0,
            modifiers: Text::default(),
            attachments: Text::default(),
            memory_text: Text::default(),
        }
    }

    /// An instruction with these explicit operands. Its opcode supplies the implicit operands,
    /// the ties, the early-clobbers, and which operands are results.
    pub fn build(target: &Target, opcode: Opcode, mut operands: Operands) -> InstData {
        let signature = target.opcode(opcode);
        for (at, operand) in operands.iter_mut().enumerate() {
            let Operand::Reg(operand) = operand else { continue };
            let info = signature.operands.get(at).copied().unwrap_or_default();
            operand.flags.set(RegFlags::DEF, at < signature.defs);
            operand.flags.set(RegFlags::EARLY_CLOBBER, info.early_clobber);
            operand.tied_to = info.tied_to;
        }
        let defs = signature.implicit_defs.iter().map(|&reg| RegOperand::write(reg));
        let uses = signature.implicit_uses.iter().map(|&reg| RegOperand::read(reg));
        operands.extend(defs.chain(uses).map(|it| Operand::Reg(it.with(RegFlags::IMPLICIT))));
        InstData::new(opcode, operands)
    }

    /// A template with its holes filled by `fill`.
    pub fn from_template(
        target: &Target,
        template: &Template,
        mut fill: impl FnMut(Piece) -> Operand,
    ) -> InstData {
        let operands = template.pieces.iter().map(|&piece| match piece {
            Piece::Immediate(value) => Operand::Imm(value),
            Piece::Register(reg) => RegOperand::read(reg).into(),
            Piece::NoRegister => Operand::NoReg,
            hole => fill(hole),
        });
        InstData::build(target, template.opcode, operands.collect())
    }

    /// `destination = COPY source`.
    pub fn copy(destination: RegOperand, source: RegOperand) -> InstData {
        let operands = smallvec![destination.with(RegFlags::DEF).into(), source.into()];
        InstData::new(Opcode::COPY, operands)
    }

    /// The destination and source, if this is a `COPY`. It may have implicit operands too.
    #[inline]
    pub fn as_copy(&self) -> Option<(RegOperand, RegOperand)> {
        match (self.opcode, self.operands.as_slice()) {
            (Opcode::COPY, [Operand::Reg(to), Operand::Reg(from), ..]) => Some((*to, *from)),
            _ => None,
        }
    }

    /// `whole = SUBREG_TO_REG part, index`.
    pub fn subreg_to_reg(whole: RegOperand, part: RegOperand, index: SubReg) -> InstData {
        let whole = whole.with(RegFlags::DEF).into();
        let operands = smallvec![whole, Operand::Imm(0), part.into(), Operand::SubReg(index)];
        InstData::new(Opcode::SUBREG_TO_REG, operands)
    }

    /// The result, the input and the index at which the result holds the input, if this is a
    /// `SUBREG_TO_REG`. It may have implicit operands too.
    ///
    /// Up to LLVM 22 an immediate stands before the input, and nothing depends on its value. The
    /// operands here have it whichever release they came from.
    #[inline]
    pub fn as_subreg_to_reg(&self) -> Option<(RegOperand, RegOperand, SubReg)> {
        use Operand::{Imm, Reg, SubReg};
        match (self.opcode, self.operands.as_slice()) {
            (Opcode::SUBREG_TO_REG, &[Reg(whole), Imm(_), Reg(part), SubReg(index), ..]) => {
                Some((whole, part, index))
            }
            _ => None,
        }
    }

    /// The register operands.
    #[inline]
    pub fn regs(&self) -> impl Iterator<Item = &RegOperand> + Clone {
        self.operands.iter().filter_map(Operand::as_reg)
    }

    /// The register operands.
    #[inline]
    pub fn regs_mut(&mut self) -> impl Iterator<Item = &mut RegOperand> {
        self.operands.iter_mut().filter_map(Operand::as_reg_mut)
    }

    /// The register operands with their positions.
    #[inline]
    pub fn indexed_regs(&self) -> impl Iterator<Item = (usize, &RegOperand)> + Clone {
        self.operands.iter().enumerate().filter_map(|(at, operand)| Some((at, operand.as_reg()?)))
    }

    /// The results.
    #[inline]
    pub fn defs(&self) -> impl Iterator<Item = &RegOperand> + Clone {
        self.regs().filter(|operand| operand.is_def())
    }

    /// The inputs whose values matter.
    #[inline]
    pub fn reads(&self) -> impl Iterator<Item = &RegOperand> + Clone {
        self.regs().filter(|operand| operand.is_read())
    }

    /// Records what a memory operand says of a spill slot. Several accesses to one slot, as in a
    /// paired load, count as one that covers them all.
    #[doc(hidden)]
    pub fn note_slot_access(&mut self, more: SlotAccess) {
        let access = self.slot_access.get_or_insert(more);
        if access.slot == more.slot {
            let end = |it: &SlotAccess| it.offset.saturating_add(it.bytes);
            let end = end(access).max(end(&more));
            access.offset = access.offset.min(more.offset);
            access.bytes = end - access.offset;
            access.loads |= more.loads;
            access.stores |= more.stores;
        }
    }

    /// The register mask, if this is a call.
    #[inline]
    pub fn mask(&self) -> Option<RegMask> {
        self.operands.iter().find_map(|it| if let Operand::Mask(m) = it { Some(*m) } else { None })
    }

    /// The same computation with two inputs exchanged, if this instruction's operands allow it.
    /// Ties stay with the positions; results are left as they are.
    pub fn commuted(&self, commute: &Commute) -> Option<InstData> {
        let [a, b] = commute.operands;
        let (first, second) = (*self.operands.get(a)?.as_reg()?, *self.operands.get(b)?.as_reg()?);
        let mut commuted = InstData { opcode: commute.opcode, ..self.clone() };
        commuted.operands[a] = RegOperand { tied_to: first.tied_to, ..second }.into();
        commuted.operands[b] = RegOperand { tied_to: second.tied_to, ..first }.into();
        if let Some((at, values)) = &commute.immediate {
            let Operand::Imm(value) = commuted.operands.get_mut(*at)? else { return None };
            *value = values.iter().find(|(before, _)| before == value)?.1;
        }
        Some(commuted)
    }
}
