//! The reducer, on made-up properties and on real failures.

use ralab_generate::{Shape, generate};
use ralab_mir::Function;
use ralab_reduce::reduce;
use ralab_syntax::{read_body, write_body};
use ralab_target::Target;

fn has(function: &Function, opcode: &str) -> bool {
    function.code().any(|(_, inst)| function.target().opcode_name(function[inst].opcode) == opcode)
}

const DIAMOND: &str = "
    bb.0:
      liveins: $edi, $esi
      %0:gr32 = COPY $edi
      %1:gr32 = COPY $esi
      CMP32rr %0, %1
      JCC_1 %bb.2, 4
    bb.1:
      %2:gr32 = NEG32r %0
      JMP_1 %bb.3
    bb.2:
      %3:gr32 = NOT32r %1
    bb.3:
      %4:gr32 = PHI %2, %bb.1, %3, %bb.2
      %5:gr32 = BSWAP32r %4
      $eax = COPY %5
      RET 0, $eax";

#[test]
fn what_the_property_does_not_need_goes() {
    let reduced = reduce(&read_body("x86-64", DIAMOND).unwrap(), |it| has(it, "NOT32r"));
    let expected = "bb.0:\n  successors:\n  %3:gr32 = NOT32r undef %1:gr32\n  RET 0, undef $eax\n";
    assert_eq!(write_body(&reduced), expected);
}

#[test]
fn no_candidate_reads_a_register_that_one_path_leaves_unwritten() {
    let body = DIAMOND
        .replace("%4:gr32 = PHI %2, %bb.1, %3, %bb.2", "")
        .replace("%2", "%4")
        .replace("%3", "%4");
    let keeps_shape = |it: &Function| it.layout.len() == 4 && write_body(it).contains("BSWAP32r %");
    let reduced = reduce(&read_body("x86-64", &body).unwrap(), keeps_shape);
    assert_eq!(
        write_body(&reduced).matches(":gr32 = IMPLICIT_DEF").count(),
        2,
        "{}",
        write_body(&reduced)
    );
}

#[test]
fn random_functions_shrink_to_one_loop() {
    let has_loop = |it: &Function| {
        let position = |block| it.layout.iter().position(|&other| other == block);
        it.layout.iter().any(|&from| it.successors(from).any(|to| position(to) <= position(from)))
    };
    for name in ["x86-64", "aarch64", "r600"] {
        for (seed, shape) in (0..12).zip([Shape::default(), Shape::ssa()].iter().cycle()) {
            let function = generate(Target::builtin(name).unwrap(), seed, shape);
            let reduced = reduce(&function, |it| has_loop(it) || !has_loop(&function));
            let text = write_body(&reduced);
            assert!(reduced.code().count() <= 6, "{name} {seed}\n{text}");
            read_body(name, &text).unwrap();
        }
    }
}

#[test]
fn a_miscompile_of_200_instructions_shrinks_to_25() {
    let is_miscompiled_by = |name: &str, function: &Function| {
        let (coalescer, mut after) =
            (ralab_coalesce::coalescer_named(name).unwrap(), function.clone());
        ralab_coalesce::coalesce(&mut after, coalescer, &Default::default()).unwrap();
        ralab_check::check(function, &after).is_wrong()
    };
    let fails = |function: &Function| is_miscompiled_by("buggy-2012", function);
    let mut shape = Shape::default();
    shape.blocks = 30;
    let functions =
        (0..5000).map(|seed| generate(Target::builtin("aarch64").unwrap(), seed, &shape));
    let victims: Vec<_> =
        functions.filter(|it| it.code().count() >= 200 && fails(it)).take(3).collect();
    assert_eq!(victims.len(), 3);
    for victim in victims {
        let text = write_body(&reduce(&victim, fails));
        let reduced = read_body("aarch64", &text).unwrap();
        println!("{} instructions reduced to {}", victim.code().count(), reduced.code().count());
        assert!(reduced.code().count() <= 25, "{text}");
        assert!(fails(&reduced) && !is_miscompiled_by("joinvals", &reduced), "{text}");
    }
}
