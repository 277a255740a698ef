//! A message's life: it is prepared, posted, arrives, is matched, and completes its two requests.

use crate::base::hints::unlikely;
use crate::base::ids::{OpId, Rank, Slot};
use crate::matching::{Context, Envelope, Pair, Traffic};
use crate::program::{Mode, Recv, Send, Transfer};
use crate::protocol::records::Outgoing;
use crate::protocol::state::End;
use crate::protocol::{
    Core, Event, Message, MessageId, Misuse, Policy, Request, RequestId, Role, SendCall, Stage, Step, Stop, Task,
};

/// What a send's request is once the send is posted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SendState {
    /// It is complete already.
    Buffered,
    /// The driver calls [`Core::complete_send`], some time after the match.
    Unbuffered,
}

/// What a match has led to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub(crate) enum Committed {
    /// The message is now to be received. The driver calls [`Core::complete_recv`] and, if the message still has a
    /// send request, [`Core::complete_send`].
    Receive,
    /// A probe has seen the message or claimed it, so there is nothing to transfer yet.
    Probe,
    /// The message does not fit its receive, which is a fault.
    Truncation,
}

impl Send {
    pub(super) fn outgoing(&self, call: SendCall) -> Outgoing {
        let Self { mode, comm, to, tag, bytes, .. } = *self;
        Outgoing { to, context: Context::of(Traffic::PointToPoint(comm)), tag, bytes, mode, call }
    }
}

impl Recv {
    pub(super) fn pattern(&self) -> Envelope {
        Envelope { context: Context::of(Traffic::PointToPoint(self.comm)), source: self.from, tag: self.tag }
    }
}

