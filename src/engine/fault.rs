//! Explains a run that did not end well: its cause first, then who waits for whom.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use super::near_miss;
use crate::base::ids::{ANY, OpId, Rank, Tag};
use crate::base::units::counted;
use crate::matching::{Context, Traffic};
use crate::protocol::{Leftovers, Message, Request, Role, Stage, Status, Stop, words};
use crate::trace::{EpochKind, Op, Trace};

/// Why a run did not end well. Its `Display` is a few lines for people.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Fault {
    /// The cause, in one sentence.
    pub cause: String,
    /// The operations that were left waiting, those nearest the cause first.
    pub waits: Vec<Wait>,
    /// Near misses, and other things that may help.
    pub hints: Vec<String>,
    /// A rank waits for a standard send that was not buffered.
    #[serde(skip)]
    pub(super) has_unbuffered_send: bool,
}

/// An operation that was left waiting.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Wait {
    /// The operation.
    pub op: OpId,
    /// Its file and line.
    pub place: String,
    /// What it is, in words.
    pub what: String,
    /// The ranks that it waits for; none if any rank would do.
    pub waits_for: Vec<u32>,
    /// If its rank is past its last operation: where, and how much of `what` is about this operation alone.
    #[serde(skip)]
    pub(crate) past_end: Option<(OpId, usize)>,
}

/// How many waits are shown to people, and how many ranks are named in one list.
const SHOWN: usize = 12;
const NAMED: usize = 8;

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", self.cause)?;
        for wait in self.waits.iter().take(SHOWN) {
            writeln!(out, "  {} ({}): {}", wait.op, wait.place, wait.what)?;
        }
        if self.waits.len() > SHOWN {
            writeln!(out, "  and {} more", self.waits.len() - SHOWN)?;
        }
        self.hints.iter().try_for_each(|hint| writeln!(out, "hint: {hint}"))
    }
}

impl Fault {
    pub(crate) fn explain(trace: &Trace, status: Status, left: &Leftovers) -> Self {
        let mut fault = Self { cause: String::new(), waits: Vec::new(), hints: Vec::new(), has_unbuffered_send: false };
        match left.stop {
            Some(Stop::Truncation { message, receive }) => {
                let (send, receive, room) = (trace.cite(message.name), trace.cite(receive.name), receive.capacity);
                fault.cause = format!("the send {send} has {} bytes, and the receive {receive} has room for {room}", {
                    message.bytes
                });
            }
            Some(Stop::Epoch { op, why }) => {
                fault.cause = format!("the `{}` at {} {why}", words::call(trace, op), trace.cite(op))
            }
            Some(Stop::Failed(rank)) => {
                fault.cause = format!("rank {rank} failed: {}", left.failure.as_deref().unwrap_or(""))
            }
            None => {
                let waiting = Waiting::new(trace, left);
                (fault.cause, fault.waits) =
                    if status == Status::Deadlock { waiting.deadlock() } else { waiting.unmatched() };
                fault.hints = near_miss::hints(trace, left, &fault.waits);
                fault.has_unbuffered_send = left.requests.iter().any(|(request, waited)| {
                    *waited
                        && request.role == Role::Send
                        && waiting.message(request).is_some_and(Message::may_be_buffered)
                });
            }
        }
        fault
    }

    /// Notes that the same run ends well if every standard send is buffered.
    pub(super) fn blame_buffering(&mut self) {
        let hint = "it needs buffering: it ends well with --buffering infinite, but MPI does not promise to buffer \
                    any standard send. Post the receive first, or use a nonblocking send or sendrecv";
        self.hints.insert(0, hint.to_owned());
    }
}

/// The leftovers of a run, arranged for looking up who waits for whom.
struct Waiting<'a> {
    trace: &'a Trace,
    left: &'a Leftovers,
    messages: BTreeMap<OpId, &'a Message>,
    /// By the operation that they belong to: the messages that collectives and epochs wait for.
    inner: BTreeMap<OpId, Vec<&'a Request>>,
    /// For each instance of a collective: who is waited for and is not in it.
    absent: BTreeMap<(Context, Tag), BTreeSet<Rank>>,
}

impl<'a> Waiting<'a> {
    fn new(trace: &'a Trace, left: &'a Leftovers) -> Self {
        let messages = left.messages.iter().chain(&left.stale).map(|message| (message.name, message)).collect();
        let mut this = Self { trace, left, messages, inner: BTreeMap::new(), absent: BTreeMap::new() };
        let inner = || left.requests.iter().map(|(request, _)| request).filter(|request| request.owner.is_script());
        for request in inner().filter(|request| request.owner.rank == request.name.rank) {
            let peer = this.peer(request);
            this.inner.entry(request.name.with_part(0)).or_default().push(request);
            this.absent.entry((request.pattern.context, request.pattern.tag)).or_default().extend(peer);
        }
        for request in inner().filter(|request| !matches!(request.pattern.context.traffic(), Traffic::OneSided(_))) {
            this.absent.entry((request.pattern.context, request.pattern.tag)).or_default().remove(&request.owner.rank);
        }
        this
    }

