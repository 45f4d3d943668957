//! Each analysis against its definition, worked out slowly, on random functions.

use std::collections::{BTreeMap, BTreeSet};

use ralab_generate::{Shape, generate};
use ralab_live::{
    Cfg, Dominators, Frequencies, LiveIntervals, Loops, Precision, SlotIndex, SlotIndexes, Values,
};
use ralab_mir::{Block, Function, Inst, Operand, Reg, RegOperand, VReg};
use ralab_target::{Opcode, Target};

fn functions(blocks: usize) -> impl Iterator<Item = Function> {
    let rounds = std::env::var("RALAB_ROUNDS").map_or(150, |text| text.parse().unwrap());
    (0..rounds).map(move |seed: u64| {
        let target = ["x86-64", "aarch64", "r600"][seed as usize % 3];
        let mut shape = if seed.is_multiple_of(4) { Shape::ssa() } else { Shape::default() };
        shape.blocks = blocks;
        generate(Target::builtin(target).unwrap(), seed, &shape)
    })
}

/// Everything that `next` leads to from `seeds`, and those.
fn closure<T: Copy + Ord, I: IntoIterator<Item = T>>(
    seeds: impl IntoIterator<Item = T>,
    next: impl Fn(T) -> I,
) -> BTreeSet<T> {
    let (mut seen, mut pending) = (BTreeSet::new(), Vec::from_iter(seeds));
    while let Some(item) = pending.pop() {
        if seen.insert(item) {
            pending.extend(next(item));
        }
    }
    seen
}

#[test]
fn a_block_dominates_those_that_its_removal_cuts_off() {
    for function in functions(40) {
        let cfg = Cfg::compute(&function);
        let dominators = Dominators::compute(&cfg);
        for &removed in cfg.reverse_post_order() {
            let reached = closure([function.entry()], |block| {
                function.successors(block).filter(move |_| block != removed)
            });
            for &block in cfg.reverse_post_order() {
                let expected = block == removed || !reached.contains(&block);
                assert_eq!(dominators.dominates(removed, block), expected, "{}", function.name);
            }
            assert!(
                dominators.children(removed).all(|it| dominators.immediate(it) == Some(removed))
            );
        }
    }
}

#[test]
fn loops_are_strongly_connected_and_hold_every_cycle() {
    for function in functions(40) {
        let cfg = Cfg::compute(&function);
        let (dominators, loops) = (Dominators::compute(&cfg), Loops::compute(&cfg));
        for each in loops.iter() {
            let (header, blocks) = (loops.header(each), loops.blocks(each));
            let inside = |block: &Block| loops.contains(each, *block);
            let forward = closure([header], |it| function.successors(it).filter(inside));
            let backward =
                closure([header], |it| cfg.predecessors(it).iter().copied().filter(inside));
            assert_eq!([forward.len(), backward.len()], [blocks.len(); 2], "{}", function.name);
            let is_natural = blocks.iter().all(|&block| dominators.dominates(header, block));
            assert_eq!(loops.is_irreducible(each), !is_natural, "{}", function.name);
        }
        for &from in cfg.reverse_post_order() {
            for to in function.successors(from).filter(|&to| cfg.rank(to) <= cfg.rank(from)) {
                assert!(loops.headed_by(to).is_some_and(|it| loops.contains(it, from)));
            }
        }
    }
}

#[test]
fn frequencies_conserve_flow() {
    for function in functions(40) {
        let (cfg, frequencies) = (Cfg::compute(&function), Frequencies::of(&function));
        let exits = function.layout.iter().filter(|&&it| function[it].successors.is_empty());
        let ending = closure(exits.copied(), |block| cfg.predecessors(block).to_vec());
        let hottest = ending.iter().map(|&block| frequencies.block(block)).fold(0.0, f64::max);
        for block in ending {
            let sources = cfg.predecessors(block).iter();
            let inflow = sources.map(|&it| frequencies.edge(&function, it, block)).sum::<f64>()
                + f64::from(block == function.entry());
            let runs = frequencies.block(block);
            // Each share is rounded to 31 bits.
            assert!((runs - inflow).abs() <= 1e-8 * hottest, "{}: {runs} {inflow}", function.name);
            assert_eq!(runs > 0.0, cfg.is_reachable(block));
        }
    }
}

/// The moment before the instruction at a position of a block, or after its last.
type Point = (Block, usize);

/// One lane of one register, followed point by point.
struct Lane<'a> {
    function: &'a Function,
    vreg: VReg,
    lane: usize,
}

