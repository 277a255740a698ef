//! Unmodified MPI programs, run on the simulator or explored. `docs/programs.md` describes how.
//!
//! ```no_run
//! use mpisim::exec::Executable;
//! use mpisim::{Exploration, Outputs, Simulation};
//!
//! let program = Executable::new(4, ["./app", "input.dat"])?;
//! println!("{}", program.run(&Simulation::new(), Outputs::new())?);
//! assert!(program.explore(&Exploration::new())?.is_safe());
//! # Ok::<(), mpisim::Error>(())
//! ```

#![cfg_attr(not(has_mpi), allow(dead_code, reason = "on this target no program can be run"))]

#[cfg(has_mpi)]
mod host;
mod sweep;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::base::error::{Error, Result};
use crate::base::limits::MAX_RANKS;
use crate::engine::Simulation;
use crate::explore::{Exploration, Explored};
use crate::report::{Outputs, RunSummary};
use crate::trace::Trace;
pub use sweep::SweepOptions;

/// The binary interface of the MPI that a program was built with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Abi {
    /// MPICH's, which Intel MPI and MVAPICH share.
    Mpich,
    /// Open MPI's, versions 4 and 5.
    OpenMpi,
    /// The standard one of MPI 5.
    Standard,
}

/// How a rank's time between MPI calls is charged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compute {
    /// As the CPU time that it takes on this computer.
    Measured,
    /// Not at all, so that a run repeats exactly. Sleeps are still charged.
    None,
}

/// A command whose processes are the ranks of an MPI program.
#[derive(Clone, Debug)]
pub struct Executable {
    pub(crate) words: Vec<OsString>,
    /// The ranks, without calls.
    outline: Trace,
    pub(crate) folder: Option<PathBuf>,
    pub(crate) abi: Option<Abi>,
    compute: Option<Compute>,
    pub(crate) max_polls: Option<u32>,
    reads_input: bool,
    timeout: Option<Duration>,
    trace: Option<PathBuf>,
    held: Option<u32>,
    spares_standard_output: bool,
    before_output: fn(),
    /// For a point of a sweep.
    apart: Option<sweep::Apart>,
}

/// The default limit on polls shares `POLLS_OF_ALL` among the ranks, within these bounds, so that many ranks that poll
/// for ever are found as soon as few.
const MAX_POLLS: (u32, u32) = (20_000, 100_000);
const POLLS_OF_ALL: u32 = 400_000;

const NOTHING_TO_CHANGE: &str =
    "no computation is charged, so noise and what-ifs on it change nothing; add --compute measured";

