//! The top-level keys of a function's document. Those that follow from the code are made afresh;
//! the rest are written as they were read.

use ralab_mir::Reg;
use ralab_target::OpcodeFlags;

use super::Writer;
use crate::cursor::Excerpt;
use crate::yaml::{self, Entry, Node};

/// The keys that are made afresh, in LLVM's order.
const REGENERATED: [&str; 9] = [
    "name",
    "exposesReturnsTwice",
    "noPhis",
    "isSSA",
    "noVRegs",
    "registers",
    "liveins",
    "stack",
    "jumpTable",
];

/// The keys that name instructions by position. They only feed debug information, and `llc` refuses
/// them if a position is wrong.
const POSITIONAL: [&str; 2] = ["callSites", "calledGlobals"];

/// Whether a line says nothing, in a way that LLVM 19 wrote and LLVM 22 refuses.
fn is_obsolete(line: &str) -> bool {
    let Some((key, value)) = line.split_once(':') else { return false };
    matches!(
        (key, value.trim_ascii()),
        ("  savePoint" | "  restorePoint", "''") | ("hasEHCatchret", "false")
    )
}

impl<'a> Writer<'a> {
    pub(super) fn header(&mut self) {
        let sections = &self.function.sections;
        for section in sections.iter() {
            let is_stale = POSITIONAL.contains(&&*section.key) && !self.is_as_read();
            if !self.regenerate(&section.key) && !section.text.is_empty() && !is_stale {
                for line in
                    section.text.trim_end_matches('\n').lines().filter(|it| !is_obsolete(it))
                {
                    self.put(line).put("\n");
                }
            }
        }
        for key in REGENERATED {
            if sections.iter().all(|section| &*section.key != key) {
                self.regenerate(key);
            }
        }
        if sections.is_empty() {
            self.keys_for_new_function();
        }
    }

    fn regenerate(&mut self, key: &str) -> bool {
        let function = self.function;
        match key {
            "name" => self.scalar(key, &yaml::scalar(&function.name)),
            // Without it, llc would share spill slots across `__builtin_setjmp`.
            "exposesReturnsTwice" if function.returns_twice() => self.flag(key, true),
            "noPhis" => self.flag(key, !self.names.has_phis),
            "isSSA" => self.flag(key, self.is_ssa()),
            "noVRegs" => self.flag(key, !self.names.has_vregs),
            "registers" => self.registers(),
            "liveins" => self.live_ins(),
            "stack" => self.stack(),
            "jumpTable" => self.jump_tables(),
            _ => return false,
        }
        true
    }

    /// Whether every instruction that was read is still in its place, and no other.
    fn is_as_read(&self) -> bool {
        let function = self.function;
        let insts = function.layout.iter().flat_map(|&block| function.with_debug_insts(block));
        insts.eq(function.insts.keys()) && function.insts.values().all(|data| data.line != 0)
    }

    fn keys_for_new_function(&mut self) {
        let function = self.function;
        self.flag("tracksRegLiveness", true);
        let calls = OpcodeFlags::CALL | OpcodeFlags::FRAME_SETUP;
        if function.code().any(|(_, inst)| function.flags(inst).intersects(calls)) {
            self.put("frameInfo:\n  adjustsStack:    true\n  hasCalls:        true\n");
        }
    }

    /// The value that a key had in the file.
    pub(super) fn original(&self, key: &'a str) -> Option<Node<'a>> {
        let section = self.function.sections.iter().find(|section| &*section.key == key)?;
        Entry { key, span: Excerpt { line: 1, text: &section.text } }.parse().ok()
    }

    /// LLVM takes `isSSA` to mean "before PHI elimination", so code that has left SSA form does
    /// not return to it by chance, and allocated code is never in it.
    fn is_ssa(&self) -> bool {
        let had_left = self.original("isSSA").is_some_and(|it| it.flag() == Ok(false));
        let was_allocated = !self.names.has_vregs && !self.function.vregs.is_empty();
        self.names.is_ssa && !had_left && !was_allocated
    }

    fn scalar(&mut self, key: &str, value: &str) {
        const PADDING: &str = "                ";
        self.put(key)
            .put(":")
            .put(&PADDING[key.len().min(PADDING.len() - 1)..])
            .put(value)
            .put("\n");
    }

    fn flag(&mut self, key: &str, value: bool) {
        self.scalar(key, if value { "true" } else { "false" });
    }

    pub(super) fn list<T>(
        &mut self,
        key: &str,
        items: impl Iterator<Item = T>,
        put_item: impl Fn(&mut Self, T),
    ) {
        let mut items = items.peekable();
        if items.peek().is_none() {
            return self.scalar(key, "[]");
        }
        self.put(key).put(":\n");
        for item in items {
            put_item(self.put("  - "), item);
            self.put("\n");
        }
    }

    fn reg_field(&mut self, key: &str, reg: Option<Reg>) {
        if let Some(reg) = reg.filter(|&reg| self.names.has(reg)) {
            self.put(", ").put(key).put(": '").reg(reg).put("'");
        }
    }

    fn registers(&mut self) {
        let (function, target) = (self.function, self.target);
        let numbered = self.names.usage.iter().filter(|(_, it)| it.in_code && it.name.is_none());
        let numbered: Vec<_> = numbered.map(|(vreg, _)| vreg).collect();
        self.list("registers", numbered.into_iter(), |this, vreg| {
            let data = &function[vreg];
            this.put("{ id: ")
                .put_number(vreg.as_u32())
                .put(", class: ")
                .put(target.class_name(data.class));
            this.reg_field("preferred-register", data.preferred);
            if !data.flags.is_empty() {
                this.put(", flags: ").put(&function[data.flags]);
            }
            this.put(" }");
        });
    }

    fn live_ins(&mut self) {
        self.list("liveins", self.function.live_ins.iter(), |this, &(preg, vreg)| {
            this.put("{ reg: '").reg(preg).put("'");
            this.reg_field("virtual-reg", vreg.map(Reg::Virtual));
            this.put(" }");
        });
    }

    fn jump_tables(&mut self) {
        let function = self.function;
        if function.jump_tables.is_empty() {
            return;
        }
        let kind = self.original("jumpTable").and_then(|it| Some(it.require("kind").ok()?.flow()));
        self.put("jumpTable:\n  kind:            ").put(kind.as_deref().unwrap_or("block-address"));
        self.put("\n  entries:\n");
        for table in &function.jump_tables {
            self.put("    - id:              ")
                .put_number(table.number)
                .put("\n      blocks:          [ ");
            self.put_list(&table.blocks, |this, &block| _ = this.put("'").block(block).put("'"));
            self.put(" ]\n");
        }
    }
}