impl Lane<'_> {
    fn inst(&self, (block, at): Point) -> Option<Inst> {
        self.function[block].insts.get(at).copied()
    }

    fn is_read_by(&self, operand: &RegOperand) -> bool {
        let is_ours = operand.reg == Reg::Virtual(self.vreg) && operand.is_read();
        is_ours && self.function.lanes(operand).has(self.lane)
    }

    fn results(&self, point: Point) -> impl Iterator<Item = &RegOperand> {
        let results = self.inst(point).into_iter().flat_map(|inst| self.function[inst].defs());
        results.filter(|result| result.vreg() == Some(self.vreg))
    }

    fn is_written(&self, point: Point) -> bool {
        self.results(point).any(|result| self.function.written_lanes(result).has(self.lane))
    }

    fn is_changed(&self, point: Point) -> bool {
        self.is_written(point) || self.results(point).any(RegOperand::is_undef)
    }

    /// The blocks that control leaves for at a point; with `late`, also those that LLVM has it
    /// leave for at the end of the block.
    fn exits(&self, (block, at): Point, late: bool) -> Vec<Block> {
        let end = self.function[block].insts.len();
        let leaves = |&to: &Block| {
            at == self.function.early_exit(block, to).map_or(end, |exit| exit + 1)
                || late && at == end
        };
        self.function.successors(block).filter(leaves).collect()
    }

    fn next(&self, point: Point, late: bool) -> Vec<Point> {
        let within = self.inst(point).map(|_| (point.0, point.1 + 1));
        self.exits(point, late).into_iter().map(|to| (to, 0)).chain(within).collect()
    }

    fn is_read(&self, point: Point) -> bool {
        let data = self.inst(point).map(|inst| &self.function[inst]);
        let by_phi = |to: Block| {
            let insts = self.function[to].insts.iter().map(|&inst| &self.function[inst]);
            let pairs =
                insts.filter(|it| it.opcode == Opcode::PHI).flat_map(|it| it.operands.windows(2));
            pairs
                .filter(|pair| pair[1] == Operand::Block(point.0))
                .any(|pair| pair[0].as_reg().is_some_and(|input| self.is_read_by(input)))
        };
        data.is_some_and(|it| it.opcode != Opcode::PHI && it.reads().any(|it| self.is_read_by(it)))
            || self.exits(point, true).into_iter().any(by_phi)
    }

    /// The points where the instruction there finds the lane live, each with the writes that reach
    /// it, and `None` if a path brings no value.
    fn reaching(&self) -> BTreeMap<Point, BTreeSet<Option<Point>>> {
        let function = self.function;
        let points = function
            .layout
            .iter()
            .flat_map(|&it| (0..=function[it].insts.len()).map(move |at| (it, at)));
        // An edge that leaves at a point does so before the instruction there has run.
        let passes = |from: Point, to: Point| to.1 == 0 || !self.is_changed(from);
        let mut before = BTreeMap::<Point, Vec<Point>>::new();
        for from in points.clone() {
            for to in self.next(from, true).into_iter().filter(|&to| passes(from, to)) {
                before.entry(to).or_default().push(from);
            }
        }
        let reads = points.clone().filter(|&point| self.is_read(point));
        let needed = closure(reads, |point| before.get(&point).cloned().unwrap_or_default());
        let mut reaching = BTreeMap::<_, BTreeSet<_>>::new();
        let changes = points.filter(|&point| self.is_changed(point));
        let sources = changes.map(|it| (self.is_written(it).then_some(it), (it.0, it.1 + 1)));
        for (source, first) in sources.chain([(None, (function.entry(), 0))]) {
            let onward =
                |from| self.next(from, false).into_iter().filter(move |&to| passes(from, to));
            for point in closure([first], onward).intersection(&needed) {
                reaching.entry(*point).or_default().insert(source);
            }
        }
        reaching.retain(|_, sources| sources.iter().any(Option::is_some));
        reaching
    }
}

#[test]
fn a_lane_is_live_between_its_writes_and_reads_and_holds_what_reaches_it() {
    for function in functions(12) {
        let (cfg, slots) = (Cfg::compute(&function), SlotIndexes::compute(&function));
        let intervals = LiveIntervals::compute(&function, &cfg, &slots, Precision::Lanes);
        let values = Values::compute(&slots, &intervals);
        for vreg in function.vregs.keys().take(80) {
            for subrange in intervals.subranges(vreg) {
                let lane = subrange.lanes.iter().last().unwrap();
                check_lane(&Lane { function: &function, vreg, lane }, &slots, &intervals, &values);
            }
        }
    }
}

fn check_lane(it: &Lane<'_>, slots: &SlotIndexes, intervals: &LiveIntervals, values: &Values) {
    let (function, reaching) = (it.function, it.reaching());
    let index = |point| slots.inst(it.inst(point).unwrap());
    for &block in &function.layout {
        for point in (0..function[block].insts.len()).map(|at| (block, at)) {
            let context =
                || format!("{} {} lane {} at {}", function.name, it.vreg, it.lane, index(point));
            let is_live = intervals.live_lanes(it.vreg, index(point)).has(it.lane);
            let value = values.value_at(it.vreg, it.lane, index(point));
            assert_eq!(is_live, value.is_some(), "{}", context());
            if !is_live && !it.exits(point, false).is_empty() {
                continue; // It may be needed only on the edge that has just left.
            }
            assert_eq!(is_live, reaching.contains_key(&point), "{}", context());
            let Some(value) = value else { continue };
            let inputs = |value| values.phi_inputs(slots, intervals, value).filter_map(|it| it.1);
            let writes = closure([value], inputs).into_iter().filter(|&it| !values[it].is_phi());
            let found: BTreeSet<SlotIndex> = writes.map(|it| values[it].def.base()).collect();
            let expected = reaching[&point].iter().flatten().map(|&it| index(it)).collect();
            assert_eq!(found, expected, "{}", context());
            let is_needless_join = reaching[&point].len() == 1 && values[value].is_phi();
            assert!(!is_needless_join || !Cfg::compute(function).unreachable().is_empty());
            assert!(reaching[&point].len() == 1 || values[value].is_phi(), "{}", context());
        }
    }
}
