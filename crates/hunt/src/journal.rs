//! What a campaign has done: a file for each shard, with a line of JSON for each batch.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Fallible;

/// The version of a line.
const FORMAT: u32 = 1;

/// What has come of one batch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Entry {
    format: u32,
    /// Its number.
    pub batch: u64,
    /// The functions that went through, and those among them on which some pass was undecided.
    pub(crate) functions: usize,
    pub(crate) undecided: usize,
    /// For each function that llc refused or died on, why.
    pub(crate) dropped: Vec<String>,
    pub(crate) wrong: Vec<Wrong>,
}

/// A function that has come out wrong.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Wrong {
    pub function: String,
    /// The target, the pass, the symptom and the flags that it needs.
    pub circumstances: String,
    /// If it was reduced: its group, and whether the interpreter sees the fault.
    pub reduced: Option<(String, bool)>,
}

impl Entry {
    pub(crate) fn new(batch: u64) -> Entry {
        Entry { format: FORMAT, batch, ..Entry::default() }
    }

    /// Adds it to a journal in one write. The line break comes first, so that what a killed run has
    /// left of its last line stays a line of its own.
    pub(crate) fn append(&self, path: &Path) -> Fallible<()> {
        let line = format!("\n{}", serde_json::to_string(self)?);
        let file = File::options().create(true).append(true).open(path);
        let written = file.and_then(|mut file| file.write_all(line.as_bytes()));
        Ok(written.map_err(|cause| format!("{}: {cause}", path.display()))?)
    }
}

/// The entries of all the shards in a folder, by batch.
pub struct Summary(pub(crate) BTreeMap<u64, Entry>);

impl Summary {
    pub(crate) fn read(folder: &Path) -> Fallible<Summary> {
        let mut entries = BTreeMap::new();
        for item in folder.read_dir()? {
            let path = item?.path();
            if path.extension().is_none_or(|it| it != "jsonl") {
                continue;
            }
            for (at, line) in String::from_utf8_lossy(&fs::read(&path)?).lines().enumerate() {
                let place = || format!("{}:{}", path.display(), at + 1);
                match serde_json::from_str::<Entry>(line) {
                    Ok(entry) if entry.format == FORMAT => _ = entries.insert(entry.batch, entry),
                    Ok(_) => return Err(format!("{}: it is from a later ralab", place()).into()),
                    // The batch of a line that was cut short is done again.
                    Err(cause) if cause.is_eof() => {}
                    Err(cause) => return Err(format!("{}: {cause}", place()).into()),
                }
            }
        }
        Ok(Summary(entries))
    }

    pub(crate) fn wrong(&self) -> impl Iterator<Item = &Wrong> {
        self.0.values().flat_map(|entry| &entry.wrong)
    }

    /// Whether any function has come out wrong.
    pub fn has_findings(&self) -> bool {
        self.wrong().next().is_some()
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Entry { batch, functions, wrong, .. } = self;
        write!(f, "batch {batch}: {functions} functions, {} wrong", wrong.len())
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = |count: fn(&Entry) -> usize| self.0.values().map(count).sum::<usize>();
        writeln!(
            f,
            "{} batches: {} functions checked, {} wrong, {} undecided; {} more were dropped",
            self.0.len(),
            total(|it| it.functions),
            total(|it| it.wrong.len()),
            total(|it| it.undecided),
            total(|it| it.dropped.len()),
        )?;
        let mut kinds = BTreeMap::<&str, Vec<_>>::new();
        self.wrong().for_each(|it| kinds.entry(&it.circumstances).or_default().push(it));
        for (circumstances, all) in kinds {
            writeln!(f, "\n{circumstances}: {} wrong", all.len())?;
            let mut groups = BTreeMap::<&str, [usize; 2]>::new();
            for (group, is_confirmed) in all.iter().filter_map(|it| it.reduced.as_ref()) {
                let [tests, confirmed] = groups.entry(group).or_default();
                *tests += 1;
                *confirmed += usize::from(*is_confirmed);
            }
            for (group, [tests, confirmed]) in groups {
                writeln!(
                    f,
                    "  {group}/: {tests} reduced, {confirmed} confirmed by the interpreter"
                )?;
            }
        }
        Ok(())
    }
}
