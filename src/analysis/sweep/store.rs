//! Finished points on disk, from which a sweep resumes and shards are merged.
//!
//! A store is a folder. Each process adds a file of its own, so none needs a lock, even on a cluster's
//! file system, and none writes after a record that a kill has torn. A file is JSON lines: a header,
//! and then one record for each run.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::{Ending, Endings, Header, Results, RunId, Shard, Sweep};
use crate::base::error::{Error, Result};
use crate::base::files::{read_text, write_atomically};
use crate::base::limits::MAX_FILE_BYTES;
use crate::base::units::counted;

const PREFIX: &str = "points-";
const SUFFIX: &str = ".jsonl";
const MISSING_NAMED: usize = 10;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Record {
    /// `null` for the base. It may not be left out.
    #[serde(deserialize_with = "Option::deserialize")]
    point: Option<usize>,
    result: Ending,
}

/// A folder that keeps each point of a sweep as it finishes. Shards may share one, also at the same time.
///
/// ```
/// use mpisim::sweep::{Grid, Results, Shard, Store, Sweep};
/// use mpisim::{Simulation, Trace};
///
/// # let scratch = tempfile::tempdir().unwrap();
/// # let folder = scratch.path();
/// let trace = Trace::load("traces/pingpong.jsonl")?;
/// let sweep = Sweep::new(&Simulation::new(), &trace, Grid::parse(["latency=1x..8x:2x"])?)?;
/// for shard in [Shard::new(1, 2)?, Shard::new(2, 2)?] {
///     Store::open(folder, &sweep.clone().shard(shard))?.run()?;
/// }
/// assert_eq!(Results::merge([folder])?, sweep.run()?);
/// # Ok::<(), mpisim::Error>(())
/// ```
#[derive(Debug)]
pub struct Store<'s> {
    sweep: &'s Sweep<'s>,
    folder: PathBuf,
    stored: Stored,
}

impl<'s> Store<'s> {
    /// Makes the folder if there is none, and reads it. It must hold no other sweep.
    ///
    /// A program's points that ended with an error count as missing, since time or memory may suffice now.
    pub fn open(folder: impl AsRef<Path>, sweep: &'s Sweep<'s>) -> Result<Self> {
        let folder = folder.as_ref().to_owned();
        std::fs::create_dir_all(&folder).map_err(|cause| unusable(&folder, &cause))?;
        let stored = Stored { header: sweep.header(), origin: "this sweep".to_owned(), endings: Endings::new() };
        let mut store = Self { sweep, folder, stored };
        store.reload()?;
        if store.stored.header.is_of_program() {
            store.stored.endings.retain(|_, ending| ending.ran().is_some());
        }
        Ok(store)
    }

    /// Reads what other processes have added.
    pub fn reload(&mut self) -> Result<()> {
        files_in(&self.folder)?.iter().try_for_each(|file| self.stored.absorb(file, &read_text(file, MAX_FILE_BYTES)?))
    }

    /// Marks the folder as this sweep's before any point is in it, so that a process with other inputs is refused.
    pub fn reserve(&self) -> Result<()> {
        self.stored.writer(&self.folder).map(drop)
    }

    /// Whether it holds the run with nothing varied, which every shard needs.
    pub fn has_base(&self) -> bool {
        self.stored.endings.contains_key(&RunId::Base)
    }

    /// How many points of the grid it holds.
    pub fn points(&self) -> usize {
        self.stored.endings.len() - usize::from(self.has_base())
    }

    /// How many points of a shard it lacks.
    pub fn missing(&self, shard: Shard) -> usize {
        self.stored.missing(shard).iter().filter_map(|run| run.point()).count()
    }

    /// As [`Sweep::run`], but runs only what the store lacks, and adds each point to it at once.
    pub fn run(mut self) -> Result<Results> {
        self.add(&self.stored.missing(self.sweep.shard))?;
        self.results()
    }

    /// As [`run`](Self::run), for a shard whose results are only wanted as part of the whole. The base is left to the
    /// shard that has the first point.
    pub fn fill(&mut self) -> Result<()> {
        let has_first = self.sweep.grid.runs(self.sweep.shard).nth(1) == Some(RunId::Point(0));
        let mut missing = self.stored.missing(self.sweep.shard);
        missing.retain(|&run| has_first || run != RunId::Base);
        self.add(&missing)
    }

    fn add(&mut self, runs: &[RunId]) -> Result<()> {
        if !runs.is_empty() {
            let writer = self.stored.writer(&self.folder)?;
            self.stored.endings.extend(self.sweep.run_each(runs, &|run, ending| writer.add(run, ending))?);
        }
        Ok(())
    }

    /// The results of the sweep's shard, with nothing more run. It is an error if any is missing.
    pub fn results(self) -> Result<Results> {
        self.stored.into_results(self.sweep.shard)
    }
}

impl Results {
    /// Reads the folders of [stores](Store), or files from them, that together hold a whole sweep.
    pub fn merge(places: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let mut merged = None;
        places.into_iter().try_for_each(|place| merge_into(&mut merged, place.as_ref()))?;
        let nothing = || Error::new("there is no stored point to merge").help("give the folders that --store named");
        merged.ok_or_else(nothing)?.into_results(Shard::WHOLE)
    }
}

