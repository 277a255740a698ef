//! The flow model: transfers share links, and computations share cores, max-min fairly.

mod prices;
mod progress;
mod transfers;
mod work;

use std::hint::cold_path;

use super::queue::EventQueue;
use super::run::{Intervention, Model, Notice};
use super::sharing::Sharing;
use super::{Clock, Run};
use crate::base::error::Result;
use crate::base::hints::{likely, unlikely};
use crate::base::ids::Rank;
use crate::base::slab::{Handle, Slab};
use crate::observe::Cost;
use crate::platform::network::{Conventions, Network};
use crate::program::Layout;
use crate::protocol::{Committed, MessageId, Poll, Step, Task};

pub(super) struct Flow<'n, C: Clock> {
    network: &'n dyn Network,
    conventions: &'n Conventions,
    queue: EventQueue<C, Event>,
    prices: prices::Prices<'n>,
    links: transfers::Links<C::Time>,
    cores: work::Cores<C::Time>,
    absences: progress::Absences<C::Time>,
    interventions: Slab<Intervention>,
    /// What is being taken from a solver: all that ends at one instant goes before it solves again.
    finishing: Option<Solver>,
    /// What a test's and a probe's costs are multiplied by. SimGrid 4.1 has one pair for all ranks.
    back_off: [f64; 2],
}

#[derive(Clone, Copy)]
enum Solver {
    Links,
    Cores,
}

/// With a tag of a whole word, an event is written and read in the same pieces, and the processor does not stall.
#[derive(Clone, Copy)]
#[repr(u64)]
enum Event {
    /// A task has spent the time that its step took.
    Resume(Task),
    /// A sender has paid its overhead.
    Post(MessageId),
    /// A message's latency is over, and its bytes start to flow.
    Drain(MessageId),
    /// Each [`Notice`] about a message.
    Envelope(MessageId),
    SendComplete(MessageId),
    RecvComplete(MessageId),
    Intervention(Handle<Intervention>),
    /// A rank polls in the computation that has this number, if that still lasts.
    Poll(Rank, u32),
}

const _: () = assert!(size_of::<Event>() == 16);

impl<'n, C: Clock> Flow<'n, C> {
    pub(super) fn new(network: &'n dyn Network, layout: &Layout) -> Self {
        let room = layout.room();
        Self {
            network,
            conventions: network.conventions(),
            queue: EventQueue::new(room),
            prices: prices::Prices::new(network),
            links: transfers::Links::new(room, Sharing::new(network.conventions().exact_sharing)),
            cores: work::Cores::default(),
            absences: progress::Absences::default(),
            interventions: Slab::default(),
            finishing: None,
            back_off: [1.0; 2],
        }
    }

    /// Steps a task until it must wait.
    #[inline(never)]
    fn step(&mut self, run: &mut Run<'_, '_, C>, task: Task) -> Result<()> {
        loop {
            let goes_on = match run.core.step(task, Some(C::ns(run.now))) {
                Step::Idle | Step::Ended => {
                    if !task.is_background() && run.core.is_current(task) {
                        run.ends[task.rank.index()] = run.now;
                    }
                    false
                }
                Step::Done => true,
                Step::Work(work) => self.work(run, task, work),
                Step::Send(message) => self.send(run, task, message)?,
                Step::Recv(request) => {
                    run.core.post_recv(request);
                    self.match_all(run);
                    true
                }
                Step::Transfer(message) => {
                    self.matched(run, message);
                    true
                }
                Step::Collect(ns) => self.pause(run, task, ns, Cost::Overhead),
                Step::Poll(Poll::Test) => self.pause(run, task, self.back_off[0] * self.conventions.test, Cost::Sleep),
                Step::Poll(Poll::Probe) => {
                    let processor = self.network.processor(task.rank);
                    self.occupy(run, task, processor, self.back_off[1] * self.conventions.iprobe, Cost::Sleep)
                }
                Step::Polled(poll, found) => {
                    let factor = &mut self.back_off[poll as usize];
                    *factor = if found || !self.conventions.polls_back_off { 1.0 } else { *factor + 1.0 };
                    true
                }
            };
            if !goes_on || task.is_node() || unlikely(run.core.has_stopped()) {
                return Ok(());
            }
        }
    }

