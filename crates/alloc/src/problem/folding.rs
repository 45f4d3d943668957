//! The ways in which an instruction can do without a register for a value.

use ralab_cost::{CostModel, Price};
use ralab_mir::{Function, Inst, InstData, Reg, RegOperand, VReg};
use ralab_target::{Class, Fold, Lanes, Opcode, OpcodeFlags, SpillForm, SubReg};
use smallvec::{SmallVec, smallvec};

use super::values::round_up;
use super::{FixedRegs, Occurrence};
use crate::Options;

/// What becomes of an occurrence whose value has no register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Folding {
    /// It must be given one.
    None,
    /// The instruction takes its memory form, the given one of its opcode's folds. Only one value
    /// of an instruction can do this.
    Memory(u8),
    /// A stack map records its slot. Any number of values of an instruction can do this.
    StackMap,
    /// The copy becomes a spill or reload in the form of this class.
    Copy(Class),
    /// The copy becomes the value's definition.
    Remat,
    /// The definition is dropped: the value is rematerialised elsewhere, or is undefined.
    DeadDef,
}

/// The one definition of a value, which can be repeated anywhere.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Remat {
    pub def: Inst,
    pub price: Price,
}

/// Lanes of a value that are spilled together, to a slot of their own.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    pub lanes: Lanes,
    pub index: SubReg,
    pub form: Option<&'static SpillForm>,
}

impl Part {
    /// Divides a value so that every occurrence reads and writes whole parts, and every part has
    /// a spill form if that can be had.
    pub fn all_of(
        function: &Function,
        vreg: VReg,
        occurrences: &[Occurrence],
    ) -> SmallVec<[Part; 4]> {
        let (target, class) = (function.target(), function[vreg].class);
        let part = |lanes| {
            let index = target.subreg_of(class, lanes)?;
            let form_of = |class| function.machine.spill_form(class);
            // Some parts have no class but one that also holds reserved registers.
            let in_bank = || {
                let element = target.bank(target.class(class).bank?).class;
                Some(element)
                    .filter(|&it| !index.is_whole() && target.lanes(it).len() == lanes.len())
            };
            let form =
                target.part_class(class, index).and_then(form_of).or_else(|| form_of(in_bank()?));
            Some(Part { lanes, index, form })
        };
        let whole = part(target.lanes(class)).expect("every class has a whole");
        if target.elements(class).len() == 1 {
            return smallvec![whole];
        }
        let mut groups: SmallVec<[Lanes; 4]> = smallvec![whole.lanes];
        // Where that costs no instruction, slots of one size can all be shared.
        let by_register = target.gpu().zip(target.class(class).bank);
        let by_register = by_register.is_some_and(|(gpu, bank)| gpu.spills_by_register(bank));
        if by_register && occurrences.iter().any(|it| !it.writes.is_empty()) {
            groups = target.elements(class).into();
        }
        for lanes in occurrences.iter().flat_map(|it| [it.reads, it.writes]) {
            let halves = groups.iter().flat_map(|&group| [group & lanes, group - lanes]);
            groups = halves.filter(|group| !group.is_empty()).collect();
        }
        let mut parts = SmallVec::new();
        for group in groups {
            match part(group).filter(|part| part.form.is_some()) {
                Some(part) => parts.push(part),
                None => {
                    let elements = target.elements(class).iter().filter(|it| it.overlaps(group));
                    let Some(elements) = elements.map(|&it| part(it)).collect::<Option<Vec<_>>>()
                    else {
                        return smallvec![whole];
                    };
                    parts.extend(elements);
                }
            }
        }
        parts
    }
}

