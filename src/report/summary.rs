//! A run's outcome as `mpisim run` gives it: as text, and as JSON.

use std::fmt;

use serde::Serialize;

use super::CriticalPath;
use crate::base::ids::Rank;
use crate::base::units::{NS_PER_SECOND, counted, show_bytes, show_time};
use crate::engine::Outcome;
use crate::platform::Machine;
use crate::trace::Trace;

/// A timed run's result. It displays as the text of `mpisim run`, and serialises as its JSON.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(description = "The result of a run. Times are seconds."))]
#[non_exhaustive]
pub struct RunSummary<'t> {
    /// How the run went.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Where the time goes, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(with = "Option<crate::analysis::path::Analysis>"))]
    pub critical_path: Option<CriticalPath<'t>>,
    /// For a program, how its computation was charged: `measured` or `none`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compute: Option<&'static str>,
    /// A command that repeats the run, which the caller may set. The text shows it unless the run is ok.
    #[serde(skip)]
    pub repeat: Option<String>,
    #[serde(skip)]
    pub(super) trace: &'t Trace,
    #[serde(skip)]
    pub(super) machine: Machine,
}

impl<'t> RunSummary<'t> {
    pub(crate) fn new(outcome: Outcome, trace: &'t Trace, machine: Machine) -> Self {
        Self { outcome, critical_path: None, compute: None, repeat: None, trace, machine }
    }
}

const SLOWEST: usize = 3;
const VIOLATIONS_SHOWN: usize = 5;

pub(super) fn seconds(seconds: f64) -> String {
    show_time(seconds * NS_PER_SECOND)
}

fn row(out: &mut fmt::Formatter<'_>, name: &str, value: impl fmt::Display) -> fmt::Result {
    writeln!(out, "{name:<11}{value}")
}

impl fmt::Display for RunSummary<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = &self.outcome;
        let (ranks, makespan) = (counted(outcome.ranks, "rank"), seconds(outcome.makespan));
        match &outcome.fault {
            Some(fault) => write!(out, "{}: {fault}", outcome.status)?,
            None if outcome.is_ok() => writeln!(out, "ok: {ranks} ended after {makespan}")?,
            None => writeln!(out, "violation: {ranks} ended, in a way that MPI forbids")?,
        }
        for violation in outcome.violations.iter().take(VIOLATIONS_SHOWN) {
            writeln!(out, "violation: {violation}")?;
        }
        writeln!(out)?;
        row(out, "machine", &self.machine)?;
        match self.compute {
            Some("none") => row(out, "compute", "none is charged, so the run repeats exactly")?,
            Some(_) => row(out, "compute", "each rank's CPU time on this computer, which differs from run to run")?,
            None => {}
        }
        if !outcome.is_whole {
            row(out, "stopped", format_args!("after {makespan}"))?;
        } else {
            self.times(out)?;
        }
        self.traffic(out)?;
        let monitor = match (outcome.monitored, outcome.violations.len()) {
            (false, _) => "off; --check turns it on".to_owned(),
            (true, 0) => "on, no violation".to_owned(),
            (true, violations) => format!("on, {}", counted(violations, "violation")),
        };
        row(out, "monitor", monitor)?;
        for (position, found) in outcome.matches.iter().flatten().enumerate() {
            row(out, if position == 0 { "matches" } else { "" }, found)?;
        }
        if let Some(command) = self.repeat.as_ref().filter(|_| !outcome.is_ok()) {
            row(out, "repeat", command)?;
        }
        self.jobs(out)?;
        self.critical_path.iter().try_for_each(|path| write!(out, "{path}"))
    }
}

impl RunSummary<'_> {
    fn times(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Outcome { makespan, measured, rank_end, rank_compute, .. } = &self.outcome;
        row(out, "makespan", seconds(*makespan))?;
        if let Some(measured) = measured.filter(|&measured| measured > 0.0) {
            // Nothing says whether the machine is a model of the real one, so this is no error of prediction.
            let (real, factor) = (seconds(measured), makespan / measured);
            row(
                out,
                "recorded",
                format_args!("{real} on its own machine; the machine above takes {factor:.3}x as long"),
            )?;
        }
        let mut slowest: Vec<(u32, f64)> = Vec::new();
        for (rank, &end) in (0..).zip(rank_end) {
            if slowest.get(SLOWEST - 1).is_none_or(|&(_, last)| last < end) {
                slowest.insert(slowest.partition_point(|&(_, other)| other >= end), (rank, end));
                slowest.truncate(SLOWEST);
            }
        }
        let slowest =
            slowest.iter().map(|&(rank, end)| format!("{} at {}", self.trace.peer(Rank::new(rank)), seconds(end)));
        row(out, "slowest", slowest.collect::<Vec<_>>().join(", "))?;
        let all: f64 = rank_end.iter().sum();
        if all > 0.0 {
            // A rank with several CPUs can compute for longer than it runs.
            let computing = (100.0 * rank_compute.iter().sum::<f64>() / all).min(100.0);
            row(
                out,
                "time",
                format_args!("{computing:.1}% computing, {:.1}% communicating or waiting", 100.0 - computing),
            )?;
        }
        Ok(())
    }

    fn jobs(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let jobs = &self.outcome.jobs;
        let Some(longest) = jobs.iter().map(|job| job.name.len()).max() else { return Ok(()) };
        let width = longest.max("job".len());
        writeln!(out, "\n{:width$}  {:>9}  {:>9}  {:>9}  {:>9}  slowdown", "job", "ranks", "start", "time", "alone")?;
        for job in jobs {
            let (first, last) = (job.first_rank, job.first_rank + job.ranks - 1);
            let ranks = if first == last { first.to_string() } else { format!("{first}-{last}") };
            let (start, time, alone) = (seconds(job.start), seconds(job.time), job.alone.map_or("-".into(), seconds));
            let slowdown = job.slowdown.map_or("-".into(), |slowdown| format!("{slowdown:.2}x"));
            writeln!(out, "{:width$}  {ranks:>9}  {start:>9}  {time:>9}  {alone:>9}  {slowdown:>8}", job.name)?;
        }
        Ok(())
    }

    fn traffic(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = &self.outcome;
        let (all, eager, bytes) = (outcome.p2p_messages, outcome.eager_messages, show_bytes(outcome.p2p_bytes));
        let mut messages = format!("{all} ({bytes}): {eager} eager, {} rendezvous", all - eager);
        if outcome.internal_messages > 0 {
            messages += &format!("; {} more in collectives and one-sided calls", outcome.internal_messages);
        }
        row(out, "messages", messages)?;
        row(out, "refusals", outcome.refusals)?;
        if outcome.stale_messages > 0 {
            row(out, "stale", format_args!("{} of old incarnations", counted(outcome.stale_messages, "message")))?;
        }
        if outcome.duplicates_ignored > 0 {
            row(out, "duplicates", format_args!("{} ignored", outcome.duplicates_ignored))?;
        }
        Ok(())
    }
}

#[test]
fn schemas_are_current() {
    crate::base::schemas::assert_output::<RunSummary>("run");
}
