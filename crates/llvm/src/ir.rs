//! The few facts that we need from the text of an LLVM IR module.

use std::collections::HashSet;

use ralab_mir::Module;

/// The target triple.
pub fn triple(ir: &str) -> Option<&str> {
    quoted_after(ir, "target triple = \"")
}

/// The first value that the IR gives a function attribute.
pub fn attribute<'a>(ir: &'a str, name: &str) -> Option<&'a str> {
    quoted_after(ir, &format!("\"{name}\"=\""))
}

fn quoted_after<'a>(text: &'a str, opening: &str) -> Option<&'a str> {
    Some(text.split_once(opening)?.1.split_once('"')?.0).filter(|value| !value.is_empty())
}

/// The functions that a module's IR wants code for, and that it has none for. Llc gives each a
/// machine function with no blocks, on which its passes may crash.
pub fn absent_functions(module: &Module) -> Vec<String> {
    let present: HashSet<_> = module.functions.iter().map(|it| it.name.as_str()).collect();
    module.ir.lines().filter_map(defined_name).filter(|it| !present.contains(&**it)).collect()
}

pub fn defined_name(line: &str) -> Option<String> {
    let (kind, name) = line.trim_start().strip_prefix("define ")?.split_once('@')?;
    if kind.starts_with("available_externally") {
        return None;
    }
    let Some(quoted) = name.strip_prefix('"') else { return Some(name.split_once('(')?.0.into()) };
    let (mut rest, mut bytes) = (quoted.split_once('"')?.0, Vec::new());
    while let Some((plain, escape)) = rest.split_once('\\') {
        let (byte, after) = match escape.strip_prefix('\\') {
            Some(after) => (b'\\', after),
            None => (u8::from_str_radix(escape.get(..2)?, 16).ok()?, &escape[2..]),
        };
        bytes.extend(plain.bytes().chain([byte]));
        rest = after;
    }
    bytes.extend(rest.bytes());
    String::from_utf8(bytes).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_from_definitions_that_get_code() {
        let name = |line| defined_name(line);
        assert_eq!(name("  define range(i32 0, 2) i32 @f.1(ptr %0) {").unwrap(), "f.1");
        assert_eq!(name(r#"  define void @"caf\C3\A9 (\\)"() {"#).unwrap(), r"café (\)");
        assert_eq!(name("  define available_externally void @g() {"), None);
        assert_eq!(name("  declare void @h()"), None);
    }
}
