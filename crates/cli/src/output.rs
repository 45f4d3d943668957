//! Printing that a closed pipe cannot turn into a panic.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use crate::commands::Fallible;

/// Writes to standard output as it is. A reader that has gone away is no error.
pub fn print(text: impl Display) -> Fallible<()> {
    to_standard_output(|out| write!(out, "{text}"))
}

fn to_standard_output(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Fallible<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write to standard output: {error}").into())
        }
        _ => Ok(()),
    }
}

/// Writes a value as one line of JSON to standard output.
pub fn print_json(value: &impl serde::Serialize) -> Fallible<()> {
    print(format_args!("{}\n", serde_json::to_string(value)?))
}

/// Writes a line to standard error.
pub fn note(text: impl Display) {
    // There is nowhere left to report a failure of standard error.
    let _ = writeln!(io::stderr(), "{text}");
}

/// Writes a file atomically, or standard output if the path is `-`.
pub fn write(path: &Path, content: &(impl AsRef<[u8]> + ?Sized)) -> Fallible<()> {
    write_pieces(path, &[content.as_ref()])
}

/// The same for content that is in pieces.
pub fn write_pieces(path: &Path, pieces: &[&[u8]]) -> Fallible<()> {
    let fill = |out: &mut dyn Write| pieces.iter().try_for_each(|piece| out.write_all(piece));
    if path == Path::new("-") || path == Path::new("/dev/stdout") {
        return to_standard_output(fill);
    }
    Ok(ralab_experiment::fill_atomically(path, fill)?)
}
