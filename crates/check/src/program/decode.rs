//! From instructions to steps: the walk over the function, and all that only moves lanes.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use ralab_mir::{Block, Function, Inst, InstData, Operand, Reg, RegOperand};
use ralab_target::{
    Arithmetic, Modifier, Opcode, OpcodeFlags, Replacement, SlotMove, SubReg, VectorRole,
    VectorUnit,
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::branches::inverse_branch;
use super::literal::{Literals, fingerprint};
use super::memory::{
    Access, AccessKind, Address, Slots, invariant_access, moved_operands, slot_access,
};
use super::operation::Origin;
use super::places::{View, lane_widths};
use super::{
    Action, Home, Op, Place, Places, PoolRange, Program, Source, UnknownSlotAccess, Write,
    reserved_writes, stack_map,
};
use crate::Site;
use crate::flow::exits;
use crate::vector_state::configured_between;

pub(super) type Sources = SmallVec<[Source; 8]>;

pub(super) struct Decoder<'a, 'f> {
    pub program: Program<'f>,
    pub function: &'f Function,
    pub literals: Literals<'f>,
    /// The program that this one is a later version of.
    pub earlier: Option<&'a Program<'a>>,
    /// Whether a later version is to be held against this one.
    is_model: bool,
    /// Whether the earliest version has no virtual register.
    pub starts_allocated: bool,
    /// Scratch space.
    pub origins: Vec<Origin>,
    /// The branch of this block that is decoded as its inverse.
    pub inverse: Option<(Inst, &'static Replacement)>,
}

/// Whether an instruction does nothing but go to a block.
pub fn is_jump(function: &Function, inst: Inst) -> bool {
    let (data, flags) = (&function[inst], function.flags(inst));
    flags.contains(OpcodeFlags::BRANCH | OpcodeFlags::BARRIER)
        && !flags.contains(OpcodeFlags::INDIRECT)
        && data.regs().next().is_none()
        && data.operands.iter().filter(|it| matches!(it, Operand::Block(_))).count() == 1
}

impl<'f> Program<'f> {
    /// Decodes two versions of a function.
    pub fn decode_both(
        before: &'f Function,
        after: &'f Function,
    ) -> Result<[Program<'f>; 2], UnknownSlotAccess> {
        let vector_unit = configured_between(before, after);
        let earlier = Program::decode_as(before, None, true, vector_unit)?;
        let later = Program::decode_as(after, Some(&earlier), false, vector_unit)?;
        Ok([earlier, later])
    }

    /// Decodes a function by itself.
    pub fn decode(function: &'f Function) -> Result<Program<'f>, UnknownSlotAccess> {
        Program::decode_as(function, None, false, None)
    }

    fn decode_as(
        function: &'f Function,
        earlier: Option<&Program<'_>>,
        is_model: bool,
        vector_unit: Option<&'static VectorUnit>,
    ) -> Result<Program<'f>, UnknownSlotAccess> {
        let count: usize = function.layout.iter().map(|&it| function[it].insts.len()).sum();
        let program = Program {
            function,
            places: Places::new(),
            slots: Slots::of(function, earlier.map(|it| (it.function, &it.slots))),
            observed: earlier
                .map_or_else(|| reserved_writes(function, vector_unit), |it| it.observed.clone()),
            vector_unit,
            extended: FxHashSet::default(),
            exits: exits(function),
            steps: Vec::with_capacity(count + function.layout.len()),
            operations: PrimaryMap::with_capacity(count),
            sources: Vec::with_capacity(6 * count),
            terms: Vec::with_capacity(4 * count),
            writes: Vec::with_capacity(5 * count),
            first_step: SecondaryMap::new(),
            phi_steps: FxHashMap::default(),
            head_steps: SecondaryMap::new(),
        };
        let literals = Literals::new(function, &program.slots);
        let first = earlier.map_or(function, |it| it.function);
        let mut operands = first.code().flat_map(|(_, inst)| first[inst].regs());
        let mut decoder = Decoder {
            program,
            function,
            literals,
            earlier,
            is_model,
            starts_allocated: operands.all(|it| it.vreg().is_none()),
            origins: Vec::new(),
            inverse: None,
        };
        for &block in &function.layout {
            decoder.block(block)?;
            decoder.phis(block);
        }
        Ok(decoder.program)
    }
}

impl Decoder<'_, '_> {
    fn block(&mut self, block: Block) -> Result<(), UnknownSlotAccess> {
        self.program.first_step[block] = self.program.steps.len();
        self.inverse = inverse_branch(self.function, block, &self.program.exits[block]);
        if self.inverse.is_some() {
            self.program.exchange_ways(block);
        }
        for &inst in &self.function[block].insts {
            let (first_read, first_write) = (self.program.sources.len(), self.program.writes.len());
            let op = self.instruction(block, inst)?;
            self.finish_step(inst, op, first_read, first_write);
        }
        Ok(())
    }

    fn finish_step(&mut self, inst: Inst, op: Option<Op>, first_read: usize, first_write: usize) {
        let reads = PoolRange::new(first_read..self.program.sources.len());
        let writes = PoolRange::new(first_write..self.program.writes.len());
        let mask = op.and_then(|_| self.function[inst].mask());
        self.program.steps.push(Action { inst: Some(inst), op, mask, reads, writes });
    }

    /// Makes a step for each edge into the block, which does all its PHIs at once.
    fn phis(&mut self, block: Block) {
        let function = self.function;
        let phis =
            function[block].insts.iter().take_while(|&&it| function[it].opcode == Opcode::PHI);
        let mut copies = Vec::new();
        for &phi in phis {
            let [Operand::Reg(result), inputs @ ..] = &function[phi].operands[..] else { continue };
            for pair in inputs.chunks_exact(2) {
                if let [Operand::Reg(input), Operand::Block(from)] = pair {
                    copies.push((*from, phi, result, input));
                }
            }
        }
        copies.sort_by_key(|copy| copy.0);
        for edge in copies.chunk_by(|a, b| a.0 == b.0) {
            let first_write = self.program.writes.len();
            edge.iter().for_each(|&(_, _, result, input)| self.copy(result, input));
            self.program.phi_steps.insert((edge[0].0, block), self.program.steps.len());
            self.finish_step(edge[0].1, None, self.program.sources.len(), first_write);
        }
    }

    fn instruction(&mut self, block: Block, inst: Inst) -> Result<Option<Op>, UnknownSlotAccess> {
        let (function, data) = (self.function, &self.function[inst]);
        self.forget_around_results(data);
        if self.generic(data) || self.modified_move(inst) || is_jump(function, inst) {
            return Ok(None);
        }
        match self.vector_role(data.opcode) {
            Some(VectorRole::Setter) => return Ok(Some(self.set_length(inst))),
            Some(VectorRole::Keeper) => return Ok(None),
            _ => {}
        }
        let unknown = || UnknownSlotAccess(Site::of(function, inst));
        if function.flags(inst).contains(OpcodeFlags::STACK_MAP) {
            if !self.program.slots.named_by(data).all(|slot| stack_map::only_folds(data, slot)) {
                return Err(unknown());
            }
            return Ok(Some(self.operation(block, inst, None)));
        }
        let slot = self.program.slots.named_by(data).next();
        let access = match slot {
            Some(slot) => Some(slot_access(function.target(), data, slot).ok_or_else(unknown)?),
            None => invariant_access(function, data, &mut self.literals),
        };
        if let Some(Access { kind: AccessKind::Move(form), address, .. }) = access {
            self.slot_move(data, form, address);
            return Ok(None);
        }
        Ok(Some(self.operation(block, inst, access.as_ref())))
    }

    /// Decodes a spill or a reload. Its registers, and the elements of each, share its bytes.
    fn slot_move(&mut self, data: &InstData, form: &SlotMove, mut address: Address) {
        let share = form.bytes / form.elements / moved_operands(form).count() as u32;
        for at in moved_operands(form) {
            let register = self.without_repeated_undef(data, at);
            let widths = lane_widths(self.function, &register);
            let mut lanes = if form.loads { Sources::new() } else { self.read(&register) };
            let per_element = widths.len().div_ceil(form.elements as usize);
            for (element, widths) in widths.chunks(per_element).enumerate() {
                let start = element * per_element;
                if form.loads {
                    lanes.resize(start, Source::Undefined);
                    lanes.extend(self.load(address, share, widths));
                } else {
                    self.store(address, share, widths, &lanes[start..]);
                }
                address = address.plus(share);
            }
            if form.loads {
                self.define(&register, &lanes, |_| Source::Bits(0));
            }
        }
    }

    /// Decodes an instruction of LLVM's own that only moves lanes. False if it is not one.
    fn generic(&mut self, data: &InstData) -> bool {
        use Operand::{Reg, SubReg as Index};
        match (data.opcode, &data.operands[..]) {
            (Opcode::COPY, [Reg(to), Reg(from), ..]) => self.copy(to, from),
            (Opcode::KILL, [Reg(to), Reg(from), ..]) if to.is_def() && to.vreg().is_some() => {
                self.copy(to, from);
            }
            (Opcode::KILL | Opcode::BUNDLE | Opcode::PHI, _) => {}
            (Opcode::IMPLICIT_DEF | Opcode::INIT_UNDEF, [Reg(to), ..]) => self.forget(to),
            _ if let Some((to, from, index)) = &data.as_subreg_to_reg() => {
                let part = self.part(to, *index);
                if !part.same_place(from) {
                    self.forget(to);
                }
                self.copy(&part, from);
            }
            (Opcode::EXTRACT_SUBREG, [Reg(to), Reg(from), Index(index), ..]) => {
                self.copy(to, &self.part(from, *index));
            }
            (Opcode::INSERT_SUBREG, [Reg(to), Reg(base), Reg(from), Index(index), ..]) => {
                self.copy(to, base);
                self.insert(to, *index, from);
            }
            (Opcode::REG_SEQUENCE, [Reg(to), parts @ ..]) => {
                self.forget(to);
                for part in parts.chunks_exact(2) {
                    if let [Reg(from), Index(index)] = part {
                        self.insert(to, *index, from);
                    }
                }
            }
            _ => return false,
        }
        true
    }

    /// Decodes a move that may negate or take the absolute value. False if it is not one.
    fn modified_move(&mut self, inst: Inst) -> bool {
        let operands = &self.function[inst].operands;
        if let Some((source, modifier)) = self.function.as_modified_move(inst)
            && let (Operand::Reg(to), Operand::Reg(from)) = (&operands[0], &operands[source])
            && let Some(lanes) = self.read_modified(from, modifier)
        {
            self.define(to, &lanes, |_| Source::Bits(0));
            return true;
        }
        false
    }

    fn copy(&mut self, to: &RegOperand, from: &RegOperand) {
        if to.same_place(from) && !from.is_undef() && !to.is_undef() {
            return;
        }
        if from.is_undef() {
            return self.define(to, &[], |_| Source::Undefined);
        }
        if self.is_constant(to) {
            return;
        }
        let (source, destination) = (self.view(from), self.view(to));
        let is_physical = to.preg().is_some() && from.preg().is_some();
        let is_aligned = destination.lanes.range().len() == source.lanes.range().len();
        let hidden = if is_aligned { source.zeroed } else { PoolRange::EMPTY };
        if self.is_constant(from) {
            let (lanes, zeros) = (self.read(from), hidden.range().len());
            let zeroed =
                |at| if is_physical || at < zeros { Source::Bits(0) } else { Source::Undefined };
            return self.define(to, &lanes, zeroed);
        }
        self.forget_other_lanes(to);
        // A copy between two kinds of register is never deleted.
        if is_physical
            && (!self.is_model || hidden.range().len() != destination.zeroed.range().len())
        {
            self.write_list(destination.zeroed, |_| Source::Bits(0));
        } else {
            self.move_list(destination.zeroed, hidden, Source::IfZero);
        }
        self.move_list(destination.lanes, source.lanes, Source::Place);
    }

    #[inline]
    pub fn is_constant(&self, operand: &RegOperand) -> bool {
        operand.preg().is_some_and(|reg| self.function.target().is_constant(reg))
    }

    fn insert(&mut self, to: &RegOperand, index: SubReg, from: &RegOperand) {
        let lanes = self.read(from);
        self.define(&self.part(to, index), &lanes, |_| Source::Undefined);
    }

    /// Takes the value from a register without running any instruction.
    fn forget(&mut self, operand: &RegOperand) {
        let view = self.view(operand);
        self.forget_other_lanes(operand);
        self.write_list(view.lanes, |_| Source::Undefined);
        if operand.vreg().is_some() {
            self.write_list(view.zeroed, |_| Source::Undefined);
        }
    }

    /// The operand that names a part of this one, and leaves the other lanes alone.
    fn part(&self, whole: &RegOperand, index: SubReg) -> RegOperand {
        let target = self.function.target();
        let part = match whole.reg {
            Reg::Virtual(vreg) => target
                .compose(self.function[vreg].class, whole.subreg, index)
                .map(|index| whole.at(index)),
            Reg::Physical(reg) => (target.class_of(reg))
                .and_then(|class| target.subregister(class, reg, index))
                .map(|part| RegOperand { reg: part.into(), ..*whole }),
        };
        let part = part.unwrap_or(*whole);
        if part.is_def() { RegOperand::write(part.reg).at(part.subreg) } else { part }
    }

    #[inline]
    pub fn view(&mut self, operand: &RegOperand) -> View {
        self.program.places.view(self.function, operand)
    }

    pub fn write(&mut self, to: Place, from: Source) {
        self.program.writes.push(Write { to, from });
    }

    fn write_list(&mut self, list: PoolRange, source: impl Fn(usize) -> Source) {
        let Program { places, writes, .. } = &mut self.program;
        let places = places.list(list).iter().enumerate();
        writes.extend(places.map(|(at, &to)| Write { to, from: source(at) }));
    }

    /// Writes each place of a list from its counterpart in another, which may be shorter.
    fn move_list(&mut self, to: PoolRange, from: PoolRange, source: impl Fn(Place) -> Source) {
        let Program { places, writes, .. } = &mut self.program;
        let (to, from) = (places.list(to), places.list(from));
        writes.extend(to.iter().zip(from).map(|(&to, &from)| Write { to, from: source(from) }));
        writes.extend(to.iter().skip(from.len()).map(|&to| Write { to, from: Source::Undefined }));
    }

    pub fn read(&mut self, operand: &RegOperand) -> Sources {
        let view = self.view(operand);
        let places = self.program.places.list(view.lanes);
        let mut lanes = SmallVec::from_elem(Source::Undefined, places.len());
        if !operand.is_undef() {
            lanes.iter_mut().zip(places).for_each(|(lane, &place)| *lane = Source::Place(place));
            if self.is_constant(operand) {
                self.find_zeroed_constants(places, &mut lanes);
            }
        }
        lanes
    }

    /// An input after a modifier, if that acts on one lane alone: the one that has the sign.
    pub fn read_modified(&mut self, operand: &RegOperand, modifier: Modifier) -> Option<Sources> {
        let mut lanes = self.read(operand);
        let Some(arithmetic) = modifier.arithmetic() else { return Some(lanes) };
        let bits = u8::try_from(*lane_widths(self.function, operand).last()?).ok()?;
        if bits > 64 || arithmetic == Arithmetic::Integer && lanes.len() > 1 {
            return None;
        }
        let top = lanes.last_mut()?;
        match *top {
            Source::Place(place) => *top = Source::Modified { place, modifier, bits },
            Source::Undefined => {}
            _ => return None,
        }
        Some(lanes)
    }

    /// A unit that never changes, though a write to a narrower register zeroes it, is zero.
    fn find_zeroed_constants(&self, places: &[Place], lanes: &mut [Source]) {
        let target = self.function.target();
        for (at, pair) in places.windows(2).enumerate() {
            if let [Home::Unit(below), Home::Unit(unit)] =
                [pair[0], pair[1]].map(|place| self.program.places.home(place))
                && target.zeroed_units(target.unit_owner(below)).contains(&unit)
            {
                lanes[at + 1] = Source::Bits(0);
            }
        }
    }

    /// Writes a register: its lanes from `lanes`, and each unit that the write zeroes from `zeroed`.
    pub fn define(&mut self, to: &RegOperand, lanes: &[Source], zeroed: impl Fn(usize) -> Source) {
        self.define_with(to, |at| lanes.get(at).copied().unwrap_or(Source::Undefined), zeroed);
    }

    pub fn define_with(
        &mut self,
        to: &RegOperand,
        lane: impl Fn(usize) -> Source,
        zeroed: impl Fn(usize) -> Source,
    ) {
        if self.is_constant(to) {
            return;
        }
        let view = self.view(to);
        self.forget_other_lanes(to);
        self.write_list(view.zeroed, zeroed);
        self.write_list(view.lanes, lane);
    }

    fn forget_other_lanes(&mut self, to: &RegOperand) {
        if to.is_undef() && !to.subreg.is_whole() {
            self.forget(&RegOperand::write(to.reg));
        }
    }

    /// The lanes, of these widths, that fit in so many bytes from an address on.
    pub fn load(&mut self, address: Address, bytes: u32, widths: &[u32]) -> Sources {
        let source = |(offset, bits)| match address {
            Address::Slot(slot, start) => {
                Source::Place(self.program.places.slot_piece(slot, start + offset, bits))
            }
            Address::Invariant(base, start) => {
                Source::Invariant(fingerprint((base, start + offset, bits)))
            }
        };
        pieces(widths, bytes).map(source).collect()
    }

    pub fn store(&mut self, address: Address, bytes: u32, widths: &[u32], lanes: &[Source]) {
        let Address::Slot(slot, start) = address else { return };
        for (at, (offset, bits)) in pieces(widths, bytes).enumerate() {
            let place = self.program.places.slot_piece(slot, start + offset, bits);
            self.write(place, lanes.get(at).copied().unwrap_or(Source::Undefined));
        }
    }
}

/// The offset and width of each lane that lies wholly within the first `bytes`.
fn pieces(widths: &[u32], bytes: u32) -> impl Iterator<Item = (u32, u32)> {
    let all = widths.iter().scan(0, |end, &bits| Some((std::mem::replace(end, *end + bits), bits)));
    all.take_while(move |&(offset, bits)| offset + bits <= 8 * bytes)
}
