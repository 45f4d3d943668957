//! Live intervals as `llc -passes='print<live-intervals>'` prints them.
//!
//! The analysis is ours; only what is shown follows LLVM. That is: its register units, and of
//! those only the ones that are live into the function or a landing pad; its numbers for virtual
//! registers; and subranges by its lane masks, on the targets and classes where it keeps them.
//!
//! The numbers of values record the order in which LLVM happened to make them. Ours are the same
//! except among several joins of one range, and among the writes of a unit by different registers.

mod units;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use ralab_mir::{Function, SecondaryMap, VReg};
use ralab_target::Lanes;

use crate::intervals::Footprint;
use crate::solver::Unwritten;
use crate::{
    Accesses, Cfg, LiveIntervals, Precision, RegAccess, Segment, Slot, SlotIndex, SlotIndexes,
    ValueRange, Values,
};

/// The `INTERVALS` section of LLVM's dump of a function, up to its `RegMasks` line.
pub fn print_intervals<'a>(function: &'a Function, slots: &'a SlotIndexes) -> impl Display + 'a {
    fmt::from_fn(move |f| {
        writeln!(f, "Live intervals for machine function: {}:", function.name)?;
        writeln!(f, "********** INTERVALS **********")?;
        for (name, range) in units::incoming(function, slots) {
            writeln!(f, "{name} {range}")?;
        }
        write_virtual_registers(f, function, slots)?;
        f.write_str("RegMasks:")?;
        for (_, call) in function.code().filter(|&(_, inst)| function[inst].mask().is_some()) {
            write!(f, " {}", slots.inst(call).register())?;
        }
        writeln!(f)
    })
}

fn write_virtual_registers(
    f: &mut fmt::Formatter<'_>,
    function: &Function,
    slots: &SlotIndexes,
) -> fmt::Result {
    let cfg = Cfg::compute(function);
    let all = Accesses::compute(function, slots);
    let main = LiveIntervals::from_accesses(function, &cfg, &all, Precision::Whole);
    let main = Values::compute(slots, &main);
    let divide = |vreg, footprints: &mut _, masks: &mut _| {
        let accesses: Vec<_> = all.of(vreg).copied().collect();
        divide_by_masks(function, vreg, &accesses, footprints, masks);
    };
    let parts = LiveIntervals::divided(function, &cfg, &all, Unwritten::Dead, divide);
    let parts = Values::compute(slots, &parts);
    for (number, vreg) in numbered_registers(function) {
        let subranges = parts.subranges(vreg).filter(|range| !range.segments.is_empty());
        let subranges: Vec<_> = subranges.map(|it| (it.lanes, Range::of(it, &parts))).collect();
        let mut whole = Range::of(main.subranges(vreg).next().expect("the main range"), &main);
        // With subranges, LLVM makes the main range from their writes.
        let writes = subranges.iter().flat_map(|it| &it.1.defs).filter(|def| !is_join(def));
        whole.number_first(writes.copied());
        write!(f, "%{number} {whole} ")?;
        for (mask, range) in &subranges {
            write!(f, " L{:016X} {range} ", mask.0)?;
        }
        writeln!(f, " weight:0.000000e+00")?;
    }
    Ok(())
}

/// The registers that the code names, in order of the numbers that `llc` gives them.
fn numbered_registers(function: &Function) -> Vec<(u32, VReg)> {
    let mut is_named = SecondaryMap::<VReg, bool>::new();
    let operands = function.code().flat_map(|(_, inst)| function[inst].regs());
    operands.filter_map(|operand| operand.vreg()).for_each(|vreg| is_named[vreg] = true);
    let named = function.vregs.iter().filter(|&(vreg, _)| is_named[vreg]);
    let mut numbered: Vec<_> =
        named.map(|(vreg, data)| (data.ordinal.unwrap_or(vreg.as_u32()), vreg)).collect();
    numbered.sort_unstable();
    numbered
}

/// Lists the masks of the subranges that LLVM would keep, in its order: it looks at the writes
/// from last to first and then at the reads, and puts each new subrange in front.
fn divide_by_masks(
    function: &Function,
    vreg: VReg,
    accesses: &[RegAccess],
    footprints: &mut Vec<Footprint>,
    masks: &mut Vec<Lanes>,
) {
    let target = function.target();
    let class_mask = target.class(function[vreg].class).llvm_mask;
    let Some(all) = class_mask.filter(|_| target.llvm_tracks_lanes()).map(Lanes) else { return };
    if accesses.iter().all(|access| access.subreg.is_whole()) {
        return;
    }
    let mask_of = |access: &RegAccess| match access.subreg.is_whole() {
        true => all,
        false => Lanes(target.llvm_subreg_mask(access.subreg)),
    };
    footprints.extend(accesses.iter().map(|access| Footprint::new(access, mask_of(access), all)));
    let writes = accesses.iter().rev().filter(|access| access.is_write());
    for access in writes.chain(accesses.iter().filter(|access| !access.is_write())) {
        let mut rest = mask_of(access);
        for at in (0..masks.len()).rev() {
            let shared = masks[at] & rest;
            if !shared.is_empty() && shared != masks[at] {
                masks[at] -= shared;
                masks.push(shared);
            }
            rest -= shared;
        }
        masks.extend(Some(rest).filter(|rest| !rest.is_empty()));
    }
    masks.reverse();
}

/// A live range with its values, such as `[16r,48B:0)[48B,64r:1) 0@16r 1@48B-phi`.
struct Range {
    /// Each segment with the start of its value.
    pieces: Vec<(Segment, SlotIndex)>,
    /// The starts of the values, in the order that they are numbered.
    defs: Vec<SlotIndex>,
}

impl Range {
    /// Numbers the writes from last to first, as LLVM does, and then the joins.
    fn new(pieces: impl Iterator<Item = (Segment, SlotIndex)>) -> Range {
        let pieces: Vec<_> = pieces.collect();
        let starts: BTreeSet<_> = pieces.iter().map(|piece| piece.1).collect();
        let starts = starts.iter().copied();
        let writes = starts.clone().rev().filter(|def| !is_join(def));
        Range { defs: writes.chain(starts.filter(is_join)).collect(), pieces }
    }

    fn of(range: ValueRange<'_>, values: &Values) -> Range {
        Range::new(range.iter().map(|(segment, value)| (segment, values[value].def)))
    }

    /// Gives the lowest numbers to the values that start at these positions.
    fn number_first(&mut self, defs: impl Iterator<Item = SlotIndex>) {
        let mut ranks = BTreeMap::new();
        for (rank, def) in defs.enumerate() {
            ranks.entry(def).or_insert(rank);
        }
        self.defs.sort_by_key(|def| ranks.get(def).copied().unwrap_or(usize::MAX));
    }
}

fn is_join(def: &SlotIndex) -> bool {
    def.slot() == Slot::Block
}

impl Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.pieces.is_empty() {
            return f.write_str("EMPTY");
        }
        let numbers: BTreeMap<_, _> = self.defs.iter().zip(0..).collect();
        for (segment, def) in &self.pieces {
            write!(f, "[{},{}:{})", segment.start, segment.end, numbers[def])?;
        }
        for (number, def) in self.defs.iter().enumerate() {
            write!(f, " {number}@{def}{}", if is_join(def) { "-phi" } else { "" })?;
        }
        Ok(())
    }
}
