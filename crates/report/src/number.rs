//! Numbers for people to read.

/// A count or a weighted sum, with its thousands marked and no needless decimals.
pub(crate) fn amount(value: f64) -> String {
    if value >= 1e10 {
        return format!("{value:.2e}");
    }
    if value < 1000.0 && value.fract() != 0.0 {
        return format!("{value:.1}");
    }
    let digits = format!("{value:.0}");
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

pub(crate) fn ratio(value: f64) -> String {
    if value < 100.0 { format!("{value:.3}") } else { amount(value.round()) }
}

/// `1 function`, `2 functions`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", amount(count as f64), if count == 1 { "" } else { "s" })
}

/// The text with a capital first letter.
pub(crate) fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
