//! What is stored about one build of a program.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Status;

/// One program, built in one way and run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProgramRow {
    /// Its file, as an index into [`Results::inputs`](crate::Results::inputs).
    pub input: usize,
    /// An index into [`Results::configurations`](crate::Results::configurations), unless it was
    /// built without the plug-in.
    pub configuration: Option<usize>,
    /// Otherwise the name of its compiler.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compiler: Option<String>,
    /// Whether it was built with a profile.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub profile: bool,
    /// `ok` if it ran and printed what it should.
    pub status: Status,
    /// Why, unless it is `ok`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// What was measured, if it is `ok`.
    pub execution: Option<Execution>,
}

impl ProgramRow {
    /// The name of the compiler that all others are compared with: stock clang.
    pub const REFERENCE: &str = "clang";

    /// Whether it is that compiler's.
    pub fn is_reference(&self) -> bool {
        self.compiler.as_deref() == Some(ProgramRow::REFERENCE)
    }
}

/// What is measured of a program that ran right.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Execution {
    /// The size of its code.
    pub code_bytes: u64,
    /// The instructions that it executed, where they can be counted.
    pub instructions: Option<u64>,
    /// Its loads and stores, likewise.
    pub data_references: Option<u64>,
    /// Its loads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loads: Option<u64>,
    /// Its stores.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stores: Option<u64>,
    /// If it was timed: for each layout, its CPU seconds and the reference's. For the reference
    /// itself this is the control.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seconds: Vec<[f64; 2]>,
    /// If it was built through the plug-in: each of [`Execution::STATIC_MEASURES`], summed over its
    /// functions.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub statics: BTreeMap<String, f64>,
}

impl Execution {
    /// The keys of the plug-in's log that are kept for a program, each with its name in a sentence.
    pub const STATIC_MEASURES: [(&str, &str); 7] = [
        ("cost", "cost"),
        ("spills", "spills"),
        ("reloads", "reloads"),
        ("w_instructions", "weighted instructions"),
        ("w_loads", "weighted loads"),
        ("w_stores", "weighted stores"),
        ("w_jumps", "weighted jumps"),
    ];
}

/// Those who read `programs` in `results.json` may count on each row having a configuration, so the
/// other rows are stored under `compilers`.
pub(super) mod in_two_lists {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::ProgramRow;

    #[derive(Serialize, Deserialize)]
    struct Lists {
        programs: Vec<ProgramRow>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        compilers: Vec<ProgramRow>,
    }

    pub fn serialize<S: Serializer>(rows: &[ProgramRow], serializer: S) -> Result<S::Ok, S::Error> {
        let (programs, compilers) = rows.iter().cloned().partition(|it| it.configuration.is_some());
        Lists { programs, compilers }.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<ProgramRow>, D::Error> {
        Lists::deserialize(deserializer).map(|lists| [lists.programs, lists.compilers].concat())
    }
}
