//! Whole projects, from the commands that build them.
//!
//! The commands are those of a JSON compilation database, as CMake, Meson and Bear write it, or
//! those that ralab's compiler driver has recorded, which are single entries of the same form.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

use ralab_target::Target;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::cache::{self, Key};
use crate::error::{About, LlvmError, Result};
use crate::import::{Import, extension};
use crate::ir::rename_clashes;

const DATABASE: &str = "compile_commands.json";

/// How the name of a recorded command ends.
const RECORD: &str = ".command.json";

/// Flags that say what to write and where, each with a value that is joined to it or follows it.
const OUTPUTS: [&str; 7] =
    ["-o", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics", "-dependency-file"];

/// The starts of other flags that write files, or that would leave optimisation to the linker.
const DROPPED: [&str; 9] = [
    "-M",
    "-Wp,-M",
    "-flto",
    "-fwhole-program-vtables",
    "-ffat-lto-objects",
    "-save-temps",
    "-ftime-trace",
    "-fsave-optimization-record",
    "-emit-llvm",
];

/// Flags that are followed by a value which might pass for a source or for another flag.
const WITH_VALUE: [&str; 9] =
    ["-include", "-imacros", "-I", "-D", "-U", "-isystem", "-Xclang", "-Xlinker", "-mllvm"];

#[derive(Serialize, Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    #[serde(skip_serializing)]
    command: Option<String>,
}

/// The C and C++ files of a project.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Project {
    /// Each way in which a file is compiled, sorted by name.
    pub units: Vec<TranslationUnit>,
    /// The files in other languages, such as assembly.
    pub skipped: Vec<PathBuf>,
}

/// One file with one set of flags.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TranslationUnit {
    /// Its path from the folder that all the units share. The second with one path ends in `~2`.
    pub name: String,
    /// The source.
    pub file: PathBuf,
    directory: PathBuf,
    flags: Vec<String>,
    is_cpp: bool,
    /// The target that the compiler is named after.
    target: Option<&'static Target>,
}

/// Notes in `folder` how a compiler is about to be run in the current directory, for [`Project`]
/// to read. `arguments` start with the compiler's name. Any number of processes may do so at once.
pub fn record_command(folder: &Path, arguments: &[OsString]) -> Result<()> {
    let text =
        |it: &OsString| it.to_str().map(str::to_owned).ok_or("is not UTF-8").about(it.as_ref());
    let arguments = arguments.iter().map(text).collect::<Result<Vec<_>>>()?;
    if arguments
        .iter()
        .any(|it| ["-E", "-M", "-MM", "-fsyntax-only", "-###"].contains(&it.as_str()))
    {
        return Ok(());
    }
    let directory = std::env::current_dir().about(Path::new("."))?;
    let words = expand(arguments.get(1..).unwrap_or_default(), &directory)?;
    for file in Words::sort(&words).sources {
        let arguments = Some(arguments[..1].iter().chain(&words).cloned().collect());
        let entry =
            Entry { directory: directory.clone(), file: file.into(), arguments, command: None };
        let json = serde_json::to_vec(&entry).about(&directory)?;
        fs::create_dir_all(folder).about(folder)?;
        cache::write_whole(&folder.join(format!("{}{RECORD}", Key::default().and(&json))), &json)?;
    }
    Ok(())
}

impl Project {
    /// Whether a path is a compilation database, or a folder that has one or has recorded commands.
    pub fn is_at(path: &Path) -> bool {
        match path.is_dir() {
            true => path.join(DATABASE).is_file() || records(path).is_ok_and(|it| !it.is_empty()),
            false => extension(path) == "json",
        }
    }

    /// Reads a project's commands. Nothing is compiled yet.
    pub fn read(path: &Path) -> Result<Project> {
        let (mut units, mut skipped) = (Vec::new(), Vec::new());
        for entry in entries(path)? {
            let file = entry.source();
            match TranslationUnit::new(entry).about(path)? {
                Some(unit) => units.push(unit),
                None => skipped.push(file),
            }
        }
        units.sort_by(|a, b| a.identity().cmp(&b.identity()));
        units.dedup_by(|a, b| a.identity() == b.identity());
        let Some(first) = units.first() else {
            return Err("has no command for C or C++").about(path);
        };
        let is_shared = |folder: &&Path| units.iter().all(|unit| unit.file.starts_with(folder));
        let root =
            first.file.ancestors().skip(1).find(is_shared).unwrap_or(Path::new("")).to_owned();
        let mut counts = HashMap::<_, usize>::new();
        for unit in &mut units {
            let name = unit.file.strip_prefix(&root).unwrap_or(&unit.file).to_string_lossy();
            let count = *counts.entry(unit.file.clone()).and_modify(|it| *it += 1).or_insert(1);
            unit.name = if count == 1 { name.into() } else { format!("{name}~{count}") };
        }
        Ok(Project { units, skipped })
    }

