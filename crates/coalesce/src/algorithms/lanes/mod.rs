//! Our own coalescer, aimed at the cost that is left after allocation. It takes one round:
//!
//! 1. Every tuple copy is allowed to shrink to the elements that matter, which frees the others
//!    for further joins.
//! 2. A cheap constant that only feeds copies, and more rarely than it is made, is made at those
//!    copies instead and joined with nothing ([`constants`]).
//! 3. The other copies are joined by weight. A tie comes last among equals, since it can still be
//!    satisfied by commuting.
//! 4. A local search revisits each copy that lost ([`search`]).
//! 5. What is left is rematerialised, copied back, or moved to a colder place. Reads of
//!    zero registers are forwarded, and classes grow back.
//!
//! All steps but the search take time near the size of the function, and the search is given no
//! more than a multiple of that.

mod constants;
mod search;

use super::until_settled;
use crate::{CoalesceError, Coalescer, CopyId, Joiner};

pub(super) struct ByLanes;

impl Coalescer for ByLanes {
    fn name(&self) -> &str {
        "lanes"
    }

    fn summary(&self) -> &str {
        "Ours: joins by weight, lane and value, then narrows, rematerialises and moves the rest"
    }

    fn commutes(&self) -> bool {
        true
    }

    fn coalesce(&self, joiner: &mut Joiner<'_>) -> Result<(), CoalesceError> {
        let copies = joiner.copies();
        copies.iter().for_each(|&copy| _ = joiner.narrow(copy));
        let better_remade = constants::better_remade(joiner, &copies);
        let mut order = copies.clone();
        order.retain(|&copy| joiner.copy(copy).is_virtual() && !better_remade[copy]);
        order.sort_by(|&a, &b| {
            let [a, b] = [a, b].map(|it| joiner.copy(it));
            b.weight
                .total_cmp(&a.weight)
                .then(a.alternative.is_some().cmp(&b.alternative.is_some()))
        });
        until_settled(joiner, order.clone(), |joiner, copy| joiner.join(copy));
        search::improve(joiner, &order);
        copies.into_iter().for_each(|copy| replace(joiner, copy, better_remade[copy]));
        joiner.forward_reserved_registers();
        joiner.sink_copies();
        joiner.hoist_copies();
        joiner.inflate_classes();
        Ok(())
    }
}

/// Does what else can be done about a copy that joins have not removed.
fn replace(joiner: &mut Joiner<'_>, copy: CopyId, was_held_back: bool) {
    if joiner.cost(copy) == 0.0 {
        return;
    }
    if joiner.cheap_source(copy).is_some() && joiner.rematerialise(copy) {
        return;
    }
    // It was to be rematerialised, but that has turned out to be impossible here.
    if was_held_back && joiner.join(copy).is_ok() {
        return;
    }
    joiner.copy_back(copy);
}
