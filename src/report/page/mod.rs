//! One self-contained page about a run.

mod curve;
mod figures;
mod findings;
mod html;
mod lead;
mod names;
mod overview;
mod pairs;
mod prose;
mod ranks;
mod refusals;
mod route;
mod timeline;
mod traffic;
mod view;
mod wait_graph;

use std::fmt;
use std::path::Path;

use findings::Findings;
use html::Html;

use crate::analysis::profile::Change;
use crate::analysis::tolerance::{BUDGET, Curve, Effort, Variable};
use crate::base::error::{ErrorKind, Result};
use crate::base::files::write_atomically;
use crate::base::progress::{Activity, Meter};
use crate::engine::{Outcome, Simulation};
use crate::trace::Trace;

/// The runs for the latency curve of a long trace.
const CURVE_RUNS: usize = 4;

/// What [`Simulation::report`] puts on its page. It needs the feature `report`.
#[derive(Clone, Debug)]
pub struct ReportOptions {
    name: String,
    latency_curve: bool,
}

impl ReportOptions {
    /// A whole page about the trace that people know as `name`.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), latency_curve: true }
    }

    /// Whether the page has the latency curve, which takes dozens of runs.
    pub fn latency_curve(self, latency_curve: bool) -> Self {
        Self { latency_curve, ..self }
    }
}

/// The page of `mpisim report`. It displays as its HTML, which loads no other file. It needs the feature `report`.
pub struct Page {
    html: Html,
    outcome: Outcome,
}

impl Page {
    /// The sentence that it opens with.
    pub fn conclusion(&self) -> &str {
        &self.html.conclusion
    }

    /// The run that it is about.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// The notes that it ends with. They are the outcome's, and a caller may add its own.
    pub fn notes_mut(&mut self) -> &mut Vec<String> {
        &mut self.html.notes
    }

    /// Writes it, whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path.as_ref(), |out| write!(out, "{self}"))
    }
}

impl fmt::Display for Page {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.html.fmt(out)
    }
}

impl fmt::Debug for Page {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Page").field("conclusion", &self.conclusion()).finish_non_exhaustive()
    }
}

impl Simulation {
    /// Makes the page of `mpisim report`, also for a run with a fault. It needs the feature `report`.
    ///
    /// ```
    /// use mpisim::{ReportOptions, Simulation, Trace};
    ///
    /// let page = Simulation::new().report(&Trace::load("traces/deadlock.jsonl")?, &ReportOptions::new("solver"))?;
    /// assert!(page.conclusion().starts_with("The run deadlocks"));
    /// assert!(page.to_string().contains("</html>"));
    /// # Ok::<(), mpisim::Error>(())
    /// ```
    pub fn report(&self, trace: &Trace, options: &ReportOptions) -> Result<Page> {
        if !self.edits.is_empty() {
            return self.edited(trace).and_then(|(simulation, trace)| simulation.report(&trace, options));
        }
        let mut outcome = self.run(trace)?;
        let has_curve = outcome.is_ok() && options.latency_curve;
        let effort = Effort::new(trace, BUDGET, CURVE_RUNS).after(&outcome);
        let find_curve = |meter: &Meter| Curve::find(self, trace, Variable::Latency, &[1.0, 2.0, 5.0], effort, meter);
        let start = |runs: u64| self.progress.start(Activity::Report, Some(runs * trace.operations()));
        let (curve, mut findings) = match effort.runs.filter(|_| has_curve) {
            // The runs of a long trace are known in advance, and all cores share them.
            Some(runs) => {
                let meter = start(Findings::runs(&outcome) + runs as u64)?;
                let (findings, curve) =
                    rayon::join(|| Findings::of(trace, self, &outcome, &meter), || find_curve(&meter));
                (Some(curve), findings?)
            }
            None => {
                let curve = has_curve.then(|| find_curve(&self.progress.start(Activity::Tolerance, None)?));
                if let Some(Err(error)) = curve.as_ref().filter(|curve| is_cancel(curve)) {
                    return Err(error.clone());
                }
                (curve, Findings::of(trace, self, &outcome, &start(Findings::runs(&outcome))?)?)
            }
        };
        let curve = match curve.transpose() {
            cancelled if is_cancel(&cancelled) => cancelled?,
            Ok(curve) => curve,
            Err(error) => {
                outcome.notes.push(format!("there is no latency curve: {}", error.message()));
                None
            }
        };
        outcome.notes.extend(findings.profile.efficiency.and_then(|it| it.note()).map(str::to_owned));
        let tries_changes = outcome.is_ok() && effort.runs.is_none();
        if tries_changes {
            let meter = self.progress.start(Activity::Profile, None)?;
            findings.profile.changes = Change::best(self, trace, &outcome, &findings.profile, &meter)?;
        }
        let html = Html::new(&options.name, trace, self, &outcome, findings, curve.as_ref(), tries_changes)?;
        Ok(Page { html, outcome })
    }
}

fn is_cancel<T>(result: &Result<T>) -> bool {
    result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Cancelled)
}
