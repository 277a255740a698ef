//! The LogGOPS model, in LogGOPSim's order of events.
//!
//! An operation takes effect when its job is served, not when its work ends. What it releases is
//! queued for when its own resources are free, and only that makes it wait.

mod costs;
mod foresight;
mod jobs;
mod latecomers;
mod queued;
mod stations;

use rustc_hash::FxHashMap;

use foresight::Foresight;
use latecomers::Latecomers;
use queued::{Computation, Job, Packed, Queued};
use stations::{Joined, Need, StationId, Stations};

use super::queue::{Entry, EventQueue, Ticket};
use super::run::{Intervention, Model};
use super::{Clock, Cost, Run};
use crate::base::error::Result;
use crate::base::ids::{OpId, Rank};
use crate::base::slab::Slab;
use crate::platform::LogGops;
use crate::protocol::{Step, Task};
use crate::trace::{Trace, Units, Verb, Work};

pub(super) struct LogGopsModel<'m, C: Clock, const CALM: bool> {
    parameters: &'m LogGops,
    queue: EventQueue<C, Queued>,
    stations: Stations<C::Time, Packed>,
    latecomers: Latecomers<Packed>,
    /// By message.
    flights: Vec<Flight>,
    computations: Slab<Computation>,
    interventions: Slab<Intervention>,
    /// What the current event has released.
    released: Vec<(Task, Packed)>,
    /// The rest of a series of receives, which no other event can precede.
    unfinished: Option<(Ticket, Queued)>,
    /// Whether any operation names a CPU or NIC.
    has_units: bool,
    /// The first tasks have not been stepped yet.
    launching: bool,
    foresight: Foresight,
    /// For operations that follow work on another CPU, when that work ends.
    not_before: FxHashMap<OpId, C::Time>,
}

#[derive(Clone, Copy, Default)]
struct Flight {
    units: Units,
    eager: bool,
    buffered: bool,
}

impl<'m, C: Clock, const CALM: bool> LogGopsModel<'m, C, CALM> {
    pub(super) fn new(parameters: &'m LogGops, trace: &Trace) -> Self {
        Self {
            parameters,
            queue: EventQueue::new(trace.room()),
            stations: Stations::new(trace.ranks(), trace.room()),
            latecomers: Latecomers::default(),
            flights: Vec::with_capacity(trace.room()),
            computations: Slab::default(),
            interventions: Slab::default(),
            released: Vec::new(),
            unfinished: None,
            has_units: trace.has_units(),
            launching: true,
            foresight: Foresight::new(trace.ranks()),
            not_before: FxHashMap::default(),
        }
    }

    /// A rank ends when its last CPU is free.
    pub(super) fn conclude(&mut self, run: &mut Run<'_, '_, C, CALM>) {
        for (rank, end) in (0..).zip(&mut run.ends) {
            *end = run.clock.later(*self.stations.clock(rank, Need::Nothing), *end);
        }
    }

    /// The CPU and NIC of a task's operation.
    #[inline]
    fn units(&self, run: &Run<'_, '_, C, CALM>, task: Task) -> Units {
        if self.has_units && task.is_node() {
            run.core.graph(task.rank).map(|graph| graph.units(task.node().index)).unwrap_or_default()
        } else {
            Units::default()
        }
    }

    /// Keeps a station's CPU busy until `end`.
    #[inline]
    fn occupy(&mut self, run: &mut Run<'_, '_, C, CALM>, rank: Rank, station: StationId, end: C::Time) {
        *self.stations.clock(station, Need::Nothing) = end;
        if station != rank {
            run.ends[rank as usize] = run.clock.later(run.ends[rank as usize], end);
        }
    }

