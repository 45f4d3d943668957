//! Stack objects that several source variables share, after LLVM's stack colouring.
//!
//! Llc prints all their metadata run together, as in `debug-info-variable: '!19!25'`, and cannot
//! read that back. So the object keeps the first variable, and each other gets a `DBG_VALUE` in the
//! blocks that use the object.

use ralab_mir::{Function, InstData, Operand};
use ralab_target::Opcode;

use crate::error::Located;
use crate::yaml::Node;

const KEYS: [&str; 3] = ["debug-info-variable", "debug-info-expression", "debug-info-location"];

/// Mends a function, given its lists `stack` and `fixedStack`.
pub fn separate(function: &mut Function, stack: &Node<'_>, fixed: &Node<'_>) -> Located<()> {
    let items = stack.items()?.iter().map(|item| (item, false));
    for (item, is_fixed) in items.chain(fixed.items()?.iter().map(|item| (item, true))) {
        let text = |at: usize| item.get(KEYS[at])?.text();
        if nodes(text(0)?).len() < 2 {
            continue;
        }
        let joined = [text(0)?, text(1)?, text(2)?];
        let [variables, expressions, locations] = joined.map(nodes);
        let first_only = |text: &str| {
            joined.iter().fold(text.to_owned(), |text, all| {
                let first = nodes(all).first().copied().unwrap_or_default();
                text.replace(&format!("'{all}'"), &format!("'{first}'"))
            })
        };
        let number: u32 = item.require("id")?.number()?;
        let found = function.stack.iter().find(|it| !is_fixed && it.1.number == number);
        let object = if let Some((object, data)) = found {
            let entry = first_only(&function[data.entry]);
            function[object].entry = function.keep(&entry);
            Operand::Stack(object)
        } else {
            let sections = std::sync::Arc::make_mut(&mut function.sections);
            for section in sections.iter_mut().filter(|it| &*it.key == "fixedStack") {
                section.text = first_only(&section.text).into();
            }
            Operand::Symbol(function.intern(&format!("%fixed-stack.{number}")))
        };
        for ((variable, expression), at) in variables.iter().zip(expressions).zip(locations).skip(1)
        {
            let [variable, expression] =
                [variable, expression].map(|it| Operand::Symbol(function.intern(it)));
            let operands = [object, Operand::Imm(0), variable, expression].into();
            let attachments = function.keep(&format!("debug-location {at}"));
            let note = InstData { attachments, ..InstData::new(Opcode::DBG_VALUE, operands) };
            note_before_uses(function, object, &note);
        }
    }
    Ok(())
}

fn note_before_uses(function: &mut Function, object: Operand, note: &InstData) {
    for block in function.layout.clone() {
        let mut code = function[block].insts.iter().map(|&inst| &function[inst]);
        let Some(user) = code.find(|it| it.operands.contains(&object)) else { continue };
        let line = user.line - 1;
        let at = function[block].debug_insts.partition_point(|&it| function[it].line <= line);
        let inst = function.insts.push(InstData { line, ..note.clone() });
        function[block].debug_insts.insert(at, inst);
    }
}

/// The metadata nodes of a text that has nothing between them.
fn nodes(text: &str) -> Vec<&str> {
    let (mut starts, mut depth) = (Vec::new(), 0);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'(' => depth += 1,
            b')' => depth -= 1,
            b'!' if depth == 0 => starts.push(at),
            _ => {}
        }
    }
    starts.push(text.len());
    starts.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}
