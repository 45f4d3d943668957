//! LLVM's own analyses, as oracles for ours.

use crate::error::Result;
use crate::tools::{self, Tool};

/// What llc prints for an analysis of some MIR, such as `live-intervals`.
pub fn print_analysis(mir: &str, analysis: &str) -> Result<String> {
    let mut command = Tool::find("llc")?.command();
    command.args(["-x", "mir", "-filetype=null", &format!("-passes=print<{analysis}>")]);
    let output = tools::attempt(&mut command, mir.as_bytes())?;
    if !output.status.success() {
        return Err(tools::failure(&command, &output));
    }
    Ok(String::from_utf8_lossy(&output.stderr).into_owned())
}
