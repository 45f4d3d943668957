//! Building the plug-in, and tying it to this executable.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use ralab_llvm::{Native, sources};

const SOURCES: &[(&str, &str)] = &sources![
    "cpp":
    "plugin.cpp",
    "answer.h",
    "describe.h",
    "edit.h",
    "numbering.h",
    "order.h",
    "round.h",
    "server.h",
    "session.h",
    "undefined.h",
    "validate.h",
    "wire.h"
];

/// The path of a plug-in whose decisions this executable makes. It is built if need be.
///
/// One build serves every executable, since a crate with strategies of its own is a new one after
/// each change. Each gets a folder with two links: to that build, and to itself as `server`.
pub fn install() -> Result<PathBuf, String> {
    let built = Native { files: SOURCES, is_plugin: true }.build().map_err(|it| it.to_string())?;
    let server =
        std::env::current_exe().map_err(|it| format!("cannot find this executable: {it}"))?;
    let both = [&built, &server].map(|path| path.as_os_str().as_encoded_bytes()).join(&0);
    let folder = built.with_file_name("plugins").join(&blake3::hash(&both).to_hex()[..16]);
    let plugin = folder.join("ralab.so");
    std::fs::create_dir_all(&folder)
        .and_then(|()| link(&server, &folder.join("server")))
        .and_then(|()| link(&built, &plugin))
        .map_err(|cause| format!("{}: {cause}", folder.display()))?;
    Ok(plugin)
}

/// The folder's name says where its links lead, so one that another process has made is right.
#[cfg(unix)]
fn link(original: &Path, link: &Path) -> io::Result<()> {
    match std::os::unix::fs::symlink(original, link) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(()),
        outcome => outcome,
    }
}

#[cfg(not(unix))]
fn link(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::Error::new(ErrorKind::Unsupported, "the plug-in runs only on Linux"))
}
