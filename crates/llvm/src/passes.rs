//! LLVM's coalescer and allocators, run on our functions.

use std::collections::HashMap;
use std::fs;

use ralab_mir::{Function, Module};
use ralab_syntax::ReadOptions;
use ralab_target::Budget;

use crate::cache::Key;
use crate::error::{About, LlvmError, Result};
use crate::platform::{NO_SCHEDULER, Platform};
use crate::tools::{self, Tool};

/// What llc says before the name of a function that it could not allocate.
const OUT_OF_REGISTERS: &str = " in function '";

/// A step of llc's pipeline that stands in for one of ours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pass {
    /// The register coalescer.
    Coalescer,
    /// The default allocator.
    Greedy,
    /// The default allocator, told that the first use of a callee-saved register has a price.
    GreedyCsr,
    /// The machine scheduler and then the default allocator, as `clang -O2` runs them.
    GreedyScheduled,
    /// The basic allocator.
    Basic,
    /// The PBQP allocator.
    Pbqp,
}

impl Pass {
    fn flags(self, platform: &Platform, budget: &Budget) -> Result<Vec<String>> {
        let refuse = |cause: &str| Err(LlvmError::Unsupported(cause.to_owned()));
        let mut flags = Vec::new();
        flags.extend((self != Pass::GreedyScheduled).then(|| NO_SCHEDULER.to_owned()));
        if self == Pass::Coalescer {
            flags.extend(
                ["-start-before", "-stop-after"].map(|it| format!("{it}=register-coalescer")),
            );
            return Ok(flags);
        }
        let Some(rewriter) = platform.rewriter else {
            return refuse("llc allocates no registers for this target");
        };
        if !budget.reserve.is_empty() {
            return refuse("llc cannot be told to reserve a list of registers");
        }
        flags.extend(["-start-after=register-coalescer".into(), format!("-stop-after={rewriter}")]);
        flags.extend(budget.regs.map(|regs| format!("-stress-regalloc={regs}")));
        let choose = |name| platform.allocator_options.iter().map(move |it| format!("{it}={name}"));
        match self {
            Pass::GreedyCsr => flags.push("-regalloc-csr-first-time-cost=40000".into()),
            Pass::Basic => flags.extend(choose("basic")),
            Pass::Pbqp if platform.allocator_options.len() > 1 => {
                return refuse("llc has no PBQP allocator for this target");
            }
            Pass::Pbqp => flags.extend(choose("pbqp")),
            _ => {}
        }
        Ok(flags)
    }
}

/// Runs a pass on functions that are ready for coalescing and share one budget. They may be only
/// some of those in the module's IR. Returns the outcome for each, in order.
pub fn run_pass(module: &Module, pass: Pass) -> Result<Vec<Result<Function>>> {
    let Some(first) = module.functions.first() else { return Ok(Vec::new()) };
    let budget = first.machine.budget();
    let output = run_llc(module, &pass.flags(Platform::of(module.target)?, budget)?)?;
    let (complaints, text) = output.split_at(output.find("--- |").unwrap_or(0));
    let starved: HashMap<_, _> = complaints.lines().filter_map(starved_function).collect();

    // A function of the IR that we did not send comes back with no blocks.
    let is_wanted = |document: &&str| {
        let name = document.lines().find_map(|line| line.strip_prefix("name:"));
        name.is_none_or(|name| {
            document.contains("\n  bb.")
                && !starved.contains_key(name.trim().trim_matches(['\'', '"']))
        })
    };
    let text: String = text.split_inclusive("\n...\n").filter(is_wanted).collect();
    let read = ralab_syntax::read(&text, &ReadOptions::for_target(module.target))
        .map_err(|cause| LlvmError::Failed(format!("cannot read what llc wrote: {cause}")))?;
    let mut results: HashMap<_, _> =
        read.functions.into_iter().map(|it| (it.name.clone(), it)).collect();
    let outcome =
        |before: &Function| match (results.remove(&before.name), starved.get(&*before.name)) {
            (Some(mut after), _) => {
                after.machine = after.machine.with_budget(budget.clone());
                Ok(after)
            }
            (_, Some(&complaint)) => Err(LlvmError::OutOfRegisters(format!("llc: {complaint}"))),
            _ => Err(LlvmError::Failed(format!("llc left out `{}`", before.name))),
        };
    Ok(module.functions.iter().map(outcome).collect())
}

/// Llc's MIR, after its complaints about single functions as comments.
fn run_llc(module: &Module, flags: &[String]) -> Result<String> {
    let (llc, input) = (Tool::find("llc")?, ralab_syntax::write(module));
    let mut command = Platform::of(module.target)?.llc(&llc, &module.ir, flags);
    let path = Key::of(&llc, command.args(["-x", "mir"])).and(&input).entry("mir", || {
        let output = tools::attempt(&mut command, input.as_bytes())?;
        let said = String::from_utf8_lossy(&output.stderr);
        let errors: Vec<_> = said.lines().filter(|line| line.contains("error:")).collect();
        let only_starved = output.status.code() == Some(1)
            && !output.stdout.is_empty()
            && errors.iter().all(|line| starved_function(line).is_some());
        if !output.status.success() && !only_starved {
            return Err(tools::failure(&command, &output));
        }
        let comments: String = errors.iter().map(|line| format!("# {line}\n")).collect();
        Ok([comments.as_bytes(), &output.stdout].concat())
    })?;
    fs::read_to_string(&path).about(&path)
}

/// The function that a line of llc's errors says has too few registers, and what it says.
fn starved_function(line: &str) -> Option<(&str, &str)> {
    let (cause, name) = line.split_once(OUT_OF_REGISTERS)?;
    let cause = cause.rsplit(": ").next().filter(|cause| cause.contains("registers"))?;
    Some((name.strip_suffix('\'')?, cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lack_of_registers_is_blamed_on_one_function() {
        let line = "# error: <unknown>:0:0: ran out of registers during register allocation in function 'f'";
        assert_eq!(
            starved_function(line),
            Some(("f", "ran out of registers during register allocation"))
        );
        assert_eq!(
            starved_function("error: <unknown>:0:0: unsupported call in function 'f'"),
            None
        );
    }
}
