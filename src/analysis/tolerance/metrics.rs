//! A curve in public units.

use serde::Serialize;

use super::{BUDGET, Curve, Effort, Variable, check_percents};
use crate::base::error::Result;
use crate::base::limits::MAX_QUANTITY;
use crate::base::progress::Activity;
use crate::base::units::NS_PER_SECOND;
use crate::engine::Simulation;
use crate::trace::Trace;

/// How the makespan depends on latency, in seconds, or on bandwidth, in bytes a second.
/// JSON writes an infinite number as `null`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Tolerance {
    /// The machine's own value.
    #[cfg_attr(test, schemars(with = "Option<f64>"))]
    pub base: f64,
    /// False if any limit is an estimate from samples.
    pub exact: bool,
    /// The latencies, or the bytes, on the critical path.
    pub sensitivity: f64,
    /// The part of the makespan that those account for.
    pub share: f64,
    /// For each percentage, the last value before the makespan first grows by more, if it ever does.
    #[serde(skip)]
    pub limits: Vec<Option<f64>>,
    /// The values at which the curve bends or jumps.
    pub critical: Vec<f64>,
    /// How far those were looked for, unless without end.
    pub critical_until: Option<f64>,
    /// Values and makespans. The makespan is infinite where the run has a fault.
    #[cfg_attr(test, schemars(with = "Vec<(Option<f64>, f64)>"))]
    pub curve: Vec<(f64, f64)>,
}

impl Tolerance {
    pub(crate) fn of(curve: &Curve) -> Self {
        let public = |value: f64| match curve.variable {
            Variable::Latency => value / NS_PER_SECOND,
            Variable::Bandwidth => curve.variable.quantity(value),
        };
        Self {
            base: public(curve.base),
            exact: curve.is_exact(),
            sensitivity: curve.sensitivity,
            share: curve.share(),
            // Needing unlimited bandwidth must not read as `null`, which is needing none.
            limits: curve.tolerances.iter().map(|it| it.limit.map(|limit| public(limit).min(MAX_QUANTITY))).collect(),
            critical: curve.critical.iter().copied().map(public).collect(),
            critical_until: Some(curve.followed_to.unwrap_or(curve.base)).filter(|value| value.is_finite()).map(public),
            curve: curve.points.iter().map(|&(value, makespan)| (public(value), makespan / NS_PER_SECOND)).collect(),
        }
    }
}

impl Simulation {
    /// How far latency can rise before the makespan grows by each of `percents`, as `mpisim tolerance`
    /// finds it. A run with a fault has no tolerance, and is an error.
    ///
    /// ```
    /// use mpisim::{Machine, Simulation, Trace};
    ///
    /// let trace = Trace::parse("num_ranks 2\nrank 0 {\nsend 1b to 1\n}\nrank 1 {\nrecv 1b from 0\n}")?;
    /// let simulation = Simulation::new().machine(Machine::loggops("L=1us,o=500")?);
    /// // The run takes 2 us and holds one latency, so 10% is 200 ns more.
    /// assert_eq!(simulation.latency_tolerance(&trace, &[10.0])?.limits, [Some(1.2e-6)]);
    /// # Ok::<(), mpisim::Error>(())
    /// ```
    pub fn latency_tolerance(&self, trace: &Trace, percents: &[f64]) -> Result<Tolerance> {
        self.tolerance(trace, Variable::Latency, percents)
    }

    /// As [`latency_tolerance`](Self::latency_tolerance), for how far bandwidth can fall.
    pub fn bandwidth_tolerance(&self, trace: &Trace, percents: &[f64]) -> Result<Tolerance> {
        self.tolerance(trace, Variable::Bandwidth, percents)
    }

    fn tolerance(&self, trace: &Trace, variable: Variable, percents: &[f64]) -> Result<Tolerance> {
        check_percents(percents)?;
        self.check_origin(Some(trace))?;
        let ((simulation, trace), meter) = (self.edited(trace)?, self.progress.start(Activity::Tolerance, None)?);
        Curve::find(&simulation, &trace, variable, percents, Effort::new(&trace, BUDGET, Effort::RUNS), &meter)
            .map(|curve| Tolerance::of(&curve))
    }
}
