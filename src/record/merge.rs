//! Merges the ranks' spools into one native trace.
//!
//! Each spool is streamed twice. The first pass learns what the header must say, and what each
//! wildcard came to; the second writes. Where the wildcards are too many to remember for all ranks at once, the first
//! pass over a spool is repeated just before its second.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::groups::{Catalogue, Name};
use super::line::Lines;
use super::sites::Sites;
use super::spool::{Cause, Header, Spool, unreadable};
use super::stops::{self, Reached};
use super::supervise::Ending;
use super::translate::{Answer, Translator};
use crate::base::error::{Error, Result};
use crate::base::files::write_atomically;
use crate::base::limits::MAX_COMMS;
use crate::base::units::{NS_PER_SECOND, counted, show_time};
use crate::formats::native::Encoding;
use crate::symbols::RawFrame;
use crate::trace::{CallStack, RankStop};

/// How many wildcards' and cancels' results are kept from the first pass, of all ranks together.
const MOST_ANSWERS: usize = 1 << 20;

/// The launch that filled the spools.
#[derive(Clone, Copy)]
pub(crate) struct Launch<'a> {
    pub(crate) about: &'a str,
    pub(crate) ending: Ending,
}

/// What went into a trace. It displays as one line, without the notes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The number of ranks.
    pub ranks: u32,
    /// The operations of all ranks.
    pub operations: u64,
    /// The longest time, in nanoseconds, from a rank's `MPI_Init` to its last call.
    pub(crate) measured: u64,
    /// What the trace lacks.
    pub notes: Vec<String>,
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (operations, ranks) = (counted(self.operations, "operation"), counted(self.ranks, "rank"));
        write!(out, "recorded {operations} of {ranks} over {}", show_time(self.measured as f64))
    }
}

#[derive(Serialize)]
struct TraceHeader<'a> {
    mpisim_trace: u32,
    ranks: u32,
    operations: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    about: Option<&'a str>,
    measured: f64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    nodes: Vec<&'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    comms: BTreeMap<Name, &'a [u32]>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    windows: &'a BTreeMap<Name, Name>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    unmodelled: &'a BTreeMap<String, u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unfinished: Vec<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    stuck: Vec<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    stops: Vec<RankStop>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stopped_by: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sites: Vec<CallStack>,
}

/// One rank's spool, and what the first pass found in it.
struct Survey {
    path: PathBuf,
    header: Header,
    /// A rank that outlived its launcher may still be adding more.
    records: u64,
    answers: Vec<Answer>,
    /// They were dropped to save memory.
    lacks_answers: bool,
    reached: Reached,
    operations: u64,
    /// In nanoseconds, as is the part of it in which the rank had no core.
    elapsed: u64,
    without_core: u64,
    unmodelled: Vec<(String, u64)>,
    /// The frames of each of the spool's sites that a line has.
    stacks: Vec<Option<Vec<RawFrame>>>,
    /// Their numbers among those of all ranks.
    sites: Vec<Option<u32>>,
}

