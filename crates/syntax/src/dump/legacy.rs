//! The dumps of LLVM 5 and before, put into today's notation.
//!
//! ```text
//! %vreg10:sel_w<def> = COPY %vreg37<kill>; R600_Reg128:%vreg10 R600_Reg32:%vreg37
//! %10.sel_w:r600_reg128 = COPY killed %37:r600_reg32
//! ```

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use crate::cursor::Cursor;
use crate::error::{Parsed, excerpt};

pub fn row(text: &str) -> Parsed<Cow<'static, str>> {
    Ok(if let Some(header) = text.strip_prefix("BB#") {
        block_header(header)?.into()
    } else if let Some(list) = text.strip_prefix("Successors according to CFG:") {
        let successors = list.split("BB#").skip(1).map(successor).collect::<Parsed<Vec<_>>>()?;
        format!("successors: {}", successors.join(", ")).into()
    } else if let Some(list) = text.strip_prefix("Live Ins:") {
        format!("liveins: {}", respell(list).split_whitespace().collect::<Vec<_>>().join(", "))
            .into()
    } else if text.starts_with("Predecessors according to CFG:") || text.starts_with("DBG_VALUE") {
        "".into()
    } else {
        instruction(text)?.into()
    })
}

/// Respells the registers, blocks and jump tables in a list of them.
pub fn respell(text: &str) -> String {
    let text = text.to_ascii_lowercase().replace('%', "$").replace("$vreg", "%");
    text.replace("bb#", "%bb.").replace("jt#", "%jump-table.")
}

/// `3: derived from LLVM BB %body, EH LANDING PAD`.
fn block_header(text: &str) -> Parsed<String> {
    let mut header = format!("bb.{}", Cursor::new(text).number::<u32>()?);
    let name = text.split_once("LLVM BB %").map_or("", |(_, name)| Cursor::new(name).word());
    if name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        header.extend([".", name]);
    }
    let attributes =
        [("EH LANDING PAD", "landing-pad"), ("ADDRESS TAKEN", "machine-block-address-taken")];
    let attributes: Vec<_> =
        attributes.iter().filter(|it| text.contains(it.0)).map(|it| it.1).collect();
    if !attributes.is_empty() {
        header.extend([" (", &attributes.join(", "), ")"]);
    }
    Ok(header + ":")
}

/// `2`, `2(4)` or `2(0x40000000 / 0x80000000 = 50.00%)`.
fn successor(text: &str) -> Parsed<String> {
    let mut cursor = Cursor::new(text);
    let number: u32 = cursor.number()?;
    let weight: u32 = if cursor.eat("(") { cursor.number().unwrap_or(0) } else { 0 };
    Ok(format!("%bb.{number}({weight})"))
}

fn instruction(text: &str) -> Parsed<String> {
    let mut parts = split_outside_brackets(text, ';');
    let (code, notes) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let classes = classes(notes);
    let list = |text| {
        let operands = split_outside_brackets(text, ',').map(str::trim).filter(|it| !it.is_empty());
        Ok::<_, String>(
            operands.map(|it| operand(it, &classes)).collect::<Parsed<Vec<_>>>()?.join(", "),
        )
    };
    let (results, rest) = match code.split_once('=') {
        Some((results, rest)) if code.starts_with('%') => (list(results)? + " = ", rest.trim()),
        _ => (String::new(), code.trim()),
    };
    let (opcode, inputs) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    Ok(format!("{results}{opcode} {}{}", list(inputs)?, memory_operands(notes)))
}

