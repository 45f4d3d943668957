//! How much work the optional steps may still do. Work is counted in sites visited, never in time,
//! so that results are deterministic.

use super::tuning::LEAST_GAIN;

#[derive(Default)]
pub(crate) struct WorkBudget {
    done: u64,
    limit: u64,
    /// What a step must be able to save for each site that it visits.
    gain_per_site: f64,
}

impl WorkBudget {
    /// Allows this much from now on, in place of what was left.
    pub fn allow(&mut self, work: u64) {
        self.limit = self.done + work;
    }

    pub fn demand_gain_per_site(&mut self, gain: f64) {
        self.gain_per_site = gain;
    }

    pub fn spend(&mut self, work: usize) {
        self.done += work as u64;
    }

    pub fn done(&self) -> u64 {
        self.done
    }

    pub fn left(&self) -> u64 {
        self.limit.saturating_sub(self.done)
    }

    /// A step that visits this many sites is skipped unless it could save more than this.
    pub fn least_gain(&self, sites: f64) -> f64 {
        LEAST_GAIN + self.gain_per_site * sites
    }

    /// How many sites a step may visit to save this much.
    pub fn sites_worth(&self, gain: f64) -> f64 {
        if self.gain_per_site > 0.0 { gain / self.gain_per_site } else { f64::INFINITY }
    }

    /// Whether to take a step that visits this many sites and saves at most `gain`.
    pub fn affords(&self, sites: f64, gain: f64) -> bool {
        self.left() > 0 && gain > self.least_gain(sites)
    }
}
