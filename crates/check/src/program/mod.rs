//! A function decoded into what it does to lanes. The checker and the interpreter both run this.
//!
//! A [`Place`] holds one lane: a register unit, a lane of a virtual register, or a piece of a
//! spill slot. Each instruction becomes a [`Action`], which reads its [`Source`]s and then writes
//! places. Copies, spills, reloads and PHIs are nothing more than that. Any other instruction
//! also has an [`Operation`], whose results are opaque. An instruction that works on a spill slot
//! is decoded as its register form, so that folding leaves no trace.
//!
//! # Zeroed lanes
//!
//! On some machines a write to a narrow register zeroes the rest of the wide one, and
//! `SUBREG_TO_REG` relies on it. So a narrow virtual register has *hidden* places for the units
//! that a write to it would zero. A real instruction sets them to zero. A copy that involves a
//! virtual register may turn into nothing, so it passes on a zero but cannot make one: that is
//! [`Source::IfZero`]. Nor does a copy of physical registers in the earlier function promise to,
//! since copy propagation may delete it.

mod branches;
mod decode;
mod early_clobber;
mod lengths;
mod literal;
mod live_ins;
mod memory;
mod notes;
mod omitted_spills;
mod operation;
mod places;
mod replaced;
mod results;
mod stack_map;

use std::ops::Range;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use ralab_mir::{Block, Function, Inst, RegOperand};
use ralab_target::{Modifier, Opcode, RegMask, Unit, VectorUnit};
use rustc_hash::{FxHashMap, FxHashSet};

pub use decode::is_jump;
pub use literal::{Fingerprint, Literal, fingerprint};
pub use notes::is_liveness_note;
pub use places::{Home, Place, Places, lane_widths};
pub use replaced::{bind, copied_operand};

use crate::Site;
use crate::flow::Exits;

/// A decoded function.
pub struct Program<'f> {
    pub function: &'f Function,
    pub places: Places,
    slots: memory::Slots,
    /// The reserved units that code out of sight is taken to read: those that the earlier function
    /// writes.
    pub observed: Vec<Unit>,
    /// The vector unit, if `vsetvli` is inserted between this function and the other.
    pub vector_unit: Option<&'static VectorUnit>,
    /// The opcodes that somewhere have implicit operands beyond their own, as calls do.
    extended: FxHashSet<Opcode>,
    /// The ways out of each block. Those of an inverse branch are exchanged.
    pub exits: SecondaryMap<Block, Exits>,
    pub steps: Vec<Action>,
    pub operations: PrimaryMap<Op, Operation>,
    /// The lanes that operations read. [`Term`]s have ranges of these.
    pub sources: Vec<Source>,
    terms: Vec<Term>,
    writes: Vec<Write>,
    /// Each block has one step for each instruction, starting here.
    first_step: SecondaryMap<Block, usize>,
    /// The step that does a block's PHIs for one edge into it.
    phi_steps: FxHashMap<(Block, Block), usize>,
    head_steps: SecondaryMap<Block, Option<usize>>,
}

/// What one instruction does.
pub struct Action {
    /// None for the step at the head of a block.
    pub inst: Option<Inst>,
    pub op: Option<Op>,
    /// Registers outside the mask lose their values before the writes are made.
    pub mask: Option<RegMask>,
    /// The inputs of its operation, in [`Program::sources`].
    pub reads: PoolRange,
    writes: PoolRange,
}

/// A place and its new value. Of two writes to one place, the later wins.
#[derive(Clone, Copy)]
pub struct Write {
    pub to: Place,
    pub from: Source,
}

/// Where a lane's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// What the place held before the step.
    Place(Place),
    /// Zero if the place held zero; otherwise no value.
    IfZero(Place),
    /// What the place, which is this wide, held before the step: negated, or its absolute value.
    Modified { place: Place, modifier: Modifier, bits: u8 },
    /// No value.
    Undefined,
    /// A known constant.
    Bits(u32),
    /// A piece of memory that never changes, at an address that needs no allocatable register.
    Invariant(Fingerprint),
    /// A result of the step's operation.
    Result(Output),
}

/// One lane of what an operation gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Output {
    /// The position of its [`Term::Output`], or [`THROWN`](Self::THROWN).
    pub term: u16,
    pub lane: u16,
}

impl Output {
    /// What the unwinder leaves in a unit, which `lane` gives, for a landing pad.
    pub const THROWN: u16 = u16::MAX;
}

/// An index into [`Program::operations`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Op(u32);
entity_impl!(Op, "op");

