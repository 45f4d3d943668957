//! Decodes both functions, so that the instructions that compute give one value the same name in
//! each.
//!
//! A result is named after its write in BEFORE, and the surviving instruction gets that name in
//! AFTER. What a step may compute again elsewhere is named after its opcode and inputs instead.

use cranelift_entity::SecondaryMap;
use ralab_mir::{Block, Function, Inst, InstData, Operand, Operands, RegOperand};
use ralab_target::{Opcode, OpcodeFlags, PReg, Piece};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::decode::{Clobber, Code, Decoder, EffectKind, Source, Sources};
use crate::state::LaneValue;
use crate::variables::Variables;

/// An instruction whose result depends on nothing but its operands.
pub struct Formula {
    /// The number of its opcode with its literals.
    pub shape: u32,
    pub inputs: Sources,
}

/// Both functions, decoded.
pub struct Pair<'f> {
    pub before: Code<'f>,
    pub after: Code<'f>,
    pub formulas: Vec<Formula>,
    pub variables: Variables,
}

/// An instruction of BEFORE that does more than move lanes.
#[derive(Clone)]
struct Operation {
    block: Block,
    /// The write of the first lane of each result.
    results: SmallVec<[u32; 2]>,
}

struct Namer<'f> {
    before: &'f Function,
    operations: SecondaryMap<Inst, Option<Operation>>,
    /// The opcodes that the step has made new instances of.
    repeated: FxHashSet<Opcode>,
    shapes: FxHashMap<(Opcode, Operands), u32>,
    formulas: Vec<Formula>,
    /// The position of the register in each opcode that spills or reloads.
    spill_forms: FxHashMap<Opcode, usize>,
}

impl<'f> Pair<'f> {
    /// Variables are followed only if `with_variables` is set.
    pub fn decode(before: &'f Function, after: &'f Function, with_variables: bool) -> Pair<'f> {
        let mut namer = Namer {
            before,
            operations: SecondaryMap::new(),
            repeated: repeated_opcodes(before, after),
            shapes: FxHashMap::default(),
            formulas: Vec::new(),
            spill_forms: spill_forms(after),
        };
        let mut earlier = Decoder::new(before, Source::UNDEFINED);
        let variables = match with_variables {
            true => Variables::collect(before, &mut earlier.code.locs),
            false => Variables::default(),
        };
        before.layout.iter().for_each(|&block| namer.earlier(&mut earlier, block, &variables));
        let mut later = Decoder::new(after, Source::ZERO);
        after.layout.iter().for_each(|&block| namer.later(&mut later, block, &earlier.code));
        Pair { before: earlier.code, after: later.code, formulas: namer.formulas, variables }
    }
}

fn repeated_opcodes(before: &Function, after: &Function) -> FxHashSet<Opcode> {
    let mut old = SecondaryMap::new();
    before.code().for_each(|(block, inst)| old[inst] = Some((block, before[inst].opcode)));
    let new = after.code().filter(|&(block, inst)| old[inst] != Some((block, after[inst].opcode)));
    new.map(|(_, inst)| after[inst].opcode).collect()
}

fn spill_forms(function: &Function) -> FxHashMap<Opcode, usize> {
    let classes = function.target().classes().filter(|_| !function.stack.is_empty());
    let forms = classes.filter_map(|class| function.machine.spill_form(class));
    let templates = forms.flat_map(|form| [&form.store, &form.load]);
    templates
        .filter_map(|it| Some((it.opcode, it.pieces.iter().position(|&it| it == Piece::Value)?)))
        .collect()
}

