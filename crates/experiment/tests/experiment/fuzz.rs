//! Spoilt functions through the pipeline. Whatever the reader accepts must be allocated rightly, or
//! else have its own fault named. `RALAB_ROUNDS` sets the number of mutants, and `RALAB_SEED` the first.

use fastrand::Rng;
use ralab_experiment::{Configuration, Driver, Failure, Registry, Status};
use ralab_generate::{Shape, generate};
use ralab_syntax::{ReadOptions, read, write_function};
use ralab_target::Target;
use rayon::prelude::*;

use crate::random::{TARGETS, setting};

/// Drops, repeats or moves a line of the body, or gives it a word from another.
fn mutate(lines: &mut Vec<String>, random: &mut Rng) {
    let body = lines.iter().position(|line| line.starts_with("body:")).unwrap() + 2;
    let [at, other] = [(); 2].map(|()| random.usize(body..lines.len() - 1));
    match random.u8(..6) {
        0 => drop(lines.remove(at)),
        1 => lines.insert(at, lines[other].clone()),
        2 => lines.swap(at, other),
        _ => {
            let mut word = |line: &str| {
                let words: Vec<_> = line.split([' ', ',']).filter(|it| !it.is_empty()).collect();
                random.choice(words).unwrap_or(" ").to_owned()
            };
            lines[at] = lines[at].replacen(&word(&lines[at]), &word(&lines[other]), 1);
        }
    }
}

/// `None` if the reader refuses the mutant, and else what is wrong with its result, if anything.
fn try_mutant(seed: u64, registry: &Registry) -> Option<Option<String>> {
    let mut random = Rng::with_seed(seed);
    let target = Target::builtin(TARGETS[seed as usize % TARGETS.len()]).unwrap();
    let shape = if random.bool() { Shape::ssa() } else { Shape::default() };
    let mut lines =
        write_function(&generate(target, seed, &shape)).lines().map(Into::into).collect();
    (0..random.u8(1..3)).for_each(|_| mutate(&mut lines, &mut random));
    let text = lines.join("\n");
    let module = read(&text, &ReadOptions::for_target(target)).ok()?;

    let mut configuration = Configuration::default();
    configuration.budget.regs = random.bool().then_some(8);
    let trial = Driver::new(registry, &configuration).unwrap().run(module).unwrap().pop()?;
    let is_ours = |failure: &Failure| match failure.status {
        Status::Wrong => !failure.detail.contains("The input is faulty"),
        status => status == Status::Panic,
    };
    let failure = trial.failure.filter(is_ours);
    Some(failure.map(|failure| {
        let path = format!("{}/spoilt-{seed}.mir", env!("CARGO_TARGET_TMPDIR"));
        std::fs::write(&path, text).unwrap();
        format!("{path}, with {}: {failure}", configuration.budget)
    }))
}

#[test]
fn mutants_that_once_broke_the_pipeline_do_not() {
    let registry = Registry::builtin();
    for refused in [19402, 223446] {
        assert_eq!(try_mutant(refused, &registry), None, "{refused}");
    }
    for accepted in [21065, 52740, 122201, 128568, 141046, 245332, 267739, 395748] {
        assert_eq!(try_mutant(accepted, &registry), Some(None), "{accepted}");
    }
}

#[test]
fn no_mutant_breaks_the_pipeline() {
    let (registry, first, rounds) =
        (Registry::builtin(), setting("RALAB_SEED", 0), setting("RALAB_ROUNDS", 1000));
    let seeds = (first..first + rounds).into_par_iter();
    let accepted: Vec<_> = seeds.filter_map(|seed| try_mutant(seed, &registry)).collect();
    println!("{} of {rounds} mutants were accepted", accepted.len());
    assert!(accepted.len() as u64 > rounds / 10);
    let faults: Vec<_> = accepted.into_iter().flatten().collect();
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
}