impl Executable {
    /// `ranks` processes that each run a program with its arguments. A program without a folder is looked for in
    /// `PATH`.
    pub fn new(ranks: u32, words: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self> {
        let words: Vec<OsString> = words.into_iter().map(Into::into).collect();
        if words.is_empty() {
            return Err(Error::new("no program is given").help("write it after `--`, as in `-n 4 -- ./app input.dat`"));
        } else if !(1..=MAX_RANKS).contains(&ranks) {
            return Err(Error::new(format!("a program cannot have {ranks} ranks")).help("give 1 or more, as in `-n 4`"));
        }
        let (folder, abi, compute, max_polls, timeout, trace, held, spares_standard_output) = Default::default();
        let (outline, reads_input, before_output) = (Trace::idle(ranks), true, || ());
        Ok(Self {
            words,
            outline,
            folder,
            abi,
            compute,
            max_polls,
            reads_input,
            timeout,
            trace,
            held,
            spares_standard_output,
            before_output,
            apart: None,
        })
    }

    /// How computation is charged in a run with these settings.
    fn compute_in(&self, simulation: &Simulation) -> Compute {
        let chance = &simulation.chance;
        let is_repeatable = !simulation.script.is_empty() || chance.is_random() || chance.draws.seed != 0;
        self.compute.unwrap_or(if is_repeatable { Compute::None } else { Compute::Measured })
    }

    /// The limit on polls that is in force.
    fn poll_limit(&self) -> u32 {
        self.max_polls.unwrap_or((POLLS_OF_ALL / self.outline.ranks()).clamp(MAX_POLLS.0, MAX_POLLS.1))
    }

    /// Has an exploration give the program an empty standard input, and leave this process's unread.
    pub fn without_input(self) -> Self {
        Self { reads_input: false, ..self }
    }

    /// A trace of as many ranks and no calls, for whatever makes a [`Machine`](crate::Machine) to fit a trace.
    pub fn outline(&self) -> &Trace {
        &self.outline
    }

    /// Runs it in this folder, and not in the current one.
    pub fn folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Takes it to have this ABI, and not the one that its libraries name.
    pub fn abi(self, abi: Abi) -> Self {
        Self { abi: Some(abi), ..self }
    }

    /// Charges computation this way. By default it is measured, unless the simulation has a seed other than 0, leaves
    /// something to the seed, or follows a witness.
    pub fn compute(self, compute: Compute) -> Self {
        Self { compute: Some(compute), ..self }
    }

    /// Takes a rank to be waiting once this many of its tests and probes in a row have failed, with nothing happening
    /// to it. The default is 100,000 for up to four ranks, and falls to 20,000.
    pub fn max_polls(self, max_polls: u32) -> Self {
        Self { max_polls: Some(max_polls.max(1)), ..self }
    }

    /// Stops a run after this much real time, with an error of the kind [`Cancelled`](crate::ErrorKind::Cancelled).
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Has a run write its calls as a native trace.
    pub fn save_trace(self, path: impl Into<PathBuf>) -> Self {
        Self { trace: Some(path.into()), ..self }
    }

    /// Has a run name this rank's process on standard error, and wait in `MPI_Init` until a debugger has attached to
    /// it.
    pub fn hold(self, rank: u32) -> Self {
        Self { held: Some(rank), ..self }
    }

    /// Has a run pass all that the program writes to standard error, and nothing to standard output.
    pub fn spare_standard_output(self, spares_standard_output: bool) -> Self {
        Self { spares_standard_output, ..self }
    }

    /// Has a run call this before it passes output on, as for taking a progress bar off the screen.
    pub fn before_output(self, before_output: fn()) -> Self {
        Self { before_output, ..self }
    }

    /// Makes one timed run. Rank 0 reads this process's standard input, and the ranks' output passes through.
    /// [`Simulation::check`] and a witness also have MPI's rules for callers checked. There is no critical path, since
    /// that takes further runs: find it in the [saved trace](Self::save_trace).
    ///
    /// With a what-if on the code, such as `balance=perfect`, the program is run as it is and its trace is replayed with
    /// the change.
    ///
    /// A fault of the program is an outcome. A call that mpisim's MPI lacks is an error.
    pub fn run(&self, simulation: &Simulation, outputs: Outputs<'_>) -> Result<RunSummary<'_>> {
        if !simulation.edits.is_empty() {
            let (mut summary, trace) = self.run_and_trace(simulation)?;
            if let Some(trace) = trace {
                summary.outcome = simulation.run_with(&trace, outputs)?.outcome;
                summary.outcome.notes.extend((summary.compute == Some("none")).then(|| NOTHING_TO_CHANGE.to_owned()));
            }
            return Ok(summary);
        }
        #[cfg(has_mpi)]
        return host::run(self, simulation, outputs);
        #[cfg(not(has_mpi))]
        Err(unavailable((simulation, outputs)))
    }

    /// Makes one timed run of the code as it is, and also gives its trace if it is ok.
    pub fn run_and_trace(&self, simulation: &Simulation) -> Result<(RunSummary<'_>, Option<Trace>)> {
        let folder = tempfile::tempdir().map_err(|cause| {
            Error::io(&cause, format!("cannot make a scratch folder: {cause}")).help("set TMPDIR to a folder with room")
        })?;
        let path = self.trace.clone().unwrap_or_else(|| folder.path().join("program.mpitrace"));
        let saving = self.clone().save_trace(&path);
        let RunSummary { outcome, compute, .. } = saving.run(&simulation.unedited(), Outputs::new())?;
        let trace = outcome.is_ok().then(|| Trace::load(&path)).transpose()?;
        let mut summary = RunSummary::new(outcome, &self.outline, simulation.machine_for(&self.outline));
        summary.compute = compute;
        Ok((summary, trace))
    }

    /// Runs the program in every way that MPI allows, those that change the fewest choices first, on all cores. The
    /// default budget is 55 seconds. What the executions write in the working folder is thrown away.
    pub fn explore(&self, exploration: &Exploration) -> Result<Explored> {
        #[cfg(has_mpi)]
        return host::explore(self, exploration);
        #[cfg(not(has_mpi))]
        Err(unavailable(exploration))
    }
}

#[cfg(not(has_mpi))]
fn unavailable(_unused: impl Sized) -> Error {
    Error::new("programs run only on Linux for x86-64, with the GNU C library").help("record a trace, and replay that")
}
