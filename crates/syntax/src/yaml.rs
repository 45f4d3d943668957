//! The YAML around the code.
//!
//! A YAML library is several times slower than the rest of the reader, so documents and top-level
//! keys are cut apart by their indentation, and only small sections are parsed as [`Node`]s.

use std::borrow::Cow;
use std::fmt::Write;
use std::str::FromStr;

use saphyr_parser::{Event, Parser};

use crate::SyntaxError;
use crate::cursor::Excerpt;
use crate::error::{Located, excerpt};

/// The deepest nesting of lists and mappings.
const DEPTH_LIMIT: usize = 32;

/// The documents of a file, each from its `---` line. The first is what comes before any.
pub fn documents(text: &str) -> impl Iterator<Item = Excerpt<'_>> {
    let is_marker = |&at: &usize| {
        (at == 0 || text.as_bytes()[at - 1] == b'\n')
            && text.as_bytes().get(at + 3).is_none_or(u8::is_ascii_whitespace)
    };
    Excerpt { line: 1, text }
        .cut(memchr::memmem::find_iter(text.as_bytes(), "---").filter(is_marker))
}

/// A top-level key, and its text from the key on.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub key: &'a str,
    pub span: Excerpt<'a>,
}

/// The top-level keys of a document.
pub fn entries(document: Excerpt<'_>) -> Located<Vec<Entry<'_>>> {
    let bytes = document.text.as_bytes();
    let opens_entry = |&at: &usize| bytes.get(at).is_some_and(|it| !b" \t\n#-]}".contains(it));
    let line_starts = memchr::memchr_iter(b'\n', bytes).map(|at| at + 1);
    let pieces = document.cut([0].into_iter().chain(line_starts).filter(opens_entry)).skip(1);
    let mut entries = Vec::new();
    for span in pieces.take_while(|span| !span.text.starts_with("...")) {
        let key = span.text.split([':', '\n']).next().unwrap_or_default();
        if !span.text[key.len()..].starts_with(':') {
            let cause = format_args!("expected `key: value`, found `{}`", excerpt(key));
            return Err(SyntaxError::at(span.line, cause));
        }
        entries.push(Entry { key: key.trim_ascii_end().trim_matches(['\'', '"']), span });
    }
    Ok(entries)
}

impl<'a> Entry<'a> {
    /// What follows the key's colon.
    pub fn raw_value(&self) -> &'a str {
        self.span.text.split_once(':').map_or("", |(_, value)| value)
    }

    pub fn parse(&self) -> Located<Node<'a>> {
        let line = self.span.line;
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        match self.raw_value().trim_ascii() {
            "[]" => Ok(Node { line, value: YamlValue::List(Vec::new()) }),
            word if word.bytes().all(is_plain) => {
                Ok(Node { line, value: YamlValue::Scalar(word.into()) })
            }
            _ => match parse(self.span)?.value {
                YamlValue::Map(mut entries) if entries.len() == 1 => Ok(entries.remove(0).1),
                _ => Err(SyntaxError::at(line, "expected `key: value`")),
            },
        }
    }
}

/// A YAML value.
pub struct Node<'a> {
    pub line: u32,
    value: YamlValue<'a>,
}

