//! `mpisim record`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Exit, outputs, signals, terminal};
use crate::base::error::{Error, Result};
use crate::base::units::{counted, show_time};
use crate::record::{self, Launcher, Summary};

/// Record an unmodified MPI program as a trace
///
/// The program must be linked dynamically, against MPICH or Open MPI. Its output and exit status pass
/// through. If it crashes, hangs or is interrupted, the trace holds what it did until then.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mpisim record -o app.jsonl.gz -- mpirun -np 4 ./app input.dat")]
pub(super) struct Args {
    /// The trace to write, compressed if its name ends in .gz
    #[arg(short, long, value_name = "TRACE")]
    output: PathBuf,
    /// The C compiler wrapper of the program's MPI [default: the one that belongs to the launcher]
    #[arg(long, value_name = "WRAPPER")]
    mpicc: Option<PathBuf>,
    /// A folder that every node can write, for the run's working files [default: the trace's folder]
    #[arg(long, value_name = "FOLDER")]
    spool: Option<PathBuf>,
    /// Run nothing, and make the trace from the mpisim-spool-* folder that a killed recording left
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["command", "mpicc", "spool"])]
    recover: Option<PathBuf>,
    /// The launch command, as you would type it without mpisim
    #[arg(value_name = "COMMAND", trailing_var_arg = true, required_unless_present = "recover")]
    command: Vec<OsString>,
}

pub(super) fn run(args: Args) -> Result<Exit> {
    outputs::check([&args.output], &[])?;
    if let Some(folder) = &args.recover {
        report(&record::merge(folder, None, &args.output)?, &args.output);
        return Ok(Exit::Success);
    }
    let launcher = Launcher::identify(&args.command, args.mpicc.as_deref())?;
    let beside_output = output_folder(&args.output)?;
    let mut folder = record::shared_folder(args.spool.as_deref().unwrap_or(beside_output))?;
    let status = record::launch(&launcher, folder.path())?;
    let merged = if record::has_spools(folder.path()) {
        let kept = format!("the spools are kept in {}; give that to --recover", folder.path().display());
        signals::end_on_interrupt(Some(kept.clone()));
        let about = format!("recorded from {}", record::quoted(&args.command));
        record::merge(folder.path(), Some(&about), &args.output).inspect_err(|_| {
            folder.disable_cleanup(true);
            terminal::note(kept);
        })
    } else {
        Err(nothing_recorded(status))
    };
    match merged {
        Ok(summary) => report(&summary, &args.output),
        Err(error) if status == 0 => return Err(error),
        Err(error) => terminal::tell(error),
    }
    Ok(Exit::Child(status))
}

/// Where the trace will go. A folder that cannot be written is refused now, and not after a run of hours.
fn output_folder(output: &Path) -> Result<&Path> {
    if outputs::is_device(output) {
        return Ok(Path::new("."));
    }
    let folder = outputs::folder_of(output);
    record::shared_folder(folder).map(|_| folder)
}

fn nothing_recorded(status: u8) -> Error {
    if status != 0 {
        return Error::new(format!("the command failed with status {status}, and no rank was recorded"))
            .help("see its own messages above; a statically linked program is never recorded");
    }
    Error::new("no rank was recorded, because none called MPI_Init in a shared MPI library").help(
        "a statically linked program cannot be recorded: `ldd PROGRAM` must list an MPI library. \
         If the ranks ran on other nodes, name a folder that all nodes share with --spool",
    )
}

fn report(summary: &Summary, output: &Path) {
    summary.notes.iter().for_each(terminal::note);
    terminal::tell(format_args!(
        "recorded {} of {} over {} in {}",
        counted(summary.operations, "operation"),
        counted(summary.ranks, "rank"),
        show_time(summary.measured as f64),
        output.display()
    ));
}
