//! A TOML value that knows its line, so that every complaint about it can name one.

use std::fmt::Display;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::{Error, unknown};

/// The text of an experiment file.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub path: &'a Path,
    pub text: &'a str,
}

#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    source: Source<'a>,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Source<'a> {
    pub fn parse(self) -> Result<Spanned<DeValue<'a>>, Error> {
        let table = DeTable::parse(self.text).map_err(|error| {
            self.error(error.span().map_or(0, |span| span.start), error.message())
        })?;
        Ok(Spanned::new(table.span(), DeValue::Table(table.into_inner())))
    }

    pub fn root(self, value: &'a Spanned<DeValue<'a>>) -> Node<'a> {
        Node { source: self, value }
    }

    fn error(self, offset: usize, cause: impl Display) -> Error {
        let line = 1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        Error::at_line(self.path, line, cause)
    }
}

impl<'a> Node<'a> {
    pub fn error(self, cause: impl Display) -> Error {
        self.source.error(self.value.span().start, cause)
    }

    pub fn line(self) -> usize {
        1 + self.source.text[..self.value.span().start].matches('\n').count()
    }

    fn expected(self, what: &str) -> Error {
        let found = self.value.get_ref().type_str();
        self.error(format_args!("expected {what}, found a value of type {found}"))
    }

    pub fn is_table(self) -> bool {
        self.value.get_ref().is_table()
    }

    pub fn is_array(self) -> bool {
        self.value.get_ref().is_array()
    }

    /// The entries of a table.
    pub fn entries(self) -> Result<impl Iterator<Item = (&'a str, Node<'a>)>, Error> {
        let table = self.value.get_ref().as_table().ok_or_else(|| self.expected("a table"))?;
        Ok(table.iter().map(move |(key, value)| (key.get_ref().as_ref(), Node { value, ..self })))
    }

    /// Insists on a table with no keys but these.
    pub fn with_keys(self, keys: &[&str]) -> Result<Node<'a>, Error> {
        match self.entries()?.find(|(key, _)| !keys.contains(key)) {
            Some((key, value)) => Err(value.error(unknown("key", key, keys.iter().copied()))),
            None => Ok(self),
        }
    }

    pub fn get(self, key: &str) -> Option<Node<'a>> {
        self.entries().ok()?.find(|entry| entry.0 == key).map(|entry| entry.1)
    }

    /// The value of a key that may be absent.
    pub fn optional<T>(
        self,
        key: &str,
        read: impl FnOnce(Node<'a>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        self.get(key).map(read).transpose()
    }

    /// The items of an array. Any other value stands for an array of one.
    pub fn items(self) -> Vec<Node<'a>> {
        match self.value.get_ref().as_array() {
            Some(array) => array.iter().map(|value| Node { value, ..self }).collect(),
            None => vec![self],
        }
    }

    /// Reads each of [`Node::items`].
    pub fn each<T>(self, read: impl FnMut(Node<'a>) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        self.items().into_iter().map(read).collect()
    }

    pub fn text(self) -> Result<&'a str, Error> {
        self.value.get_ref().as_str().ok_or_else(|| self.expected("text in quotes"))
    }

    pub fn texts(self) -> Result<Vec<String>, Error> {
        self.each(|item| item.text().map(str::to_owned))
    }

    pub fn number(self) -> Result<u64, Error> {
        let number = self.value.get_ref().as_integer().ok_or_else(|| self.expected("a number"))?;
        u64::from_str_radix(number.as_str(), number.radix())
            .map_err(|_| self.error(format_args!("{number} is negative or too large")))
    }

    /// `true` or `"on"`, `false` or `"off"`.
    pub fn switch(self) -> Result<bool, Error> {
        match self.scalar()?.as_str() {
            "on" => Ok(true),
            "off" => Ok(false),
            other => Err(self.error(format_args!("expected true or false, found `{other}`"))),
        }
    }

    /// A single value as it would be written on the command line.
    pub fn scalar(self) -> Result<String, Error> {
        match self.value.get_ref() {
            DeValue::String(text) => Ok(text.to_string()),
            DeValue::Integer(number) => Ok(number.to_string()),
            DeValue::Float(number) => Ok(number.to_string()),
            DeValue::Boolean(value) => Ok(if *value { "on" } else { "off" }.to_owned()),
            _ => Err(self.expected("text, a number, true or false")),
        }
    }
}
