//! The coalescers on small graphs, on small functions, and on random ones.

mod code;
mod graphs;
mod random;

fn rounds() -> u64 {
    std::env::var("RALAB_ROUNDS").map_or(30, |it| it.parse().expect("a number of rounds"))
}
