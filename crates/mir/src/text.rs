//! Text that a function carries along without interpreting it.

use cranelift_entity::{EntityRef, entity_impl};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

/// An interned operand that we do not interpret, such as `@memcpy` or `%const.0`. Within one
/// function, equal text gives equal symbols.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(u32);
entity_impl!(Symbol, "symbol");

/// A piece of text that is only ever written back. The default is the empty text.
#[derive(Clone, Copy, Debug, Default)]
pub struct Text {
    start: u32,
    len: u32,
}

impl Text {
    /// Whether this is the empty text.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }
}

/// The symbols and texts of one function.
#[derive(Clone, Debug, Default)]
pub(crate) struct Strings {
    symbols: IndexSet<Box<str>, FxBuildHasher>,
    texts: String,
}

impl Strings {
    pub fn intern(&mut self, text: &str) -> Symbol {
        let known = self.symbols.get_index_of(text);
        Symbol::new(known.unwrap_or_else(|| self.symbols.insert_full(text.into()).0))
    }

    #[inline]
    pub fn symbol(&self, symbol: Symbol) -> &str {
        &self.symbols[symbol.index()]
    }

    pub fn keep(&mut self, text: &str) -> Text {
        let narrow = |n| u32::try_from(n).expect("a function's text is under 4 GiB");
        let start = narrow(self.texts.len());
        self.texts.push_str(text);
        Text { start, len: narrow(text.len()) }
    }

    #[inline]
    pub fn text(&self, text: Text) -> &str {
        &self.texts[text.start as usize..][..text.len as usize]
    }
}
