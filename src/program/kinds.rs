//! The kinds and modes that calls have, in whichever form the calls are kept.

/// The capacity of a receive that can take any message.
pub(crate) const UNLIMITED: u64 = u64::MAX;

/// Time that a rank spends outside MPI.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Work {
    /// Computation, in nanoseconds on a core of its own.
    Time(f64),
    /// Computation that the machine's speed turns into time.
    Flops(f64),
    /// Nanoseconds in which no core is used.
    Sleep(f64),
}

impl Work {
    /// Its nanoseconds or flops.
    pub(crate) fn amount(self) -> f64 {
        let (Self::Time(amount) | Self::Flops(amount) | Self::Sleep(amount)) = self;
        amount
    }

    pub(crate) fn with_amount(mut self, new: f64) -> Self {
        let (Self::Time(amount) | Self::Flops(amount) | Self::Sleep(amount)) = &mut self;
        *amount = new;
        self
    }
}

/// MPI's four send modes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Mode {
    #[default]
    Standard,
    Sync,
    Buffered,
    Ready,
}

/// How many of its requests a wait or test needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Until {
    All,
    /// One, and it ends only that one.
    Any,
    /// At least one, and it ends all that are complete.
    Some,
}

/// The collectives. `counts` are bytes, one for each member in the communicator's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum CollectiveKind {
    Barrier,
    /// For this and the next four, `bytes` is the whole vector, the same on every member.
    Bcast,
    Reduce,
    Allreduce,
    Scan,
    Exscan,
    /// For this and the next three, `bytes` is one member's block, the same on every member.
    Gather,
    Scatter,
    Allgather,
    Alltoall,
    /// `bytes` is what this member sends.
    Gatherv,
    /// The root's `counts` are what it sends to each member.
    Scatterv,
    /// `bytes` is what this member sends; `counts`, if known, what each member sends.
    Allgatherv,
    /// `counts` are what this member sends to each member; `recv_counts`, if known, what it expects from each.
    Alltoallv,
    /// `counts` are what each member ends with; without them, each ends with `bytes`.
    ReduceScatter,
    /// For this and the next three, `counts` go to the `destinations`, and `recv_counts` come from the `sources`.
    NeighborAllgather,
    NeighborAllgatherv,
    NeighborAlltoall,
    NeighborAlltoallv,
    /// Makes communicators whose members are known only once every member has called.
    CommSplit,
    CommDup,
    /// Makes a communicator whose members each caller knows already.
    CommCreate,
    CommDisconnect,
    WinCreate,
    WinFree,
    /// Makes a persistent collective.
    CollectiveInit,
}

impl CollectiveKind {
    /// Those for which a machine chooses an algorithm.
    pub(crate) const ALL: [Self; 15] = [
        Self::Barrier,
        Self::Bcast,
        Self::Reduce,
        Self::Allreduce,
        Self::Scan,
        Self::Exscan,
        Self::Gather,
        Self::Scatter,
        Self::Allgather,
        Self::Alltoall,
        Self::Gatherv,
        Self::Scatterv,
        Self::Allgatherv,
        Self::Alltoallv,
        Self::ReduceScatter,
    ];

    /// Its name in the native format and in settings.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Barrier => "barrier",
            Self::Bcast => "bcast",
            Self::Reduce => "reduce",
            Self::Allreduce => "allreduce",
            Self::Scan => "scan",
            Self::Exscan => "exscan",
            Self::Gather => "gather",
            Self::Scatter => "scatter",
            Self::Allgather => "allgather",
            Self::Alltoall => "alltoall",
            Self::Gatherv => "gatherv",
            Self::Scatterv => "scatterv",
            Self::Allgatherv => "allgatherv",
            Self::Alltoallv => "alltoallv",
            Self::ReduceScatter => "reduce_scatter",
            Self::NeighborAllgather => "neighbor_allgather",
            Self::NeighborAllgatherv => "neighbor_allgatherv",
            Self::NeighborAlltoall => "neighbor_alltoall",
            Self::NeighborAlltoallv => "neighbor_alltoallv",
            Self::CommSplit => "comm_split",
            Self::CommDup => "comm_dup",
            Self::CommCreate => "comm_create",
            Self::CommDisconnect => "comm_disconnect",
            Self::WinCreate => "win_create",
            Self::WinFree => "win_free",
            Self::CollectiveInit => "collective_init",
        }
    }

    pub(crate) fn is_neighborhood(self) -> bool {
        (Self::NeighborAllgather..=Self::NeighborAlltoallv).contains(&self)
    }

    /// Whether it carries none of the program's data. A machine times these as barriers.
    pub(crate) fn is_dataless(self) -> bool {
        self == Self::Barrier || self >= Self::CommSplit
    }

    pub(crate) fn has_nonblocking_form(self) -> bool {
        self < Self::CommSplit || self == Self::CommDup
    }

    pub(crate) fn has_root(self) -> bool {
        matches!(self, Self::Bcast | Self::Reduce | Self::Gather | Self::Scatter | Self::Gatherv | Self::Scatterv)
    }
}

/// The one-sided operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AccessKind {
    Put,
    Get,
    Accumulate,
    GetAccumulate,
    FetchAndOp,
    CompareAndSwap,
}

/// The calls that open, close and flush one-sided epochs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EpochKind {
    Fence,
    Lock { exclusive: bool },
    Unlock,
    LockAll,
    UnlockAll,
    Flush,
    FlushAll,
    Post,
    Start,
    Complete,
    Wait,
}
