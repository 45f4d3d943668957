//! The log of one compilation: a line of JSON for each function.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ralab_measure::Measures;
use ralab_pipeline::{Status, Times};
use serde::Serialize;

/// The version of a line. A later ralab may add keys without changing it.
const FORMAT: u32 = 1;

#[derive(Serialize)]
pub(crate) struct Line<'a> {
    pub function: &'a str,
    /// The source file, as the compiler names it.
    pub file: &'a str,
    pub status: Status,
    pub detail: &'a str,
    /// Whose allocation it has.
    pub by: By,
    /// Those of the function that left the rewriter.
    #[serde(flatten)]
    pub measures: Option<Measures>,
    pub times: Times,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum By {
    Ralab,
    Llvm,
}

pub(crate) struct Log {
    path: PathBuf,
    file: File,
}

impl Log {
    /// Opens the log of the compilation with this token, to add to it.
    pub fn open(folder: &Path, token: u64) -> io::Result<Log> {
        let path = folder.join(format!("{token:016x}.jsonl"));
        let file = fs::create_dir_all(folder)
            .and_then(|()| File::options().create(true).append(true).open(&path));
        Ok(Log { file: file.map_err(|cause| about(&path, cause))?, path })
    }

    /// Each line is one write, so a compilation that is killed leaves only whole ones.
    pub fn add(&mut self, line: &Line<'_>) -> io::Result<()> {
        #[derive(Serialize)]
        struct Versioned<'a> {
            format: u32,
            #[serde(flatten)]
            line: &'a Line<'a>,
        }
        let mut text = serde_json::to_vec(&Versioned { format: FORMAT, line })?;
        text.push(b'\n');
        self.file.write_all(&text).map_err(|cause| about(&self.path, cause))
    }
}

fn about(path: &Path, cause: io::Error) -> io::Error {
    io::Error::other(format!("{}: {cause}", path.display()))
}
