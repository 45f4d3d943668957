//! Tests of the readers and the writer.

mod bodies;
mod dumps;
mod files;
mod fuzz;
mod verifier;

use std::path::{Path, PathBuf};

use ralab_mir::Module;
use ralab_syntax::{ReadOptions, SyntaxError};

fn dataset(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../datasets").join(path)
}

fn text_of(path: &str) -> String {
    std::fs::read_to_string(dataset(path)).unwrap()
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = folder.read_dir().unwrap().map(|it| it.unwrap().path()).collect();
    files.sort();
    files
}

fn read(text: &str) -> Result<Module, SyntaxError> {
    ralab_syntax::read(text, &ReadOptions::default())
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, SyntaxError>, line: u32, cause: &str) {
    let Err(error) = outcome else { panic!("accepted; expected `{cause}`") };
    assert!(error.line == Some(line) && error.cause.contains(cause), "{error}; expected `{cause}`");
}
