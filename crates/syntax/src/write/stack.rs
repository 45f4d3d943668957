//! The `stack` list.
//!
//! On AArch64, RISC-V and ARM, LLVM lays a function's variables out in one block before allocation,
//! and may reach one from the address of another. MIR records the offsets, but llc ignores them when
//! it resumes: it places the objects one by one in the order of the list, and moves a small one into
//! any gap among the saved registers. So the list is *pinned*: ordered and padded such that llc
//! arrives at the same block.

use std::cmp::Reverse;

use ralab_mir::{StackKind, StackObjectData, Text};

use super::Writer;
use crate::yaml::Node;

/// In a smaller block every variable is within reach of the stack pointer, by LLVM's estimate,
/// unless a variable-sized object moves that pointer.
const SMALLEST_PINNED_BLOCK: i64 = 128;

/// The gap that an odd number of saved registers leaves.
const GAP_BYTES: u64 = 8;

impl Writer<'_> {
    pub(super) fn stack(&mut self) {
        let mut objects: Vec<_> = self.function.stack.values().cloned().collect();
        if self.pins_frame {
            self.pin(&mut objects);
        }
        self.list("stack", objects.iter(), Self::stack_object);
    }

    fn pin(&self, objects: &mut Vec<StackObjectData>) {
        let placed = |object| Some((self.offset_in_block(object)?, object));
        let block: Vec<_> = objects.iter().filter_map(placed).collect();
        let is_in_reach = block.iter().all(|&(offset, _)| offset > -SMALLEST_PINNED_BLOCK)
            && objects.iter().all(|it| it.kind != StackKind::VariableSized);
        if block.len() < 2 || is_in_reach {
            return;
        }
        // Only padding from an earlier writing is a variable outside the block.
        let is_padding = |it: &StackObjectData| {
            it.kind == StackKind::Local
                && it.stack_id.is_none()
                && self.offset_in_block(it).is_none()
        };
        if !objects.iter().any(is_padding) {
            let align = block.iter().fold(1, |most, (_, it)| most.max(it.align));
            // Llc puts the guard above the padding, so something must stand in its place.
            let top = block.iter().max_by_key(|(offset, _)| offset);
            let guard = top.filter(|_| self.has_stack_guard()).map(|(_, it)| (it.bytes, it.align));
            let (fills_gap, aligns_block) = ((GAP_BYTES, GAP_BYTES), (align, align));
            let shapes = [fills_gap, aligns_block].into_iter().chain(guard);
            let unused = objects.last().map_or(0, |it| it.number + 1);
            objects.extend(shapes.zip(unused..).map(|((bytes, align), number)| StackObjectData {
                number,
                kind: StackKind::Local,
                bytes,
                align,
                stack_id: None,
                entry: Text::default(),
            }));
        }
        objects.sort_by_cached_key(|it| (!is_padding(it), Reverse(self.offset_in_block(it))));
    }

    fn offset_in_block(&self, object: &StackObjectData) -> Option<i64> {
        let (_, rest) = self.function[object.entry].rsplit_once("local-offset:")?;
        rest.split([',', '}']).next()?.trim_ascii().parse().ok()
    }

    fn has_stack_guard(&self) -> bool {
        let guard =
            |frame: Node<'_>| Some(!frame.get("stackProtector").ok()?.text().ok()?.is_empty());
        self.original("frameInfo").and_then(guard).unwrap_or(false)
    }

    fn stack_object(&mut self, object: &StackObjectData) {
        let function = self.function;
        if !object.entry.is_empty() {
            self.put(&function[object.entry]);
            return;
        }
        self.put("{ id: ").put_number(object.number);
        match object.kind {
            StackKind::Local => self.put(", size: ").put_number(object.bytes),
            StackKind::Spill => self.put(", type: spill-slot, size: ").put_number(object.bytes),
            StackKind::VariableSized => self.put(", type: variable-sized"),
        };
        self.put(", alignment: ").put_number(object.align);
        if let Some(id) = object.stack_id {
            self.put(", stack-id: ").put(&function[id]);
        }
        self.put(" }");
    }
}
