//! What can go wrong on the way through LLVM.

use std::fmt::Display;
use std::path::Path;

/// A failure, with a message for the user.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LlvmError {
    /// A tool or library is not installed, or has another version. Says how to get it.
    #[error("{0}")]
    Missing(String),
    /// A file could not be read or written, or its content is wrong.
    #[error("{0}")]
    Input(String),
    /// LLVM cannot do what was asked, or would do it wrong.
    #[error("{0}")]
    Unsupported(String),
    /// LLVM's allocator found too few registers.
    #[error("{0}")]
    OutOfRegisters(String),
    /// A tool ran and failed.
    #[error("{0}")]
    Failed(String),
    /// A program crashed, hung, or printed something else than LLVM's build of it.
    #[error("{0}")]
    Misbehaved(String),
}

pub(crate) type Result<T> = std::result::Result<T, LlvmError>;

/// Adds the file that an error is about.
pub(crate) trait About<T> {
    fn about(self, path: &Path) -> Result<T>;
}

impl<T, E: Display> About<T> for std::result::Result<T, E> {
    fn about(self, path: &Path) -> Result<T> {
        self.map_err(|cause| LlvmError::Input(format!("{}: {cause}", path.display())))
    }
}
