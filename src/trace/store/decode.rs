//! Turns the contents of a chunk back into operations, and checks all that the rest of mpisim relies on.

use std::ops::Range;

use super::Chunk;
use super::bytes::{Decoded, Reader};
use super::codes;
use super::encode::MOST_WHOLE_NS;
use crate::base::ids::{CommIndex, OpId, Rank, SiteId, Slot, Tag, WindowId};
use crate::base::limits::{MAX_LIST_ENTRIES, MAX_MESSAGE_BYTES, MAX_QUANTITY};
use crate::trace::{
    Block, CollectiveKind, Comm, EpochKind, Extra, KEPT_LISTS, NO_EXTRA, Op, Recorded, Requests, SharedLists, Span,
    Window, Work,
};

/// What a rank's operations may refer to.
#[derive(Clone, Copy)]
pub(super) struct Scope<'s> {
    pub(super) rank: Rank,
    /// The rank's operations in all. Each opens at most one slot, so every slot is below this.
    pub(super) length: u32,
    pub(super) comms: &'s [Comm],
    pub(super) windows: &'s [Window],
    /// The number of call sites.
    pub(super) sites: u32,
}

/// Adds to `chunk` the operations that `contents` hold, which have the numbers `indices` within their rank.
pub(super) fn decode(contents: &[u8], scope: Scope<'_>, indices: Range<u32>, chunk: &mut Chunk) -> Decoded<()> {
    let mut sections = Reader(contents);
    let (calls, times, mut lines) = (sections.section()?, sections.section()?, sections.section()?);
    let mut sites = sections.section()?;
    let (has_lines, has_sites, mut line) = (!lines.0.is_empty(), !sites.0.is_empty(), 0);
    chunk.block.ops.reserve(indices.len().min(calls.0.len()));
    let (lists, shared) = Default::default();
    let mut decoder = Decoder { calls, times, scope, block: &mut chunk.block, lists, shared };
    for index in indices {
        let (name, first) = (OpId::of(scope.rank, index), decoder.calls.byte()?);
        let op = decoder.op(first & !(codes::HAS_RESULT | codes::HAS_POLLS))?;
        if first & codes::HAS_RESULT != 0 {
            chunk.results.push((name, decoder.result(&op)?));
        }
        if first & codes::HAS_POLLS != 0 {
            let can_be_loop = op.can_have_polls();
            require(can_be_loop, "a call that cannot be a polling loop has failed polls")?;
            chunk.polls.push((name, decoder.times.number()?));
        }
        if has_lines {
            line = lines.step(line)?;
            require(line < u32::MAX, "a line number is out of range")?;
        }
        decoder.block.push(op, line);
        if has_sites {
            decoder.block.set_site((sites.up_to(scope.sites.into())? as u32).checked_sub(1).map(SiteId::new));
        }
    }
    let is_used_up = [decoder.calls, decoder.times, lines, sites, sections].iter().all(|rest| rest.0.is_empty());
    require(is_used_up, "a chunk holds more than its operations")
}

#[inline(always)]
fn require(condition: bool, damage: &'static str) -> Decoded<()> {
    if condition { Ok(()) } else { Err(damage) }
}

struct Decoder<'d> {
    calls: Reader<'d>,
    times: Reader<'d>,
    scope: Scope<'d>,
    block: &'d mut Block,
    /// The long lists of slots, by their numbers.
    lists: [Vec<u32>; KEPT_LISTS],
    shared: SharedLists,
}

impl<'d> Decoder<'d> {
    #[inline(always)]
    fn op(&mut self, kind: u8) -> Decoded<Op> {
        match kind {
            codes::COMPUTE_WHOLE => Ok(Op::Work(Work::Time(self.times.up_to(MOST_WHOLE_NS)? as f64))),
            codes::SEND => self.send(),
            codes::RECV => self.recv(),
            _ => self.other_op(kind),
        }
    }

