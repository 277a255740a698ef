//! Finds the calls that are under way as a window of times opens. They belong to it, or their waiting would be lost.

use rustc_hash::FxHashSet;

use super::crossings::End;
use crate::base::ids::OpId;
use crate::program::{CallKind, EpochKind};
use crate::protocol::{Event, Role};

/// Follows a run until the window opens.
pub(super) struct Opening {
    /// The sends that wait for their match, the unmatched receives and probes, and the collectives that have not ended.
    pending: FxHashSet<End>,
    /// By rank, the wait or fence that it is in.
    blocked: Vec<Option<OpId>>,
}

impl Opening {
    pub(super) fn new(ranks: u32) -> Self {
        Self { pending: FxHashSet::default(), blocked: vec![None; ranks as usize] }
    }

    pub(super) fn see(&mut self, event: &Event) {
        match *event {
            Event::Began { op, call, .. } if op.part == 0 => {
                let blocks = matches!(
                    call,
                    CallKind::Wait { blocking: true, .. } | CallKind::Epoch { kind: EpochKind::Fence, .. }
                );
                self.blocked[op.rank as usize] = blocks.then_some(op);
                self.pending.extend((call == CallKind::Collective).then_some((op, false)));
            }
            Event::Ended(rank) => self.blocked[rank.index()] = None,
            Event::Sent { message, buffered: false, .. } if message.envelope.context.is_point_to_point() => {
                self.pending.insert((message.name, true));
            }
            Event::Posted(request) if request.pattern.context.is_point_to_point() => {
                self.pending.insert((request.name, false));
            }
            Event::Matched { message, receive } => {
                self.pending.remove(&(message.name, true));
                self.pending.remove(&(receive.name, false));
            }
            Event::Probed { probe: request, .. }
            | Event::Completed(request)
            | Event::Collected { request, .. }
            | Event::Dropped(request)
            | Event::Cancelled { request, won: true, .. } => {
                self.pending.remove(&(request.name, request.role == Role::Send));
            }
            _ => {}
        }
    }

    /// The operations, in the order of their names.
    pub(super) fn under_way(self) -> Vec<OpId> {
        let pending = self.pending.into_iter().map(|(name, _)| name.with_part(0));
        let mut ops = Vec::from_iter(pending.chain(self.blocked.into_iter().flatten()));
        ops.sort_unstable();
        ops.dedup();
        ops
    }
}
