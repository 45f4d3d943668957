//! The text of a `DIExpression`, as far as a change of location needs it.

use std::fmt;
use std::ops::Range;

/// The operations of an expression and their arguments, as one list of words.
pub struct Expression(Vec<String>);

impl Expression {
    /// `None` unless it is written out, as llc always does.
    pub fn parse(text: &str) -> Option<Expression> {
        let words = text.strip_prefix("!DIExpression(")?.strip_suffix(')')?.split(',');
        Some(Expression(words.map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect()))
    }

    pub fn has(&self, operation: &str) -> bool {
        self.0.iter().any(|word| word == operation)
    }

    /// Whether it does more than pick a fragment.
    pub fn computes(&self) -> bool {
        self.0.len() > if self.fragment().is_some() { 3 } else { 0 }
    }

    /// The bits of its variable that it describes, if not all.
    pub fn fragment(&self) -> Option<Range<u64>> {
        let [.., operation, offset, size] = &self.0[..] else { return None };
        let (offset, size): (u64, u64) = (offset.parse().ok()?, size.parse().ok()?);
        (operation == "DW_OP_LLVM_fragment").then_some(offset..offset.saturating_add(size))
    }

    /// Applies some operations to the location before the others.
    pub fn prepend(&mut self, words: &[String]) {
        self.0.splice(0..0, words.iter().cloned());
    }

    /// Applies some operations to one location of a `DBG_VALUE_LIST`, wherever it is used.
    pub fn append_to_argument(&mut self, argument: usize, words: &[String]) {
        let usage = ["DW_OP_LLVM_arg".to_owned(), argument.to_string()];
        for end in (2..=self.0.len()).rev() {
            if self.0[end - 2..end] == usage {
                self.0.splice(end..end, words.iter().cloned());
            }
        }
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "!DIExpression({})", self.0.join(", "))
    }
}