    #[inline(never)]
    fn other_op(&mut self, kind: u8) -> Decoded<Op> {
        const MOST_NS: f64 = MAX_QUANTITY * 1e9;
        Ok(match kind {
            codes::NOTHING => Op::Nothing,
            codes::COMPUTE => Op::Work(Work::Time(self.amount(MOST_NS)?)),
            codes::FLOPS => Op::Work(Work::Flops(self.amount(MAX_QUANTITY)?)),
            codes::SLEEP => Op::Work(Work::Sleep(self.amount(MOST_NS)?)),
            codes::RESTART => Op::Restart { downtime: self.amount(MOST_NS)? },
            codes::PCONTROL => Op::Pcontrol { level: self.calls.step(0)?.cast_signed() },
            codes::SENDRECV => self.sendrecv()?,
            codes::PERSISTENT => Op::Persistent { part: self.persistent()? },
            codes::START => {
                let start = self.block.lists.len() as u32;
                let len = self.calls.small()?;
                for _ in 0..len {
                    let part = self.persistent()?;
                    self.block.lists.push(part);
                }
                Op::Start { parts: Span { start, len } }
            }
            codes::PROBE => {
                let (blocking, (comm, from, tag)) = (self.calls.choice(&codes::FLAGS)?, self.envelope()?);
                Op::Probe { blocking, comm, from, tag, message: self.slot()? }
            }
            codes::MATCHED_RECV => {
                Op::MatchedRecv { message: self.filled_slot()?, slot: self.slot()?, capacity: self.capacity()? }
            }
            codes::WAIT => {
                let (blocking, until) = (self.calls.choice(&codes::FLAGS)?, self.calls.choice(&codes::UNTILS)?);
                Op::Wait { blocking, until, requests: self.requests()? }
            }
            codes::CANCEL => Op::Cancel { slot: self.filled_slot()? },
            codes::FREE => Op::Free { slot: self.filled_slot()? },
            codes::BUFFER_DETACH => Op::BufferDetach,
            codes::COLLECTIVE => self.collective()?,
            codes::ACCESS => {
                let (kind, (window, members)) = (self.calls.choice(&codes::ACCESSES)?, self.window()?);
                let target = self.peer(members)?;
                require(target != Rank::ANY, "a one-sided call has no target")?;
                Op::Access { kind, window, target, slot: self.slot()?, bytes: self.calls.up_to(MAX_MESSAGE_BYTES)? }
            }
            codes::EPOCH => self.epoch()?,
            _ => return Err("an operation is of no known kind"),
        })
    }

    fn amount(&mut self, most: f64) -> Decoded<f64> {
        let amount = self.times.float()?;
        require((0.0..=most).contains(&amount), "a time is negative or too large").map(|()| amount.abs())
    }

    #[inline(always)]
    fn send(&mut self) -> Decoded<Op> {
        let (mode, (comm, to, tag)) = (self.calls.choice(&codes::MODES)?, self.envelope()?);
        require(to != Rank::ANY && tag != Tag::ANY, "a send has a wildcard")?;
        Ok(Op::Send { mode, comm, to, tag, slot: self.slot()?, bytes: self.calls.up_to(MAX_MESSAGE_BYTES)? })
    }

    #[inline(always)]
    fn recv(&mut self) -> Decoded<Op> {
        let (polled, (comm, from, tag)) = (self.calls.choice(&codes::FLAGS)?, self.envelope()?);
        Ok(Op::Recv { polled, comm, from, tag, slot: self.slot()?, capacity: self.capacity()? })
    }

    /// A send or a receive within another operation.
    #[inline(never)]
    fn part(&mut self) -> Decoded<Op> {
        match self.calls.byte()? {
            codes::SEND => self.send(),
            codes::RECV => self.recv(),
            _ => Err("a send or a receive is missing"),
        }
    }

    fn sendrecv(&mut self) -> Decoded<Op> {
        let (slot, halves) = (self.slot()?, [self.part()?, self.part()?]);
        let fit = matches!(
            halves,
            [Op::Send { slot: Slot::BLOCKING, comm, .. }, Op::Recv { slot: Slot::BLOCKING, comm: other, .. }]
                if comm == other
        );
        require(fit, "the halves of a sendrecv do not go together")?;
        Ok(Op::Sendrecv { first: Span::append(&mut self.block.parts, halves).start, slot })
    }

