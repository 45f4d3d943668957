//! Giving each register the largest class that its instructions allow.

use cranelift_entity::PrimaryMap;
use ralab_mir::{Function, InstData, RegOperand, VReg};
use ralab_target::{Class, Opcode, Target};

pub(super) fn inflate(function: &mut Function) {
    let target = function.target();
    // None once the register is known to keep its class.
    let largest = |class| Some(target.class(class).inflates_to).filter(|&it| it != class);
    let mut classes: PrimaryMap<VReg, _> =
        function.vregs.values().map(|it| largest(it.class)).collect();
    for (_, inst) in function.code() {
        for (at, operand) in function[inst].indexed_regs() {
            let Some(vreg) = operand.vreg() else { continue };
            classes[vreg] =
                classes[vreg].and_then(|it| constrain(target, it, &function[inst], at, operand));
        }
    }
    for (vreg, class) in classes {
        let (old, machine) = (function[vreg].class, function.machine);
        // The register must stay what it is in size and bank, and gain choices within the budget.
        let is_gain = |&new: &Class| {
            target.is_subclass(old, new)
                && target.lanes(new) == target.lanes(old)
                && target.class(new).bank == target.class(old).bank
                && target.class(new).moves == target.class(old).moves
                && machine.order(new).len() > machine.order(old).len()
        };
        function[vreg].class = class.filter(is_gain).unwrap_or(old);
    }
}

/// What one operand leaves of a class. `None` also where its demands are not known.
fn constrain(
    target: &Target,
    class: Class,
    data: &InstData,
    at: usize,
    operand: &RegOperand,
) -> Option<Class> {
    match target.opcode(data.opcode).operands.get(at).and_then(|it| it.class) {
        Some(wanted) => target.matching_subclass(class, operand.subreg, wanted),
        None if matches!(data.opcode, Opcode::COPY | Opcode::IMPLICIT_DEF) => {
            target.subclass_with(class, operand.subreg)
        }
        None => None,
    }
}
