//! Graphs as text.
//!
//! The format of Appel and George's coalescing challenge is `N K` and then triples: `I J -1` for an
//! interference and `I J W` for an affinity of weight W. Nodes count from 0, those below K are
//! precoloured, and `%` starts a comment.
//!
//! That format and DIMACS know one class of registers, so a function is written one bank at a
//! time, with every node as one register and the same K.

use std::fmt::{self, Display, Write};

use cranelift_entity::{EntityRef, SecondaryMap};
use indexmap::IndexMap;
use ralab_mir::Function;
use ralab_target::Bank;
use serde_json::json;

use super::{Graph, Node};

/// The most nodes, and the most colours, of a graph that is read.
const NODE_LIMIT: usize = 1 << 20;
const COLOUR_LIMIT: usize = 1 << 10;
/// Unicode's mandatory breaks. If one of them did not end a comment, that would swallow the graph.
const LINE_ENDS: [char; 7] = ['\n', '\r', '\x0b', '\x0c', '\u{85}', '\u{2028}', '\u{2029}'];
/// The version of the JSON form.
const JSON_FORMAT: u32 = 1;
/// A function's weights are multiplied by this where a format has only whole numbers.
const WEIGHT_SCALE: f64 = 1000.0;

/// What is wrong with a graph file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}: {cause}")]
#[non_exhaustive]
pub struct GraphError {
    /// The line, from 1.
    pub line: usize,
    /// The cause.
    pub cause: String,
}

impl Graph {
    /// Reads the challenge format. A pair of a node with itself is ignored, and repeated
    /// affinities add up.
    pub fn from_challenge(text: &str) -> Result<Graph, GraphError> {
        let mut words = Words::of(text);
        let nodes = words.below("the number of nodes", NODE_LIMIT + 1)?;
        let colours = words.below("the number of colours", COLOUR_LIMIT + 1)?;
        let mut graph = Graph::plain(nodes, colours, colours.min(nodes));
        let mut weights = IndexMap::<[Node; 2], f64>::new();
        while !words.rest.is_empty() {
            let [a, b] =
                [words.below("a node", nodes)?, words.below("a node", nodes)?].map(Node::new);
            let is_weight = |it: &f64| *it == -1.0 || (0.0..1e18).contains(it);
            match words.next("-1 or a weight", |word| word.parse().ok().filter(is_weight))? {
                -1.0 => graph.add_edge(a, b),
                weight if a != b => *weights.entry([a.min(b), a.max(b)]).or_default() += weight,
                _ => {}
            }
        }
        weights.into_iter().for_each(|([a, b], weight)| _ = graph.add_affinity(a, b, weight));
        Ok(graph)
    }

    /// One bank of a function's graph as a plain graph. Its first K nodes are the bank's
    /// registers, and a node interferes with those that calls and fixed uses deny it.
    pub fn of_bank(&self, function: &Function, bank: Bank) -> Graph {
        let target = function.target();
        let registers = function.machine.order(target.bank(bank).class);
        let mut plain = Graph::plain(registers.len(), registers.len(), registers.len());
        let mut renamed = SecondaryMap::<Node, Option<Node>>::new();
        for node in self.roots().filter(|&it| target.class(self.kind(it).class).bank == Some(bank))
        {
            let new = plain
                .add_node(plain.palette.kind(EntityRef::new(0), Vec::new()), self.register(node));
            renamed[node] = Some(new);
            let allowed = self.palette.registers(self.kind(node));
            let is_denied =
                |&at: &usize| allowed.iter().all(|&it| !target.overlap(it, registers[at]));
            (0..registers.len())
                .filter(is_denied)
                .for_each(|at| plain.add_edge(new, Node::new(at)));
        }
        let both = |[a, b]: [Node; 2]| renamed[a].zip(renamed[b]);
        self.edges().filter_map(both).for_each(|(a, b)| plain.add_edge(a, b));
        for affinity in self.affinities() {
            if let Some((a, b)) = both(self.ends(affinity)) {
                plain.add_affinity(a, b, (self.weight(affinity) * WEIGHT_SCALE).ceil());
            }
        }
        plain
    }

    /// A plain graph in the challenge format.
    pub fn challenge(&self) -> impl Display {
        fmt::from_fn(|f| {
            writeln!(f, "{} {}", self.nodes.len(), self.palette.colours)?;
            for [a, b] in self.edges().filter(|&[_, b]| !self.is_precoloured(b)) {
                writeln!(f, "{} {} -1", a.index(), b.index())?;
            }
            self.wishes().try_for_each(|([a, b], weight)| writeln!(f, "{a} {b} {weight}"))
        })
    }

    /// The DIMACS colouring format, in which nodes count from 1. It has no affinities, so they are
    /// comments: `c affinity I J W`.
    pub fn dimacs(&self) -> impl Display {
        fmt::from_fn(|f| {
            writeln!(f, "c colours {}", self.palette.colours)?;
            for ([a, b], weight) in self.wishes() {
                writeln!(f, "c affinity {} {} {weight}", a + 1, b + 1)?;
            }
            writeln!(f, "p edge {} {}", self.nodes.len(), self.edges().count())?;
            self.edges().try_for_each(|[a, b]| writeln!(f, "e {} {}", a.index() + 1, b.index() + 1))
        })
    }

