//! Whole programs, built from their source and run.
//!
//! The reference, for output and for figures, is stock clang with all its defaults. Each
//! configuration is built through the plug-in by this executable, and each of the experiment's other
//! compilers as it is given. Programs are taken one at a time, so that nothing of ours runs while
//! one is timed.

mod build;
mod measure;

use std::path::PathBuf;

use ralab_llvm::{Manifest, Schedule};
use ralab_target::Target;
use serde::Serialize;

pub(crate) use self::measure::Bench;

/// What an experiment's `execute` asks for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Execute {
    /// Flags for every build, the reference too.
    pub flags: Vec<String>,
    /// Whether to build without a profile, with one, or both.
    pub profiles: Vec<bool>,
    /// Further builds to compare.
    pub compilers: Vec<OtherCompiler>,
    pub timing: Option<Timing>,
}

/// Another clang, or other flags.
#[derive(Clone, Debug)]
pub(crate) struct OtherCompiler {
    pub name: String,
    /// The program, if not the reference's.
    pub clang: Option<PathBuf>,
    pub flags: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Timing {
    /// In how many layouts each side is linked.
    pub layouts: u64,
    pub schedule: Schedule,
}

/// What an input of the corpus is compiled from.
pub(crate) struct ProgramSource {
    /// The source file, from `folder`, unless there is a manifest.
    pub path: PathBuf,
    pub manifest: Option<Manifest>,
    pub folder: PathBuf,
    /// The corpus entry's flags.
    pub flags: Vec<String>,
    /// The target, if the experiment or the manifest names one.
    pub target: Option<&'static Target>,
}

impl ProgramSource {
    pub fn is_held_out(&self) -> bool {
        self.manifest.as_ref().and_then(Manifest::benchmark).is_some_and(|it| it.held_out)
    }
}
