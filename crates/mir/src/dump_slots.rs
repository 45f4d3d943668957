//! The slot numbers of a debug dump.

use cranelift_entity::SecondaryMap;

use crate::{Block, Inst};

/// The numbers, such as `1040B`, that a debug dump put before a function's blocks and
/// instructions. They let messages speak of the dump; no decision may depend on them.
#[derive(Clone, Debug, Default)]
pub struct DumpSlots {
    /// The number of each block that had one.
    pub blocks: SecondaryMap<Block, Option<u32>>,
    /// The number of each instruction that had one.
    pub insts: SecondaryMap<Inst, Option<u32>>,
}
