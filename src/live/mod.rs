//! Ranks that decide as they run, such as Rust actors, as a program.
//!
//! Each kind of rank implements [`Code`]. [`Live`] adds what all kinds need: it tells a loop of polls from progress,
//! notices ranks that do not repeat themselves, and gives each rank its clock.

mod determinism;
mod polling;
mod runs;

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::base::error::{Error, Result};
use crate::base::ids::{CommId, OpId, Rank, Slot, id};
use crate::base::units::NS_PER_SECOND;
use crate::explore::LongLoops;
use crate::policy::Script;
use crate::program::{Call, CallSite, Epilogue, Layout, Next, PollingLoop, Program, Reply, Work};
use crate::protocol::words;
use determinism::Precedents;
pub(crate) use determinism::Signature;
#[cfg(has_mpi)]
pub(crate) use polling::is_poll;
use polling::{Polling, Treatment};

id! {
    /// A place in the ranks' code that makes a call. It has the same number in every run.
    Site(u32)
}

/// The code of all ranks.
pub(crate) trait Code {
    /// What to change if a rank that is taken to be waiting would have stopped polling by itself.
    const POLL_LIMIT: &'static str;
    /// How to make the code deterministic.
    const DETERMINISM: &'static str;
    /// How many polls of one rank may succeed after they have failed, in an explored run. Each is also tried as
    /// succeeding at once, so a bound loses no order of events. It loses only runs in which loops take more turns.
    const LATE_SUCCESSES: u32 = u32::MAX;

    /// Forgets any earlier run, and puts every rank at its beginning.
    fn start(&mut self) -> Result<()>;

    /// Takes in the result of the call before `op`, without running the rank.
    fn hear(&mut self, op: OpId, reply: &Reply<'_>);

    /// The call whose result it has just heard is a poll, and is going to fail so many more times if the rank does
    /// nothing but poll in vain.
    fn foretell(&mut self, _rank: Rank, _sure_misses: u32) {}

    /// Runs a rank until it makes the call `op`. Its clock reads `now` seconds.
    fn resume(&mut self, op: OpId, now: f64) -> Resumed;

    fn site(&self, site: Site) -> CallSite<'_>;

    /// As [`Program::callers`].
    fn callers(&self, _site: Site) -> Vec<String> {
        Vec::new()
    }

    /// As [`Program::finish`].
    fn finish(&mut self, _has_ended: bool) -> Result<Epilogue> {
        Ok(Epilogue::default())
    }

    /// Changes, in the runs that follow, what the ranks can learn outside MPI and should not depend on, such as the date.
    fn vary_surroundings(&mut self, _variant: u32) {}
}

/// How far a rank has run.
pub(crate) struct Resumed {
    /// Its call, or `None` at its end. The error says why it has failed.
    pub(crate) next: Result<Option<(Call, Site)>, String>,
    /// A hash of all that it has been told so far, the clock and its messages' contents included.
    pub(crate) knowledge: u64,
    pub(crate) has_read_clock: bool,
}

/// Who makes a run's choices.
enum Director {
    Clock,
    /// With the long loops that earlier searches have shown. They cannot change within a search.
    Explorer(LongLoops),
    Witness(Arc<Script>),
}

#[derive(Default)]
struct LiveRank {
    /// Where each of its calls was made.
    sites: Vec<Site>,
    /// In an exploration, those of its calls that send or receive.
    transfers: Vec<u32>,
    /// Its last call was a matched probe, which receives if it succeeds.
    is_claiming: bool,
    polling: Polling,
    /// Its call in progress is a computation or a sleep, outside a loop of polls.
    is_at_work: bool,
    /// The poll that it would make next, while it is taken to be waiting.
    set_aside: Option<(Call, Site)>,
    /// Its clock in seconds, as it was when its last call began.
    now: f64,
    /// The nanoseconds that it has asked to compute: its clock, where messages take no time.
    computed: f64,
}

pub(crate) struct Live<C> {
    code: C,
    layout: Arc<Layout>,
    /// A rank is taken to be waiting for good once this many of its polls in a row have failed.
    max_polls: u32,
    director: Director,

