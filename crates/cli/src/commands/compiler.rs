//! `ralab cc`, `ralab c++` and `ralab llc`: LLVM's own programs, with the plug-in loaded.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use ralab_experiment::Registry;

use super::{Fallible, plugin};
use crate::output;

/// Each command, with the program that it is and its line in the help.
pub const COMPILERS: [(&str, &str, &str); 3] = [
    ("cc", "clang", "Run clang with ralab inside, as in CC=\"ralab cc\" make"),
    ("c++", "clang++", "Run clang++ with ralab inside"),
    ("llc", "llc", "Run llc with ralab inside"),
];

/// Becomes one of LLVM's programs, so that its messages, signals and exit status are its own.
pub fn run(program: &'static str, arguments: &[OsString], registry: &Registry) -> Fallible {
    // The server would say the same, but only once there is code to generate.
    plugin::halves(registry)?;
    let plugin = ralab_plugin::install()?;
    if let Some(log) = plugin::log_folder().filter(|_| program != "llc") {
        let command = [&[program.into()], arguments].concat();
        if let Err(cause) = ralab_llvm::record_command(log.as_ref(), &command) {
            output::note(format_args!("ralab: warning: cannot record the command: {cause}"));
        }
    }
    let mut command = Command::new(ralab_llvm::path_of(program)?);
    if program == "llc" {
        command.arg(joined("-load=", &plugin));
    } else if !arguments.first().is_some_and(|it| it.as_encoded_bytes().starts_with(b"-cc1")) {
        command.arg("--start-no-unused-arguments").arg(joined("-fpass-plugin=", &plugin));
        command.args(linker_flags(arguments, &plugin)).arg("--end-no-unused-arguments");
    }
    replace_process(command.args(arguments))
}

/// Under link-time optimisation the linker generates the code, and only lld can load the plug-in.
fn linker_flags(arguments: &[OsString], plugin: &Path) -> Vec<OsString> {
    let words = with_response_files(arguments);
    let last = |is_one: fn(&str) -> bool| words.iter().rfind(|word| is_one(word));
    let is_lto = last(|it| it == "-flto" || it == "-fno-lto" || it.starts_with("-flto="))
        .is_some_and(|it| it != "-fno-lto");
    let links = last(|it| ["-c", "-S", "-E"].contains(&it)).is_none();
    let load = ["-Xlinker".into(), joined("--load-pass-plugin=", plugin)];
    match last(|it| it.starts_with("-fuse-ld=") || it.starts_with("--ld-path=")) {
        // Lld compiles any bitcode that it is given, whatever the flags.
        Some(linker) if linker.rsplit(['=', '/']).next().is_some_and(|it| it.contains("lld")) => {
            load.into()
        }
        None if is_lto => std::iter::once("-fuse-ld=lld".into()).chain(load).collect(),
        Some(linker) if is_lto && links => {
            output::note(format_args!(
                "ralab: warning: under {linker}, link-time optimisation runs without ralab; use -fuse-ld=lld"
            ));
            Vec::new()
        }
        _ => Vec::new(),
    }
}

/// The arguments, with the words of each `@file` in its place. Clang reports one that is missing.
fn with_response_files(arguments: &[OsString]) -> Vec<String> {
    let words = |argument: &OsString| {
        let argument = argument.to_string_lossy();
        let text = argument.strip_prefix('@').and_then(|path| std::fs::read_to_string(path).ok());
        text.and_then(|it| shlex::split(&it)).unwrap_or_else(|| vec![argument.into()])
    };
    arguments.iter().flat_map(words).collect()
}

fn joined(flag: &str, path: &Path) -> OsString {
    [OsStr::new(flag), path.as_os_str()].into_iter().collect()
}

#[cfg(unix)]
fn replace_process(command: &mut Command) -> Fallible {
    let cause = std::os::unix::process::CommandExt::exec(command);
    Err(format!("cannot run {}: {cause}", command.get_program().display()).into())
}

#[cfg(not(unix))]
fn replace_process(_: &mut Command) -> Fallible {
    Err("the plug-in runs only on Linux".into())
}
