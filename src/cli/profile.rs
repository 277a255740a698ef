//! `mpisim profile`: which lines of a program wait, why, and what would help.

use super::run_args::WindowedRunArgs;
use super::{Exit, terminal};
use mpisim::{ProfileOptions, Result};

/// Find the source lines that wait, the computation that causes it, and the changes that would gain most
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mpisim record -o app.mpitrace -- mpirun -np 8 ./app
  mpisim profile app.mpitrace --platform infiniband
  mpisim profile app.mpitrace --window allreduce:100..110 --json")]
pub(super) struct Args {
    /// How many sites to show; JSON has them all
    #[arg(long, value_name = "N", default_value_t = ProfileOptions::DEFAULT_ROWS)]
    top: usize,
    /// Do not look for the changes that would gain most, which takes up to ten runs
    #[arg(long)]
    no_changes: bool,
    /// Write one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: WindowedRunArgs,
}

pub(super) fn run(args: Args) -> Result<Exit> {
    let (trace, simulation) = args.run.load()?;
    let mut profile =
        simulation.profile(&trace, &ProfileOptions::new().rows(args.top).try_changes(!args.no_changes))?;
    profile.run.repeat = Some(terminal::command_line());
    terminal::gather_notes(&mut profile.run.outcome.notes);
    terminal::answer(&profile, args.json)?;
    Ok(Exit::of(&profile.run.outcome))
}
