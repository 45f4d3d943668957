//! Small functions with their answers written out.

use std::sync::Arc;

use ralab_live::{
    Cfg, FixedIntervals, FlowCache, Frequencies, LiveIntervals, Origins, Precision, Pressure, Slot,
    SlotIndex, SlotIndexes, Values, print_intervals,
};
use ralab_mir::{EntityRef, Function, VReg};
use ralab_syntax::read_body;
use ralab_target::Lanes;

fn analyse(function: &Function, precision: Precision) -> (SlotIndexes, LiveIntervals) {
    let slots = SlotIndexes::compute(function);
    let intervals = LiveIntervals::compute(function, &Cfg::compute(function), &slots, precision);
    (slots, intervals)
}

/// The subranges of `%0`.
fn subranges(target: &str, body: &str, precision: Precision) -> Vec<String> {
    let (_, intervals) = analyse(&read_body(target, body).unwrap(), precision);
    intervals.subranges(VReg::new(0)).map(|it| format!("{:?}", it.segments)).collect()
}

/// The frequencies of blocks that have these successor lists.
fn frequencies(successors: &[&str]) -> Vec<f64> {
    let block = |(number, list)| format!("bb.{number}:\n  successors: {list}\n");
    let body: String = successors.iter().enumerate().map(block).collect();
    let function = read_body("x86-64", &body).unwrap();
    let frequencies = Frequencies::of(&function);
    function.layout.iter().map(|&it| (frequencies.block(it) * 1e6).round() / 1e6).collect()
}

#[test]
fn nested_loops_multiply() {
    let graph = ["%bb.1", "%bb.2", "%bb.2(0x60000000), %bb.3(0x20000000)", "%bb.1, %bb.4", ""];
    assert_eq!(frequencies(&graph), [1.0, 2.0, 8.0, 2.0, 1.0]);
}

#[test]
fn an_endless_loop_runs_4096_times_and_an_unreachable_block_never() {
    assert_eq!(frequencies(&["%bb.1, %bb.2", "%bb.1", "", "%bb.1"]), [1.0, 2048.0, 0.5, 0.0]);
}

#[test]
fn an_exit_of_probability_zero_is_taken_in_the_end() {
    let runs = frequencies(&["%bb.1", "%bb.1(0x80000000), %bb.2(0x00000000)", ""]);
    assert_eq!([runs[1].round(), runs[2]], [2147483648.0, 1.0]);
}

#[test]
fn an_edge_of_probability_zero_gets_what_llvms_rounding_leaves() {
    let body = "bb.0:
        successors: %bb.1(0x15555555), %bb.2(0x2aaaaaab), %bb.3(0x15555555), %bb.4(0x15555555), %bb.5(0x00000000), %bb.6(0x15555555)
      bb.1:\n RET 0\n bb.2:\n RET 0\n bb.3:\n RET 0\n bb.4:\n RET 0\n bb.5:\n RET 0\n bb.6:\n RET 0";
    let function = read_body("x86-64", body).unwrap();
    let runs = Frequencies::of(&function).block(function.layout[5]);
    assert_eq!(format!("{runs:.2e}"), "3.88e-10");
}

#[test]
fn an_irreducible_loop_is_solved_exactly() {
    let graph = ["%bb.1(0x60000000), %bb.2(0x20000000)", "%bb.2", "%bb.1, %bb.3", ""];
    assert_eq!(frequencies(&graph), [1.0, 1.75, 2.0, 1.0]);
}

const HALVES: &str = "bb.0:
    undef %0.dsub0:dd = FMOVDi 1
    %0.dsub1:dd = FMOVDi 2
    $d0 = COPY %0.dsub0
    $d1 = COPY %0.dsub1";

#[test]
fn lanes_live_apart_unless_registers_are_wholes() {
    assert_eq!(subranges("aarch64", HALVES, Precision::Lanes), ["[[16r,48r)]", "[[32r,64r)]"]);
    assert_eq!(subranges("aarch64", HALVES, Precision::Whole), ["[[16r,32r), [32r,64r)]"]);
}

