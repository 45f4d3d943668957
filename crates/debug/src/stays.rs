//! From lanes to places: where in one block a whole value is, and which place to name when.

use std::ops::Range;

use ralab_mir::{Block, Function, RegOperand};
use ralab_target::{Class, Lanes, PReg, SubReg, Unit};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::Place;
use crate::flow::Flow;
use crate::locs::{Home, Loc, LocList, operand_class};
use crate::state::{Change, Holding, LaneValue, State};

/// A value of BEFORE, lane by lane.
#[derive(Clone, PartialEq)]
pub struct Content {
    pub class: Class,
    pub lanes: SmallVec<[LaneValue; 8]>,
}

/// A place holds a content over some positions.
pub struct Stay {
    pub place: Place,
    pub positions: Range<usize>,
    /// Where the place dies, if it is a virtual register, and otherwise the end of the stay.
    live_until: usize,
}

/// One place for each of several contents.
pub type Places = SmallVec<[Place; 1]>;

/// All that happens in one block.
pub struct Trace<'f> {
    pub flow: Flow<'f>,
    state: State,
    block: Option<Block>,
    /// AFTER's position for each of BEFORE's.
    pub positions: Vec<usize>,
    /// By lane, then in the order of the code. Those at position 0 are the state at the start.
    pub changes: Vec<Change>,
    /// Sorted.
    holdings: Vec<Holding>,
    /// The register like those of a class that has a unit as its lane of some number.
    registers: FxHashMap<(Class, usize, Unit), Option<PReg>>,
}

impl<'f> Trace<'f> {
    pub fn new(before: &'f Function, after: &'f Function, with_variables: bool) -> Trace<'f> {
        let (flow, state) = Flow::solve(before, after, with_variables);
        let (positions, changes, holdings, registers) = Default::default();
        Trace { flow, state, block: None, positions, changes, holdings, registers }
    }

    /// Makes this the trace of a block of AFTER.
    pub fn go_to(&mut self, block: Block) {
        if self.block.replace(block) == Some(block) {
            return;
        }
        self.positions = self.flow.blocks.positions(block);
        self.flow.enter(&mut self.state, block);
        self.changes.clear();
        self.changes.extend(self.state.values().map(|(lane, value)| Change {
            lane,
            position: 0,
            value,
        }));
        self.flow.run(&mut self.state, block);
        self.changes.append(&mut self.state.changes);
        self.changes.sort_by_key(|change| change.lane);
        self.holdings.clear();
        self.holdings.append(&mut self.state.ended);
        self.holdings
            .extend(self.state.holdings(self.flow.pair.after.function[block].insts.len() + 1));
        self.holdings.sort_unstable();
    }

    /// What some lanes of BEFORE hold at one of its positions.
    pub fn content(&self, class: Class, lanes: &[Loc], position: usize) -> Content {
        let value = |&lane: &Loc| {
            let next =
                self.changes.partition_point(|it| (it.lane, it.position) <= (lane, position));
            let last = self.changes[..next].last().filter(|it| it.lane == lane);
            last.map_or(LaneValue::Unknown, |it| it.value)
        };
        Content { class, lanes: lanes.iter().map(value).collect() }
    }

    /// What an operand of BEFORE would read at a position.
    pub fn read(&self, operand: &RegOperand, position: usize) -> Option<Content> {
        let code = &self.flow.pair.before;
        let class = operand_class(code.function, operand)?;
        Some(self.content(class, &code.locs.view(operand).lanes, position))
    }

    /// Everywhere that a content is at some position in `within`.
    pub fn stays(&mut self, content: &Content, within: Range<usize>) -> Vec<Stay> {
        let defined =
            || content.lanes.iter().enumerate().filter(|it| *it.1 != LaneValue::Undefined);
        // Many lanes hold the same constant, so start from a lane that is not one.
        let Some((lane, &value)) = defined().min_by_key(|it| it.1.can_reappear()) else {
            return Vec::new();
        };
        let first = self.holdings.partition_point(|it| it.value < value);
        let count = self.holdings[first..].partition_point(|it| it.value == value);
        let mut stays = Vec::new();
        for at in first..first + count {
            let Holding { loc, from, to, .. } = self.holdings[at];
            let Some(span) = common(&(from..to), &within) else { continue };
            let Some((place, locs)) = self.place_around(loc, lane, content) else { continue };
            let mut spans: SmallVec<[_; 2]> = smallvec![span];
            for (other, &value) in defined().filter(|it| it.0 != lane) {
                spans = spans.iter().flat_map(|span| self.held(value, locs[other], span)).collect();
            }
            stays.extend(spans.into_iter().map(|positions| self.stay(place, positions)));
        }
        stays
    }

    /// The parts of a span over which a lane of AFTER holds a value.
    fn held(
        &self,
        value: LaneValue,
        loc: Loc,
        span: &Range<usize>,
    ) -> impl Iterator<Item = Range<usize>> {
        let first = self
            .holdings
            .partition_point(|it| (it.value, it.loc, it.to) <= (value, loc, span.start));
        let own =
            self.holdings[first..].iter().take_while(move |it| (it.value, it.loc) == (value, loc));
        own.map_while(move |it| common(&(it.from..it.to), span))
    }

    fn stay(&self, place: Place, positions: Range<usize>) -> Stay {
        let live_until = match (place, self.block) {
            (Place::Virtual(vreg, _), Some(block)) => {
                self.flow.later.live_until(block, positions.start, vreg).min(positions.end)
            }
            _ => positions.end,
        };
        Stay { place, positions, live_until }
    }

    /// The place of a content's shape that has `loc` as its lane `lane`, and its lanes.
    fn place_around(
        &mut self,
        loc: Loc,
        lane: usize,
        content: &Content,
    ) -> Option<(Place, LocList)> {
        let (function, locs) = (self.flow.pair.after.function, &self.flow.pair.after.locs);
        let (target, class) = (function.target(), function.target().class(content.class));
        let widths = class.lane_bits.get(..content.lanes.len())?;
        let (place, lanes) = match locs.home(loc) {
            Home::Unit(unit) => {
                let search = || {
                    let wider = &target.class(class.inflates_to).registers;
                    let mut registers = class.registers.iter().chain(wider).copied();
                    let reg = registers.find(|&it| target.units(it).get(lane) == Some(&unit));
                    reg.filter(|&reg| !function.machine.is_reserved(reg))
                };
                let reg =
                    (*self.registers.entry((content.class, lane, unit)).or_insert_with(search))?;
                (Place::Physical(reg), locs.whole(reg.into()))
            }
            Home::Lane(vreg, own) => {
                let class = function[vreg].class;
                let whole = (SubReg::WHOLE, target.lanes(class));
                let fits = |&(_, part): &(SubReg, Lanes)| {
                    part.len() >= widths.len() && part.iter().nth(lane) == Some(own)
                };
                let parts = [whole].into_iter().chain(target.subregs(class).iter().copied());
                let (index, part) = parts.filter(fits).min_by_key(|it| it.1.len())?;
                (Place::Virtual(vreg, index), locs.lanes(vreg.into(), part))
            }
            Home::Slot(slot, bit) => {
                let start =
                    bit.checked_sub(widths[..lane].iter().sum()).filter(|it| it % 8 == 0)?;
                let mut end = start;
                // A piece that nothing ever writes holds nothing, as `Loc::ZERO` does in AFTER.
                let piece = |&bits: &u32| {
                    end += bits;
                    locs.piece(slot, end - bits, bits).unwrap_or(Loc::ZERO)
                };
                let pieces = widths.iter().map(piece).collect();
                let fits = u64::from(end) <= 8 * function[slot].bytes;
                return fits.then_some((Place::Slot { slot, offset: start / 8 }, pieces));
            }
            Home::Zero | Home::Variable(_) => return None,
        };
        let found = lanes.iter().take(widths.len()).map(|&loc| locs.bits(loc));
        found.eq(widths.iter().copied()).then_some((place, lanes))
    }
}

