//! How clang and llc are driven for each target.

use std::process::Command;

use ralab_target::Target;

use crate::error::{LlvmError, Result};
use crate::ir::{attribute, triple};
use crate::tools::{self, Tool};

/// The flags of every llc run. On x86, MIR does not record that call arguments were turned into
/// pushes, so that must not happen.
const LLC_FLAGS: [&str; 3] = ["-O2", "-relocation-model=pic", "-no-x86-call-frame-opt"];

pub const NO_SCHEDULER: &str = "-enable-misched=false";

/// What LLVM needs to be told about one target.
pub struct Platform {
    /// The name of the built-in target.
    pub name: &'static str,
    pub triple: &'static str,
    pub clang_flags: &'static [&'static str],
    /// The processor to assume. Only for GPUs, where llc must be told and not read it from the IR.
    pub gpu: Option<&'static str>,
    /// Features that llc must be told, or else it rejects the module's floating-point convention.
    features: &'static [&'static str],
    /// The pass after which all registers are allocated.
    pub rewriter: Option<&'static str>,
    /// The options that choose the allocator.
    pub allocator_options: &'static [&'static str],
    /// Why llc cannot take over from our allocation, if so.
    pub cannot_resume: Option<&'static str>,
    /// The architecture as qemu and Rust name it, if programs can be run.
    pub cpu: Option<&'static str>,
}

const CPU: Platform = Platform {
    name: "",
    triple: "",
    clang_flags: &["-fPIE"],
    gpu: None,
    features: &[],
    rewriter: Some("virtregrewriter"),
    allocator_options: &["-regalloc"],
    cannot_resume: None,
    cpu: None,
};

/// Clang emits a callable twin of each kernel; internalising lets it drop the twins.
const AMD_FLAGS: &[&str] = &["-nogpulib", "-mllvm", "-amdgpu-internalize-symbols"];

static PLATFORMS: [Platform; 7] = [
    Platform { name: "x86-64", triple: "x86_64-linux-gnu", cpu: Some("x86_64"), ..CPU },
    Platform { name: "aarch64", triple: "aarch64-linux-gnu", cpu: Some("aarch64"), ..CPU },
    Platform {
        name: "riscv64",
        triple: "riscv64-linux-gnu",
        clang_flags: &["-fPIE", "-march=rv64gc"],
        features: &["+m", "+a", "+f", "+d", "+c"],
        // Vector registers have a round of their own first.
        rewriter: Some("virtregrewriter,1"),
        cpu: Some("riscv64"),
        ..CPU
    },
    Platform { name: "armv7", triple: "armv7-linux-gnueabihf", cpu: Some("arm"), ..CPU },
    Platform {
        name: "r600",
        triple: "r600--",
        clang_flags: AMD_FLAGS,
        gpu: Some("redwood"),
        ..CPU
    },
    Platform {
        name: "amdgcn",
        triple: "amdgcn-amd-amdhsa",
        clang_flags: AMD_FLAGS,
        gpu: Some("gfx900"),
        rewriter: Some("virtregrewriter,2"),
        allocator_options: &["-sgpr-regalloc", "-wwm-regalloc", "-vgpr-regalloc"],
        cannot_resume: Some("llc allocates in three rounds, with passes between them"),
        ..CPU
    },
    Platform {
        name: "nvptx",
        triple: "nvptx64--nvidiacl",
        clang_flags: &["-nogpulib"],
        rewriter: None,
        cannot_resume: Some("PTX has only virtual registers"),
        ..CPU
    },
];

impl Platform {
    pub fn of(target: &Target) -> Result<&'static Platform> {
        let like = Target::builtin(target.triple()).map_or(target.name(), Target::name);
        PLATFORMS.iter().find(|platform| platform.name == like).ok_or_else(|| {
            LlvmError::Unsupported(format!("llc has no target like `{}`", target.name()))
        })
    }

    /// The platform that a module of IR names, if it names one.
    pub fn named_in(ir: &str) -> Result<Option<&'static Platform>> {
        let Some(triple) = triple(ir) else { return Ok(None) };
        let target =
            Target::builtin(triple).map_err(|it| LlvmError::Unsupported(it.to_string()))?;
        Platform::of(target).map(Some)
    }

    /// This machine's platform, or x86-64 if it is not one of ours.
    pub fn host() -> &'static Platform {
        PLATFORMS.iter().find(|platform| platform.is_host()).unwrap_or(&PLATFORMS[0])
    }

    pub fn is_host(&self) -> bool {
        self.cpu == Some(std::env::consts::ARCH)
    }

    /// Clang, set up for this platform. Later flags override these.
    pub fn clang(&self, clang: &Tool) -> Command {
        let mut command = clang.command();
        self.set_up_clang(&mut command);
        command
    }

    pub fn set_up_clang(&self, command: &mut Command) {
        command.arg(format!("--target={}", self.triple)).arg("-O2").args(self.clang_flags);
        command.args(self.gpu.map(|gpu| format!("-mcpu={gpu}")));
    }

    /// Rustc, set up to optimise a crate as one module for this platform.
    pub fn rustc(&self) -> Result<(Tool, Command)> {
        let rustc = tools::other("rustc", "rustup")?;
        let triple =
            self.triple.replacen("-linux", "-unknown-linux", 1).replace("riscv64", "riscv64gc");
        let mut command = rustc.command();
        command.args([
            "-Copt-level=2",
            "-Ccodegen-units=1",
            "--cap-lints=allow",
            "--target",
            &triple,
        ]);
        Ok((rustc, command))
    }

    /// Llc from standard input to standard output, set up for a module with this IR.
    pub fn llc(&self, llc: &Tool, ir: &str, flags: &[String]) -> Command {
        let mut defaults: Vec<_> = LLC_FLAGS.map(String::from).into();
        defaults.extend(triple(ir).is_none().then(|| format!("-mtriple={}", self.triple)));
        defaults.extend(
            self.gpu.map(|gpu| format!("-mcpu={}", attribute(ir, "target-cpu").unwrap_or(gpu))),
        );
        if !self.features.is_empty() {
            let own = attribute(ir, "target-features");
            let is_on = |it: &&str| own.is_none_or(|own| own.split(',').any(|word| word == *it));
            let features: Vec<_> = self.features.iter().copied().filter(is_on).collect();
            defaults.push(format!("-mattr={}", features.join(",")));
        }
        let mut command = llc.command();
        command.args(defaults).args(flags).args(["-o", "-"]);
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn llc_flags(target: &str, ir: &str) -> String {
        let llc = Tool::default();
        let command = Platform::of(Target::builtin(target).unwrap()).unwrap().llc(&llc, ir, &[]);
        let words = command.get_args().skip(LLC_FLAGS.len()).map(|it| it.to_str().unwrap());
        words.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn llc_is_told_only_what_the_module_says() {
        let soft = r#"target triple = "riscv64" "target-features"="+64bit,+a,+m,-d,-f""#;
        assert_eq!(llc_flags("riscv64", soft), "-mattr=+m,+a -o -");
        let gpu = r#"target triple = "amdgcn--" "target-cpu"="gfx1030""#;
        assert_eq!(llc_flags("amdgcn", gpu), "-mcpu=gfx1030 -o -");
        assert_eq!(llc_flags("r600", ""), "-mtriple=r600-- -mcpu=redwood -o -");
    }
}