/// Sets the folding of each occurrence of a value, and tells whether it can be rematerialised.
pub(super) fn find(
    function: &Function,
    options: &Options,
    model: &dyn CostModel,
    fixed: &FixedRegs,
    vreg: VReg,
    occurrences: &mut [Occurrence],
) -> Option<Remat> {
    if occurrences.is_empty() {
        return None;
    }
    // A stack map may record more constants than there are registers, so they need slots.
    let is_recorded = |it: &Occurrence| function.flags(it.inst).contains(OpcodeFlags::STACK_MAP);
    let remat = find_remat(function, model, fixed, vreg, occurrences)
        .filter(|_| !occurrences.iter().any(is_recorded));
    // An undefined value has nothing to spill, so it is "rematerialised" even if that is off.
    let remat = remat.filter(|remat| options.rematerialise || remat.price == Price::FREE);
    let parts = Part::all_of(function, vreg, occurrences);
    for occurrence in occurrences {
        let data = &function[occurrence.inst];
        // An instruction that shares its occurrence cannot be changed alone. No code fits between
        // terminators, so each of them is taken to share one.
        let flags = function.flags(occurrence.inst);
        let is_alone = !occurrence.is_shared && !flags.contains(OpcodeFlags::TERMINATOR);
        // No spill form or definition is known to suit the class that such a partner ends in.
        let has_later_partner = matches!(occurrence.copied_with(), Some(Reg::Virtual(other))
            if !options.allocates(function[other].class));
        let folding = match remat {
            _ if !is_alone || has_later_partner => None,
            Some(remat) if remat.def == occurrence.inst => Some(Folding::DeadDef),
            Some(remat) => remat_at_copy(function, data, remat),
            None if data.opcode == Opcode::IMPLICIT_DEF && occurrence.reads.is_empty() => {
                Some(Folding::DeadDef)
            }
            None if data.opcode == Opcode::COPY => spill_at_copy(function, data, vreg, &parts),
            // This is not for `Options::fold` to forbid, since the operands may not fit otherwise.
            None if flags.contains(OpcodeFlags::STACK_MAP) => {
                record_slot(function, vreg, occurrence, &parts)
            }
            None if options.fold => fold(function, fixed, data, vreg, occurrence, &parts),
            None => None,
        };
        occurrence.folding = folding.unwrap_or(Folding::None);
    }
    remat
}

fn find_remat(
    function: &Function,
    model: &dyn CostModel,
    fixed: &FixedRegs,
    vreg: VReg,
    occurrences: &[Occurrence],
) -> Option<Remat> {
    let target = function.target();
    let mut writes = occurrences.iter().filter(|it| !it.writes.is_empty());
    let (write, None) = (writes.next()?, writes.next()) else { return None };
    let (def, data) = (write.inst, &function[write.inst]);
    if write.is_shared || function.is_annotated(def) {
        return None;
    }
    let is_constant = |input: RegOperand| input.preg().is_some_and(|reg| target.is_constant(reg));
    let price = match data.opcode {
        Opcode::IMPLICIT_DEF | Opcode::INIT_UNDEF => Price::FREE,
        Opcode::COPY if data.as_copy().is_some_and(|copy| is_constant(copy.1)) => {
            model.class(function[vreg].class).copy
        }
        _ if !function.is_rematerialisable(def) => return None,
        _ => model.remat(function, def),
    };
    let is_repeatable = |(at, operand): (usize, &RegOperand)| match operand.reg {
        Reg::Virtual(other) => other == vreg && at == 0,
        Reg::Physical(_) if !operand.is_def() => true,
        // A clobber of the flags, where a form without it exists.
        Reg::Physical(reg) => {
            let is_dead = !fixed.is_live(reg, write.span.end) && !function.machine.is_reserved(reg);
            is_dead && target.quiet_form(data.opcode).is_some()
        }
    };
    let class = function[vreg].class;
    let is_one_part =
        target.elements(class).len() == 1 || function.machine.spill_form(class).is_some();
    let is_whole = write.writes == target.lanes(class) && write.reads.is_empty() && is_one_part;
    (is_whole && data.indexed_regs().all(is_repeatable)).then_some(Remat { def, price })
}

