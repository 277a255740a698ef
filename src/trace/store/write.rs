//! Writes a binary trace from front to back, so that it can go to a pipe.

use std::io::{self, Write};

use flate2::Compression;
use rayon::prelude::*;

use super::bytes::{frame, put, put_section};
use super::encode::Encoder;
use super::{END_MARK, MAGIC, VERSION};
use crate::base::error::Error;
use crate::base::ids::Rank;
use crate::trace::Entry;

/// A run holds one chunk of each rank. Chunks are sized so that those come to about this many operations.
const OPERATIONS_OF_ALL_RANKS: usize = 1 << 21;
/// Chunks are compressed together, on all cores, once they hold this many bytes.
const BATCH_BYTES: usize = 1 << 21;

/// What a binary trace is written for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A file of the user's. It is compressed well.
    Keeping,
    /// A stand-in for another file. It is compressed quickly, and holds the lines that operations have there.
    Scratch,
}

/// Takes operations of any ranks in any order, as long as each rank's come in its own.
pub(crate) struct StoreWriter<'o> {
    out: &'o mut dyn Write,
    purpose: Purpose,
    chunk_operations: usize,
    /// By rank: the chunk in the making, and the operations so far.
    open: Vec<(Option<Box<Encoder>>, u32)>,
    /// Chunks that wait to be compressed: the rank, the number of operations, and the contents.
    full: Vec<(Rank, u32, Vec<u8>)>,
    full_bytes: usize,
    index: Vec<u8>,
}

impl<'o> StoreWriter<'o> {
    pub(crate) fn new(ranks: u32, purpose: Purpose, out: &'o mut dyn Write) -> io::Result<Self> {
        out.write_all(&MAGIC)?;
        out.write_all(&VERSION.to_le_bytes())?;
        let chunk_operations = (OPERATIONS_OF_ALL_RANKS / ranks as usize).clamp(64, 1 << 14);
        let open = std::iter::repeat_with(|| (None, 0)).take(ranks as usize).collect();
        Ok(Self { out, purpose, chunk_operations, open, full: Vec::new(), full_bytes: 0, index: Vec::new() })
    }

    /// Makes chunks so short that small tests have many.
    #[cfg(test)]
    pub(super) fn shorten_chunks(&mut self) {
        self.chunk_operations = 5;
    }

    /// Adds the next operation of the rank that the entry names. The name's index is not used.
    pub(crate) fn add(&mut self, entry: &Entry<'_>) -> io::Result<()> {
        let rank = entry.name.owner();
        let (encoder, length) = &mut self.open[rank.index()];
        if *length == u32::MAX - 1 {
            let error = Error::new(format!("rank {rank} has more than {length} operations"));
            return Err(error.help("use a shorter run").into());
        }
        *length += 1;
        let encoder = encoder.get_or_insert_default();
        encoder.add(entry, self.purpose == Purpose::Scratch);
        if encoder.is_full(self.chunk_operations) { self.end_chunk(rank) } else { Ok(()) }
    }

    /// Ends a rank's chunk, if it has begun one. That frees its memory once the rank has no more operations.
    pub(crate) fn end_chunk(&mut self, rank: Rank) -> io::Result<()> {
        let Some(encoder) = self.open[rank.index()].0.take() else { return Ok(()) };
        self.add_chunk(rank, encoder.operations, encoder.finish())
    }

    pub(super) fn add_chunk(&mut self, rank: Rank, operations: u32, contents: Vec<u8>) -> io::Result<()> {
        self.full_bytes += contents.len();
        self.full.push((rank, operations, contents));
        if self.full_bytes >= BATCH_BYTES { self.write_chunks() } else { Ok(()) }
    }

    fn level(&self) -> Compression {
        if self.purpose == Purpose::Keeping { Compression::default() } else { Compression::fast() }
    }

    fn write_chunks(&mut self) -> io::Result<()> {
        let level = self.level();
        let frames: Vec<Vec<u8>> = self.full.par_iter().map(|(_, _, contents)| frame(contents, level)).collect();
        for ((rank, operations, contents), frame) in self.full.drain(..).zip(frames) {
            for number in [rank.get().into(), operations.into(), contents.len() as u64, frame.len() as u64] {
                put(&mut self.index, number);
            }
            self.out.write_all(&frame)?;
        }
        self.full_bytes = 0;
        Ok(())
    }

    /// Writes what is left, and the footer with `header`, which is the first line of the trace as text.
    pub(crate) fn finish(mut self, header: &str) -> io::Result<()> {
        Rank::all(self.open.len() as u32).try_for_each(|rank| self.end_chunk(rank))?;
        self.write_chunks()?;
        let mut footer = Vec::new();
        for section in [header.as_bytes(), &self.index] {
            put_section(&mut footer, section);
        }
        let framed = frame(&footer, self.level());
        self.out.write_all(&framed)?;
        self.out.write_all(&(footer.len() as u64).to_le_bytes())?;
        self.out.write_all(&(framed.len() as u64).to_le_bytes())?;
        self.out.write_all(&END_MARK)
    }
}