#[test]
fn a_lane_is_not_live_on_a_path_that_never_writes_it() {
    let body = "bb.0:
        successors: %bb.1, %bb.2
        undef %0.dsub0:dd = FMOVDi 1
      bb.1:
        %0.dsub1:dd = FMOVDi 2
      bb.2:
        $d0_d1 = COPY %0";
    assert_eq!(subranges("aarch64", body, Precision::Lanes), ["[[16r,80r)]", "[[48r,80r)]"]);
}

#[test]
fn a_write_that_zeroes_the_top_ends_the_whole_value() {
    let body = "bb.0:
        %0:gr64 = MOV64ri 1
        %0.sub_32bit:gr64 = MOV32ri 2
        $rax = COPY %0";
    assert_eq!(subranges("x86-64", body, Precision::Lanes), ["[[16r,16d), [32r,48r)]"]);
}

#[test]
fn an_early_clobber_overlaps_the_inputs() {
    let body = "bb.0:
        %1:gpr64common = COPY $x0
        early-clobber %0:gpr32 = STXRX %1, %1";
    assert_eq!(subranges("aarch64", body, Precision::Lanes), ["[[32e,32d)]"]);
}

#[test]
fn a_landing_pad_gets_the_value_from_before_the_call() {
    let body = "bb.0:
        successors: %bb.1, %bb.2
        %0:gr64 = MOV64ri 1
        CALL64pcrel32 @f, csr_64, implicit $rsp, implicit $ssp
        %0:gr64 = MOV64ri 2
      bb.1:
        RET 0
      bb.2 (landing-pad):
        $rax = COPY %0";
    let (slots, intervals) = analyse(&read_body("x86-64", body).unwrap(), Precision::Lanes);
    let values = Values::compute(&slots, &intervals);
    let range = values.subrange(VReg::new(0), 0).unwrap();
    let pieces: Vec<_> =
        range.iter().map(|it| format!("{:?} {}", it.0, values[it.1].def)).collect();
    assert_eq!(pieces, ["[16r,48B) 16r", "[48r,64B) 48r", "[96B,112r) 16r"]);
}

#[test]
fn lanes_interfere_only_where_they_hold_different_values() {
    let body = "bb.0:
        %0:dd = COPY $d0_d1
        %2:fpr64 = COPY %0.dsub1
        %1:fpr64 = COPY %2
        $d2_d3 = COPY %0
        $d4 = COPY %1";
    let function = read_body("aarch64", body).unwrap();
    let (target, pair) = (function.target(), function[VReg::new(0)].class);
    let conflict = |precision, index| {
        let (slots, intervals) = analyse(&function, precision);
        let values = Values::compute(&slots, &intervals);
        let place = target.subreg_lanes(pair, target.subreg_named(index).unwrap()).unwrap();
        Origins::compute(&function, &slots, &intervals, &values)
            .interference(&values, (VReg::new(0), target.lanes(pair)), (VReg::new(1), place))
            .map(|conflict| conflict.at.to_string())
    };
    assert_eq!(conflict(Precision::Lanes, "dsub1"), None);
    assert_eq!(conflict(Precision::Lanes, "dsub0").as_deref(), Some("48r"));
    assert_eq!(conflict(Precision::Whole, "dsub1").as_deref(), Some("48r"));
}

#[test]
fn pressure_counts_live_lanes_and_fixed_registers() {
    let function = read_body("aarch64", &format!("{HALVES}\nRET_ReallyLR implicit $d0")).unwrap();
    let bank = function.target().class(function[VReg::new(0)].class).bank.unwrap();
    let profile = |precision, with_fixed: bool| {
        let (slots, intervals) = analyse(&function, precision);
        let fixed = FixedIntervals::compute(&function, &slots);
        let pressure =
            Pressure::compute(&function, &slots, &intervals, with_fixed.then_some(&fixed));
        [16, 32, 48, 64].map(|number| pressure.at(bank, SlotIndex::new(number, Slot::Register)))
    };
    assert_eq!(profile(Precision::Lanes, false), [1, 2, 1, 0]);
    assert_eq!(profile(Precision::Lanes, true), [1, 2, 2, 2]);
    assert_eq!(profile(Precision::Whole, false), [2, 2, 2, 0]);
}

