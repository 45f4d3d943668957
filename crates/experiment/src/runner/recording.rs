//! LLVM's rows for the built-in corpus, stored so that a machine without LLVM can show them.
//!
//! The recording is the `results.json` of `experiments/recorded.toml`. A row is used only for a
//! file with the same hash and a configuration that is the same in every respect.

use crate::{Configuration, Error, InputRecord, Results, Row, corpus};

pub(super) struct Recording(Results);

impl Recording {
    pub fn builtin() -> Result<Recording, Error> {
        let json = corpus::unpack(include_bytes!("../../recorded.json.zst"));
        let results = json.map_err(Error::new).and_then(|json| Results::from_json(&json));
        results.map(Recording).map_err(|cause| Error::in_file("the recording of LLVM", cause))
    }

    pub fn covers(&self, configuration: &Configuration) -> bool {
        self.0.configurations.contains(configuration)
    }

    /// The rows of the functions at these positions, if all are recorded.
    pub fn rows(
        &self,
        input: &InputRecord,
        configuration: &Configuration,
        positions: &[usize],
    ) -> Option<Vec<Row>> {
        let Results { inputs, configurations, rows, .. } = &self.0;
        let input =
            inputs.iter().position(|it| it.hash == input.hash && it.target == input.target)?;
        let configuration = configurations.iter().position(|it| it == configuration)?;
        let row = |&position| {
            let at = rows.binary_search_by_key(&(input, position, configuration), Row::key).ok()?;
            Some(Row { recorded: true, times: None, ..rows[at].clone() })
        };
        positions.iter().map(row).collect()
    }
}