    /// Takes the steps of a task that is no node, up to the next that is a job.
    #[inline(never)]
    fn next_job(&mut self, run: &mut Run<'_, '_, C, CALM>, task: Task) -> Option<Job> {
        while run.core.stopped().is_none() {
            let op = |run: &Run<'_, '_, C, CALM>| run.core.doing(task);
            match run.core.step(task) {
                Step::Idle => break,
                Step::Ended => {
                    let end = &mut run.ends[task.rank as usize];
                    *end = run.clock.later(*end, run.now);
                    break;
                }
                Step::Send(id) => return Some(Job::Send(id)),
                Step::Recv(id) => return Some(Job::Recv(id)),
                Step::Work(Work::Sleep(ns)) | Step::Collect(ns) => {
                    let end = run.after(ns, Cost::Sleep, op(run));
                    run.spend(task.rank, op(run), Cost::Sleep, run.now, end);
                    self.queue.push(end, Queued::at(task.rank, Job::Step(task)));
                    break;
                }
                Step::Work(work) => return Some(Job::Compute(self.computations.insert(Computation { task, work }))),
                Step::Transfer(id) => self.matched(run, id, None),
                Step::Done | Step::Poll(_) | Step::Polled(..) => {}
                Step::Think => {
                    let now = C::ns(run.now).max(C::ns(*self.stations.clock(task.rank, Need::Nothing)));
                    if !run.core.think(task, Some(now)) {
                        break;
                    }
                }
            }
        }
        None
    }

    /// Adds a node to what has been released, in the latest job of its rank and kind if it can.
    #[inline(always)]
    fn note_release(&mut self, task: Task, verb: Verb) {
        const KINDS: usize = 3;
        let mut latest = self.released.iter_mut().rev().take(KINDS);
        let latest = latest.find(|(first, job)| job.kind() == verb as u8 && first.rank == task.rank);
        if !latest.is_some_and(|(_, job)| verb != Verb::Calc && !self.has_units && job.extend(task)) {
            self.released.push((task, Job::Node(task, verb).into()));
        }
    }

    #[inline(never)]
    fn release_all(&mut self, run: &mut Run<'_, '_, C, CALM>) {
        if let [(task, job)] = self.released[..] {
            self.released.clear();
            return self.release(run, task, job);
        }
        let mut released = std::mem::take(&mut self.released);
        let order = |(task, job): &(Task, Packed)| (task.rank, job.precedence());
        released.sort_by_key(order);
        released.iter().for_each(|&(task, job)| self.release(run, task, job));
        released.clear();
        self.released = released;
    }

    /// Gives a released job its ticket, and queues it for when its resources are free.
    #[inline(always)]
    fn release(&mut self, run: &mut Run<'_, '_, C, CALM>, task: Task, job: Packed) {
        let station = self.stations.find(task.rank, self.units(run, task));
        let ticket = self.queue.ticket();
        let mut earliest = run.now;
        if self.has_units {
            let other_cpus = match job.unpack() {
                Job::Step(_) => Some(run.ends[task.rank as usize]),
                _ => self.not_before.remove(&run.core.doing(task)),
            };
            earliest = other_cpus.map_or(earliest, |end| run.clock.later(earliest, end));
        }
        let queued = Queued::at(station, job);
        match queued.job.need() {
            Some(need) if !self.has_units || !run.clock.is_after(earliest, run.now) => {
                self.wait(run, ticket, queued, need);
            }
            _ => {
                let time = run.clock.later(*self.stations.clock(station, Need::Nothing), earliest);
                self.queue.put(Entry { time, ticket, event: queued });
            }
        }
    }

    /// Has a job wait for its resources, in their line or among its latecomers.
    #[inline(always)]
    fn wait(&mut self, run: &mut Run<'_, '_, C, CALM>, ticket: Ticket, mut queued: Queued, need: Need) {
        if !queued.leads() {
            let (station, job) = (queued.station(), queued.job);
            match if queued.is_late() { Joined::Not } else { self.stations.join(station, need, ticket, job) } {
                Joined::InLine => return,
                Joined::AsLeader => queued = queued.leading(),
                Joined::Not if self.latecomers.join(station, need, ticket, job) => queued = queued.late(),
                Joined::Not => return,
            }
        }
        let free = self.stations.free(run.clock, queued.station(), need);
        self.queue.put(Entry { time: run.clock.later(free, run.now), ticket, event: queued });
    }

