//! Tries the changes that a profile points to.

use rayon::prelude::*;
use serde::Serialize;

use super::{Computation, Profile, Site};
use crate::base::error::Result;
use crate::base::progress::Meter;
use crate::edits::Edit;
use crate::engine::{Outcome, Simulation};
use crate::sites::Selector;
use crate::trace::Trace;

/// How many sites are tried for each kind of change.
const TRIED: usize = 3;
/// A smaller part of the makespan is not worth a run, or a mention.
const WORTHWHILE: f64 = 0.001;
const PROGRESS: &str = "progress=background";
const CAVEAT: &str = ", if the code that follows allows it";

/// Settings, and the same in words.
type Candidate = (Vec<String>, String);

/// A change, and what a run with it came to.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Change {
    /// Each as `--set` takes it.
    pub(crate) settings: Vec<String>,
    /// The same in words.
    pub(crate) description: String,
    /// In seconds.
    pub(crate) makespan: f64,
    /// The part of the makespan that it saves.
    pub(crate) gain: f64,
}

impl Change {
    /// Runs the trace once for each change that may help, and gives those that do, the best first.
    pub(crate) fn best(
        simulation: &Simulation,
        trace: &Trace,
        outcome: &Outcome,
        profile: &Profile,
        meter: &Meter,
    ) -> Result<Vec<Self>> {
        let base = simulation.clone().machine(simulation.machine_for(trace)).check(false).keep_matches(false);
        let attempt = |(settings, description): Candidate| {
            let mut each = settings.iter().filter_map(|setting| setting.split_once('='));
            let changed = each.try_fold(base.clone(), |simulation, (name, value)| simulation.set(name, value))?;
            let (changed, edited) = changed.edited(trace)?;
            let run = changed.time(&edited, &changed.place(&edited)?, meter)?;
            let gain = 1.0 - run.makespan / outcome.makespan;
            let change = Self { settings, description, makespan: run.makespan, gain };
            meter.advance_by_run(trace.operations()).map(|()| (run.is_ok() && gain >= WORTHWHILE).then_some(change))
        };
        let needs_progress = base.machine_for(trace).needs_progress();
        let mut candidates = for_machine(profile, needs_progress);
        if !trace.has_graphs() && simulation.script.is_empty() {
            candidates.extend(for_computation(trace, outcome, profile));
            for (settings, words) in overlaps(trace, outcome, profile) {
                if needs_progress {
                    let settings = [&settings[..], &[PROGRESS.to_owned()]].concat();
                    candidates.push((settings, format!("{words}, with background progress{CAVEAT}")));
                }
                candidates.push((settings, format!("{words}{CAVEAT}")));
            }
        }
        let tried: Result<Vec<_>> = candidates.into_par_iter().with_max_len(1).map(attempt).collect();
        let mut changes = Vec::from_iter(tried?.into_iter().flatten());
        changes.sort_by(|one, other| other.gain.total_cmp(&one.gain));
        // One that asks for all that another does, and more, must gain more.
        let balance_all = Edit::Balance(Selector::default()).to_string();
        let is_idle = |change: &Self| {
            changes.iter().any(|other| {
                let asks_less = other.settings.len() < change.settings.len()
                    && other.settings.iter().all(|setting| change.settings.contains(setting));
                let balances_less =
                    change.settings == [balance_all.clone()] && other.settings[0].starts_with("balance@");
                (asks_less || balances_less) && change.gain < other.gain + WORTHWHILE
            })
        };
        Ok(changes.iter().filter(|change| !is_idle(change)).cloned().collect())
    }
}

fn for_machine(profile: &Profile, needs_progress: bool) -> Vec<Candidate> {
    let matters = profile.efficiency.and_then(|it| it.transfer).is_some_and(|transfer| transfer <= 1.0 - WORTHWHILE);
    let changes = [("latency=0.5x", "halve the latency"), ("bandwidth=2x", "double the bandwidth")].into_iter();
    let changes = changes.chain(needs_progress.then_some((PROGRESS, "have MPI make progress in the background")));
    changes.filter(|_| matters).map(|(setting, words)| (vec![setting.to_owned()], words.to_owned())).collect()
}

fn for_computation(trace: &Trace, outcome: &Outcome, profile: &Profile) -> Vec<Candidate> {
    let (ranks, least) = (f64::from(trace.comms[0].size()), WORTHWHILE * outcome.makespan);
    let greatest = |weight: &dyn Fn(&Computation) -> f64, most: usize| {
        let mut computations = Vec::from_iter(profile.computations.iter().filter(|it| weight(it) >= least));
        computations.sort_by(|one, other| weight(other).total_cmp(&weight(one)));
        let named =
            computations.into_iter().filter_map(|it| Some((it.selector.clone()?, profile.computation_label(it))));
        Vec::from_iter(named.take(most))
    };
    // Ranks that end early wait at no site, so an uneven computation need not be blamed for anything.
    let uneven = greatest(&|it| (it.causes_wait / ranks).max(it.most - it.time / ranks), TRIED);
    let mut edits = Vec::new();
    if !uneven.is_empty() {
        edits.push((Edit::Balance(Selector::default()), "balance all computation".to_owned()));
    }
    edits.extend(uneven.into_iter().map(|(sites, label)| (Edit::Balance(sites), format!("balance the {label}"))));
    let longest = greatest(&|it| it.most, 1).into_iter();
    edits.extend(longest.map(|(sites, label)| (Edit::Scale(sites, 0.5), format!("halve the {label}"))));
    edits.into_iter().map(|(edit, words)| (vec![edit.to_string()], words)).collect()
}

fn overlaps(trace: &Trace, outcome: &Outcome, profile: &Profile) -> Vec<Candidate> {
    let least = WORTHWHILE * outcome.makespan * f64::from(trace.comms[0].size());
    let calls = Vec::from_iter(profile.sites.iter().map(|site| site.name.key));
    let waiting = profile.sites.iter().filter(|site| !site.to_overlap.is_empty() && site.wait >= least).take(TRIED);
    let candidate = |site: &Site| {
        let others = [&calls[..], &site.to_overlap].concat();
        let setting = |&key| Edit::Overlap(Selector::naming(key, &others, trace)).to_string();
        let more = match site.to_overlap.len() - 1 {
            0 => String::new(),
            1 => " and the call after it".to_owned(),
            more => format!(" and the {more} calls after it"),
        };
        (site.to_overlap.iter().map(setting).collect(), format!("overlap the {}{more}", profile.site_label(site)))
    };
    waiting.map(candidate).collect()
}
