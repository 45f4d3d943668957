//! The built-in strategies: a file for each crate that has some.

mod allocators;
mod coalescers;
mod llvm;
mod passes;

pub(crate) use llvm::failure as llvm_failure;

pub(crate) use self::allocators::is_held_to_model;
pub(crate) use self::coalescers::SharedCoalescer;
use crate::Registry;

pub(crate) const DEFAULT_LOWERING: &str = "split-critical";
pub(crate) const DEFAULT_COALESCER: &str = "lanes";
pub(crate) const DEFAULT_ALLOCATOR: &str = "split";

pub(crate) fn register(registry: &mut Registry) {
    passes::register(registry);
    coalescers::register(registry);
    allocators::register(registry);
    llvm::register(registry);
}
