//! `mpisim profile`: which lines of a program wait, why, and what would help.

use std::path::PathBuf;

use super::program_args::MaybeProgram;
use super::run_args::WindowedRunArgs;
use super::{Exit, outputs, progress, record, terminal, window_args};
use mpisim::exec::{Compute, Executable};
use mpisim::{ErrorKind, ProfileOptions, Result, RunProfile};

/// Find the source lines that wait, the computation that causes it, and the changes that would gain most
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mpisim profile -n 64 --platform fat-tree -- ./app input.dat
  mpisim profile app.mpitrace --platform infiniband
  mpisim profile app.mpitrace --window allreduce:100..110 --json")]
pub(super) struct Args {
    /// How many sites to show; JSON has them all
    #[arg(long, value_name = "N", default_value_t = ProfileOptions::DEFAULT_ROWS)]
    top: usize,
    /// Do not look for the changes that would gain most, which takes up to 14 runs
    #[arg(long)]
    no_changes: bool,
    /// With -n, also keep the program's trace
    #[arg(short, long, value_name = "TRACE", requires = "ranks")]
    output: Option<PathBuf>,
    /// With -n, end the program after this much real time, such as 30s or 5min, and exit with 3
    #[arg(long, value_name = "TIME", requires = "ranks")]
    timeout: Option<String>,
    /// Write one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: WindowedRunArgs,
    #[command(flatten)]
    program: MaybeProgram,
}

pub(super) fn run(args: Args) -> Result<Exit> {
    let (trace, simulation) = match args.program.executable(args.run.trace.path())? {
        None => args.run.load()?,
        Some(program) => {
            let program = program.compute(Compute::Measured).spare_standard_output(true).before_output(progress::clear);
            outputs::check(&args.output, &args.run.inputs())?;
            let timeout = args.timeout.as_deref().map(record::parse_timeout).transpose()?;
            let program =
                timeout.into_iter().fold(args.output.iter().fold(program, Executable::save_trace), Executable::timeout);
            let (window, machine) = (args.run.window()?, args.run.machine.load(program.outline())?);
            let simulation = args.run.simulation.build(None)?.machine(machine);
            let (mut summary, trace) = match program.run_and_trace(&simulation) {
                Err(error) if error.kind() == ErrorKind::Cancelled => {
                    terminal::tell(error);
                    return Ok(Exit::Incomplete);
                }
                other => other?,
            };
            terminal::gather_notes(&mut summary.outcome.notes);
            let Some(trace) = trace else {
                return terminal::answer(&RunProfile::from(summary), args.json).map(|()| Exit::Fault);
            };
            (window_args::cut(trace, &window, &simulation)?, simulation)
        }
    };
    let mut profile =
        simulation.profile(&trace, &ProfileOptions::new().rows(args.top).try_changes(!args.no_changes))?;
    profile.run.repeat = Some(terminal::command_line());
    terminal::gather_notes(&mut profile.run.outcome.notes);
    terminal::answer(&profile, args.json)?;
    Ok(Exit::of(&profile.run.outcome))
}
