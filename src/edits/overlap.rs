//! Lets the chosen calls go on during the computation after them.
//!
//! A blocking call becomes its nonblocking form and a wait. That wait, or one that the program has there itself, is put
//! off until just before the next call from elsewhere, or the next that repeats a call whose wait is being put off.
//! Starting calls in their order and waiting later cannot bring a deadlock.

use std::io;

use rustc_hash::FxHashSet;

use super::{Chosen, Out};
use crate::base::ids::{CommIndex, OpId, Rank, SiteId, Slot, Tag};
use crate::sites::SiteKey;
use crate::trace::{Block, Entry, Op, Recorded, Requests, SharedLists, Span, Trace, TurnCounter, Until};

/// A wait that has been put off.
struct Held {
    op: Op,
    line: u32,
    site: Option<SiteId>,
    result: Option<Recorded>,
    polls: Option<u64>,
}

/// What a call has in common with itself in the next iteration.
type Likeness = (SiteKey, CommIndex, Rank, Tag);

#[derive(Default)]
struct Holding {
    waits: Vec<Held>,
    /// It has their lists.
    block: Block,
    shared: SharedLists,
    started: FxHashSet<Likeness>,
}

/// Counts an operation, and gives a collective's communicator and turn.
fn collective(turns: &mut TurnCounter, op: &Op) -> Option<(CommIndex, u32)> {
    let &Op::Collective { comm, .. } = op else { return None };
    Some((comm, turns.turn(op)))
}

pub(super) fn write(trace: &Trace, chosen: &mut Chosen<'_>, out: &mut Out<'_, '_>) -> io::Result<()> {
    let mut is_chosen = |entry: &Entry<'_>| entry.op.can_be_overlapped() && chosen.has(SiteKey::of_call(entry));
    let mut nonblocking = FxHashSet::default();
    let survey = |rank| {
        let (mut slots, mut turns) = (0, TurnCounter::default());
        trace.write_each_op(rank, &mut |entry| {
            let mut op =
                if let Op::Persistent { part } = *entry.op { entry.block.parts[part as usize] } else { *entry.op };
            slots = slots.max(op.slot_mut().map_or(0, |slot| slot.get().wrapping_add(1)));
            nonblocking.extend(collective(&mut turns, entry.op).filter(|_| is_chosen(&entry)));
            Ok(())
        })?;
        Ok(slots)
    };
    let slots_in_use: Vec<u32> = Rank::all(trace.ranks()).map(survey).collect::<io::Result<_>>()?;
    for (rank, first_free) in Rank::all(trace.ranks()).zip(slots_in_use) {
        let (mut holding, mut turns) = (Holding::default(), TurnCounter::default());
        trace.each_call(rank, &mut |before, call| {
            out.compute(rank, before)?;
            let turn = call.and_then(|entry| collective(&mut turns, entry.op));
            match call {
                Some(entry) if is_chosen(entry) => holding.take(entry, first_free, out),
                // A collective blocks on all members or on none, so one that calls it from elsewhere waits at once.
                Some(entry) if entry.op.can_be_overlapped() && turn.is_some_and(|turn| nonblocking.contains(&turn)) => {
                    holding.release(rank, out)?;
                    holding.take(entry, first_free, out).and_then(|()| holding.release(rank, out))
                }
                _ => holding.release(rank, out).and_then(|()| out.call(rank, call)),
            }
        })?;
    }
    Ok(())
}

impl Holding {
    /// Takes a call that is to be overlapped. The rank's own slots are below `first_free`.
    fn take(&mut self, entry: &Entry<'_>, first_free: u32, out: &mut Out<'_, '_>) -> io::Result<()> {
        let (mut op, start) = (*entry.op, self.block.lists.len());
        let (comm, peer, tag) = match entry.block.split(entry.op)[0] {
            Op::Send { comm, to: peer, tag, .. } | Op::Recv { comm, from: peer, tag, .. } => (comm, peer, tag),
            Op::Collective { comm, .. } => (comm, Rank::ANY, Tag::ANY),
            _ => {
                if let Op::Wait { requests: Requests::Listed(list), .. } = &mut op {
                    self.block.lists.extend_from_slice(&entry.block.lists[list.range()]);
                    *list = self.shared.settle(&mut self.block.lists, start);
                }
                let &Entry { line, site, result, polls, .. } = entry;
                self.waits.push(Held { op, line, site, result: result.cloned(), polls });
                return Ok(());
            }
        };
        let likeness = (SiteKey::of_call(entry), comm, peer, tag);
        // A wait for every open request would take this one too.
        let takes_all = |held: &Held| matches!(held.op, Op::Wait { requests: Requests::Open, .. });
        if self.started.contains(&likeness) || self.waits.last().is_some_and(takes_all) {
            self.release(entry.name.owner(), out)?;
        }
        let slot = first_free + self.started.len() as u32;
        self.started.insert(likeness);
        *op.slot_mut().expect("each of these has a nonblocking form") = Slot::new(slot);
        let requests = Requests::Listed(Span::append(&mut self.block.lists, [slot]));
        let wait = Op::Wait { blocking: true, until: Until::All, requests };
        self.waits.push(Held { op: wait, line: entry.line, site: entry.site, result: None, polls: None });
        out.writer.add(&Entry { op: &op, ..*entry })
    }

    fn release(&mut self, rank: Rank, out: &mut Out<'_, '_>) -> io::Result<()> {
        if self.waits.is_empty() {
            return Ok(());
        }
        let Self { waits, block, .. } = std::mem::take(self);
        waits.iter().try_for_each(|Held { op, line, site, result, polls }| {
            let bare = Entry::bare(OpId::of(rank, 0), op, &block);
            out.writer.add(&Entry { line: *line, site: *site, result: result.as_ref(), polls: *polls, ..bare })
        })
    }
}
