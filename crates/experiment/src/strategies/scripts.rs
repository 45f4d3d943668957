//! Policies and coalescers that are other programs.

use std::sync::Arc;
use std::time::Duration;

use ralab_pipeline::{Advisor, Table};
use ralab_script::{External, Script, TIMEOUT};

use crate::{Kind, Parameters, Strategy};

pub(super) fn register(table: &mut Table) {
    table.add(Kind::Coalescer, "python", "Asks a script that lives for the whole run", python);
    table.add(Kind::Coalescer, "external", External::SUMMARY, external);
    table.unlist(Kind::Coalescer, "python");
    table.unlist(Kind::Coalescer, "external");
}

/// The script that the parameter `policy` names.
pub(super) fn policy(parameters: &mut Parameters<'_>) -> Result<Option<Arc<dyn Advisor>>, String> {
    let about = "A Python script that takes over decisions; unknown parameters go to it";
    let (path, timeout) = (parameters.about("policy", about).path("policy")?, timeout(parameters)?);
    let Some(path) = path else { return Ok(None) };
    Ok(Some(Arc::new(Script::new(path, parameters.pass_on(), timeout)?)))
}

fn python(parameters: &mut Parameters<'_>) -> Result<Strategy, String> {
    let (strategy, script) = Strategy::switchable_with(parameters, |parameters| {
        let about = "The Python script, which is required; unknown parameters go to it";
        let (path, timeout) =
            (parameters.about("script", about).path("script")?, timeout(parameters)?);
        let path = path.ok_or("`python` needs a script, as in python:script=PATH")?;
        Script::new(path, parameters.pass_on(), timeout)
    })?;
    Ok(strategy.requiring(move || script.identity_as_coalescer()))
}

fn external(parameters: &mut Parameters<'_>) -> Result<Strategy, String> {
    let (strategy, external) = Strategy::switchable_with(parameters, |parameters| {
        let about = "The executable, which is required";
        let (program, timeout) =
            (parameters.about("program", about).path("program")?, timeout(parameters)?);
        let program = program.ok_or("`external` needs a program, as in external:program=PATH")?;
        Ok(External { program, timeout })
    })?;
    Ok(strategy.requiring(move || {
        let program = &external.program;
        let bytes = std::fs::read(program).map_err(|it| format!("{}: {it}", program.display()))?;
        Ok(blake3::hash(&bytes).to_string())
    }))
}

fn timeout(parameters: &mut Parameters<'_>) -> Result<Duration, String> {
    let about = "The seconds that a script may take over one answer";
    parameters.get_or("timeout", TIMEOUT, about).map(Duration::from_secs)
}