    fn persistent(&mut self) -> Decoded<u32> {
        let part = self.part()?;
        let is_blocking = matches!(part, Op::Send { slot: Slot::BLOCKING, .. } | Op::Recv { slot: Slot::BLOCKING, .. });
        require(!is_blocking, "a persistent request has no slot")?;
        Ok(Span::append(&mut self.block.parts, [part]).start)
    }

    #[inline(always)]
    fn comm(&mut self) -> Decoded<(CommIndex, &'d Comm)> {
        let index = self.calls.up_to(u16::MAX.into())? as u16;
        self.own_comm(CommIndex::new(index)).map(|comm| (CommIndex::new(index), comm))
    }

    #[inline(always)]
    fn own_comm(&self, comm: CommIndex) -> Decoded<&'d Comm> {
        let comm = self.scope.comms.get(comm.index()).filter(|comm| comm.contains(self.scope.rank));
        comm.ok_or("a rank uses a communicator that it is not in")
    }

    fn window(&mut self) -> Decoded<(WindowId, &'d Comm)> {
        let id = WindowId::new(self.calls.up_to(u16::MAX.into())? as u16);
        let window = self.scope.windows.get(id.index()).ok_or("a window is not declared")?;
        Ok((id, self.own_comm(window.comm)?))
    }

    #[inline(always)]
    fn peer(&mut self, members: &Comm) -> Decoded<Rank> {
        let peer = Rank::new(self.calls.small()?.wrapping_sub(2));
        require(peer >= Rank::NULL || members.contains(peer), "a peer is not in its communicator").map(|()| peer)
    }

    #[inline(always)]
    fn envelope(&mut self) -> Decoded<(CommIndex, Rank, Tag)> {
        let (comm, members) = self.comm()?;
        Ok((comm, self.peer(members)?, Tag::new(self.calls.small()?.wrapping_sub(1))))
    }

    #[inline(always)]
    fn slot(&mut self) -> Decoded<Slot> {
        self.calls.up_to(self.scope.length.into()).map(|number| Slot::new((number as u32).wrapping_sub(1)))
    }

    fn filled_slot(&mut self) -> Decoded<Slot> {
        Some(self.slot()?).filter(|&slot| slot != Slot::BLOCKING).ok_or("a call names no request")
    }

    #[inline(always)]
    fn capacity(&mut self) -> Decoded<u64> {
        self.calls.up_to(MAX_MESSAGE_BYTES + 1).map(|bytes| bytes.wrapping_sub(1))
    }

    /// Appends a list to the block's, each of whose entries is below `limit`.
    fn list(&mut self, limit: u32) -> Decoded<Span> {
        let (start, len, mut last) = (self.block.lists.len() as u32, self.calls.small()?, 0);
        for _ in 0..len {
            last = self.calls.step(last)?;
            require(last < limit, "an entry of a list is out of range")?;
            self.block.lists.push(last);
        }
        Ok(Span { start, len })
    }

    fn requests(&mut self) -> Decoded<Requests> {
        let form = self.calls.byte()?;
        match form {
            codes::ALL_OPEN => Ok(Requests::Open),
            codes::OLDEST => self.filled_slot().map(Requests::Oldest),
            codes::LISTED => self.list(self.scope.length).map(Requests::Listed),
            codes::NEW_LIST | codes::KNOWN_LIST => {
                let (number, start) = (self.calls.up_to(KEPT_LISTS as u64 - 1)? as usize, self.block.lists.len());
                if form == codes::NEW_LIST {
                    self.lists[number].clear();
                }
                self.block.lists.extend_from_slice(&self.lists[number]);
                let more = self.list(self.scope.length)?;
                self.lists[number].extend_from_slice(&self.block.lists[more.range()]);
                require(self.block.lists.len() <= MAX_LIST_ENTRIES, "its lists of requests are too long")?;
                Ok(Requests::Listed(self.shared.settle(&mut self.block.lists, start)))
            }
            _ => Err("a wait names its requests in no known way"),
        }
    }

    fn collective(&mut self) -> Decoded<Op> {
        let (kind, (comm, members)) = (self.calls.choice(&codes::COLLECTIVES)?, self.comm()?);
        let root = self.calls.up_to(u64::from(members.size()) - 1)? as u32;
        let (slot, bytes) = (self.slot()?, self.calls.up_to(MAX_MESSAGE_BYTES)?);
        require(slot == Slot::BLOCKING || kind.has_nonblocking_form(), "a call that always blocks has a request")?;
        let extra = if self.calls.choice(&codes::FLAGS)? { self.extra(kind, members.size())? } else { NO_EXTRA };
        Ok(Op::Collective { kind, comm, root, slot, extra, bytes })
    }

    fn extra(&mut self, kind: CollectiveKind, members: u32) -> Decoded<u32> {
        let (counts, recv_counts) = (self.sizes()?, self.sizes()?);
        let (destinations, sources) = (self.list(members)?, self.list(members)?);
        let fits = |sizes: Span, peers: Span| match kind.is_neighborhood() {
            true => sizes.len == peers.len,
            false => peers.len == 0 && [0, members].contains(&sizes.len),
        };
        require(fits(counts, destinations) && fits(recv_counts, sources), "a collective's sizes do not fit its peers")?;
        let (lacks_bytes, element) = (self.calls.choice(&codes::FLAGS)?, self.calls.small()?);
        let (flops, gathered) = (self.amount(MAX_QUANTITY)?, Span::default());
        let extra = Extra { counts, recv_counts, gathered, destinations, sources, lacks_bytes, flops, element };
        Ok(Span::append(&mut self.block.extras, [extra]).start)
    }

    fn sizes(&mut self) -> Decoded<Span> {
        let (start, len) = (self.block.counts.len() as u32, self.calls.small()?);
        for _ in 0..len {
            self.block.counts.push(self.calls.up_to(MAX_MESSAGE_BYTES)?);
        }
        Ok(Span { start, len })
    }

    fn epoch(&mut self) -> Decoded<Op> {
        let (kind, (window, members)) = (self.calls.choice(&codes::EPOCHS)?, self.window()?);
        let targets = self.list(u32::MAX)?;
        let mut ranks = Vec::from_iter(self.block.ranks(targets));
        ranks.sort_unstable();
        let has_right_number = match kind {
            EpochKind::Lock { .. } | EpochKind::Unlock | EpochKind::Flush => targets.len == 1,
            EpochKind::Post | EpochKind::Start | EpochKind::LockAll => ranks.windows(2).all(|pair| pair[0] != pair[1]),
            _ => targets.len == 0,
        };
        let asks_nobody = kind == EpochKind::LockAll && ranks == [Rank::NULL];
        let are_members = asks_nobody || ranks.iter().all(|&rank| members.contains(rank));
        require(has_right_number && are_members, "an epoch's targets are wrong")?;
        Ok(Op::Epoch { kind, window, targets })
    }

    fn result(&mut self, op: &Op) -> Decoded<Recorded> {
        const MISFIT: &str = "a recorded result does not fit its call";
        let receiver = *self.block.split(op).last().expect("an operation has a part");
        match (self.calls.byte()?, receiver) {
            (codes::MATCHED, Op::Recv { comm, from, tag: wanted, .. } | Op::Probe { comm, from, tag: wanted, .. }) => {
                let (source, tag) = (Rank::new(self.calls.small()?), Tag::new(self.calls.small()?));
                let is_accepted = [Rank::ANY, source].contains(&from) && [Tag::ANY, tag].contains(&wanted);
                require(is_accepted && tag != Tag::ANY && self.own_comm(comm)?.contains(source), MISFIT)?;
                Ok(Recorded::Matched { source, tag })
            }
            (codes::MISSED, Op::Probe { blocking: false, .. }) => Ok(Recorded::Missed),
            (codes::ENDED, Op::Wait { .. }) => {
                (0..self.calls.small()?).map(|_| self.filled_slot()).collect::<Decoded<_>>().map(Recorded::Ended)
            }
            (codes::CANCELLED, Op::Cancel { .. }) => self.calls.choice(&codes::FLAGS).map(Recorded::Cancelled),
            _ => Err(MISFIT),
        }
    }
}
