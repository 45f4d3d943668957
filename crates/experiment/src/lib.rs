//! From strategies by name to checked, counted and compared rows.
//!
//! * A [`Registry`] names every [`Strategy`]. A [`Configuration`] picks one of each kind.
//! * A [`Pipeline`] takes functions through a configuration and checks what comes out.
//! * [`count`] is the one counter. It reads the output alone, whoever made it.
//! * An [`Experiment`] is a corpus and a matrix of configurations; [`run`] turns it into
//!   [`Results`], which [`statistics`] compares.
//!
//! This crate prints nothing and draws nothing.
//!
//! It is internal to ralab: the stable interface is that of the crate `ralab`.

mod configuration;
mod corpus;
mod error;
mod experiment;
mod files;
mod guard;
mod parameters;
mod pipeline;
mod registry;
mod results;
mod runner;
pub mod statistics;
mod strategies;
mod strategy;
mod trial;

pub use configuration::{Choice, Configuration, RegisterBudget};
pub use corpus::{read_mir, target_named};
pub use error::{Error, unknown};
pub use experiment::Experiment;
pub use files::{fill_atomically, shell_word, write_atomically};
pub use guard::thread_pool;
pub use parameters::Parameters;
pub use pipeline::Pipeline;
pub use ralab_measure::{BankUse, Measure, Measures, count};
pub use registry::{Kind, Registry};
pub use results::{
    Bound, Coalesced, Execution, InputRecord, ProgramRow, Provenance, Results, Row, Status, Times,
};
pub use runner::{Progress, RunOptions, Shard, run};
pub use strategy::{Failure, FileOutput, Findings, Settings, Strategy};
pub use trial::{Snapshot, Trial};
