//! The efficiencies of the POP centre of excellence, which divide a run's lost time among three causes.

use serde::Serialize;

use crate::base::error::Result;
use crate::base::progress::Meter;
use crate::engine::{Outcome, Simulation};
use crate::trace::Trace;

/// How well a run uses its ranks, as fractions. A program's sleeps count as computation. `parallel` is the product of the
/// other three. One is `None` where its denominator is zero, as is the load balance of a run that computes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Efficiency {
    /// The ranks' mean computation over the makespan.
    pub parallel: Option<f64>,
    /// The mean computation over the greatest.
    pub load_balance: Option<f64>,
    /// The greatest computation over the makespan on an ideal network.
    pub serialisation: Option<f64>,
    /// The makespan on an ideal network over the makespan.
    pub transfer: Option<f64>,
    /// The makespan on an ideal network in seconds, unless that run has a fault.
    pub ideal_makespan: Option<f64>,
}

impl Efficiency {
    /// For a run that is ok, in which each rank has `slept` so many seconds of its own accord. It makes one more run.
    pub(super) fn of(
        simulation: &Simulation,
        trace: &Trace,
        outcome: &Outcome,
        slept: &[f64],
        meter: &Meter,
    ) -> Result<Self> {
        let quiet = simulation.clone().check(false).keep_matches(false);
        let ideal = quiet.time(trace, &quiet.place(trace)?.ideal(), meter)?;
        meter.advance_by_run(trace.operations())?;
        let ideal_makespan = ideal.is_ok().then_some(ideal.makespan);
        // Ranks that only pad a trace are no part of its program.
        let own = outcome.rank_compute.iter().zip(slept).take(trace.comms[0].size() as usize);
        let computed = Vec::from_iter(own.map(|(computed, slept)| computed + slept));
        let (mean, most) =
            (computed.iter().sum::<f64>() / computed.len() as f64, computed.iter().copied().fold(0.0, f64::max));
        let ratio = |part: f64, whole: f64| (whole > 0.0).then(|| part / whole).map(without_rounding);
        Ok(Self {
            parallel: ratio(mean, outcome.makespan),
            load_balance: ratio(mean, most),
            serialisation: ideal_makespan.and_then(|ideal| ratio(most, ideal)),
            transfer: ideal_makespan.and_then(|ideal| ratio(ideal, outcome.makespan)),
            ideal_makespan,
        })
    }

    /// Each with its name for people, and what it means.
    pub(crate) fn named(&self) -> [(&'static str, Option<f64>, &'static str); 4] {
        [
            ("parallel", self.parallel, "the part of the ranks' time that is computation"),
            ("load balance", self.load_balance, "low if some ranks have more work than others"),
            ("serialisation", self.serialisation, "low if ranks take turns, even on an ideal network"),
            ("transfer", self.transfer, "low if messages take the time"),
        ]
    }

    /// Why the figures need care, if they do.
    pub(crate) fn note(&self) -> Option<&'static str> {
        if self.ideal_makespan.is_none() {
            return Some("the run has a fault on an ideal network, so serialisation and transfer are not known");
        }
        self.named().iter().any(|it| it.1.is_some_and(|fraction| fraction > 1.0)).then_some(
            "an efficiency is above 100%: a rank computes on several cores at once, or an ideal network changes how \
             ranks share cores or which messages match",
        )
    }
}

/// Sums of times that are equal on paper differ in their last digits.
fn without_rounding(fraction: f64) -> f64 {
    if (fraction - 1.0).abs() < 1e-9 { 1.0 } else { fraction }
}
