//! A run's profile, as `mpisim profile` gives it.

use std::fmt;

use serde::Serialize;

use super::RunSummary;
use super::shares::{is_noticeable, percent};
use super::summary::seconds;
use super::table::listing;
use crate::analysis::path::States;
use crate::analysis::profile::{Change, Computation, Efficiency, Profile, Site, Tally};
use crate::base::error::Result;
use crate::base::progress::Activity;
use crate::base::units::counted;
use crate::engine::Simulation;
use crate::trace::{Frame, Trace};

/// The changes that the text shows.
const CHANGES_SHOWN: usize = 5;
/// The callers that it shows for a site.
const CALLERS_SHOWN: usize = 2;
/// A cause is named if it has this part of a site's waiting.
const NOTABLE: f64 = 0.1;

/// A row with less than this part of the first one's waiting is left out.
const NEGLIGIBLE: f64 = 0.001;
const ONE_NODE: &str = "all ranks are on one node, so latency and bandwidth are those of its shared memory and no message \
                        meets the network; --map-by node or --map-by ppr:N:node spreads them";

/// What [`Simulation::profile`] gives.
#[derive(Clone, Debug)]
pub struct ProfileOptions {
    pub(super) rows: usize,
    tries_changes: bool,
}

impl Default for ProfileOptions {
    fn default() -> Self {
        Self { rows: Self::DEFAULT_ROWS, tries_changes: true }
    }
}

impl ProfileOptions {
    /// The [rows](Self::rows) unless another number is given.
    pub const DEFAULT_ROWS: usize = 5;

    /// A whole profile.
    pub fn new() -> Self {
        Self::default()
    }

    /// The rows of each list of sites in the text. JSON has them all.
    pub fn rows(self, rows: usize) -> Self {
        Self { rows, ..self }
    }

    /// Whether to look for the changes that would gain most, which takes up to 14 more runs.
    pub fn try_changes(self, tries_changes: bool) -> Self {
        Self { tries_changes, ..self }
    }
}

/// Which sites of a program wait, why, and what would help. It displays as the text of `mpisim profile`, and serialises
/// as its JSON. A run that is not ok has no profile, and its text is that of [`run`](Self::run).
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(description = "The profile of a run. Times are seconds."))]
#[non_exhaustive]
pub struct RunProfile<'t> {
    /// The run that it is about.
    #[serde(flatten)]
    pub run: RunSummary<'t>,
    #[serde(flatten)]
    pub(super) profile: Profile,
    #[serde(skip)]
    pub(super) options: ProfileOptions,
}

impl Simulation {
    /// Profiles a run by call site or, if the trace has no sites, by kind of call.
    ///
    /// ```
    /// use mpisim::{Operation as Op, ProfileOptions, Simulation, TraceBuilder};
    ///
    /// let mut builder = TraceBuilder::new(2);
    /// builder.add(0, Op::compute(3.0)).add(0, Op::barrier()).add(1, Op::compute(1.0)).add(1, Op::barrier());
    /// let trace = builder.build()?;
    /// let profile = Simulation::new().profile(&trace, &ProfileOptions::new())?;
    /// assert_eq!(profile.efficiency().unwrap().load_balance, Some(2.0 / 3.0));
    /// assert!(profile.to_string().contains("balance the computation before barrier"));
    /// # Ok::<(), mpisim::Error>(())
    /// ```
    pub fn profile<'t>(&self, trace: &'t Trace, options: &ProfileOptions) -> Result<RunProfile<'t>> {
        let (simulation, edited) = self.edited(trace)?;
        let (placed, mut profile) = (simulation.place(&edited)?, Profile::default());
        let mut states = States::new(edited.ranks(), &placed, Tally::new(&edited));
        let mut outcome = simulation.observe(&edited, &mut [&mut states])?;
        if outcome.is_ok() {
            let meter = &self.progress.start(Activity::Profile, None)?;
            profile = states.finish(0.0).finish(&simulation, &outcome, meter)?;
            outcome.notes.extend(profile.efficiency.and_then(|it| it.note()).map(str::to_owned));
            if options.tries_changes && edited.has_graphs() {
                outcome.notes.push("changes to the code are not tried on a GOAL schedule; convert it first".to_owned());
            }
            if edited.ranks() > 1 && self.machine_for(trace).nodes_used(trace) == Some(1) {
                outcome.notes.push(ONE_NODE.to_owned());
            }
            if options.tries_changes {
                profile.changes = Change::best(&simulation, &edited, &outcome, &profile, meter)?;
            }
        }
        Ok(RunProfile {
            run: RunSummary::new(outcome, trace, self.machine_for(trace)),
            profile,
            options: options.clone(),
        })
    }
}

/// A run that has no profile, such as that of a program with a fault.
impl<'t> From<RunSummary<'t>> for RunProfile<'t> {
    fn from(run: RunSummary<'t>) -> Self {
        Self { run, profile: Profile::default(), options: ProfileOptions::new() }
    }
}

