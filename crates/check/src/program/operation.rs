//! From instructions to steps: those that compute something.

use std::borrow::Cow;

use ralab_mir::{Block, BlockFlags, EntityRef, Function, Inst, InstData, MemoryFlags, Operand};
use ralab_target::{Fold, Modifier, Opcode, OpcodeData, OpcodeFlags, Piece};

use super::decode::{Decoder, Sources};
use super::memory::{Access, AccessKind};
use super::notes::{is_declared, is_liveness_note};
use super::stack_map::{self, InSlot};
use super::{Input, Literal, Op, Operation, Output, PoolRange, Program, Role, Source, Term};

/// An operand of an instruction's register form.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    /// It is at this position in the instruction as written.
    Written(usize),
    /// It was folded into the instruction's access to memory.
    Folded,
    /// It is this number, which the memory form or the inverse branch implies.
    Given(i64),
    /// A stack map records it as lying in a slot, by the operands from this position on.
    Recorded(usize, InSlot),
    /// It is the result that a statepoint leaves in the place of such an operand.
    Relocated(usize, InSlot),
}

impl Decoder<'_, '_> {
    pub(super) fn operation(&mut self, block: Block, inst: Inst, access: Option<&Access>) -> Op {
        let (function, data) = (self.function, &self.function[inst]);
        let fold = match access {
            Some(&Access { kind: AccessKind::Folded(fold), .. }) => Some(fold),
            _ => None,
        };
        let inverse = self.inverse.filter(|it| it.0 == inst).map(|it| &it.1.old);
        let opcode = fold.map(|it| it.from).or(inverse.map(|it| it.opcode)).unwrap_or(data.opcode);
        let opcode = function.target().gpu().map_or(opcode, |gpu| gpu.vector_form(opcode));
        let signature = function.target().opcode(opcode);
        let first_term = self.program.terms.len();
        let mut origins = std::mem::take(&mut self.origins);
        self.find_origins(data, opcode, fold, &mut origins);
        if signature.flags.contains(OpcodeFlags::STACK_MAP) {
            origins = self.stack_map_origins(data, &origins);
        }
        for (origin, piece) in origins.iter_mut().zip(inverse.iter().flat_map(|it| &it.pieces)) {
            if let Piece::Immediate(value) = *piece {
                *origin = Origin::Given(value);
            }
        }
        let plain = self.without_modifiers(data);
        for (at, &origin) in origins.iter().enumerate() {
            match (origin, &plain) {
                (Origin::Written(position), Cow::Borrowed(_))
                    if self.program.vector_unit.is_none() =>
                {
                    self.add_plain_term(data, signature, at, position);
                }
                _ => {
                    let term = self.length(data, at);
                    let term = term
                        .unwrap_or_else(|| self.term(data, &plain, signature, at, origin, access));
                    self.program.terms.push(term);
                }
            }
        }

        if function.target().gpu().is_some() {
            self.clobber_early(data, first_term);
        }

        // Assembly that is not volatile must still run here, but it is no barrier.
        let is_plain_assembly = is_plain_assembly(data);
        let flags = if is_plain_assembly { OpcodeFlags::empty() } else { signature.flags };
        let is_ordered = data.memory.contains(MemoryFlags::ORDERED);
        // `frame-setup` and `frame-destroy` mark work on the frame, whose results no operand reads.
        let is_frame_work =
            !data.modifiers.is_empty() && function[data.modifiers].contains("frame-");
        let is_fixed =
            flags.intersects(EFFECTS.difference(OpcodeFlags::STORE)) || is_ordered || is_frame_work;
        let has_effects = is_fixed
            || is_plain_assembly
            || flags.contains(OpcodeFlags::STORE)
            || may_trap(function, data, flags);
        let loads =
            flags.contains(OpcodeFlags::LOAD) && !data.memory.contains(MemoryFlags::INVARIANT);
        let stores = flags.intersects(WRITES_MEMORY) || is_ordered;
        // LLVM takes an access with no memory operand to be volatile.
        let is_movable = has_effects && !is_fixed && !((loads || stores) && data.memory.is_empty());
        // An indirect jump may leave the function too: `__builtin_longjmp` ends in one.
        if flags.intersects(OpcodeFlags::CALL | OpcodeFlags::RETURN | OpcodeFlags::INDIRECT)
            || [Opcode::INLINEASM, Opcode::INLINEASM_BR].contains(&opcode)
        {
            self.leave_function(block, inst);
        }

        let terms = PoolRange::new(first_term..self.program.terms.len());
        let is_pinned = loads && !has_effects || flags.contains(OpcodeFlags::CONVERGENT);
        let operation =
            Operation { inst, opcode, has_effects, is_movable, loads, stores, is_pinned, terms };
        let op = self.program.operations.push(operation);
        self.results(op, &origins, access);
        self.origins = origins;
        op
    }

