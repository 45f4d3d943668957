//! The statements that fill a block.

use ralab_mir::{InstData, Operand, Operands, RegFlags, RegOperand};
use ralab_target::{Class, Lanes, Opcode};

use crate::builder::Builder;
use crate::catalog::Trait;
use crate::classes::Part;
use crate::operation::{Operation, Slot};
use crate::pick;
use crate::variables::Variable;

const COMPUTATIONS: [Trait; 12] = [
    Trait::Plain,
    Trait::Plain,
    Trait::Tied,
    Trait::Tied,
    Trait::Commutable,
    Trait::Commutable,
    Trait::Foldable,
    Trait::EarlyClobber,
    Trait::SeveralResults,
    Trait::FixedRegisters,
    Trait::Conditional,
    Trait::Load,
];

impl Builder<'_> {
    pub fn random_statement(&mut self) {
        let at = self.any_variable();
        let class = self.variables[at].class;
        let has_parts = !self.parts(class).is_empty();
        match self.rng.u32(..100) {
            0..14 => self.copy_statement(),
            14..18 => self.swap(at),
            18..30 => self.observe_variable(at),
            30..37 => {
                let value = self.new_value(class);
                self.assign(at, value, self.target.lanes(class));
            }
            37..43 if self.shape.calls && self.catalog.control.call.is_some() => self.call(true),
            43..45 if self.shape.undefined => self.undefine(at),
            65..69 if has_parts && self.shape.for_llc && !self.shape.ssa => {
                self.undefine_part(at, Lanes::NONE)
            }
            45..54 if has_parts => self.write_part(at),
            54..61 if has_parts => self.assemble(at),
            61..65 if has_parts => self.zero_extend(at),
            _ => self.compute(at),
        }
    }

    /// Copies a variable, or part of one, to another. Touches no physical register.
    pub fn copy_statement(&mut self) {
        let (from, classes) = (self.any_variable(), self.classes);
        let Variable { mut class, mut defined, .. } = self.variables[from];
        let mut value = self.read(from);
        let parts = self.parts(class);
        if !parts.is_empty() && self.chance(50) {
            let part = pick(&mut self.rng, parts);
            (class, defined, value) =
                (part.exact, part.lanes.extract(defined), value.at(part.index));
        }
        // In the middle of setting up an instruction, the inputs chosen for it must stay whole.
        let keeps_lanes = |it: &Variable| {
            defined.contains(it.defined) && it.vreg != value.vreg().expect("a variable")
        };
        let to = self.find_variable(|it| classes.can_copy(class, it.class) && keeps_lanes(it));
        if let Some(to) =
            to.filter(|&to| defined.overlaps(self.target.lanes(self.variables[to].class)))
        {
            self.assign(to, value, defined);
        }
    }

    fn swap(&mut self, a: usize) {
        let first = self.variables[a];
        let is_partner = |it: &Variable| it.class == first.class && it.vreg != first.vreg;
        let Some(b) = self.find_variable(is_partner) else { return };
        let saved =
            if self.shape.ssa { self.read(a) } else { self.copied(first.class, self.read(a)) };
        self.assign(a, self.read(b), self.variables[b].defined);
        self.assign(b, saved, first.defined);
    }

    /// Makes the lanes of a variable that have values observable, and now and then the others.
    pub fn observe_variable(&mut self, at: usize) {
        let Variable { class, defined, .. } = self.variables[at];
        if self.is_whole(at) || self.shape.undefined && self.chance(15) {
            return self.observe(self.read(at), class);
        }
        let mut rest = defined;
        for part in self.parts(class) {
            if defined.contains(part.lanes) && rest.overlaps(part.lanes) {
                self.observe(self.read(at).at(part.index), part.class);
                rest -= part.lanes;
            }
        }
    }

    /// Hands a value of a class, or of one like it, to an instruction with an effect.
    pub fn observe(&mut self, value: RegOperand, class: Class) {
        let sink = self.catalog.draw(&mut self.rng, class, Trait::Sink);
        match sink.and_then(|sink| Some((sink, self.as_input(sink, value, class)?))) {
            Some((sink, input)) => _ = self.operate(sink, &[input]),
            None => self.inline_asm(Opcode::INLINEASM, &[value.with(RegFlags::IMPLICIT).into()]),
        }
    }

    /// Makes a value ready to be the last input of an operation that takes one like it.
    fn as_input(
        &mut self,
        operation: &Operation,
        value: RegOperand,
        class: Class,
    ) -> Option<(usize, Operand)> {
        let (at, home) = operation.inputs().filter(|it| self.classes.alike(it.1, class)).last()?;
        let is_ready = value.subreg.is_whole() && self.function.operand_class(&value) == Some(home);
        Some((at, if is_ready { value } else { self.copied(home, value) }.into()))
    }

    fn draw_computation(&mut self, class: Class) -> Option<&'static Operation> {
        let catalog = self.catalog;
        (0..4).find_map(|_| {
            let wanted = pick(&mut self.rng, &COMPUTATIONS);
            // LLVM keeps such a result from an undefined input only in a pass that comes earlier.
            let may_clobber = !(self.shape.for_llc && self.shape.undefined);
            let drawn = catalog.draw(&mut self.rng, class, wanted);
            drawn.filter(|it| may_clobber || it.data.operands.iter().all(|it| !it.early_clobber))
        })
    }

    /// Assigns the first result of a random operation to a variable.
    fn compute(&mut self, at: usize) {
        let class = self.variables[at].class;
        let Some(operation) = self.draw_computation(class) else { return self.assemble(at) };
        let is_direct =
            !self.shape.ssa && self.can_write(operation, class, class) && self.chance(60);
        let mut given = Vec::new();
        if is_direct {
            given.push((0, RegOperand::write(self.variables[at].vreg).into()));
            if self.is_whole(at) && self.chance(60) {
                given.extend(tied_input(operation).map(|input| (input, self.read(at).into())));
            }
        }
        if self.shape.undefined && self.chance(4) {
            let undefined = |(input, home)| {
                (input, RegOperand::read(self.function.add_vreg(home)).with(RegFlags::UNDEF).into())
            };
            given.extend(operation.inputs().next().map(undefined));
        }
        let inst = self.operate(operation, &given);
        let mut implicit = operation
            .data
            .implicit_defs
            .iter()
            .filter_map(|&reg| Some((reg, self.classes.holder(reg)?)));
        let fixed_result = implicit
            .next_back()
            .map(|(reg, class)| (self.copied(class, RegOperand::read(reg)), class));
        if is_direct {
            self.variables[at].defined = self.target.lanes(class);
        } else if operation.data.defs > 0 {
            self.assign(at, self.result(inst, 0), self.target.lanes(class));
        }
        let others = (1..operation.data.defs)
            .filter_map(|at| Some((self.result(inst, at), operation.home(at)?)));
        for (value, class) in others.chain(fixed_result).collect::<Vec<_>>() {
            if self.chance(80) {
                self.consume(value, class);
            }
        }
    }

    /// Whether an operation's one result can be a `class` part of a variable of class `whole`,
    /// which may be among its inputs too.
    fn can_write(&self, operation: &Operation, class: Class, whole: Class) -> bool {
        let Some(&Slot::Register { wanted, .. }) = operation.slots.first() else { return false };
        operation.data.defs == 1
            && operation.condition.is_none()
            && !operation.data.operands[0].early_clobber
            && self.classes.satisfies(class, wanted)
            && operation.fits(self.classes, Some((0, whole)))
    }

    /// Computes a variable from its own value and others, if the target has a way.
    pub fn update(&mut self, at: usize) {
        let class = self.variables[at].class;
        for _ in 0..8 {
            let Some(operation) = self.catalog.draw(&mut self.rng, class, Trait::Plain) else {
                break;
            };
            let home = operation.home(0).expect("a plain operation has a result");
            let result = Operand::from(RegOperand::write(self.function.add_vreg(home)));
            let input = match tied_input(operation) {
                Some(input) => Some((input, self.tie(result, self.read(at)).into())),
                None => self.as_input(operation, self.read(at), class),
            };
            let Some(input) = input else { continue };
            let inst = self.operate(operation, &[(0, result), input]);
            return self.assign(at, self.result(inst, 0), self.target.lanes(class));
        }
        self.observe(self.read(at), class);
        let value = self.new_value(class);
        self.assign(at, value, self.target.lanes(class));
    }

    /// Writes one part of a variable, by a copy or by an operation.
    pub fn write_part(&mut self, at: usize) {
        let class = self.variables[at].class;
        let parts = self.parts(class);
        let part = pick(&mut self.rng, parts);
        let keep_rest = !self.shape.undefined || self.chance(80);
        let operation = self.draw_computation(part.class).filter(|it| {
            let in_place = !it.ties(0) || self.variables[at].defined.contains(part.lanes);
            !self.shape.ssa && in_place && self.can_write(it, part.exact, class)
        });
        let Some(operation) = operation.filter(|_| self.chance(50)) else {
            let value = self.value(part.class);
            return self.assign_part(at, part, value, keep_rest);
        };
        let place = self.read(at).at(part.index);
        let mut given = vec![(0, place.into())];
        given.extend(tied_input(operation).map(|input| (input, place.into())));
        let inst = self.operate(operation, &given);
        self.function[inst].operands[0] =
            self.redefine_part(at, part, keep_rest || operation.ties(0)).into();
    }

    /// Builds a variable from parts that are often those of other tuples, or its own: a swizzle.
    pub fn assemble(&mut self, at: usize) {
        let class = self.variables[at].class;
        let mut parts = self.parts(class).to_vec();
        self.rng.shuffle(&mut parts);
        // Whole registers of the bank first, so that a tuple is not built from slivers.
        let elements = self.target.elements(class);
        parts.sort_by_key(|it| {
            elements
                .iter()
                .any(|&element| element.overlaps(it.lanes) && !it.lanes.contains(element))
        });
        // LLVM's coalescer meets its hard cases when it joins two tuples that share some lanes.
        let wants_model = self.shape.for_llc && self.chance(60);
        let model = wants_model.then(|| self.find_variable(|it| it.class == class)).flatten();
        let (mut written, mut pieces) = (Lanes::NONE, Vec::<(Part, RegOperand)>::new());
        for part in parts {
            let lanes = self.target.written_lanes(class, part.index).expect("its own part");
            if !written.overlaps(lanes) {
                written |= lanes;
                if pieces.is_empty() || !self.shape.undefined || self.chance(85) {
                    let of_model = model.and_then(|model| self.part_like(model, part));
                    pieces.push((part, of_model.unwrap_or_else(|| self.value(part.class))));
                }
            }
        }
        if pieces.is_empty() {
            return;
        }
        let tuple = RegOperand::write(self.function.add_vreg(class));
        if self.shape.ssa {
            let inputs = pieces.iter().flat_map(|it| [it.1.into(), Operand::SubReg(it.0.index)]);
            let operands: Operands = [tuple.into()].into_iter().chain(inputs).collect();
            self.emit(Opcode::REG_SEQUENCE, operands);
        } else {
            for (position, &(part, value)) in pieces.iter().enumerate() {
                let flags = if position == 0 { RegFlags::UNDEF } else { RegFlags::empty() };
                self.copy(tuple.at(part.index).with(flags), value);
            }
        }
        let defined = pieces.iter().fold(Lanes::NONE, |lanes, piece| lanes | piece.0.lanes);
        self.assign(at, RegOperand::read(tuple.reg), defined);
    }

    /// Some part of a variable that has a value and could take the place of this one.
    fn part_like(&mut self, at: usize, part: Part) -> Option<RegOperand> {
        let Variable { class, defined, .. } = self.variables[at];
        let fits =
            |it: &&Part| defined.contains(it.lanes) && self.classes.alike(it.exact, part.exact);
        let candidates: Vec<_> = self.parts(class).iter().filter(fits).collect();
        let chosen = self.rng.choice(candidates).filter(|_| self.chance(80))?;
        Some(self.read(at).at(chosen.index))
    }

    /// Widens a result whose instruction has zeroed the rest of the register.
    fn zero_extend(&mut self, at: usize) {
        let class = self.variables[at].class;
        let all = self.target.lanes(class);
        let zeroes_rest = |it: &&Part| self.target.written_lanes(class, it.index) == Some(all);
        let Some(&part) = self.parts(class).iter().rfind(zeroes_rest) else { return };
        let operation = self.catalog.draw(&mut self.rng, part.class, Trait::Plain);
        let fits = |it: &&Operation| {
            it.home(0).is_some_and(|home| {
                self.target.matching_subclass(class, part.index, home).is_some()
            })
        };
        let Some(operation) = operation.filter(fits) else { return };
        let inst = self.operate(operation, &[]);
        let (narrow, wide) = (self.result(inst, 0), self.function.add_vreg(class));
        let widening = InstData::subreg_to_reg(RegOperand::write(wide), narrow, part.index);
        self.emit(widening.opcode, widening.operands);
        self.assign(at, RegOperand::read(wide), all);
        if self.chance(40) {
            self.consume(narrow, part.class);
        }
    }
}

/// The position of the input that is tied to the first result.
fn tied_input(operation: &Operation) -> Option<usize> {
    operation.slots.iter().position(|slot| matches!(slot, Slot::Tied(0)))
}
