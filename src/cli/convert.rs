//! `mpisim convert`.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::machine_args::{MachineArgs, Settings};
use super::simulation_args::with_settings;
use super::trace_args::TraceArgs;
use super::window_args::{self, WindowArgs};
use super::{Exit, outputs, progress, terminal};
use mpisim::{Error, Format, Result, Simulation, units, write_atomically};

/// Write a trace as a native trace, a SimGrid trace or a GOAL schedule
///
/// Says what the new file cannot hold, or refuses if it would be another program. The machine is the one whose
/// times a --window refers to.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mpisim convert traces.otf2 -o app.jsonl
  mpisim convert app.mpitrace --window allreduce:100..110 -o steps.mpitrace
  mpisim convert app.jsonl -o app.txt --to simgrid
  mpisim convert app.jsonl -o app.goal")]
pub(super) struct Args {
    /// The file to write, through gzip if it ends in .gz, and a native trace in binary if in .mpitrace; - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The format to write [default: goal for FILE.goal, simgrid for FILE.txt and FILE.ti, otherwise native]
    #[arg(long, value_enum, value_name = "FORMAT", ignore_case = true)]
    to: Option<Target>,
    /// The speed at which flops become a GOAL schedule's nanoseconds [default: 1Gf]
    #[arg(long, value_name = "SPEED")]
    speed: Option<String>,
    #[command(flatten)]
    trace: TraceArgs,
    #[command(flatten)]
    window: WindowArgs,
    #[command(flatten)]
    machine: MachineArgs,
    #[command(flatten)]
    settings: Settings<true>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Target {
    Native,
    Simgrid,
    Goal,
}

impl Target {
    fn format(self) -> Format {
        match self {
            Self::Native => Format::Native,
            Self::Simgrid => Format::SimGrid,
            Self::Goal => Format::Goal,
        }
    }
}

pub(super) fn run(args: Args) -> Result<Exit> {
    let format = args.to.map_or_else(|| named_format(&args.output), Target::format);
    let speed = args.speed.as_deref().map(|text| speed(text, format)).transpose()?;
    let machine = [&args.machine.platform, &args.machine.hostfile].into_iter().filter_map(Option::as_deref);
    outputs::check(outputs::file(&args.output), &Vec::from_iter(machine.chain([args.trace.path()])))?;
    let window = args.window.parse()?;
    let mut trace = args.trace.load()?;
    outputs::spare([&args.output], &trace)?;
    let simulation = with_settings(Simulation::new().on_progress(progress::show), &args.settings)?;
    if let Some(window) = window {
        let machine = args.machine.load(&trace)?;
        trace = window_args::cut(trace, &window, &simulation.clone().machine(machine))?;
    }
    trace = simulation.edit(&trace)?.unwrap_or(trace);
    let tell = |losses: Vec<String>| losses.iter().for_each(|lost| terminal::tell(format_args!("lost: {lost}")));
    let write = |out: &mut dyn Write| {
        let losses = match speed {
            Some(speed) => trace.write_goal(speed, out)?,
            None => trace.write(format, out)?,
        };
        tell(losses);
        Ok(())
    };
    if outputs::is_standard(&args.output) {
        terminal::print_with(write)?;
    } else if format == Format::Native {
        tell(trace.save(&args.output, format)?);
    } else {
        write_atomically(&args.output, write)?;
        if format == Format::SimGrid && !is_gzip(&args.output) && args.output.is_file() {
            write_index(&args.output, trace.ranks(), args.trace.path())?;
        }
    }
    Ok(Exit::Success)
}

fn is_gzip(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "gz")
}

/// The format that a file's name promises.
pub(super) fn named_format(path: &Path) -> Format {
    let plain = if is_gzip(path) { path.with_extension("") } else { path.to_owned() };
    match plain.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("goal") => Format::Goal,
        Some("txt" | "ti") => Format::SimGrid,
        Some("otf2") => Format::Otf2,
        Some("prv") => Format::Paraver,
        _ => Format::Native,
    }
}

/// In flops a second.
fn speed(text: &str, format: Format) -> Result<f64> {
    if format != Format::Goal {
        return Err(Error::new("`--speed` applies to GOAL only").help("leave it out: the other formats keep flops"));
    }
    let speed = units::flops_per_second(text).map_err(|error| error.context("--speed"))?;
    if speed > 0.0 { Ok(speed) } else { Err(Error::new("`--speed` is zero").help("write a speed such as 10Gf")) }
}

/// SimGrid takes a trace only through an index.
fn write_index(actions: &Path, ranks: u32, input: &Path) -> Result<()> {
    let index = actions.with_added_extension("index");
    outputs::check([&index], &[input])?;
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    write_atomically(&index, |out| writeln!(out, "{}", name(actions)))?;
    let index = name(&index);
    terminal::note(format_args!(
        "in the trace's folder, SimGrid replays it with: smpirun -np {ranks} -platform PLATFORM -replay {}",
        shlex::try_quote(&index).unwrap_or_default()
    ));
    Ok(())
}
