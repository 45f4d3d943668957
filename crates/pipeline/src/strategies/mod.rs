//! The built-in strategies: a file for each crate that has some.

mod allocators;
mod coalescers;
mod passes;

pub use self::allocators::is_held_to_model;
pub use self::coalescers::SharedCoalescer;
use crate::Table;

pub(crate) const DEFAULT_LOWERING: &str = "split-critical";
pub(crate) const DEFAULT_COALESCER: &str = "lanes";
pub(crate) const DEFAULT_ALLOCATOR: &str = "split";

pub(crate) fn register(table: &mut Table) {
    passes::register(table);
    coalescers::register(table);
    allocators::register(table);
}