enum YamlValue<'a> {
    Scalar(Cow<'a, str>),
    List(Vec<Node<'a>>),
    Map(Vec<(Cow<'a, str>, Node<'a>)>),
}

/// What a missing key stands for: an empty text, list or mapping.
static ABSENT: Node<'static> = Node::absent();

fn parse(span: Excerpt<'_>) -> Located<Node<'_>> {
    let line_of = |line: usize| span.line + line.saturating_sub(1) as u32;
    // The lists and mappings that are open, each with its line and its children so far.
    let mut open: Vec<(u32, Vec<Node<'_>>)> = Vec::new();
    for event in Parser::new_from_str(span.text) {
        let (event, place) = event.map_err(|error| {
            SyntaxError::at(
                line_of(error.marker().line()),
                format_args!("bad YAML: {}", error.info()),
            )
        })?;
        let line = line_of(place.start.line());
        let node = match event {
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() == DEPTH_LIMIT => {
                let cause = format_args!("the YAML nests over the limit of {DEPTH_LIMIT} levels");
                return Err(SyntaxError::at(line, cause));
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                open.push((line, Vec::new()));
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let (line, children) = open.pop().expect("the parser closes only what it opened");
                let is_list = event == Event::SequenceEnd;
                Node {
                    line,
                    value: if is_list { YamlValue::List(children) } else { paired(children)? },
                }
            }
            Event::Scalar(text, saphyr_parser::ScalarStyle::Plain, ..) if text == "~" => {
                Node { line, value: YamlValue::Scalar("".into()) }
            }
            Event::Scalar(text, ..) => Node { line, value: YamlValue::Scalar(text) },
            Event::Alias(_) => return Err(SyntaxError::at(line, "MIR cannot have YAML aliases")),
            _ => continue,
        };
        match open.last_mut() {
            Some((_, siblings)) => siblings.push(node),
            None => return Ok(node),
        }
    }
    Err(SyntaxError::at(span.line, "expected `key: value`"))
}

fn paired(children: Vec<Node<'_>>) -> Located<YamlValue<'_>> {
    let mut children = children.into_iter();
    let mut entries = Vec::new();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        let YamlValue::Scalar(text) = key.value else { return Err(key.expected("a key")) };
        entries.push((text, value));
    }
    Ok(YamlValue::Map(entries))
}

impl<'a> Node<'a> {
    pub const fn absent() -> Node<'a> {
        Node { line: 0, value: YamlValue::Scalar(Cow::Borrowed("")) }
    }

    fn expected(&self, what: &str) -> SyntaxError {
        SyntaxError::at(
            self.line,
            format_args!("expected {what}, found `{}`", excerpt(&self.flow())),
        )
    }

    pub fn is_absent(&self) -> bool {
        matches!(&self.value, YamlValue::Scalar(text) if text.is_empty())
    }

    /// The value under a key, or [`ABSENT`].
    pub fn get(&self, key: &str) -> Located<&Node<'a>> {
        match &self.value {
            YamlValue::Map(entries) => {
                Ok(entries.iter().find(|it| it.0 == key).map_or(&ABSENT, |it| &it.1))
            }
            _ if self.is_absent() => Ok(&ABSENT),
            _ => Err(self.expected("a mapping")),
        }
    }

    pub fn require(&self, key: &str) -> Located<&Node<'a>> {
        let missing = || SyntaxError::at(self.line, format_args!("the entry has no `{key}`"));
        Some(self.get(key)?).filter(|it| !it.is_absent()).ok_or_else(missing)
    }

    pub fn items(&self) -> Located<&[Node<'a>]> {
        match &self.value {
            YamlValue::List(items) => Ok(items),
            _ if self.is_absent() => Ok(&[]),
            _ => Err(self.expected("a list")),
        }
    }

    /// The items of a list, or a lone value as a list of one.
    pub fn one_or_many(&self) -> &[Node<'a>] {
        self.items().unwrap_or(std::slice::from_ref(self))
    }

    pub fn text(&self) -> Located<&str> {
        if let YamlValue::Scalar(text) = &self.value {
            Ok(text)
        } else {
            Err(self.expected("a text"))
        }
    }

    /// Zero if absent.
    pub fn number<T: FromStr + Default>(&self) -> Located<T> {
        match self.text()? {
            "" => Ok(T::default()),
            text => text.parse().map_err(|_| self.expected("a number in range")),
        }
    }

    /// False if absent.
    pub fn flag(&self) -> Located<bool> {
        match self.text()? {
            "true" | "True" | "TRUE" | "yes" | "on" => Ok(true),
            "" | "false" | "False" | "FALSE" | "no" | "off" => Ok(false),
            _ => Err(self.expected("`true` or `false`")),
        }
    }

    /// The value as YAML on one line.
    pub fn flow(&self) -> String {
        let pair =
            |(key, value): &(Cow<'_, str>, Node<'_>)| format!("{}: {}", scalar(key), value.flow());
        match &self.value {
            YamlValue::Scalar(text) => scalar(text).into_owned(),
            YamlValue::List(items) => {
                format!("[ {} ]", items.iter().map(Node::flow).collect::<Vec<_>>().join(", "))
            }
            YamlValue::Map(entries) => {
                format!("{{ {} }}", entries.iter().map(pair).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

/// A text as a YAML scalar, quoted if it must be.
pub fn scalar(text: &str) -> Cow<'_, str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    if text.bytes().all(is_plain) && text.bytes().any(|byte| byte.is_ascii_alphanumeric()) {
        return text.into();
    }
    if !text.contains(char::is_control) {
        return format!("'{}'", text.replace('\'', "''")).into();
    }
    let mut quoted = String::from('"');
    for character in text.chars() {
        if character.is_control() || matches!(character, '"' | '\\') {
            write!(quoted, "\\x{:02X}", u32::from(character)).expect("a String takes any text");
        } else {
            quoted.push(character);
        }
    }
    (quoted + "\"").into()
}
