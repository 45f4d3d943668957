//! Programs that are built on demand. `datasets/real/README.md` is the manual of the format.

use std::fs;
use std::path::{Path, PathBuf};

use ralab_target::Target;
use serde::Deserialize;

use crate::benchmark::Benchmark;
use crate::cache::Key;
use crate::error::{About, Result};
use crate::execute::Workload;
use crate::import::{Import, extension, import};
use crate::package::Package;
use crate::platform::Platform;
use crate::tools;

/// The latest version of the format. Version 2 added `[benchmark]` and patterns among the sources.
const FORMAT: u32 = 2;

/// Where a program's sources come from, how to compile them, and how to run the result.
#[derive(Clone, Debug)]
pub struct Manifest {
    /// Absolute.
    pub(crate) path: PathBuf,
    file: File,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: u32,
    targets: Vec<String>,
    package: Option<Package>,
    sources: Vec<PathBuf>,
    #[serde(default)]
    amalgamate: bool,
    #[serde(default)]
    flags: Vec<String>,
    driver: Option<PathBuf>,
    input: Option<PathBuf>,
    benchmark: Option<Benchmark>,
}

impl Manifest {
    /// Reads a manifest. Nothing is fetched yet.
    pub fn read(path: &Path) -> Result<Manifest> {
        let mut file: File = toml::from_str(&fs::read_to_string(path).about(path)?).about(path)?;
        if let Some(benchmark) = &mut file.benchmark {
            benchmark.driver = benchmark.driver.take().or_else(|| file.driver.clone());
            if benchmark.targets.is_empty() {
                benchmark.targets = file.targets.clone();
            }
        }
        file.check().about(path)?;
        let path = std::path::absolute(path).about(path)?;
        let own = file.benchmark.iter_mut().map(|it| &mut it.driver);
        for beside in own.chain([&mut file.driver, &mut file.input]).flatten() {
            *beside = path.with_file_name("").join(&beside);
        }
        Ok(Manifest { path, file })
    }

    /// Its entry in the benchmark suite, if it has one.
    pub fn benchmark(&self) -> Option<&Benchmark> {
        self.file.benchmark.as_ref()
    }

    /// The file that the program needs as its standard input.
    pub fn input(&self) -> Option<&Path> {
        self.file.input.as_deref()
    }

    /// The names of the targets that the program is for.
    pub fn targets(&self) -> &[String] {
        &self.file.targets
    }

    /// The file with `main` for a build from source, if it can be run.
    pub(crate) fn program_driver(&self) -> Option<&Path> {
        self.benchmark().map_or(&self.file.driver, |it| &it.driver).as_deref()
    }

    /// Whether it can be built from source for a target, and run.
    pub fn runs_on(&self, target: &str) -> bool {
        let targets = self.benchmark().map_or(&self.file.targets, |it| &it.targets);
        self.program_driver().is_some() && targets.iter().any(|it| it == target)
    }

    /// Builds the program's MIR, with the flags of `options` after its own. Returns its path in
    /// the cache.
    pub fn import(&self, options: &Import) -> Result<PathBuf> {
        let root = self.source_folder()?;
        let sources = self.sources(&root)?;
        let mut options = Import { folder: Some(root), ..options.clone() };
        options.flags.splice(0..0, self.file.flags.iter().cloned());
        let last = sources.last().expect("a manifest has sources");
        let ir = match (&self.file.package, self.amalgamation(&sources)) {
            (Some(package), _) if extension(last) == "rs" => compile_rust(last, package, &options)?,
            (_, Some(text)) => {
                let action = ["-S", "-emit-llvm"];
                options.compile(extension(last), Path::new("-"), &text, &action, "ll")?
            }
            _ => return import(&sources, &options),
        };
        options.to_mir(&[ir])
    }

    /// The way to run the program.
    pub fn workload(&self) -> Result<Workload> {
        let (mut workload, root) = (Workload::new(self.file.driver.clone()), self.source_folder()?);
        let included = self.file.flags.iter().filter_map(|flag| flag.strip_prefix("-I"));
        let folders = [root.clone()].into_iter().chain(included.map(|it| root.join(it)));
        workload.flags.extend(folders.map(|folder| format!("-I{}", folder.display())));
        workload.input = self.file.input.clone();
        Ok(workload)
    }

    pub(crate) fn flags(&self) -> &[String] {
        &self.file.flags
    }

    pub(crate) fn package(&self) -> Option<&Package> {
        self.file.package.as_ref()
    }

    pub(crate) fn source_folder(&self) -> Result<PathBuf> {
        self.file.package.as_ref().map_or(Ok(self.path.with_file_name("")), Package::fetch)
    }

