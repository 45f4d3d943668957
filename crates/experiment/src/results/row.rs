//! What is stored about one function, or one program, under one configuration.

use serde::{Deserialize, Serialize};

use crate::{Measure, Measures};

/// One function under one configuration.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Row {
    /// Its file, as an index into [`Results::inputs`](crate::Results::inputs).
    pub input: usize,
    /// The function's place in that file.
    pub position: usize,
    /// An index into [`Results::configurations`](crate::Results::configurations).
    pub configuration: usize,
    /// The function's name.
    pub function: String,
    /// The instructions that it came in with.
    pub size: usize,
    /// How it ended.
    pub status: Status,
    /// Why, unless it is `ok`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// Whether the row comes from the recording of LLVM, and not from this run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub recorded: bool,
    /// The measures of the result, if the status is one that counts.
    pub measures: Option<Measures>,
    /// The copies that the coalescer left.
    pub coalesced: Option<Coalesced>,
    /// A bound on the weighted moves between virtual registers that coalescing leaves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coalescing_bound: Option<Bound>,
    /// A bound on the cost of spills and reloads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spilling_bound: Option<Bound>,
    /// The time that it took, unless it is recorded.
    pub times: Option<Times>,
}

impl Row {
    /// What identifies the row and orders it among others.
    pub fn key(&self) -> (usize, usize, usize) {
        (self.input, self.position, self.configuration)
    }
}

/// How a row ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// Checked and right.
    Ok,
    /// The checker does not accept the result.
    Wrong,
    /// A strategy panicked or crashed.
    Panic,
    /// There were too few registers, or the function is beyond a limit of size, work or time.
    OverBudget,
    /// A peer cannot express the function.
    Unsupported,
    /// The checker cannot match another tool's output. The row is counted and marked.
    Undecided,
}

impl Status {
    /// Its name in `results.csv`.
    pub fn name(self) -> &'static str {
        match self {
            Status::Ok => "ok",
            Status::Wrong => "wrong",
            Status::Panic => "panic",
            Status::OverBudget => "over-budget",
            Status::Unsupported => "unsupported",
            Status::Undecided => "undecided",
        }
    }

    /// Whether such a row has measures and enters the statistics.
    pub fn is_counted(self) -> bool {
        matches!(self, Status::Ok | Status::Undecided)
    }

    /// Whether such a row makes the run fail.
    pub fn is_failure(self) -> bool {
        matches!(self, Status::Wrong | Status::Panic | Status::OverBudget)
    }
}

/// The copies in a function between the coalescer and the allocator.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Coalesced {
    /// `COPY` instructions.
    pub copies: u64,
    /// Weighted moves.
    pub w_moves: f64,
    /// Weighted moves between virtual registers.
    pub w_virtual_moves: f64,
}

impl Coalesced {
    pub(crate) fn of(function: &ralab_mir::Function) -> Coalesced {
        let measures = ralab_measure::count_costs(function);
        Coalesced {
            copies: measures[Measure::Copies] as u64,
            w_moves: measures[Measure::WeightedMoves],
            w_virtual_moves: measures[Measure::WeightedVirtualMoves],
        }
    }
}

/// What a solver proved about a function.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Bound {
    /// No solution within the model costs less.
    pub lower: f64,
    /// Whether a solution that costs this much was found.
    pub optimal: bool,
    /// What the bound ranges over, in a sentence.
    pub model: String,
}

impl Bound {
    /// A lower bound within a model.
    pub fn new(lower: f64, optimal: bool, model: impl Into<String>) -> Bound {
        Bound { lower, optimal, model: model.into() }
    }
}

/// Milliseconds spent on one function. Work that rows share is charged to each of them in full.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Times {
    /// In lowering and passes.
    pub passes_ms: f64,
    /// In liveness, for all the steps.
    pub liveness_ms: f64,
    /// In the coalescer.
    pub coalesce_ms: f64,
    /// In the allocator and the rewriter.
    pub allocate_ms: f64,
    /// In the checker.
    pub check_ms: f64,
}

impl Times {
    /// What a compiler would spend: everything but the check.
    pub fn compile_ms(&self) -> f64 {
        self.passes_ms + self.liveness_ms + self.coalesce_ms + self.allocate_ms
    }
}

/// One program, built under one configuration and run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProgramRow {
    /// Its file, as an index into [`Results::inputs`](crate::Results::inputs).
    pub input: usize,
    /// An index into [`Results::configurations`](crate::Results::configurations).
    pub configuration: usize,
    /// `ok` if it ran and printed what it should.
    pub status: Status,
    /// Why, unless it is `ok`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// What was measured, if it is `ok`.
    pub execution: Option<Execution>,
}

/// What is measured of a program that ran right.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Execution {
    /// The size of its code.
    pub code_bytes: u64,
    /// The instructions that it executed, where they can be counted.
    pub instructions: Option<u64>,
    /// Its loads and stores, where they can be counted.
    pub data_references: Option<u64>,
}
