//! What the simulator asks of a program, whatever that is made of.
//!
//! The protocol core asks each rank for its next [`Call`], and hands it the [`Reply`] to its last one. A trace
//! answers from its lines, and Rust actors answer by running. A GOAL schedule has no next call, since its operations
//! form a graph, so it has an interface of its own: [`Graphs`].

mod call;
mod facts;
mod graph;
mod group;
mod kinds;
mod layout;
mod op;
mod reply;
pub(crate) mod words;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub(crate) use call::{Access, Call, CallKind, Collective, Epoch, Lists, Probe, Recv, Send, Transfer, Wait, Waited};
pub(crate) use facts::{Facts, NodeGroup, ReadySends};
pub(crate) use graph::{Edge, Graph, Graphs, Outline, RankGraph, Units, Verb};
pub(crate) use group::{Comm, Group, Window};
pub(crate) use kinds::{AccessKind, CollectiveKind, EpochKind, Mode, UNLIMITED, Until, Work};
pub(crate) use layout::{JobLayout, Layout};
pub(crate) use op::{Extra, Form, NO_EXTRA, Op, Requests, Span};
pub(crate) use reply::{Ended, Received, Reply};

use crate::base::error::Result;
use crate::base::ids::{CommId, OpId, Rank};

/// The ranks of a run. The core calls `start` once for each run, and then `next` for one rank at a time.
pub(crate) trait Program {
    /// The ranks, and what exists before their first calls.
    fn layout(&self) -> &Arc<Layout>;

    /// Puts every rank at its beginning. An exploration does this for each execution.
    fn start(&mut self) -> Result<()>;

    /// Gives a rank the result of its last call, and gets its next one, which will have the name `op`.
    fn next(&mut self, op: OpId, reply: &Reply<'_>) -> Next;

    /// Where a call of the current run was made, for people.
    fn site(&self, op: OpId) -> Option<CallSite<'_>>;

    /// How many polls are spread evenly over the computation `op`, which is in progress. The first is at its start.
    fn polls_within(&self, _op: OpId) -> Option<u64> {
        None
    }

    /// The places that lead to the [`site`](Self::site) of a call, innermost first.
    fn callers(&self, _op: OpId) -> Vec<String> {
        Vec::new()
    }

    /// The first call of the current run that made a communicator, for people.
    fn maker_of(&self, _comm: CommId) -> Option<CallSite<'_>> {
        None
    }

    /// What is known before any run. By default nothing is, so anything may happen.
    fn facts(&self) -> Arc<Facts> {
        Arc::default()
    }

    /// The run is over, and `has_ended` if every rank came to its end. Gives what only the program knows of it.
    fn finish(&mut self, _has_ended: bool) -> Result<Epilogue> {
        Ok(Epilogue::default())
    }

    /// A name for a send or receive of the current run that does not depend on how often its rank has polled.
    fn ordinal(&self, op: OpId) -> OpId {
        op
    }

    /// Nothing else can happen, and this rank is [`Next::Polling`]. Says whether to ask it again all the same.
    fn keeps_polling(&mut self, _rank: Rank) -> bool {
        false
    }

    /// Whether an explored run has left the bounds of the search. Every rank is then [`Next::Polling`].
    fn is_out_of_bounds(&self) -> bool {
        false
    }

    /// The loop in which a rank was left polling, for people.
    fn polling_loop(&self, _rank: Rank) -> Option<PollingLoop> {
        None
    }
}

/// What a rank does next.
pub(crate) enum Next {
    Call(Call),
    /// It would only repeat a poll that has failed. It is asked again when a message or request of its own moves on.
    Polling,
    End,
    /// It has failed for this reason, as after an assertion.
    Failed(Box<str>),
}

/// What a program knows of a run, and the core does not.
#[derive(Clone, Debug, Default)]
pub(crate) struct Epilogue {
    /// A fault that the core has not seen, such as a crash after `MPI_Finalize`.
    pub(crate) failure: Option<String>,
    /// That fault explains why the other ranks were left waiting.
    pub(crate) is_cause: bool,
    /// The last lines that the failing rank wrote.
    pub(crate) output: Vec<String>,
    pub(crate) notes: Vec<String>,
    /// The run was stopped at a deadline, so its end means nothing.
    pub(crate) is_abandoned: bool,
}

/// A call in the program's own terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CallSite<'p> {
    /// Such as `isend`.
    pub(crate) name: &'p str,
    pub(crate) place: Place<'p>,
}

/// A test or probe that failed until its rank was taken to be waiting.
pub(crate) struct PollingLoop {
    /// Such as `iprobe from rank 1 with tag 0`.
    pub(crate) call: String,
    pub(crate) place: String,
    /// What to do if the loop does end.
    pub(crate) remedy: String,
}

/// Where a call is written. It shows as `FILE:LINE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place<'p> {
    pub(crate) file: &'p Path,
    /// 0 where there are no lines.
    pub(crate) line: u32,
    /// The one caller that says most of where it is reached from, if callers are known.
    pub(crate) caller: Option<&'p str>,
}

impl Place<'_> {
    /// Such as `comm.c:12 from solver.c:40`.
    pub(crate) fn with_caller(&self) -> String {
        self.caller.map_or_else(|| self.to_string(), |caller| format!("{self} from {caller}"))
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.file.display())?;
        if self.line > 0 { write!(out, ":{}", self.line) } else { Ok(()) }
    }
}
