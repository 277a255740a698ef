//! What ranks do, whichever format it came from.

mod address;
mod block;
mod census;
mod digest;
mod entry;
mod gathered;
pub(crate) mod generate;
mod hosts;
mod job;
mod likeness;
mod lists;
mod recording;
mod sites;
pub(crate) mod store;
mod turns;

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub(crate) use address::{Address, ClusterTask};
pub(crate) use block::{Block, Extent};
pub(crate) use entry::Entry;
pub(crate) use gathered::Gathered;
pub(crate) use hosts::{Cores, Dialect, HostLine, Hostfile, Origin};
pub(crate) use job::{Job, Launch};
pub(crate) use likeness::Likeness;
#[cfg(feature = "record")]
pub(crate) use lists::LONG_LIST;
pub(crate) use lists::{KEPT_LISTS, SharedLists, WrittenLists};
pub(crate) use recording::{Omission, RankStop, Recorded, Recording};
#[cfg(has_mpi)]
pub(crate) use sites::SitePlace;
pub(crate) use sites::{CallStack, Frame, KnownSite};
pub(crate) use turns::TurnCounter;

use crate::base::ids::{OpId, Rank};
// What a trace is made of.
pub(crate) use crate::program::{
    AccessKind, CollectiveKind, Comm, Edge, EpochKind, Extra, Form, Graph, Group, Mode, NO_EXTRA, Op, Outline, Place,
    Requests, Span, UNLIMITED, Units, Until, Verb, Window, Work,
};
use crate::program::{Graphs, RankGraph, words};

/// A kind of trace file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// mpisim's own, as JSON Lines or in the binary form of an `.mpitrace` file.
    Native,
    /// SimGrid's time-independent actions: one file, or an index of files.
    SimGrid,
    /// A GOAL schedule, as LogGOPSim's `txt2bin` reads it.
    Goal,
    /// An OTF2 archive, named by its anchor file.
    Otf2,
    /// A workload file: several jobs, each with a trace in one of the other formats.
    Workload,
    /// A Paraver trace from Extrae, named by its `.prv` file.
    Paraver,
}

/// The operations of every rank, parsed once. Any number of simulations can share it.
///
/// A large native trace stays on disk, and each run reads it as it goes. Its file must not change meanwhile.
#[derive(Clone)]
pub struct Trace {
    pub(crate) format: Format,
    /// The operations, if they stay on disk. The blocks are then empty and only name files, and `recording` has no
    /// results or polls. [`each_op`](Self::each_op) and [`look_up`](Self::look_up) serve both kinds of trace, while
    /// [`ops`](Self::ops), [`op`](Self::op) and `named_ops` need the [`whole`](Self::whole) one.
    pub(crate) store: Option<Arc<store::Store>>,
    /// There is at least one.
    pub(crate) blocks: Vec<Block>,
    /// One for each rank.
    pub(crate) extents: Vec<Extent>,
    /// The first is the world.
    pub(crate) comms: Vec<Comm>,
    pub(crate) windows: Vec<Window>,
    /// Empty, unless this is a workload or names its ranks as tasks.
    pub(crate) jobs: Vec<Job>,
    /// The call sites that its operations name.
    pub(crate) sites: Vec<KnownSite>,
    pub(crate) about: Option<String>,
    pub(crate) recording: Recording,
    /// The sizes of collectives are estimates, or left out for some datatypes, so members' sizes cannot be compared.
    pub(crate) has_inexact_sizes: bool,
    /// What the reader assumed or passed over, each said once.
    pub(crate) notes: Vec<String>,
}

impl Trace {
    /// The most ranks that a trace can have.
    pub const MAX_RANKS: u32 = crate::base::limits::MAX_RANKS;

    /// A trace with the world as its only communicator.
    pub(crate) fn new(format: Format, blocks: Vec<Block>, extents: Vec<Extent>) -> Self {
        let comms = vec![Comm::run("world", Rank::new(0), extents.len() as u32)];
        Self {
            format,
            store: None,
            blocks,
            extents,
            comms,
            windows: Vec::new(),
            jobs: Vec::new(),
            sites: Vec::new(),
            about: None,
            recording: Recording::default(),
            has_inexact_sizes: false,
            notes: Vec::new(),
        }
    }

    /// Ranks that do nothing, to be placed as those of a live program are.
    pub(crate) fn idle(ranks: u32) -> Self {
        Self::new(Format::Native, vec![Block::default()], vec![Extent::default(); ranks as usize])
    }

