//! Our own coalescer, aimed at the cost that is left after allocation.

use ralab_target::OpcodeFlags;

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
        joiner.forward_reserved_registers();
        joiner.inflate_classes();
        let copies = joiner.copies();
        copies.iter().for_each(|&copy| _ = joiner.narrow(copy));
        let mut order = joiner.affinities();
        order.sort_by(|&a, &b| {
            let [a, b] = [a, b].map(|it| joiner.copy(it));
            b.weight
                .total_cmp(&a.weight)
                .then(a.alternative.is_some().cmp(&b.alternative.is_some()))
        });
        until_settled(joiner, order, |joiner, copy| joiner.join(copy));
        for copy in copies {
            if !joiner.is_joined(copy) && !(is_cheap(joiner, copy) && joiner.rematerialise(copy)) {
                joiner.copy_back(copy);
            }
        }
        Ok(())
    }
}

fn is_cheap(joiner: &Joiner<'_>, copy: CopyId) -> bool {
    let source = joiner.constant_source(copy);
    source.is_some_and(|inst| joiner.function().flags(inst).contains(OpcodeFlags::CHEAP))
}
