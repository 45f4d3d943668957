//! `--validate`: LLVM does all the work, and each of its passes is checked. `cpp/validate.h` is the
//! other end.
//!
//! | Request | When | Reply |
//! |---|---|---|
//! | `Pass` | A pass is added to the pipeline | Whether to take a snapshot before it, and after it |
//! | `Module` | The pipeline starts | None |
//! | `Snapshot` of a function | At those places | None, so the compiler goes on while it is checked |
//! | `Conclude` | The module is printed | How many functions came out wrong |
//! | `Reproduce` | If any did | Empty, once the reproducer is saved |

mod reproducer;
mod steps;

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::path::Path;

use ralab_check::{Aliasing, Verdict};
use ralab_mir::{EntityRef, Function, Inst};
use ralab_pipeline::{Failure, Status, without_panic};
use serde::{Deserialize, Serialize};

use self::steps::{Run, Steps};
use crate::log::Log;
use crate::names::{Received, Sent, definitions};
use crate::receive::{self, Purpose};
use crate::wire::{self, Decoded, Reader, Writer, malformed, request};

/// A line of the log: what one pass has made of one function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PassLine {
    /// The function's symbol.
    pub function: String,
    /// The source file, as the compiler names it.
    pub file: String,
    /// As llc names it.
    pub pass: String,
    /// How many runs of the pass stand before this one.
    pub instance: usize,
    /// The number of the step. The passes of one step are judged together.
    pub step: usize,
    /// The verdict.
    pub status: Status,
    /// The diagnosis, or why there is no verdict.
    pub detail: String,
}

impl PassLine {
    /// The lines of all the logs in a folder.
    pub fn read_folder(folder: &Path) -> io::Result<Vec<PassLine>> {
        let mut lines = Vec::new();
        for entry in folder.read_dir()? {
            let path = entry?.path();
            if path.extension().is_some_and(|it| it == "jsonl") {
                for line in std::fs::read_to_string(path)?.lines() {
                    lines.push(serde_json::from_str(line)?);
                }
            }
        }
        Ok(lines)
    }
}

/// Answers a plug-in until it hangs up, as [`serve`](crate::serve) does.
pub fn validate(
    connection: &mut (impl Read + Write),
    log_folder: Option<&Path>,
    messages: &mut dyn Write,
) -> io::Result<()> {
    let Some((compiler, token)) = wire::receive_hello(connection)? else { return Ok(()) };
    // The compiler has instructions to select while the target's tables are loaded.
    wire::send(connection, &Sent::default().message(Writer(vec![true.into()])))?;
    let mut validator = Validator {
        compiler,
        names: None,
        steps: Steps::default(),
        file: String::new(),
        last: Err("no snapshot has been taken".into()),
        name: String::new(),
        wrong: HashSet::new(),
        first_failure: None,
        log: log_folder.map(|folder| Log::open(folder, token)).transpose()?,
        messages,
    };
    while let Some(message) = wire::receive(connection)? {
        let mut reader = Reader(&message);
        validator.learn(&mut reader).map_err(malformed)?;
        let mut reply = Writer::default();
        match reader.number().map_err(malformed)? {
            request::PASS => validator.place(&mut reader, &mut reply).map_err(malformed)?,
            request::MODULE => {
                validator.file = reader.text().map_err(malformed)?.into();
                continue;
            }
            request::SNAPSHOT => {
                validator.snapshot(&mut reader)?;
                continue;
            }
            request::CONCLUDE => reply.index(validator.wrong.len()),
            request::REPRODUCE => {
                let parent = log_folder.map_or_else(std::env::temp_dir, Path::to_owned);
                validator.reproduce(&mut reader, &parent.join(format!("ralab-{token:016x}")))?;
            }
            other => return Err(malformed(format!("there is no request {other}"))),
        }
        wire::send(connection, &Sent::default().message(reply))?;
    }
    Ok(())
}

struct Validator<'a> {
    compiler: wire::Compiler,
    /// None until the first snapshot. If the target is not known, why.
    names: Option<Decoded<Received>>,
    steps: Steps,
    file: String,
    /// The last snapshot, or why it cannot be read.
    last: Decoded<Function>,
    /// The name of its function.
    name: String,
    /// The functions that have come out wrong.
    wrong: HashSet<String>,
    first_failure: Option<String>,
    log: Option<Log>,
    messages: &'a mut dyn Write,
}