    /// Takes the next event from the queue, and moves to its time.
    #[inline(always)]
    fn next_event(&mut self, run: &mut Run<'_, '_, C, CALM>) -> Option<(Ticket, Queued)> {
        let Entry { time, mut ticket, mut event } = self.queue.pop()?;
        self.foresee(run);
        debug_assert!(C::ns(time) >= C::ns(run.now), "time never runs backwards");
        run.clock.follows(run.now, time);
        run.now = time;
        if !CALM && let Job::Message { id, delayed: true } = event.job.unpack() {
            (event.job, ticket) = (Job::Message { id, delayed: false }.into(), self.queue.ticket());
        }
        Some((ticket, event))
    }

    /// Serves a job if its resources are free.
    #[inline(always)]
    fn contend(&mut self, run: &mut Run<'_, '_, C, CALM>, mut ticket: Ticket, mut queued: Queued) -> Result<()> {
        let station = queued.station();
        loop {
            let need = queued.job.need();
            let is_free = need.is_none_or(|need| {
                let free = self.stations.free(run.clock, station, need);
                !run.clock.is_after(free, run.now)
            });
            if is_free && let Some(next) = self.serve(run, queued.job.unpack(), station)? {
                queued.job = next.into();
                continue;
            }
            let Some(need) = need else {
                self.unfinished = queued.job.rest().map(|rest| (ticket, Queued::at(station, rest)));
                return Ok(());
            };
            if is_free {
                let next = match queued.job.rest() {
                    Some(rest) => Some((ticket, rest)),
                    None if queued.leads() => self.stations.next_leader(station, need),
                    None if queued.is_late() => self.latecomers.next_leader(station, need, ticket),
                    None => None,
                };
                let Some(next) = next else { return Ok(()) };
                (ticket, queued.job) = next;
            }
            self.wait(run, ticket, queued, need);
            return Ok(());
        }
    }
}

impl<C: Clock, const CALM: bool> Model<C, CALM> for LogGopsModel<'_, C, CALM> {
    #[inline(always)]
    fn react(&mut self, run: &mut Run<'_, '_, C, CALM>) -> Result<()> {
        if run.core.has_offers() {
            self.match_all(run, None);
        }
        while let Some(task) = run.core.next_ready() {
            // At the start ranks come in order, so each one's jobs can be queued as the next comes.
            if self.launching && self.released.last().is_some_and(|(last, _)| last.rank != task.rank) {
                self.release_all(run);
            }
            if task.is_node() {
                if let Some(verb) = run.core.begin_node(task) {
                    self.note_release(task, verb);
                }
            } else if run.core.graph(task.rank).is_some() && run.core.trace().jobs.is_empty() {
                // A graph's main task only releases its roots and ends, which need not wait their turn
                // unless another job is to follow.
                let job = self.next_job(run, task);
                self.released.extend(job.map(|job| (task, job.into())));
            } else {
                self.released.push((task, Job::Step(task).into()));
            }
        }
        self.launching = false;
        if !self.released.is_empty() {
            self.release_all(run);
        }
        Ok(())
    }

    #[inline(always)]
    fn advance(&mut self, run: &mut Run<'_, '_, C, CALM>) -> Result<bool> {
        let Some((ticket, event)) =
            (if self.unfinished.is_some() { self.unfinished.take() } else { self.next_event(run) })
        else {
            return Ok(false);
        };
        self.contend(run, ticket, event).map(|()| true)
    }

    fn schedule(&mut self, time: C::Time, intervention: Intervention) {
        self.queue.push(time, Queued::at(0, Job::Intervention(self.interventions.insert(intervention))));
    }
}
