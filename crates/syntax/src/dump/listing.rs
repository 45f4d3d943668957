//! One listing: its frame objects, jump tables and live-in registers, then its blocks.

use std::borrow::Cow;
use std::sync::Arc;

use ralab_mir::{DumpSlots, Function, JumpTable, StackKind, StackObjectData, Text};
use ralab_target::{Conditions, FrameFacts};
use rustc_hash::FxHashMap;

use super::log::{RawListing, Row};
use super::modern::Masks;
use super::{legacy, modern};
use crate::cursor::{Cursor, Excerpt};
use crate::error::{AtLine, Located, Parsed};
use crate::prologue::Attributes;
use crate::read::{Builder, numbered, physical_register};

/// Reads a listing. `first` is the same function from the log's first listing of it.
pub fn read(
    raw: &RawListing<'_>,
    masks: &Masks,
    attributes: &Attributes<'_>,
    first: Option<&Function>,
) -> Located<Function> {
    let is_legacy = raw.is_legacy();
    let is_header = |row: &Row<'_>| row.text.starts_with(if is_legacy { "BB#" } else { "bb." });
    let (head, body) =
        raw.rows.split_at(raw.rows.iter().position(is_header).unwrap_or(raw.rows.len()));

    let mut translated: Vec<(u32, Cow<'_, str>)> = Vec::new();
    for row in body {
        let text = if is_legacy { legacy::row(&row.text) } else { Ok(Cow::from(&*row.text)) };
        translated
            .push((row.line, text.and_then(|text| modern::row(text, masks)).at_line(row.line)?));
        if is_header(row) {
            // A dump leaves out the list only when it is empty.
            translated.push((row.line, "successors:".into()));
        }
    }
    let lines: Vec<_> =
        translated.iter().map(|(line, text)| Excerpt { line: *line, text }).collect();

    let stack = frame_objects(head)?;
    let machine = masks.target.machine(&Conditions {
        cpu: attributes.cpu(),
        features: attributes.features(),
        frame: FrameFacts {
            stack_pointer_moves: stack.iter().any(|it| it.kind == StackKind::VariableSized),
            max_align: stack.iter().map(|it| it.align).max().unwrap_or(1),
            ..FrameFacts::default()
        },
        ..Conditions::default()
    });
    let mut function = Function::new(raw.name, first.map_or(machine, |first| first.machine));
    function.stack = stack.into_iter().collect();
    find_spill_slots(&mut function, &lines, first, raw.has_property("NoVRegs"));

    // Coalescing leaves few registers with high numbers, which must stay as the log has them.
    let mut builder =
        Builder::new(function, raw.line, lines.iter().map(|it| 4 * it.text.len()).sum());
    builder.immutable_objects = unwritten_fixed_objects(&lines).collect();
    builder.declare_blocks(&lines)?;
    builder.read_blocks(&lines)?;
    for row in head {
        let text =
            if is_legacy { legacy::respell(&row.text) } else { row.text.to_ascii_lowercase() };
        read_head_row(&mut builder, &text).at_line(row.line)?;
    }
    keep_slots(&mut builder, body);
    let mut function = builder.finish()?;
    // A dump shows LLVM's own numbers, which nothing renumbers.
    function
        .vregs
        .iter_mut()
        .for_each(|(vreg, data)| data.ordinal = data.ordinal.and(Some(vreg.as_u32())));
    Ok(function)
}

/// Reads each `fi#0: size=16, align=16, at location [SP+8]`, except fixed and dead objects.
fn frame_objects(head: &[Row<'_>]) -> Located<Vec<StackObjectData>> {
    let object = |row: &Row<'_>| {
        let field = |key| {
            row.text.split_once(key).map(|(_, it)| Cursor::new(it).number::<u64>()).transpose()
        };
        let is_variable = row.text.contains("variable sized");
        Ok(StackObjectData {
            number: numbered(&mut Cursor::new(&row.text), "fi#")?,
            kind: if is_variable { StackKind::VariableSized } else { StackKind::Local },
            bytes: field("size=")?.unwrap_or(0),
            align: field("align=")?.unwrap_or(1).max(1),
            stack_id: None,
            entry: Text::default(),
        })
    };
    let is_object = |it: &&Row<'_>| {
        it.text.starts_with("fi#") && !it.text.starts_with("fi#-") && !it.text.ends_with("dead")
    };
    head.iter().filter(is_object).map(|row| object(row).at_line(row.line)).collect()
}

