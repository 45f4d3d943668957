//! Rows on disk as they finish, so that a run can be resumed.
//!
//! The journal has one JSON entry on each line and is only appended to. An entry's key is a hash
//! of everything that its row depends on, the executable included. So nothing is ever invalidated:
//! after a change the keys are new and the old entries go unused. A line that was cut short by a
//! kill or a full disk is dropped when the journal is next opened.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::{Error, Execution, Row, write_atomically};

const NO_PANIC: &str = "nothing panics while the journal is locked";

pub(crate) struct Journal {
    path: PathBuf,
    /// After a write has failed nothing more is written, so that only the last line can be cut.
    file: Mutex<Result<File, Error>>,
    stored: Mutex<HashMap<String, Stored>>,
    /// The keys that this run has asked for.
    used: Mutex<Vec<String>>,
}

/// What is known under one key: the rows of a file under a configuration, or a program's figures.
#[derive(Default)]
struct Stored {
    /// By the function's position.
    rows: HashMap<usize, Row>,
    execution: Option<Execution>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    key: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    row: Option<Row>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    execution: Option<Execution>,
}

impl Journal {
    /// Opens the journal of a folder that the caller has locked.
    pub fn open(folder: &Path, fresh: bool) -> Result<Journal, Error> {
        let path = folder.join("journal.jsonl");
        let failed = |cause: io::Error| Error::in_file(&path, cause);
        let file = File::options().read(true).append(true).create(true).open(&path);
        let file = file.map_err(failed)?;
        let (stored, length) =
            if fresh { Default::default() } else { read(&file).map_err(failed)? };
        file.set_len(length).map_err(failed)?;
        let (file, stored) = (Mutex::new(Ok(file)), Mutex::new(stored));
        Ok(Journal { path, file, stored, used: Mutex::default() })
    }

    /// The rows that an earlier run left under this key, by position.
    pub fn take(&self, key: &str) -> HashMap<usize, Row> {
        self.used.lock().expect(NO_PANIC).push(key.to_owned());
        self.stored.lock().expect(NO_PANIC).remove(key).unwrap_or_default().rows
    }

    /// Stores a row. A failed one is not stored but tried again, since the cause may have been
    /// the kill or the full disk itself.
    pub fn add_row(&self, key: &str, row: &Row) {
        if !row.status.is_failure() {
            self.add(&Entry { key: key.to_owned(), row: Some(row.clone()), execution: None });
        }
    }

    /// The figures that this run or an earlier one has stored under this key.
    pub fn execution(&self, key: &str) -> Option<Execution> {
        self.used.lock().expect(NO_PANIC).push(key.to_owned());
        self.stored.lock().expect(NO_PANIC).get(key)?.execution.clone()
    }

    /// Stores the figures of a program that ran right.
    pub fn add_execution(&self, key: &str, execution: &Execution) {
        let execution = Some(execution.clone());
        self.add(&Entry { key: key.to_owned(), row: None, execution: execution.clone() });
        self.stored.lock().expect(NO_PANIC).entry(key.to_owned()).or_default().execution =
            execution;
    }

    /// The error that stopped the writing, if one has.
    pub fn health(&self) -> Result<(), Error> {
        self.file.lock().expect(NO_PANIC).as_ref().map(drop).map_err(Error::clone)
    }

    /// Ends a complete run, and drops the entries that it had no use for.
    pub fn close(self) -> Result<(), Error> {
        self.health()?;
        if self.stored.lock().expect(NO_PANIC).is_empty() {
            return Ok(());
        }
        let mut used = self.used.lock().expect(NO_PANIC);
        used.sort();
        let mut kept = Vec::new();
        let failed = |cause| Error::in_file(&self.path, cause);
        for line in BufReader::new(File::open(&self.path).map_err(failed)?).split(b'\n') {
            let line = line.map_err(failed)?;
            let entry = serde_json::from_slice::<Entry>(&line);
            if entry.is_ok_and(|entry| used.binary_search(&entry.key).is_ok()) {
                kept.extend(line);
                kept.push(b'\n');
            }
        }
        write_atomically(&self.path, &kept)
    }

    fn add(&self, entry: &Entry) {
        let mut line =
            serde_json::to_vec(entry).expect("a row has no map with other keys than text");
        line.push(b'\n');
        let mut file = self.file.lock().expect(NO_PANIC);
        if let Ok(open) = &mut *file
            && let Err(cause) = open.write_all(&line)
        {
            let cause = format!("{cause}; the rows so far are kept, and the same command resumes");
            *file = Err(Error::in_file(&self.path, cause));
        }
    }
}

/// The entries of a journal, and the length of its whole lines.
fn read(file: &File) -> io::Result<(HashMap<String, Stored>, u64)> {
    let (mut stored, mut length) = (HashMap::<String, Stored>::new(), 0);
    let (mut reader, mut line) = (BufReader::new(file), Vec::new());
    while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        length += line.len() as u64;
        if let Ok(entry) = serde_json::from_slice::<Entry>(&line) {
            let known = stored.entry(entry.key).or_default();
            known.rows.extend(entry.row.map(|row| (row.position, row)));
            known.execution = entry.execution.or(known.execution.take());
        }
        line.clear();
    }
    Ok((stored, length))
}
