//! What becomes of the copies of small functions.

use ralab_coalesce::{Optimisation, Options, Report, coalesce, coalescer_named, coalescers};
use ralab_mir::Function;
use ralab_syntax::{ReadOptions, read_body, read_file, write_body};

/// What a coalescer makes of a function, once the checker has accepted it.
/// `name` may be followed by switches, as in `chaitin +sink -remat`.
fn coalesced(name: &str, target: &str, body: &str, lanes: bool) -> (Function, Report) {
    let before = read_body(target, body).unwrap();
    let (mut after, mut options) = (before.clone(), Options::default());
    (options.lanes, options.explain) = (lanes, true);
    let mut words = name.split(' ');
    let name = words.next().unwrap();
    for word in words {
        let optimisation = Optimisation::ALL.iter().find(|it| it.name() == &word[1..]).unwrap();
        options.switch(*optimisation, word.starts_with('+'));
    }
    let report = coalesce(&mut after, coalescer_named(name).unwrap(), &options).unwrap();
    let verdict = ralab_check::check(&before, &after);
    assert!(verdict.is_right(), "{verdict}\n{}", write_body(&after));
    (after, report)
}

/// The outcome of each copy between virtual registers.
fn outcomes_with(name: &str, target: &str, body: &str, lanes: bool) -> String {
    let (_, report) = coalesced(name, target, body, lanes);
    let decisions = report.decisions.values().filter(|it| !it.text.contains('$'));
    decisions.map(|it| it.outcome.name()).collect::<Vec<_>>().join(" ")
}

fn outcomes(name: &str, target: &str, body: &str) -> String {
    outcomes_with(name, target, body, true)
}

const BUILD_A_PAIR: &str = "bb.0:
  liveins: $x0
  %p:gpr64sp = COPY $x0
  %a:fpr64 = LDRDui %p, 0
  %b:fpr64 = LDRDui %p, 1
  undef %t.dsub0:dd = COPY %a
  %t.dsub1:dd = COPY %b
  ST1Twov1d %t, %p
  RET_ReallyLR";

#[test]
fn elements_are_joined_into_a_tuple_by_every_coalescer() {
    for coalescer in coalescers().iter().filter(|it| it.name() != "none") {
        assert_eq!(outcomes(coalescer.name(), "aarch64", BUILD_A_PAIR), "joined joined");
    }
}

#[test]
fn without_lanes_the_elements_interfere() {
    assert_eq!(outcomes_with("lanes", "aarch64", BUILD_A_PAIR, false), "joined kept");
}

#[test]
fn a_tuple_copy_moves_only_the_element_that_is_kept() {
    let body = "bb.0:
      liveins: $x0
      %p:gpr64sp = COPY $x0
      %t:dd = LD1Twov1d %p
      %u:dd = COPY %t
      %u.dsub1:dd = LDRDui %p, 2
      ST1Twov1d %u, %p
      ST1Twov1d %t, %p
      RET_ReallyLR";
    assert_eq!(outcomes("joinvals", "aarch64", body), "kept");
    assert_eq!(outcomes("lanes", "aarch64", body), "narrowed");
    assert_eq!(outcomes("chaitin +narrow", "aarch64", body), "narrowed");
    assert_eq!(outcomes("lanes -narrow", "aarch64", body), "kept");
}

#[test]
fn a_tie_goes_to_the_input_that_dies() {
    let body = "bb.0:
      liveins: $edi, $esi
      %x:gr32 = COPY $edi
      %y:gr32 = COPY $esi
      %a:gr32 = COPY %x
      %a:gr32 = ADD32rr %a, %y, implicit-def $eflags
      $eax = COPY %a
      $edx = COPY %x
      RET 0, $eax, $edx";
    assert_eq!(outcomes("chaitin", "x86-64", body), "kept");
    assert_eq!(outcomes("joinvals", "x86-64", body), "commuted");
    assert_eq!(outcomes("lanes", "x86-64", body), "commuted");
    assert_eq!(outcomes("chaitin +commute", "x86-64", body), "commuted");
    assert_eq!(outcomes("lanes -commute", "x86-64", body), "kept");
}

