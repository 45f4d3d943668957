//! From MIR operands to SSA names with constraints.
//!
//! regalloc2 has no copy instruction. A copy within a bank only gives a value a second name. That
//! goes for physical registers too: `$edi = COPY %0` vanishes, and the call that reads `$edi` gets
//! `%0` with a fixed constraint.

use ralab_alloc::AllocError;
use ralab_live::{SlotIndex, SlotIndexes, Value, Values};
use ralab_mir::{Block, EntityRef, Function, Inst, Reg, RegOperand};
use ralab_target::{Class, Lanes, PReg, Unit};
use regalloc2::{Operand, OperandConstraint, OperandKind, OperandPos, RegClass, VReg};
use rustc_hash::FxHashMap;

use crate::program::{Binding, ProgramInst};
use crate::registers::{Element, RegisterFile};
use crate::unsupported;

pub(crate) struct Namer<'a> {
    function: &'a Function,
    file: &'a RegisterFile,
    slots: &'a SlotIndexes,
    values: &'a Values,
    /// For each name, the name that it is a copy of, or itself. The values' names come first.
    sources: Vec<VReg>,
    /// What each element holds at this place in the block, and in which units.
    held: FxHashMap<Element, (VReg, Vec<Unit>)>,
    constraints: FxHashMap<Class, Option<OperandConstraint>>,
}

