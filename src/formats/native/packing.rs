//! Turns the text of a native trace into its binary form as the text comes, so that neither is ever whole in memory.

use std::io::{self, Write};
use std::path::Path;

use super::header::Header;
use super::line_error::Checked;
use super::names::Names;
use super::piece::{self, Piece, Resolved, Run};
use super::read::{self, declared, header_line};
use super::slots::Slots;
use crate::base::error::{Error, Result};
use crate::base::ids::OpId;
use crate::base::limits::MAX_FILE_BYTES;
use crate::base::pieces::Pieces;
use crate::base::progress::{Activity, Callback};
use crate::base::stream::Stream;
use crate::trace::store::{Purpose, Residence, StoreWriter};
use crate::trace::{Block, Entry, Trace};

/// The text that is parsed at one time, on all cores.
const BATCH_BYTES: usize = 4 << 20;
/// A text is read whole if it is no longer than this, and this much for each rank. Its ranks are then so short that a
/// run would hold all their operations anyway.
const SHORT_BYTES: usize = 32 << 20;
const SHORT_BYTES_PER_RANK: usize = 2 << 10;

/// Reads a native trace of any length. A long one goes to a scratch file.
pub(crate) fn read_stream(mut stream: Stream<'_>, file: &Path, progress: &Callback) -> Result<Trace> {
    stream.lift_limit();
    let text = stream.opening(|text| header_line(text, file).is_ok_and(|(line, _)| line.ends_with('\n')))?;
    let (ranks, _) = read::outline(text, file)?;
    let short = (SHORT_BYTES + SHORT_BYTES_PER_RANK * ranks as usize).min(MAX_FILE_BYTES as usize / 2);
    match stream.whole_if_within(short)? {
        Some(text) => read::read(text, file),
        None => read_in_batches(stream, file, BATCH_BYTES, Residence::BySize, progress),
    }
}

/// Reads a short text as a long one is read, and leaves it on disk.
#[cfg(test)]
pub(crate) fn read_on_disk(text: &str) -> Result<Trace> {
    let file = Path::new("<text>");
    read_in_batches(Stream::of(text.as_bytes(), file), file, 300, Residence::OnDisk, &Callback::default())
}

/// The header must be in the first batch, or in what has been read of the stream.
fn read_in_batches(
    stream: Stream<'_>,
    file: &Path,
    batch_bytes: usize,
    residence: Residence,
    progress: &Callback,
) -> Result<Trace> {
    let mut pieces = Pieces::new(stream, batch_bytes, |lines: &str| Some(lines.len()));
    let first = pieces.peek()?;
    let (line, number) = header_line(first, file)?;
    let body_start = line.as_ptr().addr() - first.as_ptr().addr() + line.len();
    let declared = declared(line, file, number, None).map_err(|mistake| mistake.on_line(number).locate(first))?;
    let trace = &declared.trace;
    let names = Names::new(trace, declared.intercomms, None);
    let meter = progress.start(Activity::Reading, declared.operations)?;
    let empty = Trace { blocks: vec![Block { file: file.to_owned(), ..Block::default() }], ..trace.clone() };
    let mut trace = empty.with_operations(residence, progress, &mut |writer| {
        let mut packer = Packer::new(&names, number, writer);
        packer.add(&pieces.peek()?[body_start..])?;
        while let Some(text) = pieces.pass().map_err(|error| error.below(packer.lines))? {
            packer.add(text)?;
            meter.report(packer.operations)?;
        }
        Ok(declared.check_length(packer.operations)?)
    })?;
    read::conclude(&mut trace);
    Ok(trace)
}

/// Writes a binary trace. `header` is the first line of its text, and `body` writes the others.
pub(super) fn write_binary_from_text(
    header: &str,
    out: &mut dyn Write,
    body: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let declared = declared(header, Path::new(""), 1, None).map_err(|mistake| mistake.on_line(1).locate(header))?;
    let trace = &declared.trace;
    let names = Names::new(trace, declared.intercomms, None);
    let mut writer = StoreWriter::new(trace.ranks(), Purpose::Keeping, out)?;
    let mut text = TextSink { packer: Packer::new(&names, 1, &mut writer), waiting: Vec::new() };
    body(&mut text)?;
    text.pass_on(text.waiting.len())?;
    drop(text);
    writer.finish(header)
}

