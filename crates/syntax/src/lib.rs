//! LLVM MIR in and out, and LLVM debug dumps in.
//!
//! [`read`] takes MIR as `llc` prints it and as people write it, and gives verified functions.
//! [`write()`] gives MIR that `llc` resumes from. What ralab does not interpret passes from one to
//! the other untouched. `docs/input.md` lists what is accepted, and the limits.
//!
//! This crate depends only on `ralab-mir` and `ralab-target`.
//!
//! It is internal to ralab: the stable interface is that of the crate `ralab`.

mod cursor;
mod dump;
mod error;
mod file;
mod isolate;
mod prologue;
mod read;
mod text;
mod write;
mod yaml;

use ralab_target::Target;

pub use dump::{Listing, read_log};
pub use error::SyntaxError;
pub use file::{read, read_bytes, read_file, read_log_file};
pub use isolate::isolate;
pub use read::{function_name, read_body};
pub use write::{write, write_body, write_document, write_function, write_pinned, write_prologue};

/// What the reader is told besides the text.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The target, whatever the text says.
    pub target: Option<&'static Target>,
}

impl ReadOptions {
    /// Options that override the text's target, if one is given.
    pub fn for_target(target: impl Into<Option<&'static Target>>) -> ReadOptions {
        ReadOptions { target: target.into() }
    }
}
