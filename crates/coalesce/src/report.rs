//! What a run says about itself.

use std::fmt;
use std::time::Duration;

use indexmap::IndexMap;
use ralab_live::SlotIndex;
use ralab_mir::{Block, Inst};
use ralab_target::{Class, Lanes};

/// The result of [`coalesce`](crate::coalesce), besides the function.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The time spent on liveness and value numbers.
    pub liveness: Duration,
    /// What became of each copy, in layout order. Empty unless
    /// [`Options::explain`](crate::Options::explain) is set.
    pub decisions: IndexMap<Inst, Decision>,
    /// What the coalescer knows of the optimum.
    pub bound: Option<Bound>,
}

/// How far a solution can be from the best one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bound {
    /// No solution leaves less weight than this.
    pub lower: f64,
    /// The weight that the solution found leaves.
    pub found: f64,
    /// Whether the solution is proven best.
    pub is_optimal: bool,
    /// What the solutions range over, in a sentence.
    pub model: &'static str,
}

/// What became of one copy. It prints as the outcome and the reason.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Decision {
    /// The block that it was in.
    pub block: Block,
    /// Its position in the input.
    pub slot: SlotIndex,
    /// Its line in the file, or 0.
    pub line: u32,
    /// The instruction as it was.
    pub text: String,
    /// Its moves times its block's frequency.
    pub weight: f64,
    /// What became of it.
    pub outcome: Outcome,
    /// Why, in words.
    pub reason: String,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.outcome.name(), self.reason)
    }
}

/// What can become of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// Its ends are in the same place.
    Joined,
    /// It fed a tie, which the instruction's other input now has.
    Commuted,
    /// Its destination holds the value already.
    Redundant,
    /// It brought back a value that its destination now keeps.
    CopiedBack,
    /// What it carried was dead or undefined.
    Dead,
    /// The instruction that made its value stands in its place.
    Rematerialised,
    /// It moves fewer elements of a tuple.
    Narrowed {
        /// The lanes that still move.
        lanes: Lanes,
    },
    /// It is in a colder place.
    Moved,
    /// It stays.
    Kept(Refusal),
}

impl Outcome {
    /// A word for it.
    pub fn name(self) -> &'static str {
        match self {
            Outcome::Joined => "joined",
            Outcome::Commuted => "commuted",
            Outcome::Redundant => "redundant",
            Outcome::CopiedBack => "copied-back",
            Outcome::Dead => "dead",
            Outcome::Rematerialised => "rematerialised",
            Outcome::Narrowed { .. } => "narrowed",
            Outcome::Moved => "moved",
            Outcome::Kept(_) => "kept",
        }
    }
}

/// Why the ends of a copy are not joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// One end is a physical register.
    #[error("one end is a physical register, so it is left as a hint for the allocator")]
    Physical,
    /// The function [returns twice](ralab_mir::Function::returns_twice). LLVM joins nothing in
    /// such a function either.
    #[error("the function calls setjmp, so a value that seems dead may be read again")]
    ReturnsTwice,
    /// The ends are in one web already, in different lanes.
    #[error("its ends are different lanes of one register")]
    OtherLanes,
    /// No class has both ends in the same place.
    #[error("no class aligns its ends")]
    Classes {
        /// The class of the destination's web.
        to: Class,
        /// The class of the source's web.
        from: Class,
    },
    /// Some instruction could no longer be allocated.
    #[error("the budget has too few registers of the joined class")]
    Budget {
        /// The class that the web would have.
        class: Class,
    },
    /// Both webs need a lane at once, for different values.
    #[error("two values would share lanes {lanes:?} at {at}")]
    Interference {
        /// Where.
        at: SlotIndex,
        /// The class that the web would have.
        class: Class,
        /// Which of its lanes.
        lanes: Lanes,
    },
    /// A write to one web would destroy a lane of the other. If it is a copy, joining or
    /// narrowing that one first may help.
    #[error("lanes {lanes:?} would be overwritten at {at}")]
    Clobber {
        /// Where.
        at: SlotIndex,
        /// The class that the web would have.
        class: Class,
        /// Which of its lanes.
        lanes: Lanes,
    },
    /// In a graph with no code behind it, an edge joins the ends.
    #[error("its ends interfere")]
    Adjacent,
    /// The join is possible, and the coalescer did not want it for this reason.
    #[error("{0}")]
    Declined(&'static str),
}

impl Refusal {
    /// Whether no later join can lift it.
    pub fn is_final(self) -> bool {
        !matches!(self, Refusal::Clobber { .. } | Refusal::Declined(_))
    }
}
