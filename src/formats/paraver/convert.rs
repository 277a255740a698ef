//! Turns each task's calls into a rank's operations.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::path::Path;

use super::calls::{Call, Role};
use super::collectives;
use super::messages::{self, Ending, Transfer};
use super::records::Records;
use crate::base::error::{Error, Result};
use crate::base::ids::{CommIndex, Rank, Slot, Tag};
use crate::base::limits::MAX_QUANTITY;
use crate::base::units::{NS_PER_SECOND, counted};
use crate::trace::{
    Block, CollectiveKind, Comm, Extent, Format, Mode, Op, Requests, Span, Trace, UNLIMITED, Until, Work,
};

pub(super) fn trace(records: Records, nodes: Vec<String>, path: &Path) -> Result<Trace> {
    let Records { header, comms: groups, tasks, messages, unmodelled, latest, sites } = records;
    if tasks.iter().all(|task| task.calls.is_empty()) {
        return Err(
            Error::new("this Paraver trace has no MPI call").help("trace the program with Extrae's MPI library")
        );
    }
    let (mut comms, mut numbers) = (vec![Comm::run("world", Rank::new(0), tasks.len() as u32)], BTreeMap::new());
    for (number, group) in groups {
        let is_world = numbers.is_empty() && group.members().eq(comms[0].members());
        numbers.insert(number, CommIndex::new(if is_world { 0 } else { comms.len() as u16 }));
        comms.extend((!is_world).then(|| Comm::new(format!("comm{number}"), group)));
    }
    let mut block = Block { file: path.to_owned(), ..Block::default() };
    let (collectives, lone_collectives) = collectives::gather(&tasks, &comms, &numbers, &mut block)?;
    let (transfers, lone_messages) = messages::assign(&tasks, messages);
    let (mut extents, mut measured, mut unfinished, mut guessed) = (Vec::new(), 0, Vec::new(), 0);
    for (rank, task) in (0..).map(Rank::new).zip(&tasks) {
        let first = task.calls.iter().position(|call| call.role == Role::Init);
        let start = first.map_or(0, |at| task.calls[at].end);
        let last = task.calls.iter().find(|call| call.role == Role::Finalize);
        unfinished.extend((last.is_none() && (first.is_some() || latest < header.end)).then_some(rank));
        measured = measured.max(last.map_or(latest, |call| call.begin).saturating_sub(start));

        let position = block.ops.len() as u32;
        let mut converter = Converter::new(&mut block, header.unit, start);
        let mut own = &transfers[rank.index()][..];
        for (at, call) in task.calls.iter().enumerate() {
            let here = own.split_off(..own.partition_point(|transfer| transfer.call <= at)).unwrap_or_default();
            converter.call(at, call, here, collectives[rank.index()].get(&at).copied());
        }
        guessed += converter.guessed;
        task.calls.last().into_iter().for_each(|last| converter.wait_for_the_rest(last));
        extents.push(Extent { block: 0, start: position, len: block.ops.len() as u32 - position });
    }
    let has_estimates = block.ops.iter().any(|op| matches!(op, Op::Collective { kind: CollectiveKind::Alltoallv, .. }));
    let mut trace = Trace { comms, has_inexact_sizes: true, ..Trace::new(Format::Paraver, vec![block], extents) };
    let calls: Vec<_> = unmodelled.iter().map(|(call, count)| format!("{call} ({count})")).collect();
    let notes = [
        (calls.len(), format!("these calls are kept as the time that they took: {}", calls.join(", "))),
        (
            lone_messages,
            format!("{} between no calls that could carry them, and left out", counted(lone_messages, "message")),
        ),
        (
            lone_collectives,
            format!(
                "{} without a communicator or another member's call, and left out",
                counted(lone_collectives, "collective call")
            ),
        ),
        (
            guessed,
            format!(
                "Paraver does not say which wait ends a nonblocking send or collective, so that is inferred for {}",
                counted(guessed, "request")
            ),
        ),
        (has_estimates.into(), "MPI_Alltoallv's sizes for each peer are estimated from each rank's totals".to_owned()),
        (
            unfinished.len(),
            format!(
                "the trace of {} stops before MPI_Finalize; the file may be cut off",
                counted(unfinished.len(), "rank")
            ),
        ),
    ];
    trace.notes.extend(notes.into_iter().filter(|&(count, _)| count > 0).map(|(_, note)| note));
    let recording = &mut trace.recording;
    recording.measured = Some((measured as f64 * header.unit / NS_PER_SECOND).min(MAX_QUANTITY));
    (recording.nodes, recording.unmodelled, recording.unfinished) = (nodes, unmodelled, unfinished);
    recording.hides_wildcards = true;
    trace.note_if_recorded();
    sites.add_to(&mut trace);
    Ok(trace)
}