/// Takes text in parts of any length.
struct TextSink<'p, 'o> {
    packer: Packer<'p, 'o>,
    waiting: Vec<u8>,
}

impl TextSink<'_, '_> {
    fn pass_on(&mut self, bytes: usize) -> io::Result<()> {
        self.packer.add(str::from_utf8(&self.waiting[..bytes]).map_err(io::Error::other)?)?;
        self.waiting.drain(..bytes);
        Ok(())
    }
}

impl Write for TextSink<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.waiting.extend_from_slice(bytes);
        if self.waiting.len() >= BATCH_BYTES && bytes.ends_with(b"\n") {
            self.pass_on(self.waiting.len())?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What is kept about a rank from one of its lines to the next.
struct RankState<'n> {
    slots: Slots<'n>,
    /// It holds the operation at hand, and the rank's persistent requests.
    block: Block,
}

struct Packer<'p, 'o> {
    names: &'p Names<'p>,
    writer: &'p mut StoreWriter<'o>,
    ranks: Vec<Option<Box<RankState<'p>>>>,
    lines: u32,
    operations: u64,
}

impl<'p, 'o> Packer<'p, 'o> {
    fn new(names: &'p Names<'p>, lines: u32, writer: &'p mut StoreWriter<'o>) -> Self {
        let ranks = std::iter::repeat_with(|| None).take(names.comms[0].size() as usize).collect();
        Self { names, writer, ranks, lines, operations: 0 }
    }

    /// Adds the next whole lines.
    fn add(&mut self, mut text: &str) -> io::Result<()> {
        while !text.is_empty() {
            let newline = text.as_bytes().get(2 * BATCH_BYTES..).and_then(|rest| memchr::memchr(b'\n', rest));
            let (batch, rest) = text.split_at(newline.map_or(text.len(), |at| 2 * BATCH_BYTES + at + 1));
            self.add_batch(batch)?;
            text = rest;
        }
        Ok(())
    }

    fn add_batch(&mut self, text: &str) -> io::Result<()> {
        let (before, newlines) = (self.lines, memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64);
        if u64::from(before) + newlines >= u64::from(u32::MAX - 1) {
            let error = Error::new(format!("the file has over {} lines", u32::MAX - 2));
            return Err(error.help("record or generate it as an .mpitrace file, which has no lines").into());
        }
        self.lines += newlines as u32;
        let (pieces, mut mistake) = piece::parse(text, before, self.names);
        for (piece, run) in pieces.iter().flat_map(|piece| piece.runs.iter().map(move |run| (piece, run))) {
            if let Err(earlier) = self.add_run(piece, run)? {
                mistake = Some(earlier);
                break;
            }
        }
        mistake.map_or(Ok(()), |mistake| {
            let line = mistake.line - before;
            Err(mistake.on_line(line).locate(text).below(before).into())
        })
    }

    fn add_run(&mut self, piece: &Piece, run: &Run) -> io::Result<Checked<()>> {
        let new = || Box::new(RankState { slots: Slots::new(self.names), block: Block::default() });
        let RankState { slots, block } = &mut **self.ranks[run.rank.index()].get_or_insert_with(new);
        slots.expect_more(run.len as usize);
        self.operations += u64::from(run.len);
        let mut resolver = piece.resolve(run);
        loop {
            let Resolved { line, result, polls } = match resolver.add_next(slots, block) {
                Ok(Some(resolved)) => resolved,
                other => return Ok(other.map(drop)),
            };
            let (name, op, result) = (OpId::of(run.rank, 0), &block.ops[0], result.as_ref());
            self.writer.add(&Entry { name, op, block, line, site: block.site(0), result, polls })?;
            block.sites.clear();
            block.ops.clear();
            block.lines.clear();
            block.lists.clear();
            block.extras.clear();
            block.counts.clear();
            slots.drop_unused_parts(&mut block.parts);
        }
    }
}

/// The first line of a trace's text, without its end.
pub(super) fn header_text(header: &Header) -> String {
    serde_json::to_string(header).expect("a header holds only numbers, strings, lists, and maps with strings as keys")
}