    // Of the current run.
    ranks: Vec<LiveRank>,
    /// How many of them are at work.
    at_work: u32,
    /// What the ranks' clocks have read, by the call that came next.
    readings: BTreeMap<OpId, f64>,
    makers: FxHashMap<CommId, Site>,
    /// The first failure, after which no rank runs.
    failure: Option<Box<str>>,
    /// A rank is past [`Code::LATE_SUCCESSES`], so no rank runs.
    is_out_of_bounds: bool,

    // Of all runs.
    precedents: Precedents,
    /// The first sign that the code is not deterministic.
    inconsistency: Option<Error>,
    long_loops: LongLoops,
}

impl<C: Code> Live<C> {
    pub(crate) fn new(code: C, ranks: u32, max_polls: u32) -> Self {
        let (readings, makers, failure, precedents, inconsistency, long_loops) = Default::default();
        let (layout, director) = (Arc::new(Layout::of_live_ranks(ranks)), Director::Clock);
        Self {
            code,
            layout,
            max_polls,
            director,
            ranks: Vec::new(),
            at_work: 0,
            readings,
            makers,
            failure,
            is_out_of_bounds: false,
            precedents,
            inconsistency,
            long_loops,
        }
    }

    #[cfg(has_mpi)]
    pub(crate) fn code(&mut self) -> &mut C {
        &mut self.code
    }

    /// Runs a rank's code, and checks that it does what it did before with the same knowledge.
    fn resume(&mut self, op: OpId, now: f64) -> Result<Option<(Call, Site)>, String> {
        let Resumed { next, knowledge, has_read_clock } = self.code.resume(op, now);
        self.readings.extend(has_read_clock.then_some((op, now)));
        let next = next?;
        let step = next.as_ref().map(|(call, site)| Signature::of(call, *site));
        match self.precedents.check(op, knowledge, step, &self.code) {
            Ok(()) => Ok(next),
            Err(error) => Err(self.inconsistency.get_or_insert(error).message().to_owned()),
        }
    }

    fn advance(&mut self, op: OpId, reply: &Reply<'_>) -> Result<Next, String> {
        self.code.hear(op, reply);
        let rank = &mut self.ranks[op.owner().index()];
        if let Some(poll) = rank.polling.hear(reply, rank.now)
            && let Director::Explorer(long_loops) = &self.director
        {
            self.code.foretell(op.owner(), rank.polling.sure_misses(poll, long_loops));
            self.is_out_of_bounds |= rank.polling.late_successes() > C::LATE_SUCCESSES;
        }
        if self.is_out_of_bounds {
            return Ok(Next::Polling);
        }
        self.at_work -= u32::from(std::mem::take(&mut rank.is_at_work));
        if self.at_work > 0 && matches!(self.director, Director::Clock) {
            rank.polling.excuse(self.max_polls);
        }
        rank.transfers.extend((std::mem::take(&mut rank.is_claiming) && reply.found.is_some()).then(|| op.index - 1));
        let now = match &self.director {
            Director::Witness(script) => script.clock.get(&op).copied(),
            _ => reply.now.map(|ns| ns / NS_PER_SECOND),
        };
        rank.now = now.unwrap_or(rank.computed / NS_PER_SECOND);
        let (now, set_aside) = (rank.now, rank.set_aside.take());
        let next = if set_aside.is_some() { set_aside } else { self.resume(op, now)? };
        let poll =
            next.as_ref().filter(|(call, _)| polling::is_poll(call)).map(|(call, site)| Signature::of(call, *site));
        let poll = poll.map(|poll| (poll, self.treat(op, poll, now)));
        let rank = &mut self.ranks[op.owner().index()];
        let Some((mut call, site)) = next else {
            rank.polling.move_on(&mut self.long_loops);
            return Ok(Next::End);
        };
        match (poll, &call) {
            (Some((_, Treatment::SetAside)), _) => {
                rank.set_aside = Some((call, site));
                return Ok(Next::Polling);
            }
            (Some((poll, treatment)), _) => call = rank.polling.begin(poll, treatment, call),
            (None, Call::Work(Work::Time(ns) | Work::Sleep(ns))) => rank.computed += ns,
            (None, Call::Nothing) => {}
            (None, _) => rank.polling.move_on(&mut self.long_loops),
        }
        if let Call::MakeComm(comm, _) = call {
            self.makers.entry(comm).or_insert(site);
        }
        if let Director::Explorer(_) = self.director {
            rank.transfers.extend(call.transfers().next().map(|_| op.index));
            rank.is_claiming = matches!(call, Call::Probe(probe) if probe.message != Slot::BLOCKING);
        }
        rank.is_at_work = matches!(call, Call::Work(_)) && !rank.polling.is_in_loop();
        self.at_work += u32::from(rank.is_at_work);
        rank.sites.push(site);
        Ok(Next::Call(call))
    }

