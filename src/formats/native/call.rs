//! The values of a line's `op`, and what each one does.

use serde::{Deserialize, Serialize};

use crate::base::ids::{OpId, Slot};
use crate::trace::{AccessKind, Block, CollectiveKind, EpochKind, Form, Op, Requests, Span, Trace, Until, Work};

/// What a call does, with the calls that differ only in a detail brought together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Send(Form),
    Recv(Form),
    Sendrecv(Form),
    Probe { blocking: bool, keeps: bool },
    MatchedRecv(Form),
    Start,
    StartAll,
    Free,
    Cancel,
    BufferDetach,
    WaitOne { blocking: bool },
    WaitMany { blocking: bool, until: Until },
    Collective(CollectiveKind, Form),
    Access(AccessKind),
    Epoch(EpochKind),
    Compute,
    Sleep,
    Restart,
    Pcontrol,
    Nothing,
}

/// Lists each call once, for serde, the quick scanner, the reader and the writer alike.
macro_rules! calls {
    ($($variant:ident $name:literal $action:expr;)*) => {
        /// The operation: an MPI call in lower case without `MPI_`, or `compute`, `sleep`, `restart` or `nothing`.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        pub(crate) enum Call {
            #[default]
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Call {
            const ALL: &[Self] = &[$(Self::$variant),*];

            pub(super) fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            #[inline]
            pub(super) fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            #[inline]
            pub(super) fn action(self) -> Action {
                use {Action::*, CollectiveKind as Kind, Form::*};
                match self { $(Self::$variant => $action,)* }
            }
        }
    };
}

