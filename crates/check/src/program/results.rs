//! What an operation writes: opaque results, unless its opcode is known to give an input or a constant.

use ralab_mir::{InstData, Operand, RegOperand};
use ralab_target::{Opcode, OpcodeData, OpcodeFlags, OperandValues, PReg};
use smallvec::SmallVec;

use super::decode::{Decoder, Sources};
use super::memory::{Access, is_move};
use super::operation::Origin;
use super::replaced::copied_operand;
use super::{Literal, Op, Operation, Output, Source, Term, lane_widths};

impl Decoder<'_, '_> {
    pub(super) fn results(&mut self, op: Op, origins: &[Origin], access: Option<&Access>) {
        let Operation { inst, opcode, .. } = self.program.operations[op];
        let (data, signature) = (&self.function[inst], self.function.target().opcode(opcode));
        // What a callee or inline assembly leaves above a narrow result is its own business.
        let is_opaque = signature.flags.contains(OpcodeFlags::CALL)
            || [Opcode::INLINEASM, Opcode::INLINEASM_BR].contains(&opcode);
        let above = if is_opaque { Source::Undefined } else { Source::Bits(0) };
        for (at, &origin) in origins.iter().enumerate() {
            match (origin, access) {
                (Origin::Written(position), _) => {
                    let result = data.operands[position].as_reg().filter(|it| it.is_def());
                    if result.is_none() {
                        continue;
                    }
                    let result = self.without_repeated_undef(data, position);
                    let limit = self.lane_limit(signature, at);
                    if signature.meaning.is_none() && self.moved_input(op, signature, at).is_none()
                    {
                        let lane =
                            |lane| if lane < limit { opaque(at, lane) } else { Source::Undefined };
                        self.define_with(&result, lane, |_| above);
                    } else {
                        let mut widths = lane_widths(self.function, &result);
                        widths.truncate(limit);
                        let lanes = self.result_lanes(op, signature, at, &widths);
                        self.define(&result, &lanes, |_| above);
                    }
                }
                (Origin::Folded, Some(access)) if at < signature.defs => {
                    let widths = self.class_widths(signature, at);
                    let lanes = self.result_lanes(op, signature, at, widths);
                    self.store(access.address, access.bytes, widths, &lanes);
                }
                (Origin::Relocated(_, value), _) => {
                    let widths = value.widths(self.function.target());
                    let lanes = self.result_lanes(op, signature, at, widths);
                    self.store(value.address(), value.bytes, widths, &lanes);
                }
                _ => {}
            }
        }
    }

    /// The register at `position`. Its `undef` must not undo an earlier result of the instruction.
    pub(super) fn without_repeated_undef(&self, data: &InstData, position: usize) -> RegOperand {
        let result = *data.operands[position].as_reg().expect("it is a register");
        let mut earlier = data.operands[..position].iter().filter_map(Operand::as_reg);
        if result.is_undef() && earlier.any(|it| it.is_def() && it.reg == result.reg) {
            return RegOperand::write(result.reg).at(result.subreg);
        }
        result
    }

    /// The lanes of the input that a result is a mere copy of, if it is.
    fn moved_input(&self, op: Op, signature: &OpcodeData, at: usize) -> Option<&[Source]> {
        let Operation { inst, opcode, .. } = self.program.operations[op];
        let (target, terms) = (self.function.target(), self.program.terms(op));
        let moved = match signature.meaning.as_ref().and_then(|it| it.result(at)) {
            Some(expression) => expression.as_operand()?,
            None if at != 0 => return None,
            None if is_move(target, opcode, terms) => 1,
            None => {
                let data = &self.function[inst];
                copied_operand(target, data).filter(|_| self.is_settled(data))?
            }
        };
        let Term::Input(input) = terms.get(moved)? else { return None };
        Some(&self.program.sources[input.lanes.range()])
    }

    /// One with two inputs is a move only because of which registers they are: the same one twice, or
    /// a zero register. Coalescing and allocation can bring that about, so it counts only if the
    /// earlier function is past them.
    fn is_settled(&self, data: &InstData) -> bool {
        let inputs = data.regs().filter(|it| !it.is_def() && !it.is_implicit());
        self.starts_allocated || inputs.count() < 2
    }

    fn result_lanes(&self, op: Op, signature: &OpcodeData, at: usize, widths: &[u32]) -> Sources {
        if let Some(lanes) = self.moved_input(op, signature, at) {
            return SmallVec::from_slice(lanes);
        }
        let expression = signature.meaning.as_ref().and_then(|it| it.result(at));
        let terms = self.program.terms(op);
        if let Some(mut rest) = expression.and_then(|it| it.evaluate(&Immediates(terms)))
            && widths.iter().all(|&bits| bits <= u32::BITS)
        {
            let next_lane = |&bits: &u32| {
                let lane = rest as u32 & u32::MAX >> (u32::BITS - bits);
                rest >>= bits;
                Source::Bits(lane)
            };
            return widths.iter().map(next_lane).collect();
        }
        (0..widths.len()).map(|lane| opaque(at, lane)).collect()
    }
}

fn opaque(at: usize, lane: usize) -> Source {
    Source::Result(Output { term: at as u16, lane: lane as u16 })
}

/// Of an operation's operands, only the immediates have values before it runs.
struct Immediates<'a>(&'a [Term]);

impl OperandValues for Immediates<'_> {
    fn value(&self, operand: usize) -> Option<i64> {
        match self.0.get(operand)? {
            Term::Literal(Literal::Immediate(value)) => Some(*value),
            _ => None,
        }
    }

    fn is(&self, _: usize, _: PReg) -> Option<bool> {
        None
    }
}
