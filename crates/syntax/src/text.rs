//! What every reader asks of its text: a limited size, and plain line ends.

use std::borrow::Cow;
use std::io;

use crate::error::{Located, SyntaxError};

/// The most bytes in a text, before and after decompression.
pub(crate) const SIZE_LIMIT: u64 = 1 << 30;

/// The text without a byte-order mark, and with plain line feeds.
pub(crate) fn normalise(text: &str) -> Located<Cow<'_, str>> {
    within_limit(text.len() as u64).map_err(SyntaxError::new)?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let has_returns = memchr::memchr(b'\r', text.as_bytes()).is_some();
    Ok(if has_returns {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text.into()
    })
}

pub(crate) fn within_limit(size: u64) -> io::Result<()> {
    if size <= SIZE_LIMIT {
        return Ok(());
    }
    Err(io::Error::other("the text is over the limit of 1 GiB; split the module with llvm-split"))
}
