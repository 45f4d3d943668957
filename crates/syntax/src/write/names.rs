//! Which virtual registers a function's text will have, and how each is spelled.

use ralab_mir::{Function, Reg, SecondaryMap, Symbol, VReg};
use ralab_target::Opcode;
use rustc_hash::FxHashSet;

use super::Writer;

pub struct Names {
    pub usage: SecondaryMap<VReg, Usage>,
    pub has_vregs: bool,
    pub has_phis: bool,
    /// Whether each register is written once at most, and whole.
    pub is_ssa: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// Whether the code names it. A debug instruction does not keep a register alive.
    pub in_code: bool,
    pub is_written: bool,
    /// Its name, unless an earlier register has the same.
    pub name: Option<Symbol>,
}

impl Names {
    pub fn of(function: &Function) -> Names {
        let mut usage = SecondaryMap::<VReg, Usage>::new();
        usage.resize(function.vregs.len());
        let mut names = Names { usage, has_vregs: false, has_phis: false, is_ssa: true };
        for (_, inst) in function.code() {
            names.has_phis |= function[inst].opcode == Opcode::PHI;
            for operand in function[inst].regs() {
                let Some(vreg) = operand.vreg() else { continue };
                let usage = &mut names.usage[vreg];
                names.is_ssa &= !operand.is_def() || !usage.is_written && operand.subreg.is_whole();
                names.has_vregs = true;
                usage.in_code = true;
                usage.is_written |= operand.is_def();
            }
        }
        let mut taken = FxHashSet::default();
        for (vreg, usage) in names.usage.iter_mut().filter(|(_, usage)| usage.in_code) {
            usage.name = function[vreg].name.filter(|&name| taken.insert(name));
        }
        names
    }

    /// Whether the text can refer to the register.
    pub fn has(&self, reg: Reg) -> bool {
        match reg {
            Reg::Virtual(vreg) => self.usage[vreg].in_code,
            Reg::Physical(_) => true,
        }
    }
}

impl Writer<'_> {
    pub(super) fn reg(&mut self, reg: impl Into<Reg>) -> &mut Self {
        let (function, target) = (self.function, self.target);
        match reg.into() {
            Reg::Physical(preg) => self.put("$").put(target.register_name(preg)),
            Reg::Virtual(vreg) => match self.names.usage[vreg].name {
                Some(name) => self.put("%").put(&function[name]),
                None => self.put("%").put_number(vreg.as_u32()),
            },
        }
    }
}
