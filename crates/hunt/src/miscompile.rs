//! One function that one of LLVM's passes gets wrong.

use std::path::Path;

use ralab_mir::{Function, Module};
use ralab_plugin::PassLine;

use crate::llc::{Llc, written};
use crate::shrink::{alone, shrink};
use crate::{Fallible, process};

/// MIR, and an llc that starts from it and stops after the pass that is wrong.
#[derive(Clone)]
pub struct Miscompile {
    /// It has one function.
    module: Module,
    pub(crate) llc: Llc,
    /// The pass, or those of a round of allocation.
    pub passes: String,
    /// What the checker says.
    pub diagnosis: String,
}

impl Miscompile {
    /// The first in a file of IR, bitcode or MIR, or in its function of this name. MIR starts at the
    /// pass that suits its stage, unless a flag says where.
    pub fn find(llc: &Llc, input: &Path, function: Option<&str>) -> Fallible<Option<Miscompile>> {
        let is_mir = input.extension().is_some_and(|it| it == "mir");
        let llc = &if is_mir { llc.starting_for(&llc.read(input)?) } else { llc.clone() };
        let validation = llc.validate(input)?;
        let step = validation.first_wrong(function);
        let Some((first, last)) = step.first().zip(step.last()) else {
            let failed = |said: String| format!("llc failed: {}", process::cause(&said)).into();
            return validation.trouble.map(failed).map_or(Ok(None), Err);
        };
        // MIR does not hold LLVM's live intervals. If an earlier pass has spoilt them, the fault
        // shows only when llc starts before that one.
        let own = validation.lines.iter().filter(|it| it.function == first.function);
        let earlier: Vec<_> = own.filter(|it| it.step <= first.step).collect();
        let starts = earlier.chunk_by(|a, b| a.step == b.step).rev().map(|step| step[0]);
        for start in starts.map(limit_at) {
            let Ok(module) = llc.with_limit("stop", "before", &start).output(input) else {
                continue;
            };
            let Some(function) = module.functions.iter().find(|it| it.name == first.function)
            else {
                continue;
            };
            let llc = llc.with_limit("start", "before", &start);
            let llc = llc.with_limit("stop", "after", &limit_at(last)).verifying();
            if let Some(found) = Miscompile::shown(&llc, alone(&module, function), &names(step)) {
                return Ok(Some(found));
            }
        }
        let (function, passes) = (&first.function, names(step));
        Err(format!(
            "`{function}` is wrong after {passes}, but not if llc resumes from MIR that its verifier \
             accepts"
        )
        .into())
    }

    /// The miscompile, if these passes are the first to be wrong on this module.
    fn shown(llc: &Llc, module: Module, passes: &str) -> Option<Miscompile> {
        let validation = llc.validate_module(&module).ok()?;
        let step = validation.first_wrong(Some(&module.functions[0].name));
        let diagnosis = step.first().filter(|_| names(step) == passes)?.detail.clone();
        Some(Miscompile { module, llc: llc.clone(), passes: passes.to_owned(), diagnosis })
    }

    /// The function before the first pass.
    pub fn function(&self) -> &Function {
        &self.module.functions[0]
    }

    /// In a word, what the checker has seen.
    pub(crate) fn symptom(&self) -> &'static str {
        let mut found = self.diagnosis.lines().filter_map(|it| it.trim().strip_prefix("found: "));
        match self.diagnosis.starts_with("wrong value") {
            false => "broken-rule",
            true if found.all(|it| it == "no value") => "lost-value",
            true => "other-value",
        }
    }

    /// The same without those of these flags that it does not need.
    pub(crate) fn without_idle(mut self, flags: &[String]) -> Miscompile {
        for flag in flags {
            let rest = self.llc.flags.iter().filter(|it| *it != flag).cloned().collect();
            let fewer =
                Miscompile::shown(&self.llc.with_flags(rest), self.module.clone(), &self.passes);
            self = fewer.unwrap_or(self);
        }
        self
    }

    /// The smallest found that the same passes get wrong.
    pub fn reduced(&self) -> Miscompile {
        // An edit may well bring out another fault, so the symptom must stay.
        let shown = |module| {
            let found = Miscompile::shown(&self.llc, module, &self.passes);
            found.filter(|it| it.symptom() == self.symptom())
        };
        let small = shrink(&self.module, self.function(), |module, function| {
            shown(alone(module, function)).is_some()
        });
        shown(small).unwrap_or_else(|| self.clone())
    }

    /// What llc makes of the function, if it can be read back.
    pub(crate) fn result(&self) -> Option<Function> {
        let output = self.llc.not_verifying().output(written(&self.module).ok()?.path()).ok()?;
        output.functions.into_iter().find(|it| it.name == self.function().name)
    }

    /// The text of a test for LLVM's lit. Its checks are for `update_mir_test_checks.py` to write,
    /// once the fault is mended.
    pub fn lit_test(&self) -> String {
        let words = self.llc.flags.iter().map(|it| ralab_experiment::shell_word(it).to_string());
        let flags = words.collect::<Vec<_>>().join(" ");
        let diagnosis = format!("Wrong after {}: {}", self.passes, self.diagnosis);
        format!(
            "# RUN: llc {flags} -o - %s | FileCheck %s\n#\n{}#\n# CHECK: name: {{{{.*}}}}{}\n{}",
            comment(&diagnosis),
            self.function().name,
            ralab_llvm::text_for_llc(&self.module)
        )
    }
}

/// A run of a pass, as `-start-before` and the like name it.
fn limit_at(line: &PassLine) -> String {
    match line.instance {
        0 => line.pass.clone(),
        instance => format!("{},{instance}", line.pass),
    }
}

pub(crate) fn names(step: &[PassLine]) -> String {
    step.iter().map(|line| line.pass.as_str()).collect::<Vec<_>>().join(" + ")
}

/// A text as comments of a MIR file.
pub(crate) fn comment(text: &str) -> String {
    text.lines().map(|line| format!("# {line}").trim_end().to_owned() + "\n").collect()
}
