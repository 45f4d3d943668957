//! PHI elimination.
//!
//! The PHIs of a block read all their inputs at once, on the edge. Code can go only at the end of
//! a predecessor, where it also runs on the way to other successors. Copying straight into a
//! PHI's result there may destroy a value that is still needed: by another PHI (the *swap*
//! problem) or past the block (the *lost copy*); see Briggs, Cooper, Harvey and Simpson,
//! "Practical Improvements to the Construction and Destruction of Static Single Assignment Form"
//! (1998).
//!
//! So each PHI gets a *carrier*: the register that its predecessors write. A fresh one, copied to
//! the result at the top of the block, is always safe: method I of Sreedhar et al., "Translating
//! Out of Static Single Assignment Form" (1999). The result itself is safe where it is dead.
//! Either way the copies of one edge are ordered as a parallel copy. The strategies differ in the
//! carriers that they choose and the edges that they split first.
//!
//! On an edge to a landing pad or an `asm goto` target the copies go before the instruction that
//! leaves. If that instruction, or a terminator, itself defines the input, no copy can follow it:
//! the edge is split, or else the input's own register is the carrier.

mod parallel;
mod split;

use std::cell::OnceCell;

use ralab_live::FlowCache;
use ralab_mir::{Block, Function, Inst, Operand, Reg, RegOperand};
use ralab_target::Opcode;
use rustc_hash::FxHashSet;

use crate::LowerError;
use crate::edit::{Insertions, forget_hints};
use crate::liveness::Liveness;
use parallel::PhiMove;
pub use split::settle_edges;

/// A way to eliminate PHIs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PhiStrategy {
    /// Fresh carriers. A critical edge is split where that lets a copy be joined or takes it out
    /// of a loop, as in LLVM.
    #[default]
    SplitCritical,
    /// Fresh carriers, and no edge is split.
    NoSplit,
    /// Every critical edge is split, and predecessors write the results themselves.
    Direct,
    /// The coalescer runs first. It sees each PHI as a join in one fresh register, with the copies
    /// on the edges themselves. Only edges on which it leaves a copy end up split.
    AfterCoalescing,
}

impl PhiStrategy {
    /// Every strategy, the default first.
    pub const ALL: &[PhiStrategy] =
        &[Self::SplitCritical, Self::NoSplit, Self::Direct, Self::AfterCoalescing];

    /// Its name on the command line and in experiments.
    pub fn name(self) -> &'static str {
        match self {
            Self::SplitCritical => "split-critical",
            Self::NoSplit => "no-split",
            Self::Direct => "direct",
            Self::AfterCoalescing => "after-coalescing",
        }
    }

    /// What it does, in a line.
    pub fn summary(self) -> &'static str {
        match self {
            Self::SplitCritical => "A fresh register per PHI; splits critical edges where it pays",
            Self::NoSplit => "A fresh register per PHI; never splits an edge",
            Self::Direct => "Splits every critical edge; parallel copies into the PHIs' results",
            Self::AfterCoalescing => "Coalesces first; splits only edges that keep a copy",
        }
    }
}

/// Replaces every PHI by copies.
pub(crate) fn eliminate_phis(
    function: &mut Function,
    strategy: PhiStrategy,
    cache: &mut FlowCache,
) -> Result<(), LowerError> {
    split::split_edges(function, strategy, cache);
    let mut planner = PhiPlanner {
        cache: cache.clone(),
        liveness: OnceCell::new(),
        strategy,
        borrowed: FxHashSet::default(),
        moves: Vec::new(),
    };
    for block in function.layout.clone() {
        let top =
            CopyPoint { block, position: function.first_insertion_point(block), is_edge: false };
        for phi in phis(function, block).collect::<Vec<_>>() {
            planner.plan(function, &phi, top)?;
        }
    }
    let mut insertions = Insertions::default();
    planner.moves.sort_by_key(|&(place, _)| place);
    for group in planner.moves.chunk_by(|a, b| a.0 == b.0) {
        let CopyPoint { block, position, .. } = group[0].0;
        let copies = parallel::in_sequence(function, group.iter().map(|entry| entry.1).collect());
        copies.into_iter().for_each(|copy| insertions.add(block, position, copy));
    }
    insertions.apply(function);
    for block in function.blocks.values_mut() {
        block.insts.retain(|&inst| function.insts[inst].opcode != Opcode::PHI);
    }
    forget_hints(function);
    Ok(())
}

struct Phi {
    inst: Inst,
    result: RegOperand,
    /// One input for each predecessor.
    inputs: Vec<(Block, RegOperand)>,
}

fn phis(function: &Function, block: Block) -> impl Iterator<Item = Phi> {
    let insts = function[block].insts.iter().take_while(|&&it| function[it].opcode == Opcode::PHI);
    insts.filter_map(|&inst| {
        let (result, rest) = function[inst].operands.split_first()?;
        let input = |pair: &[Operand]| match *pair {
            [Operand::Reg(input), Operand::Block(from)] => Some((from, input)),
            _ => None,
        };
        let mut inputs: Vec<_> = rest.chunks(2).filter_map(input).collect();
        inputs.sort_by_key(|input| input.0);
        inputs.dedup_by_key(|input| input.0);
        Some(Phi { inst, result: *result.as_reg()?, inputs })
    })
}

