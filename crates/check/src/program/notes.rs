//! Implicit operands that speak of the register around another operand.

use ralab_mir::{Function, InstData, Operand, Reg, RegOperand};
use ralab_target::{Opcode, OpcodeData, PReg, Target};
use smallvec::SmallVec;

use super::decode::Decoder;
use super::{Place, Source};

/// Whether operand `at` only tells LLVM's liveness about the register around another operand, as
/// the last does in `$eax = MOV32r0 implicit-def $rax`. The hardware knows nothing of it.
pub fn is_liveness_note(function: &Function, data: &InstData, at: usize) -> bool {
    let Some(note) = data.operands[at].as_reg() else { return false };
    // A read that is `undef` keeps nothing alive, so it is no note. It stands for a virtual register.
    if !note.is_implicit() || note.is_early_clobber() || !note.is_def() && note.is_undef() {
        return false;
    }
    let target = function.target();
    if is_declared(target.opcode(data.opcode), note) {
        return false;
    }
    let mut earlier = data.operands[..at].iter().filter_map(Operand::as_reg);
    earlier.any(|other| match (note.reg, other.reg) {
        (Reg::Physical(whole), Reg::Physical(part)) if note.is_def() => {
            other.is_def() && target.overlap(whole, part)
        }
        (Reg::Physical(whole), Reg::Physical(part)) => {
            (other.is_def() || !other.is_undef())
                && covers(target, whole, part)
                && !covers(target, part, whole)
        }
        // On gfx90a this keeps a single register at an even number, as the low half of a pair.
        (whole, part) if whole == part && !note.is_def() && target.gpu().is_some() => {
            note.subreg.is_whole() && other.is_read() && !other.subreg.is_whole()
        }
        (whole, part) => whole == part && note.is_def() && other.is_def() && note.subreg.is_whole(),
    })
}

/// Whether every register unit of `part` is one of `whole`.
fn covers(target: &Target, whole: PReg, part: PReg) -> bool {
    target.units(part).iter().all(|unit| target.units(whole).contains(unit))
}

/// Whether an implicit operand is one that its opcode always has.
pub(super) fn is_declared(signature: &OpcodeData, operand: &RegOperand) -> bool {
    let declared =
        if operand.is_def() { &signature.implicit_defs } else { &signature.implicit_uses };
    operand.preg().is_some_and(|reg| declared.contains(&reg))
}

impl Decoder<'_, '_> {
    /// The rewriter turns a write that is `undef` into `$al = MOV8ri 1, implicit-def $rax`. The
    /// hardware leaves the rest of `$rax` alone, but later passes take it to have no value, and so do
    /// we. Where the rest is to stay, the instruction also reads the whole. Under subregister liveness
    /// it names only the rest, as in `$sgpr5 = COPY $sgpr2, implicit-def $sgpr4`. Any other
    /// instruction then has one more result, but a copy has none.
    pub(super) fn forget_around_results(&mut self, data: &InstData) {
        let (function, target) = (self.function, self.function.target());
        let is_copy = matches!(data.opcode, Opcode::COPY | Opcode::KILL);
        let is_note = |at: usize| is_copy && at > 0 || is_liveness_note(function, data, at);
        let results = || {
            let operands = data.operands.iter().enumerate();
            operands.filter_map(|(at, it)| Some((at, it.as_reg().filter(|it| it.is_def())?)))
        };
        for (at, note) in results().filter(|it| it.1.is_implicit()) {
            let Some(whole) = note.preg().filter(|_| is_note(at)) else { continue };
            if data.reads().filter_map(RegOperand::preg).any(|read| covers(target, read, whole)) {
                continue;
            }
            // A `KILL` writes nothing, and so must keep its result and the zeros above it.
            let mut kept = SmallVec::<[Place; 16]>::new();
            for (_, result) in results().filter(|it| !is_note(it.0)) {
                let view = self.view(result);
                kept.extend_from_slice(self.program.places.list(view.lanes));
                if data.opcode != Opcode::IMPLICIT_DEF {
                    kept.extend_from_slice(self.program.places.list(view.zeroed));
                }
            }
            let lanes = self.view(note).lanes;
            for place in SmallVec::<[Place; 16]>::from_slice(self.program.places.list(lanes)) {
                if !kept.contains(&place) {
                    self.write(place, Source::Undefined);
                }
            }
        }
    }
}
