//! Recognises spills, reloads and folded operands by the target's templates.
//!
//! Memory operands are claims made by the tool under test, so widths come from the opcode.

use ralab_mir::{Function, InstData, MemoryFlags, Operand, StackKind, StackObject};
use ralab_target::{Fold, Opcode, Piece, SpillForm, Template};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::literal::{Fingerprint, Literals, fingerprint};

/// Memory whose content is followed lane by lane.
#[derive(Clone, Copy)]
pub enum Address {
    /// A spill slot, from this bit on.
    Slot(StackObject, u32),
    /// Memory that never changes, such as the constant pool.
    Invariant(Fingerprint),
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
    /// A plain load into the register at this position.
    Load(usize),
    /// A plain store of the register at this position.
    Store(usize),
    Folded(&'static Fold),
}

/// The spill form of each opcode that spills or reloads. It is filled on first use.
#[derive(Default)]
pub(super) struct SpillForms(Option<FxHashMap<Opcode, &'static SpillForm>>);

impl SpillForms {
    /// Whether an opcode only moves its one input to its one result, as it must if folding either
    /// makes it a plain spill or reload.
    pub fn is_move(&mut self, function: &Function, opcode: Opcode) -> bool {
        let (target, signature) = (function.target(), function.target().opcode(opcode));
        (signature.defs, signature.operands.len()) == (1, 2)
            && target.folds(opcode).iter().any(|it| self.of(function, it.template.opcode).is_some())
    }
    fn of(&mut self, function: &Function, opcode: Opcode) -> Option<&'static SpillForm> {
        let table = self.0.get_or_insert_with(|| {
            let mut table = FxHashMap::<_, &SpillForm>::default();
            let classes = function.target().classes();
            for form in classes.filter_map(|class| function.machine.spill_form(class)) {
                for opcode in [form.store.opcode, form.load.opcode] {
                    let widest = table.entry(opcode).or_insert(form);
                    if form.bytes > widest.bytes {
                        *widest = form;
                    }
                }
            }
            table
        });
        table.get(&opcode).copied()
    }
}

/// The spill slot that an instruction names.
pub fn spill_slot(function: &Function, data: &InstData) -> Option<StackObject> {
    data.operands.iter().find_map(|operand| match *operand {
        Operand::Stack(slot) if function[slot].kind == StackKind::Spill => Some(slot),
        _ => None,
    })
}

/// How an instruction accesses `slot`, or with none, invariant memory.
pub(super) fn access(
    function: &Function,
    data: &InstData,
    slot: Option<StackObject>,
    forms: &mut SpillForms,
    literals: &mut Literals<'_>,
) -> Option<Access> {
    if slot.is_none() && !data.memory.contains(MemoryFlags::INVARIANT) {
        return None;
    }
    let mut matched = |template: &Template, bytes, kind| {
        let operands = data.operands.get(..template.pieces.len())?;
        let at = position_of(template, Piece::Slot)?;
        let address = match slot {
            Some(slot) if operands[at] == Operand::Stack(slot) => {
                Address::Slot(slot, 8 * slot_offset(data, template, bytes)?)
            }
            Some(_) => return None,
            None => invariant_address(function, operands, template, bytes, literals)?,
        };
        Some(Access { address, at, bytes, kind })
    };
    if let Some(form) = forms.of(function, data.opcode) {
        let is_load = form.load.opcode == data.opcode;
        let template = if is_load { &form.load } else { &form.store };
        let value = position_of(template, Piece::Value)?;
        data.operands.get(value)?.as_reg()?;
        let kind = if is_load { AccessKind::Load(value) } else { AccessKind::Store(value) };
        return matched(template, form.bytes, kind);
    }
    // Where several instructions fold to this one, the widest and plainest stands for them all.
    let fold = function.target().unfolds(data.opcode).max_by_key(|fold| {
        let kept = fold.template.pieces.iter().filter(|it| matches!(it, Piece::Operand(_)));
        (kept.count(), fold.bytes)
    })?;
    matched(&fold.template, fold.bytes, AccessKind::Folded(fold))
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
    Some(Address::Invariant(fingerprint((parts, scale))))
}