    fn message(&self, send: &Request) -> Option<&'a Message> {
        self.messages.get(&send.name).copied()
    }

    fn peer(&self, request: &Request) -> Option<Rank> {
        match request.role {
            Role::Send => self.message(request).map(|message| message.to),
            _ => Some(request.pattern.source).filter(|&source| source != ANY),
        }
    }

    fn wait(&self, op: OpId, what: String, waits_for: Vec<Rank>) -> Wait {
        Wait {
            op,
            place: self.trace.place(op).map_or("its end".to_owned(), |place| place.to_string()),
            what,
            waits_for,
            past_end: None,
        }
    }

    /// What one of the program's own requests waits for.
    fn of_request(&self, request: &Request) -> Wait {
        let (trace, name) = (self.trace, request.name);
        let call = words::call(trace, name);
        let (what, waits_for) = match (request.role, self.message(request)) {
            (Role::Send, Some(message)) => (format!("{call} of {}", words::message(trace, message)), vec![message.to]),
            (Role::Script { .. }, _) => {
                let queuing = self.left.locks.iter().find(|(lock, _)| lock.name.with_part(0) == name);
                if let Some((_, held)) = queuing {
                    let what =
                        format!("{call} queues behind the lock that {} holds", trace.cite(held.name.with_part(0)));
                    return self.wait(name, what, vec![held.name.rank]);
                }
                let inner = self.inner.get(&name).and_then(|requests| requests.first());
                let absent = inner.and_then(|request| self.absent.get(&(request.pattern.context, request.pattern.tag)));
                let absent: Vec<Rank> = absent.into_iter().flatten().copied().take(NAMED + 1).collect();
                (format!("{call} waits for {}", list(trace, &absent)), absent)
            }
            _ if !request.pattern.context.is_point_to_point() => {
                (format!("{call} gets no reply {}", words::pattern(trace, request)), vec![request.pattern.source])
            }
            (Role::Claim, _) if request.stage == Stage::Matched => {
                (format!("{call} has a message that is never received"), vec![])
            }
            _ => (format!("{call} {}", words::pattern(trace, request)), self.peer(request).into_iter().collect()),
        };
        self.wait(name, what, waits_for)
    }

    fn deadlock(&self) -> (String, Vec<Wait>) {
        let trace = self.trace;
        let mut by_rank: BTreeMap<Rank, Vec<Wait>> = self.left.stuck.iter().map(|op| (op.rank, Vec::new())).collect();
        for (request, _) in self.left.requests.iter().filter(|(request, waited)| *waited && !request.owner.is_script())
        {
            by_rank.entry(request.owner.rank).or_default().push(self.of_request(request));
        }
        for &at in &self.left.stuck {
            let waits = by_rank.entry(at.rank).or_default();
            if waits.is_empty() {
                waits.push(self.wait(at.with_part(0), "polls for something that never comes".to_owned(), Vec::new()));
            }
            for wait in waits.iter_mut().filter(|_| trace.graph(at.rank).is_none()) {
                wait.past_end = trace.op(at).is_none().then_some((at.with_part(0), wait.what.len()));
                if wait.op.index != at.index {
                    wait.what += &format!(", in `{}` at {}", words::call(trace, at), trace.cite(at));
                }
            }
        }
        let (cause, first) = self.cause(&by_rank);
        let nearest: Vec<Wait> = first.iter().filter_map(|rank| by_rank.remove(rank)).flatten().collect();
        (cause, nearest.into_iter().chain(by_rank.into_values().flatten()).collect())
    }

    /// The cause of a deadlock, and the ranks that it names.
    fn cause(&self, by_rank: &BTreeMap<Rank, Vec<Wait>>) -> (String, Vec<Rank>) {
        let trace = self.trace;
        let waits = || by_rank.values().flatten();
        let has_stale_send: BTreeSet<OpId> = self.left.stale.iter().map(|message| message.name).collect();
        let restart = |rank: &Rank| self.left.restarts.binary_search_by_key(rank, |op| op.rank).ok();
        for wait in waits() {
            let is_one_sided = matches!(
                trace.op(wait.op),
                Some(
                    Op::Access { .. }
                        | Op::Epoch {
                            kind: EpochKind::Lock { .. }
                                | EpochKind::Unlock
                                | EpochKind::LockAll
                                | EpochKind::UnlockAll
                                | EpochKind::Start
                                | EpochKind::Wait,
                            ..
                        }
                )
            );
            let is_stranded =
                is_one_sided || has_stale_send.contains(&wait.op) || near_miss::stale_for(self.left, wait.op).is_some();
            if let Some(at) =
                wait.waits_for.iter().find_map(restart).filter(|_| is_stranded).map(|at| self.left.restarts[at])
            {
                let (rank, peer) = (words::peer(trace, wait.op.rank), words::peer(trace, at.rank));
                return (
                    format!("{rank} waits for an old incarnation of {peer}, which restarted at {}", trace.cite(at)),
                    vec![wait.op.rank],
                );
            }
        }
        for wait in waits() {
            if let Some(&gone) = wait.waits_for.iter().find(|peer| !by_rank.contains_key(peer)) {
                let last = (trace.ops(gone).len() as u32).checked_sub(1).map(|index| OpId::new(gone, index));
                let how = if self.left.unlaunched.contains(&gone) {
                    "whose job never starts".to_owned()
                } else if let Some(last) = last.filter(|_| trace.recording.stuck.contains(&gone)) {
                    format!("which never returned from {} when it was recorded", trace.cite(last))
                } else if trace.recording.unfinished.contains(&gone) {
                    "whose recording stops early".to_owned()
                } else {
                    "which has ended".to_owned()
                };
                let lacks = match self.left.request(wait.op).map(|request| request.role) {
                    Some(Role::Send) => "a receive is missing",
                    Some(Role::Script { .. }) => "a call is missing",
                    _ => "a send is missing",
                };
                let (rank, gone) = (words::peer(trace, wait.op.rank), words::peer(trace, gone));
                return (format!("{lacks}: {rank} waits for {gone}, {how}"), vec![wait.op.rank]);
            }
        }
        let next = |rank: &Rank| by_rank[rank].iter().find_map(|wait| wait.waits_for.first().copied());
        let mut seen = BTreeSet::new();
        let mut path: Vec<Rank> =
            std::iter::successors(by_rank.keys().next().copied(), next).take_while(|&rank| seen.insert(rank)).collect();
        let Some(&last) = path.last() else {
            return ("the jobs wait for each other to end".to_owned(), path);
        };
        let Some(again) = next(&last) else {
            return (
                format!("a send is missing: nothing that {} accepts is ever sent", words::peer(trace, last)),
                vec![last],
            );
        };
        path.drain(..path.iter().position(|&rank| rank == again).unwrap_or(0));
        let cause = match path[..] {
            [rank] => format!("{} waits for itself", words::peer(trace, rank)),
            _ => {
                let shown =
                    path.iter().take(NAMED).map(Rank::to_string).chain((path.len() > NAMED).then(|| "...".to_owned()));
                format!(
                    "{} ranks wait for each other in a cycle: {} -> {again}",
                    path.len(),
                    shown.collect::<Vec<_>>().join(" -> ")
                )
            }
        };
        (cause, path)
    }

    fn unmatched(&self) -> (String, Vec<Wait>) {
        let trace = self.trace;
        let of_send = |message: &Message| {
            let what = format!("{} of {}", words::call(trace, message.name), words::message(trace, message));
            self.wait(message.name, what, vec![message.to])
        };
        let sends: Vec<Wait> = self.left.messages.iter().map(of_send).collect();
        let requests = self.left.requests.iter().map(|(request, _)| request);
        let receives = requests.filter(|request| request.role == Role::Recv && request.stage == Stage::Posted);
        let receives: Vec<Wait> = receives.map(|request| self.of_request(request)).collect();
        let parts = [(sends.len(), "message", "nobody receives"), (receives.len(), "receive", "nothing matches")];
        let parts = parts
            .iter()
            .filter(|part| part.0 > 0)
            .map(|&(count, noun, fate)| format!("{} that {fate}", counted(count, noun)));
        (format!("every rank ended, leaving {}", parts.collect::<Vec<_>>().join(" and ")), [sends, receives].concat())
    }
}

fn list(trace: &Trace, ranks: &[Rank]) -> String {
    match ranks {
        [] => "its other members".to_owned(),
        [rank] => words::peer(trace, *rank),
        _ => {
            let named: Vec<String> = ranks.iter().take(NAMED).map(Rank::to_string).collect();
            format!("ranks {}{}", named.join(", "), if ranks.len() > NAMED { " and more" } else { "" })
        }
    }
}
