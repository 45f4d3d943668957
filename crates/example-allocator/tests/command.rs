//! The example's allocator works through the command line, and passes the checker there.

use std::process::Command;

#[test]
fn explain_shows_the_notes_of_the_added_allocator() {
    let words = "explain builtin/x86-64/hash --function sha256_block --allocator densest --regs 8";
    let mut command = Command::new(env!("CARGO_BIN_EXE_ralab-example-allocator"));
    let output = command.args(words.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(text.contains("no register was free for all of it"), "{text}");
}
