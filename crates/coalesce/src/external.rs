//! A coalescer in another program, in any language.
//!
//! The program is run once for each function. It reads [`Graph::json`](crate::graph::Graph::json)
//! from standard input and writes `{"joins": [...]}`: positions in the list of affinities, most
//! wanted first. A join that is not possible is skipped, so no answer gives wrong code.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use serde::Deserialize;
use wait_timeout::ChildExt;

use crate::graph::Problem;
use crate::{CoalesceError, Coalescer, Joiner};

/// The coalescer that asks a program.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct External {
    /// The executable.
    pub program: PathBuf,
    /// How long it may take over one function before it is stopped.
    pub timeout: Duration,
}

#[derive(Deserialize)]
struct Reply {
    joins: Vec<usize>,
}

impl External {
    /// Its line in lists.
    pub const SUMMARY: &str = "Asks another program, in JSON: external:program=PATH";

    /// With a timeout of a minute.
    pub fn new(program: PathBuf) -> External {
        External { program, timeout: Duration::from_secs(60) }
    }

    fn ask(&self, question: &str) -> Result<Reply, String> {
        let (status, output, errors) =
            self.run(question).map_err(|it| format!("cannot be run: {it}"))?;
        match status {
            None => Err(format!("gave no answer in {} s", self.timeout.as_secs())),
            Some(status) if !status.success() => {
                Err(format!("failed with {status}: {}", errors.trim()))
            }
            Some(_) => {
                serde_json::from_str(&output).map_err(|it| format!("gave a bad answer: {it}"))
            }
        }
    }

    /// Files stand in for pipes, so that neither side can block the other.
    fn run(&self, question: &str) -> io::Result<(Option<ExitStatus>, String, String)> {
        let [mut input, output, errors] =
            [tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?];
        input.write_all(question.as_bytes())?;
        input.rewind()?;
        let mut command = Command::new(&self.program);
        let mut child =
            command.stdin(input).stdout(output.try_clone()?).stderr(errors.try_clone()?).spawn()?;
        let status = child.wait_timeout(self.timeout)?;
        if status.is_none() {
            child.kill()?;
            child.wait()?;
        }
        Ok((status, contents(output, 1 << 26)?, contents(errors, 1 << 12)?))
    }
}

fn contents(mut file: File, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

impl Coalescer for External {
    fn name(&self) -> &str {
        "external"
    }

    fn summary(&self) -> &str {
        External::SUMMARY
    }

    fn coalesce(&self, joiner: &mut Joiner<'_>) -> Result<(), CoalesceError> {
        self.coalesce_graph(&mut Problem::of_function(joiner)?)
    }

    fn coalesce_graph(&self, problem: &mut Problem<'_, '_>) -> Result<(), CoalesceError> {
        let affinities = problem.graph().affinities();
        let Some(&first) = affinities.first() else { return Ok(()) };
        let function = problem.copy(first).map(|(joiner, _)| joiner.function());
        let fail = |cause| CoalesceError::Failed(format!("{} {cause}", self.program.display()));
        let answer = self.ask(&problem.graph().json(function)).map_err(fail)?;
        let affinity = |at: usize| {
            let missing =
                || fail(format!("named affinity {at}, but there are {}", affinities.len()));
            affinities.get(at).copied().ok_or_else(missing)
        };
        let joins = answer.joins.into_iter().map(affinity).collect::<Result<_, _>>()?;
        problem.join_all(joins, |_, _| Ok(()));
        Ok(())
    }
}
