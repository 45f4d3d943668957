//! What the machine demands of each instruction, whatever the values: operand classes, ties,
//! early-clobbers, fixed and reserved registers, copies that can be encoded, attachments, and the
//! size of spill slots.
//!
//! A rule that the earlier function already breaks in the same way is not held against the later.

use std::ops::ControlFlow;

use ralab_mir::{Block, Function, Inst, InstData, Operand, Reg, RegFlags, RegOperand, Stage};
use ralab_target::{Class, Opcode, OpcodeData, OpcodeFlags, PReg, SubReg, Target, Unit};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Diagnosis;
use crate::program::{Home, Op, Program, is_liveness_note};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Breach {
    Class { at: usize, class: Class },
    Tie { input: usize, result: usize },
    EarlyClobber { result: usize, input: usize },
    SharedResult { first: usize, second: usize },
    Reserved { at: usize },
    Copy { to: PReg, from: PReg },
}

/// The first rule that `blocks` of the later function break.
pub fn first_breach(before: &Function, after: &Program<'_>, blocks: &[Block]) -> Option<Diagnosis> {
    let (function, observed) = (after.function, &after.observed);
    let mut rules = Rules::new(function, before, observed);
    let mut excuses = None;
    for &block in blocks {
        for &inst in &function[block].insts {
            let data = &function[inst];
            let found = rules.breaches(data, &mut |breach| {
                let excuses = excuses.get_or_insert_with(|| Excuses::of(before, observed));
                if excuses.cover(data, breach) { CONTINUE } else { ControlFlow::Break(breach) }
            });
            if let ControlFlow::Break(breach) = found {
                return Some(Diagnosis::at(function, inst, describe(function, inst, breach)));
            }
        }
    }
    slot_overrun(after).or_else(|| frame_register_breach(before, function))
}

/// A result of a `frame-setup` instruction must stay in its class, whatever the opcode allows. The
/// prologue and epilogue will use that register in code that neither function has yet.
fn frame_register_breach(before: &Function, after: &Function) -> Option<Diagnosis> {
    let target = before.target();
    fn setups(function: &Function) -> impl Iterator<Item = Inst> {
        let marked =
            function.code().map(|it| it.1).filter(|&it| !function[it].modifiers.is_empty());
        marked.filter(|&it| function[function[it].modifiers].contains("frame-setup"))
    }
    setups(before).zip(setups(after)).find_map(|(old, new)| {
        let class = before[before[old].defs().next()?.vreg()?].class;
        let result =
            after[new].defs().next().filter(|_| before[old].opcode == after[new].opcode)?;
        let is_within = match result.reg {
            Reg::Physical(reg) => target.class_has(class, reg),
            Reg::Virtual(vreg) => target.is_subclass(after[vreg].class, class),
        };
        let summary = format!("the frame's code needs this result in {}", target.class_name(class));
        (!is_within).then(|| Diagnosis::at(after, new, summary))
    })
}

/// The first register of a function that is outside its operand's class.
pub fn own_breach(function: &Function) -> Option<Diagnosis> {
    let mut rules = Rules::new(function, function, &[]);
    function.code().find_map(|(_, inst)| {
        let mut report = |breach| match breach {
            Breach::Class { .. } => ControlFlow::Break(breach),
            _ => CONTINUE,
        };
        let breach = rules.breaches(&function[inst], &mut report).break_value()?;
        Some(Diagnosis::at(function, inst, describe(function, inst, breach)))
    })
}

