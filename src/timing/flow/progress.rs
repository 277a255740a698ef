//! Progress: a rendezvous that needs one of its ends to be in MPI waits until that rank next makes a call.
//!
//! A rank is outside MPI while it computes or sleeps. Any call counts as progress, also a test or a probe that takes no
//! time, and so do the polls that a recording has within a computation. Data that has started to flow goes on without
//! its ends.

use rustc_hash::FxHashMap;

use super::{Event, Flow};
use crate::base::error::Result;
use crate::base::ids::{OpId, Rank};
use crate::base::slab::place;
use crate::observe::{Cost, Stall};
use crate::protocol::{Message, MessageId, Task, TaskKind};
use crate::timing::{Clock, Run, Term};

/// Which ranks are outside MPI, and what waits for them.
#[derive(Default)]
pub(super) struct Absences<T> {
    /// By rank, as far as any has computed.
    ranks: Vec<Absence<T>>,
    /// For each rank: the messages that wait for it, and the time from its return until their data flows.
    held: FxHashMap<Rank, Vec<(MessageId, f64)>>,
}

#[derive(Clone, Copy, Default)]
struct Absence<T> {
    is_outside: bool,
    /// The number of the call that follows the rank's latest computation.
    next_call: u32,
    /// If that computation has polls: its start, and the nanoseconds from one to the next.
    polls: Option<(T, f64)>,
}

impl<T> Absences<T> {
    fn is_outside(&self, rank: Rank) -> bool {
        self.ranks.get(rank.index()).is_some_and(|it| it.is_outside)
    }
}

impl<C: Clock> Flow<'_, C> {
    /// Holds a message if `rank` is outside MPI, and says whether it is.
    #[inline(never)]
    pub(super) fn hold(&mut self, run: &mut Run<'_, '_, C>, rank: Rank, message: MessageId, rest: f64) -> bool {
        let Some(&Absence { is_outside: true, next_call, polls }) = self.absences.ranks.get(rank.index()) else {
            return false;
        };
        let held = self.absences.held.entry(rank).or_default();
        held.push((message, rest));
        if let Some((since, gap)) = polls.filter(|_| held.len() == 1) {
            let (start, now, call) = (C::ns(since), C::ns(run.now), next_call - 1);
            let next = (start + ((now - start) / gap).ceil() * gap).max(now);
            let time = run.clock.reach(since, next, Term { cost: Cost::Compute, op: OpId::of(rank, call), units: 0.0 });
            self.queue.push(time, Event::Poll(rank, call));
        }
        true
    }

    #[inline(never)]
    pub(super) fn poll(&mut self, run: &mut Run<'_, '_, C>, rank: Rank, call: u32) {
        if self.absences.ranks[rank.index()].next_call == call + 1 {
            self.make_progress(run, rank, call);
        }
    }

    /// A task has begun a computation or a sleep of `ns`. If it has made a call since its last one, or begins with a
    /// poll, that made progress.
    #[inline(never)]
    pub(super) fn leave_mpi(&mut self, run: &mut Run<'_, '_, C>, task: Task, ns: f64) {
        if matches!(task.kind(), TaskKind::Main(_)) {
            let op = run.core.doing(task);
            let polls = run.core.program().polls_within(op).map(|polls| (run.now, ns / polls as f64));
            let absence = place(&mut self.absences.ranks, task.rank.get());
            let before = std::mem::replace(absence, Absence { is_outside: ns > 0.0, next_call: op.index + 1, polls });
            if before.next_call != op.index || polls.is_some() {
                self.make_progress(run, task.rank, before.next_call);
            }
        }
    }

    /// Steps a task that may be back from a computation. Its rank is then in MPI, unless it goes straight on to another.
    #[inline(never)]
    pub(super) fn return_to_mpi(&mut self, run: &mut Run<'_, '_, C>, task: Task) -> Result<()> {
        let is_main = matches!(task.kind(), TaskKind::Main(_)) && run.core.is_current(task);
        if !is_main || !self.absences.is_outside(task.rank) {
            return self.step(run, task);
        }
        let absence = &mut self.absences.ranks[task.rank.index()];
        let call = absence.next_call;
        absence.is_outside = false;
        self.step(run, task)?;
        if !self.absences.is_outside(task.rank) {
            self.make_progress(run, task.rank, call);
        }
        Ok(())
    }

    /// The rank is in MPI, in its operation with the number `call`.
    fn make_progress(&mut self, run: &mut Run<'_, '_, C>, rank: Rank, call: u32) {
        for (id, rest) in self.absences.held.remove(&rank).into_iter().flatten() {
            let Some(&Message { name, to, recv, .. }) = run.core.message(id) else { continue };
            self.queue.push(run.after(rest, Cost::Latency, name), Event::Drain(id));
            let receive = || Some((run.core.request(recv?)?.name, false));
            if run.has_observers()
                && let Some(waiting) = if rank == to { Some((name, true)) } else { receive() }
            {
                run.tell_stalled(&Stall { waiting, absent: OpId::of(rank, call), now: C::ns(run.now) });
            }
        }
    }
}
