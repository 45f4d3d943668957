//! The targets that ship with ralab. Each is decoded on first use.

use std::io::Read;
use std::sync::OnceLock;

use crate::{Target, TargetError};

struct Builtin {
    name: &'static str,
    /// The first fields of the triples that select it.
    architectures: &'static [&'static str],
    source: Source,
    loaded: OnceLock<Result<&'static Target, String>>,
}

/// Gives the tables of a named target as JSON, or `None` if the built-in ones hold.
type Tables = fn(&str) -> Result<Option<Vec<u8>>, String>;

static OTHER_TABLES: OnceLock<Tables> = OnceLock::new();

enum Source {
    /// Compressed JSON from `scripts/extract-targets.sh`.
    Extracted(&'static [u8]),
    /// A target file written by hand.
    Written(&'static str),
}

macro_rules! extracted {
    ($name:literal, $architectures:expr) => {
        Builtin {
            name: $name,
            architectures: &$architectures,
            source: Source::Extracted(include_bytes!(concat!("../data/", $name, ".json.zst"))),
            loaded: OnceLock::new(),
        }
    };
}

static BUILTINS: [Builtin; 9] = [
    extracted!("x86-64", ["x86_64", "amd64"]),
    extracted!("aarch64", ["aarch64", "arm64"]),
    extracted!("riscv64", ["riscv64"]),
    extracted!("armv7", ["armv7", "armv7a", "armv7l", "arm"]),
    extracted!("r600", ["r600"]),
    extracted!("amdgcn", ["amdgcn"]),
    extracted!("nvptx", ["nvptx64", "nvptx"]),
    Builtin {
        name: "r600-2012",
        architectures: &[],
        source: Source::Written(include_str!("../data/r600-2012.toml")),
        loaded: OnceLock::new(),
    },
    Builtin {
        name: "gen",
        architectures: &[],
        source: Source::Written(include_str!("../data/gen.toml")),
        loaded: OnceLock::new(),
    },
];

/// Systems that reserve or save other registers than the ones our data was taken on.
const FOREIGN_SYSTEMS: [&str; 10] =
    ["windows", "apple", "darwin", "macos", "ios", "uefi", "android", "fuchsia", "ohos", "gnux32"];

impl Target {
    /// The names of the built-in targets.
    pub fn builtin_names() -> impl Iterator<Item = &'static str> {
        BUILTINS.iter().map(|builtin| builtin.name)
    }

    /// The built-in target with this name, or for this triple.
    pub fn builtin(name_or_triple: &str) -> Result<&'static Target, TargetError> {
        let refuse = |cause| Err(TargetError { line: None, cause });
        let mut fields = name_or_triple.split('-');
        let architecture = fields.next().unwrap_or_default();
        let found = (BUILTINS.iter().find(|it| it.name == name_or_triple))
            .or_else(|| BUILTINS.iter().find(|it| it.architectures.contains(&architecture)));
        let Some(builtin) = found else {
            let names = Target::builtin_names().collect::<Vec<_>>().join(", ");
            return refuse(format!(
                "unknown target `{name_or_triple}`; give --target one of {names}, or a target file"
            ));
        };
        if fields.any(|field| FOREIGN_SYSTEMS.iter().any(|system| field.starts_with(system))) {
            return refuse(format!(
                "`{name_or_triple}` has other register conventions than the built-in {}; \
                 compile for Linux, or give --target a target file",
                builtin.name
            ));
        }
        match builtin.loaded.get_or_init(|| builtin.load().map_err(|cause| cause.to_string())) {
            Ok(target) => Ok(target),
            Err(cause) => refuse(format!("cannot describe {}: {cause}", builtin.name)),
        }
    }

    /// Sets who is asked first for the targets that come from LLVM. Only the first call counts.
    #[doc(hidden)]
    pub fn take_tables_from(tables: Tables) {
        OTHER_TABLES.get_or_init(|| tables);
    }
}

impl Builtin {
    fn load(&self) -> Result<&'static Target, Box<dyn std::error::Error>> {
        match self.source {
            Source::Written(text) => Ok(Target::from_toml(text)?),
            Source::Extracted(compressed) => {
                if let Some(json) =
                    OTHER_TABLES.get().map_or(Ok(None), |tables| tables(self.name))?
                {
                    return Ok(Target::from_json(&json)?);
                }
                let mut json = Vec::new();
                ruzstd::decoding::StreamingDecoder::new(compressed)?.read_to_end(&mut json)?;
                Ok(Target::from_json(&json)?)
            }
        }
    }
}
