//! One-sided operations and their epochs.
//!
//! Each is a message to a script on the target, which replies. The receive of that reply is the
//! operation's request, so the matcher orders it, the models time it, and it completes only once.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::locks::{Locks, request_names};
use super::records::{Fate, Parcel};
use super::script::Job;
use super::sequence::FIRST;
use super::{Core, Lock, Policy, RequestId, Role, SendCall, Stage, Step, Stop, Task};
use crate::base::ids::{BLOCKING, NULL_RANK, OpId, Rank, Tag, WindowId};
use crate::collectives::Move;
use crate::matching::{Context, Envelope, Traffic};
use crate::trace::{AccessKind, EpochKind, Mode, Op, Span, UNLIMITED};

/// Accumulates share a tag, so those of one origin keep their order. Other requests overtake freely.
const ACCUMULATE: Tag = 0;
const POSTED: Tag = 1;
const COMPLETED: Tag = 2;

/// The actions that a script has left.
pub(super) struct Errand(VecDeque<Action>);

#[derive(Clone, Copy)]
enum Action {
    Move(Move, Tag),
    /// Waits for all moves so far.
    Settle,
    Acquire(Lock),
    Release(Lock),
}

#[derive(Default)]
pub(super) struct Windows {
    origins: BTreeMap<(Rank, WindowId), Origin>,
    pub(super) locks: Locks,
}

/// One rank's epochs on one window. Each open one has the call that opened it.
#[derive(Default)]
struct Origin {
    fences: u32,
    locked: BTreeMap<Rank, OpId>,
    locked_all: Option<OpId>,
    access: Option<(OpId, BTreeSet<Rank>)>,
    exposure: Option<(OpId, BTreeSet<Rank>)>,
    /// By target, the operations that nothing has synchronised yet.
    unflushed: BTreeMap<Rank, Vec<(OpId, RequestId)>>,
    exchanges: u32,
}

impl Origin {
    fn is_locked(&self, target: Rank) -> bool {
        self.locked_all.is_some() || self.locked.contains_key(&target)
    }

    fn may_access(&self, target: Rank) -> bool {
        self.fences > 0
            || self.is_locked(target)
            || self.access.as_ref().is_some_and(|(_, group)| group.contains(&target))
    }

    /// The tag of a new request; its reply has the next.
    fn new_tag(&mut self) -> Tag {
        self.exchanges = self.exchanges % (1 << 30) + 1;
        2 + 2 * self.exchanges
    }

    /// What is wrong with making this call now.
    fn objection(&self, kind: EpochKind, targets: &[Rank]) -> Option<&'static str> {
        let passive = self.locked_all.is_some() || !self.locked.is_empty();
        let (wrong, why) = match kind {
            EpochKind::Fence => (passive || self.access.is_some(), "comes within another epoch on its window"),
            EpochKind::Lock { .. } => {
                (targets.iter().any(|&it| self.is_locked(it)), "locks a target that is locked already")
            }
            EpochKind::LockAll => (passive, "locks a target that is locked already"),
            EpochKind::Unlock => (!targets.iter().all(|it| self.locked.contains_key(it)), "has no `lock` to end"),
            EpochKind::UnlockAll => (self.locked_all.is_none(), "has no `lock_all` to end"),
            EpochKind::Flush => (!targets.iter().all(|&it| self.is_locked(it)), "names a target that is not locked"),
            EpochKind::FlushAll => (!passive, "comes while no target is locked"),
            EpochKind::Post => (self.exposure.is_some(), "comes before the last `win_post` was waited for"),
            EpochKind::Start => (passive || self.access.is_some(), "comes within another epoch on its window"),
            EpochKind::Complete => (self.access.is_none(), "has no `win_start` to end"),
            EpochKind::Wait => (self.exposure.is_none(), "has no `win_post` to end"),
        };
        wrong.then_some(why)
    }
}

impl Windows {
    /// The fault of a rank that ends within an epoch.
    #[inline(always)]
    pub(super) fn left_open(&self, rank: Rank) -> Option<Stop> {
        if self.origins.is_empty() { None } else { self.first_left_open(rank) }
    }

    fn first_left_open(&self, rank: Rank) -> Option<Stop> {
        self.origins.range((rank, 0)..=(rank, WindowId::MAX)).find_map(|(_, origin)| {
            let groups = [&origin.access, &origin.exposure].into_iter().flatten().map(|(op, _)| *op);
            let opened = origin.locked.values().copied().chain(origin.locked_all).chain(groups).min();
            let unflushed = origin.unflushed.values().flatten().map(|(op, _)| *op).min();
            let unclosed = opened.map(|op| Stop::Epoch { op, why: "opens an epoch that is never closed" });
            unclosed.or(unflushed.map(|op| Stop::Epoch { op, why: "is outside an epoch: no `fence` follows it" }))
        })
    }

