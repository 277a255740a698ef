//! What each rank is doing at each moment and, when it waits, why.
//!
//! A rank waits whenever it has started, has not ended and is not busy. The cause is known only
//! afterwards: each gap is charged to the request whose end follows it.

use rustc_hash::FxHashMap;

use super::latecomers::Latecomers;
use crate::base::ids::{OpId, Rank};
use crate::observe::{Busy, Cost, Observer, Stall};
use crate::platform::Placed;
use crate::program::{CallKind, Program, Work};
use crate::protocol::{Event, Message, Request, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Compute,
    Overhead,
    /// Sleeping, polling or downtime.
    Sleep,
    /// A receive's message has not been sent, or needs its sender to be in MPI.
    LateSender,
    /// An unbuffered send's receive has not been posted, or needs its receiver to be in MPI.
    LateReceiver,
    /// A message has arrived, and is refused until an earlier one has.
    Held,
    /// Both ends are ready, and the message is on its way.
    Transfer,
    Collective,
    OneSided,
    /// The rank never goes on.
    Stuck,
}

impl State {
    pub(crate) const ALL: [Self; 10] = [
        Self::Compute,
        Self::Overhead,
        Self::Sleep,
        Self::LateSender,
        Self::LateReceiver,
        Self::Held,
        Self::Transfer,
        Self::Collective,
        Self::OneSided,
        Self::Stuck,
    ];
    pub(crate) const WAITING: [Self; 6] =
        [Self::LateSender, Self::LateReceiver, Self::Held, Self::Transfer, Self::Collective, Self::OneSided];

    /// Its name in JSON and CSS.
    pub(crate) fn key(self) -> &'static str {
        self.names().0
    }

    /// Its name for people.
    pub(crate) fn label(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Compute => ("compute", "compute"),
            Self::Overhead => ("overhead", "overhead"),
            Self::Sleep => ("sleep", "sleep or polling"),
            Self::LateSender => ("late_sender", "late sender"),
            Self::LateReceiver => ("late_receiver", "late receiver"),
            Self::Held => ("held", "held out of order"),
            Self::Transfer => ("transfer", "transfer"),
            Self::Collective => ("collective", "collective"),
            Self::OneSided => ("one_sided", "one-sided"),
            Self::Stuck => ("stuck", "stuck"),
        }
    }
}

/// A stretch of one rank's time, in nanoseconds. A rank's spans never overlap, and come in any order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub(crate) rank: Rank,
    /// It is another rank's where this one takes in a message or serves a one-sided call.
    pub(crate) op: OpId,
    pub(crate) state: State,
    pub(crate) start: f64,
    pub(crate) end: f64,
    /// Whom a wait is for, where that is known.
    pub(crate) awaited: Option<Awaited>,
}

/// The other end of a message. For a collective or an active epoch, the last to enter among the members that the rank has heard
/// from, directly or not.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Awaited {
    pub(crate) op: OpId,
    /// When it was started.
    pub(crate) since: f64,
}

pub(crate) trait Spans {
    fn span(&mut self, span: Span);
}

#[derive(Clone, Default)]
struct Lane {
    /// Until when its time is accounted for, once it has started.
    until: Option<f64>,
    /// Waiting whose cause is not known yet.
    gaps: Vec<(f64, f64)>,
    /// The operation that it began last.
    index: u32,
    call: CallKind,
    is_graph: bool,
    /// A graph's computations that have begun, and that are told only at their end.
    computing: i32,
    has_ended: bool,
}

/// A message of the program's own, until its match.
struct Unmatched {
    sent: f64,
    buffered: bool,
    /// When it was first refused, and when another was first refused on its account.
    refused: f64,
    overtaken: f64,
}

/// The causes of waiting for one request, each of which holds until its time.
type Causes = ([(State, f64); 4], Option<Awaited>);

fn only(state: State) -> Causes {
    ([(state, f64::INFINITY); 4], None)
}

