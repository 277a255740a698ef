//! Messages under the flow model.
//!
//! An eager message leaves when it is posted. Any other first sends its envelope, and its data waits
//! for the match and for the reply to come back. Data waits out the route's latency, and then drains
//! at the flow's share of the links.

use std::hint::cold_path;

use rustc_hash::FxHashMap;

use super::prices::Way;
use super::{Event, Flow};
use crate::base::error::Result;
use crate::base::hints::{likely, unlikely};
use crate::base::ids::{OpId, Rank};
use crate::base::slab::{Handle, place};
use crate::matching::{Incarnation, Traffic};
use crate::observe::{Carried, Cost};
use crate::platform::network::{Buffers, Progress, Terms, Transfer};
use crate::policy::Protocol;
use crate::protocol::{Message, MessageId, SendCall, Task};
use crate::timing::run::Notice;
use crate::timing::sharing::{RouteId, Sharing};
use crate::timing::{Clock, Run, Term};

pub(super) struct Links<T> {
    sharing: Sharing,
    /// By message.
    flights: Vec<Flight>,
    /// Likewise, unless the run is unobserved.
    drains: Vec<Drain<T>>,
    /// When each channel is ready, on machines where making one takes time.
    channels: FxHashMap<[(Rank, Incarnation); 2], T>,
}

/// What is left to pay of a posted message's [`Terms`], and how far it has come.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Flight {
    route: RouteId,
    /// The time that follows its match: until the data drains or, if that has left already, until its sender hears.
    reply: f64,
    volume: f64,
    recv_overhead: f64,
    has_control: bool,
    is_eager: bool,
    /// For an eager message, which needs both: one of its match and its data is there.
    half_done: bool,
    /// The ends that its rendezvous has yet to find in MPI.
    progress: Progress,
}

const _: () = assert!(size_of::<Flight>() == 32);

/// What tells a message's own time on the links from contention.
#[derive(Clone, Copy, Default)]
struct Drain<T> {
    since: T,
    /// How long it would take with its route to itself.
    alone: f64,
    buffers: Buffers,
}

impl<T> Links<T> {
    /// With room for this many messages under way.
    pub(super) fn new(room: usize, sharing: Sharing) -> Self {
        let (flights, channels) = (Vec::with_capacity(room), FxHashMap::default());
        Self { sharing, flights, drains: Vec::new(), channels }
    }

    #[inline]
    pub(super) fn next_finish(&mut self) -> Option<f64> {
        self.sharing.next_finish()
    }
}

/// A local copy.
const FREE: Terms = Terms {
    transfer: Transfer::Deferred,
    progress: Progress::Background,
    send_overhead: 0.0,
    isend_overhead: 0.0,
    overlap: 0.0,
    recv_overhead: 0.0,
    control: None,
    latency: 0.0,
    volume: 0.0,
};

