//! Random functions through every coalescer, judged by the checker and the interpreter.

use ralab_coalesce::{
    CoalesceError, Coalescer, Joiner, Optimisation, Options, Plan, Refusal, coalesce,
    coalescer_named, coalescers,
};
use ralab_generate::{Shape, generate};
use ralab_live::{Cfg, LiveIntervals, Origins, Precision, Values};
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

/// Boissinot's rule of interference, asked of every pair of registers.
struct EveryPair;

impl Coalescer for EveryPair {
    fn name(&self) -> &str {
        "every-pair"
    }

    fn coalesce(&self, joiner: &mut Joiner<'_>) -> Result<(), CoalesceError> {
        let (function, slots) = (joiner.function(), joiner.slots());
        let intervals = LiveIntervals::compute(function, joiner.cfg(), slots, Precision::Lanes);
        let values = Values::compute(slots, &intervals);
        let origins = Origins::compute(function, slots, &intervals, &values);
        let test = |joiner: &Joiner<'_>, plan: &Plan| {
            let placed = |side: usize| {
                let lanes = move |it| plan.lanes()[side].deposit(joiner.place(it).lanes);
                joiner.members(plan.webs()[side]).iter().map(move |&it| (it, lanes(it)))
            };
            let mut pairs = placed(0).flat_map(|a| placed(1).map(move |b| (a, b)));
            let is_free = pairs.all(|(a, b)| origins.interference(&values, a, b).is_none());
            is_free.then_some(()).ok_or(Refusal::Adjacent)
        };
        let mut copies = joiner.affinities();
        let mut has_joined = true;
        while std::mem::take(&mut has_joined) {
            copies.retain(|&copy| {
                let result = match joiner.align(copy, false) {
                    _ if joiner.is_joined(copy) => Ok(()),
                    plan => plan.and_then(|it| test(joiner, &it)).and_then(|()| joiner.join(copy)),
                };
                has_joined |= result.is_ok();
                result.is_err_and(|refusal| !refusal.is_final())
            });
        }
        Ok(())
    }
}

#[test]
fn the_dominance_walk_decides_as_a_test_of_every_pair_does() {
    let target = Target::builtin("armv7").unwrap();
    for seed in 0..4 * rounds() {
        let shape = if seed % 2 == 0 { Shape::default() } else { Shape::ssa() };
        let mut function = generate(target, seed, &shape);
        ralab_passes::lower(&mut function, Default::default()).unwrap();
        // Unreachable code has no place in the dominator tree.
        if !Cfg::compute(&function).unreachable().is_empty() {
            continue;
        }
        let [walked, paired] = [coalescer_named("boissinot").unwrap(), &EveryPair].map(|it| {
            let mut after = function.clone();
            coalesce(&mut after, it, &Options::default()).unwrap();
            write_body(&after)
        });
        assert!(walked == paired, "seed {seed}\n{walked}\n{paired}");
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
