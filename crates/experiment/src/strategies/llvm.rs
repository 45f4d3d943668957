//! LLVM's coalescer and allocators.

use std::sync::Arc;

use ralab_llvm::{LlvmError, Pass, PassOutput};
use ralab_mir::Module;

use crate::{Failure, FileOutput, Kind, Registry, Settings, Status, Strategy};

const COALESCER: &str = "llvm-coalescer";

const PASSES: [(&str, Pass, &str); 6] = [
    (COALESCER, Pass::Coalescer, "LLVM's register coalescer"),
    ("llvm-greedy", Pass::Greedy, "LLVM's default allocator"),
    ("llvm-greedy-csr", Pass::GreedyCsr, "LLVM's default, sparing callee-saved registers"),
    ("llvm-greedy-sched", Pass::GreedyScheduled, "LLVM's scheduler, then its default allocator"),
    ("llvm-basic", Pass::Basic, "LLVM's basic allocator"),
    ("llvm-pbqp", Pass::Pbqp, "LLVM's PBQP allocator"),
];

pub(super) fn register(registry: &mut Registry) {
    for (name, pass, summary) in PASSES {
        let kind = if pass == Pass::Coalescer { Kind::Coalescer } else { Kind::Allocator };
        registry.add(kind, name, summary, move |_| Ok(strategy(pass)));
    }
}

fn strategy(pass: Pass) -> Strategy {
    let mut strategy =
        Strategy::per_file(move |module, _| file_output(ralab_llvm::run_pass(module, pass)));
    if pass != Pass::Coalescer {
        let both = move |module: &Module, _: &Settings| {
            file_output(ralab_llvm::run_with_coalescer(module, pass))
        };
        strategy.redoing = Some((COALESCER, Arc::new(both)));
    }
    strategy.peer().requiring(|| ralab_llvm::version().map_err(|missing| missing.to_string()))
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
