//! The execution mask, and scalar spills into the lanes of vector registers.

use super::*;

const GCN: &str = "amdgcn";

/// An `if` that some threads skip, with a value that lives across it. `@join` and the like are
/// places for code.
const IF: &str = "successors: %bb.1, %bb.2
    $sgpr0_sgpr1 = COPY $exec, implicit-def $exec
    @top
    $exec = S_MOV_B64_term $sgpr2_sgpr3;; S_CBRANCH_EXECZ %bb.2, implicit $exec;; S_BRANCH %bb.1
    bb.1:;; successors: %bb.2
    @then
    bb.2:
    @join
    $exec = S_OR_B64 $exec, $sgpr0_sgpr1, implicit-def $scc
    @after
    SI_RETURN implicit $vgpr1";

/// A loop that threads leave one by one.
const LOOP: &str = "successors: %bb.1
    @top
    bb.1:;; successors: %bb.1, %bb.2
    @then
    $exec = S_ANDN2_B64_term $exec, $sgpr2_sgpr3, implicit-def $scc
    S_CBRANCH_EXECNZ %bb.1, implicit $exec;; S_BRANCH %bb.2
    bb.2:;; successors: %bb.3
    @join
    bb.3:
    $exec = S_OR_B64 $exec, $sgpr2_sgpr3, implicit-def $scc
    @after
    SI_RETURN implicit $vgpr1";

const MOVE: &str = "$vgpr1 = COPY $vgpr0";
const SPILL: &str =
    "SI_SPILL_V32_SAVE $vgpr0, %stack.0, $sgpr32, 0, implicit $exec :: (store (s32) into %stack.0)";
const RELOAD: &str = "$vgpr1 = SI_SPILL_V32_RESTORE %stack.0, $sgpr32, 0, implicit $exec :: (load (s32) from %stack.0)";

fn with(shape: &str, code: &[(&str, &str)]) -> String {
    ["@top", "@then", "@join", "@after"].iter().fold(shape.to_owned(), |text, place| {
        text.replace(place, code.iter().find(|it| it.0 == *place).map_or("", |it| it.1))
    })
}

#[test]
fn vector_code_may_stand_where_all_its_threads_are_on() {
    for shape in [IF, LOOP] {
        let before = with(shape, &[("@after", MOVE)]);
        assert_right(GCN, &before, &with(shape, &[("@top", MOVE)]));
        assert_right(GCN, &before, &with(shape, &[("@top", SPILL), ("@after", RELOAD)]));
    }
}

#[test]
fn threads_miss_vector_code_until_they_are_switched_on() {
    for shape in [IF, LOOP] {
        let before = with(shape, &[("@after", MOVE)]);
        for code in [
            &[("@join", MOVE)][..],
            &[("@join", SPILL), ("@after", RELOAD)],
            &[("@top", SPILL), ("@join", RELOAD)],
        ] {
            assert_rejected(GCN, &before, &with(shape, code), "switched off miss this");
        }
        let constant = "$vgpr1 = V_MOV_B32_e32 7, implicit $exec";
        let [before, after] = ["@top", "@join"].map(|place| with(shape, &[(place, constant)]));
        assert_rejected(GCN, &before, &after, "switched off miss this");
    }
}

#[test]
fn scalar_code_runs_whatever_the_mask() {
    let shape = IF.replace("implicit $vgpr1", "implicit $sgpr5");
    let [before, after] = ["@top", "@join"].map(|it| with(&shape, &[(it, "$sgpr5 = COPY $sgpr4")]));
    assert_right(GCN, &before, &after);
}

#[test]
fn whole_wave_code_takes_no_move() {
    let shape = "@top;; $sgpr0_sgpr1 = ENTER_STRICT_WWM -1, implicit-def $exec, implicit-def $scc, implicit $exec
        @then;; $exec = EXIT_STRICT_WWM $sgpr0_sgpr1;; @after;; SI_RETURN implicit $vgpr1";
    let before = with(shape, &[("@top", MOVE)]);
    assert_right(GCN, &before, &with(shape, &[("@after", MOVE)]));
    assert_rejected(GCN, &before, &with(shape, &[("@then", MOVE)]), "for the wrong threads");
}

