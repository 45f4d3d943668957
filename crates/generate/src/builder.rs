//! Writing the blocks of a plan, and single instructions in them.

use std::rc::Rc;

use fastrand::Rng;
use ralab_mir::{
    Block, EntityRef, Function, Inst, InstData, Operand, Operands, RegFlags, RegOperand, VReg,
};
use ralab_target::{Class, Lanes, Opcode, OpcodeFlags, PReg, Target};
use smallvec::smallvec;

use crate::catalog::Catalog;
use crate::classes::Classes;
use crate::operation::{Operation, Slot};
use crate::plan::Plan;
use crate::variables::Variable;
use crate::{Shape, chance, phis, pick};

/// The register of every variable at some point.
pub type Snapshot = Rc<[VReg]>;

/// Operands that the caller of [`Builder::operate`] has chosen, by position.
pub type Given<'a> = &'a [(usize, Operand)];

/// A function under construction.
pub struct Builder<'a> {
    pub function: Function,
    pub rng: Rng,
    pub catalog: &'static Catalog,
    pub classes: &'static Classes,
    pub target: &'static Target,
    pub shape: &'a Shape,
    pub variables: Vec<Variable>,
    /// The block that instructions go to.
    pub block: Block,
}

impl<'a> Builder<'a> {
    pub fn new(
        name: String,
        catalog: &'static Catalog,
        shape: &'a Shape,
        rng: Rng,
        variables: &[Class],
    ) -> Builder<'a> {
        let (classes, target) = (&catalog.classes, catalog.classes.target);
        let mut function = Function::new(name, classes.machine);
        let variable =
            |&class| Variable { class, vreg: function.add_vreg(class), defined: Lanes::NONE };
        let variables = variables.iter().map(variable).collect();
        Builder { function, rng, catalog, classes, target, shape, variables, block: Block::new(0) }
    }

    /// Writes every block of a plan, with `fill` for what comes between its entry and its exit.
    pub fn build(&mut self, plan: &Plan, mut fill: impl FnMut(&mut Self, usize)) {
        self.lay_out(plan);
        let promises = self.promises(plan.nodes.len());
        let predecessors = self.function.predecessors();
        let mut incoming = vec![Vec::<(Block, Snapshot)>::new(); plan.nodes.len()];
        for (at, node) in plan.nodes.iter().enumerate() {
            self.block = Block::new(at);
            match (predecessors[self.block].len(), incoming[at].first()) {
                (0, _) => self.initialise(),
                (1, Some((_, only))) => self.enter(Some(only), &promises[at]),
                _ => self.enter(None, &promises[at]),
            }
            fill(self, at);
            self.keep_promises(node.edges.iter().map(|edge| &promises[edge.0][..]));
            for (edge, snapshot) in node.edges.iter().zip(self.exit(node)) {
                incoming[edge.0].push((self.block, snapshot));
            }
        }
        if self.shape.ssa {
            self.connect_phis(&incoming);
            phis::prune(&mut self.function);
        }
    }

    /// For each block, the lanes of each variable that have values on entry.
    fn promises(&mut self, blocks: usize) -> Vec<Vec<Lanes>> {
        let whole = self.variables.iter().map(|it| self.target.lanes(it.class)).collect();
        let mut promises: Vec<Vec<_>> = vec![whole; blocks];
        for at in 0..self.variables.len() {
            let class = self.variables[at].class;
            let (parts, elements) = (self.parts(class), self.target.elements(class));
            let fewer = match self.rng.u32(..10) {
                0..=2 if !parts.is_empty() => pick(&mut self.rng, parts).lanes,
                3 => Lanes::NONE,
                4..=6 if self.shape.for_llc && elements.len() > 2 => {
                    self.target.lanes(class) - pick(&mut self.rng, elements)
                }
                _ => continue,
            };
            let percent = if self.shape.undefined { pick(&mut self.rng, &[50, 100]) } else { 0 };
            let weakened = promises.iter_mut().filter(|_| chance(&mut self.rng, percent));
            weakened.for_each(|promise| promise[at] = fewer);
        }
        promises
    }

    /// Starts a block from the registers of its only predecessor, or else from PHIs.
    fn enter(&mut self, only: Option<&Snapshot>, promise: &[Lanes]) {
        for (at, &defined) in promise.iter().enumerate() {
            self.variables[at].defined = defined;
            if let Some(snapshot) = only {
                self.variables[at].vreg = snapshot[at];
            } else if self.shape.ssa {
                let result = self.redefine(at, defined);
                self.emit(Opcode::PHI, smallvec![result.into()]);
            }
        }
        self.label_landing_pad();
    }

    fn connect_phis(&mut self, incoming: &[Vec<(Block, Snapshot)>]) {
        for (at, edges) in incoming.iter().enumerate().filter(|it| it.1.len() > 1) {
            for variable in 0..self.variables.len() {
                let phi = self.function[Block::new(at)].insts[variable];
                for (from, snapshot) in edges {
                    let input = RegOperand::read(snapshot[variable]).into();
                    self.function[phi].operands.extend([input, Operand::Block(*from)]);
                }
            }
        }
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        chance(&mut self.rng, percent)
    }

    /// Adds an instruction with exactly these operands.
    pub fn emit(&mut self, opcode: Opcode, operands: Operands) -> Inst {
        self.function.append(self.block, InstData::new(opcode, operands))
    }

    pub fn copy(&mut self, to: RegOperand, from: RegOperand) {
        self.function.append(self.block, InstData::copy(to, from));
    }

    /// A new register that holds a copy.
    pub fn copied(&mut self, class: Class, from: RegOperand) -> RegOperand {
        let vreg = self.function.add_vreg(class);
        self.copy(RegOperand::write(vreg), from);
        RegOperand::read(vreg)
    }

    /// Adds an empty inline assembly statement, which has an effect and takes any operand.
    pub fn inline_asm(&mut self, opcode: Opcode, rest: &[Operand]) {
        const HAS_SIDE_EFFECTS: Operand = Operand::Imm(1);
        let text = Operand::Symbol(self.function.intern("&\"\""));
        let mut operands: Operands = smallvec![text, HAS_SIDE_EFFECTS];
        for &operand in rest {
            match operand {
                // LLVM takes an implicit operand for a note on liveness, which it may widen. An
                // explicit one follows an `InlineAsm::Flag` for one register of any class.
                Operand::Reg(mut reg) if self.shape.for_llc => {
                    reg.flags -= RegFlags::IMPLICIT;
                    operands.extend([Operand::Imm(if reg.is_def() { 10 } else { 9 }), reg.into()]);
                }
                _ => operands.push(operand),
            }
        }
        self.emit(opcode, operands);
    }

    /// Adds an instruction and all that must precede it. Operands that are not given are new
    /// registers for results, and values at hand for inputs.
    pub fn operate(&mut self, operation: &Operation, given: Given<'_>) -> Inst {
        let mut operands = Operands::new();
        // One operand at most is part of a wider register, so that all are sure to fit.
        let mut may_widen = given.is_empty();
        for (at, &slot) in operation.slots.iter().enumerate() {
            let operand = match (given.iter().find(|it| it.0 == at), slot) {
                (Some(&(_, operand)), _) => operand,
                (_, Slot::Register { home, .. }) if at < operation.data.defs => {
                    RegOperand::write(self.function.add_vreg(home)).into()
                }
                (_, Slot::Register { wanted, home }) => {
                    let value = self.value(home);
                    let stays = self.can_be_operand(value, operation, at, wanted, &mut may_widen);
                    if stays { value } else { self.copied(home, value) }.into()
                }
                (_, Slot::Tied(result)) => {
                    let value = self.value(operation.home(result).expect("a register result"));
                    self.tie(operands[result], value).into()
                }
                (_, Slot::Absent) => Operand::NoReg,
                (_, Slot::Immediate) => Operand::Imm(self.immediate(operation, at)),
            };
            operands.push(operand);
        }
        self.set_up_implicit_inputs(operation);
        let mut data = InstData::build(self.target, operation.opcode, operands);
        if operation.has(OpcodeFlags::FP_EXCEPTION) && self.chance(80) {
            data.modifiers = self.function.keep("nofpexcept");
        }
        self.function.append(self.block, data)
    }

    fn can_be_operand(
        &mut self,
        value: RegOperand,
        operation: &Operation,
        at: usize,
        wanted: Class,
        may_widen: &mut bool,
    ) -> bool {
        let whole = self.function[value.vreg().expect("values are virtual")].class;
        let class = self.function.operand_class(&value);
        class.is_some_and(|class| self.classes.satisfies(class, wanted))
            && (operation.home(at) == Some(whole)
                || std::mem::take(may_widen) && operation.fits(self.classes, Some((at, whole))))
            && self.chance(85)
    }

    /// The input that is tied to `result` and holds `value`.
    pub fn tie(&mut self, result: Operand, value: RegOperand) -> RegOperand {
        let result = *result.as_reg().expect("a register result");
        let class = self.function[result.vreg().expect("a virtual result")].class;
        if self.shape.ssa {
            let is_ready =
                value.subreg.is_whole() && self.function.operand_class(&value) == Some(class);
            return if is_ready { value } else { self.copied(class, value) };
        }
        if !result.same_place(&value) {
            self.copy(result, value);
        }
        RegOperand { flags: RegFlags::empty(), ..result }
    }

    /// A value that lets the operation be commuted, if this operand bears on that.
    fn immediate(&mut self, operation: &Operation, at: usize) -> i64 {
        let commutes = self.target.commutes(operation.opcode).iter();
        let mut conditions = commutes.filter_map(|commute| commute.immediate.as_ref());
        match conditions.find(|(position, values)| *position == at && !values.is_empty()) {
            Some((_, values)) => pick(&mut self.rng, values).0,
            // The two ends of a call sequence must agree.
            None if self.shape.for_llc && !operation.has(OpcodeFlags::REMAT) => 0,
            None => self.rng.i64(0..4),
        }
    }

    fn set_up_implicit_inputs(&mut self, operation: &Operation) {
        let fixed: Vec<_> =
            operation.fixed_inputs.iter().map(|it| (it.0, self.value(it.1))).collect();
        if let Some(condition) = operation.condition {
            let setter = self.catalog.setter(&mut self.rng, condition);
            self.operate(setter, &[]);
            // Copies, and the spills and rematerialisations that they become, must spare it.
            if self.chance(30) {
                self.copy_statement();
            }
        }
        self.copy_to_physical(&fixed);
    }

    pub fn copy_to_physical(&mut self, values: &[(PReg, RegOperand)]) {
        values.iter().for_each(|&(reg, value)| self.copy(RegOperand::write(reg), value));
    }

    /// Gives an instruction one more implicit operand.
    pub fn add_implicit(&mut self, inst: Inst, operand: RegOperand) {
        self.function[inst].operands.push(operand.with(RegFlags::IMPLICIT).into());
    }

    /// Result `at` of an instruction, as an input for another.
    pub fn result(&self, inst: Inst, at: usize) -> RegOperand {
        let result = self.function[inst].operands[at].as_reg().expect("a register result");
        RegOperand::read(result.reg).at(result.subreg)
    }
}
