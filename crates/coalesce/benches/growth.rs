//! How the time of the near-linear coalescers grows from 10,000 to 100,000 instructions.

use std::time::{Duration, Instant};

use ralab_coalesce::{Options, coalesce, coalescer_named};
use ralab_generate::{Hard, generate_hard};
use ralab_mir::Function;
use ralab_target::Target;

fn main() {
    let target = Target::builtin("x86-64").expect("a built-in target");
    let [small, large] =
        [10_000, 100_000].map(|size| generate_hard(target, Hard::PhiChain, size, false));
    for name in ["lanes", "boissinot", "joinvals"] {
        let [small, large] = [&small, &large].map(|function| best_time(name, function));
        println!("{name:10} {small:>9.1?} {large:>9.1?}  x{:.1}", large.div_duration_f64(small));
    }
}

fn best_time(name: &str, function: &Function) -> Duration {
    let coalescer = coalescer_named(name).expect("a built-in coalescer");
    let time = |_| {
        let (mut function, start) = (function.clone(), Instant::now());
        coalesce(&mut function, coalescer, &Options::default()).expect("it has no limit");
        start.elapsed()
    };
    (0..5).map(time).min().unwrap_or_default()
}