    /// Goes on with a task whose step has taken its time.
    #[inline]
    fn resume(&mut self, run: &mut Run<'_, '_, C>, task: Task) -> Result<()> {
        run.core.end_work(task);
        if task.is_node() {
            Ok(())
        } else if unlikely(self.conventions.needs_progress) {
            self.return_to_mpi(run, task)
        } else {
            self.step(run, task)
        }
    }

    #[inline(always)]
    fn match_all(&mut self, run: &mut Run<'_, '_, C>) {
        if run.core.has_offers() {
            self.commit_all(run);
        }
    }

    #[inline(never)]
    fn commit_all(&mut self, run: &mut Run<'_, '_, C>) {
        while !run.core.has_stopped()
            && let Some((message, request)) = run.core.next_match()
        {
            if run.core.commit(message, request) == Committed::Receive {
                self.matched(run, message);
            }
        }
    }

    #[inline(always)]
    fn handle(&mut self, run: &mut Run<'_, '_, C>, event: Event) -> Result<()> {
        match event {
            Event::Resume(task) => self.resume(run, task)?,
            Event::Post(id) => self.post(run, id)?,
            Event::Drain(id) => self.drain(run, id),
            Event::Poll(rank, call) => self.poll(run, rank, call),
            Event::Envelope(id) => self.bring(run, id, Notice::Envelope),
            Event::SendComplete(id) => self.bring(run, id, Notice::SendComplete),
            Event::RecvComplete(id) => self.bring(run, id, Notice::RecvComplete),
            Event::Intervention(id) => {
                if let Some((task, time)) = run.intervene(self.interventions.take(id))? {
                    self.queue.push(time, Event::Resume(task));
                }
            }
        }
        Ok(())
    }

    /// A message that has gone stale or was cancelled brings no notice.
    #[inline(always)]
    fn bring(&mut self, run: &mut Run<'_, '_, C>, id: MessageId, notice: Notice) {
        if run.core.message(id).is_some() {
            run.notify(self, id, notice, 0.0);
        }
    }

    /// Ends one transfer or computation that is done by `time`, and says whether there was one.
    #[inline(always)]
    fn finish_one(&mut self, run: &mut Run<'_, '_, C>, solver: Solver, time: f64) -> Result<bool> {
        let found = match solver {
            Solver::Links => self.finish_transfer(run, time),
            Solver::Cores => self.finish_computation(run, time)?,
        };
        self.finishing = found.then_some(solver);
        Ok(found)
    }
}

impl<C: Clock> Model<C> for Flow<'_, C> {
    #[inline(always)]
    fn react(&mut self, run: &mut Run<'_, '_, C>) -> Result<()> {
        loop {
            self.match_all(run);
            match run.core.next_ready() {
                Some(task) if likely(!run.core.has_stopped()) => self.step(run, task)?,
                _ => return Ok(()),
            }
        }
    }

    #[inline(always)]
    fn advance(&mut self, run: &mut Run<'_, '_, C>) -> Result<bool> {
        let now = C::ns(run.now);
        if let Some(solver) = self.finishing
            && self.finish_one(run, solver, now)?
        {
            return Ok(true);
        }
        let queued = self.queue.next_time();
        // Shares are worked out only when the instant is over, however many transfers start in it.
        if queued != Some(now) {
            let transfer = self.links.next_finish().map(|time| (time, Solver::Links));
            let computation = self.cores.next_finish().map(|time| (time, Solver::Cores));
            let first =
                transfer.into_iter().chain(computation).reduce(|one, other| if other.0 < one.0 { other } else { one });
            if let Some((time, solver)) = first.filter(|&(time, _)| queued.is_none_or(|queued| time <= queued)) {
                return self.finish_one(run, solver, time.max(now));
            }
        }
        let Some(entry) = self.queue.pop() else {
            cold_path();
            return Ok(false);
        };
        debug_assert!(C::ns(entry.time) >= now, "time never runs backwards");
        run.now = entry.time;
        self.handle(run, entry.event).map(|()| true)
    }

    fn schedule(&mut self, time: C::Time, intervention: Intervention) {
        self.queue.push(time, Event::Intervention(self.interventions.insert(intervention)));
    }
}
