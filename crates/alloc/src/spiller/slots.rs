//! Stack slots. Parts of one size share a slot if they never need it at the same point, and a part
//! prefers the slot of a value that it is copied with, since such a copy then vanishes.

use ralab_mir::Reg;

use super::{Plan, SlotRequest};
use crate::Problem;
use crate::points::PointSet;

/// How many of the latest slots are tried, which keeps thousands of spills linear.
const SLOTS_TRIED: usize = 64;

pub(super) fn assign(problem: &Problem<'_>, requests: &[SlotRequest], plan: &mut Plan) {
    let shares = problem.options().share_slots && !problem.function().returns_twice();
    let mut in_use: Vec<PointSet> = Vec::new();
    for request in requests {
        let suits = |&slot: &usize| {
            let (own, theirs) = (request.form, plan.slots[slot]);
            (own.bytes, own.align, &own.stack_id) == (theirs.bytes, theirs.align, &theirs.stack_id)
                && request.spans.iter().all(|&span| in_use[slot].first_in(span).is_none())
        };
        let partners =
            problem.value(request.vreg).occurrences().iter().filter_map(|it| it.copied_with());
        let related = partners.filter_map(|partner| match partner {
            Reg::Virtual(vreg) => plan.homes.get(&vreg),
            Reg::Physical(_) => None,
        });
        let recent = in_use.len().saturating_sub(SLOTS_TRIED)..in_use.len();
        let mut candidates = related.flatten().map(|home| home.1).chain(recent).filter(|_| shares);
        let slot = candidates.find(suits).unwrap_or_else(|| {
            plan.slots.push(request.form);
            in_use.push(PointSet::default());
            in_use.len() - 1
        });
        if shares {
            request.spans.iter().for_each(|&span| in_use[slot].insert(span));
        }
        plan.homes.entry(request.vreg).or_default().push((request.part, slot));
    }
}
