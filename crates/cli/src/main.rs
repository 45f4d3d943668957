//! The `ralab` command with the built-in strategies.

/// Every pass makes and drops many small lists, which this allocator is built for.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    ralab::main(&ralab::Registry::builtin())
}
