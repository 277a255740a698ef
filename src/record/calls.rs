//! What each MPI function becomes in a trace.

use std::rc::Rc;

use crate::trace::{CollectiveKind, Form, Until};

/// Who takes part in making a communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Makers {
    /// Every member of the parent.
    Parent(Form),
    /// Only the new members.
    Members,
    /// Two groups, each with a parent of its own.
    TwoSides,
}

/// What an epoch's call names besides the window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scope {
    Window,
    Target,
    Group,
}

/// Calls that have the same fields in a spool. A string is the line's `op`, or a send's `mode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Init,
    Finalize,
    Send(Form, Option<&'static str>),
    Recv(Form),
    Sendrecv,
    Probe {
        blocking: bool,
        keeps: bool,
    },
    MatchedRecv(Form),
    Start,
    Free,
    Cancel,
    /// Without an `until`, it names one request and not a list.
    Wait {
        blocking: bool,
        until: Option<Until>,
    },
    Collective(CollectiveKind, Form),
    MakeComm(Makers),
    FreeComm,
    MakeWindow,
    FreeWindow,
    Access(&'static str, Form),
    Epoch(&'static str, Scope),
    Unmodelled,
}

/// An MPI function.
#[derive(Clone, Debug)]
pub(super) struct Call {
    pub(super) name: Rc<str>,
    pub(super) kind: Kind,
}

impl Call {
    pub(super) fn named(name: &str) -> Self {
        // The large-count twin of a call differs only in its arguments' types.
        let name = name.strip_suffix("_c").unwrap_or(name);
        let bare = name.strip_prefix("MPI_").unwrap_or(name).to_ascii_lowercase();
        let kind = transfer(&bare, Form::Blocking)
            .or_else(|| transfer(bare.strip_prefix('i')?, Form::Immediate))
            .or_else(|| access(&bare, Form::Blocking))
            .or_else(|| access(bare.strip_prefix('r')?, Form::Immediate))
            .unwrap_or_else(|| other(&bare));
        Self { name: name.into(), kind }
    }
}

/// The calls whose nonblocking twin starts with an `i`.
fn transfer(name: &str, form: Form) -> Option<Kind> {
    let collective = |name| CollectiveKind::ALL.into_iter().find(|kind| kind.name() == name);
    Some(match name {
        "send" => Kind::Send(form, None),
        "ssend" => Kind::Send(form, Some("sync")),
        "bsend" => Kind::Send(form, Some("buffered")),
        "rsend" => Kind::Send(form, Some("ready")),
        "recv" => Kind::Recv(form),
        "mrecv" => Kind::MatchedRecv(form),
        "probe" | "mprobe" => Kind::Probe { blocking: form == Form::Blocking, keeps: name == "mprobe" },
        "alltoallw" => Kind::Collective(CollectiveKind::Alltoallv, form),
        "reduce_scatter_block" => Kind::Collective(CollectiveKind::ReduceScatter, form),
        _ => Kind::Collective(collective(name)?, form),
    })
}

fn access(name: &str, form: Form) -> Option<Kind> {
    let operations = ["put", "get", "accumulate", "get_accumulate", "fetch_and_op", "compare_and_swap"];
    operations.into_iter().find(|&op| op == name).map(|op| Kind::Access(op, form))
}

fn other(name: &str) -> Kind {
    let wait = |until| Kind::Wait { blocking: name.starts_with("wait"), until };
    match name {
        "init" => Kind::Init,
        "finalize" => Kind::Finalize,
        "send_init" => Kind::Send(Form::Persistent, None),
        "ssend_init" => Kind::Send(Form::Persistent, Some("sync")),
        "bsend_init" => Kind::Send(Form::Persistent, Some("buffered")),
        "rsend_init" => Kind::Send(Form::Persistent, Some("ready")),
        "recv_init" => Kind::Recv(Form::Persistent),
        "sendrecv" | "sendrecv_replace" => Kind::Sendrecv,
        "start" | "startall" => Kind::Start,
        "request_free" => Kind::Free,
        "cancel" => Kind::Cancel,
        "wait" | "test" | "request_get_status" => wait(None),
        "waitall" | "testall" => wait(Some(Until::All)),
        "waitany" | "testany" => wait(Some(Until::Any)),
        "waitsome" | "testsome" => wait(Some(Until::Some)),
        "comm_dup"
        | "comm_dup_with_info"
        | "comm_create"
        | "comm_split"
        | "comm_split_type"
        | "intercomm_merge"
        | "cart_create"
        | "cart_sub"
        | "graph_create"
        | "dist_graph_create"
        | "dist_graph_create_adjacent" => Kind::MakeComm(Makers::Parent(Form::Blocking)),
        "comm_idup" | "comm_idup_with_info" => Kind::MakeComm(Makers::Parent(Form::Immediate)),
        "comm_create_group" => Kind::MakeComm(Makers::Members),
        "intercomm_create" => Kind::MakeComm(Makers::TwoSides),
        "comm_free" | "comm_disconnect" => Kind::FreeComm,
        "win_create" | "win_allocate" | "win_allocate_shared" | "win_create_dynamic" => Kind::MakeWindow,
        "win_free" => Kind::FreeWindow,
        "win_fence" => Kind::Epoch("fence", Scope::Window),
        "win_lock" => Kind::Epoch("lock", Scope::Target),
        "win_unlock" => Kind::Epoch("unlock", Scope::Target),
        "win_lock_all" => Kind::Epoch("lock_all", Scope::Window),
        "win_unlock_all" => Kind::Epoch("unlock_all", Scope::Window),
        "win_flush" | "win_flush_local" => Kind::Epoch("flush", Scope::Target),
        "win_flush_all" | "win_flush_local_all" => Kind::Epoch("flush_all", Scope::Window),
        "win_post" => Kind::Epoch("win_post", Scope::Group),
        "win_start" => Kind::Epoch("win_start", Scope::Group),
        "win_complete" => Kind::Epoch("win_complete", Scope::Window),
        "win_wait" | "win_test" => Kind::Epoch("win_wait", Scope::Window),
        _ => Kind::Unmodelled,
    }
}
