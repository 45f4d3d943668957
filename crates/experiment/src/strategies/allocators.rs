//! Allocators, from `ralab-alloc`.

use crate::{Choice, Registry};

/// The parameters that every allocator of ours takes for the shared spiller. All are on by default.
const SWITCHES: [&str; 6] =
    ["remat", "fold", "partial-spills", "place-spills", "remove-redundant", "share-slots"];

pub(super) fn register(_: &mut Registry) {}

/// Whether two allocators are allowed the same ways to make spill code cheaper.
pub(crate) fn have_same_spiller(a: &Choice, b: &Choice) -> bool {
    let is_off =
        |choice: &Choice, switch| choice.parameters.get(switch).is_some_and(|it| it == "off");
    SWITCHES.into_iter().all(|switch| is_off(a, switch) == is_off(b, switch))
}
