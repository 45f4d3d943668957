//! What a campaign tries. A batch follows from its number, so any shard can make it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;
use ralab_generate::{Shape, generate};
use ralab_mir::{Function, Inst, Module};
use ralab_target::Target;
use serde::{Deserialize, Serialize};

use crate::finding::is_identity_copy;
use crate::{Fallible, process};

/// Where functions come from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    /// Our generator, as MIR.
    Generated,
    /// `llvm-stress`, as IR.
    Stress,
    /// Csmith, as C that clang optimises.
    Csmith,
    /// A file of IR, bitcode or MIR, which has its own target.
    File(PathBuf),
}

/// How many of our functions make a batch, and how many of `llvm-stress`'s.
const GENERATED: u64 = 50;
const STRESSED: u64 = 8;

/// Each target with its triple, and the subtargets to choose from.
const MACHINES: [(&str, &str, &[&str]); 5] = [
    ("aarch64", "aarch64-linux-gnu", &["-mattr=+neon,+sve2"]),
    ("riscv64", "riscv64-linux-gnu", &["-mattr=+m,+a,+f,+d,+c,+v"]),
    ("armv7", "armv7a-linux-gnueabihf", &["-mattr=+neon"]),
    ("x86-64", "x86_64-linux-gnu", &["-mcpu=x86-64", "-mcpu=x86-64-v3", "-mcpu=x86-64-v4"]),
    ("amdgcn", "amdgcn-amd-amdhsa", &["-mcpu=gfx900"]),
];

/// The starts of the names of register classes that our functions for llc must not have. X87 code
/// must keep to rules of its own, RISC-V with float registers keeps no floats in the others, and
/// ralab takes a predicate's counter for only a part of it.
const UNFIT_CLASSES: [&str; 4] = ["rfp", "gprf", "pnr", "ppr2"];

/// Flags that must not change what a program does, each with how often in a hundred it is given.
const VARIATIONS: [(&str, u32); 9] = [
    ("-enable-subreg-liveness=true", 50),
    ("-regalloc=basic", 25),
    ("-enable-misched=false", 25),
    ("-O3", 25),
    ("-split-spill-mode=size", 15),
    ("-join-splitedges=true", 10),
    ("-join-globalcopies=false", 10),
    ("-early-live-intervals", 10),
    ("-enable-spill-copy-elim=true", 10),
];

pub(crate) struct Batch {
    pub number: u64,
    pub source: Source,
    pub target: &'static Target,
    rng: Rng,
}

impl Source {
    /// The names of the targets that llc is hunted on, unless others are named.
    pub fn targets() -> impl Iterator<Item = &'static str> {
        MACHINES.iter().map(|machine| machine.0)
    }
}

