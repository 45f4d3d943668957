//! Seeded random functions through every allocator and the checker. `RALAB_ROUNDS` sets how many.

use ralab_alloc::{
    AllocError, Allocator, Assignment, Options, Point, Problem, Span, allocate, allocators,
};
use ralab_generate::{Shape, generate};
use ralab_target::{Budget, Target};

const TARGETS: [&str; 6] = ["x86-64", "aarch64", "riscv64", "armv7", "r600", "amdgcn"];

/// Puts values in registers over random spans. The shared code must make any assignment right.
struct Haphazard;

impl Allocator for Haphazard {
    fn name(&self) -> &str {
        "haphazard"
    }

    fn summary(&self) -> &str {
        "Random pieces"
    }

    fn allocate<'a>(
        &self,
        problem: &'a Problem<'a>,
        assignment: &mut Assignment<'a>,
    ) -> Result<(), AllocError> {
        let mut random = fastrand::Rng::with_seed(problem.timeline().end().0.into());
        for value in problem.values() {
            let mut start = value.extent().start;
            while start < value.extent().end {
                let span = Span::new(start, Point(start.0 + random.u32(1..40)));
                let reg = random.choice(value.order().iter().take(8).collect::<Vec<_>>());
                if let Some(&reg) = reg.filter(|&&reg| assignment.is_free(value.vreg(), span, reg))
                {
                    assignment.assign(value.vreg(), span, reg);
                }
                start = span.end;
            }
        }
        Ok(())
    }
}

/// Every fourth round switches some of the shared spiller's features off.
fn options(seed: u64) -> Options {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut options = Options::default();
    let Options {
        lanes,
        rematerialise,
        fold,
        partial_spills,
        place_spills,
        remove_redundant,
        share_slots,
        ..
    } = &mut options;
    for switch in
        [lanes, rematerialise, fold, partial_spills, place_spills, remove_redundant, share_slots]
    {
        *switch = !seed.is_multiple_of(4) || random.bool();
    }
    options
}

#[test]
fn every_allocator_is_right_on_random_functions() {
    let rounds = std::env::var("RALAB_ROUNDS").map_or(150, |rounds| rounds.parse().unwrap());
    let mut allocators = allocators();
    allocators.push(Box::new(Haphazard));
    let mut faults = Vec::new();
    for seed in 0..rounds {
        let target = Target::builtin(TARGETS[seed as usize % TARGETS.len()]).unwrap();
        let mut before = generate(target, seed, &Shape::default());
        let regs = [Some(6), Some(8), None, Some(6), Some(7)][seed as usize % 5];
        before.machine = before.machine.with_budget(Budget { regs, reserve: Vec::new() });
        for allocator in &allocators {
            let mut after = before.clone();
            let fault = match allocate(&mut after, allocator.as_ref(), &options(seed)) {
                Ok(_) => Some(ralab_check::check(&before, &after))
                    .filter(|it| !it.is_right())
                    .map(|it| it.to_string()),
                Err(error) => Some(error.to_string()),
            };
            if let Some(fault) = fault {
                let path = format!("{}/{}-{seed}", env!("CARGO_TARGET_TMPDIR"), allocator.name());
                for (stage, function) in [("before", &before), ("after", &after)] {
                    std::fs::write(
                        format!("{path}.{stage}.mir"),
                        ralab_syntax::write_function(function),
                    )
                    .unwrap();
                }
                faults.push(format!("{path}: {fault}"));
            }
        }
    }
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
}
