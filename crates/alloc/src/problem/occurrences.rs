//! From an instruction's operands to its [`Occurrence`]s.

use ralab_live::{Precision, RegAccess};
use ralab_mir::{Inst, RegFlags, RegOperand, VReg};
use ralab_target::Lanes;

use super::builder::ValueBuilder;
use super::values::{Partner, ValueInfo, lanes_at, round_up};
use super::{Folding, Occurrence, Stretch};
use crate::{Point, Span};

/// What one instruction does with a value.
struct InstAccess {
    reads: Lanes,
    writes: Lanes,
    written_at: Point,
    /// Whether the value must be in the same register before and after.
    is_joined: bool,
}

impl ValueBuilder<'_> {
    /// Adds the occurrences for one instruction's accesses to a value. Those from `first` on are
    /// its earlier ones.
    pub(super) fn add_mention(
        &self,
        value: &ValueInfo,
        accesses: &[RegAccess],
        stretches: &[Stretch],
        occurrences: &mut Vec<Occurrence>,
        first: usize,
    ) {
        let (vreg, early) = (accesses[0].vreg, Point::of_slot(accesses[0].index().base()));
        let inst = self.timeline.inst_at(early).expect("a mention is in an instruction");
        let access = self.access(value, inst, accesses, early, stretches);
        let zone = self.timeline.zone(early);
        let plain = Occurrence {
            inst,
            span: Span::new(zone.start, early.late()),
            reads: access.reads,
            writes: Lanes::NONE,
            frequency: self.timeline.frequency(self.timeline.block_at(early)),
            memory_cost: 0.0,
            long_cost: 0.0,
            folding: Folding::None,
            partner: None,
            other_fold: None,
            is_shared: false,
        };
        // A result stays where it is until there is room for a spill.
        let written = Span::new(access.written_at, zone.end);
        let (read, write) = match (access.reads.is_empty(), access.writes) {
            (true, Lanes::NONE) => return,
            (false, Lanes::NONE) => (Some(plain), None),
            (_, writes) if access.is_joined => {
                (None, Some(Occurrence { span: zone, writes, ..plain }))
            }
            (no_reads, writes) => {
                let write = Occurrence { span: written, reads: Lanes::NONE, writes, ..plain };
                ((!no_reads).then_some(plain), Some(write))
            }
        };
        for mut occurrence in read.into_iter().chain(write) {
            occurrence.partner = self.partner(vreg, value, &occurrence);
            // Terminators have no boundary between them, and neither has a GPU's masked code. So
            // their needs become one. A read reaches back to the zone's start, and may so join several.
            while occurrences.len() > first
                && let Some(earlier) = occurrences.pop_if(|it| it.span.overlaps(occurrence.span))
            {
                occurrence = Occurrence {
                    span: earlier.span.hull(occurrence.span),
                    reads: earlier.reads | (occurrence.reads - earlier.writes),
                    writes: earlier.writes | occurrence.writes,
                    is_shared: earlier.is_shared
                        || occurrence.is_shared
                        || earlier.inst != occurrence.inst,
                    ..earlier
                };
            }
            occurrences.push(occurrence);
        }
    }

    fn access(
        &self,
        value: &ValueInfo,
        inst: Inst,
        accesses: &[RegAccess],
        early: Point,
        stretches: &[Stretch],
    ) -> InstAccess {
        let (function, target) = (self.function, self.function.target());
        let (class, all) = (value.class, target.lanes(value.class));
        let (mut reads, mut writes, mut keeps_rest) = (Lanes::NONE, Lanes::NONE, false);
        let mut written_at = early.late();
        for access in accesses {
            let lanes = if access.subreg.is_whole() { all } else { access.touched_lanes(function) };
            *(if access.is_write() { &mut writes } else { &mut reads }) |= lanes;
            keeps_rest |= access.is_partial_write();
            if access.flags.contains(RegFlags::DEF | RegFlags::EARLY_CLOBBER) {
                written_at = early;
            }
        }
        if writes == all && reads.is_empty() {
            return InstAccess { reads, writes, written_at, is_joined: false };
        }
        let live_before = lanes_at(stretches, early.previous()) & lanes_at(stretches, early);
        let follows_lanes = value.elements > 1 && self.intervals.precision() == Precision::Lanes;
        let rounded = |lanes: Lanes| match lanes {
            Lanes::NONE => lanes,
            _ if follows_lanes => round_up(target, class, lanes),
            _ => all,
        };
        if writes == all || writes.is_empty() {
            let reads = rounded(reads) & live_before;
            let is_tie =
                |it: &RegOperand| it.tied_to.is_some() && it.vreg() == Some(accesses[0].vreg);
            let is_joined = !reads.is_empty()
                && !writes.is_empty()
                && (written_at == early || function[inst].reads().any(is_tie));
            return InstAccess { reads, writes, written_at, is_joined };
        }
        // The rest of an element that is partly written must be in the register beforehand.
        let kept = if keeps_rest { rounded(writes) - writes } else { Lanes::NONE };
        let reads = rounded(reads | kept) & live_before;
        InstAccess {
            reads,
            writes: rounded(writes),
            written_at,
            is_joined: !live_before.is_empty(),
        }
    }

    fn partner(&self, vreg: VReg, value: &ValueInfo, copy: &Occurrence) -> Option<Partner> {
        let (to, from) = self.function[copy.inst].as_copy()?;
        let (own, theirs) = if to.vreg() == Some(vreg) { (to, from) } else { (from, to) };
        // Both sides must agree on the price, though their classes may differ.
        let price = || match to.vreg() {
            Some(other) if other != vreg => self.model.class(self.function[other].class).copy,
            _ => value.prices.copy,
        };
        let first_lane = |it: &RegOperand| self.function.lanes(it).0.trailing_zeros() as u8;
        (own.reg != theirs.reg && own.vreg() == Some(vreg) && from.is_read()).then(|| Partner {
            reg: theirs.reg,
            their_lane: first_lane(&theirs),
            own_lane: first_lane(&own),
            is_copy: true,
            cost: price().at(copy.frequency) * f64::from(self.function.moves(&to, &from)),
        })
    }
}
