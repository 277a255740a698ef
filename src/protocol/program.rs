//! Where a run's operations come from: a trace, or Rust code that decides as it goes.

use std::hint::cold_path;

use super::Event;
use crate::base::ids::{OpId, Rank};
use crate::trace::Trace;

pub(crate) enum Program<'p> {
    Traced(&'p Trace),
    Live(&'p mut dyn Actors),
}

impl Program<'_> {
    /// The operations: for live actors, those that they have asked for so far.
    #[inline]
    pub(crate) fn trace(&self) -> &Trace {
        match self {
            Self::Traced(trace) => trace,
            Self::Live(actors) => {
                cold_path();
                actors.trace()
            }
        }
    }

    pub(crate) fn is_live(&self) -> bool {
        matches!(self, Self::Live(_))
    }

    /// The same program, for a shorter while.
    pub(crate) fn reborrow(&mut self) -> Program<'_> {
        match self {
            Self::Traced(trace) => Program::Traced(trace),
            Self::Live(actors) => Program::Live(*actors),
        }
    }
}

/// Ranks that write their trace as they run, one operation at a time.
pub(crate) trait Actors {
    /// Forgets any earlier run, and makes every rank anew.
    fn reset(&mut self);

    fn trace(&self) -> &Trace;

    /// Runs a rank, whose operations so far are all over, until it asks for another. `now` is in
    /// nanoseconds; an exploration has no clock.
    fn think(&mut self, rank: Rank, now: Option<f64>) -> Thought;

    /// Tells of each event as it happens, which is how operations get their results.
    fn see(&mut self, event: &Event);

    /// Whether this test or probe only repeats one that failed. An exploration does not branch on it.
    fn repeats_poll(&self, op: OpId) -> bool;

    /// Nothing else can happen, and this rank is [`Thought::Spinning`]. Whether it is to think again.
    fn persists(&mut self, rank: Rank) -> bool;

    /// What a rank that [`Thought::Failed`] said.
    fn failure(&self, rank: Rank) -> String;
}

/// How far a live rank got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Thought {
    /// It added an operation to its trace.
    Acted,
    /// It would poll again in vain. It thinks again after an arrival, match or completion of its own.
    Spinning,
    Ended,
    Failed,
}
