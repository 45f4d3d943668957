//! An interpreter for any target, as a second opinion beside the checker.
//!
//! An opcode that has a [meaning](ralab_target::Meaning) computes it. Any other gives a hash of
//! its inputs, so a wrong input shows in everything that is computed from it. [`memory`] is made of
//! separate objects. A branch with no meaning goes where the seed says. What can be seen of a run
//! is its *events*: the instructions with effects, and what they read.

mod engine;
mod hashing;
mod memory;
mod trace;

use std::borrow::Cow;

use ralab_mir::Function;
use ralab_target::PReg;

use self::engine::Engine;
use self::hashing::{Execution, Results};
pub use self::trace::{End, Event, Reading, Trace};
use crate::Site;
use crate::program::{Program, UnknownSlotAccess};
use crate::simplify::simplified;
use crate::unfold::unfolded_like;

/// The inputs and limits of one run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// Decides all that is not given: the other registers, memory, and uninterpreted branches.
    pub seed: u64,
    /// Registers with their values on entry. A register of over 64 bits gets zeros above those.
    pub inputs: Vec<(PReg, u64)>,
    /// The run is cut off after this many events.
    pub event_limit: usize,
}

impl Default for Run {
    fn default() -> Run {
        Run { seed: 0, inputs: Vec::new(), event_limit: 100_000 }
    }
}

/// How two runs differ, or why one of them cannot be made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Difference(String);

/// How many events [`compare`] looks at. Random functions seldom leave their loops.
const EVENTS_COMPARED: usize = 400;

/// Runs a function, which must pass [`ralab_mir::verify`].
pub fn interpret(function: &Function, run: &Run) -> Result<Trace, UnknownSlotAccess> {
    let program = Program::decode(function)?;
    let mut engine = Engine::new(&program, run, Results::alone(&program));
    let end = engine.run();
    Ok(Trace::new(&program, &engine.events, end))
}

/// Runs two functions from one seed, and gives the first event that tells them apart. Lanes that
/// have no value in `before` may hold anything in `after`.
pub fn compare(before: &Function, after: &Function, seed: u64) -> Option<Difference> {
    let before = &*unfolded_like(before, after);
    let difference = compare_as_written(before, after, seed)?;
    match [before, after].map(simplified) {
        [Cow::Borrowed(_), _] => Some(difference),
        [before, after] => compare_as_written(&before, &after, seed).and(Some(difference)),
    }
}

fn compare_as_written(before: &Function, after: &Function, seed: u64) -> Option<Difference> {
    let [earlier, later] = match Program::decode_both(before, after) {
        Ok(programs) => programs,
        Err(error) => return Some(Difference(error.to_string())),
    };
    let run = Run { seed, event_limit: EVENTS_COMPARED, ..Run::default() };
    let mut first = Engine::new(&earlier, &run, Results::leading(&earlier));
    let first_end = first.run();
    let mut second = Engine::new(&later, &run, first.results.followed_by(&later));
    let second_end = second.run();

    let is_movable = |program: &Program<'_>, it: &Execution| program.operations[it.op].is_movable;
    let mut events = &first.events[..];
    if first_end == End::Limit {
        // The two runs may have been cut off at different stores.
        let last_fixed = events.iter().rposition(|it| !is_movable(&earlier, it));
        events = &events[..last_fixed.map_or(0, |at| at + 1)];
    }
    for (at, expected) in events.iter().enumerate() {
        if is_movable(&earlier, expected) {
            // Each event records the overlapping stores before it, so any order will do here.
            let mut run = second.events.iter().skip(at).take_while(|it| is_movable(&later, it));
            if let Some(ahead) = run.position(|it| second.results.refines(it, &earlier, expected)) {
                second.events[at..=at + ahead].rotate_right(1);
            }
        }
        let site = || Site::of(before, earlier.operations[expected.op].inst);
        let Some(found) = second.events.get(at) else {
            return Some(Difference(format!("the later function stops before {}", site())));
        };
        if !second.results.refines(found, &earlier, expected) {
            let (expected, found) = (Event::new(&earlier, expected), Event::new(&later, found));
            return Some(Difference(format!(
                "event {at} should be\n  {expected}\nbut is\n  {found}"
            )));
        }
    }
    let goes_on = first_end == End::Finished
        && (second_end != End::Finished || second.events.len() > first.events.len());
    goes_on.then(|| Difference("the later function goes on after the earlier has finished".into()))
}
