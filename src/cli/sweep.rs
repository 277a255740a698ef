//! `mpisim sweep`: one trace or program over a grid of settings.

mod output;
mod program;
mod slurm;

use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use super::machine_args::MachineArgs;
use super::simulation_args::SimulationArgs;
use super::terminal::{self, counted};
use super::trace_args::TraceArgs;
use super::window_args::{self, WindowArgs};
use super::{Exit, outputs, run_args};
use mpisim::exec::Executable;
use mpisim::sweep::{Grid, Results, Shard, Store, Sweep};
use mpisim::{Error, ErrorKind, Machine, Result, Trace};
use output::OutputArgs;
use program::SweptProgram;
use slurm::SlurmArgs;

const MOST_THREADS: i64 = 4096;

/// Simulate a trace or a program over a grid of settings, platforms and numbers of ranks
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true, disable_help_subcommand = true)]
#[command(override_usage = "mpisim sweep [OPTIONS] --vary <NAME=VALUES> <TRACE>
       mpisim sweep [OPTIONS] [-n <N>] --vary <NAME=VALUES> -- <PROGRAM> [ARGUMENT]...
       mpisim sweep merge [OPTIONS] <STORE>...")]
#[command(after_help = "Values:
  1us,2us,4us       a list; each value is absolute (2us), added (+1us) or a factor (2x)
  1us..5us:5        five values, evenly spaced
  1us..1ms:4:log    four values, logarithmically spaced
  +0us..+8us:+2us   in steps of 2us
  1x..8x:2x         doubling
  1..10             for seed and ranks, each whole number

Examples:
  mpisim sweep traces/halo.jsonl --vary latency=1x..8x:2x --vary bandwidth=0.5x,1x --svg sweep.svg
  mpisim sweep traces/halo.jsonl --vary noise=1%,5% --vary seed=1..20
  mpisim sweep traces/halo.jsonl --map-by node --vary platform=ethernet,infiniband
  mpisim sweep --vary ranks=8..512:2x --platform fat-tree --svg scaling.svg -- lmp -in in.melt
  mpisim sweep app.jsonl --vary latency=1us..1ms:500:log --slurm --sbatch=--time=30")]
pub(super) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// An axis of the grid: latency, bandwidth, overhead, eager, speed, jitter, noise, seed, collective, any other
    /// name that --set takes, platform, or for a program ranks
    #[arg(long, value_name = "NAME=VALUES")]
    vary: Vec<String>,
    /// How many points run at once [default: one for each core; for a program, one]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MOST_THREADS))]
    threads: Option<u16>,
    /// Keep each point in this folder as it finishes, and run only those that it lacks
    #[arg(long, value_name = "FOLDER")]
    store: Option<PathBuf>,
    /// Run only the I-th of N parts of the grid, counted from 1
    #[arg(long, value_name = "I/N", conflicts_with = "slurm", value_parser = shard)]
    shard: Option<Shard>,
    /// Be one task of the job array that the other arguments submitted
    #[arg(long, value_name = "I/N", hide = true, requires = "store", value_parser = shard)]
    array_task: Option<Shard>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    trace: Option<TraceArgs>,
    #[command(flatten)]
    window: WindowArgs,
    #[command(flatten)]
    slurm: SlurmArgs,
    #[command(flatten)]
    machine: MachineArgs,
    #[command(flatten)]
    simulation: SimulationArgs,
    #[command(flatten)]
    program: SweptProgram,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Put the stores of a sweep's shards together
    Merge {
        /// The folders that --store named, or files from them
        #[arg(value_name = "STORE", required = true)]
        stores: Vec<PathBuf>,
        #[command(flatten)]
        output: OutputArgs,
    },
}

/// `has_seed` if `--seed` is given, even as 0.
pub(super) fn run(args: Args, has_seed: impl FnOnce() -> bool) -> Result<Exit> {
    if let Some(Command::Merge { stores, output }) = &args.command {
        output.check(&Vec::from_iter(stores.iter().map(PathBuf::as_path)))?;
        let results = Results::merge(stores)?;
        output.check_scaling(results.grid())?;
        return output.write(results);
    }
    let source = args.trace.as_ref().expect("it is required where there is no subcommand");
    let grid = Grid::parse(&args.vary)?;
    let mut inputs = run_args::inputs(source, &args.machine, &args.simulation);
    inputs.extend(grid.platforms().iter().map(Path::new).chain(args.program.stdin.as_deref()));
    args.output.check(&inputs)?;
    args.output.check_scaling(&grid)?;
    if args.submits() {
        slurm::check_inputs(&inputs)?;
    }
    match args.program.executable(source.path(), &grid, has_seed())? {
        Some(program) => args.sweep_program(source, &program, grid),
        None => args.sweep_trace(source, grid),
    }
}

