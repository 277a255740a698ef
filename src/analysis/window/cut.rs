//! Writes the operations of a window, with the few from outside it that they need.

use std::io;

use rustc_hash::{FxHashMap, FxHashSet};

use super::crossings::Crossings;
use super::turns::Turns;
use crate::base::ids::{CommIndex, OpId, Rank, SiteId, Slot, Tag, WindowId};
use crate::trace::store::StoreWriter;
use crate::trace::{Block, Entry, EpochKind, Op, Recorded, Requests, Span, Trace, TurnCounter, Until, Work};

pub(super) fn write(trace: &Trace, crossings: &Crossings, turns: &Turns, writer: &mut StoreWriter) -> io::Result<()> {
    let awaited_late: FxHashSet<OpId> = crossings.late_waits.values().flatten().copied().collect();
    for rank in Rank::all(trace.ranks()) {
        let mut cutter = Cutter { crossings, turns, awaited_late: &awaited_late, writer, rank: RankState::default() };
        trace.write_each_op(rank, &mut |entry| cutter.take(&entry))?;
        writer.end_chunk(rank)?;
    }
    Ok(())
}

struct Cutter<'c, 'o> {
    crossings: &'c Crossings,
    turns: &'c Turns,
    /// The requests of the window that a wait outside it ends.
    awaited_late: &'c FxHashSet<OpId>,
    writer: &'c mut StoreWriter<'o>,
    rank: RankState,
}

#[derive(Default)]
struct RankState {
    counter: TurnCounter,
    /// The slot in the cut of each that the window has used. They count from 0 again.
    slots: FxHashMap<Slot, Slot>,
    /// The slots whose latest request, or kept message, is one of the cut's.
    filled: FxHashSet<Slot>,
    /// The slots in the cut of the requests that are awaited late.
    late_slots: FxHashMap<OpId, Slot>,
    /// The open epochs other than fences'.
    epochs: Vec<OpenEpoch>,
    /// The side tables of the operation at hand, where it is rewritten.
    block: Block,
}

/// One that was opened outside the window is written only once the rank gets inside with it.
struct OpenEpoch {
    kind: EpochKind,
    window: WindowId,
    targets: Vec<u32>,
    line: u32,
    site: Option<SiteId>,
    is_written: bool,
}

impl Cutter<'_, '_> {
    fn take(&mut self, entry: &Entry<'_>) -> io::Result<()> {
        let (name, block, turn) = (entry.name, entry.block, self.rank.counter.turn(entry.op));
        let is_inside = self.crossings.inside.holds(name);
        if is_inside {
            self.open_epochs(name)?;
        }
        match *entry.op {
            Op::Work(work) => match self.crossings.shares.get(&name) {
                Some(&share) => {
                    let polls = entry.polls.map(|polls| ((polls as f64 * share).round() as u64).max(1));
                    self.write(&Entry { polls, ..*entry }, &Op::Work(scaled(work, share)), None)
                }
                None => self.copy_if(is_inside, entry),
            },
            Op::Nothing | Op::BufferDetach | Op::Restart { .. } => self.copy_if(is_inside, entry),
            // Each start is written as the send or receive that it is.
            Op::Persistent { .. } | Op::Pcontrol { .. } => Ok(()),
            Op::Start { parts } => (0..).zip(&block.lists[parts.range()]).try_for_each(|(part, &at)| {
                let entry = Entry { name: name.with_part(part), op: &block.parts[at as usize], ..*entry };
                self.start(&entry, is_inside)
            }),
            Op::Send { .. } | Op::Recv { .. } | Op::Sendrecv { .. } | Op::Access { .. } => self.start(entry, is_inside),
            Op::Collective { comm, .. } => self.start(entry, self.turns.keeps_collective(comm, turn)),
            Op::Probe { .. } => self.start(entry, is_inside && !self.crossings.is_unpaired((name, false))),
            Op::MatchedRecv { message, slot, capacity } => self.receive_kept(entry, is_inside, message, slot, capacity),
            Op::Wait { blocking, until, requests } if is_inside => self.wait(entry, blocking, until, requests),
            Op::Wait { requests, .. } => self.wait_late(entry, requests),
            Op::Cancel { slot } => match self.own(slot).filter(|_| is_inside) {
                Some(slot) => self.write(entry, &Op::Cancel { slot }, entry.result),
                None => Ok(()),
            },
            Op::Free { slot } => self.own(slot).map_or(Ok(()), |slot| self.write(entry, &Op::Free { slot }, None)),
            Op::Epoch { kind: EpochKind::Fence, window, .. } => {
                self.copy_if(self.turns.keeps_fence(window, turn), entry)
            }
            Op::Epoch { kind, window, targets } => {
                self.epoch(entry, is_inside, kind, window, &block.lists[targets.range()])
            }
        }
    }

