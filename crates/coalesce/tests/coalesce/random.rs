//! Random functions through every coalescer, judged by the checker and the interpreter.

use ralab_coalesce::{
    CoalesceError, Coalescer, Joiner, Optimisation, Options, coalesce, coalescers,
};
use ralab_generate::{Shape, generate};
use ralab_mir::Function;
use ralab_syntax::write_body;
use ralab_target::{Budget, Target};

use crate::rounds;

fn assert_right(before: &Function, coalescer: &dyn Coalescer, options: &Options, seed: u64) {
    let mut after = before.clone();
    coalesce(&mut after, coalescer, options).unwrap();
    let story = || {
        let (name, before, after) = (coalescer.name(), write_body(before), write_body(&after));
        format!("{name}, seed {seed}, {options:?}\n{before}\n{after}")
    };
    ralab_mir::verify(&after).unwrap_or_else(|error| panic!("{error}\n{}", story()));
    for (_, inst) in after.code().filter(|it| before.insts.is_valid(it.1)) {
        assert_eq!(after[inst].line, before[inst].line, "{}", story());
    }
    let verdict = ralab_check::check(before, &after);
    assert!(verdict.is_right(), "{verdict}\n{}", story());
    let difference = ralab_check::compare(before, &after, seed);
    assert!(difference.is_none(), "{difference:?}\n{}", story());
}

/// Makes every kind of request in a random order, since none may give wrong code.
struct Erratic(u64);

impl Coalescer for Erratic {
    fn name(&self) -> &str {
        "erratic"
    }

    fn commutes(&self) -> bool {
        !self.0.is_multiple_of(3)
    }

    fn coalesce(&self, joiner: &mut Joiner<'_>) -> Result<(), CoalesceError> {
        let mut random = fastrand::Rng::with_seed(self.0);
        joiner.forward_reserved_registers();
        joiner.inflate_classes();
        joiner.sink_copies();
        joiner.hoist_copies();
        for _ in 0..2 {
            let copies = joiner.copies();
            for _ in 0..2 * copies.len() {
                let [copy, other] = [(); 2].map(|()| copies[random.usize(..copies.len())]);
                match random.u8(..6) {
                    0 => _ = joiner.narrow(copy),
                    1 => _ = joiner.rematerialise(copy),
                    2 => _ = joiner.copy_back(copy),
                    3 => _ = joiner.join(copy),
                    _ => {
                        let before = joiner.weight_left();
                        let both = |it: &mut Joiner<'_>| it.join(copy).and(it.join(other)).is_ok();
                        let is_kept = joiner.trial(|it| both(it) && random.bool());
                        assert!(is_kept || joiner.weight_left() == before);
                    }
                }
            }
            joiner.commit();
        }
        Ok(())
    }
}

fn run(target: &str) {
    let target = Target::builtin(target).unwrap();
    for seed in 0..rounds() {
        let shape = if seed % 2 == 0 { Shape::default() } else { Shape::ssa() };
        let mut function = generate(target, seed, &shape);
        ralab_passes::lower(&mut function, Default::default()).unwrap();
        let regs = (seed % 3 == 0).then_some(6);
        function.machine = function.machine.with_budget(Budget { regs, ..Budget::default() });
        let mut options = Options::default();
        (options.lanes, options.explain) = (seed % 5 != 4, seed % 7 == 0);
        if seed % 4 == 1 {
            let mut random = fastrand::Rng::with_seed(seed);
            Optimisation::ALL.iter().for_each(|&it| options.switch(it, random.bool()));
        }
        for &coalescer in coalescers() {
            assert_right(&function, coalescer, &options, seed);
        }
        assert_right(&function, &Erratic(seed), &options, seed);
    }
}

macro_rules! on_each_target {
    ($($test:ident $target:literal)*) => {$(
        #[test]
        fn $test() {
            run($target);
        }
    )*};
}

on_each_target! {
    x86_64 "x86-64" aarch64 "aarch64" riscv64 "riscv64" armv7 "armv7"
    r600 "r600" amdgcn "amdgcn" nvptx "nvptx"
}