/// An instruction that does more than move lanes, in its register form.
pub struct Operation {
    pub inst: Inst,
    pub opcode: Opcode,
    /// It must run, in order with the others that must.
    pub has_effects: bool,
    /// It has effects, but only a described store, a floating-point exception or plain inline
    /// assembly. So it may change places with others of its kind.
    pub is_movable: bool,
    /// It may read memory that can change, outside spill slots.
    pub loads: bool,
    /// It may write such memory, or must keep its order with all that touches it.
    pub stores: bool,
    /// It must stay in its block: it may fault, or it talks to other threads.
    pub is_pinned: bool,
    terms: PoolRange,
}

/// One operand of an [`Operation`].
#[derive(Clone, Copy, Debug)]
pub enum Term {
    Literal(Literal),
    Input(Input),
    /// A result, with its position in the instruction as written.
    Output(u16),
}

/// Something that an operation reads.
#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub role: Role,
    /// Its lanes in [`Program::sources`].
    pub lanes: PoolRange,
}

impl Input {
    /// Its position in the instruction as written, if it has one.
    pub fn operand(self) -> Option<u16> {
        if let Role::Operand(at) = self.role { Some(at) } else { None }
    }
}

/// Why an operation reads an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is this operand of the instruction as written: a register, or the start of an address.
    Operand(u16),
    /// Control goes to code that is out of sight, and that sees the reserved registers.
    Reserved,
    /// It is the number of elements that a vector instruction works on.
    Length,
}

/// A range of one of a program's pools.
#[derive(Clone, Copy, Debug)]
pub struct PoolRange {
    start: u32,
    end: u32,
}

impl PoolRange {
    const EMPTY: PoolRange = PoolRange { start: 0, end: 0 };

    #[inline]
    fn new(range: Range<usize>) -> PoolRange {
        let narrow = |index| u32::try_from(index).expect("a function has under 2^32 lanes");
        PoolRange { start: narrow(range.start), end: narrow(range.end) }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// An instruction that uses a spill slot, but is none of the target's spills, reloads and folds.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} uses a spill slot in a way that the target does not list")]
pub struct UnknownSlotAccess(Site);

impl Program<'_> {
    /// The steps of these positions of a block.
    pub fn steps_of(&self, block: Block, positions: Range<usize>) -> Range<usize> {
        self.first_step[block] + positions.start..self.first_step[block] + positions.end
    }

    /// The step that does the PHIs of `to` on the way from `from`, if it has any.
    pub fn phi_step(&self, from: Block, to: Block) -> Option<usize> {
        self.phi_steps.get(&(from, to)).copied()
    }

    /// The step that forgets the registers that a block does not list as live, if it has one.
    pub fn head_step(&self, block: Block) -> Option<usize> {
        self.head_steps[block]
    }

    pub fn writes(&self, step: &Action) -> &[Write] {
        &self.writes[step.writes.range()]
    }

    pub fn terms(&self, op: Op) -> &[Term] {
        &self.terms[self.operations[op].terms.range()]
    }

    pub fn inputs(&self, op: Op) -> impl Iterator<Item = Input> + '_ {
        self.terms(op).iter().filter_map(|term| match term {
            Term::Input(input) => Some(*input),
            _ => None,
        })
    }

    /// The register operand that a term stands for, as the instruction has it.
    pub fn register(&self, op: Op, term: usize) -> Option<(usize, &RegOperand)> {
        let at = usize::from(match *self.terms(op).get(term)? {
            Term::Input(input) => input.operand()?,
            Term::Output(at) => at,
            Term::Literal(_) => return None,
        });
        Some((at, self.function[self.operations[op].inst].operands[at].as_reg()?))
    }

    /// The places that a call with this mask destroys.
    pub fn clobbered(&self, mask: RegMask) -> impl Iterator<Item = Place> + '_ {
        let target = self.function.target();
        let lost = move |&&(unit, _): &&(Unit, Place)| !target.preserves_unit(mask, unit);
        self.places.allocatable_units().iter().filter(lost).map(|&(_, place)| place)
    }
}

/// The units of the reserved registers that a function writes, such as the stack pointer.
fn reserved_writes(function: &Function, vector_unit: Option<&VectorUnit>) -> Vec<Unit> {
    let target = function.target();
    let vector_state = vector_unit.map_or(&[][..], |it| &it.registers);
    let mut units = Vec::new();
    for (_, inst) in function.code() {
        let written = function[inst].defs().filter_map(|def| def.preg());
        for reg in
            written.filter(|&it| function.machine.is_reserved(it) && !vector_state.contains(&it))
        {
            if !target.is_constant(reg) && !target.units(reg).iter().all(|it| units.contains(it)) {
                units.extend(target.units(reg));
            }
        }
    }
    // A tuple is reserved if one of its elements is, and the others may still be allocated.
    units.retain(|&unit| function.machine.is_reserved(target.unit_owner(unit)));
    units.sort();
    units.dedup();
    units
}
