//! Recognises spills, reloads and folded operands by the target's templates.
//!
//! Memory operands are claims made by the tool under test, so widths come from the opcode.

use cranelift_entity::SecondaryMap;
use ralab_mir::{EntityRef, Function, InstData, MemoryFlags, Operand, StackKind, StackObject};
use ralab_target::{Fold, Opcode, OpcodeFlags, Piece, SlotMove, Target, Template};
use smallvec::SmallVec;

use super::literal::{Fingerprint, Literal, Literals, fingerprint};
use super::{Term, stack_map};

/// Memory whose content is followed lane by lane.
#[derive(Clone, Copy)]
pub enum Address {
    /// A spill slot, from this bit on.
    Slot(StackObject, u32),
    /// Memory that never changes, such as the constant pool, from this bit on.
    Invariant(Fingerprint, u32),
}

impl Address {
    pub fn plus(self, bytes: u32) -> Address {
        match self {
            Address::Slot(slot, bit) => Address::Slot(slot, bit + 8 * bytes),
            Address::Invariant(base, bit) => Address::Invariant(base, bit + 8 * bytes),
        }
    }
}

/// An instruction's access to an [`Address`].
pub struct Access {
    pub address: Address,
    /// The operand where the address starts.
    pub at: usize,
    pub bytes: u32,
    pub kind: AccessKind,
}

