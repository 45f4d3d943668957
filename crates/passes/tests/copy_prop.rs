//! Copy propagation: lanes, joins, and each rule of the `gen` target about modifiers.

mod common;

use common::{assert_becomes, checked};
use ralab_check::{Run, check, interpret};
use ralab_mir::Function;
use ralab_passes::{PhiStrategy, lower, propagate_copies};
use ralab_syntax::{ReadOptions, read_body, read_file};

/// `%1` is made from `%0` by `maker`. `reader` reads `%1`, and defines `%2` or ends the block.
fn kernel(maker: &str, reader: &str) -> Function {
    let body = format!(
        "bb.0:
           liveins: $r0, $r1
           %0:grf = COPY $r0
           %2:grf = COPY $r1
           %1:grf = {maker}
           {reader}
         bb.1:
           %2:grf = ADD 0, %2, 0, %2
         bb.2:
           $r0 = COPY %2
           EOT implicit $r0"
    );
    read_body("gen", &body).unwrap()
}

/// The last instruction of the first block after the pass, and whether the maker is gone.
fn outcome(maker: &str, reader: &str) -> (String, bool) {
    let before = kernel(maker, reader);
    let after = checked(&before, propagate_copies);
    let insts = &after[after.entry()].insts;
    let is_gone = !insts.contains(&before[before.entry()].insts[2]);
    (after.display_inst(insts[insts.len() - 1]).to_string().replace(":grf", ""), is_gone)
}

fn result(function: &Function, inputs: &[i32], output: &str) -> i32 {
    let register = |at| function.target().register_named(&format!("r{at}")).unwrap();
    let mut run = Run::default();
    run.inputs = (0..).zip(inputs).map(|(at, &it)| (register(at), u64::from(it as u32))).collect();
    interpret(function, &run).unwrap().output(output).unwrap() as i32
}

/// Each operand that takes no modifier.
const UNMODIFIED: [&str; 19] = [
    "%2 = INT_DIV_QUOTIENT 0, %1, 0, %2",
    "%2 = INT_DIV_QUOTIENT 0, %2, 0, %1",
    "%2 = INT_DIV_REMAINDER 0, %1, 0, %2",
    "%2, %3:grf = INT_DIV_BOTH 0, %1, 0, %2",
    "%2, %3:grf = INT_DIV_BOTH 0, %2, 0, %1",
    "%2 = CBIT 0, %1",
    "%2 = FBH 0, %1",
    "%2 = LZD 0, %1",
    "%2 = BFREV 0, %1",
    "BRC %bb.2, 0, %1",
    "BRD %bb.2, 0, %1",
    "%2, %3:grf = ADDC 0, %1, 0, %2",
    "%2, %3:grf = ADDC 0, %2, 0, %1",
    "%2 = HADD 0, %1, 0, %2",
    "%2 = HADD 0, %2, 0, %1",
    "%2 = RHADD 0, %1, 0, %2",
    "%2 = RHADD 0, %2, 0, %1",
    // The sign of these inputs happens not to show in the result.
    "%2 = INT_DIV_REMAINDER 0, %2, 0, %1",
    "%2 = FBL 0, %1",
];

#[test]
fn an_undeclared_operand_takes_a_copy_but_no_modifier() {
    for reader in UNMODIFIED {
        let plain = reader.replace(":grf", "");
        for maker in ["COPY %0", "MOV 0, %0"] {
            assert_eq!(outcome(maker, reader), (plain.replace("%1", "%0"), true));
        }
        for maker in ["MOV 1, %0", "MOV 2, %0", "MOV 3, %0", "FMOV 1, %0"] {
            assert_eq!(outcome(maker, reader), (plain.clone(), false));
        }
    }
}