/// Whether every register that an operand can become is in a class.
fn fits(function: &Function, operand: &RegOperand, class: Class) -> bool {
    let target = function.target();
    match operand.reg {
        Reg::Physical(reg) => target.class_has(class, reg),
        Reg::Virtual(_) => {
            function.operand_class(operand).is_some_and(|it| target.is_subclass(it, class))
        }
    }
}

fn remat_at_copy(function: &Function, copy: &InstData, remat: Remat) -> Option<Folding> {
    let (to, from) = copy.as_copy().filter(|_| copy.operands.len() == 2)?;
    let def = &function[remat.def];
    let result = def.operands[0].as_reg()?;
    let accepted = function.target().opcode(def.opcode).operands.first().and_then(|it| it.class);
    let class = match from.subreg == result.subreg {
        true => accepted.or_else(|| function.operand_class(&from))?,
        false if from.subreg.is_whole() => function[from.vreg()?].class,
        false => return None,
    };
    let is_plain = to.preg().is_none_or(|reg| !function.machine.is_reserved(reg));
    (is_plain && fits(function, &to, class)).then_some(Folding::Remat)
}

/// The form of the part that starts with these lanes. Memory is little-endian, so a narrower
/// load from the same address gives them.
fn part_starting_with(parts: &[Part], lanes: Lanes) -> Option<(Lanes, &'static SpillForm)> {
    let part = parts.iter().find(|part| part.lanes.contains(lanes))?;
    Some((part.lanes, part.form?))
        .filter(|_| part.lanes.extract(lanes) == Lanes::first(lanes.len()))
}

/// A copy from a value becomes a reload. A copy to it becomes a spill only from a physical
/// register, so that no copy has memory on both sides.
fn spill_at_copy(
    function: &Function,
    copy: &InstData,
    vreg: VReg,
    parts: &[Part],
) -> Option<Folding> {
    let (target, machine) = (function.target(), function.machine);
    let (to, from) =
        copy.as_copy().filter(|(to, from)| to.reg != from.reg && copy.operands.len() == 2)?;
    let is_spill = to.vreg() == Some(vreg);
    let (own, other) = if is_spill { (to, from) } else { (from, to) };
    let lanes = function.lanes(&own);
    let (part, slot) = part_starting_with(parts, lanes)?;
    // A narrow store would leave the rest of the slot out of date.
    if is_spill && (lanes != part || other.preg().is_none() || !other.is_read()) {
        return None;
    }
    // Not every reserved register can be stored or loaded, but the zero register can be stored.
    if other
        .preg()
        .is_some_and(|reg| machine.is_reserved(reg) && !(is_spill && target.is_constant(reg)))
    {
        return None;
    }
    let own_class = function.operand_class(&own).map(|it| target.class(it).inflates_to);
    let classes = [own_class, function.operand_class(&other)];
    let suits = |&class: &Class| {
        machine.spill_form(class).is_some_and(|form| {
            let is_sized =
                if is_spill { form.bytes == slot.bytes } else { form.bytes <= slot.bytes };
            let is_alike = form.align <= slot.align && form.stack_id == slot.stack_id;
            let is_accepted = other.preg().is_none()
                || form.needs_class.is_none_or(|it| fits(function, &other, it));
            is_sized && is_alike && is_accepted && target.lanes(class).len() == lanes.len()
        }) && fits(function, &other, class)
    };
    classes.into_iter().flatten().find(suits).map(Folding::Copy)
}

/// The operands that make up an occurrence, with their positions.
fn operands_of<'a>(
    data: &'a InstData,
    vreg: VReg,
    occurrence: &'a Occurrence,
) -> impl Iterator<Item = (usize, &'a RegOperand)> + Clone {
    data.indexed_regs().filter(move |(_, operand)| {
        let lanes = if operand.is_def() { occurrence.writes } else { occurrence.reads };
        operand.vreg() == Some(vreg) && (!lanes.is_empty() || operand.tied_to.is_some())
    })
}

