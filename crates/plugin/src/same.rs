//! Whether LLVM holds just what was proposed. If so, the proof of the proposal holds for it too, and
//! need not be made again.

use ralab_mir::{Block, Function, InstData, Operand, RegFlags, RegOperand, SecondaryMap};

/// Whether the checker could not tell two functions apart. `held` has its blocks' indices in the
/// order of its layout.
pub(crate) fn is_same(proposed: &Function, held: &Function) -> bool {
    let mut twins = SecondaryMap::new();
    proposed
        .layout
        .iter()
        .zip(&held.layout)
        .for_each(|(&ours, &theirs)| twins[ours] = Some(theirs));
    let matching = Matching { proposed, held, twins };
    let frame = |it: &Function| it.stack.values().map(|it| (it.kind, it.bytes)).collect::<Vec<_>>();
    let mut tables = proposed.jump_tables.iter().zip(&held.jump_tables);
    proposed.layout.len() == held.layout.len()
        && frame(proposed) == frame(held)
        && held
            .target()
            .registers()
            .all(|it| proposed.machine.is_reserved(it) == held.machine.is_reserved(it))
        && tables.all(|(ours, theirs)| {
            matching.are_twins(ours.blocks.iter().copied(), theirs.blocks.iter().copied())
        })
        && proposed
            .layout
            .iter()
            .zip(&held.layout)
            .all(|(&ours, &theirs)| matching.blocks(ours, theirs))
}

struct Matching<'a> {
    proposed: &'a Function,
    held: &'a Function,
    twins: SecondaryMap<Block, Option<Block>>,
}

impl Matching<'_> {
    fn are_twins(
        &self,
        ours: impl Iterator<Item = Block>,
        theirs: impl Iterator<Item = Block>,
    ) -> bool {
        ours.map(|it| self.twins[it]).eq(theirs.map(Some))
    }

    fn blocks(&self, ours: Block, theirs: Block) -> bool {
        let [a, b] = [&self.proposed[ours], &self.held[theirs]];
        let mut insts = a.insts.iter().zip(&b.insts);
        a.flags == b.flags
            && self.are_twins(self.proposed.successors(ours), self.held.successors(theirs))
            && a.live_ins.len() == b.live_ins.len()
            && a.live_ins.iter().all(|it| b.live_ins.contains(it))
            && a.insts.len() == b.insts.len()
            && insts.all(|(&a, &b)| self.instructions(&self.proposed[a], &self.held[b]))
    }

    fn instructions(&self, ours: &InstData, theirs: &InstData) -> bool {
        (ours.opcode, ours.memory, ours.slot_access, ours.bundled)
            == (theirs.opcode, theirs.memory, theirs.slot_access, theirs.bundled)
            && self.proposed[ours.modifiers] == self.held[theirs.modifiers]
            && self.proposed[ours.attachments] == self.held[theirs.attachments]
            && ours.operands.len() == theirs.operands.len()
            && ours.operands.iter().zip(&theirs.operands).all(|(&a, &b)| self.operands(a, b))
    }

    fn operands(&self, ours: Operand, theirs: Operand) -> bool {
        const HINTS: RegFlags = RegFlags::KILLED.union(RegFlags::DEAD).union(RegFlags::RENAMABLE);
        let plain = |operand: RegOperand| RegOperand { flags: operand.flags - HINTS, ..operand };
        match (ours, theirs) {
            (Operand::Reg(a), Operand::Reg(b)) => {
                plain(a) == plain(b)
                    && a.vreg().is_none_or(|it| self.proposed[it].class == self.held[it].class)
            }
            (Operand::Block(a), Operand::Block(b)) => self.twins[a] == Some(b),
            (Operand::Symbol(a), Operand::Symbol(b)) => self.proposed[a] == self.held[b],
            _ => ours == theirs,
        }
    }
}
