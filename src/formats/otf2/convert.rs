//! From each rank's calls to its operations.

mod one_sided;

use std::collections::BTreeMap;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::calls::{Call, Timeline};
use super::definitions::Definitions;
use super::losses::{Losses, Producer};
use super::records::{Envelope, Record, Share};
use super::scopes::{Scope, Scopes, garbled};
use super::sizes::{InPlace, Member, collective_kind, settle};
use crate::base::error::Result;
use crate::base::ids::{CommIndex, Rank, SiteId, Slot, Tag};
use crate::base::limits::MAX_MESSAGE_BYTES;
use crate::base::units::NS_PER_SECOND;
use crate::trace::{Block, CollectiveKind, Extent, Format, Mode, NO_EXTRA, Op, Requests, Span, Trace, Until, Work};

/// A request by its id: one-sided operations count theirs apart, for each window.
type RequestId = (Option<u32>, u64);

/// A request that has started, and where its operation is in the block.
#[derive(Clone, Copy)]
struct Open {
    slot: Slot,
    op: usize,
}

/// The state of the rank at hand.
#[derive(Default)]
struct Current {
    rank: Rank,
    open: FxHashMap<RequestId, Open>,
    vacant: Vec<Slot>,
    used: u32,
    /// The slots that the call at hand has ended.
    ended: Vec<Slot>,
    /// That of the call at hand, which the computation before it has too.
    site: Option<SiteId>,
    /// Ticks of computation that are not written yet.
    computed: u64,
    collectives: Vec<(CommIndex, CollectiveKind, Member)>,
}

pub(super) struct Converter<'d> {
    definitions: &'d Definitions,
    producer: Producer,
    scopes: Scopes<'d>,
    block: Block,
    extents: Vec<Extent>,
    /// The members' calls of each communicator's first, second and later collectives. Members that
    /// disagree on the kind are kept apart, and left for the run to report.
    collectives: BTreeMap<(CommIndex, usize, CollectiveKind), Vec<Member>>,
    longest_run: u64,
    pub(super) losses: Losses,
    current: Current,
}

impl<'d> Converter<'d> {
    pub(super) fn new(definitions: &'d Definitions, producer: Producer) -> Self {
        let (block, extents, collectives, losses, current) = Default::default();
        let scopes = Scopes::new(definitions);
        Self { definitions, producer, scopes, block, extents, collectives, longest_run: 0, losses, current }
    }

    /// Adds the next rank.
    pub(super) fn add_rank(&mut self, mut timeline: Timeline) -> Result<()> {
        let (rank, start) = (Rank::new(self.extents.len() as u32), self.block.ops.len());
        self.current = Current { rank, ..Current::default() };
        let (run, flushed) = timeline.finish();
        let mut now = run.start;
        for call in &timeline.calls {
            self.compute(call.ticks.start.saturating_sub(now), call.flushed);
            // A clock that was set back must not count the same time twice.
            now = now.max(call.ticks.start).max(call.ticks.end);
            self.current.site = call.site;
            let added = self.call(call, &timeline.records[call.records.clone()]);
            added.map_err(|error| error.context(format_args!("rank {rank} at tick {}", call.ticks.start)))?;
        }
        self.compute(run.end.saturating_sub(now), flushed);
        self.current.site = timeline.finalize_site;
        self.write_computation();
        self.end_rank();
        self.extents.push(Extent { block: 0, start: start as u32, len: (self.block.ops.len() - start) as u32 });
        self.longest_run = self.longest_run.max(run.end - run.start);
        self.losses.switched_off |= timeline.was_switched_off;
        self.losses.threaded |= timeline.threads > 1;
        Ok(())
    }

    fn end_rank(&mut self) {
        for open in std::mem::take(&mut self.current.open).into_values() {
            self.abandon(open);
        }
        // A nonblocking collective is known only at its end, but counts from its start.
        self.current.collectives.sort_by_key(|(comm, _, member)| (*comm, member.op));
        for on_one_comm in self.current.collectives.chunk_by(|a, b| a.0 == b.0) {
            for (turn, &(comm, kind, member)) in on_one_comm.iter().enumerate() {
                self.collectives.entry((comm, turn, kind)).or_default().push(member);
            }
        }
    }