impl Validator<'_> {
    fn learn(&mut self, reader: &mut Reader<'_>) -> Decoded<()> {
        for (kind, number, name) in definitions(reader)? {
            let load = || self.compiler.target().map(Received::new);
            if let Ok(names) = self.names.get_or_insert_with(load) {
                names.define(kind, number, &name);
            }
        }
        Ok(())
    }

    fn place(&mut self, reader: &mut Reader<'_>, reply: &mut Writer) -> Decoded<()> {
        let snapshots = self.steps.add(&reader.text()?, &reader.text()?, reader.number()? != 0);
        reply.number(snapshots.before);
        reply.optional(snapshots.after);
        Ok(())
    }

    fn snapshot(&mut self, reader: &mut Reader<'_>) -> io::Result<()> {
        let step = reader.below(self.steps.all.len() + 1).map_err(malformed)?.checked_sub(1);
        let unsupported = |cause: &String| Failure::new(Status::Unsupported, cause);
        let outcome = if reader.0.is_empty() {
            // The pass has changed nothing.
            self.last.as_ref().map(drop).map_err(unsupported)
        } else {
            self.name = Reader(reader.0).text().map_err(malformed)?.into();
            without_panic(|| {
                let lost = Err("the last snapshot could not be checked".into());
                let before = std::mem::replace(&mut self.last, lost);
                let aliasing;
                (self.last, aliasing) = match self.read(reader) {
                    Ok((function, aliasing)) => (Ok(function), aliasing),
                    Err(cause) => (Err(cause), Aliasing::default()),
                };
                let after = self.last.as_ref().map_err(unsupported)?;
                match step {
                    Some(_) => judge(before.map_err(|it| unsupported(&it))?, after, &aliasing),
                    None => Ok(()),
                }
            })
        };
        step.map_or(Ok(()), |step| self.report(step, outcome.err()))
    }

    fn read(&mut self, reader: &mut Reader<'_>) -> Decoded<(Function, Aliasing)> {
        let names = self.names.as_mut().ok_or("the snapshot has no definitions")?;
        let names = names.as_mut().map_err(|cause| cause.clone())?;
        let function = receive::function(reader, names, Purpose::Validate)?;
        let inst = |reader: &mut Reader<'_>| reader.below(function.insts.len()).map(Inst::new);
        let disjoint = reader.list(|it| Ok([inst(it)?, inst(it)?]))?;
        Ok((function, Aliasing::of_compiler(disjoint)))
    }

    fn report(&mut self, step: usize, failure: Option<Failure>) -> io::Result<()> {
        let (passes, file, function) = (&self.steps.all[step], &self.file, &self.name);
        let status = failure.as_ref().map_or(Status::Ok, |it| it.status);
        let detail = failure.map_or(String::new(), |it| it.detail);
        if status != Status::Ok {
            let names: Vec<_> = passes.iter().map(|it| it.name.as_str()).collect();
            let (subject, names) = (format!("{file}: `{function}`"), names.join(" + "));
            let message = if status == Status::Wrong {
                let message = format!("{subject} is wrong after {names}: {detail}");
                self.wrong.insert(function.clone());
                self.first_failure.get_or_insert_with(|| message.clone());
                format!("ralab: error: {message}\n")
            } else {
                format!("ralab: warning: {subject} is {} after {names}: {detail}\n", status.name())
            };
            self.messages.write_all(message.as_bytes())?;
        }
        let Some(log) = &mut self.log else { return Ok(()) };
        passes.iter().try_for_each(|Run { name, instance }| {
            log.add(&PassLine {
                function: function.clone(),
                file: file.clone(),
                pass: name.clone(),
                instance: *instance,
                step,
                status,
                detail: detail.clone(),
            })
        })
    }

    fn reproduce(&mut self, reader: &mut Reader<'_>, folder: &Path) -> io::Result<()> {
        let bitcode = reader.bytes().map_err(malformed)?;
        let flags = reader.list(|it| Ok(it.text()?.into_owned())).map_err(malformed)?;
        let Some(failure) = &self.first_failure else { return Ok(()) };
        let message = match reproducer::save(folder, bitcode, flags, failure) {
            Ok(script) => format!("ralab: note: to replay this, run: sh {}\n", script.display()),
            Err(cause) => format!("ralab: warning: cannot save {}: {cause}\n", folder.display()),
        };
        self.messages.write_all(message.as_bytes())
    }
}

fn judge(mut before: Function, after: &Function, aliasing: &Aliasing) -> Result<(), Failure> {
    // An allocator starts by asking the target for the reserved registers afresh. On AMDGCN that
    // frees those which were withheld from the round before.
    before.machine = after.machine;
    match ralab_check::check_with(&before, after, aliasing) {
        Verdict::Right => Ok(()),
        Verdict::Wrong(diagnosis) => Err(Failure::new(Status::Wrong, diagnosis)),
        Verdict::Undecided(reason) => Err(Failure::new(Status::Undecided, reason)),
    }
}