/// A dump does not mark spill slots. They are the objects that the first listing lacks. In
/// allocated code with no such listing, they are those that every instruction naming them also
/// names in a memory operand, where a variable of the program has its IR name.
fn find_spill_slots(
    function: &mut Function,
    lines: &[Excerpt<'_>],
    first: Option<&Function>,
    is_allocated: bool,
) {
    let mut looks_spilled = FxHashMap::<u32, bool>::default();
    for line in lines.iter().filter(|it| is_allocated && !it.text.starts_with("DBG_")) {
        let (operands, memory) = line.text.split_once(" :: ").unwrap_or((line.text, ""));
        for number in numbers_after(operands, "%stack.") {
            let is_accessed = numbers_after(memory, "%stack.").any(|it| it == number);
            *looks_spilled.entry(number).or_insert(true) &= is_accessed;
        }
    }
    for object in function.stack.values_mut().filter(|object| object.kind == StackKind::Local) {
        let kind_at_first = |first: &Function| {
            let found = first.stack.binary_search_values_by_key(&object.number, |it| it.number);
            found.map_or(StackKind::Spill, |it| first[it].kind)
        };
        object.kind = match first {
            Some(first) => kind_at_first(first),
            None if looks_spilled.get(&object.number) == Some(&true) => StackKind::Spill,
            None => StackKind::Local,
        };
    }
}

/// Nor does a dump mark immutable arguments. They are taken to be those that are only loaded.
fn unwritten_fixed_objects(lines: &[Excerpt<'_>]) -> impl Iterator<Item = u32> {
    let mut only_loaded = FxHashMap::<u32, bool>::default();
    for line in lines {
        for number in numbers_after(line.text, "%fixed-stack.") {
            *only_loaded.entry(number).or_insert(true) &= line.text.contains("from %fixed-stack.");
        }
    }
    only_loaded.into_iter().filter_map(|(number, is_immutable)| is_immutable.then_some(number))
}

fn numbers_after<'a>(text: &'a str, prefix: &'a str) -> impl Iterator<Item = u32> + 'a {
    text.split(prefix).skip(1).filter_map(|rest| Cursor::new(rest).number().ok())
}

fn read_head_row(builder: &mut Builder, text: &str) -> Parsed<()> {
    if let Some(list) = text.strip_prefix("function live ins:") {
        for item in list.split(',').map(str::trim).filter(|it| !it.is_empty()) {
            let preg = physical_register(builder.target, &mut Cursor::new(item))?;
            // LLVM goes on naming a register here after it has been coalesced away.
            let vreg = numbers_after(item, "in %").next().and_then(|it| builder.seen_vreg(it));
            builder.function.live_ins.push((preg, vreg));
        }
    } else if text.contains("%jump-table.") {
        for table in text.split("%jump-table.").skip(1) {
            let blocks = numbers_after(table, "%bb.").map(|number| builder.block(number));
            let (number, blocks) = (Cursor::new(table).number()?, blocks.collect::<Parsed<_>>()?);
            builder.function.jump_tables.push(JumpTable { number, blocks });
        }
    }
    Ok(())
}

fn keep_slots(builder: &mut Builder, body: &[Row<'_>]) {
    let slot_on =
        |line| body.binary_search_by_key(&line, |row| row.line).ok().and_then(|at| body[at].slot);
    let function = &mut builder.function;
    let mut slots = DumpSlots::default();
    for &block in &function.layout {
        slots.blocks[block] = slot_on(builder.block_lines[block]);
    }
    for (inst, data) in &function.insts {
        slots.insts[inst] = slot_on(data.line);
    }
    function.dump_slots = Some(Arc::new(slots));
}
