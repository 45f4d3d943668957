//! Tidying after a rewrite, which may have taken reads away.
//!
//! LLVM's verifier wants each live range to be connected. So each further connected component gets
//! a register of its own, as in LLVM's `splitSeparateComponents`. A register that nothing reads
//! then loses its writes, where they do nothing else.
//!
//! Joining two connected ranges along a copy gives a connected one. So liveness is computed again
//! only for the registers that the rewrite names as suspects, and most functions have none.

use cranelift_entity::{EntitySet, SecondaryMap};
use ralab_live::{Accesses, Cfg, RegAccess, SlotIndexes, connected_components};
use ralab_mir::{Function, Inst, RegOperand, VReg, VRegData};

/// What the rewrite tells of the code that it writes.
pub(super) struct Sweep {
    usage: SecondaryMap<VReg, OperandCounts>,
    /// The instructions that do nothing but write a register, in layout order.
    removable: Vec<(Inst, VReg)>,
    suspects: Vec<VReg>,
}

#[derive(Clone, Copy, Default)]
struct OperandCounts {
    reads: u32,
    writes: u32,
}

impl OperandCounts {
    #[inline]
    fn of(&mut self, operand: &RegOperand) -> Option<&mut u32> {
        match operand.is_def() {
            true => Some(&mut self.writes),
            false => operand.is_read().then_some(&mut self.reads),
        }
    }
}

impl Sweep {
    pub fn new(function: &Function) -> Sweep {
        let mut usage = SecondaryMap::new();
        usage.resize(function.vregs.len());
        Sweep { usage, removable: Vec::new(), suspects: Vec::new() }
    }

    /// Counts an operand of the new code.
    #[inline]
    pub fn count(&mut self, operand: &RegOperand) {
        if let Some(count) = operand.vreg().and_then(|vreg| self.usage[vreg].of(operand)) {
            *count += 1;
        }
    }

    /// Notes an instruction that may go if nothing reads its result.
    pub fn allow_removal(&mut self, inst: Inst, result: VReg) {
        self.removable.push((inst, result));
    }

    /// Notes a register whose live range may have come apart.
    pub fn suspect(&mut self, vreg: VReg) {
        self.suspects.push(vreg);
    }

    /// Returns the instructions that it removed.
    pub fn run(mut self, function: &mut Function, cfg: &Cfg) -> Vec<Inst> {
        let mut removed = Vec::new();
        loop {
            self.split_components(function, cfg);
            self.remove_unread(function, &mut removed);
            if self.suspects.is_empty() {
                break;
            }
        }
        if cfg!(debug_assertions) {
            let registers = function.vregs.len();
            self.suspects.extend(function.vregs.keys());
            self.split_components(function, cfg);
            assert_eq!(function.vregs.len(), registers, "a range came apart unsuspected");
        }
        removed
    }

    /// Goes from last to first, so that a chain of copies goes at once.
    fn remove_unread(&mut self, function: &mut Function, removed: &mut Vec<Inst>) {
        let mut doomed = EntitySet::new();
        for &(inst, result) in self.removable.iter().rev() {
            if self.usage[result].reads == 0 {
                doomed.insert(inst);
                removed.push(inst);
                for input in function[inst].reads().filter_map(RegOperand::vreg) {
                    // The read may have been all that connected two writes.
                    self.usage[input].reads -= 1;
                    self.suspects.push(input);
                }
            }
        }
        if !doomed.is_empty() {
            self.removable.retain(|it| !doomed.contains(it.0));
            for block in function.blocks.values_mut() {
                block.insts.retain(|&inst| !doomed.contains(inst));
            }
        }
    }

    fn split_components(&mut self, function: &mut Function, cfg: &Cfg) {
        let mut suspects = EntitySet::new();
        suspects.extend(self.suspects.drain(..).filter(|&it| self.usage[it].writes > 1));
        if suspects.is_empty() {
            return;
        }
        let slots = SlotIndexes::compute(function);
        let is_suspect = |it: &RegOperand| it.vreg().is_some_and(|it| suspects.contains(it));
        let accesses = Accesses::viewed(function, &slots, |_, it| Some(*it).filter(is_suspect));
        let components = connected_components(function, cfg, &slots, &accesses);
        let (mut names, registers) = (SecondaryMap::<_, Option<VReg>>::new(), function.vregs.len());
        for (access, &component) in accesses.all().iter().zip(&components) {
            let old = access.vreg;
            // The first component keeps the name.
            let new = *names[component].get_or_insert_with(|| match suspects.remove(old) {
                true => old,
                false => function.vregs.push(VRegData { name: None, ..function[old].clone() }),
            });
            if new != old {
                self.rename(function, &slots, access, new);
            }
        }
        if function.vregs.len() > registers {
            for (inst, result) in &mut self.removable {
                *result = function[*inst].defs().find_map(RegOperand::vreg).unwrap_or(*result);
            }
        }
    }

    /// Renames a register throughout the instruction or bundle of an access. If that both reads
    /// and writes it, the two values are in one component.
    fn rename(
        &mut self,
        function: &mut Function,
        slots: &SlotIndexes,
        access: &RegAccess,
        new: VReg,
    ) {
        let (at, Function { blocks, insts, .. }) = (access.index().base(), function);
        let list = &blocks[slots.block_at(at)].insts;
        let bundle = &list[list.partition_point(|&inst| slots.inst(inst) < at)..];
        for &inst in bundle.iter().take_while(|&&inst| slots.inst(inst) == at) {
            for operand in insts[inst].regs_mut().filter(|it| it.vreg() == Some(access.vreg)) {
                if let Some(count) = self.usage[access.vreg].of(operand) {
                    *count -= 1;
                }
                operand.reg = new.into();
                self.count(operand);
            }
        }
    }
}
