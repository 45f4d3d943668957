//! Source modifiers. On `gen`, 1 before an input negates it and 2 takes its absolute value.

use super::*;

fn program(code: &str) -> String {
    format!("{code} ;; EOT implicit $r0")
}

#[test]
fn modifiers_compose() {
    let before = |inner, outer| {
        program(&format!("$r3 = MOV {inner}, $r1 ;; $r0 = ADD {outer}, $r3, 0, $r2"))
    };
    let after = |both| program(&format!("$r0 = ADD {both}, $r1, 0, $r2"));
    for (inner, outer, both) in [(1, 0, 1), (1, 1, 0), (1, 2, 2), (2, 1, 3), (3, 1, 2)] {
        for folded in 0..4 {
            if folded == both {
                assert_right("gen", &before(inner, outer), &after(folded));
            } else {
                assert_wrong("gen", &before(inner, outer), &after(folded), "wrong value in $r1");
            }
        }
    }
}

#[test]
fn a_modifier_is_lost_on_an_input_that_takes_none() {
    let before = program("$r3 = MOV 1, $r1 ;; $r0 = CBIT 0, $r3");
    assert_wrong("gen", &before, &program("$r0 = CBIT 1, $r1"), "takes no source modifier");
    assert_wrong("gen", &before, &program("$r0 = CBIT 0, $r1"), "the negation of the integer $r1");
}

#[test]
fn a_branch_and_a_division_take_no_modifier_either() {
    for reader in ["BRC %bb.1, 0, $r3", "$r0, $r4 = INT_DIV_BOTH 0, $r2, 0, $r3"] {
        let before = program(&format!("$r3 = MOV 1, $r1 ;; {reader} ;; bb.1:"));
        assert_wrong(
            "gen",
            &before,
            &edit(&before, "0, $r3", "1, $r1"),
            "takes no source modifier",
        );
    }
}

#[test]
fn a_float_is_not_negated_as_an_integer_is() {
    let before = program("$r3 = FMOV 1, $r1 ;; $r0 = ADD 0, $r3, 0, $r2");
    assert_wrong("gen", &before, &program("$r0 = ADD 1, $r1, 0, $r2"), "the negation of the float");
}

#[test]
fn modifiers_pass_through_joins_and_loops() {
    let before = program(
        "$r3 = MOV 1, $r1 ;; BRC %bb.2, 0, $r2
       bb.1:
         $r3 = MOV 1, $r1 ;; $r4 = MOV 1, $r4 ;; $r4 = FMOV 1, $r4
         BRC %bb.1, 0, $r4
       bb.2:
         $r0 = ADD 0, $r3, 0, $r4",
    );
    assert_right("gen", &before, &edit(&before, "ADD 0, $r3", "ADD 1, $r1"));
}