fn split_outside_brackets(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    text.split(move |character| {
        match character {
            '<' | '[' => depth += 1,
            '>' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == separator && depth == 0
    })
}

/// The class of each register in `R600_Reg128:%vreg16,%vreg14 R600_Reg32:%vreg3`.
fn classes(notes: &str) -> FxHashMap<&str, &str> {
    let groups = notes.split_whitespace().filter_map(|group| group.split_once(':'));
    groups.flat_map(|(class, registers)| registers.split(',').map(move |it| (it, class))).collect()
}

fn operand(text: &str, classes: &FxHashMap<&str, &str>) -> Parsed<String> {
    let text = text.trim_start_matches("pred:").trim_start_matches("opt:");
    let inside = |prefix| text.strip_prefix(prefix).and_then(|it| it.strip_suffix('>'));
    Ok(if text.starts_with('%') {
        register(text, classes)?
    } else if let Some(number) = inside("<BB#") {
        format!("%bb.{number}")
    } else if let Some(number) = inside("<fi#-") {
        format!("%fixed-stack.{number}")
    } else if let Some(number) = inside("<fi#") {
        format!("%stack.{number}")
    } else if let Some(number) = inside("<jt#") {
        format!("%jump-table.{number}")
    } else if text.starts_with("<regmask") {
        respell(text)
    } else if let Some((assembly, options)) =
        text.strip_prefix("<es:").and_then(|it| it.rsplit_once('>'))
    {
        format!("&\"{}\"{options}", assembly.replace('"', "\\22"))
    } else if text.starts_with('<') {
        format!("&\"{}\"", text.replace('"', "\\22"))
    } else if text.parse::<i128>().is_ok() || text.starts_with(['$', '!']) {
        text.into()
    } else if text.parse::<f64>().is_ok() {
        format!("float {text}")
    } else {
        format!("%subreg.{text}")
    })
}

/// `%vreg14:sel_x<def,read-undef>` or `%T2_W<imp-use,kill>`.
fn register(text: &str, classes: &FxHashMap<&str, &str>) -> Parsed<String> {
    let (place, flags) = text.split_once('<').unwrap_or((text, ""));
    let (name, index) = place.split_once(':').unwrap_or((place, ""));
    let (mut result, mut tie) = (String::new(), None);
    for flag in flags.trim_end_matches('>').split(',').filter(|flag| !flag.is_empty()) {
        result += match flag {
            "def" => "def ",
            "imp-def" => "implicit-def ",
            "imp-use" => "implicit ",
            "kill" => "killed ",
            "dead" => "dead ",
            "undef" | "read-undef" => "undef ",
            "earlyclobber" => "early-clobber ",
            "internal" => "internal ",
            _ => {
                let unknown = || format!("`{}` is not a flag of a register", excerpt(flag));
                tie = Some(flag.strip_prefix("tied").ok_or_else(unknown)?);
                ""
            }
        };
    }
    // A tie is marked on the result too, where it says nothing new.
    let is_result = result.split(' ').any(|flag| matches!(flag, "def" | "implicit-def"));
    result += &respell(name);
    if !index.is_empty() {
        result.extend([".", index]);
    }
    if let Some(class) = classes.get(name) {
        result.extend([":", &class.to_ascii_lowercase()]);
    }
    if let Some(position) = tie.filter(|it| !is_result && !it.is_empty()) {
        result.extend(["(tied-def ", position, ")"]);
    }
    Ok(result)
}

/// The memory operands in `mem:Volatile LD4[%p](align=8) ST8[FixedStack0]`.
fn memory_operands(notes: &str) -> String {
    let Some((_, accesses)) = notes.split_once("mem:") else { return String::new() };
    let volatile = if accesses.contains("Volatile") { "volatile " } else { "" };
    let access = |word: &str| {
        let (kind, address) = word.split_once('[')?;
        let (kind, bytes) = kind.split_at(kind.find(|it: char| it.is_ascii_digit())?);
        let (verb, preposition) = match kind {
            "LD" => ("load", "from"),
            "ST" => ("store", "into"),
            "LDST" => ("load store", "on"),
            _ => return None,
        };
        let address = match address.split(']').next()? {
            "ConstantPool" => format!(" {preposition} constant-pool"),
            "GOT" => format!(" {preposition} got"),
            "JumpTable" => format!(" {preposition} jump-table"),
            other => other.strip_prefix("FixedStack").map_or(String::new(), |object| match object
                .strip_prefix('-')
            {
                Some(number) => format!(" {preposition} %fixed-stack.{number}"),
                None => format!(" {preposition} %stack.{object}"),
            }),
        };
        Some(format!("({volatile}{verb} {bytes}{address})"))
    };
    let accesses: Vec<_> = accesses.split_whitespace().filter_map(access).collect();
    if accesses.is_empty() { String::new() } else { format!(" :: {}", accesses.join(", ")) }
}
