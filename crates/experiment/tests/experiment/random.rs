//! Every coalescer with every allocator, through the checker and the interpreter.
//!
//! `RALAB_ROUNDS` sets the number of functions, and `RALAB_SEED` the seed of the first.
//! `RALAB_SKIP` lists strategies to leave out, such as the slow `exact,search`.

use ralab_experiment::{Choice, Configuration, Driver, Kind, Registry, Status};
use ralab_generate::{Shape, generate};
use ralab_mir::Module;
use ralab_target::Target;
use rayon::prelude::*;

pub const TARGETS: [&str; 6] = ["x86-64", "aarch64", "riscv64", "armv7", "r600", "amdgcn"];

/// These take the coalescers in turn, one for each function.
const SLOW_ALLOCATORS: [&str; 2] = ["exact", "search"];

pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

/// Our own strategies of a kind that are meant to be right and need no parameter.
fn names(registry: &Registry, kind: Kind) -> Vec<&str> {
    let skipped = std::env::var("RALAB_SKIP").unwrap_or_default();
    let left_out = || skipped.split(',').chain(["buggy-2012"]);
    let is_ours = |name: &&str| !name.starts_with("llvm-") && !left_out().any(|it| it == *name);
    registry.list(kind).map(|(name, _)| name).filter(is_ours).collect()
}

/// The other axes of the matrix are drawn from the seed.
fn setting_for(seed: u64, registry: &Registry) -> (&'static Target, Shape, Configuration) {
    let mut random = fastrand::Rng::with_seed(seed);
    let target = Target::builtin(TARGETS[seed as usize % TARGETS.len()]).unwrap();
    let mut configuration = Configuration::default();
    configuration.lowering = Choice::named(random.choice(names(registry, Kind::Lowering)).unwrap());
    let passes = names(registry, Kind::Pass).into_iter().filter(|_| random.u8(..4) == 0);
    configuration.passes = passes.map(Choice::named).collect();
    configuration.budget.regs = random.choice([None, Some(6), Some(8)]).unwrap();
    configuration.lanes = random.u8(..4) > 0;
    (target, if random.bool() { Shape::ssa() } else { Shape::default() }, configuration)
}

fn faults(seed: u64, registry: &Registry) -> Vec<String> {
    let (target, shape, mut configuration) = setting_for(seed, registry);
    let module = Module { target, ir: "".into(), functions: vec![generate(target, seed, &shape)] };
    let mut faults = Vec::new();
    let coalescers = names(registry, Kind::Coalescer);
    for &coalescer in &coalescers {
        let has_turn = coalescer == coalescers[seed as usize % coalescers.len()];
        let allocators = names(registry, Kind::Allocator).into_iter();
        for allocator in allocators.filter(|it| has_turn || !SLOW_ALLOCATORS.contains(it)) {
            configuration.coalescer = Choice::named(coalescer);
            // The solver's answer must be right however little it is allowed to search.
            let choice = if allocator == "exact" { "exact:rounds=3,size=0" } else { allocator };
            configuration.allocator = Some(choice.parse().unwrap());
            let driver = Driver::new(registry, &configuration).unwrap();
            let trial = driver.run(module.clone()).unwrap().remove(0);
            let fault = match &trial.failure {
                Some(failure)
                    if failure.status == Status::Unsupported && allocator == "regalloc2" =>
                {
                    None
                }
                Some(failure) => Some(failure.to_string()),
                None => {
                    ralab_check::compare(&trial.input, &trial.output, seed).map(|it| it.to_string())
                }
            };
            let (label, budget) = (configuration.label(), &configuration.budget);
            faults.extend(
                fault.map(|it| format!("seed {seed}, {}, {label}, {budget}: {it}", target.name())),
            );
        }
    }
    if !faults.is_empty() {
        let path = format!("{}/random-{seed}.mir", env!("CARGO_TARGET_TMPDIR"));
        std::fs::write(&path, ralab_syntax::write_function(&module.functions[0])).unwrap();
        faults.push(format!("seed {seed} is in {path}"));
    }
    faults
}

#[test]
fn every_coalescer_goes_with_every_allocator() {
    let (registry, first) = (Registry::builtin(), setting("RALAB_SEED", 0));
    let seeds = first..first + setting("RALAB_ROUNDS", 12);
    let faults: Vec<_> = seeds.into_par_iter().flat_map(|seed| faults(seed, &registry)).collect();
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
}

/// On AMDGCN with six registers, after `copy-prop`.
#[test]
fn functions_that_once_got_too_few_registers_fit() {
    let registry = Registry::builtin();
    for seed in [4001, 7643, 9143] {
        assert_eq!(faults(seed, &registry), Vec::<String>::new());
    }
}
