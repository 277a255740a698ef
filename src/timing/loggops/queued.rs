//! The jobs that wait on the event queue and in the stations' lines.

use super::stations::{Need, StationId};
use crate::base::slab::Handle;
use crate::protocol::{MessageId, RequestId, Task};
use crate::timing::run::Intervention;
use crate::trace::{Verb, Work};

/// What follows an operation of a graph in one job: `more` operations of its kind, each `stride` after the last.
///
/// Nothing can come between the tickets of those that one event releases, so they can share one. Schedules are
/// mostly written by loops, which makes such series long.
#[derive(Clone, Copy, Default)]
pub(super) struct Series {
    more: u8,
    stride: u8,
}

impl Series {
    /// Takes in the operation that is `distance` after the first, if that continues the series.
    #[inline(always)]
    pub(super) fn extend(&mut self, distance: u32) -> bool {
        let stride = if self.more == 0 { distance as u8 } else { self.stride };
        let continues = self.more < u8::MAX && distance == (u32::from(self.more) + 1) * u32::from(stride);
        if continues {
            *self = Self { more: self.more + 1, stride };
        }
        continues
    }
}

/// The computation that a task other than a node has asked for.
#[derive(Clone, Copy)]
pub(super) struct Computation {
    pub(super) task: Task,
    pub(super) work: Work,
}

#[derive(Clone, Copy)]
pub(super) enum Job {
    /// An operation of a graph, which takes its step only when it is served.
    Node(Task, Verb, Series),
    Compute(Handle<Computation>),
    Send(MessageId),
    Recv(RequestId),
    /// A message at its receiver. One that was `delayed` has lost its place among the tickets.
    Message {
        id: MessageId,
        delayed: bool,
    },
    /// A task that is no graph's node takes its next step.
    Step(Task),
    Intervention(Handle<Intervention>),
}

#[derive(Clone, Copy)]
pub(super) struct Queued {
    pub(super) job: Job,
    /// Its station, and in the top bit whether others stand in line behind it.
    place: u32,
}

impl Queued {
    const LEADS: u32 = 1 << 31;

    #[inline]
    pub(super) fn at(station: StationId, job: Job) -> Self {
        Self { job, place: station }
    }

    #[inline]
    pub(super) fn leading(self) -> Self {
        Self { place: self.place | Self::LEADS, ..self }
    }

    #[inline]
    pub(super) fn station(self) -> StationId {
        self.place & !Self::LEADS
    }

    #[inline]
    pub(super) fn leads(self) -> bool {
        self.place & Self::LEADS != 0
    }
}

const _: () = assert!(size_of::<Queued>() == 16);

impl Job {
    /// `None` for a job that never waits.
    #[inline]
    pub(super) fn need(self) -> Option<Need> {
        match self {
            Self::Node(_, Verb::Calc, _) | Self::Compute(..) => Some(Need::Nothing),
            Self::Node(_, Verb::Send, _) | Self::Send(_) => Some(Need::Transmit),
            Self::Message { .. } => Some(Need::Receive),
            Self::Node(_, Verb::Recv, _) | Self::Recv(_) | Self::Step(_) | Self::Intervention(_) => None,
        }
    }

    /// What is left of it once it has been served.
    #[inline(always)]
    pub(super) fn rest(self) -> Option<Self> {
        let Self::Node(task, verb, Series { more, stride }) = self else { return None };
        Some(Self::Node(task.node_after(stride.into()), verb, Series { more: more.checked_sub(1)?, stride }))
    }

    /// The order among a rank's jobs that one event releases.
    #[inline]
    pub(super) fn precedence(self) -> u8 {
        match self {
            Self::Node(_, Verb::Send, _) => 0,
            Self::Node(_, Verb::Recv, _) => 1,
            _ => 2,
        }
    }
}
