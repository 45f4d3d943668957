//! A dependence graph in Graphviz's language.

use std::fmt::{self, Display};

use ralab_mir::{Function, Operand, Reg, RegOperand};
use ralab_target::Lanes;

use super::{Dag, Dependence, Node};

impl Dag {
    /// The graph as DOT. Each node has a port for each result. Data edges are black and name their
    /// lanes; as in LLVM, chains are dashed blue and glue is bold red. Reuse is dotted.
    pub fn dot<'a>(&'a self, function: &'a Function, title: &'a str) -> impl Display + 'a {
        fmt::from_fn(move |f| {
            writeln!(f, "digraph \"{}\" {{", title.replace('\\', "\\\\").replace('"', "\\\""))?;
            writeln!(f, "  node [shape=Mrecord, fontname=monospace, fontsize=10];")?;
            writeln!(f, "  edge [fontname=monospace, fontsize=9];")?;
            for node in self.nodes() {
                let weight = if self.is_barrier(node) { ", penwidth=2" } else { "" };
                writeln!(f, "  {node} [label=\"{}\"{weight}];", self.label(function, node))?;
            }
            self.nodes().try_for_each(|node| self.write_edges(f, function, node))?;
            writeln!(f, "}}")
        })
    }

    fn label(&self, function: &Function, node: Node) -> String {
        let Some(inst) = self.inst(node) else { return format!("{{{node}: entry|<r0>live in}}") };
        let results = function[inst].indexed_regs().filter(|(_, operand)| operand.is_def());
        let port = |(position, result): (usize, &RegOperand)| {
            let place = Operand::Reg(RegOperand::read(result.reg).at(result.subreg));
            format!("<r{position}>{}", escape(&function.display_operand(place).to_string()))
        };
        let ports: Vec<_> = results.map(port).collect();
        let text = escape(&function.display_inst(inst).to_string());
        match ports.is_empty() {
            true => format!("{{{node}: {text}}}"),
            false => format!("{{{node}: {text}|{{{}}}}}", ports.join("|")),
        }
    }

    fn write_edges(
        &self,
        f: &mut fmt::Formatter<'_>,
        function: &Function,
        to: Node,
    ) -> fmt::Result {
        for link in self.operands(to) {
            let from = link.node;
            match link.dependence {
                Dependence::Data { result, reg, lanes } => {
                    let label = escape(&part_name(function, reg, lanes));
                    writeln!(f, "  {from}:r{result} -> {to} [label=\"{label}\"];")
                }
                Dependence::Reuse { reg } => {
                    let label = escape(&function.display_reg(reg).to_string());
                    writeln!(f, "  {from} -> {to} [style=dotted, label=\"{label}\"];")
                }
                Dependence::Chain => writeln!(f, "  {from} -> {to} [style=dashed, color=blue];"),
                Dependence::Glue => writeln!(f, "  {from} -> {to} [style=bold, color=red];"),
            }?;
        }
        Ok(())
    }
}

/// `%3`, `%3.sub0`, or `%3 {0, 2}` if no index names the lanes.
fn part_name(function: &Function, reg: Reg, lanes: Lanes) -> String {
    let index = match reg {
        Reg::Virtual(vreg) => function.target().subreg_of(function[vreg].class, lanes),
        Reg::Physical(_) => Some(Default::default()),
    };
    match index {
        Some(index) => function.display_operand(RegOperand::read(reg).at(index).into()).to_string(),
        None => format!("{} {lanes:?}", function.display_reg(reg)),
    }
}

fn escape(text: &str) -> String {
    let escaped = |c| "\\\"{}|<>".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escaped).collect()
}
