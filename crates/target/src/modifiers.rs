//! Source modifiers: negation and absolute value, applied to an input on its way in.
//!
//! An input takes a modifier only if its operand is declared to, with the bits of the immediate
//! operands that switch it on. A [`MoveForm`] is an instruction that does nothing else.

use crate::description::Description;
use crate::load::{Fault, Loaded};
use crate::opcodes::Opcodes;
use crate::registers::Registers;
use crate::{Opcode, PReg, Target};

/// How the bits of a value are understood.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arithmetic {
    /// A modifier changes only the sign bit.
    Float,
    /// Two's complement, wrapping.
    Integer,
}

/// What is done to an input: its absolute value is taken, then it is negated. Two modifiers are
/// equal exactly when they do the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Modifier {
    /// `None` if nothing is done.
    arithmetic: Option<Arithmetic>,
    absolute: bool,
    negate: bool,
}

impl Modifier {
    /// Leaves the input as it is.
    pub const NONE: Modifier = Modifier { arithmetic: None, absolute: false, negate: false };

    /// The modifier that takes the absolute value if asked, and then negates if asked.
    pub fn new(arithmetic: Arithmetic, absolute: bool, negate: bool) -> Modifier {
        Modifier { arithmetic: (absolute || negate).then_some(arithmetic), absolute, negate }
    }

    /// Its arithmetic, unless it does nothing.
    pub fn arithmetic(self) -> Option<Arithmetic> {
        self.arithmetic
    }

    /// Whether it takes the absolute value.
    pub fn takes_absolute(self) -> bool {
        self.absolute
    }

    /// Whether it negates.
    pub fn negates(self) -> bool {
        self.negate
    }

    /// The one modifier that does this and then `outer`. There is none if one is for floats and
    /// the other for integers.
    pub fn then(self, outer: Modifier) -> Option<Modifier> {
        match (self.arithmetic, outer.arithmetic) {
            (None, _) => Some(outer),
            (_, None) => Some(self),
            (first, second) if first != second => None,
            _ if outer.absolute => Some(outer),
            (Some(both), _) => {
                Some(Modifier::new(both, self.absolute, self.negate != outer.negate))
            }
        }
    }

    /// Its effect on a value of 1 to 64 bits. The result is sign-extended.
    pub fn apply(self, value: i64, bits: u32) -> i64 {
        let spare = i64::BITS - bits;
        let mut top = value << spare;
        match self.arithmetic {
            None => {}
            Some(Arithmetic::Float) => {
                top &= if self.absolute { i64::MAX } else { -1 };
                top ^= if self.negate { i64::MIN } else { 0 };
            }
            Some(Arithmetic::Integer) => {
                top = if self.absolute { top.wrapping_abs() } else { top };
                top = if self.negate { top.wrapping_neg() } else { top };
            }
        }
        top >> spare
    }
}

/// The modifiers that an input takes, and where they are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ModifierSwitches {
    /// What kind they are.
    pub arithmetic: Arithmetic,
    /// The switch for the absolute value, if the input has one.
    pub absolute: Option<Switch>,
    /// The switch for negation, if the input has one.
    pub negate: Option<Switch>,
}

/// One bit of an immediate operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch {
    /// The position of the operand.
    pub operand: u16,
    /// The bit.
    pub bit: u8,
}

impl Switch {
    /// Reads `OPERAND` or `OPERAND:BIT`, for an opcode with this many operands.
    pub(crate) fn parse(text: &str, operands: usize) -> Option<Switch> {
        let (operand, bit) = text.split_once(':').unwrap_or((text, "0"));
        let switch = Switch { operand: operand.parse().ok()?, bit: bit.parse().ok()? };
        (usize::from(switch.operand) < operands && switch.bit < 63).then_some(switch)
    }
}

/// A form of an instruction whose result, operand 0, is one of its inputs after modifiers.
#[derive(Clone, Debug)]
pub struct MoveForm {
    /// The opcode.
    pub opcode: Opcode,
    /// The position of the input.
    pub source: usize,
    /// The other operands that must have a certain value.
    pub fixed: Vec<(usize, Fixed)>,
    /// What it does after the input's own modifiers, as an exclusive or with the sign bit negates.
    pub modifier: Modifier,
}

