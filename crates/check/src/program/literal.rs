//! Operands other than registers, in a form that two functions from different files agree on.

use std::hash::{DefaultHasher, Hash, Hasher};

use cranelift_entity::SecondaryMap;
use ralab_mir::{Function, Operand, StackObject, Symbol};

use super::memory::Slots;

/// An operand that is not a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Literal {
    Immediate(i64),
    NoRegister,
    /// Any block. Which one is a matter for the matching of the control flow.
    Block,
    /// A variable in the frame, by its rank among them: llc renumbers stack objects.
    Local(u32),
    Other(Fingerprint),
}

/// A 64-bit hash that stands for what was hashed. It is in halves to keep values small.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint([u32; 2]);

pub fn fingerprint(of: impl Hash) -> Fingerprint {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    let hash = hasher.finish();
    Fingerprint([hash as u32, (hash >> 32) as u32])
}

impl From<Fingerprint> for u64 {
    fn from(Fingerprint([low, high]): Fingerprint) -> u64 {
        u64::from(high) << 32 | u64::from(low)
    }
}

pub(super) struct Literals<'f> {
    function: &'f Function,
    ranks: SecondaryMap<StackObject, u32>,
    symbols: SecondaryMap<Symbol, Option<Fingerprint>>,
}

impl<'f> Literals<'f> {
    pub fn new(function: &'f Function, slots: &Slots) -> Literals<'f> {
        let mut ranks = SecondaryMap::new();
        let locals = function.stack.keys().filter(|&object| !slots.has(object));
        locals.zip(0..).for_each(|(local, rank)| ranks[local] = rank);
        Literals { function, ranks, symbols: SecondaryMap::new() }
    }

    pub fn of(&mut self, operand: Operand) -> Literal {
        match operand {
            Operand::Imm(value) => Literal::Immediate(value),
            Operand::NoReg => Literal::NoRegister,
            Operand::Block(_) => Literal::Block,
            Operand::Stack(local) => Literal::Local(self.ranks[local]),
            Operand::Reg(operand) => Literal::Other(fingerprint(operand.reg)),
            Operand::Mask(_) | Operand::SubReg(_) => Literal::Other(fingerprint(operand)),
            Operand::Symbol(symbol) => {
                let compute = || symbol_fingerprint(self.function, &self.function[symbol]);
                Literal::Other(*self.symbols[symbol].get_or_insert_with(compute))
            }
        }
    }
}

fn symbol_fingerprint(function: &Function, text: &str) -> Fingerprint {
    fixed_object(function, text).map_or_else(|| fingerprint(text), fingerprint)
}

/// The offset and size of the object that `%fixed-stack.N` names. llc reverses their numbers each
/// time it reads and writes a file.
fn fixed_object<'f>(function: &'f Function, text: &str) -> Option<[&'f str; 2]> {
    let number = text.strip_prefix("%fixed-stack.")?;
    let list = function.sections.iter().find(|section| &*section.key == "fixedStack")?;
    let field = |entry: &'f str, key: &str| {
        let pairs = entry.split([',', '{', '}', '\n']).filter_map(|pair| pair.split_once(':'));
        pairs.into_iter().find(|pair| pair.0.trim() == key).map(|pair| pair.1.trim())
    };
    let entry = list.text.split("- ").find(|entry| field(entry, "id") == Some(number))?;
    Some(["offset", "size"].map(|key| field(entry, key).unwrap_or("0")))
}