#[test]
fn a_call_clobbers_only_what_lives_across_it() {
    let body = "bb.0:
        %0:gr64 = MOV64ri 1
        %1:gr64 = MOV64ri 2
        CALL64r %0, csr_64, implicit $rsp, implicit $ssp
        $rax = COPY %1";
    let function = read_body("x86-64", body).unwrap();
    let (slots, intervals) = analyse(&function, Precision::Lanes);
    let fixed = FixedIntervals::compute(&function, &slots);
    let crossed = |vreg| fixed.masks_within(intervals.segments(VReg::new(vreg), Lanes(1))[0]).len();
    assert_eq!([crossed(0), crossed(1)], [0, 1]);
}

#[test]
fn three_instructions_fit_between_two() {
    let mut function = read_body("aarch64", HALVES).unwrap();
    let mut slots = SlotIndexes::compute(&function);
    let first = function[function.entry()].insts[0];
    let mut insert_after = |number| {
        let inst = function.insts.push(function.duplicate(first));
        let index = slots.insert_after(SlotIndex::new(number, Slot::Block), inst)?;
        assert_eq!(slots.inst_at(index.dead()), Some(inst));
        Some(index.number())
    };
    assert_eq!([16, 16, 24, 16].map(&mut insert_after), [Some(24), Some(20), Some(28), None]);
}

#[test]
fn supplied_numbers_are_kept_or_refused() {
    let function = read_body("aarch64", HALVES).unwrap();
    let number = |numbers: [u32; 4]| {
        SlotIndexes::with_numbers(&function, |_| None, |inst| Some(numbers[inst.index()]))
    };
    let slots = number([16, 72, 76, 400]).unwrap();
    let text = print_intervals(&function, &slots).to_string();
    assert!(text.contains("%0 [16r,72r:1)[72r,400r:0) 0@72r 1@16r "), "{text}");
    assert_eq!(number([16, 72, 72, 400]).unwrap_err().number, 72);
    assert!(number([16, 32, 48, u32::MAX - 3]).is_err());
}

const TRIANGLE: &str = "bb.0:\n  successors: %bb.1, %bb.2\nbb.1:\n  successors: %bb.2\nbb.2:\n";

#[test]
fn the_cache_keeps_its_analyses_until_the_graph_changes() {
    let mut function = read_body("x86-64", TRIANGLE).unwrap();
    let (entry, side) = (function.layout[0], function.layout[1]);
    let mut cache = FlowCache::default();
    let first = cache.get(&function);
    assert!(Arc::ptr_eq(&first, &cache.clone().get(&function)));
    assert_eq!(first.frequencies(&function).block(side), 0.5);
    function[entry].successors[0].probability.0 /= 4;
    assert!((cache.get(&function).frequencies(&function).block(side) - 0.2).abs() < 1e-6);
    function[entry].successors.remove(0);
    assert!(!cache.get(&function).cfg().is_reachable(side));
}

#[test]
fn given_frequencies_outlast_the_splitting_of_an_edge() {
    let mut function = read_body("x86-64", TRIANGLE).unwrap();
    let [entry, side, exit] = function.layout[..] else { panic!("three blocks") };
    let mut cache = FlowCache::with_frequencies([(entry, 1.0), (side, 7.0), (exit, 3.0)]);
    let middle = function.split_edges(&[(side, exit)])[0];
    let info = cache.get(&function);
    let runs = [entry, side, middle, exit].map(|it| info.frequencies(&function).block(it));
    assert_eq!(runs, [1.0, 7.0, 7.0, 3.0]);
}
