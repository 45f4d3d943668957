//! `ralab emit`.

use std::path::PathBuf;

use ralab_experiment::{Error, Registry};
use ralab_llvm::Format;

use super::{Fallible, Outcome};
use crate::arguments::Reading;
use crate::output;

/// Have llc turn MIR at any stage into assembly or an object file (needs LLVM 22)
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ralab emit allocated.mir -o program.o && clang program.o
  ralab emit coalesced.mir -o - -- -x86-asm-syntax=intel")]
pub struct Arguments {
    /// The MIR file. Llc does whatever remains to be done, with its verifier on
    input: PathBuf,
    /// An object file if its name ends in .o, and else assembly; - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    reading: Reading,
    /// Flags for llc
    #[arg(last = true, value_name = "FLAG")]
    flags: Vec<String>,
}

pub fn run(arguments: Arguments, _: &Registry) -> Fallible {
    let module = arguments.reading.read(&arguments.input)?;
    let is_object = arguments.output.extension().is_some_and(|it| it == "o");
    let format = if is_object { Format::Object } else { Format::Assembly };
    let code = ralab_llvm::emit(&module, format, &arguments.flags)
        .map_err(|cause| Error::in_file(&arguments.input, cause))?;
    output::write(&arguments.output, &code)?;
    Ok(Outcome::Right)
}
