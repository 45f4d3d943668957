//! The live ranges of LLVM's register units.

use ralab_mir::{Block, Function, Inst, RegOperand};
use ralab_target::Unit;

use super::{Range, is_join};
use crate::SlotIndexes;
use crate::fixed::incoming_registers;
use crate::numberer::Numberer;
use crate::regions::Regions;
use crate::solver::{Effect, Solver, TrackEvent, Unwritten};
use crate::walk::{self, Moment, Visitor};

/// The units that are live into the function or a landing pad, by name and in LLVM's order.
/// On a target that LLVM does not have, each of our units is named after its register.
pub(super) fn incoming(function: &Function, slots: &SlotIndexes) -> Vec<(String, Range)> {
    let target = function.target();
    let registers = function.layout.iter().flat_map(|&block| incoming_registers(function, block));
    let mut wanted: Vec<_> = registers.flat_map(|reg| target.units(reg)).collect();
    wanted.sort_unstable();
    wanted.dedup();
    let units: Vec<_> = if target.llvm_units().next().is_some() {
        let units = target.llvm_units().filter(|(_, unit)| wanted.binary_search(&unit).is_ok());
        units.map(|(name, unit)| (name.to_owned(), unit)).collect()
    } else {
        let name = |unit| target.register_name(target.unit_owner(unit)).to_uppercase();
        wanted.iter().map(|&&unit| (name(unit), unit)).collect()
    };
    let regions = Regions::new(function, slots);
    let mut numberer = Numberer::new(slots, &regions, &regions.predecessors);
    let range_of = |(name, unit)| {
        let mut collector = UnitCollector { function, unit, events: Vec::new() };
        walk::visit(function, slots, &regions, &mut collector);
        let mut solver = Solver::new(&regions, Unwritten::Live);
        solver.add(&collector.events);
        numberer.number(solver.finish().segments(0), true);
        let pieces = numberer.pieces.iter().map(|&(it, value)| (it, numberer.defs[value as usize]));
        let mut range = Range::new(pieces);
        // The values that come from outside are made first.
        let starts = collector.events.iter().filter(|event| event.effect == Effect::Write);
        range.number_first(starts.map(|event| event.at.index).filter(is_join));
        (name, range)
    };
    units.into_iter().map(range_of).collect()
}

struct UnitCollector<'a> {
    function: &'a Function,
    unit: Unit,
    events: Vec<TrackEvent>,
}

impl Visitor for UnitCollector<'_> {
    fn enter(&mut self, block: Block, at: Moment) {
        let target = self.function.target();
        if incoming_registers(self.function, block).any(|it| target.units(it).contains(&self.unit))
        {
            self.events.push(TrackEvent { effect: Effect::Write, at });
        }
    }

    /// LLVM follows only the writes of a reserved register.
    fn operand(&mut self, _: Inst, operand: &RegOperand, at: Moment) {
        let target = self.function.target();
        if operand.preg().is_some_and(|reg| target.units(reg).contains(&self.unit)) {
            if operand.is_def() {
                self.events.push(TrackEvent { effect: Effect::Write, at });
            } else if !self.function.machine.is_reserved(target.unit_owner(self.unit)) {
                self.events.push(TrackEvent { effect: Effect::Read, at });
            }
        }
    }
}
