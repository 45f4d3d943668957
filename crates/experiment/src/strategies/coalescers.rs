//! Coalescers, from `ralab-coalesce`.

use crate::{Findings, Kind, Registry, Strategy};

pub(super) fn register(registry: &mut Registry) {
    registry.add(Kind::Coalescer, "none", "leaves every copy", |_| {
        Ok(Strategy::per_function(|_, _| Ok(Findings::default())))
    });
}
