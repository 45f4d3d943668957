//! Source variables, as extra registers of BEFORE that its debug instructions assign to.
//!
//! A variable keeps the value that a `DBG_VALUE` gave it when the register is overwritten or dies,
//! so it has lanes of its own. Its first lane says how it was described, and the rest hold the
//! registers of that description. At a join it survives only if it is described alike on all paths.
//!
//! The inlined instances of a variable count as one, since only the module's metadata tells them
//! apart. An assignment to one ends the following of the others, which are then out of scope.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use ralab_mir::{Function, Inst, InstData, Operand, Operands, RegOperand, Symbol};
use ralab_target::{Class, Opcode};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::decode::{Decoder, Source};
use crate::expression::Expression;
use crate::locs::{LocList, Locs, operand_class};
use crate::state::LaneValue;

/// The class and the number of lanes of each of some registers.
type Shapes = SmallVec<[(Class, usize); 1]>;

/// A variable, or a fragment of one.
pub struct Variable {
    pub lanes: LocList,
    /// Itself, and the other fragments that share bits with it.
    pub overlapping: Vec<usize>,
}

/// All that a `DBG_VALUE` or `DBG_VALUE_LIST` says except which registers it names.
pub struct Form {
    /// An instruction that has this form.
    pub example: Inst,
    pub registers: Shapes,
}

/// What a debug instruction does to a variable.
#[derive(Clone, Copy)]
pub struct Assignment {
    pub variable: usize,
    /// `None` if it names no register whose value can move.
    pub form: Option<u32>,
}

#[derive(Default)]
pub struct Variables {
    pub variables: Vec<Variable>,
    pub forms: Vec<Form>,
    pub assignments: SecondaryMap<Inst, Option<Assignment>>,
}

/// The position of a debug instruction's expression, which follows its variable.
pub fn expression_position(data: &InstData) -> Option<usize> {
    match data.opcode {
        Opcode::DBG_VALUE => Some(3),
        Opcode::DBG_VALUE_LIST | Opcode::DBG_INSTR_REF => Some(1),
        _ => None,
    }
}

pub fn expression(function: &Function, data: &InstData) -> Option<Expression> {
    let Operand::Symbol(text) = *data.operands.get(expression_position(data)?)? else {
        return None;
    };
    Expression::parse(&function[text])
}

/// The operands of a debug instruction that a step may have moved. A reserved register keeps its
/// content, and an entry value is by definition in the register that it came in.
pub fn movable(function: &Function, data: &InstData) -> SmallVec<[(usize, RegOperand); 1]> {
    let stays = |reg| {
        function.machine.is_reserved(reg)
            || expression(function, data).is_some_and(|it| it.has("DW_OP_LLVM_entry_value"))
    };
    let operands = data.indexed_regs().filter(|it| !it.1.preg().is_some_and(stays));
    operands.map(|(at, operand)| (at, *operand)).collect()
}

/// The class and the number of lanes of an operand, if it names a part that its register has.
pub fn shape(function: &Function, operand: &RegOperand) -> Option<(Class, usize)> {
    let target = function.target();
    let lanes = match operand.vreg() {
        Some(vreg) if !operand.subreg.is_whole() => {
            target.subreg_lanes(function[vreg].class, operand.subreg)?
        }
        _ => function.all_lanes(operand.reg),
    };
    Some((target.class(operand_class(function, operand)?).inflates_to, lanes.len()))
}

impl Variables {
    pub fn collect(function: &Function, locs: &mut Locs<'_>) -> Variables {
        let mut this = Variables::default();
        let mut fragments = FxHashMap::<Symbol, Vec<(Range<u64>, usize)>>::default();
        let mut forms = FxHashMap::default();
        let mut lane_counts = Vec::new();
        for &note in function.layout.iter().flat_map(|&block| &function[block].debug_insts) {
            let data = &function[note];
            let name = expression_position(data).and_then(|at| data.operands.get(at - 1));
            let Some(&Operand::Symbol(name)) = name else { continue };
            let bits = expression(function, data).and_then(|it| it.fragment());
            let variable =
                this.variable(fragments.entry(name).or_default(), bits.unwrap_or(0..u64::MAX));
            lane_counts.resize(this.variables.len(), 0);
            let form = describe(function, data).map(|key| {
                let registers = key.1.clone();
                lane_counts[variable] =
                    lane_counts[variable].max(registers.iter().map(|it| it.1).sum());
                *forms.entry((key, &function[data.attachments])).or_insert_with(|| {
                    this.forms.push(Form { example: note, registers });
                    this.forms.len() as u32 - 1
                })
            });
            this.assignments[note] = Some(Assignment { variable, form });
        }
        for (at, variable) in this.variables.iter_mut().enumerate() {
            variable.lanes = locs.add_variable(at, 1 + lane_counts[at]);
        }
        this
    }

    /// The number of a fragment, given the known fragments of its variable.
    fn variable(&mut self, known: &mut Vec<(Range<u64>, usize)>, bits: Range<u64>) -> usize {
        if let Some(same) = known.iter().find(|it| it.0 == bits) {
            return same.1;
        }
        let new = self.variables.len();
        let overlapping = known.iter().filter(|it| it.0.start < bits.end && bits.start < it.0.end);
        let mut overlapping: Vec<_> = overlapping.map(|it| it.1).collect();
        overlapping.iter().for_each(|&other| self.variables[other].overlapping.push(new));
        overlapping.push(new);
        self.variables.push(Variable { lanes: LocList::new(), overlapping });
        known.push((bits, new));
        new
    }

    /// Decodes a debug instruction.
    pub fn assign(&self, decoder: &mut Decoder<'_>, note: Inst) {
        let Some(Assignment { variable, form }) = self.assignments[note] else { return };
        let Variable { lanes, overlapping } = &self.variables[variable];
        for &other in overlapping {
            decoder.write(self.variables[other].lanes[0], Source::UNKNOWN);
        }
        let Some(form) = form else { return };
        let function = decoder.code.function;
        let registers = movable(function, &function[note]);
        let read = registers.iter().flat_map(|it| decoder.code.locs.view(&it.1).lanes);
        let mut sources = vec![Source::LaneValue(LaneValue::Form(form))];
        sources.extend(read.map(Source::Loc));
        sources.resize(lanes.len(), Source::UNDEFINED);
        lanes.iter().zip(sources).for_each(|(&to, from)| decoder.write(to, from));
    }
}

/// The operands of a note without its movable registers, and the shapes of those.
fn describe(function: &Function, data: &InstData) -> Option<(Operands, Shapes)> {
    let registers = movable(function, data);
    if registers.is_empty() || data.opcode == Opcode::DBG_INSTR_REF {
        return None;
    }
    let mut operands = data.operands.clone();
    registers.iter().for_each(|&(at, _)| operands[at] = Operand::NoReg);
    Some((operands, registers.iter().map(|it| shape(function, &it.1)).collect::<Option<_>>()?))
}
