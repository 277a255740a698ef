//! Reads a native trace that is whole in memory, in two parallel passes: pieces of the text become operations, and
//! then each rank's operations are brought together and given slots.

use std::path::Path;

use rayon::prelude::*;

use super::cluster::Seat;
use super::header::Header;
use super::json;
use super::line_error::{Checked, LineError, refuse};
use super::names::Names;
use super::piece::{self, Piece, Resolved, Run};
use super::slots::Slots;
use crate::base::error::{Error, Result};
use crate::base::ids::{OpId, Rank};
use crate::base::limits::MAX_LIST_ENTRIES;
use crate::base::units::counted;
use crate::trace::{Block, Extent, Format, Job, KnownSite, Op, Recorded, Recording, Requests, SharedLists, Trace};

/// The work of one task in the second pass. It is fixed, so that no result depends on the thread count.
const BLOCK_OPS: usize = 1 << 15;

/// Reads `text`, the contents of `file`.
pub(crate) fn read(text: &str, file: &Path) -> Result<Trace> {
    read_job(text, file, None).map(|(trace, _)| trace)
}

/// As `read`, at a seat in a workload. It also gives how many of the last communicators are remote groups.
pub(crate) fn read_job(text: &str, file: &Path, seat: Option<Seat>) -> Result<(Trace, usize)> {
    let (line, number) = header_line(text, file)?;
    let body = &text[line.as_ptr().addr() - text.as_ptr().addr() + line.len()..];
    let locate = |mistake: Box<LineError>| mistake.locate(text).in_file(file);
    let mut declared = declared(line, file, number, seat).map_err(|mistake| locate(mistake.on_line(number)))?;
    fill(&mut declared.trace, declared.intercomms, seat, body, number, file).map_err(locate)?;
    declared.check_length(declared.trace.operations()).map_err(|error| error.in_file(file))?;
    conclude(&mut declared.trace);
    Ok((declared.trace, declared.intercomms))
}

/// The number of ranks and the jobs that the header declares.
pub(crate) fn outline(text: &str, file: &Path) -> Result<(u32, Vec<Job>)> {
    let (line, number) = header_line(text, file)?;
    let outline = Header::parse(line).and_then(|header| Ok((header.ranks, header.jobs(file, number)?)));
    outline.map_err(|mistake| mistake.on_line(number).locate(text).in_file(file))
}

