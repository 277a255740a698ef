//! Who waits for whom at the end of a run.

use std::collections::{BTreeMap, BTreeSet};

use super::{Wait, near_miss};
use crate::base::ids::{OpId, Rank, Tag};
use crate::base::units::counted;
use crate::matching::{Context, Traffic};
use crate::program::{PollingLoop, Program};
use crate::protocol::{Leftovers, Message, Request, Role, Stage, words};

/// How many ranks are named in one list.
const NAMED: usize = 8;

pub(super) type WaitsByRank = BTreeMap<Rank, Vec<Wait>>;

/// The leftovers of a run, arranged for looking up who waits for whom.
pub(super) struct Waiting<'a> {
    program: &'a dyn Program,
    left: &'a Leftovers,
    messages: BTreeMap<OpId, &'a Message>,
    /// By the operation that they belong to: the messages that collectives and epochs wait for.
    inner: BTreeMap<OpId, Vec<&'a Request>>,
    /// For each instance of a collective: who is waited for and is not in it.
    absent: BTreeMap<(Context, Tag), BTreeSet<Rank>>,
}

impl<'a> Waiting<'a> {
    pub(super) fn new(program: &'a dyn Program, left: &'a Leftovers) -> Self {
        let messages = left.messages.iter().chain(&left.stale).map(|message| (message.name, message)).collect();
        let mut this = Self { program, left, messages, inner: BTreeMap::new(), absent: BTreeMap::new() };
        let inner = || left.requests.iter().map(|(request, _)| request).filter(|request| request.owner.is_background());
        for request in inner().filter(|request| request.owner.rank == request.name.owner()) {
            let peer = this.peer(request);
            this.inner.entry(request.name.with_part(0)).or_default().push(request);
            this.absent.entry((request.pattern.context, request.pattern.tag)).or_default().extend(peer);
        }
        for request in inner().filter(|request| !matches!(request.pattern.context.traffic(), Traffic::OneSided(_))) {
            this.absent.entry((request.pattern.context, request.pattern.tag)).or_default().remove(&request.owner.rank);
        }
        this
    }

    /// Whether a rank waits for a standard send that was not buffered.
    pub(super) fn has_unbuffered_send(&self) -> bool {
        let mut waited = self.left.requests.iter().filter(|(request, waited)| *waited && request.role == Role::Send);
        waited.any(|(request, _)| self.message(request).is_some_and(Message::may_be_buffered))
    }

