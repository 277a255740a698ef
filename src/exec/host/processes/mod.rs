//! The ranks of a program as processes.
//!
//! A rank posts calls until it needs a result. The core takes them one by one, and the rank is woken only when all are
//! over. So as a rule one process runs at a time, and all share the simulator's core, where a switch is cheapest.

mod cores;
mod ending;
mod exchange;
mod one_sided;

use std::collections::VecDeque;
use std::sync::Arc;

use super::launch::Launch;
use super::loops::Loops;
use super::sites::{self, Known};
use super::trace::Recorder;
use super::traffic::{GARBLED, Traffic};
use super::wire::{self, Record};
use super::{Settings, post};
use crate::base::error::{Error, Result};
use crate::base::ids::{OpId, Rank};
use crate::base::units::NS_PER_SECOND;
use crate::live::{Code, Resumed, Site};
use crate::program::{Call, CallSite, Epilogue, Reply, Work};

/// Why a rank cannot go on.
enum Halt {
    /// The program has a fault, which this explains.
    Fault(String),
    Error(Error),
    /// The real time is up, and the simulator was waiting for this rank.
    Deadline(Rank),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<&str> for Halt {
    fn from(fault: &str) -> Self {
        Self::Fault(fault.to_owned())
    }
}

type Going<T = ()> = Result<T, Halt>;

/// What a record leaves to be done, in order.
enum Step {
    /// A call of the core's own, such as a computation.
    Core(Call),
    Posted(wire::Call),
    /// The target is to apply a one-sided operation.
    Serve(wire::Access),
}

#[derive(Default)]
struct RankProcess {
    /// That of the process which has called `MPI_Init`.
    pid: Option<u32>,
    reader: post::Reader,
    records: VecDeque<Record>,
    /// The blocking sends among `records`.
    blocking_sends: usize,
    /// Its call in progress is a blocking send that it has run past.
    has_passed_call: bool,
    steps: VecDeque<(Step, Site)>,
    /// By the rank's own numbers for them.
    sites: Vec<Site>,
    last_site: Option<Site>,
    loops: Loops,
    /// Its clock when it called `MPI_Finalize`, in nanoseconds.
    finalized_at: f64,
    /// What the last one-sided operation that it served came to.
    served: Option<Record>,
    computing: cores::Computing,
}

pub(super) struct Processes<'e> {
    settings: Arc<Settings<'e>>,
    cores: cores::Cores,
    launch: Option<Launch>,
    /// Whether the program gets its own copy of the working folder.
    is_private: bool,
    known: Vec<Arc<Known>>,
    surroundings: u32,
    has_polled: bool,

    // Of the current run.
    ranks: Vec<RankProcess>,
    traffic: Traffic,
    recorder: Option<Recorder>,
    /// What has ended the run, and in which rank.
    halt: Option<(Rank, Halt)>,
    /// The first fault that has not ended it.
    flaw: Option<(Rank, String)>,
    /// That fault is an exit without `MPI_Finalize`.
    has_deserter: bool,
    notes: Vec<String>,
    /// Room for the words of an answer.
    words: Vec<u64>,
}

/// Notes that differ from rank to rank are kept up to this number.
const MOST_NOTES: usize = 20;

impl<'e> Processes<'e> {
    /// `copy` counts those of one program that run at once.
    pub(super) fn new(settings: Arc<Settings<'e>>, copy: usize) -> Self {
        let (launch, known, surroundings, has_polled, ranks, recorder, halt, flaw, has_deserter, notes, words) =
            Default::default();
        let (cores, traffic) = (cores::Cores::new(copy), Traffic::new(0, false, None));
        let is_private = settings.program.apart.as_ref().map_or(copy > 0, |apart| apart.has_own_folder);
        Self {
            settings,
            cores,
            launch,
            is_private,
            known,
            surroundings,
            has_polled,
            ranks,
            traffic,
            recorder,
            halt,
            flaw,
            has_deserter,
            notes,
            words,
        }
    }

