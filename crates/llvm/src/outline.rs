//! IR modules cut down to some of their functions.
//!
//! Llc numbers the metadata of the whole module for each function that it prints. On a large module
//! that takes many times as long as its passes, so it is given a few functions at a time.

use crate::ir::defined_name;

/// The text of an IR module, in pieces.
pub struct Outline<'a> {
    pieces: Vec<Piece<'a>>,
    /// Machine functions name metadata by number. A list of it all, ahead of any other named
    /// metadata, makes llc keep the numbers.
    list: String,
}

enum Piece<'a> {
    Text(&'a str),
    /// A function that nothing else needs the body of.
    Definition {
        name: String,
        spelling: &'a str,
        text: &'a str,
    },
    List,
}

impl<'a> Outline<'a> {
    pub fn new(ir: &'a str) -> Outline<'a> {
        const BODY_USERS: [&str; 3] = ["blockaddress(", " alias ", " ifunc "];
        let users: String =
            ir.lines().filter(|line| BODY_USERS.iter().any(|it| line.contains(it))).collect();
        let (mut pieces, mut nodes, mut has_list) = (Vec::new(), Vec::new(), false);
        let mut rest = ir;
        while let Some(line) = rest.split_inclusive('\n').next() {
            let mut text = line;
            if let (Some(name), Some(spelling)) = (defined_name(line), spelled_name(line))
                && line.ends_with("{\n")
                && !users.contains(spelling)
                && let Some(end) = rest.find(END_OF_BODY)
            {
                text = &rest[..end + END_OF_BODY.len()];
                pieces.push(Piece::Definition { name, spelling, text });
            } else {
                if line.starts_with("  !") && !std::mem::replace(&mut has_list, true) {
                    pieces.push(Piece::List);
                }
                nodes.extend(metadata_node(line));
                pieces.push(Piece::Text(line));
            }
            rest = &rest[text.len()..];
        }
        Outline { pieces, list: format!("  !ralab.all = !{{{}}}\n", nodes.join(", ")) }
    }

    /// The module with the functions that are not wanted only declared.
    pub fn keeping(&self, is_wanted: impl Fn(&str) -> bool) -> String {
        let mut ir = String::new();
        for piece in &self.pieces {
            match piece {
                Piece::Definition { name, spelling, .. } if !is_wanted(name) => {
                    ir.extend(["  declare void ", spelling, "()\n"]);
                }
                Piece::Text(text) | Piece::Definition { text, .. } => ir += text,
                Piece::List => ir += &self.list,
            }
        }
        ir
    }
}

const END_OF_BODY: &str = "\n  }\n";

/// The `!N` that a line defines.
fn metadata_node(line: &str) -> Option<&str> {
    let node = line.trim_start().split_once(" = ")?.0;
    node.strip_prefix('!')?.parse::<u32>().is_ok().then_some(node)
}

/// The first global name of a line as it is written, with its `@`.
fn spelled_name(line: &str) -> Option<&str> {
    let name = &line[line.find('@')?..];
    let end = match name.strip_prefix("@\"") {
        Some(quoted) => quoted.find('"')? + "@\"\"".len(),
        None => name.find('(')?,
    };
    Some(&name[..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_functions_are_declared_unless_their_blocks_are_named() {
        let ir = "  @table = constant ptr blockaddress(@c, %1)
  define void @a() {
    ret void, !x !0
  }
  define internal i32 @\"b (\"(i32 %0) #0 {
    ret i32 %0, !x !1
  }
  define void @c() {
    ret void
  }
  !0 = !{}
  !1 = distinct !{}
";
        let expected = "  @table = constant ptr blockaddress(@c, %1)
  define void @a() {
    ret void, !x !0
  }
  declare void @\"b (\"()
  define void @c() {
    ret void
  }
  !ralab.all = !{!0, !1}
  !0 = !{}
  !1 = distinct !{}
";
        assert_eq!(Outline::new(ir).keeping(|name| name == "a"), expected);
    }
}
