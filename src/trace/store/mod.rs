//! A trace that stays on disk, as chunks of one rank's operations. `docs/binary-traces.md` gives the file's layout.
//!
//! Each chunk holds its own lists and recorded results, so a run needs only the one that each rank has reached.

mod bytes;
mod codes;
mod decode;
mod encode;
mod file;
mod pages;
mod scratch;
mod whole;
mod write;

use std::sync::{Arc, OnceLock};

use decode::Scope;
use file::Index;
pub(crate) use file::{Footer, StoreFile};
pub(crate) use pages::Pages;
pub(crate) use scratch::scratch_file;
pub(crate) use write::{Purpose, StoreWriter};

use super::census::Census;
use super::{Block, Comm, Entry, Op, Recorded, Trace, Window};
use crate::base::error::{Error, Result};
use crate::base::ids::{OpId, Rank};
use crate::base::pieces::try_each;
use crate::base::progress::{Activity, Callback};

/// The first byte is no text, and the line end shows a copy that has changed such bytes.
pub(crate) const MAGIC: [u8; 8] = *b"\x89MPITR\r\n";
const END_MARK: [u8; 8] = *b"MPITREND";
const VERSION: u32 = 1;

/// A trace whose chunks hold no more than this, and this much for each rank, is read into memory. It runs faster there.
const SMALL_BYTES: u64 = 16 << 20;
const SMALL_BYTES_PER_RANK: u64 = 512;
/// The chunks that one thread checks at a time.
const CHUNKS_PER_TASK: usize = 16;

pub(crate) struct Store {
    file: StoreFile,
    index: Index,
    comms: Vec<Comm>,
    windows: Vec<Window>,
    sites: u32,
    pub(super) census: Census,
    /// For looking up single operations. A message's send is often a chunk behind its rank, so each rank keeps two.
    cache: OnceLock<Pages>,
    /// The first failure to read a chunk that was sound when the file was opened.
    failure: OnceLock<Error>,
    whole: OnceLock<Result<Trace>>,
}

/// Operations that have been read from a store, in the order of their names.
#[derive(Default)]
pub(crate) struct Chunk {
    /// The number of the first operation within its rank.
    first: u32,
    pub(crate) block: Block,
    results: Vec<(OpId, Recorded)>,
    polls: Vec<(OpId, u64)>,
}

impl Chunk {
    /// The operation with this number within its rank, if it is here.
    #[inline]
    pub(crate) fn op(&self, index: u32) -> Option<&Op> {
        self.block.ops.get(index.wrapping_sub(self.first) as usize)
    }

    pub(crate) fn result(&self, name: OpId) -> Option<&Recorded> {
        self.results.binary_search_by_key(&name, |&(of, _)| of).ok().map(|at| &self.results[at].1)
    }

    pub(crate) fn polls(&self, name: OpId) -> Option<u64> {
        self.polls.binary_search_by_key(&name, |&(of, _)| of).ok().map(|at| self.polls[at].1)
    }

    /// An operation that is here.
    pub(super) fn entry(&self, name: OpId) -> Entry<'_> {
        let (block, position) = (&self.block, (name.index - self.first) as usize);
        let polls = self.polls(name);
        Entry {
            name,
            op: &block.ops[position],
            block,
            line: block.line(position),
            site: block.site(position),
            result: self.result(name),
            polls,
        }
    }

    fn entries(&self, rank: Rank) -> impl Iterator<Item = Entry<'_>> {
        let (block, mut results, mut polls) =
            (&self.block, self.results.iter().peekable(), self.polls.iter().peekable());
        block.ops.iter().enumerate().map(move |(position, op)| {
            let name = OpId::of(rank, self.first + position as u32);
            let result = results.next_if(|(of, _)| *of == name).map(|(_, result)| result);
            let polls = polls.next_if(|(of, _)| *of == name).map(|&(_, polls)| polls);
            Entry { name, op, block, line: block.line(position), site: block.site(position), result, polls }
        })
    }
}

/// Where the operations of a binary trace are to be kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Residence {
    /// In memory if they are few.
    BySize,
    #[cfg(any(test, feature = "internals"))]
    OnDisk,
}

impl Trace {
    /// Gives a trace that has no operations yet those of a binary trace, all of which are checked now. Each rank's
    /// block must be empty, and only names its file.
    pub(crate) fn with_store(
        mut self,
        (file, footer): (StoreFile, Footer),
        residence: Residence,
        progress: &Callback,
    ) -> Result<Self> {
        let index = Index::of(&footer, self.ranks()).map_err(|damage| file.damaged(damage))?;
        drop(footer);
        for (rank, extent) in (0..).map(Rank::new).zip(&mut self.extents) {
            (extent.start, extent.len) = (0, index.length(rank));
        }
        let bytes: u64 = index.chunks.iter().map(|chunk| u64::from(chunk.content_bytes)).sum();
        let is_small = bytes <= SMALL_BYTES + SMALL_BYTES_PER_RANK * u64::from(self.ranks());
        let (comms, windows) = (self.comms.clone(), self.windows.clone());
        let (census, cache, failure, whole) = Default::default();
        let mut store =
            Store { file, index, comms, windows, sites: self.sites.len() as u32, census, cache, failure, whole };
        // Jobs are timed alone, on copies of their operations.
        if residence == Residence::BySize && is_small || !self.jobs.is_empty() {
            return store.read_whole(self);
        }
        store.census = store.take_census(self.operations(), progress)?;
        if store.census.needs_gathered_counts() {
            let why = "its `allgatherv`s have no `counts`, which must come from the other ranks";
            return store.read_whole(self).map_err(|error| error.context(why));
        }
        Ok(Self { store: Some(Arc::new(store)), ..self })
    }

