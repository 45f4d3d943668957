//! A region of a block between two barriers, reduced to what bears on pressure.

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use ralab_live::{FixedIntervals, Pressure, SlotIndex};
use ralab_mir::{Function, Inst, RegOperand, VReg};
use ralab_target::{Bank, Lanes};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::liveness::Liveness;
use crate::{Dag, Node};

/// A number for each bank.
pub(super) type Counts = SmallVec<[i32; 4]>;

/// What the regions of a function share.
pub(super) struct FunctionPressure<'a> {
    pub function: &'a Function,
    liveness: &'a Liveness,
    /// The pressure of the virtual registers, and of all.
    pressures: [Pressure<'a>; 2],
    limits: Counts,
}

impl<'a> FunctionPressure<'a> {
    pub fn new(function: &'a Function, liveness: &'a Liveness) -> FunctionPressure<'a> {
        let (target, Liveness { slots, intervals, .. }) = (function.target(), liveness);
        let fixed = FixedIntervals::compute(function, slots);
        let pressures =
            [None, Some(&fixed)].map(|fixed| Pressure::compute(function, slots, intervals, fixed));
        let limit = |class| match target.can_allocate() {
            true => function.machine.order(class).len() as i32,
            false => i32::MAX,
        };
        let limits = target.banks().map(|(_, bank)| limit(bank.class)).collect();
        FunctionPressure { function, liveness, pressures, limits }
    }

    fn virtual_at(&self, index: SlotIndex) -> Counts {
        self.banks().map(|bank| self.pressures[0].at(bank, index) as i32).collect()
    }

    fn fixed_at(&self, index: SlotIndex) -> Counts {
        let [virtuals, all] = &self.pressures;
        self.banks().map(|bank| (all.at(bank, index) - virtuals.at(bank, index)) as i32).collect()
    }

    fn banks(&self) -> impl Iterator<Item = Bank> {
        (0..self.limits.len()).map(Bank::new)
    }
}

/// A virtual register that a region names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Local(u32);
entity_impl!(Local);

pub(super) struct LocalData {
    pub bank: Option<Bank>,
    /// Its lanes, grouped by the register of its bank that they take.
    pub elements: &'static [Lanes],
    /// Its lanes that are live at the end of the region.
    pub live_out: Lanes,
}

/// One instruction.
pub(super) struct UnitOperands {
    /// The lanes that it reads and that have values.
    pub reads: SmallVec<[(Local, Lanes); 3]>,
    pub writes: SmallVec<[(Local, Lanes); 1]>,
    pub early_clobbers: SmallVec<[(Local, Lanes); 1]>,
    /// The physical registers that are live as it reads, and as it writes. Glue keeps these the
    /// same in every order.
    pub fixed: [Counts; 2],
    pub is_call: bool,
    /// Registers that should be dead after it, so that a copy can be joined.
    pub frees: SmallVec<[Local; 1]>,
}

/// Instructions that are glued together.
pub(super) struct SchedUnit {
    pub steps: Vec<UnitOperands>,
    /// The groups that must come before it.
    pub needs: Vec<usize>,
}

pub(super) struct Region {
    pub groups: Vec<SchedUnit>,
    pub locals: PrimaryMap<Local, LocalData>,
    /// The virtual registers that are live at its end, those that it does not name included.
    pub pressure_out: Counts,
    /// The registers that there are.
    pub limits: Counts,
}

impl Region {
    pub fn new(context: &FunctionPressure<'_>, dag: &Dag, groups: &[&[Node]]) -> Region {
        let inst = |&node: &Node| dag.inst(node).expect("the entry is a barrier");
        let insts: Vec<_> = groups.iter().copied().flatten().map(inst).collect();
        let end = context.liveness.slots.inst(insts[insts.len() - 1]).dead();
        let mut builder = RegionBuilder {
            context,
            end,
            locals: PrimaryMap::new(),
            local_of: FxHashMap::default(),
        };
        let mut steps: Vec<_> = insts.iter().map(|&inst| builder.step(inst)).collect();
        builder.find_copies_to_free(&insts, &mut steps);

        let mut steps = steps.into_iter();
        let group_of = |node: Node| groups.partition_point(|group| group[0] <= node).checked_sub(1);
        let group = |(own, nodes): (usize, &&[Node])| {
            let links = nodes.iter().flat_map(|&node| dag.operands(node));
            let needs = links.filter_map(|link| group_of(link.node)).filter(|&it| it != own);
            SchedUnit { steps: steps.by_ref().take(nodes.len()).collect(), needs: needs.collect() }
        };
        Region {
            groups: groups.iter().enumerate().map(group).collect(),
            locals: builder.locals,
            pressure_out: context.virtual_at(end),
            limits: context.limits.clone(),
        }
    }
}

