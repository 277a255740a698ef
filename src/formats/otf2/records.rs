//! The records of an archive that a replay needs, as plain values. Ids are the archive's own.

/// OTF2's "undefined" for 32-bit ids and ranks.
pub(super) const UNDEFINED: u32 = u32::MAX;

#[derive(Clone, Debug)]
#[cfg_attr(all(feature = "cli", any(test, feature = "internals")), derive(serde::Deserialize))]
pub(super) enum Definition {
    TicksPerSecond(u64),
    Text { id: u32, text: String },
    TreeNode { id: u32, name: u32, class: u32, parent: u32 },
    Process { id: u32, tree_node: u32 },
    Location { id: u64, process: u32 },
    Region { id: u32, name: u32, role: u8, paradigm: u8, file: u32, first_line: u32 },
    Source { id: u32, file: u32, line: u32 },
    Context { id: u32, region: u32, source: u32, parent: u32 },
    Group { id: u32, kind: u8, paradigm: u8, flags: u32, members: Vec<u64> },
    Comm { id: u32, name: u32, group: u32 },
    Window { id: u32, comm: u32 },
}

#[derive(Clone, Copy, Debug)]
#[cfg_attr(all(feature = "cli", any(test, feature = "internals")), derive(serde::Deserialize))]
pub(super) struct Envelope {
    pub(super) peer: u32,
    pub(super) comm: u32,
    pub(super) tag: u32,
    pub(super) bytes: u64,
}

/// One member's share in a collective. `op` is an `OTF2_CollectiveOp`.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(all(feature = "cli", any(test, feature = "internals")), derive(serde::Deserialize))]
pub(super) struct Share {
    pub(super) op: u8,
    pub(super) comm: u32,
    pub(super) root: u32,
    pub(super) sent: u64,
    pub(super) received: u64,
}

#[derive(Clone, Copy, Debug)]
#[cfg_attr(all(feature = "cli", any(test, feature = "internals")), derive(serde::Deserialize))]
pub(super) enum Event {
    /// The program or thread started.
    Begin,
    Enter(u32),
    /// A region is entered from a source code location.
    EnterFrom(u32, u32),
    Leave(u32),
    /// The region of a calling context is entered.
    EnterContext(u32),
    LeaveContext(u32),
    /// The tracer wrote its buffer out, until this tick.
    Flush(u64),
    Measuring(bool),
    Mpi(Record),
}

/// What an MPI call did. A lone `u64` is a request's id.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(all(feature = "cli", any(test, feature = "internals")), derive(serde::Deserialize))]
pub(super) enum Record {
    Send(Envelope),
    Recv(Envelope),
    Isend(Envelope, u64),
    IsendComplete(u64),
    IrecvRequest(u64),
    Irecv(Envelope, u64),
    Cancelled(u64),
    Collective(Share),
    CollectiveRequest(u64),
    CollectiveComplete(Share, u64),
    OneSided(u32, OneSided),
}

/// What a call did to a window. A `target` of [`UNDEFINED`] means every rank.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(all(feature = "cli", any(test, feature = "internals")), derive(serde::Deserialize))]
pub(super) enum OneSided {
    Put { target: u32, bytes: u64, id: u64 },
    Get { target: u32, bytes: u64, id: u64 },
    Atomic { target: u32, kind: u8, bytes: u64, id: u64 },
    Complete { id: u64 },
    CompleteRemote,
    Collective { op: u8 },
    GroupSync { synchronised: bool, group: u32 },
    Lock { target: u32, exclusive: bool },
    Unlock { target: u32 },
    Sync { target: u32 },
}
