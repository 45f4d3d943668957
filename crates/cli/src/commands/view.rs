//! `ralab view`.

use std::path::PathBuf;

use ralab_experiment::{
    Choice, Configuration, Driver, Error, Experiment, Kind, Registry, Results, Trial,
};
use ralab_mir::{Function, Module};
use ralab_report::Highlight;

use super::{Fallible, Outcome};
use crate::arguments::{Allocating, Reading, function_named};
use crate::output;

/// Draw one function under one or two configurations, as a page
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ralab view builtin/x86-64/hash --function sha256_block --regs 8
  ralab view in.mir --function f --coalescer briggs --against 'chaitin + coloring'")]
pub struct Arguments {
    /// The MIR file
    file: PathBuf,
    /// The function [default: the only one]
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// A second configuration to show beside the first, as reports name it:
    /// '[PASS + ]COALESCER[ + ALLOCATOR][, lanes off]'
    #[arg(long, value_name = "CONFIGURATION")]
    against: Option<String>,
    /// Take FILE from the corpus of this experiment, by its name in the results
    #[arg(long, value_name = "EXPERIMENT.toml", conflicts_with = "target")]
    experiment: Option<PathBuf>,
    /// Where to write the page, or - for standard output
    #[arg(short, long, value_name = "OUT", default_value = "view.html")]
    output: PathBuf,
    #[command(flatten)]
    strategies: Allocating,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(arguments: Arguments, registry: &Registry) -> Fallible {
    let experiment = arguments.experiment.map(|it| Experiment::load(&it, registry)).transpose()?;
    let module = match &experiment {
        Some(experiment) => experiment.read(&arguments.file.to_string_lossy())?.0,
        None => arguments.reading.read(&arguments.file)?,
    };
    let function = function_named(&module, arguments.function.as_deref())?;
    let mut first = arguments.strategies.configuration();
    first.allocator.take_if(|_| !module.target.can_allocate());
    let second = arguments.against.map(|label| labelled(&label, &first, registry)).transpose()?;
    let mut sides = Vec::new();
    for configuration in std::iter::once(first).chain(second) {
        let driver = match &experiment {
            Some(experiment) => experiment.driver(registry, &configuration)?,
            None => Driver::new(registry, &configuration)?,
        };
        sides.push((configuration, explain(driver, &module, function)?));
    }
    output::write(
        &arguments.output,
        &ralab_report::view(&arguments.file.to_string_lossy(), &sides),
    )?;
    if arguments.output.as_os_str() != "-" {
        output::note(format_args!("The page is {}", arguments.output.display()));
    }
    Ok(Outcome::failed_if(sides.iter().any(|(_, trial)| trial.status().is_failure())))
}

/// The page for one of a report's wins or losses. A side whose row is only recorded is left out.
pub(super) fn of_highlight(
    experiment: &Experiment,
    registry: &Registry,
    results: &Results,
    highlight: &Highlight<'_>,
) -> Result<String, Error> {
    let input = &results.inputs[highlight.subject.input];
    let (module, hash) = experiment.read(&input.file)?;
    if hash != input.hash {
        return Err(Error::in_file(&input.file, "has changed since its rows were made"));
    }
    let function =
        function_named(&module, Some(&highlight.subject.function)).map_err(Error::new)?;
    let mut sides = Vec::new();
    for row in [highlight.subject, highlight.baseline].into_iter().filter(|row| !row.recorded) {
        let configuration = &results.configurations[row.configuration];
        let trial = explain(experiment.driver(registry, configuration)?, &module, function)?;
        sides.push((configuration.clone(), trial));
    }
    Ok(ralab_report::view(&input.file, &sides))
}

fn explain(mut driver: Driver, module: &Module, function: &Function) -> Result<Trial, Error> {
    driver.pipeline.settings.explain = true;
    driver.run_one(module, function)
}

/// The configuration with this label, under the budget of `like`, and with its allocator if the
/// label names none.
pub(super) fn labelled(
    label: &str,
    like: &Configuration,
    registry: &Registry,
) -> Fallible<Configuration> {
    let names = label.strip_suffix(", lanes off");
    let mut configuration = Configuration::default();
    configuration.lanes = names.is_none();
    configuration.budget = like.budget.clone();
    // A flag for llc may have a `+` of its own, as in `-mattr=+avx`.
    let separator = if label.contains("flags=") { " + " } else { "+" };
    let choices = names.unwrap_or(label).split(separator).map(|name| name.trim().parse());
    let mut choices: Vec<Choice> = choices.collect::<Result<_, String>>()?;
    let is_named = |kind, choice: &Choice| registry.list(kind).any(|(name, _)| name == choice.name);
    let early =
        choices.iter().take_while(|it| is_named(Kind::Lowering, it) || is_named(Kind::Pass, it));
    let names_allocator = choices.len() > early.count() + 1;
    configuration.allocator = like.allocator.clone();
    if let Some(allocator) = choices.pop_if(|_| names_allocator) {
        configuration.set_allocator(allocator);
    }
    configuration.coalescer = choices.pop().ok_or("--against names no coalescer")?;
    if choices.first().is_some_and(|first| is_named(Kind::Lowering, first)) {
        configuration.lowering = choices.remove(0);
    }
    configuration.passes = choices;
    Ok(configuration)
}
