//! `mpisim compare`: two traces, or two machines, side by side.

use std::path::PathBuf;

use clap::{ArgAction, ArgMatches};

use super::machine_args::MachineArgs;
use super::simulation_args::{self, SimulationArgs};
use super::trace_args::TraceArgs;
use super::window_args::{self, WindowArgs};
use super::{Exit, terminal};
use mpisim::{Comparison, Error, ProfileOptions, Result, Simulation, Trace};

/// Set two traces, or two machines, side by side by call site
#[derive(clap::Args)]
#[command(after_help = "Give --platform or --loggops twice for two machines. Every other flag holds for both runs.

Examples:
  mpisim compare app.mpitrace --platform ethernet --platform infiniband
  mpisim compare before.mpitrace after.mpitrace --platform infiniband
  mpisim compare app.mpitrace --with balance=perfect")]
#[command(mut_arg("platform", |flag| flag.action(ArgAction::Append)))]
#[command(mut_arg("loggops", |flag| flag.action(ArgAction::Append)))]
pub(super) struct Args {
    #[command(flatten)]
    trace: TraceArgs,
    /// The second run's trace [default: the same]
    #[arg(value_name = "SECOND_TRACE", help_heading = None)]
    second: Option<PathBuf>,
    /// As --set, for the second run only
    #[arg(long, value_name = "NAME=VALUE", help_heading = None)]
    with: Vec<String>,
    /// How many sites to show; JSON has them all
    #[arg(long, value_name = "N", default_value_t = 10, help_heading = None)]
    top: usize,
    /// Write one JSON object
    #[arg(long, help_heading = None)]
    json: bool,
    #[command(flatten)]
    window: WindowArgs,
    #[command(flatten)]
    machine: MachineArgs,
    #[command(flatten)]
    simulation: SimulationArgs,
}

/// The value that a flag has for the second run, if it is given twice.
fn second_value<T: Clone + Send + Sync + 'static>(given: &ArgMatches, flag: &str) -> Result<Option<T>> {
    let mut values = given.get_many::<T>(flag).into_iter().flatten().skip(1);
    match (values.next(), values.next()) {
        (second, None) => Ok(second.cloned()),
        _ => {
            Err(Error::new(format!("--{flag} is given more than twice")).help("for more machines, use `mpisim sweep`"))
        }
    }
}

pub(super) fn run(args: Args, given: &ArgMatches) -> Result<Exit> {
    let (platform, loggops) = (second_value(given, "platform")?, second_value(given, "loggops")?);
    if args.with.iter().any(|setting| setting.trim().to_lowercase().starts_with("platform")) {
        return Err(Error::new("--with changes a machine, and does not choose one").help("give --platform twice"));
    }
    if args.second.is_none() && args.with.is_empty() && platform.is_none() && loggops.is_none() {
        let error = Error::new("the two runs would be the same");
        return Err(error.help("give two traces, --platform A --platform B, or a setting such as --with latency=2x"));
    }
    let mut second_machine = args.machine.clone();
    second_machine.platform = platform.or(second_machine.platform);
    second_machine.loggops = loggops.or(second_machine.loggops);
    let window = args.window.parse()?.unwrap_or_default();
    let load = |source: &TraceArgs, machine: &MachineArgs| -> Result<(Trace, Simulation)> {
        let trace = source.load()?;
        let simulation = args.simulation.build(&trace)?.machine(machine.load(&trace)?);
        Ok((window_args::cut(trace, &window, &simulation)?, simulation))
    };
    let (trace, simulation) = load(&args.trace, &args.machine)?;
    let second_source = args.second.clone().map(|path| args.trace.with_path(path));
    let (second_trace, second_simulation) = match &second_source {
        Some(source) => load(source, &second_machine).map(|(trace, simulation)| (Some(trace), simulation))?,
        // Both machines get the same stretch of the trace.
        None => (None, simulation.clone().machine(second_machine.load(&trace)?)),
    };
    let second_simulation = simulation_args::with_settings(second_simulation, &args.with)?;

    let options = ProfileOptions::new().rows(args.top).try_changes(false);
    let first = simulation.profile(&trace, &options)?;
    let second = second_simulation.profile(second_trace.as_ref().unwrap_or(&trace), &options)?;
    let name = |source: &TraceArgs| source.path().display().to_string();
    let mut second_name = name(second_source.as_ref().unwrap_or(&args.trace));
    // A machine names its own changes.
    let is_own = |setting: &&String| setting.split('=').next().is_some_and(Simulation::is_own_setting);
    args.with.iter().filter(is_own).for_each(|setting| second_name += &format!(" with {setting}"));
    let mut comparison = Comparison::new((&name(&args.trace), &first), (&second_name, &second));
    terminal::gather_notes(&mut comparison.notes);
    terminal::answer(&comparison, args.json)?;
    let exits = [&first, &second].map(|profile| Exit::of(&profile.run.outcome));
    Ok([Exit::Fault, Exit::Incomplete].into_iter().find(|exit| exits.contains(exit)).unwrap_or(Exit::Success))
}
