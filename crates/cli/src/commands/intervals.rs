//! `ralab intervals`.

use std::path::PathBuf;

use ralab_experiment::Registry;
use ralab_live::{SlotIndexes, print_intervals};
use ralab_mir::Function;
use rayon::prelude::*;

use super::{Fallible, Outcome};
use crate::arguments::{Reading, function_named};
use crate::output;

/// Print live intervals as llc -passes='print<live-intervals>' does
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ralab intervals builtin/r600/shading --function trace_spheres")]
pub struct Arguments {
    /// The MIR file or debug dump
    file: PathBuf,
    /// Only this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Also list the instructions with their slot numbers
    #[arg(long)]
    code: bool,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(arguments: Arguments, _: &Registry) -> Fallible {
    let module = arguments.reading.read(&arguments.file)?;
    let functions = match arguments.function.as_deref() {
        Some(name) => std::slice::from_ref(function_named(&module, Some(name))?),
        None => &module.functions,
    };
    let text_of = |function: &Function| {
        let slots = SlotIndexes::as_read(function).map_err(|error| {
            format!("{}: in `{}`: {error}", arguments.file.display(), function.name)
        })?;
        let code = if arguments.code { listing(function, &slots) } else { String::new() };
        Ok(format!("{}{code}", print_intervals(function, &slots)))
    };
    output::print(functions.par_iter().map(text_of).collect::<Fallible<String>>()?)?;
    Ok(Outcome::Right)
}

/// The code, with its registers under the numbers that the intervals have.
fn listing(function: &Function, slots: &SlotIndexes) -> String {
    let mut numbered = function.clone();
    for (vreg, data) in function.vregs.iter() {
        let number = data.ordinal.unwrap_or(vreg.as_u32());
        numbered[vreg].name = Some(numbered.intern(&number.to_string()));
    }
    let mut text = String::from("********** MACHINEINSTRS **********\n");
    for &block in &function.layout {
        text += &format!("{}\tbb.{}:\n", slots.block(block).start, function[block].number);
        for &inst in &function[block].insts {
            text += &format!("{}\t  {}\n", slots.inst(inst), numbered.display_inst(inst));
        }
    }
    text + "\n"
}
