//! How a run is watched. Observers change nothing, and cost nothing when there are none.

use crate::base::ids::{OpId, Rank};
use crate::platform::network::Route;
use crate::program::Program;
use crate::protocol::{Event, Message};

/// Times are nanoseconds. In an exploration they are all 0.
pub(crate) trait Observer {
    /// Events come in the order in which they happen.
    fn see(&mut self, now: f64, event: &Event, program: &dyn Program);

    /// Whether it needs `Began`, `Arrived` and `Collected`, which are half of all events.
    fn follows_calls(&self) -> bool {
        true
    }

    /// Several events of one moment. It spares a driver a dynamic call for each.
    fn see_all(&mut self, now: f64, events: &[Event], program: &dyn Program) {
        events.iter().for_each(|event| self.see(now, event, program));
    }

    /// A rank computes, sleeps or pays an overhead. Told at its start or at its end.
    fn busy(&mut self, _busy: &Busy) {}

    /// A rendezvous has waited until now for one of its ends to be in MPI.
    fn stalled(&mut self, _stall: &Stall) {}

    /// A message's data has crossed the network.
    fn carried(&mut self, _carried: &Carried<'_>) {}
}

/// What a stretch of time is spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cost {
    Compute,
    /// Sleeping, polling, downtime, or waiting for a job's start.
    Sleep,
    /// A CPU's or NIC's time for a message, or making a channel.
    Overhead,
    Latency,
    /// A message's bytes at the rate that they would have alone.
    Bandwidth,
    /// The rest of a transfer or computation that shares links or cores.
    Contention,
    /// Jitter, or a script's delay.
    Delay,
}

/// A stretch of a rank's own time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Busy {
    pub(crate) rank: Rank,
    /// What it is spent on. For a LogGOPS message at its receiver, that is the send.
    pub(crate) op: OpId,
    pub(crate) cost: Cost,
    pub(crate) start: f64,
    pub(crate) end: f64,
}

/// The time in which a message's bytes flowed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Carried<'a> {
    pub(crate) message: &'a Message,
    /// Whether they left without waiting for the match.
    pub(crate) eager: bool,
    pub(crate) start: f64,
    pub(crate) end: f64,
    /// Under the flow model: the route, and the bytes that its links carried.
    pub(crate) flow: Option<(&'a Route, f64)>,
}

/// A matched message that needed progress.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stall {
    /// The request at the other end, which could only wait, and whether that is the send.
    pub(crate) waiting: (OpId, bool),
    /// The operation in which the absent rank makes progress.
    pub(crate) absent: OpId,
    pub(crate) now: f64,
}
