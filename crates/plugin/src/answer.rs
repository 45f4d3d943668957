//! A strategy's result, as the edit that `cpp/answer.h` reads.
//!
//! The edit is the whole function as it is to be, with the blocks and instructions that survive
//! named by their indices. It comes from comparing two functions, so it serves every strategy.

use ralab_debug::{Locations, Place};
use ralab_mir::{
    Block, EntityRef, Function, Inst, InstData, Operand, Reg, RegFlags, RegOperand, SecondaryMap,
    SlotAccess, StackObject, VReg,
};
use ralab_target::{Class, Opcode, OpcodeFlags, PReg, Piece};
use rustc_hash::FxHashMap;

use crate::names::Sent;
use crate::receive::{Context, Note, memory_origin};
use crate::wire::{Writer, tag};

/// What the plug-in is told of a result.
pub(crate) struct Answer<'a> {
    before: &'a Function,
    after: &'a Function,
    /// Whether it comes from an allocator.
    is_round: bool,
    names: &'a mut Sent,
    out: &'a mut Writer,
    /// Each block's place in the new layout.
    places: SecondaryMap<Block, usize>,
    /// By opcode and register, a class whose spill form that is.
    spilled_classes: FxHashMap<(Opcode, PReg), Option<(Class, usize)>>,
}

/// Why the plug-in could not make `after` out of `before`, if it could not.
pub(crate) fn obstacle(before: &Function, after: &Function) -> Option<&'static str> {
    let is_old = |block: &&Block| before.blocks.is_valid(**block);
    let keeps_edges =
        |&block: &Block| before[block].successors.len() == after[block].successors.len();
    let table_sizes =
        |it: &Function| it.jump_tables.iter().map(|it| it.blocks.len()).collect::<Vec<_>>();
    if after.insts.len() < before.insts.len() || after.stack.len() < before.stack.len() {
        Some("the strategy made a new function, in place of editing the one that it was given")
    } else if !after.layout.iter().filter(is_old).eq(&before.layout)
        || after.entry() != before.entry()
        || !before.layout.iter().all(keeps_edges)
        || table_sizes(before) != table_sizes(after)
    {
        Some("the strategy changed the control flow by more than split edges")
    } else if after.code().any(|(_, inst)| after[inst].bundled) {
        Some("the function has a bundle")
    } else {
        None
    }
}

