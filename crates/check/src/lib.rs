//! The checker: is one function a right coalescing or allocation of another?
//!
//! [`check`] takes two functions and trusts neither. It pairs the instructions that have effects
//! and proves, lane by lane and over the whole control-flow graph, that each pair reads the same
//! values. It compares values and not positions, so it needs no record of what a tool did.
//! `docs/checker.md` lists what it sees through.
//!
//! [`interpret`] runs a function on any target, and [`compare`] sets two runs side by side.
//!
//! This crate never depends on `ralab-live`, `ralab-coalesce` or `ralab-alloc`: a fault that it
//! shared with them would go unseen.
//!
//! It is internal to ralab: the stable interface is that of the crate `ralab`.

mod aliasing;
mod budget;
mod flow;
mod forms;
mod input;
mod interpret;
mod lane_spills;
mod mask;
mod names;
mod program;
mod proof;
mod rules;
mod simplify;
mod unfold;
mod vector_state;
mod verdict;

use std::borrow::Cow;

use ralab_mir::Function;

pub use crate::aliasing::Aliasing;
pub use crate::budget::budget_breach;
pub use crate::input::input_fault;
pub use crate::interpret::{Difference, End, Event, Reading, Run, Trace, compare, interpret};
use crate::program::Program;
pub use crate::program::UnknownSlotAccess;
#[doc(hidden)]
pub use crate::proof::matching;
pub use crate::verdict::{Diagnosis, PathStep, Site, Verdict, WrongLanes};

/// Decides whether `after` does what `before` does and obeys the machine's rules.
///
/// `before` may be at any stage, and `after` at the same or a later one. They may come from
/// different files. Both must pass [`ralab_mir::verify`].
pub fn check(before: &Function, after: &Function) -> Verdict {
    check_with(before, after, &Aliasing::default())
}

/// Like [`check`], with more knowledge of which loads and stores may change places.
pub fn check_with(before: &Function, after: &Function, aliasing: &Aliasing) -> Verdict {
    if !std::ptr::eq(before.target(), after.target()) {
        let [before, after] = [before, after].map(|function| function.target().name());
        return Verdict::Undecided(format!("the targets differ: {before} and {after}"));
    }
    match check_values(before, &lane_spills::as_slots(before, after), aliasing) {
        Verdict::Right => mask::missed_write(before, after).map_or(Verdict::Right, Verdict::from),
        verdict => verdict,
    }
}

/// The verdict for a machine on which every instruction that control passes is run.
fn check_values(before: &Function, after: &Function, aliasing: &Aliasing) -> Verdict {
    let mut verdict = check_as_written(before, after, aliasing);
    if verdict.is_right() {
        return verdict;
    }
    let before = unfold::unfolded_like(before, after);
    if let Cow::Owned(unfolded) = &before {
        verdict = check_as_written(unfolded, after, aliasing);
        if verdict.is_right() {
            return verdict;
        }
    }
    // Simplifying may also make two functions differ, if only one has the constant in the block.
    match [&*before, after].map(simplify::simplified) {
        [Cow::Borrowed(_), _] => verdict,
        [before, after] if check_as_written(&before, &after, aliasing).is_right() => Verdict::Right,
        _ => verdict,
    }
}

fn check_as_written(before: &Function, after: &Function, aliasing: &Aliasing) -> Verdict {
    let [mut earlier, mut later] = match Program::decode_both(before, after) {
        Ok(programs) => programs,
        Err(error) => return Verdict::Undecided(error.to_string()),
    };
    earlier.honour_live_ins();
    later.honour_live_ins();
    let (verdict, reached) = match later.vector_unit {
        Some(unit) => vector_state::prove(unit, &mut earlier, &later, aliasing),
        None => proof::prove([&earlier, &later], aliasing),
    };
    if verdict.is_wrong() {
        if later.vector_unit.is_none()
            && let Some(kill) = earlier.empty_slots_at_omitted_spills()
            && let (Verdict::Right, reached) = proof::prove([&earlier, &later], aliasing)
            && rules::first_breach(before, &later, &reached).is_none()
        {
            let site = Site::of(before, kill);
            return Verdict::Undecided(format!(
                "{site} stands for the spill of an undefined value, and does not name its slot"
            ));
        }
        return verdict;
    }
    if !verdict.is_right()
        && let Some(diagnosis) = proof::misdirected_branch(&earlier, &mut later, aliasing)
    {
        return diagnosis.into();
    }
    rules::first_breach(before, &later, &reached).map_or(verdict, Verdict::from)
}
