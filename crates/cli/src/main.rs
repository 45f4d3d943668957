//! The `ralab` command with the built-in strategies.

fn main() -> std::process::ExitCode {
    ralab::main(&ralab::Registry::builtin())
}
