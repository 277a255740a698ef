//! What the timing models share: the loop that drives the protocol core, and a run's totals.

use super::{Clock, Marked};
use crate::base::error::{Error, Result};
use crate::base::hints::unlikely;
use crate::base::ids::{OpId, Rank};
use crate::base::progress::Meter;
use crate::base::units::show_time;
use crate::matching::Context;
use crate::observe::{Busy, Carried, Cost, Observer, Stall};
use crate::policy::{Plan, Restart};
use crate::protocol::{Core, Event, Message, MessageId, Task};

/// A run in progress.
pub(crate) struct Run<'r, 'o, C: Clock> {
    pub(crate) core: Core<'r, Plan<'r, C>>,
    pub(super) clock: &'r mut C,
    pub(super) now: C::Time,
    observers: &'r mut [&'o mut dyn Observer],
    /// The events that the observers were last told of. Only the room is of use afterwards.
    events: Vec<Event>,
    /// When each rank ended or, if it has not, when it last did anything.
    pub(crate) ends: Vec<C::Time>,
    /// The nanoseconds that each rank has computed.
    pub(crate) computed: Vec<f64>,
    /// The program's own messages that left without waiting for their match.
    pub(crate) eager: u64,
    /// The messages of collectives and one-sided operations.
    pub(crate) internal: u64,
}

/// Says when things happen.
pub(super) trait Model<C: Clock> {
    /// Steps the tasks that are ready and commits the matches that are possible, until there are none.
    fn react(&mut self, run: &mut Run<'_, '_, C>) -> Result<()>;

    /// Handles the next event, and says whether there was one.
    fn advance(&mut self, run: &mut Run<'_, '_, C>) -> Result<bool>;

    /// Schedules something that is the same under every model. When it is due, [`Run::intervene`].
    fn schedule(&mut self, time: C::Time, intervention: Intervention);
}

/// What a plan does to a run from outside.
#[derive(Clone, Copy, Debug)]
pub(super) enum Intervention {
    /// A second copy of something about a message.
    Copy(MessageId, Notice),
    /// One of the script's restarts, by position.
    Restart(u32),
}

/// What the network tells about a message.
#[derive(Clone, Copy, Debug)]
pub(super) enum Notice {
    Envelope,
    SendComplete,
    RecvComplete,
}

/// Progress is reported after this many events.
const PROGRESS_EVERY: u32 = 1 << 16;

