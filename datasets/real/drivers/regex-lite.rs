//! Searches, captures and replaces in a made-up log, and sees that it finds what was put there.

use regex_lite::Regex;

const PATTERNS: [&str; 4] = [
    r"\b(?:\d{1,3}\.){3}(\d{1,3})\b",
    r"[\w.+-]+@host-(\d+)\.[a-z]+\.[a-z]{2,}",
    r"(?i)\b(?:error|warning|fatal): (\d+)",
    r"(?m)id=[0-9a-f]{8}/(\d+)$",
];

fn main() {
    let rounds = std::env::args().nth(1).map_or(1, |it| it.parse().unwrap());
    let (mut state, mut text, mut planted) = (1u64, String::new(), [0; PATTERNS.len()]);
    for line in 0..600 {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let (kind, number) = ((state >> 60) as usize % PATTERNS.len(), (state >> 33) % 256);
        text += &format!("entry {line} took {} ms, ", state >> 50);
        text += &match kind {
            0 => format!("from 10.0.3.{number}\n"),
            1 => format!("to first.last+x@host-{number}.example.org\n"),
            2 => format!("Warning: {number} left\n"),
            _ => format!("id={:08x}/{number}\n", state >> 32),
        };
        planted[kind] += number;
    }
    for _ in 0..rounds {
        for (pattern, planted) in PATTERNS.into_iter().zip(planted) {
            let regex = Regex::new(pattern).unwrap();
            let sum: u64 = regex.captures_iter(&text).map(|it| it[1].parse::<u64>().unwrap()).sum();
            assert_eq!(sum, planted, "{pattern}");
            let replaced = regex.replace_all(&text, "<$1>");
            assert!(!regex.is_match(&replaced), "{pattern}");
            println!("{pattern}: {sum}, {} bytes", replaced.len());
        }
    }
}
