//! Runs of one simulation with a variable raised by a whole number of steps.

use super::Variable;
use super::pieces::Piece;
use super::slope::{Slopes, slope};
use crate::base::error::{Error, Result};
use crate::base::progress::Meter;
use crate::base::units::NS_PER_SECOND;
use crate::engine::{Driven, Input, Outcome, Simulation};
use crate::observe::Cost;
use crate::platform::{Machine, Placed};
use crate::timing::{Marked, Marker};
use crate::trace::Trace;

/// What setting a run up costs, in operations.
const SETUP: u64 = 50;

pub(super) struct Subject<'a> {
    simulation: &'a Simulation,
    trace: &'a Trace,
    machine: Machine,
    variable: Variable,
    base: f64,
    /// The finest difference between two values.
    pub(super) step: f64,
    meter: &'a Meter,
}

impl<'a> Subject<'a> {
    pub(super) fn new(
        simulation: &'a Simulation,
        trace: &'a Trace,
        variable: Variable,
        meter: &'a Meter,
    ) -> Result<Self> {
        let machine = simulation.machine_for(trace);
        if machine.is_ideal {
            return Err(Error::new("an ideal network has no latency or bandwidth").help("leave out network=ideal"));
        }
        let baseline = machine.baseline(trace)?;
        let pace = machine.as_loggops().map_or(NS_PER_SECOND / baseline.bandwidth, |model| model.gap_per_byte);
        // A power of two keeps sums exact, and so keeps ties tied.
        let (base, step) = match variable {
            Variable::Latency => (baseline.latency, 1.0),
            Variable::Bandwidth if pace > 0.0 => (pace, libm::ldexp(1.0, libm::ilogb(pace) - 14)),
            Variable::Bandwidth => (pace, libm::ldexp(1.0, -20)),
        };
        Ok(Self { simulation, trace, machine, variable, base, step, meter })
    }

    pub(super) fn value(&self, steps: f64) -> f64 {
        self.base + steps * self.step
    }

    /// The steps that double the base value.
    pub(super) fn doubling(&self) -> f64 {
        (self.base / self.step).ceil()
    }

    /// Whether every time is a sum of terms that a clock sees. A scripted release is at a fixed time instead.
    pub(super) fn has_slopes(&self) -> bool {
        self.machine.as_loggops().is_some() && self.simulation.script.releases.is_empty()
    }

    fn place(&self, steps: f64) -> Result<Placed> {
        let value = self.value(steps);
        let mut machine = self.machine.clone();
        if steps > 0.0 {
            machine = match self.variable {
                Variable::Latency => machine.set("latency", &format!("{value}ns"))?,
                Variable::Bandwidth if machine.as_loggops().is_some() => machine.set("G", &value.to_string())?,
                Variable::Bandwidth => machine.set("bandwidth", &format!("{}B/s", NS_PER_SECOND / value))?,
            };
        }
        machine.place(self.trace)
    }

    /// The outcome, and the latest of the ranks' ends, which is infinite if the run has a fault.
    fn run(&self, steps: f64, marker: Option<&mut dyn Marker>) -> Result<(Outcome, Marked)> {
        let Driven { outcome, end, .. } =
            self.simulation.drive(&mut Input::of(self.trace), &self.place(steps)?, marker, &mut [], self.meter)?;
        self.meter.advance_by_run(self.trace.operations())?;
        let end = if outcome.is_ok() { end } else { Marked { ns: f64::INFINITY, mark: 0 } };
        Ok((outcome, end))
    }

    pub(super) fn makespan(&self, steps: f64) -> Result<f64> {
        self.run(steps, None).map(|(_, end)| end.ns)
    }

    /// The straight piece of the curve that starts at `steps`, and the operations that it took to find.
    pub(super) fn piece(&self, steps: f64) -> Result<(Piece, u64)> {
        let mut slopes = Slopes::new(match self.variable {
            Variable::Latency => Cost::Latency,
            Variable::Bandwidth => Cost::Bandwidth,
        });
        let (outcome, end) = self.run(steps, Some(&mut slopes))?;
        // The horizon itself belongs to the next piece, also where rounding has moved it a little.
        let length = (slopes.horizon / self.step - 1e-6).ceil().max(1.0);
        let piece = Piece { first: steps, last: steps + length - 1.0, makespan: end.ns, slope: slope(end) * self.step };
        Ok((piece, SETUP + u64::from(outcome.ranks) + self.trace.operations() + 2 * outcome.internal_messages))
    }
}
