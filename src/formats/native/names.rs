//! What the names and numbers on a line refer to. All threads share it.

use std::sync::Mutex;

use rustc_hash::FxHashMap;

use super::cluster::Seat;
use super::line_error::{Checked, LineError};
use crate::base::error::Error;
use crate::base::ids::{CommIndex, Rank, Slot, WindowId};
use crate::trace::{Address, Comm, Job, Trace, Window};

/// A request's or message's number, squeezed into the place of a slot until slots are given out.
pub(super) type Handle = Slot;

/// Numbers below this are their own handles.
const FIRST_ALIAS: u32 = 1 << 31;

pub(super) struct Names<'h> {
    pub(super) comms: &'h [Comm],
    pub(super) windows: &'h [Window],
    /// The number of call sites.
    pub(super) sites: usize,
    /// From this one on, each of `comms` is the remote group of an intercommunicator.
    first_intercomm: usize,
    /// The jobs that addresses name, unless a `seat` gives them.
    jobs: &'h [Job],
    seat: Option<Seat<'h>>,
    comm_ids: FxHashMap<&'h str, CommIndex>,
    window_ids: FxHashMap<&'h str, WindowId>,
    /// Handles for negative and huge numbers, such as addresses. Which gets which reaches no result.
    aliases: Mutex<FxHashMap<i64, Handle>>,
}

impl<'h> Names<'h> {
    /// The last `intercomms` of the trace's communicators are remote groups.
    pub(super) fn new(trace: &'h Trace, intercomms: usize, seat: Option<Seat<'h>>) -> Self {
        let Trace { comms, windows, jobs, sites, .. } = trace;
        Self {
            sites: sites.len(),
            comms,
            windows,
            first_intercomm: comms.len() - intercomms,
            jobs,
            seat,
            comm_ids: comms.iter().map(|comm| &*comm.name).zip((0..=u16::MAX).map(CommIndex::new)).collect(),
            window_ids: windows.iter().map(|window| &*window.name).zip((0..=u16::MAX).map(WindowId::new)).collect(),
            aliases: Mutex::default(),
        }
    }

    pub(super) fn comm(&self, name: &str) -> Checked<CommIndex> {
        self.comm_ids.get(name).copied().ok_or_else(|| {
            let error = Error::new(format!("communicator `{name}` is not among the header's `comms`"));
            LineError::in_field("comm", error.suggest(name, self.comms.iter().map(|comm| &comm.name)))
        })
    }

    pub(super) fn is_intercomm(&self, comm: CommIndex) -> bool {
        comm.index() >= self.first_intercomm
    }

    /// The world rank that the address in `field` names.
    pub(super) fn worker(&self, field: &'static str, address: &str) -> Checked<Rank> {
        let rank = Address::parse(address).and_then(|address| match self.seat {
            Some(seat) => address.rank(seat.jobs).map(|rank| seat.inward(rank)),
            None => address.rank(self.jobs),
        });
        rank.map_err(|error| LineError::in_field(field, error))
    }

    pub(super) fn window(&self, name: &str) -> Checked<WindowId> {
        self.window_ids.get(name).copied().ok_or_else(|| {
            let error = Error::new(format!("window `{name}` is not among the header's `windows`"))
                .help(format!(r#"add "windows":{{"{name}":"world"}} to the header"#));
            LineError::in_field("win", error.suggest(name, self.windows.iter().map(|window| &window.name)))
        })
    }

    #[inline]
    pub(super) fn handle(&self, number: i64) -> Handle {
        if (0..i64::from(FIRST_ALIAS)).contains(&number) { Handle::new(number as u32) } else { self.alias(number) }
    }

    #[cold]
    fn alias(&self, number: i64) -> Handle {
        let mut aliases = self.aliases.lock().expect("no thread panics with the lock");
        let next = Handle::new(FIRST_ALIAS + aliases.len() as u32);
        *aliases.entry(number).or_insert(next)
    }

    /// The number as it was written.
    pub(super) fn number(&self, handle: Handle) -> i64 {
        let aliases = self.aliases.lock().expect("no thread panics with the lock");
        aliases.iter().find(|&(_, &alias)| alias == handle).map_or(handle.get().into(), |(&number, _)| number)
    }
}
