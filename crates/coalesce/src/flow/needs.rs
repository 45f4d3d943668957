//! The lanes that are needed: strong liveness, in which a copy reads a lane of its source only if
//! the lane that it lands in is needed in turn. The solution is the least fixed point, so lanes
//! that only go round a loop of copies are not needed.

use cranelift_entity::{EntityRef, SecondaryMap};
use ralab_live::{Cfg, SlotIndexes};
use ralab_mir::{Block, Function, VReg};
use ralab_target::Lanes;
use smallvec::SmallVec;

use super::{Code, Role, step_number, steps_of};

/// The lanes that each block needs on entry, by rising register.
pub(crate) type LiveIns = SecondaryMap<Block, Vec<(VReg, Lanes)>>;

/// Fills in `needed_after` and `is_needed`.
pub(super) fn solve(
    function: &Function,
    cfg: &Cfg,
    slots: &SlotIndexes,
    code: &mut Code,
) -> LiveIns {
    let needed = vec![Lanes::NONE; function.vregs.len()];
    let mut solver =
        Solver { function, slots, code, live_ins: LiveIns::new(), needed, touched: Vec::new() };
    let mut is_stale = SecondaryMap::with_default(true);
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &block in cfg.reverse_post_order().iter().chain(cfg.unreachable()).rev() {
            if std::mem::take(&mut is_stale[block]) && solver.scan(block) {
                cfg.predecessors(block).iter().for_each(|&before| is_stale[before] = true);
                has_changed = true;
            }
        }
    }
    solver.live_ins
}

/// The edges that leave a block in its middle, each with the step that it leaves after. What they
/// carry must be in place there, and LLVM also expects it at the end of the block.
pub(super) fn early_exits(
    function: &Function,
    slots: &SlotIndexes,
    block: Block,
) -> SmallVec<[(usize, Block); 1]> {
    let step = |position: usize| step_number(slots.inst(function[block].insts[position]));
    let exit = |to| Some((step(function.early_exit(block, to)?), to));
    function.successors(block).filter_map(exit).collect()
}

struct Solver<'a> {
    function: &'a Function,
    slots: &'a SlotIndexes,
    code: &'a mut Code,
    live_ins: LiveIns,
    /// The state of the scan, and the registers in it that may have a lane.
    needed: Vec<Lanes>,
    touched: Vec<VReg>,
}

impl Solver<'_> {
    /// Walks a block backward, and says whether what it needs has changed.
    fn scan(&mut self, block: Block) -> bool {
        self.function.successors(block).for_each(|successor| self.need_live_ins(successor));
        let exits = early_exits(self.function, self.slots, block);
        for step in steps_of(self.slots, block).rev() {
            exits.iter().filter(|exit| exit.0 == step).for_each(|exit| self.need_live_ins(exit.1));
            self.step_back(step);
        }
        let take = |vreg: VReg| (vreg, std::mem::take(&mut self.needed[vreg.index()]));
        let mut live_in: Vec<_> =
            self.touched.drain(..).map(take).filter(|it| !it.1.is_empty()).collect();
        live_in.sort_unstable_by_key(|it| it.0);
        let has_changed = live_in != self.live_ins[block];
        self.live_ins[block] = live_in;
        has_changed
    }

    fn need_live_ins(&mut self, block: Block) {
        for at in 0..self.live_ins[block].len() {
            let (vreg, lanes) = self.live_ins[block][at];
            self.need(vreg, lanes);
        }
    }

    fn need(&mut self, vreg: VReg, lanes: Lanes) {
        let needed = &mut self.needed[vreg.index()];
        if needed.is_empty() {
            self.touched.push(vreg);
        }
        *needed |= lanes;
    }

    fn step_back(&mut self, number: usize) {
        let step = self.code.steps[number];
        // Of the one register that a copy or constant writes; all, if that is physical.
        let mut wanted = Lanes(u64::MAX);
        for at in step.accesses().rev() {
            let access = &mut self.code.accesses[at];
            let needed = &mut self.needed[access.vreg.index()];
            access.needed_after = *needed;
            if access.is_def {
                wanted = *needed & access.written;
                *needed -= access.ended();
                continue;
            }
            let (vreg, named) = (access.vreg, access.named);
            let lanes = match step.role {
                Role::Copy(id) => {
                    let copy = &self.code.copies[id];
                    copy.from.deposit(copy.to.extract(wanted))
                }
                _ => named,
            };
            self.need(vreg, lanes);
        }
        self.code.steps[number].is_needed = step.role == Role::Plain || !wanted.is_empty();
    }
}
