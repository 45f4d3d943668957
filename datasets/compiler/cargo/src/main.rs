//! Panics that unwind through frames with values to drop.

use std::collections::BTreeMap;
use std::panic;

#[inline(never)]
fn tally(limit: u64) -> u64 {
    let mut words = BTreeMap::<String, u64>::new();
    for number in 1..limit {
        *words.entry(format!("{:x}", number * number % 97)).or_default() += number;
        assert!(words.len() < 30, "too many");
    }
    words.iter().map(|(word, count)| word.len() as u64 * count).sum()
}

fn main() {
    panic::set_hook(Box::new(|_| ()));
    for limit in [10, 20, 200] {
        println!("{:?}", panic::catch_unwind(|| tally(limit)).ok());
    }
}
