//! Loading a trace, whatever its format.

use std::fs::File;
use std::path::Path;

use super::{ReadOptions, allgatherv, foreign, goal, native, otf2, paraver, simgrid, workload};
use crate::base::error::{Error, Result};
use crate::base::files::read_text;
use crate::base::keyword::keyword;
use crate::base::limits::{MAX_FILE_BYTES, MAX_RANKS, MAX_SCHEDULE_BYTES, MAX_UNUSED_RANKS};
use crate::base::stream::Stream;
use crate::base::units::counted;
use crate::trace::store::{self, Residence};
use crate::trace::{Extent, Format, Trace};

const BINARY: &str = "this is a binary file, and not a trace";
const NO_OPERATIONS: &str = "the trace has no operations, so there is nothing to time or to check";
const WHAT_A_TRACE_IS: &str = "give a native trace, a SimGrid trace or index, a GOAL schedule, an OTF2 anchor file, a Paraver trace or a workload";

/// How far to look for the format, so that a header is still found under a title that is not a comment.
const OPENING_BYTES: usize = 512;
/// After this much of blanks and comments a file is read whole first, which meets the limit on its size sooner.
const PREAMBLE_BYTES: usize = 16 << 20;

impl Trace {
    /// Reads a trace file of any [`Format`], which is told from its content. `-` is standard input.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(path, &ReadOptions::default())
    }

    /// As [`load`](Self::load), with options.
    pub fn load_with(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        let name = if path == Path::new("-") { Path::new("<stdin>") } else { path };
        let mut stream = Stream::open(no_folder(path)?, MAX_SCHEDULE_BYTES)?;
        if stream.starts_with(&store::MAGIC)? {
            return with_ranks(name, options, || read_binary(stream, path, name, options));
        }
        let opening =
            stream.opening(|text| text.len() >= PREAMBLE_BYTES || skip_comments(text).len() >= OPENING_BYTES)?;
        let is_foreign = foreign::refusal(opening, opening_of(opening)).is_some();
        match options.format.map_or_else(|| detect(opening), Ok) {
            Ok(Format::Goal) => with_ranks(name, options, || goal::read(stream, name)),
            Ok(Format::Native) => {
                with_ranks(name, options, || native::read_stream(stream, name, &options.progress).map(with_counts))
            }
            Ok(Format::Paraver) => with_ranks(name, options, || paraver::read(stream, name).map(with_counts)),
            // Such a file is often huge, and no more of it could change the answer.
            Err(error) if error.message() == BINARY || is_foreign => Err(error.in_file(name)),
            _ => read(&stream.into_text(MAX_FILE_BYTES)?, name, options),
        }
    }

    /// Reads a native trace, SimGrid actions or a GOAL schedule from text.
    ///
    /// ```
    /// let trace = mpisim::Trace::parse(
    ///     r#"{"mpisim_trace":1,"ranks":2}
    ///        {"rank":0,"op":"send","to":1,"bytes":8}
    ///        {"rank":1,"op":"recv","from":0}"#,
    /// )?;
    /// assert_eq!(trace.ranks(), 2);
    /// # Ok::<(), mpisim::Error>(())
    /// ```
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_within(text, Path::new("<text>"), 0, &ReadOptions::default())
    }

    /// Reads a trace that `file` holds after `lines_before` other lines, so that places are the file's own.
    pub(crate) fn parse_within(text: &str, file: &Path, lines_before: u32, options: &ReadOptions) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        if text.len() as u64 >= MAX_FILE_BYTES {
            let error = Error::new(format!("this trace holds over {} MiB", MAX_FILE_BYTES >> 20));
            return Err(error.help("use a shorter one").in_file(file));
        }
        match lines_before {
            0 => read(text, file, options),
            _ => read(&("\n".repeat(lines_before as usize) + text), file, options),
        }
    }
}

/// A binary trace is read at random, so one from a pipe or through gzip is first copied to a scratch file.
fn read_binary(mut stream: Stream<'_>, path: &Path, name: &Path, options: &ReadOptions) -> Result<Trace> {
    if options.format.is_some_and(|format| format != Format::Native) {
        return Err(Error::new("this is a native trace in its binary form").help("leave the format out"));
    }
    let file = if stream.is_plain_file() {
        File::open(path).map_err(|cause| Error::io(&cause, format!("cannot read `{}`: {cause}", path.display())))?
    } else {
        store::scratch_file(&mut |out| stream.copy_bytes(out))?
    };
    native::read_binary(file, name, Residence::BySize, &options.progress).map(with_counts)
}

