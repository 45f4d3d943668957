//! How a function fared, in the terms that rows and logs store.

use std::fmt::{self, Display};
use std::ops::AddAssign;

use ralab_measure::Measure;
use serde::{Deserialize, Serialize};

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

/// Why a function has no result that counts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The status of its row.
    pub status: Status,
    /// The cause, for a person.
    pub detail: String,
}

impl Failure {
    /// A failure with this status.
    pub fn new(status: Status, detail: impl Display) -> Failure {
        Failure { status, detail: detail.to_string() }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.status.name(), self.detail)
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

impl AddAssign for Times {
    fn add_assign(&mut self, other: Times) {
        self.passes_ms += other.passes_ms;
        self.liveness_ms += other.liveness_ms;
        self.coalesce_ms += other.coalesce_ms;
        self.allocate_ms += other.allocate_ms;
        self.check_ms += other.check_ms;
    }
}
