//! Naming files, reading text files and writing outputs atomically.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::NamedTempFile;

use super::error::{Error, Result};
use super::stream::Stream;

/// A path without its folder. It may be of another computer, or have a line after it.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// The text of `path`, or of standard input for `-`: decompressed, without a byte-order mark, and below `limit` bytes.
pub(crate) fn read_text(path: &Path, limit: u64) -> Result<String> {
    Stream::open(path, limit)?.into_text(limit)
}

/// Writes `path` whole or not at all, through gzip if its name ends in `.gz`. Every `save` of this crate uses it.
///
/// A device or a pipe is written to, and not replaced. If `fill` fails with an [`Error`] that it has converted to an
/// `io::Error`, as `?` does, that is the error which comes back.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("outcome.json");
/// let outcome = mpisim::Simulation::new().run(&mpisim::Trace::load("traces/halo.jsonl")?)?;
/// mpisim::write_atomically(&path, |out| Ok(serde_json::to_writer(out, &outcome)?))?;
/// # Ok::<(), mpisim::Error>(())
/// ```
pub fn write_atomically<T>(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<T>) -> Result<T> {
    let mut value = None;
    replace(path, Box::new(|out| fill(out).map(|filled| value = Some(filled))))?;
    Ok(value.expect("a write that succeeds has called `fill`"))
}

type Fill<'f> = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + 'f>;

/// The work of `write_atomically`. It is not generic, so that it is compiled once and not for each caller.
fn replace(path: &Path, fill: Fill<'_>) -> Result<()> {
    let through = |file: &File| {
        if path.extension().is_some_and(|extension| extension == "gz") {
            let mut out = BufWriter::new(GzEncoder::new(file, Compression::fast()));
            fill(&mut out)?;
            out.into_inner()?.finish().map(drop)
        } else {
            let mut out = BufWriter::with_capacity(1 << 16, file);
            fill(&mut out)?;
            out.flush()
        }
    };
    let write = || {
        // A device or a pipe, such as /dev/stdout, must be written to and not replaced.
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return through(&File::create(path)?);
        }
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty());
        with_draft(folder.unwrap_or(Path::new(".")), |draft| {
            if let Ok(old) = target.metadata() {
                draft.as_file().set_permissions(old.permissions())?;
            }
            through(draft.as_file())?;
            // A network file system tells of a full disk only now.
            draft.as_file().sync_data()?;
            draft.persist(&target)?;
            Ok(())
        })
    };
    write().map_err(|cause: io::Error| {
        cause.downcast::<Error>().unwrap_or_else(|cause| {
            Error::io(&cause, format!("cannot write `{}`: {cause}", path.display()))
                .help("check that its folder exists, is writable and has room")
        })
    })
}

/// The files that are being written, under the names that they have until they are whole.
fn drafts() -> MutexGuard<'static, Vec<PathBuf>> {
    static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn with_draft(folder: &Path, finish: impl FnOnce(NamedTempFile) -> io::Result<()>) -> io::Result<()> {
    let mut listed = drafts();
    let draft = tempfile::Builder::new().prefix(".mpisim-").make_in(folder, |draft| File::create_new(draft))?;
    let path = draft.path().to_owned();
    listed.push(path.clone());
    drop(listed);
    let finished = finish(draft);
    drafts().retain(|draft| *draft != path);
    finished
}

/// Removes every unfinished output, and lets none begin until `end` has ended the process.
#[cfg(feature = "signals")]
pub(super) fn abandon_drafts(end: impl FnOnce()) {
    let listed = drafts();
    for draft in listed.iter() {
        // It may have been finished just now.
        let _ = std::fs::remove_file(draft);
    }
    end();
}

/// Fuzzed files name other files, and must not get to read just any.
#[cfg(all(feature = "cli", any(test, feature = "internals")))]
pub(crate) mod confinement {
    use std::cell::RefCell;
    use std::io;
    use std::path::{Path, PathBuf};

    thread_local!(static FOLDER: RefCell<Option<PathBuf>> = const { RefCell::new(None) });

    /// From now on this thread reads only within `folder`, a canonical path.
    pub(crate) fn confine(folder: PathBuf) {
        FOLDER.set(Some(folder));
    }

    pub(crate) fn permit(path: &Path) -> io::Result<()> {
        let holds = |folder: &PathBuf| path.canonicalize().is_ok_and(|path| path.starts_with(folder));
        match FOLDER.with_borrow(|confined| confined.as_ref().is_none_or(holds)) {
            true => Ok(()),
            false => Err(io::ErrorKind::PermissionDenied.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::stream::GZIP_MAGIC;

    #[test]
    fn gzip_and_a_byte_order_mark_come_back_as_plain_text() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.txt.gz");
        write_atomically(&path, |out| out.write_all("\u{feff}0 init".as_bytes())).unwrap();
        assert!(std::fs::read(&path).unwrap().starts_with(&GZIP_MAGIC));
        assert_eq!(read_text(&path, 100).unwrap(), "0 init");
    }

    #[test]
    fn a_failed_write_keeps_the_old_file_and_leaves_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.txt");
        std::fs::write(&path, "old").unwrap();
        let failed = write_atomically(&path, |out| {
            out.write_all(b"new")?;
            Err::<(), _>(io::ErrorKind::StorageFull.into())
        });
        assert!(failed.is_err());
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