/// A register that an operation of the earlier function has no choice about, such as an argument
/// of a call, and that its counterpart has exchanged for another.
pub fn moved_fixed_register(programs: [&Program<'_>; 2], ops: [Op; 2]) -> Option<Diagnosis> {
    let ([before, after], target) = (programs, programs[0].function.target());
    let data = &before.function[before.operations[ops[0]].inst];
    if data.regs().all(|operand| operand.vreg().is_some()) {
        return None;
    }
    // An instruction of another kind has its operands in other places.
    if before.terms(ops[0]).len() != after.terms(ops[1]).len() {
        return None;
    }
    let (signature, asked) = (target.opcode(data.opcode), assembly_classes(target, data));
    (0..before.terms(ops[0]).len()).find_map(|term| {
        let (at, fixed) = before.register(ops[0], term)?;
        let is_open = fixed.vreg().is_some()
            || fixed.flags.contains(RegFlags::RENAMABLE)
            || !fixed.is_implicit() && class_of_operand(signature, &asked, at).is_some();
        let (_, found) =
            after.register(ops[1], term).filter(|it| !is_open && it.1.reg != fixed.reg)?;
        let (fixed, found) =
            (before.function.display_reg(fixed.reg), after.function.display_reg(found.reg));
        let summary = format!("{found} stands where the register must be {fixed}");
        Some(Diagnosis::at(after.function, after.operations[ops[1]].inst, summary))
    })
}

/// An attachment of an operation of the earlier function that its counterpart lacks. Those for
/// debug information may go; the others make code, as `cfi-type` makes a check before a call.
pub fn lost_attachment(programs: [&Program<'_>; 2], ops: [Op; 2]) -> Option<Diagnosis> {
    const KEPT: [&str; 7] = [
        "cfi-type",
        "pre-instr-symbol",
        "post-instr-symbol",
        "deactivation-symbol",
        "heap-alloc-marker",
        "pcsections",
        "mmra",
    ];
    let insts = [0, 1].map(|side| programs[side].operations[ops[side]].inst);
    if programs[0].function[insts[0]].attachments.is_empty() {
        return None;
    }
    let attachments = |side: usize| {
        let function = programs[side].function;
        let all = function[function[insts[side]].attachments].split(", ");
        // Llc renumbers metadata, so only its presence counts.
        all.filter_map(|it| it.split_once(' ')).map(|(key, value)| (key, value.split('!').next()))
    };
    let (key, _) =
        attachments(0).find(|it| KEPT.contains(&it.0) && attachments(1).all(|own| own != *it))?;
    let summary = format!("the `{key}` that the earlier function has here is lost or changed");
    Some(Diagnosis::at(programs[1].function, insts[1], summary))
}

fn class_of_operand(signature: &OpcodeData, asked: &[Option<Class>], at: usize) -> Option<Class> {
    signature.operands.get(at).and_then(|info| info.class).or_else(|| *asked.get(at)?)
}

const CONTINUE: ControlFlow<Breach> = ControlFlow::Continue(());

struct Excuses {
    breaches: FxHashSet<(Opcode, Breach)>,
    ties_are_open: bool,
}

impl Excuses {
    fn of(before: &Function, observed: &[Unit]) -> Excuses {
        let mut rules = Rules::new(before, before, observed);
        let mut breaches = FxHashSet::default();
        for (_, inst) in before.code() {
            let _ = rules.breaches(&before[inst], &mut |breach| {
                breaches.insert((before[inst].opcode, breach));
                CONTINUE
            });
        }
        Excuses { breaches, ties_are_open: before.stage() < Stage::Virtual }
    }

    fn cover(&self, data: &InstData, breach: Breach) -> bool {
        match breach {
            Breach::Tie { .. } => self.ties_are_open && data.regs().any(|it| it.vreg().is_some()),
            _ => self.breaches.contains(&(data.opcode, breach)),
        }
    }
}

struct Rules<'a> {
    function: &'a Function,
    before: &'a Function,
    observed: &'a [Unit],
    /// Whether all the parts, at an index, of the registers of a class are in another class.
    parts_fit: FxHashMap<(Class, SubReg, Class), bool>,
}

impl<'a> Rules<'a> {
    fn new(function: &'a Function, before: &'a Function, observed: &'a [Unit]) -> Rules<'a> {
        Rules { function, before, observed, parts_fit: FxHashMap::default() }
    }

    fn breaches(
        &mut self,
        data: &InstData,
        report: &mut impl FnMut(Breach) -> ControlFlow<Breach>,
    ) -> ControlFlow<Breach> {
        let signature = self.function.target().opcode(data.opcode);
        if data.opcode == Opcode::BUNDLE {
            return CONTINUE;
        }
        if let Some((to, from)) = data.as_copy()
            && let (Some(to), Some(from), false) = (to.preg(), from.preg(), from.is_undef())
            && !self.function.target().can_copy(to, from)
        {
            report(Breach::Copy { to, from })?;
        }
        let asked = assembly_classes(self.function.target(), data);
        for (at, operand) in data.indexed_regs() {
            let info = signature.operands.get(at).filter(|_| !operand.is_implicit());
            let info = info.copied().unwrap_or_default();
            let class = class_of_operand(signature, &asked, at);
            if let Some(class) =
                class.filter(|&it| !operand.is_implicit() && !self.fits(operand, it))
            {
                report(Breach::Class { at, class })?;
            }
            if let Some(result) = operand.tied_to.or(info.tied_to).map(usize::from)
                && data.operands[result].as_reg().is_some_and(|it| !it.same_place(operand))
            {
                report(Breach::Tie { input: at, result })?;
            }
            if operand.is_def() && !signature.flags.contains(OpcodeFlags::META) {
                let mut result = *operand;
                result
                    .flags
                    .set(RegFlags::EARLY_CLOBBER, info.early_clobber || result.is_early_clobber());
                self.result_breaches(data, at, &result, report)?;
            }
        }
        CONTINUE
    }

    fn result_breaches(
        &self,
        data: &InstData,
        at: usize,
        result: &RegOperand,
        report: &mut impl FnMut(Breach) -> ControlFlow<Breach>,
    ) -> ControlFlow<Breach> {
        let target = self.function.target();
        if let Some(reg) = result.preg() {
            if target.is_constant(reg) {
                return CONTINUE;
            }
            if self.before.machine.is_reserved(reg)
                && target.units(reg).iter().all(|unit| !self.observed.contains(unit))
                && !result.is_implicit()
            {
                report(Breach::Reserved { at })?;
            }
        }
        for (position, other) in data.indexed_regs().filter(|it| it.0 != at) {
            let breach = if other.is_def() {
                // Two results that the opcode itself names may well overlap.
                let is_chosen =
                    !result.is_implicit() && (position > at || other.is_early_clobber());
                is_chosen.then_some(Breach::SharedResult { first: at, second: position })
            } else {
                let is_tied = other.tied_to.map(usize::from) == Some(at);
                let is_placed = other.is_read() || other.preg().is_some();
                // On a GPU the proof sees whether the overlap destroys a value.
                (result.is_early_clobber() && !is_tied && is_placed && target.gpu().is_none())
                    .then_some(Breach::EarlyClobber { result: at, input: position })
            };
            if let Some(breach) = breach
                && (!other.is_implicit() || other.is_early_clobber() || !other.is_def())
                && self.overlap(result, other)
                && !is_liveness_note(self.function, data, position)
            {
                report(breach)?;
            }
        }
        CONTINUE
    }

    fn overlap(&self, result: &RegOperand, other: &RegOperand) -> bool {
        match (result.reg, other.reg) {
            (Reg::Physical(a), Reg::Physical(b)) => self.function.target().overlap(a, b),
            (a, b) => {
                a == b && self.function.written_lanes(result).overlaps(self.function.lanes(other))
            }
        }
    }

    fn fits(&mut self, operand: &RegOperand, wanted: Class) -> bool {
        let target = self.function.target();
        let class = match operand.reg {
            Reg::Physical(reg) => return target.class_has(wanted, reg),
            Reg::Virtual(vreg) => self.function[vreg].class,
        };
        operand.subreg.is_whole() && class == wanted
            || *self.parts_fit.entry((class, operand.subreg, wanted)).or_insert_with(|| {
                let registers = target.class(class).registers.iter();
                let mut parts = registers.map(|&it| target.subregister(class, it, operand.subreg));
                // Two registers may have the same units, as RISC-V's `$v8m2` and `$v8_v9` do, and
                // a part is found by its units.
                let has_twin = |part| {
                    let mut members = target.class(wanted).registers.iter();
                    !operand.subreg.is_whole()
                        && members.any(|&it| target.units(it) == target.units(part))
                };
                parts
                    .all(|part| part.is_some_and(|it| target.class_has(wanted, it) || has_twin(it)))
            })
    }
}

/// The class that inline assembly asks of each operand. After the text and its properties come
/// groups of operands, each led by an `InlineAsm::Flag`.
fn assembly_classes(target: &Target, data: &InstData) -> Vec<Option<Class>> {
    if ![Opcode::INLINEASM, Opcode::INLINEASM_BR].contains(&data.opcode) {
        return Vec::new();
    }
    let mut classes = vec![None; 2];
    while let Some(&Operand::Imm(flag)) = data.operands.get(classes.len()) {
        let (is_register, is_tied) = ((1..=3).contains(&(flag & 7)), flag >> 31 & 1 != 0);
        let (count, number) = ((flag >> 3 & 0x1fff) as usize, (flag >> 16 & 0x3fff) as usize);
        let class = number.checked_sub(1).filter(|_| is_register && !is_tied);
        classes.push(None);
        classes.extend(std::iter::repeat_n(class.and_then(|it| target.classes().nth(it)), count));
    }
    classes
}

fn describe(function: &Function, inst: Inst, breach: Breach) -> String {
    let name = |at: usize| {
        let operand = function[inst].operands[at].as_reg().expect("rules are about registers");
        function.display_operand(Operand::Reg(RegOperand::read(operand.reg).at(operand.subreg)))
    };
    match breach {
        Breach::Class { at, class } => {
            let class = function.target().class_name(class);
            format!("{} is not in the class {class}, which operand {at} needs", name(at))
        }
        Breach::Tie { input, result } => {
            format!(
                "the input {} is tied to the result {}, but they differ",
                name(input),
                name(result)
            )
        }
        Breach::EarlyClobber { result, input } => {
            format!("the early-clobber result {} overlaps the input {}", name(result), name(input))
        }
        Breach::SharedResult { first, second } => {
            format!("the results {} and {} overlap", name(first), name(second))
        }
        Breach::Reserved { at } => format!("the reserved register {} is written", name(at)),
        Breach::Copy { .. } => format!("the machine cannot copy {} to {}", name(1), name(0)),
    }
}

/// A store that runs past the end of its slot, into whatever lies next in the frame.
fn slot_overrun(program: &Program<'_>) -> Option<Diagnosis> {
    let function = program.function;
    program.steps.iter().take_while(|_| !function.stack.is_empty()).find_map(|step| {
        let Home::Slot { slot, offset, bits } =
            program.places.home(program.writes(step).last()?.to)
        else {
            return None;
        };
        let (end, slot) = (u64::from(offset + bits).div_ceil(8), &function[slot]);
        let summary = || {
            format!("{end} bytes are stored in %stack.{}, which has {}", slot.number, slot.bytes)
        };
        step.inst.filter(|_| end > slot.bytes).map(|inst| Diagnosis::at(function, inst, summary()))
    })
}
