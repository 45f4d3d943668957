//! Builds programs of the benchmark suite under `--validate`, beside clang, and prints a table.
//!
//!     validate-suite RALAB OUT MANIFEST...
//!
//! Each is built for the three CPUs at `-O2` and `-O3`. A build that `OUT` has a record of is not
//! made again. The two compilers run at once, so under `taskset` the host's noise hits both alike.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use ralab_hunt::Fallible;
use ralab_llvm::{Compiler, Manifest};
use ralab_pipeline::Status;
use ralab_target::Target;
use serde::{Deserialize, Serialize};

const CPUS: [&str; 3] = ["x86-64", "aarch64", "riscv64"];

/// Runs its arguments, and adds their user and system time to the file `$0`.
const TIMED: &str = r#"TIMEFORMAT="%U %S"; { time "$@" 2>&3; } 3>&2 2>>"$0""#;

/// What one build has shown.
#[derive(Serialize, Deserialize)]
struct Record {
    functions: usize,
    /// For each function that is not right in every pass, the first such pass and the reason.
    undecided: BTreeMap<String, String>,
    equal_objects: bool,
    /// The CPU time of clang's build, and of the validated one.
    seconds: [f64; 2],
}

fn main() -> Fallible<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [ralab, out, manifests @ ..] = &arguments[..] else {
        return Err("usage: validate-suite RALAB OUT MANIFEST...".into());
    };
    rayon::ThreadPoolBuilder::new().num_threads(2).build_global()?;
    fs::create_dir_all(out)?;
    let ralab = std::path::absolute(ralab)?;
    // The plug-in is built now, and not while the clock runs.
    std::process::Command::new(&ralab).arg("plugin").output()?;
    println!("| Build | Functions | Undecided | Equal objects | Clang's time | Time over that |");
    println!("|---|---|---|---|---|---|");
    let mut failed = Vec::new();
    for path in manifests.iter().map(Path::new) {
        let manifest = Manifest::read(path)?;
        let Some(benchmark) = manifest.benchmark() else { continue };
        let cpus = CPUS.iter().filter(|&cpu| benchmark.targets.iter().any(|it| it == cpu));
        for (cpu, level) in cpus.flat_map(|cpu| ["-O2", "-O3"].map(|level| (cpu, level))) {
            let name = format!("{}-{cpu}{level}", path.file_stem().unwrap_or_default().display());
            let kept = Path::new(out).join(format!("{name}.json"));
            if !kept.exists() {
                // A wrong verdict fails the build. That leaves no record, so it is tried again.
                let Ok(record) = build(&ralab, &manifest, cpu, level)
                    .inspect_err(|error| eprintln!("{name}: {error}"))
                else {
                    failed.push(name);
                    continue;
                };
                ralab_experiment::write_atomically(&kept, &serde_json::to_vec_pretty(&record)?)?;
            }
            let Record { functions, undecided, equal_objects, seconds: [theirs, ours] } =
                serde_json::from_slice(&fs::read(&kept)?)?;
            let (undecided, ratio) = (undecided.len(), ours / theirs);
            println!(
                "| {name} | {functions} | {undecided} | {equal_objects} | {theirs:.1} s | {ratio:.2} |"
            );
        }
    }
    if !failed.is_empty() {
        return Err(format!("these builds failed: {}", failed.join(", ")).into());
    }
    Ok(())
}

fn build(ralab: &Path, manifest: &Manifest, cpu: &str, level: &str) -> Fallible<Record> {
    let scratch = tempfile::tempdir()?;
    let log = scratch.path().join("log");
    let side = |name: &str, command: &[OsString]| -> Fallible<(Vec<Vec<u8>>, f64)> {
        let (folder, times) =
            (scratch.path().join(name), scratch.path().join(format!("{name}.txt")));
        let timed = ["bash".into(), "-c".into(), TIMED.into(), times.clone().into()];
        let mut compiler = Compiler::new([&timed, command].concat());
        compiler.target = Some(Target::builtin(cpu)?);
        compiler.flags.push(level.into());
        compiler.environment.push(("RALAB_FLAGS".into(), "--validate".into()));
        compiler.environment.push(("RALAB_LOG".into(), log.clone().into()));
        let objects = manifest.compile(&compiler, &folder)?;
        let times = fs::read_to_string(times)?;
        let seconds = times.split_whitespace().map(str::parse::<f64>).sum::<Result<_, _>>()?;
        Ok((objects.all().map(fs::read).collect::<Result<_, _>>()?, seconds))
    };
    let (theirs, ours) = rayon::join(
        || side("clang", &[ralab_llvm::path_of("clang")?.into()]),
        || side("ralab", &[ralab.into(), "cc".into()]),
    );
    let (theirs, ours) = (theirs?, ours?);
    let (mut functions, mut undecided) = (BTreeSet::new(), BTreeMap::new());
    for line in ralab_plugin::PassLine::read_folder(&log)? {
        let name = format!("{}: {}", line.file, line.function);
        if line.status != Status::Ok {
            undecided.entry(name.clone()).or_insert(format!("{}: {}", line.pass, line.detail));
        }
        functions.insert(name);
    }
    let (equal_objects, seconds) = (theirs.0 == ours.0, [theirs.1, ours.1]);
    Ok(Record { functions: functions.len(), undecided, equal_objects, seconds })
}