impl Batch {
    pub fn new(number: u64, sources: &[Source], targets: &[&'static Target]) -> Batch {
        let mut rng = Rng::with_seed(number);
        // Drawn, not taken in turn, so that no shard gets only some of them.
        let target = targets[rng.usize(..targets.len())];
        // Csmith's programs need a C library, and `llvm-stress` knows no address spaces.
        let is_gpu = target.banks().any(|(_, bank)| bank.sets_occupancy);
        let source = match &sources[rng.usize(..sources.len())] {
            Source::Csmith | Source::Stress if is_gpu => Source::Generated,
            other => other.clone(),
        };
        Batch { number, source, target, rng }
    }

    /// Our random functions. Half the batches are in SSA.
    pub fn generated(&mut self, for_llc: bool) -> Module {
        let mut shape = Shape::default();
        (shape.ssa, shape.for_llc) = (self.rng.bool(), for_llc);
        // Llc removes such blocks just before the passes that we start at.
        shape.unreachable = !for_llc;
        shape.undefined = self.rng.u32(..4) != 0;
        shape.variables = self.rng.usize(4..=24);
        // Faults that are easy to meet would hide the others, so most batches lack what they need.
        shape.unsplittable = !for_llc || self.rng.u32(..3) == 0;
        let keeps_identity_copies = !for_llc || self.rng.u32(..8) == 0;
        let seeds = (0..GENERATED).map(|at| self.number * GENERATED + at);
        let is_fit = |function: &Function| {
            let mut names = function.vregs.values().map(|it| self.target.class_name(it.class));
            !for_llc || names.all(|name| UNFIT_CLASSES.iter().all(|it| !name.starts_with(it)))
        };
        let mut functions: Vec<_> =
            seeds.map(|seed| generate(self.target, seed, &shape)).filter(is_fit).collect();
        for Function { blocks, insts, .. } in &mut functions {
            let stays = |&inst: &Inst| keeps_identity_copies || !is_identity_copy(&insts[inst]);
            blocks.values_mut().for_each(|block| block.insts.retain(stays));
        }
        Module { target: self.target, ir: "".into(), functions }
    }

    /// The flags that choose the machine, and those that are varied.
    pub fn flags(&mut self) -> Fallible<[Vec<String>; 2]> {
        let mut machine = Vec::new();
        if !matches!(self.source, Source::File(_)) {
            let (triple, subtargets) = self.machine()?;
            machine.push(format!("-mtriple={triple}"));
            machine.push(subtargets[self.rng.usize(..subtargets.len())].into());
        }
        let rng = &mut self.rng;
        let chosen = VARIATIONS.iter().filter(|it| rng.u32(..100) < it.1);
        let mut varied: Vec<_> = chosen.map(|it| it.0.to_owned()).collect();
        if rng.bool() {
            varied.push(format!("-stress-regalloc={}", rng.u32(6..=12)));
        }
        if self.target.name() == "x86-64" {
            // LLVM has no lanes for the upper halves of its registers, and does not support this.
            varied.retain(|it| !it.contains("subreg-liveness"));
        }
        if self.target.name() == "amdgcn" {
            // It has an option for each of its rounds, and refuses the usual one.
            varied.iter_mut().for_each(|it| *it = it.replace("-regalloc=b", "-vgpr-regalloc=b"));
        }
        Ok([machine, varied])
    }

    /// Writes a file of IR or bitcode as text, and takes over its target.
    pub fn write_file(&mut self, file: &Path, path: &Path) -> Fallible<()> {
        let mut opt = Command::new(ralab_llvm::path_of("opt")?);
        process::run(opt.args(["-S", "-o"]).arg(path).arg(Path::new(".").join(file)))?;
        if let Some(triple) = ralab_llvm::triple(&fs::read_to_string(path)?) {
            self.target = ralab_llvm::target(triple)?;
        }
        Ok(())
    }

    /// Writes the IR of `llvm-stress`.
    pub fn write_stressed(&self, path: &Path) -> Fallible<()> {
        let mut text = String::new();
        for seed in (0..STRESSED).map(|at| self.number * STRESSED + at) {
            let mut command = Command::new(ralab_llvm::path_of("llvm-stress")?);
            process::run(command.arg(format!("-seed={seed}")).args(["-size=150", "-o"]).arg(path))?;
            let module = fs::read_to_string(path)?;
            text += &module[module.find("define ").ok_or("llvm-stress wrote no function")?..];
        }
        Ok(fs::write(path, text)?)
    }

    /// Writes the IR of a program of Csmith's.
    pub fn write_csmith(&self, path: &Path) -> Fallible<()> {
        let source = path.with_extension("c");
        let mut csmith = Command::new("csmith");
        // It leaves a file about the platform where it runs.
        csmith.current_dir(path.parent().expect("it is in a scratch folder"));
        process::run(csmith.args(["--seed", &self.number.to_string(), "-o"]).arg(&source))?;
        let mut clang = Command::new(ralab_llvm::path_of("clang")?);
        clang.args(["-target", self.machine()?.0, "-O2", "-w", "-I/usr/include/csmith"]);
        // Its optimiser must know that there are vectors.
        clang.args((self.target.name() == "riscv64").then_some("-march=rv64gcv"));
        process::run(clang.args(["-S", "-emit-llvm"]).arg(&source).arg("-o").arg(path))
    }

    fn machine(&self) -> Fallible<(&'static str, &'static [&'static str])> {
        let name = self.target.name();
        let known = MACHINES.iter().find(|machine| machine.0 == name).map(|it| (it.1, it.2));
        let names = || Source::targets().collect::<Vec<_>>().join(", ");
        Ok(known.ok_or_else(|| format!("llc is hunted on {}, and not on {name}", names()))?)
    }
}
