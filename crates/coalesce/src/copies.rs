//! The copies of a function, and what each other instruction is to a coalescer.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use ralab_live::{Frequencies, SlotIndex, SlotIndexes, Value};
use ralab_mir::{Block, Function, Inst, InstData, Operand, Reg, RegOperand, VReg};
use ralab_target::{Commute, Lanes, Opcode};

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
    /// Whether the destination can stand for the source.
    pub(crate) keeps_values: bool,
    /// Where liveness has its operands: at the instruction that it feeds, if it is part of that.
    pub(crate) accesses_at: SlotIndex,
    /// The machine moves that it expands to.
    pub(crate) moves: u32,
    /// The values that it reads and writes, where its ends are virtual. A copy with an alternative
    /// writes none.
    pub(crate) read: PackedOption<Value>,
    pub(crate) written: PackedOption<Value>,
    /// The lanes of `written` that get a value which is needed.
    pub(crate) delivered: Option<Lanes>,
}

impl CopyData {
    /// Whether both ends are virtual registers.
    #[inline]
    pub fn is_virtual(&self) -> bool {
        self.destination.vreg().is_some() && self.source.vreg().is_some()
    }
}

/// What an instruction is to a coalescer.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum CopyRole {
    /// Stays, whatever becomes of its results.
    #[default]
    Plain,
    /// Computes one result from nothing, and may go if that is dead.
    Constant,
    /// An `IMPLICIT_DEF`.
    Undefine,
    Copy(CopyId),
    /// A copy with an alternative. To liveness it does nothing.
    Tie(CopyId),
    /// The instruction after such a copy. To liveness it reads both sources.
    Tied(CopyId),
}

pub(crate) fn find(
    function: &Function,
    slots: &SlotIndexes,
    frequencies: &Frequencies,
    commute: bool,
) -> (SecondaryMap<Inst, CopyRole>, PrimaryMap<CopyId, CopyData>) {
    let mut roles = SecondaryMap::new();
    roles.resize(function.insts.len());
    let mut copies = PrimaryMap::<CopyId, CopyData>::with_capacity(function.insts.len() / 2);
    for &block in &function.layout {
        let insts = &function[block].insts;
        let mut last_role = CopyRole::Plain;
        for (position, &inst) in insts.iter().enumerate() {
            let data = &function[inst];
            let is_bundled =
                data.bundled || insts.get(position + 1).is_some_and(|&it| function[it].bundled);
            let role = if is_bundled {
                CopyRole::Plain
            } else if let Some(copy) = describe(function, block, inst, slots, frequencies) {
                CopyRole::Copy(copies.push(copy))
            } else if let (true, CopyRole::Copy(id)) = (commute, last_role)
                && let Some((_, alternative)) = commuted_tie(function, &copies[id], data)
            {
                (copies[id].alternative, copies[id].accesses_at) =
                    (Some(alternative), slots.inst(inst));
                roles[copies[id].inst] = CopyRole::Tie(id);
                CopyRole::Tied(id)
            } else if !scan::is_removable(function, block, position) {
                CopyRole::Plain
            } else if data.opcode == Opcode::IMPLICIT_DEF {
                CopyRole::Undefine
            } else if data.reads().all(|it| it.vreg().is_none()) {
                CopyRole::Constant
            } else {
                CopyRole::Plain
            };
            (roles[inst], last_role) = (role, role);
        }
    }
    (roles, copies)
}

#[inline]
fn describe(
    function: &Function,
    block: Block,
    inst: Inst,
    slots: &SlotIndexes,
    frequencies: &Frequencies,
) -> Option<CopyData> {
    let (destination, source) = copy_operands(&function[inst])?;
    let (to, from) = (function.lanes(&destination), function.lanes(&source));
    let moved = Lanes::first(to.len().min(from.len()));
    let moves = function.moves(&destination, &source);
    Some(CopyData {
        inst,
        block,
        slot: slots.inst(inst),
        destination,
        source,
        alternative: None,
        weight: frequencies.block(block) * f64::from(moves),
        to: to.deposit(moved),
        from: from.deposit(moved),
        widens: function[inst].opcode == Opcode::SUBREG_TO_REG,
        keeps_values: keeps_values(function, &destination, &source),
        accesses_at: slots.inst(inst),
        moves,
        read: None.into(),
        written: None.into(),
        delivered: None,
    })
}

/// Not from a physical register. Nor across banks into a register that is zero-extended: that is a
/// real instruction, and later code may count on its zeros.
fn keeps_values(function: &Function, destination: &RegOperand, source: &RegOperand) -> bool {
    let (Some(to), Some(from)) = (destination.vreg(), source.vreg()) else { return false };
    let target = function.target();
    let bank = |vreg: VReg| target.class(function[vreg].class).bank;
    let extends = || {
        let part = function.operand_class(destination).map(|it| target.class(it));
        part.and_then(|it| it.registers.first())
            .is_some_and(|&it| !target.zeroed_units(it).is_empty())
    };
    bank(to) == bank(from) || !extends()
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
    if !is_simple || target.elements(function.operand_class(&result)?).len() > 1 {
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
