//! The search: one execution after another, until the trail or the budget runs out.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use rustc_hash::FxHashSet;

use super::chooser::Chooser;
use super::execution::{Ending, Execution};
use super::facts::Facts;
use super::trail::Trail;
use super::{Choices, Exploration, Explored, Finding, Race, verdict};
use crate::base::error::Result;
use crate::base::ids::OpId;
use crate::engine::{Fault, Match};
use crate::matching::Rules;
use crate::observe::Monitor;
use crate::policy::Buffering;
use crate::protocol::{Core, Program, Setup, Status};
use crate::timing::Observer;
use crate::trace::Trace;

/// The faults that get an explanation and a witness.
const EXPLAINED: usize = 100;
/// The good outcomes that are kept unless all are asked for.
const SAMPLED: usize = 3;

/// What executions tell those that follow.
#[derive(Default)]
pub(super) struct Lessons {
    /// The sends and receives that some run cancels, whose matches are therefore never forced.
    pub(super) cancelled: FxHashSet<OpId>,
    /// A truncation has been found.
    pub(super) truncates: bool,
    /// A match that is never to be made.
    pub(super) withheld: Option<Match>,
    /// The sends that each receive with a choice was offered.
    pub(super) senders: BTreeMap<OpId, BTreeSet<OpId>>,
}

struct Search<'s, 'p> {
    settings: &'s Exploration,
    program: Program<'p>,
    facts: Facts,
    /// The trace's fingerprint, once a witness has needed it.
    digest: OnceCell<String>,
    trail: Trail,
    lessons: Lessons,
    started: Instant,
    executions: u64,
    operations: u64,
    is_too_wide: bool,
}

/// What one execution came to.
struct Executed {
    ending: Ending,
    finding: Finding,
    /// The sends and receives that it cancelled.
    cancelled: Vec<OpId>,
    /// It is the first to end in a truncation.
    met_truncation: bool,
}

impl<'s, 'p> Search<'s, 'p> {
    fn new(settings: &'s Exploration, program: Program<'p>) -> Self {
        let facts = if program.is_live() { Facts::default() } else { Facts::of(program.trace()) };
        let (trail, lessons) = Default::default();
        Self {
            settings,
            program,
            facts,
            digest: OnceCell::new(),
            trail,
            lessons,
            started: Instant::now(),
            executions: 0,
            operations: 0,
            is_too_wide: false,
        }
    }

    fn is_within_budget(&self) -> bool {
        let Exploration { max_operations, max_executions, max_time, .. } = *self.settings;
        max_operations.is_none_or(|most| self.operations < most)
            && max_executions.is_none_or(|most| self.executions < most)
            && max_time.is_none_or(|time| self.started.elapsed() < time)
    }

    /// Runs the execution that the trail leads to. With `explain`, its finding gets a fault and a witness.
    fn execute(&mut self, explain: bool) -> Result<Executed> {
        let Exploration { buffering, ordering, rules, max_time, .. } = *self.settings;
        let mut monitor = (rules != Rules::MPI).then(Monitor::default);
        let mut choices = explain.then(|| Choices::exploring(buffering));
        let mut observers: Vec<&mut dyn Observer> = monitor.iter_mut().map(|monitor| monitor as _).collect();
        observers.extend(choices.as_mut().map(|choices| choices as &mut dyn Observer));

        self.trail.rewind();
        let setup = Setup { rules, algorithms: None, startup: 0.0, final_barrier: false, polls: 0, observed: true };
        let chooser = Chooser { trail: &mut self.trail, facts: &self.facts, buffering, opened: FxHashSet::default() };
        let core = Core::new(self.program.reborrow(), setup, chooser);
        let knew_truncation = self.lessons.truncates;
        let mut execution = Execution::new(core, rules, &mut self.lessons, &mut observers);
        let started = self.started;
        let ending = execution.run(&|| explain || max_time.is_none_or(|time| started.elapsed() < time))?;

        let Execution { core, mut matches, cancelled, .. } = execution;
        self.operations += core.counts.operations + u64::from(core.trace().ranks());
        let status = core.status();
        let fault = (explain && status != Status::Ok).then(|| Fault::explain(core.trace(), status, &core.leftovers()));
        let cut_short = core.stopped().is_some() || ending != Ending::Outcome;
        drop(core);
        if matches!(status, Status::Truncation | Status::Epoch) && self.lessons.withheld.is_none() {
            matches.clear();
        }
        let trace = self.program.trace();
        let digest = || (!self.program.is_live()).then(|| self.digest.get_or_init(|| trace.digest()).clone());
        let finding = Finding {
            status,
            matches,
            violations: monitor.map(|monitor| monitor.finish(trace, cut_short).0).unwrap_or_default(),
            fault,
            witness: choices.map(|choices| choices.witness(trace, digest(), status, ordering)),
        };
        Ok(Executed { ending, finding, cancelled, met_truncation: status == Status::Truncation && !knew_truncation })
    }

