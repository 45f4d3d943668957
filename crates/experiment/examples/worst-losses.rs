//! For each objective, the functions on which `split` loses most to LLVM's greedy allocator.
//!
//!     worst-losses FILE.mir...
//!
//! Each side's result is priced by the model of the objective that `split` was given. An experiment
//! cannot do that, since its counter must know nothing of the models.

use std::path::Path;

use ralab_alloc::Objective;
use ralab_experiment::{Configuration, Driver, Measure, Registry, Trial, count, read_mir};
use ralab_mir::Module;

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

const OBJECTIVES: [&str; 3] = ["cost", "time", "size"];

/// In a function that costs less under greedy, one spill more is a large ratio.
const LEAST_COST: f64 = 100.0;
const LARGE_LOSS: f64 = 1.5;

fn main() -> Fallible<()> {
    let mut ratios = OBJECTIVES.map(|_| Vec::new());
    for path in std::env::args().skip(1) {
        let mut module = read_mir(Path::new(&path), None)?;
        let mut greedy = allocate(&module, "llvm-coalescer", "llvm-greedy")?;
        greedy.retain(|trial| count(&trial.output)[Measure::Cost] > LEAST_COST);
        module.functions.retain(|it| greedy.iter().any(|trial| trial.input.name == it.name));
        for (name, ratios) in OBJECTIVES.iter().zip(&mut ratios) {
            let objective: Objective = name.parse()?;
            let ours = allocate(&module, "lanes", &format!("split:objective={name}"))?;
            for (ours, theirs) in ours.iter().zip(&greedy) {
                let ratio = objective.price(&ours.output) / objective.price(&theirs.output);
                ratios.push((ratio, format!("`{}` of {path}", ours.input.name)));
            }
        }
    }
    println!("| Objective | Functions | Over {LARGE_LOSS} | The worst three |\n|---|---|---|---|");
    for (name, mut ratios) in OBJECTIVES.into_iter().zip(ratios) {
        ratios.sort_by(|a, b| b.0.total_cmp(&a.0));
        let large = ratios.partition_point(|it| it.0 > LARGE_LOSS);
        let worst: Vec<_> =
            ratios.iter().take(3).map(|(ratio, place)| format!("{ratio:.2}, {place}")).collect();
        println!("| `{name}` | {} | {large} | {} |", ratios.len(), worst.join("; "));
    }
    Ok(())
}

fn allocate(module: &Module, coalescer: &str, allocator: &str) -> Fallible<Vec<Trial>> {
    let mut configuration = Configuration::default();
    configuration.coalescer = coalescer.parse()?;
    configuration.allocator = Some(allocator.parse()?);
    let trials = Driver::new(&Registry::builtin(), &configuration)?.run(module.clone())?;
    match trials.iter().find(|trial| !trial.status().is_counted()) {
        Some(trial) => Err(format!("`{}` is {}", trial.input.name, trial.status().name()).into()),
        None => Ok(trials),
    }
}
