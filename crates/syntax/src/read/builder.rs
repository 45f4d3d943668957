//! A function while it is read, and the names that its text has introduced.

use ralab_mir::{
    Block, EntityRef, Function, Reg, SecondaryMap, StackKind, StackObject, StackObjectData, Symbol,
    Text, VReg, VRegData,
};
use ralab_target::{Class, Target};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::SyntaxError;
use crate::error::{Located, Parsed, excerpt};

/// `%N` keeps its number if `N` is below this plus the length of the function's text. So memory
/// stays proportional to the input.
const FREE_NUMBERS: usize = 256;

/// The highest `N` of an undeclared `%stack.N`.
const INVENTED_SLOT_LIMIT: u32 = 4096;

pub const GLOBAL_ISEL: &str = "this is GlobalISel's generic MIR, which has no register classes \
    yet; let llc go further, with `-stop-before=register-coalescer`";

pub struct Builder {
    pub function: Function,
    pub target: &'static Target,
    /// The line being read.
    pub line: u32,
    /// Whether a stack object needs no declaration.
    pub invents_slots: bool,
    /// The `N` of each `%fixed-stack.N` that never changes.
    pub immutable_objects: FxHashSet<u32>,
    pub blocks: FxHashMap<u32, Block>,
    pub block_lines: SecondaryMap<Block, u32>,
    /// Why the `registers` list gave a register no class. It matters only if the code uses it:
    /// GlobalISel leaves entries behind that have a bank in place of a class.
    pub class_faults: FxHashMap<VReg, SyntaxError>,
    first_line: u32,
    /// Registers that keep their numbers.
    numbered: Vec<Mention>,
    /// The others. Until all numbers are known, they count up from `number_limit`.
    others: Vec<Mention>,
    other_of: FxHashMap<Box<str>, usize>,
    number_limit: usize,
    mentioned: u32,
}

/// What the text has said of a virtual register so far.
#[derive(Clone, Default)]
pub struct Mention {
    /// Where it first appears, or 0.
    line: u32,
    ordinal: Option<u32>,
    class: Option<Class>,
    name: Option<Symbol>,
    pub preferred: Option<Reg>,
    pub flags: Text,
}

impl Builder {
    pub fn new(function: Function, line: u32, text_length: usize) -> Builder {
        Builder {
            target: function.target(),
            function,
            line,
            invents_slots: false,
            immutable_objects: FxHashSet::default(),
            blocks: FxHashMap::default(),
            block_lines: SecondaryMap::new(),
            class_faults: FxHashMap::default(),
            first_line: line,
            numbered: Vec::new(),
            others: Vec::new(),
            other_of: FxHashMap::default(),
            number_limit: FREE_NUMBERS + text_length,
            mentioned: 0,
        }
    }

    /// The register `%number`.
    #[inline]
    pub fn numbered_vreg(&mut self, number: u32) -> VReg {
        let index = number as usize;
        if index >= self.number_limit {
            return self.other_vreg(&number.to_string(), None);
        }
        if index >= self.numbered.len() {
            self.numbered.resize(index + 1, Mention::default());
        }
        if self.numbered[index].line == 0 {
            self.numbered[index] = self.first_mention(None);
        }
        VReg::new(index)
    }

    /// The register `%number`, if the text has had it.
    pub fn seen_vreg(&self, number: u32) -> Option<VReg> {
        let mention = self.numbered.get(number as usize)?;
        (mention.line != 0).then(|| VReg::from_u32(number))
    }

    /// The register `%name`.
    pub fn named_vreg(&mut self, name: &str) -> VReg {
        let symbol = self.function.intern(name);
        self.other_vreg(name, Some(symbol))
    }

    fn other_vreg(&mut self, spelling: &str, name: Option<Symbol>) -> VReg {
        let index = *self.other_of.entry(spelling.into()).or_insert(self.others.len());
        if index == self.others.len() {
            let mention = self.first_mention(name);
            self.others.push(mention);
        }
        VReg::new(self.number_limit + index)
    }

    fn first_mention(&mut self, name: Option<Symbol>) -> Mention {
        self.mentioned += 1;
        Mention { line: self.line, ordinal: Some(self.mentioned - 1), name, ..Mention::default() }
    }

    pub fn mention(&mut self, vreg: VReg) -> &mut Mention {
        match vreg.index().checked_sub(self.number_limit) {
            Some(index) => &mut self.others[index],
            None => &mut self.numbered[vreg.index()],
        }
    }

