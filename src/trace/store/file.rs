//! Opens a binary trace: checks its two ends, and reads its footer.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::bytes::{Damage, Decoded, Reader, unframe};
use super::{END_MARK, MAGIC, VERSION};
use crate::base::error::{Error, Result};
use crate::base::ids::Rank;

const OPENING_BYTES: u64 = 12;
const CLOSING_BYTES: u64 = 24;
/// No chunk or footer holds more, framed or not.
const MOST_BYTES: u64 = 1 << 30;

/// A binary trace whose chunks are yet to be looked at.
pub(crate) struct StoreFile {
    file: Mutex<File>,
    /// What errors call it.
    path: PathBuf,
}

/// What the end of the file says.
pub(crate) struct Footer {
    /// The first line of the trace as text.
    pub(crate) header: String,
    index: Vec<u8>,
    /// Where the last chunk must end.
    chunks_end: u64,
}

/// Where a chunk is.
#[derive(Clone, Copy, Default)]
pub(super) struct Located {
    offset: u64,
    frame_bytes: u32,
    pub(super) content_bytes: u32,
    /// The number, within its rank, of the operation after its last.
    pub(super) end: u32,
}

/// The chunks of all ranks.
pub(super) struct Index {
    /// Rank by rank, each in order.
    pub(super) chunks: Vec<Located>,
    /// Where each rank's chunks start, and then where the last one's end.
    starts: Vec<usize>,
}

impl StoreFile {
    pub(crate) fn open(file: File, path: &Path) -> Result<(Self, Footer)> {
        let this = Self { file: Mutex::new(file), path: path.to_owned() };
        this.footer().map(|footer| (this, footer))
    }

    fn footer(&self) -> Result<Footer> {
        let cut_off = || {
            let error = Error::new("this binary trace is cut off: its end mark is missing");
            error.help("copy it again, or check that the disk had room when it was written").in_file(&self.path)
        };
        let metadata = self.file.lock().unwrap_or_else(PoisonError::into_inner).metadata();
        let length = metadata.map_err(|cause| self.unreadable(&cause))?.len();
        if length < OPENING_BYTES + CLOSING_BYTES {
            return Err(cut_off());
        }
        let opening = self.read(0, OPENING_BYTES)?;
        let version = opening.strip_prefix(&MAGIC).and_then(<[u8]>::first_chunk).map(|&it| u32::from_le_bytes(it));
        match version {
            Some(VERSION) => {}
            Some(other) if other > VERSION => {
                let error = format!("this binary trace is of version {other}, and this mpisim reads version {VERSION}");
                return Err(Error::new(error).help("upgrade mpisim").in_file(&self.path));
            }
            _ => return Err(self.damaged("its first bytes are wrong")),
        }
        let closing = self.read(length - CLOSING_BYTES, CLOSING_BYTES)?;
        let &[content_bytes, frame_bytes, END_MARK] = closing.as_chunks().0 else { return Err(cut_off()) };
        let [content_bytes, frame_bytes] = [content_bytes, frame_bytes].map(u64::from_le_bytes);
        let chunks_end = (length - CLOSING_BYTES).checked_sub(frame_bytes);
        let chunks_end = chunks_end.filter(|_| content_bytes.max(frame_bytes) <= MOST_BYTES);
        let chunks_end = chunks_end.ok_or_else(|| self.damaged("the size of its footer is wrong"))?;
        let parse = |contents: Vec<u8>| {
            let mut sections = Reader(&contents);
            let (header, index) = (sections.section()?, sections.section()?);
            let header = String::from_utf8(header.0.to_vec()).map_err(|_| "its header is not text")?;
            Ok(Footer { header, index: index.0.to_vec(), chunks_end })
        };
        let contents = unframe(self.read(chunks_end, frame_bytes)?, content_bytes as usize);
        contents.and_then(parse).map_err(|damage| self.damaged(&format!("in its footer, {damage}")))
    }

