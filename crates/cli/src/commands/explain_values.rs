//! The allocation half of `ralab explain`.

use std::fmt::Write;

use ralab_alloc::Decision;
use serde::Serialize;

use super::Fallible;

/// What `--json` prints.
#[derive(Serialize)]
pub struct Document<'a> {
    format: u32,
    function: &'a str,
    values: &'a [Decision],
}

impl<'a> Document<'a> {
    pub fn new(function: &'a str, values: &'a [Decision]) -> Document<'a> {
        Document { format: 1, function, values }
    }
}

/// Each value that something happened to, dearest first, with its features and its history.
pub fn text(values: &[Decision]) -> Fallible<String> {
    let is_plain = |value: &Decision| value.outcome == "register" && value.history.is_empty();
    let mut notable: Vec<_> = values.iter().filter(|value| !is_plain(value)).collect();
    notable.sort_by(|a, b| b.spill_cost.total_cmp(&a.spill_cost));
    let mut text = String::new();
    for value in notable {
        let Decision { value: name, class, length, occurrences, spill_cost, outcome, .. } = value;
        let places = value.registers.iter().map(|reg| format!(" {reg}")).collect::<String>();
        writeln!(text, "{name}:{class}  {outcome}{places}")?;
        write!(text, "    length {length}, occurrences {occurrences}, spill cost {spill_cost:.2}")?;
        let call = if value.crosses_call { ", crosses a call" } else { "" };
        let constant = if value.rematerialisable { ", rematerialisable" } else { "" };
        writeln!(text, "{call}{constant}")?;
        value.history.iter().try_for_each(|event| writeln!(text, "    - {event}"))?;
    }
    let count = |outcome| values.iter().filter(|value| value.outcome == outcome).count();
    let [whole, split, memory] = ["register", "split", "memory"].map(count);
    writeln!(text, "Values: {whole} in one register, {split} split, {memory} in memory")?;
    Ok(text)
}
