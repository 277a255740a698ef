//! Turns a run of one rank's operations into the contents of a chunk.

use super::bytes::{put, put_section, put_step};
use super::codes::{self, code};
use crate::base::ids::{CommIndex, Rank, Slot, Tag};
use crate::trace::{Block, Entry, Extra, Op, Recorded, Requests, Work, WrittenLists};

/// A chunk is also full when its lists have this many entries for each operation that it may hold.
const ENTRIES_PER_OPERATION: usize = 8;
/// Up to here, an `f64` holds every whole number.
pub(super) const MOST_WHOLE_NS: u64 = 1 << 53;

/// A chunk in the making. Calls repeat and times do not, so they compress better apart.
#[derive(Default)]
pub(super) struct Encoder {
    pub(super) operations: u32,
    calls: Vec<u8>,
    times: Vec<u8>,
    lines: Vec<u8>,
    last_line: u32,
    /// Empty until an operation has a call site.
    sites: Vec<u8>,
    lists: WrittenLists<u32>,
    entries: usize,
    longest_list: usize,
}

impl Encoder {
    /// Whether it should end, where chunks usually have `usual` operations. Each chunk spells out its long lists
    /// afresh, so it goes on for at least as many operations as they have entries.
    pub(super) fn is_full(&self, usual: usize) -> bool {
        let most = usual.max(self.longest_list);
        self.operations as usize >= most || self.entries >= ENTRIES_PER_OPERATION * most
    }

    pub(super) fn finish(self) -> Vec<u8> {
        let sections = [self.calls, self.times, self.lines, self.sites];
        let mut contents = Vec::with_capacity(sections.iter().map(|section| section.len() + 4).sum());
        for section in &sections {
            put_section(&mut contents, section);
        }
        contents
    }

    pub(super) fn add(&mut self, entry: &Entry<'_>, keeps_lines: bool) {
        self.operations += 1;
        let first = self.calls.len();
        self.op(entry.op, entry.block);
        if let Some(result) = entry.result {
            self.calls[first] |= codes::HAS_RESULT;
            self.result(result);
        }
        if let Some(polls) = entry.polls {
            self.calls[first] |= codes::HAS_POLLS;
            put(&mut self.times, polls);
        }
        if entry.site.is_some() || !self.sites.is_empty() {
            self.sites.resize(self.sites.len().max(self.operations as usize - 1), 0);
            put(&mut self.sites, entry.site.map_or(0, |site| site.get() + 1));
        }
        if keeps_lines {
            put_step(&mut self.lines, std::mem::replace(&mut self.last_line, entry.line), entry.line);
        }
    }

    fn op(&mut self, op: &Op, block: &Block) {
        match *op {
            Op::Nothing => self.calls.push(codes::NOTHING),
            Op::Work(Work::Time(ns)) if (ns as u64).min(MOST_WHOLE_NS) as f64 == ns => {
                self.calls.push(codes::COMPUTE_WHOLE);
                put(&mut self.times, ns as u64);
            }
            Op::Work(Work::Time(ns)) => self.amount(codes::COMPUTE, ns),
            Op::Work(Work::Flops(flops)) => self.amount(codes::FLOPS, flops),
            Op::Work(Work::Sleep(ns)) => self.amount(codes::SLEEP, ns),
            Op::Restart { downtime } => self.amount(codes::RESTART, downtime),
            Op::Pcontrol { level } => {
                self.calls.push(codes::PCONTROL);
                put_step(&mut self.calls, 0, level.cast_unsigned());
            }
            Op::Send { mode, comm, to, tag, slot, bytes } => {
                self.calls.extend([codes::SEND, code(&codes::MODES, mode)]);
                self.envelope(comm, to, tag, slot);
                put(&mut self.calls, bytes);
            }
            Op::Recv { polled, comm, from, tag, slot, capacity } => {
                self.calls.extend([codes::RECV, polled.into()]);
                self.envelope(comm, from, tag, slot);
                put(&mut self.calls, capacity.wrapping_add(1));
            }
            Op::Sendrecv { first, slot } => {
                self.calls.push(codes::SENDRECV);
                self.slot(slot);
                block.halves(first).iter().for_each(|half| self.op(half, block));
            }
            Op::Persistent { part } => {
                self.calls.push(codes::PERSISTENT);
                self.op(&block.parts[part as usize], block);
            }
            Op::Start { parts } => {
                self.calls.push(codes::START);
                self.length(parts.len as usize);
                block.lists[parts.range()].iter().for_each(|&part| self.op(&block.parts[part as usize], block));
            }
            Op::Probe { blocking, comm, from, tag, message } => {
                self.calls.extend([codes::PROBE, blocking.into()]);
                self.envelope(comm, from, tag, message);
            }
            Op::MatchedRecv { message, slot, capacity } => {
                self.calls.push(codes::MATCHED_RECV);
                self.slot(message);
                self.slot(slot);
                put(&mut self.calls, capacity.wrapping_add(1));
            }
            Op::Wait { blocking, until, requests } => {
                self.calls.extend([codes::WAIT, blocking.into(), code(&codes::UNTILS, until)]);
                self.requests(requests, block);
            }
            Op::Cancel { slot } => {
                self.calls.push(codes::CANCEL);
                self.slot(slot);
            }
            Op::Free { slot } => {
                self.calls.push(codes::FREE);
                self.slot(slot);
            }
            Op::BufferDetach => self.calls.push(codes::BUFFER_DETACH),
            Op::Collective { kind, comm, root, slot, extra, bytes } => {
                self.calls.extend([codes::COLLECTIVE, code(&codes::COLLECTIVES, kind)]);
                put(&mut self.calls, comm.get());
                put(&mut self.calls, root);
                self.slot(slot);
                put(&mut self.calls, bytes);
                self.extra(block.extras.get(extra as usize), block);
            }
            Op::Access { kind, window, target, slot, bytes } => {
                self.calls.extend([codes::ACCESS, code(&codes::ACCESSES, kind)]);
                put(&mut self.calls, window.get());
                self.peer(target);
                self.slot(slot);
                put(&mut self.calls, bytes);
            }
            Op::Epoch { kind, window, targets } => {
                self.calls.extend([codes::EPOCH, code(&codes::EPOCHS, kind)]);
                put(&mut self.calls, window.get());
                self.list(&block.lists[targets.range()]);
            }
        }
    }

