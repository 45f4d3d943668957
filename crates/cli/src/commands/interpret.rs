//! `ralab interpret`.

use std::fmt::Write;
use std::path::PathBuf;

use ralab_check::{End, Event, Run, interpret};
use ralab_experiment::Registry;
use ralab_target::{PReg, Target};

use super::{Fallible, Outcome};
use crate::arguments::{Reading, function_named};
use crate::output;

/// Run a function, and print what it returns
#[derive(clap::Args)]
#[command(after_help = "Example:
  ralab interpret datasets/cases/2012/before.txt --floats \\
      --input t1_x=10,t1_y=20,t1_z=30,t1_w=2

An opcode with no meaning in its target gives a hash of its inputs.")]
pub struct Arguments {
    /// MIR or a debug dump, at any stage
    file: PathBuf,
    /// The function to run, if the file has several
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Registers' values on entry: integers, or 32-bit floats if written with a point
    #[arg(long = "input", value_name = "REGISTER=VALUE", value_delimiter = ',')]
    inputs: Vec<String>,
    /// Take every value given, and every 32-bit value printed, as a float
    #[arg(long)]
    floats: bool,
    /// Print every store, call and branch, and not only the last instruction
    #[arg(long)]
    trace: bool,
    /// Decides the other registers, memory, and the branches that have no meaning
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Stop after this many stores, calls and branches
    #[arg(long, value_name = "N", default_value_t = Run::default().event_limit as u32)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    limit: u32,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(arguments: Arguments, _: &Registry) -> Fallible {
    let module = arguments.reading.read(&arguments.file)?;
    let function = function_named(&module, arguments.function.as_deref())?;
    let mut run = Run::default();
    (run.seed, run.event_limit) = (arguments.seed, arguments.limit as usize);
    for text in &arguments.inputs {
        run.inputs.push(input(module.target, text, arguments.floats)?);
    }
    let trace = interpret(function, &run)?;
    let first_shown = if arguments.trace { 0 } else { trace.events.len().saturating_sub(1) };
    let mut text = String::new();
    for event in &trace.events[first_shown..] {
        write_event(&mut text, event, arguments.floats)?;
    }
    match trace.end {
        End::Finished => {}
        End::UndefinedBranch => text += "stopped: the branch depends on a register with no value\n",
        _ => writeln!(text, "stopped: still running after {} events", trace.events.len())?,
    }
    output::print(text)?;
    Ok(Outcome::Right)
}

fn input(target: &Target, text: &str, floats: bool) -> Fallible<(PReg, u64)> {
    let (name, value) =
        text.split_once('=').ok_or_else(|| format!("`{text}` is not REGISTER=VALUE"))?;
    // Dumps write registers in capitals, after a `%`.
    let register = target.register_named(&name.trim_start_matches(['$', '%']).to_lowercase());
    let register = register.ok_or_else(|| format!("{} has no register `{name}`", target.name()))?;
    let bits = match value.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None if floats || value.contains('.') => {
            value.parse().ok().map(|it: f32| it.to_bits().into())
        }
        None => value.parse().ok().map(i64::cast_unsigned),
    };
    Ok((register, bits.ok_or_else(|| format!("`{value}` is not a number"))?))
}

fn write_event(text: &mut String, event: &Event, floats: bool) -> std::fmt::Result {
    writeln!(text, "{}", event.text)?;
    for reading in &event.readings {
        write!(text, "  {} = ", reading.name)?;
        let Some(value) = reading.value else {
            writeln!(text, "undefined")?;
            continue;
        };
        let (float, above) = (f32::from_bits(value as u32), u64::BITS.saturating_sub(reading.bits));
        let signed = value.cast_signed() << above >> above;
        match reading.bits {
            32 if floats => writeln!(text, "{float}")?,
            // Small integers are subnormal as floats, and small negative ones are not numbers.
            32 if float.is_normal() => writeln!(text, "{signed} ({value:#x}, float {float:?})")?,
            _ => writeln!(text, "{signed} ({value:#x})")?,
        }
    }
    Ok(())
}
