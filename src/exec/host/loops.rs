//! Finds the loops of polls in which a rank only waits, so that this time does not pass for work.
//!
//! In a trace, such a loop becomes its first poll, its computation, and the poll that succeeded. A replay waits at that
//! one, so the loop stretches and shrinks with the rest of the run. A sleep after it is the time that it took to notice.

use rustc_hash::FxHashMap;

use crate::base::ids::OpId;
use crate::live::{Signature, Site, is_poll};
use crate::observe::Observer;
use crate::program::{Call, Program, Reply, Work};
use crate::protocol::{Event, Role};

/// A loop that is idle for less than this part of its computation is written call by call.
const NEGLIGIBLE: f64 = 0.01;

/// Nanoseconds between polls.
#[derive(Clone, Copy, Default)]
struct Times {
    work: f64,
    /// The computation that is no work.
    turning: f64,
    sleep: f64,
}

/// How far a rank's polling had come at some poll.
#[derive(Clone, Copy, Default)]
struct Mark {
    index: u32,
    failures: u64,
    times: Times,
}

/// A loop from its `first` poll to the `last`, which succeeded.
pub(super) struct Fold {
    pub(super) first: u32,
    pub(super) last: u32,
    pub(super) failures: u64,
    pub(super) work: f64,
    /// When the first poll ended, and when the last began.
    times: (f64, f64),
}

/// One rank's loops.
#[derive(Default)]
pub(super) struct Loops {
    /// The first failure of each poll since the rank last did anything but poll and work, and when it ended.
    failed: FxHashMap<Signature, (Mark, f64)>,
    latest: Mark,
    /// Since the last poll. Here `work` still includes `turning`.
    gap: Times,
    /// The poll in progress, and when it began.
    current: Option<(Signature, f64)>,
    /// All the rank's computation, and that of its folds which is no work.
    computed: f64,
    wasted: f64,
}

impl Loops {
    /// So many nanoseconds of the computation since the last poll have only turned the loop.
    pub(super) fn turn(&mut self, ns: u64) {
        self.gap.turning += ns as f64;
    }

    pub(super) fn call(&mut self, op: OpId, site: Site, call: &Call, now: f64) {
        match *call {
            Call::Work(Work::Sleep(ns)) => self.gap.sleep += ns,
            Call::Work(work) => {
                self.gap.work += work.amount();
                self.computed += work.amount();
            }
            _ if is_poll(call) => {
                let (gap, times) = (std::mem::take(&mut self.gap), &mut self.latest.times);
                let turning = if gap.sleep > gap.work { gap.work } else { gap.turning.min(gap.work) };
                times.work += gap.work - turning;
                times.turning += turning;
                times.sleep += gap.sleep;
                (self.latest.index, self.current) = (op.index, Some((Signature::of(call, site), now)));
            }
            _ => self.move_on(),
        }
    }

    /// Whatever the rank polled for in vain, it has given up.
    fn move_on(&mut self) {
        self.failed.clear();
        self.latest = Mark::default();
    }

    /// Takes in the reply to the call before `op`, and gives the loop that this ends.
    pub(super) fn hear(&mut self, op: OpId, reply: &Reply<'_>) -> Option<Fold> {
        let (poll, began) = self.current.take_if(|_| self.latest.index + 1 == op.index)?;
        if reply.found.is_none() && reply.ended.is_empty() {
            self.failed.entry(poll).or_insert((self.latest, reply.now.unwrap_or_default()));
            self.latest.failures += 1;
            return None;
        }
        let (first, last) = (self.failed.get(&poll).copied(), self.latest);
        self.move_on();
        let (first, ended) = first?;
        let (work, turning) = (last.times.work - first.times.work, last.times.turning - first.times.turning);
        (turning + last.times.sleep - first.times.sleep > NEGLIGIBLE * work).then(|| {
            self.wasted += turning;
            let failures = last.failures - first.failures;
            Fold { first: first.index, last: last.index, failures, work, times: (ended, began) }
        })
    }

    /// The part of the rank's computation that is work.
    pub(super) fn useful_part(&self) -> f64 {
        if self.wasted > 0.0 { 1.0 - self.wasted / self.computed } else { 1.0 }
    }
}

/// Notes when each poll that follows a failed one could first have succeeded.
#[derive(Default)]
pub(super) struct Readiness {
    /// When requests became complete, by name and whether they send, and when unmatched messages arrived.
    completed: FxHashMap<(OpId, bool), f64>,
    arrived: FxHashMap<OpId, f64>,
    /// For each rank that has polled in vain, the first call since then that has got something.
    missed: FxHashMap<u32, Option<OpId>>,
    ready: FxHashMap<OpId, f64>,
}

impl Readiness {
    /// The call `by` gets something that has been there since `time`.
    fn note(&mut self, by: OpId, time: Option<f64>) {
        let by = by.with_part(0);
        let taker = self.missed.get_mut(&{ by.rank }).map(|taker| *taker.get_or_insert(by));
        if let Some(time) = time.filter(|_| taker == Some(by)) {
            self.ready.entry(by).and_modify(|ready| *ready = ready.max(time)).or_insert(time);
        }
    }

    /// The nanoseconds by which a rank's loop ended later than it will in a replay.
    pub(super) fn lateness(&self, rank: u32, fold: &Fold) -> f64 {
        let ready = self.ready.get(&OpId::new(rank, fold.last)).copied().unwrap_or(0.0);
        (fold.times.1 - ready.max(fold.times.0 + fold.work)).max(0.0)
    }
}

impl Observer for Readiness {
    fn see(&mut self, now: f64, event: &Event, _: &dyn Program) {
        match *event {
            Event::Missed(op) => _ = self.missed.insert(op.rank, None),
            Event::Completed(request) if request.role != Role::Probe => {
                self.completed.insert((request.name, request.role == Role::Send), now);
            }
            Event::Collected { request, by } => {
                let completed = self.completed.remove(&(request.name, request.role == Role::Send));
                if !request.owner.is_background() {
                    self.note(by, completed);
                }
            }
            Event::Arrived(message) => _ = self.arrived.insert(message.name, now),
            Event::Probed { message, probe } => self.note(probe.name, self.arrived.get(&{ message.name }).copied()),
            Event::Matched { message, receive } => {
                let arrived = self.arrived.remove(&{ message.name });
                if receive.role == Role::Claim {
                    self.note(receive.name, arrived);
                }
            }
            _ => {}
        }
    }
}
