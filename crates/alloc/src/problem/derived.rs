//! Values that are a cheap function of one or two others, such as the address of a field or of an
//! element.
//!
//! Wherever those *bases* are in registers, such a value is rematerialised instead of reloaded.
//! Unlike a constant it still needs a slot, if there are places where a base is not at hand.

use ralab_cost::{CostModel, Price};
use ralab_mir::{Function, Inst, RegOperand, VReg};
use ralab_target::OpcodeFlags;

use super::values::ValueTable;
use crate::Value;
use crate::occupancy::is_scalar;

/// The one definition of a value, and its virtual inputs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Derivation {
    pub def: Inst,
    /// A lone input stands twice.
    pub bases: [VReg; 2],
    /// The price of one repetition.
    pub price: Price,
}

/// A base with more occurrences than this is not examined.
const MOST_OCCURRENCES: usize = 512;

pub(super) fn find(
    function: &Function,
    model: &dyn CostModel,
    values: &ValueTable,
    value: Value<'_>,
) -> Option<Derivation> {
    let (def, bases) = candidate(function, value)?;
    let suits = |base: Value<'_>| {
        let mut writes = base.occurrences().iter().filter(|it| !it.writes.is_empty());
        // A base must not change while the value is live. One that waits for a later round has no
        // occurrences, so nothing is known of it.
        let is_stable = (1..=MOST_OCCURRENCES).contains(&base.occurrences().len())
            && writes.all(|write| value.stretches_in(write.span).next().is_none());
        // The spiller settles bases first, so none is derived itself.
        is_stable
            && !base.is_tuple()
            && !base.is_rematerialisable()
            && candidate(function, base).is_none()
    };
    let is_derived =
        suits(values.get(bases[0])) && (bases[0] == bases[1] || suits(values.get(bases[1])));
    is_derived.then(|| Derivation { def, bases, price: model.derived_remat() })
}

/// The value's definition and its inputs, if they have the right form.
fn candidate(function: &Function, value: Value<'_>) -> Option<(Inst, [VReg; 2])> {
    let target = function.target();
    let mut writes = value.occurrences().iter().filter(|it| !it.writes.is_empty());
    let (write, None) = (writes.next()?, writes.next()) else { return None };
    let (def, flags) = (write.inst, function.flags(write.inst));
    let is_cheap = flags.contains(OpcodeFlags::REMAT) && !flags.contains(OpcodeFlags::LOAD);
    if !is_cheap || value.is_tuple() || !write.reads.is_empty() || function.has_effects(def) {
        return None;
    }
    if write.is_shared || function.is_annotated(def) {
        return None;
    }
    // Each thread of a GPU computes from its own registers, whichever others are on.
    let is_mask = |reg| target.gpu().is_some_and(|gpu| reg == gpu.mask);
    let is_constant = |it: &RegOperand| {
        let is_fixed = |reg| target.is_constant(reg) || it.is_implicit() && is_mask(reg);
        !it.is_def() && it.preg().is_some_and(is_fixed)
    };
    let mut operands = function[def].indexed_regs().filter(|(_, operand)| !is_constant(operand));
    let (Some((0, result)), Some((_, first)), second, None) =
        (operands.next(), operands.next(), operands.next(), operands.next())
    else {
        return None;
    };
    let base = |input: &RegOperand| {
        input.vreg().filter(|&it| input.is_read() && input.tied_to.is_none() && it != value.vreg())
    };
    let bases = [base(first)?, base(second.map_or(first, |it| it.1))?];
    let is_whole = function.written_lanes(result) == target.lanes(value.class());
    // A scalar may have changed on trips of a loop that a thread had already left.
    let is_alike = |&base: &VReg| {
        is_scalar(function, function[base].class) == is_scalar(function, value.class())
    };
    (is_whole && !result.is_early_clobber() && bases.iter().all(is_alike)).then_some((def, bases))
}
