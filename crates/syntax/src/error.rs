//! Why a text could not be read.

use std::fmt;
use std::path::{Path, PathBuf};

/// A fault in the input. It prints as `file:line: cause`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SyntaxError {
    /// The file, if the text came from one.
    pub path: Option<PathBuf>,
    /// The line at fault, counted from 1, if the fault lies in one.
    pub line: Option<u32>,
    /// What is wrong.
    pub cause: String,
}

impl SyntaxError {
    /// The same fault, in a text that came from this file.
    pub fn in_file(self, path: &Path) -> SyntaxError {
        SyntaxError { path: Some(path.to_owned()), ..self }
    }

    pub(crate) fn new(cause: impl fmt::Display) -> SyntaxError {
        SyntaxError { path: None, line: None, cause: cause.to_string() }
    }

    pub(crate) fn at(line: u32, cause: impl fmt::Display) -> SyntaxError {
        SyntaxError { line: Some(line), ..SyntaxError::new(cause) }
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => write!(f, "{}:{line}: ", path.display())?,
            (Some(path), None) => write!(f, "{}: ", path.display())?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.cause)
    }
}

impl std::error::Error for SyntaxError {}

pub(crate) type Located<T> = Result<T, SyntaxError>;

/// The outcome of reading part of a line. The caller knows which line.
pub(crate) type Parsed<T> = Result<T, String>;

pub(crate) trait AtLine<T> {
    fn at_line(self, line: u32) -> Located<T>;
}

impl<T> AtLine<T> for Parsed<T> {
    fn at_line(self, line: u32) -> Located<T> {
        self.map_err(|cause| SyntaxError::at(line, cause))
    }
}

/// The start of a text, short enough to quote in a message.
pub(crate) fn excerpt(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(60)];
    let shown = start.replace(char::is_control, "\u{fffd}");
    if start.len() < text.len() { shown + "..." } else { shown }
}
