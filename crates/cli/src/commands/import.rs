//! `ralab import`.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use ralab_experiment::{Error, Registry};
use ralab_llvm::{Import, Manifest, Stop};
use ralab_target::Target;

use super::{Fallible, Outcome};
use crate::output;

/// Compile C, C++, OpenCL, LLVM IR or a corpus manifest to MIR (needs LLVM 22)
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ralab import hash.c -o hash.mir -- -mavx2 -Iinclude
  ralab import shader.cl --target r600 --stage ssa -o shader.mir
  ralab import datasets/real/lua.toml --target riscv64 -o lua.mir")]
pub struct Arguments {
    /// .c, .cpp, .cl, .ll or .bc files, which are linked into one module; or one manifest
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// Where to write the MIR, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The target's name [default: that of the IR, the manifest's first, or this machine's]
    #[arg(long)]
    target: Option<String>,
    /// Stop in SSA, before the coalescer, or before the allocator
    #[arg(long, default_value = "coalescer")]
    #[arg(value_parser = PossibleValuesParser::new(Stop::NAMED.map(|it| it.0)).try_map(|it| it.parse::<Stop>()))]
    stage: Stop,
    /// A flag for llc; may be repeated
    #[arg(long = "llc", value_name = "FLAG", allow_hyphen_values = true)]
    llc_flags: Vec<String>,
    /// Flags for the compiler, after -O2
    #[arg(last = true, value_name = "FLAG")]
    flags: Vec<String>,
}

pub fn run(arguments: Arguments, _: &Registry) -> Fallible {
    let mut options = Import::default();
    options.target = arguments.target.as_deref().map(Target::builtin).transpose()?;
    options.stop = arguments.stage;
    options.flags = arguments.flags;
    options.llc_flags = arguments.llc_flags;
    let path = match arguments.inputs.as_slice() {
        [only] if only.extension().is_some_and(|it| it == "toml") => {
            let manifest = Manifest::read(only)?;
            options.target =
                Some(options.target.map_or_else(|| Target::builtin(&manifest.targets()[0]), Ok)?);
            manifest.import(&options)?
        }
        sources => ralab_llvm::import(sources, &options)?,
    };
    let mir = std::fs::read(&path).map_err(|cause| Error::in_file(&path, cause))?;
    output::write(&arguments.output, &mir)?;
    Ok(Outcome::Right)
}