    /// The number of ranks.
    pub fn ranks(&self) -> u32 {
        self.extents.len() as u32
    }

    /// The format that it was read from.
    pub fn format(&self) -> Format {
        self.format
    }

    /// What the reader had to assume or pass over. Show these to whoever reads the results.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Whether it records a real run. Such a program may have made other calls after other results.
    pub fn is_recording(&self) -> bool {
        self.recording.is_real()
    }

    /// The files that its operations and its jobs' hosts were read from. An index or a workload names several.
    pub fn files(&self) -> Vec<&Path> {
        let hostfiles = self.jobs.iter().filter_map(|job| Some(job.launch.hosts.as_ref()?.path.as_path()));
        let files: BTreeSet<&Path> = self.blocks.iter().map(|block| block.file.as_path()).chain(hostfiles).collect();
        files.into_iter().collect()
    }

    /// The number of operations of all ranks.
    pub(crate) fn operations(&self) -> u64 {
        self.extents.iter().map(|extent| u64::from(extent.len)).sum()
    }

    /// The position of a rank's job, if the trace has jobs.
    #[inline]
    pub(crate) fn job_of(&self, rank: Rank) -> Option<usize> {
        Some(self.jobs.partition_point(|job| job.ranks.end <= rank.get())).filter(|&job| job < self.jobs.len())
    }

    /// An operation's name with its file and line, such as `1:0 (ring.jsonl:3)`.
    pub(crate) fn cite(&self, id: OpId) -> String {
        self.place(id).map_or(id.to_string(), |place| format!("{id} ({})", place.with_caller()))
    }

    /// Such as `rank 3 (task 1 of worker)`.
    pub(crate) fn peer(&self, rank: Rank) -> String {
        words::peer(rank, self.job_of(rank).map(|job| (self.jobs[job].task_of(rank), &*self.jobs[job].name)))
    }

    /// The block that holds a rank's operations and their side tables.
    #[inline]
    pub(crate) fn block(&self, rank: Rank) -> &Block {
        &self.blocks[self.extents[rank.index()].block as usize]
    }

    /// A rank's operations: `RANK:N` is the N-th.
    #[inline]
    pub(crate) fn ops(&self, rank: Rank) -> &[Op] {
        let Extent { block, start, len } = self.extents[rank.index()];
        &self.blocks[block as usize].ops[start as usize..][..len as usize]
    }

    /// As [`ops`](Self::ops), but none for a trace on disk. So a run in memory never has to ask which kind it has.
    #[inline]
    pub(crate) fn ops_in_memory(&self, rank: Rank) -> &[Op] {
        let Extent { block, start, len } = self.extents[rank.index()];
        self.blocks[block as usize].ops.get(Span { start, len }.range()).unwrap_or_default()
    }

    /// Every operation with its name, rank by rank.
    pub(crate) fn named_ops(&self) -> impl Iterator<Item = (OpId, &Op)> {
        Rank::all(self.ranks()).flat_map(|rank| (0..).map(move |index| OpId::of(rank, index)).zip(self.ops(rank)))
    }

    /// The dependencies among a rank's operations, unless it runs them in sequence.
    #[inline]
    pub(crate) fn graph(&self, rank: Rank) -> Option<&Graph> {
        let Extent { block, start, len } = self.extents[rank.index()];
        let block = Some(&self.blocks[block as usize]).filter(|block| block.graphs.is_some())?;
        Some(block.likeness(start).filter(|_| len > 0).map_or(Graph::empty(), |like| &like.graph))
    }

    pub(crate) fn has_graphs(&self) -> bool {
        self.blocks.iter().any(|block| block.graphs.is_some())
    }

    /// Whether any operation of a graph names a CPU or NIC other than 0.
    pub(crate) fn has_units(&self) -> bool {
        self.blocks.iter().flat_map(|block| &block.graphs).flatten().any(|like| like.graph.has_units())
    }

    /// The operation of this name, if there is one.
    pub(crate) fn op(&self, id: OpId) -> Option<&Op> {
        (id.rank < self.ranks()).then(|| self.ops(id.owner()).get(id.index as usize)).flatten()
    }
}

impl Graphs for Trace {
    #[inline]
    fn graph_of(&self, rank: Rank) -> Option<RankGraph<'_>> {
        self.graph(rank).map(|graph| RankGraph { graph, ops: self.ops(rank) })
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Trace").field("format", &self.format).field("ranks", &self.ranks()).finish_non_exhaustive()
    }
}
