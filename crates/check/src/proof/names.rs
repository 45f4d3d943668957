//! Places and values in words.

use ralab_mir::{Function, Operand, RegOperand};
use ralab_target::{Lanes, Unit};

use super::values::Value;
use crate::Site;
use crate::program::{Home, Op, Output, Place, Program, Term};

/// Some lanes of an operand: `%7.sel_x`, `$ah`, or failing a name, their bits.
pub fn of_lanes(function: &Function, operand: &RegOperand, lanes: Lanes) -> String {
    let target = function.target();
    let lanes = function.lanes(operand).deposit(lanes);
    let whole = RegOperand::read(operand.reg);
    let (part, widths) = match (operand.vreg(), operand.preg()) {
        (Some(vreg), _) => {
            let class = function[vreg].class;
            (
                target.subreg_of(class, lanes).map(|it| whole.at(it)),
                target.class(class).lane_bits.clone(),
            )
        }
        (_, reg) => {
            let reg = reg.expect("it is not virtual");
            let widths = target.units(reg).iter().map(|&unit| target.unit_bits(unit));
            (target.part(reg, lanes).map(RegOperand::read), widths.collect())
        }
    };
    let name = |operand| function.display_operand(Operand::Reg(operand));
    match (part, lanes.iter().next().zip(lanes.iter().last())) {
        (None, Some((first, last))) => {
            let end_of = |lanes: usize| widths[..lanes].iter().sum::<u32>();
            format!("bits {} to {} of {}", end_of(first), end_of(last + 1) - 1, name(whole))
        }
        (part, _) => name(part.unwrap_or(whole)).to_string(),
    }
}

fn of_units(function: &Function, units: &[Unit]) -> String {
    let target = function.target();
    let top = target.unit_owner(units[units.len() - 1]);
    let reg = target.register_of(units).unwrap_or(top);
    let lanes = target.units(reg).iter().enumerate().filter(|(_, unit)| units.contains(unit));
    of_lanes(function, &RegOperand::read(reg), lanes.map(|(lane, _)| lane).collect())
}

/// Neighbouring places of one register or slot.
pub fn of_places(program: &Program<'_>, places: &[Place]) -> String {
    let function = program.function;
    let homes = places.iter().map(|&place| program.places.home(place));
    match program.places.home(places[0]) {
        Home::Memory => "memory".into(),
        Home::Unit(_) => {
            let unit = |home| if let Home::Unit(unit) = home { Some(unit) } else { None };
            of_units(function, &homes.filter_map(unit).collect::<Vec<_>>())
        }
        Home::Lane(vreg, first) if !function.all_lanes(vreg.into()).has(first.into()) => {
            format!("the bits above {}", function.display_reg(vreg))
        }
        Home::Lane(vreg, _) => {
            let all = function.all_lanes(vreg.into());
            let lane = |home| if let Home::Lane(_, lane) = home { Some(lane.into()) } else { None };
            let lanes = homes.filter_map(lane).filter(|&lane| all.has(lane)).collect();
            of_lanes(function, &RegOperand::read(vreg), lanes)
        }
        Home::Slot { slot, offset, .. } => {
            let bits = |home| if let Home::Slot { bits, .. } = home { bits } else { 0 };
            let last = offset + homes.map(bits).sum::<u32>() - 1;
            format!("bytes {} to {} of %stack.{}", offset / 8, last / 8, function[slot].number)
        }
    }
}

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
