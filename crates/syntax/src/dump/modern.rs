//! Today's dumps. Their notation is MIR's, but for register masks and inline assembly.

use std::borrow::Cow;
use std::sync::Mutex;

use ralab_target::{Conditions, PReg, RegMask, Target};
use rustc_hash::FxHashMap;

use crate::cursor::Cursor;
use crate::error::{Parsed, excerpt};
use crate::read::TOO_MANY_MASKS;

/// A row in MIR's notation.
pub fn row<'a>(mut text: Cow<'a, str>, masks: &Masks) -> Parsed<Cow<'a, str>> {
    if text.starts_with("INLINEASM") {
        text = inline_assembly(&text)?.into();
    } else if let Some((before, rest)) = text.split_once("<regmask") {
        let (inside, after) = rest.split_once('>').ok_or("a `<regmask` is not closed")?;
        text = format!("{before}{}{after}", masks.target.mask_name(masks.identify(inside)?)).into();
    } else if text.starts_with("Irreducible loop header weight") {
        text = "".into();
    }
    Ok(text)
}

/// The register masks that a log's abbreviations have turned out to mean.
pub struct Masks {
    pub target: &'static Target,
    known: Mutex<FxHashMap<String, RegMask>>,
}

impl Masks {
    pub fn new(target: &'static Target) -> Masks {
        Masks { target, known: Mutex::default() }
    }

    fn identify(&self, description: &str) -> Parsed<RegMask> {
        let mut known = self.known.lock().expect("nothing panics under this lock");
        if let Some(&mask) = known.get(description) {
            return Ok(mask);
        }
        let mask = self.search(description)?;
        known.insert(description.into(), mask);
        Ok(mask)
    }

    /// LLVM lists 32 registers and counts the rest: `$bh $bl ... and 3 more...`. That nearly always
    /// fits one named mask. If it fits several, or nothing is listed as in the oldest dumps, this
    /// takes the smallest of those that keep the usual callee-saved registers.
    fn search(&self, description: &str) -> Parsed<RegMask> {
        let target = self.target;
        let (names, more) = description.split_once(" and ").unwrap_or((description, "0"));
        let names: Vec<_> = names.split([' ', '$']).filter(|it| !it.is_empty()).collect();
        let more = Cursor::new(more).number::<u32>()? as usize;
        let listed: Vec<_> = names.iter().filter_map(|name| target.register_named(name)).collect();
        let keeps = |mask, regs: &[PReg]| regs.iter().all(|&reg| target.preserves(mask, reg));
        let fits = |&mask: &RegMask| {
            names.is_empty()
                || target.llvm_mask_size(mask) == Some(names.len() + more) && keeps(mask, &listed)
        };
        let usual = target.machine(&Conditions::default()).callee_saved();
        let best = target
            .masks()
            .filter(fits)
            .min_by_key(|&it| (!keeps(it, usual), target.llvm_mask_size(it)));
        match best {
            Some(mask) => Ok(mask),
            None if more == 0 => target.custom_mask(&names).ok_or_else(|| TOO_MANY_MASKS.into()),
            None => Err("no known register mask fits; dump with -print-regmask-num-regs=-1".into()),
        }
    }
}

/// Turns `&"text" [sideeffect], $0:[regdef:GR32], def %1` back into `&"text", 1, 10, def %1`.
/// The class in a flag word is lost: it is a number that only LLVM knows.
fn inline_assembly(text: &str) -> Parsed<String> {
    const OPTIONS: [&str; 7] = [
        "[sideeffect]",
        "[alignstack]",
        "[inteldialect]",
        "[mayload]",
        "[maystore]",
        "[isconvergent]",
        "[unwind]",
    ];
    let mut cursor = Cursor::new(text);
    let head = cursor.balanced(b",;")?;
    let (head, options) = head.split_at(head.rfind('"').ok_or("inline assembly has no text")? + 1);
    let options: u32 =
        (0..).zip(OPTIONS).map(|(bit, word)| u32::from(options.contains(word)) << bit).sum();
    let mut operands = Vec::new();
    while cursor.eat_token(",") {
        operands.push(cursor.balanced(b",;")?);
    }
    let opens_group = |operand: &str| operand.starts_with('$') && operand.contains(":[");
    let is_trailing = |operand: &str| operand.starts_with('!') || operand.starts_with("debug-");
    let mut result = format!("{head}, {options}");
    for group in operands.chunk_by(|_, next| !opens_group(next) && !is_trailing(next)) {
        let flag =
            opens_group(group[0]).then(|| flag_word(group[0], group.len() - 1)).transpose()?;
        let first = flag.map_or(group[0].into(), |word| word.to_string());
        result.extend([first.as_str()].iter().chain(&group[1..]).flat_map(|&it| [", ", it]));
    }
    Ok(result)
}

fn flag_word(descriptor: &str, count: usize) -> Parsed<u64> {
    const KINDS: [&str; 7] = ["reguse", "regdef", "regdef-ec", "clobber", "imm", "mem", "func"];
    let name = Cursor::new(descriptor.split_once(":[").unwrap_or_default().1).word();
    let kind = KINDS.iter().position(|&kind| kind == name);
    let kind =
        kind.ok_or_else(|| format!("`{}` is no operand of inline assembly", excerpt(descriptor)))?;
    let tie = descriptor
        .split_once("tiedto:$")
        .map(|(_, it)| Cursor::new(it).number::<u16>())
        .transpose()?;
    Ok((kind + 1 + (count << 3)) as u64 | tie.map_or(0, |group| 1 << 31 | u64::from(group) << 16))
}
