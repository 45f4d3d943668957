//! Operands.

use ralab_mir::{Block, Operand, Reg, RegFlags, RegOperand};
use ralab_target::{PReg, SubReg, Target};

use super::builder::{Builder, GLOBAL_ISEL, unknown};
use crate::cursor::Cursor;
use crate::error::Parsed;

pub const TOO_MANY_MASKS: &str = "there are more custom register masks than the limit of 1024";

impl Builder {
    #[inline]
    pub fn operand(&mut self, cursor: &mut Cursor<'_>) -> Parsed<Operand> {
        let mut ahead = *cursor;
        match cursor.peek() {
            b'0'..=b'9' | b'-' => integer(cursor),
            b'%' if ahead.eat("%") && !ahead.peek().is_ascii_digit() => {
                match (ahead.name(), ahead.eat(".")) {
                    ("bb", true) => self.block_reference(cursor).map(Operand::Block),
                    ("stack", true) => {
                        self.stack_object(numbered(cursor, "%stack.")?).map(Operand::Stack)
                    }
                    ("subreg", true) => {
                        *cursor = ahead;
                        self.subreg(cursor).map(Operand::SubReg)
                    }
                    ("fixed-stack" | "const" | "jump-table" | "ir-block" | "ir", true) => {
                        self.symbol(cursor)
                    }
                    _ => self.register_operand(cursor, RegFlags::empty()),
                }
            }
            _ if starts_register(*cursor) => self.register_operand(cursor, RegFlags::empty()),
            b'a'..=b'z' | b'A'..=b'Z' => self.mask_or_symbol(cursor),
            b'@' | b'&' | b'!' | b'<' => self.symbol(cursor),
            _ => Err(cursor.expected("an operand")),
        }
    }

    fn symbol(&mut self, cursor: &mut Cursor<'_>) -> Parsed<Operand> {
        Ok(Operand::Symbol(self.function.intern(cursor.balanced(b",:;{}")?)))
    }

    /// A word that stands alone can only be a register mask. To take an unknown one for a symbol
    /// would make a call clobber nothing.
    fn mask_or_symbol(&mut self, cursor: &mut Cursor<'_>) -> Parsed<Operand> {
        let mut ahead = *cursor;
        let word = ahead.word();
        ahead.skip_space();
        let mask = if word == "CustomRegMask" {
            let names = ahead.parenthesised()?.split([',', ' ', '$']).filter(|it| !it.is_empty());
            self.target.custom_mask(&names.collect::<Vec<_>>()).ok_or(TOO_MANY_MASKS)?
        } else if b",:;{}\n".contains(&ahead.peek()) {
            self.target
                .mask_named(word)
                .ok_or_else(|| unknown(self.target, "register mask", word))?
        } else {
            return self.symbol(cursor);
        };
        *cursor = ahead;
        Ok(Operand::Mask(mask))
    }

    /// `flags register.index:class(tie or type)`.
    #[inline]
    pub fn register_operand(
        &mut self,
        cursor: &mut Cursor<'_>,
        mut flags: RegFlags,
    ) -> Parsed<Operand> {
        let start = *cursor;
        while cursor.peek().is_ascii_lowercase() {
            let before = *cursor;
            flags |= register_flag(cursor.word()).ok_or_else(|| before.expected("a register"))?;
            cursor.skip_space();
        }
        let Some(reg) = self.register(cursor)? else {
            if cursor.peek() == b'(' {
                cursor.parenthesised()?;
            }
            // Without its flag, an implicit one would be written back as an explicit operand.
            return Ok(match flags.contains(RegFlags::IMPLICIT) {
                true => Operand::Symbol(self.function.intern(cursor.since(start))),
                false => Operand::NoReg,
            });
        };
        let mut operand = RegOperand::read(reg).with(flags);
        if cursor.eat(".") {
            operand.subreg = self.subreg(cursor)?;
        }
        if let Reg::Virtual(vreg) = reg
            && cursor.peek() == b':'
            && !cursor.rest().starts_with("::")
        {
            cursor.eat_token(":");
            let class = cursor.word();
            // A name that is no class, before a type, is a register bank.
            if cursor.peek() == b'(' && self.target.class_named(class).is_none() {
                return Err(GLOBAL_ISEL.into());
            }
            self.set_class(vreg, class)?;
        }
        cursor.skip_space();
        while cursor.peek() == b'(' {
            // The other thing in parentheses is a type, which means nothing beside a class.
            let mut inside = Cursor::new(cursor.parenthesised()?);
            if inside.eat_token("tied-def") {
                operand.tied_to = Some(inside.number()?);
            }
        }
        Ok(operand.into())
    }

