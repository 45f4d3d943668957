//! Lowerings and passes, from `ralab-passes`.

use ralab_passes::PhiStrategy;

use crate::{Failure, Findings, Kind, Status, Strategy, Table};

pub(super) fn register(table: &mut Table) {
    for &phis in PhiStrategy::ALL {
        table.add(Kind::Lowering, phis.name(), phis.summary(), move |_| Ok(lowering(phis)));
    }
    for pass in ralab_passes::passes() {
        let strategy = Strategy::per_function(|function, _| {
            (pass.run)(function);
            Ok(Findings::default())
        });
        table.add(Kind::Pass, pass.name, pass.summary, move |_| Ok(strategy.clone()));
    }
}

fn lowering(phis: PhiStrategy) -> Strategy {
    Strategy::in_context(move |function, context| {
        match ralab_passes::lower_with(function, phis, context.flow) {
            Ok(()) => Ok(Findings::default()),
            Err(cause) => Err(Failure::new(Status::Unsupported, cause)),
        }
    })
}
