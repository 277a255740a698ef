//! Drives one timed run to its end.

use super::{AlgorithmUse, Ending, Input, Match, Outcome, Reading, Simulation};
use crate::base::error::{Error, Result};
use crate::base::ids::Rank;
use crate::base::progress::Meter;
use crate::base::units::NS_PER_SECOND;
use crate::matching::Rules;
use crate::observe::{Monitor, Observer};
use crate::platform::Placed;
use crate::platform::network::Conventions;
use crate::policy::{Plan, RecordedChoices};
use crate::program::Program;
use crate::protocol::{Event, Setup};
use crate::timing::{Clock, Marked, Marker, Observed, Plain, Run};
use crate::trace::Trace;

/// How often in all receives of unknown size poll in vain before they block, so that a message that
/// never comes is a deadlock and not an endless run.
const MOST_POLLS: u32 = 2_000_000;

/// What a timed run came to.
pub(crate) struct Driven {
    pub(crate) outcome: Outcome,
    /// The rank that ended last, and when.
    pub(crate) last_rank: Rank,
    pub(crate) end: Marked,
    /// A fault ended it at once.
    was_cut_short: bool,
}

impl Simulation {
    /// The one timed engine.
    pub(crate) fn drive(
        &self,
        input: &mut Input<'_>,
        placed: &Placed,
        marker: Option<&mut dyn Marker>,
        observers: &mut [&mut dyn Observer],
        meter: &Meter,
    ) -> Result<Driven> {
        self.validate()?;
        if !self.edits.is_empty() {
            let error = Error::new("a what-if on the code needs a trace, since it must know the calls ahead");
            return Err(error.help("leave it out"));
        }
        let disturbed = self.chance.jitter > 0.0 || self.chance.duplicate > 0.0 || !self.script.is_empty();
        let mut monitor = (self.check || disturbed || self.rules != Rules::MPI).then(Monitor::default);
        let mut matches = self.keeps_matches.then(Matches::default);
        let mut watching: Vec<&mut dyn Observer> = observers.iter_mut().map(|observer| &mut **observer as _).collect();
        watching.extend(monitor.as_mut().map(|monitor| monitor as &mut dyn Observer));
        watching.extend(matches.as_mut().map(|matches| matches as &mut dyn Observer));

        let trace = input.trace();
        let recorded = if self.follows_recording { input.recorded_choices() } else { RecordedChoices::default() };
        let plan = Plan::new(self.chance, &self.script, &recorded);
        let follows_calls = plan.needs_events() || watching.iter().any(|observer| observer.follows_calls());
        let setup = self.setup(placed, follows_calls || !watching.is_empty(), follows_calls);
        let is_observed = setup.keeps_events || marker.is_some() || input.program().layout().reads_replies;
        let mut driven = if is_observed || !plan.decides_nothing() {
            self.carry_out(
                Run::new(input.start(setup, plan)?, &mut Observed(marker), &mut watching),
                trace,
                placed,
                meter,
            )?
        } else {
            let plan = Plan::new(self.chance, &self.script, &recorded);
            self.carry_out(Run::new(input.start(setup, plan)?, &mut Plain, &mut []), trace, placed, meter)?
        };
        trace.map_or(Ok(()), Trace::check_reading)?;
        let outcome = &mut driven.outcome;
        outcome.matches = matches.map(|matches| Match::sorted(matches.0));
        if let Some(monitor) = monitor {
            let (violations, more) = monitor.finish(input.program(), driven.was_cut_short);
            (outcome.monitored, outcome.violations) = (true, violations);
            outcome.notes.extend((more > 0).then(|| format!("{more} more violations are not listed")));
        }
        Ok(driven)
    }

    fn setup(&self, placed: &Placed, keeps_events: bool, follows_calls: bool) -> Setup {
        let conventions = match placed {
            Placed::Flow(network) => network.conventions().clone(),
            Placed::LogGops(model) => Conventions { collectives: model.collectives.clone(), ..Conventions::default() },
        };
        Setup {
            rules: self.rules,
            collectives: (!self.script.synchronising).then_some(conventions.collectives),
            startup: conventions.startup,
            // A script was written without knowing of a machine's own barrier.
            final_barrier: conventions.final_barrier && !self.script.synchronising,
            polls: if conventions.iprobe > 0.0 { MOST_POLLS } else { 0 },
            keeps_events,
            follows_calls,
        }
    }

    /// Runs to the end, and gives what the run itself knows of the outcome.
    fn carry_out<C: Clock>(
        &self,
        mut run: Run<'_, '_, C>,
        trace: Option<&Trace>,
        placed: &Placed,
        meter: &Meter,
    ) -> Result<Driven> {
        run.on(placed, meter)?;
        let (last_rank, end) = run.last_end();
        let Run { core, ends, computed, eager, internal, .. } = run;
        let (counts, departure) = (core.counts(), core.policy().conclude()?);
        let reading = match departure {
            _ if !self.follows_recording => Reading::AsWritten,
            None => Reading::AsRecorded,
            Some(_) => Reading::Departed,
        };
        let ending = Ending::of(&core, trace, reading, true);
        // A recorded test that has given way leaves its request open, through no fault of the program.
        let notes = Vec::from_iter(departure.or_else(|| ending.note(&core)));
        let Ending { status, as_written, fault } = ending;
        let is_whole = core.have_all_ended() && core.layout().unfinished.is_empty();
        let (ranks, was_cut_short) = (core.layout().ranks, core.has_stopped());
        let algorithms = core.algorithm_counts().iter().map(AlgorithmUse::of).collect();
        drop(core);
        let rank_end: Vec<f64> = ends.iter().map(|&end| C::ns(end) / NS_PER_SECOND).collect();
        let outcome = Outcome {
            status,
            ranks,
            makespan: rank_end.iter().copied().fold(0.0, f64::max),
            rank_end,
            rank_compute: computed.into_iter().map(|ns| ns / NS_PER_SECOND).collect(),
            p2p_messages: counts.messages,
            p2p_bytes: counts.bytes,
            eager_messages: eager,
            internal_messages: internal,
            algorithms,
            refusals: counts.refusals,
            stale_messages: counts.stale,
            duplicates_ignored: counts.duplicates,
            monitored: false,
            violations: Vec::new(),
            matches: None,
            measured: trace.and_then(|trace| trace.recording.measured),
            jobs: Vec::new(),
            fault,
            notes,
            as_written,
            is_whole,
        };
        Ok(Driven { outcome, last_rank, end, was_cut_short })
    }
}

/// Gathers the matches of the program's own messages.
#[derive(Default)]
struct Matches(Vec<Match>);

impl Observer for Matches {
    fn see(&mut self, _: f64, event: &Event, _: &dyn Program) {
        if let Event::Matched { message, receive } = event
            && message.envelope.context.is_point_to_point()
        {
            self.0.push(Match { send: message.name, recv: receive.name });
        }
    }
}
