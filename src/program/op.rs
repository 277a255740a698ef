//! Calls as traces and graphs store them: packed into 24 bytes each, with their lists in side tables.
//!
//! Every peer here is a world rank, [`Rank::ANY`] or [`Rank::NULL`]: readers translate ranks within a communicator.

use std::ops::Range;

use super::{AccessKind, CollectiveKind, EpochKind, Mode, Recv, Send, Transfer, Until, Work};
use crate::base::ids::{CommIndex, Rank, Slot, Tag, WindowId};

/// One line of a trace. [`Call`](super::Call) says what each does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Op {
    Nothing,
    Work(Work),
    Send {
        mode: Mode,
        comm: CommIndex,
        to: Rank,
        tag: Tag,
        slot: Slot,
        bytes: u64,
    },
    Recv {
        polled: bool,
        comm: CommIndex,
        from: Rank,
        tag: Tag,
        slot: Slot,
        capacity: u64,
    },
    /// A `Send` at `parts[first]` and a `Recv` at `parts[first + 1]`, both `Slot::BLOCKING`, started together.
    /// With a slot it is `MPI_Isendrecv`, whose one request stands for both.
    Sendrecv {
        first: u32,
        slot: Slot,
    },
    /// Makes the persistent request `parts[part]`, a `Send` or `Recv` with a slot, and starts nothing.
    Persistent {
        part: u32,
    },
    /// Starts persistent requests: each of these `lists` entries is an index into `parts`.
    Start {
        parts: Span,
    },
    Probe {
        blocking: bool,
        comm: CommIndex,
        from: Rank,
        tag: Tag,
        message: Slot,
    },
    MatchedRecv {
        message: Slot,
        slot: Slot,
        capacity: u64,
    },
    Wait {
        blocking: bool,
        until: Until,
        requests: Requests,
    },
    Cancel {
        slot: Slot,
    },
    Free {
        slot: Slot,
    },
    BufferDetach,
    /// `root` is a rank within `comm`; `extra` is [`NO_EXTRA`] or an index into `extras`.
    /// [`CollectiveKind`] says what `bytes` counts.
    Collective {
        kind: CollectiveKind,
        comm: CommIndex,
        root: u32,
        slot: Slot,
        extra: u32,
        bytes: u64,
    },
    Access {
        kind: AccessKind,
        window: WindowId,
        target: Rank,
        slot: Slot,
        bytes: u64,
    },
    /// One-sided synchronisation. `targets` lists world ranks in `lists`: one for `Lock`, `Unlock`
    /// and `Flush`, the group for `Post` and `Start`, and otherwise none.
    Epoch {
        kind: EpochKind,
        window: WindowId,
        targets: Span,
    },
    Restart {
        downtime: f64,
    },
    /// `MPI_Pcontrol`. It does nothing in a run, and marks the part of the trace that is of interest.
    Pcontrol {
        level: i32,
    },
}

const _: () = assert!(size_of::<Op>() == 24);

impl Op {
    /// Whether it can stand for a loop of polls, or for the computation in one.
    pub(crate) fn can_have_polls(&self) -> bool {
        matches!(
            self,
            Self::Wait { blocking: true, .. }
                | Self::Probe { blocking: true, .. }
                | Self::Work(Work::Time(_) | Work::Flops(_))
        )
    }

    /// What it does, if it is a send or a receive.
    #[inline(always)]
    pub(crate) fn transfer(&self) -> Option<Transfer> {
        match *self {
            Self::Send { mode, comm, to, tag, slot, bytes } => {
                Some(Transfer::Send(Send { mode, comm: comm.into(), to, tag, slot, bytes }))
            }
            Self::Recv { polled, comm, from, tag, slot, capacity } => {
                Some(Transfer::Recv(Recv { polled, comm: comm.into(), from, tag, slot, capacity }))
            }
            _ => None,
        }
    }

    /// Where it keeps a request or a message, if it is of a kind that can.
    pub(crate) fn slot_mut(&mut self) -> Option<&mut Slot> {
        match self {
            Self::Send { slot, .. }
            | Self::Recv { slot, .. }
            | Self::Sendrecv { slot, .. }
            | Self::MatchedRecv { slot, .. }
            | Self::Access { slot, .. }
            | Self::Collective { slot, .. }
            | Self::Probe { message: slot, .. } => Some(slot),
            _ => None,
        }
    }

    /// Whether it is a wait, or blocks and has a form that does not.
    pub(crate) fn can_be_overlapped(&self) -> bool {
        match *self {
            Self::Send { slot, .. } | Self::Recv { slot, .. } | Self::Sendrecv { slot, .. } => slot == Slot::BLOCKING,
            Self::Collective { kind, slot, .. } => slot == Slot::BLOCKING && kind.has_nonblocking_form(),
            Self::Wait { blocking, .. } => blocking,
            _ => false,
        }
    }
}

/// Whether a call returns with its work done, with a request, or with a request yet to be started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Blocking,
    Immediate,
    Persistent,
}

/// The requests that a wait or test names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Requests {
    /// The oldest of this slot. A test that fails moves it to the slot's back.
    Oldest(Slot),
    /// Those of the slots in this part of `lists`.
    Listed(Span),
    /// Every open request of the rank.
    Open,
}

/// A run of entries in one of a block's side tables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) len: u32,
}

impl Span {
    /// Appends `items` to `table`, and gives their place.
    pub(crate) fn append<T>(table: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Self {
        let start = table.len();
        table.extend(items);
        Self { start: start as u32, len: (table.len() - start) as u32 }
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

/// The `extra` of a collective that needs none.
pub(crate) const NO_EXTRA: u32 = u32::MAX;

/// What few collectives need, kept out of [`Op`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Extra {
    /// Runs of `counts`. Each is empty, or as long as the communicator, or as the list of neighbours.
    pub(crate) counts: Span,
    pub(crate) recv_counts: Span,
    /// For an `allgatherv` without `counts`, a run of the block's `gathered`.
    pub(crate) gathered: Span,
    /// Runs of `lists`: a neighbourhood collective's peers, as ranks within the communicator.
    pub(crate) destinations: Span,
    pub(crate) sources: Span,
    /// A `scatterv` that does not say how much this member receives.
    pub(crate) lacks_bytes: bool,
    /// Computed afterwards, on every member.
    pub(crate) flops: f64,
    /// The bytes of one element, or 0 if unknown. SimGrid picks a reduce-scatter by elements.
    pub(crate) element: u32,
}
