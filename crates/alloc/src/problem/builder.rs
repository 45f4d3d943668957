//! From live intervals and operands to [`ValueTable`].

use ralab_live::{Accesses, LiveIntervals, Precision, RegAccess, SlotIndex, overlay};
use ralab_mir::{Function, Inst, Reg, RegFlags, RegOperand, SecondaryMap, VReg};
use ralab_target::{Class, Lanes, PReg};

use super::folding::{self, Folding};
use super::values::{Partner, ValueInfo, ValueTable, lanes_at, round_up};
use super::{FixedRegs, Occurrence, Stretch, Timeline, derived};
use crate::{Options, Point, Span};

impl ValueTable {
    pub fn new(
        function: &Function,
        options: &Options,
        timeline: &Timeline,
        accesses: &Accesses,
        intervals: &LiveIntervals,
        fixed: &FixedRegs,
    ) -> ValueTable {
        let mut values = ValueTable {
            data: Vec::with_capacity(function.vregs.len()),
            stretches: Vec::with_capacity(accesses.all().len()),
            occurrences: Vec::with_capacity(accesses.all().len()),
            aliases: Vec::new(),
        };
        let changes = Vec::new();
        let mut builder = ValueBuilder { function, options, timeline, intervals, fixed, changes };
        let (mut blanks, mut blank_of) = (Vec::new(), SecondaryMap::<Class, Option<usize>>::new());
        let mut own = Vec::new();
        for (vreg, data) in &function.vregs {
            let blank = *blank_of[data.class].get_or_insert_with(|| {
                blanks.push(builder.blank(data.class));
                blanks.len() - 1
            });
            values.data.push(blanks[blank].clone());
            // Coalescing leaves most registers unused.
            if blanks[blank].is_in_round && accesses.of(vreg).len() > 0 {
                own.clear();
                own.extend(accesses.of(vreg));
                builder.add(&mut values, vreg, &own);
            }
        }
        for vreg in function.vregs.keys().filter(|_| options.rematerialise) {
            let derivation = derived::find(function, options, &values, values.get(vreg));
            let data = &mut values.data[vreg.as_u32() as usize];
            if derivation.is_some() {
                // Its definition may not accept the registers of a wider class.
                (data.derivation, data.wider_order) = (derivation, &[]);
            }
        }
        values
    }
}

struct ValueBuilder<'a> {
    function: &'a Function,
    options: &'a Options,
    timeline: &'a Timeline,
    intervals: &'a LiveIntervals,
    fixed: &'a FixedRegs,
    /// Scratch space.
    changes: Vec<(SlotIndex, Lanes)>,
}

