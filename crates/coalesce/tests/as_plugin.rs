//! The built-in coalescers, compiled as another crate would compile them. They can then use only
//! what is public.

#[path = "../src/algorithms/mod.rs"]
mod algorithms;

use ralab_coalesce::*;

#[test]
fn the_built_in_coalescers_work_from_outside_the_crate() {
    let body = "bb.0:
      liveins: $x10
      %x:gpr = COPY $x10
      %y:gpr = COPY %x
      $x10 = ADDI %y, 1
      PseudoRET implicit $x10";
    for name in algorithms::coalescers().iter().map(|it| it.name()) {
        let mut function = ralab_syntax::read_body("riscv64", body).unwrap();
        let coalescer = algorithms::coalescer_named(name).unwrap();
        coalesce(&mut function, coalescer, &Options::default()).unwrap();
        assert_eq!(function.code().count(), if name == "none" { 4 } else { 3 }, "{name}");
    }
}
