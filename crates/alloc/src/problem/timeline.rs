//! The blocks and instructions in layout order, and the places between them that can take code.

use ralab_cost::CostModel;
use ralab_live::{Cfg, Frequencies};
use ralab_mir::{Block, Function, Inst, RegOperand, SecondaryMap};
use smallvec::SmallVec;

use crate::{Point, Span};

/// Code that never runs must still be allocated, and in a sensible way.
const LEAST_FREQUENCY: f64 = 1e-9;

/// The code as a sequence of [`Point`]s.
///
/// A value can change its place only at a *boundary*: the start of a block, or the early point of
/// an instruction that code may be put before. There is none between terminators, or before the
/// label of a landing pad.
pub struct Timeline {
    steps: Vec<StepInfo>,
    blocks: SecondaryMap<Block, BlockInfo>,
}

struct StepInfo {
    block: Block,
    inst: Option<Inst>,
    is_boundary: bool,
}

#[derive(Clone, Default)]
struct BlockInfo {
    span: Span,
    frequency: f64,
    exits: SmallVec<[Exit; 2]>,
    cuts: SmallVec<[Point; 2]>,
}

/// A way out of a block.
#[derive(Clone, Copy)]
pub(crate) struct Exit {
    pub to: Block,
    /// The last point that runs before it is taken.
    pub last: Point,
    pub frequency: f64,
    /// What any code on it costs beyond itself: the jump of a new block.
    pub jump_cost: f64,
    pub place: EdgePlace,
}

/// Where the code for an edge goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum EdgePlace {
    /// At the end of the block that it leaves.
    Source,
    /// At the start of the block that it enters.
    Target,
    /// In a new block.
    Split,
    /// Nowhere. A value that is in a register after the edge must be in it before.
    Nowhere,
}

impl Timeline {
    pub(super) fn new(
        function: &Function,
        cfg: &Cfg,
        frequencies: &Frequencies,
        model: &dyn CostModel,
    ) -> Timeline {
        let steps = Vec::with_capacity(function.insts.len() + function.layout.len());
        let mut this =
            Timeline { steps, blocks: SecondaryMap::with_capacity(function.blocks.len()) };
        for &block in &function.layout {
            let weight = model.block_weight(function, block, frequencies.block(block));
            this.add_block(function, block, weight);
        }
        for &block in &function.layout {
            this.add_exits(function, cfg, frequencies, model, block);
        }
        this.blocks.values_mut().for_each(|info| info.cuts.sort_unstable());
        this
    }

    fn add_block(&mut self, function: &Function, block: Block, frequency: f64) {
        let start = self.end();
        let open = function.first_insertion_point(block)..=function.first_terminator(block);
        self.steps.push(StepInfo { block, inst: None, is_boundary: true });
        for (position, &inst) in function[block].insts.iter().enumerate() {
            if !function[inst].bundled {
                let is_boundary = open.contains(&position);
                self.steps.push(StepInfo { block, inst: Some(inst), is_boundary });
            }
        }
        self.blocks[block].span = Span::new(start, self.end());
        self.blocks[block].frequency = frequency.max(LEAST_FREQUENCY);
    }

