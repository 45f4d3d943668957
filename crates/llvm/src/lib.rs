//! LLVM 22 at ralab's boundary: real programs in, running programs out, and LLVM as a rival.
//!
//! | Step | Entry point |
//! |---|---|
//! | Source or IR to MIR | [`import`] |
//! | A pinned package to MIR | [`Manifest`] |
//! | A project's compile commands to MIR | [`Project`] |
//! | A pinned package to a program, by any [`Compiler`] | [`Manifest::compile`] |
//! | LLVM's coalescer and allocators on our functions | [`Llc`] |
//! | MIR to assembly or an object | [`emit`] |
//! | MIR to a program that is run | [`Workload`] |
//! | Source to a program that is counted and timed | [`Compiler`], [`Program`], [`time_pair`] |
//!
//! Everything goes through the stock command-line tools, which are looked for on first use. What
//! they make is kept in a cache by content, so that no large file is compiled twice.
//! `docs/llvm.md` lists the settings.
//!
//! This crate knows no coalescer or allocator of ours. It is the one place that names targets and
//! their opcodes, since the quirks of llc are not part of any machine's description.
//!
//! It is internal to ralab: the stable interface is that of the crate `ralab`.

mod aliasing;
mod analysis;
mod batches;
mod benchmark;
mod cache;
mod emit;
mod error;
mod execute;
mod identity;
mod import;
mod ir;
mod lost_state;
mod manifest;
mod native;
mod outline;
mod package;
mod passes;
mod platform;
mod program;
mod project;
mod tables;
mod timing;
mod tools;

pub use aliasing::disjoint_accesses;
pub use analysis::print_analysis;
pub use benchmark::{Benchmark, Compiler, Objects, merge_profile};
pub use cache::distrust_cache;
pub use emit::{Format, emit};
pub use error::LlvmError;
pub use execute::Workload;
pub use import::{Import, Stop, import, is_source, suits};
pub use ir::triple;
pub use manifest::Manifest;
pub use native::Native;
pub use passes::{Llc, Pass, PassOutput, text_for_llc};
pub use program::{Counts, Program, code_bytes, compare_output};
pub use project::{Project, TranslationUnit, record_command};
pub use tables::{extractor, follow_selected_llvm, target};
pub use timing::{Schedule, time_pair};
pub use tools::{identity_of, locate, path_of, version};
