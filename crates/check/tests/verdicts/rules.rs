//! The machine's rules, which hold whatever the values are.

use super::*;

#[test]
fn a_tie_needs_one_register() {
    let before = "%a:gr32 = COPY $edi ;; %r:gr32 = NOT32r %a ;; $eax = COPY %r ;; RET 0, $eax";
    assert_right(X86, before, before);
    assert_right(X86, before, "$eax = COPY $edi ;; $eax = NOT32r $eax ;; RET 0, $eax");
    assert_rejected(X86, before, "$eax = NOT32r $edi ;; RET 0, $eax", "is tied to the result $eax");
}

#[test]
fn an_early_clobber_result_overlaps_no_input_even_an_undefined_one() {
    let before =
        "%u:gpr64 = INIT_UNDEF ;; early-clobber %s:gpr32 = STXPX $x1, %u, $x2 ;; RET_ReallyLR";
    let after =
        |status, junk| format!("early-clobber {status} = STXPX $x1, {junk}, $x2 ;; RET_ReallyLR");
    assert_right(AARCH64, before, &after("$w8", "$x9"));
    assert_rejected(AARCH64, before, &after("$w1", "$x9"), "$w1 overlaps the input $x1");
    assert_rejected(AARCH64, before, &after("$w9", "undef $x9"), "$w9 overlaps the input $x9");
}

#[test]
fn two_results_need_two_registers() {
    let before = "%a:gpr64, %b:gpr64 = LDPXi $x1, 0 ;; $x0 = COPY %b ;; RET_ReallyLR implicit $x0";
    let after = "$x0, $x0 = LDPXi $x1, 0 ;; RET_ReallyLR implicit $x0";
    assert_rejected(AARCH64, before, after, "the results $x0 and $x0 overlap");
}

#[test]
fn an_operand_must_be_in_its_class() {
    let before = "%a:gr64 = COPY $rdi ;; $rax = BSWAP64r $rax ;; $rax = POPCNT64rr %a, implicit-def $eflags ;; RET 0, $rax";
    let after = edit(&edit(before, "%a:gr64", "$xmm0"), "%a", "$xmm0");
    assert_rejected(X86, before, &after, "$xmm0 is not in the class gr64");
}

#[test]
fn inline_assembly_names_its_own_classes() {
    let target = ralab_target::Target::builtin(X86).unwrap();
    let class = target.classes().position(|it| target.class_name(it) == "gr32_abcd").unwrap();
    let program = |home: &str, class_name: &str| {
        let flag = (class + 1) << 16 | 1 << 3 | 1;
        format!(r#"{home}{class_name} = COPY $edi ;; INLINEASM &"", 1, {flag}, {home} ;; RET 0"#)
    };
    let before = program("%a", ":gr32_abcd");
    assert_right(X86, &before, &program("$ecx", ""));
    assert_rejected(X86, &before, &program("$esi", ""), "not in the class gr32_abcd");
}

#[test]
fn arguments_and_results_stay_in_their_registers() {
    let call = |argument, result| {
        format!(
            "{argument} = COPY $rdx
             CALL64pcrel32 @g, csr_64, implicit $rsp, implicit $ssp, implicit {argument}, implicit-def {result}
             $rbx = COPY {result} ;; RET 0, $rbx"
        )
    };
    let before = call("$rdi", "$rax");
    assert_rejected(
        X86,
        &before,
        &call("$rsi", "$rax"),
        "$rsi stands where the register must be $rdi",
    );
    assert_rejected(X86, &before, &call("$rdi", "$rcx"), "must be $rax");
    assert_rejected(X86, &before, &edit(&before, "RET 0, $rbx", "RET 0, $rax"), "must be $rbx");
}

#[test]
fn a_reserved_register_is_not_for_allocation() {
    let before = "%a:gr64 = COPY $rdi ;; $rax = COPY %a ;; RET 0, $rax";
    let after = "$rsp = COPY $rdi ;; $rax = COPY $rsp ;; RET 0, $rax";
    assert_rejected(X86, before, after, "the reserved register $rsp is written");
}

#[test]
fn a_write_to_a_reserved_register_is_not_dead() {
    let write = "$rsp = MOV64rm $rdi, 1, $noreg, 0, $noreg ;;";
    for rest in ["JMP64r $rsi", "RET 0", r#"INLINEASM &"", 1 ;; $rsp = COPY $rdx ;; RET 0"#] {
        assert_wrong(X86, &format!("dead {write} {rest}"), rest, "$rsp");
        let copied = format!("{} $rsp = COPY %a ;; {rest}", edit(write, "$rsp", "%a:gr64"));
        assert_right(X86, &copied, &format!("{write} {rest}"));
    }
}

#[test]
fn only_the_reserved_element_of_a_tuple_must_stay() {
    let before = "$r12_sp = COPY $r0_r1 ;; %a:gpr = COPY $r2 ;; $r0 = COPY %a
        BX_RET 14, $noreg, implicit $r0";
    let after = before.replace("%a:gpr", "$r12").replace("%a", "$r12");
    assert_right("armv7", before, &after);
    assert_wrong("armv7", before, &edit(&after, "$r12_sp = COPY $r0_r1 ;;", ""), "$sp");
}

#[test]
fn a_copy_must_have_an_encoding() {
    let before = "%a:gr8 = COPY $dil ;; $ah = COPY %a ;; RET 0, $ah";
    assert_right(X86, before, "$cl = COPY $dil ;; $ah = COPY $cl ;; RET 0, $ah");
    assert_rejected(X86, before, "$ah = COPY $dil ;; RET 0, $ah", "cannot copy $dil to $ah");
}

#[test]
fn attachments_that_make_code_must_stay() {
    let call = |rest| format!("CALL64r $rdi, csr_64, implicit $rsp, implicit $ssp{rest} ;; RET 0");
    let before = call(", pcsections !3, cfi-type 7, debug-location !9");
    assert_right(X86, &before, &call(", pcsections !4, cfi-type 7"));
    assert_rejected(X86, &before, &call(", pcsections !3"), "`cfi-type`");
    assert_rejected(X86, &before, &call(", pcsections !3, cfi-type 8"), "`cfi-type`");
    assert_rejected(X86, &before, &call(", cfi-type 7"), "`pcsections`");
}

#[test]
fn an_allocation_keeps_to_its_budget() {
    let breach = |regs, reserve: &[&str], home: &str| {
        let text = |home| format!("{home} = BSWAP64r $rdi ;; $rax = COPY {home} ;; RET 0, $rax");
        let mut before = function(X86, &text("%a:gr64"));
        let reserve =
            reserve.iter().map(|it| before.target().register_named(it).unwrap()).collect();
        before.machine = before.machine.with_budget(ralab_target::Budget { regs, reserve });
        ralab_check::budget_breach(&before, &function(X86, &text(home))).map(|it| it.summary)
    };
    assert_eq!(breach(Some(2), &[], "$rcx"), None);
    assert_eq!(breach(Some(2), &[], "$rdi"), None);
    assert_eq!(breach(Some(2), &[], "$rdx").unwrap(), "$rdx is outside the budget of registers");
    assert_eq!(breach(None, &["ecx"], "$rdx"), None);
    assert!(breach(None, &["ecx"], "$rcx").is_some());
}

#[test]
fn the_frame_pointer_that_longjmp_reloads_is_not_dead() {
    let before = "dead $rbp = frame-destroy MOV64rm $rdi, 1, $noreg, 0, $noreg ;; JMP64r $rsi";
    assert_wrong(X86, before, "JMP64r $rsi", "has effects, and is gone");
}
