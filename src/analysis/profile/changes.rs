//! Tries the changes that a profile points to.

use rayon::prelude::*;
use serde::Serialize;

use super::{Computation, Profile};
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
        let attempt = |(settings, description): (Vec<String>, String)| {
            let mut each = settings.iter().filter_map(|setting| setting.split_once('='));
            let changed = each.try_fold(base.clone(), |simulation, (name, value)| simulation.set(name, value))?;
            let (changed, edited) = changed.edited(trace)?;
            let run = changed.time(&edited, &changed.place(&edited)?, meter)?;
            let gain = 1.0 - run.makespan / outcome.makespan;
            let change = Self { settings, description, makespan: run.makespan, gain };
            meter.advance_by_run(trace.operations()).map(|()| (run.is_ok() && gain >= WORTHWHILE).then_some(change))
        };
        let mut candidates = for_network(profile);
        if !trace.has_graphs() && simulation.script.is_empty() {
            let needs_progress = base.machine_for(trace).needs_progress();
            for (edit, words) in for_code(trace, outcome, profile) {
                if needs_progress && matches!(edit, Edit::Overlap(_)) {
                    let settings = vec![edit.to_string(), "progress=background".to_owned()];
                    candidates.push((settings, format!("{words}, with background progress")));
                }
                candidates.push((vec![edit.to_string()], words));
            }
        }
        let tried: Result<Vec<_>> = candidates.into_par_iter().with_max_len(1).map(attempt).collect();
        let mut changes = Vec::from_iter(tried?.into_iter().flatten());
        changes.sort_by(|one, other| other.gain.total_cmp(&one.gain));
        // Of two that start alike, the one that asks for more must gain more.
        let is_idle = |change: &Self| {
            let does_as_well =
                |other: &Self| change.settings[..1] == other.settings && change.gain < other.gain + WORTHWHILE;
            change.settings.len() > 1 && changes.iter().any(does_as_well)
        };
        Ok(changes.iter().filter(|change| !is_idle(change)).cloned().collect())
    }
}

fn for_network(profile: &Profile) -> Vec<(Vec<String>, String)> {
    let matters = profile.efficiency.and_then(|it| it.transfer).is_some_and(|transfer| transfer <= 1.0 - WORTHWHILE);
    let changes = [("latency=0.5x", "halve the latency"), ("bandwidth=2x", "double the bandwidth")];
    changes
        .into_iter()
        .filter(|_| matters)
        .map(|(setting, words)| (vec![setting.to_owned()], words.to_owned()))
        .collect()
}

fn for_code(trace: &Trace, outcome: &Outcome, profile: &Profile) -> Vec<(Edit, String)> {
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
    if uneven.len() > 1 {
        edits.push((Edit::Balance(Selector::default()), "balance all computation".to_owned()));
    }
    edits.extend(uneven.into_iter().map(|(sites, label)| (Edit::Balance(sites), format!("balance the {label}"))));
    let longest = greatest(&|it| it.most, 1).into_iter();
    edits.extend(longest.map(|(sites, label)| (Edit::Scale(sites, 0.5), format!("halve the {label}"))));
    let waiting = profile.sites.iter().filter(|site| site.can_be_overlapped && site.wait / ranks >= least).take(TRIED);
    edits.extend(waiting.filter_map(|site| {
        Some((Edit::Overlap(site.selector.clone()?), format!("overlap the {}", profile.site_label(site))))
    }));
    edits
}
