//! Experiments through the public interface, with strategies that misbehave on purpose.

mod file;
mod fuzz;
mod random;
mod running;

use std::path::Path;

use ralab_experiment::{Error, Experiment, Registry};

fn parse(text: &str, folder: &Path, registry: &Registry) -> Result<Experiment, Error> {
    Experiment::parse(text, &folder.join("e.toml"), registry)
}