    pub(super) fn finish(mut self, anchor: &Path) -> Result<Trace> {
        for (&(comm, ..), members) in &self.collectives {
            let in_place = settle(members, self.scopes.comms[comm.index()].size(), self.producer, &mut self.block)?;
            self.losses.maybe_in_place += u64::from(in_place == InPlace::Unknown);
        }
        self.block.file = anchor.to_owned();
        let mut trace = Trace::new(Format::Otf2, vec![self.block], self.extents);
        (trace.comms, trace.windows) = (self.scopes.comms, self.scopes.windows);
        trace.recording.measured = Some(self.longest_run as f64 / self.definitions.ticks_per_second as f64);
        (trace.recording.hides_wildcards, trace.has_inexact_sizes) = (true, true);
        trace.note_if_recorded();
        trace.recording.nodes = self.definitions.nodes();
        self.losses.report(self.producer, &mut trace).map(|()| trace)
    }

    fn compute(&mut self, ticks: u64, flushed: u64) {
        self.current.computed += ticks.saturating_sub(flushed);
    }

    fn write_computation(&mut self) {
        let ticks = std::mem::take(&mut self.current.computed);
        if ticks > 0 {
            let time = ticks as f64 * NS_PER_SECOND / self.definitions.ticks_per_second as f64;
            self.block.push(Op::Work(Work::Time(time)), 0);
            self.block.set_site(self.current.site);
        }
    }

    /// Adds an operation after the computation that led up to it, and gives its place.
    fn push(&mut self, op: Op) -> usize {
        self.write_computation();
        self.block.push(op, 0);
        self.block.set_site(self.current.site);
        self.block.ops.len() - 1
    }

    fn call(&mut self, call: &Call, records: &[Record]) -> Result<()> {
        match *records {
            // Score-P leaves it bare only between two null ranks, where nothing is lost.
            [] if call.name.starts_with("sendrecv") && self.producer == Producer::ScoreP => {}
            [] if call.needs_record => *self.losses.bare.entry(call.name.to_owned()).or_default() += 1,
            [Record::Send(sent), Record::Recv(received)] | [Record::Recv(received), Record::Send(sent)] => {
                let parts = [self.send(sent, "sendrecv", Slot::BLOCKING)?, self.recv(received, Slot::BLOCKING)?];
                let first = Span::append(&mut self.block.parts, parts).start;
                self.push(Op::Sendrecv { first, slot: Slot::BLOCKING });
            }
            _ => {
                let first_op = self.block.ops.len();
                records.iter().try_for_each(|&record| self.record(record, call.name, first_op))?;
                self.wait(call.name);
            }
        }
        Ok(())
    }

    fn record(&mut self, record: Record, call: &str, first_op: usize) -> Result<()> {
        match record {
            Record::Send(envelope) => _ = self.send(envelope, call, Slot::BLOCKING).map(|op| self.push(op))?,
            Record::Recv(envelope) => _ = self.recv(envelope, Slot::BLOCKING).map(|op| self.push(op))?,
            Record::Isend(envelope, id) => {
                let Open { slot, op } = self.start((None, id));
                self.block.ops[op] = self.send(envelope, call, slot)?;
            }
            // These are posted here, but only their ends say what they are.
            Record::IrecvRequest(id) | Record::CollectiveRequest(id) => _ = self.start((None, id)),
            Record::IsendComplete(id) => _ = self.end((None, id)),
            Record::Irecv(envelope, id) => {
                let Open { slot, op } = self.end_or_block(id);
                self.block.ops[op] = self.recv(envelope, slot)?;
            }
            Record::CollectiveComplete(share, id) => {
                let (open, scope) = (self.end_or_block(id), self.scopes.comm(share.comm, self.current.rank)?);
                self.collective(share, scope, open)?;
            }
            Record::Collective(share) if collective_kind(share.op).is_some() => {
                let (open, scope) = (self.blocking(), self.scopes.comm(share.comm, self.current.rank)?);
                self.collective(share, scope, open)?;
            }
            Record::Collective(_) => {}
            Record::Cancelled(id) => {
                if let Some(Open { slot, op }) = self.current.open.remove(&(None, id)) {
                    self.block.ops[op] = Op::Nothing;
                    self.current.vacant.push(slot);
                    self.losses.cancelled += 1;
                }
            }
            Record::OneSided(window, what) => self.one_sided(window, what, call, first_op)?,
        }
        Ok(())
    }