impl<P: Policy> Core<'_, P> {
    #[inline(always)]
    pub(super) fn start_send(&mut self, task: Task, op: OpId, send: Send) -> Step {
        if unlikely(send.to == Rank::NULL) {
            return self.open_null(task, op, send.slot);
        }
        let call = if send.slot == Slot::BLOCKING { SendCall::Blocking } else { SendCall::Nonblocking };
        if !P::IS_OBSERVED && call == SendCall::Blocking {
            // Most such sends are buffered, and their request would come and go unseen. `post_send` makes the others'.
            return Step::Send(self.messages.insert(Message::new(task, op, send.outgoing(call))));
        }
        Step::Send(self.prepare_send(task, op, send.slot, send.outgoing(call)).1)
    }

    #[inline(always)]
    pub(super) fn start_recv(&mut self, task: Task, op: OpId, recv: Recv) -> Step {
        if unlikely(recv.from == Rank::NULL) {
            return self.open_null(task, op, recv.slot);
        }
        Step::Recv(self.prepare_recv(task, op, Role::Recv, recv.slot, recv.pattern(), recv.capacity))
    }

    /// Either of those, for the rarer callers.
    #[inline(never)]
    pub(super) fn start_transfer(&mut self, task: Task, op: OpId, transfer: Transfer) -> Step {
        match transfer {
            Transfer::Send(send) => self.start_send(task, op, send),
            Transfer::Recv(recv) => self.start_recv(task, op, recv),
        }
    }

    /// Makes a message and the request of its send.
    #[inline(always)]
    pub(super) fn prepare_send(
        &mut self,
        owner: Task,
        name: OpId,
        slot: Slot,
        outgoing: Outgoing,
    ) -> (RequestId, MessageId) {
        let id = self.messages.insert(Message::new(owner, name, outgoing));
        (self.open_send(id, owner, slot), id)
    }

    #[inline(always)]
    fn open_send(&mut self, id: MessageId, owner: Task, slot: Slot) -> RequestId {
        let Message { name, envelope, .. } = self.messages[id];
        let request =
            self.open(Request { pattern: envelope, message: Some(id), ..Request::new(owner, name, Role::Send, slot) });
        self.messages[id].send = Some(request);
        request
    }

    #[inline(always)]
    pub(super) fn prepare_recv(
        &mut self,
        owner: Task,
        name: OpId,
        role: Role,
        slot: Slot,
        pattern: Envelope,
        capacity: u64,
    ) -> RequestId {
        self.open(Request { pattern, capacity, ..Request::new(owner, name, role, slot) })
    }

    /// Posts a prepared send. Where MPI and the policy leave open whether it is buffered, `machine_buffers` decides.
    #[inline(always)]
    pub(crate) fn post_send(&mut self, id: MessageId, machine_buffers: bool) -> SendState {
        let message = &mut self.messages[id];
        message.stage = Stage::Posted;
        let (owner, Message { name, to, envelope, bytes, mode, send, .. }) = (message.owner(), *message);
        if P::IS_OBSERVED {
            self.matcher.name(id.key(), name);
        }
        let number = self.matcher.send(id.key(), to, envelope);
        let is_own = envelope.context.is_point_to_point();
        let buffered = match mode {
            _ if unlikely(mode != Mode::Standard) => self.post_in_other_mode(id, machine_buffers),
            _ if is_own => self.policy.buffers(name).unwrap_or(machine_buffers),
            _ => machine_buffers,
        };
        if is_own {
            self.counts.messages += 1;
            self.counts.bytes = self.counts.bytes.saturating_add(bytes);
        }
        self.emit(|core| Event::Sent { message: core.messages[id], id: number, buffered });
        self.begin_work(owner);
        match (buffered, !P::IS_OBSERVED && send.is_none()) {
            (true, false) => self.complete_send(id),
            (true, true) => self.end_work(owner),
            (false, true) => _ = self.open_send(id, owner, Slot::BLOCKING),
            (false, false) => {}
        }
        if buffered { SendState::Buffered } else { SendState::Unbuffered }
    }

    /// Says whether a synchronous, buffered or ready send is complete at once.
    #[inline(never)]
    fn post_in_other_mode(&mut self, id: MessageId, machine_buffers: bool) -> bool {
        let Message { name, to, envelope, mode, .. } = self.messages[id];
        if !envelope.context.is_point_to_point() || mode == Mode::Sync {
            return mode == Mode::Buffered;
        }
        // As in the standard's model, a message leaves the attached buffer when a standard send of it would be complete.
        let as_standard = self.policy.buffers(name).unwrap_or(machine_buffers);
        if mode == Mode::Buffered && !as_standard {
            self.messages.keep_in_buffer(id);
        } else if mode == Mode::Ready {
            self.messages.start_ready_send(id, self.ranks.calls_begun(to));
        }
        mode == Mode::Buffered || as_standard
    }

    /// Has the task wait for each message that is left in its rank's attached buffer, as for a standard send.
    pub(super) fn detach_buffer(&mut self, task: Task) {
        for id in self.messages.empty_buffer(task.rank) {
            self.messages[id].mode = Mode::Standard;
            self.open_send(id, task, Slot::BLOCKING);
            self.emit(|core| Event::Detaching(core.messages[id].name));
        }
    }

    /// Posts a prepared receive or probe, unless a restart has dropped it.
    #[inline(always)]
    pub(crate) fn post_recv(&mut self, id: RequestId) {
        if let Some(&Request { owner, .. }) = self.requests.get(id) {
            self.enter_mailbox(id);
            self.emit(|core| Event::Posted(core.requests[id]));
            self.begin_work(owner);
        }
    }

    #[inline(always)]
    pub(super) fn enter_mailbox(&mut self, id: RequestId) {
        let request = &mut self.requests[id];
        request.stage = Stage::Posted;
        let pin = request.pattern.context.is_point_to_point().then(|| self.policy.pin(request.name)).flatten();
        self.matcher.post(id.key(), request.owner.rank, request.pattern, pin, request.role == Role::Probe);
    }

    /// The network brings a message's envelope. A second copy is told by the message's handle, since its ID may be in
    /// use again.
    #[inline(always)]
    pub(crate) fn deliver(&mut self, id: MessageId) {
        if self.messages.get(id).is_none_or(|message| message.is_delivered) {
            return self.ignore_duplicate();
        }
        self.messages[id].is_delivered = true;
        if self.follows_calls() && !self.policy.may_arrive(&self.messages[id]) {
            self.withheld.hold_envelope(id);
        } else {
            self.arrive(id);
        }
    }

    #[inline(always)]
    pub(in crate::protocol) fn arrive(&mut self, id: MessageId) {
        let Message { to, envelope: Envelope { context, .. }, .. } = self.messages[id];
        self.matcher.arrive(id.key());
        if self.follows_calls() {
            self.events.push(Event::Arrived(self.messages[id]));
        }
        self.count_refusals();
        self.notify(to, context.is_point_to_point());
    }

    #[cold]
    fn ignore_duplicate(&mut self) {
        self.counts.duplicates += 1;
        self.emit(|_| Event::Ignored);
    }

    #[inline(always)]
    pub(super) fn count_refusals(&mut self) {
        while let Some(refusal) = self.matcher.next_refusal() {
            self.counts.refusals += 1;
            self.emit(|core| {
                let [message, behind] =
                    [refusal.send, refusal.behind].map(|key| core.messages[core.messages.with_key(key)]);
                Event::Refused { message, behind: behind.name, reason: refusal.reason }
            });
        }
    }

    /// Whether there may be a next match.
    #[inline(always)]
    pub(crate) fn has_offers(&self) -> bool {
        self.matcher.has_offers()
    }

    /// A match that has become possible. A driver that commits each leaves no legal match unmade.
    #[inline(always)]
    pub(crate) fn next_match(&mut self) -> Option<(MessageId, RequestId)> {
        let pair = self.matcher.next_pair();
        self.count_refusals();
        pair.map(|pair| self.records_of(pair))
    }

    /// Every match that MPI allows now, a probe's included.
    pub(crate) fn legal_matches(&self) -> Vec<(MessageId, RequestId)> {
        self.matcher.legal_pairs().into_iter().map(|pair| self.records_of(pair)).collect()
    }

    #[inline(always)]
    fn records_of(&self, pair: Pair) -> (MessageId, RequestId) {
        (self.messages.with_key(pair.send), self.requests.with_key(pair.recv))
    }

    /// Makes a legal match. Every match of every run is made here.
    #[inline(always)]
    pub(crate) fn commit(&mut self, id: MessageId, recv: RequestId) -> Committed {
        let request = &mut self.requests[recv];
        request.stage = Stage::Matched;
        let Request { role, capacity, .. } = *request;
        if unlikely(role == Role::Probe) {
            return self.find_by_probe(id, recv);
        }
        let message = &mut self.messages[id];
        (message.stage, message.recv) = (Stage::Matched, Some(recv));
        let Message { envelope, to, bytes, mode, .. } = *message;
        if unlikely(mode == Mode::Ready) {
            self.check_ready_send(id, recv);
        }
        self.matcher.commit(Pair { send: id.key(), recv: recv.key() });
        self.emit(|core| Event::Matched { message: core.messages[id], receive: core.requests[recv] });
        self.notify(envelope.source, envelope.context.is_point_to_point());
        self.notify(to, envelope.context.is_point_to_point());
        if unlikely(role == Role::Claim) {
            return self.keep_claim(id, recv);
        }
        self.take_in(id, recv, bytes <= capacity)
    }

    /// Gives a matched message to its receive, if it `fits`.
    #[inline(always)]
    pub(super) fn take_in(&mut self, id: MessageId, recv: RequestId, fits: bool) -> Committed {
        if unlikely(!fits) {
            self.raise(Stop::Truncation { message: self.messages[id], receive: self.requests[recv] });
            return Committed::Truncation;
        }
        self.reply(|replies, messages, _| {
            if messages[id].envelope.context.is_point_to_point() {
                replies.receive(recv, &messages[id]);
            }
        });
        Committed::Receive
    }

    #[cold]
    fn check_ready_send(&mut self, id: MessageId, recv: RequestId) {
        let (send, recv) = (self.messages[id].name, self.requests[recv].name);
        if self.messages.started_before(id, recv.index) && !self.layout.omits_ordering_calls {
            self.report(Misuse::EarlyReadySend { send, recv });
        }
    }

    /// The notice that a send is complete. A second copy is ignored.
    #[inline(always)]
    pub(crate) fn complete_send(&mut self, id: MessageId) {
        self.complete_end(id, End::Send, 0.0);
    }

    /// The notice that a receive is complete, and costs `cost` to collect. A second copy is ignored.
    #[inline(always)]
    pub(crate) fn complete_recv(&mut self, id: MessageId, cost: f64) {
        self.complete_end(id, End::Recv, cost);
    }

    #[inline(always)]
    fn complete_end(&mut self, id: MessageId, end: End, cost: f64) {
        match self.messages.take_end(id, end) {
            Some(request) => self.complete(request, cost),
            None => self.ignore_duplicate(),
        }
    }

    /// Completes, without its partners, a request that [`Core::bufferable`] allows that for.
    pub(crate) fn buffer(&mut self, id: RequestId) {
        self.emit(|core| Event::Buffered(core.requests[id].name));
        match self.requests[id].message.filter(|&message| self.messages.get(message).is_some()) {
            Some(message) => self.complete_send(message),
            None => self.complete_at_no_cost(id),
        }
    }

    /// Whether MPI allows an incomplete request to be complete already.
    pub(crate) fn bufferable(&self, id: RequestId) -> bool {
        let request = &self.requests[id];
        let stale = || self.messages.stale().iter().rfind(|message| message.name == request.name);
        let message = || request.message.and_then(|id| self.messages.get(id)).or_else(stale);
        match request.stage {
            Stage::Complete => false,
            Stage::MayReturn => true,
            _ => request.role == Role::Send && message().is_some_and(Message::may_be_buffered),
        }
    }
}