#[test]
fn a_wrongly_folded_modifier_is_caught_and_changes_the_result() {
    for (at, reader) in UNMODIFIED.into_iter().enumerate() {
        let right = kernel("MOV 1, %0", reader);
        let wrong = kernel("MOV 1, %0", &reader.replace("0, %1", "1, %0"));
        assert!(check(&right, &wrong).is_wrong(), "{reader}");
        let dropped = kernel("MOV 1, %0", &reader.replace("%1", "%0"));
        assert!(check(&right, &dropped).is_wrong(), "{reader}");
        let differ =
            |inputs: &[i32]| result(&right, inputs, "$r0") != result(&wrong, inputs, "$r0");
        assert_eq!(differ(&[100, 7]) || differ(&[7, 100]), at < UNMODIFIED.len() - 2, "{reader}");
    }
    let right = kernel("MOV 1, %0", "%2 = ADD 2, %1, 0, %2");
    let wrong = kernel("MOV 1, %0", "%2 = ADD 3, %0, 0, %2");
    assert!(check(&right, &wrong).is_wrong());
    assert_eq!([&right, &wrong].map(|it| result(it, &[5, 1], "$r0")), [12, -8]);
}

#[test]
fn modifiers_compose_in_each_declared_operand() {
    // By the move's field, then the reader's: none, neg, abs, and neg of abs.
    const COMPOSED: [[u8; 4]; 4] = [[0, 1, 2, 3], [1, 0, 2, 3], [2, 3, 2, 3], [3, 2, 2, 3]];
    let readers =
        [("MOV", "ADD"), ("MOV", "MUL"), ("MOV", "CMP_LT"), ("FMOV", "FADD"), ("FMOV", "FMUL")];
    for (mover, opcode) in readers {
        for (inner, outer) in (0..16).map(|code| (code / 4, code % 4)) {
            let reader = format!("%2 = {opcode} {outer}, %1, {outer}, %1");
            let both = COMPOSED[inner][outer];
            let expected = format!("%2 = {opcode} {both}, %0, {both}, %0");
            assert_eq!(outcome(&format!("{mover} {inner}, %0"), &reader), (expected, true));
        }
    }
}

#[test]
fn a_modifier_of_the_other_arithmetic_is_not_folded() {
    assert!(!outcome("FMOV 1, %0", "%2 = ADD 0, %1, 0, %2").1);
    assert!(!outcome("MOV 1, %0", "%2 = FADD 0, %1, 0, %2").1);
}

#[test]
fn negations_that_cancel_go_even_into_a_division() {
    let reader = "%4:grf = MOV 1, %1\n%2 = INT_DIV_QUOTIENT 0, %4, 0, %2";
    assert_eq!(outcome("MOV 1, %0", reader), ("%2 = INT_DIV_QUOTIENT 0, %0, 0, %2".into(), true));
}

#[test]
fn nothing_goes_into_bswap_or_the_vectors_of_reads_and_writes() {
    for maker in ["COPY %0", "MOV 0, %0", "MOV 1, %0"] {
        assert_eq!(outcome(maker, "%2 = BSWAP 0, %1"), ("%2 = BSWAP 0, %1".into(), false));
    }
    let body = "bb.0:
        liveins: $d0
        %0:vec2 = COPY $d0
        %1:vec2 = COPY %0
        %2:vec4 = READ %1
        %3:vec4 = COPY %2
        WRITE %1, %3
        $q0 = COPY %3
        $d2 = COPY %1
        EOT implicit $q0, implicit $d2";
    let expected = "%0 = COPY $d0
        %1 = COPY %0
        %2 = READ %1
        %3 = COPY %2
        WRITE %1, %3
        $q0 = COPY %2
        $d2 = COPY %0
        EOT";
    assert_becomes("gen", body, propagate_copies, expected);
}

#[test]
fn lanes_that_were_copied_apart_are_read_together() {
    let body = "bb.0:
        liveins: $q0
        %0:vec4 = COPY $q0
        %1:grf = COPY %0.z
        undef %2.x:vec2 = COPY %1
        %2.y:vec2 = COPY %0.w
        undef %3.x:vec2 = COPY %0.w
        %3.y:vec2 = COPY %1
        $d0 = COPY %2
        $d1 = COPY %3
        EOT implicit $d0, implicit $d1";
    let expected = "%0 = COPY $q0
        undef %3.x = COPY %0.w
        %3.y = COPY %0.z
        $d0 = COPY %0.zw
        $d1 = COPY %3
        EOT";
    assert_becomes("gen", body, propagate_copies, expected);
}