    pub fn set_class(&mut self, vreg: VReg, name: &str) -> Parsed<()> {
        let target = self.target;
        let known = &mut self.mention(vreg).class;
        match (*known, name) {
            (Some(class), _) if target.class_name(class) == name => return Ok(()),
            (_, "_") => return Err(GLOBAL_ISEL.into()),
            _ => {}
        }
        let class =
            target.class_named(name).ok_or_else(|| unknown(target, "register class", name))?;
        match known.replace(class).map(|earlier| target.class_name(earlier)) {
            Some(earlier) => Err(format!("the register has two classes, {earlier} and {name}")),
            None => Ok(()),
        }
    }

    pub fn block(&self, number: u32) -> Parsed<Block> {
        self.blocks.get(&number).copied().ok_or_else(|| format!("there is no block bb.{number}"))
    }

    pub fn stack_object(&mut self, number: u32) -> Parsed<StackObject> {
        let stack = &mut self.function.stack;
        if self.invents_slots && number <= INVENTED_SLOT_LIMIT {
            for number in stack.len() as u32..=number {
                let (kind, entry) = (StackKind::Spill, Text::default());
                stack.push(StackObjectData {
                    number,
                    kind,
                    bytes: 0,
                    align: 1,
                    stack_id: None,
                    entry,
                });
            }
        }
        let found = stack.binary_search_values_by_key(&number, |object| object.number);
        found.map_err(|_| format!("%stack.{number} is not declared under `stack`"))
    }

    /// The function, verified.
    pub fn finish(mut self) -> Located<Function> {
        self.require_classes()?;
        self.settle_vregs();
        let function = self.function;
        ralab_mir::verify(&function).map_err(|error| {
            let line = (error.inst.map(|inst| function[inst].line))
                .or(error.block.map(|block| self.block_lines[block]));
            SyntaxError::at(line.unwrap_or(self.first_line), error)
        })?;
        Ok(function)
    }

    fn require_classes(&mut self) -> Located<()> {
        if self.numbered.iter().chain(&self.others).all(|it| it.class.is_some() || it.line == 0) {
            return Ok(());
        }
        let operands = self.function.insts.values().flat_map(|data| data.regs());
        for vreg in operands.filter_map(|it| it.vreg()).collect::<Vec<_>>() {
            let Mention { class: None, line, name, .. } = *self.mention(vreg) else { continue };
            let name =
                name.map_or(vreg.to_string(), |it| format!("%{}", excerpt(&self.function[it])));
            let cause = format_args!("{name} has no class; write `{name}:CLASS` once");
            return Err(self
                .class_faults
                .remove(&vreg)
                .unwrap_or_else(|| SyntaxError::at(line, cause)));
        }
        Ok(())
    }

    /// Makes the virtual registers. Those without a number of their own follow the others.
    fn settle_vregs(&mut self) {
        let (limit, count) = (self.number_limit, self.numbered.len());
        let settle =
            |vreg: VReg| vreg.index().checked_sub(limit).map_or(vreg, |it| VReg::new(count + it));
        let settle_reg = |reg| if let Reg::Virtual(vreg) = reg { settle(vreg).into() } else { reg };
        let mentions = || self.numbered.iter().chain(&self.others);
        let function = &mut self.function;
        let filler = mentions().find_map(|mention| mention.class);
        function.vregs.reserve(count + self.others.len());
        for mention in mentions() {
            // A register with no class has no operands, so any will do.
            let class = mention.class.or(filler).unwrap_or(Class::new(0));
            let preferred = mention.preferred.map(settle_reg);
            function.vregs.push(VRegData {
                class,
                name: mention.name,
                preferred,
                flags: mention.flags,
                ordinal: mention.ordinal,
            });
        }
        if !self.others.is_empty() {
            let operands = function.insts.values_mut().flat_map(|data| data.regs_mut());
            operands.for_each(|operand| operand.reg = settle_reg(operand.reg));
            function.live_ins.iter_mut().for_each(|(_, vreg)| *vreg = vreg.map(settle));
        }
    }
}

#[cold]
pub fn unknown(target: &Target, kind: &str, name: &str) -> String {
    format!(
        "{} has no {kind} `{}`; make the MIR with LLVM 22, set RALAB_LLVM to the LLVM that made \
         it, or give --target another target",
        target.name(),
        excerpt(name)
    )
}
