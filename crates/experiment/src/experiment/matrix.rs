//! The matrix of an experiment file: axes in, configurations out.

use std::path::Path;

use indexmap::IndexMap;
use ralab_target::Target;

use super::node::Node;
use crate::{Choice, Configuration, Error, Kind, RegisterBudget, Registry, unknown};

const AXES: [&str; 8] =
    ["targets", "regs", "reserve", "lanes", "lowerings", "passes", "coalescers", "allocators"];
const CHOICE_KEYS: [&str; 5] = ["lanes", "lowering", "passes", "coalescer", "allocator"];

/// More than any report can show, and few enough to refuse a runaway product at once.
const MOST_CONFIGURATIONS: usize = 10_000;

/// Reads the names of strategies, and refuses those that the registry cannot build.
#[derive(Clone, Copy)]
pub(super) struct MatrixReader<'a> {
    pub registry: &'a Registry,
    pub folder: &'a Path,
    /// The experiment's own `target`.
    pub target: Option<&'static Target>,
}

impl MatrixReader<'_> {
    /// The union of one `[matrix]` or several `[[matrix]]`. Each configuration comes with the
    /// targets that it is limited to, which are none if it is for all.
    pub fn configurations(
        self,
        matrices: Node<'_>,
    ) -> Result<IndexMap<Configuration, Vec<String>>, Error> {
        let mut all = IndexMap::<_, Vec<String>>::new();
        for matrix in matrices.items() {
            let targets = matrix
                .optional("targets", |it| it.each(|it| self.target_name(it)))?
                .unwrap_or_default();
            for configuration in self.product(matrix)? {
                let known = all.entry(configuration).or_insert_with(|| targets.clone());
                if known.is_empty() || targets.is_empty() {
                    known.clear();
                } else if *known != targets {
                    known.extend(targets.iter().cloned());
                }
            }
        }
        if all.is_empty() {
            return Err(matrices.error("the matrix is empty"));
        }
        Ok(all)
    }

    /// The first configuration that has all the values that `wanted` names.
    pub fn find(self, wanted: Node<'_>, all: &[Configuration]) -> Result<usize, Error> {
        let wanted = wanted.with_keys(&CHOICE_KEYS)?;
        let lanes = wanted.optional("lanes", Node::switch)?;
        let lowering = wanted.optional("lowering", |it| self.choices(Kind::Lowering, it))?;
        let passes = wanted.optional("passes", |it| self.pass_list(it))?;
        let coalescer = wanted.optional("coalescer", |it| self.choices(Kind::Coalescer, it))?;
        let allocator = wanted.optional("allocator", |it| self.allocators(it))?;
        let fits = |it: &Configuration| {
            lanes.is_none_or(|lanes| lanes == it.lanes)
                && lowering.as_ref().is_none_or(|named| named.contains(&it.lowering))
                && passes.as_ref().is_none_or(|named| named.contains(&it.passes))
                && coalescer.as_ref().is_none_or(|named| named.contains(&it.coalescer))
                && allocator.as_ref().is_none_or(|named| named.contains(&it.allocator))
        };
        all.iter()
            .position(fits)
            .ok_or_else(|| wanted.error("the matrix has no such configuration"))
    }

    fn product(self, matrix: Node<'_>) -> Result<Vec<Configuration>, Error> {
        let mut product =
            Product { matrix: matrix.with_keys(&AXES)?, all: vec![Default::default()] };
        let choices = |kind| move |node: Node<'_>| self.choices(kind, node);
        product.axis("regs", Node::items, regs, |it, regs| it.budget.regs = regs)?;
        product.axis(
            "reserve",
            lists,
            |it| self.reserve(it),
            |it, names| it.budget.reserve = names,
        )?;
        product.axis("lanes", Node::items, |it| Ok(vec![it.switch()?]), |it, on| it.lanes = on)?;
        product.axis("lowerings", Node::items, choices(Kind::Lowering), |it, c| it.lowering = c)?;
        product.axis("passes", lists, |it| self.pass_list(it), |it, list| it.passes = list)?;
        product.axis(
            "allocators",
            Node::items,
            |it| self.allocators(it),
            |it, c| it.allocator = c,
        )?;
        product
            .axis("coalescers", Node::items, choices(Kind::Coalescer), |it, c| it.coalescer = c)?;
        Ok(product.all)
    }

    /// `"name"`, `"name:key=value"`, or `{ name = "name", key = [values] }` for a sweep.
    fn choices(self, kind: Kind, node: Node<'_>) -> Result<Vec<Choice>, Error> {
        let choices = if node.is_table() {
            sweep(node)?
        } else {
            vec![node.text()?.parse().map_err(|cause| node.error(cause))?]
        };
        for choice in &choices {
            self.registry
                .table
                .build(kind, choice, self.folder)
                .map_err(|cause| node.error(cause))?;
        }
        Ok(choices)
    }

    fn allocators(self, node: Node<'_>) -> Result<Vec<Option<Choice>>, Error> {
        if node.text().is_ok_and(|name| name == "none") {
            return Ok(vec![None]);
        }
        Ok(self.choices(Kind::Allocator, node)?.into_iter().map(Some).collect())
    }

    /// The name of a built-in target, or of the experiment's own.
    pub fn target_name(self, node: Node<'_>) -> Result<String, Error> {
        self.known_target(node.text()?).map_err(|cause| node.error(cause))?;
        Ok(node.text()?.to_owned())
    }

    fn known_target(self, name: &str) -> Result<(), Error> {
        let known = || Target::builtin_names().chain(self.target.map(Target::name));
        let is_known = known().any(|it| it == name);
        is_known.then_some(()).ok_or_else(|| Error::new(unknown("target", name, known())))
    }

    /// A name without a target can only be looked up once the corpus is read.
    fn reserve(self, node: Node<'_>) -> Result<Vec<Vec<String>>, Error> {
        for item in node.items() {
            let Some((name, _)) = item.text()?.split_once(':') else { continue };
            self.known_target(name).map_err(|cause| item.error(cause))?;
            let target =
                self.target.filter(|own| own.name() == name).or(Target::builtin(name).ok());
            let mut budget = RegisterBudget::default();
            budget.reserve = item.texts()?;
            target.map(|it| budget.on(it)).transpose().map_err(|cause| item.error(cause))?;
        }
        Ok(vec![node.texts()?])
    }

    /// One list of passes, or several if a pass has a sweep.
    fn pass_list(self, node: Node<'_>) -> Result<Vec<Vec<Choice>>, Error> {
        node.items().into_iter().try_fold(vec![Vec::new()], |lists, pass| {
            cross(pass, &lists, &self.choices(Kind::Pass, pass)?, Vec::push)
        })
    }
}