/// The trace of a job, if its file is a binary one.
pub(super) fn binary_job(path: &Path, options: &ReadOptions) -> Result<Option<Trace>> {
    let is_binary = path.is_file() && Stream::open(path, MAX_FILE_BYTES)?.starts_with(&store::MAGIC)?;
    is_binary.then(|| Trace::load_with(path, options)?.into_whole()).transpose()
}

pub(super) fn text_of(path: &Path) -> Result<String> {
    read_text(no_folder(path)?, MAX_FILE_BYTES)
}

fn no_folder(path: &Path) -> Result<&Path> {
    if path.is_dir() {
        let error = Error::new(format!("`{}` is a folder", path.display()));
        return Err(error.help("name a file: SimGrid's index, or an OTF2 archive's anchor, such as traces.otf2"));
    }
    Ok(path)
}

pub(super) fn read(text: &str, file: &Path, options: &ReadOptions) -> Result<Trace> {
    with_ranks(file, options, || match options.format.map_or_else(|| detect(text), Ok)? {
        Format::Native => native::read(text, file).map(with_counts),
        Format::Goal => goal::read(Stream::of(text.as_bytes(), file), file),
        Format::Workload => workload::read(text, file, options),
        Format::Otf2 => otf2::read(file).map(with_counts),
        Format::Paraver => paraver::read(Stream::of(text.as_bytes(), file), file).map(with_counts),
        Format::SimGrid => simgrid::read(text, file, options).map_err(|error| blame_hostfile(error, text, file)),
    })
}

/// The trace of a format in which an `allgatherv` may lack its counts, with those filled in.
pub(crate) fn with_counts(mut trace: Trace) -> Trace {
    allgatherv::gather_counts(&mut trace);
    trace
}

/// What `read` makes of `file`, with as many ranks as `options` ask for.
fn with_ranks(file: &Path, options: &ReadOptions, read: impl FnOnce() -> Result<Trace>) -> Result<Trace> {
    let trace = match options.ranks.filter(|&ranks| ranks > MAX_RANKS) {
        Some(ranks) => Err(Error::new(format!("{ranks} ranks are too many")).help(format!("use at most {MAX_RANKS}"))),
        None => read(),
    };
    let mut trace = trace.and_then(|trace| pad(trace, options.ranks)).map_err(|error| error.in_file(file))?;
    // A workload's notes already say it of each job.
    if trace.format != Format::Workload && !trace.does_something() {
        trace.notes.push(NO_OPERATIONS.to_owned());
    }
    Ok(trace)
}

/// `text` from its first word that is in no format's comment.
fn skip_comments(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        let end = match text.as_bytes() {
            [b'/', b'*', ..] => "*/",
            [b'#', ..] | [b'/', b'/', ..] => "\n",
            _ => return text,
        };
        text = text.split_once(end).map_or("", |(_, rest)| rest);
    }
}

/// The part of `text` that tells its format.
fn opening_of(text: &str) -> &str {
    let start = skip_comments(text);
    &start[..start.floor_char_boundary(OPENING_BYTES)]
}