impl RunProfile<'_> {
    /// How well the run uses its ranks, if it is ok.
    pub fn efficiency(&self) -> Option<Efficiency> {
        self.profile.efficiency
    }

    pub(super) fn ranks(&self) -> u32 {
        self.run.trace.comms[0].size()
    }

    pub(super) fn nodes(&self) -> Option<usize> {
        self.run.machine.nodes_used(self.run.trace)
    }

    /// Such as `4 nodes of cluster (flow model)`.
    pub(super) fn place(&self) -> String {
        let nodes = self.nodes().map_or(String::new(), |nodes| format!("{} of ", counted(nodes, "node")));
        format!("{nodes}{}", self.run.machine)
    }

    /// The time of all ranks, from the start to the last one's end.
    fn whole(&self) -> f64 {
        f64::from(self.ranks()) * self.run.outcome.makespan
    }

    fn site(&self, site: &Site) -> Vec<Vec<String>> {
        let mut causes = Vec::from_iter(site.causes.each().filter(|cause| cause.1 >= NOTABLE * site.wait));
        causes.sort_by(|one, other| other.1.total_cmp(&one.1));
        let causes = causes.iter().map(|&(cause, wait)| format!("{} {}", cause.names().1, percent(wait, site.wait)));
        let label = self.profile.site_label(site);
        let mut details =
            Vec::from_iter(callers(site.name.callers()).filter(|it| !label.ends_with(&it["called ".len()..])));
        details.push(Vec::from_iter(causes).join(", "));
        for blamed in site.caused_by.iter().filter(|blamed| blamed.wait >= NOTABLE * site.wait).take(2) {
            let cause = |at: usize| format!("the {}", self.profile.computation_label(&self.profile.computations[at]));
            let what = blamed.computation.map_or("other ranks' communication".to_owned(), cause);
            details.push(format!("{} is due to {what}", percent(blamed.wait, site.wait)));
        }
        rows([seconds(site.wait), percent(site.wait, self.whole()), label], details)
    }

    fn computation(&self, computation: &Computation) -> Vec<Vec<String>> {
        let Computation { time, most, most_rank, causes_wait, .. } = computation;
        let (mean, busiest) = (seconds(time / f64::from(self.ranks())), self.run.trace.peer(*most_rank));
        let mut details = Vec::from_iter(self.profile.after_label(computation).map(|after| format!("after {after}")));
        details.push(format!("{mean} a rank on average, and {} on {busiest}", seconds(*most)));
        let label = self.profile.computation_label(computation);
        rows([seconds(*causes_wait), percent(*causes_wait, self.whole()), label], details)
    }
}

fn callers(frames: &[Frame]) -> Option<String> {
    let names = Vec::from_iter(frames.iter().take(CALLERS_SHOWN).map(Frame::brief));
    (!names.is_empty()).then(|| format!("called from {}", names.join(", from ")))
}

/// A row, and its details below its name.
fn rows(row: [String; 3], details: Vec<String>) -> Vec<Vec<String>> {
    let details = details.into_iter().map(|detail| vec![String::new(), String::new(), format!("  {detail}")]);
    [row.into()].into_iter().chain(details).collect()
}

pub(super) fn fraction(fraction: Option<f64>) -> String {
    fraction.map_or("-".to_owned(), |fraction| percent(fraction, 1.0))
}

impl fmt::Display for RunProfile<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Profile { efficiency: Some(efficiency), sites, computations, changes } = &self.profile else {
            return self.run.fmt(out);
        };
        let (outcome, shown) = (&self.run.outcome, self.options.rows);
        let (ranks, makespan) = (counted(outcome.ranks, "rank"), seconds(outcome.makespan));
        writeln!(out, "ok: {ranks} ended after {makespan} on {}", self.place())?;
        let named =
            efficiency.named().map(|(name, value, meaning)| vec![fraction(value), format!("{name}: {meaning}")]);
        listing(out, ["efficiency", ""], named.into_iter())?;

        let waiting = sites
            .iter()
            .filter(|site| is_noticeable(site.wait, self.whole()) && site.wait >= NEGLIGIBLE * sites[0].wait)
            .take(shown);
        let what = if self.run.trace.sites.is_empty() { "kind of call (the trace has no sites)" } else { "site" };
        listing(out, ["waiting", "share", &format!("at the {what}")], waiting.flat_map(|site| self.site(site)))?;
        let causing = computations
            .iter()
            .filter(|it| {
                is_noticeable(it.causes_wait, self.whole())
                    && it.causes_wait >= NEGLIGIBLE * computations[0].causes_wait
            })
            .take(shown);
        listing(out, ["waiting", "share", "caused by the"], causing.flat_map(|it| self.computation(it)))?;

        if changes.is_empty() && self.options.tries_changes {
            return writeln!(out, "\nno change that was tried gains anything");
        }
        let change = |change: &Change| {
            let figures = [percent(change.gain, 1.0), seconds(change.makespan), change.description.clone()];
            rows(figures, vec![flags(change)])
        };
        listing(out, ["gain", "makespan", "if you"], changes.iter().take(CHANGES_SHOWN).flat_map(change))
    }
}

/// The flags that make a change.
pub(super) fn flags(change: &Change) -> String {
    Vec::from_iter(change.settings.iter().map(|setting| format!("--set {}", quoted(setting)))).join(" ")
}

/// A setting as a shell takes it.
fn quoted(setting: &str) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    Vec::from_iter(setting.split('=').map(|word| quoter.quote(word).unwrap_or_default())).join("=")
}

#[test]
fn schemas_are_current() {
    crate::base::schemas::assert_output::<RunProfile>("profile");
}
