//! Splitting one value: it gets free registers wherever that pays, one register at a time.

use std::rc::Rc;

use ralab_mir::{SecondaryMap, VReg};

use super::availability::{Availability, Obstacles, candidates};
use super::budget::{WorkBudget, site_count};
use super::placement::Placement;
use super::priced::PricedAssignment;
use super::prices::{FirstUse, Label};
use super::tuning::{LEAST_GAIN, Tuning};
use crate::mincut::MinCut;
use crate::web::Web;

/// The pass that splits values, with its scratch space.
pub(crate) struct Splitter<'a> {
    pub tuning: &'static Tuning,
    pub budget: WorkBudget,
    pub(super) graph: MinCut,
    /// A web does not depend on the assignment, so each is built once.
    webs: SecondaryMap<VReg, Option<Rc<Web<'a>>>>,
}

impl<'a> Splitter<'a> {
    pub fn new(tuning: &'static Tuning) -> Splitter<'a> {
        let (budget, graph, webs) = Default::default();
        Splitter { tuning, budget, graph, webs }
    }

    /// Where a value is now.
    pub fn placement(&mut self, state: &PricedAssignment<'a>, vreg: VReg) -> Placement<'a> {
        let value = state.problem().value(vreg);
        let build = || {
            // After a copy to a fixed register, the value may move on before the call.
            let arguments = value.aliases().iter().map(|alias| alias.0.start.next());
            Rc::new(Web::new(state.problem(), value, &arguments.collect::<Vec<_>>()))
        };
        Placement::new(state, value, self.webs[vreg].get_or_insert_with(build).clone())
    }

    /// Whether a value costs enough for this many passes over its sites.
    pub(super) fn is_worth(&self, state: &PricedAssignment<'a>, vreg: VReg, passes: f64) -> bool {
        self.budget.affords(passes * site_count(state.problem().value(vreg)), state.excess(vreg))
    }

    /// Gives a value the best places that are free, starting from those that it has.
    pub fn split(&mut self, state: &mut PricedAssignment<'a>, vreg: VReg, first_use: FirstUse) {
        let mut placement = self.placement(state, vreg);
        // Its own pieces would count as obstacles.
        state.unassign(vreg);
        let is_free = |span, reg| state.assignment().is_free(vreg, span, reg);
        let registers = candidates(state, &placement, self.tuning, first_use, is_free);
        let available = Availability::find(state, &placement, registers, Obstacles::All);
        self.budget.spend(4 * placement.labels.len());

        let share = first_use.share();
        // Memory is dearer than any move, except for a constant.
        if placement.value.is_rematerialisable() {
            let open = placement.spillable_sites();
            self.expand(state, &mut placement, None, &open, share);
        }
        let mut ranking = available.rank(state, &self.budget, &placement, share);
        let (mut latest, mut failures) = (None, 0);
        while let Some((_, at)) = ranking.pop().filter(|_| failures < self.tuning.patience) {
            // The last cut was the best for this register, and nothing has changed since.
            if latest == Some(at) {
                continue;
            }
            let reg = available.registers[at];
            let open = placement.sites_for(state, reg, |site| available.has(site, at));
            if self.expand(state, &mut placement, Some(reg), &open, share) {
                ranking = available.rank(state, &self.budget, &placement, share);
                (latest, failures) = (Some(at), 0);
            } else {
                failures += 1;
            }
        }
        placement.commit(state);
    }

    /// Gives `label` to the best subset of the `open` sites, if that lowers the cost.
    fn expand(
        &mut self,
        state: &PricedAssignment<'a>,
        placement: &mut Placement<'a>,
        label: Label,
        open: &[usize],
        share: f64,
    ) -> bool {
        if open.is_empty() {
            return false;
        }
        self.budget.spend(placement.labels.len() / 2 + 2 * open.len());
        self.graph.clear();
        let expansion = placement.pose(state, &mut self.graph, label, open, 1.0);
        self.graph.solve();
        // The cut knows nothing of callee-saved registers, so its answer may still be dearer.
        match placement.read(state, &self.graph, &expansion, open) {
            Some(new) if new.cost(state, share) < placement.cost(state, share) - LEAST_GAIN => {
                *placement = new;
                true
            }
            _ => false,
        }
    }
}
