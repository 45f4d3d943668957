//! Each instruction as a list of accesses to virtual registers, and the copies among them.

use std::ops::Range;

use cranelift_entity::entity_impl;
use ralab_live::{Frequencies, SlotIndex};
use ralab_mir::{Block, Function, Inst, InstData, Operand, Reg, RegFlags, RegOperand, VReg};
use ralab_target::{Commute, Lanes, Opcode};

use super::{Code, Content, step_slot};
use crate::scan;

/// A copy. It names the same one until the next [`Joiner::commit`](crate::Joiner::commit).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CopyId(u32);
entity_impl!(CopyId, "copy");

/// A `COPY`, or a `SUBREG_TO_REG` seen as a copy into a subregister.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CopyData {
    /// The instruction.
    pub inst: Inst,
    /// Its block.
    pub block: Block,
    /// Its position.
    pub slot: SlotIndex,
    /// What it writes.
    pub destination: RegOperand,
    /// What it reads.
    pub source: RegOperand,
    /// What it could read instead, if the instruction whose tie it feeds were commuted.
    pub alternative: Option<RegOperand>,
    /// The machine moves that it expands to, times its block's frequency.
    pub weight: f64,
    /// The lanes of the destination's register that get a lane of the source.
    pub(crate) to: Lanes,
    /// The lanes of the source's register that they get.
    pub(crate) from: Lanes,
    /// Whether it is a `SUBREG_TO_REG`, which writes the whole register.
    pub(crate) widens: bool,
}

impl CopyData {
    /// The step that has its accesses: the next one, if it is part of that.
    pub(crate) fn accesses_at(&self) -> SlotIndex {
        let steps = u32::from(self.alternative.is_some());
        SlotIndex::from_bits(self.slot.bits() + steps * SlotIndex::SPACING)
    }

    /// Whether both ends are virtual registers.
    pub fn is_virtual(&self) -> bool {
        self.destination.vreg().is_some() && self.source.vreg().is_some()
    }
}

/// An instruction, a bundle or the start of a block.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub inst: Option<Inst>,
    pub role: Role,
    /// Whether anything depends on it.
    pub is_needed: bool,
    first_access: u32,
    end_access: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// Stays, whatever becomes of its results.
    Plain,
    /// Computes one result from nothing, and may go if that is dead.
    Constant,
    /// An `IMPLICIT_DEF`.
    Undefine,
    Copy(CopyId),
    /// A copy with an alternative. The next step reads both sources in its place.
    Tie(CopyId),
}

/// All the reads, or all the writes, of one register by one step. Reads come first.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub vreg: VReg,
    pub is_def: bool,
    pub is_early: bool,
    /// For a write: whether the lanes that it does not write lose their values.
    pub forgets: bool,
    /// The lanes that the operands name.
    pub named: Lanes,
    /// For a write: `named` and the lanes that are zeroed with them.
    pub written: Lanes,
    /// The register's lanes that are needed after the access.
    pub needed_after: Lanes,
    /// What the register holds before a read, or after a write.
    pub content: Content,
}

impl Step {
    pub fn accesses(&self) -> Range<usize> {
        self.first_access as usize..self.end_access as usize
    }
}

impl Access {
    /// The lanes whose old values end at this write.
    pub fn ended(&self) -> Lanes {
        if self.forgets { Lanes(u64::MAX) } else { self.written }
    }
}

pub(super) fn list(function: &Function, frequencies: &Frequencies, commute: bool) -> Code {
    let mut lister = Lister { function, commute, code: Code::default() };
    lister.code.steps.reserve(function.insts.len() + function.layout.len());
    lister.code.accesses.reserve(2 * function.insts.len());
    for &block in &function.layout {
        lister.push(None, Role::Plain, std::iter::empty());
        let mut position = 0;
        for bundle in function[block].insts.chunk_by(|_, &next| function[next].bundled) {
            match *bundle {
                [inst] => lister.instruction(block, position, inst, frequencies.block(block)),
                _ => {
                    let operands = bundle.iter().flat_map(|&inst| function[inst].regs().copied());
                    lister.push(Some(bundle[0]), Role::Plain, operands);
                }
            }
            position += bundle.len();
        }
    }
    lister.code
}

struct Lister<'a> {
    function: &'a Function,
    commute: bool,
    code: Code,
}

