//! A test is a few lines of MIR, a pass, and the lines expected.

use ralab_mir::Function;
use ralab_syntax::read_body;

/// The function after a pass, which the checker and the interpreter must both accept.
#[track_caller]
pub fn checked(before: &Function, pass: impl FnOnce(&mut Function)) -> Function {
    let mut after = before.clone();
    pass(&mut after);
    ralab_mir::verify(&after).unwrap();
    let verdict = ralab_check::check(before, &after);
    assert!(verdict.is_right(), "{}\n{verdict}", ralab_syntax::write_body(&after));
    assert_eq!(ralab_check::compare(before, &after, 1), None);
    after
}

/// Asserts what a pass makes of a body: its instructions without implicit operands, and a line
/// `bb.N:` for each block but the first.
#[track_caller]
pub fn assert_becomes(target: &str, body: &str, pass: impl FnOnce(&mut Function), expected: &str) {
    let after = checked(&read_body(target, body).unwrap(), pass);
    let mut lines = Vec::new();
    for &block in &after.layout {
        lines.extend((block != after.entry()).then(|| format!("bb.{}:", after[block].number)));
        for &inst in &after[block].insts {
            let text = after.display_inst(inst).to_string();
            let explicit = text.split(" implicit").next().unwrap();
            lines.push(explicit.trim_end_matches(',').to_owned());
        }
    }
    let expected: Vec<_> = expected.trim().lines().map(str::trim).collect();
    assert!(lines == expected, "the result is\n{}", lines.join("\n"));
}
