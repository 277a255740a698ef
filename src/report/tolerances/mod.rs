//! A run's tolerance of latency and of bandwidth together, as `mpisim tolerance` gives it.

mod json;
mod table;

use super::RunSummary;
#[cfg(feature = "charts")]
use crate::analysis::plot::Chart;
use crate::analysis::tolerance::{BUDGET, Curve, Effort, LARGEST_PERCENTAGE, Tolerance, Variable, check_percents};
use crate::base::error::{Error, Result};
use crate::base::progress::Activity;
use crate::engine::Simulation;
use crate::trace::Trace;

const MOST_PERCENTAGES: usize = 100;

/// What [`Simulation::tolerances`] looks for.
#[derive(Clone, Debug)]
pub struct ToleranceOptions {
    /// Each percentage as it was written, which is its key in JSON.
    names: Vec<String>,
    percents: Vec<f64>,
    budget: u64,
}

impl Default for ToleranceOptions {
    fn default() -> Self {
        Self { names: Vec::new(), percents: Vec::new(), budget: BUDGET }.percents(&[1.0, 2.0, 5.0])
    }
}

impl ToleranceOptions {
    /// The [budget](Self::budget) unless another is given.
    pub const DEFAULT_BUDGET: u64 = BUDGET;

    /// The tolerances for 1%, 2% and 5%.
    pub fn new() -> Self {
        Self::default()
    }

    /// The growths of the makespan, in per cent, to find the tolerance for.
    pub fn percents(self, percents: &[f64]) -> Self {
        Self { names: percents.iter().map(f64::to_string).collect(), percents: percents.to_vec(), ..self }
    }

    /// As [`percents`](Self::percents), from text such as `1,2.5,10%`. JSON keeps each number as it is spelt here.
    pub fn percent_list(self, list: &str) -> Result<Self> {
        let refuse = |why: String| {
            let remedy = format!(
                "give up to {MOST_PERCENTAGES} numbers from 0 to {LARGEST_PERCENTAGE}, such as --percent 1,2,5"
            );
            Error::new(format!("--percent: {why}")).help(remedy)
        };
        let names: Vec<&str> = list.split(',').map(|item| item.trim().trim_end_matches('%').trim_end()).collect();
        if names.len() > MOST_PERCENTAGES {
            return Err(refuse("the list is too long".to_owned()));
        }
        let read = |name: &&str| {
            let percent = name.parse().ok().filter(|percent| (0.0..=LARGEST_PERCENTAGE).contains(percent));
            percent.ok_or_else(|| refuse(format!("`{name}` is not a percentage")))
        };
        let percents = names.iter().map(read).collect::<Result<_>>()?;
        Ok(Self { names: names.into_iter().map(str::to_owned).collect(), percents, ..self })
    }

    /// The operations to simulate for each exact curve, before turning to samples.
    pub fn budget(self, budget: u64) -> Self {
        Self { budget, ..self }
    }
}

/// How much latency, and how little bandwidth, a run tolerates. It displays as the text of `mpisim tolerance`, and
/// serialises as its JSON. A run that is not ok has no tolerance, and then both are those of [`run`](Self::run).
#[derive(Debug)]
#[non_exhaustive]
pub struct Tolerances<'t> {
    /// The run with nothing changed. Its notes include those on the tolerances, and its jobs are not timed.
    pub run: RunSummary<'t>,
    /// Of latency, and then of bandwidth.
    curves: Option<[Curve; 2]>,
    names: Vec<String>,
}

impl Tolerances<'_> {
    /// How far latency can rise, if the run is ok.
    pub fn latency(&self) -> Option<Tolerance> {
        self.curves.as_ref().map(|[latency, _]| Tolerance::of(latency))
    }

    /// How far bandwidth can fall, if the run is ok.
    pub fn bandwidth(&self) -> Option<Tolerance> {
        self.curves.as_ref().map(|[_, bandwidth]| Tolerance::of(bandwidth))
    }

    /// The makespan against latency, if the run is ok. It needs the feature `charts`.
    #[cfg(feature = "charts")]
    pub fn latency_chart(&self) -> Option<Chart> {
        self.curves.as_ref().map(|[latency, _]| latency.chart())
    }
}

impl Simulation {
    /// Finds the tolerances of latency and of bandwidth at once, with all that `mpisim tolerance` can give.
    ///
    /// ```
    /// use mpisim::{Machine, Simulation, ToleranceOptions, Trace};
    ///
    /// let trace = Trace::parse("num_ranks 2\nrank 0 {\nsend 1b to 1\n}\nrank 1 {\nrecv 1b from 0\n}")?;
    /// let simulation = Simulation::new().machine(Machine::loggops("L=1us,o=500")?);
    /// let tolerances = simulation.tolerances(&trace, &ToleranceOptions::new().percents(&[10.0]))?;
    /// assert_eq!(tolerances.latency().unwrap().limits, [Some(1.2e-6)]);
    /// assert!(tolerances.to_string().contains("up to 1.2 us"));
    /// # Ok::<(), mpisim::Error>(())
    /// ```
    pub fn tolerances<'t>(&self, trace: &'t Trace, options: &ToleranceOptions) -> Result<Tolerances<'t>> {
        let ToleranceOptions { names, percents, budget } = options;
        check_percents(percents)?;
        let (machine, original, (simulation, trace)) = (self.machine_for(trace), trace, self.edited(trace)?);
        let (trace, meter) = (&*trace, self.progress.start(Activity::Run, Some(trace.operations()))?);
        let mut outcome = simulation.diagnose(trace, &machine.place(trace)?, &mut [], &meter)?;
        let mut curves = None;
        if outcome.is_ok() {
            let meter = self.progress.start(Activity::Tolerance, None)?;
            let effort = Effort::new(trace, *budget, Effort::RUNS).after(&outcome);
            let find = |variable| Curve::find(&simulation, trace, variable, percents, effort, &meter);
            let (latency, bandwidth) = rayon::join(|| find(Variable::Latency), || find(Variable::Bandwidth));
            outcome.notes.extend(curves.insert([latency?, bandwidth?]).iter().filter_map(first_fault));
        }
        Ok(Tolerances { run: RunSummary::new(outcome, original, machine), curves, names: names.clone() })
    }
}

/// A note on where the curve meets a fault, if it does.
fn first_fault(curve: &Curve) -> Option<String> {
    let &(value, _) = curve.points.iter().find(|point| point.1.is_infinite())?;
    let (name, value) = (curve.variable.name(), curve.variable.show(value));
    Some(format!("the run has a fault at a {name} of {value}, which no tolerance passes"))
}
