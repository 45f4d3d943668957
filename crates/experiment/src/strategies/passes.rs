//! Lowerings and passes, from `ralab-passes`.

use ralab_passes::PhiStrategy;

use crate::{Failure, Findings, Kind, Registry, Status, Strategy};

pub(super) fn register(registry: &mut Registry) {
    for &phis in PhiStrategy::ALL {
        registry.add(Kind::Lowering, phis.name(), phis.summary(), move |_| Ok(lowering(phis)));
    }
    for pass in ralab_passes::passes() {
        let strategy = Strategy::per_function(|function, _| {
            (pass.run)(function);
            Ok(Findings::default())
        });
        registry.add(Kind::Pass, pass.name, pass.summary, move |_| Ok(strategy.clone()));
    }
}

fn lowering(phis: PhiStrategy) -> Strategy {
    Strategy::per_function(move |function, _| match ralab_passes::lower(function, phis) {
        Ok(pending_edges) => Ok(Findings { pending_edges, ..Findings::default() }),
        Err(cause) => Err(Failure::new(Status::Unsupported, cause)),
    })
}