impl Namer<'_> {
    fn earlier(&mut self, decoder: &mut Decoder<'_>, block: Block, variables: &Variables) {
        let (function, first) = (self.before, decoder.code.steps.len());
        for reg in incoming_registers(function, block) {
            for loc in decoder.code.locs.whole(reg.into()) {
                decoder.write(loc, Source::LaneValue(LaneValue::Result(next_write(decoder))));
            }
        }
        decoder.finish_step(0, EffectKind::LiveIns, Clobber::Nothing);
        let mut position = 0;
        for inst in function.with_debug_insts(block) {
            let data = &function[inst];
            if function.flags(inst).contains(OpcodeFlags::DEBUG) {
                variables.assign(decoder, inst);
                decoder.finish_step(position, EffectKind::Note, Clobber::Nothing);
                continue;
            }
            if !decoder.moves(data) {
                let formula = self.formula(decoder, inst);
                let results = define(decoder, data, |result, lane, write| {
                    let computed = formula.filter(|_| result == 0).map(|it| self.lane_of(it, lane));
                    computed.unwrap_or(Source::LaneValue(LaneValue::Result(write)))
                });
                self.operations[inst] = Some(Operation { block, results });
            }
            position += 1;
            decoder.finish_step(position, EffectKind::Instruction, decoder.clobber(data));
        }
        decoder.finish_block(block, first);
    }

    fn later(&mut self, decoder: &mut Decoder<'_>, block: Block, earlier: &Code<'_>) {
        let (function, first) = (decoder.code.function, decoder.code.steps.len());
        // Physical registers have the same numbers on both sides, and no step moves what they hold.
        if let Some(live_ins) = earlier.steps[earlier.blocks[block].clone()].first() {
            decoder.code.writes.extend_from_slice(&earlier.writes[live_ins.writes.clone()]);
            decoder.finish_step(0, EffectKind::LiveIns, Clobber::Nothing);
        }
        for (at, &inst) in function[block].insts.iter().enumerate() {
            let data = &function[inst];
            let survivor = self.operations[inst].as_ref().filter(|it| it.block == block);
            let is_rewritten = || data.opcode != self.before[inst].opcode;
            match survivor {
                Some(_) if is_rewritten() && decoder.moves(data) => {}
                Some(operation) => self.survivor(decoder, inst, operation, earlier),
                None if decoder.moves(data) || self.spill_or_reload(decoder, data).is_some() => {}
                None => {
                    let formula = self.formula(decoder, inst);
                    define(decoder, data, |result, lane, _| {
                        let formula = formula.filter(|_| result == 0);
                        formula.map_or(Source::UNKNOWN, |it| self.lane_of(it, lane))
                    });
                }
            }
            decoder.finish_step(at + 1, EffectKind::Instruction, decoder.clobber(data));
        }
        decoder.finish_block(block, first);
    }

    /// Gives an instruction's results the values that they had in BEFORE.
    fn survivor(&self, decoder: &mut Decoder<'_>, inst: Inst, old: &Operation, earlier: &Code<'_>) {
        let (data, original) = (&decoder.code.function[inst], &self.before[inst]);
        let originals: SmallVec<[&RegOperand; 2]> = original.defs().collect();
        let source = |result: usize, lane: usize| {
            let write = old.results[result] + lane as u32;
            match earlier.writes[write as usize].from {
                Source::Formula(..) => Source::Like(write),
                source => source,
            }
        };
        let explicit = |data: &InstData| data.defs().filter(|it| !it.is_implicit()).count();
        let is_folded = data.slot_access.is_some_and(|it| it.stores)
            && (explicit(original), explicit(data)) == (1, 0);
        let is_paired = is_folded || explicit(original) == explicit(data);
        let registers: SmallVec<[_; 2]> = data.defs().map(|it| it.reg).collect();
        define(decoder, data, |result, lane, _| {
            let at = result + usize::from(is_folded);
            let is_same = |it: &&RegOperand| {
                lane < self.before.lanes(it).len()
                    && (it.vreg().is_some() || it.reg == registers[result])
            };
            match originals.get(at).is_some_and(is_same) && is_paired {
                true => source(at, lane),
                false => Source::UNKNOWN,
            }
        });
        if is_folded && !originals[0].is_implicit() {
            let lanes = earlier.locs.view(originals[0]).lanes;
            let pieces = decoder.pieces(data, lanes.iter().map(|&loc| earlier.locs.bits(loc)));
            for (lane, piece) in pieces.into_iter().enumerate() {
                decoder.write(piece, source(0, lane));
            }
        }
    }

    fn spill_or_reload(&self, decoder: &mut Decoder<'_>, data: &InstData) -> Option<()> {
        data.slot_access?;
        let register = data.operands.get(*self.spill_forms.get(&data.opcode)?)?.as_reg()?;
        let lanes = decoder.code.locs.view(register).lanes;
        let widths: SmallVec<[_; 8]> = lanes.iter().map(|&it| decoder.code.locs.bits(it)).collect();
        let pieces = decoder.pieces(data, widths.into_iter());
        if register.is_def() {
            define(decoder, data, |result, lane, _| match pieces.get(lane) {
                Some(&piece) if result == 0 => Source::Loc(piece),
                _ => Source::UNKNOWN,
            });
        } else {
            let sources = decoder.read(register, &lanes)?;
            define(decoder, data, |_, _, _| Source::UNKNOWN);
            pieces.into_iter().zip(sources).for_each(|(to, from)| decoder.write(to, from));
        }
        Some(())
    }

    /// The number of an instruction's formula, if other instructions may compute its first result.
    fn formula(&mut self, decoder: &Decoder<'_>, inst: Inst) -> Option<u32> {
        let function = decoder.code.function;
        let (data, target) = (&function[inst], function.target());
        let mut inputs = Sources::new();
        if !function.is_rematerialisable(inst) {
            if !self.repeated.contains(&data.opcode)
                || function.has_effects(inst)
                || function.flags(inst).contains(OpcodeFlags::LOAD)
            {
                return None;
            }
            for input in data.reads() {
                inputs.extend(decoder.read(input, &decoder.code.locs.view(input).lanes)?);
            }
        }
        // Only a constant register is part of the shape; the others are results or inputs.
        let literal = |operand: &Operand| match operand.as_reg() {
            Some(it) if it.is_implicit() => None,
            Some(it) if it.is_def() || !it.preg().is_some_and(|it| target.is_constant(it)) => {
                Some(Operand::SubReg(Default::default()))
            }
            Some(it) => Some(RegOperand::read(it.reg).into()),
            None => Some(*operand),
        };
        // A constant is the same whichever form makes it.
        let quiet = target.quiet_form(data.opcode).map(|form| {
            InstData::from_template(target, form, |piece| match piece {
                Piece::Operand(at) => data.operands[at],
                _ => Operand::NoReg,
            })
        });
        let data = quiet.as_ref().unwrap_or(data);
        let key = (data.opcode, data.operands.iter().filter_map(literal).collect());
        let unused = self.shapes.len() as u32;
        let shape = *self.shapes.entry(key).or_insert(unused);
        self.formulas.push(Formula { shape, inputs });
        Some(self.formulas.len() as u32 - 1)
    }

    fn lane_of(&self, formula: u32, lane: usize) -> Source {
        let Formula { shape, inputs } = &self.formulas[formula as usize];
        match inputs.is_empty() {
            true => Source::LaneValue(LaneValue::Constant(*shape, lane as u8)),
            false => Source::Formula(formula, lane as u8),
        }
    }
}

