//! The source modifiers of instructions, as the target declares them.

use ralab_target::{Fixed, Modifier, ModifierSwitches, Switch, Target};

use crate::{Function, Inst, InstData, Operand};

impl InstData {
    /// What is done to the input at a position on its way in.
    pub fn modifier(&self, target: &Target, position: usize) -> Modifier {
        let is_on = |switch: Option<Switch>| {
            switch.is_some_and(|it| match self.operands.get(usize::from(it.operand)) {
                Some(Operand::Imm(value)) => value >> it.bit & 1 != 0,
                _ => false,
            })
        };
        self.switches(target, position).map_or(Modifier::NONE, |it| {
            Modifier::new(it.arithmetic, is_on(it.absolute), is_on(it.negate))
        })
    }

    /// Gives the input at a position another modifier. If it does not take that one, nothing
    /// changes and the answer is false.
    #[must_use]
    pub fn set_modifier(&mut self, target: &Target, position: usize, modifier: Modifier) -> bool {
        let Some(switches) = self.switches(target, position) else {
            return modifier == Modifier::NONE;
        };
        let settings =
            [(switches.absolute, modifier.takes_absolute()), (switches.negate, modifier.negates())];
        let exists =
            |it: Switch| matches!(self.operands.get(it.operand as usize), Some(Operand::Imm(_)));
        if modifier.arithmetic().is_some_and(|arithmetic| arithmetic != switches.arithmetic)
            || settings.iter().any(|&(switch, on)| on && !switch.is_some_and(exists))
        {
            return false;
        }
        for (switch, on) in settings {
            if let Some(Switch { operand, bit }) = switch
                && let Some(Operand::Imm(value)) = self.operands.get_mut(usize::from(operand))
            {
                *value = *value & !(1 << bit) | i64::from(on) << bit;
            }
        }
        true
    }

    fn switches(&self, target: &Target, position: usize) -> Option<ModifierSwitches> {
        target.opcode(self.opcode).operands.get(position)?.modifiers
    }
}

impl Function {
    /// If an instruction is in one of the target's move forms: the position of its source, and all
    /// that is done to it on the way to operand 0. A reserved register is no source, since it may
    /// stand for a literal.
    pub fn as_modified_move(&self, inst: Inst) -> Option<(usize, Modifier)> {
        let (data, target) = (&self[inst], self.target());
        let holds = |&(position, fixed): &(usize, Fixed)| match (data.operands.get(position), fixed)
        {
            (Some(&Operand::Imm(value)), Fixed::Immediate(asked)) => value == asked,
            (Some(Operand::Reg(operand)), Fixed::Register(asked)) => operand.preg() == Some(asked),
            _ => false,
        };
        let form = target.move_forms(data.opcode).find(|form| form.fixed.iter().all(holds))?;
        let source = data.operands.get(form.source)?.as_reg()?;
        if source.preg().is_some_and(|reg| self.machine.is_reserved(reg)) {
            return None;
        }
        Some((form.source, data.modifier(target, form.source).then(form.modifier)?))
    }
}
