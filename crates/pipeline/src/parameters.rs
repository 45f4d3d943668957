//! The parameters of a strategy, as its constructor sees them.

use std::fmt::Display;
use std::path::Path;
use std::str::FromStr;

use crate::{Choice, unknown};

/// The values given for a strategy's parameters. A key that the strategy never asks for is an
/// error, so it asks for all of them before it looks at any.
pub struct Parameters<'a> {
    choice: &'a Choice,
    folder: &'a Path,
    asked: Vec<&'static str>,
}

impl<'a> Parameters<'a> {
    pub(crate) fn new(choice: &'a Choice, folder: &'a Path) -> Parameters<'a> {
        Parameters { choice, folder, asked: Vec::new() }
    }

    /// The value of a parameter, if one is given.
    pub fn get<T: FromStr<Err: Display>>(
        &mut self,
        key: &'static str,
    ) -> Result<Option<T>, String> {
        self.asked.push(key);
        let Some(value) = self.choice.parameters.get(key) else { return Ok(None) };
        let bad = |cause| format!("`{}` cannot take `{key}={value}`: {cause}", self.choice.name);
        value.parse().map(Some).map_err(bad)
    }

    /// The value of a parameter that is `on` or `off`.
    pub fn switch(&mut self, key: &'static str, default: bool) -> Result<bool, String> {
        match self.get::<String>(key)?.as_deref() {
            None => Ok(default),
            Some("on") => Ok(true),
            Some("off") => Ok(false),
            Some(other) => Err(format!("`{key}` is `on` or `off`, not `{other}`")),
        }
    }

    /// The folder that relative paths start from: that of the experiment file.
    pub fn folder(&self) -> &Path {
        self.folder
    }

    pub(crate) fn reject_unasked(&self) -> Result<(), String> {
        match self.choice.parameters.keys().find(|key| !self.asked.contains(&key.as_str())) {
            Some(key) => {
                let kind = format!("`{}` parameter", self.choice.name);
                Err(unknown(&kind, key, self.asked.iter().copied()))
            }
            None => Ok(()),
        }
    }
}
