//! Programs that are built on demand. `datasets/real/README.md` is the manual of the format.

use std::fs;
use std::path::{Path, PathBuf};

use ralab_target::Target;
use serde::Deserialize;

use crate::cache::Key;
use crate::error::{About, Result};
use crate::execute::Workload;
use crate::import::{Import, extension, import};
use crate::package::Package;
use crate::platform::Platform;
use crate::tools;

/// The version of the format that this build reads.
const FORMAT: u32 = 1;

/// Where a program's sources come from, how to compile them, and how to run the result.
#[derive(Clone, Debug)]
pub struct Manifest {
    /// The folder that the manifest is in.
    folder: PathBuf,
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
}

impl Manifest {
    /// Reads a manifest. Nothing is fetched yet.
    pub fn read(path: &Path) -> Result<Manifest> {
        let file: File = toml::from_str(&fs::read_to_string(path).about(path)?).about(path)?;
        file.check().about(path)?;
        let folder = std::path::absolute(path).about(path)?.with_file_name("");
        Ok(Manifest { folder, file })
    }

    /// The names of the targets that the program is for.
    pub fn targets(&self) -> &[String] {
        &self.file.targets
    }

    /// Whether it has a driver, so that it can be run.
    pub fn has_driver(&self) -> bool {
        self.file.driver.is_some()
    }

    /// Builds the program's MIR, with the flags of `options` after its own. Returns its path in
    /// the cache.
    pub fn import(&self, options: &Import) -> Result<PathBuf> {
        let mut options = Import { folder: Some(self.source_folder()?), ..options.clone() };
        options.flags.splice(0..0, self.file.flags.iter().cloned());
        let sources = &self.file.sources;
        let last = sources.last().expect("a manifest has sources");
        let ir = match &self.file.package {
            Some(package) if extension(last) == "rs" => compile_rust(last, package, &options)?,
            _ if self.file.amalgamate => {
                let text: String =
                    sources.iter().map(|it| format!("#include \"{}\"\n", it.display())).collect();
                options.compile(
                    extension(last),
                    Path::new("-"),
                    &text,
                    &["-S", "-emit-llvm"],
                    "ll",
                )?
            }
            _ => return import(sources, &options),
        };
        options.to_mir(&[ir])
    }

    /// The way to run the program.
    pub fn workload(&self) -> Result<Workload> {
        let mut workload = Workload::new(self.file.driver.as_ref().map(|it| self.folder.join(it)));
        workload.flags.push(format!("-I{}", self.source_folder()?.display()));
        workload.input = self.file.input.as_ref().map(|input| self.folder.join(input));
        Ok(workload)
    }

    fn source_folder(&self) -> Result<PathBuf> {
        self.file.package.as_ref().map_or(Ok(self.folder.clone()), Package::fetch)
    }
}

impl File {
    fn check(&self) -> std::result::Result<(), String> {
        let is_unknown = |name: &&String| Target::builtin_names().all(|known| known != *name);
        let has_rust = self.sources.iter().any(|source| extension(source) == "rs");
        if self.format != FORMAT {
            Err(format!("has format {}, and this ralab reads format {FORMAT}", self.format))
        } else if let Some(name) = self.targets.iter().find(is_unknown) {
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
    let rustc = tools::other("rustc", "rustup")?;
    let platform = options.target.map_or(Ok(Platform::host()), Platform::of)?;
    let triple =
        platform.triple.replacen("-linux", "-unknown-linux", 1).replace("riscv64", "riscv64gc");
    let mut command = rustc.command();
    command.current_dir(options.folder.as_ref().expect("a package has a folder"));
    command.args(["--crate-type=lib", "--emit=llvm-ir=-", "-Copt-level=2", "-Ccodegen-units=1"]);
    command.args(["--cap-lints=allow", "--target", &triple]).args(&options.flags).arg(root);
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
        assert!(error(&good.replace("= 1", "= 2")).contains("format 2"));
        assert!(error(&good.replace("x86-64", "z80")).contains("`z80`"));
        assert!(error(&good.replace("'a.c'", "")).contains("one source"));
        assert!(error(&good.replace("a.c", "lib.rs")).contains("Rust"));
        assert!(error(&format!("{good}drivr = 'a.c'")).contains("line 4"));
        let package = "package = { name = '../up', version = '1', checksum = '' }";
        assert!(error(&format!("{good}{package}")).contains("not that of a crate"));
    }
}