#[test]
fn a_constant_is_made_again_only_where_the_flags_are_dead() {
    let body = |middle: &str| {
        format!(
            "bb.0:
              liveins: $edi
              %x:gr32 = COPY $edi
              %zero:gr32 = MOV32r0 implicit-def $eflags
              CMP32ri %x, 7, implicit-def $eflags
              {middle}
              $eax = COPY %a
              $edx = COPY %zero
              RET 0, $eax, $edx"
        )
    };
    let dead = body("%a:gr32 = COPY %zero\n%a:gr32 = SUB32rr %a, %x, implicit-def $eflags");
    let live = body(
        "%a:gr32 = COPY %zero\n%a:gr32 = SBB32rr %a, %x, implicit-def $eflags, implicit $eflags",
    );
    assert_eq!(outcomes("lanes", "x86-64", &dead), "rematerialised");
    assert_eq!(outcomes("lanes", "x86-64", &live), "kept");
    assert_eq!(outcomes("none +remat", "x86-64", &dead), "rematerialised");
    assert_eq!(outcomes("lanes -remat", "x86-64", &dead), "kept");
}

#[test]
fn a_narrow_write_does_not_share_a_register_with_a_live_top() {
    let body = "bb.0:
      liveins: $rdi
      %w:gr64 = COPY $rdi
      %a:gr32 = COPY %w.sub_32bit
      %a:gr32 = NOT32r %a
      $rax = COPY %w
      $edx = COPY %a
      RET 0, $rax, $edx";
    assert_eq!(outcomes("chaitin", "x86-64", body), "kept");
}

#[test]
fn joinvals_merges_values_at_a_meeting_where_boissinot_sees_two() {
    let body = "bb.0:
      successors: %bb.1, %bb.2
      liveins: $x10
      %x:gpr = COPY $x10
      %y:gpr = IMPLICIT_DEF
      BEQ %x, $x0, %bb.2
    bb.1:
      %y:gpr = COPY %x
    bb.2:
      $x10 = ADD %x, %y
      PseudoRET implicit $x10";
    assert_eq!(outcomes("boissinot", "riscv64", body), "kept");
    assert_eq!(outcomes("joinvals", "riscv64", body), "joined");
}

#[test]
fn joinvals_knows_equal_values_only_through_whole_copies() {
    let body = |half: &str, class: &str| {
        format!(
            "bb.0:
              liveins: $x0, $d0_d1
              %p:gpr64sp = COPY $x0
              %t:dd = COPY $d0_d1
              %a:{class} = COPY %t{half}
              %b:{class} = COPY %t{half}
              %t:dd = LD1Twov1d %p
              KILL %a, %b
              %b:{class} = COPY %a
              KILL %b, %t
              RET_ReallyLR"
        )
    };
    assert_eq!(
        outcomes("joinvals -copy-back", "aarch64", &body("", "dd")),
        "kept redundant joined"
    );
    let by_halves = body(".dsub1", "fpr64");
    assert_eq!(outcomes("joinvals -copy-back", "aarch64", &by_halves), "kept kept kept");
    assert_eq!(outcomes("chaitin", "aarch64", &by_halves), "kept redundant joined");
}

#[test]
fn joinvals_lets_a_write_taint_lanes_that_are_never_read() {
    let body = |reader: &str| {
        format!(
            "bb.0:
              liveins: $r0
              %p:gpr = COPY $r0
              %pair:dpr_vfp2 = VLDRD %p, 0, 14, $noreg
              %half:spr = VLDRS %p, 2, 14, $noreg
              KILL %pair.{reader}
              %pair.ssub_1:dpr_vfp2 = COPY %half
              VSTRD %pair, %p, 0, 14, $noreg
              BX_RET 14, $noreg"
        )
    };
    assert_eq!(outcomes("joinvals", "armv7", &body("ssub_0")), "joined");
    assert_eq!(outcomes("joinvals", "armv7", &body("ssub_1")), "kept");
}

#[test]
fn a_copy_that_the_back_edge_undoes_leaves_the_loop() {
    let body = "bb.0:
      liveins: $x10
      %old:gpr = COPY $x10
    bb.1:
      successors: %bb.1, %bb.2
      %new:gpr = COPY %old
      %new:gpr = ADDI %new, 8
      SD %new, %old, 0
      %old:gpr = COPY %new
      BNE %new, $x0, %bb.1
    bb.2:
      PseudoRET";
    assert_eq!(outcomes("lanes", "riscv64", body), "moved kept");
    assert_eq!(outcomes("briggs +hoist", "riscv64", body), "moved kept");
    assert_eq!(outcomes("lanes -hoist", "riscv64", body), "kept kept");
}

