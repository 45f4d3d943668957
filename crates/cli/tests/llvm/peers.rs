//! LLVM's passes as strategies.

use ralab_experiment::{Driver, Kind, Measure, Registry, Status, count, read_mir};
use ralab_llvm::Workload;
use ralab_mir::Module;

use crate::{CPUS, configuration, dataset, dependable, transform};

fn hash(target: &str) -> Module {
    read_mir(&dataset(&format!("builtin/mir/{target}/hash.mir.zst")), None).unwrap()
}

fn total(module: &Module, measure: Measure) -> f64 {
    module.functions.iter().map(|function| count(function)[measure]).sum()
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_and_our_strategies_mix_both_ways() {
    let theirs = ["llvm-greedy", "llvm-greedy-csr", "llvm-greedy-sched", "llvm-basic", "llvm-pbqp"];
    let mut mixes: Vec<_> = theirs.map(|name| configuration(None, Some(name), None)).into();
    let allocators = dependable(Kind::Allocator);
    mixes.extend(
        allocators.iter().map(|name| configuration(Some("llvm-coalescer"), Some(name), None)),
    );
    let workload = Workload::new(Some(dataset("builtin/drivers/hash.c")));
    let expected = std::fs::read(dataset("builtin/drivers/hash.expected")).unwrap();
    for target in CPUS {
        for mix in &mixes {
            let output = workload.output(&transform(&hash(target), mix).unwrap()).unwrap();
            assert_eq!(output, expected, "{} on {target}", mix.label());
        }
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_takes_some_functions_of_a_module() {
    for file in ["x86-64/hash", "riscv64/hash", "r600/image", "amdgcn/image"] {
        let mut module = read_mir(&dataset(&format!("builtin/mir/{file}.mir.zst")), None).unwrap();
        module.functions = module.functions.split_off(4);
        let output =
            ralab_llvm::Llc::default().run_pass(&module, ralab_llvm::Pass::Greedy).unwrap();
        let names: Vec<_> = output.functions.into_iter().map(|it| it.unwrap().name).collect();
        assert!(names.iter().eq(module.functions.iter().map(|it| &it.name)), "{file}");
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_keeps_to_the_budget_and_fails_function_by_function() {
    let greedy = |regs| configuration(Some("llvm-coalescer"), Some("llvm-greedy"), regs);
    let reloads =
        |regs| total(&transform(&hash("x86-64"), &greedy(regs)).unwrap(), Measure::Reloads);
    assert!(reloads(Some(6)) > reloads(None));

    let mut driver = Driver::new(&Registry::builtin(), &greedy(Some(2))).unwrap();
    driver.pipeline.check = false;
    let statuses: Vec<_> =
        driver.run(hash("x86-64")).unwrap().iter().map(|it| it.status()).collect();
    assert!(
        statuses.contains(&Status::Ok) && statuses.contains(&Status::OverBudget),
        "{statuses:?}"
    );
}