/// Writes one rank's operations.
struct Converter<'b> {
    block: &'b mut Block,
    unit: f64,
    /// Until when the rank's time is accounted for, and how much since then went to writing the trace.
    clock: u64,
    flushing: u64,
    /// The open requests whose completing call is known, by that call's position.
    due: BTreeMap<usize, Vec<Slot>>,
    /// The others, by the time from which they could be complete.
    undated: BinaryHeap<Reverse<(u64, Slot)>>,
    /// How many of those there have been.
    guessed: usize,
    vacant: Vec<Slot>,
    slots: u32,
}

impl<'b> Converter<'b> {
    fn new(block: &'b mut Block, unit: f64, clock: u64) -> Self {
        let (due, undated, vacant) = Default::default();
        Self { block, unit, clock, flushing: 0, due, undated, guessed: 0, vacant, slots: 0 }
    }

    fn call(&mut self, at: usize, call: &Call, transfers: &[Transfer], collective: Option<(Op, u64)>) {
        self.flushing = if call.begin < self.clock { 0 } else { self.flushing.saturating_add(call.flushing) };
        let is_failed_test = call.role == Role::Test && transfers.is_empty() && !self.due.contains_key(&at);
        if is_failed_test || matches!(call.role, Role::Init | Role::Local | Role::Unmodelled) {
            return;
        }
        let computed = call.begin.saturating_sub(self.clock).saturating_sub(std::mem::take(&mut self.flushing));
        if computed > 0 {
            self.push(Op::Work(Work::Time(computed as f64 * self.unit)), call);
        }
        self.clock = self.clock.max(call.end);
        match (call.role, collective) {
            (Role::Collective { blocking, .. }, Some((mut op, began))) => {
                if let (Op::Collective { slot, .. }, false) = (&mut op, blocking) {
                    *slot = self.open(Ending::After(began));
                }
                self.push(op, call);
            }
            (Role::Sendrecv, _) if !transfers.is_empty() => {
                let half = |is_send| {
                    let nobody = Transfer { is_send, peer: Rank::NULL, tag: Tag::new(0), bytes: 0, ..transfers[0] };
                    let own = transfers.iter().find(|transfer| transfer.is_send == is_send);
                    operation(own.unwrap_or(&nobody), Mode::Standard, Slot::BLOCKING)
                };
                let first = Span::append(&mut self.block.parts, [half(true), half(false)]).start;
                self.push(Op::Sendrecv { first, slot: Slot::BLOCKING }, call);
            }
            (role, _) => {
                let mode = if let Role::Send(mode) | Role::Isend(mode) = role { mode } else { Mode::Standard };
                for transfer in transfers {
                    let is_blocking = matches!(role, Role::Send(_) | Role::Recv);
                    let slot = if is_blocking { Slot::BLOCKING } else { self.open(transfer.ending) };
                    self.push(operation(transfer, mode, slot), call);
                }
                self.wait(at, call);
            }
        }
    }

    /// Adds a part of a call, or the computation before it.
    fn push(&mut self, op: Op, call: &Call) {
        self.block.push(op, call.line);
        self.block.set_site(call.site);
    }

    fn open(&mut self, ending: Ending) -> Slot {
        let slot = self.vacant.pop().unwrap_or(Slot::new(self.slots));
        self.slots = self.slots.max(slot.get() + 1);
        match ending {
            Ending::At(call) => self.due.entry(call).or_default().push(slot),
            Ending::After(time) => {
                self.undated.push(Reverse((time, slot)));
                self.guessed += 1;
            }
        }
        slot
    }

    /// Ends the receives that the call completed. A wait with room for more also ends the requests whose other ranks had
    /// done their part when it returned. The real run shows that waiting for those there cannot deadlock.
    fn wait(&mut self, at: usize, call: &Call) {
        let mut ended = self.due.remove(&at).unwrap_or_default();
        while let (Role::Wait { many }, Some(&Reverse((time, slot)))) = (call.role, self.undated.peek())
            && time <= call.end
            && (many || ended.is_empty())
        {
            self.undated.pop();
            ended.push(slot);
        }
        if !ended.is_empty() {
            let requests = Requests::Listed(Span::append(&mut self.block.lists, ended.iter().map(|slot| slot.get())));
            self.push(Op::Wait { blocking: true, until: Until::All, requests }, call);
            self.vacant.extend(ended);
        }
    }

    fn wait_for_the_rest(&mut self, last: &Call) {
        if !self.undated.is_empty() {
            self.push(Op::Wait { blocking: true, until: Until::All, requests: Requests::Open }, last);
        }
    }
}

fn operation(&Transfer { is_send, peer, tag, bytes, .. }: &Transfer, mode: Mode, slot: Slot) -> Op {
    match is_send {
        true => Op::Send { mode, comm: CommIndex::WORLD, to: peer, tag, slot, bytes },
        false => Op::Recv { polled: false, comm: CommIndex::WORLD, from: peer, tag, slot, capacity: UNLIMITED },
    }
}
