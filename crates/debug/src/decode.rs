//! A function as steps that write lanes, and the decoding of all that only moves them.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use ralab_mir::{Block, Function, InstData, Operand, RegOperand, StackKind, StackObject};
use ralab_target::{Opcode, RegMask};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::locs::{Loc, Locs, View};
use crate::state::LaneValue;

/// A decoded function.
pub struct Code<'f> {
    pub function: &'f Function,
    pub locs: Locs<'f>,
    pub steps: Vec<Effect>,
    pub writes: Vec<Write>,
    /// The steps of each block.
    pub blocks: SecondaryMap<Block, Range<usize>>,
    /// The step that does a block's PHIs for one edge into it.
    pub phis: FxHashMap<(Block, Block), usize>,
}

/// Reads all its sources, then clobbers, then writes. Of two writes to one lane the later wins.
pub struct Effect {
    /// The first position at which it has happened.
    pub position: usize,
    pub kind: EffectKind,
    pub clobber: Clobber,
    pub writes: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EffectKind {
    /// Names what the physical registers hold at the start of a block, and changes none.
    LiveIns,
    Instruction,
    /// A debug instruction, which assigns to a variable.
    Note,
}

pub enum Clobber {
    Nothing,
    Mask(RegMask),
    /// These bits of a slot.
    Slot(StackObject, Range<u32>),
}

#[derive(Clone, Copy)]
pub struct Write {
    pub to: Loc,
    pub from: Source,
}

#[derive(Clone, Copy)]
pub enum Source {
    Loc(Loc),
    LaneValue(LaneValue),
    /// A lane of the result of the [`Formula`](crate::operations::Formula) with this number.
    Formula(u32, u8),
    /// Whatever the write of BEFORE with this number has just written.
    Like(u32),
}

impl Source {
    pub const UNDEFINED: Source = Source::LaneValue(LaneValue::Undefined);
    pub const UNKNOWN: Source = Source::LaneValue(LaneValue::Unknown);
    pub const ZERO: Source = Source::LaneValue(LaneValue::Zero);
}

pub type Sources = SmallVec<[Source; 8]>;

/// Fills a [`Code`], step by step.
pub struct Decoder<'f> {
    pub code: Code<'f>,
    /// What a copy leaves in the lanes that it would zero. BEFORE cannot count on them, since its
    /// copies may be deleted.
    zeroed_by_copies: Source,
}

