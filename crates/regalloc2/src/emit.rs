//! From regalloc2's allocations and edits to allocated MIR.

use ralab_alloc::AllocError;
use ralab_live::Cfg;
use ralab_mir::{
    Function, Inst, InstData, MemoryFlags, Operand, RegFlags, RegOperand, SlotAccess, StackObject,
};
use ralab_target::{Opcode, PReg, Piece, SubReg};
use regalloc2::{Allocation, Edit, InstOrEdit, Output, RegClass};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::program::{Binding, BlockOrigin, InstKind, Program, ProgramInst};
use crate::registers::{Element, RegisterFile};
use crate::{live_ins, unsupported};

pub(crate) fn emit(
    input: &Function,
    cfg: &Cfg,
    file: &RegisterFile,
    program: &Program,
    output: &Output,
) -> Result<Function, AllocError> {
    let (slots, partial_writes) = Default::default();
    let mut emitter = Emitter { input, file, out: input.clone(), slots, partial_writes };
    let (mut edges, mut edge_code) = (Vec::new(), Vec::new());
    for (number, block) in program.blocks.iter().enumerate() {
        let mut code = Vec::new();
        for item in output.block_insts_and_edits(program, regalloc2::Block::new(number)) {
            match item {
                InstOrEdit::Edit(&Edit::Move { from, to }) => code.extend(emitter.edit(from, to)),
                InstOrEdit::Inst(it) => {
                    emitter.row(&program.rows[it.index()], output.inst_allocs(it), &mut code);
                }
            }
        }
        match block.origin {
            BlockOrigin::Block(block) => emitter.out[block].insts = code,
            BlockOrigin::Edge(..) if code.is_empty() => {}
            BlockOrigin::Edge(from, to) if input.can_split_edge(from, to, cfg.predecessors(to)) => {
                edges.push((from, to));
                edge_code.push(code);
            }
            BlockOrigin::Edge(..) => {
                return Err(unsupported("it needs code on an edge that cannot be split"));
            }
        }
    }
    let mut out = emitter.out;
    for (middle, code) in out.split_edges(&edges).into_iter().zip(edge_code) {
        out[middle].insts.splice(0..0, code);
    }
    out.live_ins.iter_mut().for_each(|live_in| live_in.1 = None);
    live_ins::set(&mut out, file, &emitter.partial_writes);
    ralab_debug::carry(input, &mut out);
    Ok(out)
}

struct Emitter<'a> {
    input: &'a Function,
    file: &'a RegisterFile,
    out: Function,
    slots: FxHashMap<(usize, RegClass), StackObject>,
    /// The operands that write part of an element and keep the rest.
    partial_writes: FxHashSet<(Inst, usize)>,
}

impl Emitter<'_> {
    fn row(&mut self, row: &ProgramInst, allocations: &[Allocation], code: &mut Vec<Inst>) {
        if row.kind == InstKind::Undefined
            && let Some(element) = allocations[0].as_reg()
        {
            let result = RegOperand::write(self.file.carrier(element).1).into();
            let data = InstData::new(Opcode::IMPLICIT_DEF, [result].into_iter().collect());
            code.push(self.out.insts.push(data));
        }
        let mut results = Vec::new();
        for binding in row.bindings.iter().filter(|it| it.operand.is_some()) {
            let element = binding.operand.and_then(|at| allocations[at].as_reg());
            let reg = element.and_then(|element| self.file.register(element, binding.class));
            self.rename(binding, reg.expect("regalloc2 keeps to the constraints"));
        }
        for &inst in &row.insts {
            results.extend(self.out[inst].defs().filter_map(RegOperand::preg));
        }
        for binding in row.bindings.iter().filter(|it| it.operand.is_none()) {
            let target = self.input.target();
            let any = self.input.machine.order(binding.class).iter().copied();
            let apart = any.min_by_key(|&reg| results.iter().any(|&it| target.overlap(it, reg)));
            self.rename(binding, apart.unwrap_or(target.class(binding.class).registers[0]));
        }
        for &inst in &row.insts {
            let is_allocated =
                |it: &RegOperand| it.preg().is_some_and(|it| !self.file.elements(it).is_empty());
            for operand in self.out[inst].regs_mut().filter(|it| is_allocated(it)) {
                operand.flags.remove(RegFlags::KILLED | RegFlags::DEAD);
            }
            code.push(inst);
        }
    }

    /// Puts the operand's part of `reg` in its place. A result that zeroes the rest of its
    /// register also mentions that, so that later passes keep the zeroes.
    fn rename(&mut self, binding: &Binding, reg: PReg) {
        let (input, &Binding { inst, position, has_value, .. }) = (self.input, binding);
        let old = input[inst].operands[position].as_reg().expect("a register operand");
        let part = match old.subreg.is_whole() {
            true => reg,
            false => input.target().part(reg, input.lanes(old)).expect("a class has its indices"),
        };
        let mut new = RegOperand { reg: part.into(), subreg: SubReg::WHOLE, ..*old };
        new.flags.set(RegFlags::UNDEF, !has_value);
        let operands = &mut self.out[inst].operands;
        operands[position] = new.into();
        if old.is_def() && part != reg {
            if input.written_lanes(old) == input.all_lanes(old.reg) {
                operands.push(RegOperand::write(reg).with(RegFlags::IMPLICIT).into());
            } else if binding.keeps_rest {
                self.partial_writes.insert((inst, position));
            }
        }
    }

    fn edit(&mut self, from: Allocation, to: Allocation) -> Option<Inst> {
        let data = match (from.as_reg(), to.as_reg()) {
            _ if from == to => return None,
            (Some(from), Some(to)) => {
                let [to, from] = [to, from].map(|it| RegOperand::read(self.file.carrier(it).1));
                InstData::copy(to, from)
            }
            (Some(element), None) => self.slot_access(element, to, false),
            (None, Some(element)) => self.slot_access(element, from, true),
            (None, None) => unreachable!("regalloc2 never moves from slot to slot"),
        };
        Some(self.out.insts.push(data))
    }

    fn slot_access(&mut self, element: Element, slot: Allocation, loads: bool) -> InstData {
        let (class, reg) = self.file.carrier(element);
        let form = self.input.machine.spill_form(class).expect("a carrier has a spill form");
        let slot = self.slots.entry((slot.index(), element.class()));
        let slot = *slot.or_insert_with(|| self.out.add_spill_slot(form));
        let (template, memory) =
            if loads { (&form.load, MemoryFlags::LOAD) } else { (&form.store, MemoryFlags::STORE) };
        let data = InstData::from_template(self.input.target(), template, |piece| match piece {
            Piece::Value => RegOperand::read(reg).into(),
            _ => Operand::Stack(slot),
        });
        let access = SlotAccess { slot, offset: 0, bytes: form.bytes, loads, stores: !loads };
        InstData { memory, slot_access: Some(access), ..data }
    }
}
