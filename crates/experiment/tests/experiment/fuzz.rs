//! Spoilt functions through the pipeline. Whatever the reader accepts must be allocated rightly, or
//! else have its own fault named. `RALAB_ROUNDS` sets the number of mutants, and `RALAB_SEED` the first.

use fastrand::Rng;
use ralab_experiment::{Configuration, Driver, Failure, Registry, Status};
use ralab_generate::{Shape, generate};
use ralab_syntax::{ReadOptions, SyntaxError, read, write_function};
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

/// Takes a function's text through the default pipeline, and gives its failure if it has one.
fn allocate(
    text: &str,
    regs: Option<usize>,
    registry: &Registry,
) -> Result<Option<Failure>, SyntaxError> {
    let module = read(text, &ReadOptions::default())?;
    let mut configuration = Configuration::default();
    configuration.budget.regs = regs;
    let mut trials = Driver::new(registry, &configuration).unwrap().run(module).unwrap();
    Ok(trials.remove(0).failure)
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
    let regs = random.bool().then_some(8);
    let failure = allocate(&text, regs, registry).ok()?;
    let is_ours = |failure: &Failure| match failure.status {
        Status::Wrong => !failure.detail.contains("The input is faulty"),
        status => status == Status::Panic,
    };
    let failure = failure.filter(is_ours);
    Some(failure.map(|failure| {
        let path = format!("{}/spoilt-{seed}.mir", env!("CARGO_TARGET_TMPDIR"));
        std::fs::write(&path, text).unwrap();
        format!("{path}, with --regs {regs:?}: {failure}")
    }))
}

/// What must become of a stored mutant, with words of the message.
#[derive(Debug)]
enum Outcome {
    /// The reader refuses it.
    Refused(&'static str),
    /// The checker rejects its allocation, and the fault of the input is named.
    Faulty(&'static str),
    /// It has this fault, but today's allocation happens not to be hurt by it.
    RightDespite(&'static str),
    /// It is well formed, but has no allocation.
    Unsupported(&'static str),
    Right,
}

#[test]
fn mutants_that_once_broke_the_pipeline_do_not() {
    use Outcome::{Faulty, Refused, Right, RightDespite, Unsupported};
    let registry = Registry::builtin();
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../datasets/cases/spoilt");
    let cases = [
        ("two-asm-gotos", None, Refused("its block has one already")),
        ("misshapen-phi", None, Refused("expected `%to = PHI")),
        ("missing-implicit-operand", None, RightDespite("it lacks its implicit operand $exec")),
        ("stray-successor", None, Faulty("but nothing leads there")),
        ("unset-register", Some(8), Faulty("not all of it is written or live-in")),
        ("code-after-jump", None, Faulty("always leaves the block")),
        (
            "asm-goto-target-reached-twice",
            None,
            Faulty("also reached after the code that follows it"),
        ),
        ("unmarked-asm-goto-target", Some(8), Faulty("its target is not marked")),
        ("uneven-copy", None, RightDespite("differs in width from its source")),
        ("high-byte-copy", None, Faulty("which has no encoding")),
        ("twin-class", None, RightDespite("is not in the class vrn2m1")),
        ("virtual-result", Some(8), Faulty("is passed in no fixed register")),
        ("constant-under-a-mask", None, Right),
        ("copy-under-a-mask", Some(8), Faulty("$exec differs in width")),
        ("victim-under-a-mask", Some(8), Faulty("$exec is not in the class")),
        ("reload-under-a-mask", Some(8), Unsupported("no code can go there")),
        ("three-needs-under-a-mask", Some(8), Unsupported("no code can go there")),
        ("sound", Some(8), Right),
    ];
    assert_eq!(std::fs::read_dir(folder).unwrap().count(), cases.len());
    for (name, regs, expected) in cases {
        let text = std::fs::read_to_string(format!("{folder}/{name}.mir")).unwrap();
        let found = allocate(&text, regs, &registry);
        let is_expected = match (&expected, &found) {
            (Refused(words), Err(error)) => error.cause.contains(words),
            (Faulty(words), Ok(Some(failure))) => failure
                .detail
                .split_once("The input is faulty")
                .is_some_and(|it| it.1.contains(words)),
            (RightDespite(words), Ok(None)) => {
                let module = read(&text, &ReadOptions::default()).unwrap();
                ralab_check::input_fault(&module.functions[0])
                    .is_some_and(|it| it.to_string().contains(words))
            }
            (Unsupported(words), Ok(Some(failure))) => {
                failure.status == Status::Unsupported && failure.detail.contains(words)
            }
            (Right, Ok(None)) => true,
            _ => false,
        };
        assert!(is_expected, "{name}: expected {expected:?}, found {found:?}");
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