    fn message(&self, send: &Request) -> Option<&'a Message> {
        self.messages.get(&send.name).copied()
    }

    fn peer(&self, request: &Request) -> Option<Rank> {
        match request.role {
            Role::Send => self.message(request).map(|message| message.to),
            _ => Some(request.pattern.source).filter(|&source| source != Rank::ANY),
        }
    }

    fn wait(&self, op: OpId, what: String, waits_for: Vec<Rank>) -> Wait {
        Wait {
            op,
            place: self.program.site(op).map_or("its end".to_owned(), |site| site.place.to_string()),
            callers: self.program.callers(op),
            what,
            waits_for: waits_for.into_iter().map(Rank::get).collect(),
        }
    }

    /// What one of the program's own requests waits for.
    fn of_request(&self, request: &Request) -> Wait {
        let (program, name) = (self.program, request.name);
        let call = program.call_name(name);
        let (what, waits_for) = match (request.role, self.message(request)) {
            (Role::Send, Some(message)) => {
                (format!("{call} of {}", words::message(program, message)), vec![message.to])
            }
            (Role::Collective | Role::Epoch, _) => {
                let queuing = self.left.locks.iter().find(|(lock, _)| lock.name.with_part(0) == name);
                if let Some((_, held)) = queuing {
                    let what =
                        format!("{call} queues behind the lock that {} holds", program.cite(held.name.with_part(0)));
                    return self.wait(name, what, vec![held.name.owner()]);
                }
                let inner = self.inner.get(&name).and_then(|requests| requests.first());
                let absent = inner.and_then(|request| self.absent.get(&(request.pattern.context, request.pattern.tag)));
                let absent: Vec<Rank> = absent.into_iter().flatten().copied().take(NAMED + 1).collect();
                (format!("{call} waits for {}", list(program, &absent)), absent)
            }
            _ if !request.pattern.context.is_point_to_point() => (
                format!("{call} gets no reply {}", words::pattern(program, request.pattern)),
                vec![request.pattern.source],
            ),
            (Role::Claim, _) if request.stage == Stage::Matched => {
                (format!("{call} has a message that is never received"), vec![])
            }
            _ => (
                format!("{call} {}", words::pattern(program, request.pattern)),
                self.peer(request).into_iter().collect(),
            ),
        };
        self.wait(name, what, waits_for)
    }

    /// What each rank that has not ended waits for.
    pub(super) fn by_rank(&self) -> WaitsByRank {
        let program = self.program;
        let mut by_rank: WaitsByRank = self.left.stuck.iter().map(|op| (op.owner(), Vec::new())).collect();
        for (request, _) in
            self.left.requests.iter().filter(|(request, waited)| *waited && !request.owner.is_background())
        {
            by_rank.entry(request.owner.rank).or_default().push(self.of_request(request));
        }
        for &at in &self.left.stuck {
            let waits = by_rank.entry(at.owner()).or_default();
            let polling = program.polling_loop(at.owner());
            if self.left.stuck_graphs.binary_search(&at.owner()).is_err() {
                for wait in waits.iter_mut().filter(|wait| wait.op.index != at.index) {
                    wait.what += &match &polling {
                        Some(polling) => format!(", in a loop of polls at {}", polling.place),
                        None => format!(", in `{}` at {}", program.call_name(at), program.cite(at)),
                    };
                }
            }
            if waits.is_empty() {
                let wait = self.wait(at, "polls for something that never comes".to_owned(), Vec::new());
                waits.push(match polling {
                    Some(PollingLoop { call, place, .. }) => Wait { place, what: format!("{call}, in a loop"), ..wait },
                    None => wait,
                });
            }
        }
        by_rank
    }

    /// The cause of a deadlock among these ranks, and their waits, those nearest the cause first.
    pub(super) fn deadlock(&self, mut by_rank: WaitsByRank) -> (String, Vec<Wait>) {
        let (cause, first) = self.cause(&by_rank);
        let nearest: Vec<Wait> = first.iter().filter_map(|rank| by_rank.remove(rank)).flatten().collect();
        (cause, nearest.into_iter().chain(by_rank.into_values().flatten()).collect())
    }

    /// The cause of a deadlock, and the ranks that it names.
    fn cause(&self, by_rank: &WaitsByRank) -> (String, Vec<Rank>) {
        let program = self.program;
        let waits = || by_rank.values().flatten();
        let has_stale_send: BTreeSet<OpId> = self.left.stale.iter().map(|message| message.name).collect();
        let restart = |rank: Rank| self.left.restarts.binary_search_by_key(&rank, |op| op.owner()).ok();
        for wait in waits() {
            let own = self.left.request(wait.op).into_iter().filter(|request| request.role == Role::Recv);
            let mut requests = own.chain(self.inner.get(&wait.op).into_iter().flatten().copied());
            let is_one_sided =
                requests.any(|request| matches!(request.pattern.context.traffic(), Traffic::OneSided(_)));
            let is_stranded =
                is_one_sided || has_stale_send.contains(&wait.op) || near_miss::stale_for(self.left, wait.op).is_some();
            if let Some(at) = wait.awaited().find_map(restart).filter(|_| is_stranded).map(|at| self.left.restarts[at])
            {
                let (rank, peer) = (program.peer(wait.op.owner()), program.peer(at.owner()));
                return (
                    format!("{rank} waits for an old incarnation of {peer}, which restarted at {}", program.cite(at)),
                    vec![wait.op.owner()],
                );
            }
        }
        for wait in waits() {
            if let Some(gone) = wait.awaited().find(|peer| !by_rank.contains_key(peer)) {
                let how =
                    if self.left.unlaunched.contains(&gone) { "whose job never starts" } else { "which has ended" };
                let lacks = match self.left.request(wait.op).map(|request| request.role) {
                    Some(Role::Send) => "a receive is missing",
                    Some(Role::Collective | Role::Epoch) => "a call is missing",
                    _ => "a send is missing",
                };
                let (rank, gone) = (program.peer(wait.op.owner()), program.peer(gone));
                return (format!("{lacks}: {rank} waits for {gone}, {how}"), vec![wait.op.owner()]);
            }
        }
        let next = |rank: &Rank| by_rank[rank].iter().find_map(|wait| wait.awaited().next());
        let mut seen = BTreeSet::new();
        let mut path: Vec<Rank> =
            std::iter::successors(by_rank.keys().next().copied(), next).take_while(|&rank| seen.insert(rank)).collect();
        let Some(&last) = path.last() else {
            return ("the jobs wait for each other to end".to_owned(), path);
        };
        let Some(again) = next(&last) else {
            return (
                format!("a send is missing: nothing that {} accepts is ever sent", program.peer(last)),
                vec![last],
            );
        };
        path.drain(..path.iter().position(|&rank| rank == again).unwrap_or(0));
        let cause = match path[..] {
            [rank] => format!("{} waits for itself", program.peer(rank)),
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

    pub(super) fn unmatched(&self) -> (String, Vec<Wait>) {
        let program = self.program;
        let of_send = |message: &Message| {
            let what = format!("{} of {}", program.call_name(message.name), words::message(program, message));
            self.wait(message.name, what, vec![message.to])
        };
        // A collective's own messages are left only after a misuse, which says more than they would.
        let is_shown = |context: Context| context.is_point_to_point() || self.left.misuse.is_none();
        let sends: Vec<Wait> =
            self.left.messages.iter().filter(|it| is_shown(it.envelope.context)).map(of_send).collect();
        let requests = self.left.requests.iter().map(|(request, _)| request);
        let receives = requests.filter(|request| request.role == Role::Recv && request.stage == Stage::Posted);
        let receives: Vec<Wait> =
            receives.filter(|it| is_shown(it.pattern.context)).map(|it| self.of_request(it)).collect();
        let parts = [(sends.len(), "message", "nobody receives"), (receives.len(), "receive", "nothing matches")];
        let parts = parts
            .iter()
            .filter(|part| part.0 > 0)
            .map(|&(count, noun, fate)| format!("{} that {fate}", counted(count, noun)));
        (format!("every rank ended, leaving {}", parts.collect::<Vec<_>>().join(" and ")), [sends, receives].concat())
    }
}

fn list(program: &dyn Program, ranks: &[Rank]) -> String {
    match ranks {
        [] => "its other members".to_owned(),
        [rank] => program.peer(*rank),
        _ => {
            let named: Vec<String> = ranks.iter().take(NAMED).map(Rank::to_string).collect();
            format!("ranks {}{}", named.join(", "), if ranks.len() > NAMED { " and more" } else { "" })
        }
    }
}