    fn treat(&self, op: OpId, poll: Signature, now: f64) -> Treatment {
        let polling = &self.ranks[op.owner().index()].polling;
        match &self.director {
            Director::Clock => polling.timed(poll, now, self.max_polls),
            Director::Explorer(long_loops) => polling.explored(poll, long_loops),
            Director::Witness(script) => match script.decisions.range(op..).next() {
                Some((&next, _)) if next == op => Treatment::Look,
                next => polling.replayed(next.is_some_and(|(next, _)| next.rank == op.rank), self.max_polls),
            },
        }
    }
}

impl<C: Code> Program for Live<C> {
    fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    fn start(&mut self) -> Result<()> {
        self.ranks = (0..self.layout.ranks).map(|_| LiveRank::default()).collect();
        (self.at_work, self.readings, self.makers, self.failure, self.is_out_of_bounds) = Default::default();
        self.code.start()
    }

    fn next(&mut self, op: OpId, reply: &Reply<'_>) -> Next {
        if let Some(failure) = &self.failure {
            return Next::Failed(failure.clone());
        }
        self.advance(op, reply).unwrap_or_else(|failure| Next::Failed(self.failure.insert(failure.into()).clone()))
    }

    fn site(&self, op: OpId) -> Option<CallSite<'_>> {
        Some(self.code.site(*self.ranks.get(op.owner().index())?.sites.get(op.index as usize)?))
    }

    fn callers(&self, op: OpId) -> Vec<String> {
        let site = self.ranks.get(op.owner().index()).and_then(|rank| rank.sites.get(op.index as usize));
        site.map_or(Vec::new(), |&site| self.code.callers(site))
    }

    fn maker_of(&self, comm: CommId) -> Option<CallSite<'_>> {
        self.makers.get(&comm).map(|&site| self.code.site(site))
    }

    fn finish(&mut self, has_ended: bool) -> Result<Epilogue> {
        let epilogue = self.code.finish(has_ended);
        self.unless_inconsistent(epilogue)
    }

    fn ordinal(&self, op: OpId) -> OpId {
        let transfers = &self.ranks[op.owner().index()].transfers;
        OpId { index: transfers.partition_point(|&index| index < op.index) as u32, ..op }
    }

    fn keeps_polling(&mut self, rank: Rank) -> bool {
        self.ranks[rank.index()].polling.persist(self.max_polls)
    }

    fn is_out_of_bounds(&self) -> bool {
        self.is_out_of_bounds
    }

    fn polling_loop(&self, rank: Rank) -> Option<PollingLoop> {
        let (call, site) = self.ranks[rank.index()].set_aside.as_ref()?;
        let CallSite { name, place } = self.code.site(*site);
        let call = match call {
            Call::Probe(probe) => format!("{name} {}", words::pattern(self, probe.pattern())),
            _ => name.to_owned(),
        };
        let remedy = format!("{} polls in a row failed. If the loop does end, raise {}", self.max_polls, C::POLL_LIMIT);
        Some(PollingLoop { call, place: place.to_string(), remedy })
    }
}
