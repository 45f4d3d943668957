//! Virtual registers: where they are live and where they are named.
//!
//! Lanes are rounded to [`grains`](ralab_target::Target::grains) here, since nothing smaller than
//! a register of the bank is ever moved, spilled or given to another value.

use std::ops::Range;

use ralab_live::{LiveIntervals, Precision};
use ralab_mir::{Function, Inst, InstData, Reg, RegOperand, SecondaryMap, VReg};
use ralab_target::{Class, Lanes, PReg, Target};
use smallvec::SmallVec;

use super::derived::{self, Derivation};
use super::escapes::{self, Escape, Remat};
use super::{Fixed, Timeline, weights};
use crate::points::overlapping;
use crate::{Options, Point, Span};

/// A virtual register that is to be allocated.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    vreg: VReg,
    data: &'a ValueData,
    all: &'a Values,
}

/// A span over which the same lanes of a value are live.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    /// The span. It may run on through several blocks.
    pub span: Span,
    /// The lanes.
    pub lanes: Lanes,
}

/// An instruction's need for a value. One that reads a value and then replaces it, with no tie
/// between the two, has two occurrences.
#[derive(Clone, Copy, Debug)]
pub struct Occurrence {
    /// The instruction.
    pub inst: Inst,
    /// The points over which the value must stay in one place.
    pub span: Span,
    /// The lanes that must be there beforehand.
    pub reads: Lanes,
    /// The lanes that are written.
    pub writes: Lanes,
    /// How often the instruction runs.
    pub frequency: f64,
    pub(crate) escape: Escape,
    pub(crate) partner: Option<Partner>,
}

/// The other side of a copy. The copy vanishes if the two lanes are in the same unit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Partner {
    pub reg: Reg,
    pub their_lane: u8,
    pub own_lane: u8,
    pub moves: u8,
}

#[derive(Clone)]
struct ValueData {
    class: Class,
    order: &'static [PReg],
    stretches: Range<u32>,
    occurrences: Range<u32>,
    length: u32,
    grains: u32,
    lanes_per_grain: f64,
    moves: u32,
    crosses_call: bool,
    spill_cost: f64,
    remat: Option<Remat>,
    derivation: Option<Derivation>,
    wider_order: &'static [PReg],
}

pub(super) struct Values {
    data: Vec<ValueData>,
    stretches: Vec<Stretch>,
    occurrences: Vec<Occurrence>,
    /// Where a fixed register holds a copy of a value, so that the value may be in it too.
    aliases: SecondaryMap<VReg, Vec<(Span, PReg, u8)>>,
}

impl Occurrence {
    /// Whether the instruction cannot do without a register. If it can, the value is folded into
    /// it, or it is a copy that becomes a spill or a reload, or a definition that is dropped.
    pub fn needs_register(&self) -> bool {
        self.escape == Escape::None
    }

    /// The register on the other side, if the instruction is a copy.
    pub fn copied_with(&self) -> Option<Reg> {
        self.partner.map(|partner| partner.reg)
    }

    /// Whether, without a register, it accesses the slot of these lanes.
    pub(crate) fn uses_slot(&self, lanes: Lanes) -> bool {
        matches!(self.escape, Escape::Fold(_) | Escape::Transfer(_))
            && (self.reads | self.writes).overlaps(lanes)
    }

    /// The point at which the other side of a copy takes part.
    pub(crate) fn partner_point(&self) -> Point {
        let last = self.span.end.previous();
        if self.writes.is_empty() { last.late() } else { last.early() }
    }
}

impl<'a> Value<'a> {
    /// The virtual register.
    pub fn vreg(self) -> VReg {
        self.vreg
    }

    /// Its class.
    pub fn class(self) -> Class {
        self.data.class
    }

