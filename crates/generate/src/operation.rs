//! An opcode's signature, as a recipe for an instruction.

use ralab_target::{Class, Opcode, OpcodeData, OpcodeFlags, OperandInfo, PReg};
use smallvec::SmallVec;

use crate::classes::Classes;

/// What goes in one explicit operand.
#[derive(Clone, Copy)]
pub enum Slot {
    /// A register of class `wanted`; a new one gets class `home`.
    Register { wanted: Class, home: Class },
    /// The register of this result.
    Tied(usize),
    /// `$noreg`, for an optional register such as a segment or a predicate.
    Absent,
    /// Anything but a register.
    Immediate,
}

/// An opcode whose operands the generator can supply.
#[derive(Clone)]
pub struct Operation {
    pub opcode: Opcode,
    pub data: &'static OpcodeData,
    pub slots: SmallVec<[Slot; 4]>,
    /// Allocatable registers that it reads implicitly, each with a class to copy from.
    pub fixed_inputs: Vec<(PReg, Class)>,
    /// The condition register that it reads, which another instruction must set.
    pub condition: Option<PReg>,
}

impl Operation {
    /// The recipe for an opcode, if its operands can be supplied and fit in the registers.
    pub fn of(opcode: Opcode, classes: &Classes) -> Option<Operation> {
        let data = classes.target.opcode(opcode);
        let slots = data.operands.iter().map(|info| slot(info, classes)).collect::<Option<_>>()?;
        let mut this = Operation { opcode, data, slots, fixed_inputs: Vec::new(), condition: None };
        let is_tracked =
            |&&reg: &&PReg| !classes.machine.is_reserved(reg) && !classes.target.is_constant(reg);
        for &reg in data.implicit_uses.iter().filter(is_tracked) {
            if this.fixed_inputs.iter().any(|&(other, _)| classes.target.overlap(reg, other)) {
                return None;
            }
            match classes.holder(reg) {
                Some(class) => this.fixed_inputs.push((reg, class)),
                None if this.condition.is_none() => this.condition = Some(reg),
                None => return None,
            }
        }
        let is_sound = (0..data.defs).all(|at| this.home(at).is_some())
            && this.fixed_inputs.len() <= 2
            && this.fits(classes, None);
        is_sound.then_some(this)
    }

    /// Whether its opcode has any of these flags.
    pub fn has(&self, flags: OpcodeFlags) -> bool {
        self.data.flags.intersects(flags)
    }

    /// The class of a new register for an operand.
    pub fn home(&self, at: usize) -> Option<Class> {
        if let Slot::Register { home, .. } = *self.slots.get(at)? { Some(home) } else { None }
    }

    /// The register inputs that are not tied, with their positions.
    pub fn inputs(&self) -> impl Iterator<Item = (usize, Class)> + '_ {
        (self.data.defs..self.slots.len()).filter_map(|at| Some((at, self.home(at)?)))
    }

    /// Whether an input is tied to this result.
    pub fn ties(&self, result: usize) -> bool {
        self.slots.iter().any(|slot| matches!(slot, Slot::Tied(to) if *to == result))
    }

    /// Whether it needs nothing set up in physical registers.
    pub fn stands_alone(&self) -> bool {
        self.condition.is_none() && self.fixed_inputs.is_empty()
    }

    /// Whether it reads no register that is tracked.
    pub fn has_no_inputs(&self) -> bool {
        let is_tied = (0..self.data.defs).any(|at| self.ties(at));
        self.stands_alone() && !is_tied && self.inputs().next().is_none()
    }

    /// Whether its operands fit in the registers, with one of them of another class if given.
    pub fn fits(&self, classes: &Classes, instead: Option<(usize, Class)>) -> bool {
        let class_at = |at| instead.filter(|it| it.0 == at).map(|it| it.1).or(self.home(at));
        let values: SmallVec<[_; 8]> = (0..self.slots.len()).filter_map(class_at).collect();
        let implicit = self.data.implicit_defs.iter().chain(&self.data.implicit_uses);
        classes.fit_together(&values, &implicit.copied().collect::<SmallVec<[_; 8]>>())
    }
}

fn slot(info: &OperandInfo, classes: &Classes) -> Option<Slot> {
    if let Some(result) = info.tied_to {
        return Some(Slot::Tied(result.into()));
    }
    let Some(wanted) = info.class else { return Some(Slot::Immediate) };
    let data = classes.target.class(wanted);
    let is_special = !data.allocatable || classes.machine.order(wanted).is_empty();
    match classes.home(wanted) {
        Some(home) => Some(Slot::Register { wanted, home }),
        None => (is_special && data.lane_bits.len() == 1).then_some(Slot::Absent),
    }
}