impl<C: Clock> Flow<'_, C> {
    /// Has the sender of a prepared message pay the overhead. Says whether the task goes on at once.
    #[inline(always)]
    pub(super) fn send(&mut self, run: &mut Run<'_, '_, C>, task: Task, id: MessageId) -> Result<bool> {
        let message = run.core.live_message(id);
        let (way, terms) = self.price(run, message)?;
        let overhead = if message.call == SendCall::Blocking { terms.send_overhead } else { terms.isend_overhead };
        if unlikely(overhead > 0.0) {
            self.pay(run, message.name, task.rank, overhead, Event::Post(id));
            return Ok(false);
        }
        Ok(self.depart(run, id, way, &terms))
    }

    #[inline(always)]
    fn price(&mut self, run: &Run<'_, '_, C>, message: &Message) -> Result<(Way, Terms)> {
        let ((factor, buffers), source) = (self.call_of(run, message), message.envelope.source);
        let way = self.prices.way(source, message.to, buffers, &mut self.links.sharing, run.has_observers())?;
        let is_free = unlikely(message.call == SendCall::SelfExchange) && self.conventions.free_self_exchange;
        let mut terms = *if is_free { &FREE } else { self.prices.terms(way, message.bytes) };
        if unlikely(self.conventions.cache.is_some()) {
            terms = terms.scaled(factor);
            // Hardware that reads a peer's memory for a rendezvous does so for a one-sided call too, without its target.
            let is_one_sided = matches!(message.envelope.context.traffic(), Traffic::OneSided(_));
            if terms.progress == Progress::Receiver && is_one_sided {
                terms.progress = Progress::Background;
            }
        }
        Ok((way, terms))
    }

    /// What the costs of the call that sends a message are multiplied by, and where its buffers are. A send of the program's
    /// own is taken to have one buffer at each end.
    #[inline(always)]
    fn call_of(&self, run: &Run<'_, '_, C>, message: &Message) -> (f64, Buffers) {
        let Some(cache) = self.conventions.cache else { return (1.0, Buffers::InMemory) };
        let (factor, bytes) =
            run.core.collective_load(message.owner()).unwrap_or((1.0, message.bytes.saturating_mul(2)));
        (factor, if cache > 0 && bytes <= cache { Buffers::InCache } else { Buffers::InMemory })
    }

    /// Has a rank spend an overhead of `ns`, after which `event` happens.
    #[inline(always)]
    fn pay(&mut self, run: &mut Run<'_, '_, C>, op: OpId, rank: Rank, ns: f64, event: Event) {
        let end = run.after(ns, Cost::Overhead, op);
        run.spend(rank, op, Cost::Overhead, run.now, end);
        self.queue.push(end, event);
    }

    /// Posts a message whose sender has paid for it, unless a restart has dropped it.
    #[inline(never)]
    pub(super) fn post(&mut self, run: &mut Run<'_, '_, C>, id: MessageId) -> Result<()> {
        let Some(message) = run.core.message(id) else { return Ok(()) };
        let (task, (way, terms)) = (message.owner(), self.price(run, message)?);
        let goes_on = self.depart(run, id, way, &terms);
        if goes_on && !task.is_node() { self.step(run, task) } else { Ok(()) }
    }

    /// Posts a message, and has its sender pay the rest of the overhead. Says whether that goes on at once.
    #[inline(always)]
    fn depart(&mut self, run: &mut Run<'_, '_, C>, id: MessageId, way: Way, terms: &Terms) -> bool {
        let message = run.core.live_message(id);
        let (task, Message { name, envelope, to, .. }) = (message.owner(), *message);
        let Terms { overlap, recv_overhead, latency, volume, progress, .. } = *terms;
        let transfer = match run.core.policy().protocol(name) {
            Some(Protocol::Eager) => Transfer::Eager,
            Some(Protocol::Rendezvous) => Transfer::Rendezvous,
            None => terms.transfer,
        };
        let (is_eager, may_buffer) = (transfer == Transfer::Eager, transfer != Transfer::Rendezvous);
        let (has_control, control) = (terms.control.is_some(), terms.control.unwrap_or(0.0));
        let reply = if is_eager { control } else { control + latency };
        let progress = if is_eager { Progress::Background } else { progress };
        *place(&mut self.links.flights, id.index()) =
            Flight { route: way.id, reply, volume, recv_overhead, has_control, is_eager, half_done: false, progress };
        if C::IS_OBSERVED {
            let (alone, (_, buffers)) = (volume / self.links.sharing.rate_alone(way.id), self.call_of(run, message));
            *place(&mut self.links.drains, id.index()) = Drain { since: run.now, alone, buffers };
        }
        let makes_channels = unlikely(self.conventions.first_contact > 0.0);
        run.core.post_send(id, may_buffer);
        run.count(envelope.context, is_eager);
        let start = if makes_channels { self.contact(run, name, [task.rank, to]) } else { run.now };
        if is_eager {
            self.queue.push(run.clock.add(start, latency, Cost::Latency, name), Event::Drain(id));
        }
        if !(is_eager && has_control) {
            let due = if has_control { run.clock.add(start, control, Cost::Latency, name) } else { start };
            self.envelope(run, id, name, due);
        }
        self.match_all(run);
        // A graph's send ends with its request, and nothing queues for its processor.
        if likely(overlap <= 0.0) || task.is_node() {
            return true;
        }
        self.pay(run, name, task.rank, overlap, Event::Resume(task));
        false
    }

    /// When the channel between a message's ends is ready. The first message either way makes it.
    fn contact(&mut self, run: &mut Run<'_, '_, C>, name: OpId, ends: [Rank; 2]) -> C::Time {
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
    fn envelope(&mut self, run: &mut Run<'_, '_, C>, id: MessageId, name: OpId, due: C::Time) {
        let delay = run.core.policy().delay(name, C::ns(due));
        let time = if delay > 0.0 { run.clock.add(due, delay, Cost::Delay, name) } else { due };
        if C::ns(time) > C::ns(run.now) {
            self.queue.push(time, Event::Envelope(id));
        } else {
            run.notify(self, id, Notice::Envelope, 0.0);
        }
    }

    #[inline(always)]
    pub(super) fn matched(&mut self, run: &mut Run<'_, '_, C>, id: MessageId) {
        let Flight { is_eager, has_control, reply, volume, progress, .. } = self.links.flights[id.index() as usize];
        if unlikely(progress != Progress::Background) && self.hold(run, run.core.live_message(id).to, id, reply) {
            return;
        }
        let flight = &mut self.links.flights[id.index() as usize];
        if !is_eager && (likely(reply > 0.0) || volume > 0.0 || has_control) {
            let name = run.core.live_message(id).name;
            self.queue.push(run.after(reply, Cost::Latency, name), Event::Drain(id));
        } else if !is_eager || std::mem::replace(&mut flight.half_done, true) {
            self.receive_apart(run, id);
        }
    }

    #[inline(always)]
    pub(super) fn drain(&mut self, run: &mut Run<'_, '_, C>, id: MessageId) {
        let Some(message) = run.core.message(id) else { return };
        let source = message.envelope.source;
        let progress = &mut self.links.flights[id.index() as usize].progress;
        if unlikely(*progress == Progress::Both) {
            *progress = Progress::Background;
            if self.hold(run, source, id, 0.0) {
                return;
            }
        }
        if C::IS_OBSERVED {
            self.links.drains[id.index() as usize].since = run.now;
        }
        let (Flight { route, volume, .. }, now) = (self.links.flights[id.index() as usize], C::ns(run.now));
        // If nothing else can happen before it ends, the solver need not hear of it.
        if let Some(end) = self.links.sharing.end_if_idle(now, route, volume)
            && self.cores.are_idle()
            && self.queue.next_time().is_none_or(|next| end < next)
        {
            self.land(run, id, end);
        } else {
            self.links.sharing.start(now, route, volume, id.bits());
        }
    }

    /// Ends a transfer, and says whether one was done by `time`.
    #[inline(always)]
    pub(super) fn finish_transfer(&mut self, run: &mut Run<'_, '_, C>, time: f64) -> bool {
        self.links.sharing.finish(time).map(|token| self.land(run, Handle::from_bits(token), time)).is_some()
    }

    /// A message's data is there.
    #[inline(never)]
    fn land(&mut self, run: &mut Run<'_, '_, C>, id: MessageId, time: f64) {
        let Some(&message) = run.core.message(id) else {
            cold_path();
            let term = Term { cost: Cost::Bandwidth, op: OpId::new(0, 0), units: 0.0 };
            return run.reach_shared(run.now, 0.0, time, term);
        };
        let flight = &mut self.links.flights[id.index() as usize];
        let Flight { volume, is_eager: eager, has_control, .. } = *flight;
        let is_done = !eager || std::mem::replace(&mut flight.half_done, true);
        // An unobserved run's clock keeps no account of what time is spent on.
        let Drain { since, alone, buffers } =
            if !C::IS_OBSERVED { Drain::default() } else { self.links.drains[id.index() as usize] };
        run.reach_shared(since, alone, time, Term { cost: Cost::Bandwidth, op: message.name, units: 0.0 });
        if run.has_observers() {
            let flow = Some((self.prices.route(message.envelope.source, message.to, buffers), volume));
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
    fn receive_apart(&mut self, run: &mut Run<'_, '_, C>, id: MessageId) {
        self.receive(run, id);
    }

    #[inline(always)]
    fn receive(&mut self, run: &mut Run<'_, '_, C>, id: MessageId) {
        let Flight { is_eager, has_control, reply, recv_overhead, .. } = self.links.flights[id.index() as usize];
        let message = |run: &Run<'_, '_, C>| *run.core.live_message(id);
        let buffered = run.core.live_message(id).send.is_none();
        if !buffered && is_eager && has_control {
            let acknowledged = run.after(reply, Cost::Latency, message(run).name);
            self.queue.push(acknowledged, Event::SendComplete(id));
        } else if !buffered {
            run.notify(self, id, Notice::SendComplete, 0.0);
        }
        // No wait collects a graph's receive, so its overhead is part of the receive itself.
        let receive = unlikely(recv_overhead > 0.0).then(|| run.core.request(message(run).recv?)).flatten();
        match receive.filter(|it| it.owner.is_node()).map(|it| it.name) {
            Some(op) => self.pay(run, op, op.owner(), recv_overhead, Event::RecvComplete(id)),
            None => run.notify(self, id, Notice::RecvComplete, recv_overhead),
        }
    }
}