    /// The sources' paths from `root`. The matches of a pattern are in alphabetical order.
    pub(crate) fn sources(&self, root: &Path) -> Result<Vec<PathBuf>> {
        let mut sources = Vec::new();
        for source in &self.file.sources {
            let text = source.to_string_lossy();
            if self.file.format == 1 || !text.contains('*') {
                sources.push(source.clone());
                continue;
            }
            let pattern = Path::new(&glob::Pattern::escape(&root.to_string_lossy())).join(source);
            let known = sources.len();
            for path in glob::glob(&pattern.to_string_lossy()).about(&self.path)? {
                let path = path.about(&self.path)?;
                sources.push(path.strip_prefix(root).unwrap_or(&path).to_owned());
            }
            if sources.len() == known {
                return Err(format!("no source matches `{text}`")).about(&self.path);
            }
        }
        Ok(sources)
    }

    /// The text of a file that includes all the sources, if they are to be compiled as one.
    pub(crate) fn amalgamation(&self, sources: &[PathBuf]) -> Option<String> {
        let lines = sources.iter().map(|it| format!("#include \"{}\"\n", it.display()));
        self.file.amalgamate.then(|| lines.collect())
    }
}

impl File {
    fn check(&self) -> std::result::Result<(), String> {
        let is_unknown = |name: &&String| Target::builtin_names().all(|known| known != *name);
        let has_rust = self.sources.iter().any(|source| extension(source) == "rs");
        let mut targets =
            self.targets.iter().chain(self.benchmark.iter().flat_map(|it| &it.targets));
        let driver = self.benchmark.as_ref().map(|it| it.driver.as_deref());
        if !(1..=FORMAT).contains(&self.format) {
            Err(format!("has format {}, and this ralab reads formats 1 to {FORMAT}", self.format))
        } else if self.format == 1 && self.benchmark.is_some() {
            Err("`[benchmark]` needs `format = 2`".into())
        } else if driver.is_some_and(|it| it.is_none_or(|it| (extension(it) == "rs") != has_rust)) {
            Err("a benchmark needs a `driver`, which is in Rust if and only if the sources are"
                .into())
        } else if let Some(name) = targets.find(is_unknown) {
            let names = Target::builtin_names().collect::<Vec<_>>().join(", ");
            Err(format!("names the target `{name}`; choose from {names}"))
        } else if self.targets.is_empty() || self.sources.is_empty() {
            Err("needs at least one target and one source".into())
        } else if has_rust && (self.sources.len() > 1 || self.package.is_none()) {
            Err("Rust code must be the one root file of a package".into())
        } else if self.package.as_ref().is_some_and(|package| !package.is_well_named()) {
            Err("the package's name or version is not that of a crate".into())
        } else {
            Ok(())
        }
    }
}

/// The IR of a crate that has no dependencies.
fn compile_rust(root: &Path, package: &Package, options: &Import) -> Result<PathBuf> {
    let (rustc, mut command) =
        options.target.map_or(Ok(Platform::host()), Platform::of)?.rustc()?;
    command.current_dir(options.folder.as_ref().expect("a package has a folder"));
    command.args(["--crate-type=lib", "--emit=llvm-ir=-"]).args(&options.flags).arg(root);
    let key = Key::of(&rustc, &command).and(&package.checksum);
    key.entry("ll", || tools::run(&mut command, b""))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(text: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("bad.toml");
        fs::write(&path, text).unwrap();
        let message = Manifest::read(&path).unwrap_err().to_string();
        assert!(message.contains("bad.toml"), "{message}");
        message
    }

    #[test]
    fn mistakes_are_named() {
        let good = "format = 1\ntargets = ['x86-64']\nsources = ['a.c']\n";
        assert!(error(&good.replace("= 1", "= 3")).contains("format 3"));
        let benchmark = format!("{good}benchmark = {{ kind = 'codec', rounds = 1 }}");
        assert!(error(&benchmark).contains("needs `format = 2`"));
        assert!(error(&benchmark.replacen("= 1", "= 2", 1)).contains("needs a `driver`"));
        assert!(error(&good.replace("x86-64", "z80")).contains("`z80`"));
        assert!(error(&good.replace("'a.c'", "")).contains("one source"));
        assert!(error(&good.replace("a.c", "lib.rs")).contains("Rust"));
        assert!(error(&format!("{good}drivr = 'a.c'")).contains("line 4"));
        let package = "package = { name = '../up', version = '1', checksum = '' }";
        assert!(error(&format!("{good}{package}")).contains("not that of a crate"));
    }
}
