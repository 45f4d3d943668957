//! Memory operands, such as `(volatile load (s32) from %stack.0 + 4, align 4)`.

use ralab_mir::{InstData, MemoryFlags, Operand, SlotAccess, StackKind, StackObject};
use ralab_target::OpcodeFlags;

use super::builder::Builder;
use super::operand::numbered;
use crate::cursor::Cursor;
use crate::error::Parsed;

impl Builder {
    pub fn read_memory(&mut self, cursor: &mut Cursor<'_>, data: &mut InstData) -> Parsed<()> {
        let start = *cursor;
        let mut all_invariant = true;
        loop {
            cursor.expect("(")?;
            let flags = self.memory_operand(cursor, data)?;
            data.memory |= flags;
            all_invariant &= flags == MemoryFlags::LOAD | MemoryFlags::INVARIANT;
            cursor.balanced(b")")?;
            cursor.expect(")")?;
            if !cursor.eat_token(",") {
                break;
            }
        }
        data.memory.set(MemoryFlags::INVARIANT, all_invariant);
        data.memory_text = self.function.keep(cursor.since(start).trim_ascii_end());
        Ok(())
    }

    /// Reads one as far as its address.
    fn memory_operand(
        &mut self,
        cursor: &mut Cursor<'_>,
        data: &mut InstData,
    ) -> Parsed<MemoryFlags> {
        let mut flags = read_kind(cursor)?;
        let size = if cursor.peek() == b'(' { cursor.parenthesised()? } else { cursor.word() };
        cursor.skip_space();
        if !(cursor.eat("from ") || cursor.eat("into ") || cursor.eat("on ")) {
            return Ok(flags);
        }
        cursor.skip_space();
        if cursor.rest().starts_with("%stack.") {
            let object = self.stack_object(numbered(cursor, "%stack.")?)?;
            if self.function[object].kind == StackKind::Spill {
                let offset = if cursor.eat_token("+") { cursor.number()? } else { 0 };
                self.note_access(data, object, offset, bytes_of(size), flags);
            }
        } else if cursor.rest().starts_with("%fixed-stack.") {
            if self.immutable_objects.contains(&numbered(cursor, "%fixed-stack.")?) {
                flags |= MemoryFlags::INVARIANT;
            }
        } else if matches!(cursor.word(), "constant-pool" | "got" | "jump-table") {
            flags |= MemoryFlags::INVARIANT;
        }
        Ok(flags)
    }

    /// Takes an instruction that names a spill slot but has no memory operand to access all of it.
    pub fn infer_slot_access(&mut self, data: &mut InstData) {
        if self.function.stack.is_empty() {
            return;
        }
        let slot = data.operands.iter().find_map(|operand| match *operand {
            Operand::Stack(object) if self.function[object].kind == StackKind::Spill => {
                Some(object)
            }
            _ => None,
        });
        let Some(slot) = slot else { return };
        let effects = self.target.opcode(data.opcode).flags;
        data.memory.set(MemoryFlags::LOAD, effects.contains(OpcodeFlags::LOAD));
        data.memory.set(MemoryFlags::STORE, effects.contains(OpcodeFlags::STORE));
        if !data.memory.is_empty() {
            self.note_access(data, slot, 0, None, data.memory);
        }
    }

    fn note_access(
        &mut self,
        data: &mut InstData,
        slot: StackObject,
        offset: u32,
        bytes: Option<u32>,
        flags: MemoryFlags,
    ) {
        let object = &mut self.function[slot];
        let size = u32::try_from(object.bytes).unwrap_or(u32::MAX);
        let end = bytes.map_or(size.max(offset), |bytes| offset.saturating_add(bytes));
        if self.invents_slots {
            object.bytes = object.bytes.max(end.into());
        }
        let (loads, stores) =
            (flags.contains(MemoryFlags::LOAD), flags.contains(MemoryFlags::STORE));
        data.note_slot_access(SlotAccess { slot, offset, bytes: end - offset, loads, stores });
    }
}

/// Reads the words before the size.
fn read_kind(cursor: &mut Cursor<'_>) -> Parsed<MemoryFlags> {
    let mut flags = MemoryFlags::empty();
    let (mut invariant, mut dereferenceable) = (false, false);
    loop {
        let before = *cursor;
        match cursor.word() {
            "load" => flags |= MemoryFlags::LOAD,
            "store" => flags |= MemoryFlags::STORE,
            "invariant" => invariant = true,
            "dereferenceable" => dereferenceable = true,
            "non-temporal" => {}
            "volatile" | "unordered" | "monotonic" | "acquire" | "release" | "acq_rel"
            | "seq_cst" => flags |= MemoryFlags::ORDERED,
            "syncscope" => _ = cursor.parenthesised()?,
            "" if cursor.eat("\"") => {
                cursor.take_while(|byte| byte != b'"');
                cursor.expect("\"")?;
            }
            _ if flags.intersects(MemoryFlags::LOAD | MemoryFlags::STORE) => {
                *cursor = before;
                flags.set(MemoryFlags::INVARIANT, invariant && dereferenceable);
                return Ok(flags);
            }
            _ => return Err(before.expected("`load` or `store`")),
        }
        cursor.skip_space();
    }
}

/// The size of `8`, `s64` or `<2 x s32>`. For a scalable type, its least size.
fn bytes_of(size: &str) -> Option<u32> {
    if let Ok(bytes) = size.parse() {
        return Some(bytes);
    }
    let mut factors = size.trim_matches(['<', '>']).split(" x ").filter(|&it| it != "vscale");
    let bits = factors
        .try_fold(1_u32, |bits, it| bits.checked_mul(it.trim_start_matches('s').parse().ok()?));
    Some(bits?.div_ceil(8))
}