    /// Hands each execution to `consider` until that says to stop. Says whether every one was run.
    fn run(&mut self, mut consider: impl FnMut(&mut Self, Ending, Finding) -> Result<bool>) -> Result<bool> {
        while self.is_within_budget() {
            let Executed { ending, finding, cancelled, met_truncation } = self.execute(false)?;
            self.is_too_wide = ending == Ending::TooWide;
            if self.is_too_wide || ending == Ending::Abandoned {
                break;
            }
            self.executions += 1;
            let goes_on = consider(self, ending, finding)?;
            self.lessons.truncates |= met_truncation;
            let known = self.lessons.cancelled.len();
            self.lessons.cancelled.extend(cancelled);
            // Either lesson changes which steps are forced, so the search starts over.
            if self.lessons.cancelled.len() > known || met_truncation {
                self.trail = Trail::default();
            } else if !self.trail.advance()? {
                return Ok(true);
            }
            if !goes_on {
                break;
            }
        }
        Ok(false)
    }

    /// The finding of the execution that has just been run, with its fault and its witness.
    fn explain(&mut self, mut finding: Finding) -> Result<Finding> {
        let again = self.execute(true)?.finding;
        (finding.fault, finding.witness) = (again.fault, again.witness);
        Ok(finding)
    }
}

impl Exploration {
    /// As `run`, for any program. `progress` is told the number of executions.
    pub(crate) fn search(&self, mut program: Program<'_>, progress: &dyn Fn(u64)) -> Result<Explored> {
        let started = Instant::now();
        let mut explored = self.gather(program.reborrow(), progress)?;
        explored.verdict = verdict::in_words(self, program, &explored, started)?;
        Ok(explored)
    }

    /// The search without its verdict.
    pub(super) fn gather(&self, program: Program<'_>, progress: &dyn Fn(u64)) -> Result<Explored> {
        let mut search = Search::new(self, program);
        let (mut faults, mut good) = (Vec::new(), Vec::new());
        let mut seen = FxHashSet::default();
        let complete = search.run(|search, ending, mut finding| {
            progress(search.executions);
            if ending != Ending::Outcome || !self.all && finding.is_ok() && good.len() == SAMPLED {
                return Ok(true);
            }
            finding.matches.sort_unstable();
            if !seen.insert((finding.status, finding.matches.clone(), finding.violations.is_empty())) {
                return Ok(true);
            }
            finding.matches = Match::sorted(finding.matches);
            match finding.is_ok() {
                true => good.push(finding),
                false if faults.len() < EXPLAINED => faults.push(search.explain(finding)?),
                false => faults.push(finding),
            }
            Ok(self.all || faults.is_empty())
        })?;
        let races = search.lessons.senders.into_iter().filter(|(_, sends)| sends.len() > 1);
        let races = races.map(|(recv, sends)| Race { recv, sends: sends.into_iter().collect() }).collect();
        faults.append(&mut good);
        let Search { executions, is_too_wide, .. } = search;
        Ok(Explored { complete, executions, verdict: String::new(), outcomes: faults, races, is_too_wide })
    }

    /// Whether some run makes the match `first` while `second` has not been made, or `None` if the
    /// budget ran out before that was known.
    pub(crate) fn can_precede(&self, trace: &Trace, first: Match, second: Match) -> Result<Option<bool>> {
        // Buffering only adds to what may happen next, so one that buffers everything can begin as any other run.
        let buffering = if self.buffering == Buffering::Any { Buffering::Infinite } else { self.buffering };
        let settings = Self { buffering, ..*self };
        let mut search = Search::new(&settings, Program::Traced(trace));
        search.lessons.withheld = Some(second);
        let mut found = false;
        let complete = search.run(|_, _, finding| {
            found = finding.matches.contains(&first);
            Ok(!found)
        })?;
        Ok((found || complete).then_some(found))
    }
}