impl<'a> Namer<'a> {
    pub fn new(
        function: &'a Function,
        file: &'a RegisterFile,
        slots: &'a SlotIndexes,
        values: &'a Values,
    ) -> Namer<'a> {
        let (held, constraints) = Default::default();
        let mut this =
            Namer { function, file, slots, values, sources: Vec::new(), held, constraints };
        this.sources = values.iter().map(|(value, _)| this.name(value)).collect();
        this
    }

    pub fn name(&self, value: Value) -> VReg {
        VReg::new(value.index(), self.file.class(self.function[self.values[value].vreg].class))
    }

    pub fn fresh(&mut self, class: RegClass) -> VReg {
        let name = VReg::new(self.sources.len(), class);
        self.sources.push(name);
        name
    }

    /// For each name, the name at the start of its chain of copies.
    pub fn originals(mut self) -> Vec<VReg> {
        let sources = &mut self.sources;
        for name in 0..sources.len() {
            while sources[sources[name].vreg()] != sources[name] {
                sources[name] = sources[sources[name].vreg()];
            }
        }
        self.sources
    }

    /// Begins a block. The entry gets a row that defines the arguments.
    pub fn enter(&mut self, block: Block) -> Option<ProgramInst> {
        self.held.clear();
        let mut row = ProgramInst::default();
        for &(reg, _) in &self.function[block].live_ins {
            self.write_physical(&mut row, reg, OperandPos::Late);
        }
        (block == self.function.entry()).then_some(row)
    }

    /// If an instruction only renames a value, notes that and returns true.
    pub fn follow_copy(&mut self, inst: Inst) -> Result<bool, AllocError> {
        let (data, index) = (&self.function[inst], self.slots.inst(inst));
        let Some((to, from)) =
            data.as_copy().filter(|it| data.operands.len() == 2 && it.1.is_read())
        else {
            return Ok(false);
        };
        let class = self.low_end_of(&to);
        if class.is_none() || class != self.low_end_of(&from) || self.kept(&to, index).is_some() {
            return Ok(false);
        }
        let source = match from.reg {
            Reg::Virtual(vreg) => self.name_at(vreg, index),
            Reg::Physical(reg) => Some(self.read_physical(reg, self.file.elements(reg)[0])?),
        };
        let Some(source) = source else { return Ok(false) };
        match to.reg {
            Reg::Virtual(_) => {
                let result = self.result(&to, index);
                self.sources[result.vreg()] = self.sources[source.vreg()];
            }
            Reg::Physical(reg) => {
                self.held.insert(self.file.elements(reg)[0], (source, self.written_units(reg)));
            }
        }
        Ok(true)
    }

    /// The row for one instruction, or for the terminators of a block.
    pub fn row(&mut self, insts: &[Inst]) -> Result<ProgramInst, AllocError> {
        let function = self.function;
        let mut row = ProgramInst { insts: insts.to_vec(), ..ProgramInst::default() };
        let operands =
            || insts.iter().flat_map(|&it| function[it].indexed_regs().map(move |op| (it, op)));
        for reg in operands().filter(|it| it.1.1.is_read()).filter_map(|it| it.1.1.preg()) {
            for element in self.file.elements(reg) {
                let input = Operand::reg_fixed_use(self.read_physical(reg, element)?, element);
                if !row.operands.contains(&input) {
                    row.operands.push(input);
                }
            }
        }
        for (_, (_, result)) in operands().filter(|it| it.1.1.is_def()) {
            if let Some(reg) = result.preg() {
                self.write_physical(&mut row, reg, timing(result));
            }
        }
        for (inst, (position, input)) in operands().filter(|it| !it.1.1.is_def()) {
            self.add_input(&mut row, inst, position, input)?;
        }
        for (inst, (position, result)) in operands().filter(|it| it.1.1.is_def()) {
            self.add_result(&mut row, inst, position, result)?;
        }
        for mask in insts.iter().filter_map(|&inst| function[inst].mask()) {
            let is_result = |element| fixed(&row, OperandKind::Def).any(|it| it == element);
            row.clobbers =
                self.file.clobbers(mask).into_iter().filter(|&it| !is_result(it)).collect();
        }
        Ok(row)
    }

    fn add_input(
        &mut self,
        row: &mut ProgramInst,
        inst: Inst,
        position: usize,
        input: &RegOperand,
    ) -> Result<(), AllocError> {
        let Some(vreg) = input.vreg() else { return Ok(()) };
        let class = self.class_for(inst, position, input);
        let name = self.name_at(vreg, self.slots.inst(inst)).filter(|_| input.is_read());
        let operand = name.map(|_| row.operands.len());
        if let Some(name) = name {
            let constraint = self.constraint(row, name.class(), class)?;
            row.operands.push(Operand::new(name, constraint, OperandKind::Use, OperandPos::Early));
        }
        let has_value = name.is_some();
        row.bindings.push(Binding { inst, position, class, operand, has_value, keeps_rest: false });
        Ok(())
    }

    fn add_result(
        &mut self,
        row: &mut ProgramInst,
        inst: Inst,
        position: usize,
        result: &RegOperand,
    ) -> Result<(), AllocError> {
        let Some(vreg) = result.vreg() else { return Ok(()) };
        let (data, index) = (&self.function[inst], self.slots.inst(inst));
        if data.defs().filter(|it| it.vreg() == Some(vreg)).count() > 1 {
            return Err(unsupported("an instruction writes one value in two parts"));
        }
        let (name, class) = (self.result(result, index), self.class_for(inst, position, result));
        let is_tied = |binding: &Binding| {
            let input = data.operands[binding.position].as_reg().filter(|_| binding.inst == inst);
            input.is_some_and(|input| input.tied_to == Some(position as u16))
        };
        let tied = row.bindings.iter().position(is_tied);
        let mut reused = tied.and_then(|binding| row.bindings[binding].operand);
        if let (None, Some(kept)) = (reused, self.kept(result, index)) {
            reused = Some(row.operands.len());
            row.operands.push(Operand::reg_use(kept));
        }
        let (constraint, timing) = match reused {
            Some(input) => {
                (self.tie(row, input, class, result.is_early_clobber())?, OperandPos::Late)
            }
            None => (self.constraint(row, name.class(), class)?, timing(result)),
        };
        let operand = Some(row.operands.len());
        row.operands.push(Operand::new(name, constraint, OperandKind::Def, timing));
        let keeps_rest = self.kept(result, index).is_some();
        row.bindings.push(Binding { inst, position, class, operand, has_value: true, keeps_rest });
        // regalloc2 may read a reused input elsewhere and move it, so the tie follows the result.
        if let Some(binding) = tied {
            row.bindings[binding].operand = operand;
        }
        Ok(())
    }

    /// The constraint for a result that takes the place of an input. A reuse cannot be limited to a
    /// class, nor kept from a second read of the same value. A fixed register can do both.
    fn tie(
        &mut self,
        row: &mut ProgramInst,
        input: usize,
        class: Class,
        is_early: bool,
    ) -> Result<OperandConstraint, AllocError> {
        let name = row.operands[input].vreg();
        let is_same = |it: &Operand| self.sources[it.vreg().vreg()] == self.sources[name.vreg()];
        let is_read_again = is_early && row.operands.iter().filter(|it| is_same(it)).count() > 1;
        if self.constraint(row, name.class(), class)? == OperandConstraint::Reg && !is_read_again {
            row.operands[input] = Operand::reg_use(name);
            return Ok(OperandConstraint::Reuse(input));
        }
        let is_open =
            |it: &&mut Operand| !matches!(it.constraint(), OperandConstraint::FixedReg(_));
        for it in row.operands.iter_mut().filter(is_open).filter(|it| it.kind() == OperandKind::Use)
        {
            let timing = if is_early { OperandPos::Late } else { it.pos() };
            *it = Operand::new(it.vreg(), it.constraint(), it.kind(), timing);
        }
        let fixed = self.any_fixed(row, name.class(), class)?;
        row.operands[input] = Operand::new(name, fixed, OperandKind::Use, OperandPos::Early);
        Ok(fixed)
    }

    /// What this operand alone needs, which may be less than its virtual register's class.
    fn class_for(&self, inst: Inst, position: usize, operand: &RegOperand) -> Class {
        let (function, target) = (self.function, self.function.target());
        let own = function[operand.vreg().expect("a virtual operand")].class;
        let info = target.opcode(function[inst].opcode).operands.get(position);
        let is_wider_set = |&class: &Class| {
            target.is_subclass(own, class) && target.lanes(class) == target.lanes(own)
        };
        let is_plain = operand.subreg.is_whole() && operand.tied_to.is_none() && !operand.is_def();
        info.and_then(|it| it.class).filter(|it| is_plain && is_wider_set(it)).unwrap_or(own)
    }

    fn constraint(
        &mut self,
        row: &ProgramInst,
        bank: RegClass,
        class: Class,
    ) -> Result<OperandConstraint, AllocError> {
        let known =
            *self.constraints.entry(class).or_insert_with(|| self.file.constraint(bank, class));
        let competes = |operand: &&Operand, limit| match operand.constraint() {
            OperandConstraint::Limit(_) => operand.class() == bank,
            OperandConstraint::FixedReg(it) => it.class() == bank && it.hw_enc() < limit,
            _ => false,
        };
        // The class may have more registers than its limit does.
        let has_room = |&constraint: &OperandConstraint| match constraint {
            OperandConstraint::Limit(limit) => {
                row.operands.iter().filter(|it| competes(it, limit)).count() < limit
            }
            _ => true,
        };
        known.filter(has_room).map_or_else(|| self.any_fixed(row, bank, class), Ok)
    }

    /// A register of a class that no other operand of the row is fixed to.
    fn any_fixed(
        &self,
        row: &ProgramInst,
        bank: RegClass,
        class: Class,
    ) -> Result<OperandConstraint, AllocError> {
        let taken = || fixed(row, OperandKind::Use).chain(fixed(row, OperandKind::Def));
        let suits = |&it: &Element| {
            self.file.register(it, class).is_some() && taken().all(|other| other != it)
        };
        self.file.allocatable(bank).find(suits).map(OperandConstraint::FixedReg).ok_or_else(|| {
            let name = self.function.target().class_name(class);
            unsupported(format_args!("too few of its registers are in class {name}"))
        })
    }

    fn name_at(&self, vreg: ralab_mir::VReg, index: SlotIndex) -> Option<VReg> {
        self.values.value_at(vreg, 0, index).map(|value| self.name(value))
    }

    fn result(&self, result: &RegOperand, index: SlotIndex) -> VReg {
        let name = result.vreg().and_then(|vreg| self.name_at(vreg, index.of_result(result)));
        name.expect("every write is a value")
    }

    /// The earlier value whose other lanes a partial write keeps.
    fn kept(&self, result: &RegOperand, index: SlotIndex) -> Option<VReg> {
        let is_partial = self.function.written_lanes(result) != self.function.all_lanes(result.reg);
        self.name_at(result.vreg()?, index).filter(|_| is_partial && !result.is_undef())
    }

    /// The class of an operand that is the low end of one element.
    fn low_end_of(&self, operand: &RegOperand) -> Option<RegClass> {
        let (lanes, target) = (self.function.lanes(operand), self.function.target());
        match operand.reg {
            Reg::Virtual(vreg) => (lanes == Lanes::first(lanes.len()))
                .then(|| self.file.class(self.function[vreg].class)),
            Reg::Physical(reg) => {
                let &[element] = self.file.elements(reg).as_slice() else { return None };
                let is_low = target.units(reg)[0] == target.units(self.file.carrier(element).1)[0];
                is_low.then_some(element.class())
            }
        }
    }

    fn read_physical(&self, reg: PReg, element: Element) -> Result<VReg, AllocError> {
        let is_whole = |held: &&(VReg, Vec<Unit>)| {
            self.function.target().units(reg).iter().all(|unit| held.1.contains(unit))
        };
        self.held.get(&element).filter(is_whole).map(|held| held.0).ok_or_else(|| {
            let name = self.function.display_reg(reg);
            unsupported(format_args!("{name} is read where no one write defines it"))
        })
    }

    fn write_physical(&mut self, row: &mut ProgramInst, reg: PReg, timing: OperandPos) {
        for element in self.file.elements(reg) {
            let units = self.written_units(reg);
            if fixed(row, OperandKind::Def).any(|it| it == element) {
                self.held.get_mut(&element).expect("this row has written it").1.extend(units);
            } else {
                let (name, constraint) =
                    (self.fresh(element.class()), OperandConstraint::FixedReg(element));
                // An early result cannot share its register with a fixed input.
                let is_input = fixed(row, OperandKind::Use).any(|it| it == element);
                let timing = if is_input { OperandPos::Late } else { timing };
                row.operands.push(Operand::new(name, constraint, OperandKind::Def, timing));
                self.held.insert(element, (name, units));
            }
        }
    }

    fn written_units(&self, reg: PReg) -> Vec<Unit> {
        [self.function.target().units(reg), self.function.target().zeroed_units(reg)].concat()
    }
}

fn timing(result: &RegOperand) -> OperandPos {
    if result.is_early_clobber() { OperandPos::Early } else { OperandPos::Late }
}

/// The elements that a row's inputs, or its results, are fixed to.
fn fixed(row: &ProgramInst, kind: OperandKind) -> impl Iterator<Item = Element> {
    row.operands.iter().filter_map(move |operand| match operand.constraint() {
        OperandConstraint::FixedReg(element) if operand.kind() == kind => Some(element),
        _ => None,
    })
}
