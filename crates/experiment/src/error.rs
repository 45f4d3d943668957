//! Bad input, with its place and cause.

use std::fmt::{self, Display};
use std::path::Path;

/// Input that cannot be used, or a file that cannot be read or written.
#[derive(Clone, Debug)]
pub struct Error(String);

impl Error {
    /// An error with no place, or whose cause names its own.
    pub fn new(cause: impl Display) -> Error {
        Error(cause.to_string())
    }

    /// An error about a whole file.
    pub fn in_file(path: impl AsRef<Path>, cause: impl Display) -> Error {
        Error(format!("{}: {cause}", path.as_ref().display()))
    }

    /// An error about one line of a file.
    pub fn at_line(path: impl AsRef<Path>, line: usize, cause: impl Display) -> Error {
        Error(format!("{}:{line}: {cause}", path.as_ref().display()))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
