//! The ways in: a file, its bytes or its text goes to the reader of MIR or to that of dumps.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use ralab_mir::Module;
use ruzstd::decoding::StreamingDecoder;
use ruzstd::decoding::errors::FrameDecoderError;
use ruzstd::decoding::errors::ReadFrameHeaderError::SkipFrame;

use crate::cursor::count_lines;
use crate::dump::{self, Listing, read_log};
use crate::error::Located;
use crate::read::{has_body, read_mir};
use crate::text::{SIZE_LIMIT, normalise, within_limit};
use crate::{ReadOptions, SyntaxError};

/// Reads the text of a MIR file or a debug dump, and verifies each function. Of a function that a
/// log lists several times, it takes the first listing that [`read_log`] would.
pub fn read(text: &str, options: &ReadOptions) -> Result<Module, SyntaxError> {
    let text = normalise(text)?;
    let dump = (!has_body(&text)).then(|| dump::read_module(&text, options)).flatten();
    dump.unwrap_or_else(|| read_mir(&text, options))
}

/// Reads a file, decompressing it if its name ends in `.zst`.
pub fn read_file(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Module, SyntaxError> {
    let path = path.as_ref();
    with_text_of(path, |text| read(text, options))
}

/// Like [`read_log`], from a file.
pub fn read_log_file(
    path: impl AsRef<Path>,
    options: &ReadOptions,
) -> Result<Vec<Vec<Listing>>, SyntaxError> {
    with_text_of(path.as_ref(), |text| read_log(text, options))
}

/// Like [`read_file`], for a file whose content is already in memory.
pub fn read_bytes(
    path: impl AsRef<Path>,
    content: &[u8],
    options: &ReadOptions,
) -> Result<Module, SyntaxError> {
    let path = path.as_ref();
    with_text(path, content, |text| read(text, options)).map_err(|error| error.in_file(path))
}

fn with_text_of<T>(path: &Path, parse: impl FnOnce(&str) -> Located<T>) -> Located<T> {
    let content = load(path).map_err(SyntaxError::new);
    content.and_then(|it| with_text(path, &it, parse)).map_err(|error| error.in_file(path))
}

fn with_text<T>(path: &Path, content: &[u8], parse: impl FnOnce(&str) -> Located<T>) -> Located<T> {
    let expanded;
    let bytes = if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("zst")) {
        let failed = |error| SyntaxError::new(format_args!("cannot decompress: {error}"));
        expanded = decompress(content).map_err(failed)?;
        &expanded
    } else {
        content
    };
    parse(str::from_utf8(bytes).map_err(|error| {
        SyntaxError::at(1 + count_lines(&bytes[..error.valid_up_to()]), "the text is not UTF-8")
    })?)
}

fn load(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    within_limit(size)?;
    let mut content = Vec::new();
    content.try_reserve(size as usize)?;
    append(file, &mut content)?;
    Ok(content)
}

fn decompress(mut frames: &[u8]) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    while !frames.is_empty() {
        match StreamingDecoder::new(&mut frames) {
            Ok(frame) => {
                within_limit(
                    content.len() as u64 + frame.decoder.content_size().min(SIZE_LIMIT + 1),
                )?;
                append(frame, &mut content)?;
            }
            Err(FrameDecoderError::ReadFrameHeaderError(SkipFrame { length, .. })) => {
                frames = frames.get(length as usize..).unwrap_or_default();
            }
            Err(error) => return Err(io::Error::other(error)),
        }
    }
    Ok(content)
}

/// Reads in pieces, since the decompressor keeps a copy of as much as it is asked for at once.
fn append(mut source: impl Read, content: &mut Vec<u8>) -> io::Result<()> {
    const PIECE: u64 = 1 << 20;
    let mut piece = Vec::new();
    while source.by_ref().take(PIECE).read_to_end(&mut piece)? > 0 {
        within_limit((content.len() + piece.len()) as u64)?;
        content.try_reserve(piece.len())?;
        content.append(&mut piece);
    }
    Ok(())
}
