//! What a value costs, given a place for each site of its [`Web`].
//!
//! With `x(s)` the register of site `s` or memory, and `d(s)` whether the slot may be out of date
//! there, the cost is the sum, weighted by frequency, of:
//!
//! | For each | If | Cost |
//! |---|---|---|
//! | link `a → b` | `x(a)` and `x(b)` are different registers | a move |
//! | | `x(a)` is memory and `x(b)` a register | a reload or a recomputation |
//! | | `d(a)` and not `d(b)` | a store |
//! | copy | its two sides are in different registers | a move |
//! | occurrence | it is in memory | its folded reload and store |
//! | constant | it is defined in a register | a recomputation |
//!
//! subject to: `d(s)` holds at a definition in a register, and never in memory. `d` is chosen to
//! make the sum least. A link that can take no code makes its terms infinite.

use ralab_mir::RegOperand;
use ralab_target::PReg;

use super::Board;
use crate::problem::Escape;
use crate::web::Link;
use crate::{Occurrence, Value, weights};

/// A register, or memory.
pub(super) type Label = Option<PReg>;

/// The price of leaving an operand without the register that it needs. The spiller would find it
/// one for less, but only after everything else is settled.
const UNMET: f64 = 40.0;
/// The price of recomputing a value from its base. The `cost` measure does not count it, but the
/// processor does.
const DERIVATION: f64 = weights::MOVE;

/// The cost of a value that has one register throughout, apart from its copies.
pub(super) fn of_whole(value: Value<'_>) -> f64 {
    let Some(remat) = value.remat() else { return 0.0 };
    let def = value.occurrences().iter().find(|it| it.inst == remat.def);
    def.map_or(0.0, |def| def.frequency * remat.cost)
}

/// Roughly the least that a value can cost.
pub(super) fn least(value: Value<'_>) -> f64 {
    if value.is_rematerialisable() { of_whole(value).min(value.spill_cost()) } else { 0.0 }
}

/// The cost of an occurrence apart from its copy.
pub(super) fn of_occurrence(
    board: &Board<'_>,
    value: Value<'_>,
    occurrence: &Occurrence,
    label: Label,
) -> f64 {
    let through_memory = || {
        let reload =
            if occurrence.reads.is_empty() { 0.0 } else { value.reload_cost(occurrence.reads) };
        reload + value.store_cost(occurrence.writes)
    };
    let cost = match (label, occurrence.escape) {
        (Some(_), Escape::Drop) => value.remat().map_or(0.0, |remat| remat.cost),
        (Some(_), _) | (None, Escape::Drop) => 0.0,
        (None, Escape::Fold(_)) if !has_other_fold(board, value, occurrence) => through_memory(),
        (None, Escape::Transfer(_) | Escape::Recompute) => through_memory(),
        (None, Escape::None | Escape::Fold(_)) => through_memory() + UNMET * weights::SPILL,
    };
    cost * occurrence.frequency
}

fn has_other_fold(board: &Board<'_>, value: Value<'_>, occurrence: &Occurrence) -> bool {
    let zone = board.problem.timeline().zone(occurrence.span.start);
    let operands = board.problem.function()[occurrence.inst].regs().filter_map(RegOperand::vreg);
    operands.filter(|&other| other != value.vreg() && board.is_placed(other)).any(|other| {
        let is_folded = |it: &Occurrence| {
            !it.needs_register() && board.assignment.register_at(other, it.span.start).is_none()
        };
        board.problem.value(other).occurrences_in(zone).iter().any(is_folded)
    })
}

/// The cost of the move or reload on a link.
#[inline]
pub(super) fn of_link(
    value: Value<'_>,
    link: &Link,
    from: Label,
    to: Label,
    is_derivable: bool,
) -> f64 {
    match (from, link.place) {
        _ if to.is_none() || from == to => 0.0,
        (_, None) => f64::INFINITY,
        (Some(_), _) => link.frequency * value.move_cost(link.lanes) + link.toll(),
        (None, _) if is_derivable => link.frequency * DERIVATION + link.toll(),
        (None, _) => link.frequency * value.reload_cost(link.lanes) + link.toll(),
    }
}

/// The cost of a store on a link.
#[inline]
pub(super) fn of_store(value: Value<'_>, link: &Link) -> f64 {
    link.place
        .map_or(f64::INFINITY, |_| link.frequency * value.store_cost(link.lanes) + link.toll())
}
