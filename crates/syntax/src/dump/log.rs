//! Finding the listings in a log, and undoing what mail did to their lines.

use std::borrow::Cow;

use indexmap::IndexMap;

use crate::SyntaxError;
use crate::cursor::{Cursor, Excerpt};
use crate::error::{Located, excerpt};

const OPENING: &str = "# Machine code for function ";
const CLOSING: &str = "# End machine code for function";

pub fn has_listing(text: &str) -> bool {
    text.contains(OPENING)
}

pub struct Log<'a> {
    /// What precedes the first listing. It may hold the `llc` command.
    pub preamble: &'a str,
    /// The listings of each function. Neither list is empty.
    pub functions: Vec<Vec<RawListing<'a>>>,
}

pub struct RawListing<'a> {
    pub name: &'a str,
    pub title: &'a str,
    pub line: u32,
    /// What follows the name, such as `NoPHIs, TracksLiveness`.
    properties: &'a str,
    pub rows: Vec<Row<'a>>,
}

/// A line of a listing, joined up again if it was wrapped.
pub struct Row<'a> {
    pub line: u32,
    pub slot: Option<u32>,
    pub text: Cow<'a, str>,
}

impl<'a> Log<'a> {
    pub fn scan(text: &'a str) -> Located<Log<'a>> {
        let mut functions = IndexMap::<_, Vec<_>>::new();
        let mut lines = Excerpt { line: 1, text }.lines().map(unquote);
        let mut title = "";
        while let Some((depth, span)) = lines.next() {
            // Other output may have run into the line, as under `make -j`.
            let Some((_, heading)) = span.text.split_once(OPENING) else {
                if span.text.contains(CLOSING) {
                    return Err(SyntaxError::at(
                        span.line,
                        "a listing ends here that has no first line",
                    ));
                }
                title = heading_of(span.text).unwrap_or(title);
                continue;
            };
            let (name, properties) = heading.rsplit_once(':').unwrap_or((heading, ""));
            // Lines quoted to another depth are somebody's remarks.
            let rows = rows(lines.by_ref().filter(|it| it.0 == depth).map(|it| it.1)).ok_or_else(
                || {
                    let cause = format_args!(
                        "the listing of `{}` is cut off: it has no `{CLOSING}`",
                        excerpt(name)
                    );
                    SyntaxError::at(span.line, cause)
                },
            )?;
            let title = std::mem::take(&mut title);
            functions.entry(name).or_default().push(RawListing {
                name,
                title,
                line: span.line,
                properties,
                rows,
            });
        }
        if functions.is_empty() {
            return Err(SyntaxError::at(
                1,
                format_args!("this is no debug dump: no line starts with `{}`", OPENING.trim_end()),
            ));
        }
        functions.values_mut().for_each(keep_register_allocation);
        let preamble = text.split(OPENING).next().unwrap_or_default();
        Ok(Log { preamble, functions: functions.into_values().collect() })
    }
}

impl RawListing<'_> {
    /// Whether it is in the notation of LLVM 5 and before.
    pub fn is_legacy(&self) -> bool {
        self.rows.iter().any(|row| row.text.starts_with("BB#"))
    }

    pub fn has_property(&self, name: &str) -> bool {
        self.properties.split(',').any(|property| property.trim() == name)
    }
}

/// Drops what precedes the last listing in SSA form and follows the first with no virtual
/// registers, unless that would leave nothing to compare.
fn keep_register_allocation(listings: &mut Vec<RawListing<'_>>) {
    let end = listings
        .iter()
        .position(|it| it.has_property("NoVRegs"))
        .map_or(listings.len(), |at| at + 1);
    let is_ssa = |it: &RawListing<'_>| it.has_property("IsSSA") || it.has_property("SSA");
    let start = listings[..end].iter().rposition(is_ssa).unwrap_or(0);
    if end - start >= 2 {
        listings.truncate(end);
        listings.drain(..start);
    }
}

/// How deeply a line is quoted, and its text.
fn unquote(mut span: Excerpt<'_>) -> (usize, Excerpt<'_>) {
    let mut depth = 0;
    while let Some(rest) = span.text.trim_start_matches(' ').strip_prefix('>') {
        (depth, span.text) = (depth + 1, rest.strip_prefix(' ').unwrap_or(rest));
    }
    (depth, Excerpt { text: span.text.trim_end(), ..span })
}

/// The words of `# *** IR Dump After X (x) ***:` or `********** X **********`, if they name a pass.
fn heading_of(line: &str) -> Option<&str> {
    let words =
        line.trim_start_matches(['#', ' ']).strip_prefix("***")?.trim_matches(['*', ' ', ':']);
    let is_part_of_dump = words.starts_with("Function")
        || matches!(words, "INTERVALS" | "MACHINEINSTRS" | "JOINING INTERVALS");
    (!is_part_of_dump).then(|| words.trim_start_matches("IR Dump "))
}

/// The rows up to the end of a listing, or `None` if it has no end.
fn rows<'a>(lines: impl Iterator<Item = Excerpt<'a>>) -> Option<Vec<Row<'a>>> {
    let mut rows: Vec<Row<'a>> = Vec::new();
    // LLVM indents or numbers every line of code, so a line at the margin continues the last.
    let mut may_continue = false;
    for span in lines {
        let (slot, text) = split_slot(span.text.trim_start());
        if text.contains(CLOSING) {
            return Some(rows);
        } else if text.contains(OPENING) {
            return None;
        }
        let is_at_margin = text.len() == span.text.len();
        match rows.last_mut() {
            _ if text.is_empty() => may_continue = false,
            Some(last) if may_continue && is_at_margin && !opens_row(text) => {
                last.text.to_mut().extend([" ", text]);
            }
            _ => {
                may_continue = !is_at_margin || text.starts_with("Function Live");
                rows.push(Row { line: span.line, slot, text: text.into() });
            }
        }
    }
    None
}

fn opens_row(text: &str) -> bool {
    const OPENINGS: [&str; 15] = [
        "bb.",
        "successors:",
        "liveins:",
        "; predecessors",
        "DBG_",
        "Successors",
        "Predecessors",
        "Live Ins",
        "Function Live",
        "fi#",
        "Jump Tables",
        "Constant Pool",
        "save",
        "restore",
        "}",
    ];
    let is_legacy_header = text.starts_with("BB#") && text.contains(':');
    is_legacy_header || OPENINGS.iter().any(|opening| text.starts_with(opening))
}

/// Takes `1040B` off the front.
fn split_slot(text: &str) -> (Option<u32>, &str) {
    let mut cursor = Cursor::new(text);
    let slot = cursor.take_while(|byte| byte.is_ascii_digit()).parse().ok();
    match slot.is_some() && cursor.eat("B") && !cursor.peek().is_ascii_alphanumeric() {
        true => (slot, cursor.rest().trim_start()),
        false => (None, text),
    }
}
