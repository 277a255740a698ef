//! Messages under the flow model.
//!
//! An eager message leaves when it is posted. Any other first sends its envelope, and its data waits
//! for the match and for the reply to come back. Data waits out the route's latency, and then drains
//! at the flow's share of the links.

use rustc_hash::FxHashMap;

use super::prices::Way;
use super::{Event, Flow};
use crate::base::error::Result;
use crate::base::ids::{OpId, Rank};
use crate::base::prefetch::prefetch;
use crate::base::slab::{Handle, place};
use crate::matching::Incarnation;
use crate::platform::network::{Terms, Transfer};
use crate::policy::Protocol;
use crate::protocol::{Message, MessageId, SendCall, Task};
use crate::timing::run::Notice;
use crate::timing::sharing::Sharing;
use crate::timing::{Carried, Clock, Cost, Run, Term};

pub(super) struct Links<T> {
    sharing: Sharing,
    /// By message.
    flights: Vec<Flight<T>>,
    /// When each channel is ready, on machines where making one takes time.
    channels: FxHashMap<[(Rank, Incarnation); 2], T>,
}

/// What is left to pay of a message's [`Terms`], and how far it has come.
#[derive(Clone, Copy, Default)]
struct Flight<T> {
    way: Way,
    /// When its data began to drain.
    since: T,
    overlap: f64,
    recv_overhead: f64,
    /// 0 unless it `has_control`.
    control: f64,
    latency: f64,
    volume: f64,
    has_control: bool,
    is_eager: bool,
    is_rendezvous: bool,
    buffered: bool,
    /// For an eager message, which needs both: one of its match and its data is there.
    half_done: bool,
}

impl<T> Links<T> {
    /// With room for this many messages under way.
    pub(super) fn new(room: usize) -> Self {
        Self { sharing: Sharing::default(), flights: Vec::with_capacity(room), channels: FxHashMap::default() }
    }

    #[inline(always)]
    pub(super) fn foresee(&self, id: MessageId) {
        prefetch(self.flights.get(id.index() as usize));
    }

    /// After its flight: the links that a message will drain over.
    #[inline(always)]
    pub(super) fn foresee_route(&self, id: MessageId) {
        self.sharing.foresee(self.flights[id.index() as usize].way.id);
    }

    #[inline]
    pub(super) fn next_finish(&mut self) -> Option<f64> {
        self.sharing.next_finish()
    }
}

/// A local copy.
const FREE: Terms = Terms {
    transfer: Transfer::Deferred,
    send_overhead: 0.0,
    isend_overhead: 0.0,
    overlap: 0.0,
    recv_overhead: 0.0,
    control: None,
    latency: 0.0,
    volume: 0.0,
};

