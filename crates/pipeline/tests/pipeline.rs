//! One function through the steps.

use std::path::Path;
use std::sync::{Arc, Mutex};

use ralab_alloc::{Options, Split};
use ralab_mir::{Function, Stage};
use ralab_pipeline::{
    Choice, Configuration, Findings, Kind, Pipeline, Status, Strategy, Table, Trial,
};
use ralab_target::Budget;

/// Three integers and a double are live at once.
const BODY: &str = "bb.0:
  liveins: $x10, $f10_d
  %0:gpr = COPY $x10
  %f:fpr64 = COPY $f10_d
  %1:gpr = ADDI %0, 1
  %2:gpr = MUL %1, %0
  %3:gpr = MUL %2, %1
  %4:gpr = ADD %2, %3
  %5:gpr = ADD %4, %1
  %6:gpr = ADD %5, %0
  FSD %f, %6, 0
  PseudoRET";

fn trial() -> Trial {
    Trial::new(ralab_syntax::read_body("riscv64", BODY).unwrap())
}

fn pipeline(table: &Table, configuration: &Configuration) -> Pipeline {
    Pipeline::new(table, configuration, Path::new("")).unwrap()
}

#[test]
fn an_allocator_that_takes_more_than_its_budget_is_wrong() {
    let mut table = Table::in_process();
    table.add(Kind::Allocator, "greedier", "", |_| {
        Ok(Strategy::per_function(|function, _| {
            function.machine = function.machine.with_budget(Budget::default());
            ralab_alloc::allocate(function, &Split::default(), &Options::default()).unwrap();
            Ok(Findings::default())
        }))
    });
    for (allocator, status) in [("split", Status::Ok), ("greedier", Status::Wrong)] {
        let (mut configuration, mut trial) = (Configuration::default(), trial());
        configuration.set_allocator(Choice::named(allocator));
        trial.limit_to(&Budget { regs: Some(2), reserve: Vec::new() });
        pipeline(&table, &configuration).finish(0, &mut trial);
        assert_eq!(trial.status(), status, "{:?}", trial.failure);
        assert!(trial.failure.is_none_or(|it| it.detail.contains("outside the budget")));
    }
}

#[test]
fn a_round_leaves_the_other_classes_to_the_next() {
    let (whole, mut first) = (pipeline(&Table::in_process(), &Configuration::default()), trial());
    first.round = Some([first.input.target().class_named("fpr64").unwrap()].into());
    whole.finish(0, &mut first);
    assert_eq!((first.status(), first.output.stage()), (Status::Ok, Stage::Virtual));
    assert!(!ralab_syntax::write_body(&first.output).contains("fpr64"));

    let mut second = Trial::new(Function::clone(&first.output));
    whole.finish(whole.steps.len() - 1, &mut second);
    assert_eq!((second.status(), second.output.stage()), (Status::Ok, Stage::Allocated));
}

#[test]
fn steps_edit_one_copy_of_the_function() {
    let (mut table, addresses) = (Table::in_process(), Arc::new(Mutex::new(Vec::new())));
    let seen = addresses.clone();
    let look = Strategy::per_function(move |function, _| {
        seen.lock().unwrap().push(std::ptr::from_ref(function).addr());
        Ok(Findings::default())
    });
    table.add(Kind::Pass, "look", "", move |_| Ok(look.clone()));
    let (mut configuration, mut trial) = (Configuration::default(), trial());
    configuration.passes = vec![Choice::named("look"); 2];
    pipeline(&table, &configuration).finish(0, &mut trial);
    assert_eq!(*addresses.lock().unwrap(), [Arc::as_ptr(&trial.output).addr(); 2]);
    assert_eq!(trial.input.stage(), Stage::Virtual);
}

/// The epilogue reloads x86's argument pointer, after the return value is in place.
#[test]
fn a_register_of_the_frames_code_stays_in_its_class() {
    let read = |result: &str| {
        let setup = "frame-setup LEA64r $rsp, 1, $noreg, 8, $noreg";
        ralab_syntax::read_body("x86-64", &format!("bb.0:\n  {result} = {setup}\n  RET 0")).unwrap()
    };
    let mut trial = Trial::new(read("%0:gr64_argref"));
    pipeline(&Table::in_process(), &Configuration::default()).finish(0, &mut trial);
    assert_eq!(trial.status(), Status::Ok, "{:?}", trial.failure);
    let results = ["$r10", "$rax", "%0:gr64"];
    let is_wrong = results.map(|it| ralab_check::check(&trial.input, &read(it)).is_wrong());
    assert_eq!(is_wrong, [false, true, true]);
}
