//! The registers that one function may use.
//!
//! Which registers are reserved depends on the function's features and frame. The rules follow
//! LLVM's `hasFP`, `hasBasePointer` and `getReservedRegs`, with the numbers in the target file.

mod load;

use std::sync::{Mutex, OnceLock};

use bitvec::prelude::*;
use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use crate::features::{Features, Resolved};
use crate::{Class, Launch, PReg, SpillForm, Target};

/// What a function says about itself that bears on its registers.
#[derive(Clone, Debug, Default)]
pub struct Conditions<'a> {
    /// The `target-cpu` attribute.
    pub cpu: &'a str,
    /// The `target-features` attribute, such as `+avx,-sse4a`.
    pub features: &'a str,
    /// The calling convention as LLVM IR spells it. Unknown ones count as `ccc`.
    pub convention: &'a str,
    /// The callee-saved registers, if the function lists them itself.
    pub callee_saved: Option<Vec<PReg>>,
    /// Registers named by the [`Target::reserving_keys`] of its `machineFunctionInfo`.
    pub reserved: Vec<PReg>,
    /// Its frame.
    pub frame: FrameFacts,
}

/// What decides whether a function needs a frame pointer or a base pointer.
#[derive(Clone, Debug, Default)]
pub struct FrameFacts {
    /// The `frame-pointer` attribute.
    pub frame_pointer: FramePointerUse,
    /// `hasCalls`.
    pub has_calls: bool,
    /// The frame's address is taken, or a stack map, patch point, funclet, `callsUnwindInit` or
    /// `callsEHReturn` needs it.
    pub frame_is_observed: bool,
    /// There is a variable-sized object or an opaque adjustment of the stack pointer.
    pub stack_pointer_moves: bool,
    /// The `stackrealign` or `alignstack` attribute.
    pub forces_realignment: bool,
    /// The largest alignment of the frame and its objects.
    pub max_align: u64,
    /// `maxCallFrameSize`, if it has been computed.
    pub max_call_frame: Option<u64>,
    /// `localFrameSize`.
    pub local_bytes: u64,
}

/// When a function's attributes set the frame pointer aside.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FramePointerUse {
    /// `none`: only when the frame needs it.
    #[default]
    IfNeeded,
    /// `non-leaf-no-reserve`: also when the function makes calls.
    IfCalling,
    /// `all`, `non-leaf` and `reserved`.
    Always,
}

/// What a running compiler says about one function's registers. It overrides the stored rules.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct CompilerFacts<'a> {
    /// The features that are on, implied ones included, as in `+avx,+sse2`.
    pub features: &'a str,
    /// Every reserved register. One that only overlaps these is not reserved.
    pub reserved: Vec<PReg>,
    /// The callee-saved registers.
    pub callee_saved: Vec<PReg>,
    /// Allocation orders, as `RegisterClassInfo` gives them. Other classes keep the stored ones.
    pub orders: Vec<(Class, Vec<PReg>)>,
    /// The most that a spill slot can be aligned to, if that is less than the target's usual.
    pub slot_align: Option<u32>,
}

/// A limit on the registers that allocation may use.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Budget {
    /// Keep only this many registers of each class's order, like `llc -stress-regalloc`.
    pub regs: Option<usize>,
    /// Never allocate these, or any register that overlaps them.
    pub reserve: Vec<PReg>,
}

/// A target as one function sees it. Functions under equal conditions share one.
pub struct Machine {
    target: &'static Target,
    key: Key,
    reserved: Vec<bool>,
    callee_saved_cells: BitVec,
    orders: Vec<OnceLock<Vec<PReg>>>,
    spill_forms: &'static [SpillForm],
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    variant: usize,
    reserved: Reserved,
    callee_saved: Vec<PReg>,
    /// The orders that the compiler gave, sorted by class.
    orders: Vec<(Class, Vec<PReg>)>,
    slot_align: Option<u32>,
    budget: Budget,
    launch: Option<Launch>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Reserved {
    /// The variant's, and everything that overlaps one of these.
    Overlapping(Vec<PReg>),
    /// These and no others.
    Exactly(Vec<PReg>),
}

pub(crate) struct Rules {
    features: Features,
    variants: Vec<Variant>,
    callee_saved: FxHashMap<String, Vec<PReg>>,
    stack_align: u32,
    frame_pointer: Vec<PReg>,
    base_pointer: Vec<PReg>,
    large_call_frame: Option<u64>,
    large_locals: Option<u64>,
    reserving_keys: Vec<String>,
    /// By a feature that is on, or by `-` and one that is off.
    reserving_features: FxHashMap<String, Vec<PReg>>,
    reserving_attributes: FxHashMap<String, Vec<PReg>>,
    /// Features under which a moving stack pointer, or a realigned stack, alone needs a base pointer.
    base_if_moving: Vec<String>,
    base_if_realigned: Vec<String>,
    foreign_features: Vec<String>,
    machines: Mutex<FxHashMap<Key, &'static Machine>>,
}

struct Variant {
    name: String,
    feature: Option<String>,
    reserved: Vec<PReg>,
    forms: Vec<SpillForm>,
    form_of_class: Vec<Option<usize>>,
}

impl Target {
    /// The machine for a function under these conditions, with no budget.
    pub fn machine(&'static self, conditions: &Conditions<'_>) -> &'static Machine {
        let rules = &self.rules;
        let mut reserved = conditions.reserved.clone();
        let features = rules.features.resolve(conditions.cpu, conditions.features);
        rules.reserve_for_frame(&conditions.frame, &features, &mut reserved);
        let reserving = rules.reserving_features.iter().filter(|it| features.has(it.0));
        reserved.extend(reserving.flat_map(|it| it.1));
        let by_convention = |name| rules.callee_saved.get(name);
        let callee_saved = (conditions.callee_saved.as_ref())
            .or_else(|| by_convention(conditions.convention))
            .or_else(|| by_convention("ccc"));
        self.intern(Key {
            variant: rules.variant(&features),
            reserved: Reserved::Overlapping(reserved),
            callee_saved: callee_saved.cloned().unwrap_or_default(),
            orders: Vec::new(),
            slot_align: None,
            budget: Budget::default(),
            launch: None,
        })
    }

