//! Files that a reader sees all of or none of, and their names in commands.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::Error;

/// How the name of a file starts while it is being written.
pub const UNFINISHED: &str = ".tmp-ralab-";

/// The sole right to write results to a folder, until this is dropped or the process ends.
pub struct FolderLock {
    _file: fs::File,
}

impl FolderLock {
    /// Makes and locks a folder, and clears away the files that a killed run was writing there.
    pub fn take(folder: &Path) -> Result<FolderLock, Error> {
        let failed = |cause| Error::in_file(folder, cause);
        fs::create_dir_all(folder).map_err(failed)?;
        let file = fs::File::create(folder.join(".lock")).map_err(failed)?;
        // A file system that has no locks is used without.
        if let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
            return Err(Error::in_file(
                folder,
                "another run is writing here; choose another --out",
            ));
        }
        let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
        // A folder with a lock of its own is another run's.
        let below = entries(folder).map(|it| it.path()).filter(|it| !it.join(".lock").exists());
        for entry in below.flat_map(|it| entries(&it)).chain(entries(folder)) {
            if entry.file_name().as_encoded_bytes().starts_with(UNFINISHED.as_bytes()) {
                fs::remove_file(entry.path())
                    .map_err(|cause| Error::in_file(entry.path(), cause))?;
            }
        }
        Ok(FolderLock { _file: file })
    }
}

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
    let mut file = tempfile::Builder::new()
        .prefix(UNFINISHED)
        .make_in(folder, |path| fs::File::create_new(path))?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_has_one_writer_who_clears_away_unfinished_files() {
        let folder = tempfile::tempdir().unwrap();
        let (plot, mut litter) = (folder.path().join("plots/a.svg"), None);
        let interrupted = fill_atomically(&plot, |_| {
            litter = Some(fs::read_dir(plot.with_file_name(""))?.next().unwrap()?.path());
            Err(io::ErrorKind::Interrupted.into())
        });
        assert!(interrupted.is_err());
        let litter = litter.unwrap();
        [&litter, &plot].iter().for_each(|path| fs::write(path, "").unwrap());
        let lock = FolderLock::take(folder.path()).unwrap();
        assert!(plot.exists() && !litter.exists());
        assert!(FolderLock::take(folder.path()).is_err());
        drop(lock);
        assert!(FolderLock::take(folder.path()).is_ok());
    }
}
