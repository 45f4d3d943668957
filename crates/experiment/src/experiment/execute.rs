//! The key `execute` of an experiment file.

use std::path::Path;

use ralab_llvm::Schedule;

use super::node::Node;
use crate::programs::{Execute, OtherCompiler, Timing};
use crate::{Error, ProgramRow, unknown};

/// With this many, a ratio of half-second runs is known to about half a percent.
const LAYOUTS: u64 = 16;

/// `true`, `false` or a table. Paths in it start from `folder`.
pub(super) fn read(node: Node<'_>, folder: &Path) -> Result<Option<Execute>, Error> {
    let plain = Execute { profiles: vec![false], ..Execute::default() };
    if !node.is_table() {
        return Ok(node.switch()?.then_some(plain));
    }
    node.with_keys(&["flags", "profile", "compilers", "time", "layouts", "schedule"])?;
    let timing = Timing {
        layouts: node.optional("layouts", layouts)?.unwrap_or(LAYOUTS),
        schedule: node.optional("schedule", schedule)?.unwrap_or_default(),
    };
    let is_timed = node.optional("time", Node::switch)?.unwrap_or(false);
    if let Some(idle) = node.get("layouts").or(node.get("schedule")).filter(|_| !is_timed) {
        return Err(idle.error("this has no effect without `time = true`"));
    }
    let mut profiles =
        node.optional("profile", |it| it.each(Node::switch))?.unwrap_or(plain.profiles);
    profiles.sort_unstable();
    profiles.dedup();
    let mut compilers = Vec::<OtherCompiler>::new();
    for item in node.get("compilers").map(Node::items).unwrap_or_default() {
        let compiler = compiler(item, folder)?;
        if compiler.name == ProgramRow::REFERENCE
            || compilers.iter().any(|it| it.name == compiler.name)
        {
            return Err(item.error(format_args!("the name `{}` is taken", compiler.name)));
        }
        compilers.push(compiler);
    }
    let flags = node.optional("flags", Node::texts)?.unwrap_or_default();
    Ok(Some(Execute { flags, profiles, compilers, timing: is_timed.then_some(timing) }))
}

fn layouts(node: Node<'_>) -> Result<u64, Error> {
    let count = Some(node.number()?).filter(|it| (2..=1000).contains(it));
    count.ok_or_else(|| node.error("an interval takes from 2 to 1,000 layouts"))
}

fn schedule(node: Node<'_>) -> Result<Schedule, Error> {
    match node.text()? {
        "together" => Ok(Schedule::Together),
        "in-turn" => Ok(Schedule::InTurn),
        other => Err(node.error(unknown("schedule", other, ["together", "in-turn"]))),
    }
}

fn compiler(node: Node<'_>, folder: &Path) -> Result<OtherCompiler, Error> {
    node.with_keys(&["name", "clang", "flags"])?;
    let name = node.get("name").ok_or_else(|| node.error("a compiler needs a `name`"))?;
    // As in a shell, a name with no slash is looked for on `PATH`.
    let locate = |node: Node<'_>| {
        let text = node.text()?;
        let path = if text.contains('/') { folder.join(text) } else { text.into() };
        ralab_llvm::locate(&path)
            .ok_or_else(|| node.error(format_args!("there is no program `{text}`")))
    };
    Ok(OtherCompiler {
        name: name.text()?.to_owned(),
        clang: node.optional("clang", locate)?,
        flags: node.optional("flags", Node::texts)?.unwrap_or_default(),
    })
}