    pub(super) fn contents(&self, chunk: &Located) -> Result<Decoded<Vec<u8>>> {
        self.read(chunk.offset, chunk.frame_bytes.into()).map(|frame| unframe(frame, chunk.content_bytes as usize))
    }

    fn read(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
        let (mut file, mut bytes) =
            (self.file.lock().unwrap_or_else(PoisonError::into_inner), vec![0; length as usize]);
        let read = file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut bytes));
        read.map(|()| bytes).map_err(|cause| self.unreadable(&cause))
    }

    fn unreadable(&self, cause: &io::Error) -> Error {
        Error::io(cause, format!("cannot read `{}`: {cause}", self.path.display()))
            .help("check its disk, and leave the file as it is while mpisim runs")
    }

    pub(super) fn damaged(&self, cause: &str) -> Error {
        let error = Error::new(format!("this binary trace is damaged: {cause}"));
        error.help("copy it again, as a binary file, or make it again").in_file(&self.path)
    }
}

impl Footer {
    /// Calls `visit` with each chunk's rank and place, in the order of the file. Its `end` is its number of operations.
    fn each_chunk(&self, ranks: u32, visit: &mut dyn FnMut(usize, Located) -> Decoded<()>) -> Decoded<()> {
        const WRONG: Damage = "its index does not fit its chunks";
        let (mut index, mut offset) = (Reader(&self.index), OPENING_BYTES);
        while !index.0.is_empty() {
            let (rank, end) = (index.up_to(u64::from(ranks) - 1)? as usize, index.small()?);
            let (content_bytes, frame_bytes) = (index.up_to(MOST_BYTES)? as u32, index.up_to(MOST_BYTES)? as u32);
            if !(1..=content_bytes).contains(&end) {
                return Err(WRONG);
            }
            visit(rank, Located { offset, frame_bytes, content_bytes, end })?;
            offset += u64::from(frame_bytes);
        }
        if offset == self.chunks_end { Ok(()) } else { Err(WRONG) }
    }
}

impl Index {
    pub(super) fn of(footer: &Footer, ranks: u32) -> Decoded<Self> {
        let mut starts = vec![0; ranks as usize + 1];
        footer.each_chunk(ranks, &mut |rank, _| {
            starts[rank + 1] += 1;
            Ok(())
        })?;
        (1..starts.len()).for_each(|rank| starts[rank] += starts[rank - 1]);
        let (mut chunks, mut next) = (vec![Located::default(); starts[ranks as usize]], starts.clone());
        footer.each_chunk(ranks, &mut |rank, chunk| {
            let before = if next[rank] > starts[rank] { chunks[next[rank] - 1].end } else { 0 };
            let end = before.checked_add(chunk.end).filter(|&end| end < u32::MAX).ok_or("a rank is too long")?;
            chunks[next[rank]] = Located { end, ..chunk };
            next[rank] += 1;
            Ok(())
        })?;
        Ok(Self { chunks, starts })
    }

    /// The positions of a rank's chunks. A rank that was added to the trace has none.
    pub(super) fn of_rank(&self, rank: Rank) -> Range<usize> {
        self.starts.get(rank.index()..rank.index() + 2).map_or(0..0, |bounds| bounds[0]..bounds[1])
    }

    pub(super) fn rank_of(&self, position: usize) -> Rank {
        Rank::new(self.starts.partition_point(|&start| start <= position) as u32 - 1)
    }

    pub(super) fn length(&self, rank: Rank) -> u32 {
        self.chunks[self.of_rank(rank)].last().map_or(0, |last| last.end)
    }

    /// The numbers, within its rank, of the operations of a chunk.
    pub(super) fn indices(&self, rank: Rank, position: usize) -> Range<u32> {
        let first = if position > self.of_rank(rank).start { self.chunks[position - 1].end } else { 0 };
        first..self.chunks[position].end
    }
}
