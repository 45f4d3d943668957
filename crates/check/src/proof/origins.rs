//! Values in words.

use super::values::Value;
use crate::Site;
use crate::names::{of_lanes, of_units};
use crate::program::{Op, Output, Program, Term};

/// The values of neighbouring lanes, which have one origin.
pub fn of_values(program: &Program<'_>, values: &[Value]) -> String {
    let function = program.function;
    let site = |op: Op| Site::of(function, program.operations[op].inst);
    match values[0] {
        Value::Undefined => "no value".into(),
        Value::Clobbered(call) => format!("whatever {} leaves there", site(call)),
        Value::Bits(_) if values.iter().all(|&it| it == Value::Bits(0)) => "zero".into(),
        Value::Bits(_) => {
            let digits = |value: &Value| match value {
                Value::Bits(bits) => format!("{bits:#x}"),
                _ => String::new(),
            };
            let lanes: Vec<_> = values.iter().map(digits).collect();
            format!("a constant ({}, from the low lane up)", lanes.join(" "))
        }
        Value::Invariant(_) => "a constant from memory".into(),
        Value::Argument(_) => {
            let unit =
                |value: &Value| if let Value::Argument(it) = *value { Some(it) } else { None };
            let units: Vec<_> = values.iter().filter_map(unit).collect();
            format!("{} as it was on entry", of_units(function, &units))
        }
        Value::FirstMemory => "memory as it was on entry".into(),
        Value::Result(op, output) => {
            format!("{} from {}", of_result(program, op, output, values), site(op))
        }
        Value::Stale(op, output) => {
            let result = of_result(program, op, output, values);
            format!("{result} from the latest turn of {}", site(op))
        }
        Value::Join(_) | Value::Entry(_) => "a value that depends on the path".into(),
    }
}

fn of_result(program: &Program<'_>, op: Op, output: Output, values: &[Value]) -> String {
    let data = &program.function[program.operations[op].inst];
    let operand = match program.terms(op).get(usize::from(output.term)) {
        Some(&Term::Output(at)) => data.operands[usize::from(at)].as_reg().filter(|it| it.is_def()),
        _ if output.term == Output::MEMORY => return "memory".into(),
        _ => return "what the unwinder leaves".into(),
    };
    let lanes = values.iter().filter_map(|value| match value {
        Value::Result(_, output) | Value::Stale(_, output) => Some(usize::from(output.lane)),
        _ => None,
    });
    operand.map_or("the result".into(), |it| of_lanes(program.function, it, lanes.collect()))
}