    fn copy_if(&mut self, is_kept: bool, entry: &Entry<'_>) -> io::Result<()> {
        if is_kept { self.writer.add(entry) } else { Ok(()) }
    }

    /// Writes `op`, whose side tables are the rank's own, in the place of `entry`.
    fn write(&mut self, entry: &Entry<'_>, op: &Op, result: Option<&Recorded>) -> io::Result<()> {
        let polls = entry.polls.filter(|_| matches!(op, Op::Wait { blocking: true, .. } | Op::Work(_)));
        self.writer.add(&Entry { op, block: &self.rank.block, result, polls, ..*entry })?;
        self.rank.block.lists.clear();
        self.rank.block.parts.clear();
        Ok(())
    }

    /// The cut's slot for one that holds a request of the cut's.
    fn own(&self, slot: Slot) -> Option<Slot> {
        self.rank.filled.contains(&slot).then(|| self.rank.slots[&slot])
    }

    /// The cut's slot for a request that the operation `name` starts.
    fn fill(&mut self, name: OpId, slot: Slot) -> Slot {
        if slot == Slot::BLOCKING {
            return slot;
        }
        let next = Slot::new(self.rank.slots.len() as u32);
        let own = *self.rank.slots.entry(slot).or_insert(next);
        self.rank.filled.insert(slot);
        self.rank.late_slots.extend(self.awaited_late.contains(&name).then_some((name, own)));
        own
    }

    /// A send or receive whose partner is outside the window gets the null process, so that its request remains.
    fn paired(&self, name: OpId, mut op: Op) -> Op {
        let is_send = matches!(op, Op::Send { .. });
        if let Op::Send { to: peer, .. } | Op::Recv { from: peer, .. } = &mut op
            && self.crossings.is_unpaired((name, is_send))
        {
            *peer = Rank::NULL;
        }
        op
    }

    /// Any operation that can put something in a slot, but a matched receive.
    fn start(&mut self, entry: &Entry<'_>, is_kept: bool) -> io::Result<()> {
        let mut op = self.paired(entry.name, *entry.op);
        let slot = op.slot_mut().expect("only what has a slot is started");
        if !is_kept {
            self.rank.filled.remove(slot);
            return Ok(());
        }
        *slot = self.fill(entry.name, *slot);
        let result = entry.result.filter(|_| !self.crossings.is_unpaired((entry.name, false)));
        let Op::Sendrecv { first, slot } = op else { return self.writer.add(&Entry { op: &op, result, ..*entry }) };
        let halves = entry.block.halves(first).map(|half| self.paired(entry.name, half));
        let first = Span::append(&mut self.rank.block.parts, halves).start;
        self.write(entry, &Op::Sendrecv { first, slot }, result)
    }

    /// A message that a probe of the cut has kept must be received, wherever that happens.
    fn receive_kept(
        &mut self,
        entry: &Entry<'_>,
        is_inside: bool,
        message: Slot,
        slot: Slot,
        capacity: u64,
    ) -> io::Result<()> {
        let message = self.rank.filled.take(&message).map(|message| self.rank.slots[&message]);
        self.rank.filled.remove(&slot);
        let slot = if is_inside { self.fill(entry.name, slot) } else { Slot::BLOCKING };
        let (comm, from, tag) = (CommIndex::WORLD, Rank::NULL, Tag::ANY);
        match message {
            Some(message) => self.write(entry, &Op::MatchedRecv { message, slot, capacity }, None),
            None if is_inside => self.write(entry, &Op::Recv { polled: false, comm, from, tag, slot, capacity }, None),
            None => Ok(()),
        }
    }

