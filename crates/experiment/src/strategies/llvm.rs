//! LLVM's coalescer and allocators.

use ralab_llvm::{LlvmError, Pass, PassOutput};
use ralab_mir::Module;
use ralab_pipeline::{Step, Table};

use crate::{Choice, Failure, FileOutput, Kind, Status, Strategy};

const PASSES: [(&str, Pass, &str); 6] = [
    ("llvm-coalescer", Pass::Coalescer, "LLVM's register coalescer"),
    ("llvm-greedy", Pass::Greedy, "LLVM's default allocator"),
    ("llvm-greedy-csr", Pass::GreedyCsr, "LLVM's default, sparing callee-saved registers"),
    ("llvm-greedy-sched", Pass::GreedyScheduled, "LLVM's scheduler, then its default allocator"),
    ("llvm-basic", Pass::Basic, "LLVM's basic allocator"),
    ("llvm-pbqp", Pass::Pbqp, "LLVM's PBQP allocator"),
];

pub(super) fn register(table: &mut Table) {
    for (name, pass, summary) in PASSES {
        let kind = if pass == Pass::Coalescer { Kind::Coalescer } else { Kind::Allocator };
        table.add(kind, name, summary, move |_| Ok(strategy(ralab_llvm::run_pass, pass)));
    }
}

/// The pass of LLVM's that a strategy stands for, if it is one.
pub fn pass_of(choice: &Choice) -> Option<Pass> {
    PASSES.iter().find(|(name, ..)| *name == choice.name).map(|&(_, pass, _)| pass)
}

/// Has one run of llc do both halves where both are LLVM's, since two runs give another result.
/// The coalescer still runs alone as well, to show and count the copies that it leaves.
pub(super) fn fuse(steps: &mut [Step]) {
    if let [.., coalescer, allocator] = steps
        && pass_of(&coalescer.choice) == Some(Pass::Coalescer)
        && let Some(pass) = pass_of(&allocator.choice)
    {
        coalescer.is_preview = true;
        allocator.strategy = strategy(ralab_llvm::run_with_coalescer, pass);
    }
}

fn strategy(run: fn(&Module, Pass) -> Result<PassOutput, LlvmError>, pass: Pass) -> Strategy {
    Strategy::per_file(move |module, _| file_output(run(module, pass)))
        .peer()
        .requiring(|| ralab_llvm::version().map_err(|missing| missing.to_string()))
}

fn file_output(output: Result<PassOutput, LlvmError>) -> Result<FileOutput, Failure> {
    let PassOutput { functions, elapsed, .. } = output.map_err(failure)?;
    Ok(FileOutput::new(functions.into_iter().map(|it| it.map_err(failure)).collect(), elapsed))
}

pub(crate) fn failure(error: LlvmError) -> Failure {
    let status = match error {
        LlvmError::Unsupported(_) => Status::Unsupported,
        LlvmError::OutOfRegisters(_) => Status::OverBudget,
        LlvmError::Misbehaved(_) => Status::Wrong,
        _ => Status::Panic,
    };
    Failure::new(status, error)
}
