//! The `ralab` command with the built-in strategies.

/// Every pass makes many small lists, and this saves a fifth of the time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    ralab::main(&ralab::Registry::builtin())
}
