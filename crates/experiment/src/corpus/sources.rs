//! Source files and manifests in a corpus. They are compiled when their turn comes.

use std::path::Path;

use ralab_llvm::{Import, Manifest, Project};
use ralab_target::Target;

use super::{Content, CorpusEntry, Input, program_of};
use crate::Error;
use crate::programs::ProgramSource;

/// Whether the file must be compiled to give MIR.
pub(super) fn is_compiled(path: &Path) -> bool {
    is_manifest(path) || ralab_llvm::is_source(path) || Project::is_at(path)
}

fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "toml")
}

/// An input for each of `wanted` that the program at `path` can be built for. `file` is its name
/// in the experiment, which is in `folder`.
pub(super) fn inputs(
    path: &Path,
    file: &str,
    entry: &CorpusEntry,
    folder: &Path,
    wanted: &[String],
    only_runs: bool,
) -> Result<Vec<Input>, Error> {
    let manifest =
        is_manifest(path).then(|| Manifest::read(path)).transpose().map_err(Error::new)?;
    let mut options = Import::default();
    options.stop =
        entry.stage.as_deref().map_or(Ok(options.stop), str::parse).map_err(Error::new)?;
    options.flags = entry.flags.clone();
    options.folder = Some(Path::new(".").join(folder));
    // The options and the name in the results of a file for a target.
    let variant = |file: &str, target: Option<&'static Target>| {
        let mut options = options.clone();
        options.target = target;
        let settings = entry.stage.iter().chain(&entry.flags).map(String::as_str);
        let name: Vec<_> =
            [file].into_iter().chain(target.map(Target::name)).chain(settings).collect();
        (options, name.join(":"))
    };
    if Project::is_at(path) {
        let mut inputs = Vec::new();
        for unit in Project::read(path).map_err(Error::new)?.units {
            for target in targets(Path::new("any.c"), None, wanted) {
                let (options, name) = variant(&format!("{file}:{}", unit.name), target);
                let unit = unit.clone();
                let content =
                    Content::OnDisk(Box::new(move || unit.import(&options).map_err(Error::new)));
                inputs.push(Input {
                    file: name,
                    program: project_name(file),
                    content,
                    source: None,
                });
            }
        }
        return Ok(inputs);
    }
    let input = |target: Option<&'static Target>| {
        let (options, name) = variant(file, target);
        let path = path.strip_prefix(folder).unwrap_or(path).to_owned();
        let can_run =
            manifest.as_ref().zip(target).is_none_or(|(it, target)| it.runs_on(target.name()));
        let source = can_run.then(|| ProgramSource {
            path: path.clone(),
            manifest: manifest.clone(),
            folder: Path::new(".").join(folder),
            flags: entry.flags.clone(),
            target,
        });
        let manifest = manifest.clone();
        let mir = move || match &manifest {
            Some(manifest) => manifest.import(&options),
            None => ralab_llvm::import(std::slice::from_ref(&path), &options),
        };
        let content = Content::OnDisk(Box::new(move || mir().map_err(Error::new)));
        Input { file: name, program: program_of(file), content, source }
    };
    let listed = manifest.as_ref().map(|it| match it.benchmark().filter(|_| only_runs) {
        Some(benchmark) => &benchmark.targets[..],
        None => it.targets(),
    });
    Ok(targets(path, listed, wanted).into_iter().map(input).collect())
}

/// A project goes by the folder of its commands, since all the databases have one name.
fn project_name(file: &str) -> String {
    let folder = file.strip_suffix("/compile_commands.json");
    folder.unwrap_or(file).trim_end_matches('/').to_owned()
}

/// `None` stands for the target that the compiler picks, or that the IR names. `listed` are a
/// manifest's.
fn targets(
    path: &Path,
    listed: Option<&[String]>,
    wanted: &[String],
) -> Vec<Option<&'static Target>> {
    let load = |name: &String| Target::builtin(name).ok();
    if let Some(listed) = listed {
        let taken = listed.iter().filter(|it| wanted.is_empty() || wanted.contains(it));
        return taken.map(load).collect();
    }
    let suited = |target| Some(ralab_llvm::suits(path, target)?.then_some(Some(target)));
    match wanted.iter().filter_map(load).map(suited).collect::<Option<Vec<_>>>() {
        Some(targets) if !wanted.is_empty() => targets.into_iter().flatten().collect(),
        _ => vec![None],
    }
}
