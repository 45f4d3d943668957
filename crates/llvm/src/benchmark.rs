//! A manifest's program, built straight from its source by any compiler like clang.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ralab_target::Target;
use rayon::prelude::*;
use serde::Deserialize;

use crate::cache::Key;
use crate::error::{About, LlvmError, Result};
use crate::import::extension;
use crate::manifest::Manifest;
use crate::platform::Platform;
use crate::tools::{self, Tool};

/// A program's entry in the benchmark suite.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Benchmark {
    /// What sort of program it is, such as `interpreter` or `codec`.
    pub kind: String,
    /// Whether nothing may be tuned on it, so that it is to be reported apart.
    #[serde(default)]
    pub held_out: bool,
    /// The argument under which it runs for about half a second. It does its work that many times.
    pub rounds: u32,
    /// The targets that it builds for.
    #[serde(default)]
    pub targets: Vec<String>,
    pub(crate) driver: Option<PathBuf>,
}

/// A command that takes clang's arguments.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiler {
    /// The program and its first arguments, such as `ralab cc`. It is given C++ and bitcode too.
    pub command: Vec<OsString>,
    /// The target, if not this machine.
    pub target: Option<&'static Target>,
    /// Flags for compiling and linking, after `-O2` and the manifest's own.
    pub flags: Vec<String>,
    /// Additions to its environment.
    pub environment: Vec<(OsString, OsString)>,
}

/// A compiled program.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Objects {
    /// An object for each source, or one for an amalgamation.
    pub sources: Vec<PathBuf>,
    /// The driver's object, unless a source has `main`.
    pub driver: Option<PathBuf>,
    compiler: Compiler,
    /// What the language needs at the end of the linker's arguments.
    runtime: Vec<OsString>,
}

impl Compiler {
    /// A command with no flags, for this machine.
    pub fn new(command: impl IntoIterator<Item = impl Into<OsString>>) -> Compiler {
        let command = command.into_iter().map(Into::into).collect();
        Compiler { command, target: None, flags: Vec::new(), environment: Vec::new() }
    }

    /// Compiles a file with `main`, whose path starts at `root`, into the absolute `folder`.
    pub fn compile(&self, root: &Path, source: &Path, folder: &Path) -> Result<Objects> {
        self.compile_units(vec![Unit::of(Path::new(".").join(source))], root, &[], folder)
    }

    fn compile_units(
        &self,
        units: Vec<Unit>,
        root: &Path,
        flags: &[String],
        folder: &Path,
    ) -> Result<Objects> {
        let has_cpp = units.iter().any(|unit| unit.language == "c++");
        let runtime =
            has_cpp.then(|| "-lstdc++".into()).into_iter().chain(["-lm".into()]).collect();
        let compile = |(number, unit): (usize, Unit)| {
            let stem = unit.source.file_stem().unwrap_or_default().display();
            let object = folder.join(format!("{number}-{stem}.o"));
            let mut command = self.start()?;
            command.current_dir(root).args(flags).args(&self.flags).args(["-c", "-o"]);
            command.arg(&object).args(["-x", unit.language]).arg(&unit.source);
            tools::run(&mut command, unit.text.as_bytes()).map(|_| object)
        };
        let objects = units.into_par_iter().enumerate().with_max_len(1).map(compile);
        Ok(Objects {
            sources: objects.collect::<Result<_>>()?,
            driver: None,
            compiler: self.clone(),
            runtime,
        })
    }

    fn platform(&self) -> Result<&'static Platform> {
        self.target.map_or(Ok(Platform::host()), Platform::of)
    }

    fn start(&self) -> Result<Command> {
        let [program, arguments @ ..] = &self.command[..] else {
            return Err(LlvmError::Input("the compiler's command is empty".into()));
        };
        // It will run in another folder.
        let program =
            tools::locate(program.as_ref()).ok_or("no such program").about(program.as_ref())?;
        let mut command = Command::new(program);
        command.args(arguments).envs(self.environment.iter().cloned());
        self.platform()?.set_up_clang(&mut command);
        Ok(command)
    }
}

/// One run of the compiler.
struct Unit {
    source: PathBuf,
    language: &'static str,
    /// The source's text, if it is `-`.
    text: String,
}

impl Unit {
    fn of(source: PathBuf) -> Unit {
        let language = match extension(&source) {
            "c" => "c",
            "ll" | "bc" => "ir",
            _ => "c++",
        };
        Unit { source, language, text: String::new() }
    }
}