    fn add_exits(
        &mut self,
        function: &Function,
        cfg: &Cfg,
        frequencies: &Frequencies,
        model: &dyn CostModel,
        from: Block,
    ) {
        let span = self.block(from);
        let ordinary =
            function.successors(from).filter(|&to| function.early_exit(from, to).is_none());
        let end_is_private = ordinary.count() == 1 && !terminators_use_registers(function, from);
        for (to, frequency) in frequencies.edges(function, from) {
            let early = function.early_exit(from, to).map(|position| {
                let before = function[from].insts[..=position].iter();
                let steps = before.filter(|&&inst| !function[inst].bundled).count();
                Point::of_step(span.start.step() + steps).late()
            });
            // An `asm goto` may also fall through to its own target.
            let both_ways = early.is_some() && function.branches_to(from, to);
            let predecessors = cfg.predecessors(to);
            let place = match early {
                None if end_is_private => EdgePlace::Source,
                _ if predecessors.len() == 1 && !both_ways && to != function.entry() => {
                    EdgePlace::Target
                }
                _ if function.can_split_edge(from, to, predecessors) => EdgePlace::Split,
                _ => EdgePlace::Nowhere,
            };
            let frequency = model.edge_weight(function, from, to, frequency).max(LEAST_FREQUENCY);
            let is_split = place == EdgePlace::Split;
            let jump_cost = if is_split { model.jump(function) * frequency } else { 0.0 };
            let at_end = Some(span.end.previous()).filter(|_| early.is_none() || both_ways);
            for last in early.into_iter().chain(at_end) {
                self.blocks[from].exits.push(Exit { to, last, frequency, jump_cost, place });
                if place == EdgePlace::Nowhere {
                    // A value can still cross in memory, if it can leave and re-enter nearby.
                    self.add_cut(from, self.boundary_before(last));
                    self.add_cut(to, self.boundary_after(self.block(to).start.next()));
                }
            }
        }
    }

    fn add_cut(&mut self, block: Block, point: Point) {
        if !self.blocks[block].cuts.contains(&point) {
            self.blocks[block].cuts.push(point);
        }
    }

    /// The first point after the code.
    pub fn end(&self) -> Point {
        Point::of_step(self.steps.len())
    }

    /// The points of a block.
    pub fn block(&self, block: Block) -> Span {
        self.blocks[block].span
    }

    /// How often a block runs, or whatever else the cost model weighs it by. Never quite zero.
    pub fn frequency(&self, block: Block) -> f64 {
        self.blocks[block].frequency
    }

    /// The block that a point is in.
    pub fn block_at(&self, point: Point) -> Block {
        self.steps[point.step()].block
    }

    /// The instruction that a point belongs to, unless it is the start of a block.
    pub fn inst_at(&self, point: Point) -> Option<Inst> {
        self.steps[point.step()].inst
    }

    /// Whether a value can change its place just before this point.
    pub fn is_boundary(&self, point: Point) -> bool {
        point == point.early() && self.steps.get(point.step()).is_none_or(|step| step.is_boundary)
    }

    /// The last boundary that is not after a point.
    pub fn boundary_before(&self, point: Point) -> Point {
        let step = self.steps[..=point.step()].iter().rposition(|step| step.is_boundary);
        Point::of_step(step.expect("the entry starts with a boundary"))
    }

    /// The first boundary that is not before a point.
    pub fn boundary_after(&self, point: Point) -> Point {
        let first = point.next().step();
        let skipped = self.steps[first..].iter().take_while(|step| !step.is_boundary).count();
        Point::of_step(first + skipped)
    }

    /// The points between the boundaries around a point.
    pub(crate) fn zone(&self, point: Point) -> Span {
        Span::new(self.boundary_before(point), self.boundary_after(point.next()))
    }

    pub(crate) fn exits(&self, block: Block) -> &[Exit] {
        &self.blocks[block].exits
    }

    /// The boundaries of a block that are closest to its edges that can take no code.
    pub(crate) fn cuts(&self, block: Block) -> &[Point] {
        &self.blocks[block].cuts
    }

    /// Every instruction with its early point and block.
    pub(crate) fn insts(&self) -> impl Iterator<Item = (Point, Block, Inst)> {
        let steps = self.steps.iter().enumerate();
        steps.filter_map(|(at, step)| Some((Point::of_step(at), step.block, step.inst?)))
    }
}

/// Whether code before the terminators could disturb them, or they it.
fn terminators_use_registers(function: &Function, block: Block) -> bool {
    let target = function.target();
    let is_allocatable = |operand: &RegOperand| {
        operand.preg().is_none_or(|reg| {
            !function.machine.is_reserved(reg)
                && target.class_of(reg).is_some_and(|class| target.class(class).allocatable)
        })
    };
    let terminators = &function[block].insts[function.first_terminator(block)..];
    terminators.iter().flat_map(|&inst| function[inst].regs()).any(is_allocatable)
}