/// What waiting for a request counts as, where no match explains it.
fn state_of(request: &Request) -> State {
    match request.role {
        Role::Collective => State::Collective,
        Role::Epoch => State::OneSided,
        _ if request.pattern.context.is_point_to_point() => State::Transfer,
        _ => State::OneSided,
    }
}

/// Turns a run's events into spans.
pub(crate) struct States<'t, S> {
    pub(crate) spans: S,
    placed: &'t Placed,
    lanes: Vec<Lane>,
    unmatched: FxHashMap<OpId, Unmatched>,
    posted: FxHashMap<OpId, f64>,
    /// By name and whether it is a send, since a sendrecv's two requests share a name.
    matched: FxHashMap<(OpId, bool), Causes>,
    latecomers: Latecomers,
}

impl<'t, S: Spans> States<'t, S> {
    pub(crate) fn new(ranks: u32, placed: &'t Placed, spans: S) -> Self {
        let lanes = vec![Lane::default(); ranks as usize];
        let (unmatched, posted, matched, latecomers) = Default::default();
        Self { spans, placed, lanes, unmatched, posted, matched, latecomers }
    }

    /// Shows the ranks that never ended as stuck until `end`.
    pub(crate) fn finish(mut self, end: f64) -> S {
        for rank in Rank::all(self.lanes.len() as u32) {
            let lane = &self.lanes[rank.index()];
            if !lane.has_ended && lane.until.is_some() {
                self.charge(OpId::of(rank, lane.index), end, only(State::Stuck));
            }
        }
        self.spans
    }

    /// Notes that a rank has done nothing more until `now`, and gives the time that is accounted for.
    fn idle(&mut self, rank: Rank, now: f64) -> f64 {
        let lane = &mut self.lanes[rank.index()];
        let until = lane.until.unwrap_or(now);
        if now > until && !lane.has_ended {
            lane.gaps.push((until, now));
        }
        *lane.until.insert(until.max(now))
    }

    /// Charges the waiting of an operation's rank until `now`.
    fn charge(&mut self, op: OpId, now: f64, (causes, awaited): Causes) {
        if self.lanes[op.rank as usize].computing <= 0 {
            self.idle(op.owner(), now);
        }
        for (mut start, gap_end) in self.lanes[op.rank as usize].gaps.drain(..) {
            let mut last: Option<Span> = None;
            for (state, until) in causes {
                let end = until.min(gap_end);
                if end <= start {
                    continue;
                }
                match &mut last {
                    Some(span) if span.state == state => span.end = end,
                    _ => {
                        let done = last.replace(Span { rank: op.owner(), op, state, start, end, awaited });
                        done.into_iter().for_each(|span| self.spans.span(span));
                    }
                }
                start = end;
            }
            last.into_iter().for_each(|span| self.spans.span(span));
        }
    }

    /// Charges what no request accounts for, such as a flush or a busy NIC, to the rank's current call.
    fn charge_call(&mut self, rank: Rank, now: f64) {
        let Lane { index, call, .. } = self.lanes[rank.index()];
        let state = match call {
            CallKind::Access | CallKind::Epoch { .. } => State::OneSided,
            CallKind::Collective => State::Collective,
            _ => State::Transfer,
        };
        self.charge(OpId::of(rank, index), now, only(state));
    }

    /// Whether the rank is a graph on shared cores. Its computations are told at their end, and its requests can end
    /// during them.
    fn is_told_late(&self, rank: Rank) -> bool {
        let Placed::Flow(network) = self.placed else {
            return false;
        };
        self.lanes[rank.index()].is_graph
            && network.processor(rank).shared.is_some()
            && !network.conventions().skip_compute
    }

    fn begin(&mut self, op: OpId, call: CallKind, is_node: bool, now: f64) {
        self.lanes[op.rank as usize].until.get_or_insert(now);
        if !is_node {
            self.charge_call(op.owner(), now);
        }
        let lane = &mut self.lanes[op.rank as usize];
        (lane.index, lane.call, lane.is_graph) = (op.index, call, is_node);
        let computes = matches!(call, CallKind::Work(Work::Time(amount) | Work::Flops(amount)) if amount > 0.0);
        self.lanes[op.rank as usize].computing += i32::from(computes && self.is_told_late(op.owner()));
    }

