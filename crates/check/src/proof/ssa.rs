//! The SSA form of one function, lane by lane, in which moves have vanished.
//!
//! One pass over each node finds what every operation reads and what every place holds at the
//! end, in terms of what the places held at the start. Those starting values are looked up only
//! when asked for: joins go at the iterated dominance frontier of a place's writes (Cytron et al.),
//! and places that are written in the same nodes share the work.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::dominance::Dominance;
use super::graph::{Graph, Node};
use super::value::{Lookup, Origin, Value};
use crate::program::{Home, Op, Place, Program, Source, Step};

pub struct Values<'a> {
    pub program: &'a Program<'a>,
    dominance: &'a Dominance,
    /// The value of each of [`Program::sources`].
    inputs: Vec<Value>,
    /// Each operation's node, and its rank among the operations there. None if it is unreachable.
    pub positions: SecondaryMap<Op, Option<(Node, u32)>>,
    /// For each place, the nodes that write it, in preorder, and what they leave there.
    written_in: Vec<Node>,
    written: Vec<Value>,
    first_written: Vec<u32>,
    /// Each place's index in `maps`, once it has one.
    map_of: SecondaryMap<Place, Option<u32>>,
    maps: Vec<ReachingMap>,
    /// The last map for which each node was found to be a join.
    joined_in: SecondaryMap<Node, Option<u32>>,
}

/// Which definition of a place holds where.
struct ReachingMap {
    /// The joins, by their places in preorder.
    joins: Vec<u32>,
    /// From each place in preorder on, the definition that holds at the end of a node.
    at_exit: Vec<(u32, Definition)>,
}

#[derive(Clone, Copy)]
enum Definition {
    Initial,
    Join(Node),
    /// The write of this rank among those of the place.
    Write(u32),
}

impl<'a> Values<'a> {
    pub fn compute(
        program: &'a Program<'a>,
        side: usize,
        graph: &Graph,
        dominance: &'a Dominance,
    ) -> Values<'a> {
        let mut walk = Walk {
            program,
            node: Node::START,
            held: vec![(Node::START, Value::UNDEFINED); program.places.len()],
            touched: Vec::new(),
            inputs: vec![Value::UNDEFINED; program.sources.len()],
        };
        let mut positions = SecondaryMap::with_capacity(program.operations.len());
        let mut exits = Vec::new();
        for &node in &dominance.preorder {
            walk.node = node;
            let mut rank = 0;
            for step in graph[node].steps(side).map(|step| &program.steps[step]) {
                walk.step(step);
                if let Some(op) = step.op {
                    positions[op] = Some((node, rank));
                    rank += 1;
                }
            }
            exits.extend(walk.touched.drain(..).map(|it| (it, node, walk.held[it.index()].1)));
        }

