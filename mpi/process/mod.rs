//! A rank as a process: how it is started, and what it shares with the simulator.

pub(crate) mod arena;
pub(crate) mod clock;
pub(crate) mod link;
pub(crate) mod polling;
mod python;
pub(crate) mod server;
pub(crate) mod site;

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use crate::facade::memory;
use crate::facade::os::{self, Descriptor};
use crate::prelude::*;
use crate::wire::{self, header, post};

/// Where in the fork server's folder under `/proc` the shared memory and the bell are, and the rank's number.
const RANK_VARIABLE: &str = "MPISIM_RANK";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    BeforeInit,
    Running,
    Finalized,
}

static STAGE: AtomicU8 = AtomicU8::new(Stage::BeforeInit as u8);

pub(crate) fn stage() -> Stage {
    [Stage::BeforeInit, Stage::Running, Stage::Finalized][usize::from(STAGE.load(Relaxed))]
}

pub(crate) fn set_stage(stage: Stage) {
    STAGE.store(stage as u8, Relaxed);
}

#[inline]
pub(crate) fn require_running() -> Result<()> {
    match stage() {
        Stage::Running => Ok(()),
        Stage::BeforeInit => fail!(ERR_OTHER, "it comes before MPI_Init"),
        Stage::Finalized => fail!(ERR_OTHER, "it comes after MPI_Finalize"),
    }
}

/// The memory that all ranks share with the simulator.
#[derive(Clone, Copy)]
pub(crate) struct Shared {
    address: usize,
    length: usize,
    /// A pipe that wakes the simulator.
    bell: Descriptor,
}

impl Shared {
    /// Opens the descriptors of the process `owner`, since a wrapper may have closed the inherited ones.
    fn open(owner: &str, memory: &str, bell: &str) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(format!("/proc/{owner}/fd/{memory}"))?;
        let bell = File::options().write(true).open(format!("/proc/{owner}/fd/{bell}"))?.into_raw_fd() as usize;
        let length = file.metadata()?.len() as usize;
        Ok(Self { address: os::map(file.as_raw_fd() as usize, length)?, length, bell })
    }

    fn header(&self, word: usize) -> &'static AtomicU64 {
        &memory::shared_words(self.address, header::WORDS)[word]
    }

    fn ranks(&self) -> u32 {
        self.header(header::RANKS).load(Relaxed) as u32
    }

    fn post_box(&self, rank: u32) -> &'static [AtomicU64] {
        memory::shared_words(self.address + 8 * wire::post_box(self.ranks() as usize, rank as usize), post::WORDS)
    }

    /// Wakes the simulator. A process whose simulator has gone has nothing left to do.
    fn ring(&self) {
        if os::write_byte(self.bell).is_err() {
            os::exit(1);
        }
    }
}

/// The rank that this process is.
pub(crate) struct Rank {
    shared: Shared,
    post: &'static [AtomicU64],
    pub(crate) rank: u32,
    pub(crate) ranks: u32,
    checks: bool,
    pub(crate) measures: bool,
    joins_output: bool,
}

static RANK: OnceLock<Rank> = OnceLock::new();
/// The fork server's mapping, which its children inherit.
static INHERITED: OnceLock<Shared> = OnceLock::new();

/// The process must have joined.
pub(crate) fn own() -> &'static Rank {
    RANK.get().expect("MPI_Init has been called")
}

/// Whether MPI's rules for callers are checked beyond what a real MPI checks.
pub(crate) fn checks() -> bool {
    RANK.get().is_some_and(|rank| rank.checks)
}

/// Takes this process's place as a rank. Of a wrapper script and all that it starts, one process may.
pub(crate) fn join() {
    let variable = std::env::var(RANK_VARIABLE).unwrap_or_default();
    let [owner, memory, bell, rank, _date] = variable.split(',').collect::<Vec<_>>()[..] else {
        os::die("this MPI library works only under `mpisim exec`, and with the environment that it sets");
    };
    let shared = INHERITED.get().copied().map_or_else(|| Shared::open(owner, memory, bell), Ok);
    let shared = shared.unwrap_or_else(|cause| os::die(&format!("the simulator cannot be reached: {cause}")));
    let rank = rank.parse().ok().filter(|&rank| rank < shared.ranks());
    let rank = rank.unwrap_or_else(|| os::die("MPISIM_RANK has been changed"));
    let (post, is_set) = (shared.post_box(rank), |word| shared.header(word).load(Relaxed) != 0);
    if post[post::IS_TAKEN].swap(1, Relaxed) != 0 {
        os::die("a second process of this rank calls MPI_Init; run each MPI program under an `mpisim exec` of its own");
    }
    os::die_with_parent();
    os::write_whole_lines();
    if shared.header(header::HELD).load(Relaxed) == u64::from(rank) + 1 {
        os::allow_debuggers();
    }
    let (checks, measures, joins_output) =
        (is_set(header::CHECKS), is_set(header::MEASURES), is_set(header::JOINS_OUTPUT));
    RANK.get_or_init(|| Rank { shared, post, rank, ranks: shared.ranks(), checks, measures, joins_output });
}

impl Rank {
    /// The simulated node that a world rank runs on.
    pub(crate) fn node_of(&self, rank: u32) -> u64 {
        memory::read(self.shared.address + 8 * (header::WORDS + rank as usize))
    }
}
