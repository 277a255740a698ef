//! All the arguments of one timed run: a trace, a machine and a disturbance.

use std::ops::Deref;
use std::path::Path;

use super::machine_args::MachineArgs;
use super::simulation_args::SimulationArgs;
use super::terminal;
use super::trace_args::TraceArgs;
use super::window_args::{self, WindowArgs};
use mpisim::{Result, RunWindow, Simulation, Trace};

#[derive(clap::Args)]
pub(super) struct RunArgs {
    #[command(flatten)]
    pub(super) trace: TraceArgs,
    #[command(flatten)]
    pub(super) machine: MachineArgs,
    #[command(flatten)]
    pub(super) simulation: SimulationArgs,
}

/// Those, and the stretch of the run to use.
#[derive(clap::Args)]
pub(super) struct WindowedRunArgs {
    #[command(flatten)]
    window: WindowArgs,
    #[command(flatten)]
    run: RunArgs,
}

impl Deref for WindowedRunArgs {
    type Target = RunArgs;

    fn deref(&self) -> &RunArgs {
        &self.run
    }
}

impl WindowedRunArgs {
    pub(super) fn window(&self) -> Result<RunWindow> {
        self.window.parse().map(Option::unwrap_or_default)
    }

    /// As [`RunArgs::load`], with the trace cut to the window.
    pub(super) fn load(&self) -> Result<(Trace, Simulation)> {
        let window = self.window()?;
        let (trace, simulation) = self.run.load()?;
        Ok((window_args::cut(trace, &window, &simulation)?, simulation))
    }
}

impl RunArgs {
    /// Reads every file, and says what had to be assumed.
    pub(super) fn load(&self) -> Result<(Trace, Simulation)> {
        let trace = self.trace.load()?;
        let machine = self.machine.load(&trace)?;
        let simulation = self.simulation.build(&trace)?.machine(machine);
        simulation.seed_note().into_iter().for_each(terminal::note);
        Ok((trace, simulation))
    }

    pub(super) fn inputs(&self) -> Vec<&Path> {
        inputs(&self.trace, &self.machine, &self.simulation)
    }
}

/// The files that the arguments name.
pub(super) fn inputs<'a>(
    trace: &'a TraceArgs,
    machine: &'a MachineArgs,
    simulation: &'a SimulationArgs,
) -> Vec<&'a Path> {
    let others = [&machine.platform, &machine.hostfile, &simulation.replay].into_iter().filter_map(Option::as_deref);
    std::iter::once(trace.path()).chain(others).collect()
}