    /// The operands of the register form, without those that have no bearing on its results.
    fn find_origins(
        &mut self,
        data: &InstData,
        opcode: Opcode,
        fold: Option<&Fold>,
        origins: &mut Vec<Origin>,
    ) {
        let target = self.function.target();
        let signature = target.opcode(opcode);
        let vector_state = self.program.vector_unit.map_or(&[][..], |it| &it.registers);
        origins.clear();
        let mut rest = 0..data.operands.len();
        if let Some(fold) = fold {
            let pieces = &fold.template.pieces;
            for at in 0..signature.operands.len() {
                let position = pieces.iter().position(|&piece| piece == Piece::Operand(at));
                let given = fold.given.iter().find(|it| it.0 == at).map(|it| Origin::Given(it.1));
                origins.push(position.map(Origin::Written).or(given).unwrap_or(Origin::Folded));
            }
            rest.start = pieces.len();
        }
        for at in rest {
            if let Some(operand) = data.operands[at].as_reg().filter(|it| it.is_implicit()) {
                let is_ambient = operand.preg().is_some_and(|reg| target.is_ambient(reg));
                if is_ambient && !operand.is_def() && signature.flags.contains(OpcodeFlags::REMAT)
                    || operand.preg().is_some_and(|reg| vector_state.contains(&reg))
                {
                    continue;
                }
                if !is_declared(signature, operand) {
                    // What the earlier function never gives this opcode can only be a note.
                    let is_new =
                        !signature.flags.intersects(OpcodeFlags::CALL | OpcodeFlags::RETURN)
                            && self.earlier.is_some_and(|it| !it.extended.contains(&opcode));
                    if is_new || is_liveness_note(self.function, data, at) {
                        continue;
                    }
                    self.program.extended.insert(opcode);
                }
            }
            origins.push(Origin::Written(at));
        }
    }

    /// The operands of a stack map in an order that folding does not change: a value in a slot is
    /// one operand, and each pointer of a statepoint is followed by its result.
    fn stack_map_origins(&self, data: &InstData, written: &[Origin]) -> Vec<Origin> {
        let relocated = stack_map::relocated(self.function.target(), data);
        let tie = |at: usize| Some(usize::from(data.operands[at].as_reg()?.tied_to?));
        let (mut origins, mut next) = (Vec::new(), 0);
        for &origin in written {
            let Origin::Written(at) = origin else { unreachable!("no template has folded it") };
            if at < next || relocated.clone().any(|pointer| tie(pointer) == Some(at)) {
                continue;
            }
            if let Some(value) = InSlot::at(data, at).filter(|it| self.program.slots.has(it.slot)) {
                origins.push(Origin::Recorded(at, value));
                origins.extend(relocated.contains(&at).then_some(Origin::Relocated(at, value)));
                next = at + InSlot::OPERANDS;
            } else {
                origins.push(origin);
                origins.extend(tie(at).filter(|_| relocated.contains(&at)).map(Origin::Written));
            }
        }
        origins
    }

