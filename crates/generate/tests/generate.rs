//! Generated functions are well formed, repeatable, and have the features that they promise.

use std::collections::BTreeSet;

use ralab_generate::{Hard, Shape, generate, generate_hard};
use ralab_mir::{BlockFlags, Function, Stage, verify};
use ralab_target::{Opcode, Target};

fn targets() -> impl Iterator<Item = &'static Target> {
    Target::builtin_names().map(|name| Target::builtin(name).unwrap())
}

fn rounds() -> u64 {
    std::env::var("RALAB_ROUNDS").map_or(300, |text| text.parse().unwrap())
}

fn assert_valid(function: &Function, ssa: bool) {
    if let Err(error) = verify(function) {
        panic!("{} on {}, SSA {ssa}: {error}", function.name, function.target().name());
    }
    assert!(ssa || function.stage() >= Stage::Virtual, "{} is not lowered", function.name);
    let mut defined = BTreeSet::new();
    let mut results =
        function.code().flat_map(|it| function[it.1].defs()).filter_map(|it| it.vreg());
    assert!(!ssa || results.all(|vreg| defined.insert(vreg)), "{} is not in SSA", function.name);
}

/// The features that some function of a shape has.
fn features(target: &str, shape: &Shape) -> BTreeSet<&'static str> {
    let target = Target::builtin(target).unwrap();
    let mut found = BTreeSet::new();
    for function in (0..300).map(|seed| generate(target, seed, shape)) {
        let predecessors = function.predecessors();
        for (block, inst) in function.code() {
            let data = &function[inst];
            let explicit_results = data.defs().filter(|it| !it.is_implicit()).count();
            let widths = data.as_copy().map(|it| [it.0, it.1].map(|it| function.lanes(&it).len()));
            let all = [
                ("call", data.mask().is_some()),
                ("commute", !target.commutes(data.opcode).is_empty()),
                ("constant", function.is_rematerialisable(inst)),
                ("early-clobber", data.defs().any(|it| it.is_early_clobber())),
                ("fold", !target.folds(data.opcode).is_empty()),
                ("implicit-def", data.opcode == Opcode::IMPLICIT_DEF),
                ("insert", data.opcode == Opcode::INSERT_SUBREG),
                ("landing-pad", function[block].flags.contains(BlockFlags::LANDING_PAD)),
                ("part", data.regs().any(|it| !it.subreg.is_whole())),
                ("phi", data.opcode == Opcode::PHI),
                ("results", explicit_results > 1),
                ("sequence", data.opcode == Opcode::REG_SEQUENCE),
                ("tie", data.regs().any(|it| it.tied_to.is_some())),
                ("unequal-copy", widths.is_some_and(|[to, from]| to != from)),
                ("unreachable", block != function.entry() && predecessors[block].is_empty()),
                ("zero-extend", data.opcode == Opcode::SUBREG_TO_REG),
            ];
            found.extend(all.into_iter().filter(|it| it.1).map(|it| it.0));
        }
    }
    found
}

#[test]
fn random_functions_are_valid() {
    for target in targets() {
        for shape in [Shape::default(), Shape::ssa()] {
            (0..rounds()).for_each(|seed| assert_valid(&generate(target, seed, &shape), shape.ssa));
        }
    }
}

#[test]
fn a_seed_decides_the_function() {
    let target = Target::builtin("x86-64").unwrap();
    let code = |seed| format!("{:?}", generate(target, seed, &Shape::ssa()).insts);
    assert_eq!(code(1), code(1));
    assert_ne!(code(1), code(2));
}

#[test]
fn every_feature_turns_up() {
    let found = &features("x86-64", &Shape::ssa()) | &features("aarch64", &Shape::ssa());
    assert_eq!(found.len(), 16, "only {found:?}");
}

#[test]
fn features_can_be_switched_off() {
    let mut shape = Shape::default();
    (shape.calls, shape.subregisters, shape.undefined, shape.unreachable) = Default::default();
    let found = features("aarch64", &shape);
    for feature in ["call", "implicit-def", "landing-pad", "part", "phi", "unreachable"] {
        assert!(!found.contains(feature), "{feature}");
    }
}

#[test]
fn hard_shapes_are_valid_and_near_their_size() {
    for target in targets() {
        for (&hard, ssa) in Hard::ALL.iter().flat_map(|hard| [(hard, false), (hard, true)]) {
            let function = generate_hard(target, hard, 3000, ssa);
            assert_valid(&function, ssa);
            let size = function.code().count();
            assert!((2400..3600).contains(&size), "{hard:?} on {target:?} has {size}");
        }
    }
}

#[test]
fn random_functions_survive_being_written_and_read() {
    for target in targets() {
        for (seed, shape) in (0..rounds() / 5).zip([Shape::default(), Shape::ssa()].iter().cycle())
        {
            let function = generate(target, seed, shape);
            let text = ralab_syntax::write_function(&function);
            let module = ralab_syntax::read(&text, &Default::default())
                .unwrap_or_else(|it| panic!("{it}\n{text}"));
            let read = &module.functions[0];
            for (old, new) in function.code().zip(read.code()) {
                assert_eq!(
                    function.display_inst(old.1).to_string(),
                    read.display_inst(new.1).to_string()
                );
                assert_eq!(function.has_effects(old.1), read.has_effects(new.1));
                assert_eq!(function[old.1].memory, read[new.1].memory);
                assert_eq!(function[old.0].flags, read[new.0].flags);
            }
            assert_eq!(function.code().count(), read.code().count());
        }
    }
}
