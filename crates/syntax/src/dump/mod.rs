//! The reader of LLVM's debug dumps.
//!
//! `log` finds the listings in whatever was pasted. `listing` reads one, by having `modern` or
//! `legacy` put each line into MIR's notation for the MIR reader.

mod legacy;
mod listing;
mod log;
mod modern;

use ralab_mir::{Function, Module};
use ralab_target::Target;
use rayon::prelude::*;

use self::log::{Log, RawListing};
use crate::error::Located;
use crate::prologue::Definitions;
use crate::text::normalise;
use crate::{ReadOptions, SyntaxError};

/// A function as a log shows it at one point.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listing {
    /// The last heading before it, such as `After Register Coalescer`. It may be empty.
    pub title: String,
    /// The line on which it starts.
    pub line: u32,
    /// The function.
    pub function: Function,
}

/// Reads a log of `-print-after`, `-print-before` or `-debug-only`, and gives the listings of each
/// function in order. Of a log that covers more than register allocation, it keeps those from
/// the last in SSA form to the first without virtual registers.
pub fn read_log(text: &str, options: &ReadOptions) -> Result<Vec<Vec<Listing>>, SyntaxError> {
    read_listings(&Log::scan(&as_printed(&normalise(text)?))?, options)
}

/// The first listing of each function, or `None` if the text is no dump.
pub(crate) fn read_module(text: &str, options: &ReadOptions) -> Option<Located<Module>> {
    let text = as_printed(text);
    log::has_listing(&text).then(|| {
        let mut log = Log::scan(&text)?;
        log.functions.iter_mut().for_each(|listings| listings.truncate(1));
        let listings = read_listings(&log, options)?.into_iter().flatten();
        let functions: Vec<_> = listings.map(|listing| listing.function).collect();
        Ok(Module { target: functions[0].target(), ir: "".into(), functions })
    })
}

/// The text without the no-break spaces of mail archives and the colour codes of terminals.
fn as_printed(text: &str) -> String {
    let mut pieces = text.split("\x1b[");
    let start = pieces.next().unwrap_or_default();
    let after_code =
        |piece| str::split_once(piece, |it: char| it.is_ascii_alphabetic()).map_or("", |it| it.1);
    [start].into_iter().chain(pieces.map(after_code)).collect::<String>().replace('\u{a0}', " ")
}

/// A dump does not name its target, so each is tried. If none fits, the fault that is reported is
/// that of the target which got furthest.
fn read_listings(log: &Log<'_>, options: &ReadOptions) -> Located<Vec<Vec<Listing>>> {
    if let Some(target) = options.target {
        return read_for(target, log);
    }
    let mut names: Vec<_> = Target::builtin_names().collect();
    let is_legacy = log.functions[0][0].is_legacy();
    names.sort_by_key(|name| name.ends_with("-2012") != is_legacy);
    let mut faults = Vec::new();
    for name in names {
        match Target::builtin(name).map_err(SyntaxError::new).and_then(|it| read_for(it, log)) {
            Ok(functions) => return Ok(functions),
            Err(fault) => faults.push(fault),
        }
    }
    Err(faults.into_iter().rev().max_by_key(|fault| fault.line).expect("there are targets"))
}

fn read_for(target: &'static Target, log: &Log<'_>) -> Located<Vec<Vec<Listing>>> {
    let definitions = Definitions::scan(log.preamble);
    let masks = modern::Masks::new(target);
    let read_function = |raw_listings: &Vec<RawListing<'_>>| {
        let attributes = definitions.attributes(raw_listings[0].name);
        let mut listings: Vec<Listing> = Vec::new();
        for raw in raw_listings {
            let first = listings.first().map(|listing| &listing.function);
            let function = listing::read(raw, &masks, &attributes, first)?;
            listings.push(Listing { title: raw.title.into(), line: raw.line, function });
        }
        Ok(listings)
    };
    let functions: Vec<_> = log.functions.par_iter().map(read_function).collect();
    functions.into_iter().collect()
}
