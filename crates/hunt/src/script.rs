//! A user's test of whether a function is still of interest, as for `llvm-reduce`.

use std::process::Command;

use ralab_mir::{Function, Module};

use crate::llc::written;
use crate::shrink::alone;
use crate::{Fallible, process};

/// A command that is given the path of a MIR file, and exits with 0 to keep it.
pub struct Script {
    text: String,
    words: Vec<String>,
}

impl Script {
    /// The words are split as a shell would.
    pub fn new(text: &str) -> Fallible<Script> {
        let words = shlex::split(text).filter(|words| !words.is_empty());
        let words = words.ok_or_else(|| format!("`{text}` is no command"))?;
        Ok(Script { text: text.to_owned(), words })
    }

    /// Runs it on one function of a module.
    pub fn accepts(&self, module: &Module, function: &Function) -> Fallible<bool> {
        let file = written(&alone(module, function))?;
        let mut command = Command::new(&self.words[0]);
        Ok(process::attempt(command.args(&self.words[1..]).arg(file.path()), process::TIME_LIMIT)?
            .0)
    }

    /// A module as a test for LLVM's lit, which passes once the command no longer accepts it.
    pub fn lit_test(&self, module: &Module) -> String {
        format!("# RUN: not {} %s\n{}", self.text, ralab_llvm::text_for_llc(module))
    }
}
