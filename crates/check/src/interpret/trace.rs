//! What can be seen of a run.

use std::fmt;

use ralab_mir::Inst;
use ralab_target::Lanes;

use super::engine::assemble;
use super::hashing::Execution;
use crate::names;
use crate::program::{Program, lane_widths};

/// What a run did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trace {
    /// Its instructions with effects, in order. If it returned, the return is the last.
    pub events: Vec<Event>,
    /// Why it stopped.
    pub end: End,
}

/// Why a run stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum End {
    /// It returned, or reached a block with no way out.
    Finished,
    /// It reached the limit on events, or a loop that has none.
    Limit,
    /// It branched on a register that has no value.
    UndefinedBranch,
}

/// One execution of an instruction with effects.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// The instruction.
    pub inst: Inst,
    /// Its text.
    pub text: String,
    /// What it read, by operand. Tuples and registers of over 64 bits are read in parts.
    pub readings: Vec<Reading>,
}

/// A register, or a part of one, with its value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reading {
    /// Its name, such as `$t2_x`.
    pub name: String,
    /// Its width.
    pub bits: u32,
    /// Its value, if it has one.
    pub value: Option<u64>,
}

impl Trace {
    pub(super) fn new(program: &Program<'_>, events: &[Execution], end: End) -> Trace {
        Trace { events: events.iter().map(|event| Event::new(program, event)).collect(), end }
    }

    /// What the last event, such as a return, read from the register of this name.
    pub fn output(&self, name: &str) -> Option<u64> {
        self.events.last()?.readings.iter().find(|reading| reading.name == name)?.value
    }
}

impl Event {
    pub(super) fn new(program: &Program<'_>, execution: &Execution) -> Event {
        let (function, inst) = (program.function, program.operations[execution.op].inst);
        let mut readings = Vec::new();
        for input in program.inputs(execution.op) {
            let operand =
                input.operand().and_then(|at| function[inst].operands[usize::from(at)].as_reg());
            let Some(operand) = operand else { continue };
            let (lanes, widths) = (execution.input(program, input), lane_widths(function, operand));
            let elements = function
                .operand_class(operand)
                .map_or(&[][..], |it| function.target().elements(it));
            let mut start = 0;
            for end in 1..=lanes.len() {
                let bits: u32 = widths[start..end].iter().sum();
                let goes_on = end < lanes.len()
                    && bits + widths[end] <= u64::BITS
                    && lanes[end].is_some() == lanes[start].is_some()
                    && elements.iter().all(|element| element.has(start) == element.has(end));
                if !goes_on {
                    let name = names::of_lanes(function, operand, (start..end).collect::<Lanes>());
                    let value = assemble(&lanes[start..end], &widths[start..end]).map(|it| it.0);
                    readings.push(Reading { name, bits, value });
                    start = end;
                }
            }
        }
        Event { inst, text: function.display_inst(inst).to_string(), readings }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        for (at, Reading { name, value, .. }) in self.readings.iter().enumerate() {
            write!(f, "{} {name} = ", if at == 0 { "  ;" } else { "," })?;
            match value {
                Some(value) => write!(f, "{value:#x}")?,
                None => f.write_str("undefined")?,
            }
        }
        Ok(())
    }
}
