//! Lowerings and passes, from `ralab-passes`.

use ralab_passes::PhiStrategy;

use crate::{Failure, Findings, Kind, Registry, Status, Strategy};

pub(super) fn register(registry: &mut Registry) {
    for &phis in PhiStrategy::ALL {
        registry.add(Kind::Lowering, phis.name(), phis.summary(), move |_| Ok(lowering(phis)));
    }
}

fn lowering(phis: PhiStrategy) -> Strategy {
    Strategy::per_function(move |function, _| match ralab_passes::lower(function, phis) {
        Ok(pending_edges) => Ok(Findings { pending_edges, ..Findings::default() }),
        Err(cause) => Err(Failure::new(Status::Unsupported, cause)),
    })
}