impl<'a> Answer<'a> {
    /// Writes the edit between two functions that have no [`obstacle`].
    pub fn write(
        [before, after]: [&'a Function; 2],
        is_round: bool,
        context: &Context,
        names: &'a mut Sent,
        out: &'a mut Writer,
    ) {
        let mut places = SecondaryMap::new();
        after.layout.iter().enumerate().for_each(|(place, &block)| places[block] = place);
        let spilled_classes = FxHashMap::default();
        let mut answer = Answer { before, after, is_round, names, out, places, spilled_classes };
        answer.classes();
        answer.slots();
        answer.out.index(after.layout.len());
        after.layout.iter().for_each(|&block| answer.block(block));
        answer.out.index(after.jump_tables.len());
        after.jump_tables.iter().for_each(|table| answer.blocks(table.blocks.iter().copied()));
        answer.locations(context);
    }

    fn classes(&mut self) {
        let (before, after) = (self.before, self.after);
        let changed = after.vregs.iter().filter(|&(vreg, data)| {
            before.vregs.get(vreg).is_none_or(|old| old.class != data.class)
        });
        let changed: Vec<_> = changed.collect();
        self.out.index(changed.len());
        for (vreg, data) in changed {
            self.out.index(vreg.index());
            self.out.index(self.names.class(after.target(), data.class));
        }
    }

    fn slots(&mut self) {
        let new = self.after.stack.values().skip(self.before.stack.len());
        self.out.index(new.len());
        for slot in new {
            self.out.number(slot.bytes);
            self.out.number(slot.align);
            self.out.text(slot.stack_id.map_or("", |it| &self.after[it]));
        }
    }

    fn blocks(&mut self, blocks: impl ExactSizeIterator<Item = Block>) {
        self.out.index(blocks.len());
        blocks.for_each(|block| self.out.index(self.places[block]));
    }

    fn block(&mut self, block: Block) {
        let after = self.after;
        self.out.optional(self.before.blocks.is_valid(block).then(|| block.index()));
        self.blocks(after.successors(block));
        self.out.index(after[block].live_ins.len());
        for &(reg, lanes) in &after[block].live_ins {
            self.out.index(self.names.register(after.target(), reg));
            self.out.number(!lanes.unwrap_or(u64::MAX));
        }
        self.out.index(after[block].insts.len());
        after[block].insts.iter().for_each(|&inst| self.instruction(inst));
    }

    fn instruction(&mut self, inst: Inst) {
        let (after, target) = (self.after, self.after.target());
        let data = &after[inst];
        let survivor = self.before.insts.is_valid(inst).then(|| inst.index());
        self.out.optional(survivor);
        self.out.index(self.names.opcode(target, data.opcode));
        self.out.number(after[data.modifiers].contains("nofpexcept"));
        if let Some((class, operands)) = self.as_spill_or_reload(data) {
            self.out.optional(Some(self.names.class(target, class)));
            self.operands(&operands);
            self.out.optional(None);
            return self.out.index(0);
        }
        self.out.optional(None);
        self.operands(&data.operands);
        let accesses = self.new_slot_accesses(data);
        // A fold adds to the memory that an instruction touches.
        let folded = survivor.filter(|_| !accesses.is_empty());
        self.out.optional(memory_origin(after, data).or(folded));
        self.out.index(accesses.len());
        for access in accesses {
            self.out.index(access.slot.index());
            self.out.number(access.offset);
            self.out.number(access.bytes);
            self.out.number(u8::from(access.loads) | u8::from(access.stores) << 1);
        }
    }

    fn is_new(&self, slot: StackObject) -> bool {
        !self.before.stack.is_valid(slot)
    }

    /// For an instruction that the target's hook can make, a class to give the hook; and the
    /// register, the slot and the operands to add.
    fn as_spill_or_reload(&mut self, data: &InstData) -> Option<(Class, Vec<Operand>)> {
        let access = data.slot_access.filter(|it| self.is_new(it.slot) && it.offset == 0)?;
        let (machine, target) = (self.after.machine, self.after.target());
        let reg = data.regs().next()?.preg()?;
        let find = || {
            target.classes().find_map(|class| {
                let form = machine.spill_form(class)?;
                let template = if access.loads { &form.load } else { &form.store };
                let at = template.pieces.iter().position(|&it| it == Piece::Value)?;
                let fits = template.opcode == data.opcode && target.class_has(class, reg);
                fits.then_some((class, at))
            })
        };
        let (class, at) = (*self.spilled_classes.entry((data.opcode, reg)).or_insert_with(find))?;
        let signature = target.opcode(data.opcode);
        let is_added = |operand: &&Operand| {
            let listed = [&signature.implicit_defs, &signature.implicit_uses];
            let reg = operand.as_reg().filter(|it| it.is_implicit()).and_then(RegOperand::preg);
            reg.is_some_and(|reg| !listed.iter().any(|list| list.contains(&reg)))
        };
        let added = data.operands.iter().filter(is_added).copied();
        let value = data
            .operands
            .get(at)
            .filter(|it| it.as_reg().and_then(RegOperand::preg) == Some(reg))?;
        Some((class, [*value, Operand::Stack(access.slot)].into_iter().chain(added).collect()))
    }

    /// One for each new slot that an instruction names. Only a stack map names several.
    fn new_slot_accesses(&self, data: &InstData) -> Vec<SlotAccess> {
        // A collector may move what a statepoint records. A plain stack map only reads.
        let stores = self.after.target().opcode(data.opcode).flags.contains(OpcodeFlags::STORE);
        let access = |operand: &Operand| match *operand {
            Operand::Stack(slot) if self.is_new(slot) => {
                let bytes = self.after[slot].bytes as u32;
                let whole = SlotAccess { slot, offset: 0, bytes, loads: true, stores };
                Some(data.slot_access.filter(|it| it.slot == slot).unwrap_or(whole))
            }
            _ => None,
        };
        data.operands.iter().filter_map(access).collect()
    }

    fn operands(&mut self, operands: &[Operand]) {
        let target = self.after.target();
        self.out.index(operands.len());
        for &operand in operands {
            let (tag, number) = match operand {
                Operand::Reg(operand) => {
                    self.register_operand(operand);
                    continue;
                }
                Operand::NoReg => (tag::NO_REGISTER, None),
                // The plug-in gives a call the mask that it had.
                Operand::Mask(_) => (tag::MASK, None),
                Operand::Imm(value) => (tag::IMMEDIATE, Some(value.cast_unsigned())),
                Operand::Block(block) => (tag::BLOCK, Some(self.places[block] as u64)),
                Operand::Stack(object) => (tag::STACK, Some(object.index() as u64)),
                Operand::SubReg(it) => (tag::SUBREG, Some(self.names.subreg(target, it) as u64)),
                Operand::Symbol(symbol) => (tag::OPAQUE, Some(symbol.index() as u64)),
            };
            self.out.number(tag);
            number.into_iter().for_each(|it| self.out.number(it));
        }
    }

    fn register_operand(&mut self, operand: RegOperand) {
        let target = self.after.target();
        self.out.number(tag::REGISTER);
        self.out.index(match operand.reg {
            Reg::Virtual(vreg) => vreg.index() << 1 | 1,
            Reg::Physical(reg) => self.names.register(target, reg) << 1,
        });
        self.out.index(self.names.subreg(target, operand.subreg));
        // To us these flags are hints, which a join leaves stale, but LLVM trusts them. It sets
        // those of virtual registers again when it computes their intervals.
        let stale = match operand.reg {
            Reg::Virtual(_) => RegFlags::KILLED | RegFlags::DEAD,
            Reg::Physical(_) if !self.is_round => RegFlags::KILLED,
            Reg::Physical(_) => RegFlags::empty(),
        };
        self.out.number((operand.flags - stale).bits());
        self.out.optional(operand.tied_to.map(usize::from));
    }

    /// Where the notes go. After a round, also where each value is, since LiveDebugVariables has
    /// the `DBG_VALUE`s by then and does not say which registers they name.
    fn locations(&mut self, context: &Context) {
        let wants_runs = self.is_round && context.has_variables;
        if context.notes.is_empty() && !wants_runs {
            return self.out.index(0);
        }
        let mut locations = Locations::compute(self.before, self.after);
        context.notes.iter().for_each(|note| self.note(note, &mut locations));
        let mut runs = if wants_runs { locations.runs() } else { Vec::new() };
        runs.retain(|run| matches!(run.place, Place::Physical(_) | Place::Slot { offset: 0, .. }));
        self.out.index(runs.len());
        for run in runs {
            for number in [run.vreg.index(), self.places[run.block], run.from, run.to] {
                self.out.index(number);
            }
            self.out.index(match run.place {
                Place::Physical(reg) => self.names.register(self.after.target(), reg) << 1,
                Place::Slot { slot, .. } => slot.index() << 1 | 1,
                Place::Virtual(..) => unreachable!("those were dropped"),
            });
        }
    }

    fn note(&mut self, note: &Note, locations: &mut Locations<'_>) {
        let position = locations.position(note.block, note.position);
        self.out.index(self.places[note.block]);
        self.out.index(position);
        self.out.index(note.registers.len());
        for &(vreg, subreg) in &note.registers {
            let found = vreg.and_then(|it| locations.find(note.block, note.position, it, subreg));
            let (vreg, subreg) = match found {
                Some((at, Place::Virtual(vreg, subreg))) if at == position => (Some(vreg), subreg),
                _ => (None, Default::default()),
            };
            self.out.optional(vreg.map(VReg::index));
            self.out.index(self.names.subreg(self.after.target(), subreg));
        }
    }
}
