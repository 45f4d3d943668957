//! The coalescers, a file for each, and the table that names them.
//!
//! They use only what a plug-in can use: a test compiles this module outside the crate.

mod boissinot;
mod briggs;
mod brute_force;
mod chaitin;
mod george;
mod iterated;
mod joinvals;
mod lanes;
mod none;
mod optimistic;
mod plain;

use std::collections::BTreeSet;

pub use self::lanes::ByLanes;
use crate::graph::Node;
use crate::{Coalescer, CopyId, Joiner, Refusal};

static COALESCERS: &[&dyn Coalescer] = &[
    &none::KeepAll,
    &chaitin::Chaitin,
    &briggs::Briggs,
    &george::George,
    &iterated::Iterated,
    &optimistic::Optimistic,
    &brute_force::BruteForce,
    &boissinot::Boissinot,
    &joinvals::JoinVals::FIXED,
    &ByLanes::DEFAULT,
];

/// The coalescers of this crate that give right code. `lanes` is the default.
pub fn coalescers() -> &'static [&'static dyn Coalescer] {
    COALESCERS
}

/// One of the [`coalescers`], or `buggy-2012`, which is wrong on purpose.
pub fn coalescer_named(name: &str) -> Option<&'static dyn Coalescer> {
    let buggy: &dyn Coalescer = &joinvals::JoinVals::BUGGY;
    COALESCERS.iter().copied().chain([buggy]).find(|it| it.name() == name)
}

/// Tries copies in order, and again those whose refusal a later join may have lifted.
fn until_settled(
    joiner: &mut Joiner<'_>,
    mut copies: Vec<CopyId>,
    mut attempt: impl FnMut(&mut Joiner<'_>, CopyId) -> Result<(), Refusal>,
) {
    let mut has_joined = true;
    while std::mem::take(&mut has_joined) {
        copies.retain(|&copy| {
            let result = attempt(joiner, copy);
            has_joined |= result.is_ok();
            result.is_err_and(|refusal| !refusal.is_final())
        });
    }
}

fn least(nodes: &BTreeSet<Node>, key: impl Fn(Node) -> f64) -> Option<Node> {
    let keyed = nodes.iter().map(|&node| (key(node), node));
    keyed.min_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
}
