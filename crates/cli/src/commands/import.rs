//! `ralab import`.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use ralab_experiment::{Error, Registry};
use ralab_llvm::{Import, Manifest, Project, Stop};
use ralab_target::Target;
use rayon::prelude::*;

use super::{Fallible, Outcome};
use crate::output;

/// Compile C, C++, OpenCL, LLVM IR, a corpus manifest or a whole project to MIR (needs LLVM 22)
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ralab import hash.c -o hash.mir -- -mavx2 -Iinclude
  ralab import shader.cl --target r600 --stage ssa -o shader.mir
  ralab import datasets/real/lua.toml --target riscv64 -o lua.mir
  ralab import build/compile_commands.json -o corpus")]
pub struct Arguments {
    /// .c, .cpp, .cl, .ll or .bc files, which are linked into one module; or one manifest, one
    /// compile_commands.json, or the RALAB_LOG folder of a build through `ralab cc`
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// Where to write the MIR, or - for standard output. For a project, a name that does not end in
    /// .mir is a folder, which gets a file for each source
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
        [only] if only.is_dir() || Project::is_at(only) => {
            let project = Project::read(only)?;
            for file in &project.skipped {
                output::note(format_args!("{} is left out: it is not C or C++", file.display()));
            }
            let out = &arguments.output;
            if out.extension().is_some_and(|it| it == "mir") || out == "-" {
                project.import(&options)?
            } else {
                let units = project.units.par_iter().with_max_len(1);
                let made =
                    units.map(|unit| unit.import(&options)).collect::<Result<Vec<_>, _>>()?;
                for (unit, path) in project.units.iter().zip(made) {
                    copy(&path, &out.join(format!("{}.mir", unit.name)))?;
                }
                return Ok(Outcome::Right);
            }
        }
        sources => ralab_llvm::import(sources, &options)?,
    };
    copy(&path, &arguments.output)?;
    Ok(Outcome::Right)
}

fn copy(from: &Path, to: &Path) -> Fallible<()> {
    output::write(to, &std::fs::read(from).map_err(|cause| Error::in_file(from, cause))?)
}