impl ValueBuilder<'_> {
    /// A value of a class that is live nowhere.
    fn blank(&self, class: Class) -> ValueInfo {
        let (function, target) = (self.function, self.function.target());
        let elements = target.elements(class).len();
        ValueInfo {
            class,
            is_in_round: self.options.allocates(class),
            order: function.machine.order(class),
            stretches: 0..0,
            occurrences: 0..0,
            aliases: 0..0,
            length: 0,
            elements: elements as u32,
            prices: self.options.cost_model.class(function, class),
            lanes_per_element: target.lanes(class).len() as f64 / elements as f64,
            moves: target.class(class).moves,
            crosses_call: false,
            spill_cost: 0.0,
            use_weight: 0.0,
            remat: None,
            derivation: None,
            wider_order: wider_order(function, class).unwrap_or_default(),
        }
    }

    /// Fills in the newest value.
    fn add(&mut self, values: &mut ValueTable, vreg: VReg, accesses: &[RegAccess]) {
        let function = self.function;
        let ValueTable { data, stretches, occurrences, aliases } = values;
        let (first_stretch, first_occurrence) = (stretches.len(), occurrences.len());
        let data = &mut data[vreg.as_u32() as usize];
        self.find_stretches(vreg, stretches);
        for accesses in accesses.chunk_by(|a, b| a.index().base() == b.index().base()) {
            self.add_mention(
                data,
                accesses,
                &stretches[first_stretch..],
                occurrences,
                first_occurrence,
            );
        }
        data.stretches = first_stretch as u32..stretches.len() as u32;
        data.occurrences = first_occurrence as u32..occurrences.len() as u32;
        let (stretches, occurrences) =
            (&mut stretches[first_stretch..], &mut occurrences[first_occurrence..]);
        data.remat = folding::find(function, self.options, self.fixed, vreg, occurrences);
        if data.remat.is_some() {
            // Rematerialising it writes every lane, so none is free for other values.
            let all = function.target().lanes(data.class);
            stretches.iter_mut().for_each(|stretch| stretch.lanes = all);
            data.wider_order = &[];
        }
        data.aliases.start = aliases.len() as u32;
        aliases.extend(self.aliases(occurrences));
        data.aliases.end = aliases.len() as u32;
        data.length = stretches.iter().map(|stretch| stretch.span.len()).sum();
        data.crosses_call = stretches.iter().any(|stretch| self.fixed.has_call(stretch.span));
        data.use_weight = occurrences.iter().map(|it| it.frequency).sum();
        self.price_occurrences(values, vreg, first_occurrence);
    }

    /// Prices the newest value's occurrences, which start at `first`, and adds up its spill cost.
    fn price_occurrences(&self, values: &mut ValueTable, vreg: VReg, first: usize) {
        let (function, mut spill_cost) = (self.function, 0.0);
        for at in first..values.occurrences.len() {
            let occurrence = &values.occurrences[at];
            let mut price = values.get(vreg).unfolded_price(occurrence);
            if let Folding::Memory(which) = occurrence.folding {
                let folds = function.target().folds(function[occurrence.inst].opcode);
                let folded = folds[usize::from(which)].template.opcode;
                price = self.options.cost_model.fold(function, folded, price);
            } else if occurrence.folding == Folding::StackMap {
                // Recording a slot runs no code.
                price = 0.0;
            }
            spill_cost += occurrence.frequency * price;
            values.occurrences[at].memory_price = price;
        }
        values.data[vreg.as_u32() as usize].spill_cost = spill_cost;
    }

    fn find_stretches(&mut self, vreg: VReg, stretches: &mut Vec<Stretch>) {
        let (target, class) = (self.function.target(), self.function[vreg].class);
        let first = stretches.len();
        let mut push = |span: Span, lanes| match stretches[first..].last_mut() {
            Some(last) if last.lanes == lanes && last.span.end == span.start => {
                last.span.end = span.end
            }
            _ => stretches.push(Stretch { span, lanes }),
        };
        let subranges = self.intervals.subranges(vreg);
        if subranges.len() == 1 {
            let segments = subranges.flat_map(|subrange| subrange.segments);
            return segments.for_each(|&it| push(Span::of_segment(it), target.lanes(class)));
        }
        overlay(subranges, &mut self.changes, |segment, lanes| {
            // Points are coarser than slots, so a segment may have none.
            if !Span::of_segment(segment).is_empty() {
                push(Span::of_segment(segment), round_up(target, class, lanes));
            }
        });
    }

    /// Adds the occurrences for one instruction's accesses to a value. Those from `first` on are
    /// its earlier ones.
    fn add_mention(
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
            memory_price: 0.0,
            folding: Folding::None,
            partner: None,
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
        for occurrence in read.into_iter().chain(write) {
            match occurrences[first..].last_mut() {
                // Terminators have no boundary between them, so their needs become one.
                Some(last) if last.span.overlaps(occurrence.span) => {
                    last.span = last.span.hull(occurrence.span);
                    last.reads |= occurrence.reads - last.writes;
                    last.writes |= occurrence.writes;
                }
                _ => occurrences
                    .push(Occurrence { partner: self.partner(vreg, value, inst), ..occurrence }),
            }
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

    fn partner(&self, vreg: VReg, value: &ValueInfo, inst: Inst) -> Option<Partner> {
        let (to, from) = self.function[inst].as_copy()?;
        let (own, theirs) = if to.vreg() == Some(vreg) { (to, from) } else { (from, to) };
        let first_lane = |it: &RegOperand| self.function.lanes(it).0.trailing_zeros() as u8;
        (own.reg != theirs.reg && own.vreg() == Some(vreg) && from.is_read()).then(|| Partner {
            reg: theirs.reg,
            their_lane: first_lane(&theirs),
            own_lane: first_lane(&own),
            price: value.prices.copy * f64::from(self.function.moves(&to, &from)),
        })
    }

    /// After `$fixed = COPY %value` both hold the same until either is written.
    fn aliases(&self, occurrences: &[Occurrence]) -> impl Iterator<Item = (Span, PReg, u8)> {
        occurrences.iter().enumerate().filter_map(|(at, copy)| {
            let partner = copy.partner.filter(|_| copy.writes.is_empty())?;
            let Reg::Physical(reg) = partner.reg else { return None };
            let block_end = self.timeline.block(self.timeline.block_at(copy.span.start)).end;
            let later = occurrences[at..].iter().take_while(|it| it.span.start < block_end);
            let write = later
                .take(ALIAS_REACH)
                .enumerate()
                .find(|(n, it)| !it.writes.is_empty() || n + 1 == ALIAS_REACH);
            let limit = write.map_or(block_end, |(_, it)| it.span.start);
            Some((self.fixed.unwritten_from(reg, copy.span.end, limit), reg, partner.own_lane))
        })
    }
}

/// How many occurrences ahead an alias is followed. Arguments are set just before their call.
const ALIAS_REACH: usize = 16;

/// What one instruction does with a value.
struct InstAccess {
    reads: Lanes,
    writes: Lanes,
    written_at: Point,
    /// Whether the value must be in the same register before and after.
    is_joined: bool,
}

/// The order of a class's largest superclass, if that has more to offer and is spilled alike.
fn wider_order(function: &Function, class: Class) -> Option<&'static [PReg]> {
    let (target, machine) = (function.target(), function.machine);
    let wider = Some(target.class(class).inflates_to).filter(|&wider| wider != class)?;
    let is_alike = target.lanes(wider) == target.lanes(class)
        && target.elements(class).len() == 1
        && machine.spill_form(wider)?.store == machine.spill_form(class)?.store;
    Some(machine.order(wider)).filter(|order| is_alike && order.len() > machine.order(class).len())
}
