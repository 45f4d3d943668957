//! Splitting one value: it gets free registers wherever that pays, one register at a time.

use ralab_mir::VReg;

use super::availability::{Availability, Obstacles, candidates};
use super::budget::WorkBudget;
use super::placement::Placement;
use super::priced::PricedAssignment;
use super::prices::{FirstUse, Label};
use super::tuning::{LEAST_GAIN, Tuning};
use crate::mincut::MinCut;
use crate::web::Webs;

/// The pass that splits values, with its scratch space.
pub(crate) struct Splitter<'a> {
    pub tuning: Tuning,
    pub budget: WorkBudget,
    pub(super) graph: MinCut,
    pub(super) webs: Webs<'a>,
}

impl<'a> Splitter<'a> {
    pub fn new(tuning: Tuning) -> Splitter<'a> {
        let (budget, graph, webs) = Default::default();
        Splitter { tuning, budget, graph, webs }
    }

    /// Where a value is now.
    pub fn placement(&mut self, state: &PricedAssignment<'a>, vreg: VReg) -> Placement<'a> {
        let value = state.problem().value(vreg);
        Placement::new(state, value, self.webs.get(state.problem(), value))
    }

    /// Whether a value costs enough for this many passes over its sites.
    pub(super) fn is_worth(&self, state: &PricedAssignment<'a>, vreg: VReg, passes: f64) -> bool {
        self.budget
            .affords(passes * state.problem().value(vreg).site_estimate(), state.excess(vreg))
    }

    /// Gives a value the best places that are free, starting from those that it has.
    pub fn split(&mut self, state: &mut PricedAssignment<'a>, vreg: VReg, first_use: FirstUse) {
        let mut placement = self.placement(state, vreg);
        // Its own pieces would count as obstacles.
        state.unassign(vreg);
        let is_free = |span, reg| state.assignment().is_free(vreg, span, reg);
        let registers = candidates(state, &placement, &self.tuning, first_use, is_free);
        let available = Availability::find(state, &placement, registers, Obstacles::All);
        self.budget.spend(4 * placement.labels.len());

        let share = first_use.share();
        // Memory is dearer than any move, except for a constant.
        if placement.value.is_rematerialisable() {
            let open = placement.spillable_sites();
            self.expand(state, &mut placement, None, &open, share);
        }
        let mut ranking = available.rank(state, &self.budget, &placement, share, 0);
        // Bits for the registers that have had a cut, and for those that failed since the last gain.
        let (mut tried, mut failed, mut latest) = (0, 0u64, None);
        while (failed.count_ones() as usize) < self.tuning.patience {
            // The last cut was the best for its register, and nothing has changed since.
            let is_new = |&at: &usize| latest != Some(at) && failed >> at & 1 == 0;
            let Some(at) = ranking.iter().rev().map(|it| it.1).find(is_new) else { break };
            let reg = available.registers[at];
            let open = placement.sites_for(state, reg, |site| available.has(site, at));
            if self.expand(state, &mut placement, Some(reg), &open, share) {
                (failed, latest) = (0, Some(at));
            } else {
                failed |= 1 << at;
                // It may have failed only for the price of saving it, which says nothing of others.
                if state.assignment().saving_cost(reg) > 0.0 || tried >> at & 1 != 0 {
                    continue;
                }
            }
            tried |= 1 << at;
            if (failed.count_ones() as usize) < self.tuning.patience {
                ranking = available.rank(state, &self.budget, &placement, share, tried);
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
        match placement.read(&self.graph, &expansion, open) {
            Some(new) if new.cost(state, share) < placement.cost(state, share) - LEAST_GAIN => {
                *placement = new;
                true
            }
            _ => false,
        }
    }
}