    /// The machine that a running compiler describes, with no budget.
    #[doc(hidden)]
    pub fn machine_from(&'static self, facts: CompilerFacts<'_>) -> &'static Machine {
        let CompilerFacts { features, reserved, callee_saved, mut orders, slot_align } = facts;
        orders.sort();
        self.intern(Key {
            variant: self.rules.variant(&self.rules.features.resolve("", features)),
            reserved: Reserved::Exactly(reserved),
            callee_saved,
            orders,
            slot_align,
            budget: Budget::default(),
            launch: None,
        })
    }

    /// The keys of `machineFunctionInfo` whose values are reserved registers.
    pub fn reserving_keys(&self) -> &[String] {
        &self.rules.reserving_keys
    }

    /// Function attributes, each with the registers that it reserves.
    #[doc(hidden)]
    pub fn reserving_attributes(&self) -> impl Iterator<Item = (&str, &[PReg])> {
        self.rules.reserving_attributes.iter().map(|(name, regs)| (name.as_str(), regs.as_slice()))
    }

    /// A feature that is on and that this description does not hold for.
    #[doc(hidden)]
    pub fn foreign_feature(&self, conditions: &Conditions<'_>) -> Option<&str> {
        let Rules { features, foreign_features, .. } = &self.rules;
        let is_on = |it: &&String| features.resolve(conditions.cpu, conditions.features).has(it);
        foreign_features.iter().find(is_on).map(String::as_str)
    }

    /// Whether the target has a register limit. If not, it can only be coalesced.
    pub fn can_allocate(&self) -> bool {
        self.rules.variants.iter().any(|variant| !variant.forms.is_empty())
    }

    fn intern(&'static self, key: Key) -> &'static Machine {
        let mut machines = self.rules.machines.lock().expect("nothing panics under this lock");
        machines.entry(key).or_insert_with_key(|key| Box::leak(Box::new(Machine::new(self, key))))
    }

    fn cell_set(&self, registers: &[PReg]) -> BitVec {
        let mut cells = bitvec![0; self.cell_count()];
        for cell in registers.iter().flat_map(|&reg| self.cells(reg)) {
            cells.set(cell.index(), true);
        }
        cells
    }

    fn touches(&self, reg: PReg, cells: &BitSlice) -> bool {
        self.cells(reg).iter().any(|cell| cells[cell.index()])
    }
}

impl Machine {
    fn new(target: &'static Target, key: &Key) -> Machine {
        let mut reserved = vec![false; target.registers().len()];
        let mut reserve = |reg: PReg| reserved[reg.index()] = true;
        match &key.reserved {
            Reserved::Exactly(registers) => registers.iter().copied().for_each(reserve),
            Reserved::Overlapping(registers) => {
                target.rules.variants[key.variant].reserved.iter().copied().for_each(&mut reserve);
                let taken = target.cell_set(registers);
                target.registers().filter(|&reg| target.touches(reg, &taken)).for_each(reserve);
            }
        }
        let mut spill_forms = &target.rules.variants[key.variant].forms[..];
        if let Some(limit) = key.slot_align.filter(|&it| it < target.rules.stack_align) {
            // The compiler picks the instructions here. The alignment decides which folds are legal.
            let clamp =
                |form: &SpillForm| SpillForm { align: form.align.min(limit), ..form.clone() };
            spill_forms = spill_forms.iter().map(clamp).collect::<Vec<_>>().leak();
        }
        Machine {
            target,
            spill_forms,
            key: key.clone(),
            reserved,
            callee_saved_cells: target.cell_set(&key.callee_saved),
            orders: target.classes().map(|_| OnceLock::new()).collect(),
        }
    }

