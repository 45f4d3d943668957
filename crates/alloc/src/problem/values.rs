//! Virtual registers: where they are live and where they are named.
//!
//! Lanes are rounded here to whole *elements*, the registers of the bank that a tuple is made of,
//! since nothing smaller is ever moved, spilled or given to another value.

use std::ops::Range;

use ralab_cost::{ClassPrices, Price};
use ralab_mir::{Inst, Reg, VReg};
use ralab_target::{Class, Lanes, PReg, Target};

use super::derived::Derivation;
use super::folding::{Folding, Remat};
use crate::points::overlapping;
use crate::{Point, Span};

/// A virtual register that is to be allocated.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    vreg: VReg,
    data: &'a ValueInfo,
    all: &'a ValueTable,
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
    /// What it costs with the value in memory.
    pub(crate) memory_cost: f64,
    /// What it costs more in a register that rules out the instruction's short encoding.
    pub(crate) long_cost: f64,
    pub(crate) folding: Folding,
    pub(crate) partner: Option<Partner>,
    /// If it can be folded, another value of the instruction that can. Only one of them may be.
    pub(crate) other_fold: Option<VReg>,
    /// Whether it stands for later instructions too, which follow with no room for code between.
    pub(crate) is_shared: bool,
}

/// An operand that should be in the same register: the other side of a copy, which then vanishes,
/// or the result or input of an instruction that is shorter if it works in place.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Partner {
    pub reg: Reg,
    pub their_lane: u8,
    pub own_lane: u8,
    pub is_copy: bool,
    /// What it costs if the two lanes are not in the same unit.
    pub cost: f64,
}

#[derive(Clone)]
pub(super) struct ValueInfo {
    pub class: Class,
    /// Whether this round allocates it. If not, it has no stretches and no occurrences.
    pub is_in_round: bool,
    pub order: &'static [PReg],
    pub stretches: Range<u32>,
    pub occurrences: Range<u32>,
    pub aliases: Range<u32>,
    pub length: u32,
    pub elements: u32,
    pub prices: ClassPrices,
    pub lanes_per_element: f64,
    pub moves: u32,
    pub crosses_call: bool,
    pub spill_cost: f64,
    /// What it gains by a short register.
    pub short_gain: f64,
    pub remat: Option<Remat>,
    pub derivation: Option<Derivation>,
    pub wider_order: &'static [PReg],
}

#[derive(Default)]
pub(super) struct ValueTable {
    /// For each register, its place in `data`. Coalescing leaves most registers unused, and those
    /// of one class share an entry.
    pub places: Vec<u32>,
    pub data: Vec<ValueInfo>,
    /// The registers that are live somewhere.
    pub live: Vec<VReg>,
    pub stretches: Vec<Stretch>,
    pub occurrences: Vec<Occurrence>,
    /// Where a fixed register holds a copy of a value, so that the value may be in it too.
    pub aliases: Vec<(Span, PReg, u8)>,
}

impl Occurrence {
    /// Whether the instruction cannot do without a register. If it can, the value is folded into
    /// it, or it is a copy that becomes a spill or a reload, or a definition that is dropped.
    pub fn needs_register(&self) -> bool {
        self.folding == Folding::None
    }

    /// The register on the other side, if the instruction is a copy.
    pub fn copied_with(&self) -> Option<Reg> {
        self.partner.filter(|partner| partner.is_copy).map(|partner| partner.reg)
    }

    /// Whether, without a register, it accesses the slot of these lanes.
    pub(crate) fn uses_slot(&self, lanes: Lanes) -> bool {
        matches!(self.folding, Folding::Memory(_) | Folding::StackMap | Folding::Copy(_))
            && (self.reads | self.writes).overlaps(lanes)
    }

    /// The point at which the partner takes part.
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
    #[inline]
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

    /// Whether it is rematerialised instead of spilled.
    pub fn is_rematerialisable(self) -> bool {
        self.data.remat.is_some()
    }

    /// What it costs to keep it in memory throughout, with a reload for every read and a spill
    /// for every write.
    pub fn spill_cost(self) -> f64 {
        self.data.spill_cost
    }

