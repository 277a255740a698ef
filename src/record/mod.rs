//! Runs programs under a real MPI: records an unmodified one through PMPI, or runs mpisim's benchmark. It needs the
//! feature `record`.
//!
//! ```no_run
//! use mpisim::Trace;
//! use mpisim::record::{Launcher, RecordOptions};
//!
//! let launcher = Launcher::identify(&["mpirun", "-np", "4", "./app"].map(Into::into), None)?;
//! let spools = launcher.record(&RecordOptions::new("app.jsonl"))?;
//! let status = spools.status();
//! println!("{}, with the exit status {status}", spools.save()?);
//! let trace = Trace::load("app.jsonl")?;
//! # Ok::<(), mpisim::Error>(())
//! ```
//!
//! A launch affects the whole process. It installs handlers, which stay, so that an interrupt ends the launcher and not
//! the caller. After an interrupt or a timeout it also ends every child that the process has gained meanwhile.
//!
//! A C library is preloaded into every rank, and does as little as it can: it copies each call's arguments to that
//! rank's spool. Everything else happens after the run.

mod absence;
mod arrays;
mod benchmark;
mod calls;
mod channels;
mod compile;
mod gaps;
mod groups;
mod launcher;
mod line;
mod merge;
mod preload;
mod requests;
mod sites;
mod spool;
mod spooled;
mod spools;
mod stops;
mod supervise;
#[cfg(test)]
mod tests;
mod translate;

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use benchmark::{Benchmark, Measurement};
use compile::Program;
pub use launcher::Launcher;
pub use merge::Summary;
pub(crate) use merge::merge;
use rustix::fs::{StatVfsMountFlags, statvfs};
pub use spools::{RecordOptions, Spools, recover};
use supervise::{Ending, supervise};
use tempfile::TempDir;

use crate::base::error::{Error, Result};

macro_rules! embedded {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("interposer/", $name)))),*] };
}

const INTERPOSER: Program = Program {
    name: "libmpisim-record.so",
    files: embedded!(
        "arrays.c" "binaries.c" "buffers.c" "call.c" "call.h" "clock.c" "clock.h" "clues.c" "collectives.c" "collectives.h"
        "communicators.c" "core_waits.c" "endings.c" "inline.h" "interpose.h" "large_counts.c" "library.c"
        "lifetime.c" "messages.c" "neighbours.c" "one_sided.c" "partitions.c" "phrase.h" "polls.c" "probes.c"
        "python.c" "requests.c" "sites.c" "sites.h" "spool.c" "spool.h" "stacks.c" "types.c" "unmodelled.c"
        "versions.h"
    ),
    // `--as-needed` drops the wrapper's `-lmpi`, so that a process that is no rank does not load MPI. The unwinder
    // is linked in, so that a program which brings its own `libgcc_s` does not get the system's.
    flags: &[
        "-std=gnu11",
        "-D_GNU_SOURCE",
        "-O2",
        "-fPIC",
        "-shared",
        "-fvisibility=hidden",
        "-Wl,--as-needed",
        "-static-libgcc",
        "-ldl",
        "-pthread",
    ],
};

/// The mode of the recorder's folders. Whoever could write in one could have code run in every rank.
const OWNER_ONLY: u32 = 0o700;

fn make_private(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(OWNER_ONLY))
}

fn unwritable(folder: &Path, cause: &io::Error) -> Error {
    Error::io(cause, format!("cannot write in `{}`: {}", folder.display(), cause.kind()))
        .help("check that the folder exists, is writable and has room")
}

/// A new private folder inside `parent`, which every node must see, by its absolute path. It goes when dropped.
fn shared_folder(parent: &Path) -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("mpisim-spool-").permissions(Permissions::from_mode(OWNER_ONLY));
    std::path::absolute(parent)
        .and_then(|parent| builder.tempdir_in(parent))
        .and_then(|folder| make_private(folder.path()).map(|()| folder))
        .map_err(|cause| unwritable(parent, &cause))
}

/// The folder that `output` will be written in. Other nodes are likelier to see it than the temporary one.
fn folder_beside(output: &Path) -> &Path {
    let is_device = output.metadata().is_ok_and(|found| !found.is_file());
    output.parent().filter(|folder| !is_device && !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// How a recorded launch ended.
#[derive(Debug)]
struct Launched {
    ending: Ending,
    /// Why no rank was recorded, if none was.
    absence: Option<Error>,
}

/// Runs the launch command, for at most `timeout`, with every rank spooling into `folder`.
fn launch(launcher: &Launcher, folder: &Path, timeout: Option<Duration>) -> Result<Launched> {
    // The temporary folder serves this node at least.
    let elsewhere = (!can_hold_library(folder)).then(|| shared_folder(&std::env::temp_dir())).transpose()?;
    let home = elsewhere.as_ref().map_or(folder, TempDir::path);
    if !can_hold_library(home) {
        return Err(Error::new(format!("no library can be preloaded from `{}`", folder.display()))
            .help("give --spool a folder with no space or colon in its path, on a file system without `noexec`"));
    }
    let library = launcher.compile(&INTERPOSER, home)?;
    let mut command = preload::preloading(launcher, &library, folder).map_err(|cause| unwritable(folder, &cause))?;
    let ending = supervise(&mut command, timeout)?;
    let has_rank = spools(folder)?.iter().any(|path| !matches!(spool::Spool::open(path), Ok(None)));
    Ok(Launched { ending, absence: (!has_rank).then(|| absence::explain(launcher, home, ending)) })
}

/// `LD_PRELOAD` has no way to quote its separators, and the loader refuses a file system that is mounted `noexec`.
fn can_hold_library(folder: &Path) -> bool {
    !folder.as_os_str().as_bytes().iter().any(|byte| b" :".contains(byte))
        && !statvfs(folder).is_ok_and(|system| system.f_flag.contains(StatVfsMountFlags::NOEXEC))
}

/// The spools in `folder`, in the order of their names.
fn spools(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listed.map_err(|cause| {
        Error::io(&cause, format!("cannot read `{}`: {cause}", folder.display())).help("name a folder of spools")
    })?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "spool"));
    paths.sort();
    Ok(paths)
}

/// A command as a shell would take it.
fn quoted(command: &[OsString]) -> String {
    let words: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
    shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_default()
}