    /// The registers that it may be given, best first.
    pub fn order(self) -> &'static [PReg] {
        self.data.order
    }

    /// Where it is live, in order.
    #[inline]
    pub fn stretches(self) -> &'a [Stretch] {
        &self.all.stretches[self.data.stretches.start as usize..self.data.stretches.end as usize]
    }

    /// Its stretches, cut to a span.
    #[inline]
    pub fn stretches_in(self, span: Span) -> impl Iterator<Item = Stretch> + 'a {
        let stretches = overlapping(self.stretches(), span, |stretch| stretch.span).iter();
        stretches.map(move |stretch| Stretch { span: stretch.span.meet(span), ..*stretch })
    }

    /// Where it is named, in order.
    pub fn occurrences(self) -> &'a [Occurrence] {
        let range = &self.data.occurrences;
        &self.all.occurrences[range.start as usize..range.end as usize]
    }

    /// The occurrences that overlap a span.
    pub fn occurrences_in(self, span: Span) -> &'a [Occurrence] {
        overlapping(self.occurrences(), span, |occurrence| occurrence.span)
    }

    /// From its first live point to its last.
    pub fn extent(self) -> Span {
        match self.stretches() {
            [] => Span::default(),
            [only] => only.span,
            [first, .., last] => first.span.hull(last.span),
        }
    }

    /// The lanes that are live at a point.
    pub fn lanes_at(self, point: Point) -> Lanes {
        lanes_at(self.stretches(), point)
    }

    /// How many points it is live at.
    pub fn length(self) -> u32 {
        self.data.length
    }

    /// Whether it is live across a call.
    pub fn crosses_call(self) -> bool {
        self.data.crosses_call
    }

    /// Whether it is recomputed instead of spilled.
    pub fn is_rematerialisable(self) -> bool {
        self.data.remat.is_some()
    }

    /// What it costs to keep it in memory throughout, with a reload for every read and a spill
    /// for every write.
    pub fn spill_cost(self) -> f64 {
        self.data.spill_cost
    }

    /// The cost of one reload, or recomputation, of these lanes.
    pub fn reload_cost(self, lanes: Lanes) -> f64 {
        self.data.remat.map_or(weights::RELOAD * self.registers(lanes), |remat| remat.cost)
    }

    /// The cost of one spill of these lanes.
    pub fn store_cost(self, lanes: Lanes) -> f64 {
        if self.is_rematerialisable() { 0.0 } else { weights::SPILL * self.registers(lanes) }
    }

    /// The cost of bringing these lanes from one register to another.
    pub fn move_cost(self, lanes: Lanes) -> f64 {
        let moves = weights::MOVE * self.registers(lanes).min(self.data.moves.into());
        self.data.remat.map_or(moves, |remat| remat.cost.min(moves))
    }

    pub(crate) fn is_tuple(self) -> bool {
        self.data.grains > 1
    }

    pub(crate) fn derivation(self) -> Option<Derivation> {
        self.data.derivation
    }

    /// The order of a larger class that the value may be in wherever
    /// [`Problem::accepts`](super::Problem::accepts) does not object. Empty if there is none.
    pub(crate) fn wider_order(self) -> &'static [PReg] {
        self.data.wider_order
    }

    pub(crate) fn remat(self) -> Option<Remat> {
        self.data.remat
    }

    /// Spans over which a fixed register equals the value's lanes from the given one up.
    pub(crate) fn aliases(self) -> &'a [(Span, PReg, u8)] {
        &self.all.aliases[self.vreg]
    }

    /// How many registers these lanes take. The grains of a tuple are equal in size.
    fn registers(self, lanes: Lanes) -> f64 {
        match self.data.grains {
            1 => f64::from(u8::from(!lanes.is_empty())),
            _ => (lanes.len() as f64 / self.data.lanes_per_grain).ceil(),
        }
    }
}

fn lanes_at(stretches: &[Stretch], point: Point) -> Lanes {
    let found = stretches.get(stretches.partition_point(|stretch| stretch.span.end <= point));
    found.filter(|stretch| stretch.span.start <= point).map_or(Lanes::NONE, |it| it.lanes)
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

/// The grains that overlap some lanes.
pub(super) fn round_up(target: &Target, class: Class, lanes: Lanes) -> Lanes {
    let touched = target.grains(class).iter().filter(|grain| grain.overlaps(lanes));
    touched.fold(Lanes::NONE, |all, &grain| all | grain)
}

impl Values {
    pub fn new(
        function: &Function,
        options: &Options,
        timeline: &Timeline,
        intervals: &LiveIntervals,
        fixed: &Fixed,
    ) -> Values {
        let mut mentions = Vec::with_capacity(2 * function.insts.len());
        for (point, _, inst) in timeline.insts() {
            mentions.extend(function[inst].regs().filter_map(|it| Some((it.vreg()?, point))));
        }
        mentions.sort_unstable();
        mentions.dedup();
        let mut values = Values {
            data: Vec::with_capacity(function.vregs.len()),
            stretches: Vec::with_capacity(function.vregs.len()),
            occurrences: Vec::with_capacity(mentions.len()),
            aliases: SecondaryMap::new(),
        };
        let builder = Builder { function, options, timeline, intervals, fixed };
        let mut rest = mentions.as_slice();
        for vreg in function.vregs.keys() {
            let own;
            (own, rest) = rest.split_at(rest.iter().take_while(|it| it.0 == vreg).count());
            builder.add(&mut values, vreg, own.iter().map(|mention| mention.1));
        }
        for vreg in function.vregs.keys().filter(|_| options.rematerialise) {
            let derivation = derived::find(function, &values, values.get(vreg));
            let data = &mut values.data[vreg.as_u32() as usize];
            if derivation.is_some() {
                (data.derivation, data.wider_order) = (derivation, &[]);
            }
        }
        values
    }

    #[inline]
    pub fn get(&self, vreg: VReg) -> Value<'_> {
        Value { vreg, data: &self.data[vreg.as_u32() as usize], all: self }
    }
}

