//! What tells one build of a tool from another.
//!
//! A patched llc prints the version of the stock one, and most of it may be in `libLLVM`. So a tool
//! is known by the content of all the programs and LLVM libraries that are loaded when it prints its
//! version, which takes in the real tool behind a wrapper. Hashing those takes longer than many a
//! compilation, so the cache keeps the result for as long as the files look untouched.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::cache::{Key, hash_file};
use crate::error::{About, Result};
use crate::tools;

/// How the names of LLVM's shared libraries start.
const LIBRARIES: [&str; 3] = ["libLLVM", "libclang", "liblld"];

#[derive(Serialize, Deserialize)]
pub struct Identity {
    /// What the tool prints for `--version`.
    pub banner: String,
    /// The hash of its files' content.
    pub hash: String,
    /// Each file with its [`stamp`].
    files: Vec<(String, Option<String>)>,
}

impl Identity {
    pub fn of(program: &Path) -> Result<Identity> {
        let read = |path: &Path| serde_json::from_slice::<Identity>(&fs::read(path).ok()?).ok();
        let is_current = |path: &Path| read(path).is_some_and(|it| it.is_untouched());
        // These decide what a wrapper runs, and which libraries are found.
        let search = ["PATH", "LD_LIBRARY_PATH"].map(|it| std::env::var_os(it).unwrap_or_default());
        let key = Key::default().and(program.as_os_str().as_encoded_bytes());
        let key = search.iter().fold(key, |key, it| key.and(it.as_encoded_bytes()));
        let examine = || serde_json::to_vec(&Identity::examine(program)?).about(program);
        // Finding a tool needs no cache, so it must not fail for want of one.
        let remembered = key.entry_if("tool", is_current, examine).ok();
        remembered.and_then(|path| read(&path)).map_or_else(|| Identity::examine(program), Ok)
    }

    fn is_untouched(&self) -> bool {
        self.files.iter().all(|(path, then)| then.is_some() && stamp(path.as_ref()) == *then)
    }

    fn examine(program: &Path) -> Result<Identity> {
        let mut command = Command::new(program);
        let output = tools::attempt(command.arg("--version").env("LD_DEBUG", "libs"), b"")?;
        let banner = String::from_utf8_lossy(&output.stdout).into_owned();
        let log = String::from_utf8_lossy(&output.stderr);
        let mut paths: Vec<_> =
            log.lines().filter_map(loaded_file).chain([program.into()]).collect();
        paths.sort();
        paths.dedup();
        // Stamped first, so that a change during the hashing is seen next time.
        let files = paths.iter().map(|it| (it.to_string_lossy().into(), stamp(it))).collect();
        let hashes = paths.iter().map(|path| Ok(*hash_file(path).about(path)?.as_bytes()));
        // Where the files are makes no difference.
        let mut hashes = hashes.collect::<Result<Vec<_>>>()?;
        hashes.sort_unstable();
        hashes.dedup();
        let release = tools::release(&banner).map_or("", |it| it.1);
        let hash = Key::default().and(release).and(hashes.concat()).to_string();
        Ok(Identity { banner, hash, files })
    }
}

/// The program or library of LLVM's that a line of glibc's `LD_DEBUG` log says is being started.
fn loaded_file(line: &str) -> Option<PathBuf> {
    if let Some((_, program)) = line.split_once("initialize program: ") {
        return tools::locate(program.as_ref());
    }
    let library = Path::new(line.split_once("calling init: ")?.1);
    let name = library.file_name()?.to_str()?;
    LIBRARIES.iter().any(|start| name.starts_with(start)).then(|| library.into())
}

/// Something that changes whenever a file is written or replaced.
fn stamp(path: &Path) -> Option<String> {
    let facts = fs::metadata(path).ok()?;
    // Unlike the time of modification, these cannot be kept by a copy or an archive.
    #[cfg(unix)]
    let change = {
        use std::os::unix::fs::MetadataExt;
        (facts.ino(), facts.ctime(), facts.ctime_nsec())
    };
    #[cfg(not(unix))]
    let change = ();
    Some(format!("{:?}", (facts.len(), facts.modified().ok()?, change)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_the_libraries_only_llvms_count() {
        let line = |name| loaded_file(&format!("   7:\tcalling init: /opt/lib/{name}"));
        assert_eq!(line("libLLVM.so.22.1"), Some("/opt/lib/libLLVM.so.22.1".into()));
        assert_eq!(line("libc.so.6"), None);
    }
}