    /// Opens a request, and keeps a place for its operation.
    fn start(&mut self, id: RequestId) -> Open {
        let slot = self.current.vacant.pop().unwrap_or(Slot::new(self.current.used));
        self.current.used = self.current.used.max(slot.get() + 1);
        let open = Open { slot, op: self.push(Op::Nothing) };
        if let Some(older) = self.current.open.insert(id, open) {
            self.abandon(older);
        }
        open
    }

    fn end(&mut self, id: RequestId) -> Option<Open> {
        let open = self.current.open.remove(&id)?;
        self.current.ended.push(open.slot);
        self.losses.ended += 1;
        Some(open)
    }

    /// Ends a request. One whose start went unrecorded becomes a blocking operation here.
    fn end_or_block(&mut self, id: u64) -> Open {
        self.end((None, id)).unwrap_or_else(|| self.blocking())
    }

    fn blocking(&mut self) -> Open {
        Open { slot: Slot::BLOCKING, op: self.push(Op::Nothing) }
    }

    fn abandon(&mut self, open: Open) {
        match self.block.ops[open.op] {
            Op::Nothing => self.losses.unended += 1,
            Op::Send { .. } => self.losses.unended_sends += 1,
            _ => {}
        }
    }

    /// Waits for what the call ended. A test that succeeded is a wait too, so that it stretches with the network.
    fn wait(&mut self, call: &str) {
        let ended = std::mem::take(&mut self.current.ended);
        if call == "request_free" {
            ended.iter().for_each(|&slot| _ = self.push(Op::Free { slot }));
        } else if !ended.is_empty() {
            let requests = Requests::Listed(Span::append(&mut self.block.lists, ended.iter().map(|slot| slot.get())));
            self.push(Op::Wait { blocking: true, until: Until::All, requests });
        }
        self.current.vacant.extend(ended);
    }

    fn envelope(&mut self, envelope: Envelope) -> Result<(CommIndex, Rank, Tag, u64)> {
        let scope = self.scopes.comm(envelope.comm, self.current.rank)?;
        match self.scopes.peer(scope, envelope.peer)? {
            Rank::NULL => Ok((scope.comm, Rank::NULL, Tag::new(0), 0)),
            _ if envelope.tag == Tag::ANY.get() => Err(garbled("a message has no tag".to_owned())),
            peer => Ok((scope.comm, peer, Tag::new(envelope.tag), checked_size(envelope.bytes)?)),
        }
    }

    fn send(&mut self, envelope: Envelope, call: &str, slot: Slot) -> Result<Op> {
        let mode = match call.trim_start_matches('i') {
            "ssend" => Mode::Sync,
            "bsend" => Mode::Buffered,
            "rsend" => Mode::Ready,
            _ => Mode::Standard,
        };
        self.envelope(envelope).map(|(comm, to, tag, bytes)| Op::Send { mode, comm, to, tag, slot, bytes })
    }

    fn recv(&mut self, envelope: Envelope, slot: Slot) -> Result<Op> {
        let (comm, from, tag, capacity) = self.envelope(envelope)?;
        Ok(Op::Recv { polled: false, comm, from, tag, slot, capacity })
    }

    /// Writes a collective in the place of `open`. Its sizes come when all members are read.
    fn collective(&mut self, share: Share, scope: Scope, Open { slot, op }: Open) -> Result<()> {
        let kind = collective_kind(share.op).unwrap_or(CollectiveKind::Barrier);
        let root = if kind.has_root() { self.scopes.position(scope, share.root)? } else { 0 };
        let position = self.scopes.comms[scope.comm.index()].position(self.current.rank).unwrap_or(0);
        self.block.ops[op] = Op::Collective { kind, comm: scope.comm, root, slot, extra: NO_EXTRA, bytes: 0 };
        let member = Member { position, op, sent: share.sent, received: share.received };
        self.current.collectives.push((scope.comm, kind, member));
        self.losses.estimated_sizes |= kind == CollectiveKind::Alltoallv;
        Ok(())
    }
}

fn checked_size(bytes: u64) -> Result<u64> {
    if bytes <= MAX_MESSAGE_BYTES { Ok(bytes) } else { Err(garbled(format!("a message has {bytes} bytes"))) }
}