#[test]
fn scalars_are_followed_through_lanes() {
    let before = "SI_RETURN implicit $sgpr4, implicit $sgpr5";
    let after = "$vgpr9 = IMPLICIT_DEF
        $vgpr9 = SI_SPILL_S32_TO_VGPR $sgpr4, 0, $vgpr9
        $vgpr9 = SI_SPILL_S32_TO_VGPR $sgpr5, 1, $vgpr9
        $sgpr4_sgpr5 = S_MOV_B64 0
        $sgpr4 = SI_RESTORE_S32_FROM_VGPR $vgpr9, 0
        $sgpr5 = SI_RESTORE_S32_FROM_VGPR $vgpr9, 1
        SI_RETURN implicit $sgpr4, implicit $sgpr5";
    assert_eq!(verdict(GCN, before, after), Verdict::Right);
    assert_rejected(GCN, before, &edit(after, "$vgpr9, 1", "$vgpr9, 0"), "$sgpr5");
    assert_rejected(GCN, before, &edit(after, "$sgpr5, 1", "$sgpr5, 0"), "$sgpr4");
    let overwritten = edit(after, "$sgpr4_sgpr5 = S_MOV_B64 0", "$vgpr9 = COPY $vgpr0");
    assert!(!verdict(GCN, before, &overwritten).is_right());
}

#[test]
fn a_spill_to_a_lane_destroys_the_register_for_threads() {
    let after = "$vgpr9 = SI_SPILL_S32_TO_VGPR $sgpr4, 0, $vgpr9;; SI_RETURN implicit $vgpr9";
    assert!(!verdict(GCN, "SI_RETURN implicit $vgpr9", after).is_right());
}

#[test]
fn an_early_clobber_may_overlap_only_lanes_that_have_no_value() {
    let sum = "= V_MAD_U64_U32_gfx11_e64 $sgpr0, $sgpr1";
    let before = format!(
        "undef %0.sub0:vreg_64 = COPY $vgpr0
        early-clobber %1:vreg_64, $sgpr_null {sum}, %0, 0, implicit $exec
        $vgpr1 = COPY %1.sub0;; SI_RETURN implicit $vgpr1"
    );
    let after = format!(
        "early-clobber $vgpr1_vgpr2, $sgpr_null {sum}, $vgpr0_vgpr1, 0, implicit $exec
        SI_RETURN implicit $vgpr1"
    );
    assert_eq!(verdict("gfx1100", &before, &after), Verdict::Right);
    let whole =
        edit(&before, "undef %0.sub0:vreg_64 = COPY $vgpr0", "%0:vreg_64 = COPY $vgpr0_vgpr1");
    assert_rejected("gfx1100", &whole, &after, "$vgpr0_vgpr1");
}

#[test]
fn between_rounds_a_scalar_that_is_not_listed_has_no_value() {
    let before = "successors: %bb.1;; $sgpr0_sgpr1 = S_MOV_B64 5
        bb.1:;; liveins: $sgpr0
        %0:vreg_64 = COPY $sgpr0_sgpr1;; $vgpr0_vgpr1 = COPY %0;; SI_RETURN implicit $vgpr0_vgpr1";
    let after = edit(
        before,
        "%0:vreg_64 = COPY $sgpr0_sgpr1;; $vgpr0_vgpr1 = COPY %0",
        "$vgpr0 = COPY $sgpr0",
    );
    assert_eq!(verdict(GCN, before, &after), Verdict::Right);
    assert_rejected(
        GCN,
        &edit(before, "liveins: $sgpr0", "liveins: $sgpr0_sgpr1"),
        &after,
        "$vgpr1",
    );
}

#[test]
fn a_pair_that_only_aligns_an_operand_is_no_input() {
    let store = |data: &str, pair: &str| {
        format!("DS_GWS_INIT {data}, 0, implicit $m0, implicit $exec, implicit {pair};; S_ENDPGM 0")
    };
    let before = format!("undef %0.sub0:vreg_64_align2 = COPY $vgpr2;; {}", store("%0.sub0", "%0"));
    assert_eq!(verdict("gfx90a", &before, &store("$vgpr2", "$vgpr2_vgpr3")), Verdict::Right);
    assert_rejected("gfx90a", &before, &store("$vgpr4", "$vgpr4_vgpr5"), "$vgpr4");
}

#[test]
fn a_lane_that_a_live_in_mask_leaves_out_has_no_value() {
    let code = |mask: &str| {
        format!(
            "successors: %bb.1
            bb.1:;; liveins: $sgpr4_sgpr5{mask}
            SI_RETURN implicit $sgpr4_sgpr5"
        )
    };
    let (whole, low_half) = (code(""), code(":0x3"));
    assert_rejected(GCN, &whole, &low_half, "$sgpr5");
    let spoilt = edit(&whole, "SI_RETURN", "$sgpr5 = S_MOV_B32 0;; SI_RETURN");
    assert_eq!(verdict(GCN, &low_half, &spoilt), Verdict::Right);
}
