//! The message for a name that is not known.

/// Says that `word` is no known `kind`, with the nearest of `known` or else a list of them.
pub fn unknown<'a>(kind: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 20;
    let known: Vec<_> = known.into_iter().collect();
    let likeness = |name: &&str| strsim::jaro_winkler(&word.to_lowercase(), &name.to_lowercase());
    let nearest = known.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match nearest {
        None => format!("unknown {kind} `{word}`; there are none"),
        Some(name) if likeness(name) > 0.8 => {
            format!("unknown {kind} `{word}`; did you mean `{name}`?")
        }
        Some(_) => {
            let more = if known.len() > LISTED { ", ..." } else { "" };
            let list = known[..known.len().min(LISTED)].join(", ");
            format!("unknown {kind} `{word}`; choose from {list}{more}")
        }
    }
}
