//! Files kept under a hash of everything that went into them.
//!
//! An entry appears whole or not at all, and is never changed. Any entry may be deleted at any
//! time between runs.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::{About, LlvmError, Result};
use crate::tools::{self, Tool};

/// The setting that names the cache's folder.
const SETTING: &str = "RALAB_CACHE";

/// The version of the layout. Another one uses another folder.
const LAYOUT: &str = "v1";

/// The folder of the cache, which is made if need be.
pub fn folder() -> Result<PathBuf> {
    let chosen = std::env::var_os(SETTING).filter(|it| !it.is_empty()).map(PathBuf::from);
    let root = chosen.or_else(|| Some(dirs::cache_dir()?.join("ralab"))).ok_or_else(|| {
        LlvmError::Missing(format!("there is no cache folder for this user; set {SETTING}"))
    })?;
    let folder = std::path::absolute(root.join(LAYOUT)).about(&root)?;
    fs::create_dir_all(&folder).about(&folder)?;
    Ok(folder)
}

/// What an entry depends on.
pub struct Key(blake3::Hasher);

impl Key {
    /// The key for running a tool with the arguments that a command has so far.
    pub fn of(tool: &Tool, command: &Command) -> Key {
        let start = Key(blake3::Hasher::new()).and(&tool.version);
        command.get_args().fold(start, |key, argument| key.and(argument.as_encoded_bytes()))
    }

    pub fn and(mut self, part: impl AsRef<[u8]>) -> Key {
        let part = part.as_ref();
        self.0.update(&(part.len() as u64).to_le_bytes()).update(part);
        self
    }

    /// The path of the entry, whose content `make` gives if it is not there yet.
    pub fn entry(
        &self,
        extension: &str,
        make: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<PathBuf> {
        entry_at(folder()?.join(&self.0.finalize().to_hex()[..32]).with_extension(extension), make)
    }
}

/// Makes a file unless it exists. Threads and processes that want the same one wait for the first,
/// so `make` must not wait on rayon, whose threads take up other work meanwhile.
pub fn entry_at(path: PathBuf, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<PathBuf> {
    if path.exists() {
        return Ok(path);
    }
    let lock_path = path.with_added_extension("lock");
    let lock = File::create(&lock_path).about(&lock_path)?;
    lock.lock().about(&lock_path)?;
    let made = if path.exists() { Ok(()) } else { make().and_then(|it| write_whole(&path, &it)) };
    // Whoever else holds the lock file has it open, and may have removed it already.
    let _ = fs::remove_file(&lock_path);
    made.map(|()| path)
}

fn write_whole(path: &Path, content: &[u8]) -> Result<()> {
    let folder = path.parent().expect("an entry is in a folder");
    let mut file = tempfile::NamedTempFile::new_in(folder).about(folder)?;
    file.write_all(content).and_then(|()| file.as_file().sync_all()).about(path)?;
    file.persist(path).map(drop).about(path)
}

/// The path of what a command prints for an input. The command must read nothing else.
pub fn filter(
    tool: &Tool,
    command: &mut Command,
    input: &[u8],
    extension: &str,
) -> Result<PathBuf> {
    Key::of(tool, command).and(input).entry(extension, || tools::run(command, input))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_made_once_and_a_failure_leaves_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = || folder.path().join("entry.mir");
        assert!(entry_at(path(), || Err(LlvmError::Failed("no".into()))).is_err());
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
        entry_at(path(), || Ok(b"first".into())).unwrap();
        entry_at(path(), || Ok(b"second".into())).unwrap();
        assert_eq!(fs::read(path()).unwrap(), b"first");
    }

    #[test]
    fn keys_tell_where_one_part_ends() {
        let hash = |a, b| Key(blake3::Hasher::new()).and(a).and(b).0.finalize();
        assert_ne!(hash("-O", "2"), hash("-O2", ""));
    }
}
