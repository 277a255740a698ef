//! Turns a run into what a timeline shows: spans, arrows and marks. Times are nanoseconds.

use rustc_hash::FxHashMap;

use crate::analysis::path::{Spans, States};
use crate::base::ids::{OpId, Rank};
use crate::base::units::NS_PER_SECOND;
use crate::base::units::show_bytes;
use crate::engine::Outcome;
use crate::matching::Reason;
use crate::observe::{Busy, Carried, Observer, Stall};
use crate::platform::Placed;
use crate::program::Program;
use crate::protocol::{Event, Message};

/// A message, from when it is sent until its data is at its receiver.
#[derive(Clone, Copy)]
pub(super) struct Arrow {
    pub(super) message: Message,
    pub(super) eager: bool,
    pub(super) start: f64,
    pub(super) end: f64,
}

/// Something that happens to a rank in an instant.
pub(super) struct Mark {
    pub(super) rank: Rank,
    pub(super) time: f64,
    pub(super) kind: &'static str,
    pub(super) text: String,
}

pub(super) trait Canvas: Spans {
    fn arrow(&mut self, arrow: Arrow);
    fn mark(&mut self, mark: Mark);
}

/// The timeline's right edge, which after a fault leaves room to show who is stuck.
pub(super) fn right_edge(outcome: &Outcome) -> f64 {
    match outcome.makespan * NS_PER_SECOND {
        0.0 => 1000.0,
        end if outcome.fault.is_some() => 1.15 * end,
        end => end,
    }
}

pub(super) struct Strokes<'t, C> {
    states: States<'t, C>,
    sent: FxHashMap<OpId, f64>,
}

impl<'t, C: Spans> Strokes<'t, C> {
    pub(super) fn new(ranks: u32, placed: &'t Placed, canvas: C) -> Self {
        Self { states: States::new(ranks, placed, canvas), sent: FxHashMap::default() }
    }

    #[cfg(feature = "report")]
    pub(super) fn canvas(&self) -> &C {
        &self.states.spans
    }

    /// Ranks that never ended are stuck until `end`.
    pub(super) fn finish(self, end: f64) -> C {
        self.states.finish(end)
    }
}

impl<C: Canvas> Observer for Strokes<'_, C> {
    fn see(&mut self, now: f64, event: &Event, program: &dyn Program) {
        self.states.see(now, event, program);
        let (rank, kind, text) = match event {
            Event::Sent { message, .. } => {
                self.sent.insert(message.name, now);
                return;
            }
            Event::Refused { message, behind, reason } => {
                let order = match reason {
                    Reason::Id { .. } => "has the same source and tag",
                    Reason::AnyTag => "the receive accepts too",
                };
                let (size, tag, early, late) = (
                    show_bytes(message.bytes),
                    message.envelope.tag,
                    program.cite(message.name),
                    program.cite(*behind),
                );
                (
                    message.to,
                    "refusal",
                    format!("{early}, of {size} with tag {tag}, is held behind the earlier {late}, which {order}"),
                )
            }
            Event::Restarted { by, incarnation } => {
                (by.owner(), "restart", format!("at {by}, as incarnation {incarnation}"))
            }
            Event::Stale(message) => {
                self.sent.remove(&message.name);
                (message.to, "stale message", format!("{} belongs to an old incarnation", message.name))
            }
            _ => return,
        };
        self.states.spans.mark(Mark { rank, time: now, kind, text });
    }

    fn busy(&mut self, busy: &Busy) {
        self.states.busy(busy);
    }

    fn stalled(&mut self, stall: &Stall) {
        self.states.stalled(stall);
    }

    fn carried(&mut self, &Carried { message, eager, start, end, flow }: &Carried<'_>) {
        // Under LogGOPS the bytes take the receiver's own time, which its row shows.
        let end = if flow.is_some() { end } else { start };
        if let Some(start) = self.sent.remove(&message.name) {
            self.states.spans.arrow(Arrow { message: *message, eager, start, end });
        }
    }
}
