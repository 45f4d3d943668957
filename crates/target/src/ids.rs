//! Typed indices into a target's tables.

use cranelift_entity::{EntityRef, entity_impl};

macro_rules! index {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub(crate) u32);
        entity_impl!($name, $prefix);
    };
}

index!(
    /// A physical register.
    PReg, "preg"
);
index!(
    /// The smallest piece of a physical register: the place of one lane.
    Unit, "unit"
);
index!(
    /// The smallest piece of the register file that can be allocated alone.
    Cell, "cell"
);
index!(
    /// A register class.
    Class, "class"
);
index!(
    /// A set of registers that compete with each other, such as the vector registers.
    Bank, "bank"
);
index!(
    /// The registers that a call preserves.
    RegMask, "mask"
);
index!(
    /// An opcode. Those that every target has are associated constants.
    Opcode, "opcode"
);

/// A subregister index, such as `sub_32bit` or `sel_w`. Its lanes depend on the class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubReg(u16);

impl SubReg {
    /// No index: the whole register.
    pub const WHOLE: SubReg = SubReg(0);

    /// Whether this is [`SubReg::WHOLE`].
    pub fn is_whole(self) -> bool {
        self == Self::WHOLE
    }
}

impl EntityRef for SubReg {
    fn new(index: usize) -> Self {
        SubReg(u16::try_from(index).expect("the loader limits the number of subregister indices"))
    }

    fn index(self) -> usize {
        self.0.into()
    }
}
