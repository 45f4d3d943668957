//! Seeded mutation fuzzing. A mutant must be refused with a line, or else read, written and read
//! back to the same code. `RALAB_ROUNDS` sets the number of mutants.

use std::panic::catch_unwind;

use fastrand::Rng;
use ralab_syntax::{ReadOptions, isolate, read_file, read_log, write, write_body};
use ralab_target::Target;

use crate::{dataset, dumps, files_in, read, text_of};

const TOKENS: [&str; 40] = [
    "%",
    "$",
    ".",
    ":",
    "::",
    ",",
    "(",
    ")",
    "{",
    "}",
    "[",
    "]",
    "<",
    ">",
    "\"",
    "'",
    "\n",
    " ",
    "é",
    "-",
    "0",
    "4294967295",
    "2147483647",
    "18446744073709551615",
    "undef ",
    "def ",
    "implicit ",
    "(tied-def 0)",
    "%bb.0",
    "%stack.0",
    "$noreg",
    "\n---\n",
    "\n...\n",
    "/*",
    ";",
    "#",
    "&a ",
    "\t",
    "PHI",
    "BUNDLE {",
];

fn samples() -> Vec<(String, &'static Target)> {
    let cases =
        files_in(&dataset("cases/mir")).into_iter().map(|it| std::fs::read_to_string(it).unwrap());
    let printed = files_in(&dataset("builtin/mir")).into_iter().map(|folder| {
        let module = read_file(&files_in(&folder)[0], &ReadOptions::default()).unwrap();
        let interest = |it: &&ralab_mir::Function| (it.stack.is_empty(), it.insts.len());
        let mut function = module.functions.iter().min_by_key(interest).unwrap().clone();
        function.name = "f".into();
        write(&ralab_mir::Module {
            functions: vec![function.clone()],
            ..isolate(&module, &function)
        })
    });
    let dumps = [text_of("cases/2012/before.txt"), dumps::MODERN.to_owned()];
    let texts = cases.filter(|text| text.len() < 10_000).chain(printed).chain(dumps);
    texts
        .map(|text| (read(&text).unwrap().target, text))
        .map(|(target, text)| (text, target))
        .collect()
}

/// A short stretch of the text: a few characters, a word or a line.
fn stretch(text: &str, rng: &mut Rng) -> std::ops::Range<usize> {
    let at = text.floor_char_boundary(rng.usize(..=text.len()));
    let around = |separators: &[char]| {
        let start = text[..at].rfind(separators).map_or(0, |it| it + 1);
        start..text[at..].find(separators).map_or(text.len(), |it| at + it)
    };
    match rng.u8(..4) {
        0 => at..text.floor_char_boundary(at + rng.usize(..4)),
        1 => around(&['\n']),
        2 => around(&['\n', ',', '=']),
        _ => around(&['\n', ' ', ',', '.', ':', '(', ')', '%']),
    }
}

fn mutate(text: &mut String, rng: &mut Rng) {
    let replacement = match rng.u8(..4) {
        0 => String::new(),
        1 => TOKENS[rng.usize(..TOKENS.len())].to_owned(),
        _ => text[stretch(text, rng)].to_owned(),
    };
    text.replace_range(stretch(text, rng), &replacement);
}

/// Whether the text was accepted.
fn examine(text: &str, target: &'static Target) -> bool {
    let options = ReadOptions::for_target(target);
    _ = read_log(text, &options);
    let module = match ralab_syntax::read(text, &options) {
        Ok(module) => module,
        Err(error) => {
            let is_a_line = |line: u32| (1..=text.lines().count() + 2).contains(&(line as usize));
            assert!(error.line.is_some_and(is_a_line), "{error}");
            return false;
        }
    };
    let again = ralab_syntax::read(&write(&module), &options).unwrap_or_else(|it| panic!("{it}"));
    for (function, same) in module.functions.iter().zip(&again.functions) {
        assert_eq!(write_body(function), write_body(same));
        function.stage();
        for operand in function.code().flat_map(|(_, inst)| function[inst].regs()) {
            assert!(function.written_lanes(operand).contains(function.lanes(operand)));
        }
    }
    true
}

#[test]
fn no_mutant_breaks_a_reader() {
    let rounds = std::env::var("RALAB_ROUNDS").map_or(10_000, |it| it.parse().unwrap());
    let samples = samples();
    let (mut accepted, mut failures) = (0, 0);
    for seed in 0..rounds {
        let mut rng = Rng::with_seed(seed);
        let (mut text, target) = samples[rng.usize(..samples.len())].clone();
        (0..rng.u8(1..4)).for_each(|_| mutate(&mut text, &mut rng));
        match catch_unwind(std::panic::AssertUnwindSafe(|| examine(&text, target))) {
            Ok(was_accepted) => accepted += u64::from(was_accepted),
            Err(_) => {
                let path = format!("{}/mutant-{seed}.txt", env!("CARGO_TARGET_TMPDIR"));
                std::fs::write(&path, text).unwrap();
                eprintln!("the mutant is in {path}");
                failures += 1;
                assert!(failures < 10, "stopped at seed {seed}");
            }
        }
    }
    assert_eq!(failures, 0);
    assert!(accepted > rounds / 10 && accepted < rounds * 9 / 10, "{accepted} were accepted");
}
