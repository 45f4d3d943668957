//! Reading and assigning variables, in SSA or not, and keeping track of which lanes have values.

use ralab_mir::{MemoryFlags, Operand, RegFlags, RegOperand, VReg};
use ralab_target::{Class, Lanes, Opcode};
use smallvec::smallvec;

use crate::builder::{Builder, Snapshot};
use crate::catalog::Trait;
use crate::classes::Part;
use crate::pick;

#[derive(Clone, Copy)]
pub struct Variable {
    pub class: Class,
    /// The register that holds it now. Some lane of it has been written on every path, if only
    /// by an `IMPLICIT_DEF`.
    pub vreg: VReg,
    /// The lanes that have a value on every path.
    pub defined: Lanes,
}

impl Builder<'_> {
    pub fn any_variable(&mut self) -> usize {
        self.rng.usize(..self.variables.len())
    }

    /// A variable that passes a test, from among the next few after a random one.
    pub fn find_variable(&mut self, accept: impl Fn(&Variable) -> bool) -> Option<usize> {
        let (start, count) = (self.any_variable(), self.variables.len());
        (start..start + count.min(16)).map(|at| at % count).find(|&at| accept(&self.variables[at]))
    }

    /// The parts of a class that this function may name.
    pub fn parts(&self, class: Class) -> &'static [Part] {
        if self.shape.subregisters { self.classes.parts(class) } else { &[] }
    }

    pub fn is_whole(&self, at: usize) -> bool {
        self.variables[at].defined == self.target.lanes(self.variables[at].class)
    }

    pub fn read(&self, at: usize) -> RegOperand {
        RegOperand::read(self.variables[at].vreg)
    }

    pub fn snapshot(&self) -> Snapshot {
        self.variables.iter().map(|variable| variable.vreg).collect()
    }

    /// The result operand for an instruction that replaces a variable's value.
    pub fn redefine(&mut self, at: usize, defined: Lanes) -> RegOperand {
        let variable = &mut self.variables[at];
        if self.shape.ssa {
            variable.vreg = self.function.add_vreg(variable.class);
        }
        variable.defined = defined;
        RegOperand::write(variable.vreg)
    }

    /// Assigns a value, which has `defined` lanes, to a variable.
    pub fn assign(&mut self, at: usize, value: RegOperand, defined: Lanes) {
        let class = self.variables[at].class;
        let defined = defined & self.target.lanes(class);
        let same_class = value.vreg().filter(|&it| self.function[it].class == class);
        match same_class.filter(|_| self.shape.ssa && value.subreg.is_whole()) {
            Some(vreg) if self.chance(70) => self.variables[at] = Variable { class, vreg, defined },
            _ => {
                let result = self.redefine(at, defined);
                self.copy(result, value);
            }
        }
    }

    /// Assigns a whole value to a variable like it, or else makes it observable.
    pub fn consume(&mut self, value: RegOperand, class: Class) {
        let classes = self.classes;
        match self.find_variable(|it| classes.alike(it.class, class)) {
            Some(at) => self.assign(at, value, self.target.lanes(class)),
            None => {
                let value = if value.preg().is_some() { self.copied(class, value) } else { value };
                self.observe(value, class);
            }
        }
    }

    /// The result operand for an instruction that writes part of a variable, outside SSA.
    pub fn redefine_part(&mut self, at: usize, part: Part, keep_rest: bool) -> RegOperand {
        let kept = self.note_part_written(at, part, keep_rest);
        let flags = if kept.is_empty() { RegFlags::UNDEF } else { RegFlags::empty() };
        RegOperand::write(self.variables[at].vreg).at(part.index).with(flags)
    }

    /// Returns the other lanes that keep their values. Zeroed ones do not: a copy may be deleted.
    fn note_part_written(&mut self, at: usize, part: Part, keep_rest: bool) -> Lanes {
        let variable = &mut self.variables[at];
        let written = self.target.written_lanes(variable.class, part.index).expect("its own part");
        let kept = if keep_rest { variable.defined - written } else { Lanes::NONE };
        variable.defined = kept | part.lanes;
        kept
    }

    /// Assigns a whole value to part of a variable.
    pub fn assign_part(&mut self, at: usize, part: Part, value: RegOperand, keep_rest: bool) {
        if !self.shape.ssa {
            let result = self.redefine_part(at, part, keep_rest);
            return self.copy(result, value);
        }
        let mut base = self.read(at);
        if self.note_part_written(at, part, keep_rest).is_empty() {
            base = RegOperand::read(self.function.add_vreg(self.variables[at].class));
            self.emit(Opcode::IMPLICIT_DEF, smallvec![base.with(RegFlags::DEF).into()]);
        }
        let result = self.redefine(at, self.variables[at].defined);
        let base = RegOperand { tied_to: Some(0), ..base };
        let operands =
            smallvec![result.into(), base.into(), value.into(), Operand::SubReg(part.index)];
        self.emit(Opcode::INSERT_SUBREG, operands);
    }

    /// A value in all the lanes of a class or one like it: a variable, part of one, or a new one.
    pub fn value(&mut self, class: Class) -> RegOperand {
        let bank = self.target.class(class).bank;
        for _ in 0..12 {
            let at = self.any_variable();
            let variable = self.variables[at];
            if self.target.class(variable.class).bank != bank && self.chance(80) {
                continue;
            }
            if self.is_whole(at) && self.classes.alike(variable.class, class) {
                return self.read(at);
            }
            let fits = |it: &&Part| {
                variable.defined.contains(it.lanes) && self.classes.alike(it.exact, class)
            };
            let parts: Vec<_> = self.parts(variable.class).iter().filter(fits).collect();
            if !parts.is_empty() {
                return self.read(at).at(pick(&mut self.rng, &parts).index);
            }
        }
        self.new_value(class)
    }

    /// A value of a class or one like it that depends on no other.
    pub fn new_value(&mut self, class: Class) -> RegOperand {
        let constant = self.catalog.draw(&mut self.rng, class, Trait::Constant);
        let load = self.catalog.draw(&mut self.rng, class, Trait::InvariantLoad);
        match (constant, load, self.rng.u32(..8)) {
            (Some(constant), _, 0..=4) => {
                let inst = self.operate(constant, &[]);
                self.result(inst, 0)
            }
            (_, Some(load), 4..=5) => {
                let address: Vec<_> = load.inputs().map(|it| (it.0, Operand::NoReg)).collect();
                let inst = self.operate(load, &address);
                let bits: u32 = self.target.class(class).lane_bits.iter().sum();
                let text =
                    self.function.keep(&format!("(dereferenceable invariant load (s{bits}))"));
                self.function[inst].memory = MemoryFlags::LOAD | MemoryFlags::INVARIANT;
                self.function[inst].memory_text = text;
                self.result(inst, 0)
            }
            _ => {
                let vreg = self.function.add_vreg(class);
                let result = RegOperand::write(vreg).with(RegFlags::IMPLICIT);
                self.inline_asm(Opcode::INLINEASM, &[result.into()]);
                RegOperand::read(vreg)
            }
        }
    }

    /// Gives every variable its first value, in a block that has no predecessor.
    pub fn initialise(&mut self) {
        self.variables.iter_mut().for_each(|variable| variable.defined = Lanes::NONE);
        let arguments = if self.block == self.function.entry() { self.arguments() } else { vec![] };
        for &(reg, at) in &arguments {
            self.assign(at, RegOperand::read(reg), self.function.all_lanes(reg.into()));
            self.function.live_ins.push((reg, None));
            self.function[self.block].live_ins.push((reg, None));
        }
        for at in (0..self.variables.len()).filter(|&at| arguments.iter().all(|it| it.1 != at)) {
            let class = self.variables[at].class;
            if self.shape.undefined && self.chance(8) {
                self.undefine(at);
            } else {
                let value = self.new_value(class);
                self.assign(at, value, self.target.lanes(class));
            }
        }
    }

    pub fn undefine(&mut self, at: usize) {
        let result = self.redefine(at, Lanes::NONE);
        self.emit(Opcode::IMPLICIT_DEF, smallvec![result.into()]);
    }

    /// Takes the value from one part of a variable, outside SSA, and spares some lanes.
    pub fn undefine_part(&mut self, at: usize, spared: Lanes) {
        let class = self.variables[at].class;
        let is_apart = |it: &&Part| {
            self.target.written_lanes(class, it.index).is_some_and(|it| !it.overlaps(spared))
        };
        let parts: Vec<_> = self.parts(class).iter().filter(is_apart).collect();
        let Some(&part) = self.rng.choice(parts) else { return };
        let result = self.redefine_part(at, part, true);
        self.variables[at].defined -= part.lanes;
        self.emit(Opcode::IMPLICIT_DEF, smallvec![result.into()]);
    }

    /// Gives values to the lanes that the successors count on.
    pub fn keep_promises<'p>(&mut self, promises: impl Iterator<Item = &'p [Lanes]> + Clone) {
        for at in 0..self.variables.len() {
            let owed = promises.clone().fold(Lanes::NONE, |lanes, promise| lanes | promise[at]);
            let Variable { class, defined, .. } = self.variables[at];
            if defined.contains(owed) {
                // LLVM's coalescer erases an `IMPLICIT_DEF`, unless it outlives its block.
                if self.shape.for_llc && !self.shape.ssa && self.chance(50) {
                    self.undefine_part(at, owed);
                }
            } else if let Some(&part) = self.parts(class).iter().find(|part| part.lanes == owed) {
                let value = self.value(part.class);
                self.assign_part(at, part, value, true);
            } else {
                let value = self.value(class);
                self.assign(at, value, self.target.lanes(class));
            }
        }
    }
}
