//! Joining the shards of one run.

use std::path::{Path, PathBuf};

use crate::{Error, Results, Shard};

impl Results {
    /// Joins the shards stored in these folders. They must be all the shards of one experiment,
    /// once each, made by the same build from the same inputs.
    pub fn merge(folders: &[PathBuf]) -> Result<Results, Error> {
        let (first, others) = folders.split_first().ok_or(Error::new("no shard is given"))?;
        let mut merged = Results::load(first)?;
        let mut seen: Vec<(Shard, &Path)> = vec![(merged.shard.unwrap_or(Shard::WHOLE), first)];
        for folder in others {
            let part = Results::load(folder)?;
            let shard = part.shard.unwrap_or(Shard::WHOLE);
            if let Some(what) = merged.difference(&part) {
                let cause = format!("does not go with {}: {what}", first.display());
                return Err(Error::in_file(folder, cause));
            }
            if let Some((_, twin)) = seen.iter().find(|it| it.0 == shard) {
                let cause = format!("repeats shard {shard}, which is in {}", twin.display());
                return Err(Error::in_file(folder, cause));
            }
            seen.push((shard, folder));
            merged.rows.extend(part.rows);
            merged.programs.extend(part.programs);
        }
        let missing = seen[0].0.siblings().filter(|&shard| seen.iter().all(|it| it.0 != shard));
        let missing: Vec<_> = missing.take(20).map(|shard| shard.to_string()).collect();
        if !missing.is_empty() {
            return Err(Error::new(format_args!("missing shard {}", missing.join(", "))));
        }
        merged.shard = None;
        merged.sort();
        merged.validate().map_err(Error::new)?;
        let rows_of = |input: &crate::InputRecord| {
            input.functions
                * (0..merged.configurations.len()).filter(|&it| merged.applies(it, input)).count()
        };
        let (found, expected) =
            (merged.rows.len(), merged.inputs.iter().map(rows_of).sum::<usize>());
        if found != expected {
            return Err(Error::new(format_args!("the shards hold {found} rows, not {expected}")));
        }
        Ok(merged)
    }

    /// Why two shards are not of one run.
    fn difference(&self, other: &Results) -> Option<String> {
        let count = |results: &Results| results.shard.unwrap_or(Shard::WHOLE).count();
        let (ours, theirs) = (&self.provenance, &other.provenance);
        let changed = self.inputs.iter().zip(&other.inputs).find(|(a, b)| a != b);
        if ours.experiment != theirs.experiment || self.configurations != other.configurations {
            Some("the experiments differ".to_owned())
        } else if count(self) != count(other) {
            Some(format!("it is one of {} shards, not of {}", count(other), count(self)))
        } else if ours.build != theirs.build {
            Some("they were made by different builds of ralab".to_owned())
        } else if ours.tools != theirs.tools {
            Some("their strategies used different versions of outside tools".to_owned())
        } else if let Some((input, _)) = changed {
            Some(format!("the input {} differs", input.file))
        } else {
            (self.inputs.len() != other.inputs.len()).then(|| "their corpora differ".to_owned())
        }
    }
}
