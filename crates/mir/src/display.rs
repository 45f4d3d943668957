//! Registers and instructions in MIR notation, for messages. `ralab-syntax` writes whole files.

use std::fmt::{self, Display};

use crate::{Function, Inst, Operand, Reg, RegFlags, RegOperand};

impl Function {
    /// `%7`, `%name` or `$rax`.
    pub fn display_reg(&self, reg: impl Into<Reg>) -> impl Display + '_ {
        let reg = reg.into();
        fmt::from_fn(move |f| match reg {
            Reg::Physical(preg) => write!(f, "${}", self.target().register_name(preg)),
            Reg::Virtual(vreg) => match self[vreg].name {
                Some(name) => write!(f, "%{}", &self[name]),
                None => vreg.fmt(f),
            },
        })
    }

    /// An operand, with the flags that bear on its meaning.
    pub fn display_operand(&self, operand: Operand) -> impl Display + '_ {
        let target = self.target();
        fmt::from_fn(move |f| match operand {
            Operand::Reg(operand) => self.write_reg_operand(f, operand),
            Operand::NoReg => f.write_str("$noreg"),
            Operand::Imm(value) => value.fmt(f),
            Operand::Block(block) => write!(f, "%bb.{}", self[block].number),
            Operand::Stack(object) => write!(f, "%stack.{}", self[object].number),
            Operand::Mask(mask) => f.write_str(target.mask_name(mask)),
            Operand::SubReg(index) => write!(f, "%subreg.{}", target.subreg_name(index)),
            Operand::Symbol(symbol) => f.write_str(&self[symbol]),
        })
    }

    /// An instruction, without classes, hints or memory operands.
    pub fn display_inst(&self, inst: Inst) -> impl Display + '_ {
        fmt::from_fn(move |f| {
            let data = &self[inst];
            let is_result =
                |it: &&Operand| it.as_reg().is_some_and(|r| r.is_def() && !r.is_implicit());
            let (results, rest) =
                data.operands.split_at(data.operands.iter().take_while(is_result).count());
            for (at, &result) in results.iter().enumerate() {
                let separator = if at + 1 < results.len() { ", " } else { " = " };
                write!(f, "{}{separator}", self.display_operand(result))?;
            }
            f.write_str(self.target().opcode_name(data.opcode))?;
            for (at, &operand) in rest.iter().enumerate() {
                let separator = if at == 0 { " " } else { ", " };
                let def = if is_result(&&operand) { "def " } else { "" };
                write!(f, "{separator}{def}{}", self.display_operand(operand))?;
            }
            Ok(())
        })
    }

    fn write_reg_operand(&self, f: &mut fmt::Formatter<'_>, operand: RegOperand) -> fmt::Result {
        if operand.is_implicit() {
            f.write_str(if operand.is_def() { "implicit-def " } else { "implicit " })?;
        }
        for (flag, word) in
            [(RegFlags::UNDEF, "undef "), (RegFlags::EARLY_CLOBBER, "early-clobber ")]
        {
            if operand.flags.contains(flag) {
                f.write_str(word)?;
            }
        }
        self.display_reg(operand.reg).fmt(f)?;
        if !operand.subreg.is_whole() {
            write!(f, ".{}", self.target().subreg_name(operand.subreg))?;
        }
        Ok(())
    }
}
