//! The critical path, the waiting and the busiest links as text.

use std::fmt;

use serde::Serialize;

use super::shares::{is_noticeable, percent};
use super::table::{listing, table};
use crate::analysis::path::{Analysis, Parts, SiteParts, State, Times};
use crate::base::error::Result;
use crate::base::progress::Activity;
use crate::base::units::{NS_PER_SECOND, counted, show_bytes, show_time};
use crate::engine::Simulation;
use crate::trace::Trace;

/// Where a run's time goes: its critical path, each rank's waiting, and the busiest links.
///
/// Its `Display` is tables for people, and it serialises as `critical_path` of `mpisim run --json`.
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub struct CriticalPath<'t> {
    pub(crate) analysis: Analysis,
    #[serde(skip)]
    pub(super) trace: &'t Trace,
}

impl Simulation {
    /// Finds the critical path, which takes two runs.
    ///
    /// ```
    /// use mpisim::{Machine, Simulation, Trace};
    ///
    /// let trace = Trace::parse("num_ranks 2\nrank 0 {\nsend 1b to 1\n}\nrank 1 {\nrecv 1b from 0\n}")?;
    /// let path = Simulation::new().machine(Machine::loggops("L=3us,o=500")?).critical_path(&trace)?;
    /// assert!(path.parts().any(|part| part == ("latency", 3e-6)));
    /// # Ok::<(), mpisim::Error>(())
    /// ```
    pub fn critical_path<'t>(&self, trace: &'t Trace) -> Result<CriticalPath<'t>> {
        self.check_origin(Some(trace))?;
        let (simulation, edited) = self.edited(trace)?;
        let meter = self.progress.start(Activity::CriticalPath, Some(2 * edited.operations()))?;
        let analysis = Analysis::of(&simulation, &edited, &self.place(trace)?, &mut |_| {}, &meter)?;
        Ok(CriticalPath { analysis, trace })
    }
}

impl CriticalPath<'_> {
    /// The seconds of `compute`, `latency`, `bandwidth` and the other parts, which add up to the makespan.
    pub fn parts(&self) -> impl Iterator<Item = (&'static str, f64)> {
        self.analysis.parts.named().map(|(name, ns)| (name, ns / NS_PER_SECOND))
    }
}

/// The rows of each list.
const SHOWN: usize = 5;

impl fmt::Display for CriticalPath<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path(out)?;
        self.waiting(out)?;
        let links = self.analysis.links.iter().take(SHOWN).map(|link| {
            let messages = counted(link.messages, "message");
            vec![link.name.clone(), percent(link.utilisation, 1.0), show_bytes(link.bytes), messages]
        });
        table(out, ["busiest links", "in use", "carried", "in"], links)
    }
}

impl CriticalPath<'_> {
    fn path(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Analysis { parts: all, by_rank, by_call, by_site, by_line, .. } = &self.analysis;
        let costs: Vec<&str> = all.named().filter(|part| is_noticeable(part.1, all.total())).map(|it| it.0).collect();
        let row = |name: String, parts: &Parts| {
            let shown = parts.named().filter(|part| costs.contains(&part.0)).map(|part| time(part.1, all.total()));
            [name, percent(parts.total(), all.total())].into_iter().chain(shown).collect()
        };
        let heading = |name| [name, "share"].into_iter().chain(costs.iter().copied());
        let whole = all.named().filter(|part| costs.contains(&part.0));
        let whole = whole.map(|(name, ns)| vec![name.to_owned(), percent(ns, all.total()), show_time(ns)]);
        table(out, ["critical path", "share", "time"], whole)?;
        let ranks = by_rank.iter().take(SHOWN).map(|it| row(self.trace.peer(it.rank), &it.parts));
        table(out, heading("by rank"), ranks)?;
        table(out, heading("by call"), by_call.iter().take(SHOWN).map(|it| row(it.call.to_owned(), &it.parts)))?;
        if !self.trace.sites.is_empty() {
            let name = |it: &SiteParts| it.name.among(by_site.iter().map(|other| &other.name));
            let mut rows = Vec::from_iter(by_site.iter().take(SHOWN).map(|it| row(name(it), &it.parts)));
            rows.iter_mut().for_each(|row: &mut Vec<String>| row.rotate_left(1));
            return listing(out, heading("").skip(1).chain(["by site"]), rows.into_iter());
        }
        let lines =
            by_line.iter().take(SHOWN).map(|it| row(format!("{} {} ({})", it.place, it.call, it.op), &it.parts));
        table(out, heading("by line"), lines)
    }

    fn waiting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = Times::sum(&self.analysis.waiting);
        let causes = || State::WAITING.into_iter().filter(|&state| is_noticeable(all.of(state), all.total()));
        let row = |name: String, times: &Times| {
            let shown = causes().map(|state| time(times.of(state), times.total()));
            [name, percent(times.waiting(), times.total())].into_iter().chain(shown).collect()
        };
        let ranks = self.analysis.most_waiting(SHOWN);
        let sum = (!ranks.is_empty()).then(|| row("all ranks".to_owned(), &all));
        let ranks = ranks.into_iter().map(|(rank, times)| row(self.trace.peer(rank), times));
        table(out, ["waiting", "share"].into_iter().chain(causes().map(State::label)), sum.into_iter().chain(ranks))
    }
}

fn time(ns: f64, whole: f64) -> String {
    if is_noticeable(ns, whole) { show_time(ns) } else { "-".to_owned() }
}
