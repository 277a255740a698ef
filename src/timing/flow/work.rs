//! Computation and sleep under the flow model.

use rustc_hash::FxHashMap;

use super::{Event, Flow};
use crate::base::error::Result;
use crate::base::hints::{likely, unlikely};
use crate::base::ids::OpId;
use crate::base::slab::{Handle, Slab};
use crate::observe::Cost;
use crate::platform::network::{Load, Processor, Route};
use crate::program::Work;
use crate::protocol::Task;
use crate::timing::sharing::{RouteId, Sharing};
use crate::timing::{Clock, Run, Term};

/// Processors with more ranks than cores. Each is shared like a link that carries one core's time
/// for each core, by flows that can each use one.
pub(super) struct Cores<T> {
    sharing: Sharing,
    processors: FxHashMap<u32, RouteId>,
    running: Slab<Computation<T>>,
}

#[derive(Clone, Copy)]
struct Computation<T> {
    task: Task,
    op: OpId,
    cost: Cost,
    since: T,
    /// Its nanoseconds on a core of its own.
    alone: f64,
}

impl<T> Default for Cores<T> {
    fn default() -> Self {
        Self { sharing: Sharing::default(), processors: FxHashMap::default(), running: Slab::default() }
    }
}

impl<T> Cores<T> {
    #[inline(always)]
    pub(super) fn are_idle(&self) -> bool {
        self.running.is_empty()
    }

    #[inline]
    pub(super) fn next_finish(&mut self) -> Option<f64> {
        if likely(self.processors.is_empty()) { None } else { self.sharing.next_finish() }
    }
}

/// Each of these says whether the task goes on at once.
impl<C: Clock> Flow<'_, C> {
    pub(super) fn work(&mut self, run: &mut Run<'_, '_, C>, task: Task, work: Work) -> bool {
        run.core.begin_work(task);
        let processor = self.network.processor(task.rank);
        let stretch = run.core.policy().stretch(run.core.doing(task));
        let ns = match work {
            Work::Sleep(ns) => ns,
            // A collective's flops are computed even so.
            _ if unlikely(self.conventions.skip_compute) && !task.is_background() => 0.0,
            Work::Time(ns) => ns * processor.time_scale * stretch,
            Work::Flops(flops) => flops / processor.speed * stretch,
        };
        let done = match work {
            Work::Sleep(_) => self.pause(run, task, ns, Cost::Sleep),
            Work::Time(_) | Work::Flops(_) => self.occupy(run, task, processor, ns, Cost::Compute),
        };
        if unlikely(self.conventions.needs_progress) {
            self.leave_mpi(run, task, ns);
        }
        if done {
            run.core.end_work(task);
        }
        done
    }

    /// Lets time pass for a task, with no core to share.
    #[inline]
    pub(super) fn pause(&mut self, run: &mut Run<'_, '_, C>, task: Task, ns: f64, cost: Cost) -> bool {
        if ns > 0.0 {
            let op = run.core.doing(task);
            let end = run.after(ns, cost, op);
            run.spend(task.rank, op, cost, run.now, end);
            self.queue.push(end, Event::Resume(task));
        }
        ns <= 0.0
    }

    /// Gives a task `ns` of one core's time.
    #[inline(always)]
    pub(super) fn occupy(&mut self, run: &mut Run<'_, '_, C>, task: Task, on: Processor, ns: f64, cost: Cost) -> bool {
        match on.shared.filter(|_| ns > 0.0) {
            Some(shared) => self.share(run, task, shared, ns, cost),
            None => self.pause(run, task, ns, cost),
        }
    }

    fn share(
        &mut self,
        run: &mut Run<'_, '_, C>,
        task: Task,
        (processor, cores): (u32, u32),
        ns: f64,
        cost: Cost,
    ) -> bool {
        let Cores { sharing, processors, running } = &mut self.cores;
        let route = *processors.entry(processor).or_insert_with(|| {
            let loads = vec![Load { link: processor.into(), bandwidth: cores.into(), weight: 1.0 }];
            sharing.add_route(&Route { loads, cap: 1.0, penalty: 1.0, ..Route::default() })
        });
        let token = running.insert(Computation { task, op: run.core.doing(task), cost, since: run.now, alone: ns });
        sharing.start(C::ns(run.now), route, ns, token.bits());
        false
    }

    /// Ends a computation on a shared processor, and says whether one was done by `time`.
    pub(super) fn finish_computation(&mut self, run: &mut Run<'_, '_, C>, time: f64) -> Result<bool> {
        let Some(token) = self.cores.sharing.finish(time) else {
            return Ok(false);
        };
        let Computation { task, op, cost, since, alone } = self.cores.running.take(Handle::from_bits(token));
        run.reach_shared(since, alone, time, Term { cost, op, units: 0.0 });
        run.spend(task.rank, op, cost, since, run.now);
        self.resume(run, task).map(|()| true)
    }
}

impl<C: Clock> Run<'_, '_, C> {
    /// Moves to `time`, the end of something that began at `since` and would have taken `alone`
    /// without contention.
    #[inline]
    pub(super) fn reach_shared(&mut self, since: C::Time, alone: f64, time: f64, term: Term) {
        let unhindered = self.clock.reach(since, time.min(C::ns(since) + alone), term);
        self.now = self.clock.reach(unhindered, time, Term { cost: Cost::Contention, ..term });
    }
}