fn common(a: &Range<usize>, b: &Range<usize>) -> Option<Range<usize>> {
    Some(a.start.max(b.start)..a.end.min(b.end)).filter(|it| !it.is_empty())
}

/// The places of several contents over some positions, as the first position and each one where
/// they change. They are `None` while any content is nowhere. `current` is where they were before.
pub fn itinerary(
    stays: &[Vec<Stay>],
    positions: Range<usize>,
    mut current: Option<Places>,
) -> Vec<(usize, Option<Places>)> {
    let (mut legs, mut position) = (Vec::new(), positions.start);
    while position < positions.end {
        let (mut places, mut next) = (Places::new(), positions.end);
        for (at, stays) in stays.iter().enumerate() {
            let previous = current.as_ref().and_then(|places| places.get(at)).copied();
            let best = best_at(stays, position, previous);
            places.extend(best.map(|it| it.place));
            let changes_at = match best {
                Some(stay) if stay.live_until > position => Some(stay.live_until),
                // Look again when anything better turns up.
                _ => {
                    let starts = stays.iter().map(|it| it.positions.start);
                    starts.chain(best.map(|it| it.positions.end)).filter(|&it| it > position).min()
                }
            };
            next = changes_at.map_or(next, |it| it.min(next));
        }
        let places = Some(places).filter(|it| it.len() == stays.len());
        if legs.is_empty() || places != current {
            legs.push((position, places.clone()));
        }
        (current, position) = (places, next);
    }
    legs
}

/// The place to name at a position: a live one, then the one already named, then the one that lasts
/// longest. Of those that last to the end of the block, a slot is likely to last far beyond.
pub fn best_at(stays: &[Stay], position: usize, previous: Option<Place>) -> Option<&Stay> {
    stays.iter().filter(|it| it.positions.contains(&position)).max_by_key(|it| {
        (it.live_until > position, Some(it.place) == previous, it.live_until, it.place)
    })
}
