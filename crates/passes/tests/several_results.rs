//! Instructions with several results, one of them written over an input, under every coalescer.

use ralab_coalesce::{Options, coalesce, coalescers};
use ralab_mir::Function;
use ralab_passes::{PhiStrategy, lower};
use ralab_syntax::read_body;

/// Asserts how many copies between virtual registers each coalescer keeps: `kept`, or for `none`
/// the `made` by lowering.
#[track_caller]
fn assert_copies(target: &str, body: &str, made: usize, kept: usize) {
    let before = read_body(target, body).unwrap();
    for &coalescer in coalescers() {
        let mut after = before.clone();
        lower(&mut after, PhiStrategy::default()).unwrap();
        coalesce(&mut after, coalescer, &Options::default()).unwrap();
        assert!(ralab_check::check(&before, &after).is_right(), "{}", coalescer.name());
        let expected = if coalescer.name() == "none" { made } else { kept };
        assert_eq!(virtual_copies(&after), expected, "{}", coalescer.name());
    }
}

fn virtual_copies(function: &Function) -> usize {
    let copies = function.code().filter_map(|(_, inst)| function[inst].as_copy());
    copies.filter(|(to, from)| to.vreg().is_some() && from.vreg().is_some()).count()
}

/// `%0` is the tied input in a body that has `INPUT` where it might be read again.
#[track_caller]
fn assert_a_copy_stays_only_if_the_input_lives(target: &str, body: &str) {
    assert_copies(target, &body.replace("INPUT", "%0"), 1, 1);
    assert_copies(target, &body.replace("INPUT", "%1"), 1, 0);
}

#[test]
fn sincos_on_gen() {
    let body = "bb.0:
        liveins: $r0
        %0:grf = COPY $r0
        %1:grf, %2:grf = SINCOS %0
        %3:grf = FMUL 0, %1, 0, %2
        %4:grf = FADD 0, %3, 0, INPUT
        $r0 = COPY %4
        EOT implicit $r0";
    assert_a_copy_stays_only_if_the_input_lives("gen", body);
}

#[test]
fn sincos_as_inline_assembly_on_nvptx() {
    let body = r#"bb.0:
        %0:b32 = LD_i32 0, 0, 101, 3, 32, -1, &angle, 0 :: (load (s32), addrspace 101)
        INLINEASM &"sincos", 0, 262154, def %1:b32, 262154, def %2:b32, 2147549193, %0(tied-def 5)
        %3:b32 = FMUL_rnf32rr %1, %2, 0
        %4:b32 = FADD_rnf32rr %3, INPUT, 0
        ST_i32 %4, 0, 0, 101, 32, &func_retval0, 0 :: (store (s32), addrspace 101)
        Return"#;
    assert_a_copy_stays_only_if_the_input_lives("nvptx", body);
}

#[test]
fn a_post_indexed_load_on_aarch64() {
    let body = "bb.0:
        liveins: $x0
        %0:gpr64common = COPY $x0
        early-clobber %2:gpr64common, %1:gpr64 = LDRXpost %0, 8 :: (load (s64))
        %3:gpr64 = ADDXrr %1, %2
        %4:gpr64 = ADDXrr %3, INPUT
        $x0 = COPY %4
        RET_ReallyLR implicit $x0";
    assert_a_copy_stays_only_if_the_input_lives("aarch64", body);
}

/// The copies that are left once a body is coalesced and allocated.
fn copies_after_allocation(body: &str) -> usize {
    let before = read_body("x86-64", body).unwrap();
    let mut after = before.clone();
    let coalescer = ralab_coalesce::coalescer_named("chaitin").unwrap();
    coalesce(&mut after, coalescer, &Options::default()).unwrap();
    let allocator =
        ralab_alloc::allocators().into_iter().find(|it| it.name() == "coloring").unwrap();
    ralab_alloc::allocate(&mut after, &*allocator, &Default::default()).unwrap();
    assert!(ralab_check::check(&before, &after).is_right());
    let copies = after.code().filter_map(|(_, inst)| after[inst].as_copy());
    copies.filter(|(to, from)| !to.same_place(from)).count()
}

#[test]
fn multiplication_and_division_on_x86_overwrite_a_fixed_input() {
    let operations = [
        "MUL64r %5, implicit-def $rax, implicit-def $rdx, implicit-def $eflags, implicit $rax",
        "$rdx = MOV64ri 0
         DIV64r %5, implicit-def $rax, implicit-def $rdx, implicit-def $eflags, implicit $rax, implicit $rdx",
    ];
    for operation in operations {
        let body = format!(
            "bb.0:
               liveins: $rax, $rsi
               %0:gr64 = COPY $rax
               %5:gr64 = COPY $rsi
               $rax = COPY %0
               {operation}
               %1:gr64 = COPY $rax
               %2:gr64 = COPY $rdx
               RET 0, %1, %2, INPUT"
        );
        assert_eq!(copies_after_allocation(&body.replace("INPUT", "%0")), 1);
        assert_eq!(copies_after_allocation(&body.replace("INPUT", "%1")), 0);
    }
}
