//! The small hard cases of `datasets/cases/mir`, under every coalescer with every allocator.

use std::collections::HashSet;
use std::path::Path;

use ralab_experiment::{Configuration, Kind, read_mir};
use ralab_llvm::Workload;
use rayon::prelude::*;

use crate::{configuration, describe, files, ours, transform};

/// Calls the function and its model on the same arguments, small ones among them.
const DRIVER: &str = r#"
#include <stdio.h>
#include <string.h>
typedef unsigned long long u64;
typedef unsigned u32;
SIGNATURE;
#define f model
static SIGNATURE { MODEL }
#undef f

static u64 draw(void) {
    static u64 counter;
    u64 x = counter += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 31) * 0xbf58476d1ce4e5b9;
    return x >> 20 & 3 ? x ^ x >> 27 : x >> 61;
}

static int agree_on_words(u64 got(u64, u64, u64), u64 wanted(u64, u64, u64)) {
    u64 a = draw(), b = draw(), c = draw();
    return got(a, b, c) == wanted(a, b, c);
}

typedef void on_arrays(const u64 *, u64 *, long);

static int agree_on_arrays(on_arrays got, on_arrays wanted) {
    _Alignas(16) u64 in[16], out[2][16] = {0};
    for (int at = 0; at < 16; at++) in[at] = draw();
    long n = draw() % 8;
    got(in, out[0], n);
    wanted(in, out[1], n);
    return !memcmp(out[0], out[1], sizeof out[0]);
}

int main(void) {
    int agreed = 0;
    for (int round = 0; round < 2000; round++)
        agreed += _Generic(&f, on_arrays *: agree_on_arrays, default: agree_on_words)(f, model);
    printf("%d", agreed);
}
"#;

/// The values of a key in a case's opening comment.
fn header(text: &str, key: &str) -> Vec<String> {
    let opening = format!("# {key}: ");
    text.lines().filter_map(|line| line.strip_prefix(&opening)).map(String::from).collect()
}

/// The way to compare a case with its model, if it has one.
fn workload(case: &Path) -> Option<Workload> {
    let text = std::fs::read_to_string(case).unwrap();
    let signature = header(&text, "sig").pop()?;
    let source =
        DRIVER.replace("SIGNATURE", &signature).replace("MODEL", &header(&text, "ref").join("\n"));
    let driver = Path::new(env!("CARGO_TARGET_TMPDIR")).join(case.file_name()?).with_extension("c");
    ralab_experiment::write_atomically(&driver, source.as_bytes()).unwrap();
    let mut workload = Workload::new(Some(driver));
    workload.llc_flags = header(&text, "llc")[0].split_whitespace().map(String::from).collect();
    Some(workload)
}

fn every_pair() -> Vec<Configuration> {
    let allocators = ours(Kind::Allocator);
    let with = |coalescer: &String| {
        allocators
            .iter()
            .map(|it| configuration(Some(coalescer), Some(it), None))
            .collect::<Vec<_>>()
    };
    ours(Kind::Coalescer).iter().flat_map(with).collect()
}

#[test]
fn every_case_passes_the_checker() {
    let pairs = every_pair();
    for case in files("cases/mir", ".mir") {
        let module = read_mir(&case, None).unwrap();
        let finished = pairs.iter().filter_map(|pair| transform(&module, pair)).count();
        assert!(finished > 0, "every strategy declined {}", case.display());
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn every_cpu_case_agrees_with_its_model() {
    let pairs = every_pair();
    for case in files("cases/mir", ".mir") {
        let Some(workload) = workload(&case) else { continue };
        let module = read_mir(&case, None).unwrap();
        let mut results: Vec<_> =
            pairs.iter().filter_map(|it| Some((it, transform(&module, it)?))).collect();
        let mut seen = HashSet::new();
        results.retain(|(_, result)| seen.insert(ralab_syntax::write(result)));
        results.par_iter().for_each(|(pair, result)| {
            let agreed =
                workload.output(result).map(String::from_utf8).map_err(|it| it.to_string());
            assert_eq!(
                agreed,
                Ok(Ok("2000".into())),
                "{}: {}",
                case.display(),
                describe(result, pair)
            );
        });
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_model_notices_a_wrong_function() {
    let case = crate::dataset("cases/mir/x86-long-phi-chain.mir");
    let wrong = std::fs::read_to_string(&case).unwrap().replacen("ADD64rr", "SUB64rr", 1);
    let module = ralab_syntax::read(&wrong, &Default::default()).unwrap();
    assert_ne!(workload(&case).unwrap().output(&module).unwrap(), b"2000");
}
