//! Target files as users write them.

use ralab_target::{Conditions, Lanes, Target};

const TOY: &str = r#"format = 1
name = "toy"
registers = [{ names = "r0 r1 r2 r3", lanes = [32] }, { names = "d0 d1", parts = "r0..r3" }]
layouts.pair = { low = 0b01, high = 0b10 }
classes = [
  { name = "word", registers = "r0..r3" },
  { name = "pair", registers = "d0 d1", layout = "pair", moves = 2 },
]
opcodes = [
  { names = "ADD", defs = 1, operands = ["word", "word tied=0", "word"] },
  { names = "LD", defs = 1, operands = ["word", "_"], flags = "load" },
  { names = "ST", operands = ["word", "_"], flags = "store" },
]
[[variants]]
reserved = "r3 d1"
spills = [{ classes = "word", store = "ST reg slot", load = "LD reg slot", bytes = 4 }]
"#;

#[test]
fn a_small_file_describes_a_machine() {
    let toy = Target::from_toml(TOY).unwrap();
    let (pair, d1) = (toy.class_named("pair").unwrap(), toy.register_named("d1").unwrap());
    assert_eq!(toy.part(d1, Lanes(0b10)), toy.register_named("r3"));
    assert_eq!(toy.part_class(pair, toy.subreg_named("low").unwrap()), toy.class_named("word"));
    assert_eq!(
        toy.machine(&Conditions::default()).order(pair),
        [toy.register_named("d0").unwrap()]
    );
}

#[test]
fn each_mistake_is_told_with_its_line() {
    let mistakes = [
        ("format = 1", "format = 2", 1, "reads format 1"),
        ("\"r0..r3\" }]", "\"r0..r9\" }]", 3, "`r9` is not a known register"),
        ("\"r0..r3\" }]", "\"r0..r2\" }]", 3, "cannot be shared equally"),
        ("layout = \"pair\"", "layout = \"quad\"", 7, "`quad` is not a known layout"),
        ("moves = 2", "move = 2", 7, "unknown field `move`"),
        ("tied=0", "tied=1", 10, "names no result"),
        ("\"load\"", "\"loads\"", 11, "not a known opcode flag"),
        ("ST reg slot", "ST reg 0", 16, "lacks the operand `slot`"),
    ];
    for (right, wrong, line, cause) in mistakes {
        let error = Target::from_toml(&TOY.replace(right, wrong)).unwrap_err();
        assert_eq!(error.line, Some(line), "{error}");
        assert!(error.cause.contains(cause), "{error}");
    }
}
