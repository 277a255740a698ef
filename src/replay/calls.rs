//! Unpacks a trace's operations into calls.

use std::sync::Arc;

use super::Replay;
use super::lookahead::Lookahead;
use crate::base::ids::{OpId, Rank, Slot};
use crate::program::{
    Access, Call, Collective, Epoch, EpochKind, Extra, Lists, Op, Probe, Requests, Span, Transfer, Wait, Waited,
};
use crate::trace::Block;

impl Replay<'_> {
    #[inline(never)]
    pub(super) fn unpack(&mut self, name: OpId, op: &Op, block: &Block) -> Call {
        let part = |at: u32| block.parts[at as usize].transfer().expect("a part is a send or a receive");
        match *op {
            Op::Send { .. } | Op::Recv { .. } | Op::Work(_) => unreachable!("these have no lists to unpack"),
            Op::Nothing | Op::Persistent { .. } | Op::Pcontrol { .. } => Call::Nothing,
            Op::Sendrecv { first, slot } => match (part(first), part(first + 1)) {
                (Transfer::Send(send), Transfer::Recv(recv)) => Call::Sendrecv(Box::new((send, recv)), slot),
                _ => unreachable!("a sendrecv's parts are its send and its receive"),
            },
            Op::Start { parts } => Call::Start(block.lists[parts.range()].iter().copied().map(part).collect()),
            Op::Probe { blocking, comm, from, tag, message } => {
                Call::Probe(Probe { blocking, is_repeat: false, comm: comm.into(), from, tag, message })
            }
            Op::MatchedRecv { message, slot, capacity } => Call::MatchedRecv { message, slot, capacity },
            Op::Wait { blocking, until, requests } => {
                let requests = match requests {
                    Requests::Oldest(slot) => Waited::Oldest(slot),
                    Requests::Listed(Span { start, len: 1 }) => Waited::Slot(Slot::new(block.lists[start as usize])),
                    Requests::Listed(slots) => Waited::Slots(block.slots(slots).collect()),
                    Requests::Open => Waited::Open,
                };
                Call::Wait(Wait { blocking, is_repeat: false, until, requests })
            }
            Op::Cancel { slot } => Call::Cancel(slot),
            Op::Free { slot } => Call::Free(slot),
            Op::BufferDetach => Call::BufferDetach,
            Op::Collective { kind, comm, root, slot, extra, bytes } => {
                let lists = block.extras.get(extra as usize).map(|extra| self.lists(extra, block));
                let mut call = Collective { kind, comm: comm.into(), root, slot, bytes, lists };
                if self.looks_ahead {
                    self.lookahead().add_sizes(self.trace, name, comm, &mut call);
                }
                Call::Collective(call)
            }
            Op::Access { kind, window, target, slot, bytes } => {
                Call::Access(Access { kind, window, target, slot, bytes })
            }
            Op::Epoch { kind, window, targets } => {
                let targets: Box<[Rank]> = if kind == EpochKind::LockAll {
                    self.asked_by_lock_all(window, block.ranks(targets))
                } else {
                    block.ranks(targets).collect()
                };
                let closes_nothing =
                    kind == EpochKind::Fence && self.looks_ahead && self.lookahead().closes_nothing(name);
                Call::Epoch(Epoch { kind, window, closes_nothing, slot: Slot::BLOCKING, targets })
            }
            Op::Restart { downtime } => Call::Restart { downtime },
        }
    }

    fn lookahead(&self) -> &Lookahead {
        self.lookahead.get_or_init(|| Lookahead::of(self.trace))
    }

    fn lists(&mut self, extra: &Extra, block: &Block) -> Arc<Lists> {
        let own = Lists {
            counts: block.counts[extra.counts.range()].into(),
            running_totals: Box::default(),
            recv_counts: block.counts[extra.recv_counts.range()].into(),
            destinations: block.lists[extra.destinations.range()].into(),
            sources: block.lists[extra.sources.range()].into(),
            lacks_bytes: extra.lacks_bytes,
            flops: extra.flops,
            element: extra.element,
        };
        let Some(gathered) = block.gathered.as_deref().filter(|_| extra.gathered.len > 0) else {
            return Arc::new(own);
        };
        // A copy for each member would grow as the square of their number.
        let counts = gathered.counts(extra.gathered);
        let known = self.shared_lists.entry(counts.as_ptr()).or_default();
        known.upgrade().filter(|lists| (lists.flops, lists.element) == (own.flops, own.element)).unwrap_or_else(|| {
            let lists = Arc::new(Lists {
                counts: counts.into(),
                running_totals: gathered.running_totals(extra.gathered).into(),
                ..own
            });
            *known = Arc::downgrade(&lists);
            lists
        })
    }
}