/// The value that a [`MoveForm`] asks of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fixed {
    /// This number.
    Immediate(i64),
    /// This register.
    Register(PReg),
}

impl Target {
    /// The forms in which an opcode is a move.
    pub fn move_forms(&self, opcode: Opcode) -> impl Iterator<Item = &MoveForm> {
        self.moves.iter().filter(move |form| form.opcode == opcode)
    }
}

pub(crate) fn load_moves(
    file: &Description,
    registers: &Registers,
    opcodes: &Opcodes,
) -> Loaded<Vec<MoveForm>> {
    let load = |form: &str, applies: &str| {
        let words: Vec<_> = form.split_ascii_whitespace().collect();
        let (name, words) = words.split_first().unwrap_or((&"", &[]));
        let opcode = opcodes.named(name)?;
        let signature = opcodes.data(opcode);
        let has_one_result = signature.defs == 1 && signature.implicit_defs.is_empty();
        let fits = has_one_result && words.len() == signature.operands.len() && words[0] == "to";
        let source = words.iter().position(|&word| word == "from").filter(|_| fits);
        let source = source.ok_or_else(|| {
            Fault::new(form, "must give each operand of an opcode with one result: `to` and `from`")
        })?;
        let others = words.iter().enumerate().skip(1).filter(|it| it.0 != source && *it.1 != "_");
        let fixed = others.map(|(at, word)| Ok((at, fixed(word, registers)?)));
        let fixed = fixed.collect::<Loaded<_>>()?;
        Ok(MoveForm { opcode, source, fixed, modifier: named_modifier(applies)? })
    };
    file.moves.iter().map(|entry| load(&entry.form, &entry.applies)).collect()
}

fn fixed(word: &str, registers: &Registers) -> Loaded<Fixed> {
    match word.strip_prefix('$') {
        Some(name) => registers.named(name).map(Fixed::Register),
        None => word.parse().map(Fixed::Immediate).map_err(|_| Fault::unknown("operand", word)),
    }
}

pub(crate) fn named_arithmetic(word: &str) -> Option<Arithmetic> {
    match word {
        "float" => Some(Arithmetic::Float),
        "integer" => Some(Arithmetic::Integer),
        _ => None,
    }
}

/// Reads nothing, or an arithmetic followed by `abs`, `neg` or `abs neg`.
fn named_modifier(text: &str) -> Loaded<Modifier> {
    let words: Vec<_> = text.split_ascii_whitespace().collect();
    let Some((first, rest)) = words.split_first() else { return Ok(Modifier::NONE) };
    match (named_arithmetic(first), rest) {
        (Some(arithmetic), ["abs"] | ["neg"] | ["abs", "neg"]) => {
            Ok(Modifier::new(arithmetic, rest.contains(&"abs"), rest.contains(&"neg")))
        }
        _ => Err(Fault::new(text, "must be `float` or `integer`, then `abs`, `neg` or `abs neg`")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all(arithmetic: Arithmetic) -> [Modifier; 4] {
        [0, 1, 2, 3].map(|bits| Modifier::new(arithmetic, bits & 2 != 0, bits & 1 != 0))
    }

    #[test]
    fn composing_is_applying_in_turn() {
        for modifiers in [all(Arithmetic::Float), all(Arithmetic::Integer)] {
            for (inner, outer) in modifiers.iter().flat_map(|&a| modifiers.map(|b| (a, b))) {
                let both = inner.then(outer).unwrap();
                for value in -128..128 {
                    assert_eq!(both.apply(value, 8), outer.apply(inner.apply(value, 8), 8));
                }
            }
        }
    }

    #[test]
    fn floats_and_integers_do_not_mix() {
        let [float, integer] = [Arithmetic::Float, Arithmetic::Integer].map(|it| all(it)[1]);
        assert_eq!(float.then(integer), None);
        assert_eq!(float.apply(1.5f32.to_bits().into(), 32) as u32, (-1.5f32).to_bits());
        assert_eq!(integer.apply(3, 32), -3);
    }
}