    /// The cost of one reload, or rematerialisation, of these lanes.
    pub fn reload_cost(self, lanes: Lanes) -> f64 {
        self.reload_price(lanes).at(1.0)
    }

    /// The cost of one spill of these lanes.
    pub fn store_cost(self, lanes: Lanes) -> f64 {
        self.store_price(lanes).at(1.0)
    }

    /// The cost of bringing these lanes from one register to another.
    pub fn move_cost(self, lanes: Lanes) -> f64 {
        self.move_cost_at(lanes, 1.0)
    }

    #[inline]
    pub(crate) fn reload_price(self, lanes: Lanes) -> Price {
        self.data.remat.map_or(self.data.prices.reload * self.registers(lanes), |remat| remat.price)
    }

    #[inline]
    pub(crate) fn store_price(self, lanes: Lanes) -> Price {
        if self.is_rematerialisable() {
            Price::FREE
        } else {
            self.data.prices.spill * self.registers(lanes)
        }
    }

    /// A constant is rematerialised instead, where that is cheaper.
    #[inline]
    pub(crate) fn move_cost_at(self, lanes: Lanes, frequency: f64) -> f64 {
        let moves = self.data.prices.copy * self.registers(lanes).min(self.data.moves.into());
        let moves = moves.at(frequency);
        self.data.remat.map_or(moves, |remat| remat.price.at(frequency).min(moves))
    }

    /// The prices for one of its registers.
    pub(crate) fn prices(self) -> ClassPrices {
        self.data.prices
    }

    /// The price of the reload and the spill that an occurrence needs if the value is in memory.
    pub(crate) fn unfolded_price(self, occurrence: &Occurrence) -> Price {
        let Occurrence { reads, writes, .. } = *occurrence;
        let reload = if reads.is_empty() { Price::FREE } else { self.reload_price(reads) };
        reload + self.store_price(writes)
    }

    /// About how many sites its [`Web`](crate::web::Web) has.
    pub(crate) fn site_estimate(self) -> f64 {
        const POINTS_PER_BLOCK: f64 = 12.0;
        2.0 * self.occurrences().len() as f64 + f64::from(self.length()) / POINTS_PER_BLOCK
    }

    pub(crate) fn is_tuple(self) -> bool {
        self.data.elements > 1
    }

    /// What it gains by a short register.
    pub(crate) fn short_gain(self) -> f64 {
        self.data.short_gain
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
        &self.all.aliases[self.data.aliases.start as usize..self.data.aliases.end as usize]
    }

    /// How many registers these lanes take. The elements of a tuple are equal in size.
    #[inline]
    fn registers(self, lanes: Lanes) -> f64 {
        match self.data.elements {
            1 => f64::from(u8::from(!lanes.is_empty())),
            _ => (lanes.len() as f64 / self.data.lanes_per_element).ceil(),
        }
    }
}

pub(super) fn lanes_at(stretches: &[Stretch], point: Point) -> Lanes {
    let found = stretches.get(stretches.partition_point(|stretch| stretch.span.end <= point));
    found.filter(|stretch| stretch.span.start <= point).map_or(Lanes::NONE, |it| it.lanes)
}

/// The elements that overlap some lanes.
pub(super) fn round_up(target: &Target, class: Class, lanes: Lanes) -> Lanes {
    let touched = target.elements(class).iter().filter(|element| element.overlaps(lanes));
    touched.fold(Lanes::NONE, |all, &element| all | element)
}

impl ValueTable {
    #[inline]
    pub fn get(&self, vreg: VReg) -> Value<'_> {
        Value { vreg, data: self.info(vreg), all: self }
    }

    #[inline]
    pub fn info(&self, vreg: VReg) -> &ValueInfo {
        &self.data[self.places[vreg.as_u32() as usize] as usize]
    }

    pub fn info_mut(&mut self, vreg: VReg) -> &mut ValueInfo {
        &mut self.data[self.places[vreg.as_u32() as usize] as usize]
    }
}
