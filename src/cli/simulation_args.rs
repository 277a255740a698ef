//! The flags that disturb a run or fix its choices.

use std::path::PathBuf;

use super::keywords::{Buffering, Ordering};
use super::machine_args::Settings;
use super::{progress, terminal};
use mpisim::{Error, Result, Simulation, Trace, Witness, units};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Ordering and chance")]
// Clap fills no group by itself where a field is flattened.
#[group(args = ["ordering", "buffering", "jitter", "noise", "duplicate", "seed", "replay", "ignore_recorded", "check"])]
pub(super) struct SimulationArgs {
    /// How strictly messages keep their order; the weak ones exist to show a test failing
    #[arg(long, value_enum, default_value_t = Ordering::Mpi, ignore_case = true)]
    ordering: Ordering,

    /// Whether a standard send is complete before its match [default: by the machine's threshold]
    #[arg(long, value_enum, ignore_case = true)]
    pub(super) buffering: Option<Buffering>,

    /// Delay each envelope by a random time of up to this, such as 1ms
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    jitter: Option<String>,

    /// Stretch each computation by a random part of up to this, such as 5% or 0.05
    #[arg(long, value_name = "FRACTION", allow_hyphen_values = true)]
    noise: Option<String>,

    /// Deliver each envelope and completion notice twice with this probability
    #[arg(long, value_name = "P", allow_hyphen_values = true)]
    duplicate: Option<String>,

    /// The seed of everything that is random
    #[arg(long, value_name = "N", default_value_t)]
    seed: u64,

    /// Make the choices of a witness from `mpisim explore`
    #[arg(long, value_name = "WITNESS", conflicts_with = "ordering")]
    pub(super) replay: Option<PathBuf>,

    /// Let a recorded trace's wildcards, tests and cancels differ from the real run's
    #[arg(long)]
    ignore_recorded: bool,

    /// Check MPI's invariants even in an undisturbed run; it changes no time
    #[arg(long)]
    check: bool,

    #[command(flatten)]
    settings: Settings<true>,
}

impl SimulationArgs {
    /// The simulation of a trace, or with `None` of a program, as yet without a machine.
    pub(super) fn build<'t>(&self, trace: impl Into<Option<&'t Trace>>) -> Result<Simulation> {
        let noise = number("--noise", self.noise.as_deref())?;
        let duplicate = number("--duplicate", self.duplicate.as_deref())?;
        if let Some(typed) = self.noise.as_ref().filter(|typed| noise >= 1.0 && !typed.contains('%')) {
            terminal::note(format_args!("--noise {typed} is {}%; write {typed}% if you mean that", 100.0 * noise));
        }
        let mut simulation = Simulation::new();
        if let Some(jitter) = &self.jitter {
            // The text is passed on, since a time that went through seconds could come back a rounding error off.
            units::seconds(jitter).map_err(|error| error.context("--jitter"))?;
            simulation = simulation.set("jitter", jitter)?;
        }
        simulation = (self.buffering.map(Into::into).into_iter())
            .fold(simulation, Simulation::buffering)
            .ordering(self.ordering.into())
            .noise(noise)
            .duplicate(duplicate)
            .seed(self.seed)
            .follow_recording(!self.ignore_recorded)
            .check(self.check)
            .on_progress(progress::show);
        if let Some(path) = &self.replay {
            let witness = Witness::load(path)?;
            trace.into().map_or(Ok(()), |trace| witness.check_against(trace)).map_err(|error| error.in_file(path))?;
            simulation = simulation.replay(&witness);
            // The flag of the search that found the witness is welcome.
            if self.buffering.is_some_and(|asked| asked != Buffering::Any && witness.buffering() != asked.into()) {
                terminal::note("the witness decides what is buffered, so --buffering changes nothing");
            }
        }
        with_settings(simulation, &self.settings)
    }
}

/// Applies each `NAME=VALUE`.
pub(super) fn with_settings(simulation: Simulation, settings: &[String]) -> Result<Simulation> {
    settings.iter().try_fold(simulation, |simulation, setting| {
        let (name, value) = setting.split_once('=').ok_or_else(|| {
            Error::new(format!("`{setting}` has no `=` before a value")).help("write it like latency=2us")
        })?;
        simulation.set(name, value)
    })
}

/// A flag's number, which is 0 if the flag is not given.
fn number(flag: &str, text: Option<&str>) -> Result<f64> {
    text.map_or(Ok(0.0), |text| units::number(text).map_err(|error| error.context(flag)))
}
