//! Source code from a pinned crate, fetched by cargo.

use std::fs;
use std::path::PathBuf;

use serde::Deserialize;

use crate::cache;
use crate::error::{About, LlvmError, Result};
use crate::tools;

/// One release of a crate.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Package {
    pub name: String,
    version: String,
    /// The SHA-256 of its archive, as in `Cargo.lock`.
    pub checksum: String,
    /// The folder in it that has the sources.
    #[serde(default)]
    folder: PathBuf,
}

/// The part of `cargo metadata` that we read.
#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Unpacked>,
}

#[derive(Deserialize)]
struct Unpacked {
    name: String,
    manifest_path: PathBuf,
}

/// The part of `Cargo.lock` that we read.
#[derive(Deserialize)]
struct Lock {
    package: Vec<Locked>,
}

#[derive(Deserialize)]
struct Locked {
    name: String,
    checksum: Option<String>,
}

impl Package {
    /// Whether the name and version are safe to put in a path and a cargo manifest.
    pub fn is_well_named(&self) -> bool {
        let is_plain = |text: &str| {
            text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c))
        };
        is_plain(&self.name) && is_plain(&self.version)
    }

    /// The folder of its sources. The first call downloads it; nothing in it is built or run.
    pub fn fetch(&self) -> Result<PathBuf> {
        let Package { name, version, .. } = self;
        let project = cache::folder()?.join("packages").join(format!("{name}-{version}"));
        fs::create_dir_all(&project).about(&project)?;
        let manifest = cache::entry_at(project.join("Cargo.toml"), || {
            Ok(format!(
                "[workspace]\n[package]\nname = \"ralab-fetch\"\nedition = \"2021\"\n\
                 [lib]\npath = \"none.rs\"\n\
                 [dependencies]\n\"{name}\" = {{ version = \"={version}\", default-features = false }}\n"
            )
            .into())
        })?;
        let mut cargo = tools::other("cargo", "rustup")?.command();
        cargo.args(["metadata", "--quiet", "--format-version=1", "--manifest-path"]).arg(&manifest);
        let metadata: Metadata =
            serde_json::from_slice(&tools::run(&mut cargo, b"")?).about(&manifest)?;

        let path = project.join("Cargo.lock");
        let lock: Lock = toml::from_str(&fs::read_to_string(&path).about(&path)?).about(&path)?;
        let checksum =
            lock.package.into_iter().find(|it| it.name == *name).and_then(|it| it.checksum);
        match metadata.packages.iter().find(|it| it.name == *name) {
            Some(unpacked) if checksum.as_ref() == Some(&self.checksum) => {
                Ok(unpacked.manifest_path.with_file_name("").join(&self.folder))
            }
            _ => Err(LlvmError::Input(format!(
                "{name} {version} has the checksum {}, and the manifest expects {}",
                checksum.as_deref().unwrap_or("none"),
                self.checksum
            ))),
        }
    }
}