    /// The instruction without the modifiers that its inputs' [`Source`]s carry.
    fn without_modifiers<'d>(&mut self, data: &'d InstData) -> Cow<'d, InstData> {
        let target = self.function.target();
        let mut plain = Cow::Borrowed(data);
        let declared = target.opcode(data.opcode).operands.iter().enumerate();
        for (at, _) in declared.filter(|(_, info)| info.modifiers.is_some()) {
            let modifier = data.modifier(target, at);
            if let (Some(Operand::Reg(input)), true) =
                (data.operands.get(at), modifier != Modifier::NONE)
                && self.read_modified(input, modifier).is_some()
            {
                let is_cleared = plain.to_mut().set_modifier(target, at, Modifier::NONE);
                debug_assert!(is_cleared, "any input can do without a modifier");
            }
        }
        plain
    }

    /// Does what [`term`](Self::term) does for an operand with no modifier, and builds it in place.
    /// Most of the decoder's time is spent here.
    #[inline(always)]
    fn add_plain_term(
        &mut self,
        data: &InstData,
        signature: &OpcodeData,
        at: usize,
        position: usize,
    ) {
        match &data.operands[position] {
            Operand::Reg(operand) if operand.is_def() => {
                self.program.terms.push(Term::Output(position as u16))
            }
            Operand::Reg(operand) if !operand.is_undef() && !self.is_constant(operand) => {
                let (view, limit) = (self.view(operand), self.lane_limit(signature, at));
                let Program { places, sources, terms, .. } = &mut self.program;
                let (start, places) = (sources.len(), places.list(view.lanes));
                sources
                    .extend(places[..limit.min(places.len())].iter().map(|&it| Source::Place(it)));
                let lanes = PoolRange::new(start..sources.len());
                terms.push(Term::Input(Input { role: Role::Operand(position as u16), lanes }));
            }
            &Operand::Imm(value) => {
                self.program.terms.push(Term::Literal(Literal::Immediate(value)))
            }
            Operand::NoReg => self.program.terms.push(Term::Literal(Literal::NoRegister)),
            _ => {
                let term = self.term(data, data, signature, at, Origin::Written(position), None);
                self.program.terms.push(term);
            }
        }
    }

    fn term(
        &mut self,
        data: &InstData,
        plain: &InstData,
        signature: &OpcodeData,
        at: usize,
        origin: Origin,
        access: Option<&Access>,
    ) -> Term {
        let (position, mut lanes) = match (origin, access) {
            (Origin::Written(position), _) => match plain.operands[position] {
                Operand::Reg(operand) if operand.is_def() => return Term::Output(position as u16),
                Operand::Reg(operand) => {
                    let modifier = Some(data.modifier(self.function.target(), position));
                    let modifier = modifier.filter(|&it| it != Modifier::NONE);
                    let modified = modifier.and_then(|it| self.read_modified(&operand, it));
                    (position, modified.unwrap_or_else(|| self.read(&operand)))
                }
                literal => return Term::Literal(self.literals.of(literal)),
            },
            (Origin::Folded, Some(access)) if at < signature.defs => {
                return Term::Output(access.at as u16);
            }
            (Origin::Folded, Some(access)) => (
                access.at,
                self.load(access.address, access.bytes, self.class_widths(signature, at)),
            ),
            (Origin::Recorded(position, value), _) => {
                let widths = value.widths(self.function.target());
                (position, self.load(value.address(), value.bytes, widths))
            }
            (Origin::Relocated(position, _), _) => return Term::Output(position as u16),
            (Origin::Given(value), _) => return Term::Literal(Literal::Immediate(value)),
            (Origin::Folded, None) => unreachable!("only an access has folded operands"),
        };
        lanes.truncate(self.lane_limit(signature, at));
        Term::Input(self.input(Role::Operand(position as u16), &lanes))
    }

    pub(super) fn input(&mut self, role: Role, lanes: &[Source]) -> Input {
        let start = self.program.sources.len();
        self.program.sources.extend_from_slice(lanes);
        Input { role, lanes: PoolRange::new(start..self.program.sources.len()) }
    }

    fn add_input(&mut self, role: Role, lanes: &[Source]) {
        let input = self.input(role, lanes);
        self.program.terms.push(Term::Input(input));
    }

    /// The lane widths of the class that an opcode asks for, or none if it asks for no class.
    pub(super) fn class_widths(&self, signature: &OpcodeData, at: usize) -> &'static [u32] {
        let class = signature.operands.get(at).and_then(|info| info.class);
        class.map_or(&[], |class| &self.function.target().class(class).lane_bits)
    }

    /// How many lanes of its register an operand uses: a class may be narrower than its registers.
    #[inline]
    pub(super) fn lane_limit(&self, signature: &OpcodeData, at: usize) -> usize {
        let target = self.function.target();
        let class = signature.operands.get(at).and_then(|info| info.class);
        let uniform = class.map(|it| target.class(it)).filter(|class| class.allocatable);
        uniform.map_or(usize::MAX, |class| class.lane_bits.len())
    }

    /// What an instruction does beyond its operands, when it runs code that is out of sight.
    fn leave_function(&mut self, block: Block, inst: Inst) {
        let (function, target) = (self.function, self.function.target());
        let Program { observed, places, .. } = &mut self.program;
        let lanes: Sources =
            observed.iter().map(|&unit| Source::Place(places.unit(function, unit))).collect();
        self.add_input(Role::Reserved, &lanes);

        let Some(mask) = function[inst].mask() else { return };
        let is_pad = |&it: &Block| function[it].flags.contains(BlockFlags::LANDING_PAD);
        for pad in function.successors(block).filter(is_pad) {
            if function.early_exit(block, pad).map(|at| function[block].insts[at]) != Some(inst) {
                continue;
            }
            let units = function[pad].live_ins.iter().flat_map(|&(reg, _)| target.units(reg));
            for &unit in units.filter(|&&unit| !target.preserves_unit(mask, unit)) {
                let place = self.program.places.unit(function, unit);
                let thrown = Output { term: Output::THROWN, lane: unit.index() as u16 };
                self.write(place, Source::Result(thrown));
            }
        }
    }
}