    /// The target.
    pub fn target(&self) -> &'static Target {
        self.target
    }

    /// The name of the feature level, such as `avx512`.
    pub fn variant(&self) -> &'static str {
        &self.target.rules.variants[self.key.variant].name
    }

    /// The same machine under another budget.
    pub fn with_budget(&self, budget: Budget) -> &'static Machine {
        self.target.intern(Key { budget, ..self.key.clone() })
    }

    /// The same machine for a kernel that must stay out of the registers `beyond`. A running
    /// compiler has reserved those already.
    pub(crate) fn with_launch(
        &self,
        launch: Launch,
        beyond: impl Iterator<Item = PReg>,
    ) -> &'static Machine {
        let mut key = Key { launch: Some(launch), ..self.key.clone() };
        if let Reserved::Overlapping(reserved) = &mut key.reserved {
            reserved.extend(beyond);
        }
        self.target.intern(key)
    }

    pub(crate) fn launch(&self) -> Option<Launch> {
        self.key.launch
    }

    /// The budget.
    pub fn budget(&self) -> &Budget {
        &self.key.budget
    }

    /// Whether the register has a fixed role, so that it is neither allocated nor tracked by
    /// liveness. The budget has no bearing on this.
    #[inline]
    pub fn is_reserved(&self, reg: PReg) -> bool {
        self.reserved[reg.index()]
    }

    /// The registers that the function must save if it writes them.
    pub fn callee_saved(&self) -> &[PReg] {
        &self.key.callee_saved
    }

    /// Whether the register overlaps a callee-saved one.
    pub fn is_callee_saved(&self, reg: PReg) -> bool {
        self.target.touches(reg, &self.callee_saved_cells)
    }

    /// The registers that a value of the class may be given, best first. As in LLVM, callee-saved
    /// registers come last.
    #[inline]
    pub fn order(&self, class: Class) -> &[PReg] {
        self.orders[class.index()].get_or_init(|| {
            let withheld = self.target.cell_set(&self.key.budget.reserve);
            let mut order = match self.key.orders.binary_search_by_key(&class, |it| it.0) {
                Ok(at) => self.key.orders[at].1.clone(),
                Err(_) => {
                    let mut order = self.target.class(class).order.clone();
                    order.sort_by_key(|&reg| self.is_callee_saved(reg));
                    order
                }
            };
            order.retain(|&reg| !self.is_reserved(reg) && !self.target.touches(reg, &withheld));
            order.truncate(self.key.budget.regs.unwrap_or(usize::MAX));
            order
        })
    }

    /// How to spill and reload a class, if it can be.
    #[inline]
    pub fn spill_form(&self, class: Class) -> Option<&'static SpillForm> {
        let variant = &self.target.rules.variants[self.key.variant];
        variant.form_of_class[class.index()].map(|at| &self.spill_forms[at])
    }
}

impl std::fmt::Debug for Machine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Machine({} {})", self.target.name(), self.variant())
    }
}

impl Rules {
    fn variant(&self, features: &Resolved<'_>) -> usize {
        let applies = |it: &Variant| it.feature.as_ref().is_none_or(|name| features.has(name));
        self.variants.iter().position(applies).unwrap_or(self.variants.len() - 1)
    }

    /// The spill forms of every variant.
    pub fn spill_forms(&self) -> impl Iterator<Item = &SpillForm> {
        self.variants.iter().flat_map(|variant| &variant.forms)
    }

    fn reserve_for_frame(
        &self,
        frame: &FrameFacts,
        features: &Resolved<'_>,
        reserved: &mut Vec<PReg>,
    ) {
        let has_any = |names: &[String]| names.iter().any(|it| features.has(it));
        let realigns = frame.forces_realignment || frame.max_align > self.stack_align.into();
        let far_calls = self
            .large_call_frame
            .is_some_and(|limit| frame.max_call_frame.is_none_or(|bytes| bytes >= limit));
        let far_locals = self.large_locals.is_some_and(|limit| frame.local_bytes >= limit);
        let asked = match frame.frame_pointer {
            FramePointerUse::IfNeeded => false,
            FramePointerUse::IfCalling => frame.has_calls,
            FramePointerUse::Always => true,
        };
        if asked || realigns || far_calls || frame.frame_is_observed || frame.stack_pointer_moves {
            reserved.extend(&self.frame_pointer);
        }
        if frame.stack_pointer_moves && (realigns || far_locals || has_any(&self.base_if_moving))
            || realigns && has_any(&self.base_if_realigned)
        {
            reserved.extend(&self.base_pointer);
        }
    }
}