/// Adds a folder or a file. The first file's header says which sweep is being merged.
fn merge_into(merged: &mut Option<Stored>, place: &Path) -> Result<()> {
    for file in if place.is_dir() { files_in(place)? } else { vec![place.to_owned()] } {
        let text = read_text(&file, MAX_FILE_BYTES)?;
        let stored = match merged {
            Some(stored) => stored,
            None => {
                let (header, origin) = (header_of(&file, &text)?, format!("`{}`", file.display()));
                merged.insert(Stored { header, origin, endings: Endings::new() })
            }
        };
        stored.absorb(&file, &text)?;
    }
    Ok(())
}

/// The runs of one sweep that have been read.
#[derive(Debug)]
struct Stored {
    header: Header,
    /// What the header came from, for messages.
    origin: String,
    endings: Endings,
}

impl Stored {
    fn absorb(&mut self, file: &Path, text: &str) -> Result<()> {
        let differences = self.header.differences(&header_of(file, text)?);
        if !differences.is_empty() {
            let (file, what) = (file.display(), differences.join(" and another "));
            return Err(Error::new(format!("`{file}` is of another {what} than {}", self.origin))
                .help("only points of the same inputs go together; give each sweep a --store of its own"));
        }
        for line in lines(text).skip(1) {
            let refuse = |why: &str| {
                let error = Error::new(why).help("remove this line, and run the sweep again with the same --store");
                error.at_part(text, line.trim()).in_file(file)
            };
            let Record { point, result } = match serde_json::from_str(line) {
                Ok(record) => record,
                // A kill has torn the last record, whose point is then simply missing.
                Err(_) if !line.ends_with('\n') => break,
                Err(_) => return Err(refuse("this record is damaged")),
            };
            if point.is_some_and(|point| point >= self.header.grid.points()) {
                return Err(refuse("the grid has no such point"));
            }
            let run = point.map_or(RunId::Base, RunId::Point);
            let old = self.endings.get(&run);
            if !self.header.is_of_program() && old.is_some_and(|old| !old.agrees_with(&result)) {
                return Err(refuse("another record gives this point a different result"));
            } else if old.is_none_or(|old| result.outweighs(old)) {
                self.endings.insert(run, result);
            }
        }
        Ok(())
    }

    fn missing(&self, shard: Shard) -> Vec<RunId> {
        self.header.grid.runs(shard).filter(|run| !self.endings.contains_key(run)).collect()
    }

    /// The results of a shard, which must all be there.
    fn into_results(mut self, shard: Shard) -> Result<Results> {
        let (missing, grid) = (self.missing(shard), &self.header.grid);
        if !missing.is_empty() {
            let name = |run: &RunId| run.point().map_or("the base".to_owned(), |point| grid.describe(point));
            let mut names: Vec<String> = missing.iter().take(MISSING_NAMED).map(name).collect();
            names.extend((missing.len() > MISSING_NAMED).then(|| "...".to_owned()));
            return Err(Error::new(format!("the sweep lacks {}: {}", counted(missing.len(), "run"), names.join("; ")))
                .help("add the other shards, or run the sweep again with the same --store to fill it in"));
        }
        let endings = grid.runs(shard).filter_map(|run| self.endings.remove_entry(&run)).collect();
        Ok(self.header.into_results(endings))
    }

    /// Adds a file to the folder. Its header appears whole or not at all.
    fn writer(&self, folder: &Path) -> Result<Writer> {
        let create = || {
            let reserved = tempfile::Builder::new().prefix(".").rand_bytes(12).tempfile_in(folder)?;
            let unique = reserved.path().file_name().unwrap_or_default().to_string_lossy();
            let path = folder.join(format!("{PREFIX}{}{SUFFIX}", &unique[1..]));
            write_atomically(&path, |out| write_line(out, &self.header)).map_err(io::Error::other)?;
            Ok(Writer { file: Mutex::new(File::options().append(true).open(&path)?), path })
        };
        create().map_err(|cause: io::Error| cause.downcast().unwrap_or_else(|cause| unusable(folder, &cause)))
    }
}

struct Writer {
    file: Mutex<File>,
    path: PathBuf,
}

impl Writer {
    fn add(&self, run: RunId, ending: &Ending) -> Result<()> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let record = Record { point: run.point(), result: ending.clone() };
        write_line(&mut *file, &record).map_err(|cause| unusable(&self.path, &cause))
    }
}

/// In one write, so that a kill seldom tears it.
fn write_line(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    out.write_all((serde_json::to_string(value)? + "\n").as_bytes())
}

/// Those that are not blank, with their line ends.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive('\n').filter(|line| !line.trim().is_empty())
}

fn header_of(file: &Path, text: &str) -> Result<Header> {
    let line = lines(text).next().unwrap_or(text).trim();
    Header::parse(line).map_err(|error| error.at_part(text, line).in_file(file))
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let list = || folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>();
    let mut files = list().map_err(|cause| unusable(folder, &cause))?;
    let is_ours = |name: &str| name.starts_with(PREFIX) && name.trim_end_matches(".gz").ends_with(SUFFIX);
    files.retain(|file| file.file_name().is_some_and(|name| is_ours(&name.to_string_lossy())));
    files.sort();
    Ok(files)
}

fn unusable(path: &Path, cause: &io::Error) -> Error {
    Error::io(cause, format!("cannot store points in `{}`: {cause}", path.display()))
        .help("give --store a folder that is writable and has room")
}
