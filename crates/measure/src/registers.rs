//! The measures of the register file: pressure, registers used and callee-saved registers.

use bitvec::prelude::*;
use ralab_live::{Cfg, FixedIntervals, LiveIntervals, Precision, Pressure, SlotIndexes};
use ralab_mir::{EntityRef, Function, RegOperand};
use ralab_target::PReg;

use crate::{BankUse, Measure, Measures};

/// How many callee-saved registers the code writes.
pub(crate) fn callee_saved(function: &Function) -> usize {
    let is_written = touched_by(function, RegOperand::is_def);
    function.machine.callee_saved().iter().filter(|&&reg| is_written(reg)).count()
}

pub(crate) fn count_banks(function: &Function, cfg: &Cfg, measures: &mut Measures) {
    let (target, is_named) = (function.target(), touched_by(function, |_| true));
    let slots = SlotIndexes::compute(function);
    let intervals = LiveIntervals::compute(function, cfg, &slots, Precision::lanes(true));
    let fixed = FixedIntervals::compute(function, &slots);
    let pressure = Pressure::compute(function, &slots, &intervals, Some(&fixed));
    for (bank, data) in target.banks() {
        let registers = target.class(data.granted_as).registers.iter();
        let used: BitVec = registers.map(|&reg| is_named(reg)).collect();
        let bank = BankUse {
            bank: data.name.clone(),
            pressure: pressure.peak(bank),
            registers: used.count_ones() as u32,
            register_span: used.last_one().map_or(0, |last| last as u32 + 1),
        };
        if bank.pressure + bank.registers > 0 {
            measures[Measure::Pressure] = measures[Measure::Pressure].max(bank.pressure.into());
            measures[Measure::Registers] += f64::from(bank.registers);
            measures[Measure::RegisterSpan] += f64::from(bank.register_span);
            measures.banks.push(bank);
        }
    }
}

/// Tells whether a register overlaps an accepted operand. Reserved registers do not count.
fn touched_by(function: &Function, accept: fn(&RegOperand) -> bool) -> impl Fn(PReg) -> bool {
    let target = function.target();
    let mut cells = bitvec![0; target.cell_count()];
    let operands = function.code().flat_map(|(_, inst)| function[inst].regs());
    for reg in operands.filter(|operand| accept(operand)).filter_map(RegOperand::preg) {
        if !function.machine.is_reserved(reg) {
            target.cells(reg).iter().for_each(|cell| cells.set(cell.index(), true));
        }
    }
    move |reg| target.cells(reg).iter().any(|cell| cells[cell.index()])
}
