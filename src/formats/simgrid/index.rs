//! Tells an index from a trace, and finds the files that an index lists.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::base::error::{Error, Result};
use crate::base::ids::Rank;
use crate::base::limits::MAX_RANKS;
use crate::base::pieces::map_each;

/// Fewer files than this are found, and if they are small read, on one thread.
pub(super) const MANY_FILES: usize = 100;

/// A file, and the ranks that an index lists it for.
pub(super) struct Listed {
    pub(super) path: PathBuf,
    pub(super) ranks: Vec<Rank>,
}

/// The files that `text` lists, each once, or `None` if it holds actions itself.
pub(super) fn listed_files(text: &str, index: &Path) -> Result<Option<Vec<Listed>>> {
    /// Looking past the first line lets a stray title be reported as one, and not as a missing file.
    const LINES_TO_LOOK_AT: usize = 8;
    /// Files are looked for in parallel, but a long text that is no index must be refused early.
    const FILES_AT_ONCE: usize = 4096;
    if entries(text).take(LINES_TO_LOOK_AT).any(is_action) {
        return Ok(None);
    }
    if let Some(entry) = entries(text).nth(MAX_RANKS as usize) {
        let remedy = format!("a simulation has at most {MAX_RANKS} ranks");
        return Err(Error::new("the index lists too many files").at_part(text, entry).help(remedy));
    }
    let mut paths = Vec::new();
    for batch in entries(text).collect::<Vec<_>>().chunks(FILES_AT_ONCE) {
        let found = map_each(batch, batch.len() >= MANY_FILES, |(_, entry)| locate(entry, index));
        for (entry, path) in batch.iter().zip(found) {
            paths.push(path.ok_or_else(|| not_found(entry, paths.is_empty()).at_part(text, entry))?);
        }
    }
    if paths.is_empty() {
        return Err(Error::new("the trace is empty").help("check that what wrote it ran to its end"));
    }
    Ok(Some(grouped(&paths)))
}

fn grouped(paths: &[PathBuf]) -> Vec<Listed> {
    let (mut files, mut places) = (Vec::new(), FxHashMap::default());
    for (rank, path) in (0..).zip(paths) {
        let place = *places.entry(path).or_insert_with(|| {
            files.push(Listed { path: path.clone(), ranks: Vec::new() });
            files.len() - 1
        });
        files[place].ranks.push(rank);
    }
    files
}

/// The lines that are neither blank nor comments.
fn entries(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn is_action(line: &str) -> bool {
    let mut fields = line.split_ascii_whitespace();
    fields.next().is_some_and(|rank| rank.parse::<f64>().is_ok())
        && fields.next().is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_'))
}

/// SimGrid writes paths from the folder where it ran, and puts the files in a folder beside the index.
fn locate(entry: &str, index: &Path) -> Option<PathBuf> {
    let folder = index.parent().unwrap_or(Path::new(""));
    let find = |entry: &str| {
        let path = Path::new(entry);
        let beside = || Some(folder.join(path.parent()?.file_name()?).join(path.file_name()?));
        let existing = |path: PathBuf| {
            let compressed = || Some(path.with_added_extension("gz")).filter(|path| path.exists());
            if path.exists() { Some(path) } else { compressed() }
        };
        existing(folder.join(path)).or_else(|| existing(beside()?)).or_else(|| existing(path.to_owned()))
    };
    find(entry).or_else(|| find(entry.split_once('#')?.0.trim_end()))
}

fn not_found(entry: &str, is_first: bool) -> Error {
    let could_be_path =
        entry.len() < 4096 && !entry.contains(|letter: char| letter.is_control() || letter == '\u{fffd}');
    if !is_first || could_be_path && entry.contains(['/', '.']) && !entry.contains([' ', '=', '[']) {
        Error::new("the index lists a file that does not exist")
            .help("keep the index and its files together: paths count from the index's folder")
    } else {
        Error::new("this is not a trace: its first line is neither an action nor the path of a file").help(
            "give an mpisim trace, a SimGrid trace (`0 init`) or its index, a GOAL schedule as text (`num_ranks 2`), \
             or an OTF2 anchor file",
        )
    }
}