    fn wait(&mut self, entry: &Entry<'_>, blocking: bool, until: Until, requests: Requests) -> io::Result<()> {
        let ends_other = self.crossings.ending_others.contains(&entry.name);
        let requests = match requests {
            Requests::Oldest(slot) => match self.rank.slots.get(&slot).filter(|_| !ends_other) {
                Some(&slot) => Requests::Oldest(slot),
                None => return Ok(()),
            },
            Requests::Listed(slots) => {
                let own = entry.block.slots(slots).filter_map(|slot| self.rank.slots.get(&slot)).map(|slot| slot.get());
                Requests::Listed(Span::append(&mut self.rank.block.lists, own))
            }
            Requests::Open => Requests::Open,
        };
        let result = match entry.result {
            Some(Recorded::Ended(slots)) => {
                Some(Recorded::Ended(slots.iter().filter_map(|&it| self.own(it)).collect()))
            }
            _ => None,
        };
        // A wait for any request was content with one that the cut lacks, so it must not wait for another.
        let blocking = blocking && (until == Until::All || !ends_other);
        self.write(entry, &Op::Wait { blocking, until, requests }, result.as_ref())
    }

    /// A wait or test outside the window becomes a wait for the window's requests that it has ended.
    fn wait_late(&mut self, entry: &Entry<'_>, requests: Requests) -> io::Result<()> {
        let ended = self.crossings.late_waits.get(&entry.name).into_iter().flatten();
        let slots: Vec<Slot> = ended.filter_map(|request| self.rank.late_slots.remove(request)).collect();
        let requests = match (requests, &slots[..]) {
            (_, []) => return Ok(()),
            (Requests::Oldest(_), &[slot]) => Requests::Oldest(slot),
            _ => Requests::Listed(Span::append(&mut self.rank.block.lists, slots.iter().map(|slot| slot.get()))),
        };
        self.write(entry, &Op::Wait { blocking: true, until: Until::All, requests }, None)
    }

    fn epoch(
        &mut self,
        entry: &Entry<'_>,
        is_inside: bool,
        kind: EpochKind,
        window: WindowId,
        targets: &[u32],
    ) -> io::Result<()> {
        use EpochKind::{Complete, Lock, LockAll, Post, Start, Unlock, UnlockAll, Wait};
        if matches!(kind, Lock { .. } | LockAll | Post | Start) {
            let (targets, line, site) = (targets.to_vec(), entry.line, entry.site);
            self.rank.epochs.push(OpenEpoch { kind, window, targets, line, site, is_written: is_inside });
        }
        let closes = |open: &OpenEpoch| match (open.kind, kind) {
            _ if open.window != window => false,
            (Lock { .. }, Unlock) => open.targets == targets,
            pair => matches!(pair, (LockAll, UnlockAll) | (Post, Wait) | (Start, Complete)),
        };
        let closed = self.rank.epochs.iter().position(closes).map(|at| self.rank.epochs.remove(at));
        self.copy_if(closed.map_or(is_inside, |open| open.is_written), entry)
    }

    fn open_epochs(&mut self, name: OpId) -> io::Result<()> {
        for open in self.rank.epochs.iter_mut().filter(|open| !open.is_written) {
            let mut block = Block::default();
            let targets = Span::append(&mut block.lists, open.targets.iter().copied());
            let op = Op::Epoch { kind: open.kind, window: open.window, targets };
            self.writer.add(&Entry { line: open.line, site: open.site, ..Entry::bare(name, &op, &block) })?;
            open.is_written = true;
        }
        Ok(())
    }
}

fn scaled(work: Work, share: f64) -> Work {
    let amount = work.amount() * share;
    work.with_amount(if matches!(work, Work::Flops(_)) { amount } else { amount.round() })
}