    fn amount(&mut self, kind: u8, amount: f64) {
        self.calls.push(kind);
        self.times.extend(amount.to_le_bytes());
    }

    #[inline]
    fn envelope(&mut self, comm: CommIndex, peer: Rank, tag: Tag, slot: Slot) {
        put(&mut self.calls, comm.get());
        self.peer(peer);
        put(&mut self.calls, tag.get().wrapping_add(1));
        self.slot(slot);
    }

    /// The null process becomes 0, and any source 1.
    fn peer(&mut self, peer: Rank) {
        put(&mut self.calls, peer.get().wrapping_add(2));
    }

    /// No slot becomes 0.
    fn slot(&mut self, slot: Slot) {
        put(&mut self.calls, slot.get().wrapping_add(1));
    }

    fn length(&mut self, length: usize) {
        self.entries += length;
        put(&mut self.calls, length as u64);
    }

    fn list(&mut self, list: &[u32]) {
        self.length(list.len());
        let mut last = 0;
        for &entry in list {
            put_step(&mut self.calls, std::mem::replace(&mut last, entry), entry);
        }
    }

    fn requests(&mut self, requests: Requests, block: &Block) {
        match requests {
            Requests::Open => self.calls.push(codes::ALL_OPEN),
            Requests::Oldest(slot) => {
                self.calls.push(codes::OLDEST);
                self.slot(slot);
            }
            Requests::Listed(span) => {
                let slots = &block.lists[span.range()];
                let Some(listing) = self.lists.add(slots) else {
                    self.calls.push(codes::LISTED);
                    return self.list(slots);
                };
                let form = if listing.known == 0 { codes::NEW_LIST } else { codes::KNOWN_LIST };
                self.calls.extend([form, listing.number as u8]);
                self.list(&slots[listing.known..]);
                self.longest_list = self.longest_list.max(slots.len());
            }
        }
    }

    /// The counts that were gathered from other ranks are left out, and are gathered again after reading.
    fn extra(&mut self, extra: Option<&Extra>, block: &Block) {
        self.calls.push(extra.is_some().into());
        let Some(extra) = extra else { return };
        for sizes in [extra.counts, extra.recv_counts] {
            self.length(sizes.len as usize);
            block.counts[sizes.range()].iter().for_each(|&bytes| put(&mut self.calls, bytes));
        }
        self.list(&block.lists[extra.destinations.range()]);
        self.list(&block.lists[extra.sources.range()]);
        self.calls.push(extra.lacks_bytes.into());
        put(&mut self.calls, extra.element);
        self.times.extend(extra.flops.to_le_bytes());
    }

    fn result(&mut self, result: &Recorded) {
        match result {
            &Recorded::Matched { source, tag } => {
                self.calls.push(codes::MATCHED);
                put(&mut self.calls, source.get());
                put(&mut self.calls, tag.get());
            }
            Recorded::Missed => self.calls.push(codes::MISSED),
            Recorded::Ended(slots) => {
                self.calls.push(codes::ENDED);
                self.length(slots.len());
                slots.iter().for_each(|&slot| self.slot(slot));
            }
            &Recorded::Cancelled(cancelled) => self.calls.extend([codes::CANCELLED, cancelled.into()]),
        }
    }
}