struct RegionBuilder<'a> {
    context: &'a FunctionPressure<'a>,
    end: SlotIndex,
    locals: PrimaryMap<Local, LocalData>,
    local_of: FxHashMap<VReg, Local>,
}

impl RegionBuilder<'_> {
    fn local(&mut self, vreg: VReg) -> Local {
        *self.local_of.entry(vreg).or_insert_with(|| {
            let FunctionPressure { function, liveness, .. } = self.context;
            let (target, class) = (function.target(), function[vreg].class);
            self.locals.push(LocalData {
                bank: target.class(class).bank,
                elements: target.elements(class),
                live_out: liveness.intervals.live_lanes(vreg, self.end),
            })
        })
    }

    fn step(&mut self, inst: Inst) -> UnitOperands {
        let FunctionPressure { function, liveness, .. } = self.context;
        let at = liveness.slots.inst(inst);
        let fixed = [at.early(), at.register()].map(|index| self.context.fixed_at(index));
        let (reads, writes, early_clobbers, frees) = Default::default();
        let mut step = UnitOperands {
            reads,
            writes,
            early_clobbers,
            fixed,
            is_call: function[inst].mask().is_some(),
            frees,
        };
        for operand in function[inst].regs() {
            let Some(vreg) = operand.vreg() else { continue };
            let local = self.local(vreg);
            if operand.is_read() {
                let with_values = liveness.intervals.live_lanes(vreg, at);
                step.reads.push((local, function.lanes(operand) & with_values));
            } else if operand.is_def() {
                let write = (local, function.written_lanes(operand));
                step.writes.push(write);
                step.early_clobbers.extend(operand.is_early_clobber().then_some(write));
            }
        }
        step
    }

    /// A copy can be joined only if an old value is dead where a new one begins. In
    /// `%new = COPY %old` before a tie, that is at the copy. In `%old = COPY %new`, which ends a
    /// trip of a loop, it is where `%new` is computed, and copies of `%old` must be dead too.
    fn find_copies_to_free(&mut self, insts: &[Inst], steps: &mut [UnitOperands]) {
        let function = self.context.function;
        let virtuals = |(to, from): (RegOperand, RegOperand)| Some((to.vreg()?, from.vreg()?));
        let copy_at = |at: usize| function[insts[at]].as_copy().and_then(virtuals);
        let mut written_at = FxHashMap::<VReg, usize>::default();
        let mut last_copy_of = FxHashMap::<VReg, VReg>::default();
        let mut wishes = Vec::new();
        for (at, &inst) in insts.iter().enumerate() {
            let tied = function[inst].reads().filter(|input| input.tied_to.is_some());
            for &copy in tied.filter_map(|input| written_at.get(&input.vreg()?)) {
                wishes.extend(copy_at(copy).map(|(_, old)| (copy, old)));
            }
            if let Some((old, new)) = copy_at(at) {
                if let (Some(&begins), false) =
                    (written_at.get(&new), written_at.contains_key(&old))
                {
                    wishes.extend(last_copy_of.get(&old).map(|&alias| (begins, alias)));
                    wishes.extend(self.is_carried(old, insts[0]).then_some((begins, old)));
                }
                last_copy_of.entry(new).or_insert(old);
            }
            written_at.extend(function[inst].defs().filter_map(|it| Some((it.vreg()?, at))));
        }
        for (at, old) in wishes {
            let old = self.local(old);
            if !steps[at].frees.contains(&old) && steps[at].writes.iter().all(|it| it.0 != old) {
                steps[at].frees.push(old);
            }
        }
    }

    /// Whether a register brings a value into the region.
    fn is_carried(&self, vreg: VReg, first: Inst) -> bool {
        let liveness = self.context.liveness;
        !liveness.intervals.live_lanes(vreg, liveness.slots.inst(first)).is_empty()
    }
}
