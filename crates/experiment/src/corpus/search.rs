//! The files that an item of a corpus stands for. None is lost or repeated, whatever it is called
//! and however it is linked.

use std::collections::HashSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use glob::Pattern;

use crate::Error;

/// The file that `pattern` names, the MIR files below the folder that it names, or its matches.
/// They are sorted.
pub(super) fn files(pattern: &str, folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let path = folder.join(pattern);
    if path.is_file() {
        return Ok(vec![path]);
    }
    let mut found = Vec::new();
    let mut search = |start: &Path, pattern: &str| {
        let parts: Vec<_> = Path::new(pattern).components().collect();
        Search { found: &mut found, entered: HashSet::new() }.descend(start, &parts)
    };
    if path.is_dir() {
        search(&path, "**/*.mir")?;
        search(&path, "**/*.mir.zst")?;
    } else {
        search(folder, pattern)?;
    }
    found.sort();
    let (mut seen, mut files) = (HashSet::new(), Vec::new());
    for file in found {
        if seen.insert(file.canonicalize().map_err(|cause| Error::in_file(&file, cause))?) {
            files.push(file);
        }
    }
    Ok(files)
}

struct Search<'a> {
    found: &'a mut Vec<PathBuf>,
    /// The real path of each folder that has been listed, with how much of the pattern was left.
    entered: HashSet<(PathBuf, usize)>,
}

impl Search<'_> {
    fn descend(&mut self, path: &Path, parts: &[Component<'_>]) -> Result<(), Error> {
        let Some((part, rest)) = parts.split_first() else {
            // A broken link counts, so that it is reported.
            if path.is_file() || path.is_symlink() && !path.exists() {
                self.found.push(path.to_owned());
            }
            return Ok(());
        };
        let text = part.as_os_str().to_string_lossy();
        if Pattern::escape(&text) == text {
            return self.descend(&path.join(part), rest);
        }
        let (pattern, folder) =
            (Pattern::new(&text).map_err(Error::new)?, Path::new(".").join(path));
        let failed = |cause| Error::in_file(path, cause);
        if !folder.is_dir()
            || !self.entered.insert((folder.canonicalize().map_err(failed)?, rest.len()))
        {
            return Ok(());
        }
        let entries = fs::read_dir(&folder).map_err(failed)?.map(|it| Ok(it?.file_name()));
        let mut names = entries.collect::<Result<Vec<_>, _>>().map_err(failed)?;
        // macOS puts a file's attributes in `._NAME` when it copies or archives it.
        names.retain(|name| !name.as_encoded_bytes().starts_with(b"._"));
        names.sort();
        if text == "**" {
            self.descend(path, rest)?;
            return names.iter().try_for_each(|name| self.descend(&path.join(name), parts));
        }
        let mut matches = names.iter().filter(|name| pattern.matches(&name.to_string_lossy()));
        matches.try_for_each(|name| self.descend(&path.join(name), rest))
    }
}

/// A path as text that no other path gives. Bytes that are not UTF-8 are written as `\xE9`.
pub(super) fn name_of(path: &Path) -> String {
    let mut name = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        name += chunk.valid();
        name.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02X}")));
    }
    name
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn each_file_is_found_once() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &[u8]| folder.path().join("corpus").join(OsStr::from_bytes(name));
        fs::create_dir_all(path(b"sub")).unwrap();
        for name in [&b"a.mir"[..], b"caf\xe8.mir", b"caf\xe9.mir", b"._a.mir", b"sub/b.mir"] {
            fs::write(path(name), "").unwrap();
        }
        for (target, link) in [("..", "sub/up"), ("..", "sub/again"), ("a.mir", "same.mir")] {
            symlink(target, path(link.as_bytes())).unwrap();
        }
        for pattern in ["corpus", "corpus/**/*.mir"] {
            let found = files(pattern, folder.path()).unwrap();
            let names: Vec<_> =
                found.iter().map(|it| name_of(it.strip_prefix(path(b"")).unwrap())).collect();
            assert_eq!(names, ["a.mir", r"caf\xE8.mir", r"caf\xE9.mir", "sub/b.mir"]);
        }
        symlink("gone.mir", path(b"broken.mir")).unwrap();
        assert!(files("corpus", folder.path()).unwrap_err().to_string().contains("broken.mir"));
    }
}