    /// Works out the causes for a receive or probe that has found its message, and for that one's send.
    fn meet(&mut self, message: &Message, receive: &Request, now: f64) {
        let posted = self.posted.remove(&receive.name).unwrap_or(now);
        let Some(&Unmatched { sent, buffered, refused, overtaken }) = self.unmatched.get(&message.name) else {
            return;
        };
        let causes = |late, op: OpId, since: f64, held: f64| {
            let then = (State::Transfer, f64::INFINITY);
            let states = [(late, since), (State::Transfer, held.min(now)), (State::Held, now), then];
            (states, Some(Awaited { op: op.with_part(0), since }))
        };
        self.matched
            .insert((receive.name, false), causes(State::LateSender, message.name, sent, refused.min(overtaken)));
        if receive.role != Role::Probe {
            self.unmatched.remove(&message.name);
            if !buffered {
                self.matched.insert((message.name, true), causes(State::LateReceiver, receive.name, posted, refused));
            }
        }
    }
}

impl<S: Spans> Observer for States<'_, S> {
    fn see(&mut self, now: f64, event: &Event, _: &dyn Program) {
        let latecomer = self.latecomers.see(now, event);
        match event {
            &Event::Began { op, call, is_node } if op.part == 0 => self.begin(op, call, is_node, now),
            Event::Sent { message, buffered, .. } if message.envelope.context.is_point_to_point() => {
                let (refused, overtaken) = (f64::INFINITY, f64::INFINITY);
                self.unmatched.insert(message.name, Unmatched { sent: now, buffered: *buffered, refused, overtaken });
                self.charge(message.name.with_part(0), now, only(State::Transfer));
            }
            Event::Posted(request) if request.pattern.context.is_point_to_point() => {
                self.posted.insert(request.name, now);
            }
            Event::Refused { message, behind, .. } => {
                self.unmatched.entry(message.name).and_modify(|early| early.refused = early.refused.min(now));
                self.unmatched.entry(*behind).and_modify(|late| late.overtaken = late.overtaken.min(now));
            }
            Event::Matched { message, receive } | Event::Probed { message, probe: receive }
                if message.envelope.context.is_point_to_point() =>
            {
                self.meet(message, receive, now);
            }
            Event::Collected { request, by } if !request.owner.is_background() => {
                let causes = self.matched.remove(&(request.name, request.role == Role::Send));
                self.charge(*by, now, causes.unwrap_or_else(|| (only(state_of(request)).0, latecomer)));
            }
            Event::Dropped(request) | Event::Cancelled { request, won: true, .. } => {
                self.posted.remove(&request.name);
            }
            Event::Restarted { by, .. } => self.charge(*by, now, only(State::Stuck)),
            Event::Ended(rank) => {
                self.charge_call(*rank, now);
                self.lanes[rank.index()].has_ended = true;
            }
            _ => {}
        }
    }

    fn stalled(&mut self, &Stall { waiting, absent, now }: &Stall) {
        let awaited = Awaited { op: absent, since: now };
        if let Some(causes) = self.matched.get_mut(&waiting) {
            *causes = (only(State::Transfer).0, Some(awaited));
            causes.0[0] = (if waiting.1 { State::LateReceiver } else { State::LateSender }, now);
        } else {
            self.latecomers.learn(waiting.0, awaited);
        }
    }

    fn busy(&mut self, &Busy { rank, op, cost, start, end }: &Busy) {
        let state = match cost {
            Cost::Compute => State::Compute,
            Cost::Sleep => State::Sleep,
            _ => State::Overhead,
        };
        let (start, was_open) = (self.idle(rank, start), state == State::Compute && self.is_told_late(rank));
        let lane = &mut self.lanes[rank.index()];
        lane.computing -= i32::from(was_open);
        if end > start {
            lane.until = Some(end);
            self.spans.span(Span { rank, op, state, start, end, awaited: None });
        }
    }
}