/// Writes the trace of the spools in `folder` to `output`.
pub(crate) fn merge(folder: &Path, launch: Option<Launch>, output: &Path) -> Result<Summary> {
    let mut surveys = find_ranks(folder)?;
    let ranks = surveys[0].header.ranks;
    let mut catalogue = Catalogue::default();
    let mut unmodelled = BTreeMap::new();
    let (mut answers, mut sites) = (0, Sites::new());
    for survey in &mut surveys {
        survey.pass(&mut catalogue, None).map_err(|cause| unreadable(&survey.path, &cause))?;
        survey.sites = sites.add(std::mem::take(&mut survey.stacks));
        answers += survey.answers.len();
        if answers > MOST_ANSWERS && !survey.answers.is_empty() {
            (survey.answers, survey.lacks_answers) = (Vec::new(), true);
        }
        for (call, count) in survey.unmodelled.drain(..) {
            *unmodelled.entry(call).or_default() += count;
        }
    }
    let sites_note = sites.note();
    let sites = sites.sort(surveys.iter_mut().flat_map(|survey| &mut survey.sites));
    if catalogue.comms().len() >= MAX_COMMS {
        catalogue.reuse_names();
    }
    if launch.is_some_and(|launch| !matches!(launch.ending, Ending::Exit(_))) {
        mark_hang_in_finalize(&mut surveys);
    }
    let mut by_rank = vec![None; ranks as usize];
    for survey in &surveys {
        by_rank[survey.header.rank as usize] = Some(survey);
    }
    let measured = surveys.iter().map(|survey| survey.elapsed).max().unwrap_or(0);
    let is_finished = |rank: u32| by_rank[rank as usize].is_some_and(|survey| survey.reached == Reached::Finalize);
    let header = TraceHeader {
        mpisim_trace: 1,
        ranks,
        operations: surveys.iter().map(|survey| survey.operations).sum(),
        about: launch.map(|launch| launch.about),
        measured: measured as f64 / NS_PER_SECOND,
        nodes: by_rank.iter().map(|&survey| Some(&*survey?.header.node)).collect::<Option<_>>().unwrap_or_default(),
        comms: catalogue.comms(),
        windows: &catalogue.windows,
        unmodelled: &unmodelled,
        unfinished: (0..ranks).filter(|&rank| !is_finished(rank)).collect(),
        stuck: surveys.iter().filter(|survey| survey.is_stuck()).map(|survey| survey.header.rank).collect(),
        stops: surveys.iter().filter_map(|survey| stops::stop(&survey.header, &survey.reached)).collect(),
        stopped_by: launch.filter(|_| !(0..ranks).all(is_finished)).and_then(|launch| launch.ending.cause()),
        sites,
    };
    let stopped_by = header.stopped_by.as_ref().map(|cause| format!("the run ended with {cause}"));
    let too_many = (header.comms.len().max(header.windows.len()) >= MAX_COMMS).then(|| {
        format!("the run has {MAX_COMMS} or more communicators or windows, too many to replay; record a shorter one")
    });
    let header = serde_json::to_string(&header).expect("names and numbers are valid JSON");
    let stop_notes = stops::notes(by_rank.iter().map(|survey| survey.map(|survey| (&survey.header, &survey.reached))));
    let first_notes = [unmodelled_note(&unmodelled), core_note(&surveys), sites_note, stopped_by];
    let notes = first_notes.into_iter().flatten().chain(stop_notes).chain(too_many).collect();
    write_atomically(output, |out| {
        Encoding::named_by(output).write_text(&header, out, &mut |out| {
            surveys.iter_mut().try_for_each(|survey| survey.write(&mut catalogue, out))
        })
    })?;
    Ok(Summary { ranks, operations: surveys.iter().map(|survey| survey.operations).sum(), measured, notes })
}

/// For a run that had to be ended. A rank in `MPI_Finalize` is usually waiting for one that has not got there, and its
/// own recording is whole. But if all have got there, that call is where the run hung.
fn mark_hang_in_finalize(surveys: &mut [Survey]) {
    let finished = surveys.iter().filter(|survey| survey.reached == Reached::Finalize).count();
    if finished == surveys[0].header.ranks as usize {
        for survey in surveys.iter_mut().filter(|survey| !survey.header.is_finalized) {
            survey.reached = Reached::Within { call: "MPI_Finalize".into(), is_last_line: false };
        }
    }
}

/// The spools of one job, in the order of their ranks. There is at least one.
fn find_ranks(folder: &Path) -> Result<Vec<Survey>> {
    let mut surveys = Vec::new();
    for path in super::spools(folder)? {
        if let Some(Spool { header, .. }) = Spool::open(&path)? {
            surveys.push(Survey::new(path, header));
        }
    }
    surveys.sort_by_key(|survey| survey.header.rank);
    if surveys.is_empty() {
        return Err(Error::new(format!("`{}` holds no rank's spool", folder.display()))
            .help("name the mpisim-spool-* folder that a recording left behind"));
    }
    let differ = |one: &Header, next: &Header| one.rank == next.rank || one.ranks != next.ranks;
    if surveys.windows(2).any(|pair| differ(&pair[0].header, &pair[1].header)) {
        return Err(Error::new("the command started more than one MPI job, and a trace holds one").help(
            "record one launch at a time; if there was only one, the launcher is not that of the program's MPI",
        ));
    }
    Ok(surveys)
}

