//! Allocation in rounds: one bank first and then the rest, with each round checked.

use ralab_alloc::{Options, allocate, allocators};
use ralab_generate::{Shape, generate};
use ralab_mir::{Function, Inst, RegOperand, Stage};
use ralab_target::{Budget, Target};

/// The operands that name virtual registers which a round leaves.
fn left_by(options: &Options, function: &Function) -> Vec<(Inst, RegOperand)> {
    let operands =
        function.code().flat_map(|(_, inst)| function[inst].regs().map(move |&it| (inst, it)));
    let is_left =
        |it: &RegOperand| it.vreg().is_some_and(|it| !options.allocates(function[it].class));
    // A fold moves a tie's result to another position.
    operands
        .filter(|it| is_left(&it.1))
        .map(|(inst, it)| (inst, RegOperand { tied_to: None, ..it }))
        .collect()
}

fn assert_right(before: &Function, after: &Function, context: &str) {
    let verdict = ralab_check::check(before, after);
    let [before, after] = [before, after].map(ralab_syntax::write_body);
    assert!(verdict.is_right(), "{context}: {verdict}\n{before}\n{after}");
}

#[test]
fn one_bank_and_then_the_rest() {
    let (mut with_slots, mut remats) = (0, 0);
    for seed in 0..40 {
        let name = ["x86-64", "aarch64", "riscv64", "armv7", "amdgcn"][seed as usize % 5];
        let target = Target::builtin(name).unwrap();
        let mut input = generate(target, seed, &Shape::default());
        input.machine = input.machine.with_budget(Budget { regs: Some(6), reserve: Vec::new() });
        let bank = target.banks().nth(seed as usize / 5 % 2).map(|it| it.0);
        let mut first = Options::default();
        first.classes =
            Some(target.classes().filter(|&it| target.class(it).bank == bank).collect());
        for allocator in allocators() {
            let context = format!("{} on {name}, seed {seed}", allocator.name());
            let mut middle = input.clone();
            let report = allocate(&mut middle, &*allocator, &first).unwrap();
            assert_right(&input, &middle, &context);
            assert_eq!(left_by(&first, &input), left_by(&first, &middle), "{context}");
            for (copy, original) in report.rematerialised {
                let opcode = input[original].opcode;
                let quiet = target.quiet_form(opcode).map(|form| form.opcode);
                assert!([Some(opcode), quiet].contains(&Some(middle[copy].opcode)), "{context}");
                remats += 1;
            }

            let mut output = middle.clone();
            allocate(&mut output, &*allocator, &Options::default()).unwrap();
            assert_eq!(output.stage(), Stage::Allocated, "{context}");
            assert_right(&middle, &output, &context);
            assert_right(&input, &output, &context);
            let old_accesses = |function: &Function| {
                let all =
                    function.code().filter_map(|(_, it)| Some((it, function[it].slot_access?)));
                all.filter(|it| middle.stack.is_valid(it.1.slot)).collect::<Vec<_>>()
            };
            assert_eq!(old_accesses(&middle), old_accesses(&output), "{context}");
            with_slots += usize::from(!old_accesses(&middle).is_empty());
        }
    }
    assert!(with_slots > 0 && remats > 0, "{with_slots} inputs with slots, {remats} remats");
}