    /// `%7`, `%name` or `$rax`; `None` for `$noreg` or `_`.
    #[inline]
    pub fn register(&mut self, cursor: &mut Cursor<'_>) -> Parsed<Option<Reg>> {
        let start = *cursor;
        if cursor.eat("%") {
            if cursor.peek().is_ascii_digit() {
                return Ok(Some(self.numbered_vreg(cursor.number()?).into()));
            }
            return match cursor.name() {
                "" => Err(start.expected("a register")),
                name => Ok(Some(self.named_vreg(name).into())),
            };
        }
        match cursor.name() {
            "$noreg" | "_" => Ok(None),
            _ => {
                *cursor = start;
                Ok(Some(physical_register(self.target, cursor)?.into()))
            }
        }
    }

    fn subreg(&self, cursor: &mut Cursor<'_>) -> Parsed<SubReg> {
        let name = cursor.name();
        self.target
            .subreg_named(name)
            .ok_or_else(|| unknown(self.target, "subregister index", name))
    }

    pub fn block_reference(&self, cursor: &mut Cursor<'_>) -> Parsed<Block> {
        self.block(numbered(cursor, "%bb.")?)
    }
}

/// The `N` of `prefixN` or `prefixN.name`.
pub fn numbered(cursor: &mut Cursor<'_>, prefix: &str) -> Parsed<u32> {
    if !cursor.eat(prefix) {
        return Err(cursor.expected(&format!("`{prefix}N`")));
    }
    let number = cursor.number()?;
    if cursor.eat(".") {
        cursor.word();
    }
    Ok(number)
}

#[inline]
pub fn physical_register(target: &Target, cursor: &mut Cursor<'_>) -> Parsed<PReg> {
    if !cursor.eat("$") {
        return Err(cursor.expected("a register"));
    }
    let name = cursor.name();
    target.register_named(name).ok_or_else(|| unknown(target, "register", name))
}

#[inline]
fn integer(cursor: &mut Cursor<'_>) -> Parsed<Operand> {
    let is_negative = cursor.eat("-");
    let magnitude = cursor.number::<u64>()?;
    match is_negative {
        true => 0_i64
            .checked_sub_unsigned(magnitude)
            .map(Operand::Imm)
            .ok_or_else(|| format!("the number -{magnitude} is too large")),
        false => Ok(Operand::Imm(magnitude.cast_signed())),
    }
}

#[inline]
pub fn starts_register(mut cursor: Cursor<'_>) -> bool {
    match cursor.peek() {
        b'%' | b'$' => true,
        b'_' => cursor.word() == "_",
        b'a'..=b'z' => register_flag(cursor.word()).is_some(),
        _ => false,
    }
}

#[inline]
fn register_flag(word: &str) -> Option<RegFlags> {
    Some(match word {
        "killed" => RegFlags::KILLED,
        "implicit" => RegFlags::IMPLICIT,
        "implicit-def" => RegFlags::IMPLICIT | RegFlags::DEF,
        "dead" => RegFlags::DEAD,
        "renamable" => RegFlags::RENAMABLE,
        "undef" => RegFlags::UNDEF,
        "def" => RegFlags::DEF,
        "early-clobber" => RegFlags::EARLY_CLOBBER,
        "internal" => RegFlags::INTERNAL,
        "debug-use" => RegFlags::DEBUG,
        _ => return None,
    })
}
