//! How many values can be in registers at each point.
//!
//! Classes overlap, so one count for each bank is not enough. A *pool* is a set of units: one from
//! each register of a class, or of all the classes of a bank. A lane *claims* a pool if it lies in
//! one of those units whichever register its value gets. No assignment has more claims on a pool
//! than the code leaves room for. The converse fails where tuples fragment the registers.

use ralab_target::{Bank, Class, Lanes, PReg, Unit};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Point, Problem, Span, Value};

/// A pool's index.
pub(crate) type Pool = usize;

pub(crate) struct Pools<'a> {
    problem: &'a Problem<'a>,
    /// For each pool and point, the units that the code neither uses nor clobbers.
    room: Vec<Vec<u32>>,
    /// The registers that the values of each class may be in.
    orders: FxHashMap<Class, Vec<PReg>>,
    /// The lanes of each class that claim each pool.
    claims: FxHashMap<Class, SmallVec<[(Pool, Lanes); 4]>>,
}

impl<'a> Pools<'a> {
    /// With `widens`, a value may also be in the larger class that some allocators move it to.
    pub fn new(problem: &'a Problem<'a>, widens: bool) -> Pools<'a> {
        let mut orders = FxHashMap::<Class, Vec<PReg>>::default();
        for value in problem.values() {
            let order = orders.entry(value.class()).or_insert_with(|| value.order().to_vec());
            if widens && order.len() == value.order().len() {
                order.extend(value.wider_order());
            }
        }
        let pools = unit_sets(problem, &orders);
        let claims_of = |(&class, order): (&Class, &Vec<PReg>)| {
            let lanes = pools.iter().map(|units| claiming_lanes(problem, class, order, units));
            (class, lanes.enumerate().filter(|claim| !claim.1.is_empty()).collect())
        };
        Pools {
            problem,
            room: pools.iter().map(|units| room(problem, units)).collect(),
            claims: orders.iter().map(claims_of).collect(),
            orders,
        }
    }

    pub fn count(&self) -> usize {
        self.room.len()
    }

    pub fn room(&self, pool: Pool, point: Point) -> i64 {
        self.room[pool][point.0 as usize].into()
    }

    /// The pools that these lanes of a value claim, each with how many of its units.
    pub fn claims(&self, value: Value<'_>, lanes: Lanes) -> impl Iterator<Item = (Pool, i64)> {
        let claims = self.claims[&value.class()].iter();
        let counts = claims.map(move |&(pool, claiming)| (pool, (claiming & lanes).len() as i64));
        counts.filter(|claim| claim.1 > 0)
    }

    /// For each pool and point, the room that would be left with every live value in a register.
    pub fn slack(&self) -> Vec<Vec<i64>> {
        let points = self.problem.timeline().end().0 as usize;
        let mut changes = vec![vec![0; points + 1]; self.count()];
        for value in self.problem.values() {
            for stretch in value.stretches() {
                for (pool, units) in self.claims(value, stretch.lanes) {
                    changes[pool][stretch.span.start.0 as usize] += units;
                    changes[pool][stretch.span.end.0 as usize] -= units;
                }
            }
        }
        let left = |(changes, room): (&Vec<i64>, &Vec<u32>)| {
            let mut claimed = 0;
            let left_at = |(change, &room): (&i64, &u32)| {
                claimed += change;
                i64::from(room) - claimed
            };
            changes.iter().zip(room).map(left_at).collect()
        };
        changes.iter().zip(&self.room).map(left).collect()
    }

    /// Whether the value has been copied to a fixed register that still holds it at this point.
    /// It can share that register, and so needs no room.
    pub fn shares_fixed_register(&self, value: Value<'_>, point: Point) -> bool {
        let aliases = value.aliases();
        let earlier = &aliases[..aliases.partition_point(|alias| alias.0.start <= point)];
        earlier
            .iter()
            .rev()
            .take(ALIASES_SEEN)
            .any(|&(span, reg, _)| span.contains(point) && self.problem.fixed.is_live(reg, point))
    }

    /// Whether a call in the span clobbers every register that the value could be in.
    pub fn is_lost_in(&self, value: Value<'_>, span: Span) -> bool {
        let fixed = &self.problem.fixed;
        let is_clobbered = |&reg| fixed.first_clobber(reg, span).is_some();
        value.crosses_call() && self.orders[&value.class()].iter().rev().all(is_clobbered)
    }
}

/// As many as an [`Assignment`](crate::Assignment) looks at.
const ALIASES_SEEN: usize = 8;

/// The distinct pools, each sorted.
fn unit_sets(problem: &Problem<'_>, orders: &FxHashMap<Class, Vec<PReg>>) -> Vec<Vec<Unit>> {
    let target = problem.target();
    let mut of_banks = FxHashMap::<Option<Bank>, Vec<Unit>>::default();
    let mut sets = Vec::new();
    for (&class, order) in orders {
        let firsts = target.elements(class).iter().filter_map(|element| element.iter().next());
        let units_at = |lane| order.iter().map(move |&it| target.units(it)[lane]);
        let units: Vec<_> = firsts.flat_map(units_at).collect();
        of_banks.entry(target.class(class).bank).or_default().extend(&units);
        sets.push(units);
    }
    sets.extend(of_banks.into_values());
    for units in &mut sets {
        units.sort_unstable();
        units.dedup();
    }
    sets.sort_unstable();
    sets.dedup();
    sets
}

fn claiming_lanes(problem: &Problem<'_>, class: Class, order: &[PReg], pool: &[Unit]) -> Lanes {
    let target = problem.target();
    let is_in = |lane, reg| pool.binary_search(&target.units(reg)[lane]).is_ok();
    target.lanes(class).iter().filter(|&lane| order.iter().all(|&reg| is_in(lane, reg))).collect()
}

fn room(problem: &Problem<'_>, pool: &[Unit]) -> Vec<u32> {
    let (target, timeline, fixed) = (problem.target(), problem.timeline(), &problem.fixed);
    let mut room = vec![pool.len() as u32; timeline.end().0 as usize];
    for &unit in pool {
        let live = fixed.live(target.cell(unit));
        let from = |start| live.first_in(Span::new(start, timeline.end()));
        for point in std::iter::successors(from(Point(0)), |point| from(point.next())) {
            room[point.0 as usize] -= 1;
        }
    }
    let mut preserved = FxHashMap::default();
    for (early, _, inst) in timeline.insts() {
        let Some(mask) = problem.function()[inst].mask() else { continue };
        let kept: &Vec<Unit> = preserved.entry(mask).or_insert_with(|| {
            pool.iter().copied().filter(|&unit| target.preserves_unit(mask, unit)).collect()
        });
        let is_idle = |&&unit: &&Unit| !fixed.live(target.cell(unit)).contains(early.late());
        room[early.late().0 as usize] = kept.iter().filter(is_idle).count() as u32;
    }
    room
}