impl Manifest {
    /// Compiles the program into `folder`, on rayon's threads. Nothing that the compiler makes is
    /// cached. It runs in the folder of the sources, so paths in its flags must be absolute.
    pub fn compile(&self, compiler: &Compiler, folder: &Path) -> Result<Objects> {
        let driver = self.program_driver().ok_or("has no `driver`").about(&self.path)?;
        let (root, folder) = (self.source_folder()?, std::path::absolute(folder).about(folder)?);
        fs::create_dir_all(&folder).about(&folder)?;
        let sources = self.sources(&root)?;
        let (mut flags, mut runtime) = (self.flags().to_vec(), Vec::<OsString>::new());
        let units: Vec<_> = if extension(driver) == "rs" {
            let rust = Rust { manifest: self, root: &root, source: &sources[0], driver, compiler };
            flags = vec!["-Wno-override-module".to_owned()];
            runtime.extend([rust.runtime()?.into(), "-lpthread".into(), "-ldl".into()]);
            rust.bitcode()?.map(Unit::of).into()
        } else {
            flags.push("-I.".to_owned());
            let mut units: Vec<_> =
                sources.iter().map(|it| Unit::of(Path::new(".").join(it))).collect();
            if let Some(text) = self.amalgamation(&sources) {
                let language = units[units.len() - 1].language;
                units = vec![Unit { source: "-".into(), language, text }];
            }
            units.push(Unit::of(driver.to_owned()));
            units
        };
        let mut objects = compiler.compile_units(units, &root, &flags, &folder)?;
        objects.driver = objects.sources.pop();
        objects.runtime.splice(0..0, runtime);
        Ok(objects)
    }
}

/// Makes a profile for `-fprofile-use` of the folder that `-fprofile-generate` has filled.
pub fn merge_profile(raw: &Path, profile: &Path) -> Result<()> {
    let mut command = Tool::find("llvm-profdata")?.command();
    tools::run(command.arg("merge").arg(raw).arg("-o").arg(profile), b"").map(drop)
}

impl Objects {
    /// The sources' objects and the driver's.
    pub fn all(&self) -> impl Iterator<Item = &Path> {
        self.sources.iter().chain(&self.driver).map(PathBuf::as_path)
    }

    /// Links a static program with lld, through the compiler that made the objects. `flags` are
    /// that compiler's, such as `-Wl,--shuffle-sections=*=7`.
    pub fn link(&self, flags: &[String], program: &Path) -> Result<()> {
        let mut command = self.compiler.start()?;
        command.arg(format!("--ld-path={}", Tool::find("ld.lld")?.path.display())).arg("-static");
        command
            .arg("-Qunused-arguments")
            .args(&self.compiler.flags)
            .args(flags)
            .arg("-o")
            .arg(program);
        command.args(self.all()).args(&self.runtime);
        tools::run(&mut command, b"").map(drop)
    }
}

/// A crate and its driver, which stable rustc takes as far as bitcode.
struct Rust<'a> {
    manifest: &'a Manifest,
    root: &'a Path,
    source: &'a Path,
    driver: &'a Path,
    compiler: &'a Compiler,
}

impl Rust<'_> {
    fn rustc(&self) -> Result<(Tool, Command)> {
        let (tool, mut command) = self.compiler.platform()?.rustc()?;
        command.current_dir(self.root);
        Ok((tool, command))
    }

    /// The crate's bitcode and the driver's.
    fn bitcode(&self) -> Result<[PathBuf; 2]> {
        let package = self.manifest.package().expect("Rust code is that of a package");
        let name = package.name.replace('-', "_");
        let ((rustc, mut library), (_, mut driver)) = (self.rustc()?, self.rustc()?);
        library.args(["--crate-type=lib", "--emit=link,llvm-bc", "--crate-name", &name]);
        library.args(self.manifest.flags()).arg(self.source);
        driver.args(["--edition=2021", "--emit=llvm-bc", "--crate-name=driver", "--extern", &name]);
        driver.arg(self.driver);
        let key = Key::of(&rustc, &library)
            .and(Key::of(&rustc, &driver).to_string())
            .and(&package.checksum);

        // The driver needs the crate's metadata, so either entry takes both runs.
        let scratch = tempfile::tempdir().about(&std::env::temp_dir())?;
        let outcome = OnceCell::new();
        let mut build = || {
            tools::run(library.arg("--out-dir").arg(scratch.path()), b"")?;
            tools::run(
                driver.arg("--out-dir").arg(scratch.path()).arg("-L").arg(scratch.path()),
                b"",
            )
        };
        let mut entry = |name: &str| {
            key.entry(&format!("{name}.bc"), || {
                outcome.get_or_init(&mut build).clone()?;
                let path = scratch.path().join(name).with_extension("bc");
                fs::read(&path).about(&path)
            })
        };
        Ok([entry(&name)?, entry("driver")?])
    }

    /// The standard library and the allocator's entry points: the static library of an empty crate.
    fn runtime(&self) -> Result<PathBuf> {
        let (rustc, mut command) = self.compiler.platform()?.rustc()?;
        command.args(["--crate-type=staticlib", "--crate-name=runtime", "-"]);
        Key::of(&rustc, &command).entry("a", || {
            let scratch = tempfile::tempdir().about(&std::env::temp_dir())?;
            let path = scratch.path().join("runtime.a");
            tools::run(command.arg("-o").arg(&path), b"")?;
            fs::read(&path).about(&path)
        })
    }
}