pub(super) fn header_line<'t>(text: &'t str, file: &Path) -> Result<(&'t str, u32)> {
    text.split_inclusive('\n').zip(1..).find(|(line, _)| !json::is_blank(line)).ok_or_else(|| {
        Error::new("this trace has no header").help(r#"start it with {"mpisim_trace":1,"ranks":2}"#).in_file(file)
    })
}

/// What a header says.
pub(super) struct Declared {
    /// It has no operations yet.
    pub(super) trace: Trace,
    /// How many of its last communicators are remote groups.
    pub(super) intercomms: usize,
    pub(super) operations: Option<u64>,
}

impl Declared {
    /// Refuses a text that has ended too soon. More operations than promised have been added on purpose.
    pub(super) fn check_length(&self, found: u64) -> Result<()> {
        let Some(promised) = self.operations.filter(|&promised| found < promised) else { return Ok(()) };
        let promised = counted(promised, "operation");
        Err(Error::new(format!("this trace is cut off: its header promises {promised}, and it has {found}"))
            .help("copy it again; if you took lines out on purpose, remove `operations` from the header"))
    }
}

pub(super) fn declared(line: &str, file: &Path, number: u32, seat: Option<Seat>) -> Checked<Declared> {
    let header = Header::parse(line)?;
    let (mut comms, recording) = (header.communicators()?, header.recording()?);
    let (windows, jobs) = (header.windows(&comms)?, header.jobs(file, number)?);
    comms.extend(header.remote_groups(seat)?);
    let empty = Trace::new(Format::Native, Vec::new(), vec![Extent::default(); header.ranks as usize]);
    let (about, has_inexact_sizes, notes) = (header.about, header.inexact_sizes, notes(&recording));
    let sites = header.sites.into_iter().map(KnownSite::from).collect();
    let trace = Trace { comms, windows, jobs, sites, about, has_inexact_sizes, notes, recording, ..empty };
    Ok(Declared { trace, intercomms: header.intercomms.len(), operations: header.operations })
}

fn notes(recording: &Recording) -> Vec<String> {
    let mut notes = Vec::new();
    if !recording.unmodelled.is_empty() {
        let calls: Vec<_> = recording.unmodelled.iter().map(|(call, count)| format!("{call} ({count})")).collect();
        notes.push(format!("the program made calls that the trace does not hold: {}", calls.join(", ")));
    }
    if let Some(first) = recording.unfinished.first() {
        let ranks = counted(recording.unfinished.len(), "rank");
        notes.push(format!("the recording of {ranks} stops before MPI_Finalize; the first is rank {first}"));
    }
    notes
}

fn fill(
    trace: &mut Trace,
    intercomms: usize,
    seat: Option<Seat>,
    body: &str,
    header_line: u32,
    file: &Path,
) -> Checked<()> {
    let names = Names::new(trace, intercomms, seat);
    let (mut pieces, bad_line) = piece::parse(body, header_line, &names);
    let runs = runs_by_rank(&mut pieces);
    let gathered: Vec<Gathered> = batches(&runs).into_par_iter().map(|runs| gather(runs, &pieces, &names)).collect();
    let mut mistakes = Vec::from_iter(bad_line);
    let mut results = Vec::new();
    for Gathered { block, extents, results: found, polls, mistake, .. } in gathered {
        for (rank, extent) in extents {
            trace.extents[rank.index()] = Extent { block: trace.blocks.len() as u32, ..extent };
        }
        trace.blocks.push(Block { file: file.to_owned(), ..block });
        results.extend(found);
        trace.recording.polls.extend(polls);
        mistakes.extend(mistake);
    }
    trace.recording.results = results.into_iter().collect();
    mistakes.into_iter().min_by_key(|mistake| mistake.line).map_or(Ok(()), Err)
}

/// Notes what shows only once a trace has its operations.
pub(super) fn conclude(trace: &mut Trace) {
    trace.note_if_recorded();
    let (last, Recording { measured, unfinished, .. }) = (Rank::new(trace.ranks() - 1), &trace.recording);
    if measured.is_some() && trace.length(last) == 0 && !unfinished.contains(&last) {
        trace.notes.push(format!("the last rank of the recording, {last}, has no lines; the file may be cut off"));
    }
}

fn runs_by_rank(pieces: &mut [Piece]) -> Vec<Run> {
    let mut runs = Vec::with_capacity(pieces.iter().map(|piece| piece.runs.len()).sum());
    for (each, piece) in pieces.iter_mut().zip(0..) {
        runs.extend(std::mem::take(&mut each.runs).into_iter().map(|run| Run { piece, ..run }));
    }
    // Most files are in rank order already, and a stable sort would still allocate a copy.
    if !runs.is_sorted_by_key(|run| run.rank) {
        runs.par_sort_by_key(|run| run.rank);
    }
    runs
}

fn operations(runs: &[Run]) -> usize {
    runs.iter().map(|run| run.len as usize).sum()
}

/// Divides the runs among one or more blocks, keeping each rank whole.
fn batches(runs: &[Run]) -> Vec<&[Run]> {
    let (mut batches, mut start, mut size) = (Vec::new(), 0, 0);
    for (at, run) in runs.iter().enumerate() {
        if size >= BLOCK_OPS && run.rank != runs[at - 1].rank {
            batches.push(&runs[start..at]);
            (start, size) = (at, 0);
        }
        size += run.len as usize;
    }
    batches.push(&runs[start..]);
    batches
}

/// A finished block, or the first mistake among its ranks.
#[derive(Default)]
struct Gathered {
    block: Block,
    shared: SharedLists,
    extents: Vec<(Rank, Extent)>,
    results: Vec<(OpId, Recorded)>,
    polls: Vec<(OpId, u64)>,
    mistake: Option<Box<LineError>>,
}

fn gather(runs: &[Run], pieces: &[Piece], names: &Names) -> Gathered {
    let mut gathered = Gathered::default();
    gathered.block.ops.reserve_exact(operations(runs));
    gathered.block.lines.reserve_exact(operations(runs));
    let mut slots = Slots::new(names);
    for runs in runs.chunk_by(|a, b| a.rank == b.rank) {
        let (start, len) = (gathered.block.ops.len() as u32, operations(runs));
        slots.begin_rank(len);
        let added = runs.iter().try_for_each(|run| gathered.add(run, &pieces[run.piece as usize], start, &mut slots));
        gathered.extents.push((runs[0].rank, Extent { block: 0, start, len: len as u32 }));
        if let Err(mistake) = added {
            gathered.mistake = gathered.mistake.into_iter().chain([mistake]).min_by_key(|mistake| mistake.line);
        }
    }
    gathered
}

impl Gathered {
    /// Adds a run of the rank whose operations begin at `rank_start`.
    fn add(&mut self, run: &Run, piece: &Piece, rank_start: u32, slots: &mut Slots) -> Checked<()> {
        let mut resolver = piece.resolve(run);
        while let Some(Resolved { line, result, polls }) = resolver.add_next(slots, &mut self.block)? {
            let name = OpId::of(run.rank, self.block.ops.len() as u32 - 1 - rank_start);
            self.results.extend(result.map(|result| (name, result)));
            self.polls.extend(polls.map(|polls| (name, polls)));
            if let Some(Op::Wait { requests: Requests::Listed(list), .. }) = self.block.ops.last_mut() {
                *list = self.shared.settle(&mut self.block.lists, list.start as usize);
                if self.block.lists.len() > MAX_LIST_ENTRIES {
                    let message = format!("the waits so far name over {MAX_LIST_ENTRIES} requests");
                    return refuse("list", message, "use shorter lists").map_err(|mistake| mistake.on_line(line));
                }
            }
        }
        Ok(())
    }
}
