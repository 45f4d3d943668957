//! Lines of a text, and a position within one.

use crate::error::{Parsed, excerpt};

/// A piece of the input, and the number of the line on which it starts.
#[derive(Clone, Copy, Debug)]
pub struct Excerpt<'a> {
    pub line: u32,
    pub text: &'a str,
}

impl<'a> Excerpt<'a> {
    /// Its lines, without their line feeds.
    pub fn lines(self) -> impl Iterator<Item = Excerpt<'a>> {
        let ends = memchr::memchr_iter(b'\n', self.text.as_bytes()).chain([self.text.len()]);
        let mut start = 0;
        ends.zip(self.line..).map(move |(end, line)| {
            let text = &self.text[start..end];
            start = end + 1;
            Excerpt { line, text }
        })
    }

    /// Cuts it before each of these rising positions. The first piece may be empty.
    pub fn cut(self, starts: impl Iterator<Item = usize>) -> impl Iterator<Item = Excerpt<'a>> {
        let (mut start, mut line) = (0, self.line);
        starts.chain([self.text.len()]).map(move |end| {
            let piece = Excerpt { line, text: &self.text[start..end] };
            (start, line) = (end, line + count_lines(piece.text.as_bytes()));
            piece
        })
    }
}

pub fn count_lines(bytes: &[u8]) -> u32 {
    memchr::memchr_iter(b'\n', bytes).count() as u32
}

/// What is left of a line. It stops only at ASCII characters.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Cursor<'a> {
        Cursor { rest: text }
    }

    pub fn rest(&self) -> &'a str {
        self.rest
    }

    /// What has been passed since `earlier`.
    pub fn since(&self, earlier: Cursor<'a>) -> &'a str {
        &earlier.rest[..earlier.rest.len() - self.rest.len()]
    }

    /// The next byte, or a line feed at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.rest.as_bytes().first().copied().unwrap_or(b'\n')
    }

    /// Whether only a comment is left.
    pub fn at_end(&self) -> bool {
        matches!(self.peek(), b'\n' | b';')
    }

    #[inline]
    fn advance(&mut self, bytes: usize) -> &'a str {
        let (passed, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        passed
    }

    /// Passes `prefix` if it comes next.
    #[inline]
    pub fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// Passes `token` and the space around it, if it comes next.
    #[inline]
    pub fn eat_token(&mut self, token: &str) -> bool {
        self.skip_space();
        let found = self.eat(token);
        self.skip_space();
        found
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat_token(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    #[cold]
    pub fn expected(&self, what: &str) -> String {
        match self.rest {
            "" => format!("expected {what} before the end of the line"),
            rest => format!("expected {what}, found `{}`", excerpt(rest)),
        }
    }

    /// Passes blanks and `/* comments */`.
    #[inline]
    pub fn skip_space(&mut self) {
        loop {
            match self.peek() {
                b' ' | b'\t' => self.rest = &self.rest[1..],
                b'/' if self.skip_comment() => {}
                _ => return,
            }
        }
    }

    #[cold]
    fn skip_comment(&mut self) -> bool {
        let after = self.rest.strip_prefix("/*").and_then(|it| it.split_once("*/"));
        after.map(|(_, rest)| self.rest = rest).is_some()
    }

    /// Passes bytes while they are of a kind, which must take all non-ASCII bytes or none.
    #[inline]
    pub fn take_while(&mut self, is_of_kind: impl Fn(u8) -> bool) -> &'a str {
        let length = self.rest.bytes().position(|byte| !is_of_kind(byte));
        self.advance(length.unwrap_or(self.rest.len()))
    }

    /// The name of a register, which a dot ends.
    #[inline]
    pub fn name(&mut self) -> &'a str {
        self.take_while(|byte| IN_NAME[usize::from(byte)])
    }

    /// A keyword, an opcode or any other name.
    #[inline]
    pub fn word(&mut self) -> &'a str {
        self.take_while(|byte| IN_NAME[usize::from(byte)] || byte == b'.')
    }

    /// A decimal or hexadecimal number.
    #[inline]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Parsed<T> {
        let start = *self;
        let radix = if self.eat("0x") { 16 } else { 10 };
        let digits = self.take_while(|byte| char::from(byte).is_digit(radix));
        let value = u64::from_str_radix(digits, radix).ok().and_then(|it| T::try_from(it).ok());
        value.ok_or_else(|| match digits {
            "" => start.expected("a number"),
            _ => format!("the number {} is too large", excerpt(self.since(start))),
        })
    }

    /// Passes text up to one of `stops` that is outside all quotes and parentheses, or to the end.
    pub fn balanced(&mut self, stops: &[u8]) -> Parsed<&'a str> {
        let bytes = self.rest.as_bytes();
        let (mut at, mut depth) = (0, 0_usize);
        while let Some(&byte) = bytes.get(at) {
            match byte {
                _ if !IS_PUNCTUATION[usize::from(byte)] => {}
                _ if depth == 0 && stops.contains(&byte) => break,
                b'(' => depth += 1,
                b')' => depth = depth.checked_sub(1).ok_or("a `)` closes nothing")?,
                b'"' | b'`' => {
                    at += 1 + memchr::memchr(byte, &bytes[at + 1..])
                        .ok_or("a quote is not closed")?;
                }
                _ => {}
            }
            at += 1;
        }
        if depth > 0 {
            return Err("a `(` is not closed".into());
        }
        Ok(self.advance(at).trim_ascii_end())
    }

    /// Passes a parenthesis and gives what is inside.
    pub fn parenthesised(&mut self) -> Parsed<&'a str> {
        self.expect("(")?;
        let inside = self.balanced(b")")?;
        self.expect(")")?;
        Ok(inside)
    }
}

const IS_PUNCTUATION: [bool; 256] = byte_set(b"()\"`,;:{}@");

const IN_NAME: [bool; 256] = {
    let mut set = byte_set(b"_-$");
    let mut byte = 0;
    while byte < 256 {
        set[byte] |= (byte as u8).is_ascii_alphanumeric() || byte >= 128;
        byte += 1;
    }
    set
};

const fn byte_set(mut members: &[u8]) -> [bool; 256] {
    let mut set = [false; 256];
    while let [first, rest @ ..] = members {
        set[*first as usize] = true;
        members = rest;
    }
    set
}