    /// Graphviz's language: interferences are solid and affinities dashed. `function` is the one
    /// that the graph was made from, if any.
    pub fn dot(&self, function: Option<&Function>) -> impl Display {
        fmt::from_fn(move |f| {
            writeln!(f, "graph {} {{", quoted(function.map_or("interference", |it| &it.name)))?;
            for node in self.roots() {
                let shape = if self.is_precoloured(node) { "box" } else { "ellipse" };
                let label = match self.describe(node, function) {
                    (name, Some(class)) => format!("{name}:{class}"),
                    (name, None) => name,
                };
                writeln!(f, "  {} [label={}, shape={shape}];", node.index(), quoted(&label))?;
            }
            self.edges().try_for_each(|[a, b]| writeln!(f, "  {} -- {};", a.index(), b.index()))?;
            for ([a, b], weight) in self.wishes() {
                writeln!(f, "  {a} -- {b} [style=dashed, color=blue, label=\"{weight:.2}\"];")?;
            }
            writeln!(f, "}}")
        })
    }

    /// What an external coalescer is sent. Its `affinities` are in the order of
    /// [`affinities`](Self::affinities).
    pub fn json(&self, function: Option<&Function>) -> String {
        let node = |node| {
            let (name, class) = self.describe(node, function);
            let colours = Some(self.colours(node)).filter(|_| !self.palette.is_unlimited());
            json!({"name": name, "class": class, "colours": colours, "precoloured": self.is_precoloured(node)})
        };
        let affinity = |(ends, weight)| json!({"ends": ends, "weight": weight});
        let graph = json!({
            "format": JSON_FORMAT,
            "function": function.map(|it| &it.name),
            "target": function.map(|it| it.target().name()),
            "nodes": self.nodes().map(node).collect::<Vec<_>>(),
            "interferences": self.edges().map(|ends| ends.map(Node::index)).collect::<Vec<_>>(),
            "affinities": self.wishes().map(affinity).collect::<Vec<_>>(),
        });
        graph.to_string()
    }

    fn roots(&self) -> impl Iterator<Item = Node> {
        self.nodes().filter(|&node| self.find(node) == node)
    }

    /// Each edge once, with its lower node first.
    fn edges(&self) -> impl Iterator<Item = [Node; 2]> {
        self.nodes().flat_map(|a| self.neighbours(a).filter(move |&b| a < b).map(move |b| [a, b]))
    }

    fn wishes(&self) -> impl Iterator<Item = ([usize; 2], f64)> {
        self.affinities().into_iter().map(|it| (self.ends(it).map(Node::index), self.weight(it)))
    }

    /// A node's name and class.
    fn describe(&self, node: Node, function: Option<&Function>) -> (String, Option<&'static str>) {
        match function.zip(self.register(node)) {
            Some((function, vreg)) => {
                let class = function.target().class_name(function[vreg].class);
                (function.display_reg(vreg).to_string(), Some(class))
            }
            None => (node.index().to_string(), None),
        }
    }
}

fn quoted(text: &str) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_char('"')?;
        for character in text.chars() {
            if matches!(character, '"' | '\\') {
                f.write_char('\\')?;
            }
            f.write_char(character)?;
        }
        f.write_char('"')
    })
}

/// The words of a file that are still to be read, last first, with their lines.
struct Words<'a> {
    rest: Vec<(usize, &'a str)>,
    line: usize,
}

impl<'a> Words<'a> {
    fn of(text: &'a str) -> Words<'a> {
        let lines = text.trim_start_matches('\u{feff}').split("\r\n");
        let lines = lines.flat_map(|it| it.split(LINE_ENDS)).zip(1..);
        let words = |(line, number): (&'a str, usize)| {
            let content = line.split('%').next().unwrap_or_default();
            content.split_whitespace().map(move |word| (number, word))
        };
        let mut rest: Vec<_> = lines.flat_map(words).collect();
        rest.reverse();
        Words { rest, line: 1 }
    }

    fn next<T>(&mut self, what: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T, GraphError> {
        let found = match self.rest.pop() {
            Some((line, word)) => {
                self.line = line;
                parse(word).ok_or_else(|| format!("`{word:.40}`"))
            }
            None => Err("the end of the file".into()),
        };
        let cause = |found| format!("expected {what}, found {found}");
        found.map_err(|found| GraphError { line: self.line, cause: cause(found) })
    }

    fn below(&mut self, what: &str, limit: usize) -> Result<usize, GraphError> {
        let number = self.next(what, |word| word.parse().ok())?;
        let cause = || format!("{what} must be below {limit}, and is {number}");
        if number < limit {
            Ok(number)
        } else {
            Err(GraphError { line: self.line, cause: cause() })
        }
    }
}
