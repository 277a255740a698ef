//! The ranks of a run as futures, each of which is polled until it asks for a call.

use std::cell::RefCell;
use std::path::Path;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Waker};

use rustc_hash::FxHashMap;

use super::contributions::Contributions;
use super::message::{Delivery, Line, Payload};
use super::state::{Asked, RankState};
use super::unwind::{catch, placed};
use super::{Mpi, World};
use crate::base::error::Result;
use crate::base::ids::{OpId, Rank};
use crate::live::{Code, Resumed, Site};
use crate::program::{Call, CallSite, Place, Reply};

/// All ranks together may make this many times the calls that one may.
const CALLS_OF_ALL: u64 = 20;

pub(super) type RankFuture<'w> = Pin<Box<dyn Future<Output = ()> + 'w>>;

struct Actor<'w> {
    future: RankFuture<'w>,
    state: Rc<RefCell<RankState>>,
    /// Where it made its last call.
    last_line: Option<Line>,
}

pub(super) struct Actors<'w> {
    world: &'w World<'w>,
    actors: Vec<Actor<'w>>,
    /// By send, until it is received.
    payloads: FxHashMap<OpId, Payload>,
    contributions: Rc<RefCell<Contributions>>,
    calls: u64,
    /// Each site's call and line, and the way back.
    sites: Vec<(&'static str, Line)>,
    numbers: FxHashMap<(&'static str, Line), Site>,
}

impl<'w> Actors<'w> {
    pub(super) fn new(world: &'w World<'w>) -> Self {
        let (actors, payloads, contributions, calls, sites, numbers) = Default::default();
        Self { world, actors, payloads, contributions, calls, sites, numbers }
    }

    /// Drops what the last run left. That runs the user's destructors, which may panic in a rank that was stopped
    /// halfway through no fault of its own.
    fn drop_run(&mut self) {
        self.actors.drain(..).for_each(|actor| drop(catch(|| drop(actor))));
        self.payloads.drain().for_each(|payload| drop(catch(|| drop(payload))));
        self.contributions.borrow_mut().end_run().for_each(|values| drop(catch(|| drop(values))));
    }

    fn poll(&mut self, op: OpId) -> Result<Option<(Call, Site)>, String> {
        let Actor { future, state, last_line } = &mut self.actors[op.owner().index()];
        let has_ended = catch(|| future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready())?;
        let mut state = state.borrow_mut();
        let Asked { call, name, line, payload } = match (state.asked.take(), *last_line) {
            (Some(asked), _) if has_ended => {
                return Err(placed(asked.line, "the rank ended while this call was in progress"));
            }
            (Some(asked), _) => asked,
            (None, _) if has_ended => return Ok(None),
            (None, last) => {
                let last = last.map(|line| {
                    format!("after {} ({}:{})", OpId::new(op.rank, op.index - 1), line.file(), line.line())
                });
                let when = last.unwrap_or("before its first call".to_owned());
                return Err(format!("{when}, it awaits a future that is no call of its `Mpi`; nothing can wake it"));
            }
        };
        self.payloads.extend(payload.map(|payload| (op, payload.known_from(state.knowledge))));
        *last_line = Some(line);
        drop(state);
        self.count(op, line)?;
        let site = *self.numbers.entry((name, line)).or_insert_with(|| {
            self.sites.push((name, line));
            Site::new(self.sites.len() as u32 - 1)
        });
        Ok(Some((call, site)))
    }

    fn count(&mut self, op: OpId, line: Line) -> Result<(), String> {
        self.calls += 1;
        let most = u64::from(self.world.max_operations);
        let who = if u64::from(op.index) >= most {
            format!("it has made {most} calls")
        } else if self.calls > most * CALLS_OF_ALL {
            format!("the ranks together have made {} calls", most * CALLS_OF_ALL)
        } else {
            return Ok(());
        };
        Err(placed(line, format_args!("{who} without ending. If the program does end, raise `World::max_operations`")))
    }
}

impl Code for Actors<'_> {
    const POLL_LIMIT: &'static str = "`World::max_polls`";
    const DETERMINISM: &'static str =
        "keep state inside the rank's closure, and use no real clock, unseeded randomness or `HashMap` order";

    fn start(&mut self) -> Result<()> {
        self.drop_run();
        self.calls = 0;
        let world = self.world;
        self.actors.extend(Rank::all(world.ranks).map(|rank| {
            let state = Rc::<RefCell<RankState>>::default();
            let mpi = Mpi::world(rank, world.ranks, Rc::clone(&state), Rc::clone(&self.contributions));
            Actor { future: world.program.start(mpi), state, last_line: None }
        }));
        Ok(())
    }

    fn hear(&mut self, op: OpId, reply: &Reply<'_>) {
        let mut state = self.actors[op.owner().index()].state.borrow_mut();
        (state.probed, state.cancelled) = (reply.found, reply.cancelled);
        for ended in reply.ended {
            let index = ended.request.index;
            state.ended.extend((index + 1 != op.index).then_some(index));
            if let Some(received) = ended.received {
                let payload = self.payloads.remove(&received.send).expect("a send is received once");
                state.deliveries.insert(index, Delivery { received, payload });
            }
        }
    }

    fn resume(&mut self, op: OpId, now: f64) -> Resumed {
        let state = Rc::clone(&self.actors[op.owner().index()].state);
        state.borrow_mut().wake(op.index, now);
        let next = self.poll(op);
        let state = state.borrow();
        Resumed { next, knowledge: state.knowledge, has_read_clock: state.has_read_clock }
    }

    fn site(&self, site: Site) -> CallSite<'_> {
        let (name, line) = self.sites[site.index()];
        CallSite { name, place: Place { file: Path::new(line.file()), line: line.line(), caller: None } }
    }
}

impl Drop for Actors<'_> {
    fn drop(&mut self) {
        self.drop_run();
    }
}
