//! How the blocks and positions of the two functions correspond, and what is live in them.

use cranelift_entity::SecondaryMap;
use ralab_live::{Cfg, LiveIntervals, Precision, Segment, SlotIndexes};
use ralab_mir::{Block, Function, Inst, RegOperand, VReg};
use ralab_target::Opcode;
use smallvec::{SmallVec, smallvec};

/// The most blocks in a row that a step is taken to have put on one edge, or removed from it.
const LONGEST_DETOUR: usize = 8;

pub struct Correspondence<'f> {
    before: &'f Function,
    after: &'f Function,
    /// Whether both functions have the block.
    is_shared: SecondaryMap<Block, bool>,
    /// The block and position of each instruction of AFTER.
    positions: SecondaryMap<Inst, Option<(Block, usize)>>,
}

impl<'f> Correspondence<'f> {
    pub fn new(before: &'f Function, after: &'f Function) -> Correspondence<'f> {
        let mut was_there = SecondaryMap::new();
        before.layout.iter().for_each(|&block| was_there[block] = true);
        let (mut is_shared, mut positions) = (SecondaryMap::new(), SecondaryMap::new());
        for &block in &after.layout {
            is_shared[block] = was_there[block];
            for (at, &inst) in after[block].insts.iter().enumerate() {
                positions[inst] = Some((block, at));
            }
        }
        Correspondence { before, after, is_shared, positions }
    }

    pub fn is_shared(&self, block: Block) -> bool {
        self.is_shared[block]
    }

    /// The shared block that a block of AFTER is, or is on the way to.
    pub fn destination(&self, block: Block) -> Option<Block> {
        self.detour(self.after, block)?.last().copied()
    }

    /// The blocks that BEFORE enters, the shared one last, where AFTER takes an edge. It enters
    /// them all as AFTER leaves a shared block, and then waits for AFTER to pass the new ones.
    pub fn way(&self, from: Block, to: Block) -> Option<SmallVec<[Block; 2]>> {
        if !self.is_shared[from] {
            return self.destination(from).map(|_| SmallVec::new());
        }
        let destination = self.destination(to)?;
        let ways = self.before.successors(from).filter_map(|it| self.detour(self.before, it));
        let mut ways = ways.filter(|way| way.last() == Some(&destination));
        ways.next().filter(|_| ways.next().is_none())
    }

    /// The blocks from one to the next that is shared, if they do not branch.
    fn detour(&self, function: &Function, mut block: Block) -> Option<SmallVec<[Block; 2]>> {
        let mut blocks = smallvec![block];
        for _ in 0..LONGEST_DETOUR {
            if self.is_shared[block] {
                return Some(blocks);
            }
            let [edge] = function[block].successors[..] else { return None };
            block = edge.to;
            blocks.push(block);
        }
        None
    }

    /// For each position of a block in BEFORE, the corresponding one in AFTER.
    pub fn positions(&self, block: Block) -> Vec<usize> {
        let insts = if self.is_shared[block] { &self.before[block].insts[..] } else { &[] };
        let mut positions = vec![0];
        for &inst in insts {
            let own = self.positions[inst].filter(|it| it.0 == block).map_or(0, |it| it.1 + 1);
            positions.push(own.max(positions[positions.len() - 1]));
        }
        positions
    }
}

/// Where the virtual registers of one function are live, each as a whole.
pub struct Liveness<'f> {
    function: &'f Function,
    pub cfg: Cfg,
    slots: SlotIndexes,
    intervals: LiveIntervals,
    /// In rising order, with the results of the block's PHIs.
    pub live_ins: SecondaryMap<Block, Vec<VReg>>,
}

impl<'f> Liveness<'f> {
    pub fn compute(function: &'f Function) -> Liveness<'f> {
        let (cfg, slots) = (Cfg::compute(function), SlotIndexes::compute(function));
        let intervals = LiveIntervals::compute(function, &cfg, &slots, Precision::Whole);
        let starts: Vec<_> = function.layout.iter().map(|&it| slots.block(it).start).collect();
        let mut live_ins = SecondaryMap::<_, Vec<_>>::new();
        for vreg in function.vregs.keys() {
            for segment in segments(&intervals, vreg) {
                let first = starts.partition_point(|&start| start < segment.start);
                let covered = starts[first..].iter().take_while(|&&start| start < segment.end);
                for (&block, _) in function.layout[first..].iter().zip(covered) {
                    live_ins[block].push(vreg);
                }
            }
        }
        for (block, phi) in function.code().filter(|it| function[it.1].opcode == Opcode::PHI) {
            live_ins[block].extend(function[phi].defs().filter_map(RegOperand::vreg));
        }
        for vregs in live_ins.values_mut() {
            vregs.sort_unstable();
            vregs.dedup();
        }
        Liveness { function, cfg, slots, intervals, live_ins }
    }

    pub fn is_live_in(&self, block: Block, vreg: VReg) -> bool {
        self.live_ins[block].binary_search(&vreg).is_ok()
    }

    /// The first position from `from` on at which a register is not live.
    pub fn live_until(&self, block: Block, from: usize, vreg: VReg) -> usize {
        let (insts, last) = (&self.function[block].insts, self.slots.block(block).end.previous());
        let index = insts.get(from).map_or(last, |&inst| self.slots.inst(inst));
        let segments = segments(&self.intervals, vreg);
        match segments.get(segments.partition_point(|it| it.end <= index)) {
            Some(segment) if segment.start > index => from,
            Some(segment) if segment.end > last => insts.len() + 1,
            Some(segment) => insts.partition_point(|&inst| self.slots.inst(inst) < segment.end),
            None => from,
        }
    }
}

fn segments(intervals: &LiveIntervals, vreg: VReg) -> &[Segment] {
    intervals.subranges(vreg).next().map_or(&[], |whole| whole.segments)
}
