//! Which subtarget features a function has, by LLVM's rules.
//!
//! The CPU gives the first set. Then, from left to right, `+name` adds a feature with all that it
//! implies, and `-name` removes one with all that imply it.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use crate::description::Description;

pub(crate) struct Features {
    implies: IndexMap<String, String>,
    cpus: IndexMap<String, String>,
    /// Whether the lists of the CPUs are whole, so that a feature that none mentions is off.
    is_complete: bool,
}

/// The features of one function.
pub(crate) struct Resolved<'a> {
    is_on: FxHashMap<&'a str, bool>,
    is_complete: bool,
}

impl Features {
    pub fn load(file: &Description) -> Features {
        let mut cpus = file.features.cpus.clone();
        for variant in &file.variants {
            let Some(feature) = &variant.feature else { continue };
            for cpu in variant.cpus.split_ascii_whitespace() {
                cpus.entry(cpu.into()).or_default().extend([" ", feature]);
            }
        }
        let is_complete = !file.features.cpus.is_empty();
        Features { implies: file.features.implies.clone(), cpus, is_complete }
    }

    /// The features of a CPU after a list of switches such as `+avx,-sse4a`.
    pub fn resolve<'a>(&'a self, cpu: &str, switches: &'a str) -> Resolved<'a> {
        let of_cpu = self.cpus.get(cpu).or_else(|| self.cpus.get("")).map_or("", String::as_str);
        let mut is_on: FxHashMap<_, _> =
            of_cpu.split_ascii_whitespace().map(|feature| (feature, true)).collect();
        for switch in switches.split(',') {
            if let Some(feature) = switch.strip_prefix('+') {
                is_on.extend(self.implied_by(feature).chain([feature]).map(|it| (it, true)));
            } else if let Some(feature) = switch.strip_prefix('-')
                && is_on.insert(feature, false) == Some(true)
            {
                for (other, is_on) in &mut is_on {
                    *is_on &= self.implied_by(other).all(|implied| implied != feature);
                }
            }
        }
        Resolved { is_on, is_complete: self.is_complete }
    }

    fn implied_by(&self, feature: &str) -> impl Iterator<Item = &str> {
        self.implies.get(feature).map_or("", String::as_str).split_ascii_whitespace()
    }
}

impl Resolved<'_> {
    /// Whether `name` is on, or for `-name`, off.
    pub fn has(&self, condition: &str) -> bool {
        match condition.strip_prefix('-') {
            Some(feature) => self.is_on.get(feature).map_or(self.is_complete, |is_on| !is_on),
            None => self.is_on.get(condition) == Some(&true),
        }
    }
}
