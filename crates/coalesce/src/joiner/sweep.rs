//! Tidying after a rewrite, which may have taken reads away.
//!
//! LLVM's verifier wants each register's life to be in one piece. This finds the pieces: writes
//! that reach a common read belong together. A piece that nothing reads loses its writes, where
//! they do nothing else, and each further piece gets a register of its own.

use cranelift_entity::{EntityRef, SecondaryMap};
use ralab_live::Cfg;
use ralab_mir::{Block, Function, Inst, RegOperand, VReg, VRegData};
use rustc_hash::FxHashMap;

use crate::scan;
use crate::sets::DisjointSets;

/// Returns the instructions that it removed. Only the edges of `cfg` are used.
pub(super) fn sweep(function: &mut Function, cfg: &Cfg) -> Vec<Inst> {
    let mut removed = Vec::new();
    loop {
        separate(function, cfg);
        if !remove_unread(function, &mut removed) {
            return removed;
        }
    }
}

/// Removes the writes to registers that nothing reads. Says whether a read went with them.
fn remove_unread(function: &mut Function, removed: &mut Vec<Inst>) -> bool {
    let mut readers = vec![0u32; function.vregs.len()];
    for (_, inst) in function.code() {
        inputs(function, inst).for_each(|vreg| readers[vreg.index()] += 1);
    }
    let mut has_lost_reads = false;
    for at in (0..function.layout.len()).rev() {
        let block = function.layout[at];
        let first = removed.len();
        for (position, &inst) in function[block].insts.iter().enumerate().rev() {
            let result = function[inst].defs().find_map(RegOperand::vreg);
            if result.is_some_and(|it| readers[it.index()] == 0)
                && scan::is_removable(function, block, position)
            {
                for vreg in inputs(function, inst) {
                    readers[vreg.index()] -= 1;
                    has_lost_reads = true;
                }
                removed.push(inst);
            }
        }
        if removed.len() > first {
            let mut doomed = removed[first..].iter().rev().peekable();
            function[block].insts.retain(|inst| doomed.next_if_eq(&inst).is_none());
        }
    }
    has_lost_reads
}

fn inputs(function: &Function, inst: Inst) -> impl Iterator<Item = VReg> {
    function[inst].reads().filter_map(RegOperand::vreg)
}

/// Gives each piece of a register's life a register of its own.
fn separate(function: &mut Function, cfg: &Cfg) {
    let mut writes = vec![0u8; function.vregs.len()];
    for (_, inst) in function.code() {
        for vreg in function[inst].defs().filter_map(RegOperand::vreg) {
            writes[vreg.index()] = writes[vreg.index()].saturating_add(1);
        }
    }
    let mut pieces = Pieces::default();
    for &block in &function.layout {
        pieces.scan(function, block, |vreg| writes[vreg.index()] > 1);
    }
    pieces.connect(function, cfg);
    let mut names: Vec<Option<VReg>> = vec![None; pieces.sets.len()];
    let mut is_taken = SecondaryMap::<VReg, bool>::new();
    let mut renamed = Vec::new();
    for &(inst, vreg, node) in &pieces.mentions {
        let name = *names[pieces.sets.find(node)].get_or_insert_with(|| {
            match std::mem::replace(&mut is_taken[vreg], true) {
                true => function.vregs.push(VRegData { name: None, ..function[vreg].clone() }),
                false => vreg,
            }
        });
        renamed.extend((name != vreg).then_some((inst, vreg, name)));
    }
    // An instruction that reads and writes a register is in one piece for both.
    for (inst, old, new) in renamed {
        function[inst]
            .regs_mut()
            .filter(|it| it.vreg() == Some(old))
            .for_each(|it| it.reg = new.into());
    }
}

/// A node for each write, and for each block that a register is live into.
#[derive(Default)]
struct Pieces {
    sets: DisjointSets,
    mentions: Vec<(Inst, VReg, usize)>,
    /// The node that a register has at the end of a block, for the blocks seen so far.
    exits: FxHashMap<(VReg, Block), usize>,
    /// The nodes of reads that look back into the predecessors.
    entries: Vec<(VReg, Block, usize)>,
    /// The registers that are written after an edge has left a block, and their nodes before that.
    late_writes: FxHashMap<(VReg, Block), Option<usize>>,
    current: SecondaryMap<VReg, Option<(Block, usize)>>,
}

impl Pieces {
    fn scan(&mut self, function: &Function, block: Block, is_wanted: impl Fn(VReg) -> bool) {
        let first = self.mentions.len();
        let early_exit =
            function.successors(block).filter_map(|to| function.early_exit(block, to)).min();
        for (position, &inst) in function[block].insts.iter().enumerate() {
            let (data, own) = (&function[inst], self.mentions.len());
            let operands = data.regs().filter(|it| it.is_def() || it.is_read());
            for vreg in operands.filter_map(RegOperand::vreg).filter(|&it| is_wanted(it)) {
                if self.mentions[own..].iter().all(|it| it.1 != vreg) {
                    let continues =
                        data.regs().any(|it| it.vreg() == Some(vreg) && keeps_value(it));
                    let node = if continues { self.reach(vreg, block) } else { self.sets.add() };
                    if !continues && early_exit.is_some_and(|exit| exit < position) {
                        let earlier = self.current[vreg].filter(|it| it.0 == block).map(|it| it.1);
                        self.late_writes.entry((vreg, block)).or_insert(earlier);
                    }
                    self.current[vreg] = Some((block, node));
                    self.mentions.push((inst, vreg, node));
                }
            }
        }
        for &(_, vreg, node) in &self.mentions[first..] {
            self.exits.insert((vreg, block), node);
        }
    }

    /// The node that a read at this point of the scan sees.
    fn reach(&mut self, vreg: VReg, block: Block) -> usize {
        self.current[vreg].filter(|it| it.0 == block).map(|it| it.1).unwrap_or_else(|| {
            let node = self.sets.add();
            self.entries.push((vreg, block, node));
            node
        })
    }

    fn connect(&mut self, function: &Function, cfg: &Cfg) {
        while let Some((vreg, block, node)) = self.entries.pop() {
            for &before in cfg.predecessors(block) {
                let exit = *self.exits.entry((vreg, before)).or_insert_with(|| {
                    self.entries.push((vreg, before, node));
                    node
                });
                self.sets.unite(node, exit);
                if function.early_exit(before, block).is_some() {
                    match self.late_writes.remove(&(vreg, before)) {
                        Some(Some(earlier)) => self.sets.unite(node, earlier),
                        Some(None) => self.entries.push((vreg, before, node)),
                        None => {}
                    }
                }
            }
        }
    }
}

/// Whether an operand needs its register's earlier value: a read, or a partial write.
fn keeps_value(operand: &RegOperand) -> bool {
    !operand.is_undef() && (operand.is_read() || !operand.subreg.is_whole())
}