impl Lister<'_> {
    fn instruction(&mut self, block: Block, position: usize, inst: Inst, frequency: f64) {
        let (function, data) = (self.function, &self.function[inst]);
        let role = if let Some((destination, source)) = copy_operands(data) {
            let (to, from) = (function.lanes(&destination), function.lanes(&source));
            let moved = Lanes::first(to.len().min(from.len()));
            Role::Copy(self.code.copies.push(CopyData {
                inst,
                block,
                slot: step_slot(self.code.steps.len()),
                destination,
                source,
                alternative: None,
                weight: frequency * f64::from(function.moves(&destination, &source)),
                to: to.deposit(moved),
                from: from.deposit(moved),
                widens: data.opcode == Opcode::SUBREG_TO_REG,
            }))
        } else if let Some(source) = self.absorb_tie(data) {
            let swap = |it: &RegOperand| if it.tied_to.is_some() { source } else { *it };
            return self.push(Some(inst), Role::Plain, data.regs().map(swap));
        } else if !scan::is_removable(function, block, position) {
            Role::Plain
        } else if data.opcode == Opcode::IMPLICIT_DEF {
            Role::Undefine
        } else if data.reads().all(|it| it.vreg().is_none()) {
            Role::Constant
        } else {
            Role::Plain
        };
        self.push(Some(inst), role, data.regs().copied());
    }

    /// If the last step is a copy that feeds this instruction's tie, and the other input could
    /// take its place, makes it part of this instruction and returns its source.
    fn absorb_tie(&mut self, data: &InstData) -> Option<RegOperand> {
        let last = self.code.steps.last_mut().filter(|_| self.commute)?;
        let Role::Copy(id) = last.role else { return None };
        let copy = &mut self.code.copies[id];
        copy.alternative = Some(commuted_tie(self.function, copy, data)?.1);
        (last.role, last.end_access) = (Role::Tie(id), last.first_access);
        self.code.accesses.truncate(last.first_access as usize);
        Some(copy.source)
    }

    fn push(
        &mut self,
        inst: Option<Inst>,
        role: Role,
        operands: impl Iterator<Item = RegOperand> + Clone,
    ) {
        let first = self.code.accesses.len();
        let is_outer_read =
            |it: &RegOperand| it.is_read() && !it.flags.contains(RegFlags::INTERNAL);
        operands.clone().filter(is_outer_read).for_each(|it| self.add_access(first, it));
        operands.filter(RegOperand::is_def).for_each(|it| self.add_access(first, it));
        self.count_crowd(first);
        let (first_access, end_access) = (first as u32, self.code.accesses.len() as u32);
        self.code.steps.push(Step { inst, role, is_needed: true, first_access, end_access });
    }

    fn add_access(&mut self, first: usize, operand: RegOperand) {
        let Some(vreg) = operand.vreg() else { return };
        let (is_def, named) = (operand.is_def(), self.function.lanes(&operand));
        let written = if is_def { self.function.written_lanes(&operand) } else { Lanes::NONE };
        let (is_early, forgets) = (operand.is_early_clobber(), is_def && operand.is_undef());
        let accesses = &mut self.code.accesses;
        match accesses[first..].iter_mut().find(|it| it.vreg == vreg && it.is_def == is_def) {
            Some(access) => {
                access.named |= named;
                access.written |= written;
                access.is_early |= is_early;
                access.forgets |= forgets;
            }
            None => accesses.push(Access {
                vreg,
                is_def,
                is_early,
                forgets,
                named,
                written,
                needed_after: Lanes::NONE,
                content: Content::UNDEFINED,
            }),
        }
    }

    fn count_crowd(&mut self, first: usize) {
        let accesses = &self.code.accesses[first..];
        let bank = |it: &Access| self.function.target().class(self.function[it.vreg].class).bank;
        for access in accesses {
            let rivals = accesses.iter().filter(|it| bank(it) == bank(access));
            let (inputs, results) = rivals.fold((0u8, 0u8), |(inputs, results), it| {
                let is_input = !it.is_def || it.is_early;
                (inputs.saturating_add(is_input.into()), results.saturating_add(it.is_def.into()))
            });
            let crowd = &mut self.code.crowds[access.vreg];
            *crowd = inputs.max(results).max(*crowd);
        }
    }
}

/// The ends of an instruction that does nothing but move lanes.
fn copy_operands(data: &InstData) -> Option<(RegOperand, RegOperand)> {
    use Operand::Reg;
    if let Some((to, from, index)) = data.as_subreg_to_reg() {
        let is_plain = to.subreg.is_whole() && to.vreg().is_some() && data.regs().count() == 2;
        return is_plain.then(|| (to.at(index), from));
    }
    let is_ambient = |it: &Operand| it.as_reg().is_some_and(|r| !r.is_def() && r.vreg().is_none());
    match (data.opcode, data.operands.as_slice()) {
        (Opcode::COPY, [Reg(to), Reg(from), rest @ ..]) if rest.iter().all(is_ambient) => {
            Some((*to, *from))
        }
        _ => None,
    }
}

impl CopyData {
    /// The form of the next instruction, `user`, in which the alternative has the tie.
    pub(crate) fn commuted_form(&self, function: &Function, user: Inst) -> &'static Commute {
        commuted_tie(function, self, &function[user]).expect("the copy has an alternative").0
    }
}

/// For `a = COPY x` followed by `a = op a, y`: how to commute `op`, and `y`. No other virtual
/// register may be involved, since the copy would overwrite it if it were joined with `a`.
fn commuted_tie(
    function: &Function,
    copy: &CopyData,
    user: &InstData,
) -> Option<(&'static Commute, RegOperand)> {
    let target = function.target();
    let (tie, tied) = user.indexed_regs().find(|(_, it)| it.tied_to.is_some())?;
    let (result, source) = (copy.destination, copy.source);
    let is_simple = copy.is_virtual()
        && result.subreg.is_whole()
        && tied.same_place(&result)
        && tied.is_read()
        && source.is_read()
        && user.regs().filter(|it| it.vreg().is_some()).count() == 3
        && user.regs().filter(|it| it.tied_to.is_some()).count() == 1
        && !user.regs().any(RegOperand::is_early_clobber);
    if !is_simple || target.grains(function.operand_class(&result)?).len() > 1 {
        return None;
    }
    target.commutes(user.opcode).iter().filter(|it| it.operands.contains(&tie)).find_map(|form| {
        let at = form.operands[0] + form.operands[1] - tie;
        let other = *user.operands.get(at)?.as_reg()?;
        let signature = target.opcode(form.opcode);
        let fits = |operand: &RegOperand, at: usize| {
            let classes = function.operand_class(operand).zip(signature.operands[at].class);
            classes.is_some_and(|(class, wanted)| target.is_subclass(class, wanted))
        };
        let width = |operand| function.lanes(operand).len();
        let is_rival = matches!(other.reg, Reg::Virtual(_))
            && other.is_read()
            && other.reg != result.reg
            && source.reg != result.reg
            && width(&other) == width(&result)
            && width(&source) == width(&result);
        let is_possible = is_rival && fits(&source, at) && fits(&result, tie);
        (is_possible && user.commuted(form).is_some()).then_some((form, other))
    })
}