    /// Compiles the project into one module of MIR, and returns its path in the cache. A name that
    /// several units define, such as `main`, gets a number in all but the first.
    pub fn import(&self, options: &Import) -> Result<PathBuf> {
        let compiled = self.units.par_iter().with_max_len(1).map(|unit| unit.to_ir(options));
        let (mut defined, mut modules) = (HashSet::new(), Vec::new());
        for (number, path) in compiled.collect::<Result<Vec<_>>>()?.iter().enumerate() {
            let ir = rename_clashes(&fs::read_to_string(path).about(path)?, &mut defined, number);
            modules.push(Key::default().and(&ir).entry("ll", || Ok(ir.into()))?);
        }
        options.to_mir(&modules)
    }
}

fn records(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).about(folder)?.map(|it| Ok(it.about(folder)?.path()));
    let paths = paths.collect::<Result<Vec<_>>>()?.into_iter();
    Ok(paths.filter(|path| path.to_string_lossy().ends_with(RECORD)).collect())
}

fn entries(path: &Path) -> Result<Vec<Entry>> {
    let recorded = if path.is_dir() { records(path)? } else { Vec::new() };
    if !recorded.is_empty() {
        let read =
            |path: &PathBuf| serde_json::from_slice(&fs::read(path).about(path)?).about(path);
        let mut entries = recorded.iter().map(read).collect::<Result<Vec<Entry>>>()?;
        // A build system tries the compiler out first. It deletes those sources, but for CMake's.
        let is_probe =
            |file: &Path| !file.exists() || file.to_string_lossy().contains("/CompilerId");
        entries.retain(|entry| !is_probe(&entry.source()));
        return Ok(entries);
    }
    let path = if path.is_dir() { path.join(DATABASE) } else { path.to_owned() };
    let mut entries: Vec<Entry> =
        serde_json::from_slice(&fs::read(&path).about(&path)?).about(&path)?;
    let folder = std::path::absolute(&path).about(&path)?.with_file_name("");
    entries.iter_mut().for_each(|entry| entry.directory = folder.join(&entry.directory));
    Ok(entries)
}

impl Entry {
    /// The source's path, with no `..` in it, so that it can name the file.
    fn source(&self) -> PathBuf {
        let path = self.directory.join(&self.file);
        let has_dots = path.components().any(|it| it == Component::ParentDir);
        has_dots
            .then(|| path.canonicalize().ok())
            .flatten()
            .unwrap_or_else(|| path.components().collect())
    }
}

/// Arguments with their response files read, since a build may delete those.
fn expand(arguments: &[String], directory: &Path) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for argument in arguments {
        match argument.strip_prefix('@').map(|name| directory.join(name)).filter(|it| it.is_file())
        {
            Some(path) => {
                let text = fs::read_to_string(&path).about(&path)?;
                words.extend(shlex::split(&text).ok_or("has an open quote").about(&path)?);
            }
            None => words.push(argument.clone()),
        }
    }
    Ok(words)
}

/// A compiler's arguments, by what they are for.
#[derive(Default)]
struct Words<'a> {
    /// Those that bear on the code.
    flags: Vec<String>,
    sources: Vec<&'a str>,
    /// The value of `-x`.
    language: Option<&'a str>,
}

impl<'a> Words<'a> {
    fn sort(arguments: &'a [String]) -> Words<'a> {
        let (mut words, mut rest) = (Words::default(), arguments.iter().map(String::as_str));
        while let Some(word) = rest.next() {
            if OUTPUTS.contains(&word) {
                rest.next();
            } else if WITH_VALUE.contains(&word) {
                words.flags.extend([word].into_iter().chain(rest.next()).map(Into::into));
            } else if let Some(joined) = word.strip_prefix("-x") {
                let language = if joined.is_empty() { rest.next() } else { Some(joined) };
                words.language = language.filter(|&it| it != "none").or(words.language);
            } else if !word.starts_with('-') && is_cpp(word.as_ref()).is_some() {
                words.sources.push(word);
            } else if !["-c", "-S", "--"].contains(&word)
                && !OUTPUTS.iter().chain(&DROPPED).any(|start| word.starts_with(start))
            {
                words.flags.push(word.into());
            }
        }
        words
    }
}

/// Whether a file is C++ or C by its name, if it is either.
fn is_cpp(file: &Path) -> Option<bool> {
    match extension(file) {
        "c" => Some(false),
        "C" | "c++" | "cc" | "cp" | "cpp" | "cxx" => Some(true),
        _ => None,
    }
}

impl TranslationUnit {
    /// `None` for another language.
    fn new(entry: Entry) -> Result<Option<TranslationUnit>> {
        let file = entry.source();
        let arguments = entry.arguments.or_else(|| shlex::split(&entry.command?));
        let arguments =
            arguments.ok_or("has no `arguments`, and no well-quoted `command`").about(&file)?;
        let mut arguments = expand(&arguments, &entry.directory)?;
        arguments.retain(|it| Path::new(it) != entry.file);
        // The compiler may take several words, as in `ccache gcc` and `ralab cc`.
        let is_compiler = |it: &&String| !it.starts_with('-') && is_cpp(it.as_ref()).is_none();
        let (compiler, rest) = arguments.split_at(arguments.iter().take_while(is_compiler).count());
        let names = compiler.iter().filter_map(|it| Path::new(it).file_name()?.to_str());
        let words = Words::sort(rest);
        let is_cpp = match (words.language, is_cpp(&file)) {
            (Some("c"), _) => false,
            (Some("c++"), _) => true,
            (None, Some(is_cpp)) => is_cpp || names.clone().any(|name| name.contains("++")),
            _ => return Ok(None),
        };
        let triple =
            names.filter_map(|name| name.rsplit_once('-')).find(|it| it.0.contains("-linux"));
        let target = triple.and_then(|it| Target::builtin(it.0).ok());
        let (name, directory, flags) = (String::new(), entry.directory, words.flags);
        Ok(Some(TranslationUnit { name, file, directory, flags, is_cpp, target }))
    }

