//! From live intervals and operands to [`ValueTable`].

use ralab_live::{LiveIntervals, Precision};
use ralab_mir::{Function, Inst, InstData, Reg, RegOperand, SecondaryMap, VReg};
use ralab_target::{Class, Lanes, PReg};
use smallvec::SmallVec;

use super::folding::{self, Folding};
use super::values::{Partner, ValueInfo, ValueTable, lanes_at, round_up};
use super::{FixedRegs, Occurrence, Stretch, Timeline, derived};
use crate::{Options, Point, Span};

impl ValueTable {
    pub fn new(
        function: &Function,
        options: &Options,
        timeline: &Timeline,
        intervals: &LiveIntervals,
        fixed: &FixedRegs,
    ) -> ValueTable {
        let mut mentions = Vec::with_capacity(2 * function.insts.len());
        for (point, _, inst) in timeline.insts() {
            mentions.extend(function[inst].regs().filter_map(|it| Some((it.vreg()?, point))));
        }
        mentions.sort_unstable();
        mentions.dedup();
        let mut values = ValueTable {
            data: Vec::with_capacity(function.vregs.len()),
            stretches: Vec::with_capacity(function.vregs.len()),
            occurrences: Vec::with_capacity(mentions.len()),
            aliases: SecondaryMap::new(),
        };
        let builder = ValueBuilder { function, options, timeline, intervals, fixed };
        let mut rest = mentions.as_slice();
        for vreg in function.vregs.keys() {
            let own;
            (own, rest) = rest.split_at(rest.iter().take_while(|it| it.0 == vreg).count());
            builder.add(&mut values, vreg, own.iter().map(|mention| mention.1));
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
}

impl ValueBuilder<'_> {
    fn add(&self, values: &mut ValueTable, vreg: VReg, mentions: impl Iterator<Item = Point>) {
        let (function, target) = (self.function, self.function.target());
        let class = function[vreg].class;
        let (first_stretch, first_occurrence) = (values.stretches.len(), values.occurrences.len());
        let is_in_round = self.options.allocates(class);
        let mut mentions = mentions.filter(|_| is_in_round).peekable();
        if mentions.peek().is_some() {
            self.find_stretches(vreg, &mut values.stretches);
        }
        let stretches = &values.stretches[first_stretch..];
        for point in mentions {
            self.add_mention(vreg, point, stretches, &mut values.occurrences, first_occurrence);
        }
        let occurrences = &mut values.occurrences[first_occurrence..];
        let remat = folding::find(function, self.options, self.fixed, vreg, occurrences);
        if remat.is_some() {
            // Rematerialising it writes every lane, so none is free for other values.
            let all = target.lanes(class);
            values.stretches[first_stretch..].iter_mut().for_each(|stretch| stretch.lanes = all);
        }
        let stretches = &values.stretches[first_stretch..];
        let aliases: Vec<_> = self.aliases(occurrences).collect();
        if !aliases.is_empty() {
            values.aliases[vreg] = aliases;
        }
        let use_weight = occurrences.iter().map(|it| it.frequency).sum();
        let elements = target.grains(class).len();
        values.data.push(ValueInfo {
            class,
            is_in_round,
            order: function.machine.order(class),
            stretches: first_stretch as u32..values.stretches.len() as u32,
            occurrences: first_occurrence as u32..values.occurrences.len() as u32,
            length: stretches.iter().map(|stretch| stretch.span.len()).sum(),
            elements: elements as u32,
            prices: self.options.cost_model.class(function, class),
            lanes_per_element: target.lanes(class).len() as f64 / elements as f64,
            moves: target.class(class).moves,
            crosses_call: stretches.iter().any(|stretch| self.fixed.has_call(stretch.span)),
            spill_cost: 0.0,
            use_weight,
            remat,
            derivation: None,
            wider_order: wider_order(function, class)
                .filter(|_| remat.is_none())
                .unwrap_or_default(),
        });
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
            }
            spill_cost += occurrence.frequency * price;
            values.occurrences[at].memory_price = price;
        }
        values.data[vreg.as_u32() as usize].spill_cost = spill_cost;
    }

    fn find_stretches(&self, vreg: VReg, stretches: &mut Vec<Stretch>) {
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
        let mut changes = Vec::new();
        for subrange in subranges {
            for span in subrange.segments.iter().map(|&segment| Span::of_segment(segment)) {
                changes.extend([(span.start, subrange.lanes), (span.end, subrange.lanes)]);
            }
        }
        // Each end of a segment toggles its lanes, and subranges share no lane.
        changes.sort_unstable();
        let mut live = Lanes::NONE;
        for pair in changes.windows(2) {
            live = Lanes(live.0 ^ pair[0].1.0);
            if pair[0].0 < pair[1].0 && !live.is_empty() {
                push(Span::new(pair[0].0, pair[1].0), round_up(target, class, live));
            }
        }
    }

    /// Adds the occurrences of `vreg` in the instruction at `early`. Those from `first` on are
    /// its earlier ones.
    fn add_mention(
        &self,
        vreg: VReg,
        early: Point,
        stretches: &[Stretch],
        occurrences: &mut Vec<Occurrence>,
        first: usize,
    ) {
        let inst = self.timeline.inst_at(early).expect("a mention is in an instruction");
        let access = self.access(vreg, &self.function[inst], early, stretches);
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
        let new: SmallVec<[Occurrence; 2]> = match (access.reads.is_empty(), access.writes) {
            (true, Lanes::NONE) => return,
            (false, Lanes::NONE) => [plain].into_iter().collect(),
            (_, writes) if access.is_joined => {
                [Occurrence { span: zone, writes, ..plain }].into_iter().collect()
            }
            (no_reads, writes) => {
                let write = Occurrence { span: written, reads: Lanes::NONE, writes, ..plain };
                [plain, write].into_iter().skip(no_reads.into()).collect()
            }
        };
        for occurrence in new {
            match occurrences[first..].last_mut() {
                // Terminators have no boundary between them, so their needs become one.
                Some(last) if last.span.overlaps(occurrence.span) => {
                    last.span = last.span.hull(occurrence.span);
                    last.reads |= occurrence.reads - last.writes;
                    last.writes |= occurrence.writes;
                }
                _ => {
                    occurrences.push(Occurrence { partner: self.partner(vreg, inst), ..occurrence })
                }
            }
        }
    }

    fn access(
        &self,
        vreg: VReg,
        data: &InstData,
        early: Point,
        stretches: &[Stretch],
    ) -> InstAccess {
        let (function, target) = (self.function, self.function.target());
        let class = function[vreg].class;
        let (mut reads, mut writes, mut keeps_rest) = (Lanes::NONE, Lanes::NONE, false);
        let (mut written_at, mut is_tied) = (early.late(), false);
        for operand in data.regs().filter(|operand| operand.vreg() == Some(vreg)) {
            if operand.is_def() {
                keeps_rest |= !operand.subreg.is_whole() && !operand.is_undef();
                writes |= function.written_lanes(operand);
                written_at = if operand.is_early_clobber() { early } else { written_at };
            } else if operand.is_read() {
                reads |= function.lanes(operand);
                is_tied |= operand.tied_to.is_some();
            }
        }
        let live_before = lanes_at(stretches, early.previous()) & lanes_at(stretches, early);
        let all = target.lanes(class);
        let follows_lanes = self.intervals.precision() == Precision::Lanes;
        let rounded = |lanes: Lanes| {
            if follows_lanes || lanes.is_empty() { round_up(target, class, lanes) } else { all }
        };
        if writes == all || writes.is_empty() {
            let reads = rounded(reads) & live_before;
            let is_joined = !reads.is_empty() && (is_tied || written_at == early);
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

    fn partner(&self, vreg: VReg, inst: Inst) -> Option<Partner> {
        let (to, from) = self.function[inst].as_copy()?;
        let (own, theirs) = if to.vreg() == Some(vreg) { (to, from) } else { (from, to) };
        let first_lane = |it: &RegOperand| self.function.lanes(it).0.trailing_zeros() as u8;
        (own.reg != theirs.reg && own.vreg() == Some(vreg) && from.is_read()).then(|| Partner {
            reg: theirs.reg,
            their_lane: first_lane(&theirs),
            own_lane: first_lane(&own),
            price: self.options.cost_model.class(self.function, self.function[vreg].class).copy
                * f64::from(self.function.moves(&to, &from)),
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
        && target.grains(class).len() == 1
        && machine.spill_form(wider)?.store == machine.spill_form(class)?.store;
    Some(machine.order(wider)).filter(|order| is_alike && order.len() > machine.order(class).len())
}
