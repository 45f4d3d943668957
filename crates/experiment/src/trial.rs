//! One function on its way through a pipeline, and what is recorded of it.

use std::sync::Arc;
use std::time::Duration;

use ralab_mir::{Function, Inst, Module, Stage};
use ralab_passes::PendingEdges;
use ralab_target::Budget;

use crate::{Bound, Failure, Findings, Kind, Status, Times};

/// One function on its way through a pipeline.
#[derive(Clone)]
#[non_exhaustive]
pub struct Trial {
    /// Its place in its file.
    pub position: usize,
    /// The function as it came in.
    pub input: Arc<Function>,
    /// The function after the last step that succeeded.
    pub output: Arc<Function>,
    /// Why it went no further, or what the checker has against it.
    pub failure: Option<Failure>,
    /// The time that each step took.
    pub times: Times,
    /// The function after each step, if [`crate::Settings::explain`] asks for it.
    pub history: Vec<Snapshot>,
    /// What the allocator did with each value, likewise only on request.
    pub values: Vec<ralab_alloc::Decision>,
    pub(crate) pending_edges: PendingEdges,
    /// What a coalescer that works per file was given.
    pub(crate) uncoalesced: Option<Arc<Function>>,
    pub(crate) coalescing_bound: Option<Bound>,
    pub(crate) spilling_bound: Option<Bound>,
    pub(crate) coalesced: Option<crate::Coalesced>,
}

/// A function as one step left it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Snapshot {
    /// The step.
    pub kind: Kind,
    /// The function.
    pub function: Arc<Function>,
    /// The step's reasons. `None` if it read the function anew, so that no instruction kept its
    /// index.
    pub reasons: Option<Vec<(Inst, String)>>,
}

impl Trial {
    /// How it ended.
    pub fn status(&self) -> Status {
        self.failure.as_ref().map_or(Status::Ok, |failure| failure.status)
    }

    /// A trial for each function, and the module that is left without them.
    pub(crate) fn split(mut module: Module) -> (Module, Vec<Trial>) {
        let trial = |(position, mut function): (usize, Function)| {
            if function.stage() != Stage::Allocated {
                function.forget_debug_registers();
            }
            let input = Arc::new(function);
            Trial {
                position,
                output: input.clone(),
                input,
                failure: None,
                times: Times::default(),
                history: Vec::new(),
                values: Vec::new(),
                pending_edges: PendingEdges::default(),
                uncoalesced: None,
                coalescing_bound: None,
                spilling_bound: None,
                coalesced: None,
            }
        };
        let functions = std::mem::take(&mut module.functions);
        (module, functions.into_iter().enumerate().map(trial).collect())
    }

    pub(crate) fn limit_to(&mut self, budget: &Budget) {
        if self.output.machine.budget() != budget {
            Arc::make_mut(&mut self.output).machine =
                self.input.machine.with_budget(budget.clone());
        }
    }

    pub(crate) fn refuse_if_pointless(&mut self, kind: Kind) {
        let target = self.input.target();
        if kind == Kind::Allocator && !target.can_allocate() {
            let detail = format_args!("{} has no registers to allocate", target.name());
            self.failure.get_or_insert(Failure::new(Status::Unsupported, detail));
        }
    }

    pub(crate) fn needs(&self, kind: Kind) -> bool {
        let done_at = if kind == Kind::Lowering { Stage::Virtual } else { Stage::Allocated };
        self.failure.is_none() && self.output.stage() < done_at
    }

    pub(crate) fn advance(
        &mut self,
        kind: Kind,
        function: Function,
        findings: Findings,
        elapsed: Duration,
    ) {
        self.output = Arc::new(function);
        self.times.liveness_ms += milliseconds(findings.liveness);
        let own = milliseconds(elapsed.saturating_sub(findings.liveness));
        match kind {
            Kind::Lowering => {
                (self.times.passes_ms, self.pending_edges) = (own, findings.pending_edges)
            }
            Kind::Pass => self.times.passes_ms += own,
            Kind::Coalescer => {
                (self.times.coalesce_ms, self.coalescing_bound) = (own, findings.bound)
            }
            Kind::Allocator => {
                self.values = findings.values;
                (self.times.allocate_ms, self.spilling_bound) = (own, findings.bound)
            }
        }
    }
}

pub(crate) fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}