/// A stack map can record a slot unless the value is also an argument or a result of the call.
fn record_slot(
    function: &Function,
    vreg: VReg,
    occurrence: &Occurrence,
    parts: &[Part],
) -> Option<Folding> {
    let recorded = function.recorded_operands(occurrence.inst)?;
    let own = operands_of(&function[occurrence.inst], vreg, occurrence);
    let can_be_in_memory = |(at, operand): (usize, &RegOperand)| {
        let lanes = function.lanes(operand);
        // A slot of scalable size has no offset that could be recorded.
        let has_slot = |part: &&Part| part.form.is_some_and(|form| form.stack_id.is_none());
        let mut homes = parts.iter().filter(has_slot);
        if operand.is_def() {
            let is_tied = own.clone().any(|(_, input)| input.tied_to == Some(at as u16));
            is_tied && homes.any(|part| part.lanes == lanes)
        } else {
            recorded.contains(&at) && homes.any(|part| part.lanes.contains(lanes))
        }
    };
    own.clone().all(can_be_in_memory).then_some(Folding::StackMap)
}

fn fold(
    function: &Function,
    fixed: &FixedRegs,
    data: &InstData,
    vreg: VReg,
    occurrence: &Occurrence,
    parts: &[Part],
) -> Option<Folding> {
    let target = function.target();
    let folds = target.folds(data.opcode);
    // An instruction has room for one slot, and an earlier round may have taken it.
    if folds.is_empty() || data.slot_access.is_some() {
        return None;
    }
    // The check of a call's type reads the callee's address from a register.
    if !data.attachments.is_empty() && function[data.attachments].contains("cfi-type") {
        return None;
    }
    let own = operands_of(data, vreg, occurrence);
    let lanes = function.lanes(own.clone().next()?.1);
    let (part, slot) = part_starting_with(parts, lanes)?;
    let is_uniform = own.clone().all(|(_, operand)| function.lanes(operand) == lanes);
    let is_covered = occurrence.writes.is_empty() || lanes == part;
    let suits = |fold: &Fold| {
        // A narrow load reads the low lanes. A store must fill the slot.
        let is_sized = if occurrence.writes.is_empty() {
            fold.bytes <= slot.bytes
        } else {
            fold.bytes == slot.bytes
        };
        // Some memory forms are not marked as stores, so that any pass may drop or move them.
        let folded = target.opcode(fold.template.opcode);
        let is_marked = occurrence.writes.is_empty() || folded.flags.contains(OpcodeFlags::STORE);
        // A store of zero does not set the flags as the idiom for zero does.
        let keeps_results = target.opcode(data.opcode).implicit_defs.iter().all(|&reg| {
            folded.implicit_defs.contains(&reg) || !fixed.is_live(reg, occurrence.span.end)
        });
        is_sized
            && keeps_results
            && is_marked
            && fold.align <= slot.align
            && fold.operands.iter().copied().eq(own.clone().map(|it| it.0))
    };
    let is_scalar =
        round_up(target, function[vreg].class, lanes) == target.lanes(function[vreg].class);
    // A move between banks folds into a plain spill or reload, and could not be told from one.
    let bank =
        |operand: &RegOperand| function.operand_class(operand).map(|it| target.class(it).bank);
    let is_crossing = |fold: &Fold| {
        let mut others = data
            .regs()
            .filter(|&other| bank(other) != own.clone().next().and_then(|it| bank(it.1)));
        others.any(|other| {
            let form = function.operand_class(other).and_then(|it| function.machine.spill_form(it));
            form.is_some_and(|it| [it.load.opcode, it.store.opcode].contains(&fold.template.opcode))
        })
    };
    let found = folds
        .iter()
        .position(|fold| suits(fold) && !is_crossing(fold))
        .filter(|_| is_uniform && is_covered && is_scalar)?;
    Some(Folding::Memory(found as u8))
}