impl Survey {
    fn new(path: PathBuf, header: Header) -> Self {
        let (answers, lacks_answers, operations, elapsed, without_core, unmodelled, stacks, sites) = Default::default();
        let (records, reached) = (u64::MAX, Reached::Outside);
        Self {
            path,
            header,
            records,
            answers,
            lacks_answers,
            reached,
            operations,
            elapsed,
            without_core,
            unmodelled,
            stacks,
            sites,
        }
    }

    /// Whether the rank never returned from its last line.
    fn is_stuck(&self) -> bool {
        !self.header.cause.as_ref().is_some_and(Cause::is_the_recorders)
            && matches!(self.reached, Reached::Within { is_last_line: true, .. })
    }

    fn write(&mut self, catalogue: &mut Catalogue, out: &mut dyn Write) -> io::Result<()> {
        if self.lacks_answers {
            self.pass(catalogue, None)?;
        }
        self.pass(catalogue, Some(out))?;
        (self.answers, self.stacks) = Default::default();
        Ok(())
    }

    fn pass(&mut self, catalogue: &mut Catalogue, mut out: Option<&mut dyn Write>) -> io::Result<()> {
        let mut spool = Spool::open(&self.path).map_err(io::Error::other)?.ok_or(io::ErrorKind::UnexpectedEof)?;
        let lines = Lines::new(self.header.rank, out.is_some(), self.sites.clone());
        let mut translator = Translator::new(&self.header, catalogue, &mut self.answers, lines);
        let mut write = |lines: &mut Lines| match (&mut out, &mut lines.text) {
            (Some(out), Some(text)) => out.write_all(text).map(|()| text.clear()),
            _ => Ok(()),
        };
        let (mut records, mut latest) = (0, None);
        while records < self.records
            && let Some(record) = spool.next()?
        {
            records += 1;
            latest.replace(record).into_iter().for_each(|earlier| translator.take(earlier));
            write(&mut translator.lines)?;
        }
        translator.finish(latest, &self.header, spool.open_poll().map(|call| call.name.clone()));
        write(&mut translator.lines)?;
        self.unmodelled = translator.unmodelled.iter().map(|(call, &count)| (call.to_string(), count)).collect();
        (self.elapsed, self.without_core) = (spool.elapsed(), spool.without_core());
        let is_used = |site| translator.lines.used_sites.contains(&site);
        self.stacks =
            spool.sites.into_iter().enumerate().map(|(site, frames)| is_used(site).then_some(frames)).collect();
        (self.records, self.operations, self.reached) = (records, translator.lines.count, translator.reached);
        Ok(())
    }
}

fn unmodelled_note(unmodelled: &BTreeMap<String, u64>) -> Option<String> {
    let calls: Vec<String> = unmodelled.iter().map(|(call, count)| format!("{call} ({count})")).collect();
    (!calls.is_empty()).then(|| format!("not modelled, and kept as compute time: {}", calls.join(", ")))
}

/// Says why `measured` is far above what a replay will give, or that compute time may be.
fn core_note(surveys: &[Survey]) -> Option<String> {
    const NOTABLE_SHARE: f64 = 0.1;
    if surveys.iter().any(|survey| !survey.header.knows_core_waits) {
        let note = "the kernel does not tell how long a rank waited for a core, so any such time is kept as compute; \
                    record with a core for each rank";
        return Some(note.into());
    }
    let total = |time: fn(&Survey) -> u64| surveys.iter().map(|survey| time(survey) as f64).sum::<f64>();
    let share = total(|survey| survey.without_core) / total(|survey| survey.elapsed);
    (share >= NOTABLE_SHARE).then(|| {
        format!(
            "the ranks waited for a core for {:.0}% of their time, which is in the measured time but not in compute",
            100.0 * share
        )
    })
}
