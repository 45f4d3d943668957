//! Which write of a place, or which join of writes, holds in each node.
//!
//! Joins go at the iterated dominance frontier of the writes (Cytron et al., 1991). They are found
//! only for places that are asked about, and only as far up the dominator tree as the questions
//! need: a register that lives in one inner loop has a join at every loop around it, which nothing
//! reads. Neighbouring places that are written in the same nodes share the work.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::dominance::{Dominance, Link};
use super::graph::Node;
use crate::program::Place;

/// How far above a place's highest write joins are looked for at first.
const FIRST_REACH: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Definition {
    /// What the place held when the function was entered.
    Initial,
    Join(Node),
    /// The write at this index of the list that [`Reaching::new`] was given.
    Write(u32),
}

pub struct Reaching<'a> {
    dominance: &'a Dominance,
    /// For each place, from its entry in `first_writer` on, the nodes that write it in preorder.
    writers: Vec<Node>,
    first_writer: Vec<u32>,
    /// The index of each of those writes.
    writes: Vec<u32>,
    /// Each place's index in `maps`, once it has one.
    map_of: SecondaryMap<Place, Option<u32>>,
    maps: Vec<Map>,
    /// The last search in which each join and each link of a frontier was met.
    joins_met: SecondaryMap<Node, u32>,
    links_met: SecondaryMap<Link, u32>,
    searches: u32,
}

struct Map {
    /// The joins, by their places in preorder.
    joins: Vec<u32>,
    /// From each place in preorder on, the definition that holds at the end of a node. A write is
    /// given by its rank among the writers.
    at_exit: Vec<(u32, Definition)>,
    /// If joins have been left out, how far above the highest write they were looked for.
    reach: Option<u32>,
}

impl<'a> Reaching<'a> {
    /// `writes` has the places that each node writes, with the nodes in preorder.
    pub fn new(dominance: &'a Dominance, places: usize, writes: &[(Place, Node)]) -> Reaching<'a> {
        // A counting sort by place, which leaves each place's nodes in their order.
        let mut first_writer = vec![0; places + 1];
        writes.iter().for_each(|write| first_writer[write.0.index()] += 1);
        (1..first_writer.len()).for_each(|at| first_writer[at] += first_writer[at - 1]);
        let (mut writers, mut indices) = (vec![Node::START; writes.len()], vec![0; writes.len()]);
        for (index, &(place, node)) in writes.iter().enumerate().rev() {
            first_writer[place.index()] -= 1;
            let at = first_writer[place.index()] as usize;
            (writers[at], indices[at]) = (node, index as u32);
        }
        Reaching {
            dominance,
            writers,
            first_writer,
            writes: indices,
            map_of: SecondaryMap::new(),
            maps: Vec::new(),
            joins_met: SecondaryMap::new(),
            links_met: SecondaryMap::new(),
            searches: 0,
        }
    }

    pub fn at_entry(&mut self, place: Place, node: Node) -> Definition {
        let dominance = self.dominance;
        match *self.writers(place) {
            [] => return Definition::Initial,
            [only] if dominance.strictly_dominates(only, node) => return self.write(place, 0),
            _ => {}
        }
        self.ask(place, |map| match map.joins.binary_search(&dominance.span(node).0) {
            Ok(_) => Definition::Join(node),
            Err(_) => map.at_exit(dominance.span(dominance.parent(node)).0),
        })
    }

    pub fn at_exit(&mut self, place: Place, node: Node) -> Definition {
        let at = self.dominance.span(node).0;
        self.ask(place, |map| map.at_exit(at))
    }

    fn writers(&self, place: Place) -> &[Node] {
        let range = &self.first_writer[place.index()..];
        &self.writers[range[0] as usize..range[1] as usize]
    }

    fn write(&self, place: Place, rank: u32) -> Definition {
        Definition::Write(self.writes[(self.first_writer[place.index()] + rank) as usize])
    }

    fn ask(&mut self, place: Place, question: impl Fn(&Map) -> Definition) -> Definition {
        let index = self.map_of[place].unwrap_or_else(|| self.first_map(place)) as usize;
        loop {
            match (question(&self.maps[index]), self.maps[index].reach) {
                (Definition::Write(rank), _) => return self.write(place, rank),
                (Definition::Initial, Some(reach)) => {
                    self.maps[index] = self.map(place, reach.saturating_mul(4));
                }
                (definition, _) => return definition,
            }
        }
    }

    fn first_map(&mut self, place: Place) -> u32 {
        let below = place.index().checked_sub(1).map(Place::new);
        let alike = below.filter(|&below| self.writers(below) == self.writers(place));
        let index = alike.and_then(|it| self.map_of[it]).unwrap_or_else(|| {
            let map = self.map(place, FIRST_REACH);
            self.maps.push(map);
            self.maps.len() as u32 - 1
        });
        self.map_of[place] = Some(index);
        index
    }

    fn map(&mut self, place: Place, reach: u32) -> Map {
        let (dominance, writers) = (self.dominance, self.writers(place));
        let highest = writers.iter().map(|&node| dominance.depth(node)).min().unwrap_or(0);
        let ceiling = highest.saturating_sub(reach);
        let mut definitions: Vec<_> =
            writers.iter().zip(0..).map(|(&node, rank)| (node, Definition::Write(rank))).collect();
        let (writes, mut next, mut is_cut_short) = (definitions.len(), 0, false);
        self.searches += 1;
        while let Some(&(node, _)) = definitions.get(next) {
            for (link, join) in dominance.frontier(node) {
                let is_too_high = dominance.depth(join) < ceiling;
                is_cut_short |= is_too_high;
                if is_too_high
                    || std::mem::replace(&mut self.links_met[link], self.searches) == self.searches
                {
                    break;
                }
                if std::mem::replace(&mut self.joins_met[join], self.searches) != self.searches {
                    definitions.push((join, Definition::Join(join)));
                }
            }
            next += 1;
        }
        let mut joins: Vec<_> =
            definitions[writes..].iter().map(|it| dominance.span(it.0).0).collect();
        joins.sort_unstable();
        Map {
            joins,
            at_exit: flatten(dominance, definitions),
            reach: is_cut_short.then_some(reach),
        }
    }
}

impl Map {
    fn at_exit(&self, at: u32) -> Definition {
        self.at_exit[self.at_exit.partition_point(|change| change.0 <= at) - 1].1
    }
}

/// The places in preorder where the nearest dominating definition changes. Of a write and a join
/// in one node, the write must come first.
fn flatten(
    dominance: &Dominance,
    mut definitions: Vec<(Node, Definition)>,
) -> Vec<(u32, Definition)> {
    definitions.sort_by_key(|definition| dominance.span(definition.0).0);
    definitions.dedup_by_key(|definition| definition.0);
    let mut changes = Vec::with_capacity(2 * definitions.len() + 2);
    changes.push((0, Definition::Initial));
    let mut open = vec![(u32::MAX, Definition::Initial)];
    let spans = definitions.iter().map(|&(node, definition)| (dominance.span(node), definition));
    for ((start, end), definition) in spans.chain([((u32::MAX - 1, 0), Definition::Initial)]) {
        while let Some((ended, _)) = open.pop_if(|enclosing| enclosing.0 <= start) {
            changes.push((ended, open[open.len() - 1].1));
        }
        changes.push((start, definition));
        open.push((end, definition));
    }
    changes
}
