//! Files kept under a hash of everything that went into them.
//!
//! An entry appears whole or not at all. Beside it lies its *seal*, a hash of its content, whose
//! time of modification says when the entry was last used. An entry that does not match its seal is
//! made again, so any file here may be damaged or deleted between runs.

mod key;
mod trim;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::SystemTime;

pub use self::key::{Key, hash_file};
use crate::error::{About, LlvmError, Result};
use crate::tools::{self, Tool};

/// The setting that names the cache's folder.
const SETTING: &str = "RALAB_CACHE";

/// The version of the layout. Another one uses another folder.
const LAYOUT: &str = "v1";

/// The entries that have been made since [`distrust_cache`], if it has been called.
static REMADE: Mutex<Option<BTreeSet<PathBuf>>> = Mutex::new(None);

const NO_PANIC: &str = "nothing panics while the set is locked";

/// From now on, this process uses nothing from the cache that it has not made itself.
pub fn distrust_cache() {
    REMADE.lock().expect(NO_PANIC).get_or_insert_default();
}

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

impl Key {
    /// The path of the entry, whose content `make` gives if it is not there yet.
    pub fn entry(
        &self,
        extension: &str,
        make: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<PathBuf> {
        self.entry_if(extension, |_| true, make)
    }

    /// Like [`entry`](Self::entry), for one that is also made again unless `is_current`.
    pub fn entry_if(
        &self,
        extension: &str,
        is_current: impl Fn(&Path) -> bool,
        make: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<PathBuf> {
        let folder = folder()?;
        let make = || {
            let content = make()?;
            trim::make_room(&folder, content.len() as u64)?;
            Ok(content)
        };
        ensure(folder.join(self.to_string()).with_extension(extension), is_current, make)
    }
}

/// Makes a file unless it is there and sound.
pub fn entry_at(path: PathBuf, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<PathBuf> {
    ensure(path, |_| true, make)
}

/// Threads and processes that want the same entry wait for the first, so `make` must not wait on
/// rayon, whose threads take up other work meanwhile.
fn ensure(
    path: PathBuf,
    is_current: impl Fn(&Path) -> bool,
    make: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<PathBuf> {
    let is_usable = || is_trusted(&path) && is_sound(&path).unwrap_or(false) && is_current(&path);
    if is_usable() {
        return Ok(path);
    }
    let lock_path = path.with_added_extension("lock");
    let lock = File::create(&lock_path).about(&lock_path)?;
    lock.lock().about(&lock_path)?;
    let made = if is_usable() { Ok(()) } else { make().and_then(|it| store(&path, &it)) };
    // Whoever else holds the lock file has it open, and may have removed it already.
    let _ = fs::remove_file(&lock_path);
    made.map(|()| path)
}

fn is_trusted(path: &Path) -> bool {
    REMADE.lock().expect(NO_PANIC).as_ref().is_none_or(|remade| remade.contains(path))
}

/// Whether an entry matches its seal. This counts as a use.
fn is_sound(path: &Path) -> io::Result<bool> {
    let seal = File::open(path.with_added_extension("seal"))?;
    // A cache that can only be read is still of use.
    let _ = seal.set_modified(SystemTime::now());
    Ok(io::read_to_string(seal)? == hash_file(path)?.to_string())
}

fn store(path: &Path, content: &[u8]) -> Result<()> {
    write_whole(path, content)?;
    write_whole(&path.with_added_extension("seal"), blake3::hash(content).to_hex().as_bytes())?;
    if let Some(remade) = &mut *REMADE.lock().expect(NO_PANIC) {
        remade.insert(path.to_owned());
    }
    Ok(())
}

/// Replaces a file, so that a reader sees all of the new one or none.
pub fn write_whole(path: &Path, content: &[u8]) -> Result<()> {
    let folder = path.parent().expect("a file is in a folder");
    let mut file =
        tempfile::Builder::new().make_in(folder, |it| File::create_new(it)).about(folder)?;
    file.write_all(content).about(path)?;
    file.persist(path).map(drop).about(path)
}

/// The path of what a command prints for an input. It must read nothing else but files that its
/// arguments name.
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
    fn a_damaged_entry_is_made_again() {
        let folder = tempfile::tempdir().unwrap();
        let content = || {
            let path = entry_at(folder.path().join("entry.mir"), || Ok(b"whole".into()));
            fs::read(path.unwrap()).unwrap()
        };
        content();
        for (name, damage) in [("entry.mir", ""), ("entry.mir", "whale"), ("entry.mir.seal", "")] {
            fs::write(folder.path().join(name), damage).unwrap();
            assert_eq!(content(), b"whole");
        }
    }
}