    /// Ends the epochs of a rank that restarts. Fences count calls, so they go on.
    pub(super) fn forget(&mut self, rank: Rank) {
        for (_, origin) in self.origins.range_mut((rank, 0)..=(rank, WindowId::MAX)) {
            *origin = Origin { fences: origin.fences, exchanges: origin.exchanges, ..Origin::default() };
        }
    }

    fn origin(&mut self, rank: Rank, window: WindowId) -> &mut Origin {
        self.origins.entry((rank, window)).or_default()
    }
}

fn send(to: Rank, tag: Tag, bytes: u64) -> Action {
    Action::Move(Move::Send { to, bytes }, tag)
}

fn recv(from: Rank, tag: Tag) -> Action {
    Action::Move(Move::Recv { from }, tag)
}

fn errand(actions: impl IntoIterator<Item = Action>) -> Job {
    Job::Errand(Errand(actions.into_iter().collect()))
}

impl<P: Policy> Core<'_, P> {
    /// A put, get or accumulate: first the receive of its reply, then its request.
    #[inline(never)]
    pub(super) fn access(&mut self, task: Task, name: OpId, op: Op, phase: u32) -> Option<Step> {
        let Op::Access { kind, window, target, slot, bytes } = op else {
            unreachable!("the caller has matched a one-sided operation");
        };
        if target == NULL_RANK {
            self.open_null(task, name, slot);
            return None;
        }
        let context = Context::of(Traffic::OneSided(window));
        let origin = self.windows.origin(task.rank, window);
        if phase == 0 {
            if !origin.may_access(target) {
                return Some(self.halt(Stop::Epoch { op: name, why: "is outside an epoch that covers its target" }));
            }
            let pattern = Envelope { context, source: target, tag: origin.new_tag() + 1 };
            let reply = self.prepare_recv(task, name, Role::Recv, slot, pattern, UNLIMITED);
            if slot == BLOCKING {
                self.detach(reply);
            }
            self.windows.origin(task.rank, window).unflushed.entry(target).or_default().push((name, reply));
            self.advance(task.rank, FIRST + 1);
            return Some(Step::Recv(reply));
        }
        let own_tag = 2 + 2 * origin.exchanges;
        let (tag, out, back) = match kind {
            AccessKind::Put => (own_tag, bytes, 0),
            AccessKind::Get => (own_tag, 0, bytes),
            AccessKind::Accumulate => (ACCUMULATE, bytes, 0),
            AccessKind::GetAccumulate | AccessKind::FetchAndOp => (ACCUMULATE, bytes, bytes),
            AccessKind::CompareAndSwap => (ACCUMULATE, 2 * bytes, bytes),
        };
        let serve = errand([recv(task.rank, tag), Action::Settle, send(task.rank, own_tag + 1, back)]);
        self.spawn(target, name.with_part(1), context, None, serve);
        let parcel = Parcel { to: target, context, tag, bytes: out, mode: Mode::Buffered, call: SendCall::Nonblocking };
        Some(Step::Send(self.prepare_send(task, name.with_part(1), BLOCKING, parcel).1))
    }

    /// Lets an awaited request carry on unwatched.
    fn detach(&mut self, id: RequestId) {
        self.requests[id].fate = Fate::Abandoned;
        self.waiter(self.requests[id].owner).pending -= 1;
    }

    /// A call that opens, flushes or closes an epoch.
    #[inline(never)]
    pub(super) fn synchronise(
        &mut self,
        task: Task,
        name: OpId,
        kind: EpochKind,
        window: WindowId,
        targets: Span,
        phase: u32,
    ) -> Option<Step> {
        let listed = &self.trace().block(task.rank).lists[targets.range()];
        let targets: Vec<Rank> = listed.iter().copied().filter(|&target| target != NULL_RANK).collect();
        if phase == 0
            && let Some(why) = self.windows.origin(task.rank, window).objection(kind, &targets)
        {
            return Some(self.halt(Stop::Epoch { op: name, why }));
        }
        let flushed = match kind {
            EpochKind::Unlock | EpochKind::Flush => targets.iter().all(|&it| self.flush(task.rank, window, it..=it)),
            EpochKind::Fence | EpochKind::UnlockAll | EpochKind::FlushAll | EpochKind::Complete => {
                self.flush(task.rank, window, 0..=Rank::MAX)
            }
            _ => true,
        };
        if !flushed {
            self.advance(task.rank, FIRST + 1);
            return Some(self.listen(task.rank));
        }
        let actions = self.change_epoch(task, name, kind, window, targets);
        if !actions.is_empty() {
            let request = self.open(task, name, Role::Script { may_return: false }, BLOCKING);
            self.spawn(task.rank, name, Context::of(Traffic::OneSided(window)), Some(request), errand(actions));
        }
        None
    }

    /// Forgets the complete operations on these targets, and says whether that was all of them.
    fn flush(&mut self, rank: Rank, window: WindowId, targets: std::ops::RangeInclusive<Rank>) -> bool {
        let unflushed = &mut self.windows.origin(rank, window).unflushed;
        while let Some((&target, open)) = unflushed.range_mut(targets.clone()).next() {
            while let Some(&(_, id)) = open.last() {
                if self.requests.get(id).is_some_and(|request| request.stage != Stage::Complete) {
                    return false;
                }
                open.pop();
            }
            unflushed.remove(&target);
        }
        true
    }

    /// Records what the call opens or closes, and gives the messages that it must exchange.
    fn change_epoch(
        &mut self,
        task: Task,
        name: OpId,
        kind: EpochKind,
        window: WindowId,
        targets: Vec<Rank>,
    ) -> Vec<Action> {
        let comm = self.trace().windows[window as usize].comm;
        let origin = self.windows.origin(task.rank, window);
        let group = |epoch: Option<(OpId, BTreeSet<Rank>)>| epoch.into_iter().flat_map(|(_, group)| group);
        match kind {
            EpochKind::Flush | EpochKind::FlushAll => Vec::new(),
            EpochKind::Fence => {
                origin.fences += 1;
                let instance = origin.fences;
                self.start_barrier(task, name, comm, Traffic::Fence(window), instance);
                Vec::new()
            }
            EpochKind::Lock { exclusive } => {
                origin.locked.extend(targets.iter().map(|&target| (target, name)));
                self.ask_locks(name, window, &targets, exclusive, Action::Acquire)
            }
            EpochKind::Unlock => {
                origin.locked.retain(|target, _| !targets.contains(target));
                self.ask_locks(name, window, &targets, false, Action::Release)
            }
            EpochKind::LockAll | EpochKind::UnlockAll => {
                let opens = kind == EpochKind::LockAll;
                origin.locked_all = opens.then_some(name);
                // A shared lock that nothing can exclude needs no message, as in real libraries.
                let contested = self.windows.locks.contested(self.program.trace(), window);
                self.ask_locks(name, window, &contested, false, if opens { Action::Acquire } else { Action::Release })
            }
            EpochKind::Post => {
                let (_, group) = origin.exposure.insert((name, targets.into_iter().collect()));
                group.iter().map(|&peer| send(peer, POSTED, 0)).collect()
            }
            EpochKind::Start => {
                let (_, group) = origin.access.insert((name, targets.into_iter().collect()));
                group.iter().map(|&peer| recv(peer, POSTED)).collect()
            }
            EpochKind::Complete => group(origin.access.take()).map(|peer| send(peer, COMPLETED, 0)).collect(),
            EpochKind::Wait => group(origin.exposure.take()).map(|peer| recv(peer, COMPLETED)).collect(),
        }
    }

    /// Has each target acquire or release a lock and reply, one after another so that two
    /// `lock_all`s take their locks in the same order. Gives the origin's share of that.
    fn ask_locks(
        &mut self,
        name: OpId,
        window: WindowId,
        targets: &[Rank],
        exclusive: bool,
        action: fn(Lock) -> Action,
    ) -> Vec<Action> {
        let mut own = Vec::new();
        for (request, &target) in request_names(name, targets.len()).zip(targets) {
            let tag = self.windows.origin(name.rank, window).new_tag();
            let lock = Lock { name: request, window, target, exclusive };
            let serve =
                [recv(name.rank, tag), Action::Settle, action(lock), Action::Settle, send(name.rank, tag + 1, 0)];
            self.spawn(target, lock.name, Context::of(Traffic::OneSided(window)), None, errand(serve));
            own.extend([recv(target, tag + 1), send(target, tag, 0), Action::Settle]);
        }
        own
    }

    /// The errand's next step, or `None` when it is done.
    pub(super) fn step_errand(&mut self, task: Task, index: u32) -> Option<Step> {
        loop {
            let next = self.actions(index).front().copied();
            let blocked = match next {
                None => return self.settle(task),
                Some(Action::Settle) => self.settle(task),
                Some(Action::Acquire(lock)) if !self.begin(task, lock.name) => Some(Step::Idle),
                _ => None,
            };
            if blocked.is_some() {
                return blocked;
            }
            match self.actions(index).pop_front()? {
                Action::Move(way, tag) => return Some(self.script_move(task, index, way, tag, Mode::Buffered).1),
                Action::Acquire(lock) => self.acquire(task, lock),
                Action::Release(lock) => self.release(lock),
                Action::Settle => {}
            }
        }
    }

    fn actions(&mut self, index: u32) -> &mut VecDeque<Action> {
        match &mut self.scripts[index].job {
            Job::Errand(Errand(actions)) => actions,
            _ => unreachable!("the caller has matched an errand"),
        }
    }
}