#[test]
fn a_copy_that_one_exit_needs_sinks_there() {
    let body = "bb.0:
      successors: %bb.1, %bb.2
      liveins: $x10
      %x:gpr = COPY $x10
      %y:gpr = COPY %x
      BEQ %x, $x0, %bb.2
    bb.1:
      %y:gpr = ADDI %y, 1
      SD %x, %y, 0
    bb.2:
      PseudoRET";
    let joined_first = outcomes("chaitin", "riscv64", body);
    assert_eq!((&*joined_first, &*outcomes("lanes", "riscv64", body)), ("kept", "moved"));
    assert_eq!(outcomes("briggs +sink", "riscv64", body), "moved");
    assert_eq!(outcomes("lanes -sink", "riscv64", body), "kept");
}

fn case_2012() -> Function {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../datasets/cases/2012/before.txt");
    read_file(std::path::Path::new(path), &ReadOptions::default()).unwrap().functions.remove(0)
}

#[test]
fn only_the_faulty_copy_back_empties_the_loop_of_2012() {
    let before = case_2012();
    for name in ["joinvals", "buggy-2012"] {
        let mut after = before.clone();
        coalesce(&mut after, coalescer_named(name).unwrap(), &Options::default()).unwrap();
        let body = &after[*after.layout.last().unwrap()].insts;
        let is_emptied = body.iter().all(|&inst| after[inst].as_copy().is_none());
        let is_wrong = ralab_check::check(&before, &after).is_wrong();
        assert_eq!([is_emptied, is_wrong], [name == "buggy-2012"; 2], "{}", write_body(&after));
    }
}

#[test]
fn a_zero_extension_in_place_is_marked_so_that_llc_keeps_it() {
    let body = "bb.0:
      liveins: $rdi
      %wide:gr64 = COPY $rdi
      %low:gr32 = COPY %wide.sub_32bit
      %clean:gr32 = MOV32rr %low
      %extended:gr64 = SUBREG_TO_REG 0, %clean, %subreg.sub_32bit
      %wide:gr64 = COPY %extended
      $rax = COPY %wide
      RET 0, $rax";
    let text = write_body(&coalesced("lanes", "x86-64", body, true).0);
    let extension = text.lines().find(|line| line.contains("MOV32rr")).unwrap();
    assert!(extension.trim().starts_with("undef "), "{text}");
}

#[test]
fn a_narrowed_copy_is_not_taken_back_for_lanes_that_it_skipped() {
    let swap = "bb.0:
      liveins: $x0
      %p:gpr64sp = COPY $x0
      %a:dd = LD1Twov1d %p
      %b:dd = LD2Twov8b %p
      %old:dd = COPY %a
      %a:dd = COPY %b
      %b:dd = COPY %old
      STRDui %a.dsub1, %p, 0
      STRDui %b.dsub0, %p, 1
      RET_ReallyLR";
    assert!(!outcomes("lanes", "aarch64", swap).contains("copied-back"));
}

#[test]
fn a_register_is_not_narrowed_to_a_class_of_one() {
    let body = "bb.0:
      liveins: $v0123_w, $t0_x
      %column:r600_reg128vertical = COPY $v0123_w
      %first:r600_treg32_x = COPY %column.sub0
      $t1_y = COPY %first
      RETURN implicit $t1_y, implicit $t0_x
      successors:";
    assert_eq!(outcomes("lanes", "r600", body), "kept");
}

#[test]
fn the_source_of_a_copy_to_a_high_byte_keeps_a_class_that_can_be_encoded() {
    let body = "bb.0:
      %wide:gr32 = MOV32rm $rsp, 1, $noreg, 0, $noreg
      %x:gr32_abcd = COPY %wide
      $ah = COPY %x.sub_8bit
      MOV32mr $rsp, 1, $noreg, 8, $noreg, %wide
      RET 0, $ah";
    for coalescer in coalescers() {
        let name = format!("{} +inflate +forward", coalescer.name());
        let (after, _) = coalesced(&name, "x86-64", body, true);
        let mut copies = after.code().filter_map(|(_, inst)| after[inst].as_copy());
        let source = copies.find(|copy| copy.0.preg().is_some()).unwrap().1.vreg().unwrap();
        assert_eq!(after.target().class_name(after[source].class), "gr32_abcd", "{name}");
    }
}

#[test]
fn a_constant_with_a_label_is_not_rematerialised() {
    let body = "bb.0:
      %k:gr32 = MOV32ri 5, pre-instr-symbol <mcsymbol here>
      $eax = COPY %k
      RET 0, $eax";
    let (after, _) = coalesced("lanes", "x86-64", body, true);
    assert!(write_body(&after).contains("<mcsymbol here>"));
}