calls! {
    Nothing "nothing" Nothing;
    Compute "compute" Compute;
    Send "send" Send(Blocking);
    Isend "isend" Send(Immediate);
    Recv "recv" Recv(Blocking);
    Irecv "irecv" Recv(Immediate);
    Wait "wait" WaitOne { blocking: true };
    Waitall "waitall" WaitMany { blocking: true, until: Until::All };
    Waitany "waitany" WaitMany { blocking: true, until: Until::Any };
    Waitsome "waitsome" WaitMany { blocking: true, until: Until::Some };
    Test "test" WaitOne { blocking: false };
    Testall "testall" WaitMany { blocking: false, until: Until::All };
    Testany "testany" WaitMany { blocking: false, until: Until::Any };
    Testsome "testsome" WaitMany { blocking: false, until: Until::Some };
    Sendrecv "sendrecv" Sendrecv(Blocking);
    Isendrecv "isendrecv" Sendrecv(Immediate);
    SendInit "send_init" Send(Persistent);
    RecvInit "recv_init" Recv(Persistent);
    Start "start" Start;
    Startall "startall" StartAll;
    RequestFree "request_free" Free;
    Cancel "cancel" Cancel;
    BufferDetach "buffer_detach" BufferDetach;
    Probe "probe" Probe { blocking: true, keeps: false };
    Iprobe "iprobe" Probe { blocking: false, keeps: false };
    Mprobe "mprobe" Probe { blocking: true, keeps: true };
    Improbe "improbe" Probe { blocking: false, keeps: true };
    Mrecv "mrecv" MatchedRecv(Blocking);
    Imrecv "imrecv" MatchedRecv(Immediate);
    Sleep "sleep" Sleep;
    Restart "restart" Restart;
    Pcontrol "pcontrol" Pcontrol;
    Barrier "barrier" Collective(Kind::Barrier, Blocking);
    Bcast "bcast" Collective(Kind::Bcast, Blocking);
    Reduce "reduce" Collective(Kind::Reduce, Blocking);
    Allreduce "allreduce" Collective(Kind::Allreduce, Blocking);
    Scan "scan" Collective(Kind::Scan, Blocking);
    Exscan "exscan" Collective(Kind::Exscan, Blocking);
    Gather "gather" Collective(Kind::Gather, Blocking);
    Scatter "scatter" Collective(Kind::Scatter, Blocking);
    Allgather "allgather" Collective(Kind::Allgather, Blocking);
    Alltoall "alltoall" Collective(Kind::Alltoall, Blocking);
    Gatherv "gatherv" Collective(Kind::Gatherv, Blocking);
    Scatterv "scatterv" Collective(Kind::Scatterv, Blocking);
    Allgatherv "allgatherv" Collective(Kind::Allgatherv, Blocking);
    Alltoallv "alltoallv" Collective(Kind::Alltoallv, Blocking);
    ReduceScatter "reduce_scatter" Collective(Kind::ReduceScatter, Blocking);
    Ibarrier "ibarrier" Collective(Kind::Barrier, Immediate);
    Ibcast "ibcast" Collective(Kind::Bcast, Immediate);
    Ireduce "ireduce" Collective(Kind::Reduce, Immediate);
    Iallreduce "iallreduce" Collective(Kind::Allreduce, Immediate);
    Iscan "iscan" Collective(Kind::Scan, Immediate);
    Iexscan "iexscan" Collective(Kind::Exscan, Immediate);
    Igather "igather" Collective(Kind::Gather, Immediate);
    Iscatter "iscatter" Collective(Kind::Scatter, Immediate);
    Iallgather "iallgather" Collective(Kind::Allgather, Immediate);
    Ialltoall "ialltoall" Collective(Kind::Alltoall, Immediate);
    Igatherv "igatherv" Collective(Kind::Gatherv, Immediate);
    Iscatterv "iscatterv" Collective(Kind::Scatterv, Immediate);
    Iallgatherv "iallgatherv" Collective(Kind::Allgatherv, Immediate);
    Ialltoallv "ialltoallv" Collective(Kind::Alltoallv, Immediate);
    IreduceScatter "ireduce_scatter" Collective(Kind::ReduceScatter, Immediate);
    NeighborAllgather "neighbor_allgather" Collective(Kind::NeighborAllgather, Blocking);
    NeighborAllgatherv "neighbor_allgatherv" Collective(Kind::NeighborAllgatherv, Blocking);
    NeighborAlltoall "neighbor_alltoall" Collective(Kind::NeighborAlltoall, Blocking);
    NeighborAlltoallv "neighbor_alltoallv" Collective(Kind::NeighborAlltoallv, Blocking);
    CommSplit "comm_split" Collective(Kind::CommSplit, Blocking);
    CommDup "comm_dup" Collective(Kind::CommDup, Blocking);
    CommCreate "comm_create" Collective(Kind::CommCreate, Blocking);
    CommDisconnect "comm_disconnect" Collective(Kind::CommDisconnect, Blocking);
    WinCreate "win_create" Collective(Kind::WinCreate, Blocking);
    WinFree "win_free" Collective(Kind::WinFree, Blocking);
    CollectiveInit "collective_init" Collective(Kind::CollectiveInit, Blocking);
    IneighborAllgather "ineighbor_allgather" Collective(Kind::NeighborAllgather, Immediate);
    IneighborAllgatherv "ineighbor_allgatherv" Collective(Kind::NeighborAllgatherv, Immediate);
    IneighborAlltoall "ineighbor_alltoall" Collective(Kind::NeighborAlltoall, Immediate);
    IneighborAlltoallv "ineighbor_alltoallv" Collective(Kind::NeighborAlltoallv, Immediate);
    IcommDup "icomm_dup" Collective(Kind::CommDup, Immediate);
    Put "put" Access(AccessKind::Put);
    Get "get" Access(AccessKind::Get);
    Accumulate "accumulate" Access(AccessKind::Accumulate);
    GetAccumulate "get_accumulate" Access(AccessKind::GetAccumulate);
    FetchAndOp "fetch_and_op" Access(AccessKind::FetchAndOp);
    CompareAndSwap "compare_and_swap" Access(AccessKind::CompareAndSwap);
    Fence "fence" Epoch(EpochKind::Fence);
    Lock "lock" Epoch(EpochKind::Lock { exclusive: false });
    Unlock "unlock" Epoch(EpochKind::Unlock);
    LockAll "lock_all" Epoch(EpochKind::LockAll);
    UnlockAll "unlock_all" Epoch(EpochKind::UnlockAll);
    Flush "flush" Epoch(EpochKind::Flush);
    FlushAll "flush_all" Epoch(EpochKind::FlushAll);
    WinPost "win_post" Epoch(EpochKind::Post);
    WinStart "win_start" Epoch(EpochKind::Start);
    WinComplete "win_complete" Epoch(EpochKind::Complete);
    WinWait "win_wait" Epoch(EpochKind::Wait);
    Post "post" Epoch(EpochKind::Post);
    Complete "complete" Epoch(EpochKind::Complete);
}