#[test]
fn a_copy_passes_a_join_unless_some_path_overwrites_its_source() {
    let reads = |on_one_path: &str| {
        let body = format!(
            "bb.0:
               liveins: $r0
               %0:grf = COPY $r0
               %1:grf = COPY %0
               BRC %bb.2, 0, %0
             bb.1:
               {on_one_path}
             bb.2:
               EOT implicit %1"
        );
        let after = checked(&read_body("gen", &body).unwrap(), propagate_copies);
        after.display_inst(after.code().last().unwrap().1).to_string()
    };
    assert_eq!(reads(""), "EOT implicit %0");
    assert_eq!(reads("%1:grf = COPY %0"), "EOT implicit %0");
    assert_eq!(reads("%0:grf = MOVI 0"), "EOT implicit %1");
    assert_eq!(reads("%0:grf = MOVI 0\n%1:grf = COPY %0"), "EOT implicit %1");
}

#[test]
fn r600_folds_into_float_operands_that_have_the_switch() {
    let body = "bb.0:
        liveins: $t0_x
        %0:r600_reg32 = COPY $t0_x
        %1:r600_reg32 = MOV 1, 0, 0, 0, %0, 0, 0, 1, -1, 1, $pred_sel_off, 0, 0
        %2:r600_reg32 = MOV 1, 0, 0, 1, %0, 1, 0, 0, -1, 1, $pred_sel_off, 0, 0
        %3:r600_reg32 = ADD 0, 0, 1, 0, 0, 0, %1, 1, 0, 0, -1, %2, 0, 0, 0, -1, 1, $pred_sel_off, 0, 0
        %4:r600_reg32 = NOT_INT 1, 0, 0, 0, %1, 0, 0, 0, -1, 1, $pred_sel_off, 0, 0
        %5:r600_reg32 = MULADD_eg 0, 0, %1, 0, 0, -1, %3, 0, 0, -1, %4, 0, 0, -1, 1, $pred_sel_off, 0, 0
        RETURN implicit %5";
    let expected = body.replace(":r600_reg32", "").replace("%1, 1, 0, 0", "%0, 1, 0, 1");
    let expected = expected.split_once("$t0_x\n").unwrap().1.replace(" implicit %5", "");
    assert_becomes("r600", body, propagate_copies, &expected);
}

#[test]
fn amdgcn_folds_operations_on_the_sign_bit() {
    let body = "bb.0:
        liveins: $vgpr0
        %0:vgpr_32 = COPY $vgpr0
        %1:vgpr_32 = V_AND_B32_e32 2147483647, %0, implicit $exec
        %2:vgpr_32 = V_XOR_B32_e32 -2147483648, %1, implicit $exec
        %3:vgpr_32 = nofpexcept V_MUL_F32_e64 0, %2, 1, %2, 0, 0, implicit $mode, implicit $exec
        S_ENDPGM 0, implicit %3";
    let expected = "%0 = COPY $vgpr0
        %3 = V_MUL_F32_e64 3, %0, 2, %0, 0, 0
        S_ENDPGM 0";
    assert_becomes("amdgcn", body, propagate_copies, expected);
}

#[test]
fn the_gen_kernels_compute_their_answers_with_fewer_instructions() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../datasets/gen/kernels.mir");
    let mut answers = Vec::new();
    let float = |value: f32| value.to_bits() as i32;
    for mut before in read_file(path, &ReadOptions::default()).unwrap().functions {
        lower(&mut before, PhiStrategy::default()).unwrap();
        let after = checked(&before, propagate_copies);
        assert!(after.code().count() < before.code().count(), "{}", before.name);
        match after.name.as_str() {
            "minus_manhattan" => {
                answers.push(result(&after, &[1.0, 8.0, 4.0, 2.0].map(float), "$r0"))
            }
            "gcd" => answers.extend(["$r0", "$r1"].map(|it| result(&after, &[-84, 36], it))),
            _ => {}
        }
    }
    assert_eq!(answers, [float(-9.0), 12, 7]);
}