/// The physical registers that have values at the start of a block. An argument that only the
/// debug information reads may be missing from the entry's list.
fn incoming_registers(function: &Function, block: Block) -> impl Iterator<Item = PReg> {
    let notes = function[block].debug_insts.iter().filter(move |_| block == function.entry());
    let observed = notes.flat_map(|&note| function[note].regs()).filter_map(RegOperand::preg);
    let listed = function[block].live_ins.iter().map(|live_in| live_in.0);
    let mut registers: SmallVec<[_; 8]> = listed.chain(observed).collect();
    registers.sort_unstable();
    registers.dedup();
    registers.into_iter()
}

fn next_write(decoder: &Decoder<'_>) -> u32 {
    decoder.code.writes.len() as u32
}

/// Writes an instruction's results, and returns the first write of each. `source` is given the
/// number of the result, the lane and the write.
fn define(
    decoder: &mut Decoder<'_>,
    data: &InstData,
    mut source: impl FnMut(usize, usize, u32) -> Source,
) -> SmallVec<[u32; 2]> {
    let results: SmallVec<[_; 4]> = data.defs().collect();
    results.iter().for_each(|result| decoder.forget_other_lanes(result));
    let mut first_writes = SmallVec::from_elem(0, results.len());
    // Backwards, so that an explicit result wins over an `implicit-def` of the register around it.
    for (at, result) in results.iter().enumerate().rev() {
        let view = decoder.code.locs.view(result);
        decoder.fill(&view.zeroed, Source::ZERO);
        first_writes[at] = next_write(decoder);
        for (lane, &loc) in view.lanes.iter().enumerate() {
            let from = source(at, lane, next_write(decoder));
            decoder.write(loc, from);
        }
    }
    first_writes
}
