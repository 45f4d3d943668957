//! Running a program that may hang.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;

use crate::Fallible;

/// A program that takes longer is taken to hang.
pub const TIME_LIMIT: Duration = Duration::from_secs(600);

/// The same for llc, which needs a small part of this. It does hang on some of the functions
/// that a reduction tries, so a small file must not get long.
pub fn time_limit_for(input: &Path) -> Duration {
    const LEAST_SECONDS: u64 = 5;
    const BYTES_A_SECOND: u64 = 2_000;
    let bytes = input.metadata().map_or(0, |it| it.len());
    Duration::from_secs(LEAST_SECONDS + bytes / BYTES_A_SECOND)
}

/// Whether a command has succeeded, and what it has written to standard error. Its standard output
/// is dropped.
pub fn attempt(command: &mut Command, limit: Duration) -> Fallible<(bool, String)> {
    let program = command.get_program().display().to_string();
    let spawned = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.map_err(|cause| format!("cannot run {program}: {cause}"))?;
    let mut pipe = child.stderr.take().expect("it was asked for");
    std::thread::scope(|scope| {
        // The plug-in's server shares the pipe. So its end also means that the log is complete,
        // even if llc has crashed.
        let reader = scope.spawn(move || {
            let mut said = Vec::new();
            pipe.read_to_end(&mut said).map(|_| said)
        });
        let hangs = child.wait_timeout(limit)?.is_none();
        if hangs {
            child.kill()?;
        }
        let succeeded = child.wait()?.success();
        let said = reader.join().expect("reading does not panic")?;
        let mut said = String::from_utf8_lossy(&said).into_owned();
        if hangs {
            said += &format!("error: {program} was stopped after {} seconds\n", limit.as_secs());
        }
        Ok((succeeded, said))
    })
}

/// Runs a command that must succeed.
pub fn run(command: &mut Command) -> Fallible<()> {
    match attempt(command, TIME_LIMIT)? {
        (true, _) => Ok(()),
        (false, said) => {
            Err(format!("{} failed: {}", command.get_program().display(), cause(&said)).into())
        }
    }
}

/// The line of what one of LLVM's programs has said that tells why it failed.
pub fn cause(said: &str) -> &str {
    let own = || said.lines().filter(|line| !line.starts_with("ralab: "));
    let mut marks = ["Bad machine code", "LLVM ERROR", "error:", "Running pass '"].iter();
    let line = marks.find_map(|mark| own().rfind(|line| line.contains(mark)));
    line.or(own().next()).unwrap_or("it said nothing").trim()
}
