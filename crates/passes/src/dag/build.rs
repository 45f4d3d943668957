//! Finds the dependences of a block in one pass from its top.

use cranelift_entity::{EntitySet, PrimaryMap};
use ralab_live::{FixedIntervals, Segment, SlotIndexes, covers, union};
use ralab_mir::{Block, Function, Inst, MemoryFlags, Reg, RegOperand, VReg};
use ralab_target::{Cell, Lanes, OpcodeFlags};
use rustc_hash::FxHashMap;

use super::{Dag, DagNodeData, Dependence, Node};

/// Builds the graphs of a function's blocks. The function must have no PHIs.
pub struct DagBuilder<'a> {
    function: &'a Function,
    slots: SlotIndexes,
    /// Where some allocatable physical register holds a value.
    occupied: Vec<Segment>,
}

impl<'a> DagBuilder<'a> {
    /// Analyses what all blocks share.
    pub fn new(function: &'a Function) -> DagBuilder<'a> {
        let slots = SlotIndexes::compute(function);
        let fixed = FixedIntervals::compute(function, &slots);
        let occupied = union(fixed.cells().iter().flat_map(|&cell| fixed.segments(cell)).copied());
        DagBuilder { function, slots, occupied }
    }

    /// The graph of a block.
    pub fn build(&self, block: Block) -> Dag {
        let (function, insts) = (self.function, &self.function[block].insts);
        let exits = self.exits(block);
        let mut walk = DependenceScan::new(function);
        let mut open_sequences = 0u32;
        for &inst in insts {
            let is_barrier = exits.contains(&inst) || is_barrier(function, inst);
            let is_glued = open_sequences > 0
                || function[inst].bundled
                || covers(&self.occupied, self.slots.inst(inst));
            walk.add(inst, is_barrier, is_glued);
            let flags = function.flags(inst);
            open_sequences += u32::from(flags.contains(OpcodeFlags::FRAME_SETUP));
            open_sequences -=
                u32::from(flags.contains(OpcodeFlags::FRAME_DESTROY)).min(open_sequences);
        }
        walk.dag
    }

    /// The instructions that leave early, and the last if a physical register outlives it.
    fn exits(&self, block: Block) -> Vec<Inst> {
        let (function, insts) = (self.function, &self.function[block].insts);
        let early = function.successors(block).filter_map(|to| function.early_exit(block, to));
        let is_pinned = covers(&self.occupied, self.slots.block(block).end.previous());
        early.map(|at| insts[at]).chain(insts.last().copied().filter(|_| is_pinned)).collect()
    }
}

fn is_barrier(function: &Function, inst: Inst) -> bool {
    let (data, flags) = (&function[inst], function.flags(inst));
    let writes_reserved = data
        .defs()
        .filter_map(RegOperand::preg)
        .any(|reg| function.machine.is_reserved(reg) && !function.target().is_constant(reg));
    let is_in_call =
        flags.intersects(OpcodeFlags::CALL | OpcodeFlags::FRAME_SETUP | OpcodeFlags::FRAME_DESTROY);
    flags.intersects(OpcodeFlags::TERMINATOR | OpcodeFlags::LABEL)
        || !is_in_call && (writes_reserved || data.mask().is_some())
}

/// The accesses to a virtual register that still matter.
#[derive(Default)]
struct History {
    /// The lanes, the last node to change them, and the position of its result if they have one.
    writes: Vec<(Lanes, Node, Option<usize>)>,
    /// The lanes that each node has read since they were changed.
    reads: Vec<(Lanes, Node)>,
}

struct DependenceScan<'a> {
    function: &'a Function,
    dag: Dag,
    histories: FxHashMap<VReg, History>,
    cell_writers: FxHashMap<Cell, (Node, usize)>,
    /// The nodes that have read each reserved cell since it was written.
    cell_readers: FxHashMap<Cell, Vec<Node>>,
    last_barrier: Node,
    last_effect: Node,
    /// The loads since the last effect.
    loads: Vec<Node>,
    /// The nodes that some later node is known to follow.
    followed: EntitySet<Node>,
}