const WRITES_MEMORY: OpcodeFlags =
    OpcodeFlags::STORE.union(OpcodeFlags::CALL).union(OpcodeFlags::SIDE_EFFECTS);

/// A write to a reserved register is not among these, since a coalescer may move it from a copy to
/// the instruction that makes the value. It shows in what [`Role::Reserved`] reads.
const EFFECTS: OpcodeFlags = WRITES_MEMORY
    .union(OpcodeFlags::RETURN)
    .union(OpcodeFlags::BRANCH)
    .union(OpcodeFlags::TERMINATOR)
    .union(OpcodeFlags::FRAME_SETUP)
    .union(OpcodeFlags::FRAME_DESTROY)
    .union(OpcodeFlags::LABEL);

/// Whether inline assembly says that it has no side effects, and neither loads nor stores.
fn is_plain_assembly(data: &InstData) -> bool {
    // The bits of LLVM's `InlineAsm::Extra_HasSideEffects`, `Extra_MayLoad` and `Extra_MayStore`.
    const EFFECTS: i64 = 1 | 8 | 16;
    data.opcode == Opcode::INLINEASM
        && matches!(data.operands.get(1), Some(Operand::Imm(extra)) if extra & EFFECTS == 0)
}

fn may_trap(function: &Function, data: &InstData, flags: OpcodeFlags) -> bool {
    flags.contains(OpcodeFlags::FP_EXCEPTION) && !function[data.modifiers].contains("nofpexcept")
}
