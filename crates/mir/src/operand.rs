//! Operands.

use bitflags::bitflags;
use cranelift_entity::entity_impl;
use ralab_target::{PReg, RegMask, SubReg};

use crate::{Block, StackObject, Symbol};

/// A virtual register.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VReg(u32);
entity_impl!(VReg, "%");

/// A virtual or physical register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reg {
    /// A virtual register.
    Virtual(VReg),
    /// A physical register.
    Physical(PReg),
}

impl From<VReg> for Reg {
    fn from(vreg: VReg) -> Reg {
        Reg::Virtual(vreg)
    }
}

impl From<PReg> for Reg {
    fn from(preg: PReg) -> Reg {
        Reg::Physical(preg)
    }
}

/// One operand of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// A register that is read or written.
    Reg(RegOperand),
    /// `$noreg`.
    NoReg,
    /// An integer.
    Imm(i64),
    /// A block.
    Block(Block),
    /// An object in the function's frame.
    Stack(StackObject),
    /// The registers that a call preserves. It clobbers the rest.
    Mask(RegMask),
    /// A subregister index as an operand of its own, as in `INSERT_SUBREG`.
    SubReg(SubReg),
    /// Anything else.
    Symbol(Symbol),
}

impl Operand {
    /// The register operand, if this is one.
    pub fn as_reg(&self) -> Option<&RegOperand> {
        if let Operand::Reg(operand) = self { Some(operand) } else { None }
    }

    /// The register operand, if this is one.
    pub fn as_reg_mut(&mut self) -> Option<&mut RegOperand> {
        if let Operand::Reg(operand) = self { Some(operand) } else { None }
    }
}

impl From<RegOperand> for Operand {
    fn from(operand: RegOperand) -> Operand {
        Operand::Reg(operand)
    }
}

/// A register as an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegOperand {
    /// The register.
    pub reg: Reg,
    /// The part of it that is meant. Always whole for a physical register.
    pub subreg: SubReg,
    /// How it is accessed.
    pub flags: RegFlags,
    /// For an input, the position of the result that must get the same register.
    pub tied_to: Option<u16>,
}

bitflags! {
    /// How a register operand is accessed.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct RegFlags: u16 {
        /// Written, not read.
        const DEF = 1;
        /// Not part of the instruction's encoding.
        const IMPLICIT = 1 << 1;
        /// On an input: its value does not matter. On a result: the other lanes lose theirs.
        const UNDEF = 1 << 2;
        /// Written before the inputs are read.
        const EARLY_CLOBBER = 1 << 3;
        /// A hint that the result is never read. No analysis here relies on it.
        const DEAD = 1 << 4;
        /// A hint that this is the value's last read. No analysis here relies on it.
        const KILLED = 1 << 5;
        /// Chosen by allocation, so later passes may choose again.
        const RENAMABLE = 1 << 6;
        /// Reads a value written earlier in the same bundle.
        const INTERNAL = 1 << 7;
        /// Read only by debug information.
        const DEBUG = 1 << 8;
    }
}

impl RegOperand {
    /// A read of a whole register.
    pub fn read(reg: impl Into<Reg>) -> RegOperand {
        let flags = RegFlags::empty();
        RegOperand { reg: reg.into(), subreg: SubReg::WHOLE, flags, tied_to: None }
    }

    /// A write of a whole register.
    pub fn write(reg: impl Into<Reg>) -> RegOperand {
        RegOperand::read(reg).with(RegFlags::DEF)
    }

    /// The same operand through a subregister index.
    pub fn at(self, subreg: SubReg) -> RegOperand {
        RegOperand { subreg, ..self }
    }

    /// The same operand with more flags.
    pub fn with(self, flags: RegFlags) -> RegOperand {
        RegOperand { flags: self.flags | flags, ..self }
    }

    /// The register, if it is virtual.
    pub fn vreg(&self) -> Option<VReg> {
        if let Reg::Virtual(vreg) = self.reg { Some(vreg) } else { None }
    }

    /// The register, if it is physical.
    pub fn preg(&self) -> Option<PReg> {
        if let Reg::Physical(preg) = self.reg { Some(preg) } else { None }
    }

    /// Whether this is a result.
    pub fn is_def(&self) -> bool {
        self.flags.contains(RegFlags::DEF)
    }

    /// Whether this is an input whose value matters.
    pub fn is_read(&self) -> bool {
        !self.flags.intersects(RegFlags::DEF.union(RegFlags::UNDEF))
    }

    /// Whether it has the `undef` flag.
    pub fn is_undef(&self) -> bool {
        self.flags.contains(RegFlags::UNDEF)
    }

    /// Whether it is implicit.
    pub fn is_implicit(&self) -> bool {
        self.flags.contains(RegFlags::IMPLICIT)
    }

    /// Whether it is an early-clobber result.
    pub fn is_early_clobber(&self) -> bool {
        self.flags.contains(RegFlags::EARLY_CLOBBER)
    }

    /// Whether both name the same part of the same register.
    pub fn same_place(&self, other: &RegOperand) -> bool {
        self.reg == other.reg && self.subreg == other.subreg
    }
}
