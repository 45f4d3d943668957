//! Optimistic coalescing: join everything, and take a node apart again only if it gets no colour.
//!
//! Park and Moon, *Optimistic Register Coalescing* (TOPLAS 2004). When a joined node cannot be
//! coloured, it is split into its *primitive* nodes. The best set of them that can share a colour
//! takes it, and the others are left alone until all nodes have been coloured.
//!
//! Departures: only the joins are kept, since the allocator colours and spills. So the late
//! colouring of the other primitives is left to it, and primitives that can take no colour stay
//! joined, as they will be spilled anyway. The best set is the one with the highest spill cost, as
//! in the paper, and it is found by trying each colour. A part of a tuple counts as the whole.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use ralab_target::{Cell, PReg};
use rustc_hash::FxHashSet;

use super::least;
use crate::graph::palette::Kind;
use crate::graph::{Graph, Node, Problem};
use crate::{CoalesceError, Coalescer, Joiner, Refusal};

pub(super) struct Optimistic;

impl Coalescer for Optimistic {
    fn name(&self) -> &str {
        "optimistic"
    }

    fn summary(&self) -> &str {
        "Joins everything, then splits the nodes that get no colour (Park and Moon, 2004)"
    }

    fn coalesce(&self, joiner: &mut Joiner<'_>) -> Result<(), CoalesceError> {
        self.coalesce_graph(&mut Problem::of_function(joiner)?)
    }

    fn coalesce_graph(&self, problem: &mut Problem<'_, '_>) -> Result<(), CoalesceError> {
        let (mut joins, groups) = problem.explore(|problem| {
            let mut joins = problem.graph().affinities();
            problem.join_all(joins.clone(), |_, _| Ok(()));
            joins.retain(|&affinity| problem.is_joined(affinity));
            (joins, simplify(&mut problem.graph))
        });
        let fates = select(problem.graph(), &groups);
        joins.retain(|&affinity| {
            let [a, b] = problem.graph().ends(affinity).map(|end| fates[end]);
            let stays = a == b && a != Fate::Deferred;
            if !stays {
                problem.decline(affinity, SPLIT);
            }
            stays
        });
        problem.join_all(joins, |_, _| Ok(()));
        Ok(())
    }
}

const SPLIT: Refusal = Refusal::Declined("the joined node got no colour and was split here");

/// A node of the fully joined graph.
struct Group {
    kind: Kind,
    primitives: Vec<Node>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Fate {
    #[default]
    Deferred,
    Coloured(PReg),
    Spilled,
}

/// Takes the graph apart, and returns its nodes in the order for colouring.
fn simplify(graph: &mut Graph) -> Vec<Group> {
    let mut primitives = SecondaryMap::<Node, Vec<Node>>::new();
    graph.nodes().for_each(|node| primitives[graph.find(node)].push(node));
    let free = graph.nodes().filter(|&it| graph.find(it) == it && !graph.is_precoloured(it));
    let (mut easy, mut hard): (BTreeSet<_>, _) =
        free.partition(|&it| graph.is_trivially_colourable(it));
    let mut stack = Vec::new();
    while let Some(node) = easy.pop_first().or_else(|| least(&hard, |it| graph.spill_priority(it)))
    {
        hard.remove(&node);
        stack.push(node);
        for neighbour in graph.isolate(node) {
            if graph.is_trivially_colourable(neighbour) && hard.remove(&neighbour) {
                easy.insert(neighbour);
            }
        }
    }
    stack.extend(graph.nodes().filter(|&it| graph.is_precoloured(it)));
    let group =
        |node| Group { kind: graph.kind(node), primitives: std::mem::take(&mut primitives[node]) };
    stack.into_iter().rev().map(group).collect()
}

/// Colours the groups on the graph of primitives.
fn select(graph: &Graph, groups: &[Group]) -> SecondaryMap<Node, Fate> {
    let mut fates = SecondaryMap::<Node, Fate>::new();
    for group in groups {
        let fixed = group.primitives.iter().find_map(|&it| graph.fixed_colour(it));
        if fixed.is_some() || graph.palette.is_unlimited() {
            let fate = fixed.map_or(Fate::Spilled, Fate::Coloured);
            group.primitives.iter().for_each(|&node| fates[node] = fate);
            continue;
        }
        if let [alone] = group.primitives[..]
            && graph.neighbours(alone).next().is_none()
        {
            // Nothing depends on its colour.
            continue;
        }
        let choices: Vec<_> =
            group.primitives.iter().map(|&it| choices(graph, &fates, group, it)).collect();
        let takers =
            |reg: PReg| group.primitives.iter().zip(&choices).filter(move |it| it.1.contains(&reg));
        let value = |reg| takers(reg).map(|it| graph.spill_cost(*it.0)).sum::<f64>();
        let mut best: Option<(f64, PReg)> = None;
        for &reg in graph.palette.registers(graph.palette.kind(group.kind.class, Vec::new())).iter()
        {
            best = best.filter(|it| it.0 >= value(reg)).or(Some((value(reg), reg)));
            if takers(reg).count() == group.primitives.len() {
                best = Some((f64::INFINITY, reg));
                break;
            }
        }
        for (&node, choices) in group.primitives.iter().zip(&choices) {
            fates[node] = match best.filter(|it| choices.contains(&it.1)) {
                Some((_, reg)) => Fate::Coloured(reg),
                None if choices.is_empty() => Fate::Spilled,
                None => Fate::Deferred,
            };
        }
    }
    fates
}

/// The registers of its group's class that a primitive could take now.
fn choices(
    graph: &Graph,
    fates: &SecondaryMap<Node, Fate>,
    group: &Group,
    node: Node,
) -> Vec<PReg> {
    let palette = &graph.palette;
    let colour = |it| if let Fate::Coloured(reg) = fates[it] { Some(reg) } else { None };
    let taken: FxHashSet<Cell> =
        graph.neighbours(node).filter_map(colour).flat_map(|it| palette.cells(it)).collect();
    let registers =
        palette.registers(palette.merged(group.kind.class, graph.kind(node), graph.kind(node)));
    let is_free = |&reg: &PReg| palette.cells(reg).iter().all(|cell| !taken.contains(cell));
    registers.iter().copied().filter(is_free).collect()
}