pub enum AccessKind {
    /// A plain load or store.
    Move(&'static SlotMove),
    Folded(&'static Fold),
}

/// The stack objects whose content is followed lane by lane.
#[derive(Clone)]
pub struct Slots(SecondaryMap<StackObject, bool>);

impl Slots {
    /// The spill slots of a function. Those that its earliest version uses in a way that the
    /// target does not list, say by taking their address, count as the program's own variables.
    pub(super) fn of(function: &Function, earlier: Option<(&Function, &Slots)>) -> Slots {
        let mut slots = Slots(SecondaryMap::with_capacity(function.stack.len()));
        for (object, data) in &function.stack {
            slots.0[object] = data.kind == StackKind::Spill;
        }
        if let Some((before, followed)) = earlier {
            for (object, data) in &before.stack {
                if data.kind == StackKind::Spill && object.index() < function.stack.len() {
                    slots.0[object] &= followed.0[object];
                }
            }
        } else if slots.0.values().any(|&is_slot| is_slot) {
            let spill_slots = slots.clone();
            for (_, inst) in function.code() {
                let data = &function[inst];
                for slot in spill_slots.named_by(data) {
                    let is_listed = match function.flags(inst).contains(OpcodeFlags::STACK_MAP) {
                        true => stack_map::only_folds(data, slot),
                        false => slot_access(function.target(), data, slot).is_some(),
                    };
                    slots.0[slot] &= is_listed;
                }
            }
        }
        slots
    }

    pub fn has(&self, object: StackObject) -> bool {
        self.0[object]
    }

    /// Those that an instruction names.
    pub fn named_by(&self, data: &InstData) -> impl Iterator<Item = StackObject> {
        data.operands.iter().filter_map(|operand| match *operand {
            Operand::Stack(slot) if self.has(slot) => Some(slot),
            _ => None,
        })
    }
}

/// Whether an operation only moves its one input to its one result, as it must if folding either
/// makes it a plain spill or reload.
pub(super) fn is_move(target: &Target, opcode: Opcode, terms: &[Term]) -> bool {
    let signature = target.opcode(opcode);
    let holds = |&(at, given): &(usize, i64)| matches!(terms.get(at), Some(&Term::Literal(Literal::Immediate(value))) if value == given);
    signature.defs == 1
        && signature.operands.len() <= 3
        && target.all_folds(opcode).any(|fold| {
            signature.operands.len() == 2 + fold.given.len()
                && fold.given.iter().all(holds)
                && !target.slot_moves(fold.template.opcode).is_empty()
        })
}

/// How an instruction accesses a spill slot, if in a way that the target lists.
pub(super) fn slot_access(
    target: &'static Target,
    data: &InstData,
    slot: StackObject,
) -> Option<Access> {
    find_access(target, data, |template, bytes, _| {
        let names_slot = data.operands[position_of(template, Piece::Slot)?] == Operand::Stack(slot);
        let offset = slot_offset(data, template, bytes).filter(|_| names_slot)?;
        Some(Address::Slot(slot, 8 * offset))
    })
}

/// How an instruction reads memory that never changes, if as it would read a spill slot.
pub(super) fn invariant_access(
    function: &Function,
    data: &InstData,
    literals: &mut Literals<'_>,
) -> Option<Access> {
    if !data.memory.contains(MemoryFlags::INVARIANT) {
        return None;
    }
    find_access(function.target(), data, |template, bytes, given| {
        // Any numbers are taken for the address here, so they cannot tell one given from another.
        let address = invariant_address(function, &data.operands, template, bytes, literals);
        address.filter(|_| given.is_empty())
    })
}

/// Tries the templates that have the instruction's opcode, until `address` finds one to fit.
fn find_access(
    target: &'static Target,
    data: &InstData,
    mut address: impl FnMut(&Template, u32, &[(usize, i64)]) -> Option<Address>,
) -> Option<Access> {
    let mut matched = |template: &Template, bytes, given, kind| {
        let at = position_of(template, Piece::Slot)?;
        data.operands.get(..template.pieces.len())?;
        Some(Access { address: address(template, bytes, given)?, at, bytes, kind })
    };
    let moves = target.slot_moves(data.opcode);
    if !moves.is_empty() {
        let explicit =
            data.operands.iter().filter_map(Operand::as_reg).filter(|it| !it.is_implicit());
        return moves.iter().find_map(|form| {
            // Some opcodes take any number of registers.
            let is_register = |it: &&Piece| matches!(it, Piece::Value | Piece::Register(_));
            let is_variadic = target.opcode(data.opcode).flags.contains(OpcodeFlags::VARIADIC);
            let registers = form.template.pieces.iter().filter(is_register).count();
            let fits = (!is_variadic || explicit.clone().count() == registers)
                && moved_operands(form)
                    .all(|at| matches!(data.operands.get(at), Some(Operand::Reg(_))));
            matched(&form.template, form.bytes, &[], AccessKind::Move(form)).filter(|_| fits)
        });
    }
    // Where several instructions fold to this one, the widest and plainest stands for them all.
    let accesses = target.unfolds(data.opcode).filter_map(|fold| {
        let kept = fold.template.pieces.iter().filter(|it| matches!(it, Piece::Operand(_)));
        let access = matched(&fold.template, fold.bytes, &fold.given, AccessKind::Folded(fold))?;
        Some((kept.count(), access))
    });
    accesses.max_by_key(|(kept, access)| (*kept, access.bytes)).map(|it| it.1)
}

/// The positions of the registers that a spill or reload moves.
pub(super) fn moved_operands(form: &SlotMove) -> impl Iterator<Item = usize> {
    form.template.pieces.iter().enumerate().filter(|it| *it.1 == Piece::Value).map(|it| it.0)
}

fn position_of(template: &Template, wanted: Piece) -> Option<usize> {
    template.pieces.iter().position(|&piece| piece == wanted)
}

/// The byte of the slot where an access starts, if the instruction is otherwise the template.
fn slot_offset(data: &InstData, template: &Template, bytes: u32) -> Option<u32> {
    let claimed = data.slot_access.map_or(0, |access| access.offset);
    let mut offset = 0;
    for (&piece, &operand) in template.pieces.iter().zip(&data.operands) {
        match (piece, operand) {
            (Piece::Immediate(wanted), Operand::Imm(value)) if wanted == value => {}
            (Piece::Immediate(0), Operand::Imm(value))
                if offset == 0
                    && [1, bytes.into()]
                        .iter()
                        .any(|&it| value.checked_mul(it) == Some(claimed.into())) =>
            {
                offset = claimed;
            }
            (Piece::NoRegister, Operand::NoReg) | (Piece::Register(_), Operand::Reg(_)) => {}
            (Piece::Immediate(_) | Piece::NoRegister | Piece::Register(_), _) => return None,
            _ => {}
        }
    }
    (offset < u32::MAX / 16).then_some(offset)
}

fn invariant_address(
    function: &Function,
    operands: &[Operand],
    template: &Template,
    bytes: u32,
    literals: &mut Literals<'_>,
) -> Option<Address> {
    let mut parts = SmallVec::<[_; 6]>::new();
    let mut scale = 1;
    for (&piece, &operand) in template.pieces.iter().zip(operands) {
        match (piece, operand) {
            (Piece::Value | Piece::Operand(_), _) => continue,
            (_, Operand::Reg(base)) if !function.target().is_constant(base.preg()?) => return None,
            // A displacement may count in units of the access.
            (Piece::Immediate(usual), Operand::Imm(value)) if usual != value => scale = bytes,
            _ => {}
        }
        parts.push(literals.of(operand));
    }
    Some(Address::Invariant(fingerprint((parts, scale)), 0))
}