pub(super) fn detect(text: &str) -> Result<Format> {
    let opening = opening_of(text);
    let first = opening.lines().next().unwrap_or_default();
    let lower = opening.to_ascii_lowercase();
    let any_line_starts = |word: &str| lower.lines().any(|line| line.trim_start().starts_with(word));
    let refuse = |message: &str, remedy: &str| Err(Error::new(message).help(remedy).at_part(text, first));
    let platform_remedy = "give the trace first, and the platform after --platform";
    let is_setting = first.split_whitespace().nth(1) == Some("=") && !first.starts_with('{');
    if opening.contains("OTF2\0") {
        Ok(Format::Otf2)
    } else if paraver::is_header(text) {
        Ok(Format::Paraver)
    } else if let Some(error) = foreign::refusal(text, opening) {
        Err(error)
    } else if opening.contains('\0') {
        Err(Error::new(BINARY).help(format!("{WHAT_A_TRACE_IS}; for a program, give its number of ranks with -n")))
    } else if opening.is_empty() {
        Err(Error::new("this trace is empty").help(WHAT_A_TRACE_IS))
    } else if first.starts_with('<') {
        refuse("this is XML, such as a platform, and not a trace", platform_remedy)
    } else if any_line_starts("mpisim_platform") {
        refuse("this is a platform, and not a trace", platform_remedy)
    } else if is_workload(skip_comments(text), is_setting) {
        Ok(Format::Workload)
    } else if is_setting && any_line_starts("mpisim_scenario") {
        refuse("this is a scenario, and not a trace", "run it with `mpisim test`")
    } else if is_setting {
        refuse("this is a file of settings, such as a platform or a scenario, and not a trace", WHAT_A_TRACE_IS)
    } else if first.starts_with('{') && opening.contains("\"mpisim_witness\":") {
        refuse("this is a witness, and not a trace", "give the trace first, and the witness after --replay")
    } else if first.starts_with(['{', '[']) || any_line_starts("{\"mpisim_trace\"") {
        Ok(Format::Native)
    } else if any_line_starts("num_ranks") || (lower.starts_with("rank") && first.contains('{')) {
        Ok(Format::Goal)
    } else {
        Ok(Format::SimGrid)
    }
}

/// Whether the text opens as a workload does, or is settings with a workload's version among the first.
fn is_workload(text: &str, is_setting: bool) -> bool {
    let opens = |line: &str, word: &str| {
        line.trim_start().get(..word.len()).is_some_and(|start| keyword(start) == keyword(word))
    };
    let mut settings = text.lines().take_while(|line| is_setting && !opens(line, "mpisim_scenario"));
    opens(text, workload::VERSION_KEY)
        || opens(text, "[[job]]")
        || settings.any(|it| opens(it, workload::VERSION_KEY) || opens(it, "[[job]]"))
}

/// A hostfile looks like a SimGrid index, until the files that it seems to name are not there.
fn blame_hostfile(error: Error, text: &str, file: &Path) -> Error {
    let first = skip_comments(text).lines().next().unwrap_or_default().trim_end();
    let is_host = |name: &str| {
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c));
        let numbered_action = name.chars().all(|c| c.is_ascii_digit());
        let like_a_file = [".txt", ".gz", ".ti"].iter().any(|ending| name.ends_with(ending));
        plain && !numbered_action && !like_a_file && !file.with_file_name(name).exists() && !Path::new(name).exists()
    };
    if !first.contains("slots=") && !first.contains("slot=") && !is_host(first) {
        return error;
    }
    Error::new(format!("this looks like a hostfile, and not a trace: `{first}` is no action, and names no file"))
        .help("give the trace first, and the hostfile after --hostfile; if it is an index, check its file names")
        .at_part(text, first)
}

/// The note for a trace of `own` ranks that is to have `ranks`, since a user may expect it to be scaled up.
pub(super) fn idle_ranks_note(own: u32, ranks: u32) -> Option<String> {
    (ranks > own).then(|| {
        let (added, own) = (counted(ranks - own, "idle rank"), counted(own, "rank"));
        format!("--np {ranks} only adds {added} to the trace's {own}: it does not scale the program")
    })
}

/// Adds idle ranks. They stay outside the trace's world, so that its collectives do not wait for them.
fn pad(mut trace: Trace, ranks: Option<u32>) -> Result<Trace> {
    let own = trace.ranks();
    if ranks.is_none() && u64::from(own) > MAX_UNUSED_RANKS + trace.operations() {
        let error = Error::new(format!("the trace has {own} ranks, but {}", counted(trace.operations(), "operation")));
        return Err(error.help(format!("mend the number of ranks, or give `--np {own}` if it is meant")));
    }
    let ranks = ranks.unwrap_or(own);
    if ranks < own {
        let error = Error::new(format!("the trace has {}, more than the {ranks} asked for", counted(own, "rank")));
        return Err(error.help(format!("leave --np out, or give at least {own}")));
    }
    if ranks > own && !trace.jobs.is_empty() {
        return Err(Error::new("ranks cannot be added where each is a job's task").help("leave --np out"));
    }
    if ranks > own && !std::mem::take(&mut trace.recording.nodes).is_empty() {
        trace.notes.push("the recorded nodes are not used, because ranks were added".to_owned());
    }
    trace.notes.extend(idle_ranks_note(own, ranks));
    trace.extents.resize(ranks as usize, Extent::default());
    Ok(trace)
}