impl<'r, 'o, C: Clock> Run<'r, 'o, C> {
    pub(crate) fn new(
        core: Core<'r, Plan<'r, C>>,
        clock: &'r mut C,
        observers: &'r mut [&'o mut dyn Observer],
    ) -> Self {
        let ranks = core.layout().ranks as usize;
        let (ends, computed) = (vec![C::Time::default(); ranks], vec![0.0; ranks]);
        Self {
            core,
            clock,
            now: C::Time::default(),
            observers,
            events: Vec::new(),
            ends,
            computed,
            eager: 0,
            internal: 0,
        }
    }

    /// Runs until nothing more can happen. `meter` is told how many operations have begun.
    #[inline(never)]
    pub(super) fn finish(&mut self, model: &mut impl Model<C>, meter: &Meter) -> Result<()> {
        for (position, restart) in (0..).zip(self.core.policy().restarts()) {
            let time = self.after(restart.at, Cost::Sleep, OpId::of(restart.rank, 0));
            model.schedule(time, Intervention::Restart(position));
        }
        let mut events = 0_u32;
        loop {
            model.react(self)?;
            if self.core.has_events() && self.publish() && !self.core.has_stopped() {
                continue;
            }
            if unlikely(self.core.has_stopped()) || !model.advance(self)? && !self.core.loosen()? {
                return Ok(());
            }
            events = events.wrapping_add(1);
            if unlikely(events.is_multiple_of(PROGRESS_EVERY)) {
                meter.report(self.core.counts().operations)?;
            }
        }
    }

    /// The first of the ranks that ended last, and when.
    pub(crate) fn last_end(&mut self) -> (Rank, Marked) {
        let (mut last, mut latest) = (Rank::new(0), C::Time::default());
        for (rank, &end) in (0..).map(Rank::new).zip(&self.ends) {
            last = if C::ns(end) > C::ns(latest) { rank } else { last };
            latest = self.clock.later(latest, end);
        }
        (last, C::marked(latest))
    }

    /// Tells the observers and the plan what has happened. Says whether the plan then let something go.
    fn publish(&mut self) -> bool {
        self.core.take_events(&mut self.events);
        self.core.policy_mut().see(&self.events);
        self.observers
            .iter_mut()
            .for_each(|observer| observer.see_all(C::ns(self.now), &self.events, self.core.program()));
        self.core.reconsider()
    }

    /// The time `ns` from now.
    #[inline]
    pub(super) fn after(&mut self, ns: f64, cost: Cost, op: OpId) -> C::Time {
        self.clock.add(self.now, ns, cost, op)
    }

    #[inline]
    pub(super) fn has_observers(&self) -> bool {
        C::IS_OBSERVED && !self.observers.is_empty()
    }

    /// Notes that a rank spends the time from `start` to `end`.
    #[inline(always)]
    pub(super) fn spend(&mut self, rank: Rank, op: OpId, cost: Cost, start: C::Time, end: C::Time) {
        let (start, end) = (C::ns(start), C::ns(end));
        if cost == Cost::Compute {
            self.computed[rank.index()] += end - start;
        }
        if self.has_observers() {
            self.observers.iter_mut().for_each(|observer| observer.busy(&Busy { rank, op, cost, start, end }));
        }
    }

    pub(super) fn tell_stalled(&mut self, stall: &Stall) {
        self.observers.iter_mut().for_each(|observer| observer.stalled(stall));
    }

    pub(super) fn tell_carried(&mut self, carried: &Carried<'_>) {
        self.observers.iter_mut().for_each(|observer| observer.carried(carried));
    }

    #[inline(always)]
    pub(super) fn count(&mut self, context: Context, eager: bool) {
        if context.is_point_to_point() {
            self.eager += u64::from(eager);
        } else {
            self.internal += 1;
        }
    }

    /// Passes on a notice about a live message, and schedules its second copy if it has one.
    /// `cost` is that of collecting a receive.
    #[inline(always)]
    pub(super) fn notify(&mut self, model: &mut impl Model<C>, id: MessageId, notice: Notice, cost: f64) {
        if self.core.policy().duplicates()
            && let Some(&Message { name, .. }) = self.core.message(id)
            && let Some(lag) = self.core.policy().copies(name)[notice as usize]
        {
            model.schedule(self.after(lag, Cost::Delay, name), Intervention::Copy(id, notice));
        }
        self.pass_on(id, notice, cost);
    }

    #[inline(always)]
    fn pass_on(&mut self, id: MessageId, notice: Notice, cost: f64) {
        match notice {
            Notice::Envelope => self.core.deliver(id),
            Notice::SendComplete => self.core.complete_send(id),
            Notice::RecvComplete => self.core.complete_recv(id, cost),
        }
    }

    /// Carries out an intervention. After a restart, gives the task that goes on, and when.
    pub(super) fn intervene(&mut self, intervention: Intervention) -> Result<Option<(Task, C::Time)>> {
        match intervention {
            Intervention::Copy(id, notice) => {
                self.pass_on(id, notice, 0.0);
                Ok(None)
            }
            Intervention::Restart(position) => {
                let Restart { rank, at, downtime } = self.core.policy().restarts()[position as usize];
                let task = self.core.interrupt(rank).ok_or_else(|| {
                    let when = show_time(at);
                    Error::new(format!("the script cannot be carried out: rank {rank} is not running at {when}")).help(
                        "restart a rank between its start and its end; a rank of a GOAL schedule has no next line",
                    )
                })?;
                let op = self.core.doing(task);
                let back = self.after(downtime, Cost::Sleep, op);
                self.spend(rank, op, Cost::Sleep, self.now, back);
                Ok(Some((task, back)))
            }
        }
    }
}
