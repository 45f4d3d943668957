//! Files that a reader sees all of or none of, and their names in commands.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::Error;

/// Replaces the file at `path`, making its folder if need be. A failure leaves the old file.
/// A device or pipe, which cannot be replaced, is written to.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    fill_atomically(path, |file| file.write_all(bytes))
}

/// Like [`write_atomically`], with the content that `fill` writes.
pub fn fill_atomically(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Error> {
    let written = match fs::metadata(path) {
        Ok(found) if !found.is_file() => fs::File::create(path).and_then(|mut it| fill(&mut it)),
        Ok(_) => fs::canonicalize(path).and_then(|path| replace(&path, fill)),
        Err(_) => replace(path, fill),
    };
    written.map_err(|cause| Error::in_file(path, format_args!("cannot write: {cause}")))
}

fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    fill(file.as_file_mut())?;
    if let Ok(old) = fs::metadata(path) {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.persist(path)?;
    Ok(())
}

/// A word as it must be typed to reach a program unchanged through a shell.
pub fn shell_word(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-./:=,+@".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
