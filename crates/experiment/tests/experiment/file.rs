//! What is said about a faulty experiment file.

use std::path::Path;

use ralab_experiment::{Experiment, Registry};

#[track_caller]
fn assert_refused(rest: &str, expected: &str) {
    let text = format!("corpus = 'builtin'\n{rest}");
    let error = crate::parse(&text, Path::new(""), &Registry::builtin()).err().expect("an error");
    assert!(error.to_string().starts_with(expected), "{error}");
}

#[test]
fn a_mistyped_word_gets_its_line_and_a_suggestion() {
    assert_refused("basline = 1", "e.toml:2: unknown key `basline`; did you mean `baseline`?");
    assert_refused(
        "[matrix]\nallocator = 'x'",
        "e.toml:3: unknown key `allocator`; did you mean `allocators`?",
    );
    assert_refused(
        "[matrix]\ncoalescers = [\n'none',\n'brigs']",
        "e.toml:5: unknown coalescer `brigs`; did you mean `briggs`?",
    );
    assert_refused(
        "targets = 'x86_64'\n[matrix]",
        "e.toml:2: unknown target `x86_64`; did you mean `x86-64`?",
    );
    assert_refused(
        "measure = 'wmoves'\n[matrix]",
        "e.toml:2: unknown measure `wmoves`; did you mean `w_moves`?",
    );
    assert_refused(
        "[matrix]\nallocators = 'coloring:fol=off'",
        "e.toml:3: unknown `coloring` parameter `fol`; did you mean `fold`?",
    );
    assert_refused(
        "[matrix]\nreserve = ['x86-64:raxx']",
        "e.toml:3: unknown x86-64 register `raxx`; did you mean `rax`?",
    );
}

#[test]
fn a_bad_value_gets_its_line() {
    assert_refused("format = 2\nlater = 1", "e.toml:2: this ralab reads format 1, not 2");
    assert_refused("[matrix]\nregs = [8, 0]", "e.toml:3: a register budget is");
    assert_refused("[matrix]\nregs = []", "e.toml:3: `regs` has no values");
    assert_refused("[matrix]\nlanes = 3", "e.toml:3: expected true or false");
    assert_refused("[matrix\n", "e.toml:2: ");
    assert_refused(
        "baseline = { coalescer = 'briggs' }\n[matrix]",
        "e.toml:2: the matrix has no such",
    );
    let many: Vec<_> = (1..=6000).collect();
    assert_refused(
        &format!("[matrix]\nregs = {many:?}\nlanes = [true, false]"),
        "e.toml:4: more than",
    );
}

#[test]
fn every_experiment_of_the_repository_is_valid() {
    let registry = Registry::builtin();
    Experiment::quick(&registry).unwrap();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../experiments");
    let files = folder.read_dir().unwrap().map(|file| file.unwrap().path());
    for file in files.filter(|file| file.extension().is_some_and(|it| it == "toml")) {
        Experiment::load(&file, &registry).unwrap();
    }
}
