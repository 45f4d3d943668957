//! `ralab check`.

use std::collections::HashMap;
use std::path::PathBuf;

use ralab_check::Verdict;
use ralab_experiment::Registry;
use ralab_mir::{Function, Module};
use rayon::prelude::*;

use super::{Fallible, Outcome};
use crate::arguments::{Reading, Threads};
use crate::output;

/// Judge whether AFTER is a right coalescing or allocation of BEFORE
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ralab check before.mir after.mir

Exit status: 0 right, 1 wrong, 2 cannot decide or bad input.")]
pub struct Arguments {
    /// The code that went in
    before: PathBuf,
    /// The code that came out, from any tool
    after: PathBuf,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(arguments: Arguments, _: &Registry) -> Fallible {
    arguments.threads.install(|| {
        let before = arguments.reading.read(&arguments.before)?;
        let after = arguments.reading.read(&arguments.after)?;
        judge(&pairs(&before, &after)?)
    })
}

/// The functions of both files, matched by name.
fn pairs<'a>(before: &'a Module, after: &'a Module) -> Fallible<Vec<(&'a Function, &'a Function)>> {
    let (ours, theirs) = (before.target.name(), after.target.name());
    if ours != theirs {
        return Err(format!("BEFORE is for {ours} and AFTER for {theirs}").into());
    }
    let mut unmatched: HashMap<_, _> = after.functions.iter().map(|it| (&it.name, it)).collect();
    let mut pairs = Vec::new();
    for function in &before.functions {
        let missing = || format!("cannot decide: AFTER has no function `{}`", function.name);
        pairs.push((function, unmatched.remove(&function.name).ok_or_else(missing)?));
    }
    match unmatched.keys().min() {
        Some(name) => Err(format!("cannot decide: BEFORE has no function `{name}`").into()),
        None => Ok(pairs),
    }
}

fn judge(pairs: &[(&Function, &Function)]) -> Fallible {
    let verdicts: Vec<_> = pairs.par_iter().map(|it| ralab_check::check(it.0, it.1)).collect();
    let (mut wrong, mut undecided) = (0, 0);
    for ((function, _), verdict) in pairs.iter().zip(&verdicts) {
        match verdict {
            Verdict::Right => {}
            Verdict::Wrong(diagnosis) => {
                wrong += 1;
                output::print(format_args!("`{}` is wrong:\n{diagnosis}\n", function.name))?;
            }
            Verdict::Undecided(reason) => {
                undecided += 1;
                output::print(format_args!("`{}`: cannot decide: {reason}\n", function.name))?;
            }
        }
    }
    let right = pairs.len() - wrong - undecided;
    output::print(format_args!("{right} right, {wrong} wrong, {undecided} undecided\n"))?;
    if wrong == 0 && undecided > 0 {
        return Err(format!("cannot decide {undecided} of {} functions", pairs.len()).into());
    }
    Ok(Outcome::failed_if(wrong > 0))
}
