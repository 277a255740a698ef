//! What a timed run gives besides its outcome.

use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::perfetto::{self, Calls};
use super::{CriticalPath, RunSummary};
use crate::base::error::{Error, Result};
use crate::engine::{Outcome, Simulation};
use crate::observe::Log;
use crate::observe::Observer;
use crate::trace::Trace;

/// What [`Simulation::run_with`] is to give besides the outcome, in any combination. None changes a time.
#[derive(Default)]
pub struct Outputs<'o> {
    log: Option<Box<dyn Write + 'o>>,
    pub(crate) perfetto: Option<PathBuf>,
    pub(crate) critical_path: bool,
}

impl<'o> Outputs<'o> {
    /// None at all.
    pub fn new() -> Self {
        Self::default()
    }

    /// Tells the run to `out` event by event, as `mpisim run --log` does. Each line is one write, so buffer a file.
    pub fn log(self, out: impl Write + 'o) -> Self {
        Self { log: Some(Box::new(out)), ..self }
    }

    /// Writes the whole timeline for Perfetto, through gzip if the name ends in `.gz`. Each job is a process, and each
    /// rank a thread.
    pub fn perfetto(self, path: impl Into<PathBuf>) -> Self {
        Self { perfetto: Some(path.into()), ..self }
    }

    /// Fills [`RunSummary::critical_path`], which takes two more runs.
    pub fn critical_path(self, critical_path: bool) -> Self {
        Self { critical_path, ..self }
    }
}

impl fmt::Debug for Outputs<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { log, perfetto, critical_path } = self;
        let mut fields = out.debug_struct("Outputs");
        fields.field("log", &log.is_some()).field("perfetto", perfetto).field("critical_path", critical_path).finish()
    }
}

impl Simulation {
    /// As [`run`](Self::run), with all that `mpisim run` can give.
    ///
    /// ```
    /// use mpisim::{Outputs, Simulation, Trace};
    ///
    /// let (trace, mut log) = (Trace::load("traces/pingpong.jsonl")?, Vec::new());
    /// let summary = Simulation::new().run_with(&trace, Outputs::new().log(&mut log).critical_path(true))?;
    /// assert!(summary.to_string().starts_with("ok: 2 ranks ended after"));
    /// assert!(summary.critical_path.is_some() && !log.is_empty());
    /// # Ok::<(), mpisim::Error>(())
    /// ```
    pub fn run_with<'t>(&self, trace: &'t Trace, outputs: Outputs<'_>) -> Result<RunSummary<'t>> {
        let (critical_path, (simulation, edited)) = (outputs.critical_path, self.edited(trace)?);
        let outcome =
            outputs.write(&simulation, &edited, &*edited, |observers| simulation.observe(&edited, observers))?;
        let mut summary = RunSummary::new(outcome, trace, self.machine_for(trace));
        let path = critical_path.then(|| simulation.critical_path(&edited)).transpose()?;
        summary.critical_path = path.map(|path| CriticalPath { analysis: path.analysis, trace });
        Ok(summary)
    }

    /// Short for [`run_with`](Self::run_with) and [`Outputs::log`].
    pub fn log(&self, trace: &Trace, out: impl Write) -> Result<Outcome> {
        self.run_with(trace, Outputs::new().log(out)).map(|summary| summary.outcome)
    }

    /// Short for [`run_with`](Self::run_with) and [`Outputs::perfetto`].
    pub fn perfetto(&self, trace: &Trace, path: impl AsRef<Path>) -> Result<Outcome> {
        self.run_with(trace, Outputs::new().perfetto(path.as_ref())).map(|summary| summary.outcome)
    }
}

impl Outputs<'_> {
    /// Writes the log and the timeline of the run that `run` makes with the observers that it is given.
    pub(crate) fn write(
        self,
        simulation: &Simulation,
        trace: &Trace,
        calls: &dyn Calls,
        run: impl FnOnce(&mut [&mut dyn Observer]) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let run_logged = |timeline: Option<&mut dyn Observer>| {
            let mut log = self.log.map(Log::new);
            let mut observers: Vec<&mut dyn Observer> = log.iter_mut().map(|log| log as _).collect();
            observers.extend(timeline.map(|timeline| timeline as &mut dyn Observer));
            let outcome = run(&mut observers);
            log.map_or(Ok(()), Log::finish).map_err(|cause| {
                cause.downcast().unwrap_or_else(|cause| Error::io(&cause, format!("cannot write the log: {cause}")))
            })?;
            outcome
        };
        match self.perfetto {
            None => run_logged(None),
            Some(path) => perfetto::record(simulation, trace, calls, &path, |timeline| run_logged(Some(timeline))),
        }
    }
}