    /// Tries to give the program its own copy of the working folder, and says whether this computer allows that.
    pub(super) fn is_private(&mut self) -> bool {
        self.launch = Launch::new(&self.settings, true).ok();
        self.is_private = self.launch.is_some();
        self.is_private
    }

    pub(super) fn has_polled(&self) -> bool {
        self.has_polled
    }

    /// Whether the last run has a fault that the core does not know of.
    pub(super) fn has_failed(&self) -> bool {
        self.flaw.is_some()
    }

    /// By rank, the part of the last run's computation that did more than turn a loop of polls.
    pub(super) fn useful_parts(&self) -> impl Iterator<Item = f64> {
        self.ranks.iter().map(|process| process.loops.useful_part())
    }

    pub(super) fn take_trace(&mut self) -> Option<Recorder> {
        self.recorder.take()
    }

    fn launch(&mut self) -> &mut Launch {
        self.launch.as_mut().expect("a run has started")
    }

    fn note(&mut self, note: String) {
        if self.notes.len() < MOST_NOTES && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    fn site_of(&self, rank: Rank, number: u32) -> Going<Site> {
        Ok(*self.ranks[rank.index()].sites.get(number as usize).ok_or(GARBLED)?)
    }

    /// Such as `MPI_Send at app.c:12`.
    fn cite(&self, site: Site) -> String {
        let CallSite { name, place } = self.site(site);
        format!("{name} at {}", place.with_caller())
    }

    /// What a rank says of one of its calls, with the sites that it cites put in words.
    fn explain(&self, rank: Rank, site: u32, text: &str) -> Going<String> {
        let CallSite { name, place } = self.site(self.site_of(rank, site)?);
        let mut words = format!("{place}: {name}: ");
        for (position, part) in text.split('\0').enumerate() {
            words += &if position % 2 == 0 {
                part.to_owned()
            } else {
                self.cite(self.site_of(rank, part.parse().or(Err(GARBLED))?)?)
            };
        }
        Ok(words)
    }

    /// A rank's next call, or `None` at `MPI_Finalize`. Its clock reads `now` nanoseconds.
    fn advance(&mut self, op: OpId, now: f64) -> Going<Option<(Call, Site)>> {
        let rank = op.owner();
        loop {
            let Some((step, site)) = self.ranks[rank.index()].steps.pop_front() else {
                match self.next_record(rank, now)? {
                    Some(record) => self.take_record(rank, record)?,
                    None if self.ranks[rank.index()].steps.is_empty() => return self.end_of(rank).map(|()| None),
                    None => {}
                }
                continue;
            };
            let call = match step {
                Step::Core(call) => call,
                Step::Serve(access) => {
                    self.serve(rank, access, site)?;
                    continue;
                }
                Step::Posted(wire::Call::Finalize) => {
                    self.ranks[rank.index()].finalized_at = now;
                    self.recorder.iter_mut().for_each(|recorder| recorder.finalize(rank, site));
                    return Ok(None);
                }
                Step::Posted(wire::Call::Pcontrol { level }) => {
                    self.recorder.iter_mut().for_each(|recorder| recorder.pcontrol(op, site, level.cast_signed()));
                    Call::Nothing
                }
                Step::Posted(call) => {
                    self.has_polled |= matches!(
                        call,
                        wire::Call::Wait { blocking: false, .. } | wire::Call::Probe { blocking: false, .. }
                    );
                    let call = self.traffic.translate(op, call)?;
                    self.repeat_for_shadow(rank, &call, site);
                    call
                }
            };
            self.ranks[rank.index()].loops.call(op, site, &call, now);
            self.recorder.iter_mut().for_each(|recorder| recorder.call(op, site, &call));
            return Ok(Some((call, site)));
        }
    }

    fn take_record(&mut self, rank: Rank, record: Record) -> Going {
        match record {
            Record::Call { site, work, spun, call } => {
                let (site, process) = (self.site_of(rank, site)?, &mut self.ranks[rank.index()]);
                process.last_site = Some(site);
                process.loops.turn(spun);
                process.charge(work, site);
                match call {
                    wire::Call::Access { access, slot } => self.plan_access(rank, access, slot, site)?,
                    call => process.steps.push_back((Step::Posted(call), site)),
                }
            }
            Record::Touched { site, window, spans, is_store, writes } => {
                self.touch(rank, site, window, spans, is_store, writes)?
            }
            Record::Note { site, text } => {
                let note = self.explain(rank, site, &text)?;
                self.note(note);
            }
            Record::Flaw { site, text } => {
                let flaw = format!("rank {rank} failed: {}", self.explain(rank, site, &text)?);
                self.flaw.get_or_insert((rank, flaw));
            }
            Record::Fault { site, text } => return Err(Halt::Fault(self.explain(rank, site, &text)?)),
            Record::Unsupported { site, what } => {
                let call = self.cite(self.site_of(rank, site)?);
                let error = Error::new(format!("rank {rank} calls {call}, and mpisim's MPI lacks {what}"));
                return Err(error
                    .help("avoid the call, or record the program under its real MPI with `mpisim record`")
                    .into());
            }
            Record::Init { .. } | Record::Site { .. } | Record::Combined { .. } | Record::Served { .. } => {}
        }
        Ok(())
    }
}

impl RankProcess {
    /// The rank has computed for so many nanoseconds before the call at `site`.
    fn charge(&mut self, ns: u64, site: Site) {
        let uncharged = self.computing.settle(ns);
        if uncharged > 0 {
            self.steps
                .push_back((Step::Core(Call::Work(Work::Time(uncharged as f64))), sites::computation_before(site)));
        }
    }
}

impl Code for Processes<'_> {
    const POLL_LIMIT: &'static str = "--max-polls";
    const DETERMINISM: &'static str =
        "seed its random numbers, and let no rank act on the clock, its process number or a file that another writes";
    // Each late success about doubles the executions, and one of a program costs a thousand times one of a trace.
    const LATE_SUCCESSES: u32 = 1;