    /// Fails if a trace on disk could not be read at some time since it was opened. Whatever was made of it is void.
    pub(crate) fn check_reading(&self) -> Result<()> {
        self.store.as_ref().and_then(|store| store.failure.get()).cloned().map_or(Ok(()), Err)
    }
}

impl Store {
    fn take_census(&self, operations: u64, progress: &Callback) -> Result<Census> {
        let meter = progress.start(Activity::Reading, Some(operations))?;
        let firsts = Vec::from_iter((0..self.index.chunks.len()).step_by(CHUNKS_PER_TASK));
        let parts = try_each(&firsts, true, |&first| {
            let mut census = Census::default();
            for position in first..self.index.chunks.len().min(first + CHUNKS_PER_TASK) {
                let rank = self.index.rank_of(position);
                let chunk = self.chunk(rank, position)?;
                chunk.entries(rank).for_each(|entry| census.add(&entry));
                meter.advance(chunk.block.ops.len() as u64)?;
            }
            Ok(census)
        })?;
        Ok(parts.into_iter().fold(Census::default(), Census::merge))
    }

    fn chunk(&self, rank: Rank, position: usize) -> Result<Chunk> {
        let mut chunk = Chunk { first: self.index.indices(rank, position).start, ..Chunk::default() };
        self.read_into(&mut chunk, rank, position).map(|()| chunk)
    }

    fn read_into(&self, chunk: &mut Chunk, rank: Rank, position: usize) -> Result<()> {
        let scope = Scope {
            rank,
            length: self.index.length(rank),
            comms: &self.comms,
            windows: &self.windows,
            sites: self.sites,
        };
        let indices = self.index.indices(rank, position);
        let read = self.file.contents(&self.index.chunks[position]).and_then(|contents| {
            contents.and_then(|contents| decode::decode(&contents, scope, indices.clone(), chunk)).map_err(|damage| {
                self.file.damaged(&format!(
                    "in operations {rank}:{} to {rank}:{}, {damage}",
                    indices.start,
                    indices.end - 1
                ))
            })
        });
        read.inspect_err(|error| _ = self.failure.set(error.clone()))
    }

    /// The chunk that holds an operation, if there is one and it can be read.
    fn load(&self, name: OpId) -> Option<Chunk> {
        let positions = self.index.of_rank(name.owner());
        let before = self.index.chunks[positions.clone()].partition_point(|chunk| chunk.end <= name.index);
        self.chunk(name.owner(), positions.into_iter().nth(before)?).ok()
    }

    pub(super) fn cached(&self, name: OpId) -> Option<Arc<Chunk>> {
        self.cache.get_or_init(|| Pages::new(self.comms[0].size(), 2)).holding(self, name)
    }

    pub(super) fn each_op(&self, rank: Rank, visit: &mut dyn FnMut(Entry<'_>) -> Result<()>) -> Result<()> {
        self.index
            .of_rank(rank)
            .try_for_each(|position| self.chunk(rank, position)?.entries(rank).try_for_each(&mut *visit))
    }
}

/// For a fuzzer, which would never guess a checksum: a file in which each of `chunks` is the whole of one rank, after a
/// byte that gives its number of operations.
#[cfg(any(test, feature = "internals"))]
pub(crate) fn file_of_raw_chunks(header: &str, chunks: &[&[u8]]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer =
        StoreWriter::new(chunks.len() as u32, Purpose::Scratch, &mut file).expect("memory takes any write");
    for (rank, chunk) in (0..).map(Rank::new).zip(chunks) {
        if let Some((&operations, contents)) = chunk.split_first() {
            writer.add_chunk(rank, operations.into(), contents.to_vec()).expect("memory takes any write");
        }
    }
    writer.finish(header).expect("memory takes any write");
    file
}

/// One rank of a small trace, as [`file_of_raw_chunks`] takes it.
#[cfg(all(test, feature = "cli"))]
pub(crate) fn raw_chunk(trace: &Trace, rank: Rank) -> Vec<u8> {
    let mut encoder = encode::Encoder::default();
    let mut add = |entry: Entry<'_>| {
        encoder.add(&entry, false);
        Ok(())
    };
    trace.each_op(rank, &mut add).expect("it is in memory");
    [vec![encoder.operations as u8], encoder.finish()].concat()
}