impl<'f> Decoder<'f> {
    pub fn new(function: &'f Function, zeroed_by_copies: Source) -> Decoder<'f> {
        let code = Code {
            function,
            locs: Locs::new(function),
            steps: Vec::new(),
            writes: Vec::new(),
            blocks: SecondaryMap::new(),
            phis: FxHashMap::default(),
        };
        Decoder { code, zeroed_by_copies }
    }

    pub fn write(&mut self, to: Loc, from: Source) {
        self.code.writes.push(Write { to, from });
    }

    pub fn fill(&mut self, locs: &[Loc], from: Source) {
        self.code.writes.extend(locs.iter().map(|&to| Write { to, from }));
    }

    /// Makes a step of the writes since the last.
    pub fn finish_step(&mut self, position: usize, kind: EffectKind, clobber: Clobber) {
        let start = self.code.steps.last().map_or(0, |last| last.writes.end);
        let writes = start..self.code.writes.len();
        self.code.steps.push(Effect { position, kind, clobber, writes });
    }

    /// Gives a block the steps from `first` on, and makes those of the edges into it.
    pub fn finish_block(&mut self, block: Block, first: usize) {
        self.code.blocks[block] = first..self.code.steps.len();
        let function = self.code.function;
        let insts = function[block].insts.iter().map(|&inst| &function[inst]);
        let mut copies = Vec::new();
        for phi in insts.take_while(|data| data.opcode == Opcode::PHI) {
            let [Operand::Reg(result), inputs @ ..] = &phi.operands[..] else { continue };
            for pair in inputs.chunks_exact(2) {
                if let [Operand::Reg(input), Operand::Block(from)] = pair {
                    copies.push((*from, result, input));
                }
            }
        }
        copies.sort_by_key(|copy| copy.0);
        for edge in copies.chunk_by(|a, b| a.0 == b.0) {
            for &(_, result, input) in edge {
                if self.copy(result, input).is_none() {
                    self.fill(&self.code.locs.whole(result.reg), Source::UNKNOWN);
                }
            }
            self.code.phis.insert((edge[0].0, block), self.code.steps.len());
            self.finish_step(0, EffectKind::Instruction, Clobber::Nothing);
        }
    }

    /// Decodes an instruction of LLVM's own that only moves lanes. False if it is not one.
    pub fn moves(&mut self, data: &InstData) -> bool {
        let start = self.code.writes.len();
        let is_move = self.try_moves(data).is_some();
        if !is_move {
            self.code.writes.truncate(start);
        }
        is_move
    }

    fn try_moves(&mut self, data: &InstData) -> Option<()> {
        use Operand::{Reg, SubReg as Index};
        let (locs, zeroed) = (&self.code.locs, self.zeroed_by_copies);
        match (data.opcode, &data.operands[..]) {
            (Opcode::COPY, [Reg(to), Reg(from), ..]) => self.copy(to, from)?,
            (Opcode::KILL, [Reg(to), Reg(from), ..]) if to.is_def() && to.vreg().is_some() => {
                self.copy(to, from)?;
            }
            (Opcode::KILL | Opcode::BUNDLE | Opcode::PHI, _) => {}
            (Opcode::IMPLICIT_DEF | Opcode::INIT_UNDEF, [Reg(to), ..]) => {
                let lanes = locs.view(to).lanes;
                self.forget_other_lanes(to);
                self.fill(&lanes, Source::UNDEFINED);
            }
            (Opcode::SUBREG_TO_REG, _) => {
                let (to, from, index) = &data.as_subreg_to_reg()?;
                let (whole, part, source) =
                    (locs.view(to), locs.part(to, *index)?, locs.view(from));
                self.forget_other_lanes(to);
                self.fill(&whole.lanes, Source::UNDEFINED);
                self.transfer(&part, from, &source, Source::ZERO)?;
            }
            (Opcode::EXTRACT_SUBREG, [Reg(to), Reg(from), Index(index), ..]) => {
                let (whole, part) = (locs.view(to), locs.part(from, *index)?);
                self.forget_other_lanes(to);
                self.transfer(&whole, from, &part, zeroed)?;
            }
            (Opcode::INSERT_SUBREG, [Reg(to), Reg(base), Reg(from), Index(index), ..]) => {
                let (part, source) = (locs.part(to, *index)?, locs.view(from));
                self.copy(to, base)?;
                self.transfer(&part, from, &source, zeroed)?;
            }
            (Opcode::REG_SEQUENCE, [Reg(to), parts @ ..]) => {
                self.fill(&locs.view(to).lanes, Source::UNDEFINED);
                self.forget_other_lanes(to);
                for pair in parts.chunks_exact(2) {
                    let [Reg(from), Index(index)] = pair else { continue };
                    let part = self.code.locs.part(to, *index)?;
                    self.transfer(&part, from, &self.code.locs.view(from), zeroed)?;
                }
            }
            _ => return None,
        }
        Some(())
    }

    fn copy(&mut self, to: &RegOperand, from: &RegOperand) -> Option<()> {
        // It will be deleted, so it zeroes nothing.
        if to.same_place(from) && !to.is_undef() && !from.is_undef() {
            return Some(());
        }
        self.forget_other_lanes(to);
        let (destination, source) = (self.code.locs.view(to), self.code.locs.view(from));
        // A lowered `SUBREG_TO_REG` looks like this, and means its zeroes.
        let zeroed = if from.vreg().is_some() { Source::ZERO } else { self.zeroed_by_copies };
        self.transfer(&destination, from, &source, zeroed)
    }

    /// Moves lane to lane. `None` if the lanes differ in width or [`read`](Self::read) fails.
    fn transfer(
        &mut self,
        to: &View,
        from: &RegOperand,
        part: &View,
        zeroed: Source,
    ) -> Option<()> {
        let locs = &self.code.locs;
        if to.lanes.iter().zip(&part.lanes).any(|(&a, &b)| locs.bits(a) != locs.bits(b)) {
            return None;
        }
        let sources = self.read(from, &part.lanes)?;
        self.fill(&to.zeroed, if from.is_undef() { Source::UNDEFINED } else { zeroed });
        for (at, &loc) in to.lanes.iter().enumerate() {
            self.write(loc, sources.get(at).copied().unwrap_or(Source::UNDEFINED));
        }
        Some(())
    }

    /// What these lanes of an input hold. `None` for a register such as the stack pointer, which
    /// changes unseen.
    pub fn read(&self, input: &RegOperand, lanes: &[Loc]) -> Option<Sources> {
        let function = self.code.function;
        let source: fn(&Loc) -> Source = match input.preg() {
            _ if input.is_undef() => |_| Source::UNDEFINED,
            Some(reg) if function.target().is_constant(reg) => {
                |&loc| Source::LaneValue(LaneValue::Fixed(loc))
            }
            Some(reg) if function.machine.is_reserved(reg) => return None,
            _ => |&loc| Source::Loc(loc),
        };
        Some(lanes.iter().map(source).collect())
    }

    pub fn forget_other_lanes(&mut self, result: &RegOperand) {
        if result.is_undef() && !result.subreg.is_whole() {
            self.fill(&self.code.locs.whole(result.reg), Source::UNDEFINED);
        }
    }

    /// Those of the lanes that fit in an instruction's access to a slot, as pieces of the slot.
    pub fn pieces(&mut self, data: &InstData, widths: impl Iterator<Item = u32>) -> Vec<Loc> {
        let Some(access) = data.slot_access else { return Vec::new() };
        let (mut start, end) = (8 * access.offset, 8 * (access.offset + access.bytes));
        let piece = |bits| {
            start += bits;
            (start <= end).then(|| self.code.locs.add_piece(access.slot, start - bits, bits))
        };
        widths.map_while(piece).collect()
    }

    /// What an instruction destroys beside its results.
    pub fn clobber(&self, data: &InstData) -> Clobber {
        if let Some(mask) = data.mask() {
            return Clobber::Mask(mask);
        }
        let spill_slot = data.operands.iter().find_map(|operand| match *operand {
            Operand::Stack(slot) if self.code.function[slot].kind == StackKind::Spill => Some(slot),
            _ => None,
        });
        match (data.slot_access, spill_slot) {
            (Some(it), _) if it.stores => {
                Clobber::Slot(it.slot, 8 * it.offset..8 * (it.offset + it.bytes))
            }
            (None, Some(slot)) => Clobber::Slot(slot, 0..u32::MAX),
            _ => Clobber::Nothing,
        }
    }
}