struct Builder<'a> {
    function: &'a Function,
    options: &'a Options,
    timeline: &'a Timeline,
    intervals: &'a LiveIntervals,
    fixed: &'a Fixed,
}

impl Builder<'_> {
    fn add(&self, values: &mut Values, vreg: VReg, mentions: impl Iterator<Item = Point>) {
        let (function, target) = (self.function, self.function.target());
        let class = function[vreg].class;
        let (first_stretch, first_occurrence) = (values.stretches.len(), values.occurrences.len());
        let mut mentions = mentions.peekable();
        if mentions.peek().is_some() {
            self.find_stretches(vreg, &mut values.stretches);
        }
        let stretches = &values.stretches[first_stretch..];
        for point in mentions {
            self.add_mention(vreg, point, stretches, &mut values.occurrences, first_occurrence);
        }
        let occurrences = &mut values.occurrences[first_occurrence..];
        let remat = escapes::find(function, self.options, self.fixed, vreg, occurrences);
        if remat.is_some() {
            // Recomputing it writes every lane, so none is free for other values.
            let all = target.lanes(class);
            values.stretches[first_stretch..].iter_mut().for_each(|stretch| stretch.lanes = all);
        }
        let stretches = &values.stretches[first_stretch..];
        let aliases: Vec<_> = self.aliases(occurrences).collect();
        if !aliases.is_empty() {
            values.aliases[vreg] = aliases;
        }
        let grains = target.grains(class).len();
        values.data.push(ValueData {
            class,
            order: function.machine.order(class),
            stretches: first_stretch as u32..values.stretches.len() as u32,
            occurrences: first_occurrence as u32..values.occurrences.len() as u32,
            length: stretches.iter().map(|stretch| stretch.span.len()).sum(),
            grains: grains as u32,
            lanes_per_grain: target.lanes(class).len() as f64 / grains as f64,
            moves: target.class(class).moves,
            crosses_call: stretches.iter().any(|stretch| self.fixed.has_call(stretch.span)),
            spill_cost: 0.0,
            remat,
            derivation: None,
            wider_order: wider_order(function, class)
                .filter(|_| remat.is_none())
                .unwrap_or_default(),
        });
        let value = values.get(vreg);
        let cost = |it: &Occurrence| {
            let reload = if it.reads.is_empty() { 0.0 } else { value.reload_cost(it.reads) };
            it.frequency * (reload + value.store_cost(it.writes))
        };
        values.data[vreg.as_u32() as usize].spill_cost = value.occurrences().iter().map(cost).sum();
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
            escape: Escape::None,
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

    fn access(&self, vreg: VReg, data: &InstData, early: Point, stretches: &[Stretch]) -> Access {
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
            return Access { reads, writes, written_at, is_joined };
        }
        // The rest of a grain that is partly written must be in the register beforehand.
        let kept = if keeps_rest { rounded(writes) - writes } else { Lanes::NONE };
        let reads = rounded(reads | kept) & live_before;
        Access { reads, writes: rounded(writes), written_at, is_joined: !live_before.is_empty() }
    }

    fn partner(&self, vreg: VReg, inst: Inst) -> Option<Partner> {
        let (to, from) = self.function[inst].as_copy()?;
        let (own, theirs) = if to.vreg() == Some(vreg) { (to, from) } else { (from, to) };
        let first_lane = |it: &RegOperand| self.function.lanes(it).0.trailing_zeros() as u8;
        (own.reg != theirs.reg && own.vreg() == Some(vreg) && from.is_read()).then(|| Partner {
            reg: theirs.reg,
            their_lane: first_lane(&theirs),
            own_lane: first_lane(&own),
            moves: self.function.moves(&to, &from) as u8,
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
struct Access {
    reads: Lanes,
    writes: Lanes,
    written_at: Point,
    /// Whether the value must be in the same register before and after.
    is_joined: bool,
}
