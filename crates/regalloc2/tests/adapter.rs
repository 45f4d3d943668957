//! What regalloc2 is told, what it is refused, and random functions through the checker.
//! `RALAB_ROUNDS` sets how many.

use ralab_alloc::AllocError;
use ralab_generate::{Shape, generate};
use ralab_mir::Function;
use ralab_syntax::{read_body, write_body};
use ralab_target::{Budget, Target};

fn allocated(before: &Function) -> Result<Function, AllocError> {
    let mut after = before.clone();
    ralab_regalloc2::allocate(&mut after)?;
    let verdict = ralab_check::check(before, &after);
    assert!(verdict.is_right(), "{verdict}");
    Ok(after)
}

#[test]
fn random_functions_are_right_or_refused() {
    let rounds = std::env::var("RALAB_ROUNDS").map_or(200, |rounds| rounds.parse().unwrap());
    let mut refusals = Vec::new();
    for seed in 0..rounds {
        let target = Target::builtin(["x86-64", "aarch64", "riscv64"][seed as usize % 3]).unwrap();
        let mut shape = Shape::default();
        (shape.unreachable, shape.unsplittable) = (false, seed % 8 == 0);
        shape.subregisters = seed % 3 == 0 || seed % 4 == 0;
        let mut before = generate(target, seed, &shape);
        let regs = [Some(8), None][seed as usize % 2];
        before.machine = before.machine.with_budget(Budget { regs, reserve: Vec::new() });
        refusals.extend(allocated(&before).err().map(|error| format!("{seed}: {error}")));
    }
    assert!(3 * refusals.len() < 2 * rounds as usize, "{}", refusals.join("\n"));
}

#[test]
fn copies_become_constraints() {
    let body = "
        bb.0:
          liveins: $x10, $x11
          %0:gpr = COPY $x10
          %1:gpr = COPY $x11
          %2:gpr = COPY %0
          %3:gpr = ADD %2, %1
          $x10 = COPY %3
          PseudoRET implicit $x10
    ";
    let after = write_body(&allocated(&read_body("riscv64", body).unwrap()).unwrap());
    assert!(after.contains("$x10 = ADD $x10, $x11") && !after.contains("COPY"), "{after}");
}

#[test]
fn a_tuple_is_refused_by_name() {
    let body = "bb.0:\n  %0:qq = IMPLICIT_DEF\n  RET_ReallyLR implicit %0\n";
    let error = allocated(&read_body("aarch64", body).unwrap()).unwrap_err();
    assert!(
        matches!(&error, AllocError::Unsupported(it) if it.contains("qq is a tuple")),
        "{error}"
    );
}
