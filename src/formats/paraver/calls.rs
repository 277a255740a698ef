//! MPI's functions, as far as a Paraver trace tells what they do.

use crate::base::ids::SiteId;
use crate::trace::{CollectiveKind, Mode};

pub(super) struct Function {
    /// As in the `.pcf` file.
    pub(super) name: String,
    pub(super) role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Init,
    Finalize,
    Send(Mode),
    Isend(Mode),
    Recv,
    Irecv,
    Sendrecv,
    /// It starts persistent requests, each of which shows as a message of its own.
    Start,
    /// With `many`, it can end several requests.
    Wait {
        many: bool,
    },
    Test,
    /// The receive that follows waits in its place.
    Probe,
    Collective {
        kind: CollectiveKind,
        blocking: bool,
    },
    /// It involves no other rank, so its time is computation.
    Local,
    /// It may involve other ranks in a way that the trace does not tell. Its time is kept as computation.
    Unmodelled,
}

const LOCAL: [&str; 13] = [
    "comm_rank",
    "comm_size",
    "comm_free",
    "send_init",
    "bsend_init",
    "rsend_init",
    "ssend_init",
    "recv_init",
    "request_free",
    "request_get_status",
    "iprobe",
    "improbe",
    "pcontrol",
];

impl Function {
    pub(super) fn named(name: &str) -> Self {
        let lower = name.to_ascii_lowercase();
        Self { name: name.to_owned(), role: Role::of(lower.trim_start_matches("mpi_")) }
    }
}

impl Role {
    fn of(name: &str) -> Self {
        // The trace does not show that a ready send's receive must come first, so it is a standard one.
        let mode = |name| match name {
            "send" | "rsend" => Some(Mode::Standard),
            "ssend" => Some(Mode::Sync),
            "bsend" => Some(Mode::Buffered),
            _ => None,
        };
        let collective = |name, blocking| {
            let name = match name {
                "alltoallw" => "alltoallv",
                "reduce_scatter_block" => "reduce_scatter",
                name => name,
            };
            CollectiveKind::ALL
                .into_iter()
                .find(|kind| kind.name() == name)
                .map(|kind| Self::Collective { kind, blocking })
        };
        let nonblocking =
            || name.strip_prefix('i').and_then(|rest| mode(rest).map(Self::Isend).or(collective(rest, false)));
        match name {
            "init" | "init_thread" => Self::Init,
            "finalize" => Self::Finalize,
            "recv" | "mrecv" => Self::Recv,
            "irecv" | "imrecv" => Self::Irecv,
            "sendrecv" | "sendrecv_replace" => Self::Sendrecv,
            "start" | "startall" => Self::Start,
            "wait" | "waitany" => Self::Wait { many: false },
            "waitall" | "waitsome" => Self::Wait { many: true },
            "test" | "testany" | "testall" | "testsome" => Self::Test,
            "probe" | "mprobe" => Self::Probe,
            _ if LOCAL.contains(&name) => Self::Local,
            _ => mode(name).map(Self::Send).or(collective(name, true)).or_else(nonblocking).unwrap_or(Self::Unmodelled),
        }
    }
}

/// One call of one task. Times are in the trace's unit.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub(super) role: Role,
    pub(super) begin: u64,
    pub(super) end: u64,
    /// The time since the call before that went to writing the trace, and is not the program's.
    pub(super) flushing: u64,
    pub(super) line: u32,
    /// The bytes that a collective sends and receives, as Extrae counts them.
    pub(super) sizes: [u64; 2],
    /// A collective's communicator, by its number in the trace.
    pub(super) comm: Option<u32>,
    pub(super) is_root: bool,
    pub(super) site: Option<SiteId>,
}