/// Where the copies for an edge go. They precede the arguments of a call that leaves early, which
/// could take every register.
fn edge_position(function: &Function, from: Block, to: Block) -> usize {
    let Some(exit) = function.early_exit(from, to) else { return function.first_terminator(from) };
    let passes_argument = |&&inst: &&Inst| {
        let data = &function[inst];
        data.opcode == Opcode::COPY && data.regs().all(|it| !it.is_def() || it.preg().is_some())
    };
    exit - function[from].insts[..exit].iter().rev().take_while(passes_argument).count()
}

/// The operands of the instructions that follow the copies for an edge, as far as they run on it.
fn operands_on_the_way_out(
    function: &Function,
    from: Block,
    to: Block,
) -> impl Iterator<Item = &RegOperand> {
    let rest = match function.early_exit(from, to) {
        Some(exit) => exit..exit + 1,
        None => function.first_terminator(from)..function[from].insts.len(),
    };
    function[from].insts[rest].iter().flat_map(|&inst| function[inst].regs())
}

/// Whether an input gets its value too late for a copy in its predecessor.
fn is_late(function: &Function, from: Block, to: Block, input: &RegOperand) -> bool {
    let mut operands = operands_on_the_way_out(function, from, to);
    input.is_read() && operands.any(|operand| operand.is_def() && operand.reg == input.reg)
}

/// Where a parallel copy goes. At one position, a block's own PHIs come before its edges.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct CopyPoint {
    block: Block,
    position: usize,
    is_edge: bool,
}

struct PhiPlanner {
    cache: FlowCache,
    /// Fresh carriers need none, so most functions never ask for it.
    liveness: OnceCell<Liveness>,
    strategy: PhiStrategy,
    /// The inputs that serve as carriers.
    borrowed: FxHashSet<Reg>,
    moves: Vec<(CopyPoint, PhiMove)>,
}

impl PhiPlanner {
    fn plan(
        &mut self,
        function: &mut Function,
        phi: &Phi,
        top: CopyPoint,
    ) -> Result<(), LowerError> {
        let result = phi.result.reg;
        if phi.inputs.iter().all(|input| input.1.is_undef()) {
            let from = RegOperand::read(result).with(ralab_mir::RegFlags::UNDEF);
            self.moves.push((top, PhiMove { to: result, from }));
            return Ok(());
        }
        // With one predecessor, the copy can stand in the block itself.
        if let [(_, from)] = phi.inputs[..] {
            self.moves.push((top, PhiMove { to: result, from }));
            return Ok(());
        }
        let carrier = self.choose_carrier(function, phi, top.block)?;
        self.moves.push((top, PhiMove { to: result, from: RegOperand::read(carrier) }));
        for &(block, from) in &phi.inputs {
            let position = edge_position(function, block, top.block);
            self.moves.push((
                CopyPoint { block, position, is_edge: true },
                PhiMove { to: carrier, from },
            ));
        }
        Ok(())
    }

    fn choose_carrier(
        &mut self,
        function: &mut Function,
        phi: &Phi,
        block: Block,
    ) -> Result<Reg, LowerError> {
        let mut late = phi.inputs.iter().filter(|(from, it)| is_late(function, *from, block, it));
        // No copy can follow a late input, so its own register must carry it, for one PHI only.
        if let Some((_, input)) = late.next() {
            let is_alone = input.subreg.is_whole()
                && late.all(|other| other.1.same_place(input))
                && self.borrowed.insert(input.reg);
            return match is_alone && self.can_carry(function, phi, block, input.reg) {
                true => Ok(input.reg),
                false => Err(LowerError::new(function, phi.inst, NO_ROOM)),
            };
        }
        let result = phi.result.reg;
        if self.strategy == PhiStrategy::Direct && self.can_carry(function, phi, block, result) {
            return Ok(result);
        }
        let class = function.operand_class(&phi.result);
        let class = class.ok_or_else(|| LowerError::new(function, phi.inst, "it has no class"))?;
        Ok(function.add_vreg(class).into())
    }

    /// Whether the predecessors can put a PHI's inputs in a register without destroying a value.
    /// Other PHIs of the block may read it: they are part of the same parallel copy.
    fn can_carry(&self, function: &Function, phi: &Phi, block: Block, carrier: Reg) -> bool {
        let carrier = RegOperand::read(carrier);
        let liveness =
            self.liveness.get_or_init(|| Liveness::compute(function, &mut self.cache.clone()));
        let is_live = |at| liveness.is_live(function, &carrier, at);
        let is_needed_inside = is_live(liveness.slots.block(block).start);
        let mut writers = phi.inputs.iter().filter(|input| !input.1.same_place(&carrier));
        writers.all(|&(from, _)| {
            let position = edge_position(function, from, block);
            let goes_elsewhere = function[from].successors.len() > 1;
            let mut later = function[from].insts[position..].iter().map(|&inst| &function[inst]);
            !(is_needed_inside
                || later.any(|data| data.regs().any(|operand| operand.reg == carrier.reg))
                || goes_elsewhere && is_live(liveness.before(function, from, position)))
        })
    }
}

const NO_ROOM: &str = "an input is defined by the instruction that leaves its block, and the edge \
                       is not split; give that edge a block of its own";