    fn identity(&self) -> impl Ord + '_ {
        (&self.file, &self.flags, &self.directory, self.is_cpp, self.target.map(Target::name))
    }

    /// Compiles it to MIR, with the flags of `options` after its own. Returns its path in the cache.
    pub fn import(&self, options: &Import) -> Result<PathBuf> {
        options.to_mir(&[self.to_ir(options)?])
    }

    fn to_ir(&self, options: &Import) -> Result<PathBuf> {
        if !self.file.is_file() {
            let cause = "is in the project's commands but not on disk; build the project first";
            return Err(LlvmError::Input(format!("{}: {cause}", self.file.display())));
        }
        let mut options = options.clone();
        (options.folder, options.target) =
            (Some(self.directory.clone()), options.target.or(self.target));
        // Warnings are the build's business, and under `-Werror` another compiler's would be fatal.
        let quiet = ["-w", "-Qunused-arguments"].map(String::from);
        options.flags.splice(0..0, self.flags.iter().cloned().chain(quiet));
        options.compile(
            if self.is_cpp { "cpp" } else { "c" },
            &self.file,
            "",
            &["-S", "-emit-llvm"],
            "ll",
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(database: &str) -> Result<Project> {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(DATABASE), database).unwrap();
        Project::read(folder.path())
    }

    #[test]
    fn each_way_to_compile_a_file_is_one_unit() {
        let project = read(
            r#"[
            {"directory": "/p", "file": "lib/a.c", "arguments": ["cc", "-c", "lib/a.c", "-o", "a.o"]},
            {"directory": "/p", "file": "/p/lib/a.c", "command": "cc -oother.o -MD -MF a.d -c lib/a.c"},
            {"directory": "/p", "file": "lib/a.c", "command": "cc -fPIC '-DNAME=\"a b\"' -flto lib/a.c"},
            {"directory": "/p", "file": "b.c", "command": "ccache riscv64-linux-gnu-g++ -include c.c b.c"},
            {"directory": "/p", "file": "start.S", "command": "cc -c start.S"}]"#,
        );
        let Project { units, skipped } = project.unwrap();
        let summary = |it: &TranslationUnit| {
            format!("{} {:?} {} {:?}", it.name, it.flags, it.is_cpp, it.target.map(Target::name))
        };
        let expected = [
            r#"b.c ["-include", "c.c"] true Some("riscv64")"#,
            "lib/a.c [] false None",
            r#"lib/a.c~2 ["-fPIC", "-DNAME=\"a b\""] false None"#,
        ];
        assert_eq!(units.iter().map(summary).collect::<Vec<_>>(), expected);
        assert_eq!(skipped, [Path::new("/p/start.S")]);
    }

    #[test]
    fn mistakes_are_named() {
        let error = |database| read(database).unwrap_err().to_string();
        assert!(error("[\n{}]").contains("line 2"));
        assert!(error("[]").contains("no command for C"));
        assert!(error(r#"[{"directory": "/", "file": "a.c", "command": "cc '"}]"#).contains("a.c"));
    }

    #[test]
    fn recorded_commands_are_read_back_without_the_probes() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name).to_str().unwrap().to_owned();
        let (log, [a, b, gone]) =
            (folder.path().join("log"), ["a.c", "b.cpp", "conftest.c"].map(path));
        [&a, &b].iter().for_each(|source| fs::write(source, "").unwrap());
        for arguments in
            [["-O1", &a, &b], ["-O1", "-c", &a], ["-c", "-O2", &gone], ["-O3", "-E", &a]]
        {
            let command: Vec<_> = ["cc"].iter().chain(&arguments).map(OsString::from).collect();
            record_command(&log, &command).unwrap();
        }
        assert!(Project::is_at(&log));
        let units = Project::read(&log).unwrap().units;
        assert_eq!(units.iter().map(|it| &it.name).collect::<Vec<_>>(), ["a.c", "b.cpp"]);
    }
}