impl Args {
    fn submits(&self) -> bool {
        self.slurm.is_wanted() && self.array_task.is_none()
    }

    /// The base's machine. Says what it had to assume.
    fn base_machine(&self, grid: &Grid, trace: &Trace) -> Result<Machine> {
        let machine = grid.base_machine(&self.machine.options(), trace)?;
        machine.notes_for(trace).iter().for_each(terminal::note);
        Ok(machine)
    }

    fn sweep_trace(&self, source: &TraceArgs, grid: Grid) -> Result<Exit> {
        let window = self.window.parse()?.unwrap_or_default();
        start_threads(self.threads.map(usize::from).or(self.array_task.and_then(|_| slurm::allotted_cores())))?;
        let may_be_program = program::follows_dashes(source.path()) || grid.rank_counts().next().is_some();
        let trace =
            source.load().map_err(|error| if may_be_program { error.help(program::AS_PROGRAM) } else { error })?;
        outputs::spare(self.output.files(), &trace)?;
        let machine = self.base_machine(&grid, &trace)?;
        let base = self.simulation.build(&trace)?.machine(machine);
        let trace = window_args::cut(trace, &window, &base)?;
        let points = grid.points();
        let exit = self.carry_out(Sweep::with_machines(&base, &trace, grid, &self.machine.options())?, points);
        // Freeing a large trace piece by piece takes a noticeable part of a short sweep.
        std::mem::forget(trace);
        exit
    }

    fn sweep_program(&self, source: &TraceArgs, program: &Executable, grid: Grid) -> Result<Exit> {
        if source.words().len() > 1 || self.window.parse()?.is_some() {
            return Err(Error::new("--format, --np, --irecv-333 and --window are for a trace")
                .help("give a program's ranks with -n; for a window, sweep the trace that `mpisim exec -o` writes"));
        }
        let machine = self.base_machine(&grid, program.outline())?;
        let base = self.simulation.build(None)?.machine(machine);
        let (options, points) =
            (self.program.options(self.machine.options(), self.threads.map(usize::from)), grid.points());
        self.carry_out(Sweep::of_program(&base, program, grid, &options)?, points)
    }

    fn carry_out(&self, sweep: Sweep<'_>, points: usize) -> Result<Exit> {
        let shard = self.array_task.or(self.shard).unwrap_or(Shard::WHOLE);
        let mut sweep = sweep.shard(shard);
        terminal::gather_notes(sweep.notes_mut());
        self.output.write(match &self.store {
            store if self.submits() => self.slurm.sweep(&sweep, points, store.as_deref())?,
            Some(folder) if self.array_task.is_some() => {
                return open(folder, &sweep, shard)?.fill().map(|()| Exit::Success);
            }
            Some(folder) => open(folder, &sweep, shard)?.run()?,
            None => sweep.run()?,
        })
    }
}

fn start_threads(threads: Option<usize>) -> Result<()> {
    let Some(threads) = threads.and_then(NonZeroUsize::new) else {
        return Ok(());
    };
    rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global().map_err(|cause| {
        Error::of(
            ErrorKind::Io(io::ErrorKind::Other),
            format!("cannot start {}: {cause}", counted(threads.get(), "thread")),
        )
        .help("give fewer --threads")
    })
}

/// Clap quotes the text itself, so the remedy is all that it needs.
fn shard(text: &str) -> Result<Shard, String> {
    text.parse().map_err(|error: Error| error.remedy().unwrap_or(error.message()).to_owned())
}

/// Opens a store, and says how much of the shard is in it.
fn open<'s>(folder: &Path, sweep: &'s Sweep, shard: Shard) -> Result<Store<'s>> {
    let store = Store::open(folder, sweep)?;
    if store.has_base() || store.points() > 0 {
        let (stored, left) = (counted(store.points(), "point"), store.missing(shard));
        terminal::tell(format_args!("`{}` holds {stored}; {left} left to run", folder.display()));
    }
    Ok(store)
}