impl<C: Clock, const CALM: bool> Flow<'_, C, CALM> {
    /// Prices a prepared message and has its sender pay the overhead. Says whether the task goes on at once.
    #[inline(always)]
    pub(super) fn send(&mut self, run: &mut Run<'_, '_, C, CALM>, task: Task, id: MessageId) -> Result<bool> {
        let message @ Message { name, to, bytes, call, .. } = *run.core.live_message(id);
        let way = match self.prices.recent_way(task.rank, to) {
            Some(way) => way,
            None => self.prices.look_up(task.rank, to, &mut self.links.sharing, run.is_observed())?,
        };
        let terms = if call == SendCall::SelfExchange && self.conventions.free_self_exchange {
            &FREE
        } else {
            self.prices.terms(way, bytes)
        };
        let transfer = match run.core.policy.protocol(name) {
            Some(Protocol::Eager) => Transfer::Eager,
            Some(Protocol::Rendezvous) => Transfer::Rendezvous,
            None => terms.transfer,
        };
        let flight = Flight {
            way,
            since: run.now,
            overlap: terms.overlap,
            recv_overhead: terms.recv_overhead,
            control: terms.control.unwrap_or(0.0),
            latency: terms.latency,
            volume: terms.volume,
            has_control: terms.control.is_some(),
            is_eager: transfer == Transfer::Eager,
            is_rendezvous: transfer == Transfer::Rendezvous,
            buffered: false,
            half_done: false,
        };
        let overhead = if call == SendCall::Blocking { terms.send_overhead } else { terms.isend_overhead };
        *place(&mut self.links.flights, id.index()) = flight;
        if overhead > 0.0 {
            self.pay(run, name, task.rank, overhead, Event::Post(id));
            return Ok(false);
        }
        Ok(self.depart(run, id, &message, flight))
    }

    /// Has a rank spend an overhead of `ns`, after which `event` happens.
    #[inline(always)]
    fn pay(&mut self, run: &mut Run<'_, '_, C, CALM>, op: OpId, rank: Rank, ns: f64, event: Event) {
        let end = run.after(ns, Cost::Overhead, op);
        run.spend(rank, op, Cost::Overhead, run.now, end);
        self.queue.push(end, event);
    }

    /// Posts a message whose sender has paid for it, unless a restart has dropped it.
    #[inline(never)]
    pub(super) fn post(&mut self, run: &mut Run<'_, '_, C, CALM>, id: MessageId) -> Result<()> {
        let Some(&message) = run.core.message(id) else { return Ok(()) };
        let goes_on = self.depart(run, id, &message, self.links.flights[id.index() as usize]);
        if goes_on && !message.owner().is_node() { self.step(run, message.owner()) } else { Ok(()) }
    }

    /// Posts a message, and has its sender pay the rest of the overhead. Says whether that goes on at once.
    #[inline(always)]
    fn depart(
        &mut self,
        run: &mut Run<'_, '_, C, CALM>,
        id: MessageId,
        message: &Message,
        flight: Flight<C::Time>,
    ) -> bool {
        let (task, Message { name, envelope, to, .. }) = (message.owner(), *message);
        let Flight { is_eager, is_rendezvous, has_control, control, latency, overlap, .. } = flight;
        let makes_channels = self.conventions.first_contact > 0.0;
        let prompt = if has_control || makes_channels { None } else { run.core.send_promptly(id, !is_rendezvous) };
        self.links.flights[id.index() as usize].buffered = match prompt {
            Some(buffered) => buffered,
            None => run.core.post_send(id, !is_rendezvous),
        };
        run.count(envelope.context, is_eager);
        let start = if makes_channels { self.contact(run, name, [task.rank, to]) } else { run.now };
        if is_eager {
            self.queue.push(run.clock.add(start, latency, Cost::Latency, name), Event::Drain(id));
        }
        if prompt.is_some() {
            self.matched(run, id);
        } else if !(is_eager && has_control) {
            let due = if has_control { run.clock.add(start, control, Cost::Latency, name) } else { start };
            self.envelope(run, id, name, due);
        }
        self.match_all(run);
        // A graph's send ends with its request, and nothing queues for its processor.
        if overlap <= 0.0 || task.is_node() {
            return true;
        }
        self.pay(run, name, task.rank, overlap, Event::Resume(task));
        false
    }

    /// When the channel between a message's ends is ready. The first message either way makes it.
    fn contact(&mut self, run: &mut Run<'_, '_, C, CALM>, name: OpId, ends: [Rank; 2]) -> C::Time {
        let mut ends = ends.map(|rank| (rank, run.core.incarnation(rank)));
        if ends[0] == ends[1] {
            return run.now;
        }
        ends.sort_unstable();
        let made = self.links.channels.entry(ends);
        let ready = *made.or_insert_with(|| run.after(self.conventions.first_contact, Cost::Overhead, name));
        run.clock.later(run.now, ready)
    }

    /// Delivers an envelope that, undisturbed, is there at `due`.
    #[inline(always)]
    fn envelope(&mut self, run: &mut Run<'_, '_, C, CALM>, id: MessageId, name: OpId, due: C::Time) {
        let delay = run.core.policy.delay(name, C::ns(due));
        let time = if delay > 0.0 { run.clock.add(due, delay, Cost::Delay, name) } else { due };
        if C::ns(time) > C::ns(run.now) {
            self.queue.push(time, Event::Envelope(id));
        } else {
            run.notify(self, id, Notice::Envelope, 0.0);
        }
    }

    #[inline(always)]
    pub(super) fn matched(&mut self, run: &mut Run<'_, '_, C, CALM>, id: MessageId) {
        let flight = &mut self.links.flights[id.index() as usize];
        let Flight { is_eager, has_control, control, latency, volume, .. } = *flight;
        if !is_eager && (latency > 0.0 || volume > 0.0 || has_control) {
            let name = run.core.live_message(id).name;
            self.queue.push(run.after(control + latency, Cost::Latency, name), Event::Drain(id));
        } else if !is_eager || std::mem::replace(&mut flight.half_done, true) {
            self.receive_apart(run, id);
        }
    }

    #[inline(always)]
    pub(super) fn drain(&mut self, run: &mut Run<'_, '_, C, CALM>, id: MessageId) {
        if run.core.message(id).is_none() {
            return;
        }
        let flight = &mut self.links.flights[id.index() as usize];
        flight.since = run.now;
        let (Flight { way, volume, .. }, now) = (*flight, C::ns(run.now));
        // If nothing else can happen before it ends, the solver need not hear of it.
        if CALM
            && let Some(end) = self.links.sharing.end_if_idle(now, way.id, volume)
            && self.cores.are_idle()
            && self.queue.next_time().is_none_or(|next| end < next)
        {
            self.land(run, id, end);
        } else {
            self.links.sharing.start(now, way.id, volume, id.bits());
        }
    }

    /// Ends a transfer, and says whether one was done by `time`.
    #[inline(always)]
    pub(super) fn finish_transfer(&mut self, run: &mut Run<'_, '_, C, CALM>, time: f64) -> bool {
        self.links.sharing.finish(time).map(|token| self.land(run, Handle::from_bits(token), time)).is_some()
    }

    /// A message's data is there.
    #[inline(never)]
    fn land(&mut self, run: &mut Run<'_, '_, C, CALM>, id: MessageId, time: f64) {
        let Some(&message) = run.core.message(id) else {
            let term = Term { cost: Cost::Bandwidth, op: OpId::new(0, 0), units: 0.0 };
            return run.reach_shared(run.now, 0.0, time, term);
        };
        run.core.foresee_rank(message.to);
        let flight = &mut self.links.flights[id.index() as usize];
        let Flight { way, since, volume, is_eager: eager, has_control, .. } = *flight;
        let is_done = !eager || std::mem::replace(&mut flight.half_done, true);
        let alone = volume / self.prices.alone(way);
        run.reach_shared(since, alone, time, Term { cost: Cost::Bandwidth, op: message.name, units: 0.0 });
        if run.is_observed() {
            let flow = Some((self.prices.route(message.envelope.source, message.to), volume));
            run.tell_carried(&Carried { message: &message, eager, start: C::ns(since), end: time, flow });
        }
        if is_done {
            self.receive(run, id);
        } else if has_control {
            self.envelope(run, id, message.name, run.now);
        }
    }

    /// A message is matched and its data is there.
    #[inline(never)]
    fn receive_apart(&mut self, run: &mut Run<'_, '_, C, CALM>, id: MessageId) {
        self.receive(run, id);
    }

    #[inline(always)]
    fn receive(&mut self, run: &mut Run<'_, '_, C, CALM>, id: MessageId) {
        let Flight { is_eager, has_control, control, recv_overhead, buffered, .. } =
            self.links.flights[id.index() as usize];
        let message = |run: &Run<'_, '_, C, CALM>| *run.core.live_message(id);
        if !buffered && is_eager && has_control {
            let acknowledged = run.after(control, Cost::Latency, message(run).name);
            self.queue.push(acknowledged, Event::SendComplete(id));
        } else if !buffered {
            run.notify(self, id, Notice::SendComplete, 0.0);
        }
        // No wait collects a graph's receive, so its overhead is part of the receive itself.
        let receive = (recv_overhead > 0.0).then(|| run.core.request(message(run).recv?)).flatten();
        match receive.filter(|it| it.owner.is_node()).map(|it| it.name) {
            Some(op) => self.pay(run, op, op.rank, recv_overhead, Event::RecvComplete(id)),
            None => run.notify(self, id, Notice::RecvComplete, recv_overhead),
        }
    }
}