impl Call {
    /// The call that writes `op`, which is of `block`.
    pub(super) fn of(op: &Op, block: &Block) -> Self {
        // The commonest calls need no search.
        match action_of(op, block) {
            Action::Compute => Self::Compute,
            Action::Send(Form::Blocking) => Self::Send,
            Action::Send(Form::Immediate) => Self::Isend,
            Action::Recv(Form::Blocking) => Self::Recv,
            Action::Recv(Form::Immediate) => Self::Irecv,
            action => *Self::ALL.iter().find(|call| call.action() == action).expect("the table holds every action"),
        }
    }
}

/// How many operations there are of each name.
pub(crate) struct CallCounts([u64; Call::ALL.len()]);

impl Default for CallCounts {
    fn default() -> Self {
        Self([0; _])
    }
}

impl CallCounts {
    pub(crate) fn add(&mut self, op: &Op, block: &Block) {
        self.0[Call::of(op, block) as usize] += 1;
    }

    /// Those that are not 0.
    pub(crate) fn by_name(&self) -> impl Iterator<Item = (&'static str, u64)> {
        Call::ALL.iter().zip(self.0).filter(|&(_, count)| count > 0).map(|(call, count)| (call.name(), count))
    }
}

/// The name that `op`, which is of `block`, has in the native format.
pub(crate) fn call_name(op: &Op, block: &Block) -> &'static str {
    Call::of(op, block).name()
}

impl Trace {
    /// The call at an operation, as the native format names it. After a rank's last comes its `finalize`.
    pub(crate) fn call_name(&self, op: OpId) -> &'static str {
        self.look_up(op, |entry| call_name(entry.op, entry.block)).unwrap_or("finalize")
    }
}

fn action_of(op: &Op, block: &Block) -> Action {
    let form = |slot| if slot == Slot::BLOCKING { Form::Blocking } else { Form::Immediate };
    match *op {
        Op::Nothing => Action::Nothing,
        Op::Work(Work::Sleep(_)) => Action::Sleep,
        Op::Work(_) => Action::Compute,
        Op::Send { slot, .. } => Action::Send(form(slot)),
        Op::Recv { slot, .. } => Action::Recv(form(slot)),
        Op::Sendrecv { slot, .. } => Action::Sendrecv(form(slot)),
        Op::BufferDetach => Action::BufferDetach,
        Op::Persistent { part } => match block.parts[part as usize] {
            Op::Send { .. } => Action::Send(Form::Persistent),
            _ => Action::Recv(Form::Persistent),
        },
        Op::Start { parts: Span { len: 1, .. } } => Action::Start,
        Op::Start { .. } => Action::StartAll,
        Op::Probe { blocking, message, .. } => Action::Probe { blocking, keeps: message != Slot::BLOCKING },
        Op::MatchedRecv { slot, .. } => Action::MatchedRecv(form(slot)),
        Op::Wait { blocking, requests: Requests::Oldest(_), .. }
        | Op::Wait { blocking, until: Until::All, requests: Requests::Listed(Span { len: 1, .. }) } => {
            Action::WaitOne { blocking }
        }
        Op::Wait { blocking, until, .. } => Action::WaitMany { blocking, until },
        Op::Cancel { .. } => Action::Cancel,
        Op::Free { .. } => Action::Free,
        Op::Collective { kind, slot, .. } => Action::Collective(kind, form(slot)),
        Op::Access { kind, .. } => Action::Access(kind),
        Op::Epoch { kind: EpochKind::Lock { .. }, .. } => Action::Epoch(EpochKind::Lock { exclusive: false }),
        Op::Epoch { kind, .. } => Action::Epoch(kind),
        Op::Restart { .. } => Action::Restart,
        Op::Pcontrol { .. } => Action::Pcontrol,
    }
}