        // A counting sort by place, which leaves each place's nodes in preorder.
        let mut first_written = vec![0; program.places.len() + 1];
        exits.iter().for_each(|exit| first_written[exit.0.index()] += 1);
        (1..first_written.len()).for_each(|at| first_written[at] += first_written[at - 1]);
        let mut written_in = vec![Node::START; exits.len()];
        let mut written = vec![Value::UNDEFINED; exits.len()];
        for &(place, node, value) in exits.iter().rev() {
            first_written[place.index()] -= 1;
            let at = first_written[place.index()] as usize;
            (written_in[at], written[at]) = (node, value);
        }
        Values {
            program,
            dominance,
            inputs: walk.inputs,
            positions,
            written_in,
            written,
            first_written,
            map_of: SecondaryMap::new(),
            maps: Vec::new(),
            joined_in: SecondaryMap::new(),
        }
    }

    /// The node of an operation that can be reached.
    pub fn node(&self, op: Op) -> Node {
        self.positions[op].expect("values come from reachable code").0
    }

    /// The value of one of [`Program::sources`].
    pub fn input(&mut self, source: usize) -> Value {
        let value = self.resolve(self.inputs[source]);
        self.inputs[source] = value;
        value
    }

    /// What a place holds at the end of a node.
    pub fn leaving(&mut self, place: Place, node: Node) -> Value {
        let definition = self.at_exit(place, node);
        self.resolve(self.value_of(place, definition))
    }

    /// Follows a value back through moves. The writes on the way remember the answer.
    fn resolve(&mut self, mut value: Value) -> Value {
        let mut trail = SmallVec::<[(Value, Place, Definition); 8]>::new();
        while let Origin::Entry(lookup) = value.origin {
            let definition = self.at_entry(lookup.place, lookup.node);
            trail.push((value, lookup.place, definition));
            value = self.value_of(lookup.place, definition);
        }
        for (entry, place, definition) in trail.into_iter().rev() {
            if let Definition::Write(rank) = definition {
                self.written[(self.first_written[place.index()] + rank) as usize] = value;
            }
            value = entry.with(value);
        }
        value
    }

    fn value_of(&self, place: Place, definition: Definition) -> Value {
        match (definition, self.program.places.home(place)) {
            (Definition::Write(rank), _) => {
                self.written[(self.first_written[place.index()] + rank) as usize]
            }
            (Definition::Join(node), _) => Origin::Join(Lookup::new(place, node)).into(),
            (Definition::Initial, Home::Unit(unit)) => Origin::Argument(unit).into(),
            (Definition::Initial, Home::Memory) => Origin::FirstMemory.into(),
            (Definition::Initial, Home::Lane(..) | Home::Slot { .. }) => Value::UNDEFINED,
        }
    }

    fn writers(&self, place: Place) -> &[Node] {
        let range = &self.first_written[place.index()..];
        &self.written_in[range[0] as usize..range[1] as usize]
    }

    fn at_entry(&mut self, place: Place, node: Node) -> Definition {
        let dominance = self.dominance;
        match *self.writers(place) {
            [] => return Definition::Initial,
            [only] if dominance.strictly_dominates(only, node) => return Definition::Write(0),
            _ => {}
        }
        match self.map(place).joins.binary_search(&dominance.span(node).0) {
            Ok(_) => Definition::Join(node),
            Err(_) => self.at_exit(place, dominance.parent(node)),
        }
    }

    fn at_exit(&mut self, place: Place, node: Node) -> Definition {
        let at = self.dominance.span(node).0;
        let changes = &self.map(place).at_exit;
        changes[changes.partition_point(|change| change.0 <= at) - 1].1
    }

    fn map(&mut self, place: Place) -> &ReachingMap {
        let index = self.map_of[place].unwrap_or_else(|| {
            let below = place.index().checked_sub(1).map(Place::new);
            let alike = below.filter(|&below| self.writers(below) == self.writers(place));
            let index = alike.and_then(|it| self.map_of[it]).unwrap_or_else(|| self.add_map(place));
            self.map_of[place] = Some(index);
            index
        });
        &self.maps[index as usize]
    }

    fn add_map(&mut self, place: Place) -> u32 {
        let (dominance, index) = (self.dominance, self.maps.len() as u32);
        let mut definitions: Vec<_> = (self.writers(place).iter().zip(0..))
            .map(|(&node, rank)| (node, Definition::Write(rank)))
            .collect();
        let (writes, mut next) = (definitions.len(), 0);
        while let Some(&(node, _)) = definitions.get(next) {
            for &join in dominance.frontier(node) {
                if self.joined_in[join].replace(index) != Some(index) {
                    definitions.push((join, Definition::Join(join)));
                }
            }
            next += 1;
        }
        let mut joins: Vec<_> =
            definitions[writes..].iter().map(|it| dominance.span(it.0).0).collect();
        joins.sort_unstable();

        // The sort is stable, so of a write and a join in one node the write stays.
        definitions.sort_by_key(|definition| dominance.span(definition.0).0);
        definitions.dedup_by_key(|definition| definition.0);
        let mut at_exit = vec![(0, Definition::Initial)];
        let mut open = vec![(u32::MAX, Definition::Initial)];
        let spans = definitions.iter().map(|&(node, it)| (dominance.span(node), it));
        for ((start, end), definition) in spans.chain([((u32::MAX - 1, 0), Definition::Initial)]) {
            while let Some((ended, _)) = open.pop_if(|enclosing| enclosing.0 <= start) {
                at_exit.push((ended, open[open.len() - 1].1));
            }
            at_exit.push((start, definition));
            open.push((end, definition));
        }
        self.maps.push(ReachingMap { joins, at_exit });
        index
    }
}

/// The pass over the steps of each node.
struct Walk<'a> {
    program: &'a Program<'a>,
    node: Node,
    /// For each place, the last node that wrote it, and what it wrote.
    held: Vec<(Node, Value)>,
    /// The places that this node has written.
    touched: Vec<Place>,
    inputs: Vec<Value>,
}

impl Walk<'_> {
    fn step(&mut self, step: &Step) {
        let program = self.program;
        for at in step.op.iter().flat_map(|&op| program.inputs(op)).flat_map(|it| it.lanes.range())
        {
            self.inputs[at] = self.evaluate(step, program.sources[at]);
        }
        let writes = program.writes(step);
        let values: SmallVec<[Value; 16]> =
            writes.iter().map(|write| self.evaluate(step, write.from)).collect();
        if let (Some(mask), Some(op)) = (step.mask, step.op) {
            program.clobbered(mask).for_each(|place| self.set(place, Origin::Clobbered(op).into()));
        }
        for (write, value) in writes.iter().zip(values) {
            program.places.torn_by(write.to).for_each(|place| self.set(place, Value::UNDEFINED));
            self.set(write.to, value);
        }
    }

    fn evaluate(&self, step: &Step, source: Source) -> Value {
        match source {
            Source::Place(place) => self.get(place),
            Source::IfZero(place) => self.get(place).only_zero(),
            Source::Modified { place, modifier, .. } => self.get(place).modified(modifier),
            Source::Undefined => Value::UNDEFINED,
            Source::Bits(bits) => Origin::Bits(bits).into(),
            Source::Invariant(piece) => Origin::Invariant(piece).into(),
            Source::Result(output) => {
                Origin::Result(step.op.expect("it has results"), output).into()
            }
        }
    }

    fn get(&self, place: Place) -> Value {
        match self.held[place.index()] {
            (node, value) if node == self.node => value,
            _ => Origin::Entry(Lookup::new(place, self.node)).into(),
        }
    }

    fn set(&mut self, place: Place, value: Value) {
        let held = std::mem::replace(&mut self.held[place.index()], (self.node, value));
        if held.0 != self.node {
            self.touched.push(place);
        }
    }
}
