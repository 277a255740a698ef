//! Whom a member of a collective waits for. Each of the collective's messages passes on the latest entry that its sender
//! knows of, so a member never blames one that it did not depend on.

use rustc_hash::FxHashMap;

use super::states::Awaited;
use crate::base::ids::OpId;
use crate::program::CallKind;
use crate::program::EpochKind::{Complete, Fence, Post, Start, Wait};
use crate::protocol::Event;

#[derive(Default)]
pub(super) struct Latecomers {
    /// For each call of a collective or an active epoch that is under way.
    known: FxHashMap<OpId, Awaited>,
    /// For each of their unmatched messages, with whether its send is complete already.
    carried: FxHashMap<OpId, (Awaited, bool)>,
    /// Each rank's last call that posts, starts, completes or waits. With an empty group it has no request to end it.
    epoch_calls: FxHashMap<u32, OpId>,
}

impl Latecomers {
    /// When a collective's request is collected, gives the latest entry that it depended on, unless that is its own.
    #[inline]
    pub(super) fn see(&mut self, now: f64, event: &Event) -> Option<Awaited> {
        match *event {
            Event::Began { op, call: CallKind::Collective | CallKind::Epoch { kind: Fence, .. }, .. } => {
                self.known.insert(op, Awaited { op, since: now });
            }
            Event::Began { op, call: CallKind::Epoch { kind: Post | Start | Complete | Wait, .. }, .. } => {
                self.epoch_calls.insert(op.rank, op).and_then(|last| self.known.remove(&last));
                self.known.insert(op, Awaited { op, since: now });
            }
            Event::Sent { message, buffered, .. } if !message.envelope.context.is_point_to_point() => {
                self.carried.insert(message.name, (*self.known.get(&message.name.with_part(0))?, buffered));
            }
            Event::Matched { message, receive } if !message.envelope.context.is_point_to_point() => {
                let (told, buffered) = self.carried.remove(&{ message.name })?;
                let receivers = self.learn(receive.name, told)?;
                if !buffered {
                    self.learn(message.name, receivers);
                }
            }
            Event::Collected { request, .. } | Event::Dropped(request) if request.role.is_background() => {
                return self.known.remove(&{ request.name }).filter(|latest| latest.op != { request.name });
            }
            _ => {}
        }
        None
    }

    /// Gives what the call of `part` knows afterwards.
    pub(super) fn learn(&mut self, part: OpId, told: Awaited) -> Option<Awaited> {
        let known = self.known.get_mut(&part.with_part(0))?;
        *known = if told.since > known.since { told } else { *known };
        Some(*known)
    }
}
