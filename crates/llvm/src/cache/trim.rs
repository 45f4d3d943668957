//! Keeps the cache within its size, by removing the entries that were used longest ago.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use crate::error::{LlvmError, Result};

/// The setting that gives the limit, in megabytes.
const SETTING: &str = "RALAB_CACHE_MB";

const DEFAULT_MEGABYTES: u64 = 10_000;

/// An entry that was used so lately stays, since another process may be about to read it.
const GRACE: Duration = Duration::from_secs(10 * 60);

/// Makes room for a new entry. The folder is looked through for a process's first, and again each
/// time that it has added a tenth of the limit.
pub fn make_room(folder: &Path, bytes: u64) -> Result<()> {
    static ALLOWANCE: Mutex<Option<u64>> = Mutex::new(None);
    let mut allowance = ALLOWANCE.lock().expect("trimming does not panic");
    *allowance = allowance.and_then(|left| left.checked_sub(bytes));
    if allowance.is_none() {
        let limit = limit()?;
        trim(folder, (limit - limit / 10).saturating_sub(bytes), SystemTime::now() - GRACE);
        *allowance = Some(limit / 10);
    }
    Ok(())
}

fn limit() -> Result<u64> {
    let megabytes = match std::env::var(SETTING).unwrap_or_default().as_str() {
        "" => DEFAULT_MEGABYTES,
        text => text.parse().map_err(|_| {
            LlvmError::Input(format!("{SETTING} is `{text}`, and must be a number of megabytes"))
        })?,
    };
    Ok(megabytes.saturating_mul(1_000_000))
}

/// Removes entries that were last used before `cutoff` until the rest fit. Other processes change
/// the folder meanwhile, so a file that cannot be seen or removed is passed over.
fn trim(folder: &Path, bytes: u64, cutoff: SystemTime) {
    // An entry, its seal and its lock go together.
    let mut groups = BTreeMap::<_, Vec<(SystemTime, u64, PathBuf)>>::new();
    for file in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (path, Ok(facts)) = (file.path(), file.metadata()) else { continue };
        if let (true, Ok(time), Some(key)) = (facts.is_file(), facts.modified(), path.file_prefix())
        {
            groups.entry(key.to_owned()).or_default().push((time, facts.len(), path));
        }
    }
    let last_use = |files: &[(SystemTime, u64, PathBuf)]| files.iter().map(|it| it.0).max();
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|files| last_use(files));
    let mut total: u64 = groups.iter().flatten().map(|it| it.1).sum();
    for files in groups {
        if total <= bytes || last_use(&files) >= Some(cutoff) {
            return;
        }
        for (_, size, path) in files {
            let _ = fs::remove_file(path);
            total -= size;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_used_longest_ago_goes_first_and_what_is_in_use_stays() {
        let folder = tempfile::tempdir().unwrap();
        let time = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        for (name, seconds) in
            [("a.ll", 1), ("a.ll.seal", 9), ("b.ll", 2), ("b.ll.seal", 2), ("c.ll", 3)]
        {
            let file = fs::File::create(folder.path().join(name)).unwrap();
            file.set_len(10).and_then(|()| file.set_modified(time(seconds))).unwrap();
        }
        let left_after = |bytes| {
            trim(folder.path(), bytes, time(5));
            ["a.ll", "b.ll", "b.ll.seal", "c.ll"].map(|name| folder.path().join(name).exists())
        };
        assert_eq!(left_after(50), [true; 4]);
        assert_eq!(left_after(49), [true, false, false, true]);
        assert_eq!(left_after(0), [true, false, false, false]);
    }
}
