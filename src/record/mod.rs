//! Recording an unmodified MPI program through PMPI.
//!
//! The C library in `interposer/` is preloaded into every rank, and does as little as it can: it
//! copies each call's arguments to that rank's spool. Everything else happens here, after the run.

mod calls;
mod compile;
mod groups;
mod launcher;
mod line;
mod merge;
mod requests;
mod spool;
mod supervise;
#[cfg(test)]
mod tests;
mod translate;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub(crate) use compile::Program;
pub(crate) use launcher::Launcher;
pub(crate) use merge::{Summary, merge};
pub(crate) use supervise::supervise;
use tempfile::TempDir;

use crate::base::error::{Error, Result};

macro_rules! embedded {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("interposer/", $name)))),*] };
}

const INTERPOSER: Program = Program {
    name: "libmpisim-record.so",
    files: embedded!(
        "call.c" "call.h" "clock.c" "clock.h" "collectives.c" "communicators.c" "inline.h" "interpose.h"
        "large_counts.c" "library.c" "lifetime.c" "messages.c" "one_sided.c" "phrase.h" "polls.c" "probes.c"
        "requests.c" "spool.c" "spool.h" "types.c" "unmodelled.c"
    ),
    // `--as-needed` drops the wrapper's `-lmpi`, so that a process that is no rank does not load MPI.
    flags: &[
        "-std=gnu11",
        "-D_GNU_SOURCE",
        "-O2",
        "-fPIC",
        "-shared",
        "-fvisibility=hidden",
        "-Wl,--as-needed",
        "-ldl",
    ],
};

/// A new folder inside `parent`, which every node must see, by its absolute path. It goes when dropped.
pub(crate) fn shared_folder(parent: &Path) -> Result<TempDir> {
    std::path::absolute(parent)
        .and_then(|parent| tempfile::Builder::new().prefix("mpisim-spool-").tempdir_in(parent))
        .map_err(|cause| {
            Error::new(format!("cannot write in `{}`: {}", parent.display(), cause.kind()))
                .help("check that the folder exists and is writable")
        })
}

/// Runs the launch command with every rank spooling into `folder`, and gives its exit status.
pub(crate) fn launch(launcher: &Launcher, folder: &Path) -> Result<u8> {
    // LD_PRELOAD has no way to quote its separators. The temporary folder serves this node at least.
    let has_separator = folder.as_os_str().as_bytes().iter().any(|byte| b" :".contains(byte));
    let elsewhere = has_separator.then(|| shared_folder(&std::env::temp_dir())).transpose()?;
    let library = launcher.compile(&INTERPOSER, elsewhere.as_ref().map_or(folder, TempDir::path))?;
    supervise(&mut launcher.preloading(&library, ("MPISIM_SPOOL", folder.as_os_str())))
}

/// The spools in `folder`, in the order of their names.
fn spools(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listed.map_err(|cause| {
        Error::new(format!("cannot read `{}`: {cause}", folder.display())).help("name a folder of spools")
    })?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "spool"));
    paths.sort();
    Ok(paths)
}

/// Whether any rank got as far as recording into `folder`.
pub(crate) fn has_spools(folder: &Path) -> bool {
    spools(folder).is_ok_and(|paths| !paths.is_empty())
}

/// A command as a shell would take it.
pub(crate) fn quoted(command: &[OsString]) -> String {
    let words: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
    shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_default()
}
