//! Hashes of all that a tool's output depends on.

use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::Command;

use crate::tools::Tool;

/// How deep response files may name each other.
const NESTING: usize = 8;

/// What an entry depends on.
#[derive(Default)]
pub struct Key(blake3::Hasher);

impl Key {
    /// The key for running a tool with the arguments that a command has so far, and with the files
    /// that they name as they are now.
    pub fn of(tool: &Tool, command: &Command) -> Key {
        let folder = command.get_current_dir().unwrap_or(Path::new(""));
        let start = Key::default().and(&tool.identity);
        command.get_args().fold(start, |key, argument| key.and_argument(argument, folder, NESTING))
    }

    pub fn and(mut self, part: impl AsRef<[u8]>) -> Key {
        let part = part.as_ref();
        self.0.update(&(part.len() as u64).to_le_bytes()).update(part);
        self
    }

    /// Nothing says which flags take files, so any part of one that is the name of a file counts.
    fn and_argument(self, argument: &OsStr, folder: &Path, nesting: usize) -> Key {
        let mut key = self.and(argument.as_encoded_bytes());
        let text = argument.to_string_lossy();
        let value = text.split_once('=').map(|it| it.1);
        let parts = text.split(['=', ',', '@']).chain(value).filter(|&it| it != text);
        for name in parts.map(OsStr::new).chain([argument]) {
            let mut path = folder.join(name);
            if text.starts_with("-fprofile") && path.is_dir() {
                path.push("default.profdata");
            }
            // Reading a device or a pipe might never end.
            if let Some(Ok(hash)) = path.is_file().then(|| hash_file(&path)) {
                key = key.and(hash.as_bytes());
            }
        }
        let response_file = text.strip_prefix('@').map(|name| folder.join(name));
        let response_file = response_file.filter(|path| nesting > 0 && path.is_file());
        let words = response_file.and_then(|path| shlex::split(&fs::read_to_string(path).ok()?));
        let words = words.unwrap_or_default();
        words.iter().fold(key, |key, word| key.and_argument(word.as_ref(), folder, nesting - 1))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.finalize().to_hex()[..32])
    }
}

pub fn hash_file(path: &Path) -> io::Result<blake3::Hash> {
    Ok(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_tell_where_one_part_ends() {
        let key = |a, b| Key::default().and(a).and(b).to_string();
        assert_ne!(key("-O", "2"), key("-O2", ""));
    }

    #[test]
    fn a_key_covers_the_files_that_a_flag_names() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("flags"), "-O2 '-load=default.profdata' @flags").unwrap();
        for flag in [
            "default.profdata",
            "-load=default.profdata",
            "-Wl,--script,default.profdata",
            "-fprofile-use=.",
            "@flags",
        ] {
            let key = |content| {
                fs::write(folder.path().join("default.profdata"), content).unwrap();
                Key::default().and_argument(flag.as_ref(), folder.path(), NESTING).to_string()
            };
            assert_ne!(key("old"), key("new"), "{flag}");
            assert_eq!(key("old"), key("old"), "{flag}");
        }
    }
}
