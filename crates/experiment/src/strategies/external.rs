//! A coalescer that is another program.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ralab_coalesce::{Coalescer, External};
use ralab_pipeline::Table;

use crate::{Kind, Parameters, Strategy};

pub(super) fn register(table: &mut Table) {
    table.add(Kind::Coalescer, "external", External::SUMMARY, external);
    table.unlist(Kind::Coalescer, "external");
}

fn external(parameters: &mut Parameters<'_>) -> Result<Strategy, String> {
    let (program, timeout) = (parameters.get::<PathBuf>("program")?, parameters.get("timeout")?);
    let program = program.ok_or("`external` needs a program, as in external:program=PATH")?;
    let program = Path::new(".").join(parameters.folder()).join(program);
    let mut external = External::new(program.clone());
    external.timeout = timeout.map_or(external.timeout, Duration::from_secs);
    let content = move || {
        let bytes = std::fs::read(&program).map_err(|it| format!("{}: {it}", program.display()))?;
        Ok(blake3::hash(&bytes).to_string())
    };
    Ok(Strategy::switchable(Arc::new(external) as Arc<dyn Coalescer>, parameters)?
        .requiring(content))
}