impl<'a> DependenceScan<'a> {
    fn new(function: &'a Function) -> DependenceScan<'a> {
        let mut nodes = PrimaryMap::new();
        nodes.push(DagNodeData { is_barrier: true, ..DagNodeData::default() });
        DependenceScan {
            function,
            dag: Dag { nodes },
            histories: FxHashMap::default(),
            cell_writers: FxHashMap::default(),
            cell_readers: FxHashMap::default(),
            last_barrier: Node::ENTRY,
            last_effect: Node::ENTRY,
            loads: Vec::new(),
            followed: EntitySet::new(),
        }
    }

    fn add(&mut self, inst: Inst, is_barrier: bool, is_glued: bool) {
        let data = &self.function[inst];
        let node = self.dag.nodes.push(DagNodeData {
            inst: Some(inst),
            is_barrier,
            ..DagNodeData::default()
        });
        data.reads().for_each(|input| self.read(node, input));
        for (position, result) in data.indexed_regs().filter(|(_, operand)| operand.is_def()) {
            self.write(node, position, result);
        }
        if is_glued {
            self.dag.link(Node(node.0 - 1), node, Dependence::Glue);
        }
        self.order_effects(node, inst);
        self.order_around_barriers(node);
    }

    fn read(&mut self, node: Node, input: &RegOperand) {
        let (reg, lanes) = (input.reg, self.function.lanes(input));
        let data = |result, lanes| Dependence::Data { result, reg, lanes };
        let vreg = match reg {
            Reg::Virtual(vreg) => vreg,
            Reg::Physical(preg) if self.function.target().is_constant(preg) => return,
            Reg::Physical(preg) => {
                for cell in self.function.target().cells(preg) {
                    let (writer, result) =
                        *self.cell_writers.get(cell).unwrap_or(&(Node::ENTRY, 0));
                    self.dag.link(writer, node, data(result, lanes));
                    if self.function.machine.is_reserved(preg) {
                        self.cell_readers.entry(*cell).or_default().push(node);
                    }
                }
                return;
            }
        };
        let history = self.histories.entry(vreg).or_default();
        let mut from_outside = lanes;
        for &(changed, writer, result) in history.writes.iter().filter(|it| it.0.overlaps(lanes)) {
            let dependence =
                result.map_or(Dependence::Reuse { reg }, |it| data(it, changed & lanes));
            self.dag.link(writer, node, dependence);
            from_outside -= changed;
        }
        if !from_outside.is_empty() {
            self.dag.link(Node::ENTRY, node, data(0, from_outside));
        }
        history.reads.push((lanes, node));
    }

    fn write(&mut self, node: Node, position: usize, result: &RegOperand) {
        let vreg = match result.reg {
            Reg::Virtual(vreg) => vreg,
            Reg::Physical(preg) => {
                for &cell in self.function.target().cells(preg) {
                    self.cell_writers.insert(cell, (node, position));
                    for reader in self.cell_readers.remove(&cell).unwrap_or_default() {
                        self.dag.link(reader, node, Dependence::Reuse { reg: result.reg });
                    }
                }
                return;
            }
        };
        let history = self.histories.entry(vreg).or_default();
        let written = self.function.written_lanes(result);
        let mut lost =
            if result.is_undef() { self.function.all_lanes(result.reg) } else { written };
        let own = history.writes.iter().filter(|it| it.1 == node && it.2.is_some());
        lost = own.fold(lost - written, |lost, it| lost - it.0);
        let mut supersede = |lanes: &mut Lanes, earlier: Node| {
            let is_linked =
                self.dag.operands(node).iter().rev().take(8).any(|it| it.node == earlier);
            if lanes.overlaps(written | lost) && !is_linked {
                self.dag.link(earlier, node, Dependence::Reuse { reg: result.reg });
            }
            *lanes -= written | lost;
            !lanes.is_empty()
        };
        history.reads.retain_mut(|(lanes, reader)| supersede(lanes, *reader));
        history.writes.retain_mut(|(lanes, writer, _)| supersede(lanes, *writer));
        history.writes.push((written, node, Some(position)));
        history.writes.extend((!lost.is_empty()).then_some((lost, node, None)));
    }

    /// Effects keep their order, and a load stays between the same two effects. As in LLVM, a load
    /// that says nothing of its memory may be volatile.
    fn order_effects(&mut self, node: Node, inst: Inst) {
        let memory = self.function[inst].memory;
        let loads = self.function.flags(inst).contains(OpcodeFlags::LOAD);
        if self.function.has_effects(inst) || loads && memory.is_empty() {
            if self.loads.is_empty() {
                self.dag.link(self.last_effect, node, Dependence::Chain);
            }
            self.loads.drain(..).for_each(|load| self.dag.link(load, node, Dependence::Chain));
            self.last_effect = node;
        } else if loads && !memory.contains(MemoryFlags::INVARIANT) {
            self.dag.link(self.last_effect, node, Dependence::Chain);
            self.loads.push(node);
        }
    }

    /// Adds only the links that no path implies.
    fn order_around_barriers(&mut self, node: Node) {
        self.followed.extend(self.dag.operands(node).iter().map(|link| link.node));
        if self.dag.is_barrier(node) {
            for earlier in (self.last_barrier.0..node.0).map(Node) {
                if !self.followed.contains(earlier) {
                    self.dag.link(earlier, node, Dependence::Chain);
                }
            }
            self.last_barrier = node;
        } else if self.dag.operands(node).iter().all(|link| link.node < self.last_barrier) {
            self.dag.link(self.last_barrier, node, Dependence::Chain);
        }
    }
}