struct Product<'a> {
    matrix: Node<'a>,
    all: Vec<Configuration>,
}

impl<'a> Product<'a> {
    /// Multiplies the configurations by an axis, if the matrix has it.
    fn axis<T: Clone>(
        &mut self,
        key: &str,
        split: fn(Node<'a>) -> Vec<Node<'a>>,
        read: impl Fn(Node<'a>) -> Result<Vec<T>, Error>,
        set: fn(&mut Configuration, T),
    ) -> Result<(), Error> {
        let Some(axis) = self.matrix.get(key) else { return Ok(()) };
        let values = split(axis).into_iter().map(read).collect::<Result<Vec<_>, _>>()?.concat();
        if values.is_empty() {
            return Err(axis.error(format_args!("`{key}` has no values")));
        }
        self.all = cross(axis, &self.all, &values, set)?;
        Ok(())
    }
}

/// Each of `bases` with each of `values`.
fn cross<B: Clone, T: Clone>(
    node: Node<'_>,
    bases: &[B],
    values: &[T],
    set: impl Fn(&mut B, T),
) -> Result<Vec<B>, Error> {
    if bases.len() * values.len() > MOST_CONFIGURATIONS {
        return Err(node.error(format_args!("more than {MOST_CONFIGURATIONS} configurations")));
    }
    let with = |base: &B, value: &T| {
        let mut changed = base.clone();
        set(&mut changed, value.clone());
        changed
    };
    Ok(bases.iter().flat_map(|base| values.iter().map(|value| with(base, value))).collect())
}

/// The values of an axis whose values are lists. A flat list is one value.
fn lists(axis: Node<'_>) -> Vec<Node<'_>> {
    let items = axis.items();
    if items.iter().any(|item| item.is_array()) { items } else { vec![axis] }
}

fn sweep(table: Node<'_>) -> Result<Vec<Choice>, Error> {
    let name = table.get("name").ok_or_else(|| table.error("a strategy needs a `name`"))?;
    let mut choices = vec![Choice::named(name.text()?)];
    for (key, values) in table.entries()?.filter(|entry| entry.0 != "name") {
        let set = |choice: &mut Choice, value| drop(choice.parameters.insert(key.into(), value));
        choices = cross(values, &choices, &values.each(Node::scalar)?, set)?;
        if choices.is_empty() {
            return Err(values.error(format_args!("`{key}` has no values")));
        }
    }
    Ok(choices)
}

fn regs(node: Node<'_>) -> Result<Vec<Option<usize>>, Error> {
    match (node.text(), node.number()) {
        (Ok("all"), _) => Ok(vec![None]),
        (_, Ok(regs @ 1..)) => Ok(vec![Some(regs as usize)]),
        _ => Err(node.error("a register budget is a number from 1 up, or \"all\"")),
    }
}