    fn start(&mut self) -> Result<()> {
        self.begin_run()
    }

    fn hear(&mut self, op: OpId, reply: &Reply<'_>) {
        let fold = self.ranks[op.owner().index()].loops.hear(op, reply);
        if let Some(recorder) = &mut self.recorder {
            fold.into_iter().for_each(|fold| recorder.fold(op.owner(), fold));
            recorder.hear(op, reply);
        }
        self.traffic.hear(op, reply);
    }

    fn foretell(&mut self, rank: Rank, sure_misses: u32) {
        self.traffic.foretell(rank, sure_misses);
    }

    fn resume(&mut self, op: OpId, now: f64) -> Resumed {
        let next = match self.halt {
            Some(_) => Err(String::new()),
            None => {
                self.advance(op, now * NS_PER_SECOND).map_err(|halt| match &self.halt.insert((op.owner(), halt)).1 {
                    Halt::Fault(fault) => fault.clone(),
                    _ => String::new(),
                })
            }
        };
        // Without measured computation, the clock of an exploration follows from the rank's own sleeps.
        Resumed { next, knowledge: self.traffic.digest(op.owner()), has_read_clock: false }
    }

    fn site(&self, site: Site) -> CallSite<'_> {
        self.settings.sites.name(site, &self.known)
    }

    fn callers(&self, site: Site) -> Vec<String> {
        self.settings.sites.stack(site).map_or(Vec::new(), |stack| stack.callers())
    }

    fn finish(&mut self, has_ended: bool) -> Result<Epilogue> {
        self.end_run(has_ended)
    }

    fn vary_surroundings(&mut self, variant: u32) {
        self.surroundings = variant;
    }
}
