//! The bound on spills and reloads, against what allocators achieve. `RALAB_ROUNDS` sets how many
//! random functions are tried.

use ralab_alloc::{
    AllocError, Allocator, Assignment, Bound, Options, Problem, Span, allocate, allocators,
};
use ralab_exact::ExactAllocator;
use ralab_generate::{Shape, generate};
use ralab_measure::{Measure, count_costs};
use ralab_mir::Function;
use ralab_target::{Budget, Target};

const TARGETS: [&str; 6] = ["x86-64", "aarch64", "riscv64", "armv7", "r600", "amdgcn"];

fn rounds(default: u64) -> u64 {
    std::env::var("RALAB_ROUNDS").map_or(default, |rounds| rounds.parse().unwrap())
}

fn with_regs(mut function: Function, regs: usize) -> Function {
    function.machine =
        function.machine.with_budget(Budget { regs: Some(regs), reserve: Vec::new() });
    function
}

fn model() -> Options {
    let mut options = Options::default();
    options.remove_redundant = false;
    options
}

fn spill_and_reload_cost(function: &Function) -> f64 {
    let measures = count_costs(function);
    measures[Measure::SpillCost] + measures[Measure::ReloadCost]
}

/// The bound, and what the checked allocation costs.
fn solve(before: &Function, options: &Options) -> (Bound, f64) {
    let mut after = before.clone();
    let report = allocate(&mut after, &ExactAllocator::default(), options).unwrap();
    let verdict = ralab_check::check(before, &after);
    assert!(verdict.is_right(), "{verdict}\n{}", ralab_syntax::write_body(before));
    (report.bound.unwrap(), spill_and_reload_cost(&after))
}

fn cost_of(allocator: &dyn Allocator, before: &Function, options: &Options) -> f64 {
    let mut after = before.clone();
    allocate(&mut after, allocator, options).unwrap();
    spill_and_reload_cost(&after)
}

#[test]
fn no_allocator_within_the_model_beats_the_bound() {
    let mut positive = 0;
    for seed in 0..rounds(18) {
        let target = Target::builtin(TARGETS[seed as usize % TARGETS.len()]).unwrap();
        let mut shape = Shape::default();
        shape.blocks = 8;
        let before = with_regs(generate(target, seed, &shape), 6);
        let (mut options, mut random) = (model(), fastrand::Rng::with_seed(seed));
        let Options { rematerialise, fold, partial_spills, place_spills, .. } = &mut options;
        for switch in [rematerialise, fold, partial_spills, place_spills] {
            *switch = random.u8(..4) > 0;
        }
        let (bound, own) = solve(&before, &options);
        positive += u64::from(bound.lower > 0.0);
        let others = allocators().into_iter();
        let costs =
            others.map(|it| (it.name().to_owned(), cost_of(it.as_ref(), &before, &options)));
        for (name, cost) in costs.chain([("exact".into(), own)]) {
            let least = bound.lower * (1.0 - 1e-5) - 1e-4;
            assert!(cost >= least, "seed {seed}: {name} has {cost}, under {}", bound.lower);
        }
    }
    assert!(2 * positive > rounds(18), "only {positive} functions had to spill");
}

/// Keeps in registers those gaps between operands that its bits select, as far as they fit.
struct Selection(u32);

impl Allocator for Selection {
    fn name(&self) -> &str {
        "selection"
    }

    fn summary(&self) -> &str {
        "One of all the choices of gaps to keep in registers"
    }

    fn allocate<'a>(
        &self,
        problem: &'a Problem<'a>,
        assignment: &mut Assignment<'a>,
    ) -> Result<(), AllocError> {
        let mut gaps = Vec::new();
        for value in problem.values() {
            let pairs = value.occurrences().windows(2);
            gaps.extend(pairs.map(|it| (Span::new(it[0].span.end, it[1].span.start), value)));
        }
        gaps.retain(|gap| !gap.0.is_empty());
        assert!(gaps.len() <= GAPS, "{} gaps", gaps.len());
        let kept = gaps.into_iter().enumerate().filter(|(at, _)| self.0 >> at & 1 != 0);
        let mut kept: Vec<_> = kept.map(|it| it.1).collect();
        for value in problem.values() {
            kept.extend(value.occurrences().iter().map(|it| (it.span, value)));
        }
        // In one block, colouring from left to right needs no moves.
        kept.sort_by_key(|it| it.0.start);
        for (span, value) in kept {
            let same = assignment.register_at(value.vreg(), span.start.previous());
            let same = same.filter(|&reg| assignment.is_free(value.vreg(), span, reg));
            let free = same.or_else(|| assignment.best_free(value.vreg(), span));
            free.into_iter().for_each(|reg| assignment.assign(value.vreg(), span, reg));
        }
        Ok(())
    }
}

const GAPS: usize = 8;

/// Four values of one block on two registers, each defined and then read twice in a random order.
fn straight_line(seed: u64) -> Function {
    let mut mentions = [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3];
    fastrand::Rng::with_seed(seed).shuffle(&mut mentions);
    let mut body = String::from("bb.0:\n");
    for (at, value) in mentions.iter().enumerate() {
        let kind = if mentions[..at].contains(value) { "implicit" } else { "implicit-def" };
        body += &format!("  INLINEASM &\"\", 1, {kind} %{value}:gpr\n");
    }
    with_regs(ralab_syntax::read_body("riscv64", &(body + "  PseudoRET\n")).unwrap(), 2)
}

#[test]
fn the_bound_is_the_least_cost_of_all_real_allocations() {
    for seed in 0..rounds(12) {
        let before = straight_line(seed);
        let all = (0..1 << GAPS).map(|bits| cost_of(&Selection(bits), &before, &model()));
        let least = all.fold(f64::INFINITY, f64::min);
        let (bound, own) = solve(&before, &model());
        assert!(
            bound.is_optimal && (0.0..1e-4).contains(&(least - bound.lower)),
            "{seed}: {bound:?}"
        );
        assert_eq!(own, least, "seed {seed}");
    }
}

#[test]
fn a_value_that_a_loop_does_not_use_is_spilled_around_it() {
    let body = r#"
        bb.0:
          INLINEASM &"", 1, implicit-def %0:gpr
          INLINEASM &"", 1, implicit-def %1:gpr
        bb.1:
          successors: %bb.1(0x70000000), %bb.2(0x10000000)
          INLINEASM &"", 1, implicit-def %2:gpr
          BEQ %1, %2, %bb.1
        bb.2:
          INLINEASM &"", 1, implicit %0
          PseudoRET
    "#;
    let (bound, own) =
        solve(&with_regs(ralab_syntax::read_body("riscv64", body).unwrap(), 2), &model());
    assert!(bound.is_optimal && (bound.lower - 5.0).abs() < 1e-5, "{bound:?}");
    assert_eq!(own, 5.0);
}
